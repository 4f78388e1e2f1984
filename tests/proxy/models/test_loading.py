import json
import os
import shutil

import pytest
from huggingface_hub import constants
from tokenizers import Tokenizer, models, pre_tokenizers

from seekgate.models.loading import load_checkpoint
from seekgate.settings.sources import load_model_settings
from seekgate_rewriters import PROFILES
from seekgate_rewriters.errors import SetupError
from tests.support.hub import hub
from tests.support.proxy import run_seekgate


def make_checkpoint(folder, **sampling):
    """The smallest tokenizer with V4's markers."""
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokenizer = Tokenizer(models.BPE({letter: id for id, letter in enumerate(alphabet)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.add_tokens([*map(str, PROFILES["v4-0731"].renderer.markers), "<｜latest_reminder｜>"])
    folder.mkdir(parents=True, exist_ok=True)
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "generation_config.json").write_text(json.dumps(sampling))
    return str(folder)


def load(*engine_paths, **flags):
    return load_checkpoint(load_model_settings(None, flags, ""), list(engine_paths))


def test_a_checkpoint_is_loaded_again_only_when_its_files_change(tmp_path):
    folder = make_checkpoint(tmp_path, temperature=0.5)
    first = load(folder, profile="v4-0731")
    assert load(folder, profile="v4-0731").profile is first.profile
    make_checkpoint(tmp_path, temperature=0.25)
    os.utime(tmp_path / "generation_config.json", (2**32, 2**32))
    changed = load(folder, profile="v4-0731")
    assert changed.profile.sampling == {"temperature": 0.25}
    assert changed.tokenizer is first.tokenizer


def test_copies_of_a_tokenizer_are_loaded_once(tmp_path):
    one = make_checkpoint(tmp_path / "one")
    other = str(shutil.copytree(one, tmp_path / "other"))
    assert load(one, profile="v4-0731").tokenizer is load(other, profile="v4-preview").tokenizer


def test_a_name_that_contradicts_the_tokenizer_is_reported_unless_the_profile_is_set(tmp_path):
    folder = make_checkpoint(tmp_path)
    assert "is not a v3.2 checkpoint's" in load("DeepSeek-V3.2", tokenizer=folder).name_conflict
    assert load("DeepSeek-V3.2", tokenizer=folder, profile="v3.2").name_conflict is None
    assert load("DeepSeek-V4-Flash", tokenizer=folder).name_conflict is None


def test_an_output_grammar_is_refused_for_a_detected_profile(tmp_path):
    with pytest.raises(SetupError, match="only to the template profile"):
        load("DeepSeek-V4-Flash", tokenizer=make_checkpoint(tmp_path), output_grammar="v3")


@pytest.fixture
def offline_hub(tmp_path, monkeypatch):
    """A cache as an engine leaves it: two revisions, and a listing with an encoder that was never downloaded."""
    repository = tmp_path / "models--team--model"
    (repository / "refs").mkdir(parents=True)
    (repository / "trees").mkdir()
    for revision, commit, temperature in (("main", "a" * 40, 0.5), ("older", "b" * 40, 0.25)):
        make_checkpoint(repository / "snapshots" / commit, temperature=temperature)
        (repository / "refs" / revision).write_text(commit)
        files = {name: {"size": 1, "blob_id": commit} for name in ("tokenizer.json", "encoding/encoding.py")}
        (repository / "trees" / f"{commit}.json").write_text(json.dumps({"format_version": 1, "files": files}))
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)


@pytest.mark.parametrize(("revision", "temperature"), [(None, 0.5), ("older", 0.25), ("b" * 40, 0.25)])
def test_an_offline_cache_with_the_tokenizer_is_enough(offline_hub, revision, temperature):
    loaded = load("team/model", profile="v4-0731", revision=revision)
    assert loaded.profile.sampling == {"temperature": temperature}


def test_a_revision_that_is_not_there_is_named(offline_hub):
    with pytest.raises(SetupError, match="its revision newer"):
        load("team/model", profile="v4-0731", revision="newer")


async def test_a_mirror_that_is_given_years_to_answer_gives_the_checkpoint(tmp_path):
    make_checkpoint(tmp_path / "model")
    async with hub("team/model", tmp_path / "model") as url:
        mirror = {"HF_ENDPOINT": url, "HF_HUB_ETAG_TIMEOUT": "1500000000", "HF_HUB_OFFLINE": "0"}
        code, output = await run_seekgate(
            *("render", "--profile", "v4-0731", "--tokenizer", "team/model", "-"),
            env=mirror | {"HF_HUB_CACHE": str(tmp_path / "cache")},
            stdin=b'{"messages": [{"role": "user", "content": "From Basel?"}]}',
        )
    assert code == 0, output
    assert "From Basel?" in output
