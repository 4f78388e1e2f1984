"""A client's stop strings. Engines know nothing of reasoning or calls, so they are matched here, on content."""


class StopStrings:
    """Finds the first stop string in text that comes in pieces."""

    def __init__(self, stops: tuple[str, ...]) -> None:
        self.matched: str | None = None
        self.held = ""
        """The end of the text so far, which could be the start of a stop string."""
        self._stops = stops
        self._first_characters = {stop[0] for stop in stops}

    def feed(self, piece: str) -> str:
        """The text that is now known to come before any stop string."""
        text = self.held + piece
        if self._first_characters.isdisjoint(text):
            return text
        found = [stop for stop in self._stops if stop in text]
        if found:
            # The one that ends first wins, as it would have if the text had come a character at a time.
            longest_first = sorted(found, key=len, reverse=True)
            self.matched = min(longest_first, key=lambda stop: text.index(stop) + len(stop))
            self.held = ""
            return text[: text.index(self.matched)]
        start = min([_partial_start(text, stop) for stop in self._stops])
        self.held = text[start:]
        return text[:start]

    def release(self) -> str:
        """The held text, once no more text can follow it."""
        held = self.held
        self.held = ""
        return held


def _partial_start(text: str, stop: str) -> int:
    """Where the longest end of `text` begins that is a start of `stop`."""
    start = text.find(stop[0], max(0, len(text) - len(stop)))
    while start >= 0 and not stop.startswith(text[start:]):
        start = text.find(stop[0], start + 1)
    return start if start >= 0 else len(text)
