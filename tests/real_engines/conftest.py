import openai
import pytest

from tests.support import real_engines
from tests.support.proxy import running_proxy
from tests.support.tiny_model import PROFILE, build_tiny_model

LAUNCHERS = {
    "llama.cpp": real_engines.llama_cpp,
    "vllm": real_engines.vllm,
    # With a reasoning parser vLLM applies a grammar only after `</think>`, and /v1/models does not show that.
    "vllm-reasoning-parser": lambda model: real_engines.vllm(model, "--reasoning-parser", "deepseek_v4"),
}


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models") / "DeepSeek-V4-Flash-0731"
    build_tiny_model(folder)
    return folder


@pytest.fixture(scope="session", params=LAUNCHERS)
async def engine(request, model):
    async with LAUNCHERS[request.param](model) as engine:
        yield engine


@pytest.fixture(scope="session")
def flags(engine, model):
    return "--backend", engine.url, "--profile", PROFILE, "--tokenizer", model


@pytest.fixture(scope="session")
async def proxy(flags):
    async with running_proxy(*flags) as proxy:
        yield proxy


@pytest.fixture
async def client(proxy):
    async with openai.AsyncOpenAI(base_url=f"{proxy.url}/v1", api_key="made-up", max_retries=0) as client:
        yield client
