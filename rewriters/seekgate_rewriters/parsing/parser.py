"""Splits model output into reasoning, text and calls. A call is sent only if the model meant it."""

import string
from collections.abc import Mapping
from typing import Literal

from seekgate_rewriters.parsing.call import CallReader
from seekgate_rewriters.parsing.compiled import CompiledSyntax
from seekgate_rewriters.parsing.doubt import Cause, Doubt
from seekgate_rewriters.parsing.envelope import open_envelope
from seekgate_rewriters.parsing.lexicon import Lexeme
from seekgate_rewriters.parsing.names import Toolbox
from seekgate_rewriters.parsing.prose import CodeEnding, Prose
from seekgate_rewriters.parsing.scanner import Scanner
from seekgate_rewriters.parsing.states import CALL_OPENERS, TRANSITIONS, VALUES, State, Token
from seekgate_rewriters.types.conversation import Tool
from seekgate_rewriters.types.events import Arguments, CallEnd, Event, Reasoning, Text

# Mid-answer: the prompt ends in a prefix of the answer, so a leading reasoning tag is text.
# Verbatim: a grammar holds the whole answer, so all markup is text.
Start = Literal["reasoning", "content", "mid_answer", "verbatim"]

_FIRST_STATES = {
    "reasoning": State.REASONING_START,
    "content": State.ANSWER_START,
    "mid_answer": State.ANSWER,
    "verbatim": State.VERBATIM,
}
_REASONING = frozenset({State.REASONING_START, State.REASONING, State.AFTER_DRAFT})
_IN_BLOCK = frozenset({State.BETWEEN_CALLS, State.AFTER_DRAFT})
_AFTER_MARKUP = frozenset({State.BETWEEN_CALLS, State.AFTER_MARKUP})
# ASCII only, since in a script without spaces any letter may end a word.
_WORD_CHARACTERS = frozenset(string.ascii_letters + string.digits + "_-")


