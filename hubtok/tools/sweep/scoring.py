"""Read the texts, score each tokenizer by an n-gram model of its ids, and rank the scores."""

import hashlib
import json
import pickle
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import IO, NamedTuple, NotRequired, TypedDict

import numpy as np

from hubtok.corpus.corpus import Corpus
from hubtok.corpus.sampling import LONGEST_MEASURED_BYTES, RandomKeys, measurable_parts
from hubtok.corpus.stats import CorpusStats, Sample
from hubtok.display import size_text
from hubtok.engine.arrays import Array, Ragged
from hubtok.engine.hashing import hash_strings
from hubtok.errors import InputError, OutsideError
from hubtok.parallel import release_memory
from hubtok.progress import Reporter, bytes_progress
from hubtok.records import TextRecord
from hubtok.tokenizer.measure import lost_percent, percent
from hubtok.tools.sweep.combinations import Overrides, describe
from hubtok.tools.sweep.encoders import Encoder
from hubtok.tools.sweep.ngram import as_stream, probabilities, symbol_counts

MAX_TRAINING_BYTES = 100_000_000  # of the n-gram model's text
_MUCH_SEEN = 0.5  # of the held-out bytes

RARE_USES = 100  # a token that the training text holds fewer times than this is too rare to be learned

TIE_PERCENT = 0.25  # a score that is at most this far behind the best ties with it
_RARE_TIE_POINTS = 1.0  # shares of rare tokens that are this close, in percentage points, decide nothing


class ScoringTexts(NamedTuple):
    """All the text that scoring needs. Scores can be compared only if they come from the same."""

    training: Iterable[Ragged]
    sampled_share: float  # of the recipe's training text that `training` holds
    heldout: Sample
    sources: dict[str, Sample]  # by label; empty unless there are several


def text_key(corpus: Corpus) -> str:
    """All that decides a corpus's rows. A weight does not: it changes only what a tokenizer learns from them."""
    sources = corpus.sources
    parts: list[object] = [sources.heldout_percent, sources.private_words, corpus.cleaning.recipe.secrets]
    for group in (sources.train, sources.heldout):
        unweighted = [pinned.source.model_copy(update={"weight": None}) for pinned in group]
        parts.append([(source, corpus.cleaning.of(source)) for source in unweighted])
    parts.append(corpus.cleaning.recipe.plain_text)
    return repr(parts)


def _training_rows(corpus: Corpus, total_bytes: int, reporter: Reporter) -> Iterator[Ragged]:
    """The training rows, or a hash-chosen sample of about `MAX_TRAINING_BYTES` of them."""
    random_keys = RandomKeys()
    advance = bytes_progress(reporter, "Sampling", total_bytes)
    for _, rows in corpus.rows():
        if rows.size and np.diff(rows.offsets).max() > LONGEST_MEASURED_BYTES:
            rows = Ragged.of(part.encode() for row in rows.texts() for part in measurable_parts(row))
        yield rows.take(np.flatnonzero(random_keys.assign(rows).keys / 2.0**64 <= MAX_TRAINING_BYTES / total_bytes))
        advance(len(rows.data))


class SpilledRows:
    def __init__(self, batches: Iterable[Ragged], file: IO[bytes]) -> None:
        self._file = file
        self.sizes = []
        for rows in batches:
            self.sizes.append(len(rows.data))
            try:
                pickle.dump(rows, file)
                file.flush()
            except OSError as error:
                cause = f"{error.strerror} in {tempfile.gettempdir()}, where a sweep keeps a sample of the text"
                raise OutsideError(f"{cause}. Set TMPDIR to a folder with room.") from None

    def __iter__(self) -> Iterator[Ragged]:
        self._file.seek(0)
        return (pickle.load(self._file) for _ in self.sizes)


def _rows_of(sample: Sample) -> Ragged:
    return Ragged.of(map(str.encode, sample.rows))


