"""Finds the tool that a call's opener names."""

from collections.abc import Mapping
from typing import NamedTuple

from seekgate_rewriters.parsing.values import Schema
from seekgate_rewriters.types.conversation import Tool
from seekgate_rewriters.types.events import CallEnd, CallStart


class Callee(NamedTuple):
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
        if call_id := opener.get("call_id"):
            is_settled = call_id not in self._tools and len(set(self._tools.values())) == 1
            return self.named(next(iter(self._tools)) if is_settled else call_id)
        if joined := opener.get("name_and_key"):
            return self.named(self._name_before_key(joined))
        name = opener.get("name")
        return None if name is None else self.named(name.strip())

    def _name_before_key(self, joined: str) -> str:
        for length in range(len(joined) - 1, 0, -1):
            name = joined[:length]
            if name in self._tools and joined[length:] in self.named(name).schema.properties:
                return name
        return joined
