"""Splits model output into reasoning, text and calls. A call is sent only if the model meant it."""

from collections.abc import Mapping
from typing import Literal

from seekgate_rewriters.parsing.arguments import writer_for
from seekgate_rewriters.parsing.call import CallReader, ClosedCall
from seekgate_rewriters.parsing.doubt import Cause, Doubt
from seekgate_rewriters.parsing.envelope import read_envelope
from seekgate_rewriters.parsing.grammar import Grammar
from seekgate_rewriters.parsing.names import Callee, Toolbox
from seekgate_rewriters.parsing.prose import CodeEnding, Prose
from seekgate_rewriters.parsing.scanner import Match, Scanner
from seekgate_rewriters.parsing.states import TRANSITIONS, VALUES, State, Token
from seekgate_rewriters.parsing.values import Schema
from seekgate_rewriters.types.conversation import Tool
from seekgate_rewriters.types.events import Arguments, CallEnd, Event, Reasoning, Text

# Mid-answer: the prompt ends in a prefix of the answer, so a leading reasoning tag is text.
Start = Literal["reasoning", "content", "mid_answer"]

_FIRST_STATES = {"reasoning": State.REASONING_START, "content": State.ANSWER_START, "mid_answer": State.ANSWER}
_REASONING = frozenset({State.REASONING_START, State.REASONING, State.AFTER_DRAFT})
_IN_BLOCK = frozenset({State.BETWEEN_CALLS, State.AFTER_DRAFT})
_AFTER_MARKUP = frozenset({State.BETWEEN_CALLS, State.AFTER_MARKUP})
# Inside a doubtful call, these show that it was only the beginning of one.
_SIGNS_OF_A_FRAGMENT = frozenset({Token.JUNK, Token.QUOTED_OPENER, Token.OPEN_EXAMPLE, Token.MISSING_CLOSER})