class Parser(Scanner):
    """Turns one output into events: `feed` it the text, then call `finish`.

    `tools` is keyed by the names that the model writes. If `control_tokens` are given, each real one is fed alone as
    a `Marker`. One that is only spelled is then text, inside the reasoning or a value that real ones opened.
    """

    def __init__(
        self, compiled: CompiledSyntax, tools: Mapping[str, Tool], start: Start, control_tokens: frozenset[str]
    ) -> None:
        self._state = _FIRST_STATES[start]
        """The state outside calls. During a call, the state in which it began."""
        super().__init__(compiled[self._state], control_tokens)
        self._compiled = compiled
        self._toolbox = Toolbox(tools)
        self._prose = Prose(compiled.find_tag, has_begun=start == "mid_answer")
        self._call: CallReader | None = None
        self._doubt: Doubt | None = None
        self._separator = ""
        """The line feeds between the answer and the markup that interrupted it."""
        self._spaces: list[str] = []
        """The whitespace since the last markup."""
        self._last_text = ""
        """The last piece of text since the last markup."""
        self._reasoning_is_marked = bool(control_tokens)
        self._call_is_marked = False

    @property
    def held_length(self) -> int:
        """How many of the last characters are undecided. All before them have gone out, or were markup."""
        if self._doubt:
            return len(self._held) + self._doubt.length
        return len(self._held) + len(self._spaces)

    def finish(self, cut_short: bool) -> list[Event]:
        """Ends the output. `cut_short`: a token limit ended it, not the model."""
        if cut_short and self._holds_half_a_tag():
            self._drop_held()
        self._events = []
        self._scan_rest()
        while self._call:
            self._finish_call(self._call, cut_short)
            self._scan_rest()
        if self._doubt:
            ending = self._prose.read_all()
            # Had the model gone on, it might have rejected the call or closed the quotation.
            self._settle(self._doubt, is_meant=ending is CodeEnding.LEFT_OPEN or not (ending or cut_short))
        self._spaces.clear()
        return self._events

    def _holds_half_a_tag(self) -> bool:
        if self._doubt and self._doubt.cause is not Cause.NO_NAME:
            return False
        if self._call or self._state in _AFTER_MARKUP:
            return True
        return self._state not in _REASONING and bool(self._compiled.find_tag(self._held))

    def _on_text(self, text: str) -> None:
        self._last_text = text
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

    def _on_token(self, lexeme: Lexeme) -> bool:
        if self._call:
            return self._on_call_token(self._call, lexeme)
        if lexeme.token is Token.ANYTHING:
            self._resume_prose()
            return True
        if self._is_text(lexeme):
            return False
        if lexeme.token in CALL_OPENERS:
            return self._start_call(lexeme)
        self._on_markup(lexeme)
        return True

    def _is_text(self, lexeme: Lexeme) -> bool:
        """Whether markup in the reasoning or the answer is only spelled, quoted, mentioned or the end of a word."""
        if self._last_text[-1:] in _WORD_CHARACTERS and lexeme.text[:1] in _WORD_CHARACTERS:
            return True
        if self._state is not State.ANSWER:
            return self._reasoning_is_marked and self._state is State.REASONING and self._is_spelled(lexeme)
        prose = self._prose
        self._settle_quotation(prose.read_all())
        self._separator = lexeme.groups.get("padding", "")
        if lexeme.token is Token.OPEN_CALL:
            return False
        if lexeme.token in (Token.STRAY_TAG, Token.TRAILING_TAG):
            is_word = lexeme.token is Token.STRAY_TAG and self._stands_as_a_word()
            return prose.in_code or prose.mentions_tags or is_word
        if lexeme.token is Token.CLOSE_MESSAGE:
            return prose.in_code and not self._is_real(lexeme)
        return prose.in_code and lexeme.token is Token.LATE_CLOSE_REASONING

    def _stands_as_a_word(self) -> bool:
        return self._state is State.ANSWER and self._prose.leads_to_mention and not self._separator

    def _on_markup(self, lexeme: Lexeme) -> None:
        token = lexeme.token
        if token is Token.SPACE:
            self._spaces.append(lexeme.text)
        else:
            self._spaces.clear()
        if self._doubt:
            self._doubt.add_text(lexeme.text)
            if token is Token.CLOSE_REASONING and self._state is State.AFTER_DRAFT:
                self._settle(self._doubt, is_meant=True)
        if self._control_tokens and token is Token.OPEN_REASONING and self._state is State.ANSWER_START:
            self._reasoning_is_marked = self._is_real(lexeme)
        self._enter(TRANSITIONS[self._state][token])

    def _resume_prose(self) -> None:
        """Leaves a state that has no text of its own."""
        if self._doubt and self._state is State.AFTER_DRAFT:
            self._settle(self._doubt, is_meant=False)
        elif self._state in _AFTER_MARKUP and not self._prose.is_empty:
            spaces = "".join(self._spaces)
            self._prose.add(spaces)
            if parting := spaces or self._separator:
                self._emit(Text(parting))
        self._spaces.clear()
        self._enter(TRANSITIONS[self._state][Token.ANYTHING])

    def _start_call(self, opener: Lexeme) -> bool:
        callee = self._toolbox.find(opener.groups)
        call = CallReader(self._compiled, opener, callee)
        is_bare = call.lacks_block and self._state not in _IN_BLOCK
        if callee and not callee.schema.tool and (is_bare or self._stands_as_a_word()):
            if Token.ANYTHING in TRANSITIONS[self._state]:
                self._resume_prose()
            return False
        if is_bare:
            call.repairs.add("missing_block")
        if self._state in _REASONING:
            call.repairs.add("call_in_reasoning")
        self._doubt = self._doubt or self._find_doubt(call)
        if self._doubt:
            self._doubt.begin_call(opener.text)
        self._call = call
        self._call_is_marked = self._is_real(opener)
        self._spaces.clear()
        self._emit(*call.first_events())
        return self._go_on_in(call)

    def _find_doubt(self, call: CallReader) -> Doubt | None:
        if self._state in _REASONING:
            return Doubt(Cause.IN_REASONING)
        if self._prose.in_code:
            return Doubt(Cause.IN_CODE)
        return None if call.callee else Doubt(Cause.NO_NAME)

    def _on_call_token(self, call: CallReader, lexeme: Lexeme) -> bool:
        if call.state in VALUES and self._is_part_of_value(call, lexeme):
            return False
        if self._doubt and call.proves_a_fragment(lexeme):
            return self._give_up_call(self._doubt)
        arguments = call.read_token(lexeme)
        if arguments is None:
            return False
        if arguments:
            self._emit(Arguments(arguments))
        if not self._go_on_in(call):
            return False
        if self._doubt:
            self._doubt.add_text(lexeme.text)
        return True

    def _is_part_of_value(self, call: CallReader, lexeme: Lexeme) -> bool:
        if call.state is State.CALL_IN_VALUE:
            # An example has closing tags of its own, which only a real control token tells from the call's.
            return lexeme.token is Token.LAST_CLOSER and not self._is_real(lexeme)
        return self._call_is_marked and self._is_spelled(lexeme)

    def _go_on_in(self, call: CallReader) -> bool:
        if call.state is State.CALL_OVER:
            return self._end_call(call)
        self._lexicon = self._compiled[call.state]
        return True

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

    def _end_call(self, call: CallReader) -> bool:
        """False if it turns out to name no tool."""
        closed = call.close()
        if closed.arguments:
            self._emit(Arguments(closed.arguments))
        doubt = self._doubt
        if call.callee:
            self._emit(call.callee.end(closed.repairs))
        elif doubt:
            events = open_envelope(doubt.take_call_events(), closed.repairs, self._toolbox)
            if not events:
                return self._give_up_call(doubt)
            self._emit(*events)
            if doubt.cause is Cause.NO_NAME:
                self._settle(doubt, is_meant=True)
        self._call = None
        self._enter(State.AFTER_DRAFT if self._state in _REASONING else State.BETWEEN_CALLS)
        if closed.prose:
            self._separator = self._separator or " "
            self._resume_prose()
            self._on_text(closed.prose)
        return True

    def _give_up_call(self, doubt: Doubt) -> bool:
        """The open call is text. Its body is scanned again, since the reasoning or the code may end in it."""
        self._to_rescan = doubt.take_call_body()
        self._call = None
        self._settle(doubt, is_meant=False)
        self._enter(State.REASONING if self._state in _REASONING else State.ANSWER)
        return False

    def _settle_quotation(self, ending: CodeEnding | None) -> None:
        if ending and self._doubt:
            self._settle(self._doubt, is_meant=ending is CodeEnding.LEFT_OPEN)

    def _settle(self, doubt: Doubt, is_meant: bool) -> None:
        self._doubt = None
        if is_meant:
            self._emit(*doubt.joined_events())
        elif doubt.cause is Cause.IN_REASONING:
            self._emit(Reasoning(doubt.text))
        else:
            self._prose.mentions_tags = True
            self._emit(Text(doubt.text))

    def _enter(self, state: State) -> None:
        self._state = state
        self._last_text = ""
        self._lexicon = self._compiled[state]

    def _emit(self, *events: Event) -> None:
        (self._doubt.events if self._doubt else self._events).extend(events)
