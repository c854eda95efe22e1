"""What one pass found in each source, and the sums of that, mixed by weight."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

from hubtok.corpus.account import Account, Amount
from hubtok.corpus.counts import Counts
from hubtok.corpus.sampling import KeyedRows, Sampler, measurable_parts, sample_strings, thinned
from hubtok.engine.counting import Counted
from hubtok.errors import InputError
from hubtok.languages import language_of
from hubtok.recipe.schema import Source
from hubtok.records import TextRecord

_PRECISION = 1000  # a proportion that no small whole numbers give is met to one part in this many
_LARGEST_TOTAL = 1 << 60  # counts have 64 bits

TRAINING_TEXT = "the training text"
_FULL_SAMPLES = 4  # with more parts than this, they share so many samples' worth of bytes


def repeats(weights: Sequence[float], sizes: Sequence[int]) -> list[int]:
    """How many times each source must be repeated for its share of the text to follow its weight.

    >>> repeats([2, 1], [100, 300])
    [6, 1]
    """
    factors = [Fraction(str(weight)) / size for weight, size in zip(weights, sizes, strict=True)]
    factors = [factor / min(factors) for factor in factors]
    scale = min(math.lcm(*(factor.denominator for factor in factors)), _PRECISION)
    counts = [round(factor * scale) for factor in factors]
    if sum(count * size for count, size in zip(counts, sizes, strict=True)) > _LARGEST_TOTAL:
        raise InputError("The sources' weights are too far apart to count with. Bring them closer together.")
    return counts


class Sample(NamedTuple):
    """The text that figures are measured on."""

    rows: list[str]
    name: str  # as messages and the card give it, such as "the held-out 2%"
    heldout: bool  # training never sees it
    whole: bool  # it is all of that text
    is_open: bool = False  # anyone can read it on the Hub, so a card may quote it

    def record(self) -> TextRecord:
        size = sum(len(row.encode()) for row in self.rows)
        return {"name": self.name, "heldout": self.heldout, "whole": self.whole, "rows": len(self.rows), "bytes": size}


@dataclass(frozen=True)
class RawSample:
    """One source's sample with its last row still whole, which it must be to merge with others."""

    keyed: KeyedRows
    max_bytes: int
    available_bytes: int  # in the text that it was drawn from
    name: str
    heldout: bool
    is_open: bool
    heldout_percent: float = 0  # if that text is a held-out share


def _merged(samples: list[RawSample], name: str = "", parts: int = 1) -> Sample:
    """The sample of several sources' text, as if they were one. It is one of `parts` that will be measured."""
    first = samples[0]
    max_bytes = first.max_bytes * min(parts, _FULL_SAMPLES) // parts
    sampler = Sampler(max_bytes)
    for sample in samples:
        sampler.add(sample.keyed)
    sampled_rows = sample_strings(sampler.result().rows, max_bytes)
    rows = thinned(sampled_rows, first.heldout_percent) if first.heldout_percent else sampled_rows
    whole = len(rows) == len(sampled_rows) and sum(sample.available_bytes for sample in samples) <= max_bytes
    name = name or " and ".join(dict.fromkeys(sample.name for sample in samples))
    measured_rows = [part for row in rows for part in measurable_parts(row)]
    return Sample(measured_rows, name, first.heldout, whole, all(sample.is_open for sample in samples))


@dataclass(frozen=True)
class SourceStats:
    """One source's counts and size, after cleaning and without its held-out share."""

    source: Source
    counts: Counts  # empty for a held-out source
    rows: int
    bytes: int
    learned: Amount  # the same, less any secrets that are left out
    account: Account
    raw_sample: RawSample | None  # its part of the text to measure on; None if it has no such text
    training_sample: RawSample | None = None  # to measure on if nothing of its label or its language is held out
    markup: Counter[str] = field(default_factory=Counter)  # the tags that cleaning would make into words

    @property
    def language(self) -> str | None:
        return language_of(self.source.language).tag if self.source.language else None


class Subset(NamedTuple):
    """The sources that share a label or a language."""

    training: list[SourceStats]  # empty if only held-out sources do
    sample: Sample


@dataclass(frozen=True)
class CorpusStats:
    """The statistics of each source, in the recipe's order, and their sums."""

    sources: list[SourceStats]
    heldout_sources: list[SourceStats]
    sample_name: str

    @property
    def weights(self) -> list[float] | None:
        weights = [stats.source.weight for stats in self.sources if stats.source.weight]
        return weights or None

    @property
    def is_pooled(self) -> bool:
        """Whether the sources count as one text, with no languages or weights to tell them apart."""
        return len({source.language for source in self.sources}) == 1 and self.weights is None

    @cached_property
    def repeats(self) -> list[int]:
        """How many times each training source counts."""
        if self.weights is None:
            return [1] * len(self.sources)
        return repeats(self.weights, [source.bytes for source in self.sources])

    @property
    def counts(self) -> Counts:
        """The counts of all the training text, mixed by weight."""
        return Counts.mixed([source.counts for source in self.sources], self.repeats)

    @property
    def counted(self) -> Counted:
        """The same counts, all in memory."""
        return self.counts.whole()

    @property
    def rows(self) -> int:
        return sum(source.rows for source in self.sources)

    @property
    def bytes(self) -> int:
        return sum(source.bytes for source in self.sources)

    @cached_property
    def sample(self) -> Sample:
        """The sample of all the text to measure on, as if it were one source."""
        return _merged(_raw_samples(self.sources + self.heldout_sources), self.sample_name)

    def share_percent(self, sources: list[SourceStats]) -> float:
        """The share that some of the sources have in training, by their weights or else by their sizes."""
        if self.weights is None:
            return 100 * sum(stats.bytes for stats in sources) / max(self.bytes, 1)
        return 100 * sum(stats.source.weight or 0 for stats in sources) / sum(self.weights)

    def by_label(self) -> dict[str, Subset]:
        """The corpus by its sources' labels. Empty unless there are several sources to tell apart."""
        if len(self.sources) <= 1 and len(self.heldout_sources) <= 1:
            return {}
        return self._parts(lambda stats: stats.source.label)

    def by_language(self) -> dict[str, Subset]:
        """The corpus by its sources' languages. Sources that have none are left out."""
        return self._parts(lambda stats: stats.language)

    def _parts(self, key_of: Callable[[SourceStats], str | None]) -> dict[str, Subset]:
        every_source = self.sources + self.heldout_sources
        keys = [key for key in dict.fromkeys(map(key_of, every_source)) if key]
        parts = {}
        for key in keys:
            training = [stats for stats in self.sources if key_of(stats) == key]
            samples = _raw_samples([stats for stats in every_source if key_of(stats) == key])
            samples = samples or [stats.training_sample for stats in training if stats.training_sample]
            if samples:
                parts[key] = Subset(training, _merged(samples, parts=len(keys)))
        return parts


def _raw_samples(sources: list[SourceStats]) -> list[RawSample]:
    return [source.raw_sample for source in sources if source.raw_sample]
