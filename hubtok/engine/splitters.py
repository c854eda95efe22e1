"""Split text by any published patterns: with a hand-written scanner where there is one, and else as `regex/` does."""

from functools import partial

import numpy as np

from hubtok.engine import patterns
from hubtok.engine.arrays import Array, Ragged, byte_at, decode
from hubtok.engine.compiling import inlined, kernel
from hubtok.engine.regex.scan import split_by_pattern, why_no_automaton
from hubtok.engine.split import (
    NUMBER,
    Splitter,
    character_classes,
    room_for_cuts,
    split_digits,
    split_sentences,
    word_splitter,
)

_BLANK = ord(" ")
_ZERO = ord("0")
_NINE = ord("9")
_GROUP = 3  # digits


def with_prefix_space(rows: Ragged) -> Ragged:
    """Put a space before each row that starts with other text, as the `Metaspace` step does.

    >>> with_prefix_space(Ragged.of([b"a b", b"", b" c"])).strings()
    [b' a b', b'', b' c']
    """
    starts = rows.offsets[:-1]
    lacks_one = np.diff(rows.offsets) > 0
    lacks_one[lacks_one] = rows.data[starts[lacks_one]] != _BLANK
    return Ragged(np.insert(rows.data, starts[lacks_one], _BLANK), rows.offsets + np.append(0, np.cumsum(lacks_one)))


@inlined
def _ascii_digits_end(data: Array, at: int, end: int) -> int:
    """Skip the ASCII digits, no further than `end`: "12a" from 0 -> 2."""
    while at < end and _ZERO <= byte_at(data, at) <= _NINE:
        at += 1
    return at


@kernel
def _scan_thousands(rows: Ragged, classes: Array, cuts: Array) -> int:
    """Write the end of each match of `patterns.THOUSANDS` to `cuts`, after its leading 0.

    Returns how many items `cuts` then has. The pieces cover the rows, and none is empty or crosses rows.

    ["a 1234."] -> [0, 2, 3, 6, 7]
    """
    count = 1
    for row in range(len(rows.offsets) - 1):
        start = rows.offsets[row]
        end = rows.offsets[row + 1]
        at = start
        digits_end = start  # of the latest run of ASCII digits
        was_number = False
        while at < end:
            point, after = decode(rows.data, at)
            if at >= digits_end:
                digits_end = _ascii_digits_end(rows.data, at, end)
            is_number = (byte_at(classes, point) & NUMBER) != 0
            begins_group = at < digits_end and (digits_end - at) % _GROUP == 0
            if at > start and (is_number != was_number or begins_group):
                cuts[count] = at
                count += 1
            was_number = is_number
            at = after
        if end > start:
            cuts[count] = end
            count += 1
    return count


def _split_thousands(rows: Ragged) -> Ragged:
    cuts = room_for_cuts(rows)
    count = _scan_thousands(rows.frozen(), character_classes(rows.data), cuts)
    return Ragged(rows.data, cuts[:count])


def split_chunks(rows: Ragged) -> Ragged:
    """Split rows before each blank that text follows, as the splitters of pretrained models all do.

    >>> split_chunks(Ragged.of([b"It's  so, yes ", b"no"])).strings()
    [b"It's ", b' so,', b' yes', b' ', b'no']
    """
    is_cut = np.zeros(len(rows.data) + 1, bool)
    is_cut[: len(rows.data) - 1] = (rows.data[:-1] == _BLANK) & (rows.data[1:] > _BLANK)
    is_cut[rows.offsets] = True
    return Ragged(rows.data, np.flatnonzero(is_cut))


def _in_turn(rows: Ragged, steps: list[Splitter]) -> Ragged:
    for step in steps:
        rows = step(rows)
    return rows


_SCANNERS: dict[str, list[Splitter]] = {
    patterns.SENTENCE: [split_sentences],
    patterns.THOUSANDS: [_split_thousands],
    patterns.BLANK_BEFORE_TEXT: [split_chunks],
    **{pattern: [word_splitter(name)] for name, pattern in patterns.BUILT_IN.items()},
    **{pattern: [partial(split_digits, digits=digits)] for digits, pattern in patterns.DIGITS.items()},
    **{
        pattern: [word_splitter(name), partial(split_digits, digits=digits)]
        for (name, digits), pattern in patterns.BUILT_IN_WITH_DIGITS.items()
    },
}


def splitter(splits: tuple[str, ...]) -> Splitter:
    r"""Make a function that splits rows by each pattern in turn, at both ends of its matches.

    >>> splitter((r" ?\S+", patterns.THOUSANDS))(Ragged.of([b"We owe 1500!"])).strings()
    [b'We', b' owe', b' ', b'1', b'500', b'!']
    """
    steps: list[Splitter] = []
    for pattern in splits:
        steps += _SCANNERS.get(pattern, [partial(split_by_pattern, pattern=pattern)])
    return partial(_in_turn, steps=steps)


def why_slow(pattern: str) -> str | None:
    r"""Why a pattern is run by `tokenizers` and not by compiled code, in words that follow "it". None if it is not.

    >>> why_slow(patterns.SENTENCE), why_slow(r"\S+|\s+"), why_slow(r"(?>\S+)")
    (None, None, 'has `(?>`')
    """
    return None if pattern in _SCANNERS else why_no_automaton(pattern)
