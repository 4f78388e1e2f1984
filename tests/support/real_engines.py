"""llama.cpp and vLLM from .tools/, each with an empty environment in a network namespace that has only loopback.

An engine listens on a Unix socket, which crosses namespaces; a relay gives it a TCP port on this side.
"""

import asyncio
import contextlib
import tempfile
from dataclasses import dataclass
from pathlib import Path

import aiohttp

from tests.support.proxy import Metrics, eventually

TOOLS = Path(__file__).parents[2] / ".tools"
GRANITE = TOOLS / "granite-4.0-350m"
GRANITE_GGUF = TOOLS / "granite-4.0-350m.gguf"
CONTEXT = 4096
START_DEADLINE = 600

# The process namespace ends vLLM's workers together with `unshare`.
_ISOLATED = ("unshare", "--map-root-user", "--net", "--pid", "--kill-child", "--mount-proc")
_WITH_LOOPBACK = ("sh", "-c", 'ip link set lo up && exec "$@"', "sh")
VLLM_ENVIRONMENT = {
    "VLLM_NO_USAGE_STATS": "1",
    "HF_HUB_OFFLINE": "1",
    "VLLM_HOST_IP": "127.0.0.1",
    "VLLM_LOOPBACK_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
    "VLLM_CPU_KVCACHE_SPACE": "1",
    "VLLM_CPU_OMP_THREADS_BIND": "nobind",
    "OMP_NUM_THREADS": "1",
}


@dataclass
class RealEngine:
    kind: str
    url: str
    http: aiohttp.ClientSession

    async def post(self, path, body):
        async with self.http.post(path, json=body, raise_for_status=True) as response:
            return await response.json()

    async def tokenize(self, text):
        field = {"vllm": "prompt", "llama.cpp": "content"}[self.kind]
        return (await self.post("/tokenize", {field: text, "add_special_tokens": False}))["tokens"]

    async def running_requests(self):
        return await self._metric({"vllm": "vllm:num_requests_running", "llama.cpp": "llamacpp:requests_processing"})

    async def decoding_steps(self):
        return await self._metric({"vllm": "vllm:generation_tokens_total", "llama.cpp": "llamacpp:n_decode_total"})

    async def prompt_tokens(self):
        return await self._metric({"vllm": "vllm:prompt_tokens_total"})

    async def _metric(self, names):
        async with self.http.get("/metrics", raise_for_status=True) as response:
            metrics = Metrics(await response.text())
        assert names[self.kind] in metrics.text
        return metrics(names[self.kind])


def llama_cpp(gguf, *flags):
    command = [TOOLS / "llama.cpp/bin/llama-server", "--model", gguf, "--ctx-size", CONTEXT, *flags]
    return _serve("llama.cpp", [*command, "--threads", 1, "--metrics", "--offline", "--no-webui", "--host"], {})


def vllm(model, *flags, takes_images=False):
    # The community wheel's `vllm` command fails to find its own package name.
    command = [TOOLS / "vllm/bin/python", "-m", "vllm.entrypoints.launchers.api_server.entry", "--model", model]
    command += ["--dtype", "float32", "--enforce-eager", "--max-model-len", CONTEXT, "--max-num-seqs", 8]
    environment = VLLM_ENVIRONMENT | ({"PYTHONPATH": str(TOOLS / "torchvision")} if takes_images else {})
    return _serve("vllm", [*command, "--enable-prompt-tokens-details", *flags, "--uds"], environment)


@contextlib.asynccontextmanager
async def _serve(kind, command, environment):
    """`command` ends in the flag that takes the socket's path."""
    assert command[0].exists(), f"{command[0]} is missing: run scripts/install/engines"
    with tempfile.TemporaryDirectory() as home, Path(home, "log").open("wb") as log:
        socket = Path(home, "engine.sock")
        process = await asyncio.create_subprocess_exec(
            *map(str, [*_ISOLATED, *_WITH_LOOPBACK, *command, socket]),
            env={"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "HOME": home, "TMPDIR": home, **environment},
            cwd=home,
            stdout=log,
            stderr=log,
        )
        try:
            async with _relay(socket) as url, aiohttp.ClientSession(url) as http:
                await eventually(lambda: _healthy(http, process, Path(log.name)), START_DEADLINE)
                yield RealEngine(kind, url, http)
        finally:
            if process.returncode is None:
                process.kill()
            await process.wait()


async def _healthy(http, process, log):
    assert process.returncode is None, f"the engine exited:\n{log.read_text()[-6000:]}"
    with contextlib.suppress(aiohttp.ClientConnectionError):
        async with http.get("/health") as response:
            return response.ok
    return False


@contextlib.asynccontextmanager
async def _relay(socket):
    async def copy(reader, writer):
        with contextlib.closing(writer), contextlib.suppress(ConnectionError):
            while data := await reader.read(1 << 16):
                writer.write(data)
                await writer.drain()

    async def connect(client_reader, client_writer):
        with contextlib.closing(client_writer), contextlib.suppress(FileNotFoundError, ConnectionError):
            engine_reader, engine_writer = await asyncio.open_unix_connection(socket)
            await asyncio.gather(copy(client_reader, engine_writer), copy(engine_reader, client_writer))

    with contextlib.closing(await asyncio.start_server(connect, "127.0.0.1", 0)) as server:
        yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
