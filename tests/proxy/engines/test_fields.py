"""Each engine gets a client's options in its own words, or the client is told that it cannot have them."""

import json
import tracemalloc

import pytest

from seekgate.engines.kinds.vllm import VLLM
from seekgate.engines.routes.route import Target
from seekgate_rewriters.types.engine import EngineRequest, Prompt, TokenChunk
from tests.proxy.engines.rig import PROFILE, complete, discovered
from tests.support.engines import ScriptedEngine
from tests.support.generation import CHOSEN_LOGPROB
from tests.support.proxy import proxied_engine

SAMPLING = {
    "temperature": 0.5,
    "top_p": 0.9,
    "top_k": 20,
    "min_p": 0.1,
    "presence_penalty": 0.25,
    "frequency_penalty": -0.5,
}
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}}
SCHEMA_FORMAT = {"type": "json_schema", "json_schema": {"name": "place", "schema": SCHEMA}}


async def test_a_plain_request_is_streamed_ids_without_nulls(deployment):
    body = await deployment.sent(**dict.fromkeys([*SAMPLING, "seed", "max_tokens", "stop", "logprobs"]))
    assert deployment.engine.requests[-1].prompt == "<｜begin▁of▁sentence｜><｜User｜>Hello<｜Assistant｜></think>"
    assert all(isinstance(token, int) for token in body["prompt"])
    assert (body["model"], body["stream"]) == (deployment.engine.model, True)
    assert None not in body.values()


async def test_fields_that_mean_nothing_here_do_not_reach_the_engine(deployment):
    unknown = {"store": False, "metadata": {"team": "a"}, "service_tier": "auto", "from_next_years_sdk": 1}
    assert not unknown.keys() & (await deployment.sent(**unknown)).keys()


async def test_sampling_options_arrive(deployment):
    body = await deployment.sent(**SAMPLING, repetition_penalty=1.1)
    assert SAMPLING.items() <= body.items()
    assert body["repeat_penalty" if deployment.kind == "llama.cpp" else "repetition_penalty"] == 1.1


async def test_llama_cpps_own_sampling_defaults_do_not_apply():
    engine = ScriptedEngine(PROFILE, "llama.cpp")
    async with discovered(engine) as model:
        await complete(model)
    assert {"temperature": 1, "top_p": 1, "top_k": 0, "min_p": 0}.items() <= engine.requests[-1].body.items()


@pytest.mark.parametrize("off", [0, -1])
async def test_both_spellings_of_no_top_k_work(deployment, off):
    assert (await deployment.sent(top_k=off)).get("top_k", 0) <= 0


async def test_a_seed_arrives_or_is_refused(deployment):
    if deployment.kind == "sglang":  # without deterministic inference it ignores seeds
        status, body = await deployment.ask(seed=7)
        assert (status, body["error"]["param"]) == (400, "seed")
    else:
        assert (await deployment.sent(seed=7))["seed"] == 7


async def test_a_cache_salt_arrives_or_is_refused(deployment):
    if deployment.kind in ("vllm", "sglang"):
        assert (await deployment.sent(cache_salt="tenant"))["cache_salt"] == "tenant"
    else:
        status, body = await deployment.ask(cache_salt="tenant")
        assert (status, body["error"]["param"]) == (400, "cache_salt")
        assert not deployment.engine.requests


async def test_priorities_keep_their_order(deployment):
    sent = [(await deployment.sent(priority=priority)).get("priority") for priority in (-1000, -1, 1, 5, 1000)]
    if deployment.kind == "llama.cpp":  # it has no priorities, and they do not change the answer
        assert set(sent) == {None}
    else:
        assert sent == sorted(set(sent), reverse=deployment.kind != "vllm")


async def test_several_choices_even_at_temperature_zero(deployment):
    outputs = iter(["One.", "Two.", "Three."])
    deployment.engine.script = lambda *_: next(outputs)
    reply = await deployment.reply(n=3, temperature=0)
    usages = [request.usage for request in deployment.engine.requests]

    assert [choice["index"] for choice in reply["choices"]] == [0, 1, 2]
    assert {choice["message"]["content"] for choice in reply["choices"]} == {"One.", "Two.", "Three."}
    assert reply["usage"]["prompt_tokens"] == usages[0]["prompt_tokens"]
    assert reply["usage"]["completion_tokens"] == sum(usage["completion_tokens"] for usage in usages)


