"""Clean whole batches of rows. The two default steps never make a Python string of a row that needs no change."""

from collections.abc import Callable
from functools import cache

import numpy as np
import regex

from hubtok.cleaning.rules import CONTROLS, Cleaning, chained
from hubtok.counting import PieceCounter
from hubtok.native import CODE_POINTS, Array, Ragged, byte_at, characters, code_points, decode, hash_strings, kernel

_SPACE, _DROPPED = 1, 2


def _members(pattern: str, limit: int) -> Array:
    return code_points("".join(regex.findall(pattern, characters(0, limit))))


@cache
def _unstable(form: str, limit: int) -> Array:
    """The characters that normalising may change, or join to or swap with the one before."""
    table = np.zeros(CODE_POINTS, np.uint8)
    table[_members(rf"[\P{{ccc=0}}\P{{{form}_QC=Y}}]+", limit)] = 1
    return table


@cache
def _spacing() -> Array:
    table = np.zeros(CODE_POINTS, np.uint8)
    table[[point for point in range(0x3001) if chr(point).isspace()]] = _SPACE
    table[_members(CONTROLS, 0x10000)] = _DROPPED
    return table


@kernel
def _copy_unstable_spans(rows: Ragged, unstable: Array, spans: Ragged, row_of: Array) -> int:
    """Copy out each run of unstable characters with the character before it. These normalise independently."""
    count = size = 0
    for row in range(len(rows.offsets) - 1):
        at, end = rows.offsets[row], rows.offsets[row + 1]
        copied, inside = at, False
        while at < end:
            point, after = decode(rows.data, at)
            if not byte_at(unstable, point):
                copied, inside = at, False
            else:
                for k in range(copied, after):
                    spans.data[size] = rows.data[k]
                    size += 1
                count += not inside
                spans.offsets[count], row_of[count - 1], copied, inside = size, row, after, True
            at = after
    return count


def _rewritten(rows: Ragged, function: Callable[[str], str]) -> Ragged:
    return Ragged.of(function(row.decode()).encode() for row in rows.strings())


def _normalised(rows: Ragged, form: str, function: Callable[[str], str]) -> Ragged:
    if (highest := rows.data.max(initial=0)) < 0x80:
        return rows
    most = len(rows.data) // 2 + 1  # no ASCII character is unstable
    spans, row_of = Ragged(np.empty_like(rows.data), np.zeros(most + 1, np.int64)), np.empty(most, np.int64)
    count = _copy_unstable_spans(
        rows.frozen(), _unstable(form, CODE_POINTS if highest >= 0xF0 else 0x10000), spans, row_of
    )
    spans, counter = Ragged(spans.data, spans.offsets[: count + 1]), PieceCounter()
    counter.add(spans)
    changing = [span for span in counter.result().pieces.strings() if function(span.decode()).encode() != span]
    if not changing:
        return rows
    touched = np.unique(row_of[:count][np.isin(hash_strings(spans), hash_strings(Ragged.of(changing)))])
    order = np.arange(rows.size)
    order[touched] = rows.size + np.arange(len(touched))
    return Ragged.joined([rows, _rewritten(rows.take(touched), function)]).take(order)


@kernel
def _collapse(rows: Ragged, spacing: Array, result: Ragged) -> None:
    size = 0
    for row in range(len(rows.offsets) - 1):
        at, end, gap = rows.offsets[row], rows.offsets[row + 1], False
        while at < end:
            point, after = decode(rows.data, at)
            if byte_at(spacing, point) == _SPACE:
                gap = size > result.offsets[row]
            elif not byte_at(spacing, point):
                result.data[np.uint64(size)] = 32
                size, gap = size + gap, False
                for k in range(at, after):
                    result.data[np.uint64(size + k - at)] = rows.data[np.uint64(k)]
                size += after - at
            at = after
        result.offsets[row + 1] = size


def _collapsed(rows: Ragged) -> Ragged:
    result = Ragged(np.empty(len(rows.data), np.uint8), np.zeros(rows.size + 1, np.int64))
    _collapse(rows.frozen(), _spacing(), result)
    return Ragged(result.data[: result.offsets[-1]], result.offsets)


def batch_cleaner(cleaning: Cleaning) -> Callable[[Ragged], Ragged]:
    normalising = cleaning.normalising()
    rewriting = cleaning.rewriting(timed=True)

    def clean(rows: Ragged) -> Ragged:
        if rewriting:
            rows = _rewritten(rows, chained(normalising + rewriting))
        elif normalising:
            rows = _normalised(rows, cleaning.rules.unicode, chained(normalising))
        return _collapsed(rows) if cleaning.rules.whitespace == "collapse" else rows

    return clean
