"""Reads one streamed completion, on any route. Whatever is not a finished answer becomes an error."""

import asyncio
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import msgspec

from seekgate.engines.errors import translate_failure
from seekgate.engines.kinds.kind import EngineKind
from seekgate.engines.outputs import join_outputs, slice_output
from seekgate.engines.routes.route import EventDecoder, FailureEventError
from seekgate.transport.connection import ResponseHandler
from seekgate.transport.sse import LineDecoder
from seekgate_rewriters.errors import EngineError, RequestError
from seekgate_rewriters.types.engine import EngineEnd, EngineOutput

_MAX_FAILURE = 64 << 10
# More than this is worked off over several turns of the event loop, so that other streams keep flowing.
_MAX_BYTES_AT_ONCE = 32 << 10

# Takes the next output, which is normally all of one read. It may stop or pause the completion.
OnOutput = Callable[["CompletionStream", EngineOutput], None]


@dataclass(frozen=True, kw_only=True)
class Timeouts:
    """How many seconds an engine may stay silent."""

    first_token: float
    idle: float


class CompletionStream(ResponseHandler):
    """The response to one engine request."""

    finish_reason: str | None = None
    has_output = False
    is_done = False
    """The engine has closed the stream, so the output being handed over is the last."""
    constraint_was_dropped = False

    _is_event_stream = False
    _has_end_mark = False
    _was_stopped = False
    _client_is_behind = False
    _fault: RequestError | None = None
    """It is raised once the output before it has been handed over, so that the reads make no difference."""
    _failure_body = b""
    _backlog: "deque[list[bytes]]"
    _backlog_task: asyncio.Task[None] | None = None

    def __init__(
        self, kind: EngineKind, decoder: EventDecoder, prompt_length: int, timeouts: Timeouts, on_output: OnOutput
    ) -> None:
        super().__init__(timeouts.first_token)
        self._kind = kind
        self._decoder = decoder
        self._prompt_length = prompt_length
        self._idle_timeout = timeouts.idle
        self._on_output = on_output
        self._lines = LineDecoder()

    @property
    def end(self) -> EngineEnd:
        """What the engine has said so far."""
        decoder = self._decoder
        return EngineEnd(
            cut_short=self.finish_reason == "length",
            output_tokens=decoder.output_tokens,
            cached_tokens=decoder.cached_tokens,
            input_tokens=decoder.input_tokens,
            early_cached_tokens=decoder.early_cached_tokens,
        )

    def receive(self, data: bytes) -> None:
        if not self._is_event_stream:
            if self.status != 200 or b"event-stream" not in self.content_type:
                self._failure_body += data[: _MAX_FAILURE - len(self._failure_body)]
                return
            self._is_event_stream = True
        if self._backlog_task or len(data) + len(self._lines.partial_line) > _MAX_BYTES_AT_ONCE:
            self._postpone(self._lines.feed(data))
            return
        output = self._decode(self._lines.feed(data))
        self.is_done = self._has_end_mark and self.finish_reason is not None
        if output:
            self._on_output(self, output)
        if self._has_end_mark or self._fault:
            self._release_connection()

    def pause(self) -> None:
        self._client_is_behind = True
        super().pause()

    def resume(self) -> None:
        self._client_is_behind = False
        if self._backlog_task is None:
            super().resume()

    def stop(self) -> None:
        """The proxy has all that it wants. If the engine has finished too, its usage is still read."""
        self._was_stopped = True
        if self.finish_reason is None:
            self.finish_reason = "stop"
            if self.connection:
                self.connection.hang_up()

    async def finish(self, broken_by: EngineError | None) -> None:
        """Call it when the response is over. It returns only if the answer is whole and all handed over."""
        if self._backlog_task:
            await self._backlog_task
        # After the finish reason, a fault can have lost only the usage.
        if self.finish_reason:
            return
        if self._fault:
            raise self._fault
        if broken_by:
            raise broken_by
        if not self._is_event_stream:
            raise self._failure(self._failure_body)
        if self._kind.may_send_no_event and self._has_end_mark and not self.has_output:
            self.finish_reason = "stop"
            return
        raise EngineError("the engine's stream ended before the answer did")

    def abandon(self) -> None:
        """Hands over no more output."""
        if self._backlog_task:
            self._backlog_task.cancel()

    def _decode(self, payloads: list[bytes]) -> EngineOutput | None:
        """The output of the events up to the end mark or a fault."""
        outputs = []
        for payload in payloads:
            try:
                outputs.append(self._decoder.decode(payload))
            except FailureEventError as event:
                self._fault = self._failure(msgspec.json.encode(event.details) if event.details else payload)
                break
            except (ValueError, msgspec.DecodeError, RecursionError):
                if payload.strip() == b"[DONE]":
                    self._has_end_mark = True
                else:
                    self._fault = self._unreadable(payload)
                break
            if reason := self._decoder.finish_reason:
                if reason not in ("stop", "length"):
                    self._fault = EngineError(f"the engine gave up on the request ({reason[:40]})")
                    break
                self.finish_reason = reason
        if not outputs:
            return None
        self.has_output = True
        self.seconds_left = self._idle_timeout
        return outputs[0] if len(outputs) == 1 else join_outputs(outputs)

    def _release_connection(self) -> None:
        if self.connection and self._fault:
            self.connection.hang_up()
        elif self.connection:
            self.connection.end()

    def _postpone(self, payloads: list[bytes]) -> None:
        super().pause()
        if self._backlog_task is None:
            self._backlog = deque()
            self._backlog_task = asyncio.create_task(self._work_off_backlog())
        self._backlog.append(payloads)

    async def _work_off_backlog(self) -> None:
        try:
            while self._backlog and not (self._has_end_mark or self._fault):
                # One event can hold thousands of log probabilities, which take long to convert.
                output = await asyncio.to_thread(self._decode, self._backlog.popleft())
                for piece in slice_output(output) if output else ():
                    if self._was_stopped:
                        break
                    self._on_output(self, piece)
                    await asyncio.sleep(0)
        except Exception:
            if self.connection:
                self.connection.hang_up()
            raise
        self._backlog_task = None
        if self._has_end_mark or self._fault:
            self._release_connection()
        elif not self._client_is_behind:
            super().resume()

    def _unreadable(self, payload: bytes) -> RequestError:
        if payload.startswith(b"error:"):  # llama.cpp's own field
            return self._failure(payload.removeprefix(b"error:"))
        return EngineError("the engine sent an event that cannot be read")

    def _failure(self, body: bytes) -> RequestError:
        return translate_failure(self._kind, self.status, body[:_MAX_FAILURE], self._prompt_length)
