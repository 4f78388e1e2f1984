import pytest

from tests.support.client import PATHS
from tests.support.proxy import free_port, proxied_engine


@pytest.fixture(scope="package")
def inspector_port():
    return free_port()


@pytest.fixture(scope="package")
async def shared_proxy_and_engine(inspector_port):
    async with proxied_engine("v3.2", config={"inspector_port": inspector_port}) as pair:
        yield pair


@pytest.fixture
def proxy(shared_proxy_and_engine):
    return shared_proxy_and_engine[0]


@pytest.fixture
def engine(shared_proxy_and_engine):
    engine = shared_proxy_and_engine[1]
    engine.reset()
    engine.script = "Hello there."
    return engine


@pytest.fixture(params=PATHS)
def api(request):
    return request.param


@pytest.fixture(params=[False, True], ids=["whole", "streamed"])
def stream(request):
    return request.param
