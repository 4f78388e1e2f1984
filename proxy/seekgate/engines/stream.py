"""Reads one streamed completion. Whatever is not a finished answer becomes an error."""

from collections.abc import Callable
from typing import Any

import msgspec

from seekgate.engines.errors import translate_failure
from seekgate.engines.kinds import EngineKind
from seekgate.engines.logprobs import EngineLogprobs
from seekgate.transport.pool import ResponseHandler
from seekgate_rewriters.errors import EngineError
from seekgate_rewriters.types.engine import EngineEnd, EngineOutput, EngineRequest
from seekgate_rewriters.types.events import Logprob

_MAX_LINE = 16 << 20
_OTHER_FIELDS = (b":", b"event:", b"id:", b"retry:")


class _Choice(msgspec.Struct, gc=False):
    text: str | None
    finish_reason: str | None = None
    logprobs: EngineLogprobs | None = None


class _PromptDetails(msgspec.Struct):
    cached_tokens: int | None = None


class _Usage(msgspec.Struct):
    completion_tokens: int | None = None
    prompt_tokens_details: _PromptDetails | None = None


class _Chunk(msgspec.Struct, gc=False):
    choices: list[_Choice] | None = None
    usage: _Usage | None = None
    error: Any = None


_decode_chunk = msgspec.json.Decoder(_Chunk).decode

# Takes all the output of one read. It may stop or pause the completion.
OnOutput = Callable[["CompletionStream", EngineOutput], None]


class CompletionStream(ResponseHandler):
    def __init__(
        self, kind: EngineKind, request: EngineRequest, timeouts: tuple[float, float], on_output: OnOutput
    ) -> None:
        super().__init__(timeouts[0])
        self.finish_reason: str | None = None
        self.is_done = False
        """The engine has closed the stream, so the text being handed over is the last."""
        self.output_tokens: int | None = None
        self.cached_tokens: int | None = None
        self.constraint_was_dropped = False
        self._alternatives: int | None = request.options.get("logprobs")
        self._kind, self._prompt_length, self._idle_timeout, self._on_output = (
            kind,
            request.prompt.length,
            timeouts[1],
            on_output,
        )
        self._unread = bytearray()
        self._is_stream: bool | None = None

    def receive(self, data: bytes) -> None:
        if self._is_stream is None:
            self._is_stream = self.status == 200 and b"event-stream" in self.content_type
        if not self._is_stream or b"\n" not in data:
            self._unread += data
            if len(self._unread) > _MAX_LINE:
                raise EngineError("the engine sent an endless line")
            return
        if self._unread:
            data = bytes(self._unread) + data
            self._unread.clear()
        *lines, rest = data.split(b"\n")
        if rest:
            self._unread += rest
        text, finish_reason, has_event = "", None, False
        logprobs: list[EngineLogprobs] = []
        for line in lines:
            if not line.startswith(b"data:"):
                if line and line != b"\r" and not line.startswith(_OTHER_FIELDS):
                    raise self._failure(line.removeprefix(b"error:"))
                continue
            try:
                chunk = _decode_chunk(line[5:])
            except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
                if line[5:].strip() == b"[DONE]":
                    self.is_done = True
                    break
                raise EngineError("the engine sent an event that cannot be read") from None
            if chunk.error or (chunk.choices is None and chunk.usage is None):
                raise self._failure(line[5:])
            has_event = True
            for choice in chunk.choices or ():
                text += choice.text or ""
                if choice.logprobs:
                    logprobs.append(choice.logprobs)
                finish_reason = choice.finish_reason or finish_reason
            if chunk.usage:
                self._count(chunk.usage)
        # Only now, so that a fault in this read cannot leave the answer finished without its last text.
        if finish_reason:
            self._finish(finish_reason)
        if has_event:
            self.seconds_left = self._idle_timeout
            self._on_output(self, EngineOutput(text, None, self._read(logprobs)))
        if self.is_done and self.connection:
            self.connection.end()

    @property
    def end(self) -> EngineEnd:
        return EngineEnd(self.finish_reason == "length", self.output_tokens, self.cached_tokens)

    def _read(self, logprobs: list[EngineLogprobs]) -> list[Logprob] | None:
        if self._alternatives is None:
            return None
        return [token for group in logprobs for token in group.read(self._alternatives)]

    def stop(self) -> None:
        """The proxy has all that it wants."""
        if self.connection and self.finish_reason is None:
            self.finish_reason = "stop"
            self.connection.hang_up()

    def check_finished(self) -> None:
        if not self._is_stream:
            raise self._failure(bytes(self._unread))
        if self.finish_reason is None:
            raise EngineError("the engine's stream ended before the answer did")

    def _finish(self, reason: str) -> None:
        if reason not in ("stop", "length"):
            raise EngineError(f"the engine gave up on the request ({reason[:40]})")
        self.finish_reason = reason

    def _count(self, usage: _Usage) -> None:
        if usage.completion_tokens is not None:
            self.output_tokens = max(usage.completion_tokens, 0)
        if usage.prompt_tokens_details:
            self.cached_tokens = max(usage.prompt_tokens_details.cached_tokens or 0, 0)

    def _failure(self, body: bytes) -> Exception:
        return translate_failure(self._kind, self.status, body[:65536], self._prompt_length)
