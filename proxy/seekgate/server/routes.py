"""The API routes, and the handlers of those that need no engine."""

from datetime import UTC, datetime
from functools import partial

from aiohttp import web

from seekgate.models.served import ServedModel
from seekgate.server.context import RequestContext
from seekgate.server.generate import generate
from seekgate.server.prepare import prepare
from seekgate.server.relay import relay_completions
from seekgate.server.router import ANTHROPIC_BASES, BASES, Route
from seekgate.server.services import Services
from seekgate.server.stored_responses import delete_response, list_input_items, retrieve_response
from seekgate_rewriters import APIS
from seekgate_rewriters.apis.model_list import ListedModel, model_body, model_list_body
from seekgate_rewriters.apis.rendered import rendered_body
from seekgate_rewriters.apis.responses.catalog import catalog_body

_STARTED = datetime.now(UTC).replace(microsecond=0)


def api_routes(services: Services) -> list[Route]:
    chat = APIS["chat"]
    responses = APIS["responses"]
    stored = "/v1/responses/(?P<response_id>[^/]+)"
    routes = []
    for api in APIS.values():
        bases = ANTHROPIC_BASES if api is APIS["messages"] else BASES
        routes.append(Route("POST", api.path, api, partial(generate, services=services), bases))
        routes.append(Route("POST", f"{api.path}/render", api, partial(_render, services=services), bases))
        if api.count_path:
            routes.append(Route("POST", api.count_path, api, partial(_count, services=services), bases))
    return [
        *routes,
        Route("POST", "/v1/completions", chat, partial(relay_completions, services=services)),
        Route("GET", "/v1/models", chat, partial(_list_models, services=services), ANTHROPIC_BASES),
        Route(
            "GET",
            "/v1/models/{id}",
            chat,
            partial(_retrieve_model, services=services),
            ANTHROPIC_BASES,
            pattern="/v1/models/(?P<name>.+)",  # a name may hold slashes
        ),
        Route("GET", "/v1/responses/{id}", responses, partial(retrieve_response, services=services), pattern=stored),
        Route("DELETE", "/v1/responses/{id}", responses, partial(delete_response, services=services), pattern=stored),
        Route(
            "GET",
            "/v1/responses/{id}/input_items",
            responses,
            partial(list_input_items, services=services),
            pattern=f"{stored}/input_items",
        ),
    ]


async def _count(context: RequestContext, services: Services) -> web.StreamResponse:
    prepared = await prepare(context, services)
    return context.json(context.api.count_body(prepared.encoded.first.length))


async def _render(context: RequestContext, services: Services) -> web.StreamResponse:
    prepared = await prepare(context, services)
    return context.json(rendered_body(context.id, prepared.model_name, prepared.plan, prepared.encoded.first))


async def _list_models(context: RequestContext, services: Services) -> web.StreamResponse:
    allowed = [model for model in services.models.all if context.client.may_use(model.settings)]
    listed = [_listed(model, name) for model in allowed for name in model.names]
    if "client_version" in context.request.query:
        return context.json(catalog_body(listed))
    return context.json(model_list_body(listed, _STARTED))


async def _retrieve_model(context: RequestContext, services: Services, name: str) -> web.StreamResponse:
    """Describes the model that a request for `name` would get."""
    model = context.route(services.models, name)
    return context.json(model_body(_listed(model, name if name in model.names else model.name), _STARTED))


def _listed(model: ServedModel, name: str) -> ListedModel:
    if model.loaded is None:
        return ListedModel(name, model.settings.context_length)
    return ListedModel(name, model.loaded.context_length, model.loaded.takes_images)
