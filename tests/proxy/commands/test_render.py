import json
import os
import pty
import subprocess

import pytest

from tests.rewriters.rig import ids, prompt
from tests.support.checkpoints import checkpoint
from tests.support.proxy import SEEKGATE

BODY = {"messages": [{"role": "developer", "content": "Be brief."}, {"role": "user", "content": "<｜User｜> \x1b[2J"}]}


def render(*args, stdin=BODY, variables=None, **streams):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
    environment = {"TERM": "xterm"} | (variables or {})
    return subprocess.run([SEEKGATE, "render", *args], input=json.dumps(stdin).encode(), env=environment, **streams)


def test_piped_output_is_the_prompt_and_nothing_else(tmp_path):
    file = tmp_path / "request.json"
    file.write_text(json.dumps(BODY))
    result = render(file, "--profile", "v4.1", "--tokenizer", checkpoint("v4.1"))
    assert result.stdout.decode() == prompt(BODY, "v4.1")
    assert result.stderr.decode().startswith(f"v4.1: {len(ids(BODY, 'v4.1'))} tokens, of which 5 markers")
    assert "developer_as_system" in result.stderr.decode()


def test_a_terminal_shows_real_markers_in_colour_and_no_control_from_the_request():
    screen, terminal = pty.openpty()
    render("--profile", "v4.1", stdout=terminal)
    shown = os.read(screen, 65536).decode()
    os.close(screen)
    os.close(terminal)
    assert "\x1b[1;35m<｜User｜>\x1b[0m<｜User｜> \\x1b[2J" in shown


def test_the_settings_of_serve_give_the_served_prompt(tmp_path):
    config = tmp_path / "settings.yaml"
    config.write_text("models: [{name: old, profile: v3}, {name: new, profile: v4.1}]")
    variables = {"SEEKGATE_DEFAULTS": '{"reasoning_effort": "low"}'}
    result = render("--config", config, stdin=BODY | {"model": "new"}, variables=variables)
    assert result.stdout.decode() == prompt(BODY, "v4.1", reasoning_effort="low")


def test_a_profile_alone_does_not_wait_for_the_settings():
    result = render("--profile", "v3", variables={"PYTHONPROFILEIMPORTTIME": "1"})
    assert b"seekgate.commands.render" in result.stderr
    assert b"seekgate.settings.schema" not in result.stderr


def test_the_other_apis():
    result = render("--api", "responses", "--profile", "V3", stdin={"input": "Hi"})
    assert result.stdout.decode() == "<｜begin▁of▁sentence｜><｜User｜>Hi<｜Assistant｜>"


@pytest.mark.parametrize(
    ("args", "body", "message"),
    [
        ([], BODY, "--profile"),
        (["--profile", "v9"], BODY, "v4.1"),
        (["--profile", "v3"], {}, "messages"),
        (["--profile", "v3", "--output-grammar", "v4"], BODY, "template"),
        (
            ["--profile", "v4-0731", "--api", "responses"],
            {"input": "Hi", "reasoning": {"effort": 5}},
            "reasoning.effort: ",
        ),
        (
            ["--profile", "v4-0731", "--api", "messages"],
            BODY | {"thinking": {"type": "adaptive"}, "output_config": {"effort": 5}},
            "output_config.effort: ",
        ),
    ],
)
def test_mistakes_are_named(args, body, message):
    result = render(*args, stdin=body)
    assert result.returncode == 2
    assert message in result.stderr.decode()
