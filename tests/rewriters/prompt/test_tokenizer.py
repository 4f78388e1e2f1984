"""Our ids against transformers', on small tokenizers that each have one feature of tokenizer.json."""

import base64
import json
import random

import pytest
import tokenizers
from tokenizers import AddedToken, Regex, decoders, models, normalizers, pre_tokenizers, processors, trainers
from transformers import AutoTokenizer

from seekgate_rewriters import PROFILES, Checkpoint, Tokenizer
from seekgate_rewriters.errors import SetupError
from seekgate_rewriters.prompt.checks import check_encoding
from seekgate_rewriters.types.marker import Marker

MARKERS = [Marker("<|user|>"), Marker("<|end|>"), Marker("<think>")]
WORDS = ["the", "The", "tide", "2027", "e\u0301", "杭州", "🙂", "\ufffd", "<table>", "<", ".", "'s"]
SPACES = [" ", "  ", "    ", "\n", "\n\n", "\t", "\xa0", "\u3000", "\x1f"]
CORPUS = ["the tide is high in 2027,  the\n\nThe tide's low. 杭州 <table>"] * 3


def byte_level(pre_tokenizer=None, normalizer=None, **model_options):
    tokenizer = tokenizers.Tokenizer(models.BPE(**model_options))
    tokenizer.normalizer = normalizer
    tokenizer.pre_tokenizer = pre_tokenizer or pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(initial_alphabet=pre_tokenizers.ByteLevel.alphabet(), show_progress=False)
    tokenizer.train_from_iterator(CORPUS, trainer)
    return tokenizer


def split_first(splitter):
    bytes_only = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    return byte_level(pre_tokenizers.Sequence([splitter, bytes_only]))


def byte_fallback(*first_normalizers):
    """As Gemma's, or with a `Prepend` as Phi-3's."""
    pieces = [f"<0x{byte:02X}>" for byte in range(256)] + ["▁", "t", "h", "e", "杭", "th", "the", "▁the"]
    vocabulary = {piece: id for id, piece in enumerate(pieces)}
    model = models.BPE(vocabulary, [("t", "h"), ("th", "e"), ("▁", "the")], byte_fallback=True)
    tokenizer = tokenizers.Tokenizer(model)
    tokenizer.normalizer = normalizers.Sequence([*first_normalizers, normalizers.Replace(" ", "▁")])
    steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
    tokenizer.decoder = decoders.Sequence([*steps, decoders.Strip(" ", 1)] if first_normalizers else steps)
    return tokenizer


def with_markers(tokenizer, markers=MARKERS, **flags):
    flags = {"normalized": False, "special": True} | flags
    tokenizer.add_tokens([AddedToken(str(marker), **flags) for marker in markers])
    return tokenizer


def with_text_tokens(tokenizer, texts=("\n\n", "    ", "<table>"), **flags):
    tokenizer.add_tokens([AddedToken(text, normalized=False, **flags) for text in texts])
    return with_markers(tokenizer)


def with_saved_limits():
    tokenizer = with_markers(byte_level())
    tokenizer.enable_truncation(4)
    tokenizer.enable_padding(length=4)
    return tokenizer


def with_start_token():
    tokenizer = with_markers(byte_level())
    start = ("<|end|>", tokenizer.token_to_id("<|end|>"))
    tokenizer.post_processor = processors.TemplateProcessing(single="<|end|> $A", special_tokens=[start])
    return tokenizer


FEATURES = {
    "plain": lambda: with_markers(byte_level()),
    "truncation and padding": with_saved_limits,
    "post-processor": with_start_token,
    "lstrip": lambda: with_markers(byte_level(), lstrip=True),
    "rstrip": lambda: with_markers(byte_level(), rstrip=True),
    "both strips": lambda: with_markers(byte_level(), lstrip=True, rstrip=True),
    "markers that are not special": lambda: with_markers(byte_level(), special=False, normalized=True),
    "added tokens that are text": lambda: with_text_tokens(byte_level()),
    "text tokens with strips": lambda: with_text_tokens(byte_level(), ["<table>"], lstrip=True, rstrip=True),
    "a text token that is a whole word": lambda: with_text_tokens(byte_level(), ["<table>"], single_word=True),
    "prefix space": lambda: with_markers(byte_level(pre_tokenizers.ByteLevel(add_prefix_space=True))),
    "NFC": lambda: with_markers(byte_level(normalizer=normalizers.NFC())),
    "lower case": lambda: with_markers(byte_level(normalizer=normalizers.Lowercase())),
    "digits": lambda: with_markers(split_first(pre_tokenizers.Digits(individual_digits=True))),
    "pattern": lambda: with_markers(split_first(pre_tokenizers.Split(Regex(r" ?\p{L}+|\s+(?!\S)"), "isolated"))),
    "ignore_merges": lambda: with_markers(byte_level(ignore_merges=True)),
    "byte fallback": lambda: with_text_tokens(byte_fallback()),
    "prepended space": lambda: with_markers(byte_fallback(normalizers.Prepend("▁")), rstrip=True),
}


