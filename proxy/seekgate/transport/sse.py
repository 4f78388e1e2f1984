"""Server-sent events, from bytes to the data of each event. It does no I/O."""

from seekgate_rewriters.errors import EngineError

_MAX_LINE = 16 << 20
_FIELDS_WITHOUT_DATA = (b":", b"event:", b"id:", b"retry:")


class LineDecoder:
    """Cuts a stream into its data lines, wherever the reads fall. Engines put each event on one line."""

    def __init__(self) -> None:
        self.partial_line = bytearray()

    def feed(self, data: bytes) -> list[bytes]:
        """A line that is no field of an event is returned whole, because it may say what went wrong."""
        if self.partial_line or not data.endswith(b"\n"):
            data = self._whole_lines(data)
        payloads = []
        for line in data.splitlines():
            if line and not line.startswith(_FIELDS_WITHOUT_DATA):
                payloads.append(line.removeprefix(b"data:"))
        return payloads

    def _whole_lines(self, data: bytes) -> bytes:
        end = data.rfind(b"\n") + 1
        lines = b""
        if end:
            lines = bytes(self.partial_line) + data[:end]
            self.partial_line.clear()
        self.partial_line += data[end:]
        if len(self.partial_line) > _MAX_LINE:
            raise EngineError("the engine sent an endless line")
        return lines
