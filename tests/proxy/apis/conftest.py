import contextlib
from dataclasses import dataclass

import pytest

from tests.support.apis import APIS, read_events
from tests.support.dsml import PROFILES, Dsml
from tests.support.engines import ScriptedEngine
from tests.support.proxy import RunningProxy, proxied_engine


@dataclass
class Service:
    profile: str
    proxy: RunningProxy
    engine: ScriptedEngine
    dsml: Dsml

    def writes(self, reasoning, text="", *calls):
        self.engine.script = lambda prompt, _: self.dsml.turn(prompt, reasoning, text, *calls)

    @property
    def prompt(self):
        return self.engine.requests[-1].prompt

    async def events(self, api, request):
        async with self.proxy.http.post(api.path, json=request | {"stream": True}) as response:
            assert (response.status, response.content_type) == (200, "text/event-stream"), await response.text()
            return read_events(await response.text())

    async def ask(self, api, request):
        """The answer, once it has come out the same streamed and whole. The engine keeps the last one's requests."""
        events = await self.events(api, request)
        streamed = api.read_stream(events)
        self.engine.requests.clear()
        status, body = await self.proxy.post(api.path, request)
        assert status == 200, body
        answer = api.read(body)
        assert streamed == answer
        assert streamed.usage["input"] == answer.usage["input"]
        assert streamed.usage["cached"] == answer.usage["cached"]
        assert not set(streamed.call_ids) & set(answer.call_ids)
        answer.events = events
        return answer

    async def refusal(self, api, request):
        """The message of the 400 that a request for a stream gets."""
        status, body = await self.proxy.post(api.path, request | {"stream": True})
        assert status == 400, body
        return api.read_error(body)["message"]


@pytest.fixture(scope="session")
async def services():
    async with contextlib.AsyncExitStack() as stack:
        running = {}
        for profile in PROFILES:
            pair = proxied_engine(profile, context=8192, config={"keep_alive_interval": 0.5})
            running[profile] = Service(profile, *await stack.enter_async_context(pair), Dsml(profile))
        yield running


def _fresh(service):
    service.engine.reset()
    service.writes("Hm.", "Sunny.")
    return service


@pytest.fixture(params=PROFILES)
def service(request, services):
    """V4 and V4.1 in turn."""
    return _fresh(services[request.param])


@pytest.fixture
def v41(services):
    """For what does not depend on the format."""
    return _fresh(services["v4.1"])


@pytest.fixture(params=APIS, ids=lambda api: api.name)
def api(request):
    return request.param


@pytest.fixture(params=[True, False], ids=["thinking", "direct"])
def thinking(request):
    return request.param
