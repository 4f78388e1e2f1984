"""What gpt-oss's chat template needs."""

import json
from typing import Any

from msgspec.structs import replace

from seekgate_rewriters import jsontext
from seekgate_rewriters.families.renderer import Renderer
from seekgate_rewriters.families.templated.rules import Step, TemplateRules
from seekgate_rewriters.families.templated.steps import text_then_calls
from seekgate_rewriters.types.conversation import PART_SEPARATOR, Conversation, Message, Tool


def _move_call_text(conversation: Conversation, _: Renderer) -> Conversation:
    """The template takes text beside a call for reasoning: it refuses both at once, and drops it before an answer."""
    backwards: list[Message] = []
    answer_follows = False
    for message in reversed(conversation.messages):
        has_both = message.calls and message.content
        if has_both and answer_follows:
            backwards += reversed(text_then_calls(message))
        elif has_both and message.reasoning:
            reasoning = message.reasoning + PART_SEPARATOR + message.text
            backwards.append(Message("assistant", reasoning=reasoning, calls=message.calls))
        else:
            backwards.append(message)
            answer_follows = answer_follows or (message.role == "assistant" and not message.calls)
    messages = backwards[::-1]
    return conversation if messages == conversation.messages else replace(conversation, messages=messages)


def _mend_tools(conversation: Conversation, _: Renderer) -> Conversation:
    tools = tuple(map(_mended, conversation.tools))
    return conversation if tools == conversation.tools else replace(conversation, tools=tools)


def _mended(tool: Tool) -> Tool:
    """The template joins a description, and the default of a choice, to a string. It raises on any other value."""
    # Most definitions need not be decoded.
    is_described = tool.definition.startswith(f'{{"name": "{tool.name}", "description": "')
    if is_described and '"default": ' not in tool.definition:
        return tool
    function = json.loads(tool.definition)
    mended = function | {"description": function.get("description") or ""}
    parameters = function.get("parameters")
    if isinstance(parameters, dict) and isinstance(parameters.get("properties"), dict):
        properties = {name: _with_default_as_text(schema) for name, schema in parameters["properties"].items()}
        mended["parameters"] = parameters | {"properties": properties}
    return tool if mended == function else replace(tool, definition=jsontext.dumps(mended))


def _with_default_as_text(schema: Any) -> Any:
    is_choice = isinstance(schema, dict) and (schema.get("enum") or schema.get("oneOf"))
    if is_choice and not isinstance(schema.get("default", ""), str):
        return schema | {"default": jsontext.dumps(schema["default"])}
    return schema


RULES = TemplateRules(
    efforts={"minimal": "low", "low": "low", "medium": "medium", "high": "high", "xhigh": "high", "max": "high"},
    steps=(Step("call_text_moved", _move_call_text), Step("tool_definition_mended", _mend_tools)),
    thinks_without_switch=True,
)
