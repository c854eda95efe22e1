"""Counted words as training takes them: within the limits of size, and less the strings that no token may hold."""

import re
from collections.abc import Callable, Iterable
from itertools import chain

import numpy as np

from hubtok.display import excerpt, size_text
from hubtok.engine.arrays import Array, Ragged
from hubtok.engine.counting import Counted, added_up
from hubtok.engine.patterns import UNICODE, special_pattern
from hubtok.engine.splitters import splitter
from hubtok.errors import InputError

MAX_WORD_BYTES = 16 << 20
_SHOWN_BYTES = 200
_SHOWN_CHARACTERS = 20
MAX_DISTINCT = 5_000_000
MAX_DISTINCT_BYTES = 128 << 20


def _is_too_long(strings: Ragged) -> bool:
    """Whether one of the strings is over the limit."""
    return len(strings.data) > MAX_WORD_BYTES and np.diff(strings.offsets).max() > MAX_WORD_BYTES


def refuse_long_word(words: Ragged) -> None:
    """Raise `InputError` if one of the words is over `MAX_WORD_BYTES`."""
    if not _is_too_long(words):
        return
    sizes = np.diff(words.offsets)
    start = words.offsets[sizes.argmax()]
    beginning = words.data[start : start + _SHOWN_BYTES].tobytes().decode("utf-8", "ignore")
    raise InputError(
        f"The training text has a word of {size_text(int(sizes.max()))}, {excerpt(beginning, _SHOWN_CHARACTERS)!r}, "
        f"and the limit is {MAX_WORD_BYTES >> 20} MiB. Split it into shorter rows, or leave such runs out with "
        r"`clean.remove: ['\S{10000,}|\s{10000,}']`."
    )


def refuse_long_word_in(rows: Ragged) -> None:
    """Like `refuse_long_word`, for rows that training does not split into words."""
    if _is_too_long(rows):
        refuse_long_word(splitter((UNICODE,))(rows))


def split_some(block: Counted, numbers: Array, split: Callable[[bytes], Iterable[bytes]]) -> Counted:
    """Counted pieces, with the parts that `split` makes in place of those with these numbers. No part is empty."""
    chosen, counts = block.take(numbers)
    parts = [list(filter(None, split(piece))) for piece in chosen.strings()]
    part_counts = np.repeat(counts, np.fromiter(map(len, parts), np.int64))
    return Counted.joined([block.without(numbers), Counted(Ragged.of(chain.from_iterable(parts)), part_counts)])


def without_strings(counted: Counted, strings: tuple[str, ...]) -> Counted:
    """Counted pieces with these strings cut out of them, so that no token that is learned from them holds one.

    >>> pieces, counts = without_strings(Counted(Ragged.of([b"a<s>b", b"b"]), np.array([2, 1])), ("<s>",))
    >>> sorted(zip(pieces.strings(), counts.tolist()))
    [(b'a', 2), (b'b', 3)]
    """
    pattern = re.compile(special_pattern(strings).encode())
    if not (strings and pattern.search(counted.pieces.data.data)):
        return counted
    return added_up(split_some(block, block.pieces.matching(pattern), pattern.split) for block in counted.blocks())


def within_limits(counted: Counted, what: str) -> tuple[Counted, tuple[str, ...]]:
    """The pieces that training has room for, and a note if that is not all of them."""
    kept = counted.most_frequent(MAX_DISTINCT, MAX_DISTINCT_BYTES)
    if kept is counted:
        return kept, ()
    return kept, (f"learned from the {kept.pieces.size:,} most frequent of {counted.pieces.size:,} distinct {what}",)
