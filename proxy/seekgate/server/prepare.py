"""From a request's body to its token ids."""

import time
from dataclasses import dataclass
from functools import partial

from seekgate.models.discovery import LoadedModel
from seekgate.server.context import RequestContext
from seekgate.server.offload import reading_size, run_sized
from seekgate.server.services import Services
from seekgate_rewriters import EncodedPrompt, PromptEncoder, make_plan
from seekgate_rewriters.prompt.plan import Plan


@dataclass(slots=True)
class PreparedRequest:
    """A request that is ready for its model's engine."""

    model_name: str
    model: LoadedModel
    plan: Plan
    encoded: EncodedPrompt


async def prepare(context: RequestContext, services: Services, generates: bool = False) -> PreparedRequest:
    record = context.record
    body = await context.read_body()
    record.body_read_at = time.monotonic()
    size = reading_size(body)
    request = await run_sized(size, partial(context.api.read, body, services.cache))
    served = context.route(services.models, request.model)
    if generates:
        record.operation = context.api.name
        record.engine = served.loaded.engine.kind.name if served.loaded else ""
    model = served.require()
    request = context.client.limit(request, model.defaults)
    encoder = await run_sized(
        len(body) if model.profile.renderer.runs_template else size,
        lambda: PromptEncoder(make_plan(request, model.profile, model.defaults), model.tokenizer, services.cache),
    )
    encoded = await run_sized(encoder.unseen_bytes, partial(encoder.encode, model.context_length))
    record.encoded_at = time.monotonic()
    record.plan = encoder.plan
    record.prompt = encoded.first
    return PreparedRequest(
        request.model if request.model in served.names else served.name, model, encoder.plan, encoded
    )
