"""Reading an engine's stream: at any cut, in bounded steps, on connections that do not live for ever."""

import asyncio

import pytest

from seekgate.transport.sse import LineDecoder
from seekgate_rewriters.errors import EngineError
from seekgate_rewriters.types.engine import EngineRequest
from tests.proxy.engines.rig import PROFILE, complete, discovered, streaming
from tests.support.engines import DONE, ScriptedEngine, open_stream, sse, text_event

STREAM = ': ping\n\nevent: chunk\r\ndata: {"a": "杭\u2028"}\r\n\r\nid: 4\ndata:2\n\nerror: oops\n\ndata: cut'.encode()
PAYLOADS = [' {"a": "杭\u2028"}'.encode(), b"2", b"error: oops"]
TOKENS = 100_000
LOGPROBS = {"tokens": [" la"] * TOKENS, "token_logprobs": [-1] * TOKENS}
FLOODS = {
    "many events": text_event(" la") * TOKENS,
    "one event": text_event(" la" * TOKENS),
    "one event with log probabilities": sse({"choices": [{"text": " la" * TOKENS, "logprobs": LOGPROBS}]}),
}


def test_the_data_lines_do_not_depend_on_the_reads():
    for cut in range(len(STREAM)):
        decoder = LineDecoder()
        assert decoder.feed(STREAM[:cut]) + decoder.feed(STREAM[cut:]) == PAYLOADS
    decoder = LineDecoder()
    assert [payload for byte in STREAM for payload in decoder.feed(bytes([byte]))] == PAYLOADS


@pytest.mark.parametrize("flood", FLOODS)
async def test_a_flood_of_tokens_is_handed_over_in_small_steps_with_other_work_between(flood):
    engine = ScriptedEngine(PROFILE)
    options = {"logprobs": 0} if "log" in flood else {}
    outputs = []
    unbroken = []

    def take(_, output):
        outputs.append(output)
        unbroken.append(len(output.text))
        assert sum(unbroken) < 40_000
        asyncio.get_running_loop().call_soon(unbroken.clear)

    async with discovered(engine) as model:
        engine.fault = streaming(FLOODS[flood] + text_event("", "length") + DONE)
        stream = await model.engine.complete(EngineRequest(model.engine.greeting, TOKENS, options), take)
    assert "".join(output.text for output in outputs) == " la" * TOKENS
    assert all(len(output.logprobs) * 3 == len(output.text) for output in outputs if options)
    assert stream.end.cut_short


async def test_a_fault_behind_a_flood_is_an_error():
    engine = ScriptedEngine(PROFILE)
    async with discovered(engine) as model:
        engine.fault = streaming(FLOODS["one event"] + b"data: {oops\n\n" + text_event("", "stop") + DONE)
        with pytest.raises(EngineError, match="cannot be read"):
            await complete(model)


@pytest.mark.parametrize("fault", [b"data: {oops\n\n", sse({"error": "Out of memory"}), text_event("", "abort")])
async def test_the_text_before_a_fault_in_the_same_read_is_handed_over(fault):
    engine = ScriptedEngine(PROFILE)
    outputs = []
    async with discovered(engine) as model:
        engine.fault = streaming(text_event("Be") + text_event("gun") + fault + text_event("Lost", "stop") + DONE)
        with pytest.raises(EngineError):
            await model.engine.complete(EngineRequest(model.engine.greeting, 9), lambda _, out: outputs.append(out))
    assert "".join(output.text for output in outputs) == "Begun"


async def test_a_flood_is_not_read_on_while_the_client_is_behind():
    engine = ScriptedEngine(PROFILE)
    lengths = []
    paused = asyncio.Future()

    def fall_behind_once(stream, output):
        lengths.append(len(output.text))
        if not paused.done():
            stream.pause()
            paused.set_result(stream)

    async with discovered(engine) as model:
        engine.fault = streaming(FLOODS["many events"] + text_event("", "stop"))
        request = EngineRequest(model.engine.greeting, TOKENS)
        completion = asyncio.create_task(model.engine.complete(request, fall_behind_once))
        stream = await paused
        await asyncio.sleep(0.3)
        assert sum(lengths) < TOKENS
        stream.resume()
        await completion
    assert sum(lengths) == 3 * TOKENS


async def test_a_flood_can_be_stopped():
    async def flood_and_go_on(request):
        response = await open_stream(request)
        await response.write(FLOODS["one event"])
        await asyncio.Future()

    engine = ScriptedEngine(PROFILE)
    outputs = []

    def take_one(stream, output):
        outputs.append(output)
        stream.stop()

    async with discovered(engine) as model:
        engine.fault = flood_and_go_on
        await model.engine.complete(EngineRequest(model.engine.greeting, TOKENS), take_one)
        await engine.aborted.wait()
    assert len(outputs) == 1


async def test_a_busy_connection_is_reused_but_replaced_within_a_minute():
    engine = ScriptedEngine(PROFILE)
    connections = []

    async def note_connection(request):
        connections.append(request.transport)

    async with discovered(engine) as model:
        engine.fault = note_connection
        for _ in range(30):
            await complete(model)
            model.engine.backend.pool.tick()
            model.engine.backend.pool.tick()
    assert 2 <= len(set(connections)) < 10
