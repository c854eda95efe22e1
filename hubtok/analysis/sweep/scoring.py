"""Score one tokenizer: encode the texts, train an n-gram model on the ids, and measure it on held-out text."""

import hashlib
import json
from collections import Counter
from typing import NamedTuple, NotRequired, TypedDict

import numpy as np

from hubtok.analysis.ngram import KneserNey, TokenRows
from hubtok.analysis.sweep.cutting import decoded
from hubtok.analysis.sweep.encoders import Encoder
from hubtok.analysis.sweep.texts import Heldout, ScoringTexts
from hubtok.artifact.measure import lost_percent, percent
from hubtok.native import Array, Ragged
from hubtok.records import TextRecord

RARE_USES = 100  # a token that the training text holds fewer times than this is too rare to be learned


class Measurements(TypedDict):
    """A tokenizer's figures on one held-out text. docs/sweep.md defines them."""

    bits_per_byte: float
    bytes_per_token: float | None  # None if more than a trace of the text is lost
    tokens: int
    vocab_size: int
    rare_percent: float
    rare_in_text_percent: float
    round_trips: bool
    text: TextRecord
    sources: NotRequired[dict[str, "Measurements"]]


class Loss(NamedTuple):
    """What a round trip does to the held-out text. The less is lost, the lower it sorts."""

    characters: int  # that do not come back
    rows: int  # distinct ones, that come back changed
    digest: str  # of what they come back as


class Score(NamedTuple):
    """All that is known of a tokenizer once it is scored."""

    measurements: Measurements
    loss: Loss


class EncodedHeldout(NamedTuple):
    """The ids of a held-out sample."""

    ids: Ragged
    changed: dict[str, str]  # what each row that does not round-trip comes back as
    is_lost: bool  # more than a trace of it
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
    rows = decoded(heldout.text.rows)
    returned = encoder.round_trip(heldout.text, ids)
    changed = {row: back for row, back in zip(rows, returned, strict=True) if row != back}
    return EncodedHeldout(ids, changed, bool(changed and lost_percent(rows, returned)), heldout.record)


def encode_texts(encoder: Encoder, texts: ScoringTexts) -> EncodedTexts:
    """The first half of scoring, and all of it that needs the tokenizer."""
    heldout = _encode_heldout(encoder, texts.heldout)
    sources = {label: _encode_heldout(encoder, source) for label, source in texts.sources.items()}
    return EncodedTexts(encoder.vocab_size, encoder.encode(texts.training), texts.sampled_share, heldout, sources)


def _token_rows(ids: Ragged) -> TokenRows:
    return TokenRows(ids.data, np.diff(ids.offsets))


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
    model = KneserNey(_token_rows(encoded.training), encoded.vocab_size)

    def measure(heldout: EncodedHeldout) -> Measurements:
        text_bytes = heldout.record["bytes"]
        tokens = len(heldout.ids.data)
        return {
            "bits_per_byte": round(model.bits(_token_rows(heldout.ids)) / text_bytes, 6),
            "bytes_per_token": None if heldout.is_lost else round(text_bytes / max(tokens, 1), 4),
            "tokens": tokens,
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
