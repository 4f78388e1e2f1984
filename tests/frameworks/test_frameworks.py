"""The real frameworks, set up by the code in docs/frameworks.md, against a model that writes raw DSML."""

import json
import re
import shutil
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import pytest

from tests.clients.sandbox import Sandbox
from tests.support.containers import REPOSITORY
from tests.support.dsml import Dsml
from tests.support.proxy import proxied_engine

pytestmark = pytest.mark.frameworks

TOOLS = (REPOSITORY / ".tools/frameworks").resolve()
PROFILE = "v4.1"
DSML = Dsml(PROFILE)
QUESTIONS = ["Where does it rain?", "And tomorrow?"]
TURNS = [
    ("I start with Bern.", "", ("weather", {"city": "Bern"})),
    ("Then comes Chur.", "Looking further.", ("weather", {"city": "Chur"})),
    ("Last is Sion.", "", ("weather", {"city": "Sion"})),
    ("That is all three.", "It rains everywhere."),
    ("No tool tells of tomorrow.", "I cannot say."),
]


@dataclass(frozen=True)
class SetUp:
    heading: str  # in the manual
    environment: str
    stateless: bool = False

    @property
    def code(self):
        page = (REPOSITORY / "docs/frameworks.md").read_text("utf-8")
        return re.search(rf"# {self.heading}\n.*?```\w+\n(.*?)```", page, re.DOTALL)[1]

    def write_program(self, folder, stream):
        """Returns the command that runs it."""
        options = {"questions": QUESTIONS, "stream": stream, "stateless": self.stateless}
        (driver,) = Path(__file__).with_name("drivers").glob(f"{self.environment.replace('-', '_')}_driver.*")
        shutil.copy(driver, folder / f"driver{driver.suffix}")
        if driver.suffix == ".mjs":
            (folder / "node_modules").symlink_to(TOOLS / self.environment / "node_modules")
            ending = f'import {{ converse }} from "./driver.mjs";\nawait converse(model, {json.dumps(options)});'
            (folder / "main.mjs").write_text(self.code + ending)
            return [TOOLS / "runtime/bin/node", "main.mjs"]
        ending = f"import asyncio, driver\nasyncio.run(driver.converse(model, **{options}))"
        (folder / "main.py").write_text(self.code + ending)
        return [TOOLS / self.environment / "bin/python", "main.py"]


SET_UPS = [
    SetUp("LangChain", "langchain"),
    SetUp("LangChain on Responses", "langchain"),
    SetUp("LangChain's DeepSeek class", "langchain"),
    SetUp("Pydantic AI", "pydantic-ai"),
    SetUp("Pydantic AI on Responses", "pydantic-ai"),
    SetUp("Pydantic AI on Messages", "pydantic-ai"),
    SetUp("LiteLLM", "litellm"),
    SetUp("Vercel AI SDK", "vercel"),
    SetUp("Vercel AI SDK", "vercel", stateless=True),
    SetUp("Microsoft Agent Framework", "agent-framework"),
    SetUp("Microsoft Agent Framework", "agent-framework", stateless=True),
]


def play(prompt, _):
    """What a model would add to this prompt. A strict call takes a second request, which starts inside the turn."""
    reasoning, text, *calls = TURNS[prompt.count("<｜Assistant｜>") - 1]
    turn = f"<think>{reasoning}</think>{text}{DSML.calls(*calls)}"
    return turn.removeprefix(prompt.rpartition("<｜Assistant｜>")[2])


@pytest.fixture(scope="module")
async def deployments():
    settings = {"client_keys": ["your-key"], "defaults": {"messages_thinking": "model"}}
    async with (
        proxied_engine(PROFILE, config=settings) as with_store,
        proxied_engine(PROFILE, config=settings | {"store": "none"}) as without_store,
    ):
        yield {False: with_store, True: without_store}


@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
@pytest.mark.parametrize("set_up", SET_UPS, ids=lambda each: each.heading + (", no store" if each.stateless else ""))
async def test_a_tool_loop_and_a_follow_up_keep_their_reasoning(deployments, tmp_path_factory, set_up, stream):
    proxy, engine = deployments[set_up.stateless]
    engine.reset()
    engine.script = play
    sandbox = Sandbox(tmp_path_factory.mktemp("agent"), proxy.url, TOOLS)
    command = set_up.write_program(sandbox.project, stream)

    # LiteLLM would try to download its price list.
    code, output = await sandbox.run(command, {"LITELLM_LOCAL_MODEL_COST_MAP": "True"})

    assert code == 0, output
    assert re.search(r"It rains everywhere\.\nI cannot say\.", output), output
    steps = [request for request in engine.requests if request.prompt.endswith("<think>")]
    assert len(steps) == len(TURNS)
    for (earlier, later), (reasoning, text, *calls) in zip(pairwise(steps), TURNS, strict=False):
        assert later.prompt.startswith(f"{earlier.prompt}{reasoning}</think>{text}{DSML.calls(*calls)}")
        assert later.ids[: len(earlier.ids)] == earlier.ids
    assert [city for city in ("Bern", "Chur", "Sion") if f"It rains in {city}." not in steps[-1].prompt] == []
