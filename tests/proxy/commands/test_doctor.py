"""`seekgate doctor` passes a sound engine, and fails each kind of unsound one with its fix."""

import dataclasses
import re

import pytest

from seekgate.commands.doctor.checks import Finding, examine
from tests.proxy.engines.rig import PROFILE, backend_of
from tests.support.checkpoints import checkpoint, vision_checkpoint
from tests.support.engine_kinds import KINDS, speculative_refusal
from tests.support.engines import ScriptedEngine
from tests.support.proxy import run_seekgate


async def findings(engine, **flags):
    async with engine:
        with backend_of(engine, **flags) as (backend, settings):
            return await examine(backend, settings.models[0])


def failures(found):
    return {check: finding.fix for check, finding in found.items() if finding.verdict == "FAIL"}


@pytest.mark.slow
async def test_the_command_prints_each_row_and_each_fix_and_fails_if_a_row_does():
    flags = "--profile", PROFILE, "--tokenizer", checkpoint(PROFILE)
    async with ScriptedEngine(PROFILE, key="made-up") as engine:
        code, output = await run_seekgate("doctor", "--backend", engine.url, *flags)
        assert code == 1
        assert re.search("^Fix for engine: .*backend_key", output, re.MULTILINE), output

        environment = {"SEEKGATE_BACKEND_KEY": "made-up"}
        code, output = await run_seekgate("doctor", "--backend", engine.url, *flags, env=environment)
    assert code == 0
    assert re.search("^ok +tokenizer +agrees", output, re.MULTILINE), output
    assert re.search("^Fix for route: .*--enable-scale-out", output, re.MULTILINE), output
    assert "made-up" not in output


@pytest.mark.parametrize("kind", KINDS)
async def test_a_sound_engine_passes(kind):
    found = await findings(ScriptedEngine(PROFILE, kind, own_route=True))
    assert {check: finding.result for check, finding in found.items() if finding.verdict == "ok"}.items() >= {
        "engine": kind,
        "model": "deepseek",
        "profile": "v3.2, from the settings",
        "output grammar": "v3.2",
        "route": "/inference/v1/generate" if kind == "vllm" else "/v1/completions",
        "tokenizer": "agrees with the engine's",
        "markers": "survive decoding",
        "constraints": "enforced",
        "strict calls": "held to their schema",
    }.items()
    assert not failures(found)


async def test_an_uncertain_profile_fails():
    found = await findings(ScriptedEngine(PROFILE, model="ours"), profile=None)
    assert "--profile" in failures(found)["profile"]


async def test_an_engine_that_is_down_fails():
    async with ScriptedEngine(PROFILE) as engine:
        await engine.stop()
        with backend_of(engine) as (backend, settings):
            found = await examine(backend, settings.models[0])
    assert "--backend" in failures(found)["engine"]


async def test_a_router_that_refuses_token_ids_fails():
    engine = ScriptedEngine(PROFILE)
    engine.refuses = lambda _: (422, "expected a string")
    assert "in front of the proxy" in failures(await findings(engine))["route"]


async def test_another_checkpoints_tokenizer_fails():
    assert "--tokenizer" in failures(await findings(ScriptedEngine("v4-0731")))["tokenizer"]


async def test_dropped_markers_fail():
    engine = ScriptedEngine(PROFILE)
    engine.kind = dataclasses.replace(engine.kind, drops=lambda token, _: token.special)
    found = await findings(engine)
    assert found["markers"].result == "dropped from the output: ｜DSML｜"
    assert "special tokens" in failures(found)["markers"]


async def test_tensorrt_llm_with_speculative_decoding_passes():
    engine = ScriptedEngine(PROFILE, "tensorrt-llm")
    engine.refuses = speculative_refusal
    found = await findings(engine)
    assert not failures(found)
    assert found["markers"].verdict == "note"


async def test_ignored_constraints_fail():
    engine = ScriptedEngine(PROFILE, "tensorrt-llm")
    engine.constrains = False
    assert "guided_decoding_backend" in failures(await findings(engine))["constraints"]


async def test_refused_constraints_fail_with_the_engines_own_fix():
    engine = ScriptedEngine(PROFILE, "sglang")
    engine.refuses = lambda body: (400, "Grammars are not supported") if "response_format" in body else None
    assert "--grammar-backend" in failures(await findings(engine))["constraints"]


async def test_a_grammar_backend_without_structural_tags_is_a_note_with_its_fix():
    engine = ScriptedEngine(PROFILE)
    engine.refuses = lambda body: (500, "Internal server error") if "structural_tag" in str(body) else None
    found = await findings(engine)
    assert not failures(found)
    assert "backend xgrammar" in found["strict calls"].fix


async def test_it_says_whether_images_reach_the_model():
    flags = {"profile": "v4.1", "tokenizer": str(vision_checkpoint())}
    seeing = await findings(ScriptedEngine("v4.1", "sglang", own_route=True, vision=True), **flags)
    blind = await findings(ScriptedEngine("v4.1", vision=True), **flags)
    assert seeing["images"] == Finding("ok", "reach the model through /generate")
    assert "--enable-scale-out" in blind["images"].fix


async def test_the_engines_own_chat_rendering_is_compared_but_cannot_fail():
    def render_without_tools(body):
        first, question = (message["content"] for message in body["messages"])
        return f"<｜begin▁of▁sentence｜>{first}<｜User｜>{question}<｜Assistant｜></think>"

    flags = {"profile": "v3.1", "tokenizer": str(checkpoint("v3.1"))}
    engine = ScriptedEngine("v3.1")
    refusing = await findings(engine, **flags)
    engine.chat_template = render_without_tools
    rendering = await findings(engine, **flags)
    assert not failures(refusing) | failures(rendering)
    assert refusing["engine's chat: developer"].result.startswith("refused")
    assert rendering["engine's chat: developer"] == Finding("ok", "same as the checkpoint")
    assert rendering["engine's chat: system + tools"].result.startswith("differs")
