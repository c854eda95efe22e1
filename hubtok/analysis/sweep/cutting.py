"""Cut text where a tokenizer would, so that its model need encode each distinct piece only once."""

import json
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from tokenizers import Tokenizer, pre_tokenizers

from hubtok.artifact.tokenizer_json import split_step, steps
from hubtok.counting import number_pieces
from hubtok.engine import patterns
from hubtok.engine.splitters import splitter
from hubtok.native import CODE_POINTS, Array, Ragged
from hubtok.records import JsonObject

_BATCH_BYTES = 1 << 20
_SURROGATES = range(0xD800, 0xE000)
_BEGINNING = 8  # characters of an added token that are searched for; numbered tokens share theirs


class Cutting(NamedTuple):
    """What a tokenizer does to a text before it sees the pieces. Tokenizers with the same one share a `CutText`."""

    normalizer: str  # as JSON
    splits: tuple[str, ...]  # the patterns that cut the normalised text, in turn
    added: frozenset[str]  # the beginnings of the added tokens, as they are written and once normalised


class CutText(NamedTuple):
    """Rows as numbers of distinct pieces. A row that may hold an added token is not cut."""

    pieces: Ragged  # distinct
    rows: Ragged  # for each row that was cut, the numbers of its pieces
    is_whole: Array  # for each of all the rows, whether it was left whole


def batches(text: Ragged) -> Iterator[Ragged]:
    """The strings in order, in batches of a bounded size."""
    for first, last in text.parts(len(text.data) // _BATCH_BYTES + 1):
        if first < last:
            yield text.between(first, last)


def decoded(text: Ragged) -> list[str]:
    """The strings of some UTF-8 text."""
    return list(_to_arrow(text).to_pylist())


def _to_arrow(text: Ragged) -> Any:
    offsets = np.ascontiguousarray(text.offsets, np.int64)
    return pa.LargeStringArray.from_buffers(text.size, pa.py_buffer(offsets), pa.py_buffer(text.data))


@cache
def _digit_pattern() -> str:
    """A pattern for one character that the Digits step takes for a digit. Its tables need not be those of a regex."""
    everything = "".join(chr(point) for point in range(CODE_POINTS) if point not in _SURROGATES)
    runs = pre_tokenizers.Digits().pre_tokenize_str(everything)[1::2]  # other characters and digits come by turns
    return "[" + "".join(f"{run[0]}-{run[-1]}" for run, _ in runs) + "]"


def _leading_splits(all_steps: list[JsonObject]) -> tuple[list[str], list[JsonObject]]:
    """The patterns that a pre-tokenizer's first steps cut by, and the steps that are left to do to each piece."""
    splits: list[str] = []
    for number, step in enumerate(all_steps):
        pattern = step.get("pattern", {}).get("Regex")
        if pattern and step == split_step(pattern):
            splits.append(pattern)
        elif step["type"] == "Digits":
            splits.append(_digit_pattern() if step["individual_digits"] else f"{_digit_pattern()}+")
        elif step["type"] == "ByteLevel" and step["use_regex"] and not step["add_prefix_space"]:
            return [*splits, patterns.GPT2], [step | {"use_regex": False}, *all_steps[number + 1 :]]
        elif step["type"] == "Metaspace" and step["split"]:  # it cuts before every blank, and adds none to a blank
            return [*splits, patterns.BLANK_BEFORE_TEXT], all_steps[number:]
        else:
            return splits, all_steps[number:]
    return splits, []


def divide(tokenizer: Tokenizer) -> tuple[Cutting, Tokenizer] | None:
    """Part a tokenizer into its cutting, and a tokenizer of the pieces. None if its ids could then come out other."""
    backend = json.loads(tokenizer.to_str())
    all_steps = list(steps(backend["pre_tokenizer"]))
    splits, rest = _leading_splits(all_steps)
    if not splits:
        return None
    # Such a step treats the start of a row apart, so it must meet the row as it was written.
    marks_the_start = [number for number, step in enumerate(all_steps) if step.get("prepend_scheme") == "first"]
    if marks_the_start and (marks_the_start != [0] or backend["normalizer"]):
        return None

    added = [token["content"] for token in backend["added_tokens"]]
    if tokenizer.normalizer:
        added += [tokenizer.normalizer.normalize_str(token) for token in added]
    cutting = Cutting(json.dumps(backend["normalizer"]), tuple(splits), frozenset(text[:_BEGINNING] for text in added))
    of_pieces = backend | {
        "added_tokens": [],
        "normalizer": None,
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": rest} if rest else None,
        "post_processor": None,
    }
    return cutting, Tokenizer.from_str(json.dumps(of_pieces))


def _holds_any(rows: Ragged, strings: frozenset[str]) -> Array:
    """Whether each row holds one of the strings."""
    if not strings:
        return np.zeros(rows.size, bool)
    escaped = ("".join(rf"\x{{{ord(char):x}}}" for char in string) for string in sorted(strings))
    found: Array = pc.match_substring_regex(_to_arrow(rows), "|".join(escaped)).to_numpy(zero_copy_only=False)
    return found


def cut(rows: Ragged, cutting: Cutting, tokenizer: Tokenizer) -> CutText:
    """Normalise and cut the rows, and number the distinct pieces. `tokenizer` is any that has this cutting."""
    split = splitter(cutting.splits)
    pieces = [Ragged.of([])]
    piece_counts = [np.zeros(0, np.int64)]
    is_whole = [np.zeros(0, bool)]
    for batch in batches(rows):
        has_added = _holds_any(batch, cutting.added)
        if tokenizer.normalizer:
            batch = Ragged.of(tokenizer.normalizer.normalize_str(row).encode() for row in decoded(batch))
            has_added = has_added | _holds_any(batch, cutting.added)
        is_whole.append(has_added)
        plain = batch.take(np.flatnonzero(~has_added)) if has_added.any() else batch
        if not len(plain.data):
            piece_counts.append(np.zeros(plain.size, np.int64))
            continue
        batch_pieces = split(plain)
        piece_counts.append(np.diff(np.searchsorted(batch_pieces.offsets, plain.offsets)))
        pieces.append(batch_pieces._replace(offsets=batch_pieces.offsets.copy()))  # less the spare room

    distinct, numbers = number_pieces(Ragged.joined(pieces))
    return CutText(distinct, Ragged.sized(numbers, np.concatenate(piece_counts)), np.concatenate(is_whole))
