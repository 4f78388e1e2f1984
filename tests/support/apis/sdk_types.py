"""Holds a body or an event to the type that the API's SDK has for it."""

import functools
import json

from pydantic import BaseModel, TypeAdapter

# All that the proxy sends beyond the SDKs' types.
_EXTENSIONS = {
    ("ChatCompletionMessage", "reasoning_content"),
    ("ChoiceDelta", "reasoning_content"),
    ("InvalidRequestErrorObject", "details"),
    ("Logprob", "bytes"),
    ("LogprobTopLogprob", "bytes"),
    ("Response", "frequency_penalty"),
    ("Response", "presence_penalty"),
    ("Response", "store"),
    ("ResponseCustomToolCall", "status"),
    ("ResponseCustomToolCallInputDoneEvent", "name"),
    ("ResponseFunctionCallArgumentsDoneEvent", "name"),
}
_adapter = functools.cache(TypeAdapter)


def conforming(sdk_type, data):
    """`data`, once it has proved to fit without coercion. The SDKs themselves accept anything."""
    unknown = set(_unknown_fields(_adapter(sdk_type).validate_json(json.dumps(data), strict=True))) - _EXTENSIONS
    assert not unknown, unknown
    return data


def _unknown_fields(value):
    if isinstance(value, BaseModel):
        yield from ((type(value).__name__, name) for name in value.model_extra or ())
        # Tools are the client's own, echoed.
        value = [member for name, member in value if name != "tools"]
    if isinstance(value, list):
        for member in value:
            yield from _unknown_fields(member)
