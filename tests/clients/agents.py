"""How each agent is set up and started, and what its own tools for reading and editing are called."""

import shlex
from collections.abc import Callable
from dataclasses import dataclass

from tests.clients.sandbox import PROJECT
from tests.support.containers import REPOSITORY

KEY = "made-up-key"
CONFIGS = REPOSITORY / "config/clients"


@dataclass(frozen=True)
class Agent:
    config: str
    place: str  # of the configuration file, under the home folder
    key_variable: str
    command: str  # the task follows
    read: Callable[[str], tuple]
    edit: Callable[[str, str, str], tuple]

    async def run(self, sandbox, *arguments):
        installed = sandbox.home / self.place
        installed.parent.mkdir(parents=True, exist_ok=True)
        installed.write_bytes((CONFIGS / self.config).read_bytes())
        return await sandbox.run([*shlex.split(self.command), *arguments], {self.key_variable: KEY})


def _patch(name, old, new):
    lines = [f"-{line}" for line in old.splitlines()] + [f"+{line}" for line in new.splitlines()]
    return "\n".join(["*** Begin Patch", f"*** Update File: {name}", "@@", *lines, "*** End Patch"])


AGENTS = {
    "claude-code": Agent(
        "claude-code.json",
        ".claude/settings.json",
        "ANTHROPIC_AUTH_TOKEN",
        "claude -p",
        lambda name: ("Read", {"file_path": f"{PROJECT}/{name}", "limit": 50}),
        lambda name, old, new: ("Edit", {"file_path": f"{PROJECT}/{name}", "old_string": old, "new_string": new}),
    ),
    "codex": Agent(
        "codex.toml",
        ".codex/config.toml",
        "PROXY_KEY",
        "codex exec --skip-git-repo-check --sandbox workspace-write",
        lambda name: ("exec_command", {"cmd": f"cat {name}", "yield_time_ms": 30000}),
        lambda name, old, new: ("apply_patch", {"input": _patch(name, old, new)}),
    ),
    "opencode": Agent(
        "opencode.json",
        ".config/opencode/opencode.json",
        "PROXY_KEY",
        "opencode run",
        lambda name: ("read", {"filePath": f"{PROJECT}/{name}", "limit": 50}),
        lambda name, old, new: ("edit", {"filePath": f"{PROJECT}/{name}", "oldString": old, "newString": new}),
    ),
    "pi": Agent(
        "pi.json",
        ".pi/agent/models.json",
        "PROXY_KEY",
        "pi --provider seekgate --model deepseek -p",
        lambda name: ("read", {"path": name, "limit": 50}),
        lambda name, old, new: ("edit", {"path": name, "edits": [{"oldText": old, "newText": new}]}),
    ),
}
