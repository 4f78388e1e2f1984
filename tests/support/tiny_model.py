"""A one-layer Llama on V4's tokenizer that makes a real engine recite DeepSeek output. It is built, not trained.

Every token of a script gets a code of plus and minus ones. Attention head j uses RoPE to look exactly j tokens back
and copies that token's code. One MLP neuron for each script position recognises the last few codes and writes the code
of the next token. So the reply depends only on how the prompt ends, whatever its length and the temperature.
"""

import json
import shutil

import gguf
import numpy as np
from safetensors.numpy import save_file

from tests.support.checkpoints import EOS, checkpoint, reference_tokenizer

PROFILE = "v4-0731"
REASONING = "The user wants code and the weather. I should call the tool."
ANSWER = "Here is the code 🦜:\n```python\nprint(1 < 2)\n```\nChecking 杭州 now."
TOOL_NAME, ARGUMENTS = "get_weather", {"city": "Hangzhou", "days": 3}
PARAMETERS = {"type": "object", "properties": {"city": {"type": "string"}, "days": {"type": "integer"}}}
FINAL_REASONING, FINAL_ANSWER = "Got the forecast.", "It is sunny."
JSON_ANSWER = {"city": "Hangzhou"}
ADAPTER = "silent"  # a LoRA adapter, in a folder of that name, under which the model writes nothing
FILLER = " la"  # repeated for ever when no script matches

_OPEN_CALLS = "\n\n<｜DSML｜tool_calls>\n"
_CALL = (
    '<｜DSML｜invoke name="get_weather">\n'
    '<｜DSML｜parameter name="city" string="true">Hangzhou</｜DSML｜parameter>\n'
    '<｜DSML｜parameter name="days" string="false">3</｜DSML｜parameter>\n'
    "</｜DSML｜invoke>\n</｜DSML｜tool_calls>"
)
_JSON_OPENING = '{"'
# (end of the prompt, what follows, rank). The higher rank wins where two match.
_SCRIPTS = [
    ("<think>", REASONING + "</think>", 0),
    ("</think>", ANSWER + _OPEN_CALLS + _CALL + EOS, 0),
    ("</think>" + _OPEN_CALLS, _CALL + EOS, 0),
    ("</tool_result><｜Assistant｜><think>", f"{FINAL_REASONING}</think>{FINAL_ANSWER}{EOS}", 1),
    ("</tool_result><｜Assistant｜></think>", FINAL_ANSWER + EOS, 1),
    # Reached only when a JSON grammar forbids the first choice.
    (_JSON_OPENING, json.dumps(JSON_ANSWER).removeprefix(_JSON_OPENING) + EOS, 0),
]
# These get the first codes, which differ in few bits. So a logit bias of 100 turns the first word of a reply into any
# marker, as it does in a trained model.
_NEIGHBOURS = ("Here", "<think>", "The", "</think>", "｜DSML｜")

BITS, WINDOW, HIDDEN, HEADS, HEAD_SIZE, THETA, CONTEXT = 9, 13, 128, 16, 64, 100.0, 131072
# The hidden state: the codes of WINDOW tokens, a constant one, then the code of the next token.
ONE = BITS * WINDOW
NEXT = slice(ONE + 1, ONE + 1 + BITS)

_LAYER = "model.layers.0."
_HUB_NAMES = {
    "token_embd": "model.embed_tokens",
    "output": "lm_head",
    "output_norm": "model.norm",
    "blk.0.attn_norm": _LAYER + "input_layernorm",
    "blk.0.ffn_norm": _LAYER + "post_attention_layernorm",
    "blk.0.attn_q": _LAYER + "self_attn.q_proj",
    "blk.0.attn_k": _LAYER + "self_attn.k_proj",
    "blk.0.attn_v": _LAYER + "self_attn.v_proj",
    "blk.0.attn_output": _LAYER + "self_attn.o_proj",
    "blk.0.ffn_gate": _LAYER + "mlp.gate_proj",
    "blk.0.ffn_up": _LAYER + "mlp.up_proj",
    "blk.0.ffn_down": _LAYER + "mlp.down_proj",
}


