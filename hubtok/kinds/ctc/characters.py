"""Count a corpus's characters, choose those that are kept, and measure what that leaves unknown."""

import re
from collections import Counter
from dataclasses import dataclass
from fractions import Fraction
from typing import ClassVar, NamedTuple

import numpy as np

from hubtok.artifact.measure import percent
from hubtok.cleaning.tags import tag_pattern
from hubtok.corpus.mixing import sum_counts
from hubtok.corpus.survey import SourceSurvey, Survey
from hubtok.counting import PieceCounter
from hubtok.kinds.speech_recipe import SpeechOptions
from hubtok.native import Ragged, count_code_points

_TAG = re.compile(rb"<[^<>\s][^<>]{0,40}>|\[[^\[\]\s][^\[\]]{0,40}\]|\{[^{}\s][^{}]{0,40}\}")
_TAG_OPENERS = b"<[{"


def _tags_opened_by(opener: int, rows: Ragged) -> Ragged:
    """Everything that looks like a tag, and starts with this byte."""
    text = rows.data.tobytes()
    starts = np.flatnonzero(rows.data == opener)
    row_ends = rows.offsets[np.searchsorted(rows.offsets, starts, "right")]
    matches = (_TAG.match(text, start, end) for start, end in zip(starts.tolist(), row_ends.tolist(), strict=True))
    return Ragged.of(match[0] for match in matches if match)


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
        for opener in _TAG_OPENERS:
            if counts[opener]:
                counter.add(_tags_opened_by(opener, rows))


class Census(NamedTuple):
    """How often each character and each tag occurs in the training text, the commonest first."""

    counts: dict[str, int]  # the rows count as joined by one space
    tags: dict[str, int]

    @classmethod
    def of(cls, sources: list[SourceSurvey], repeats: list[int] | None = None) -> "Census":
        """The census of some sources, each counted once or as often as `repeats` says."""
        repeats = repeats or [1] * len(sources)
        pieces, counts = sum_counts([source.counted for source in sources], repeats)
        rows = sum(source.rows * times for source, times in zip(sources, repeats, strict=True))
        found = dict(zip(map(bytes.decode, pieces.strings()), counts.tolist(), strict=True))
        found[" "] = found.get(" ", 0) + max(rows - 1, 0)
        ranked = sorted(found.items(), key=lambda item: (-item[1], item[0]))
        characters = {piece: count for piece, count in ranked if len(piece) == 1 and count}
        tags = {piece: count for piece, count in ranked if len(piece) > 1}
        return cls(characters, tags)

    @property
    def total(self) -> int:
        return sum(self.counts.values())

    def frequent(self, cutoff_percent: float) -> set[str]:
        """What is counted at or above the cutoff."""
        least = Fraction(str(cutoff_percent)) * self.total / 100  # exact: 0.01 is no binary fraction
        return {unit for unit, count in self.counts.items() if count >= least}

    def chosen(self, options: SpeechOptions) -> set[str]:
        """The characters that get an id: those at or above the cutoff, less `drop`, and with `keep`."""
        chosen = (self.frequent(options.cutoff_percent) - set(options.drop)) | set(options.keep)
        return chosen - {" "}

    def dropped(self, known: set[str]) -> dict[str, int]:
        """The characters that have no id, with their counts."""
        return {char: count for char, count in self.counts.items() if char not in known}


def choose_characters(survey: Survey, options: SpeechOptions) -> set[str]:
    """Apply the cutoff to each language, mixed by weight, and keep the union. Sources with no language are pooled."""
    chosen: set[str] = set()
    for language in dict.fromkeys(source.language for source in survey.sources):
        numbers = [number for number, source in enumerate(survey.sources) if source.language == language]
        census = Census.of([survey.sources[n] for n in numbers], [survey.repeats[n] for n in numbers])
        chosen |= census.chosen(options)
    return chosen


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
