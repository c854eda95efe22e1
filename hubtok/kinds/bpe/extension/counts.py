"""What an extension counts in a corpus: the text from one blank to the next. It does not depend on the base."""

from dataclasses import dataclass
from typing import NamedTuple

from hubtok.artifact.measure import HELDOUT_SAMPLE_BYTES, TRAINING_SAMPLE_BYTES
from hubtok.corpus.corpus import Corpus
from hubtok.corpus.survey import Survey
from hubtok.counting import Counted, PieceCounter
from hubtok.engine.splitters import split_chunks
from hubtok.kinds.bpe.long_words import refuse_long_word
from hubtok.kinds.bpe.training import within_limits
from hubtok.native import Ragged


class ChunkCounts(NamedTuple):
    """All that is kept of a corpus."""

    survey: Survey
    chunks: Counted
    bounds: tuple[str, ...]  # the limits of size that applied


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
    refuse_long_word(chunks.pieces)
    return ChunkCounts(survey, chunks, bounds)
