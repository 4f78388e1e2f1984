"""An engine's own route is used for what a probe proves, and a request survives its going away."""

import asyncio
import base64
import contextlib

import pytest
from aiohttp import web

from seekgate.models import discovery, probes, served
from seekgate_rewriters.errors import EngineError, ImageRefusedError
from seekgate_rewriters.prompt.checks import image_probe
from seekgate_rewriters.types.events import Logprob
from tests.proxy.engines.rig import PROFILE, backend_of, complete, discovered, streaming
from tests.support.checkpoints import vision_checkpoint
from tests.support.engines import DONE, IMAGE_TOKENS, ScriptedEngine, sse

COMPLETIONS = "/v1/completions"
OWN_ROUTES = {"vllm": "/inference/v1/generate", "sglang": "/generate"}


def with_vision(engine, **flags):
    return discovered(engine, profile="v4.1", tokenizer=str(vision_checkpoint()), **flags)


def image_prompt(model):
    return image_probe(model.profile, model.tokenizer)


@pytest.mark.parametrize(
    ("kind", "is_offered", "setting", "path"),
    [
        ("vllm", True, "auto", OWN_ROUTES["vllm"]),
        ("vllm", True, "completions", COMPLETIONS),
        ("vllm", False, "auto", COMPLETIONS),
        ("sglang", True, "auto", COMPLETIONS),
    ],
)
async def test_the_route_of_a_request_without_images(kind, is_offered, setting, path):
    engine = ScriptedEngine(PROFILE, kind, key="made-up", own_route=is_offered)
    async with discovered(engine, engine_route=setting, backend_key="made-up") as model:
        engine.script = "Parrot 🦜."
        assert (await complete(model)).text == "Parrot 🦜."
    assert [request.path for request in engine.requests] == [path]


async def test_vllm_is_asked_not_to_detokenize_and_stops_at_a_token():
    engine = ScriptedEngine(PROFILE, own_route=True)
    async with discovered(engine) as model:
        engine.script = "Easy.</think>Prose."
        answer = await complete(model, stop="</think>", stop_token_id=model.tokenizer.control_ids["</think>"])
    assert engine.requests[-1].body["detokenize"] is False
    assert (answer.text, answer.stream.end.output_tokens) == ("Easy.", 3)


async def test_an_older_vllm_whose_route_does_not_stream_keeps_completions():
    async def answer_whole(_):
        return web.json_response({"choices": [{"token_ids": [5], "finish_reason": "length"}]})

    engine = ScriptedEngine(PROFILE)
    engine.generate = answer_whole
    async with discovered(engine) as model:
        assert model.engine.route.path == COMPLETIONS


@contextlib.asynccontextmanager
async def checked_once(engine):
    async with engine:
        with backend_of(engine) as (_, settings):
            model = served.ServedModel(settings.models[0], settings)
            with contextlib.closing(model.backend.pool):
                await model.check()
                yield model


@pytest.mark.parametrize(("status", "path"), [(500, OWN_ROUTES["vllm"]), (404, COMPLETIONS)])
async def test_only_a_probe_that_failed_by_chance_is_repeated(monkeypatch, status, path):
    monkeypatch.setattr(served, "_SECONDS_TO_NEXT_PROBE", 0)
    engine = ScriptedEngine(PROFILE, own_route=True)
    engine.refuses = lambda body: (status, "Failed") if "detokenize" in body else None
    async with checked_once(engine) as model:
        assert model.loaded.engine.route.path == COMPLETIONS
        engine.refuses = lambda _: (503, "Busy")
        await model.check()
        assert model.is_up
        engine.refuses = None
        await model.check()
        assert model.loaded.engine.route.path == path


async def test_a_saturated_engine_is_ready_and_its_route_is_used(monkeypatch):
    async def queue_for_ever(_):
        await asyncio.Event().wait()

    for module in (probes, discovery):
        monkeypatch.setattr(module, "PROBE_SECONDS", 0.05)
    engine = ScriptedEngine(PROFILE, own_route=True)
    engine._completions = queue_for_ever
    engine.generate = queue_for_ever
    async with checked_once(engine) as model:
        assert model.is_up
        assert (model.loaded.engine.route.path, model.loaded.routes_are_final) == (OWN_ROUTES["vllm"], False)


async def test_an_older_vllms_log_probabilities_name_their_ids_in_text():
    logprobs = {"content": [{"token": "token_id:19923", "logprob": -1}]}
    engine = ScriptedEngine(PROFILE, own_route=True)
    async with discovered(engine) as model:
        engine.fault = streaming(
            sse({"choices": [{"token_ids": [19923], "logprobs": logprobs, "finish_reason": "length"}]})
        )
        assert (await complete(model, options={"logprobs": 0})).logprobs == [Logprob("Hello", -1)]


