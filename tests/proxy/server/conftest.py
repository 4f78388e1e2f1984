import pytest

from tests.support.client import PATHS
from tests.support.proxy import proxied_engine
from tests.support.scenes import ANSWER, PROFILE


@pytest.fixture(scope="package")
async def default_pair():
    async with proxied_engine(PROFILE, config={"keep_alive_interval": 1}) as pair:
        yield pair


@pytest.fixture(scope="package")
async def low_limits_pair():
    settings = {"first_token_timeout": 2, "idle_timeout": 2, "max_body_mib": 1, "max_requests": 8}
    async with proxied_engine(PROFILE, config=settings) as pair:
        yield pair


def _fresh(pair):
    _, engine = pair
    engine.reset()
    engine.script = ANSWER
    return pair


@pytest.fixture
def with_defaults(default_pair):
    """(proxy, engine) with the default limits."""
    return _fresh(default_pair)


@pytest.fixture
def with_low_limits(low_limits_pair):
    """(proxy, engine) with short timeouts and low limits."""
    return _fresh(low_limits_pair)


@pytest.fixture(params=PATHS)
def api(request):
    return request.param


@pytest.fixture(params=[False, True], ids=["whole", "streamed"])
def stream(request):
    return request.param
