"""Read the texts, score each tokenizer by an n-gram model of its ids, and rank the scores."""

import hashlib
import json
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, NotRequired, TypedDict

import numpy as np

from hubtok.corpus.corpus import Corpus
from hubtok.corpus.sampling import LONGEST_MEASURED_BYTES, RandomKeys, Sampler, measurable_parts
from hubtok.corpus.stats import CorpusStats, Sample
from hubtok.display import size_text
from hubtok.engine.arrays import Array, Ragged
from hubtok.engine.hashing import hash_strings
from hubtok.errors import InputError
from hubtok.progress import Reporter, bytes_progress
from hubtok.records import TextRecord
from hubtok.tokenizer.measure import lost_percent, percent
from hubtok.tools.sweep.combinations import Overrides, describe
from hubtok.tools.sweep.encoders import Encoder, SweepText
from hubtok.tools.sweep.ngram import KneserNey

MAX_TRAINING_BYTES = 100_000_000  # of the n-gram model's text
_MUCH_SEEN = 0.5  # of the held-out bytes

RARE_USES = 100  # a token that the training text holds fewer times than this is too rare to be learned

TIE_PERCENT = 0.25  # a score that is at most this far behind the best ties with it
_RARE_TIE_POINTS = 1.0  # shares of rare tokens that are this close, in percentage points, decide nothing


class Heldout(NamedTuple):
    """A sample of held-out text."""

    text: SweepText
    record: TextRecord


class ScoringTexts(NamedTuple):
    """All the text that scoring needs. Scores can be compared only if they come from the same."""

    training: SweepText
    sampled_share: float  # of the recipe's training text that `training` holds
    heldout: Heldout
    sources: dict[str, Heldout]  # by label; empty unless there are several


def text_key(corpus: Corpus) -> str:
    """All that decides a corpus's rows. A weight does not: it changes only what a tokenizer learns from them."""
    sources = corpus.sources
    parts: list[object] = [sources.heldout_percent, sources.private_words, corpus.cleaning.recipe.secrets]
    for group in (sources.train, sources.heldout):
        unweighted = [pinned.source.model_copy(update={"weight": None}) for pinned in group]
        parts.append([(source, corpus.cleaning.of(source)) for source in unweighted])
    parts.append(corpus.cleaning.recipe.plain_text)
    return repr(parts)


def _training_rows(corpus: Corpus, total_bytes: int, reporter: Reporter) -> Ragged:
    """The training rows, or a hash-chosen sample of about `MAX_TRAINING_BYTES` of them."""
    sampler = Sampler(MAX_TRAINING_BYTES)
    random_keys = RandomKeys()
    advance = bytes_progress(reporter, "Sampling", total_bytes)
    for _, rows in corpus.rows():
        if rows.size and np.diff(rows.offsets).max() > LONGEST_MEASURED_BYTES:
            rows = Ragged.of(part.encode() for row in rows.texts() for part in measurable_parts(row))
        sampler.add(random_keys.assign(rows))
        advance(len(rows.data))
    return sampler.result().rows


def _heldout(sample: Sample) -> Heldout:
    return Heldout(SweepText(Ragged.of(row.encode() for row in sample.rows)), sample.record())


def _require_unseen(heldout: Heldout, training: Ragged) -> None:
    """Refuse held-out text of which much is in the training text too, as when one file is a copy of another."""
    rows = heldout.text.rows
    is_seen = np.isin(hash_strings(rows), hash_strings(training))
    share = np.diff(rows.offsets)[is_seen].sum() / len(rows.data)
    if share >= _MUCH_SEEN:
        raise InputError(
            f"{share:.0%} of {heldout.record['name']} is in the training text too, so the scores would reward memory. "
            "Hold out other text, or pass --set heldout=5%."
        )


def read_texts(corpus: Corpus, stats: CorpusStats, reporter: Reporter) -> ScoringTexts:
    """Read the n-gram model's training text. The held-out samples are those that a build measures on."""
    training = _training_rows(corpus, stats.bytes, reporter)
    share = min(len(training.data) / stats.bytes, 1)
    if share < 1:
        reporter.note(f"the n-gram models learn from a hash-chosen sample of {size_text(len(training.data))}")
    heldout = _heldout(stats.sample)
    _require_unseen(heldout, training)

    # A training source with no held-out text of its own has a sample too, of its training text.
    sources = {label: _heldout(part.sample) for label, part in stats.by_label().items() if part.sample.heldout}
    return ScoringTexts(SweepText(training), share, heldout, sources if len(sources) > 1 else {})


