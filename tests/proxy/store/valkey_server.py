"""A real Valkey server, from scripts/install/valkey."""

import asyncio
import contextlib
import signal
import tempfile
from pathlib import Path

from valkey.asyncio import Valkey
from valkey.exceptions import ValkeyError

from tests.support.proxy import eventually, free_port

PROGRAM = Path(__file__).parents[3] / ".tools/valkey/bin/valkey-server"
PASSWORD = "open-sesame"


class ValkeyServer:
    def __init__(self, folder):
        self._port = free_port()
        self._folder = folder
        self.url = f"redis://:{PASSWORD}@127.0.0.1:{self._port}/0"
        self.client = Valkey.from_url(self.url)

    async def start(self):
        options = "--bind", "127.0.0.1", "--port", str(self._port), "--requirepass", PASSWORD, "--save", ""
        self._process = await asyncio.create_subprocess_exec(
            PROGRAM, *options, cwd=self._folder, stdout=asyncio.subprocess.DEVNULL
        )
        await eventually(self._answers)

    async def kill(self):
        self._process.kill()
        await self._process.wait()

    @contextlib.asynccontextmanager
    async def down(self):
        """It comes back on the same port, with what it last saved."""
        await self.kill()
        try:
            yield
        finally:
            await self.start()
            Path(self._folder, "dump.rdb").unlink(missing_ok=True)

    @contextlib.contextmanager
    def frozen(self):
        self._process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._process.send_signal(signal.SIGCONT)

    @contextlib.asynccontextmanager
    async def limited(self, max_bytes, policy):
        await self.client.config_set("maxmemory-policy", policy, "maxmemory", max_bytes)
        try:
            yield
        finally:
            await self.client.config_set("maxmemory", 0)

    async def _answers(self):
        with contextlib.suppress(ValkeyError):
            return await self.client.ping()
        return False


@contextlib.asynccontextmanager
async def running_valkey():
    with tempfile.TemporaryDirectory() as folder:
        server = ValkeyServer(folder)
        await server.start()
        try:
            yield server
        finally:
            await server.client.aclose()
            await server.kill()
