"""Runs the parser, and gives what it made as typed values."""

import json
from dataclasses import dataclass, field
from pathlib import Path

from seekgate_rewriters.families.dialects import DIALECTS
from seekgate_rewriters.types.conversation import Tool
from seekgate_rewriters.types.events import Arguments, CallEnd, CallStart, Reasoning, Text

CASES = Path(__file__).parents[2] / "fixtures/cases"


@dataclass
class Call:
    name: str
    text: str = ""
    outcome: str = ""
    repairs: tuple[str, ...] = ()

    @property
    def arguments(self):
        return json.loads(self.text)


@dataclass
class Reply:
    reasoning: str = ""
    content: str = ""
    calls: list[Call] = field(default_factory=list)
    order: list[str] = field(default_factory=list)
    """The kinds of its parts, as they came."""

    @property
    def made(self):
        """The name and the arguments of each finished call."""
        return [(call.name, call.arguments) for call in self.calls if call.outcome != "cut_off"]


def tool(name, kind="function", **types):
    properties = {key: {"type": schema} if isinstance(schema, str) else schema for key, schema in types.items()}
    return Tool(name, json.dumps({"name": name, "parameters": {"properties": properties}}), kind)


SHELL = tool("shell", cmd="string", timeout="integer")


def cases(*names):
    return [json.loads(line) for name in names for line in (CASES / name).read_text("utf-8").split("\n") if line]


def fold(events):
    """Joins the events, and holds them to the rules of the event stream."""
    reply = Reply()
    for event in events:
        in_call = bool(reply.calls) and not reply.calls[-1].outcome
        assert in_call == isinstance(event, Arguments | CallEnd)
        assert getattr(event, "text", True)
        match event:
            case Reasoning(text):
                reply.reasoning += text
            case Text(text):
                reply.content += text
            case CallStart(name):
                reply.calls.append(Call(name))
            case Arguments(text):
                reply.calls[-1].text += text
            case CallEnd(outcome, repairs):
                reply.calls[-1].outcome = outcome
                reply.calls[-1].repairs = repairs
        kind = type(event).__name__
        if not in_call and (kind == "CallStart" or reply.order[-1:] != [kind]):
            reply.order.append(kind)
    return reply


def new_parser(family, tools=(SHELL,), start="content", control_tokens=frozenset()):
    return DIALECTS[family].parser({each.name: each for each in tools}, start, control_tokens)


def parse_pieces(family, pieces, cut_short=False, **how):
    parser = new_parser(family, **how)
    events = [event for piece in pieces for event in parser.feed(piece)]
    return fold(events + parser.finish(cut_short))


def parse(family, text, **how):
    """The reply, which must be the same whole and a character at a time."""
    whole = parse_pieces(family, [text], **how)
    assert parse_pieces(family, [piece for character in text for piece in (character, "")], **how) == whole
    return whole


def parse_at_every_cut(family, text, **how):
    whole = parse(family, text, **how)
    for at in range(1, len(text)):
        assert parse_pieces(family, [text[:at], text[at:]], **how) == whole, at
    return whole
