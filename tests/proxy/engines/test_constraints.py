"""Each route spells each kind of constraint, and an optional one never costs the request."""

import asyncio
import json

import pytest

from seekgate_rewriters.errors import BadRequestError, ContextOverflowError, EngineError
from seekgate_rewriters.prompt.checks import image_probe
from seekgate_rewriters.types.constraint import CallGrammar, Choice, JsonSchema, Regex
from seekgate_rewriters.types.engine import EngineRequest
from tests.proxy.engines.rig import PROFILE, complete, discovered
from tests.support.checkpoints import vision_checkpoint
from tests.support.engine_kinds import nested_error
from tests.support.engines import ScriptedEngine, open_stream, sse, text_event

FORMAT = {"type": "any_text"}
CALL = CallGrammar(json.dumps({"type": "structural_tag", "format": FORMAT}), "root ::= .*")
OPTIONS = ('say "hi"', "a\\b\n")
CHOICE_RULES = r'root ::= "say \u0022hi\u0022" | "a\u005cb\u000a"'
TAG = {"structural_tag": FORMAT}
VLLM = [TAG, {"choice": list(OPTIONS)}, {"regex": "a+"}]
XGRAMMAR = [TAG, {"ebnf": CHOICE_RULES}, {"regex": "a+"}]


@pytest.mark.parametrize(
    ("kind", "own_route", "grammars"),
    [
        ("vllm", False, VLLM),
        ("vllm", True, VLLM),
        ("sglang", False, XGRAMMAR),
        ("sglang", True, XGRAMMAR),
        ("tensorrt-llm", False, XGRAMMAR),
        ("llama.cpp", False, [{"gbnf": CALL.gbnf}, {"gbnf": CHOICE_RULES}]),
    ],
)
async def test_each_kind_of_constraint_is_enforced(kind, own_route, grammars):
    engine = ScriptedEngine("v4.1", kind, own_route=own_route, vision=own_route)
    async with discovered(engine, profile="v4.1", tokenizer=str(vision_checkpoint())) as model:
        prompt = image_probe(model.profile, model.tokenizer) if own_route else None
        for constraint, grammar in zip([CALL, Choice(OPTIONS), Regex("a+")], grammars, strict=False):
            await complete(model, prompt, constraint=constraint)
            assert engine.requests[-1].grammar == grammar
        for schema, enforced in [('{"type": "array"}', {"type": "array"}), (None, {"type": "object"})]:
            await complete(model, prompt, constraint=JsonSchema(schema))
            assert engine.requests[-1].schema == enforced


async def test_llama_cpp_refuses_a_regex_before_any_request():
    async with discovered(ScriptedEngine(PROFILE, "llama.cpp")) as model:
        with pytest.raises(BadRequestError, match="regular expression"):
            await model.engine.require_constraint(Regex("a+"))


@pytest.mark.parametrize("status", [200, 400, 500])
async def test_a_refused_constraint_is_dropped_only_if_it_is_optional(status):
    engine = ScriptedEngine(PROFILE)
    async with discovered(engine) as model:
        engine.script = "Free."
        assert not (await complete(model, constraint=CALL, constraint_is_optional=True)).stream.constraint_was_dropped

        engine.refuses = lambda body: (status, "No such grammar") if "response_format" in body else None
        answer = await complete(model, constraint=CALL, constraint_is_optional=True)
        assert (answer.text, answer.stream.constraint_was_dropped) == ("Free.", True)
        with pytest.raises((BadRequestError, EngineError), match="No such grammar"):
            await complete(model, constraint=CALL)


async def test_an_engine_that_ignores_constraints_is_probed_once_for_optional_ones():
    engine = ScriptedEngine(PROFILE, "tensorrt-llm")
    async with discovered(engine) as model:
        engine.constrains = False
        engine.probes.clear()
        for _ in range(2):
            assert (await complete(model, constraint=CALL, constraint_is_optional=True)).stream.constraint_was_dropped
    assert len(engine.probes) == 1


async def test_an_overflow_is_not_taken_for_a_refused_constraint():
    engine = ScriptedEngine(PROFILE)
    async with discovered(engine) as model:
        engine.context = 2
        with pytest.raises(ContextOverflowError):
            await complete(model, constraint=CALL, constraint_is_optional=True)
    assert len(engine.requests) == 1


async def test_a_request_that_has_had_output_is_not_sent_again():
    engine = ScriptedEngine(PROFILE)
    has_output = asyncio.Event()

    async def fail_midway(request):
        response = await open_stream(request)
        await response.write(text_event("Begun"))
        await has_output.wait()
        await response.write(sse(nested_error("Grammar failed", 500, "InternalServerError")))
        return response

    async with discovered(engine) as model:
        engine.fault = fail_midway
        request = EngineRequest(model.engine.greeting, 9, constraint=CALL, constraint_is_optional=True)
        with pytest.raises(EngineError):
            await model.engine.complete(request, lambda *_: has_output.set())
    assert len(engine.requests) == 1
