"""What one pass found in each source. The figures of the whole corpus are summed from these when they are asked for."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from hubtok.corpus.sampling import Sampler, sample_strings
from hubtok.corpus.source import PinnedSource
from hubtok.counting import Counted, PieceCounter
from hubtok.native import Ragged
from hubtok.records import TextRecord


class Sample(NamedTuple):
    """The text that figures are measured on."""

    rows: list[str]
    name: str  # as messages and the card give it, such as "the held-out 2%"
    heldout: bool  # training never sees it
    whole: bool  # it is all of that text

    def record(self) -> TextRecord:
        """The sample's description, for the manifest."""
        size = sum(len(row.encode()) for row in self.rows)
        return {"name": self.name, "heldout": self.heldout, "whole": self.whole, "rows": len(self.rows), "bytes": size}


@dataclass(frozen=True)
class RawSample:
    """A sample with its last row still whole, which it must be to merge with others."""

    rows: Ragged
    max_bytes: int
    available_bytes: int  # in the text that it was drawn from
    name: str
    heldout: bool

    @cached_property
    def sample(self) -> Sample:
        """The sample as strings, cut to its size."""
        whole = self.available_bytes <= self.max_bytes
        return Sample(sample_strings(self.rows, self.max_bytes), self.name, self.heldout, whole)


@dataclass(frozen=True)
class SourceSurvey:
    """One source's counts and size, after cleaning and without its held-out share."""

    source: PinnedSource
    counted: Counted  # empty for a held-out source
    rows: int
    bytes: int
    raw_sample: RawSample | None

    @property
    def sample(self) -> Sample | None:
        """The source's own sample. A training source has none if there are held-out sources to measure on."""
        return self.raw_sample.sample if self.raw_sample else None


@dataclass(frozen=True)
class Survey:
    """The survey of each source, in the recipe's order, and their sums."""

    sources: list[SourceSurvey]
    heldout_sources: list[SourceSurvey]
    sample_name: str

    @cached_property
    def counted(self) -> Counted:
        """The counts of all the training text."""
        return sum_counts([source.counted for source in self.sources])

    @property
    def rows(self) -> int:
        """The number of training rows."""
        return sum(source.rows for source in self.sources)

    @property
    def bytes(self) -> int:
        """The size of the training text."""
        return sum(source.bytes for source in self.sources)

    @cached_property
    def sample(self) -> Sample:
        """The sample of all the text to measure on, as if it were one source."""
        samples = [source.raw_sample for source in self.sources + self.heldout_sources if source.raw_sample]
        first = samples[0]
        if len(samples) == 1:
            return first.sample
        sampler = Sampler(first.max_bytes)
        for sample in samples:
            sampler.add(sample.rows)
        available = sum(sample.available_bytes for sample in samples)
        return RawSample(sampler.result(), first.max_bytes, available, self.sample_name, first.heldout).sample


def sum_counts(counts: list[Counted]) -> Counted:
    """Add up counts, with the pieces in order of first sight. The counts of a single source are not copied."""
    if len(counts) == 1:
        return counts[0]
    counter = PieceCounter()
    for counted in counts:
        counter.add(counted.pieces, counted.counts)
    return counter.result()
