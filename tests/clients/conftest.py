import pytest

from tests.clients.agents import KEY
from tests.clients.model import Model
from tests.clients.sandbox import Sandbox
from tests.support.dsml import PROFILES, Dsml
from tests.support.proxy import proxied_engine


@pytest.fixture(scope="module", params=PROFILES)
async def deployment(request):
    async with proxied_engine(request.param, context=131072, config={"client_keys": [KEY]}) as (proxy, engine):
        yield proxy, Model(engine, Dsml(request.param))


@pytest.fixture
def model(deployment):
    _, model = deployment
    model.engine.reset()
    return model


@pytest.fixture
def sandbox(deployment, tmp_path_factory):
    proxy, _ = deployment
    # A short name, since the path of a Unix socket is limited.
    return Sandbox(tmp_path_factory.mktemp("agent"), proxy.url)
