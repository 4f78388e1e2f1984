"""How a family describes its markup. Each pattern is a regular expression of bounded length; empty means none."""

from dataclasses import dataclass

GAP = r"\s{0,64}+"
NAME_LENGTH = "{1,514}"  # the longest namespace and name that a request may declare, and their separator
KEY_LENGTH = "{0,512}"
PLAIN_NAME = rf"(?P<name>[\w.:-]{NAME_LENGTH}+)"
IN_BLOCK = "(?(block)|(?!))"  # before a start that counts only after the block's opener
_QUOTE_MARKS = "\"'“”‘’＂「」"
QUOTE_MARK = f"[{_QUOTE_MARKS}]"


def attributes(group: str, known: str = "(?!)") -> str:
    """A tag's attributes. `name` may have any quotes or none, and is captured as `group`. Others may be `known`."""
    usual = rf'"(?P<{group}>[^"\n]{KEY_LENGTH})"'
    loose = rf"{QUOTE_MARK}?(?P<{group}>[^\s<>/{_QUOTE_MARKS}]{NAME_LENGTH}){QUOTE_MARK}?"
    unknown = r'[\w-]{1,32}+(?:="[^"<>\n]{0,200}+"|=[^\s<>/]{0,64}+)?'
    others = rf"(?:(?:\s{{1,8}}+|(?<=\"))(?!name)(?:{known}|{unknown})){{0,3}}"
    return rf"{others}\s{{1,8}}+name ?= ?(?:{usual}|{loose}){others}\s{{0,8}}+"


def self_closing(tag: str, known: str = "(?!)") -> str:
    """A parameter in one tag. An attribute that is not `known` might hold the value, so none is allowed."""
    value = rf'value="(?P<value>[^"]{KEY_LENGTH})"'
    return rf'<{tag} name="(?P<key>[^"\n]{NAME_LENGTH})"(?: (?:{known}|{value})){{0,2}} ?/>'


@dataclass(frozen=True, kw_only=True)
class ReasoningSyntax:
    """What stands around the reasoning, with the line feeds that belong to it."""

    start: str
    end: str
    answer_start: str = ""
    """Markup that the answer begins with."""
    message_end: str = ""
    """Where one message of a turn ends and another may begin."""


@dataclass(frozen=True, kw_only=True)
class ParameterSyntax:
    """The tags around each argument.

    A start captures `key`, and `string` if the model says whether the value is one. A damaged start captures `guess`
    as well, and counts only if the tool declares the key.
    """

    start: str
    end: str
    """Tags that a file could hold too, so they end a value only where the call's markup goes on from them."""
    padding: str = ""
    """The line feed between a value and its closing tag."""
    on_own_line: bool = True
    """If so, a start in the middle of a line of a value is text."""
    marked_start: str = ""
    marked_end: str = ""
    """Tags with a control token in them, which always count."""
    self_closing: str = ""
    """A start that ends its parameter. The value is empty, unless it is captured as `value`."""


@dataclass(frozen=True, kw_only=True)
class CallSyntax:
    """What stands around a call."""

    start: str
    """Up to the arguments. It captures `name`, or nothing before an envelope. An id is captured as `call_id`."""
    end: str
    usual: str
    """Every start, end and key as the model was trained to spell them. Any other spelling is a repair."""
    padding: str = ""
    """The line feeds that part the answer from the calls."""
    loose_start: str = ""
    """A damaged start that counts only outside calls, since inside one it could be an argument.

    It captures `name_and_key` if the name runs into the first key, and `whole` if the call ends with it.
    """
    bare_start: str = ""
    """A start that counts without its block only right after another call."""
    block_start: str = ""
    """What comes before `start`."""
    block_may_be_missing: bool = True
    """`start` alone is enough to know a call by, if its tool is declared."""
    block_end: str = ""
    parameters: ParameterSyntax | None = None
    """Without them, the arguments are an object."""
    raw_quote: str = ""
    """The text on each side of a string that has no escapes."""
    filler: str = ""
    """Markup inside a call that says nothing."""
    plain_start: str = ""
    """If a call can begin with a word: that word, or a beginning of it at the end of the text."""
    ends_with_turn: bool = False
    """The call's end is an end token, which engines remove."""


@dataclass(frozen=True, kw_only=True)
class Syntax:
    """All that the parser knows about one family."""

    reasoning: ReasoningSyntax
    calls: CallSyntax | None = None
    tag: str = "(?!)"
    """The beginning of any of the family's call tags."""
