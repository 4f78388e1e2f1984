import pytest

from tests.proxy.store.deployment import deployed
from tests.proxy.store.valkey_server import running_valkey


@pytest.fixture(scope="session")
async def valkey():
    async with running_valkey() as server:
        yield server


@pytest.fixture(scope="session")
async def one_proxy():
    async with deployed(max_body_mib=2) as deployment:
        yield deployment


@pytest.fixture(scope="session")
async def two_proxies(valkey):
    async with deployed(replicas=2, store=valkey.url, max_body_mib=2) as deployment:
        yield deployment


@pytest.fixture(params=["one_proxy", pytest.param("two_proxies", marks=pytest.mark.valkey)])
def gate(request):
    """One proxy with the default store, and then two that share a Valkey."""
    deployment = request.getfixturevalue(request.param)
    deployment.engine.reset()
    deployment.engine.cuts = "whole"
    deployment.writes("Hm.", "Sunny.")
    return deployment