async def test_seeded_choices_are_not_copies_of_one_another(deployment):
    await deployment.ask(n=3, seed=7)
    assert len({request.body["seed"] for request in deployment.engine.requests}) == (
        0 if deployment.kind == "sglang" else 3
    )


@pytest.mark.parametrize("cuts", ["tokens", "whole"])
@pytest.mark.parametrize("alternatives", [0, 1, 3])
async def test_logprobs_come_back_in_the_chat_shape(deployment, alternatives, cuts):
    deployment.engine.script, deployment.engine.cuts = "Hi 杭州.", cuts
    reply = await deployment.reply(logprobs=True, top_logprobs=alternatives)
    entries = reply["choices"][0]["logprobs"]["content"]

    assert [entry["token"] for entry in entries] == ["Hi", " ", "杭州", "."]
    others = ["1", "2"] if deployment.engine.own_route else ["other1", "other2"]
    for entry in entries:
        assert (entry["logprob"], bytes(entry["bytes"]).decode()) == (CHOSEN_LOGPROB, entry["token"])
        assert [top["token"] for top in entry["top_logprobs"]] == [entry["token"], *others][:alternatives]


@pytest.mark.parametrize(
    ("response_format", "schema"), [(SCHEMA_FORMAT, SCHEMA), ({"type": "json_object"}, {"type": "object"})]
)
async def test_a_schema_is_sent_in_the_form_that_the_engine_enforces(deployment, response_format, schema):
    deployment.engine.script = '{"city": "Hangzhou"}'
    reply = await deployment.reply(response_format=response_format)
    assert deployment.engine.requests[-1].schema == schema
    assert json.loads(reply["choices"][0]["message"]["content"]) == {"city": "Hangzhou"}


async def test_a_schema_constrains_the_answer_and_not_the_reasoning(deployment):
    deployment.engine.script = lambda prompt, _: "Easy.</think>Prose." if prompt.endswith("<think>") else "{}"
    reply = await deployment.reply(response_format=SCHEMA_FORMAT, thinking={"type": "enabled"})
    reasoning, answer = (request for request in deployment.engine.requests if "Hello" in request.prompt)

    assert (reasoning.schema, answer.schema) == (None, SCHEMA)
    assert answer.prompt == reasoning.prompt + "Easy.</think>"
    assert {"reasoning_content": "Easy.", "content": "{}"}.items() <= reply["choices"][0]["message"].items()


@pytest.mark.slow
async def test_a_schema_is_refused_by_tensorrt_llm_without_guided_decoding():
    request = {"messages": [{"role": "user", "content": "Hello"}]}
    async with proxied_engine("v3.2", "tensorrt-llm") as (proxy, engine):
        engine.script, engine.constrains = "Free text.", False
        status, body = await proxy.post("/v1/chat/completions", request | {"response_format": SCHEMA_FORMAT})
        assert status == 400
        assert "guided_decoding_backend" in body["error"]["message"]
        assert (await proxy.post("/v1/chat/completions", request))[0] == 200

        # An operator who follows that advice restarts the engine, not the proxy.
        engine.script, engine.constrains = "{}", True
        assert (await proxy.post("/v1/chat/completions", request | {"response_format": SCHEMA_FORMAT}))[0] == 200


@pytest.mark.parametrize("route", [VLLM.completions, VLLM.own_route.route])
def test_the_bodies_of_many_choices_share_the_prompts_ids(route):
    chunks = [TokenChunk(b"1000," * 100_000, 100_000), TokenChunk(b"", 0), TokenChunk(b"2000," * 100_000, 100_000)]
    request = EngineRequest(Prompt(chunks), max_tokens=10)
    target = Target(name="model", adapter=None, tokenizer=None, markers=[])
    tracemalloc.start()
    bodies = [route.body(request, {}, target) for _ in range(128)]
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < len(chunks[0].json)
    assert json.loads(b"".join(bodies[0]))[route.ids_field.decode()] == [1000] * 100_000 + [2000] * 100_000
