"""Sends mutated requests to every route of a gateway. Any 500, hang, malformed reply or leak is a finding.

python -m tests.stress.fuzz_routes [--seconds 600] [--seed 0] [--case N]

A case's number and the seed decide its request and the engine's output, so `--case` repeats a finding.
"""

import argparse
import asyncio
import contextlib
import gzip
import itertools
import json
import re
import sys
import tempfile
import time
import zlib
from collections import Counter
from pathlib import Path
from random import Random

import uvloop
from yarl import URL

from tests.stress.mutations import mutate_bytes, mutate_structure
from tests.stress.quick_engine import stream_text
from tests.stress.seeds import CANARY, OTHER_PATHS, OUTPUTS, ROUTES
from tests.support import records
from tests.support.checkpoints import checkpoint
from tests.support.client import PATHS, read_error, read_reply
from tests.support.engines import ScriptedEngine
from tests.support.proxy import eventually, running_proxy

DEADLINE = 60
CLIENTS = 8
KEY = f"key-{CANARY}"
ENGINE_OF_PROFILE = {
    "v4.1": "vllm",
    "v3.1": "llama.cpp",
    "v4-0731": "sglang",
    "v3.2": "tensorrt-llm",
    "r1-0528": "vllm",
    "template": "vllm",
}
TEMPLATE = (
    "{{ bos_token }}{{ tools | tojson if tools }}{% for message in messages %}"
    "{{ '<｜Assistant｜>' if message.role == 'assistant' else '<｜User｜>' }}{{ message.content }}"
    "{% for call in message.tool_calls or [] %}{{ call.function | tojson }}{% endfor %}"
    "{% endfor %}<｜Assistant｜>{{ '<think>' if thinking }}"
)
EXTRA_HEADERS = [
    *(b"Expect: 100-continue", b"Expect: more", b"Connection: close", b"Connection: upgrade\r\nUpgrade: websocket"),
    *(b"Content-Encoding: gzip", b"Content-Encoding: br", b"Content-Encoding: zstd", b"Content-Length: 3"),
    *(b"Transfer-Encoding: chunked", b"traceparent: \xff\t1", b"x-api-key: \xff", b"X-Request-Id: \xc3\xa9 \xff"),
]


class Fuzzer:
    def __init__(self, proxy, profiles, seed):
        self.proxy, self.profiles, self.seed = proxy, profiles, seed
        self.outcomes, self.findings = Counter(), []

    async def client(self, cases):
        for case in cases:
            random = Random(f"{self.seed}-{case}")
            path = random.choice([*ROUTES, *PATHS.values(), *PATHS.values()])
            api, seeds = ROUTES[path]
            settled = {"model": random.choice(self.profiles), "stream": random.random() < 0.5}
            body = mutate_structure(random.choice(seeds) | settled, random)
            send = self._send_raw if random.random() < 0.1 else self._send
            try:
                async with asyncio.timeout(DEADLINE):
                    self.outcomes[await send(f"case-{self.seed}-{case}", path, api, body, random)] += 1
            except Exception as error:
                self.findings.append(f"case {case}, {path}, {settled}: {error!r:.400}")

    async def _send(self, name, path, api, body, random):
        headers = {"X-Request-Id": name, "Authorization": f"Bearer {KEY}"}
        if random.random() < 0.03:
            body = body.decode().encode(random.choice(["utf-8-sig", "utf-16", "utf-32-be"]))
        if random.random() < 0.05:
            headers["Content-Encoding"], compress = random.choice([("gzip", gzip.compress), ("deflate", zlib.compress)])
            body = compress(mutate_bytes(body, random) if random.random() < 0.5 else body)
        elif random.random() < 0.12:
            body = mutate_bytes(body, random)
        async with self.proxy.http.post(path, data=body, headers=headers) as response:
            assert response.status in (200, 400, 404, 413, 502), (response.status, await response.read())
            if path in PATHS.values():
                reply = await read_reply(api, response)
                assert "unexpectedly" not in str(reply.error), reply
            elif response.status != 200:
                read_error(api, await response.json())
            elif path == "/v1/completions":
                assert (await response.read()).endswith(b"[DONE]\n\n")
            else:
                assert (await response.json()).keys() & {"input_tokens", "token_ids"}
            return str(response.status)

    async def _send_raw(self, name, path, _, body, random):
        method = random.choice(["POST"] * 8 + ["GET", "GET", "HEAD", "PUT", "OPTIONS", "CONNECT"])
        target = random.choice([*OTHER_PATHS, "*"]) if random.random() < 0.3 else path
        lines = [f"{method} {target} HTTP/1.{random.choice('1110')}", "Host: proxy", f"Authorization: Bearer {KEY}"]
        lines += [f"X-Request-Id: {name}"]
        if random.random() < 0.2:
            lines += ["Content-Encoding: gzip"]
            body = mutate_bytes(gzip.compress(body, mtime=0), random)
        if random.random() < 0.3:
            lines += ["Transfer-Encoding: chunked"]
            body = b"%x\r\n%b\r\n0\r\n\r\n" % (len(body), body)
            body = mutate_bytes(body, random) if random.random() < 0.5 else body
        else:
            lines += [f"Content-Length: {len(body)}"]
        head = b"\r\n".join([*map(str.encode, lines), *random.sample(EXTRA_HEADERS, random.randrange(2))])
        head = mutate_bytes(head, random) if random.random() < 0.6 else head
        address = URL(self.proxy.url)
        reader, writer = await asyncio.open_connection(address.host, address.port)
        answer = b""
        with contextlib.closing(writer), contextlib.suppress(ConnectionError):
            writer.write((head + b"\r\n\r\n" + body) * random.choice([1, 1, 2]))
            # The proxy may rightly be waiting for more, so the test of a hang is that it closes when this side does.
            with contextlib.suppress(TimeoutError):
                answer = await asyncio.wait_for(reader.read(1 << 16), 0.1)
            if not writer.is_closing():
                # The proxy may have refused the head and reset the connection already.
                with contextlib.suppress(OSError):
                    writer.write_eof()
            answer += await reader.read()
        assert not re.search(rb"HTTP/1\.\d 500 ", answer), (head[:200], answer[:100])
        return "raw"


