"""What an engine makes of a scripted text: tokens, cut short by a stop string or a length limit."""

import itertools
from dataclasses import dataclass, replace

from tokenizers.decoders import DecodeStream

CHOSEN_LOGPROB = -0.25


@dataclass(frozen=True)
class Token:
    text: str
    alternatives: tuple = ()
    logprob: float = CHOSEN_LOGPROB


@dataclass(frozen=True)
class Generation:
    tokens: list[Token]
    finish: str
    matched_stop: str | int | None = None

    @property
    def text(self):
        return "".join(token.text for token in self.tokens)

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
    added, decoder = tokenizer.get_added_tokens_decoder(), DecodeStream(skip_special_tokens=False)
    texts = []
    for token_id in ids[:limit]:
        piece = decoder.step(tokenizer, token_id) or ""
        texts.append("" if token_id in added and kind.drops(added[token_id], request) else piece)
    finish, matched = "length", None
    if len(ids) < limit:
        texts.append(end_token if kind.shows_eos and not request.skip_special_tokens else "")
        finish, matched = "stop", tokenizer.token_to_id(end_token) if kind.reports_eos_as_stop else None
    alternatives = 0 if request.logprobs is None else max(request.logprobs, kind.least_alternatives)
    tokens = [Token(text, _alternatives(text, alternatives)) for text in texts]
    return _stopped(Generation(tokens, finish, matched), request.stop)


def _alternatives(text, count):
    if not count:
        return ()
    return ((text, CHOSEN_LOGPROB), *((f"other{rank}", -1.0 - rank) for rank in range(1, count)))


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
