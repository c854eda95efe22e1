"""Rank the tokenizers that were scored on one text, and recommend one."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from hubtok.analysis.sweep.combinations import Overrides, describe
from hubtok.analysis.sweep.scoring import Loss, Measurements

TIE_PERCENT = 0.25  # a score that is at most this far behind the best ties with it
_RARE_TIE_POINTS = 1.0  # shares of rare tokens that are this close, in percentage points, decide nothing


class Entry(NamedTuple):
    """A scored tokenizer: a combination, or else a baseline."""

    overrides: Overrides  # empty for a baseline
    baseline: str | None
    measurements: Measurements
    loss: Loss

    @property
    def name(self) -> str:
        return self.baseline or describe(self.overrides)

    @property
    def bits_per_byte(self) -> float:
        return self.measurements["bits_per_byte"]

    @property
    def rare_percent(self) -> float:
        return self.measurements["rare_percent"]


def percent_behind(measurements: Measurements, best: Measurements) -> float:
    """How many more bits one tokenizer needs than another, as a percentage."""
    return 100 * (measurements["bits_per_byte"] / best["bits_per_byte"] - 1)


@dataclass(frozen=True)
class Ranking:
    """One or more combinations that were scored on the same text, and their baselines."""

    entries: list[Entry]

    @cached_property
    def least_loss(self) -> Loss:
        """The loss of the combinations that lose least. A speech tokenizer drops rare characters at any size."""
        return min(entry.loss for entry in self.entries if not entry.baseline)

    def is_comparable(self, entry: Entry) -> bool:
        """Whether a score stands. Text that is lost need not be predicted, so losing more would lower it."""
        return not entry.loss.rows or entry.loss == self.least_loss

    @cached_property
    def ranked(self) -> list[Entry]:
        """The comparable entries, best first."""
        return sorted(filter(self.is_comparable, self.entries), key=lambda entry: entry.bits_per_byte)

    @property
    def unranked(self) -> list[Entry]:
        """The entries that lose text."""
        return [entry for entry in self.entries if not self.is_comparable(entry)]

    @property
    def candidates(self) -> list[Entry]:
        """The ranked combinations, best first."""
        return [entry for entry in self.ranked if not entry.baseline]

    @property
    def best(self) -> Entry:
        """The combination with the lowest score."""
        return self.candidates[0]

    def behind(self, entry: Entry) -> float:
        """How far an entry is behind the best combination, as a percentage."""
        return percent_behind(entry.measurements, self.best.measurements)

    @property
    def tied(self) -> list[Entry]:
        """The best combination, and those that tie with it."""
        return [entry for entry in self.candidates if self.behind(entry) <= TIE_PERCENT]

    @property
    def least_rare(self) -> list[Entry]:
        """Those of the tied that have the least share of rare tokens, or nearly."""
        least = min(entry.rare_percent for entry in self.tied)
        return [entry for entry in self.tied if entry.rare_percent <= least + _RARE_TIE_POINTS]

    @cached_property
    def recommended(self) -> Entry:
        """Of the tied combinations with the fewest rare tokens, the one that needs the fewest tokens."""
        return min(self.least_rare, key=lambda entry: (entry.measurements["tokens"], entry.measurements["vocab_size"]))