def build_tiny_model(folder):
    """Writes a Hugging Face checkpoint for vLLM into the folder, and model.gguf for llama.cpp."""
    weights = _weights()
    vocabulary, width = len(weights["token_embd"]), len(weights["blk.0.ffn_up"])
    shutil.copytree(checkpoint(PROFILE), folder)
    tensors = {f"{_HUB_NAMES[name]}.weight": weight.astype(np.float16) for name, weight in weights.items()}
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    config = {
        "architectures": ["LlamaForCausalLM"],
        "model_type": "llama",
        "vocab_size": vocabulary,
        "hidden_size": HIDDEN,
        "intermediate_size": width,
        "num_hidden_layers": 1,
        "num_attention_heads": HEADS,
        "num_key_value_heads": 1,
        "head_dim": HEAD_SIZE,
        "rope_theta": THETA,
        "rms_norm_eps": 1e-6,
        "max_position_embeddings": CONTEXT,
        "bos_token_id": 0,
        "eos_token_id": 1,
        "tie_word_embeddings": False,
    }
    (folder / "config.json").write_text(json.dumps(config))
    _write_gguf(folder, weights, vocabulary, width)
    _write_adapter(folder / ADAPTER, weights)


def _write_adapter(folder, weights):
    """Whichever MLP neuron fires, it also writes the code of the end token, louder than anything else."""
    rank = 8
    reads = np.zeros((rank, len(weights["blk.0.ffn_up"])), np.float32)
    writes = np.zeros((HIDDEN, rank), np.float32)
    reads[0] = 1
    writes[NEXT, 0] = 1000 * weights["token_embd"][_encode(EOS)[0], :BITS]
    name = f"base_model.model.{_HUB_NAMES['blk.0.ffn_down']}"
    config = {"peft_type": "LORA", "r": rank, "lora_alpha": rank, "target_modules": ["down_proj"]}
    folder.mkdir()
    save_file({f"{name}.lora_A.weight": reads, f"{name}.lora_B.weight": writes}, folder / "adapter_model.safetensors")
    (folder / "adapter_config.json").write_text(json.dumps(config))


def _encode(text):
    return reference_tokenizer(PROFILE).encode(text, add_special_tokens=False).ids


def _rules():
    """Maps the last few tokens to the next token and its rank."""
    (filler,) = _encode(FILLER)
    rules = {(): (filler, -1)}
    for trigger, text, rank in _SCRIPTS:
        start = _encode(trigger)[-3:]
        tokens = start + _encode(text)
        for position in range(len(start), len(tokens)):
            recent = tuple(tokens[max(0, position - WINDOW) : position])
            assert rules.setdefault(recent, (tokens[position], rank))[0] == tokens[position], "two scripts disagree"
    return rules


def _weights():
    rules = _rules()
    scripted = (token for recent, (following, _) in rules.items() for token in (*recent, following))
    known = list(dict.fromkeys([*(token for text in _NEIGHBOURS for token in _encode(text)), *scripted]))
    assert len(known) < 2**BITS
    codes = np.full((reference_tokenizer(PROFILE).get_vocab_size(), BITS), -1.0)
    for number, token in enumerate(known, 1):
        codes[token] = [1 if number >> bit & 1 else -1 for bit in range(BITS)]

    embedding, output = np.zeros((2, len(codes), HIDDEN), np.float32)
    embedding[:, :BITS], embedding[:, ONE] = codes, 1
    output[known, NEXT] = 4 * codes[known]
    output[_encode(_JSON_OPENING)] = 20 * np.eye(HIDDEN)[-1]  # always the second choice
    return {
        "token_embd": embedding,
        "output": output,
        "output_norm": np.ones(HIDDEN),
        # These two undo RMSNorm's scaling, given how many dimensions are in use.
        "blk.0.attn_norm": np.full(HIDDEN, ((BITS + 1) / HIDDEN) ** 0.5),
        "blk.0.ffn_norm": np.full(HIDDEN, ((ONE + 1) / HIDDEN) ** 0.5),
        **_attention(),
        **_mlp(rules, codes),
    }


