"""Counted words as training takes them: within the limits of size, and less the strings that no token may hold."""

import re
from collections.abc import Callable, Iterable
from itertools import chain
from typing import NamedTuple

import numpy as np

from hubtok.display import excerpt, size_text
from hubtok.engine.arrays import CODE_POINTS, Array, Ragged, by_character, count_code_points, places_of, spanned
from hubtok.engine.counting import Counted, added_up
from hubtok.engine.hashing import hash_strings
from hubtok.engine.patterns import UNICODE, special_pattern
from hubtok.engine.splitters import splitter
from hubtok.errors import InputError
from hubtok.parallel import release_memory

MAX_WORD_BYTES = 16 << 20
_SHOWN_BYTES = 200
_SHOWN_CHARACTERS = 20
MAX_DISTINCT = 5_000_000
MAX_DISTINCT_BYTES = 128 << 20
_SLACK = 1.2  # how far the pieces in hand may pass the limits before the rarest are dropped


def _is_too_long(strings: Ragged) -> bool:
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


def between_strings(rows: Ragged, strings: tuple[str, ...]) -> Ragged:
    """The text between special tokens or tags, at which a tokenizer splits before it does anything else."""
    if not any(places_of(first, rows.data).size for first in {string.encode()[0] for string in strings}):
        return rows
    pattern = re.compile(special_pattern(strings).encode())
    found = (pattern.finditer(rows.data.data, *rows.offsets[n : n + 2]) for n in rows.matching(pattern))
    ends, starts = np.array([match.span() for match in chain.from_iterable(found)], np.int64).reshape(-1, 2).T
    return spanned(rows.data, np.sort(np.append(rows.offsets[:-1], starts)), np.sort(np.append(rows.offsets[1:], ends)))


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


def _cutoff(blocks: list[Counted], limit: int, byte_limit: int) -> tuple[int, np.uint64]:
    """The count and the hash of the commonest piece that is beyond a limit. Some piece must be."""
    counts = np.concatenate([block.counts for block in blocks])
    hashes = np.concatenate([hash_strings(block.pieces) for block in blocks])
    order = np.argsort(hashes)
    order = order[np.argsort(-counts[order], kind="stable")]
    sizes = np.concatenate([np.diff(block.pieces.offsets) for block in blocks])[order]
    beyond = order[min(limit, int(np.searchsorted(np.cumsum(sizes), byte_limit, "right")))]
    return counts[beyond], hashes[beyond]


def _ahead_of(block: Counted, count: int, hashed: np.uint64) -> Counted:
    is_ahead = (block.counts > count) | (block.counts == count) & (hash_strings(block.pieces) < hashed)
    return block.take(np.flatnonzero(is_ahead))


def most_frequent(blocks: Iterable[Counted], limit: int, byte_limit: int) -> Counted:
    """The commonest of some distinct pieces, within both limits. Little more than those is ever held.

    Ties go by the hash of the content, so the order of the pieces does not matter.

    >>> counted = Counted(Ragged.of([b"a", b"bb", b"c"]), np.array([1, 5, 9]))
    >>> most_frequent([counted], limit=2, byte_limit=100).pieces.strings()
    [b'bb', b'c']
    """
    held = [added_up([])]
    cutoff = None
    count = size = 0
    for block in chain(blocks, [None]):
        if block is not None:
            held.append(_ahead_of(block, *cutoff) if cutoff else block)
            count, size = count + held[-1].pieces.size, size + len(held[-1].pieces.data)
        if max(count / limit, size / byte_limit) > (1 if block is None else _SLACK):
            cutoff = _cutoff(held, limit, byte_limit)
            for number in range(len(held)):
                held[number] = _ahead_of(held[number], *cutoff)
            count, size = sum(one.pieces.size for one in held), sum(len(one.pieces.data) for one in held)
    return Counted.joined(held)


class Kept(NamedTuple):
    """What training takes of some counts."""

    counted: Counted
    bounds: tuple[str, ...]  # a note, if that is not all of them
    characters: dict[str, int]  # how often each occurs in all of them


def within_limits(blocks: Iterable[Counted], what: str) -> Kept:
    """The distinct pieces that training has room for."""
    sizes = []
    uses = np.zeros(CODE_POINTS, np.int64)

    def noted(block: Counted) -> Counted:
        sizes.append(block.pieces.size)
        own = count_code_points(*block)
        uses[: len(own)] += own
        return block

    kept = most_frequent(map(noted, blocks), MAX_DISTINCT, MAX_DISTINCT_BYTES)
    release_memory()
    note = f"learned from the {kept.pieces.size:,} most frequent of {sum(sizes):,} distinct {what}"
    return Kept(kept, (note,) if kept.pieces.size < sum(sizes) else (), by_character(uses))
