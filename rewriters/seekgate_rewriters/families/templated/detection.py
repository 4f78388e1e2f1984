"""Finds the output grammar that a template's model writes."""

from collections.abc import Mapping
from dataclasses import replace

from seekgate_rewriters import jsontext
from seekgate_rewriters.constraints.markup import JsonArguments
from seekgate_rewriters.families.dialect import OutputDialect
from seekgate_rewriters.families.templated.frame import common_start
from seekgate_rewriters.families.templated.probing import rendering
from seekgate_rewriters.families.templated.renderer import TemplateRenderer
from seekgate_rewriters.families.templated.rules import Grammar
from seekgate_rewriters.families.templated.stubs import ANSWER, ARGUMENTS, CALL, QUESTION, RESULT, SYSTEM, TOOL
from seekgate_rewriters.types.conversation import Conversation
from seekgate_rewriters.types.events import Arguments, CallEnd, CallStart


def detect_grammar(renderer: TemplateRenderer, grammars: Mapping[str, Grammar]) -> str | None:
    candidates = {name: grammar for name, grammar in grammars.items() if grammar.dialect.has_calls}
    if renderer.call_shape == "content":
        return _named_by_instructions(renderer, candidates)
    for name, grammar in candidates.items():
        call = _rendered_call(replace(renderer, steps=grammar.rules.steps), grammar.dialect)
        if _parses_back(grammar.dialect, call):
            return name
    return None


def _rendered_call(renderer: TemplateRenderer, dialect: OutputDialect) -> str:
    """From the last token that a turn with a call shares with an answer, up to the token that ends the turn."""
    tools = (TOOL,) if renderer.lists_tools else ()
    with_call = rendering(renderer, Conversation([QUESTION, CALL, RESULT], tools))
    with_answer = rendering(renderer, Conversation([QUESTION, ANSWER, QUESTION], tools))
    shared = common_start(with_call, with_answer)
    call = renderer.control_tokens.from_last_token(shared) + with_call.removeprefix(shared).partition(RESULT.text)[0]
    for token in (*renderer.dialect.end_tokens, *dialect.end_tokens):
        call = call.partition(token)[0]
    return call


def _parses_back(dialect: OutputDialect, call: str) -> bool:
    # Compiling a parser's patterns takes time and memory, so only a dialect whose markup is there is tried.
    if not any(token in call for token in dialect.preserved_tokens):
        return False
    parser = dialect.parser({TOOL.name: TOOL}, "content")
    events = [*parser.feed(call), *parser.finish(False)]
    names = [event.name for event in events if isinstance(event, CallStart)]
    outcomes = [event.outcome for event in events if isinstance(event, CallEnd)]
    arguments = "".join(event.text for event in events if isinstance(event, Arguments))
    return names == [TOOL.name] and outcomes == ["clean"] and jsontext.read_object(arguments) == ARGUMENTS


def _named_by_instructions(renderer: TemplateRenderer, grammars: Mapping[str, Grammar]) -> str | None:
    """SmolLM3's template leaves calls out of the history, but shows the model how one begins."""
    instructions = rendering(renderer, Conversation([SYSTEM, QUESTION], (TOOL,)))
    for name, grammar in grammars.items():
        dialect = grammar.dialect
        opener = "".join([*dialect.open_calls(), *dialect.open_call(None)]).strip('\n "')
        if isinstance(dialect.arguments, JsonArguments) and opener in instructions:
            return name
    return None
