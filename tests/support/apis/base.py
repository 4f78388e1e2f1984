"""What the readers of the three APIs share."""

import json
from dataclasses import dataclass, field

from openai.types import ErrorObject

from tests.support.apis.sdk_types import conforming

QUESTION = {"role": "user", "content": "Weather?"}
PARAMETERS = {"type": "object", "properties": {"city": {"type": "string"}, "days": {"type": "integer"}}}


@dataclass
class Reply:
    """A reply on any API. Two are equal when they say the same and end in the same way."""

    reasoning: str = ""
    text: str = ""
    calls: list = field(default_factory=list)  # of (name, arguments), the finished ones
    finish: str | None = "stop"  # None after an error
    error: dict | None = None
    arguments: str = field(default="", compare=False)  # as text, those of an unfinished call included
    call_ids: list = field(default_factory=list, compare=False)
    usage: dict = field(default_factory=dict, compare=False)  # input (cached included), cached, output, reasoning
    status: int = field(default=200, compare=False)
    headers: dict = field(default_factory=dict, compare=False, repr=False)
    body: dict | None = field(default=None, compare=False, repr=False)  # as sent whole, or as the events add up
    events: list | None = field(default=None, compare=False, repr=False)

    @property
    def message(self):
        return self.error["message"]

    def add_call(self, call_id, name, arguments):
        self.calls.append((name, arguments))
        self.call_ids.append(call_id)


def read_events(text):
    """The data of each server-sent event: JSON, or else the line itself, as for a comment or `[DONE]`."""
    assert text.endswith("\n\n"), text[-200:]
    events = []
    for frame in text.removesuffix("\n\n").split("\n\n"):
        *names, line = frame.split("\n")
        event = json.loads(line.removeprefix("data: ")) if line.startswith("data: {") else line
        is_named = isinstance(event, dict) and "type" in event
        assert names == ([f"event: {event['type']}"] if is_named else []), frame
        events.append(event)
    return events


def finished_arguments(text):
    """A call's arguments, or None if they were cut off."""
    try:
        return json.loads(text)
    except ValueError:
        return None


class Api:
    """Reading a reply checks the order of its events and, unless `check_types` is off, the SDK's types."""

    def __init__(self, check_types=True):
        self._check_types = check_types

    def read_stream(self, events):
        """A stream must either finish or end in an error. After an error, the reply has what came before it."""
        if error := self._stream_error(events):
            reply = Reply(finish=None, error=error)
            reply.reasoning = self._streamed(events, "reasoning")
            reply.text = self._streamed(events, "text")
        else:
            reply = self.read(self._add_up(events))
        reply.arguments = self._streamed(events, "arguments")
        reply.events = events
        return reply

    def _streamed(self, events, part):
        return "".join(self.pieces(events, part))

    def _typed(self, sdk_type, data):
        return conforming(sdk_type, data) if self._check_types else data


class OpenAiApi(Api):
    """What Chat Completions and Responses spell alike."""

    def one_call_only(self):
        return {"parallel_tool_calls": False}

    def budget(self, tokens):
        return {"thinking_token_budget": tokens}

    def stop(self, string):
        return {"stop": [string]}

    def choice(self, mode):
        return {"tool_choice": mode}

    def read_error(self, body):
        assert body.keys() == {"error"}, body
        error = self._typed(ErrorObject, body["error"])
        assert error.keys() == {"message", "type", "param", "code"}, body
        assert error["message"], body
        return error
