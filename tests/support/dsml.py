"""Plays V4 or V4.1 behind a scripted engine."""

from tests.support.markups import MARKUPS

PROFILES = ("v4-0731", "v4.1")
_MARKUPS = {"v4-0731": MARKUPS["v4"], "v4.1": MARKUPS["v4.1"]}
_NAMESPACE_SEPARATORS = {"v4-0731": "__", "v4.1": "::"}


class Dsml:
    def __init__(self, profile):
        self._markup = _MARKUPS[profile]
        self._separator = _NAMESPACE_SEPARATORS[profile]
        self.opening = self._markup.padding + self._markup.open_block

    def qualified(self, namespace, name):
        return namespace + self._separator + name

    def calls(self, *calls):
        """A block of calls, each a name and its arguments."""
        if not calls:
            return ""
        written = self._markup.between.join(self._markup.call(name, arguments) for name, arguments in calls)
        return self.opening + written + self._markup.close_block

    def turn(self, prompt, reasoning, text="", *calls):
        """What is left of a turn after the part that the prompt already holds, as a model would go on."""
        if prompt.endswith("<think>"):
            return f"{reasoning}</think>{text}{self.calls(*calls)}"
        if prompt.endswith(self.opening):
            return self.calls(*calls).removeprefix(self.opening)
        return text + self.calls(*calls)
