"""The real agents, set up by the files of config/clients, against a model that writes raw DSML."""

import io
import json
import shutil
from pathlib import Path

import pytest
from PIL import Image

from tests.clients.agents import AGENTS
from tests.clients.model import Model
from tests.clients.sandbox import PROJECT, Sandbox
from tests.support.checkpoints import vision_checkpoint
from tests.support.dsml import Dsml
from tests.support.engines import RefusalError, ScriptedEngine
from tests.support.proxy import running_proxy

pytestmark = pytest.mark.clients

TASK = "Fix shapes.py as notes.txt says."
HEAD = "def area(width, height):\n"
WRONG = "    return width + height"
RIGHT = '    # 面积 <b> & "quotes" \\n\n    return width * height'
ANSWER = "The area is now a product."


@pytest.mark.parametrize("name", AGENTS)
async def test_an_agent_reads_in_parallel_edits_and_answers(name, model, sandbox):
    agent = AGENTS[name]
    (sandbox.project / "shapes.py").write_text(f"{HEAD}{WRONG}\n")
    (sandbox.project / "notes.txt").write_text("An area multiplies.\n")
    model.play(
        ("I need both files.", "Reading them.", agent.read("shapes.py"), agent.read("notes.txt")),
        ("The sum is the fault.", "", agent.edit("shapes.py", WRONG, RIGHT)),
        ("Nothing is left.", ANSWER),
    )

    code, output = await agent.run(sandbox, TASK)

    assert code == 0, output
    assert (sandbox.project / "shapes.py").read_text("utf-8") == f"{HEAD}{RIGHT}\n", model.turns[-1].prompt[-2000:]
    assert ANSWER in output
    assert "DSML" not in output
    assert "fallback metadata" not in output
    first, second, third = (turn.prompt for turn in model.turns)
    assert TASK in first
    shapes, notes = second.removeprefix(first).split("<tool_result>")[1:]
    assert "width + height" in shapes
    assert "An area multiplies." in notes
    assert second.startswith(f"{first}I need both files.</think>Reading them.{model.dsml.opening}")
    assert third.startswith(f"{second}The sum is the fault.</think>{model.dsml.opening}")
    model.assert_each_prompt_extends_the_last()


async def test_claude_code_loads_a_deferred_tool_without_rewriting_the_prompt(model, sandbox):
    notebook = sandbox.project / "sums.ipynb"
    cell = {"cell_type": "code", "id": "one", "metadata": {}, "source": "1 + 1", "outputs": [], "execution_count": None}
    notebook.write_text(json.dumps({"cells": [cell], "metadata": {}, "nbformat": 4, "nbformat_minor": 5}))
    path = f"{PROJECT}/{notebook.name}"
    model.play(
        ("I lack a tool.", "", ("ToolSearch", {"query": "select:NotebookEdit"}), ("Read", {"file_path": path})),
        ("Now I have it.", "", ("NotebookEdit", {"notebook_path": path, "cell_id": "one", "new_source": "2 + 2"})),
        ("Nothing is left.", "The cell is changed."),
    )

    code, output = await AGENTS["claude-code"].run(sandbox, "Change the cell.")

    assert code == 0, output
    assert json.loads(notebook.read_text())["cells"][0]["source"] == "2 + 2"
    assert [turn.prompt.count('{"name": "NotebookEdit"') for turn in model.turns] == [0, 1, 1]
    assert "x-anthropic-billing-header" not in model.turns[0].prompt
    model.assert_each_prompt_extends_the_last()


async def test_claude_code_reads_a_png_and_the_engine_gets_it(tmp_path_factory):
    async with ScriptedEngine("v4.1", own_route=True, vision=True) as engine:
        flags = "--backend", engine.url, "--profile", "v4.1", "--tokenizer", vision_checkpoint()
        async with running_proxy(*flags) as proxy:
            model, sandbox = Model(engine, Dsml("v4.1")), Sandbox(tmp_path_factory.mktemp("agent"), proxy.url)
            Image.new("RGB", (64, 48), "red").save(sandbox.project / "shot.png")
            model.play(("I must look.", "", ("Read", {"file_path": f"{PROJECT}/shot.png"})), ("I see.", "It is red."))

            code, output = await AGENTS["claude-code"].run(sandbox, "What colour is shot.png?")

    assert code == 0, output
    (sent,) = model.turns[-1].images
    assert Image.open(io.BytesIO(sent)).convert("RGB").getpixel((9, 9)) == (255, 0, 0)
    assert "<tool_result><｜deepseek_image｜>" in model.turns[-1].prompt
    model.assert_each_prompt_extends_the_last()


async def test_codex_calls_a_namespaced_tool(model, sandbox):
    shutil.copy(Path(__file__).with_name("notes_server.mjs"), sandbox.project)
    server = 'mcp_servers.notes={command = "node", args = ["notes_server.mjs"], required = true}'
    model.play(
        ("There is a tool for it.", "", (model.dsml.qualified("mcp__notes", "save"), {"note": "Buy milk."})),
        ("Nothing is left.", "It is noted."),
    )

    code, output = await AGENTS["codex"].run(sandbox, "--config", server, "Note that I need milk.")

    assert code == 0, output
    assert (sandbox.project / "note.txt").read_text() == "Buy milk."
    assert "Saved." in model.turns[1].prompt
    model.assert_each_prompt_extends_the_last()


async def test_claude_code_compacts_on_overflow_and_goes_on(model, sandbox):
    agent, engine = AGENTS["claude-code"], model.engine
    (sandbox.project / "notes.txt").write_text("An area multiplies.\n")

    async def overflow_on_the_third_turn(_):
        if len(model.turns) == 3:
            raise RefusalError(engine.kind.overflow.format(prompt=140000, context=engine.context))

    engine.fault = overflow_on_the_third_turn
    reading = "I need the notes.", "", agent.read("notes.txt")
    model.play(reading, reading, ("Summing up.", "<summary>The notes were read.</summary>"), ("Done.", ANSWER))

    code, output = await agent.run(sandbox, TASK)

    assert code == 0, output
    assert ANSWER in output
    assert "The notes were read." in model.turns[-1].prompt
    assert "<summary>" not in output