class Parser(Scanner):
    """Turns one output into events: `feed` it the text, then call `finish`.

    `tools` is keyed by the names that the model writes. If `control_tokens` are given, each real one is fed alone as
    a `Marker`. One that is only spelled is then text, inside the reasoning or a value that real ones opened.
    """

    def __init__(
        self, grammar: Grammar, tools: Mapping[str, Tool], start: Start, control_tokens: frozenset[str]
    ) -> None:
        self._state = _FIRST_STATES[start]
        """The state outside calls. During a call, the state in which it began."""
        super().__init__(grammar[self._state], control_tokens)
        self._grammar = grammar
        self._toolbox = Toolbox(tools)
        self._prose = Prose(grammar.find_tag, has_begun=start == "mid_answer")
        self._call: CallReader | None = None
        self._callee: Callee | None = None
        self._doubt: Doubt | None = None
        self._separator = ""
        """The line feeds between the answer and the markup that interrupted it."""
        self._spaces: list[str] = []
        """The whitespace since the last markup."""
        self._reasoning_is_marked = bool(control_tokens)
        self._call_is_marked = False

    @property
    def in_reasoning(self) -> bool:
        return self._state in _REASONING

    @property
    def held_length(self) -> int:
        """How many of the last characters are undecided. All before them have gone out, or were markup."""
        if self._doubt:
            return len(self._held) + self._doubt.length
        return len(self._held) + len(self._spaces)

    def finish(self, cut_short: bool) -> list[Event]:
        """Ends the output. `cut_short`: a token limit ended it, not the model."""
        if cut_short and self._holds_half_a_tag():
            self._length -= len(self._held)
            self._held = ""
        self._more_may_follow = False
        events = self.feed("")
        while self._call:
            self._finish_call(self._call, cut_short)
            self._held = self._to_rescan or ""
            self._to_rescan = None
            events += self.feed("")
        if self._doubt:
            ending = self._prose.read_all()
            # Had the model gone on, it might have rejected the call or closed the quotation.
            self._settle(is_meant=ending is CodeEnding.LEFT_OPEN or not (ending or cut_short))
        self._spaces.clear()
        return events + self._events

    def _holds_half_a_tag(self) -> bool:
        if self._doubt and self._doubt.cause is not Cause.NO_NAME:
            return False
        if self._call or self._state in _AFTER_MARKUP:
            return True
        return not self.in_reasoning and bool(self._grammar.find_tag(self._held))

    def _finish_call(self, call: CallReader, cut_short: bool) -> None:
        if call.could_be_whole and not cut_short:
            self._end_call(call)
        elif not self._doubt:
            self._emit(CallEnd("cut_off"))
            self._call = None
        elif cut_short and self._doubt.cause is Cause.NO_NAME:
            self._doubt = None
            self._call = None
        else:
            self._give_up_call(self._doubt)

    def _on_text(self, text: str) -> None:
        doubt = self._doubt
        events = doubt.events if doubt else self._events
        if self._call:
            if arguments := self._call.read_text(text):
                events.append(Arguments(arguments))
        elif self._state in _REASONING:
            events.append(Reasoning(text))
        else:
            self._prose.add(text)
            events.append(Text(text))
        if doubt:
            doubt.add_text(text)
            if not self._call and "\n" in text:
                self._settle_quotation(self._prose.read_whole_lines())

    def _on_token(self, token: Token, match: Match) -> bool:
        if self._is_marked() and token is not Token.CLOSE_EXAMPLE and not all(self._markers_in(token, match)):
            return self._pass_over()
        if self._call:
            return self._on_call_token(self._call, token, match)
        if self._state is State.ANSWER:
            self._settle_quotation(self._prose.read_all())
            if self._is_quoted(token, match):
                return False
            self._separator = match.groupdict().get("padding") or ""
        if token is Token.OPEN_CALL:
            return self._start_call(match) or self._pass_over()
        self._on_prose_token(token, match)
        return True

    def _is_marked(self) -> bool:
        """Whether real control tokens opened what is being read."""
        if self._call:
            return self._call_is_marked and self._call.state in VALUES
        return self._reasoning_is_marked and self._state is State.REASONING

    def _is_quoted(self, token: Token, match: Match) -> bool:
        prose = self._prose
        if token is Token.STRAY_TAG:
            is_word = prose.leads_to_mention and not match[token].startswith("\n")
            return prose.in_code or prose.mentions_tags or is_word
        if token is Token.CLOSE_MESSAGE:
            return prose.in_code and not self._is_real(token, match)
        return prose.in_code and token is Token.LATE_CLOSE_REASONING

    def _pass_over(self) -> bool:
        """Leaves a token as text, which ends a state that has none."""
        if not self._call and Token.ANYTHING in TRANSITIONS[self._state]:
            self._resume_prose()
        return False

    def _on_prose_token(self, token: Token, match: Match) -> None:
        if token is Token.ANYTHING:
            self._resume_prose()
            return
        if self._doubt:
            self._doubt.add_text(match[token])
        if token is Token.SPACE:
            self._spaces.append(match[token])
        else:
            self._spaces.clear()
        if token is Token.OPEN_REASONING and self._state is State.ANSWER_START:
            self._reasoning_is_marked = self._is_real(token, match)
        if token is Token.CLOSE_REASONING and self._state is State.AFTER_DRAFT:
            self._settle(is_meant=True)
        self._enter(TRANSITIONS[self._state][token])

    def _resume_prose(self) -> None:
        if self._state is State.AFTER_DRAFT:
            self._settle(is_meant=False)
        elif self._state in _AFTER_MARKUP and not self._prose.is_empty:
            if self._spaces:
                self._answer("".join(self._spaces))
            elif self._separator:
                self._emit(Text(self._separator))
        self._spaces.clear()
        self._enter(TRANSITIONS[self._state][Token.ANYTHING])

    def _start_call(self, opener: Match) -> bool:
        syntax = self._grammar.syntax.calls
        assert syntax
        groups = opener.groupdict()
        callee = self._toolbox.find(groups)
        is_bare = bool(syntax.block_start) and not groups["block"] and self._state not in _IN_BLOCK
        if is_bare and not (callee and callee.schema.tool):
            return False
        text = opener[Token.OPEN_CALL]
        self._doubt = self._doubt or self._find_doubt(callee)
        if self._doubt:
            self._doubt.begin_call(text)
        found = {
            "missing_block": is_bare,
            "call_in_reasoning": self.in_reasoning,
            "variant_opener": not self._grammar.is_usual(text.strip()),
        }
        repairs = {repair for repair, is_needed in found.items() if is_needed}
        schema = callee.schema if callee else Schema(None)
        before_key = callee.name if callee and groups.get("name_and_key") else ""
        call = CallReader(self._grammar, syntax, schema, repairs, before_key)
        self._call = call
        self._callee = callee
        self._call_is_marked = self._is_real(Token.OPEN_CALL, opener)
        self._spaces.clear()
        self._lexicon = self._grammar[call.state]
        if callee:
            self._emit(callee.start())
        self._emit_arguments(call.opening)
        if text.endswith("/>"):
            call.state = State.CALL_OVER
            self._end_call(call)
        return True

    def _find_doubt(self, callee: Callee | None) -> Doubt | None:
        if self.in_reasoning:
            return Doubt(Cause.IN_REASONING)
        if self._prose.in_code:
            return Doubt(Cause.IN_CODE)
        return None if callee else Doubt(Cause.NO_NAME)

    def _is_real(self, token: Token, match: Match) -> bool:
        markers = self._markers_in(token, match)
        return bool(markers) and all(markers)

    def _on_call_token(self, call: CallReader, token: Token, match: Match) -> bool:
        doubt = self._doubt
        if doubt and (token in _SIGNS_OF_A_FRAGMENT or (token is Token.NEXT_CALL and not call.could_be_whole)):
            return self._give_up_call(doubt)
        # An example has closing tags of its own, which only a real control token tells from the call's.
        if call.state is State.CALL_IN_VALUE and token is Token.LAST_CLOSER and not self._is_real(token, match):
            return False
        arguments = call.read_token(token, match)
        if arguments is None:
            return False
        self._emit_arguments(arguments)
        if call.state is not State.CALL_OVER:
            self._lexicon = self._grammar[call.state]
        elif not self._end_call(call):
            return False
        if self._doubt:
            self._doubt.add_text(match[token])
        return True

    def _end_call(self, call: CallReader) -> bool:
        """False if it turns out to name no tool."""
        closed = call.close()
        self._emit_arguments(closed.arguments)
        if self._doubt and not self._callee:
            opened = self._open_envelope(self._doubt, closed)
            if not opened:
                return self._give_up_call(self._doubt)
            closed = opened
        assert self._callee
        self._emit(self._callee.end(closed.repairs))
        self._call = None
        self._enter(State.AFTER_DRAFT if self.in_reasoning else State.BETWEEN_CALLS)
        if self._doubt and self._doubt.cause is Cause.NO_NAME:
            self._settle(is_meant=True)
        if closed.prose:
            self._separator = self._separator or " "
            self._resume_prose()
            self._answer(closed.prose)
        return True

    def _open_envelope(self, doubt: Doubt, closed: ClosedCall) -> ClosedCall | None:
        """Replaces the events of the envelope with those of the call that it holds."""
        pieces = [event.text for event in doubt.take_call_events() if type(event) is Arguments]
        envelope = read_envelope("".join(pieces))
        if not envelope:
            return None
        self._callee = self._toolbox.named(envelope.name)
        writer = writer_for(self._callee.schema)
        self._emit(self._callee.start())
        self._emit_arguments(envelope.write(writer))
        return closed._replace(repairs=closed.repairs | writer.repairs)

    def _give_up_call(self, doubt: Doubt) -> bool:
        """The open call is text. Its body is scanned again, since the reasoning or the code may end in it."""
        self._to_rescan = doubt.take_call_body()
        self._call = None
        self._settle(is_meant=False)
        self._enter(State.REASONING if self.in_reasoning else State.ANSWER)
        return False

    def _settle_quotation(self, ending: CodeEnding | None) -> None:
        if ending and self._doubt:
            self._settle(is_meant=ending is CodeEnding.LEFT_OPEN)

    def _settle(self, is_meant: bool) -> None:
        doubt = self._doubt
        assert doubt
        self._doubt = None
        if is_meant:
            self._events += doubt.events
        elif doubt.cause is Cause.IN_REASONING:
            self._events.append(Reasoning(doubt.text))
        else:
            self._prose.mentions_tags = True
            self._events.append(Text(doubt.text))

    def _enter(self, state: State) -> None:
        self._state = state
        self._lexicon = self._grammar[state]

    def _answer(self, text: str) -> None:
        if text:
            self._prose.add(text)
            self._emit(Text(text))

    def _emit_arguments(self, text: str) -> None:
        if text:
            self._emit(Arguments(text))

    def _emit(self, event: Event) -> None:
        (self._doubt.events if self._doubt else self._events).append(event)
