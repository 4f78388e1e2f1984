import pytest

from tests.proxy.server.scenes import ANSWER, PROFILE
from tests.proxy.server.wire import PATHS
from tests.support.proxy import proxied_engine


@pytest.fixture(scope="package")
async def usual_pair():
    async with proxied_engine(PROFILE, config={"keep_alive_interval": 1}) as pair:
        yield pair


@pytest.fixture(scope="package")
async def tight_pair():
    settings = {"first_token_timeout": 2, "idle_timeout": 2, "max_body_mib": 1, "max_requests": 8}
    async with proxied_engine(PROFILE, config=settings) as pair:
        yield pair


def _fresh(pair):
    _, engine = pair
    engine.reset()
    engine.script = ANSWER
    return pair


@pytest.fixture
def usual(usual_pair):
    """(proxy, engine) with the default limits."""
    return _fresh(usual_pair)


@pytest.fixture
def tight(tight_pair):
    """(proxy, engine) with short timeouts and low limits."""
    return _fresh(tight_pair)


@pytest.fixture(params=PATHS)
def api(request):
    return request.param


@pytest.fixture(params=[False, True], ids=["whole", "streamed"])
def stream(request):
    return request.param
