"""The routes that retrieve a stored response, list its input and delete it."""

from functools import partial

from aiohttp import web

from seekgate.server.context import RequestContext
from seekgate.server.offload import run_sized
from seekgate.server.services import Services
from seekgate.server.storage import open_history, work_size
from seekgate.store.history import History
from seekgate_rewriters.apis.responses import listing
from seekgate_rewriters.errors import BadRequestError, NotFoundError


async def retrieve_response(context: RequestContext, services: Services, response_id: str) -> web.StreamResponse:
    if context.request.query.get("stream", "false").lower() != "false":
        raise BadRequestError("a stored response cannot be streamed again", "stream")
    history = _history(context, services)
    record = await history.record(response_id)
    item_keys = await history.item_keys(record)
    wanted = [record.instructions, record.tools, *item_keys[record.input_count :]]
    instructions, tools, *output = await history.contents(wanted)
    return context.json(record.response(instructions, tools, output))


async def list_input_items(context: RequestContext, services: Services, response_id: str) -> web.StreamResponse:
    query = listing.read_query(context.request.query)
    history = _history(context, services)
    record = await history.record(response_id)
    item_keys = await history.item_keys(record)
    items = await history.contents(item_keys[: record.input_count])
    size = work_size(history.bytes_read, len(items))
    return context.json(await run_sized(size, partial(listing.page_body, response_id, items, query)))


async def delete_response(context: RequestContext, services: Services, response_id: str) -> web.StreamResponse:
    await _history(context, services).delete(response_id)
    return context.json({"id": response_id, "object": "response", "deleted": True})


def _history(context: RequestContext, services: Services) -> History:
    if services.store is None:
        raise NotFoundError("no response is stored here, because the store is turned off")
    return open_history(context, services.store)
