import json

import pytest

from seekgate_rewriters import PROFILES, Checkpoint, Defaults
from seekgate_rewriters.errors import SetupError
from seekgate_rewriters.prompt.checks import check_defaults, check_markers
from tests.rewriters.rig import vocabulary

V31 = "{% if thinking %}<｜Assistant｜><think>{% endif %}</think>"


def folder_with(folder, model_type=None, encoder=None, template=None):
    (folder / "tokenizer.json").write_text("{}")
    (folder / "config.json").write_text(json.dumps({"model_type": model_type} if model_type else {}))
    (folder / "tokenizer_config.json").write_text(json.dumps({"chat_template": template}))
    if encoder:
        (folder / "encoding").mkdir()
        (folder / "encoding/encoding_ds.py").write_text(f"raise SystemExit\n{encoder}", "utf-8")
    return Checkpoint(folder)


@pytest.mark.parametrize(
    ("model_type", "encoder", "template", "profile"),
    [
        ("deepseek_v41_text", "<｜System｜> # a turn with only tool results", None, "v4.1-1017"),
        ("deepseek_v41", "<｜System｜>", None, "v4.1"),
        ("deepseek_v4", "REASONING_EFFORT_PROMPTS = {}", None, "v4-0731"),
        ("deepseek_v4", "REASONING_EFFORT_MAX = ''", None, "v4-preview"),
        ("deepseek_v32", "thinking ｜DSML｜", None, "v3.2"),
        ("deepseek_v32", None, None, "v3.2"),
        ("deepseek_v32", None, V31, "v3.1"),
        ("deepseek_v3", None, V31, "v3.1"),
        ("deepseek_v3", None, "</think> <｜Assistant｜><think>\\n", "r1"),
        ("deepseek_v3", None, "<｜Assistant｜> </think>", "r1-0528"),
        ("deepseek_v3", None, "<｜Assistant｜>", "v3"),
    ],
)
def test_the_files_decide_before_the_name(tmp_path, model_type, encoder, template, profile):
    assert folder_with(tmp_path, model_type, encoder, template).detect(["DeepSeek-V3-0324"])[0] == profile


@pytest.mark.parametrize(
    ("name", "profile"),
    [
        ("deepseek-ai/DeepSeek-V4.1-Flash-1017", "v4.1-1017"),
        ("deepseek_v41_flash", "v4.1"),
        ("/models/DeepSeek-V4-Pro-0813/", "v4-0731"),
        ("DeepSeek-V4-Flash-DSpark", "v4-preview"),
        ("deepseek-ai/DeepSeek-V4-Pro", "v4-preview"),
        ("DeepSeek-V3.2-Exp", "v3.1"),
        ("DeepSeek-V3.2-Speciale", "v3.2"),
        ("DeepSeek-V3.1-Terminus-Q4_K_M.gguf", "v3.1"),
        ("deepseek-v3-1-terminus", "v3.1"),
        ("deepseek-v3-2", "v3.2"),
        ("DeepSeek-R1-0528", "r1-0528"),
        ("DeepSeek-R1", "r1"),
        ("DeepSeek-V3-0324", "v3"),
        ("/cache/models--deepseek-ai--DeepSeek-V3.2/snapshots/0a1b", "v3.2"),
    ],
)
def test_a_name_that_settles_it(tmp_path, name, profile):
    assert folder_with(tmp_path).detect(["/tokenizer", name]) == (profile, f"the name {name}")


@pytest.mark.parametrize(
    "name",
    [
        "deepseek",
        "deepseek-v4",
        "DeepSeek-R1-Distill-Qwen-7B",
        "DeepSeek-R1-0528-Qwen3-8B",
        "other-v3",
        "DeepSeek-V4.2-Pro",
    ],
)
def test_an_uncertain_name_lists_the_choices(tmp_path, name):
    with pytest.raises(SetupError, match=r"--profile with one of: v4\.1-1017, .*template"):
        folder_with(tmp_path).detect([name])


def test_another_vendors_model_on_the_same_architecture_is_not_guessed(tmp_path):
    with pytest.raises(SetupError, match="--profile"):
        folder_with(tmp_path, "deepseek_v3", template="<|im_start|>{% if thinking %}</think>{% endif %}").detect(["K2"])


@pytest.mark.parametrize("model_type", ["deepseek_v2", "deepseek_v5", "deepseek_v4"])
def test_a_model_type_that_does_not_settle_it_is_not_guessed(tmp_path, model_type):
    with pytest.raises(SetupError, match="--profile"):
        folder_with(tmp_path, model_type).detect(["model"])


def test_without_an_encoder_the_name_tells_v41s_revision(tmp_path):
    files = folder_with(tmp_path, "deepseek_v41", template="<｜System｜>")
    assert [files.detect([name])[0] for name in ("DeepSeek-V4.1-Flash-1017", "model")] == ["v4.1-1017", "v4.1"]


def test_v4s_tokenizer_cannot_stand_in_for_v41s():
    with pytest.raises(SetupError, match="no <｜System｜> token"):
        check_markers(PROFILES["v4.1"], vocabulary("v4-0731"))


def test_a_default_effort_that_the_profile_lacks_is_found_at_start_up():
    with pytest.raises(SetupError, match="reasoning_effort"):
        check_defaults(PROFILES["v4-0731"], Defaults(reasoning_effort=40))
