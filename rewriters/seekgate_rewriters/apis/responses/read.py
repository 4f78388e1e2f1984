"""A Responses request as a `Request`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import msgspec

from seekgate_rewriters import jsontext
from seekgate_rewriters.apis.responses.configuration import Configuration
from seekgate_rewriters.apis.responses.echo import ResponsesFields, echo_fields, echo_tools
from seekgate_rewriters.apis.responses.items import InputItem, read_item, user_item
from seekgate_rewriters.apis.responses.schema import AnyToolChoice, ChosenTool, ResponsesRequest
from seekgate_rewriters.apis.responses.tools import ResponsesTool, own_namespace, read_tools
from seekgate_rewriters.apis.responses.turns import merge_turns
from seekgate_rewriters.apis.shared import fields
from seekgate_rewriters.apis.shared.cached_parts import CachedPartReader
from seekgate_rewriters.apis.shared.decoder import RequestDecoder
from seekgate_rewriters.cache import Cache
from seekgate_rewriters.errors import BadRequestError
from seekgate_rewriters.state.responses import Blob
from seekgate_rewriters.types.conversation import Message, Tool
from seekgate_rewriters.types.request import Request, ToolChoice, ToolRef

_REFUSED = {
    "conversation": "conversations are not available; use previous_response_id",
    "prompt": "stored prompts are not available; send instructions",
    "background": "background responses are not available",
}
# Fewer bytes are digested as quickly as their key is looked up.
_WORTH_RECALLING = 4096
_REQUEST = RequestDecoder(ResponsesRequest, _REFUSED)
_TOOLS = msgspec.json.Decoder(list[ResponsesTool] | None)
_ANY = msgspec.json.Decoder()


@dataclass(slots=True)
class PartialRequest:
    """A request whose conversation is partly in the store."""

    body: ResponsesRequest
    items: list[InputItem]
    references: dict[int, str]
    """The id that each `item_reference` names, by its place in `input`."""
    reader: CachedPartReader

    def complete(self, previous: Sequence[bytes], referenced: Mapping[int, bytes]) -> Request:
        """`previous` is the conversation up to `previous_response_id`. `referenced` has an item for each reference."""
        items = list(self.items)
        for position, item in zip(referenced, self._read_stored(list(referenced.values())), strict=True):
            items[position] = item
        return _as_request(self.body, self._read_stored(previous) + items, self.reader)

    def _read_stored(self, items: Sequence[bytes]) -> list[InputItem]:
        return self.reader.each("input", [msgspec.Raw(item) for item in items], read_item, InputItem.has_attachment)


class StoredHistoryError(BadRequestError):
    """The request names stored items. A caller with a store fetches them and completes `request`."""

    def __init__(self, request: PartialRequest) -> None:
        field = "previous_response_id"
        if not request.body.previous_response_id:
            field = f"input[{min(request.references)}].id"
        super().__init__('nothing is stored here; send the whole history in input, with "store": false', field)
        self.request = request


def read(data: bytes, cache: Cache) -> Request:
    body = _REQUEST.decode(data)
    reader = CachedPartReader(cache, body.cache_salt)
    if isinstance(body.input, str):
        items = [user_item(body.input)]
    else:
        items = reader.each("input[{}]", body.input or [], read_item, InputItem.has_attachment)
    if items and items[-1].refusal:
        raise BadRequestError(items[-1].refusal, f"input[{len(items) - 1}].type")
    references = {position: item.reference for position, item in enumerate(items) if item.reference is not None}
    if references or body.previous_response_id:
        raise StoredHistoryError(PartialRequest(body, items, references, reader))
    return _as_request(body, items, reader)


def _as_request(body: ResponsesRequest, items: list[InputItem], reader: CachedPartReader) -> Request:
    offer = reader.one("tools", body.tools, _read_offer)
    configuration = _configure(body, items, offer.tools)
    instructions = [Message("system", body.instructions)] if body.instructions else []
    variables = body.template_variables()
    switches = fields.template_switches(variables)
    effort = configuration.effort or switches.reasoning_effort
    wants_logprobs = body.top_logprobs or "message.output_text.logprobs" in (body.include or ())
    schema = configuration.format.read("text.format") if configuration.format else None
    is_kept = body.store is not False
    return Request(
        messages=instructions + configuration.messages,
        model=body.model or "",
        tools=configuration.tools,
        tool_choice=_read_choice(body.tool_choice),
        parallel_calls=body.parallel_tool_calls is not False,
        schema=schema,
        constraint=body.constraint(schema),
        continues=bool(body.continue_final_message),
        thinking=body.thinks(switches, effort),
        effort=fields.effort_level(effort),
        thinking_budget=body.thinking_budget(),
        template_variables=variables,
        max_tokens=body.max_output_tokens,
        stop=fields.stop_strings(body.stop),
        options=body.engine_options(),
        logprobs=(body.top_logprobs or 0) if wants_logprobs else None,
        stream=bool(body.stream),
        left_out_tools=offer.has_hosted_tools,
        store=is_kept,
        api_fields=ResponsesFields(
            echo=echo_fields(body, configuration),
            instructions=body.instructions,
            tools=offer.echo,
            wants_summary=bool(body.reasoning and body.reasoning.wanted_summary),
            input=_blobs_to_store(items, reader) if is_kept else [],
        ),
    )


def _blobs_to_store(items: list[InputItem], reader: CachedPartReader) -> list[Blob]:
    """The cache keeps other items with their keys. Of an item with an image it keeps only the key."""
    for item in items:
        if len(item.wire.data) > _WORTH_RECALLING and item.has_attachment():
            item.wire.recall_key(reader.cache, reader.salt)
    return [item.wire for item in items]


def _configure(body: ResponsesRequest, items: list[InputItem], tools: tuple[Tool, ...]) -> Configuration:
    configuration = Configuration(
        effort=body.reasoning.effort if body.reasoning else None,
        format=body.text.format if body.text else None,
        tools=tools,
        messages=merge_turns([message for item in items for message in item.messages]),
    )
    if updates := [item.update for item in items if item.update]:
        configuration = configuration.updated(updates)
    if not configuration.messages:
        raise BadRequestError("at least one message is required", "input")
    return configuration


class _Offer(NamedTuple):
    """A request's `tools`."""

    tools: tuple[Tool, ...]
    has_hosted_tools: bool
    echo: Blob


def _read_offer(data: bytes) -> _Offer:
    offered = jsontext.read_part(_TOOLS, data) or []
    return _Offer(
        tools=read_tools(offered, ""),
        has_hosted_tools=any(tool.is_hosted for tool in offered),
        echo=echo_tools(jsontext.read_part(_ANY, data) or []),
    )


def _read_choice(choice: AnyToolChoice) -> ToolChoice:
    if not isinstance(choice, ChosenTool):
        return ToolChoice(choice or "auto")
    if choice.type != "allowed_tools":
        return ToolChoice("required", (ToolRef(choice.name, own_namespace(choice.namespace)),))
    if not choice.tools:
        raise BadRequestError("the list of allowed tools is empty", "tool_choice.tools")
    return ToolChoice(choice.mode, tuple(ToolRef(tool.name, own_namespace(tool.namespace)) for tool in choice.tools))
