"""The text that the n-gram model is trained on, and the held-out text that it is scored on."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hubtok.analysis.sweep.encoders import Text
from hubtok.corpus.corpus import Corpus
from hubtok.corpus.limits import truncated
from hubtok.corpus.sampling import Lottery, Sampler
from hubtok.corpus.survey import Sample, Survey
from hubtok.display import size_text
from hubtok.errors import InputError
from hubtok.native import Ragged, hash_strings
from hubtok.progress import Reporter
from hubtok.records import TextRecord

MAX_TRAINING_BYTES = 100_000_000  # of the n-gram model's text
_LONGEST_ROW = 1 << 20  # a longer one is cut, so that it can be sampled and encoded in bounded memory
_MUCH_SEEN = 0.5  # of the held-out bytes


class Heldout(NamedTuple):
    """A sample of held-out text."""

    text: Text
    record: TextRecord


class ScoringTexts(NamedTuple):
    """All the text that scoring needs. Scores can be compared only if they come from the same."""

    training: Text
    sampled_share: float  # of the recipe's training text that `training` holds
    heldout: Heldout
    sources: dict[str, Heldout]  # by label; empty unless there are several


def text_key(corpus: Corpus) -> str:
    """All that decides a corpus's rows. A weight does not: it changes only what a tokenizer learns from them."""
    sources = corpus.sources
    parts: list[object] = [sources.heldout_percent]
    for group in (sources.train, sources.heldout):
        unweighted = [pinned.source.model_copy(update={"weight": None}) for pinned in group]
        parts.append([(source, corpus.cleaning.of(source)) for source in unweighted])
    parts.append(corpus.cleaning.recipe.plain_text)
    return repr(parts)


def _parts(row: bytes) -> Iterator[bytes]:
    """Cut a row into parts of at most `_LONGEST_ROW` bytes, each before a blank if there is one."""
    start = 0
    while len(row) - start > _LONGEST_ROW:
        part = truncated(row[start : start + _LONGEST_ROW], _LONGEST_ROW)
        blank = part.rfind(b" ")
        if blank > 0:
            part = part[:blank]
        yield part
        start += len(part)
    yield row[start:]


def _training_rows(corpus: Corpus, total_bytes: int, reporter: Reporter) -> Ragged:
    """The training rows, or a hash-chosen sample of about `MAX_TRAINING_BYTES` of them."""
    sampler = Sampler(MAX_TRAINING_BYTES)
    lottery = Lottery()
    done_bytes = 0
    for _, rows in corpus.rows():
        if rows.size and np.diff(rows.offsets).max() > _LONGEST_ROW:
            rows = Ragged.of(part for row in rows.strings() for part in _parts(row))
        sampler.add(lottery.draw(rows))
        done_bytes += len(rows.data)
        reporter.progress("Sampling", min(done_bytes, total_bytes), total_bytes, in_bytes=True)
    return sampler.result().rows


def _heldout(sample: Sample) -> Heldout:
    return Heldout(Text(Ragged.of(row.encode() for row in sample.rows)), sample.record())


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


def read_texts(corpus: Corpus, survey: Survey, reporter: Reporter) -> ScoringTexts:
    """Read the n-gram model's training text. The held-out samples are those that a build measures on."""
    training = _training_rows(corpus, survey.bytes, reporter)
    share = min(len(training.data) / survey.bytes, 1)
    if share < 1:
        reporter.note(f"the n-gram models learn from a hash-chosen sample of {size_text(len(training.data))}")
    heldout = _heldout(survey.sample)
    _require_unseen(heldout, training)

    # A training source with no held-out text of its own has a sample too, of its training text.
    sources = {label: _heldout(part.sample) for label, part in survey.by_label().items() if part.sample.heldout}
    return ScoringTexts(Text(training), share, heldout, sources if len(sources) > 1 else {})
