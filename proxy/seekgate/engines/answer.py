"""From the events of one response to an answer, on any route. Whatever is not a finished answer becomes an error."""

import msgspec

from seekgate.engines.errors import translate_failure
from seekgate.engines.kinds.kind import EngineKind
from seekgate.engines.outputs import join_outputs
from seekgate.engines.routes.route import EventDecoder, FailureEventError
from seekgate_rewriters.errors import EngineError, RequestError
from seekgate_rewriters.types.engine import EngineEnd, EngineOutput

MAX_FAILURE_BYTES = 64 << 10


class AnswerReader:
    """Takes events until the end mark or a fault. It does no I/O."""

    def __init__(self, kind: EngineKind, decoder: EventDecoder, prompt_length: int) -> None:
        self.finish_reason: str | None = None
        self.has_output = False
        self.is_over = False
        self.fault: RequestError | None = None
        """Kept and not raised, so that the output before it gets through wherever the reads fall."""
        self.kind = kind
        self._decoder = decoder
        self._prompt_length = prompt_length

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

    def read(self, payloads: list[bytes]) -> EngineOutput | None:
        outputs = []
        for payload in payloads:
            try:
                outputs.append(self._decoder.decode(payload))
                self.has_output = True
            except FailureEventError as event:
                self._fail(self.failure(200, msgspec.json.encode(event.details) if event.details else payload))
                break
            except ValueError, msgspec.DecodeError, RecursionError:
                self._read_last_line(payload)
                break
            if reason := self._decoder.finish_reason:
                if reason not in ("stop", "length"):
                    self._fail(EngineError(f"the engine gave up on the request ({reason[:40]})"))
                    break
                self.finish_reason = reason
        if not outputs:
            return None
        return outputs[0] if len(outputs) == 1 else join_outputs(outputs)

    def failure(self, status: int, body: bytes) -> RequestError:
        return translate_failure(self.kind, status, body[:MAX_FAILURE_BYTES], self._prompt_length)

    def _read_last_line(self, line: bytes) -> None:
        """A line that is no event ends the stream."""
        if line.strip() == b"[DONE]":
            self.is_over = True
            if self.kind.may_send_no_event and not self.has_output:
                self.finish_reason = "stop"
        elif line.startswith(b"error:"):  # llama.cpp's own field
            self._fail(self.failure(200, line.removeprefix(b"error:")))
        else:
            self._fail(EngineError("the engine sent an event that cannot be read"))

    def _fail(self, fault: RequestError) -> None:
        self.fault = fault
        self.is_over = True
