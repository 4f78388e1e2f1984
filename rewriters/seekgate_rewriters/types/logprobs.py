"""Log probabilities as JSON, in the one shape that the APIs have for them.

They are written as they arrive. A long reply holds millions of values, too many to write in one step at its end.
"""

from collections.abc import Iterable

import msgspec

from seekgate_rewriters.types.events import Logprob


class _Entry(msgspec.Struct, gc=False, omit_defaults=True):
    token: str
    logprob: float
    bytes: list[int]
    top_logprobs: list[_Entry] | None = None


_encode = msgspec.json.Encoder().encode


def encode_logprobs(logprobs: Iterable[Logprob]) -> bytes:
    """The inside of a JSON array."""
    entries = [_entry(token, [_entry(other) for other in token.alternatives]) for token in logprobs]
    return _encode(entries)[1:-1]


def logprob_array(runs: Iterable[bytes]) -> msgspec.Raw:
    """Results of `encode_logprobs`, as one JSON array."""
    return msgspec.Raw(b"[%b]" % b",".join(runs))


def _entry(token: Logprob, alternatives: list[_Entry] | None = None) -> _Entry:
    return _Entry(token.token, token.logprob, list(token.utf8 or token.token.encode()), alternatives)