@pytest.mark.parametrize("token", [-1, 2**32])
async def test_an_impossible_id_is_the_engines_fault(token):
    engine = ScriptedEngine(PROFILE, own_route=True)
    async with discovered(engine) as model:
        engine.fault = streaming(sse({"choices": [{"token_ids": [token], "finish_reason": "length"}]}))
        with pytest.raises(EngineError, match="cannot be read"):
            await complete(model)


@pytest.mark.parametrize("status", [403, 404])
async def test_a_route_that_goes_away_loses_no_request_and_is_not_tried_each_time(status):
    engine = ScriptedEngine(PROFILE, own_route=True)
    async with discovered(engine) as model:
        engine.script = "Still here."
        engine.refuses = lambda body: (status, "No such route") if "detokenize" in body else None
        assert [(await complete(model)).text for _ in range(2)] == ["Still here."] * 2
    assert [request.path for request in engine.requests] == [OWN_ROUTES["vllm"], COMPLETIONS, COMPLETIONS]


@pytest.mark.parametrize("cuts", ["tokens", "whole"])
@pytest.mark.parametrize("kind", OWN_ROUTES)
async def test_images_go_by_the_own_route_with_every_option(kind, cuts):
    engine = ScriptedEngine("v4.1", kind, own_route=True, vision=True, adapters=["tuned"])
    options = {"top_k": 5, "min_tokens": 1, "cache_salt": "tenant", "priority": 0, "logprobs": 2}
    async with with_vision(engine, backend_model="tuned") as model:
        engine.script = "A 🦜."
        engine.cuts = cuts
        engine.cached_tokens = 2
        prompt = image_prompt(model)
        answer = await complete(model, prompt, options=options)
    (seen,) = engine.requests

    assert (seen.path, seen.adapter) == (OWN_ROUTES[kind], "tuned")
    assert seen.images == [base64.b64decode(prompt.images[0].base64)]
    assert options.items() <= seen.body.items()
    assert answer.text == "A 🦜."
    assert b"".join(token.utf8 or token.token.encode() for token in answer.logprobs) == "A 🦜.".encode()
    assert {token.alternatives[1].token for token in answer.logprobs} == {"1"}
    assert answer.stream.end.input_tokens == len(seen.ids) + IMAGE_TOKENS - 1
    assert answer.stream.end.cached_tokens == 2


@pytest.mark.parametrize(
    ("kind", "abilities", "setting", "fix"),
    [
        ("vllm", {"vision": True}, "auto", "--enable-scale-out"),
        ("vllm", {"own_route": True}, "auto", "vision tower"),
        ("vllm", {"own_route": True, "vision": True}, "completions", "engine_route"),
        ("sglang", {"own_route": True}, "auto", "ignores them"),
        ("tensorrt-llm", {}, "auto", "use vLLM or SGLang"),
    ],
)
async def test_images_are_off_unless_a_probe_proves_them(kind, abilities, setting, fix):
    async with with_vision(ScriptedEngine("v4.1", kind, **abilities), engine_route=setting) as model:
        assert (model.takes_images, model.profile.vision) == (False, None)
        assert fix in model.image_advice


async def test_a_checkpoint_without_vision_sends_no_image():
    engine = ScriptedEngine(PROFILE, own_route=True, vision=True)
    async with discovered(engine) as model:
        assert not model.takes_images
    assert not any(probe.images for probe in engine.probes)


@pytest.mark.parametrize(("kind", "status"), [("vllm", 400), ("sglang", 200), ("vllm", 403)])
async def test_an_image_that_the_engine_cannot_take_is_never_sent_without_it(kind, status):
    engine = ScriptedEngine("v4.1", kind, own_route=True, vision=True)
    async with with_vision(engine) as model:
        engine.refuses = lambda _: (status, "Disabled" if status == 403 else engine.kind.own_route.unreadable_image)
        with pytest.raises(ImageRefusedError):
            await complete(model, image_prompt(model))
    assert len(engine.requests) == 1


async def test_sglang_may_send_only_what_is_new():
    events = [
        sse({"output_ids": [19923], "meta_info": {"completion_tokens": 1}}),
        sse({"output_ids": [2058, 1], "meta_info": {"completion_tokens": 3, "finish_reason": {"type": "stop"}}}),
    ]

    engine = ScriptedEngine("v4.1", "sglang", own_route=True, vision=True)
    async with with_vision(engine) as model:
        engine.fault = streaming(b"".join(events) + DONE)
        assert (await complete(model, image_prompt(model))).text == "Hello world"
