"""The scripted model that the real agents talk to."""

from dataclasses import dataclass
from itertools import pairwise

from tests.support.dsml import Dsml
from tests.support.engines import ScriptedEngine


@dataclass
class Model:
    """Plays a list of turns, each the arguments of `Dsml.turn`."""

    engine: ScriptedEngine
    dsml: Dsml

    def play(self, *turns):
        remaining = iter(turns)

        def script(prompt, _):
            return self.dsml.turn(prompt, *(next(remaining) if _offers_tools(prompt) else ("", "A title")))

        self.engine.script = script

    @property
    def turns(self):
        """The engine's requests, without side requests such as the one for a title."""
        return [request for request in self.engine.requests if _offers_tools(request.prompt)]

    def assert_each_prompt_extends_the_last(self):
        for earlier, later in pairwise(self.turns):
            assert later.prompt.startswith(earlier.prompt)
            assert later.ids[: len(earlier.ids)] == earlier.ids


def _offers_tools(prompt):
    return "### Available Tool Schemas" in prompt
