"""Hands the output of one engine request over as it is read."""

import asyncio
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from seekgate.engines.answer import MAX_FAILURE_BYTES, AnswerReader
from seekgate.engines.outputs import slice_output
from seekgate.transport.connection import ResponseHandler
from seekgate.transport.sse import LineDecoder
from seekgate_rewriters.errors import EngineError
from seekgate_rewriters.types.engine import EngineEnd, EngineOutput

# More than this is worked off over several turns of the event loop, so that other streams keep flowing.
_MAX_BYTES_AT_ONCE = 32 << 10
# Backlogs take turns, or a slice of each of 128 choices would fall into one turn of the loop.
_backlog_turn = asyncio.Lock()

# Takes the next output, which is normally all of one read. It may stop or pause the completion.
OnOutput = Callable[["CompletionStream", EngineOutput], None]


@dataclass(frozen=True, kw_only=True)
class Timeouts:
    """How many seconds an engine may stay silent."""

    first_token: float
    idle: float


@dataclass
class _Backlog:
    """What has been read but not handed over. The connection is not read while there is one."""

    task: asyncio.Task[None]
    reads: deque[list[bytes]]
    slices: deque[EngineOutput]


class CompletionStream(ResponseHandler):
    """The response to one engine request."""

    def __init__(self, answer: AnswerReader, timeouts: Timeouts, on_output: OnOutput) -> None:
        super().__init__(timeouts.first_token)
        self.answer = answer
        self.is_done = False
        """The answer is finished and its stream closed, so the output being handed over is the last."""
        self.constraint_was_dropped = False
        self._idle_timeout = timeouts.idle
        self._on_output = on_output
        self._lines: LineDecoder | None = None
        """None unless the response has proved to be an event stream."""
        self._failure_body = b""
        self._backlog: _Backlog | None = None
        self._client_is_behind = False

    @property
    def end(self) -> EngineEnd:
        return self.answer.end

    def receive(self, data: bytes) -> None:
        lines = self._lines
        answer = self.answer
        if lines is None:
            if self.status != 200 or b"event-stream" not in self.content_type:
                self._failure_body += data[: MAX_FAILURE_BYTES - len(self._failure_body)]
                return
            lines = self._lines = LineDecoder()
            self.acks_may_wait = answer.kind.has_tcp_nodelay
        if self._backlog is not None or len(data) + len(lines.partial_line) > _MAX_BYTES_AT_ONCE:
            self._postpone(lines.feed(data))
            return
        output = answer.read(lines.feed(data))
        self.is_done = answer.is_over and answer.finish_reason is not None
        if output is not None:
            self.seconds_left = self._idle_timeout
            self._on_output(self, output)
        if answer.is_over:
            self._release_connection()

    def pause(self) -> None:
        self._client_is_behind = True
        super().pause()

    def resume(self) -> None:
        self._client_is_behind = False
        if self._backlog is None:
            super().resume()

    def stop(self) -> None:
        """The proxy has all that it wants. If the engine has finished too, its usage is still read."""
        if self._backlog:
            self._backlog.slices.clear()
        if self.answer.finish_reason is None:
            self.answer.finish_reason = "stop"
            if self.connection:
                self.connection.hang_up()

    async def finish(self, broken_by: EngineError | None) -> None:
        """Call it when the response is over. It returns only if the answer is whole and all handed over."""
        if self._backlog:
            await self._backlog.task
        # After the finish reason, a fault can have lost only the usage.
        if self.answer.finish_reason:
            return
        if error := self.answer.fault or broken_by:
            raise error
        if self._lines is None:
            raise self.answer.failure(self.status, self._failure_body)
        raise EngineError("the engine's stream ended before the answer did")

    def abandon(self) -> None:
        """Hands over no more output."""
        if self._backlog:
            self._backlog.task.cancel()

    def _release_connection(self) -> None:
        if self.connection is None:
            return
        if self.answer.fault:
            self.connection.hang_up()
        else:
            self.connection.end()

    def _postpone(self, payloads: list[bytes]) -> None:
        super().pause()
        if self._backlog is None:
            self._backlog = _Backlog(asyncio.create_task(self._work_off_backlog()), reads=deque(), slices=deque())
        self._backlog.reads.append(payloads)

    async def _work_off_backlog(self) -> None:
        backlog = self._backlog
        assert backlog
        try:
            while backlog.reads and not self.answer.is_over:
                async with _backlog_turn:
                    # One event can hold thousands of log probabilities, which take long to convert.
                    if output := await asyncio.to_thread(self.answer.read, backlog.reads.popleft()):
                        backlog.slices += slice_output(output)
                    while backlog.slices:
                        self.seconds_left = self._idle_timeout
                        self._on_output(self, backlog.slices.popleft())
                        await asyncio.sleep(0)
        except Exception:
            if self.connection:
                self.connection.hang_up()
            raise
        self._backlog = None
        if self.answer.is_over:
            self._release_connection()
        elif not self._client_is_behind:
            super().resume()
