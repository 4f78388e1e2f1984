"""Only a family's own folder spells its markers."""

import re
from pathlib import Path

import pytest

from seekgate_rewriters import DIALECTS, PROFILES, Marker
from seekgate_rewriters.families.deepseek import markers as deepseek
from seekgate_rewriters.families.kimi import tiktoken
from tests.support.templates import FAMILIES

ROOT = Path(__file__).parents[2]
FAMILY_FOLDERS = {path.parent for path in ROOT.glob("rewriters/seekgate_rewriters/families/*/output.py")}


def every_marker():
    markers = {tiktoken.SIGN, *(value for value in vars(deepseek).values() if isinstance(value, Marker))}
    for profile in PROFILES.values():
        markers.update(profile.renderer.markers)
    for dialect in DIALECTS.values():
        markers.update(dialect.preserved_tokens, dialect.end_tokens)
    for family in FAMILIES.values():
        markers.update(family.special.split(), family.plain.split())
    return markers


def markers_in(source):
    # A pattern spells a marker with backslashes.
    return sorted(set(ANY_MARKER.findall(source.replace("\\", ""))))


ANY_MARKER = re.compile("|".join(map(re.escape, every_marker())))


def test_no_other_source_file_spells_a_marker():
    sources = [path for package in ("proxy", "rewriters") for path in (ROOT / package).rglob("*.py")]
    found = {path: markers_in(path.read_text("utf-8")) for path in sources if path.parent not in FAMILY_FOLDERS}
    assert {str(path.relative_to(ROOT)): markers for path, markers in found.items() if markers} == {}


@pytest.mark.parametrize("folder", sorted(FAMILY_FOLDERS), ids=lambda folder: folder.name)
def test_the_search_finds_a_familys_markers_in_its_own_folder(folder):
    assert any(markers_in(path.read_text("utf-8")) for path in folder.glob("*.py"))
