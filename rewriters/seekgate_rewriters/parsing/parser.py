"""Splits model output into reasoning, text and calls."""

from collections.abc import Mapping
from typing import Literal

import regex

from seekgate_rewriters.parsing.arguments import FreeText, JsonObject
from seekgate_rewriters.parsing.call import CallReader
from seekgate_rewriters.parsing.patterns import LEADING_THINK_TAG, CallSyntax, call_states, prose_states
from seekgate_rewriters.types.conversation import Tool
from seekgate_rewriters.types.events import CallEnd, CallOutcome, CallStart, Event, Reasoning, Text

# Mid-answer: the prompt ends in a prefix of the answer, so a leading think tag is text.
Start = Literal["reasoning", "content", "mid_answer"]


class Parser:
    """Feed it text, then call `finish`. `tools` is keyed by the names that the model writes; none means no calls."""

    def __init__(
        self,
        syntax: CallSyntax | None,
        end_of_turn: str,
        tools: Mapping[str, Tool],
        start: Start,
    ) -> None:
        self._held = ""
        self._syntax = syntax if tools else None
        self._end_of_turn = end_of_turn
        self._tools = tools
        self._prose = prose_states(self._syntax, end_of_turn)
        self._state = self._prose.reasoning if start == "reasoning" else self._prose.content
        self._call: CallReader | None = None
        self._events: list[Event] = []
        self._at_start = start != "mid_answer"
        self._at_line_start = True
        self._in_block = False
        self._after_markup = False
        self._owes_end_think = False

    @property
    def in_reasoning(self) -> bool:
        return self._state is self._prose.reasoning

    @property
    def holds_text(self) -> bool:
        return bool(self._held)

    def feed(self, text: str) -> list[Event]:
        self._scan(self._held + text, more=True)
        return self._take_events()

    def finish(self, cut_short: bool) -> list[Event]:
        """Ends the output. `cut_short`: a token limit ended it, not the model."""
        rest = self._held.removesuffix(self._end_of_turn)
        is_markup = bool(self._syntax and self._syntax.sign in rest)
        is_closing = rest.lstrip().startswith("</")
        if is_markup and (cut_short or self._call or self._in_block):
            rest = ""
        self._scan(rest, more=False)
        if self._call:
            # Without a sign of a closing tag, it may be half of a command, or lack the flag that made it safe.
            if not cut_short and (is_closing if is_markup else self._call.could_be_whole):
                self._end_call(*self._call.close(properly=False))
            else:
                self._end_call("cut_off")
        return self._take_events()

    def _take_events(self) -> list[Event]:
        events = self._events.copy()
        self._events.clear()
        return events

    def _scan(self, text: str, more: bool) -> None:
        done = searched = 0
        if self._at_start:
            tag = LEADING_THINK_TAG.match(text, partial=more, concurrent=False)
            if tag and tag.partial:
                self._held = text
                return
            self._at_start = False
            if tag and (tag["opens"] or not self.in_reasoning):
                self._state = self._prose.reasoning if tag["opens"] else self._state
                done = searched = tag.end()
        self._held = ""
        while True:
            state = self._state
            candidate = state.find_start(text, searched)
            if candidate is None:
                if done < len(text):
                    self._on_text(text[done:])
                return
            at = candidate.start()
            # By default `regex` gives up the interpreter's lock, and a busy thread would keep it for milliseconds.
            match = state.match(text, at, partial=more, concurrent=False)
            searched = at + 1
            if match is None or (match.lastgroup == "text" and not match.partial):
                continue
            if done < at:
                self._on_text(text[done:at])
                done = at
            if match.partial:
                self._held = text[at:]
                return
            if self._on_match(match):
                done = searched = match.end()

    def _on_text(self, text: str) -> None:
        if self._call:
            self._call.on_text(text)
            return
        self._at_line_start = text[-1] == "\n"
        if self._state is self._prose.reasoning:
            self._events.append(Reasoning(text))
            return
        if self._after_markup:
            text = text.lstrip()
            # After prose, a call must again stand as a call does, or it is a quotation.
            self._after_markup, self._in_block = not text, self._in_block and not text
        if text:
            self._events.append(Text(text))

    def _on_match(self, match: regex.Match[str]) -> bool:
        """Acts on a rule's match. False: it is only quoted markup, so it stays text."""
        rule = match.lastgroup
        if self._call:
            if rule in ("call_end", "beyond"):
                self._end_call(*self._call.close(properly=rule == "call_end"))
            else:
                self._call.on_match(match)
                self._state = self._call.state
        elif rule == "opener":
            return self._start_call(match)
        elif rule == "block_end":
            self._in_block, self._after_markup, self._at_line_start = False, True, True
        elif self.in_reasoning:
            self._state, self._at_line_start = self._prose.content, True
        elif self._owes_end_think or self._after_markup:
            self._owes_end_think = False
        else:
            return False
        return True

    def _start_call(self, opener: regex.Match[str]) -> bool:
        assert self._syntax
        name = opener["name"].strip()
        tool = self._tools.get(name)
        bare = not (opener["block"] or self._in_block)
        placed = self._at_line_start or opener[0][0] == "\n" or not self._syntax.tagged
        if not name or (bare and not (tool and placed)):
            return False
        recovered = bare or self.in_reasoning or not self._syntax.usual_opener.search(opener[0])
        self._owes_end_think |= self.in_reasoning
        self._events.append(CallStart(tool.name, tool.namespace, tool.kind) if tool else CallStart(name))
        arguments = FreeText(self._events) if tool and tool.kind == "custom" else JsonObject(self._events, tool)
        self._call = CallReader(call_states(self._syntax, self._end_of_turn), self._syntax.tagged, arguments, recovered)
        self._state, self._in_block = self._call.state, True
        if opener[0].endswith("/>"):
            self._end_call(*self._call.close(properly=True))
        return True

    def _end_call(self, outcome: CallOutcome, prose: str = "") -> None:
        self._events.append(CallEnd(outcome))
        self._call, self._state = None, self._prose.after_call
        self._after_markup = self._at_line_start = True
        if prose:
            self._on_text(prose)
