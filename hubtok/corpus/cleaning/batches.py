"""Clean whole batches of rows. The two default steps never make a Python string of a row that needs no change."""

from collections.abc import Callable
from functools import cache

import numpy as np
import regex

from hubtok.corpus.cleaning.rules import CONTROLS, Cleaning, chained
from hubtok.engine.arrays import CODE_POINTS, Array, Ragged, byte_at, characters, code_points, decode
from hubtok.engine.compiling import kernel
from hubtok.engine.counting import PieceCounter
from hubtok.engine.hashing import hash_strings

# What collapsing does with a character.
_KEPT = 0
_SPACE = 1
_DROPPED = 2

_SPACE_BYTE = ord(" ")
_LAST_SPACE = 0x3000  # no later code point is white space
_FIRST_PLANE = 0x10000  # the code points that take up to three bytes
_FIRST_NON_ASCII_BYTE = 0x80
_FIRST_LEAD_OF_FOUR_BYTES = 0xF0
_LONG_SPAN_BYTES = 4 << 20


def _members(pattern: str, limit: int) -> Array:
    """The code points below `limit` that a character class matches."""
    return code_points("".join(regex.findall(pattern, characters(0, limit))))


@cache
def _unstable(form: str, limit: int) -> Array:
    """A table of the code points below `limit` that normalising may change, or join to or swap with the one before."""
    table = np.zeros(CODE_POINTS, np.uint8)
    table[_members(rf"[\P{{ccc=0}}\P{{{form}_QC=Y}}]+", limit)] = 1
    return table


@cache
def _spacing() -> Array:
    """A table of what collapsing does with each code point."""
    table = np.zeros(CODE_POINTS, np.uint8)
    table[[point for point in range(_LAST_SPACE + 1) if chr(point).isspace()]] = _SPACE
    table[_members(CONTROLS, _FIRST_PLANE)] = _DROPPED
    return table


@kernel
def _copy_unstable_spans(rows: Ragged, unstable: Array, spans: Ragged, row_of: Array) -> int:
    """Copy each run of unstable characters, with the character before it, into `spans`. Returns how many there are.

    Such spans normalise independently, so a row changes only if one of its spans does. `row_of[n]` becomes the row of
    span `n`. Invariant: `spans` holds `count` spans in `size` bytes, and the next copy starts at `copy_from`.

    With ´ for a combining accent, the rows ["cafe´s", "tea", "o´´"] give the spans ["e´", "o´´"] and the rows [0, 2].
    """
    count = 0
    size = 0
    for row in range(len(rows.offsets) - 1):
        at = rows.offsets[row]
        end = rows.offsets[row + 1]
        copy_from = at
        in_span = False
        while at < end:
            point, after = decode(rows.data, at)
            if not byte_at(unstable, point):
                copy_from = at
                in_span = False
            else:
                for k in range(copy_from, after):
                    spans.data[size] = rows.data[k]
                    size += 1
                if not in_span:
                    count += 1
                spans.offsets[count] = size
                row_of[count - 1] = row
                copy_from = after
                in_span = True
            at = after
    return count


def _rewritten(rows: Ragged, function: Callable[[str], str]) -> Ragged:
    """Apply a function to each row as a Python string."""
    return Ragged.of(function(row.decode()).encode() for row in rows.strings())


def _unstable_spans(rows: Ragged, unstable: Array) -> tuple[Ragged, Array]:
    """The spans that normalising may change, and the row of each."""
    most = len(rows.data) // 2 + 1  # no ASCII character is unstable, so a span has two bytes or more
    spans = Ragged(np.empty_like(rows.data), np.zeros(most + 1, np.int64))
    row_of = np.empty(most, np.int64)
    count = _copy_unstable_spans(rows.frozen(), unstable, spans, row_of)
    return Ragged(spans.data, spans.offsets[: count + 1]), row_of[:count]


