"""A small random model of any architecture that transformers can make, by shrinking its default config."""

import re
from contextlib import suppress

import torch
import transformers
from transformers.models.auto import modeling_auto

_TASKS = ("", "FOR_MASKED_LM_", "FOR_CAUSAL_LM_", "FOR_SEQ_TO_SEQ_CAUSAL_LM_", "FOR_SPEECH_SEQ_2_SEQ_")
CLASSES = {  # for each type of model, its class with the most heads
    name: own if isinstance(own, str) else own[0]
    for task in (*_TASKS, "FOR_IMAGE_TEXT_TO_TEXT_")
    for name, own in getattr(modeling_auto, f"MODEL_{task}MAPPING_NAMES").items()
}
_SIZES = {
    r"(hidden_size|d_model|n_embd|dim|emb_dim|embed_dim|embedding_size|embedding_dim|d_embed|word_embed_proj_dim)": 32,
    r"(out_hidden_size|.*intermediate_size.*|.*ffn_dim|d_ff|d_inner|n_inner|hidden_dim|ffn_hidden_size|mlp_dim)": 32,
    r"(.*_)?(heads|n_head)": 2,
    r"(.*head_dim|d_kv|d_head|.*lora_rank|kv_channels|hidden_size_per_layer_input|rotary_dim)": 16,
    r"(n_routed_experts|num_(local_)?experts|moe_num_experts)": 4,
    r"(num_experts_per_tok|moe_topk|moe_k|n_group|topk_group)": 1,
    r"ngram_vocab_size_base|ple_embed_dim": 64,
}
_WITH_WHOLE_HEADS = {keys: 256 if size == 32 else size for keys, size in _SIZES.items() if size != 16}
_LAYERS = re.compile(r"(num_hidden|n|num|encoder|decoder|num_decoder|num_encoder)_layers?|depth")
_MOST_WEIGHTS = 40e6


def _shrunk(settings, rows, layers, sizes, is_text=True):
    small = {}
    depth = next((value for key, value in settings.items() if _LAYERS.fullmatch(str(key))), None)
    for key, value in settings.items():
        name = str(key)
        if isinstance(value, dict):
            value = _shrunk(value, rows, layers, sizes, is_text and not re.search("vision|audio|vq|codec|image", name))
        elif isinstance(value, list) and len(value) == depth and "token" not in name:
            value = value[:layers]
        elif is_text and name in (
            "vocab_size",
            "vocab_size_per_layer_input",
            "decoder_vocab_size",
            "unpadded_vocab_size",
        ):
            value = value and rows
        elif is_text and name.endswith(("token_id", "token_index")) and value is not None:
            value = {"bos_token_id": rows - 2, "eos_token_id": rows - 1, "pad_token_id": 1}.get(name, 2 + len(small))
        elif type(value) is int and _LAYERS.fullmatch(name):
            value = min(value, layers)
        elif type(value) is int:
            value = next((min(value, size) for keys, size in sizes.items() if re.fullmatch(keys, name)), value)
        small[key] = value
    return small


@torch.no_grad()
def output(model, ids):
    """Its logits, or else its hidden states. None if it needs more than ids."""
    ids = torch.tensor([ids])
    for more in ({}, {"decoder_input_ids": ids}):
        with suppress(Exception):
            torch.manual_seed(0)
            return model(input_ids=ids, use_cache=False, **more)[0].float()
    return None


def tiny(name, rows, **changes):
    """None if it has no tokens, or cannot be made small in this way. The bos and the eos are the last two ids."""
    found = None
    for layers, sizes in ((2, _SIZES), (2, _WITH_WHOLE_HEADS), (4, _SIZES), (8, _SIZES)):
        with suppress(Exception):
            model_class = getattr(transformers, CLASSES[name])
            config_class = transformers.CONFIG_MAPPING[name]
            config = config_class.from_dict(_shrunk(config_class().to_dict(), rows, layers, sizes) | changes)
            with torch.device("meta"):
                skeleton = model_class(config)
            if len(skeleton.get_input_embeddings().weight) >= rows == config.get_text_config().vocab_size:
                assert skeleton.num_parameters() < _MOST_WEIGHTS
                torch.manual_seed(0)
                found = model_class(config).eval()
                if output(found, [rows - 2, 70, 80, rows - 1]) is not None:
                    break
    return found
