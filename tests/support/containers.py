"""What can be had of a container without a container engine: the Dockerfile's text, and a bubblewrap sandbox."""

import asyncio
import contextlib
import json
import re
import tempfile
from pathlib import Path

import aiohttp
import psutil

from tests.support.proxy import RunningProxy, eventually

REPOSITORY = Path(__file__).parents[2]
BASE_PATH = "/usr/local/bin:/usr/bin:/bin"


def dockerfile_stages():
    """Each stage's (instruction, argument) pairs."""
    text = re.sub(r"\\\n|^#.*", "", (REPOSITORY / "Dockerfile").read_text(), flags=re.MULTILINE)
    stages = re.split(r"^(?=FROM )", text, flags=re.MULTILINE)[1:]
    return [[tuple(line.split(maxsplit=1)) for line in stage.splitlines() if line] for stage in stages]


def image_config():
    """The environment, user, entry point and default arguments that the last stage gives the image."""
    last = dict(dockerfile_stages()[-1])
    return {
        "env": dict(pair.split("=", 1) for pair in last["ENV"].replace("$PATH", BASE_PATH).split()),
        "user": last["USER"],
        "entrypoint": json.loads(last["ENTRYPOINT"]),
        "cmd": json.loads(last["CMD"]),
    }


def sandboxed(tools, command, *, readable=(), writable=(), user="0:0", directory="/"):
    """A command line that runs `command` as process 1 on a read-only root of system files and the given mounts.

    A mount is a (folder outside, path inside) pair. `tools` is the folder that bubblewrap is installed in.
    """
    system = [(path, path) for path in ("/usr", "/bin", "/lib", "/lib64") if Path(path).exists()]
    mounts = [("--ro-bind", *pair) for pair in (*system, *readable)] + [("--bind", *pair) for pair in writable]
    mounts.sort(key=lambda mount: Path(mount[2]).parts)
    # Left to itself, bubblewrap would make the folders above a mount private to root.
    mounts = [("--perms", "0755", "--dir", Path(mount[2]).parent, *mount) for mount in mounts]
    uid, gid = user.split(":")
    return [
        *(tools / "bin/bwrap", "--unshare-pid", "--as-pid-1", "--proc", "/proc", "--dev", "/dev"),
        *(part for mount in mounts for part in mount),
        *("--remount-ro", "/", "--chdir", directory),
        *("/usr/bin/setpriv", f"--reuid={uid}", f"--regid={gid}", "--clear-groups", "--no-new-privs"),
        *("--bounding-set=-all", *command),
    ]


async def end_sandbox(process):
    if process.returncode is None:
        # A sandbox waits for its child, which outlives it if it is killed first.
        started = psutil.Process(process.pid)
        (started.children() or [started])[0].kill()
    await process.wait()


@contextlib.asynccontextmanager
async def serving(command, env, port, wait_for, cwd="/"):
    """Runs any command that starts seekgate on `port`, with only `env`, and yields once `wait_for` answers 200."""
    url = f"http://127.0.0.1:{port}"
    with tempfile.NamedTemporaryFile() as log:
        process = await asyncio.create_subprocess_exec(*command, env=env, cwd=cwd, stdout=log, stderr=log)
        try:
            async with aiohttp.ClientSession(url) as http:
                proxy = RunningProxy(url, process, http, Path(log.name))
                await eventually(lambda: proxy.answers(wait_for))
                yield proxy
        finally:
            await end_sandbox(process)