def _require_unseen(heldout: Sample, training: Iterable[Ragged]) -> None:
    """Refuse held-out text of which much is in the training text too, as when one file is a copy of another."""
    rows = _rows_of(heldout)
    is_seen = np.isin(hash_strings(rows), np.concatenate(list(map(hash_strings, training))))
    share = np.diff(rows.offsets)[is_seen].sum() / len(rows.data)
    if share >= _MUCH_SEEN:
        raise InputError(
            f"{share:.0%} of {heldout.name} is in the training text too, so the scores would reward memory. "
            "Hold out other text, or pass --set heldout=5%."
        )


def read_texts(corpus: Corpus, stats: CorpusStats, file: IO[bytes], reporter: Reporter) -> ScoringTexts:
    """Read the n-gram model's training text into a file. The held-out samples are those that a build measures on."""
    training = SpilledRows(_training_rows(corpus, stats.bytes, reporter), file)
    size = sum(training.sizes)
    if size < stats.bytes:
        reporter.note(f"the n-gram models learn from a hash-chosen sample of {size_text(size)}")
    _require_unseen(stats.sample, training)

    # A training source with no held-out text of its own has a sample too, of its training text.
    sources = {label: part.sample for label, part in stats.by_label().items() if part.sample.heldout}
    return ScoringTexts(training, min(size / stats.bytes, 1), stats.sample, sources if len(sources) > 1 else {})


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
    measurements: SweepFigures
    loss: Loss


def score(encoder: Encoder, texts: ScoringTexts, learned: range | None = None) -> Score:
    """Score a tokenizer. `learned` has the ids that training chose, and so can be rare; by default, all."""
    size = encoder.vocab_size
    learned = range(size) if learned is None else learned
    release_memory()
    training = [as_stream(ids, size) for ids in encoder.encode(texts.training)]
    release_memory()
    is_rare = np.zeros(size + 1, bool)  # uses in a sample are scaled to the whole text
    is_rare[learned] = symbol_counts(training, size)[learned] < RARE_USES * texts.sampled_share

    samples = [texts.heldout, *texts.sources.values()]
    encoded = list(encoder.encode(map(_rows_of, samples)))
    bits = -np.log2(probabilities(training, as_stream(Ragged.joined(encoded), size), size))
    bits_of_each = np.split(bits, np.cumsum([len(ids.data) + ids.size for ids in encoded[:-1]], dtype=int))
    changed: dict[str, str] = {}  # what rows come back as. A small source may have some in its own sample alone.

    def measure(sample: Sample, ids: Ragged, own_bits: Array) -> SweepFigures:
        returned = encoder.round_trip(sample.rows, ids)
        changed.update((row, back) for row, back in zip(sample.rows, returned, strict=True) if row != back)
        is_lost = returned != sample.rows and lost_percent(sample.rows, returned)
        record, tokens = sample.record(), len(ids.data)
        return {
            "bits_per_byte": round(float(own_bits.sum()) / record["bytes"], 6),
            "bytes_per_token": None if is_lost else round(record["bytes"] / max(tokens, 1), 4),
            "tokens": tokens,
            "tokens_per_word": round(tokens / max(sum(len(row.split()) for row in sample.rows), 1), 4),
            "vocab_size": size,
            "rare_percent": percent(int(is_rare.sum()), len(learned)),
            "rare_in_text_percent": percent(int(is_rare[ids.data].sum()), tokens),
            "round_trips": returned == sample.rows,
            "text": record,
        }

    measurements, *by_source = map(measure, samples, encoded, bits_of_each)
    if by_source:
        measurements["sources"] = dict(zip(texts.sources, by_source, strict=True))
    missing = sum((Counter(row) - Counter(back)).total() for row, back in changed.items())
    return Score(measurements, Loss(missing, len(changed), hashlib.sha256(json.dumps(changed).encode()).hexdigest()))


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
        return [entry for entry in self.entries if not self.is_comparable(entry)]

    @property
    def candidates(self) -> list[RankedEntry]:
        """The ranked combinations, best first."""
        return [entry for entry in self.ranked if not entry.baseline]

    @property
    def best(self) -> RankedEntry:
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
