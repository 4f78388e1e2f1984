"""Runs an agent with an empty environment and home, in a network namespace that holds only loopback.

The proxy appears there at its default address, by way of a Unix socket, so the files of config/clients work unchanged.
"""

import asyncio
import contextlib
import shutil
from pathlib import Path

from tests.support.containers import BASE_PATH, REPOSITORY
from tests.support.proxy import eventually

TOOLS = (REPOSITORY / ".tools/clients").resolve()
PROJECT, HOME = "/project", "/home/user"
DEADLINE = 300

_SANDBOX = (REPOSITORY / ".tools/sandbox").resolve()
_SOCAT = _SANDBOX / "bin/socat"
_ENTRY = f"""
{_SOCAT} TCP-LISTEN:8080,bind=127.0.0.1,fork UNIX-CONNECT:/run/proxy.sock 2>/dev/null &
until (: </dev/tcp/127.0.0.1/8080) 2>/dev/null; do sleep 0.05; done
exec "$@"
"""


@contextlib.asynccontextmanager
async def _running(*command, **options):
    process = await asyncio.create_subprocess_exec(*command, stdin=asyncio.subprocess.DEVNULL, **options)
    try:
        yield process
    finally:
        if process.returncode is None:
            process.kill()
        await process.wait()


class Sandbox:
    def __init__(self, folder, proxy_url, tools=TOOLS):
        self._tools = tools
        self.project, self.home, self._socket = folder / "project", folder / "home", folder / "proxy.sock"
        self._proxy_address = proxy_url.removeprefix("http://")
        self.project.mkdir()
        self.home.mkdir()

    async def run(self, command, env):
        """The exit code, and all that the command printed."""
        node = Path(shutil.which("node")).resolve().parent
        env = {"HOME": HOME, "PATH": f"{self._tools}/node_modules/.bin:{node}:{BASE_PATH}", **env}
        readable = ("/usr", "/bin", "/lib", "/lib64", "/etc/passwd", "/etc/alternatives", node, _SANDBOX, self._tools)
        isolated = [
            *(_SANDBOX / "bin/bwrap", "--unshare-net", "--unshare-pid", "--die-with-parent"),
            *("--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"),
            *(part for path in readable for part in ("--ro-bind-try", path, path)),
            *("--bind", self.project, PROJECT, "--bind", self.home, HOME, "--bind", self._socket, "/run/proxy.sock"),
            *("--chdir", PROJECT, "bash", "-c", _ENTRY, "bash", *command),
        ]
        async with _running(_SOCAT, f"UNIX-LISTEN:{self._socket},fork,unlink-early", f"TCP:{self._proxy_address}"):
            await eventually(self._socket.exists)
            async with _running(
                *isolated, env=env, stdout=asyncio.subprocess.PIPE, stderr=asyncio.subprocess.STDOUT
            ) as agent:
                output, _ = await asyncio.wait_for(agent.communicate(), DEADLINE)
        return agent.returncode, output.decode()
