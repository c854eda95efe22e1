"""Split UTF-8 text into the pieces that the published tokenizer will see.

The kernels here match what the regular expressions of `patterns.py` match. Positions are byte offsets.
"""

import threading
from collections.abc import Callable
from functools import cache, partial

import numpy as np
from tokenizers import Regex, normalizers

from hubtok.engine import patterns
from hubtok.engine.arrays import (
    CODE_POINTS,
    PLANE_SIZE,
    Array,
    Ragged,
    byte_at,
    characters,
    code_points,
    decode,
    planes_in,
)
from hubtok.engine.compiling import inlined, int64, kernel

Splitter = Callable[[Ragged], Ragged]

# A character's class is a byte of flags. Every character is in exactly one of these four groups.
LETTER = 1 << 0
NUMBER = 1 << 1
OTHER = 1 << 2
SPACE = 1 << 3
GROUP = LETTER | NUMBER | OTHER | SPACE
# A few characters also have a part in ending a sentence.
NEWLINE = 1 << 4
DOT = 1 << 5
STOP = 1 << 6
CLOSER = 1 << 7
_NO_CHARACTER = 0  # the class of what lies before a row

_GROUP_PATTERNS = {LETTER: patterns.LETTER, NUMBER: r"\p{N}", SPACE: r"\s"}
_FLAGGED_CHARACTERS = {NEWLINE: "\r\n", DOT: patterns.DOTS, STOP: patterns.STOPS, CLOSER: patterns.CLOSERS}

_BLANK = ord(" ")
_APOSTROPHE = ord("'")
_CURLY_APOSTROPHE = ord("’")
_DEVANAGARI_LEAD = 0xE0  # the first byte of every Devanagari character
_DEVANAGARI_BYTES = 3
_SUFFIXES = np.array([[ord(char) for char in suffix] for suffix in patterns.MARATHI_SUFFIXES])  # two characters each
_NO_SUFFIX = 0

_classes = np.zeros(CODE_POINTS, np.uint8)
_classes_lock = threading.Lock()


@cache
def _classify_plane(plane: int) -> None:
    """Fill in the classes of one Unicode plane, once.

    It asks `tokenizers` itself what each character is, whose Unicode tables are neither Python's nor `regex`'s.
    """
    start = plane * PLANE_SIZE
    end = start + PLANE_SIZE
    everything = characters(start, end)
    _classes[start:end] = OTHER
    for group, pattern in _GROUP_PATTERNS.items():
        drop_the_rest = normalizers.Replace(Regex(f"[^{pattern}]+"), "")
        members = drop_the_rest.normalize_str(everything)
        _classes[code_points(members)] = group
    if plane == 0:
        for flag, members in _FLAGGED_CHARACTERS.items():
            _classes[code_points(members)] |= flag


def character_classes(data: Array) -> Array:
    """The class of each code point, filled in for at least the planes that `data` uses."""
    planes = planes_in(data)
    with _classes_lock:
        for plane in planes:
            _classify_plane(plane)
    return _classes


@inlined
def _run_end(data: Array, at: int, end: int, classes: Array, group: int) -> int:
    """Skip the characters of one group, no further than `end`: "ab1" from 0, for letters -> 2."""
    while at < end:
        point, after = decode(data, at)
        if not byte_at(classes, point) & group:
            break
        at = after
    return at


@kernel
def _whitespace_end(data: Array, start: int, end: int, classes: Array) -> int:
    r"""Find the end of the piece that begins with the white space at `start`. The piece is never empty.

    It ends after the run's last newline. With none, it leaves the run's last character to the text that follows.

    " \n  a" -> 2; "   a" -> 2; "   " -> 3; "\ta" -> 1
    """
    at = start
    last_character = start
    after_newline = start
    while at < end:
        point, after = decode(data, at)
        if not classes[point] & SPACE:
            break
        if classes[point] & NEWLINE:
            after_newline = after
        last_character = at
        at = after
    if after_newline > start:
        return after_newline
    if at < end and last_character > start:
        return last_character
    return at


@kernel
def _suffix_end(data: Array, at: int, end: int, classes: Array) -> int:
    """Find the end of the Marathi suffix at `at`, if there is one and no letter follows it.

    "चा " -> 6; "चार" -> `_NO_SUFFIX`
    """
    second_at = at + _DEVANAGARI_BYTES
    suffix_end = second_at + _DEVANAGARI_BYTES
    if suffix_end > end or data[at] != _DEVANAGARI_LEAD or data[second_at] != _DEVANAGARI_LEAD:
        return _NO_SUFFIX
    if suffix_end < end:
        following, _ = decode(data, suffix_end)
        if classes[following] & LETTER:
            return _NO_SUFFIX
    first, _ = decode(data, at)
    second, _ = decode(data, second_at)
    for n in range(len(_SUFFIXES)):
        if _SUFFIXES[n, 0] == first and _SUFFIXES[n, 1] == second:
            return suffix_end
    return _NO_SUFFIX


