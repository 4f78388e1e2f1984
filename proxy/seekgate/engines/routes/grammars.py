"""The spellings of a constraint that several engines share."""

import re

import msgspec

from seekgate.engines.routes.route import Fields
from seekgate_rewriters.types.constraint import CallGrammar, Choice, JsonSchema

_NEEDS_ESCAPE = re.compile(r'["\\\x00-\x1f]')


def response_format(constraint: JsonSchema | CallGrammar) -> Fields:
    """OpenAI's field, which the engines that use xgrammar also take a structural tag in."""
    if isinstance(constraint, CallGrammar):
        return {"response_format": msgspec.Raw(constraint.structural_tag)}
    if constraint.json is None:
        return {"response_format": {"type": "json_object"}}
    named = {"name": "answer", "schema": msgspec.Raw(constraint.json)}
    return {"response_format": {"type": "json_schema", "json_schema": named}}


def choice_grammar(choice: Choice) -> str:
    """In the notation that xgrammar's EBNF and llama.cpp's GBNF have in common."""
    literals = [_NEEDS_ESCAPE.sub(lambda found: f"\\u{ord(found[0]):04x}", option) for option in choice.options]
    return "root ::= " + " | ".join([f'"{literal}"' for literal in literals])
