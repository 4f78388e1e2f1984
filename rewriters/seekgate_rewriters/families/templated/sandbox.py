"""Jinja's sandbox, set up to print what transformers' does. Importing transformers would take seconds and 100 MB."""

import json
from datetime import datetime
from types import BuiltinMethodType
from typing import Any, ClassVar, NoReturn

import jinja2
from jinja2 import nodes
from jinja2.exceptions import SecurityError
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.runtime import Context, LoopContext, Macro
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.utils import Namespace

from seekgate_rewriters.errors import BadRequestError, SetupError

_DICT_ATTRIBUTES = frozenset(dir(dict))
_HARMLESS_ATTRIBUTES = {
    dict: {"get", "items"},
    str: {"startswith", "endswith", "strip", "lstrip", "rstrip", "split"},
    LoopContext: {"first", "last", "index", "index0", "previtem", "nextitem"},
}


class Program:
    """A compiled template."""

    def __init__(self, source: str) -> None:
        sandbox = _Sandbox(trim_blocks=True, lstrip_blocks=True, extensions=[_GenerationTag, loopcontrols])
        sandbox.filters["tojson"] = _to_json
        # The class `dict` would let a template change its inputs.
        sandbox.globals |= {"raise_exception": _raise_exception, "namespace": _Namespace, "dict": _make_dict}
        try:
            tree = sandbox.parse(source)
            constants = [node.value for node in tree.find_all(nodes.Const) if isinstance(node.value, str)]
            self.literals = {*constants, *(node.data for node in tree.find_all(nodes.TemplateData))}
            names = {node.name for node in tree.find_all(nodes.Name)}
            self.free_names = names - {*sandbox.globals, "strftime_now"}
            self.searched_texts = sorted(_searched_texts(tree))
            self._template = sandbox.from_string(tree)
        except jinja2.TemplateError as error:
            raise SetupError(f"cannot compile the chat template: {error}") from None
        reads_clock = "strftime_now" in names
        self._time_formats = sorted({text for text in constants if reads_clock and "%" in text})

    def run(self, variables: dict[str, Any], now: datetime) -> str:
        try:
            return self._template.render(variables, strftime_now=now.strftime)
        except Exception as error:  # a template is a program, and can raise anything
            raise BadRequestError(f"the model's chat template refused them: {error}", "messages") from None

    def printed_time(self, now: datetime) -> str:
        """Changes whenever the date or time that the template prints does."""
        return "".join([now.strftime(time_format) for time_format in self._time_formats])


def _searched_texts(tree: nodes.Template) -> set[str]:
    """The texts that the template looks for with `in`, as SmolLM3's does for `/no_think`."""
    tests = [node for node in tree.find_all(nodes.Compare) if node.ops[0].op in ("in", "notin")]
    return {str(test.expr.value) for test in tests if isinstance(test.expr, nodes.Const)}


class _Namespace(Namespace):
    """Refuses names that Python would act on. Its values are plain attributes, which are quicker to read."""

    __getattribute__ = object.__getattribute__
    __repr__ = object.__repr__

    def __init__(self, /, *mappings: Any, **values: Any) -> None:
        for name, value in dict(*mappings, **values).items():
            self[name] = value

    def __setitem__(self, name: str, value: Any) -> None:
        if name.startswith("_"):
            raise SecurityError(f"a namespace cannot hold {name!r}")
        self.__dict__[name] = value


class _Sandbox(ImmutableSandboxedEnvironment):
    """Spares the checks on what is always allowed, which would take half of a template's time."""

    def getattr(self, obj: Any, attribute: str) -> Any:
        kind = type(obj)
        if kind is dict and attribute not in _DICT_ATTRIBUTES:
            return obj[attribute] if attribute in obj else self.undefined(obj=obj, name=attribute)
        if kind is _Namespace and attribute in obj.__dict__:
            return obj.__dict__[attribute]
        if attribute in _HARMLESS_ATTRIBUTES.get(kind, ()):
            return getattr(obj, attribute)
        return super().getattr(obj, attribute)

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        # A template can hold a built-in method only if `getattr` has allowed it.
        if type(function) in (Macro, BuiltinMethodType) or function is _Namespace:
            # Jinja adds these for functions that read the template's variables.
            kwargs.pop("_loop_vars", None)
            kwargs.pop("_block_vars", None)
            return function(*args, **kwargs)
        return super().call(context, function, *args, **kwargs)


class _GenerationTag(Extension):
    """`{% generation %}` marks the model's own text for training, and prints what it holds."""

    tags: ClassVar[set[str]] = {"generation"}  # type: ignore[misc]

    def parse(self, parser: Parser) -> nodes.Node:
        line = next(parser.stream).lineno
        return nodes.Scope(parser.parse_statements(("name:endgeneration",), drop_needle=True), lineno=line)


def _to_json(
    value: Any,
    ensure_ascii: bool = False,
    indent: int | None = None,
    separators: tuple[str, str] | None = None,
    sort_keys: bool = False,
) -> str:
    """Jinja's own filter escapes HTML and sorts keys."""
    return json.dumps(value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys)


def _make_dict(*mappings: Any, **values: Any) -> dict[Any, Any]:
    return dict(*mappings, **values)


def _raise_exception(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)