@inlined
def _word_end(data: Array, at: int, end: int, classes: Array, marathi: bool) -> int:
    """Find the end of the piece that begins at `at`, always past `at`. A run takes one blank before it.

    " ab cd" -> 3; "12ab" -> 2
    """
    point, after = decode(data, at)
    if point == _BLANK and after < end:
        point, after = decode(data, after)
    elif marathi and point in (_APOSTROPHE, _CURLY_APOSTROPHE):
        suffix_end = _suffix_end(data, after, end, classes)
        if suffix_end != _NO_SUFFIX:
            return suffix_end
    group = byte_at(classes, point) & GROUP
    if group == SPACE:
        return _whitespace_end(data, at, end, classes)
    return _run_end(data, after, end, classes, group)


@kernel
def _scan_words(rows: Ragged, classes: Array, marathi: bool, cuts: Array) -> int:
    """Write the end of each word to `cuts`, after its leading 0. Returns how many items `cuts` then has.

    The pieces cover the rows, and none is empty or crosses from one row to the next.

    ["a bc", "d"] -> [0, 1, 4, 5]
    """
    count = 1
    for row in range(len(rows.offsets) - 1):
        at = rows.offsets[row]
        end = rows.offsets[row + 1]
        while at < end:
            at = _word_end(rows.data, at, end, classes, marathi)
            cuts[count] = at
            count += 1
    return count


@inlined
def _sentence_ends(before: int, last: int, following: int) -> bool:
    """Tell whether `SENTENCE_END` splits between `last` and `following`, given three characters' classes.

    Those of "a. " -> True; of ".) " -> True; of "3.1" -> False
    """
    if following & NEWLINE:
        return False
    if last & NEWLINE:
        return True
    mark = before if last & CLOSER else last
    if mark & (DOT | STOP) and following & SPACE:
        return True
    return (mark & STOP) != 0 and (following & (LETTER | NUMBER)) != 0


@kernel
def _scan_sentences(rows: Ragged, classes: Array, cuts: Array) -> int:
    """Write the end of each sentence to `cuts`, after its leading 0. Returns how many items `cuts` then has.

    The pieces cover the rows, and none is empty or crosses from one row to the next.

    ["a. b", "c"] -> [0, 2, 4, 5]
    """
    count = 1
    for row in range(len(rows.offsets) - 1):
        at = rows.offsets[row]
        end = rows.offsets[row + 1]
        before = last = int64(_NO_CHARACTER)
        while at < end:
            point, after = decode(rows.data, at)
            following = byte_at(classes, point)
            if _sentence_ends(before, last, following):
                cuts[count] = at
                count += 1
            before = last
            last = following
            at = after
        if last != _NO_CHARACTER:
            cuts[count] = end
            count += 1
    return count


@kernel
def _scan_digits(rows: Ragged, classes: Array, most: int, cuts: Array) -> int:
    """Write the end of each group of up to `most` digits, and of the text between groups, to `cuts` after its 0.

    Returns how many items `cuts` then has. The pieces cover the rows, and none is empty or crosses rows.

    ["a 1234", "5"] with at most 3 -> [0, 2, 5, 6, 7]
    """
    count = 1
    for row in range(len(rows.offsets) - 1):
        start = rows.offsets[row]
        end = rows.offsets[row + 1]
        at = start
        digits = 0  # in the piece so far
        while at < end:
            point, after = decode(rows.data, at)
            if byte_at(classes, point) & NUMBER:
                begins_piece = digits in (0, most)
                digits = 1 if begins_piece else digits + 1
            else:
                begins_piece = digits > 0
                digits = 0
            if begins_piece and at > start:
                cuts[count] = at
                count += 1
            at = after
        if end > start:
            cuts[count] = end
            count += 1
    return count


def room_for_cuts(rows: Ragged) -> Array:
    """Make an array that begins with 0 and has room for a split after every byte."""
    cuts = np.empty(len(rows.data) + 1, np.int64)  # pages that are never written cost no memory
    cuts[0] = 0
    return cuts


def _split_words(rows: Ragged, marathi: bool) -> Ragged:
    """Split into the matches of `patterns.MARATHI`, or else of `patterns.UNICODE`."""
    cuts = room_for_cuts(rows)
    count = _scan_words(rows.frozen(), character_classes(rows.data), marathi, cuts)
    return Ragged(rows.data, cuts[:count])


def split_sentences(rows: Ragged) -> Ragged:
    """Split after each match of `patterns.SENTENCE_END`.

    >>> split_sentences(Ragged.of([b"It is 3.14. Yes"])).strings()
    [b'It is 3.14.', b' Yes']
    """
    cuts = room_for_cuts(rows)
    count = _scan_sentences(rows.frozen(), character_classes(rows.data), cuts)
    return Ragged(rows.data, cuts[:count])


def split_digits(rows: Ragged, digits: str) -> Ragged:
    """Split before and after each match of `patterns.DIGITS[digits]`.

    >>> split_digits(Ragged.of([b"in 2025."]), "triple").strings()
    [b'in ', b'202', b'5', b'.']
    """
    cuts = room_for_cuts(rows)
    count = _scan_digits(rows.frozen(), character_classes(rows.data), patterns.MOST_DIGITS[digits], cuts)
    return Ragged(rows.data, cuts[:count])


def word_splitter(name: str) -> Splitter:
    """Make a function that splits rows into words by the built-in pattern of this name.

    >>> word_splitter("unicode")(Ragged.of([b"We owe  42!"])).strings()
    [b'We', b' owe', b' ', b' 42', b'!']
    """
    assert name in patterns.BUILT_IN
    return partial(_split_words, marathi=name == "marathi")
