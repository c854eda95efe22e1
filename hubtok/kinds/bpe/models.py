"""A trained vocabulary as stock tokenizer files, and what those files must do to a text."""

import math
from typing import Any, NamedTuple

import numpy as np

from hubtok.artifact.manifest import json_bytes
from hubtok.artifact.vocabulary import byte_level
from hubtok.engine import patterns
from hubtok.engine.encode import encode_bytes
from hubtok.engine.prune import Piece, token_counter
from hubtok.engine.split import split_sentences
from hubtok.engine.train import Merges, token_bytes
from hubtok.kinds.bpe import BpeOptions
from hubtok.kinds.bpe.pattern import split_words
from hubtok.native import Array, Ragged

# A token costs so much that the fewest always win, and the commoner ones break ties. Whole numbers add up exactly,
# so ties fall the same way in every version of tokenizers.
_COST, _MOST_CREDIT = 4096, 15
_CURVE_POINTS = 24


def _curve_sizes(learned: int) -> list[int]:
    """How many learned tokens each point of the curve keeps; closer together where it bends."""
    return sorted({round(learned * (n / _CURVE_POINTS) ** 2) for n in range(_CURVE_POINTS + 1)})


class MergeModel(NamedTuple):
    merges: Merges

    @property
    def tokens(self) -> list[bytes]:
        return token_bytes(self.merges)

    def parts(self) -> dict[str, Any]:
        names = [byte_level(token) for token in self.tokens]
        mapping = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": False}
        vocab, merges = {name: n for n, name in enumerate(names)}, [f"{names[a]} {names[b]}" for a, b in self.merges]
        model = {
            "type": "BPE",
            "dropout": None,
            "unk_token": None,
            "byte_fallback": False,
            "vocab": vocab,
            "merges": merges,
        }
        return {"steps": [mapping], "decoder": mapping, "model": model}

    def agrees(self, pieces: Ragged, ids: Array, workers: int) -> bool:
        return np.array_equal(encode_bytes(pieces, self.merges, workers), ids)

    def curve(self, pieces: Ragged, ids: Array, workers: int) -> dict[int, int]:
        """Tokens in the text by vocabulary size. Undoing the last merge gives exactly the smaller vocabulary's cut."""
        uses, totals = np.bincount(ids, minlength=256 + len(self.merges)).tolist(), [len(ids)]
        for n, (left, right) in reversed(list(enumerate(self.merges, 256))):
            uses[left] += uses[n]
            uses[right] += uses[n]
            totals.append(totals[-1] + uses[n])
        return {256 + size: totals[-1 - size] for size in _curve_sizes(len(self.merges))}


class ShortestModel(NamedTuple):
    pieces: list[Piece]

    @property
    def tokens(self) -> list[bytes]:
        return [bytes([byte]) for byte in range(256)] + [piece.text.encode() for piece in self.pieces]

    def parts(self) -> dict[str, Any]:
        """ASCII bytes are their own characters, and the other bytes' names cost more than spelling them out."""
        most = max((piece.uses for piece in self.pieces), default=0)
        vocab = [
            [chr(n), float(_MOST_CREDIT // 2 - _COST)] if n < 128 else [f"<0x{n:02X}>", -8.0 * _COST]
            for n in range(256)
        ]
        for piece in self.pieces:
            credit = max(_MOST_CREDIT + round(math.log((piece.uses + 1) / (most + 1))), 0)
            vocab.append([piece.text, float(credit - _COST)])
        decoder = {"type": "Sequence", "decoders": [{"type": "ByteFallback"}, {"type": "Fuse"}]}
        # The model needs an unk_id, and never gives it: no text holds the byte 0xFF.
        return {
            "steps": [],
            "decoder": decoder,
            "model": {"type": "Unigram", "unk_id": 255, "byte_fallback": True, "vocab": vocab},
        }

    def agrees(self, pieces: Ragged, ids: Array, workers: int) -> bool:
        """Paths of equal length are all right; the round trip shows that the one taken spells the text."""
        return token_counter(pieces, [piece.text for piece in self.pieces], workers)(len(self.pieces)) == len(ids)

    def curve(self, pieces: Ragged, ids: Array, workers: int) -> dict[int, int]:
        """Tokens in the text if only the most used are kept."""
        count = token_counter(pieces, [piece.text for piece in self.pieces], workers)
        return {256 + size: count(size) for size in _curve_sizes(len(self.pieces))}


Model = MergeModel | ShortestModel


def split(rows: Ragged, options: BpeOptions) -> Ragged:
    """Our twin of the published pre-tokenizer."""
    if options.reach == "any":
        return rows
    return split_sentences(rows) if options.reach == "phrase" else split_words(rows, options.pattern)


def tokenizer_files(model: Model, options: BpeOptions, unicode: str) -> dict[str, bytes]:
    """Written by hand: `save_pretrained` of transformers 5 writes files that version 4 refuses."""
    parts, specials = model.parts(), options.special_tokens
    splits = {
        "word": (patterns.BUILT_IN.get(options.pattern, options.pattern), "Isolated"),
        "phrase": (patterns.SENTENCE_END, "MergedWithPrevious"),
    }
    steps = parts["steps"]
    if chosen := splits.get(options.reach):
        steps = [{"type": "Split", "pattern": {"Regex": chosen[0]}, "behavior": chosen[1], "invert": False}, *steps]
    flags = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": False, "special": True}
    added = {n: {"content": token, **flags} for n, token in enumerate(specials.tokens, len(parts["model"]["vocab"]))}
    tokenizer = {
        "version": "1.0",
        "truncation": None,
        "padding": None,
        "added_tokens": [{"id": n, **token} for n, token in added.items()],
        "normalizer": None if unicode == "none" else {"type": unicode},
        "pre_tokenizer": steps[0] if len(steps) == 1 else {"type": "Sequence", "pretokenizers": steps},
        "post_processor": None,
        "decoder": parts["decoder"],
        "model": parts["model"],
    }
    config = {
        "tokenizer_class": "PreTrainedTokenizerFast",
        **{f"{role}_token": token for role, token in specials.roles.items()},
        **({"additional_special_tokens": list(dict.fromkeys(specials.extra))} if specials.extra else {}),
        "added_tokens_decoder": {str(n): token for n, token in added.items()},
        "clean_up_tokenization_spaces": False,
        "model_input_names": ["input_ids", "attention_mask"],
    }
    return {"tokenizer.json": json_bytes(tokenizer, indent=None), "tokenizer_config.json": json_bytes(config)}
