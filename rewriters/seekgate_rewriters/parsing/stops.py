"""A client's stop strings. Engines know nothing of reasoning or calls, so they are matched here, on content."""


class StopStrings:
    def __init__(self, stops: tuple[str, ...]) -> None:
        self.matched: str | None = None
        self._stops = stops
        self.held = ""

    def feed(self, text: str) -> str:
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

    def release(self) -> str:
        held, self.held = self.held, ""
        return held


def _partial_start(text: str, stop: str) -> int:
    start = text.find(stop[0], max(0, len(text) - len(stop)))
    while start >= 0 and not stop.startswith(text[start:]):
        start = text.find(stop[0], start + 1)
    return start if start >= 0 else len(text)
