"""Write a trained tokenizer as the stock files that transformers loads.

They are written by hand, since `save_pretrained` of transformers 5 writes files that version 4 refuses.
"""

import math

from hubtok.artifact.manifest import json_bytes
from hubtok.artifact.store import CHAT_TEMPLATE, TOKENIZER_CONFIG, TOKENIZER_JSON
from hubtok.artifact.tokenizer_json import byte_level, split_step
from hubtok.engine import patterns
from hubtok.engine.unigram import COST_PER_NAT
from hubtok.engine.vocabulary import MergeVocabulary, Piece, PieceVocabulary, UnigramVocabulary
from hubtok.kinds.bpe.layout import Layout
from hubtok.kinds.bpe.model import BpeModel
from hubtok.kinds.bpe.recipe import BpeOptions
from hubtok.kinds.bpe.settings import config_settings
from hubtok.native import ASCII_CHARACTERS
from hubtok.records import JsonObject
from hubtok.runtimes.traits import BYTE_PIECES, UNKNOWN_PIECE

# Under `shortest` a token costs so much that the fewest always win, and commoner tokens get a credit that breaks
# ties. Whole numbers add up exactly, so ties fall the same way in every version of tokenizers.
_COST = 4096
MOST_CREDIT = 15

_BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": False}
SPECIAL_FLAGS = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": False, "special": True}


def _bpe_model(vocabulary: MergeVocabulary) -> JsonObject:
    names = [byte_level(token) for token in vocabulary.tokens]
    return {
        "type": "BPE",
        "dropout": None,
        "unk_token": None,
        "byte_fallback": False,
        "vocab": {name: number for number, name in enumerate(names)},
        "merges": [f"{names[merge.left]} {names[merge.right]}" for merge in vocabulary.merges],
    }


def credits(pieces: tuple[Piece, ...]) -> list[int]:
    """Each piece's credit: `MOST_CREDIT` for the most used, less the log of how many times rarer it is."""
    most_uses = max((piece.uses for piece in pieces), default=0)
    return [max(MOST_CREDIT + round(math.log((piece.uses + 1) / (most_uses + 1))), 0) for piece in pieces]


def _scores(vocabulary: PieceVocabulary) -> dict[str, float]:
    """The Unigram model's score of each piece and each ASCII character."""
    if isinstance(vocabulary, UnigramVocabulary):
        return {token.decode(): -cost / COST_PER_NAT for token, cost in vocabulary.costs.items()}
    scores = {chr(point): float(MOST_CREDIT // 2 - _COST) for point in range(ASCII_CHARACTERS)}
    for piece, credit in zip(vocabulary.pieces, credits(vocabulary.pieces), strict=True):
        scores[piece.text] = float(credit - _COST)
    return scores


def _unigram_model(vocabulary: PieceVocabulary, layout: Layout) -> JsonObject:
    if layout.fixed_pieces:
        names = [*BYTE_PIECES, *layout.fixed_pieces]
        unknown_id = names.index(UNKNOWN_PIECE)
    else:
        names = [chr(byte) if chr(byte).isascii() else name for byte, name in enumerate(BYTE_PIECES)]
        unknown_id = 0xFF  # the model needs one, and never gives it: no text holds this byte
    scores = _scores(vocabulary)
    # A name such as <0xE0> costs more than spelling that name out, so that text which holds it comes back.
    vocab = [[name, scores[name] if len(name) == 1 else -8.0 * _COST] for name in names]
    vocab += [[piece.text, scores[piece.text]] for piece in vocabulary.pieces]
    return {"type": "Unigram", "unk_id": unknown_id, "byte_fallback": True, "vocab": vocab}


def _in_sequence(key: str, steps: list[JsonObject]) -> JsonObject | None:
    """The steps as one part of a tokenizer.json. A sequence of them is under `key`."""
    if len(steps) > 1:
        return {"type": "Sequence", key: steps}
    return steps[0] if steps else None


def _replace_step(pattern: str, content: str) -> JsonObject:
    return {"type": "Replace", "pattern": {"Regex": pattern}, "content": content}


def _post_processor(model: BpeModel, options: BpeOptions) -> JsonObject | None:
    """The step that adds bos and eos. Each text of a pair gets its own, as with `add_bos_token` in transformers."""
    added = [*options.tokens_before, *options.tokens_after]
    if not added:
        return None

    def framed(sequence: str, type_id: int) -> list[JsonObject]:
        before = [{"SpecialToken": {"id": token, "type_id": type_id}} for token in options.tokens_before]
        after = [{"SpecialToken": {"id": token, "type_id": type_id}} for token in options.tokens_after]
        return [*before, {"Sequence": {"id": sequence, "type_id": type_id}}, *after]

    return {
        "type": "TemplateProcessing",
        "single": framed("A", 0),
        "pair": framed("A", 0) + framed("B", 1),
        "special_tokens": {
            token: {"id": token, "ids": [model.special_ids[token]], "tokens": [token]} for token in sorted(added)
        },
    }


def _tokenizer_json(model: BpeModel, options: BpeOptions, unicode: str) -> JsonObject:
    layout = options.layout
    normalizers: list[JsonObject] = [] if unicode == "none" else [{"type": unicode}]
    steps = [split_step(pattern) for pattern in layout.splits]
    decoders: list[JsonObject]
    if isinstance(model.vocabulary, MergeVocabulary):
        steps.append(_BYTE_LEVEL)
        decoders = [_BYTE_LEVEL]
        stock_model = _bpe_model(model.vocabulary)
    else:
        decoders = [{"type": "ByteFallback"}, {"type": "Fuse"}]
        stock_model = _unigram_model(model.vocabulary, layout)
    if layout.openers:
        normalizers.append(_replace_step(patterns.adding_pattern(layout.openers), " "))
        normalizers.append({"type": "Prepend", "prepend": " "})
        decoders.append(_replace_step(patterns.removing_pattern(layout.openers), ""))
    return {
        "version": "1.0",
        "truncation": None,
        "padding": None,
        "added_tokens": [{"id": n, "content": token, **SPECIAL_FLAGS} for token, n in model.special_ids.items()],
        "normalizer": _in_sequence("normalizers", normalizers),
        "pre_tokenizer": _in_sequence("pretokenizers", steps),
        "post_processor": _post_processor(model, options),
        "decoder": _in_sequence("decoders", decoders),
        "model": stock_model,
    }


def _tokenizer_config(model: BpeModel, options: BpeOptions) -> JsonObject:
    specials = options.special_tokens
    config: JsonObject = {"tokenizer_class": "PreTrainedTokenizerFast"}
    for role, token in specials.roles.items():
        config[f"{role}_token"] = token
    if specials.extra:
        config["additional_special_tokens"] = list(dict.fromkeys(specials.extra))
    config["added_tokens_decoder"] = {
        str(number): {"content": token, **SPECIAL_FLAGS} for token, number in model.special_ids.items()
    }
    config["clean_up_tokenization_spaces"] = False
    config["model_input_names"] = ["input_ids", "attention_mask"]
    return config


def tokenizer_files(model: BpeModel, options: BpeOptions, unicode: str, chat_template: str | None) -> dict[str, bytes]:
    """tokenizer.json, its config and any chat template. `unicode` is the tokenizer's normal form, or "none"."""
    config = _tokenizer_config(model, options) | config_settings(options, chat_template)
    files = {
        TOKENIZER_JSON: json_bytes(_tokenizer_json(model, options, unicode), indent=None),
        TOKENIZER_CONFIG: json_bytes(config),
    }
    if chat_template is not None:
        files[CHAT_TEMPLATE] = chat_template.encode()
    return files
