"""The requests that can be timed, each with the check of its reply."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Protocol

import msgspec

from benchmarks.answers import SHORT, Recital, check
from benchmarks.apis import CHAT, Api
from benchmarks.texts import V4
from benchmarks.workloads import Conversation
from seekgate_rewriters import APIS, PROFILES, Cache, Defaults, make_plan
from tests.support.checkpoints import reference_tokenizer


class Route(Protocol):
    @property
    def path(self) -> str: ...

    def body(self, conversation: Conversation) -> bytes: ...

    def check(self, raw: bytes, conversation: Conversation, profile: str) -> None: ...


@dataclass(frozen=True)
class Generate:
    api: Api = CHAT
    stream: bool = True
    recital: Recital = SHORT

    @property
    def path(self) -> str:
        return self.api.path

    def body(self, conversation: Conversation) -> bytes:
        return self.api.body(conversation, self.recital.max_tokens, self.stream)

    def check(self, raw: bytes, conversation: Conversation, profile: str) -> None:
        check(self.api.answer(raw, self.stream), self.recital.answer(profile))


@dataclass(frozen=True)
class Inspect:
    """A route that gives the prompt's ids or their number."""

    api: Api
    suffix: str

    @property
    def path(self) -> str:
        return f"{self.api.path}/{self.suffix}"

    def body(self, conversation: Conversation) -> bytes:
        return self.api.body(conversation, SHORT.max_tokens, stream=False)

    def check(self, raw: bytes, conversation: Conversation, profile: str) -> None:
        reply, ids = msgspec.json.decode(raw), prompt_ids(conversation, profile)
        if self.suffix == "render":
            check(reply["token_ids"], ids)
        else:
            check(reply["input_tokens"], len(ids))


CHAT_STREAM = Generate()


def prompt_text(conversation: Conversation, profile: str = V4) -> str:
    request = APIS["chat"].read(CHAT_STREAM.body(conversation), Cache(0))
    return "".join(make_plan(request, PROFILES[profile], Defaults()).pieces())


def prompt_ids(conversation: Conversation, profile: str) -> list[int]:
    """By the reference tokenizer. It is slow, so it sees each turn only once."""
    turns = re.split("(?=<｜User｜>)", prompt_text(conversation, profile))
    return [token for turn in turns for token in _encode(turn, profile)]


@lru_cache(4096)
def _encode(text: str, profile: str) -> tuple[int, ...]:
    return tuple(reference_tokenizer(profile).encode(text, add_special_tokens=False).ids)