def _attention():
    query, key, value = (np.zeros((heads * HEAD_SIZE, HIDDEN)) for heads in (HEADS, 1, 1))
    output = np.zeros((HIDDEN, HEADS * HEAD_SIZE))
    half = HEAD_SIZE // 2
    key[:half, ONE] = 8
    value[:BITS, :BITS] = np.eye(BITS)
    for back in range(1, WINDOW):
        angles, head = -back * THETA ** (-np.arange(half) / half), (back - 1) * HEAD_SIZE
        query[head : head + HEAD_SIZE, ONE] = 8 * np.r_[np.cos(angles), np.sin(angles)]
        output[back * BITS : (back + 1) * BITS, head : head + BITS] = np.eye(BITS)
    return {"blk.0.attn_q": query, "blk.0.attn_k": key, "blk.0.attn_v": value, "blk.0.attn_output": output}


def _mlp(rules, codes):
    width = -(-len(rules) // 128) * 128
    gate, up, down = np.zeros((width, HIDDEN)), np.zeros((width, HIDDEN)), np.zeros((HIDDEN, width))
    for neuron, (recent, (following, rank)) in enumerate(rules.items()):
        for back, token in enumerate(reversed(recent)):
            gate[neuron, back * BITS : (back + 1) * BITS] = 16 * codes[token]
        gate[neuron, ONE] = 16 * (1 - BITS * len(recent))
        up[neuron, ONE] = 1
        strength = 8.0 ** (rank + 1)
        down[NEXT, neuron], down[-1, neuron] = strength * codes[following], strength
    return {"blk.0.ffn_gate": gate, "blk.0.ffn_up": up, "blk.0.ffn_down": down}


def _write_gguf(folder, weights, vocabulary, width):
    writer = gguf.GGUFWriter(folder / "model.gguf", "llama")
    writer.add_context_length(CONTEXT)
    writer.add_embedding_length(HIDDEN)
    writer.add_block_count(1)
    writer.add_feed_forward_length(width)
    writer.add_head_count(HEADS)
    writer.add_head_count_kv(1)
    writer.add_vocab_size(vocabulary)
    writer.add_key_length(HEAD_SIZE)
    writer.add_value_length(HEAD_SIZE)
    writer.add_rope_dimension_count(HEAD_SIZE)
    writer.add_rope_freq_base(THETA)
    writer.add_layer_norm_rms_eps(1e-6)
    _add_gguf_vocabulary(writer, json.loads((folder / "tokenizer.json").read_bytes()), vocabulary)
    for name, weight in weights.items():
        if name.endswith(("attn_q", "attn_k")):  # GGUF interleaves the two halves that RoPE pairs
            weight = weight.reshape(-1, 2, HEAD_SIZE // 2, HIDDEN).swapaxes(1, 2).reshape(weight.shape)
        writer.add_tensor(f"{name}.weight", weight.astype(np.float16 if len(weight) == vocabulary else np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _add_gguf_vocabulary(writer, spec, vocabulary):
    types = [gguf.TokenType.NORMAL] * vocabulary
    for token in spec["added_tokens"]:
        # As llama.cpp's converter classes them; the server leaves control tokens out of its text.
        control = token["special"] or token["content"].startswith(("<｜", "<|"))
        types[token["id"]] = gguf.TokenType.CONTROL if control else gguf.TokenType.USER_DEFINED
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("deepseek-v3")
    writer.add_token_list([reference_tokenizer(PROFILE).id_to_token(token) for token in range(vocabulary)])
    writer.add_token_types(types)
    writer.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in spec["model"]["merges"]])
    writer.add_bos_token_id(0)
    writer.add_eos_token_id(1)
    writer.add_add_bos_token(True)
