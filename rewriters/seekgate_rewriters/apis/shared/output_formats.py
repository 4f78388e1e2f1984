"""The fields that hold the answer to a form: an API's own output format, and the engines' constraints."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Raw

from seekgate_rewriters import jsontext
from seekgate_rewriters.errors import BadRequestError
from seekgate_rewriters.types.constraint import Choice, Constraint, JsonSchema, Regex
from seekgate_rewriters.types.conversation import OutputSchema

NULL = Raw(b"null")

_Pattern = Annotated[str, Meta(min_length=1, max_length=65_536)]
_Options = Annotated[list[Annotated[str, Meta(min_length=1)]], Meta(min_length=1, max_length=10_000)]
_SCHEMA = msgspec.json.Decoder(dict[str, Any] | None)
_SCHEMA_OR_ITS_TEXT = msgspec.json.Decoder(dict[str, Any] | str | None)


class OutputFormat(msgspec.Struct):
    """An API's own way to ask for JSON."""

    type: Literal["text", "json_object", "json_schema"]
    schema: Raw = NULL
    description: str | None = None

    def read(self, field: str) -> OutputSchema | None:
        if self.type != "json_schema":
            return OutputSchema(None) if self.type == "json_object" else None
        schema = jsontext.read_field(_SCHEMA, self.schema, f"{field}.schema")
        if schema is None:
            raise BadRequestError("a JSON schema is required", f"{field}.schema")
        return OutputSchema(jsontext.dumps(schema), self.description or "")


class StructuredOutputs(msgspec.Struct):
    """vLLM's field for constraints."""

    json: Raw = NULL
    json_object: bool | None = None
    regex: _Pattern | None = None
    choice: _Options | None = None
    grammar: str | None = None
    structural_tag: str | None = None


class ConstraintFields(msgspec.Struct, kw_only=True):
    """vLLM's constraints, under their present name and their older ones."""

    structured_outputs: StructuredOutputs | None = None
    guided_json: Raw = NULL
    guided_regex: _Pattern | None = None
    guided_choice: _Options | None = None

    def constraint(self, schema: OutputSchema | None) -> Constraint | None:
        """`schema` is the API's own output format, which rules out any other."""
        if self.guided_json is NULL and not (self.structured_outputs or self.guided_regex or self.guided_choice):
            return None
        given = {
            "guided_json": _read_schema(self.guided_json, "guided_json"),
            "guided_regex": Regex(self.guided_regex) if self.guided_regex else None,
            "guided_choice": Choice(tuple(self.guided_choice)) if self.guided_choice else None,
        }
        if self.structured_outputs:
            given |= _read_structured_outputs(self.structured_outputs)
        fields = [field for field in given if given[field]]
        if not fields:
            return None
        if schema or len(fields) > 1:
            raise BadRequestError("an answer can have only one output format or constraint", fields[-1])
        return given[fields[0]]


def _read_structured_outputs(outputs: StructuredOutputs) -> dict[str, Constraint | None]:
    if outputs.grammar or outputs.structural_tag:
        raise BadRequestError("grammars differ between engines; use json, regex or choice", "structured_outputs")
    return {
        "structured_outputs.json": _read_schema(outputs.json, "structured_outputs.json"),
        "structured_outputs.json_object": JsonSchema(None) if outputs.json_object else None,
        "structured_outputs.regex": Regex(outputs.regex) if outputs.regex else None,
        "structured_outputs.choice": Choice(tuple(outputs.choice)) if outputs.choice else None,
    }


def _read_schema(data: Raw, field: str) -> Constraint | None:
    given = None if data is NULL else jsontext.read_field(_SCHEMA_OR_ITS_TEXT, data, field)
    if given is None:
        return None
    if isinstance(given, str):
        given = jsontext.read_field(_SCHEMA, Raw(given), field) if jsontext.is_json(given) else None
    if given is None:
        raise BadRequestError("expected a JSON schema, as an object or as its text", field)
    return JsonSchema(jsontext.dumps(given))