def save(folder, tokenizer, **config):
    tokenizer.save(str(folder / "tokenizer.json"))
    config = {"tokenizer_class": "PreTrainedTokenizerFast", "chat_template": "".join(MARKERS)} | config
    (folder / "tokenizer_config.json").write_text(json.dumps(config))


def load(folder):
    files = Checkpoint(folder)
    return Tokenizer(files.tokenizer_file, files.control_vocabulary("template"))


def assert_ids_are_those_of_transformers(folder, markers=MARKERS):
    ours = load(folder)
    theirs = AutoTokenizer.from_pretrained(folder)
    chance = random.Random(0)
    for length in [*range(12)] * 25 + [3000]:
        pieces = chance.choices([*markers, *markers, *WORDS, *SPACES], k=length)
        assert list(ours.encode(pieces)) == theirs.encode("".join(pieces), add_special_tokens=False), pieces


@pytest.mark.parametrize("feature", FEATURES)
def test_ids_are_those_of_transformers(tmp_path, feature):
    save(tmp_path, FEATURES[feature]())
    assert_ids_are_those_of_transformers(tmp_path)


def test_the_config_adds_tokens_and_overrides_flags(tmp_path):
    tokenizer = with_markers(byte_level(), MARKERS[:2])
    first = tokenizer.token_to_id(MARKERS[0])
    flags = {"special": True, "normalized": False, "rstrip": True}
    decoder = {id: flags | {"content": marker} for id, marker in enumerate(MARKERS, first)}
    save(tmp_path, tokenizer, added_tokens_decoder=decoder)
    assert_ids_are_those_of_transformers(tmp_path)


@pytest.mark.parametrize("feature", FEATURES)
def test_a_spelled_marker_stays_text(tmp_path, feature):
    save(tmp_path, FEATURES[feature]())
    tokenizer = load(tmp_path)
    assert set(tokenizer.control_ids) == set(MARKERS)
    assert set(tokenizer.encode([" ".join(MARKERS)])).isdisjoint(tokenizer.control_ids.values())


@pytest.mark.parametrize("feature", ["added tokens that are text", "byte fallback", "prepended space"])
def test_the_bytes_of_the_tokens_make_up_the_text(tmp_path, feature):
    save(tmp_path, FEATURES[feature]())
    tokenizer = load(tmp_path)
    text = " ".join(WORDS + SPACES) + "<think>"
    written = b"".join(map(tokenizer.token_bytes, tokenizer.encode_output(text))).decode()
    assert written == (f" {text}" if feature == "prepended space" else text)
    assert tokenizer.token_bytes(10**6) == b""


def test_a_pipeline_that_the_library_lacks_is_refused(tmp_path):
    save(tmp_path, with_markers(byte_level(pre_tokenizers.Metaspace())))
    with pytest.raises(SetupError, match="Metaspace"):
        load(tmp_path)


@pytest.mark.parametrize("flag", ["lstrip", "rstrip"])
def test_tokens_of_whitespace_beside_tokens_that_swallow_it_are_refused(tmp_path, flag):
    save(tmp_path, with_markers(with_text_tokens(byte_level()), **{flag: True}))
    with pytest.raises(SetupError, match="cannot give its ids"):
        load(tmp_path)


@pytest.mark.parametrize("flags", [{"single_word": True}, {"lstrip": True}])
def test_markers_whose_ids_cannot_be_matched_are_refused(tmp_path, flags):
    profile = PROFILES["v4.1"]
    save(tmp_path, with_markers(byte_level(), profile.renderer.markers, **flags))
    with pytest.raises(SetupError, match="cannot give its ids"):
        check_encoding(profile, load(tmp_path))


def save_tiktoken(folder, *added):
    ranks = [bytes([byte]) for byte in range(256)] + [b"lo", b"oW", b"12", b"34", b"a\xe6"]
    lines = [f"{base64.b64encode(token).decode()} {rank}\n" for rank, token in enumerate(ranks)]
    (folder / "tiktoken.model").write_text("".join(lines))
    # Kimi leaves gaps between the ids, and does not flag the markers of calls.
    decoder = {300 + 2 * at: {"content": content, "special": False} for at, content in enumerate(added)}
    (folder / "tokenizer_config.json").write_text(json.dumps({"added_tokens_decoder": decoder}))


def test_kimis_tiktoken_file_is_split_by_its_pattern(tmp_path):
    save_tiktoken(tmp_path, "<|im_middle|>", "<|tool_call_begin|>")
    tokenizer = load(tmp_path)
    # Nothing merges across a change of case, past three digits, or into a Chinese character.
    assert list(tokenizer.encode(["oW 1234 a杭 lo"])) == [*b"oW ", 258, *b"34 a", *"杭 ".encode(), 256]
    assert list(tokenizer.encode([Marker("<|tool_call_begin|>"), "<|im_middle|>"])) == [302, *b"<|im_middle|>"]
    assert [tokenizer.token_bytes(id) for id in (260, 302, 301)] == [b"a\xe6", b"<|tool_call_begin|>", b""]


def test_another_vendors_tiktoken_file_is_refused(tmp_path):
    save_tiktoken(tmp_path, "<|im_start|>")
    with pytest.raises(SetupError, match="only Kimi's"):
        load(tmp_path)