async def start_model(stack, profile):
    """Starts the profile's engine. Returns it with its entry in the settings."""
    tokens = "v3.1" if profile == "template" else profile
    engine = await stack.enter_async_context(ScriptedEngine(tokens, ENGINE_OF_PROFILE[profile]))

    async def answer(request):
        seen = engine.requests.pop()
        engine.paths.clear()
        random = Random(f"{seen.headers['X-Request-Id']}-{seen.body.get('max_tokens')}")
        output = "".join(random.sample(OUTPUTS, random.choice([1, 1, 2])))
        return await stream_text(request, output, random, finish=random.choice(["stop", "stop", "length"]))

    engine.fault = answer
    entry = {"name": profile, "backend": engine.url, "profile": profile, "tokenizer": str(checkpoint(tokens))}
    if profile == "template":
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        for file in checkpoint(tokens).iterdir():
            (folder / file.name).symlink_to(file)
        (folder / "chat_template.jinja").write_text(TEMPLATE, "utf-8")
        entry |= {"tokenizer": str(folder), "output_grammar": "v3.1"}
    return engine, entry


async def fuzz(cases, seed=0, profiles=tuple(ENGINE_OF_PROFILE)):
    """Runs the case numbers that the iterator gives. Returns the count of each outcome, and the findings."""
    async with contextlib.AsyncExitStack() as stack:
        engines, models = zip(*[await start_model(stack, profile) for profile in profiles], strict=True)
        settings = {"models": list(models), "client_keys": [KEY], "context_length": 32768, "cache_mib": 16}
        proxy = await stack.enter_async_context(running_proxy(config=settings))
        await eventually(lambda: len(records.log_lines(proxy, event="model ready")) >= len(models))
        fuzzer, files_before = Fuzzer(proxy, profiles, seed), records.open_files(proxy)
        await asyncio.gather(*(fuzzer.client(cases) for _ in range(CLIENTS)))
        await eventually(lambda: records.is_idle(proxy) if not any(engine.active for engine in engines) else False)
        await proxy.http.close()
        await eventually(lambda: records.open_files(proxy) <= files_before)
        failures = records.log_lines(proxy, event="unexpected failure")
        fuzzer.findings += [json.dumps(line | {"at": line["at"][-3:]}) for line in failures]
        # A client's own request id is logged on purpose, and a mutation can move the canary into that header.
        without_ids = {"request_id": None, "previous_request_id": None}
        leaks = [line for line in records.log_lines(proxy) if CANARY in str(line | without_ids)]
        return fuzzer.outcomes, fuzzer.findings + [f"the log quotes a request: {line}" for line in leaks]


def cases_for(seconds):
    end = time.monotonic() + seconds
    yield from itertools.takewhile(lambda _: time.monotonic() < end, itertools.count())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--case", type=int)
    options = parser.parse_args()
    cases = cases_for(options.seconds) if options.case is None else iter([options.case])
    outcomes, findings = uvloop.run(fuzz(cases, options.seed))
    print(*findings, f"{outcomes.total()} requests {dict(outcomes)}, {len(findings)} findings", sep="\n")
    sys.exit(bool(findings))


if __name__ == "__main__":
    main()
