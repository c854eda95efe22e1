"""Count a corpus's characters and its words, in one pass."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from hubtok.corpus.corpus import Corpus
from hubtok.corpus.mixing import sum_counts
from hubtok.corpus.survey import Survey
from hubtok.counting import Counted, PieceCounter
from hubtok.kinds.bpe.long_words import refuse_long_word
from hubtok.kinds.bpe.training import within_limits
from hubtok.kinds.ctc.characters import Census, CountCharacters
from hubtok.native import Array, Ragged

_SAMPLE_BYTES = 4 << 20
_BLANK = ord(" ")


class SpeechCounts(NamedTuple):
    """All that is kept of a corpus. It does not depend on the size or on the cutoff."""

    survey: Survey  # whose counts are those of `CountCharacters`
    census: Census
    words: Counted  # each with a blank before it; mixed by weight
    bounds: tuple[str, ...]  # the limits of size that applied


def split_words(rows: Ragged) -> Ragged:
    """Cut rows into words, each with one blank before it. A blank that no word follows stands alone.

    >>> split_words(Ragged.of([b"SO  IT IS", b"NO"])).strings()
    [b' SO', b' ', b' IT', b' IS', b' NO']
    """
    data = np.insert(rows.data, rows.offsets[:-1], _BLANK)
    return Ragged(data, np.append(np.flatnonzero(data == _BLANK), len(data)))


@dataclass(frozen=True)
class CountWordsAndCharacters:
    """Counts as `CountCharacters` does, and also words. Only a word is a blank with more after it."""

    characters: CountCharacters

    def __call__(self, rows: Ragged, counter: PieceCounter) -> None:
        self.characters(rows, counter)
        words = split_words(rows)
        is_word = np.diff(words.offsets) > 1
        counter.add(words if is_word.all() else words.take(np.flatnonzero(is_word)))


def _is_word(pieces: Ragged) -> Array:
    is_word: Array = (pieces.data[pieces.offsets[:-1]] == _BLANK) & (np.diff(pieces.offsets) > 1)
    return is_word


def _only(counted: Counted, is_wanted: Array) -> Counted:
    return Counted(counted.pieces.take(np.flatnonzero(is_wanted)), counted.counts[is_wanted])


def count_corpus(corpus: Corpus, whole: tuple[str, ...]) -> SpeechCounts:
    """Count the corpus, and sample it. The characters of the strings in `whole` do not count."""
    count = CountWordsAndCharacters(CountCharacters(whole))
    survey = corpus.survey(count, _SAMPLE_BYTES, _SAMPLE_BYTES, find_markup=True)
    words = []
    sources = []
    for source in survey.sources:
        is_word = _is_word(source.counted.pieces)
        words.append(_only(source.counted, is_word))
        sources.append(replace(source, counted=_only(source.counted, ~is_word)))
    kept, bounds = within_limits(sum_counts(words, survey.repeats), "words")
    refuse_long_word(kept.pieces)
    return SpeechCounts(replace(survey, sources=sources), Census.of(sources), kept, bounds)
