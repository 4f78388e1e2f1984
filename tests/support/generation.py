"""What an engine makes of a scripted text: tokens, cut short by a stop string or a length limit."""

import itertools
import re
from dataclasses import dataclass, replace

from tokenizers.decoders import DecodeStream

CHOSEN_LOGPROB = -0.25

# A byte-level vocabulary spells a printable byte as itself, and the others as the characters from U+0100 up.
_PRINTABLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
_UNPRINTABLE = [byte for byte in range(256) if byte not in _PRINTABLE]
_BYTE_OF = {chr(byte): byte for byte in _PRINTABLE} | {chr(256 + at): byte for at, byte in enumerate(_UNPRINTABLE)}


@dataclass(frozen=True)
class Token:
    text: str
    alternatives: tuple = ()
    logprob: float = CHOSEN_LOGPROB
    id: int = 0
    alternative_ids: tuple = ()  # on a route that returns ids, the others are the digits from 1 up
    partial: bytes | None = None  # its bytes, if they are no whole characters


@dataclass(frozen=True)
class Generation:
    tokens: list[Token]
    finish: str
    matched_stop: str | int | None = None

    @property
    def text(self):
        return "".join(token.text for token in self.tokens)

    def groups(self, cuts):
        """The tokens of each stream event, on a route that returns ids."""
        return [self.tokens] if cuts == "whole" else [[token] for token in self.tokens]

    def pieces(self, cuts):
        """Yields the text of each stream event, with the tokens that it reports."""
        if cuts == "whole":
            yield self.text, self.tokens
            return
        for token in self.tokens:
            *starts, last = token.text if cuts == "characters" and token.text else [token.text]
            yield from ((start, []) for start in starts)
            yield last, [token]


def generate(text, tokenizer, end_token, kind, request, limit):
    ids = tokenizer.encode(text, add_special_tokens=False).ids
    added = tokenizer.get_added_tokens_decoder()
    decoder = DecodeStream(skip_special_tokens=False)
    count = 0 if request.logprobs is None else max(request.logprobs, kind.least_alternatives)
    others = [(rank, -1.0 - rank) for rank in range(1, count)]
    other_texts = [(f"other{rank}", logprob) for rank, logprob in others]
    other_ids = [(tokenizer.token_to_id(str(rank)), logprob) for rank, logprob in others]

    def token(token_id, text):
        if not count:
            return Token(text, id=token_id, partial=_partial_bytes(tokenizer, token_id, request))
        return Token(
            text,
            ((text, CHOSEN_LOGPROB), *other_texts),
            id=token_id,
            alternative_ids=((token_id, CHOSEN_LOGPROB), *other_ids),
            partial=_partial_bytes(tokenizer, token_id, request),
        )

    tokens = []
    for token_id in ids[:limit]:
        if token_id in (request.stop_token_ids or ()):
            return Generation([*tokens, token(token_id, "")], "stop", token_id)
        piece = decoder.step(tokenizer, token_id) or ""
        tokens.append(token(token_id, "" if token_id in added and kind.drops(added[token_id], request) else piece))
    if len(ids) >= limit:
        return _stopped(Generation(tokens, "length"), request.stop)
    end_id = tokenizer.token_to_id(end_token)
    tokens.append(token(end_id, end_token if kind.shows_eos and not request.skip_special_tokens else ""))
    return _stopped(Generation(tokens, "stop", end_id if kind.reports_eos_as_stop else None), request.stop)


def _partial_bytes(tokenizer, token_id, request):
    if request.logprobs is None or "\ufffd" not in tokenizer.decode([token_id]):
        return None
    return bytes(_BYTE_OF[character] for character in tokenizer.id_to_token(token_id))


def _stopped(generation, stop):
    text = generation.text
    matches = [(text.find(string), string) for string in ([stop] if isinstance(stop, str) else stop or [])]
    start, string = min((match for match in matches if match[0] >= 0), default=(None, None))
    if string is None:
        return generation
    offsets = itertools.accumulate((len(token.text) for token in generation.tokens), initial=0)
    tokens = [
        replace(token, text=token.text[: max(0, start - offset)])
        for token, offset in zip(generation.tokens, offsets, strict=False)
        if offset < start + len(string)
    ]
    return Generation(tokens, "stop", string)


def only_instance(schema):
    """A list with the one value that a schema allows, or an empty list if the model has a choice."""
    match schema:
        case {"const": value} | {"enum": [value]}:
            return [value]
        case {"properties": dict(properties)} if properties and all(map(only_instance, properties.values())):
            return [{name: only_instance(member)[0] for name, member in properties.items()}]
    return []


def only_text(grammar):
    """The one text that a grammar allows, or None if the model has a choice."""
    match grammar:
        case {"structural_tag": {"type": "const_string", "value": text}}:
            return text
        case {"gbnf": rules} if literal := re.fullmatch(r'root ::= "(\w+)"', rules):
            return literal[1]
    return None
