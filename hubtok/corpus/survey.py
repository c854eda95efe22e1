"""What one pass found in each source. The figures of the whole corpus are summed from these when they are asked for."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from hubtok.corpus.mixing import repeats, sum_counts
from hubtok.corpus.sampling import Drawn, Sampler, measurable_parts, sample_strings, thinned
from hubtok.counting import Counted
from hubtok.languages import language_of
from hubtok.recipe.schema import Source
from hubtok.records import TextRecord

TRAINING_TEXT = "the training text"
_FULL_SAMPLES = 4  # with more parts than this, they share so many samples' worth of bytes


class Sample(NamedTuple):
    """The text that figures are measured on."""

    rows: list[str]
    name: str  # as messages and the card give it, such as "the held-out 2%"
    heldout: bool  # training never sees it
    whole: bool  # it is all of that text
    is_open: bool = False  # anyone can read it on the Hub, so a card may quote it

    def record(self) -> TextRecord:
        """The sample's description, for the manifest."""
        size = sum(len(row.encode()) for row in self.rows)
        return {"name": self.name, "heldout": self.heldout, "whole": self.whole, "rows": len(self.rows), "bytes": size}


@dataclass(frozen=True)
class RawSample:
    """One source's sample with its last row still whole, which it must be to merge with others."""

    drawn: Drawn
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
        sampler.add(sample.drawn)
    drawn_rows = sample_strings(sampler.result().rows, max_bytes)
    rows = thinned(drawn_rows, first.heldout_percent) if first.heldout_percent else drawn_rows
    whole = len(rows) == len(drawn_rows) and sum(sample.available_bytes for sample in samples) <= max_bytes
    name = name or " and ".join(dict.fromkeys(sample.name for sample in samples))
    measured_rows = [part for row in rows for part in measurable_parts(row)]
    return Sample(measured_rows, name, first.heldout, whole, all(sample.is_open for sample in samples))


@dataclass(frozen=True)
class SourceSurvey:
    """One source's counts and size, after cleaning and without its held-out share."""

    source: Source
    counted: Counted  # empty for a held-out source
    rows: int
    bytes: int
    raw_sample: RawSample | None  # its part of the text to measure on; None if it has no such text
    training_sample: RawSample | None = None  # to measure on if nothing of its label or its language is held out
    markup: Counter[str] = field(default_factory=Counter)  # the tags that cleaning would make into words

    @property
    def language(self) -> str | None:
        """The standard tag of its language, if it has one."""
        return language_of(self.source.language).tag if self.source.language else None


class Part(NamedTuple):
    """The sources that share a label or a language."""

    training: list[SourceSurvey]  # empty if only held-out sources do
    sample: Sample


@dataclass(frozen=True)
class Survey:
    """The survey of each source, in the recipe's order, and their sums."""

    sources: list[SourceSurvey]
    heldout_sources: list[SourceSurvey]
    sample_name: str

    @property
    def weights(self) -> list[float] | None:
        """Each training source's weight, if the recipe gives them."""
        weights = [survey.source.weight for survey in self.sources if survey.source.weight]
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

    @cached_property
    def counted(self) -> Counted:
        """The counts of all the training text, mixed by weight."""
        return sum_counts([source.counted for source in self.sources], self.repeats)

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
        return _merged(_raw_samples(self.sources + self.heldout_sources), self.sample_name)

    def share_percent(self, sources: list[SourceSurvey]) -> float:
        """The share that some of the sources have in training, by their weights or else by their sizes."""
        if self.weights is None:
            return 100 * sum(survey.bytes for survey in sources) / max(self.bytes, 1)
        return 100 * sum(survey.source.weight or 0 for survey in sources) / sum(self.weights)

    def by_label(self) -> dict[str, Part]:
        """The corpus by its sources' labels. Empty unless there are several sources to tell apart."""
        if len(self.sources) <= 1 and len(self.heldout_sources) <= 1:
            return {}
        return self._parts(lambda survey: survey.source.label)

    def by_language(self) -> dict[str, Part]:
        """The corpus by its sources' languages. Sources that have none are left out."""
        return self._parts(lambda survey: survey.language)

    def _parts(self, key_of: Callable[[SourceSurvey], str | None]) -> dict[str, Part]:
        every_source = self.sources + self.heldout_sources
        keys = [key for key in dict.fromkeys(map(key_of, every_source)) if key]
        parts = {}
        for key in keys:
            training = [survey for survey in self.sources if key_of(survey) == key]
            samples = _raw_samples([survey for survey in every_source if key_of(survey) == key])
            samples = samples or [survey.training_sample for survey in training if survey.training_sample]
            if samples:
                parts[key] = Part(training, _merged(samples, parts=len(keys)))
        return parts


def _raw_samples(sources: list[SourceSurvey]) -> list[RawSample]:
    return [source.raw_sample for source in sources if source.raw_sample]
