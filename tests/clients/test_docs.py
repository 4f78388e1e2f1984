"""docs/clients.md shows the very files that the real agents are tested with."""

from tests.support.containers import REPOSITORY


def test_each_client_file_is_shown_as_it_is():
    page = (REPOSITORY / "docs/clients.md").read_text("utf-8")
    files = sorted((REPOSITORY / "config/clients").iterdir())
    assert [file.name for file in files] == ["claude-code.json", "codex.toml", "opencode.json", "pi.json"]
    for file in files:
        assert f"```{file.suffix[1:]}\n{file.read_text('utf-8')}```" in page
