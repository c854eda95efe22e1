"""Cut counted chunks as a byte-level pre-tokenizer does, with its patterns compiled."""

from collections import Counter
from functools import partial

import numpy as np
from tokenizers import pre_tokenizers

from hubtok.artifact.tokenizer_json import byte_level, steps
from hubtok.counting import Counted
from hubtok.engine.patterns import GPT2
from hubtok.engine.regex.scan import split_by_pattern
from hubtok.engine.train import words_in
from hubtok.native import Ragged, count_code_points
from hubtok.records import JsonObject


def _digits_pattern(step: JsonObject, text: Ragged) -> str:
    r"""A pattern that cuts this text as a `Digits` step does. That step's Unicode tables are not those of `\p{N}`."""
    cut = pre_tokenizers.Digits(individual_digits=True).pre_tokenize_str
    characters = map(chr, np.flatnonzero(count_code_points(text)).tolist())
    digits = "".join(character for character in characters if len(cut(character * 2)) == 2)
    digit = f"[0{digits}]"  # a class cannot be empty
    return digit if step["individual_digits"] else f"{digit}+"


def _patterns(pre_tokenizer: JsonObject | None, text: Ragged) -> list[str] | None:
    """The patterns that cut this text as a byte-level pre-tokenizer does. None if it has a step of another sort."""
    all_steps = list(steps(pre_tokenizer))
    if not all_steps or all_steps[-1]["type"] != "ByteLevel":
        return None
    patterns = []
    for step in all_steps[:-1]:
        is_plain_split = step["type"] == "Split" and step["behavior"] == "Isolated" and not step["invert"]
        if is_plain_split and "Regex" in step["pattern"]:
            patterns.append(step["pattern"]["Regex"])
        elif step["type"] == "Digits":
            patterns.append(_digits_pattern(step, text))
        else:
            return None
    if all_steps[-1]["use_regex"]:
        patterns.append(GPT2)
    return patterns


def byte_level_pieces(chunks: Counted, pre_tokenizer: JsonObject | None) -> Counter[str] | None:
    """The pieces of normalised chunks from the middle of a row, spelled as a byte-level vocabulary is.

    Returns None if the pre-tokenizer is not byte-level, or has a step that no pattern stands for.
    """
    patterns = _patterns(pre_tokenizer, chunks.pieces)
    if patterns is None:
        return None
    for pattern in patterns:
        chunks = words_in(chunks, partial(split_by_pattern, pattern=pattern))
    pieces: Counter[str] = Counter()
    for piece, count in zip(chunks.pieces.strings(), chunks.counts.tolist(), strict=True):
        if piece:
            pieces[byte_level(piece)] += count
    return pieces