class SweepFigures(TypedDict):
    """A tokenizer's figures on one held-out text. docs/sweep.md defines them."""

    bits_per_byte: float
    bytes_per_token: float | None  # None if more than a trace of the text is lost
    tokens: int
    tokens_per_word: float
    vocab_size: int
    rare_percent: float
    rare_in_text_percent: float
    round_trips: bool
    text: TextRecord
    sources: NotRequired[dict[str, "SweepFigures"]]


class Loss(NamedTuple):
    """What a round trip does to the held-out text. The less is lost, the lower it sorts."""

    characters: int  # that do not come back
    rows: int  # distinct ones, that come back changed
    digest: str  # of what they come back as


class Score(NamedTuple):
    """All that is known of a tokenizer once it is scored."""

    measurements: SweepFigures
    loss: Loss


class EncodedHeldout(NamedTuple):
    """The ids of a held-out sample."""

    ids: Ragged
    changed: dict[str, str]  # what each row that does not round-trip comes back as
    is_lost: bool  # more than a trace of it
    words: int
    record: TextRecord


class EncodedTexts(NamedTuple):
    """A tokenizer's ids for all of some `ScoringTexts`."""

    vocab_size: int
    training: Ragged
    sampled_share: float
    heldout: EncodedHeldout
    sources: dict[str, EncodedHeldout]


def _encode_heldout(encoder: Encoder, heldout: Heldout) -> EncodedHeldout:
    ids = encoder.encode(heldout.text)
    rows = heldout.text.rows.texts()
    returned = encoder.round_trip(heldout.text, ids)
    changed = {row: back for row, back in zip(rows, returned, strict=True) if row != back}
    words = sum(len(row.split()) for row in rows)
    return EncodedHeldout(ids, changed, bool(changed and lost_percent(rows, returned)), words, heldout.record)


def encode_texts(encoder: Encoder, texts: ScoringTexts) -> EncodedTexts:
    """The first half of scoring, and all of it that needs the tokenizer."""
    heldout = _encode_heldout(encoder, texts.heldout)
    sources = {label: _encode_heldout(encoder, source) for label, source in texts.sources.items()}
    return EncodedTexts(encoder.vocab_size, encoder.encode(texts.training), texts.sampled_share, heldout, sources)


def _rare_tokens(encoded: EncodedTexts, learned: range) -> Array:
    """Whether each id is that of a learned token which is rare. Uses in a sample are scaled to the whole text."""
    uses = np.bincount(encoded.training.data, minlength=encoded.vocab_size)
    is_rare: Array = uses < RARE_USES * encoded.sampled_share
    is_rare[: learned.start] = False
    is_rare[learned.stop :] = False
    return is_rare


def _loss(encoded: EncodedTexts) -> Loss:
    """The loss on all the samples. A small source may have rows in its own sample alone."""
    changed = dict(encoded.heldout.changed)
    for source in encoded.sources.values():
        changed |= source.changed
    missing = sum((Counter(row) - Counter(back)).total() for row, back in changed.items())
    return Loss(missing, len(changed), hashlib.sha256(json.dumps(changed).encode()).hexdigest())


def score(encoded: EncodedTexts, learned: range | None = None) -> Score:
    """The second half. `learned` has the ids that training chose, and so can be rare; by default, all."""
    if learned is None:
        learned = range(encoded.vocab_size)
    is_rare = _rare_tokens(encoded, learned)
    model = KneserNey(encoded.training, encoded.vocab_size)

    def measure(heldout: EncodedHeldout) -> SweepFigures:
        text_bytes = heldout.record["bytes"]
        tokens = len(heldout.ids.data)
        return {
            "bits_per_byte": round(model.bits(heldout.ids) / text_bytes, 6),
            "bytes_per_token": None if heldout.is_lost else round(text_bytes / max(tokens, 1), 4),
            "tokens": tokens,
            "tokens_per_word": round(tokens / max(heldout.words, 1), 4),
            "vocab_size": encoded.vocab_size,
            "rare_percent": percent(int(is_rare.sum()), len(learned)),
            "rare_in_text_percent": percent(int(is_rare[heldout.ids.data].sum()), tokens),
            "round_trips": not heldout.changed,
            "text": heldout.record,
        }

    measurements = measure(encoded.heldout)
    if encoded.sources:
        measurements["sources"] = {label: measure(source) for label, source in encoded.sources.items()}
    return Score(measurements, _loss(encoded))


