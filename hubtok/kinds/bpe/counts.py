"""What BPE training counts in a corpus: words or sentences, with the special tokens' strings cut out."""

import os
import re
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby

import numpy as np

from hubtok.counting import Counted, PieceCounter
from hubtok.engine.prefix_space import add_prefix_spaces
from hubtok.engine.split import split_sentences
from hubtok.kinds.bpe.pattern import split_by
from hubtok.native import Array, Ragged, code_points, hash_strings

_LONG_ROW = 1 << 20
_BEGINNING_BYTES = 8


def _prefix_tree(strings: list[str]) -> str:
    """A regular expression for the longest of some sorted, distinct strings, with each shared prefix written once."""
    if len(strings) == 1:
        return re.escape(strings[0])
    prefix = os.path.commonprefix(strings)  # noqa: RUF071  # these are not paths
    rests = [string.removeprefix(prefix) for string in strings]
    branches = [_prefix_tree(list(group)) for _, group in groupby(rests, key=lambda rest: rest[:1])]
    branches.reverse()  # an empty rest sorts first, and must be tried last
    return f"{re.escape(prefix)}(?:{'|'.join(branches)})"


@lru_cache(maxsize=4)
def special_pattern(specials: tuple[str, ...]) -> str:
    """A regular expression that matches any special token, the longest first. It stays fast with thousands."""
    return _prefix_tree(sorted(set(specials))) if specials else ""


def only_specials(text: memoryview, specials: tuple[str, ...]) -> bool:
    """Whether `text` is nothing but special tokens and white space. A limit of size may have cut the last one short."""
    if not specials:
        return False
    leading = re.match(rf"(?:{special_pattern(specials)}|\s)*+".encode(), text)
    assert leading
    rest = text[leading.end() :]
    return any(special.encode()[: len(rest)] == rest for special in specials)


@lru_cache(maxsize=4)
def _beginnings(specials: tuple[str, ...]) -> frozenset[bytes]:
    """The first bytes of the special tokens. Numbered tokens share theirs, so one search rules them all out."""
    return frozenset(special.encode()[:_BEGINNING_BYTES] for special in specials)


def _occurs(wanted: bytes, text: bytes) -> bool:
    """Whether the text holds `wanted`. Looking for one byte first is ten times as fast, and usually settles it."""
    return all(byte in text for byte in wanted[:2]) and wanted in text


def _without(rows: Ragged, specials: tuple[str, ...]) -> Ragged:
    """The text between special tokens. The published tokenizer cuts at those before it does anything else."""
    text = rows.data.tobytes() if specials else b""
    if not any(_occurs(beginning, text) for beginning in _beginnings(specials)):
        return rows
    pattern = re.compile(special_pattern(specials).encode())
    return Ragged.of(piece for row in rows.strings() for piece in pattern.split(row))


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


@dataclass(frozen=True)
class CountWords:
    """Counts the pieces that some patterns cut rows into."""

    splits: tuple[str, ...]
    specials: tuple[str, ...]
    openers: str = ""

    def __call__(self, rows: Ragged, counter: PieceCounter) -> None:
        counter.add(split_by(add_prefix_spaces(_without(rows, self.specials), self.openers), self.splits))


@dataclass(frozen=True)
class CountSentences:
    """Counts the sentences of a `share` of the rows, chosen by hash. A very long row is sampled by sentence instead."""

    specials: tuple[str, ...]
    share: float = 1
    openers: str = ""

    def _sentences(self, rows: Ragged) -> Ragged:
        return split_sentences(add_prefix_spaces(_without(rows, self.specials), self.openers))

    def _chosen(self, rows: Ragged) -> Array:
        """Whether each row is in the share. 53 bits of its hash are compared, which a float holds exactly."""
        return (hash_strings(rows) >> np.uint64(11)) < self.share * (1 << 53)

    def __call__(self, rows: Ragged, counter: PieceCounter) -> None:
        if self.share < 1:
            long = np.diff(rows.offsets) > _LONG_ROW
            sentences = self._sentences(rows.take(np.flatnonzero(long)))
            counter.add(sentences.take(np.flatnonzero(self._chosen(sentences))))
            rows = rows.take(np.flatnonzero(self._chosen(rows) & ~long))
        counter.add(self._sentences(rows))
