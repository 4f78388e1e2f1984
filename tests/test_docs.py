"""The manual's examples run, and its tables match the code."""

import re
import subprocess
import sys
from pathlib import Path
from typing import get_args

import pytest

from seekgate.telemetry.metrics import Metrics
from seekgate_rewriters import PROFILES, Cache
from seekgate_rewriters.types.rewrite import Rewrite
from tests.rewriters.rig import SHELL, offer, prompt
from tests.support.checkpoints import checkpoint
from tests.support.proxy import SEEKGATE, running_demo

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]


def page(name):
    return (ROOT / name).read_text("utf-8")


def blocks(name, language):
    return re.findall(rf"```{language}\n(.*?)\n```", page(name), re.DOTALL)


def output_of(*command):
    environment = {"PATH": str(SEEKGATE.parent)}
    return subprocess.run(command, env=environment, capture_output=True, encoding="utf-8", check=True).stdout.strip()


@pytest.mark.parametrize("file", PAGES, ids=lambda file: file.name)
def test_links_lead_somewhere(file):
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", file.read_text("utf-8"))
    for path, anchor in links:
        target = file.parent / path if path else file
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def anchors(file):
    headings = re.findall(r"^#+ (.*)", file.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_flag_in_a_command_exists():
    commands = {
        found for file in PAGES for found in re.findall(r"seekgate (serve|doctor|render|demo) (.*)", page(file))
    }
    helps = {name: output_of(SEEKGATE, name, "--help") for name in {name for name, _ in commands}}
    used = {(name, flag) for name, rest in commands for flag in re.findall(r"--[a-z-]+", re.split("[`#|]", rest)[0])}
    assert ("serve", "--backend") in used
    assert {(name, flag) for name, flag in used if flag not in helps[name]} == set()


def test_the_readmes_right_prompt_is_the_real_one():
    messages = [{"role": "system", "content": "You book rail trips."}, {"role": "user", "content": "From Basel?"}]
    text = prompt({"messages": messages, "tools": offer(SHELL), "reasoning_effort": "none"}, "v4.1")
    (row,) = (line for line in page("README.md").splitlines() if "From Basel?" in line)
    wrong, right = (
        "\n*".join(map(re.escape, re.findall("`(.*?)`", cell))).replace(r"\ …", ".*") for cell in row.split("|")[1:3]
    )
    assert re.search(right, text, re.DOTALL)
    assert not re.search(wrong, text, re.DOTALL)


def test_the_render_example():
    command = blocks("docs/quickstart.md", "sh")[-1]
    assert output_of("/bin/sh", "-c", command) == blocks("docs/quickstart.md", "text")[-1]


@pytest.mark.parametrize("at", range(3), ids=["render", "encode", "parse"])
def test_the_library_examples(at, tmp_path, monkeypatch):
    (tmp_path / "DeepSeek-V4-Flash-0731").symlink_to(checkpoint("v4-0731"))
    monkeypatch.chdir(tmp_path)
    program = blocks("docs/library.md", "python")[at]
    assert output_of(sys.executable, "-c", program) == blocks("docs/library.md", "text")[at]


async def test_the_sdk_example_against_the_demo():
    (program,) = blocks("docs/quickstart.md", "python")
    async with running_demo() as shown:
        url = re.search(r"http://[\d.:]+", shown[-1])[0]
        assert output_of(sys.executable, "-c", program.replace("http://127.0.0.1:8080", url)) == "get_weather"


def test_every_profile_and_rewrite_is_described():
    pages = page("docs/models.md") + page("docs/templates.md")
    assert {*PROFILES, *get_args(Rewrite)} - set(re.findall(r"^\| `([\w.-]+)` \|", pages, re.MULTILINE)) == set()


def test_every_metric_is_described():
    families = Metrics(Cache(0)).registry.collect()
    names = {family.name + "_total" * (family.type == "counter") for family in families}
    described = set(re.findall(r"^\| `(\w+_\w+_\w+)` \|", page("docs/metrics.md"), re.MULTILINE))
    labels = {"gen_ai_operation_name", "gen_ai_provider_name", "gen_ai_request_model"}
    assert described - labels == {name for name in names if not name.startswith("process_")}
