"""Split text by a pattern's automaton, or else by `tokenizers`. Positions are byte offsets."""

import threading
from functools import lru_cache

import numpy as np

from hubtok.engine.arrays import Array, Ragged, byte_at, decode, planes_in
from hubtok.engine.compiling import inlined, int64, kernel
from hubtok.engine.regex.automaton import DEAD, EDGE, MATCHES, Automaton, compile_pattern
from hubtok.engine.regex.oniguruma import split_with_tokenizers
from hubtok.engine.regex.syntax import UnsupportedPatternError

_NO_MATCH = -1
_GAVE_UP = -1
# A pattern such as `[^.]*\.` reads a row with no dot to its end from every place. Oniguruma has shortcuts for that, so
# it gets the rows once the automaton has read them so many times over.
_MOST_READINGS = 32

_compiling = threading.Lock()


@inlined
def _class_before(automaton: Automaton, data: Array, at: int) -> int:
    at -= 1
    while byte_at(data, at) & 0b1100_0000 == 0b1000_0000:  # a continuation byte
        at -= 1
    point, _ = decode(data, at)
    return int(byte_at(automaton.classes, point))


@inlined
def _match(automaton: Automaton, state: int, data: Array, at: int, end: int) -> tuple[int, int]:
    """Find the end of the match that starts at `at`, or `_NO_MATCH`, and how far the text had to be read.

    "aab" from 0, for `a+` -> (2, 3)
    """
    match_end = _NO_MATCH
    while at < end:
        point, after = decode(data, at)
        move = np.int64(automaton.moves[np.uint64(state + byte_at(automaton.classes, point))])
        if move & MATCHES:
            match_end = at
        state = int(move >> 1)
        at = after
        if state == DEAD:
            return match_end, at
    if automaton.moves[state + EDGE] & MATCHES:
        match_end = end
    return match_end, end


@inlined
def _leap(automaton: Automaton, data: Array, at: int, end: int, cuts: Array, count: int) -> int:
    """From a split at `at`, add the ends of the matches that plainly follow one another. Returns the new count.

    Most text is split here. No branch depends on where a word ends, which the processor would foresee badly.

    "aabba." from 0, for `a+|b+` -> adds 2 and 4
    """
    classes = np.uint64(len(automaton.starts))
    row = np.uint64(automaton.starts[EDGE]) * classes
    written = np.uint64(count)
    while row != DEAD and at < end:
        first, between = decode(data, at)
        if between == end:
            break
        second, after = decode(data, between)
        column = automaton.classes[np.uint64(first)] * classes + automaton.classes[np.uint64(second)]
        leap = np.uint64(automaton.leaps[row + column])
        cuts[written] = at
        written += leap & np.uint64(1)
        cuts[written] = between
        written += leap >> np.uint64(1) & np.uint64(1)
        row = leap >> np.uint64(2)
        at = after
    return int64(written)


@kernel
def _scan(automaton: Automaton, rows: Ragged, cuts: Array) -> int:
    """Write both ends of each match to `cuts`, after its leading 0. Returns how many items it then has, or `_GAVE_UP`.

    The pieces cover the rows, and none is empty or crosses from one row to the next. An empty match makes a split too.

    ["baab", "b"] for `a+` -> [0, 1, 3, 4, 5]
    """
    cuts[0], count = 0, 1
    bytes_left = _MOST_READINGS * len(rows.data)
    for row in range(len(rows.offsets) - 1):
        start = rows.offsets[row]
        end = rows.offsets[row + 1]
        at = start
        while at < end:
            if at == cuts[count - 1] and not automaton.looks_behind:
                count = _leap(automaton, rows.data, at, end, cuts, count)
                at = cuts[count - 1]
            before = EDGE
            if automaton.looks_behind and at > start:
                before = _class_before(automaton, rows.data, at)
            match_end, read_to = _match(automaton, automaton.starts[before], rows.data, at, end)
            bytes_left -= read_to - at
            if bytes_left < 0:
                return _GAVE_UP
            if match_end != _NO_MATCH and at > cuts[count - 1]:
                cuts[count] = at
                count += 1
            if match_end > at:
                cuts[count] = match_end
                count += 1
                at = match_end
            else:
                _, at = decode(rows.data, at)
        if end > cuts[count - 1]:
            cuts[count] = end
            count += 1
    return count


@lru_cache(maxsize=32)
def _automaton_or_reason(pattern: str, planes: frozenset[int]) -> Automaton | str:
    try:
        return compile_pattern(pattern, planes)
    except UnsupportedPatternError as error:
        return str(error)


def why_no_automaton(pattern: str) -> str | None:
    r"""Why a pattern is left to `tokenizers`, in words that follow "it". None if it has an automaton.

    >>> why_no_automaton(r"\w+(?=\s)"), why_no_automaton(r"\w+(?=\s\d)")
    (None, 'looks ahead by more than one character')
    """
    found = _automaton_or_reason(pattern, frozenset({0}))
    return found if isinstance(found, str) else None


def split_with_automaton(rows: Ragged, pattern: str) -> Ragged | None:
    """Split each row at both ends of the pattern's matches. None if these rows are better left to `tokenizers`."""
    planes = frozenset(planes_in(rows.data))
    with _compiling:  # the workers all come here at once
        automaton = _automaton_or_reason(pattern, planes)
    if isinstance(automaton, str):
        return None
    cuts = np.empty(len(rows.data) + 1, np.int64)  # pages that are never written cost no memory
    count = _scan(automaton, rows.frozen(), cuts)
    return None if count == _GAVE_UP else Ragged(rows.data, cuts[:count])


def split_by_pattern(rows: Ragged, pattern: str) -> Ragged:
    r"""Split each row at both ends of the matches of any pattern that `tokenizers` accepts.

    >>> split_by_pattern(Ragged.of([b"New York, New Delhi"]), r"New York|\w+").strings()
    [b'New York', b', ', b'New', b' ', b'Delhi']
    """
    pieces = split_with_automaton(rows, pattern)
    return split_with_tokenizers(rows, pattern) if pieces is None else pieces
