from dataclasses import dataclass
from itertools import pairwise

import pytest

from tests.clients.agents import KEY
from tests.clients.sandbox import Sandbox
from tests.proxy.apis.dsml import PROFILES, Dsml
from tests.support.engines import ScriptedEngine
from tests.support.proxy import proxied_engine


@dataclass
class Model:
    """Plays a list of turns, each the arguments of `Dsml.turn`."""

    engine: ScriptedEngine
    dsml: Dsml

    def play(self, *turns):
        remaining = iter(turns)

        def script(prompt, _):
            return self.dsml.turn(prompt, *(next(remaining) if _offers_tools(prompt) else ("", "A title")))

        self.engine.script = script

    @property
    def turns(self):
        """The engine's requests, without side requests such as the one for a title."""
        return [request for request in self.engine.requests if _offers_tools(request.prompt)]

    def assert_each_prompt_extends_the_last(self):
        for earlier, later in pairwise(self.turns):
            assert later.prompt.startswith(earlier.prompt)
            assert later.ids[: len(earlier.ids)] == earlier.ids


def _offers_tools(prompt):
    return "### Available Tool Schemas" in prompt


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
