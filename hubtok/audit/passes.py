"""Read a corpus for an audit: once for its words and its counts, and again if the cutoff leaves anything unknown."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import regex

from hubtok.audit.findings import Finding, Hit, Problem, Row
from hubtok.audit.scanner import Expected, Scanner
from hubtok.cleaning.rules import Cleaning, chained
from hubtok.cleaning.tags import tag_pattern
from hubtok.corpus.batches import batch_cleaner
from hubtok.corpus.corpus import Corpus
from hubtok.corpus.mixing import repeats
from hubtok.corpus.positions import LocatedBatch, located_batches
from hubtok.corpus.sampling import heldout_mask
from hubtok.corpus.source import PinnedSource, total_size
from hubtok.errors import InputError
from hubtok.languages import language_of
from hubtok.native import Ragged, count_code_points
from hubtok.progress import Reporter
from hubtok.recipe.schema import Source

# For each training source: its language, its counts, and how many times its weight makes it count.
TrainingCounts = list[tuple[str | None, Counter[str], int]]
# From those, the characters or units that have an id in each language.
Cutoff = Callable[[TrainingCounts], dict[str | None, set[str]]]


class Group(NamedTuple):
    """The sources that are judged together."""

    language: str | None
    cleaning: Cleaning

    @classmethod
    def of(cls, source: Source, corpus: Corpus) -> "Group":
        """The group that a source is in."""
        language = language_of(source.language).tag if source.language else None
        return cls(language, corpus.cleaning.of(source))


class _Batch(NamedTuple):
    """Rows that are not empty, in each of the forms that the audit needs."""

    rows: list[Row]
    edited: list[str]  # after `unicode`, `replace` and `remove`, with the recipe's tags hidden
    cleaned: list[str]  # without the recipe's tags, unless they are units like any other
    is_heldout: list[bool]


def _character_counts(texts: list[str]) -> dict[str, int]:
    """How often each character occurs."""
    counts = count_code_points(Ragged.of(["".join(texts).encode(errors="ignore")]))
    return {chr(point): int(counts[point]) for point in np.flatnonzero(counts)}


def _prepared(located: LocatedBatch, cleaning: Cleaning, heldout_percent: float, keeps_tags: bool) -> _Batch:
    """Clean a batch. A document is taken line by line, unless a rule acts across its lines."""
    edit = chained(cleaning.hiding() + cleaning.normalising() + cleaning.editing(timed=True))
    mask = heldout_mask(located.rows, heldout_percent).tolist()
    batch = _Batch([], [], [], [])
    for data, first_line, is_heldout in zip(located.rows.strings(), located.lines, mask, strict=True):
        texts = [data.decode()]
        edited = [edit(texts[0])]
        if located.is_verbatim:
            lines = texts[0].split("\n")
            edited_lines = [edit(line) for line in lines]
            if edited_lines == edited[0].split("\n"):
                texts = lines
                edited = edited_lines
        for offset, text in enumerate(texts):
            if text:
                batch.rows.append(Row(located.part.file.name, first_line + offset, text))
                batch.edited.append(edited[offset])
                batch.is_heldout.append(is_heldout)
    cleaned = batch_cleaner(cleaning)(Ragged.of(row.text.encode() for row in batch.rows))
    batch.cleaned.extend(row.decode() for row in cleaned.strings())
    if cleaning.tags and not keeps_tags:
        any_tag = regex.compile(tag_pattern(cleaning.tags))
        batch.cleaned[:] = [any_tag.sub("", row) for row in batch.cleaned]
    return batch


class Auditor:
    """The passes of one audit."""

    def __init__(self, corpus: Corpus, expected: Expected, most_rows: int, reporter: Reporter) -> None:
        self._corpus = corpus
        self._has_spaced_units = expected.has_spaced_units
        self._reporter = reporter
        corpus.sources.set_heldout_apart()
        self._sources = [*corpus.sources.train, *corpus.sources.heldout]
        self._scanners: dict[Group, Scanner] = {}
        for source in self._sources:
            group = self._group(source)

            self._scanners[group] = Scanner(group.cleaning, group.language, expected, most_rows)
        self._units: dict[PinnedSource, set[str]] = {}
        self._training_counts = {source: Counter[str]() for source in corpus.sources.train}
        self.rows = 0

    def _group(self, source: PinnedSource) -> Group:
        return Group.of(source.source, self._corpus)

    def _batches(self, source: PinnedSource, step: str) -> Iterator[_Batch]:
        """A source's batches, with progress shown as `step`."""
        total = total_size(source.parts)
        done = 0

        def advance(size: int) -> None:
            nonlocal done
            done += size
            self._reporter.progress(step, done, total, in_bytes=True)

        cleaning = self._group(source).cleaning
        for located in located_batches(source, advance):
            yield _prepared(located, cleaning, self._corpus.sources.heldout_percent, keeps_tags=self._has_spaced_units)

    def _unit_counts(self, rows: list[str]) -> Counter[str]:
        """What the cutoff counts in some rows: their spaced units, or their characters and a space after each row."""
        if self._has_spaced_units:
            return Counter(unit for row in rows for unit in row.split())
        return Counter(_character_counts([row + " " for row in rows if row]))

    def scan(self, counts_units: bool) -> None:
        """Check every row. With `counts_units`, also count what `find_unknown` needs."""
        for source in self._sources:
            scanner = self._scanners[self._group(source)]
            units = self._units.setdefault(source, set())
            for batch in self._batches(source, "Auditing"):
                self.rows += len(batch.rows)
                scanner.learn(_character_counts(batch.edited))
                for text, row in zip(batch.edited, batch.rows, strict=True):
                    scanner.scan(text, row)
                if counts_units:
                    units.update(self._unit_counts(batch.cleaned))
                if counts_units and source in self._training_counts:
                    training = [row for row, held in zip(batch.cleaned, batch.is_heldout, strict=True) if not held]
                    self._training_counts[source].update(self._unit_counts(training))
        if not self.rows:
            raise InputError("The dataset has no text, and needs a row or more. Check its files and `column`.")

    def _weighted_counts(self) -> TrainingCounts:
        """The counts of the training sources, as the cutoff takes them."""
        sources = self._training_counts
        weights = [source.source.weight for source in sources if source.source.weight]
        sizes = [sum(len(unit.encode()) * count for unit, count in counts.items()) for counts in sources.values()]
        times = repeats(weights, sizes) if weights and all(sizes) else [1] * len(sources)
        languages = [self._group(source).language for source in sources]
        return list(zip(languages, sources.values(), times, strict=True))

    def find_unknown(self, cutoff: Cutoff) -> None:
        """Note the rows that have a character with no id. Only the sources that have one are read again."""
        known = cutoff(self._weighted_counts())
        known_anywhere = set().union(*known.values())
        for source in self._sources:
            group = self._group(source)
            unknown = self._units[source] - known.get(group.language, known_anywhere) - {" "}
            if not unknown:
                continue
            for batch in self._batches(source, "Cutoff"):
                for text, row in zip(batch.cleaned, batch.rows, strict=True):
                    found = unknown.intersection(text.split() if self._has_spaced_units else text)
                    if found:
                        self._scanners[group].note([Hit(Problem.UNKNOWN, tuple(sorted(found)))], row)

    def findings(self) -> dict[Group, list[Finding]]:
        """The findings of each group."""
        return {group: scanner.findings() for group, scanner in self._scanners.items()}
