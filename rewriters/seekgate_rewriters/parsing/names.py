"""Finds the tool that a call's opener names."""

import re
from collections.abc import Mapping

import msgspec

from seekgate_rewriters.parsing.values import Schema
from seekgate_rewriters.types.conversation import Tool
from seekgate_rewriters.types.events import CallEnd, CallStart

# What gateways put around a tool's name when they rewrite a call's id.
_ID_PREFIX = re.compile(r"\A(?:functions?[._:-]?|call[_-])+")
_ID_SUFFIX = re.compile(r"(?::.*|[._-]?\d+)\Z")


class Callee(msgspec.Struct, frozen=True, gc=False):
    """The tool of one call, which the request may not have declared."""

    name: str
    schema: Schema

    def start(self) -> CallStart:
        tool = self.schema.tool
        return CallStart(tool.name, tool.namespace, tool.kind) if tool else CallStart(self.name)

    def end(self, repairs: set[str]) -> CallEnd:
        names = tuple(sorted(repairs))
        if not self.schema.tool:
            return CallEnd("undeclared", names)
        return CallEnd("recovered" if repairs else "clean", names)


class Toolbox:
    """A request's tools, under each name that the model may write."""

    def __init__(self, tools: Mapping[str, Tool]) -> None:
        self._tools = tools
        self._callees: dict[str, Callee] = {}

    def named(self, name: str) -> Callee:
        if name not in self._callees:
            self._callees[name] = Callee(name, Schema(self._tools.get(name)))
        return self._callees[name]

    def find(self, opener: Mapping[str, str]) -> Callee | None:
        """Takes the groups of `CallSyntax.start`. None if the name is still to come."""
        name = opener.get("name")
        if name not in self._tools and (call_id := opener.get("call_id")):
            return self.named(self._name_in_id(call_id) or name or self._only_name() or call_id)
        if joined := opener.get("name_and_key"):
            return self.named(self._name_before_key(joined))
        return None if name is None else self.named(name.strip())

    def _name_in_id(self, call_id: str) -> str | None:
        stem = _ID_PREFIX.sub("", call_id)
        readings = (call_id, _ID_SUFFIX.sub("", call_id), stem, _ID_SUFFIX.sub("", stem))
        return next((name for name in readings if name in self._tools), None)

    def _only_name(self) -> str | None:
        return next(iter(self._tools)) if len(set(self._tools.values())) == 1 else None

    def _name_before_key(self, joined: str) -> str:
        for length in range(len(joined) - 1, 0, -1):
            name = joined[:length]
            if name in self._tools and joined[length:] in self.named(name).schema.properties:
                return name
        return joined
