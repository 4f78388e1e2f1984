"""The proxy's side of an engine in the test's own process, for what needs no client."""

import contextlib
from dataclasses import dataclass

from aiohttp import web

from seekgate.engines.client import EngineClient
from seekgate.engines.outputs import join_outputs
from seekgate.engines.stream import CompletionStream
from seekgate.models.discovery import discover
from seekgate.settings.sources import load_settings
from seekgate_rewriters.types.engine import EngineOutput, EngineRequest
from tests.support.checkpoints import checkpoint

PROFILE = "v3.2"


@contextlib.contextmanager
def backend_of(engine, /, **flags):
    """Yields the engine's client and the settings. The checkpoint is `PROFILE`'s unless the flags say otherwise."""
    usual = {"profile": PROFILE, "tokenizer": str(checkpoint(PROFILE)), "context_length": engine.context}
    settings = load_settings(None, {"backend": engine.url} | usual | flags)
    backend = EngineClient(settings.models[0].engine_address())
    with contextlib.closing(backend.pool):
        yield backend, settings


@contextlib.asynccontextmanager
async def discovered(engine, /, **flags):
    """Starts the engine, and yields its model as `seekgate serve` would load it."""
    async with engine:
        with backend_of(engine, **flags) as (backend, settings):
            yield await discover(backend, await backend.card(), settings.models[0], settings)


def streaming(body):
    """A fault that answers with this event stream, all at once."""

    async def fault(_):
        return web.Response(body=body, content_type="text/event-stream")

    return fault


@dataclass
class Completed:
    text: str
    outputs: list[EngineOutput]
    stream: CompletionStream

    @property
    def logprobs(self):
        return join_outputs(self.outputs).logprobs


async def complete(model, prompt=None, max_tokens=100, **request):
    outputs = []
    asked = EngineRequest(prompt or model.engine.greeting, max_tokens, **request)
    stream = await model.engine.complete(asked, lambda _, output: outputs.append(output))
    ids = [token for output in outputs for token in output.ids or ()]
    return Completed(model.tokenizer.decode(ids) + "".join(output.text for output in outputs), outputs, stream)
