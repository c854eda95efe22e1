"""What the stages of a `speech-bpe` build hand to one another."""

from dataclasses import dataclass
from typing import TypedDict

from hubtok.artifact.store import Store
from hubtok.corpus.corpus import Corpus
from hubtok.kinds.speech_bpe.counts import SpeechCounts
from hubtok.kinds.speech_bpe.model import SpeechPieces
from hubtok.kinds.speech_bpe.recipe import SpeechBpeRecipe
from hubtok.records import Measurements
from hubtok.stages.kind import Pinned, Trained


@dataclass(frozen=True)
class SpeechPinned(Pinned):
    corpus: Corpus
    baselines: dict[str, Store]


TrainedSpeechBpe = Trained[SpeechBpeRecipe, SpeechPinned, SpeechCounts, SpeechPieces]


class BaselineFigures(TypedDict):
    """Another tokenizer's figures on the same text."""

    vocab_size: int
    tokens_per_word: float
    bytes_per_token: float


class SpeechMeasurements(Measurements):
    tokens: int
    tokens_per_word: float
    vocabulary_use_percent: float
    dropped: dict[str, int]  # the characters of the training text that have no id, and their counts
    unknown_words_percent: float
    unknown_rows_percent: float
    unknown_characters: dict[str, int]  # likewise, of the measured text
    baselines: dict[str, BaselineFigures]
