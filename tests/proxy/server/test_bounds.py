"""Peak memory under the heaviest loads, on default settings. With `-s`, each prints its peak and longest pause."""

import asyncio
import base64
import contextlib
import gzip
import io
import json
import os
import random
import signal
import sys
from collections import Counter
from pathlib import Path

import pytest
from PIL import Image
from yarl import URL

from tests.support import records
from tests.support.checkpoints import vision_checkpoint
from tests.support.client import PATHS, request_body
from tests.support.engines import DONE, ScriptedEngine, open_stream, sse, text_event
from tests.support.markups import MARKUPS
from tests.support.proxy import proxied_engine, running_proxy
from tests.support.scenes import ANSWER, PROFILE, in_chunks
from tests.support.templates import small_checkpoint

pytestmark = pytest.mark.slow

MIB = 1 << 20
GIB_IN_MIB = 1024


@pytest.fixture
async def pair():
    async with proxied_engine(PROFILE) as (proxy, engine):
        engine.script = ANSWER
        yield proxy, engine


@contextlib.asynccontextmanager
async def bounded(proxy, case, peak_mib=GIB_IN_MIB):
    """Fails if the block takes the proxy past `peak_mib`, or if the memory is not given back."""
    before = records.resident_mib(proxy)
    pipe = asyncio.subprocess.PIPE
    script = Path(__file__).with_name("pauses.py")
    arguments = [script, proxy.process.pid, URL(proxy.url).port]
    watcher = await asyncio.create_subprocess_exec(sys.executable, *map(str, arguments), stdin=pipe, stdout=pipe)
    await watcher.stdout.readline()
    try:
        yield
    finally:
        pause, _ = await watcher.communicate(b"\n")
    status = Path(f"/proc/{proxy.process.pid}/status").read_text()
    peak = int(status.partition("VmHWM:")[2].split()[0]) / 1024
    await asyncio.sleep(3)
    after = records.resident_mib(proxy)
    print(f"\n{case}: {before:.0f} MiB before, {peak:.0f} at most, {after:.0f} after; longest pause {int(pause)} ms")
    assert peak < peak_mib
    # The cache may have filled.
    assert after < before + 320


async def send(proxy, body, api="chat", chunked=False, headers=None):
    """The status. The body is sent in pieces, so that the test does not hold a copy for each request."""
    headers = (headers or {}) | ({} if chunked else {"Content-Length": str(len(body))})
    async with proxy.http.post(PATHS[api], data=in_chunks(body), headers=headers) as response:
        async for _ in response.content.iter_any():
            pass
        return response.status


