"""The requests that can be timed, each with the check of its reply."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Protocol

import msgspec

from benchmarks.answers import SHORT, Script, check, require
from benchmarks.apis import CHAT, RESPONSES, Api
from benchmarks.engine import ALTERNATIVES
from benchmarks.models import V4, tokenizer_of
from benchmarks.workloads import Conversation
from seekgate_rewriters import APIS, PROFILES, Cache, Defaults, make_plan

_ASK_FOR_LOGPROBS = {
    CHAT: {"logprobs": True, "top_logprobs": ALTERNATIVES},
    RESPONSES: {"include": ["message.output_text.logprobs"], "top_logprobs": ALTERNATIVES},
}


class Route(Protocol):
    @property
    def path(self) -> str: ...

    def body(self, conversation: Conversation) -> bytes: ...

    def check(self, raw: bytes, conversation: Conversation, model: str) -> None: ...


@dataclass(frozen=True)
class Generate:
    api: Api = CHAT
    stream: bool = True
    script: Script = SHORT
    strict: bool = False
    logprobs: bool = False

    @property
    def path(self) -> str:
        return self.api.path

    def body(self, conversation: Conversation) -> bytes:
        if self.strict:
            conversation = conversation.with_strict_tools()
        extra = _ASK_FOR_LOGPROBS[self.api] if self.logprobs else None
        return self.api.body(conversation, self.script.max_tokens, self.stream, extra)

    def check(self, raw: bytes, conversation: Conversation, model: str) -> None:
        check(self.api.answer(raw, self.stream), self.script.answer(model))
        if self.logprobs:
            require(b'"top_logprobs":[{' in raw, "the log probabilities are missing")


@dataclass(frozen=True)
class DryRun:
    """A route that gives the prompt's ids or their number."""

    api: Api
    suffix: str

    @property
    def path(self) -> str:
        return f"{self.api.path}/{self.suffix}"

    def body(self, conversation: Conversation) -> bytes:
        return self.api.body(conversation, SHORT.max_tokens, stream=False)

    def check(self, raw: bytes, conversation: Conversation, model: str) -> None:
        reply = msgspec.json.decode(raw)
        ids = prompt_ids(conversation, model)
        if self.suffix == "render":
            check(reply["token_ids"], ids)
        else:
            check(reply["input_tokens"], len(ids))


CHAT_STREAM = Generate()


def prompt_text(conversation: Conversation, model: str = V4) -> str:
    request = APIS["chat"].read(CHAT_STREAM.body(conversation), Cache(0))
    return "".join(make_plan(request, PROFILES[model], Defaults()).pieces())


def prompt_ids(conversation: Conversation, model: str) -> list[int]:
    """By the reference tokenizer. It is slow, so it sees each turn only once."""
    turns = re.split("(?=<｜User｜>)", prompt_text(conversation, model))
    return [token for turn in turns for token in _encode(turn, model)]


@lru_cache(4096)
def _encode(text: str, model: str) -> tuple[int, ...]:
    return tuple(tokenizer_of(model).encode(text, add_special_tokens=False).ids)
