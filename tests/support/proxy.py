"""The real `seekgate` command, run as a user runs it."""

import asyncio
import contextlib
import os
import socket
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import aiohttp
import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests.support.checkpoints import checkpoint
from tests.support.engines import ScriptedEngine

SEEKGATE = Path(sys.executable).with_name("seekgate")
DEADLINE = 120


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextlib.contextmanager
def _reserved_port():
    """A port that the system gives to no other test while the proxy starts, and on which the proxy can listen."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


async def eventually(condition, deadline=DEADLINE):
    """Polls a plain or async function until it returns something true, and returns that."""
    async with asyncio.timeout(deadline):
        while True:
            result = condition()
            if asyncio.iscoroutine(result):
                result = await result
            if result:
                return result
            await asyncio.sleep(0.05)


class Metrics:
    """One scrape. `metrics(name, **labels)` sums the samples that carry those labels."""

    def __init__(self, text):
        self.text = text
        self.samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]

    def __call__(self, name, **labels):
        return sum(s.value for s in self.samples if s.name == name and labels.items() <= s.labels.items())


@dataclass
class RunningProxy:
    url: str
    process: asyncio.subprocess.Process
    http: aiohttp.ClientSession  # takes paths: `proxy.http.post("/v1/messages", json=...)`
    log_file: Path

    def log(self):
        return self.log_file.read_text("utf-8")

    async def metrics(self):
        async with self.http.get("/metrics", raise_for_status=True) as response:
            return Metrics(await response.text())

    async def post(self, path, body, headers=None):
        """The status and JSON body of an unstreamed request."""
        async with self.http.post(path, json=body, headers=headers) as response:
            return response.status, await response.json()

    async def answers(self, path):
        if self.process.returncode is not None:
            raise RuntimeError(f"seekgate exited with {self.process.returncode}:\n{self.log()}")
        with contextlib.suppress(aiohttp.ClientConnectionError):
            async with self.http.get(path) as response:
                return response.ok
        return False


def flags_for(engine, profile):
    """What tells the proxy of a scripted engine and its checkpoint."""
    return ["--backend", engine.url, "--profile", profile, "--tokenizer", checkpoint(profile)]


async def _spawn(args, env, **streams):
    # A developer's own settings stay out, and nothing is fetched unless the test says so.
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("SEEKGATE_")}
    environment = inherited | {"HF_HUB_OFFLINE": "1"} | (env or {})
    return await asyncio.create_subprocess_exec(SEEKGATE, *map(str, args), env=environment, **streams)


async def _end(process):
    if process.returncode is None:
        process.kill()
    await process.wait()


async def run_seekgate(*args, env=None, stdin=b""):
    """Runs a command to its end. Returns its exit code and all that it printed."""
    pipe = asyncio.subprocess.PIPE
    process = await _spawn(args, env, stdin=pipe, stdout=pipe, stderr=asyncio.subprocess.STDOUT)
    try:
        output, _ = await asyncio.wait_for(process.communicate(stdin), DEADLINE)
    finally:
        await _end(process)
    return process.returncode, output.decode()


@contextlib.asynccontextmanager
async def running_proxy(*args, env=None, config=None, wait_for="/readyz", stderr=None):
    """`seekgate serve *args` on a free port, once `wait_for` answers 200. `config` is a dict of settings."""
    with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("wb") as log, _reserved_port() as port:
        if config is not None:
            settings = Path(folder, "settings.yaml")
            settings.write_text(yaml.safe_dump(config), "utf-8")
            args = (*args, "--config", settings)
        url = f"http://127.0.0.1:{port}"
        process = await _spawn(("serve", *args, "--port", port), env, stdout=log, stderr=stderr or log)
        try:
            async with aiohttp.ClientSession(url, connector=aiohttp.TCPConnector(limit=0)) as http:
                proxy = RunningProxy(url, process, http, Path(log.name))
                await eventually(lambda: proxy.answers(wait_for))
                yield proxy
        finally:
            await _end(process)


@contextlib.asynccontextmanager
async def running_demo():
    """`seekgate demo` on a free port. Yields the lines that it prints, up to its example request."""
    process = await _spawn(("demo", "--port", 0), None, stdout=asyncio.subprocess.PIPE)
    try:
        shown = []
        async with asyncio.timeout(DEADLINE):
            while not shown or not shown[-1].startswith("curl "):
                line = await process.stdout.readline()
                assert line, f"the demo ended early:\n{''.join(shown)}"
                shown.append(line.decode())
        yield shown
        process.terminate()
        assert await asyncio.wait_for(process.wait(), DEADLINE) == 0
    finally:
        await _end(process)


@contextlib.asynccontextmanager
async def proxied_engine(profile, kind="vllm", context=1 << 20, **how):
    """Yields (proxy, engine): a scripted engine and a ready proxy that is told its profile and tokenizer."""
    async with ScriptedEngine(profile, kind, context) as engine:
        args = flags_for(engine, profile)
        if kind == "tensorrt-llm":
            args += ["--context-length", context]
        async with running_proxy(*args, **how) as proxy:
            yield proxy, engine