class RankedEntry(NamedTuple):
    """A scored tokenizer: a combination, or else a baseline."""

    overrides: Overrides  # empty for a baseline
    baseline: str | None
    measurements: SweepFigures
    loss: Loss
    is_scored: bool = True  # its score is known to hold among tokenizers of its size

    @property
    def size(self) -> int:
        return self.measurements["vocab_size"]

    @property
    def name(self) -> str:
        return self.baseline or describe(self.overrides)

    @property
    def bits_per_byte(self) -> float:
        return self.measurements["bits_per_byte"]

    @property
    def rare_percent(self) -> float:
        return self.measurements["rare_percent"]


def percent_behind(measurements: SweepFigures, best: SweepFigures) -> float:
    """How many more bits one tokenizer needs than another, as a percentage."""
    return 100 * (measurements["bits_per_byte"] / best["bits_per_byte"] - 1)


class SweptBase(NamedTuple):
    size: int
    weights_per_row: int | None  # of its embeddings and its output layer, if it has a config.json


@dataclass(frozen=True)
class Ranking:
    """One or more combinations that were scored on the same text, and their baselines."""

    entries: list[RankedEntry]
    base: SweptBase | None = None

    @property
    def is_ranked(self) -> bool:
        """An n-gram model prefers small vocabularies, and knows nothing of what a pretrained model has learned."""
        return self.base is None and len({entry.size for entry in self.entries if not entry.baseline}) == 1

    @property
    def recommends(self) -> bool:
        is_compared = sum(not entry.baseline for entry in self.entries) > 1
        return self.is_ranked and is_compared and all(entry.is_scored for entry in self.candidates)

    @cached_property
    def least_loss(self) -> Loss:
        """The loss of the combinations that lose least. A speech tokenizer drops rare characters at any size."""
        return min(entry.loss for entry in self.entries if not entry.baseline)

    def is_comparable(self, entry: RankedEntry) -> bool:
        """Whether a score stands. Text that is lost need not be predicted, so losing more would lower it."""
        return not entry.loss.rows or entry.loss == self.least_loss

    @cached_property
    def ranked(self) -> list[RankedEntry]:
        """The comparable entries, best first."""
        return sorted(filter(self.is_comparable, self.entries), key=lambda entry: entry.bits_per_byte)

    @property
    def unranked(self) -> list[RankedEntry]:
        """The entries that lose text."""
        return [entry for entry in self.entries if not self.is_comparable(entry)]

    @property
    def candidates(self) -> list[RankedEntry]:
        """The ranked combinations, best first."""
        return [entry for entry in self.ranked if not entry.baseline]

    @property
    def best(self) -> RankedEntry:
        """The combination with the lowest score."""
        return self.candidates[0]

    def behind(self, entry: RankedEntry) -> float:
        """How far an entry is behind the best combination, as a percentage."""
        return percent_behind(entry.measurements, self.best.measurements)

    @property
    def tied(self) -> list[RankedEntry]:
        """The best combination, and those that tie with it."""
        return [entry for entry in self.candidates if self.behind(entry) <= TIE_PERCENT]

    @property
    def least_rare(self) -> list[RankedEntry]:
        """Those of the tied that have the least share of rare tokens, or nearly."""
        least = min(entry.rare_percent for entry in self.tied)
        return [entry for entry in self.tied if entry.rare_percent <= least + _RARE_TIE_POINTS]

    @cached_property
    def recommended(self) -> RankedEntry:
        """Of the tied combinations with the fewest rare tokens, the one that needs the fewest tokens."""
        return min(self.least_rare, key=lambda entry: (entry.measurements["tokens"], entry.measurements["vocab_size"]))
