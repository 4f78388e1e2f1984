"""What an engine's grammar can hold the output to. Each engine route spells these in its own fields."""

import msgspec


class JsonSchema(msgspec.Struct, frozen=True):
    """JSON that fits a schema."""

    json: str | None
    """The schema, or None for any object."""


class Regex(msgspec.Struct, frozen=True):
    """Text that matches a pattern from end to end."""

    pattern: str


class Choice(msgspec.Struct, frozen=True):
    """Exactly one of some texts."""

    options: tuple[str, ...]


class CallGrammar(msgspec.Struct, frozen=True):
    """The rest of one call in a model's own markup, in each notation that an engine may need."""

    structural_tag: str
    """For xgrammar: the JSON of `{"type": "structural_tag", "format": ...}`."""
    gbnf: str
    """For llama.cpp."""


Constraint = JsonSchema | Regex | Choice | CallGrammar
