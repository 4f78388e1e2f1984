"""From a request's body to its token ids."""

import time
from dataclasses import replace
from functools import partial

import msgspec

from seekgate.models.discovery import LoadedModel
from seekgate.server.context import RequestContext
from seekgate.server.offload import SLICE_BYTES, can_be_sliced, end_of_stage, reading_size, run_sized
from seekgate.server.services import Services
from seekgate.server.storage import RequestStorage, work_size
from seekgate_rewriters import Cache, EncodedPrompt, PromptEncoder, make_plan
from seekgate_rewriters.apis.responses.read import StoredHistoryError
from seekgate_rewriters.prompt.plan import Plan, resolve_thinking
from seekgate_rewriters.state.reasoning import lacks_reasoning, uses_tools
from seekgate_rewriters.types.request import Request


class RoutedRequest(msgspec.Struct):
    """A request with its model, its client's limits, and all that the store adds to it."""

    request: Request
    model_name: str
    """The name that the reply gives."""
    model: LoadedModel
    storage: RequestStorage
    planning_size: int
    """For `run_sized`: the work of laying out its prompt."""

    def with_image_limit(self, limit: int) -> RoutedRequest:
        """The newest images are kept, and the others become placeholders."""
        vision = self.model.profile.vision
        profile = replace(self.model.profile, vision=replace(vision, max_images=limit) if vision and limit else None)
        return msgspec.structs.replace(self, model=replace(self.model, profile=profile))


class PreparedRequest(msgspec.Struct):
    """A request that is ready for its model's engine."""

    model_name: str
    plan: Plan
    encoded: EncodedPrompt


async def prepare(context: RequestContext, services: Services) -> PreparedRequest:
    """For the routes that only count or show the prompt."""
    return await encode_request(context, await read_request(context, services), services.cache)


async def read_request(context: RequestContext, services: Services, generates: bool = False) -> RoutedRequest:
    body = await context.read_body()
    size = reading_size(body)
    storage = RequestStorage(context, services.store)
    try:
        request = await run_sized(size, partial(context.api.read, body, services.cache))
    except StoredHistoryError as needed:
        request = await storage.load_history(needed)
    served = context.route(services.models, request.model)
    if generates:
        context.record.operation = context.api.name
        context.record.engine = served.loaded.engine.kind.name if served.loaded else ""
    model = served.require()
    request = context.client.limit(request, model.defaults)
    if services.store is None:
        request = msgspec.structs.replace(request, store=False)
    if uses_tools(request):
        storage.thinking = resolve_thinking(request, model.profile, model.defaults)
    if storage.thinking is not False and lacks_reasoning(request):
        request = await storage.restore_reasoning(request)
    if model.profile.renderer.is_slow_for(request):
        size = len(body) + storage.loaded_bytes
    elif storage.loaded_bytes:
        size += work_size(storage.loaded_bytes, items=0)
    name = request.model if request.model in served.names else served.name
    return RoutedRequest(request, name, model, storage, size)


async def encode_request(context: RequestContext, routed: RoutedRequest, cache: Cache) -> PreparedRequest:
    model = routed.model

    def lay_out() -> PromptEncoder:
        return PromptEncoder(make_plan(routed.request, model.profile, model.defaults), model.tokenizer, cache)

    encoder = await run_sized(routed.planning_size, lay_out)
    # A new thread is costly, and is needed only when there are other requests to keep going.
    while can_be_sliced(encoder.unseen_bytes) and context.is_alone:
        did_some = encoder.encode_slice(SLICE_BYTES, model.context_length)
        if not did_some:
            break
        await end_of_stage()
    encoded = await run_sized(encoder.unseen_bytes, partial(encoder.encode, model.context_length))
    record = context.record
    record.encoded_at = time.monotonic()
    record.plan = encoder.plan
    record.prompt = encoded.first
    record.tokenizer = model.tokenizer
    return PreparedRequest(routed.model_name, encoder.plan, encoded)