def screenshots(mib, seed=0):
    png = io.BytesIO()
    Image.new("RGB", (8, 8)).save(png, "PNG")
    data = base64.b64encode(png.getvalue() + random.Random(seed).randbytes(mib * MIB * 3 // 4)).decode()
    image = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{data}"}}
    return json.dumps({"messages": [{"role": "user", "content": [image]}]}).encode()


def answering(events, delay=0.0):
    """An engine that sends these bytes at once, and neither decodes nor keeps its requests."""

    async def answer(request):
        await asyncio.sleep(delay)
        response = await open_stream(request)
        await response.write(events + text_event("", "stop") + DONE)
        return response

    return answer


@pytest.mark.parametrize("framing", ["with a length", "chunked", "compressed"])
async def test_screenshots_wait_their_turn(pair, framing):
    proxy, engine = pair
    engine.delay = 0.2
    body = screenshots(19)
    headers = {"Content-Encoding": "gzip"} if framing == "compressed" else {}
    body = gzip.compress(body, 1) if headers else body
    count = 32 if headers else 128
    async with bounded(proxy, f"{count} bodies of 19 MiB, {framing}"):
        sent = [send(proxy, body, chunked=framing == "chunked", headers=headers) for _ in range(count)]
        assert set(await asyncio.gather(*sent)) == {200}


async def test_every_place_is_taken_by_a_large_body(pair):
    proxy, engine = pair
    engine.delay = 0.5
    body = screenshots(1)
    async with bounded(proxy, "2,000 bodies of 1 MiB", 2 * GIB_IN_MIB):
        assert set(await asyncio.gather(*(send(proxy, body) for _ in range(2000)))) == {200}


async def test_the_largest_bodies(pair):
    proxy, _ = pair
    body = screenshots(63)
    async with bounded(proxy, "16 bodies of 63 MiB"):
        assert set(await asyncio.gather(*(send(proxy, body) for _ in range(16)))) == {200}


async def test_choices_share_their_prompt_and_count_as_requests(pair):
    proxy, engine = pair
    engine.fault = answering(text_event("Hi"), delay=1)
    body = json.dumps(request_body("chat", " word" * 125_000, n=128)).encode()

    async def forget_requests():
        while True:
            engine.requests.clear()
            await asyncio.sleep(0)

    forgetting = asyncio.create_task(forget_requests())
    async with bounded(proxy, "28 requests with n: 128 and 125,000 tokens"):
        statuses = Counter(await asyncio.gather(*(send(proxy, body) for _ in range(28))))
    forgetting.cancel()
    assert statuses.keys() == {200, 503}


@pytest.mark.parametrize(
    ("api", "tokens", "fields"),
    [
        ("chat", 32_000, {"logprobs": True}),
        ("responses", 8000, {"stream": True, "include": ["message.output_text.logprobs"]}),
        ("chat", 700, {"logprobs": True, "n": 128}),
    ],
    ids=["whole", "Responses stream", "128 choices"],
)
async def test_many_log_probabilities(pair, api, tokens, fields):
    proxy, engine = pair
    top = {f"token_id:{1000 + rank}": -1.0 - rank for rank in range(20)}
    logprobs = {"tokens": ["token_id:1000"], "token_logprobs": [-1.0], "top_logprobs": [top]}
    choice = {"index": 0, "text": engine.tokenizer.decode([1000]), "token_ids": [1000], "logprobs": logprobs}
    engine.fault = answering(sse({"choices": [choice]}) * tokens)
    body = json.dumps(request_body(api, top_logprobs=20, **fields)).encode()
    async with bounded(proxy, f"20 top log probabilities for {tokens} tokens on {api}, {fields}"):
        assert await send(proxy, body, api) == 200


async def test_an_engine_that_sends_everything_at_once(pair):
    proxy, engine = pair
    engine.fault = answering(text_event(" word") * 300_000)
    async with bounded(proxy, "300,000 tokens at once"):
        assert await send(proxy, json.dumps(request_body("chat", stream=True)).encode()) == 200


@pytest.mark.parametrize(("branches", "status"), [(4000, 413), (150, 200)])
async def test_a_deeply_nested_schema(pair, branches, status):
    proxy, _ = pair
    branch = json.loads('{"a":' * 150 + "1" + "}" * 150)
    tool = {"function": {"name": "f", "parameters": {"anyOf": [branch] * branches}}}
    body = json.dumps(request_body("chat", tools=[tool]), separators=(",", ":")).encode()
    async with bounded(proxy, f"a nested schema of {len(body) / 1e6:.1f} MB"):
        assert await send(proxy, body) == status


async def test_dense_bodies(pair):
    """Each is as dense as a body that is read on the event loop can be."""
    proxy, _ = pair
    tools = [{"function": {"name": f"f{index}", "parameters": {"enum": [[]] * 60_000}}} for index in range(4)]
    bodies = [
        request_body("chat", tools=tools),
        request_body("chat", "\\" * 450_000),
        {"messages": [{"role": "user", "content": str(index)} for index in range(5000)]},
    ]
    async with bounded(proxy, "dense bodies of up to 1 MiB"):
        for body in bodies:
            assert await send(proxy, json.dumps(body).encode()) in (200, 413)


async def test_a_call_with_a_thousand_parameters_that_give_no_type(pair):
    proxy, engine = pair
    arguments = {f"p{index}": index for index in range(1000)}
    properties = {name: {"type": "integer"} for name in arguments}
    tool = {"function": {"name": "f", "parameters": {"type": "object", "properties": properties}}}
    markup = MARKUPS[PROFILE]
    engine.script = markup.open_block + markup.call("f", arguments).replace(' string="false"', "") + markup.close_block
    async with bounded(proxy, "1,000 parameters without a type"):
        _, reply = await proxy.post(PATHS["chat"], request_body("chat", tools=[tool]))
    (call,) = reply["choices"][0]["message"]["tool_calls"]
    assert json.loads(call["function"]["arguments"]) == arguments


async def test_screenshots_that_the_model_sees_stay_out_of_the_cache():
    async with (
        ScriptedEngine("v4.1", own_route=True, vision=True) as engine,
        running_proxy("--backend", engine.url, "--profile", "v4.1", "--tokenizer", vision_checkpoint()) as proxy,
    ):
        engine.script = ANSWER
        bodies = [screenshots(5, seed) for seed in range(20)]
        async with bounded(proxy, "twenty screenshots of 5 MiB"):
            assert set(await asyncio.gather(*(send(proxy, body) for body in bodies))) == {200}
        assert [len(request.images) for request in engine.requests] == [1] * 20
        assert (await proxy.metrics())("seekgate_cache_bytes") < MIB


async def test_three_template_models_are_ready_together():
    folder = small_checkpoint("qwen3")
    async with ScriptedEngine(folder, end_token="<|im_end|>") as engine:
        engine.script = ANSWER
        names = ["one", "two", "three"]
        models = [{"name": name, "backend": engine.url} for name in names]
        async with (
            running_proxy(config={"models": models, "readiness": "process"}) as proxy,
            bounded(proxy, "three template models"),
        ):
            for name in names:
                assert await send(proxy, json.dumps(request_body("chat") | {"model": name}).encode()) == 200


async def test_reloading_a_model_again_and_again(tmp_path):
    file = tmp_path / "settings.yaml"
    file.write_text("name: first")
    async with (
        ScriptedEngine(PROFILE) as engine,
        running_proxy("--config", file, "--backend", engine.url, "--profile", PROFILE) as proxy,
        bounded(proxy, "six reloads that each change the model"),
    ):
        for number in range(6):
            file.write_text(f"name: next-{number}")
            proxy.process.send_signal(signal.SIGHUP)
            while not await is_named(proxy, f"next-{number}"):
                await asyncio.sleep(0.1)


async def is_named(proxy, name):
    _, reply = await proxy.post(PATHS["chat"], request_body("chat"))
    return reply["model"] == name


async def test_a_log_that_nobody_reads_costs_only_its_lines():
    unread, pipe = os.pipe()
    async with proxied_engine(PROFILE, stderr=pipe) as (proxy, _):

        async def ask_often():
            for _ in range(1500):
                assert await proxy.answers("/v1/models")

        async with bounded(proxy, "an unread log"):
            await asyncio.gather(*(ask_often() for _ in range(8)))
        assert (await proxy.metrics())("seekgate_dropped_log_lines_total") > 0
        proxy.process.terminate()
        assert await asyncio.wait_for(proxy.process.wait(), 60) == 0
    os.close(unread)
    os.close(pipe)
