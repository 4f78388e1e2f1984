"""A client's stop strings. Engines know nothing of reasoning or calls, so they are matched here, on content."""

from seekgate_rewriters.types.events import Event, Text


class StopStrings:
    """Ends an event stream at the first stop string in its text."""

    def __init__(self, stops: tuple[str, ...]) -> None:
        self.matched: str | None = None
        self._stops = stops
        self.held = ""

    def apply(self, events: list[Event], is_last: bool = False) -> list[Event]:
        """The events that come before any stop string. Text that could start one is held back."""
        kept: list[Event] = []
        for event in events:
            if self.matched is not None:
                break
            text = self._feed(event.text) if type(event) is Text else self._release()
            if text:
                kept.append(Text(text))
            if type(event) is not Text:
                kept.append(event)
        if is_last and self.held:
            kept.append(Text(self._release()))
        return kept

    def _feed(self, text: str) -> str:
        """The text that is now known to come before any stop string."""
        text = self.held + text
        # The one that ends first wins, as it would have if the text had come a character at a time.
        found = [(start + len(stop), start, stop) for stop in self._stops if (start := text.find(stop)) >= 0]
        if found:
            _, start, self.matched = min(found)
            self.held = ""
            return text[:start]
        start = min(_partial_start(text, stop) for stop in self._stops)
        self.held = text[start:]
        return text[:start]

    def _release(self) -> str:
        held, self.held = self.held, ""
        return held


def _partial_start(text: str, stop: str) -> int:
    start = text.find(stop[0], max(0, len(text) - len(stop)))
    while start >= 0 and not stop.startswith(text[start:]):
        start = text.find(stop[0], start + 1)
    return start if start >= 0 else len(text)