def _changing_rows(rows: Ragged, unstable: Array, normalise: Callable[[str], str]) -> Array:
    """The numbers of the rows that normalising may change. `normalise` is tried on each distinct unstable span."""
    spans, row_of = _unstable_spans(rows, unstable)
    if len(rows.data) > _LONG_SPAN_BYTES and np.diff(spans.offsets).max(initial=0) > _LONG_SPAN_BYTES:
        return np.unique(row_of)  # trying such a span would cost as much as normalising its row

    counter = PieceCounter()
    counter.add(spans)
    distinct = counter.result().pieces.strings()
    changing = [span for span in distinct if normalise(span.decode()).encode() != span]
    if not changing:
        return row_of[:0]
    span_changes = np.isin(hash_strings(spans), hash_strings(Ragged.of(changing)))
    return np.unique(row_of[span_changes])


def _normalised(rows: Ragged, form: str, normalise: Callable[[str], str]) -> Ragged:
    """Normalise a batch. `normalise` is run only on the rows that it may change."""
    highest_byte = rows.data.max(initial=0)
    if highest_byte < _FIRST_NON_ASCII_BYTE:
        return rows
    limit = CODE_POINTS if highest_byte >= _FIRST_LEAD_OF_FOUR_BYTES else _FIRST_PLANE
    changing_rows = _changing_rows(rows, _unstable(form, limit), normalise)
    if len(changing_rows) == 0:
        return rows
    if len(changing_rows) == rows.size:
        return _rewritten(rows, normalise)
    old_then_new = Ragged.joined([rows, _rewritten(rows.take(changing_rows), normalise)])
    order = np.arange(rows.size)
    order[changing_rows] = rows.size + np.arange(len(changing_rows))
    return old_then_new.take(order)


@kernel
def _collapse(rows: Ragged, spacing: Array, result: Ragged) -> None:
    """Copy rows into `result` without control characters, and with one space between words and none at the ends.

    Invariant: the `size` bytes written never end in a space, and `space_pending` says that one is due before the next
    character of the row. So the result is never longer than the input.

    [" a \\t b ", "c\\0d"] gives ["a b", "cd"].
    """
    size = 0
    for row in range(len(rows.offsets) - 1):
        at = rows.offsets[row]
        end = rows.offsets[row + 1]
        space_pending = False
        while at < end:
            point, after = decode(rows.data, at)
            action = byte_at(spacing, point)
            if action == _SPACE:
                space_pending = size > result.offsets[row]
            elif action == _KEPT:
                # To save a branch the space is always written. If none is due, the character overwrites it.
                result.data[np.uint64(size)] = _SPACE_BYTE
                size += int(space_pending)
                space_pending = False
                for k in range(at, after):
                    result.data[np.uint64(size + k - at)] = rows.data[np.uint64(k)]
                size += after - at
            at = after
        result.offsets[row + 1] = size


def _collapsed(rows: Ragged) -> Ragged:
    """Collapse the white space of a batch."""
    result = Ragged(np.empty(len(rows.data), np.uint8), np.zeros(rows.size + 1, np.int64))
    _collapse(rows.frozen(), _spacing(), result)
    return Ragged(result.data[: result.offsets[-1]], result.offsets)


def batch_cleaner(cleaning: Cleaning) -> Callable[[Ragged], Ragged]:
    """A function that does to a batch what `cleaning.function()` does to each row, with a time limit on patterns.

    It leaves out `cleaning.delimiting()`, so the spaces beside a tag stay spaces.
    """
    normalising = cleaning.normalising()
    steps = cleaning.before_collapsing(timed=True)
    only_normalises = bool(normalising) and not cleaning.tags and not cleaning.rewriting()

    def clean(rows: Ragged) -> Ragged:
        """Clean one batch."""
        if only_normalises:
            rows = _normalised(rows, cleaning.rules.unicode, chained(normalising))
        elif steps:
            rows = _rewritten(rows, chained(steps))
        if cleaning.rules.whitespace == "collapse":
            rows = _collapsed(rows)
        return rows

    return clean
