"""JSON as clients write it and as the checkpoints spell it."""

import json
import re
from typing import Any

import msgspec
import numpy

from seekgate_rewriters.errors import BadRequestError, TooLargeError

MAX_DEPTH = 200
# Decoding holds the interpreter's lock, so the number of values bounds how long one request can pause the others.
MAX_VALUES = 2_000_000
# A body's parts are only skipped over at first. Each is then built in one step, which costs far more for each value.
MAX_VALUES_IN_PART = 150_000
_COUNTED_AT_ONCE = 1 << 18

TOO_DEEP = f"JSON is nested more than {MAX_DEPTH} levels deep"
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_ESCAPE = re.compile(r"\\\\|\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|(\\u[dD][89a-fA-F]\w\w)")
_SPELLING = json.JSONEncoder(ensure_ascii=False, check_circular=False)


def dumps(value: Any) -> str:
    """`value` with the separators and float spelling of the checkpoints' encoders."""
    try:
        text = _SPELLING.encode(value)
    except RecursionError:
        raise BadRequestError(TOO_DEEP) from None
    if _is_too_deep(value, text):
        raise BadRequestError(TOO_DEEP)
    return text


def read_object(text: str) -> dict[str, Any] | None:
    """The object that `text` holds, even when it was encoded twice; None if it holds anything else."""
    try:
        value = _loads(text)
        if isinstance(value, str):
            value = _loads(value)
    except ValueError, RecursionError:
        return None
    return value if isinstance(value, dict) and not _is_too_deep(value, text) else None


def is_json(text: str) -> bool:
    try:
        msgspec.json.decode(text)
    except msgspec.DecodeError, RecursionError:
        return False
    return True


def read_body[T](decoder: msgspec.json.Decoder[T], body: bytes) -> T:
    """Decodes a whole request. Its `Raw` parts are left for `read_part`."""
    if len(body) > MAX_VALUES and _count_values(body) > MAX_VALUES:
        raise TooLargeError(f"the request holds more than {MAX_VALUES} commas and opening brackets")
    try:
        try:
            return _decode(decoder, body)
        except msgspec.DecodeError:
            text = body.decode(json.detect_encoding(body))
            return _decode(decoder, _mend_surrogates(text).encode())
    except (msgspec.DecodeError, UnicodeError) as error:
        raise BadRequestError(f"the request is not valid JSON: {error}") from None


def read_part[T](decoder: msgspec.json.Decoder[T], data: bytes) -> T:
    """Decodes a part of a body that `read_body` has accepted."""
    if len(data) > MAX_VALUES_IN_PART and _has_too_many_values(data):
        raise TooLargeError(f"this part of the request holds more than {MAX_VALUES_IN_PART} JSON values")
    try:
        return _decode(decoder, data)
    except msgspec.DecodeError, UnicodeError:
        # `read_body` has checked everything else.
        raise BadRequestError("the text is not valid UTF-8") from None


def read_field[T](decoder: msgspec.json.Decoder[T], data: msgspec.Raw, field: str) -> T:
    """As `read_part`, with errors that name `field`."""
    try:
        return read_part(decoder, bytes(data))
    except BadRequestError as error:
        raise error.inside(field) from None


def _count_values(data: bytes) -> int:
    """At least the number of values, since commas and brackets in strings count too."""
    # On a large body this is ten times as quick as `bytes.count`.
    array = numpy.frombuffer(data, numpy.uint8)
    count = 0
    for start in range(0, len(data), _COUNTED_AT_ONCE):
        end = start + _COUNTED_AT_ONCE
        for byte in b",[{":
            # Searching is quicker still, and an image's base64 holds none of JSON's punctuation.
            if data.find(byte, start, end) >= 0:
                count += int(numpy.count_nonzero(array[start:end] == byte))
    return count


def _has_too_many_values(data: bytes) -> bool:
    if _count_values(data) <= MAX_VALUES_IN_PART:
        return False
    unescaped = data.replace(b"\\\\", b"").replace(b'\\"', b"")
    # A member has at most four quotes, so more of them settle it without splitting.
    if unescaped.count(b'"') > 4 * MAX_VALUES_IN_PART:
        return True
    outside_strings = unescaped.split(b'"')[::2]
    return _count_values(b"".join(outside_strings)) > MAX_VALUES_IN_PART


def _decode[T](decoder: msgspec.json.Decoder[T], data: bytes) -> T:
    try:
        return decoder.decode(data)
    except msgspec.ValidationError as error:
        raise _name_the_field(error, "") from None
    except RecursionError:
        raise BadRequestError(TOO_DEEP) from None


def convert(value: Any, shape: Any, field: str) -> Any:
    """Validates a value that had to be decoded without a type."""
    try:
        return msgspec.convert(value, shape)
    except msgspec.ValidationError as error:
        raise _name_the_field(error, field) from None


def _loads(text: str) -> Any:
    try:
        return msgspec.json.decode(text)
    except msgspec.DecodeError, UnicodeError:
        # The checkpoints' encoders also take NaN, infinities and half a surrogate pair.
        return json.loads(_mend_surrogates(text))


def _name_the_field(error: msgspec.ValidationError, field: str) -> BadRequestError:
    reason, _, path = str(error).partition(" - at `")
    path = field + path.rpartition("$")[2].rstrip("`")
    if missing := re.fullmatch("Object missing required field `(.+)`", reason):
        reason = "this field is required"
        path = f"{path}.{missing[1]}"
    return BadRequestError(reason[:300], path.lstrip(".") or None)


def _mend_surrogates(text: str) -> str:
    """A JavaScript client that cuts a string can leave half a surrogate pair, which no tokenizer takes."""
    if not _SURROGATE.search(text):
        return text
    return _ESCAPE.sub(lambda escape: "\ufffd" if escape[1] else escape[0], text)


def _is_too_deep(value: Any, text: str) -> bool:
    if not isinstance(value, dict | list) or text.count("{") + text.count("[") <= MAX_DEPTH:
        return False
    level = [value]
    for _ in range(MAX_DEPTH):
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, dict | list)
        ]
        if not level:
            return False
    return True
