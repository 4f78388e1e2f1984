"""Many streams at once through a gateway of two engines, while clients leave and one of the engines is killed.

python -m tests.stress.soak [--streams 1000] [--requests 60000] [--kills 8]
"""

import argparse
import asyncio
import contextlib
import json
import os
import random
import resource
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import uvloop

from tests.stress.ledger import check_against_ledger, read_ledger
from tests.stress.soak_engine import PROFILE, expected_parts
from tests.support import records
from tests.support.checkpoints import checkpoint
from tests.support.client import PATHS, post, read_reply
from tests.support.proxy import eventually, free_port, running_proxy
from tests.support.scenes import raw_request

REQUEST_DEADLINE = 120
LEAVING_SHARE = 0.05
ALLOWED_GROWTH = 1.1
CLIENTS = ("search", "support", "batch")
SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}}}
TOOLS = {
    "chat": {"type": "function", "function": {"name": "read", "parameters": SCHEMA}},
    "messages": {"name": "read", "input_schema": SCHEMA},
    "responses": {"type": "function", "name": "read", "parameters": SCHEMA},
}


class EngineProcesses:
    """One engine after another on one port."""

    def __init__(self, stack, ledger):
        self.port, self._stack, self._ledger = free_port(), stack, ledger
        # A killed process cannot remove its own temporary files.
        self._environment = os.environ | {"TMPDIR": stack.enter_context(tempfile.TemporaryDirectory())}

    async def load(self):
        self._next = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "tests.stress.soak_engine", str(self.port), self._ledger),
            stdin=asyncio.subprocess.PIPE,
            cwd=Path(__file__).parents[2],
            env=self._environment,
        )
        self._stack.push_async_callback(self._kill, self._next)

    def listen(self):
        self._serving = self._next
        self._serving.stdin.write(b"\n")

    async def kill_and_replace(self):
        await self._kill(self._serving)
        await asyncio.sleep(0.5)
        self.listen()

    @staticmethod
    async def _kill(process):
        if process.returncode is None:
            process.kill()
        await process.wait()


