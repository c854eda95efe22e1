"""What an extension counts in a corpus: the text from one blank to the next. It does not depend on the base."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hubtok.artifact.measure import HELDOUT_SAMPLE_BYTES, TRAINING_SAMPLE_BYTES
from hubtok.corpus.corpus import Corpus
from hubtok.corpus.survey import Survey
from hubtok.counting import Counted, PieceCounter
from hubtok.kinds.bpe.training import within_limits
from hubtok.native import Ragged

_BLANK = ord(" ")


class ChunkCounts(NamedTuple):
    """All that is kept of a corpus."""

    survey: Survey
    chunks: Counted
    bounds: tuple[str, ...]  # the limits of size that applied


def split_chunks(rows: Ragged) -> Ragged:
    """Cut rows before each blank that text follows, as the splitters of pretrained models all do.

    >>> split_chunks(Ragged.of([b"It's  so, yes ", b"no"])).strings()
    [b"It's ", b' so,', b' yes', b' ', b'no']
    """
    is_cut = np.zeros(len(rows.data) + 1, bool)
    is_cut[: len(rows.data) - 1] = (rows.data[:-1] == _BLANK) & (rows.data[1:] > _BLANK)
    is_cut[rows.offsets] = True
    return Ragged(rows.data, np.flatnonzero(is_cut))


@dataclass(frozen=True)
class CountChunks:
    """Counts the pieces of `split_chunks`."""

    def __call__(self, rows: Ragged, counter: PieceCounter) -> None:
        if len(rows.data):
            counter.add(split_chunks(rows))


def count_chunks(corpus: Corpus) -> ChunkCounts:
    """Count the corpus, and sample it."""
    survey = corpus.survey(CountChunks(), HELDOUT_SAMPLE_BYTES, TRAINING_SAMPLE_BYTES)
    chunks, bounds = within_limits(survey.counted, "words")
    return ChunkCounts(survey, chunks, bounds)
