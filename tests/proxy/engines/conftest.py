from dataclasses import dataclass

import pytest

from tests.support.checkpoints import checkpoint
from tests.support.engine_kinds import KINDS
from tests.support.engines import ScriptedEngine
from tests.support.proxy import RunningProxy, running_proxy

CONTEXT = 2048


@dataclass
class Deployment:
    kind: str
    proxy: RunningProxy
    engine: ScriptedEngine

    async def ask(self, text="Hello", **options):
        """The status and body of a chat request. The profile's default is not to think."""
        request = {"messages": [{"role": "user", "content": text}], **options}
        return await self.proxy.post("/v1/chat/completions", request)

    async def reply(self, text="Hello", **options):
        status, body = await self.ask(text, **options)
        assert status == 200, body
        return body

    async def sent(self, **options):
        """What the engine receives for a request that succeeds."""
        await self.reply(**options)
        return self.engine.requests[-1].body


@pytest.fixture(scope="session", params=[*KINDS, "vllm-generate"])
async def shared_deployment(request):
    kind = request.param.removesuffix("-generate")
    # V3.2, because every engine drops its DSML token unless told to keep it.
    flags = "--profile", "v3.2", "--tokenizer", checkpoint("v3.2"), "--context-length", CONTEXT
    async with (
        ScriptedEngine("v3.2", kind, CONTEXT, own_route=kind != request.param) as engine,
        running_proxy("--backend", engine.url, *flags) as proxy,
    ):
        yield Deployment(kind, proxy, engine)


@pytest.fixture
def deployment(shared_deployment):
    """The proxy in front of each kind of engine in turn, and of vLLM's own route."""
    shared_deployment.engine.reset()
    shared_deployment.engine.script = "Hi there."
    return shared_deployment