class Soak:
    def __init__(self, proxy, requests, seed):
        self.proxy, self.requests, self.random = proxy, requests, random.Random(seed)
        self.sent = self.open_streams = self.peak_streams = self.slowest_probe = 0
        self.outcomes = Counter()
        self.usage = {}  # of each request that was answered or refused, by ticket
        self.samples = []  # of (MiB, open files)

    async def client(self, stream):
        while self.sent < self.requests:
            self.sent += 1
            ticket = f"ticket-{self.sent}"
            leaves = self.random.random() < LEAVING_SHARE
            try:
                async with asyncio.timeout(self.random.uniform(0, 1.5) if leaves else REQUEST_DEADLINE):
                    outcome = await self._exchange(ticket, stream)
            except TimeoutError:
                assert leaves, f"{ticket} hangs"
                outcome = "client left"
            self.outcomes[outcome] += 1
            if outcome == "error status":
                await asyncio.sleep(1)  # as Retry-After asks

    async def _exchange(self, ticket, stream):
        api, model = self.random.choice(list(PATHS)), self.random.choice(["steady", "killed"])
        text = f"Answer {ticket}. " + "Some padding. " * self.random.randrange(40)
        headers = {"X-Request-Id": ticket, "x-api-key": f"key-of-{self.random.choice(CLIENTS)}"}
        fields = {"model": model, "tools": [TOOLS[api]], "thinking": {"type": "enabled"}}
        async with post(self.proxy, api, text, stream, headers, **fields) as response:
            is_stream = response.content_type == "text/event-stream"
            self.open_streams += is_stream
            self.peak_streams = max(self.peak_streams, self.open_streams)
            try:
                reply = await read_reply(api, response)
            finally:
                self.open_streams -= is_stream
        self.usage[ticket] = reply.usage
        return judge(reply, ticket, model)

    async def kill_now_and_then(self, engine, kills):
        for kill in range(1, kills + 1):
            await engine.load()
            await eventually(lambda due=self.requests * kill // (kills + 1): self.sent >= due, None)
            await eventually(lambda: engines_are_up(self.proxy))
            await engine.kill_and_replace()
            await asyncio.sleep(1)

    async def sample(self):
        while self.sent < self.requests:
            self.samples.append((records.resident_mib(self.proxy), records.open_files(self.proxy)))
            await asyncio.sleep(0.25)

    async def probe(self):
        """As a kubelet does: on a new connection each time."""
        while self.sent < self.requests:
            started = time.monotonic()
            async with raw_request(self.proxy, b"GET /healthz HTTP/1.0\r\n\r\n") as reader:
                assert b" 200 " in await reader.readline()
            self.slowest_probe = max(self.slowest_probe, time.monotonic() - started)
            await asyncio.sleep(1)

    async def check_counters(self, ledger):
        """The log equals what each client that stayed was told, and the counters match the engines' own ledger."""
        metrics = await self.proxy.metrics()
        served = metrics("seekgate_http_requests_total")
        await eventually(lambda: len(records.log_lines(self.proxy, event="request")) >= served)
        lines = {line["request_id"]: line for line in records.log_lines(self.proxy, event="request")}
        assert len(lines) == served, "a request was logged twice"
        for ticket, usage in self.usage.items():
            assert not usage or records.logged_usage(lines[ticket]) == usage, ticket
        assert not records.log_lines(self.proxy, level="error")
        return check_against_ledger(read_ledger(ledger), lines, metrics)


def judge(reply, ticket, model):
    reasoning, text, path = expected_parts(ticket)
    arguments = json.dumps({"path": path})
    if reply.error:
        assert model == "killed" and reply.status in (200, 502, 503), (ticket, reply)
        assert reasoning.startswith(reply.reasoning) and text.startswith(reply.text), (ticket, reply)
        assert arguments.startswith(reply.arguments), (ticket, reply)
        return "error event" if reply.status == 200 else "error status"
    assert (reply.reasoning, reply.text, reply.arguments) == (reasoning, text, arguments), (ticket, reply)
    assert reply.usage["input"] == reply.usage["cached"], (ticket, reply)
    return "exactly right"


async def engines_are_up(proxy):
    return (await proxy.metrics())("seekgate_engine_up") == 2


async def soak(streams, requests, kills, seed=0):
    """Raises at the first wrong reply. Returns the figures."""
    async with contextlib.AsyncExitStack() as stack:
        ledger = Path(stack.enter_context(tempfile.TemporaryDirectory()), "ledger")
        engines = {"steady": EngineProcesses(stack, ledger), "killed": EngineProcesses(stack, ledger)}
        for engine in engines.values():
            await engine.load()
            engine.listen()
        models = [{"name": name, "backend": f"127.0.0.1:{engine.port}"} for name, engine in engines.items()]
        # A small cache and store are full early, so that any later growth is a leak.
        settings = {"profile": PROFILE, "tokenizer": str(checkpoint(PROFILE)), "cache_mib": 8, "store_mib": 8}
        settings |= {"models": models, "clients": [{"name": name, "keys": [f"key-of-{name}"]} for name in CLIENTS]}
        proxy = await stack.enter_async_context(running_proxy(config=settings | {"max_requests": 4 * streams}))
        await eventually(lambda: engines_are_up(proxy))
        run, files_before, started = Soak(proxy, requests, seed), records.open_files(proxy), time.monotonic()
        async with asyncio.TaskGroup() as group:
            # More clients than streams, since some are always between two requests.
            for stream in [True] * (streams * 5 // 4) + [False] * (streams // 4):
                group.create_task(run.client(stream))
            group.create_task(run.kill_now_and_then(engines["killed"], kills))
            group.create_task(run.sample())
            group.create_task(run.probe())
        seconds = time.monotonic() - started
        await eventually(lambda: records.is_idle(proxy))
        await eventually(lambda: engines_are_up(proxy))
        tokens = await run.check_counters(ledger)
        await proxy.http.close()
        await eventually(lambda: records.open_files(proxy) <= files_before)
        assert run.peak_streams >= streams, f"only {run.peak_streams} streams were open at once"
        quarters = [run.samples[len(run.samples) * at // 4 : len(run.samples) * (at + 1) // 4] for at in range(4)]
        return {
            "requests": run.sent,
            "seconds": round(seconds),
            "peak streams": run.peak_streams,
            "engine kills": kills,
            "outcomes": run.outcomes,
            "tokens": tokens,
            "slowest health probe, seconds": round(run.slowest_probe, 1),
            "peak MiB by quarter": [round(max(mib for mib, _ in quarter)) for quarter in quarters],
            "peak open files by quarter": [max(files for _, files in quarter) for quarter in quarters],
            "open files before and after": [files_before, records.open_files(proxy)],
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"streams": 1000, "requests": 60_000, "kills": 8, "seed": 0}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    figures = uvloop.run(soak(**vars(parser.parse_args())))
    for name, value in figures.items():
        print(f"{name}: {value}")
    for name in ("peak MiB by quarter", "peak open files by quarter"):
        if figures[name][3] > ALLOWED_GROWTH * max(figures[name][:2]):
            sys.exit(f"{name} does not level off")


if __name__ == "__main__":
    main()
