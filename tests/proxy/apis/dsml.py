"""What V4 and V4.1 write, spelled here so that no test takes the markup from the product."""

import json

PROFILES = ("v4-0731", "v4.1")
_TAGS = {"v4-0731": ("tool_calls", "invoke", "parameter"), "v4.1": (" calls", " invoke", " parameter")}
_NAMESPACE_SEPARATORS = {"v4-0731": "__", "v4.1": "::"}


class Dsml:
    def __init__(self, profile):
        self._block, self._call, self._parameter = (f"｜DSML｜{tag}" for tag in _TAGS[profile])
        self._separator = _NAMESPACE_SEPARATORS[profile]
        self.opening = f"\n\n<{self._block}>\n"

    def qualified(self, namespace, name):
        return namespace + self._separator + name

    def calls(self, *calls):
        """A block of calls, each a name and its arguments."""
        written = "".join(self._write_call(*call) for call in calls)
        return f"{self.opening}{written}</{self._block}>" if calls else ""

    def _write_call(self, name, arguments):
        lines = [f'<{self._call} name="{name}">']
        for key, value in arguments.items():
            is_string, text = ("true", value) if isinstance(value, str) else ("false", json.dumps(value))
            lines.append(f'<{self._parameter} name="{key}" string="{is_string}">{text}</{self._parameter}>')
        return "\n".join([*lines, f"</{self._call}>\n"])

    def turn(self, prompt, reasoning, text="", *calls):
        """What is left of a turn after the part that the prompt already holds, as a model would go on."""
        if prompt.endswith("<think>"):
            return f"{reasoning}</think>{text}{self.calls(*calls)}"
        if prompt.endswith(self.opening):
            return self.calls(*calls).removeprefix(self.opening)
        return text + self.calls(*calls)
