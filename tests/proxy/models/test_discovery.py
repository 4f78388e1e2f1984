"""Given only --backend, the proxy finds the rest or names the flag that it needs."""

import dataclasses
import json
import shutil

import pytest
from aiohttp import web

from seekgate_rewriters.errors import SetupError
from tests.proxy.engines.rig import complete, discovered
from tests.support.checkpoints import checkpoint
from tests.support.engine_kinds import KINDS
from tests.support.engines import ScriptedEngine
from tests.support.proxy import eventually, free_port, run_seekgate, running_proxy

HELLO = {"messages": [{"role": "user", "content": "Hello"}]}
V32_PROMPT = "<｜begin▁of▁sentence｜><｜User｜>Hello<｜Assistant｜></think>"
CONTEXT = 512
NO_FLAGS = dict.fromkeys(["profile", "tokenizer", "context_length"])


@pytest.fixture(scope="module")
def v32_folder(tmp_path_factory):
    """A checkpoint whose files, and not its name, say that it is V3.2."""
    folder = shutil.copytree(checkpoint("v3.2"), tmp_path_factory.mktemp("models") / "weights")
    (folder / "config.json").write_text(json.dumps({"model_type": "deepseek_v32"}))
    return str(folder)


async def refusal(engine, **flags):
    with pytest.raises(SetupError) as error:
        async with discovered(engine, **flags):
            pass
    return str(error.value)


def without_tokenize_route(engine):
    engine.kind = dataclasses.replace(engine.kind, tokenize_route="/elsewhere")
    return engine


@pytest.mark.slow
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
            code, output = await run_seekgate("serve", "--backend", engine.url, *flags(flag), "--port", free_port())
            assert (code, flag in output, "Traceback" in output) == (2, True, False), output

        async with running_proxy("--backend", f"{engine.url}/v1", *flags()) as proxy:
            status, reply = await proxy.post("/v1/chat/completions", HELLO)
            assert (status, reply["model"], engine.requests[-1].prompt) == (200, "alias", V32_PROMPT)
            assert (await proxy.metrics())("gen_ai_server_request_duration_seconds_count", gen_ai_provider_name=kind)

            _, body = await proxy.post("/v1/chat/completions", {"messages": [{"role": "user", "content": " la" * 600}]})
            assert body["error"]["code"] == "context_length_exceeded"
            assert len(engine.requests) == 1


async def test_the_models_name_settles_the_profile_when_its_files_do_not():
    async with discovered(ScriptedEngine("v3.2", model="deepseek-ai/DeepSeek-V3.2"), **NO_FLAGS) as model:
        assert (model.profile.name, model.profile_source) == ("v3.2", "the name deepseek-ai/DeepSeek-V3.2")


async def test_an_uncertain_profile_lists_the_choices():
    message = await refusal(ScriptedEngine("v4-0731", model="ours"), **NO_FLAGS)
    assert all(word in message for word in ("--profile", "v4-preview", "v4-0731"))


@pytest.mark.parametrize("kind", KINDS)
async def test_a_tokenizer_that_is_not_the_engines_is_refused(kind):
    assert "--tokenizer" in await refusal(ScriptedEngine("v4-0731", kind))


async def test_without_a_tokenize_route_only_the_name_can_show_a_wrong_tokenizer(tmp_path):
    v4_folder = str(shutil.copytree(checkpoint("v4-0731"), tmp_path / "DeepSeek-V4-Flash-0731"))
    engine = without_tokenize_route(ScriptedEngine("v3.2", "tensorrt-llm", model="DeepSeek-V3.2"))
    assert "--profile" in await refusal(engine, profile=None, tokenizer=v4_folder)
    async with discovered(engine, profile="v4-0731", tokenizer=v4_folder) as model:
        assert model.profile.name == "v4-0731"
    async with discovered(engine, profile=None) as model:
        assert model.profile.name == "v3.2"


async def test_an_engine_behind_a_router_is_named_in_the_settings():
    engine = ScriptedEngine("v3.2", "tensorrt-llm")
    engine.kind = dataclasses.replace(engine.kind, card=lambda *_: {"owned_by": "router"})
    assert "--engine" in await refusal(engine)
    async with discovered(engine, engine="tensorrt-llm") as model:
        assert model.engine.kind.name == "tensorrt-llm"


async def test_an_engine_without_a_model_list_is_served_from_the_settings():
    async def no_such_route(_):
        raise web.HTTPNotFound

    engine = ScriptedEngine("v3.2", "tensorrt-llm")
    engine.list_models = no_such_route
    async with discovered(engine, engine="tensorrt-llm", backend_model="ours") as model:
        await complete(model)
    assert engine.requests[-1].body["model"] == "ours"


@pytest.mark.parametrize(("kind", "own_route"), [("vllm", False), ("vllm", True), ("sglang", False)])
async def test_an_adapter_answers_and_has_its_base_models_checkpoint_and_context(kind, own_route, v32_folder):
    engine = ScriptedEngine("v3.2", kind, CONTEXT, root=v32_folder, own_route=own_route, adapters=["tuned", "other"])
    async with discovered(engine, **NO_FLAGS, backend_model="tuned") as model:
        await complete(model)
    assert engine.requests[-1].adapter == "tuned"
    assert CONTEXT - 64 <= model.context_length <= CONTEXT
    assert (model.engine.card.model, model.engine.card.adapters) == ("tuned", {"tuned", "other"})


async def test_llama_cpp_with_a_projector_is_told_to_start_without_it():
    engine = ScriptedEngine("v3.2", "llama.cpp")
    engine.info["/props"]["modalities"] = {"vision": True, "audio": False}
    engine.refuses = lambda _: (400, "type must be string, but is array")
    assert "without --mmproj" in await refusal(engine)


@pytest.mark.slow
async def test_a_router_that_refuses_token_ids_keeps_the_proxy_unready_and_is_asked_rarely(v32_folder):
    async with ScriptedEngine("v3.2", root=v32_folder) as engine:
        engine.refuses = lambda _: (400, "data did not match any variant of untagged enum StringOrArray")
        async with running_proxy("--backend", engine.url, wait_for="/healthz") as proxy:
            await eventually(lambda: "refuses a prompt of token ids" in proxy.log())
            assert not await proxy.answers("/readyz")
            engine.refuses = None
            await eventually(lambda: proxy.answers("/readyz"))
            probes = len(engine.probes)
            polls = engine.paths.count("/v1/models")
            await eventually(lambda: engine.paths.count("/v1/models") > polls + 1)
    assert len(engine.probes) == probes <= 3


@pytest.mark.slow
async def test_an_engine_that_starts_later_is_found(v32_folder):
    async with ScriptedEngine("v3.2", root=v32_folder) as engine:
        await engine.stop()
        async with running_proxy("--backend", engine.url, wait_for="/healthz") as proxy:
            assert not await proxy.answers("/readyz")
            await engine.start()
            await eventually(lambda: proxy.answers("/readyz"))
            assert (await proxy.post("/v1/chat/completions", HELLO))[0] == 200
