"""What the subword kinds share in counting: the limits of size, and strings that no token may hold."""

import re

import numpy as np

from hubtok.display import excerpt, size_text
from hubtok.engine.arrays import Array, Ragged, code_points
from hubtok.engine.counting import Counted, PieceCounter
from hubtok.engine.split import word_splitter
from hubtok.errors import InputError
from hubtok.tokenizer.pre_tokenizer import special_pattern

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
        refuse_long_word(word_splitter("unicode")(rows))


def _starts(strings: tuple[str, ...], data: Array) -> Array:
    """Every place in UTF-8 text at which one of the strings starts, overlaps included."""
    text = data.tobytes()
    starts = []
    longer = tuple(string for string in strings if len(string) > 1)
    if longer:
        search = re.compile(special_pattern(longer).encode()).search
        found = search(text)
        while found:
            starts.append(found.start())
            found = search(text, found.start() + 1)
    characters = "".join(string for string in strings if len(string) == 1)
    if not characters:
        return np.array(starts, np.int64)
    # Hundreds of single characters are far quicker to look up than to search for.
    is_wanted = np.isin(code_points(text.decode()), code_points(characters), kind="table")
    character_starts = np.flatnonzero(data & 0xC0 != 0x80)
    return np.concatenate([np.array(starts, np.int64), character_starts[is_wanted]])


def without_strings(counted: Counted, strings: tuple[str, ...]) -> Counted:
    """Counted pieces with these strings cut out of them, so that no token that is learned from them holds one.

    >>> pieces, counts = without_strings(Counted(Ragged.of([b"a<s>b", b"b"]), np.array([2, 1])), ("<s>",))
    >>> sorted(zip(pieces.strings(), counts.tolist()))
    [(b'a', 2), (b'b', 3)]
    """
    if not strings:
        return counted
    pieces, counts = counted
    starts = _starts(strings, pieces.data)
    if not len(starts):
        return counted
    pattern = re.compile(special_pattern(strings).encode())
    is_touched = np.zeros(pieces.size, bool)
    is_touched[np.searchsorted(pieces.offsets, starts, "right") - 1] = True
    touched = zip(pieces.take(np.flatnonzero(is_touched)).strings(), counts[is_touched].tolist(), strict=True)
    parts = [(part, count) for piece, count in touched for part in pattern.split(piece) if part]

    counter = PieceCounter()
    counter.add(pieces.take(np.flatnonzero(~is_touched)), counts[~is_touched])
    counter.add(Ragged.of(part for part, _ in parts), np.array([count for _, count in parts], np.int64))
    return counter.result()


def within_limits(counted: Counted, what: str) -> tuple[Counted, tuple[str, ...]]:
    """The pieces that training has room for, and a note if that is not all of them."""
    kept = counted.most_frequent(MAX_DISTINCT, MAX_DISTINCT_BYTES)
    if kept is counted:
        return kept, ()
    return kept, (f"learned from the {kept.pieces.size:,} most frequent of {counted.pieces.size:,} distinct {what}",)
