"""Count a corpus's characters, and measure what a vocabulary leaves unknown."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from hubtok.artifact.measure import percent
from hubtok.cleaning.tags import BRACKETS, bracket_pattern, tag_pattern
from hubtok.corpus.mixing import sum_counts
from hubtok.corpus.survey import SourceSurvey
from hubtok.counting import PieceCounter
from hubtok.native import Ragged, count_code_points


def _tags_opened_by(opener: str, rows: Ragged) -> Ragged:
    """What may be a tag in one kind of brackets."""
    matches = list(re.finditer(bracket_pattern(opener).encode(), rows.data.tobytes()))
    row_ends = rows.offsets[np.searchsorted(rows.offsets, [match.start() for match in matches], "right")]
    return Ragged.of(match[0] for match, end in zip(matches, row_ends.tolist(), strict=True) if match.end() <= end)


@dataclass(frozen=True)
class CountCharacters:
    """Counts each character, and as longer pieces whatever looks like a tag. The declared `tags` are left out."""

    counts_secrets: ClassVar[bool] = True  # no single character is one

    tags: tuple[str, ...] = ()

    def __call__(self, rows: Ragged, counter: PieceCounter) -> None:
        if self.tags:
            declared = re.compile(tag_pattern(self.tags).encode())
            if declared.search(rows.data.tobytes()):
                rows = Ragged.of(piece for row in rows.strings() for piece in declared.split(row))
        counts = count_code_points(rows)
        points = np.flatnonzero(counts)
        counter.add(Ragged.of(chr(point).encode() for point in points), counts[points])
        for opener in BRACKETS:
            if counts[ord(opener)]:
                counter.add(_tags_opened_by(opener, rows))


class Census(NamedTuple):
    """How often each character and each tag occurs in the training text, the commonest first."""

    counts: dict[str, int]  # the rows count as joined by one space
    tags: dict[str, int]

    @classmethod
    def of(cls, sources: list[SourceSurvey], spaced: bool = False) -> "Census":
        """The census of some sources. If `spaced`, its counts are those of the units between spaces."""
        pieces, counts = sum_counts([source.counted for source in sources])
        found = dict(zip(map(bytes.decode, pieces.strings()), counts.tolist(), strict=True))
        if not spaced:
            found[" "] = found.get(" ", 0) + max(sum(source.rows for source in sources) - 1, 0)
        ranked = sorted(found.items(), key=lambda item: (-item[1], item[0]))
        if spaced:
            return cls(dict(ranked), {})
        characters = {piece: count for piece, count in ranked if len(piece) == 1 and count}
        tags = {piece: count for piece, count in ranked if len(piece) > 1}
        return cls(characters, tags)

    @property
    def total(self) -> int:
        return sum(self.counts.values())

    def dropped(self, known: set[str]) -> dict[str, int]:
        """The characters that have no id, with their counts."""
        return {char: count for char, count in self.counts.items() if char not in known}


class Coverage(NamedTuple):
    """The characters of a text that have no id, and the shares of the text that they touch."""

    unknown_percent: float
    unknown_words_percent: float
    unknown_rows_percent: float
    unknown_characters: dict[str, int]  # the commonest first


class Unknowns(NamedTuple):
    """The counts that a `Coverage` is made from, which unlike its shares can be summed."""

    unknown: dict[str, int]
    units: int
    touched_words: int
    words: int
    touched_rows: int
    rows: int


def unknowns_in(rows: list[str], known: set[str]) -> Unknowns:
    """Count the characters that are not `known`, and the words and the rows that hold one."""
    counts = count_code_points(Ragged.of([" ".join(rows).encode()]))
    unknown = {chr(point): int(counts[point]) for point in np.flatnonzero(counts) if chr(point) not in known}
    touched_rows = [row for row in rows if not unknown.keys().isdisjoint(row)] if unknown else []
    touched_words = sum(not unknown.keys().isdisjoint(word) for row in touched_rows for word in row.split(" "))
    words = sum(len(row.split()) for row in rows)
    return Unknowns(unknown, int(counts.sum()), touched_words, words, len(touched_rows), len(rows))


def summed_coverage(parts: list[Unknowns]) -> Coverage:
    """The coverage of several texts together, each of which may have had a vocabulary of its own."""
    unknown = Counter[str]()
    for part in parts:
        unknown.update(part.unknown)
    return Coverage(
        unknown_percent=percent(unknown.total(), sum(part.units for part in parts)),
        unknown_words_percent=percent(sum(part.touched_words for part in parts), sum(part.words for part in parts)),
        unknown_rows_percent=percent(sum(part.touched_rows for part in parts), sum(part.rows for part in parts)),
        unknown_characters=dict(unknown.most_common()),
    )


def coverage(rows: list[str], known: set[str]) -> Coverage:
    """Measure how much of the rows the `known` characters cannot write."""
    return summed_coverage([unknowns_in(rows, known)])
