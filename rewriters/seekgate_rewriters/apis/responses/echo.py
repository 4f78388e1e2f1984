"""The fields in which a response repeats its request."""

from typing import Any

import msgspec

from seekgate_rewriters.apis.responses.configuration import Configuration
from seekgate_rewriters.apis.responses.schema import AnyToolChoice, ChosenTool, ResponsesRequest, TextFormat
from seekgate_rewriters.state.responses import Blob

# Open Responses requires these of every function in a response.
_FUNCTION_DEFAULTS = {"type": "function", "description": None, "parameters": None, "strict": False}


class ResponsesFields(msgspec.Struct, kw_only=True):
    """`Request.api_fields` on this API: what the writer and the store need beside the conversation."""

    echo: dict[str, Any]
    """The small fields of the request that its response repeats."""
    instructions: str | None
    tools: Blob
    """As the response repeats them."""
    wants_summary: bool
    input: list[Blob]
    """Every item of the conversation, also those that came from the store. Empty if the response is not to be kept."""


def echo_fields(body: ResponsesRequest, configuration: Configuration) -> dict[str, Any]:
    # OpenAI's response has no form for an effort that is a number.
    effort = configuration.effort if isinstance(configuration.effort, str) else None
    return {
        "background": False,
        "max_output_tokens": body.max_output_tokens,
        "max_tool_calls": None,
        "metadata": body.metadata or {},
        "parallel_tool_calls": body.parallel_tool_calls is not False,
        "previous_response_id": body.previous_response_id or None,
        "prompt_cache_key": body.prompt_cache_key,
        "reasoning": {"effort": effort, "summary": body.reasoning.wanted_summary if body.reasoning else None},
        "safety_identifier": body.safety_identifier,
        "service_tier": "default",
        "text": {"format": _echo_format(configuration.format)},
        "tool_choice": _echo_choice(body.tool_choice),
        "top_logprobs": body.top_logprobs or 0,
        "truncation": "disabled",
    }


def echo_tools(tools: list[dict[str, Any]]) -> Blob:
    completed = [_FUNCTION_DEFAULTS | tool if tool.get("type", "function") == "function" else tool for tool in tools]
    return Blob(msgspec.json.encode(completed))


def _echo_format(format: TextFormat | None) -> dict[str, Any]:
    if format is None:
        return {"type": "text"}
    if format.type != "json_schema":
        return {"type": format.type}
    return {
        "type": format.type,
        "name": format.name or "response",
        "description": format.description,
        # Decoded, because the client's own line breaks would end a server-sent event.
        "schema": msgspec.json.decode(format.schema),
        "strict": bool(format.strict),
    }


def _echo_choice(choice: AnyToolChoice) -> str | dict[str, Any]:
    if not isinstance(choice, ChosenTool):
        return choice or "auto"
    if choice.type == "allowed_tools":
        tools = [{"type": tool.type, "name": tool.name} for tool in choice.tools]
        return {"type": choice.type, "mode": choice.mode, "tools": tools}
    # OpenAI's response has no form for a choice of the search tool.
    return {"type": "custom" if choice.type == "custom" else "function", "name": choice.name}
