"""Starts and stops every process of a benchmark, and reads their CPU time."""

import contextlib
import os
import shlex
import socket
import tempfile
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

import psutil

ROOT = Path(__file__).parent.parent
TOOLS = ROOT / ".tools"


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    """A home for the processes. If the benchmark fails, the error shows the end of their log."""
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log")
        log.touch()
        try:
            yield Path(folder)
        except Exception as error:
            error.add_note(f"The end of the log:\n{log.read_text(errors='replace')[-3000:]}")
            raise


@contextlib.contextmanager
def running(command: str, scratch: Path, variables: Mapping[str, str] | None = None) -> Iterator[psutil.Process]:
    environment = {
        "PATH": os.environ["PATH"],
        "HOME": str(scratch),
        "TMPDIR": str(scratch),
        "PYTHONPATH": str(ROOT),
        "HF_HUB_OFFLINE": "1",
        "DYN_FILE_KV": str(scratch / "discovery"),
        "DYN_LOG": "warn",
        "DYN_TCP_RPC_HOST": "127.0.0.1",
        "DYN_TCP_RESPONSE_STREAM_HOST": "127.0.0.1",
        **(variables or {}),
    }
    with (scratch / "log").open("a") as log:
        process = psutil.Popen(shlex.split(command), env=environment, stdout=log, stderr=log)
    try:
        yield process
    finally:
        members = with_children(process)
        # The innermost process goes first and gently, so that a profiler around it can write its file.
        members[-1].terminate()
        _, survivors = psutil.wait_procs(members, timeout=3)
        for survivor in survivors:
            survivor.kill()
        process.wait()


def free_ports(*names: str) -> dict[str, str]:
    with contextlib.ExitStack() as stack:
        servers = {name: stack.enter_context(socket.create_server(("127.0.0.1", 0))) for name in names}
        return {name: str(server.getsockname()[1]) for name, server in servers.items()}


def require_alive(process: psutil.Process) -> None:
    if process.status() == psutil.STATUS_ZOMBIE:
        raise RuntimeError(f"{process.name()} exited")


def with_children(process: psutil.Process) -> list[psutil.Process]:
    return [process, *process.children(recursive=True)]


def cpu_seconds(*processes: psutil.Process) -> float:
    """From each process's CPU clock, which is finer than the 10 ms of /proc. The id is clock_getcpuclockid's."""
    return sum(time.clock_gettime(~process.pid << 3 | 2) for process in processes)
