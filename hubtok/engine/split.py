"""Cut UTF-8 text into the pieces that the published tokenizer will see."""

import threading
from collections.abc import Callable
from functools import cache, partial

import numpy as np
from tokenizers import Regex, normalizers, pre_tokenizers

from hubtok.engine import patterns
from hubtok.native import CODE_POINTS, Array, Ragged, byte_at, characters, code_points, decode, inlined, kernel

Splitter = Callable[[Ragged], Ragged]

LETTER, NUMBER, OTHER, SPACE = 1, 2, 4, 8  # every character is exactly one of these
GROUP = LETTER | NUMBER | OTHER | SPACE
NEWLINE, DOT, STOP, CLOSER = 16, 32, 64, 128

_SUFFIXES = np.array([[ord(char) for char in suffix] for suffix in patterns.MARATHI_SUFFIXES])
_classes = np.zeros(CODE_POINTS, np.uint8)
_classes_lock = threading.Lock()


@cache
def _classify_plane(plane: int) -> None:
    """Ask `tokenizers` itself what each character is: its Unicode tables are neither Python's nor `regex`'s."""
    start, end = plane << 16, (plane + 1) << 16
    chars = characters(start, end)
    _classes[start:end] = OTHER
    for group, members in ((LETTER, patterns.LETTER), (NUMBER, r"\p{N}"), (SPACE, r"\s")):
        found = normalizers.Replace(Regex(f"[^{members}]+"), "").normalize_str(chars)
        _classes[code_points(found)] = group
    if plane == 0:
        for flag, chars in (
            (NEWLINE, "\r\n"),
            (DOT, patterns.DOTS),
            (STOP, patterns.STOPS),
            (CLOSER, patterns.CLOSERS),
        ):
            _classes[code_points(chars)] |= flag


def character_classes(data: Array) -> Array:
    """The class of each code point, filled in for at least the planes that `data` uses."""
    planes = {0}
    if data.max(initial=0) >= 0xF0:
        leads = np.flatnonzero(data >= 0xF0)
        planes.update(np.unique((data[leads] & 7) << 2 | (data[leads + 1] >> 4) & 3).tolist())
    with _classes_lock:
        for plane in planes:
            _classify_plane(plane)
    return _classes


@inlined
def _run_end(data: Array, at: int, end: int, classes: Array, group: int) -> int:
    while at < end:
        point, after = decode(data, at)
        if not byte_at(classes, point) & group:
            break
        at = after
    return at


@kernel
def _whitespace_end(data: Array, start: int, end: int, classes: Array) -> int:
    """Through the run's last newline; with none, the run less its last character if something follows."""
    at = last = after_newline = start
    while at < end:
        point, after = decode(data, at)
        if not classes[point] & SPACE:
            break
        if classes[point] & NEWLINE:
            after_newline = after
        last, at = at, after
    if after_newline > start:
        return after_newline
    return last if at < end and last > start else at


@kernel
def _suffix_end(data: Array, at: int, end: int, classes: Array) -> int:
    """The end of a whole Marathi suffix (two three-byte characters) at `at`, or 0."""
    if at + 6 > end or data[at] != 0xE0 or data[at + 3] != 0xE0:
        return 0
    if at + 6 < end and classes[decode(data, at + 6)[0]] & LETTER:
        return 0
    for n in range(len(_SUFFIXES)):
        if _SUFFIXES[n, 0] == decode(data, at)[0] and _SUFFIXES[n, 1] == decode(data, at + 3)[0]:
            return at + 6
    return 0


@inlined
def _word_end(data: Array, at: int, end: int, classes: Array, marathi: bool) -> int:
    point, after = decode(data, at)
    if point == 0x20 and after < end:
        point, after = decode(data, after)
    elif marathi and (point == 0x27 or point == 0x2019):
        suffix_end = _suffix_end(data, after, end, classes)
        if suffix_end:
            return suffix_end
    group = byte_at(classes, point) & GROUP
    if group == SPACE:
        return _whitespace_end(data, at, end, classes)
    return _run_end(data, after, end, classes, group)


@kernel
def _scan_words(rows: Ragged, classes: Array, marathi: bool, cuts: Array) -> int:
    count = 1
    for row in range(len(rows.offsets) - 1):
        at, end = rows.offsets[row], rows.offsets[row + 1]
        while at < end:
            cuts[count] = at = _word_end(rows.data, at, end, classes, marathi)
            count += 1
    return count


@inlined
def _sentence_ends(before: int, last: int, following: int) -> bool:
    """Whether `SENTENCE_END` cuts between `last` and `following`, given three characters' classes."""
    if following & NEWLINE:
        return False
    mark = before if last & CLOSER else last
    spaced = mark & (DOT | STOP) and following & SPACE
    return bool(last & NEWLINE or spaced or (mark & STOP and following & (LETTER | NUMBER)))


@kernel
def _scan_sentences(rows: Ragged, classes: Array, cuts: Array) -> int:
    count = 1
    for row in range(len(rows.offsets) - 1):
        at, end = rows.offsets[row], rows.offsets[row + 1]
        before = last = 0
        while at < end:
            point, after = decode(rows.data, at)
            following = byte_at(classes, point)
            if _sentence_ends(before, last, following):
                cuts[count] = at
                count += 1
            before, last, at = last, following, after
        if last:
            cuts[count] = end
            count += 1
    return count


def _room_for_cuts(rows: Ragged) -> Array:
    cuts = np.empty(len(rows.data) + 1, np.int64)  # pages that are never written cost no memory
    cuts[0] = 0
    return cuts


def _split_words(rows: Ragged, marathi: bool) -> Ragged:
    cuts = _room_for_cuts(rows)
    return Ragged(rows.data, cuts[: _scan_words(rows.frozen(), character_classes(rows.data), marathi, cuts)])


def split_sentences(rows: Ragged) -> Ragged:
    """Cut after each match of `patterns.SENTENCE_END`."""
    cuts = _room_for_cuts(rows)
    return Ragged(rows.data, cuts[: _scan_sentences(rows.frozen(), character_classes(rows.data), cuts)])


def _split_custom(rows: Ragged, split: pre_tokenizers.Split) -> Ragged:
    return Ragged.of(piece.encode() for row in rows.strings() for piece, _ in split.pre_tokenize_str(row.decode()))


def word_splitter(pattern: str) -> Splitter:
    """The compiled scanner for a built-in pattern's name; the real, slower one for a regular expression."""
    if pattern in patterns.BUILT_IN:
        return partial(_split_words, marathi=pattern == "marathi")
    return partial(_split_custom, split=pre_tokenizers.Split(Regex(pattern), "isolated"))
