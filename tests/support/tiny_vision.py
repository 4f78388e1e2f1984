"""The reciting model behind a LLaVA image tower that sees nothing, so that real engines take images.

Every image becomes `IMAGE_TOKENS` positions that look like a token outside the scripts, and the recital is unchanged.
"""

import json
import shutil
from dataclasses import dataclass

import gguf
import numpy as np
from safetensors.numpy import load_file, save_file

from tests.support.checkpoints import checkpoint, reference_tokenizer
from tests.support.engines import IMAGE_TOKENS
from tests.support.tiny_model import HIDDEN

MARKER = "<｜deepseek_image｜>"
_SIDE = 224
_PATCH = 14
_WIDTH = 32
_LAYERS = 2
_HEADS = 2
_TOWER = "vision_tower.vision_model"


@dataclass(frozen=True)
class _Tensor:
    hub_name: str
    gguf_name: str
    values: np.ndarray


def build_vision_model(text_model, folder):
    """Writes a checkpoint for vLLM into the folder, and mmproj.gguf for llama.cpp."""
    shutil.copytree(checkpoint("v4.1"), folder)  # the same vocabulary, with a name for the image token
    marker_id = reference_tokenizer("v4.1").token_to_id(MARKER)
    text_weights = load_file(text_model / "model.safetensors")
    tower = _tower(seen_as=text_weights["model.embed_tokens.weight"][marker_id])
    weights = {f"language_model.{name}": values for name, values in text_weights.items()}
    weights |= {tensor.hub_name: tensor.values for tensor in tower}
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    for name, config in _configs(json.loads((text_model / "config.json").read_text()), marker_id).items():
        (folder / name).write_text(json.dumps(config))
    _write_projector(folder / "mmproj.gguf", tower)


def _tower(seen_as):
    """All zeros but the last bias, which is then what the language model sees."""

    def weight(hub_name, gguf_name, *shape):
        return [_Tensor(f"{hub_name}.weight", f"{gguf_name}.weight", np.zeros(shape, np.float32))]

    def layer(hub_name, gguf_name, *shape, bias=0):
        values = np.full(shape[0], bias, np.float32)
        return [*weight(hub_name, gguf_name, *shape), _Tensor(f"{hub_name}.bias", f"{gguf_name}.bias", values)]

    tensors = [_Tensor(f"{_TOWER}.embeddings.class_embedding", "v.class_embd", np.zeros(_WIDTH, np.float32))]
    tensors += weight(f"{_TOWER}.embeddings.patch_embedding", "v.patch_embd", _WIDTH, 3, _PATCH, _PATCH)
    tensors += weight(f"{_TOWER}.embeddings.position_embedding", "v.position_embd", IMAGE_TOKENS + 1, _WIDTH)
    tensors += layer(f"{_TOWER}.pre_layrnorm", "v.pre_ln", _WIDTH)  # the misspelling is CLIP's
    for number in range(_LAYERS):
        hub_block = f"{_TOWER}.encoder.layers.{number}"
        gguf_block = f"v.blk.{number}"
        for part in ("q", "k", "v", "out"):
            tensors += layer(f"{hub_block}.self_attn.{part}_proj", f"{gguf_block}.attn_{part}", _WIDTH, _WIDTH)
        tensors += layer(f"{hub_block}.layer_norm1", f"{gguf_block}.ln1", _WIDTH)
        tensors += layer(f"{hub_block}.layer_norm2", f"{gguf_block}.ln2", _WIDTH)
        tensors += layer(f"{hub_block}.mlp.fc1", f"{gguf_block}.ffn_up", 2 * _WIDTH, _WIDTH)
        tensors += layer(f"{hub_block}.mlp.fc2", f"{gguf_block}.ffn_down", _WIDTH, 2 * _WIDTH)
    tensors += layer(f"{_TOWER}.post_layernorm", "v.post_ln", _WIDTH)
    tensors += layer("multi_modal_projector.linear_1", "mm.0", HIDDEN, _WIDTH)
    tensors += layer("multi_modal_projector.linear_2", "mm.2", HIDDEN, HIDDEN, bias=seen_as)
    return tensors


def _configs(text_config, marker_id):
    return {
        "config.json": {
            "architectures": ["LlavaForConditionalGeneration"],
            "model_type": "llava",
            "image_token_index": marker_id,
            "tie_word_embeddings": False,
            "text_config": text_config,
            "vision_config": {
                "model_type": "clip_vision_model",
                "image_size": _SIDE,
                "patch_size": _PATCH,
                "hidden_size": _WIDTH,
                "intermediate_size": 2 * _WIDTH,
                "num_hidden_layers": _LAYERS,
                "num_attention_heads": _HEADS,
            },
            "vision_n_layers": _LAYERS,  # how a V4 checkpoint shows that it has vision
        },
        "preprocessor_config.json": {
            "image_processor_type": "CLIPImageProcessor",
            "size": {"shortest_edge": _SIDE},
            "crop_size": {"height": _SIDE, "width": _SIDE},
        },
        "processor_config.json": {
            "processor_class": "LlavaProcessor",
            "image_token": MARKER,
            "patch_size": _PATCH,
            "num_additional_image_tokens": 1,
            "vision_feature_select_strategy": "default",
        },
    }


def _write_projector(file, tower):
    writer = gguf.GGUFWriter(file, "clip")
    writer.add_clip_has_vision_encoder(True)
    writer.add_clip_projector_type("mlp")
    writer.add_vision_image_size(_SIDE)
    writer.add_vision_patch_size(_PATCH)
    writer.add_vision_embedding_length(_WIDTH)
    writer.add_vision_feed_forward_length(2 * _WIDTH)
    writer.add_vision_projection_dim(HIDDEN)
    writer.add_vision_block_count(_LAYERS)
    writer.add_vision_head_count(_HEADS)
    writer.add_vision_attention_layernorm_eps(1e-5)
    writer.add_vision_image_mean([0.5] * 3)
    writer.add_vision_image_std([0.5] * 3)
    for tensor in tower:
        is_convolution = tensor.values.ndim == 4
        writer.add_tensor(tensor.gguf_name, tensor.values.astype(np.float16 if is_convolution else np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
