"""What only one engine does, and what the proxy does about it."""

import pytest

from seekgate_rewriters.errors import BadRequestError, ContextOverflowError, EngineError, RequestError
from seekgate_rewriters.types.engine import EngineRequest
from tests.proxy.engines.rig import PROFILE, complete, discovered, streaming
from tests.support.engine_kinds import speculative_refusal
from tests.support.engines import DONE, ScriptedEngine


def sglang(**flags):
    engine = ScriptedEngine(PROFILE, "sglang")
    engine.info["/server_info"] |= flags
    return engine


async def test_tensorrt_llms_penalties_leave_the_prompt_out():
    engine = ScriptedEngine(PROFILE, "tensorrt-llm")
    async with discovered(engine) as model:
        for options in ({"presence_penalty": 1}, {"frequency_penalty": 1}, {"frequency_penalty": 0}):
            await complete(model, options=options)
    length = len(engine.requests[0].ids)
    assert [request.body.get("prompt_ignore_length") for request in engine.requests] == [length, length, None]
    assert "spaces_between_special_tokens" not in engine.requests[0].body


@pytest.mark.parametrize("option", [{"min_p": 0.1}, {"presence_penalty": 1}, {"logit_bias": {"5": 1}}])
async def test_tensorrt_llms_refusals_are_not_retryable(option):
    engine = ScriptedEngine(PROFILE, "tensorrt-llm")
    async with discovered(engine) as model:
        engine.refuses = speculative_refusal
        with pytest.raises(BadRequestError, match="speculative"):
            await complete(model, options=option)


@pytest.mark.parametrize(
    ("status", "message", "answer"),
    [
        (400, "Engine has died: RuntimeError: CUDA error: invalid argument", 502),
        (200, "Executor failed", 502),
        (413, "<html>413 Request Entity Too Large</html>", 413),
        (429, "The queue is full", 503),
    ],
)
async def test_an_error_keeps_the_engines_status_beside_its_own(status, message, answer):
    engine = ScriptedEngine(PROFILE, "tensorrt-llm")
    async with discovered(engine) as model:
        engine.refuses = lambda _: (status, message)
        with pytest.raises(RequestError) as refusal:
            await complete(model)
    assert (refusal.value.status, refusal.value.engine_status) == (answer, status)


async def test_an_older_tensorrt_llms_overflow_is_an_overflow():
    engine = ScriptedEngine(PROFILE, "tensorrt-llm")
    async with discovered(engine) as model:
        engine.refuses = lambda _: (200, "`default_max_tokens` (-2) must be greater than 0, as max_seq_len (3) is less")
        with pytest.raises(ContextOverflowError, match="maximum context length is 3 tokens"):
            await complete(model)


async def test_a_stream_of_only_the_end_mark_is_an_empty_answer_on_tensorrt_llm_alone():
    async def answer(kind):
        engine = ScriptedEngine(PROFILE, kind)
        async with discovered(engine) as model:
            engine.fault = streaming(DONE)
            return await complete(model)

    empty = await answer("tensorrt-llm")
    assert (empty.text, empty.stream.end.cut_short) == ("", False)
    with pytest.raises(EngineError):
        await answer("vllm")


@pytest.mark.parametrize(
    ("flags", "sent"),
    [
        ({"enable_priority_scheduling": True}, [1, 0, -1]),
        ({"enable_priority_scheduling": True, "schedule_low_priority_values_first": True}, [-1, 0, 1]),
        ({"abort_on_priority_when_disabled": True}, [None, None, None]),
    ],
)
async def test_on_sglang_no_priority_ranks_between_the_others(flags, sent):
    engine = sglang(**flags)
    async with discovered(engine) as model:
        for options in ({"priority": -1}, {}, {"priority": 1}):
            await complete(model, options=options)
    assert [request.body.get("priority") for request in engine.requests] == sent


async def test_a_deterministic_sglang_takes_a_seed_but_no_min_p():
    engine = sglang(enable_deterministic_inference=True)
    async with discovered(engine) as model:
        await complete(model, options={"seed": 7, "min_p": 0})
        with pytest.raises(BadRequestError, match="min_p"):
            await complete(model, options={"min_p": 0.1})
    assert [request.body["seed"] for request in engine.requests] == [7]


@pytest.mark.parametrize("cuts", ["tokens", "whole"])
async def test_sglangs_partial_characters_get_their_bytes_and_its_letters_stay_letters(cuts):
    engine = sglang()
    async with discovered(engine) as model:
        engine.script = "é, » 🦜 𠀻"
        engine.cuts = cuts
        logprobs = (await complete(model, options={"logprobs": 1})).logprobs
    assert b"".join(token.utf8 or token.token.encode() for token in logprobs) == engine.script.encode()
    assert [token.alternatives[0].utf8 for token in logprobs] == [token.utf8 for token in logprobs]


@pytest.mark.parametrize(("kind", "cached"), [("tensorrt-llm", 3), ("llama.cpp", 3), ("vllm", None), ("sglang", None)])
async def test_a_halted_request_has_the_cached_count_where_the_engine_gives_it_early(kind, cached):
    engine = ScriptedEngine(PROFILE, kind)
    async with discovered(engine) as model:
        engine.script = "One two three"
        engine.cached_tokens = 3
        engine.pause = 60
        request = EngineRequest(model.engine.greeting, 9, may_be_halted=True)
        stream = await model.engine.complete(request, lambda stream, _: stream.stop())
        await engine.aborted.wait()
    assert (stream.end.early_cached_tokens, stream.end.cached_tokens) == (cached, cached)
