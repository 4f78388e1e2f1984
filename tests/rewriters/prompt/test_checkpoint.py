import json

import pytest

from seekgate_rewriters import PROFILES, Checkpoint, Defaults
from seekgate_rewriters.errors import SetupError
from seekgate_rewriters.families.profile import Detection
from seekgate_rewriters.families.profiles import find_name_conflict
from seekgate_rewriters.prompt.checks import check_defaults, check_markers
from tests.rewriters.rig import plan, say, vocabulary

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
    assert folder_with(tmp_path, model_type, encoder, template).detect(["DeepSeek-V3-0324"]).profile == profile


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
    assert folder_with(tmp_path).detect(["/tokenizer", name]) == Detection(profile, f"the name {name}")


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


@pytest.mark.parametrize(
    ("model_type", "template", "name"),
    [
        ("granitemoehybrid", "<|start_of_role|>", "model"),
        (None, "<|im_start|>", "model"),
        ("deepseek_v3", "<|im_start|>{% if thinking %}</think>{% endif %}", "Kimi-K2"),
        ("deepseek_v32", "<|user|>", "model"),
        ("qwen2", "<｜Assistant｜><think>", "model"),
        (None, "<｜Assistant｜><think>", "DeepSeek-R1-Distill-Qwen-7B"),
    ],
)
def test_another_model_with_a_chat_template_is_served_by_it(tmp_path, model_type, template, name):
    assert folder_with(tmp_path, model_type, template=template).detect([name]).profile == "template"


@pytest.mark.parametrize("model_type", [None, "deepseek_v4", "deepseek_v5"])
def test_deepseeks_own_template_is_no_reason_to_guess(tmp_path, model_type):
    with pytest.raises(SetupError, match="--profile"):
        folder_with(tmp_path, model_type, template=V31).detect(["model"])


@pytest.mark.parametrize(
    ("profile", "tokenizer", "name", "conflicts"),
    [
        ("v3.2", "v4-0731", "DeepSeek-V3.2", True),
        ("v4-0731", "v4-0731", "DeepSeek-V3.2", True),
        ("v4-preview", "v4.1", "DeepSeek-V4-Flash", True),
        ("v4-0731", "v4-0731", "DeepSeek-V4.1-Flash", True),
        ("v3.2", "v3.2", "DeepSeek-V3.2", False),
        ("v4-0731", "v4-0731", "DeepSeek-V4-Pro", False),
        ("v4-0731", "v4-0731", "model", False),
    ],
)
def test_an_engines_model_name_can_contradict_the_tokenizer(profile, tokenizer, name, conflicts):
    assert bool(find_name_conflict(profile, vocabulary(tokenizer).control_ids, [name])) == conflicts


def test_sampling_is_the_requests_then_the_settings_then_the_checkpoints(tmp_path):
    recommended = {"temperature": 0.6, "top_p": 0.95, "top_k": 20, "min_p": 0.1, "repetition_penalty": 1.05}
    (tmp_path / "generation_config.json").write_text(json.dumps(recommended | {"do_sample": True}))
    profile = folder_with(tmp_path).profile("v3")
    body = {"messages": [say("user", "Hi")]}
    assert plan(body, profile).options == recommended
    overridden = plan(body | {"top_p": 0.5, "top_k": 3}, profile, temperature=0, top_p=0.7).options
    assert overridden == recommended | {"temperature": 0, "top_p": 0.5, "top_k": 3}


def test_sampling_that_is_switched_off_is_not_sent(tmp_path):
    off = {"temperature": None, "top_k": -1, "min_p": 0.0, "repetition_penalty": 1.0}
    (tmp_path / "generation_config.json").write_text(json.dumps(off))
    options = plan({"messages": [say("user", "Hi")]}, folder_with(tmp_path).profile("v3")).options
    assert options == {"temperature": 1.0, "top_p": 1.0}


def test_sampling_that_no_engine_takes_is_found_at_start_up(tmp_path):
    (tmp_path / "generation_config.json").write_text('{"top_p": "high"}')
    with pytest.raises(SetupError, match=r"generation_config\.json: top_p"):
        folder_with(tmp_path).profile("v3")


@pytest.mark.parametrize("model_type", ["deepseek_v2", "deepseek_v5", "deepseek_v4"])
def test_a_model_type_that_does_not_settle_it_is_not_guessed(tmp_path, model_type):
    with pytest.raises(SetupError, match="--profile"):
        folder_with(tmp_path, model_type).detect(["model"])


def test_without_an_encoder_the_name_tells_v41s_revision(tmp_path):
    files = folder_with(tmp_path, "deepseek_v41", template="<｜System｜>")
    assert [files.detect([name]).profile for name in ("DeepSeek-V4.1-Flash-1017", "model")] == ["v4.1-1017", "v4.1"]


def test_v4s_tokenizer_cannot_stand_in_for_v41s():
    with pytest.raises(SetupError, match="no <｜System｜> token"):
        check_markers(PROFILES["v4.1"], vocabulary("v4-0731"))


def test_a_default_effort_that_the_profile_lacks_is_found_at_start_up():
    with pytest.raises(SetupError, match="reasoning_effort"):
        check_defaults(PROFILES["v4-0731"], Defaults(reasoning_effort=40))
