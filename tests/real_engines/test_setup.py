"""Discovery and `seekgate doctor` against a real engine."""

import re

import pytest

from tests.support.checkpoints import checkpoint
from tests.support.proxy import free_port, run_seekgate, running_proxy
from tests.support.real_engines import llama_cpp
from tests.support.tiny_model import ANSWER, PARAMETERS, PROFILE, TOOL_NAME

pytestmark = pytest.mark.engines


async def test_the_backend_is_enough(engine):
    tools = [{"type": "function", "function": {"name": TOOL_NAME, "parameters": PARAMETERS}}]
    async with running_proxy("--backend", engine.url) as proxy:
        _, reply = await proxy.post(
            "/v1/chat/completions", {"messages": [{"role": "user", "content": "Hello"}], "tools": tools}
        )
    assert reply["choices"][0]["message"]["content"] == ANSWER


async def test_for_a_lone_gguf_file_the_missing_flags_are_named(model, tmp_path):
    (tmp_path / "model.gguf").symlink_to(model / "model.gguf")
    async with llama_cpp(tmp_path / "model.gguf") as engine:
        for given, missing in [((), "--tokenizer"), (("--tokenizer", checkpoint(PROFILE)), "--profile")]:
            code, output = await run_seekgate("serve", "--backend", engine.url, *given, "--port", free_port())
            assert code == 2
            assert missing in output


async def test_another_checkpoints_tokenizer_stops_the_proxy(engine):
    flags = "--backend", engine.url, "--profile", "v3.1", "--tokenizer", checkpoint("v3.1")
    code, output = await run_seekgate("serve", *flags, "--port", free_port())
    assert code == 2
    assert "--tokenizer" in output


async def test_doctor_passes(engine, flags):
    code, output = await run_seekgate("doctor", *flags)
    assert code == 0, output
    for passed in (
        f"engine +{engine.kind}",
        f"profile +{PROFILE}",
        "tokenizer",
        "markers",
        "constraints",
        "strict calls",
    ):
        assert re.search(f"^ok +{passed}", output, re.MULTILINE), output
