"""Given only --backend, the proxy finds the rest or names the flag that it needs."""

import dataclasses
import json
import shutil

import pytest

from tests.support.checkpoints import checkpoint
from tests.support.engine_kinds import KINDS
from tests.support.engines import ScriptedEngine
from tests.support.proxy import eventually, free_port, run_seekgate, running_proxy

HELLO = {"messages": [{"role": "user", "content": "Hello"}]}
V32_PROMPT = "<｜begin▁of▁sentence｜><｜User｜>Hello<｜Assistant｜></think>"
CONTEXT = 512


@pytest.fixture
def v32_folder(tmp_path):
    """A checkpoint whose files, and not its name, say that it is V3.2."""
    folder = shutil.copytree(checkpoint("v3.2"), tmp_path / "weights")
    (folder / "config.json").write_text(json.dumps({"model_type": "deepseek_v32"}))
    return folder


async def refusal(*flags):
    code, output = await run_seekgate("serve", *flags, "--port", free_port())
    assert code == 2, output
    assert "Traceback" not in output
    return output


@pytest.mark.parametrize("kind", KINDS)
async def test_each_engine_needs_only_the_flags_that_it_cannot_supply(kind, v32_folder):
    needed = {
        "llama.cpp": {"--tokenizer": v32_folder},
        "tensorrt-llm": {"--tokenizer": v32_folder, "--context-length": CONTEXT},
    }.get(kind, {})

    def flags(without=None):
        return [word for flag, value in needed.items() if flag != without for word in (flag, value)]

    async with ScriptedEngine("v3.2", kind, CONTEXT, model="alias", root=v32_folder) as engine:
        for flag in needed:
            assert flag in await refusal("--backend", engine.url, *flags(without=flag))

        async with running_proxy("--backend", engine.url, *flags()) as proxy:
            status, reply = await proxy.post("/v1/chat/completions", HELLO)
            assert (status, reply["model"], engine.requests[-1].prompt) == (200, "alias", V32_PROMPT)
            assert (await proxy.metrics())("gen_ai_server_request_duration_seconds_count", gen_ai_provider_name=kind)

            _, body = await proxy.post("/v1/chat/completions", {"messages": [{"role": "user", "content": " la" * 600}]})
            assert body["error"]["code"] == "context_length_exceeded"
            assert len(engine.requests) == 1


async def test_the_models_name_settles_the_profile_when_its_files_do_not():
    async with (
        ScriptedEngine("v3.2", model="deepseek-ai/DeepSeek-V3.2") as engine,
        running_proxy("--backend", f"{engine.url}/v1") as proxy,
    ):
        await proxy.post("/v1/chat/completions", HELLO)
    assert engine.requests[-1].prompt == V32_PROMPT


async def test_an_uncertain_profile_lists_the_choices():
    async with ScriptedEngine("v4-0731", model="ours") as engine:
        output = await refusal("--backend", engine.url)
    assert all(word in output for word in ("--profile", "v4-preview", "v4-0731"))


@pytest.mark.parametrize("kind", KINDS)
async def test_a_tokenizer_that_is_not_the_engines_is_refused(kind):
    async with ScriptedEngine("v4-0731", kind) as engine:
        flags = "--profile", "v4.1", "--tokenizer", checkpoint("v4.1"), "--context-length", CONTEXT
        assert "--tokenizer" in await refusal("--backend", engine.url, *flags)


async def test_an_engine_without_a_tokenize_route_is_served(v32_folder):
    engine = ScriptedEngine("v3.2", root=v32_folder)
    engine.kind = dataclasses.replace(engine.kind, tokenize_route="/elsewhere")
    async with engine, running_proxy("--backend", engine.url) as proxy:
        assert (await proxy.post("/v1/chat/completions", HELLO))[0] == 200


async def test_an_engine_behind_a_router_is_named_in_the_settings(v32_folder):
    engine = ScriptedEngine("v3.2", "tensorrt-llm")
    engine.kind = dataclasses.replace(engine.kind, card=lambda *_: {"owned_by": "router"})
    async with engine:
        flags = "--backend", engine.url, "--tokenizer", v32_folder, "--context-length", CONTEXT
        assert "--engine" in await refusal(*flags)
        async with running_proxy(*flags, "--engine", "tensorrt-llm") as proxy:
            assert (await proxy.post("/v1/chat/completions", HELLO))[0] == 200


async def test_an_engine_that_starts_later_is_found(v32_folder):
    async with ScriptedEngine("v3.2", root=v32_folder) as engine:
        await engine.stop()
        async with running_proxy("--backend", engine.url, wait_for="/healthz") as proxy:
            assert not await proxy.answers("/readyz")
            await engine.start()
            await eventually(lambda: proxy.answers("/readyz"))
            assert (await proxy.post("/v1/chat/completions", HELLO))[0] == 200


async def test_sglang_gets_a_seed_when_it_runs_deterministically(v32_folder):
    async with ScriptedEngine("v3.2", "sglang", root=v32_folder) as engine:
        engine.info["/server_info"]["enable_deterministic_inference"] = True
        async with running_proxy("--backend", engine.url, "--tokenizer", v32_folder) as proxy:
            await proxy.post("/v1/chat/completions", HELLO | {"seed": 7})
    assert engine.requests[-1].body["seed"] == 7
