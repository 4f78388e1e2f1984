"""A call's tagged arguments in GBNF, for llama.cpp. JSON is spaced only as the models were trained to space it."""

from typing import Any

from seekgate_rewriters import jsontext
from seekgate_rewriters.constraints.markup import TaggedArguments
from seekgate_rewriters.constraints.members import Member, separate
from seekgate_rewriters.constraints.schema import Form, NoGrammarError, Schema, SchemaReader, properties_of

# llama.cpp silently drops a grammar with an underscore in a rule's name.
_JSON_RULES = r"""
string ::= "\"" ([^"\\\x00-\x1F] | "\\" (["\\/bfnrt] | "u" [0-9a-fA-F]{4}))* "\""
integer ::= "-"? ("0" | [1-9] [0-9]{0,18})
number ::= integer ("." [0-9]{1,20})? ([eE] [-+]? [0-9]{1,3})?
boolean ::= "true" | "false"
null ::= "null"
array ::= "[" (value (", " value)*)? "]"
object ::= "{" (string ": " value (", " string ": " value)*)? "}"
value ::= string | number | boolean | null | array | object
"""
_ESCAPES = {ord('"'): r"\"", ord("\\"): r"\\"} | {code: rf"\x{code:02X}" for code in range(0x20)}


def write_gbnf(members: list[Member], reader: SchemaReader, markup: TaggedArguments, ending: str) -> str:
    """The members, then `ending`, and after that anything, so that the model can go on with its answer."""
    values = _JsonValues(reader)
    arguments = [_placed(member, _argument(member, values, markup)) for member in members]
    root = f"root ::= {' '.join([*arguments, _literal(ending)])} .*"
    return "\n".join([root, *values.rules(), *_raw_text_rules(markup.closer_start)]) + _JSON_RULES


class _JsonValues:
    """Writes expressions for JSON values. Each schema inside one gets a rule, so that it can refer to itself."""

    def __init__(self, reader: SchemaReader) -> None:
        self.reader = reader
        self._names: dict[int, str] = {}
        self._named: list[Any] = []

    def expression(self, form: Form) -> str:
        if form.values is not None:
            return _one_of([_literal(jsontext.dumps(value)) for value in form.values])
        if form.type == "object":
            return self._object(form.schema)
        if form.type == "array" and isinstance(form.schema.get("items"), dict) and "prefixItems" not in form.schema:
            item = self._rule_for(form.schema["items"])
            items = f'({item} (", " {item})*)'
            return f'"[" {items}{"" if form.schema.get("minItems") else "?"} "]"'
        return form.type

    def rules(self) -> list[str]:
        # Writing a rule can add schemas to the list.
        return [
            f"{self._names[id(schema)]} ::= {_one_of([self.expression(form) for form in self.reader.forms(schema)])}"
            for schema in self._named
        ]

    def _rule_for(self, schema: Any) -> str:
        self.reader.visit(depth=0)
        if id(schema) not in self._names:
            self._names[id(schema)] = f"schema-{len(self._named)}"
            self._named.append(schema)
        return self._names[id(schema)]

    def _object(self, schema: Schema) -> str:
        properties = properties_of(schema)
        if properties is None:
            return "object"
        pairs = [f"{_literal(jsontext.dumps(each.key) + ': ')} {self._rule_for(each.schema)}" for each in properties]
        members = separate(properties, ", ")
        if members is None:
            return f'"{{" ({_one_of(pairs)} (", " {_one_of(pairs)})*)? "}}"'
        return " ".join(['"{"', *map(_placed, members, pairs, strict=True), '"}"'])


def _argument(member: Member, values: _JsonValues, markup: TaggedArguments) -> str:
    string_opener = _literal(markup.string_opener.replace("{key}", member.property.key))
    json_opener = _literal(markup.json_opener.replace("{key}", member.property.key))
    spellings: list[str] = []
    for form in values.reader.forms(member.property.schema):
        if form.type != "string":
            spellings.append(f"{json_opener} {values.expression(form)} {_literal(markup.json_closer)}")
        elif form.values is None:
            spellings.append(f"{string_opener} raw-0 {_literal(markup.closer.removeprefix(markup.closer_start))}")
        else:
            options = _one_of([_literal(value) for value in form.values])
            spellings.append(f"{string_opener} {options} {_literal(markup.closer)}")
    return _one_of(spellings)


def _placed(member: Member, expression: str) -> str:
    placed = f"({_literal(member.before)} {expression} {_literal(member.after)})"
    return placed if member.property.is_required else f"{placed}?"


def _raw_text_rules(end: str) -> list[str]:
    """Any text up to and with the first `end`. Rule `raw-N` applies when the text so far ends in N characters of it."""
    characters = sorted(set(end))
    any_other = "[^" + "".join(rf"\U{ord(character):08X}" for character in characters) + "]"
    rules: list[str] = []
    for matched in range(len(end)):
        branches = [f"{any_other} raw-0"]
        for character in characters:
            text = end[:matched] + character
            now_matched = max(length for length in range(len(text) + 1) if text.endswith(end[:length]))
            branches.append(_literal(character) + ("" if text == end else f" raw-{now_matched}"))
        rules.append(f"raw-{matched} ::= {' | '.join(branches)}")
    return rules


def _literal(text: str) -> str:
    return f'"{text.translate(_ESCAPES)}"'


def _one_of(expressions: list[str]) -> str:
    if not expressions:
        raise NoGrammarError
    return f"({' | '.join(expressions)})"
