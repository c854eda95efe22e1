"""Cut text by any published patterns: with a compiled scanner where there is one, and else with `tokenizers`."""

from functools import cache, partial

import numpy as np

from hubtok.engine import patterns
from hubtok.engine.regex.oniguruma import split_with_tokenizers
from hubtok.engine.split import (
    NUMBER,
    SPACE,
    Splitter,
    character_classes,
    room_for_cuts,
    split_digits,
    split_sentences,
    word_splitter,
)
from hubtok.native import CODE_POINTS, Array, Ragged, byte_at, code_points, decode, inlined, kernel

_BLANK = ord(" ")
_ZERO = ord("0")
_NINE = ord("9")
_GROUP = 3  # digits


@inlined
def _is_break(point: int, classes: Array, is_sign: Array) -> bool:
    """Tell whether a character ends a word under `patterns.BLOOM`: "," -> True; "-" -> False."""
    return bool(byte_at(classes, point) & SPACE | byte_at(is_sign, point))


@kernel
def _scan_bloom(rows: Ragged, classes: Array, is_sign: Array, cuts: Array) -> int:
    """Write the end of each word, and of the breaks between two words, to `cuts` after its 0. A word takes one blank.

    Returns how many items `cuts` then has. The pieces cover the rows, and none is empty or crosses rows.

    ["a-b,  c"] -> [0, 3, 5, 7]
    """
    count = 1
    for row in range(len(rows.offsets) - 1):
        start = rows.offsets[row]
        end = rows.offsets[row + 1]
        at = start
        was_break = False
        while at < end:
            point, after = decode(rows.data, at)
            is_break = _is_break(point, classes, is_sign)
            if at > start and is_break != was_break:
                cut = at - 1 if was_break and byte_at(rows.data, at - 1) == _BLANK else at
                if cut > cuts[count - 1]:  # a single blank between two words is no piece of its own
                    cuts[count] = cut
                    count += 1
            was_break = is_break
            at = after
        if end > start:
            cuts[count] = end
            count += 1
    return count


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


@cache
def _bloom_signs() -> Array:
    """For each code point, 1 if it is one of `patterns.BLOOM_SIGNS`."""
    is_sign = np.zeros(CODE_POINTS, np.uint8)
    is_sign[code_points(patterns.BLOOM_SIGNS)] = 1
    return is_sign


def _split_bloom(rows: Ragged) -> Ragged:
    cuts = room_for_cuts(rows)
    count = _scan_bloom(rows.frozen(), character_classes(rows.data), _bloom_signs(), cuts)
    return Ragged(rows.data, cuts[:count])


def _split_thousands(rows: Ragged) -> Ragged:
    cuts = room_for_cuts(rows)
    count = _scan_thousands(rows.frozen(), character_classes(rows.data), cuts)
    return Ragged(rows.data, cuts[:count])


def split_chunks(rows: Ragged) -> Ragged:
    """Cut rows before each blank that text follows, as the splitters of pretrained models all do.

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
    patterns.BLOOM: [_split_bloom],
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
    r"""Make a function that cuts rows by each pattern in turn, at both ends of its matches.

    >>> splitter((r" ?\S+", patterns.THOUSANDS))(Ragged.of([b"We owe 1500!"])).strings()
    [b'We', b' owe', b' ', b'1', b'500', b'!']
    """
    steps: list[Splitter] = []
    for pattern in splits:
        steps += _SCANNERS.get(pattern, [partial(split_with_tokenizers, pattern=pattern)])
    return partial(_in_turn, steps=steps)
