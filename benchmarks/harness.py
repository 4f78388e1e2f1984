"""Starts a front end and its scripted engine, afresh for each measurement."""

import asyncio
import contextlib
import json
import os
import shlex
import shutil
import socket
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import aiohttp
import psutil
from tokenizers.decoders import DecodeStream

from benchmarks import engine
from benchmarks.answers import SHORT, Recital
from benchmarks.apis import MODEL
from benchmarks.client import Client, family
from benchmarks.texts import V4
from benchmarks.workloads import question
from tests.support.checkpoints import checkpoint, reference_tokenizer

ROOT = Path(__file__).parent.parent
_START_UP_LIMIT = 60


@dataclass(frozen=True)
class FrontEnd:
    command: str
    """With {python}, {model}, {port}, {spare_port} and {engine_port}."""
    protocol: str = "http"
    python: str = sys.executable
    profile: str = V4
    """Decides the tokenizer, and the markup that the engine writes."""
    template: Path | None = None


def seekgate(program: str, profile: str = V4, template: Path | None = None) -> FrontEnd:
    flags = "--backend http://127.0.0.1:{engine_port} --tokenizer {model} --port {port} --profile "
    flags += "template --output-grammar v4" if template else profile
    return FrontEnd(f"{program} serve {flags}", profile=profile, template=template)


@contextlib.asynccontextmanager
async def serving(front_end: FrontEnd, *recitals: Recital) -> AsyncIterator[Client]:
    """A client of the front end, once that has given its first right answer."""
    with contextlib.ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        _write_model(scratch / MODEL, front_end)
        _write_script(scratch / engine.SCRIPT_FILE, [SHORT, *recitals], front_end.profile)
        names = _free_ports("port", "spare_port", "engine_port")
        names |= {"python": shlex.quote(front_end.python), "model": shlex.quote(str(scratch / MODEL))}
        stack.enter_context(_showing_log_on_failure(scratch / "log"))

        engine_command = f"{{python}} -m benchmarks.engine {front_end.protocol} {{model}} {{engine_port}}"
        stack.enter_context(_running(engine_command.format(**names), scratch))
        async with asyncio.timeout(_START_UP_LIMIT):
            while not (scratch / engine.READY_FILE).exists():
                await asyncio.sleep(0.02)

        started = time.perf_counter()
        process = stack.enter_context(_running(front_end.command.format(**names), scratch))
        url, connector = f"http://127.0.0.1:{names['port']}", aiohttp.TCPConnector(limit=0)
        async with aiohttp.ClientSession(url, connector=connector) as session:
            client = Client(session, process, front_end.profile)
            await _wait_for_first_answer(client)
            client.start_up_seconds = time.perf_counter() - started
            yield client


async def _wait_for_first_answer(client: Client) -> None:
    async with asyncio.timeout(_START_UP_LIMIT):
        while client.process.status() != psutil.STATUS_ZOMBIE:
            with contextlib.suppress(aiohttp.ClientError):
                await client.cost([question(0)])
                return
            await asyncio.sleep(0.05)
    raise RuntimeError("the front end exited")


def _write_model(folder: Path, front_end: FrontEnd) -> None:
    shutil.copytree(checkpoint(front_end.profile), folder)
    config = {"max_position_embeddings": engine.CONTEXT, "bos_token_id": 0, "eos_token_id": engine.EOS}
    (folder / "config.json").write_text(json.dumps(engine.ARCHITECTURE | config))
    if front_end.template:
        shutil.copy(front_end.template, folder / "chat_template.jinja")


def _write_script(file: Path, recitals: Sequence[Recital], profile: str) -> None:
    tokenizer, script = reference_tokenizer(profile), {}
    for recital in recitals:
        ids, size, decoder = recital.ids(profile), recital.tokens_per_event, DecodeStream(skip_special_tokens=False)
        batches = (ids[start : start + size] for start in range(0, len(ids), size))
        script[recital.max_tokens] = recital.interval, [(ids, decoder.step(tokenizer, ids) or "") for ids in batches]
    file.write_text(json.dumps(script))


def _free_ports(*names: str) -> dict[str, str]:
    with contextlib.ExitStack() as stack:
        servers = {name: stack.enter_context(socket.create_server(("127.0.0.1", 0))) for name in names}
        return {name: str(server.getsockname()[1]) for name, server in servers.items()}


@contextlib.contextmanager
def _running(command: str, scratch: Path) -> Iterator[psutil.Process]:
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
    }
    with (scratch / "log").open("a") as log:
        process = psutil.Popen(shlex.split(command), env=environment, stdout=log, stderr=log)
    try:
        yield process
    finally:
        members = family(process)
        # The innermost process goes first and gently, so that a profiler around it can write its file.
        members[-1].terminate()
        for survivor in psutil.wait_procs(members, timeout=5)[1]:
            survivor.kill()
        process.wait()


@contextlib.contextmanager
def _showing_log_on_failure(log: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        error.add_note(f"The end of the log:\n{log.read_text(errors='replace')[-3000:]}")
        raise
