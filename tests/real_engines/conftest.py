import openai
import pytest

from tests.support import real_engines
from tests.support.proxy import running_proxy
from tests.support.tiny_model import ADAPTER, PROFILE, build_tiny_model

LAUNCHERS = {
    "llama.cpp": lambda model: real_engines.llama_cpp(model / "model.gguf"),
    "vllm-generate": lambda model: real_engines.vllm(
        model, "--enable-scale-out", "--enable-lora", f"--lora-modules={ADAPTER}={model / ADAPTER}"
    ),
    # With a reasoning parser vLLM applies a grammar only after `</think>`, and /v1/models does not show that.
    "vllm-completions": lambda model: real_engines.vllm(model, "--reasoning-parser", "deepseek_v4"),
}
GRANITE_LAUNCHERS = {
    "granite-llama.cpp": lambda: real_engines.llama_cpp(real_engines.GRANITE_GGUF),
    "granite-vllm": lambda: real_engines.vllm(real_engines.GRANITE, "--enable-scale-out"),
}


def pytest_collection_modifyitems(config, items):
    """Deselects a test on the engines that its `only_on` mark does not name."""

    def is_elsewhere(item):
        mark = item.get_closest_marker("only_on")
        return mark and item.callspec.params["engine"] not in mark.args

    config.hook.pytest_deselected(items=list(filter(is_elsewhere, items)))
    items[:] = [item for item in items if not is_elsewhere(item)]


def pytest_configure(config):
    config.addinivalue_line("markers", "only_on(*engines): the test is for these values of the `engine` fixture")


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models") / "DeepSeek-V4-Flash-0731"
    build_tiny_model(folder)
    return folder


@pytest.fixture(scope="session", params=LAUNCHERS)
async def engine(request, model):
    """The reciting model on each engine and route in turn."""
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


@pytest.fixture(scope="session", params=GRANITE_LAUNCHERS)
async def granite_engine(request):
    """A small trained model on each engine in turn. It writes about eight tokens a second."""
    async with GRANITE_LAUNCHERS[request.param]() as engine:
        yield engine


@pytest.fixture(scope="session")
async def granite_proxy(granite_engine):
    # A GGUF file comes without the checkpoint's tokenizer and template.
    flags = ("--tokenizer", real_engines.GRANITE) if granite_engine.kind == "llama.cpp" else ()
    async with running_proxy("--backend", granite_engine.url, *flags) as proxy:
        yield proxy
