"""Split UTF-8 text into the pieces that the published tokenizer will see, by any patterns.

Most run as `regex/` compiles them. The few built-in ones that look too far ahead for that are spelled another way here.
"""

import string
from collections.abc import Callable
from functools import partial

import numpy as np

from hubtok.engine import patterns
from hubtok.engine.arrays import Ragged
from hubtok.engine.regex.scan import split_by_pattern, why_no_automaton

Splitter = Callable[[Ragged], Ragged]

_BLANK = ord(" ")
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


def split_sentences(rows: Ragged) -> Ragged:
    """Split after each match of `patterns.SENTENCE_END`.

    >>> split_sentences(Ragged.of([b"It is 3.14. Yes"])).strings()
    [b'It is 3.14.', b' Yes']
    """
    return split_by_pattern(rows, patterns.LAZY_SENTENCE)


def _split_thousands(rows: Ragged) -> Ragged:
    """Split round each number, and then before each ASCII digit that is the third, sixth... from its run's end."""
    is_cut = np.zeros(len(rows.data) + 1, bool)
    is_cut[split_by_pattern(rows, r"\p{N}+|\P{N}+").offsets] = True
    digits = np.flatnonzero(rows.data - ord("0") < len(string.digits))  # lower bytes wrap round
    ends = digits[(np.diff(digits, append=-1) != 1) | is_cut[digits + 1]] + 1
    is_cut[digits[(ends[np.searchsorted(ends, digits, "right")] - digits) % _GROUP == 0]] = True
    return Ragged(rows.data, np.flatnonzero(is_cut))


def split_chunks(rows: Ragged) -> Ragged:
    """Split rows before each blank that text follows, as the splitters of pretrained models all do.

    >>> split_chunks(Ragged.of([b"It's  so, yes ", b"no"])).strings()
    [b"It's ", b' so,', b' yes', b' ', b'no']
    """
    is_cut = np.zeros(len(rows.data) + 1, bool)
    is_cut[: len(rows.data) - 1] = (rows.data[:-1] == _BLANK) & (rows.data[1:] > _BLANK)
    is_cut[rows.offsets] = True
    return Ragged(rows.data, np.flatnonzero(is_cut))


_RESPELLED: dict[str, Splitter] = {
    patterns.SENTENCE: split_sentences,
    patterns.THOUSANDS: _split_thousands,
    patterns.BLANK_BEFORE_TEXT: split_chunks,
}


def _in_turn(rows: Ragged, splits: tuple[str, ...]) -> Ragged:
    for pattern in splits:
        rows = _RESPELLED[pattern](rows) if pattern in _RESPELLED else split_by_pattern(rows, pattern)
    return rows


def splitter(splits: tuple[str, ...]) -> Splitter:
    r"""Make a function that splits rows by each pattern in turn, at both ends of its matches.

    >>> splitter((r" ?\S+", patterns.THOUSANDS))(Ragged.of([b"We owe 1500!"])).strings()
    [b'We', b' owe', b' ', b'1', b'500', b'!']
    """
    return partial(_in_turn, splits=splits)


def why_slow(pattern: str) -> str | None:
    r"""Why a pattern is run by `tokenizers` and not by compiled code, in words that follow "it". None if it is not.

    >>> why_slow(patterns.SENTENCE), why_slow(r"\S+|\s+"), why_slow(r"(?>\S+)")
    (None, None, 'has `(?>`')
    """
    return None if pattern in _RESPELLED else why_no_automaton(pattern)
