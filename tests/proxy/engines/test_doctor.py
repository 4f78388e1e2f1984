"""`seekgate doctor` passes a sound engine, and fails each kind of unsound one with its fix."""

import dataclasses
import re

import pytest
from aiohttp import web

from tests.support.checkpoints import checkpoint
from tests.support.engine_kinds import KINDS
from tests.support.engines import ScriptedEngine
from tests.support.proxy import run_seekgate


@dataclasses.dataclass
class Report:
    code: int
    output: str

    def row(self, check):
        """The verdict and the result, joined by a space."""
        return " ".join(re.search(rf"^(ok|note|FAIL) +{re.escape(check)}  +(.*?) *$", self.output, re.M).groups())

    def fix(self, check):
        return re.search(rf"^Fix for {check}: (.*)", self.output, re.M)[1]


async def doctor(engine, profile="v3.2", env=None):
    flags = ["--backend", engine.url, "--context-length", engine.context]
    if profile:
        flags += ["--profile", profile, "--tokenizer", checkpoint(profile)]
    return Report(*await run_seekgate("doctor", *flags, env={"COLUMNS": "200"} | (env or {})))


@pytest.mark.parametrize("kind", KINDS)
async def test_a_sound_engine_passes(kind):
    async with ScriptedEngine("v3.1", kind) as engine:
        report = await doctor(engine, "v3.1")
    assert report.code == 0, report.output
    assert [report.row(check) for check in ("engine", "model", "profile", "tokenizer", "markers", "constraints")] == [
        f"ok {kind}",
        "ok deepseek",
        "ok v3.1, from the settings",
        "ok agrees with the engine's",
        "ok survive decoding",
        "ok enforced",
    ]


async def test_it_says_how_the_profile_was_found():
    async with ScriptedEngine("v3.2", model="DeepSeek-V3.2") as engine:
        report = await doctor(engine, profile=None)
    assert report.row("profile") == "ok v3.2, from the name DeepSeek-V3.2"


async def test_an_uncertain_profile_fails():
    async with ScriptedEngine("v3.2", model="ours") as engine:
        report = await doctor(engine, profile=None)
    assert report.code == 1
    assert "--profile" in report.fix("profile")


async def test_an_engine_that_is_down_fails():
    async with ScriptedEngine("v3.2") as engine:
        await engine.stop()
        report = await doctor(engine)
    assert report.code == 1
    assert "--backend" in report.fix("engine")


async def test_a_locked_engine_fails_until_its_key_is_given():
    async with ScriptedEngine("v3.2", key="made-up") as engine:
        without, with_key = await doctor(engine), await doctor(engine, env={"SEEKGATE_BACKEND_KEY": "made-up"})
    assert (without.code, with_key.code) == (1, 0)
    assert "backend_key" in without.fix("engine")
    assert "made-up" not in with_key.output


async def test_another_checkpoints_tokenizer_fails():
    async with ScriptedEngine("v4-0731") as engine:
        report = await doctor(engine, "v3.2")
    assert report.code == 1
    assert "--tokenizer" in report.fix("tokenizer")


async def test_dropped_markers_fail():
    async with ScriptedEngine("v3.2") as engine:
        engine.kind = dataclasses.replace(engine.kind, drops=lambda token, _: token.special)
        report = await doctor(engine)
    assert (report.code, report.row("markers")) == (1, "FAIL dropped from the output: ｜DSML｜")
    assert "special tokens" in report.fix("markers")


async def test_ignored_constraints_fail():
    async with ScriptedEngine("v3.2", "tensorrt-llm") as engine:
        engine.script, engine.constrains = "Free text.", False
        report = await doctor(engine)
    assert report.code == 1
    assert "guided_decoding_backend" in report.fix("constraints")


async def test_refused_constraints_fail_with_the_engines_own_fix():
    async def no_grammar_backend(request):
        if "response_format" not in await request.json():
            return None
        message = "Grammar-based generation is not supported when the server is launched with --grammar-backend none"
        return web.json_response(engine.kind.error(message, 400, "BadRequestError"), status=400)

    async with ScriptedEngine("v3.2", "sglang") as engine:
        engine.fault = no_grammar_backend
        report = await doctor(engine)
    assert report.code == 1
    assert "--grammar-backend" in report.fix("constraints")


async def test_the_engines_own_chat_rendering_is_compared_but_cannot_fail():
    def render_without_tools(body):
        first, question = (message["content"] for message in body["messages"])
        return f"<｜begin▁of▁sentence｜>{first}<｜User｜>{question}<｜Assistant｜></think>"

    async with ScriptedEngine("v3.1") as engine:
        refusing = await doctor(engine, "v3.1")
        engine.chat_template = render_without_tools
        rendering = await doctor(engine, "v3.1")
    assert (refusing.code, rendering.code) == (0, 0)
    assert refusing.row("engine's chat: developer").startswith("note refused")
    assert rendering.row("engine's chat: developer") == "ok same as the checkpoint"
    assert rendering.row("engine's chat: system + tools").startswith("note differs")
