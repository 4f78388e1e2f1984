"""A call's tagged arguments as an xgrammar structural tag, for vLLM, SGLang and TensorRT-LLM.

It uses only the formats that xgrammar has had since 0.1.25. Its own styles for DSML differ from version to version,
and let other markup into a string.
"""

import re
from typing import Any

from seekgate_rewriters import jsontext
from seekgate_rewriters.constraints.markup import TaggedArguments
from seekgate_rewriters.constraints.members import Member
from seekgate_rewriters.constraints.schema import Form, NoGrammarError, Schema, SchemaReader

Format = dict[str, Any]

# A model that is denied the value it wants would otherwise write whitespace until its tokens run out.
_MAX_WHITESPACE = 8
# Any other pattern might match the closer, and would then swallow it and leave the rest of the call free.
_SAFE_PATTERN = re.compile(r"\^(?:[\w :/@,#{}+*?-]|\\[dw.+-]|\[(?:a-[f-z]|A-[F-Z]|[01]-9|\\[dw]|[\w .])+-?\])*+\$")


def write_structural_tag(members: list[Member], reader: SchemaReader, markup: TaggedArguments, ending: str) -> str:
    """The members, then `ending`, and after that anything, so that the model can go on with its answer."""
    arguments = [_member(member, reader, markup) for member in members]
    elements = [*arguments, _text(ending), {"type": "any_text"}]
    return jsontext.dumps({"type": "structural_tag", "format": _sequence(elements)})


def _member(member: Member, reader: SchemaReader, markup: TaggedArguments) -> Format:
    key = member.property.key
    string_opener = member.before + markup.string_opener.replace("{key}", key)
    json_opener = member.before + markup.json_opener.replace("{key}", key)
    spellings: list[Format] = []
    for form in reader.forms(member.property.schema):
        if form.type == "string":
            spellings.append(_string(form, string_opener, markup, member.after))
        else:
            schema = _standalone(form, reader)
            value = {"type": "json_schema", "json_schema": schema, "max_whitespace_cnt": _MAX_WHITESPACE}
            spellings.append(_sequence([_text(json_opener), value, _text(markup.json_closer + member.after)]))
    if not member.property.is_required:
        spellings.append(_text(""))
    return _one_of(spellings)


def _string(form: Form, opener: str, markup: TaggedArguments, after: str) -> Format:
    closer = markup.closer + after
    if form.values is not None:
        return _sequence([_text(opener), _one_of([_text(value) for value in form.values]), _text(closer)])
    pattern = form.schema.get("pattern", "")
    if _SAFE_PATTERN.fullmatch(pattern):
        return _sequence([_text(opener), {"type": "regex", "pattern": pattern[1:-1]}, _text(closer)])
    # With the whole closer as the tag's end, other markup would fit in the string.
    tag = {"type": "tag", "begin": opener, "content": {"type": "any_text"}, "end": markup.closer_start}
    return _sequence([tag, _text(closer.removeprefix(markup.closer_start))])


def _standalone(form: Form, reader: SchemaReader) -> Schema:
    """A schema for this form alone, with a copy of each definition that it refers to."""
    if form.values is not None:
        return {"enum": form.values}
    names: dict[str, str] = {}
    references: list[str] = []

    def copy(node: Any, depth: int) -> Any:
        if not isinstance(node, dict | list):
            return node
        reader.visit(depth)
        if isinstance(node, list):
            return [copy(item, depth + 1) for item in node]
        copied = {key: copy(value, depth + 1) for key, value in node.items() if key != "$defs"}
        if isinstance(reference := node.get("$ref"), str):
            if reference not in names:
                names[reference] = f"d{len(names)}"
                references.append(reference)
            copied["$ref"] = f"#/$defs/{names[reference]}"
        return copied

    schema: Schema = copy(form.schema | {"type": form.type}, 0)
    # Copying a definition can add references to the list.
    definitions = {names[reference]: copy(reader.resolve(reference), 0) for reference in references}
    return schema | {"$defs": definitions} if definitions else schema


def _text(value: str) -> Format:
    return {"type": "const_string", "value": value}


def _sequence(elements: list[Format]) -> Format:
    return {"type": "sequence", "elements": [element for element in elements if element != _text("")]}


def _one_of(elements: list[Format]) -> Format:
    if not elements:
        raise NoGrammarError
    return elements[0] if len(elements) == 1 else {"type": "or", "elements": elements}
