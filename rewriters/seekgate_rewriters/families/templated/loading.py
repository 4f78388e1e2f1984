"""Builds the renderer for a template: finds its grammar, learns what it needs, and proves that turns can be cut."""

from collections.abc import Mapping
from dataclasses import replace

from seekgate_rewriters.errors import SetupError
from seekgate_rewriters.families.dialect import OutputDialect
from seekgate_rewriters.families.templated import probing
from seekgate_rewriters.families.templated.control_tokens import ControlTokens
from seekgate_rewriters.families.templated.detection import detect_grammar
from seekgate_rewriters.families.templated.files import TemplateFiles
from seekgate_rewriters.families.templated.proof import turns_match_whole
from seekgate_rewriters.families.templated.renderer import TemplateRenderer
from seekgate_rewriters.families.templated.rules import Grammar
from seekgate_rewriters.families.templated.sandbox import Program
from seekgate_rewriters.families.templated.turns import TurnCutter
from seekgate_rewriters.types.marker import ControlVocabulary

_RESERVED_VARIABLES = {"messages", "tools", "documents", "add_generation_prompt"}


def build_renderer(
    files: TemplateFiles, vocabulary: ControlVocabulary, grammars: Mapping[str, Grammar], output_grammar: str
) -> TemplateRenderer:
    renderer = _plain_renderer(files, vocabulary, grammars["none"])
    detected = detect_grammar(renderer, grammars)
    name = (detected or "none") if output_grammar == "auto" else output_grammar
    # What a template needs follows from its own family, whichever markup the model is said to write.
    rules = replace(grammars[detected or name].rules, tools_section_from=grammars[name].rules.tools_section_from)
    if name != "none" and not (renderer.lists_tools or rules.tools_section_from):
        if output_grammar != "auto":
            raise SetupError(f"the chat template lists no tools, so the model cannot be asked to write {name} calls")
        name = "none"

    dialect = _with_end_tokens(grammars[name].dialect, files, vocabulary)
    whole = probing.fitted(replace(renderer, dialect=dialect, rules=rules, steps=rules.steps))
    if rules.tools_section_from and not whole.lists_tools:
        whole = replace(whole, namespace_separator=rules.tools_section_from.namespace_separator)
    # Looking for cues costs every request, and most templates have none.
    for cues in ([], whole.program.searched_texts):
        by_turns = replace(whole, turns=TurnCutter(whole, cues))
        if turns_match_whole(by_turns, whole, vocabulary):
            return by_turns
    return whole


def _plain_renderer(files: TemplateFiles, vocabulary: ControlVocabulary, grammar: Grammar) -> TemplateRenderer:
    """One that changes no conversation, for probing."""
    program = Program(files.source)
    renderer = TemplateRenderer(
        program=program,
        control_tokens=ControlTokens(vocabulary.tokens, program.literals),
        named_tokens=dict(files.named_tokens),
        variables=frozenset(program.free_names - _RESERVED_VARIABLES),
        strip_before=vocabulary.strip_before,
        dialect=_with_end_tokens(grammar.dialect, files, vocabulary),
        rules=grammar.rules,
        late_system="nowhere",
    )
    renderer = replace(renderer, lists_tools=probing.lists_tools(renderer))
    return replace(renderer, call_shape=probing.call_shape(renderer))


def _with_end_tokens(dialect: OutputDialect, files: TemplateFiles, vocabulary: ControlVocabulary) -> OutputDialect:
    known = [token for token in dialect.end_tokens if token in vocabulary.tokens]
    return replace(dialect, end_tokens=tuple(dict.fromkeys([*known, *files.end_tokens])) or dialect.end_tokens)
