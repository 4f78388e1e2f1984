"""A strict tool: the grammar for its arguments, and the check of them."""

import json
import sys
from collections.abc import Sequence, Set
from functools import cached_property

from seekgate_rewriters import jsontext
from seekgate_rewriters.cache import Cache
from seekgate_rewriters.constraints.drafts import modernise
from seekgate_rewriters.constraints.gbnf import write_gbnf
from seekgate_rewriters.constraints.markup import JsonArguments, TaggedArguments
from seekgate_rewriters.constraints.members import separate
from seekgate_rewriters.constraints.schema import NoGrammarError, Schema, SchemaReader, properties_of
from seekgate_rewriters.constraints.structural_tag import write_structural_tag
from seekgate_rewriters.constraints.validator import MAX_PATTERN_BYTES, Validator
from seekgate_rewriters.errors import BadRequestError
from seekgate_rewriters.types.constraint import CallGrammar, Constraint, JsonSchema
from seekgate_rewriters.types.conversation import Tool

MAX_DEFINITION = 200_000
# These bound the memory that one request's validators hold.
MAX_DEFINITIONS_IN_ALL = 2_000_000
MAX_PATTERNS_IN_ALL = 500
# Writing a grammar may take this many times the work of copying the tool's definition, up to about 50 ms.
_WORK_PER_CHARACTER = 60
_MAX_WORK = 600_000
_VALIDATOR_BYTES_PER_CHARACTER = 40

# An agent sends the same tools with every turn.
_cache = Cache(64 << 20)


class StrictTool:
    """A tool whose schema is enforced on calls in one dialect's markup. A schema that cannot be is a bad request."""

    def __init__(self, tool: Tool, markup: JsonArguments | TaggedArguments | None, close_call: str) -> None:
        self.name = tool.name
        self.namespace = tool.namespace
        self._definition = tool.definition
        self._markup = markup
        self._close_call = close_call
        self.validator: Validator = _cache.find(Validator, [tool.definition])[0] or self._compile_validator()

    def accepts(self, arguments: str) -> bool:
        value = jsontext.read_object(arguments)
        return value is not None and self.validator.accepts(value)

    @cached_property
    def constraint(self) -> Constraint | None:
        """What holds the output after `open_call(name)`. None if the arguments can only be checked."""
        if isinstance(self._markup, TaggedArguments):
            return self._cached_grammar(self._markup)
        schema = self._read_schema()
        if self._markup is None or not schema:
            return None
        return JsonSchema(jsontext.dumps({"type": "object"} | schema))

    def _read_schema(self) -> Schema:
        schema = json.loads(self._definition).get("parameters") or {}
        if not isinstance(schema, dict):
            raise self._refusal("has parameters that are not an object")
        modernise(schema)
        return schema

    def _compile_validator(self) -> Validator:
        if len(self._definition) > MAX_DEFINITION:
            raise self._refusal(f"has a definition of over {MAX_DEFINITION} characters")
        try:
            validator = Validator(self._read_schema())
        except ValueError as error:
            reason = str(error).partition("\n")[0][:200]
            raise self._refusal(f"has a schema that is invalid or too large: {reason}") from None
        size = _VALIDATOR_BYTES_PER_CHARACTER * len(self._definition) + MAX_PATTERN_BYTES * validator.pattern_count
        _cache.store(Validator, self._definition, validator, size)
        return validator

    def _cached_grammar(self, markup: TaggedArguments) -> CallGrammar | None:
        scope = (markup, self._close_call)
        grammar: CallGrammar | None = _cache.find(scope, [self._definition])[0]
        if grammar is None:
            try:
                grammar = self._write_grammar(markup)
            except NoGrammarError:
                return None
            size = sum(map(sys.getsizeof, (self._definition, grammar.structural_tag, grammar.gbnf)))
            _cache.store(scope, self._definition, grammar, size)
        return grammar

    def _write_grammar(self, markup: TaggedArguments) -> CallGrammar:
        schema = self._read_schema()
        reader = SchemaReader(schema, max_work=min(_WORK_PER_CHARACTER * len(self._definition), _MAX_WORK))
        objects = [form for form in reader.forms(schema) if form.type == "object"]
        properties = properties_of(objects[0].schema) if len(objects) == 1 else None
        members = None if properties is None else separate(properties, markup.separator)
        if members is None:
            raise NoGrammarError
        return CallGrammar(
            structural_tag=write_structural_tag(members, reader, markup, self._close_call),
            gbnf=write_gbnf(members, reader, markup, self._close_call),
        )

    def _refusal(self, fault: str) -> BadRequestError:
        return BadRequestError(f"the strict tool {self.name[:100]!r} {fault}", "tools")


def uncompiled_size(tools: Sequence[Tool]) -> int:
    """The characters of the strict definitions that are not in the cache, by which compiling takes time."""
    definitions = [tool.definition for tool in tools if tool.strict]
    if not definitions:
        return 0
    validators = _cache.find(Validator, definitions)
    return sum([len(text) for text, validator in zip(definitions, validators, strict=True) if validator is None])


def compile_strict_tools(
    tools: Set[Tool], markup: JsonArguments | TaggedArguments | None, close_call: str
) -> dict[Tool, StrictTool]:
    if sum([len(tool.definition) for tool in tools]) > MAX_DEFINITIONS_IN_ALL:
        raise BadRequestError(f"the strict tools add up to over {MAX_DEFINITIONS_IN_ALL} characters", "tools")
    compiled: dict[Tool, StrictTool] = {}
    pattern_count = 0
    for tool in tools:
        compiled[tool] = StrictTool(tool, markup, close_call)
        pattern_count += compiled[tool].validator.pattern_count
        if pattern_count > MAX_PATTERNS_IN_ALL:
            raise BadRequestError(f"the strict tools have over {MAX_PATTERNS_IN_ALL} patterns and lookarounds", "tools")
    return compiled
