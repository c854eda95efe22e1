"""What the stages of a CTC vocabulary's build hand to one another."""

from dataclasses import dataclass
from typing import NotRequired, TypedDict

from hubtok.artifact.store import Store
from hubtok.corpus.corpus import Corpus
from hubtok.corpus.survey import Survey
from hubtok.kinds.ctc.characters import Census
from hubtok.kinds.ctc.layout import Processor
from hubtok.kinds.ctc.recipe import CtcRecipe
from hubtok.records import JsonObject, Measurements
from hubtok.stages.kind import Pinned, Trained

OWN_REPO = "this repo"  # stands in the inputs for a base that is the recipe's own repo


@dataclass(frozen=True)
class CtcPinned(Pinned):
    corpus: Corpus
    baselines: dict[str, Store]
    base: Store | None
    extractor: JsonObject | None  # the settings of `options.feature_extractor`


@dataclass(frozen=True)
class CtcCounts:
    start: Processor  # the ids before any character of the corpus is added
    survey: Survey
    census: Census  # of all the training text
    censuses: dict[str, Census]  # of each vocabulary's, by its language


TrainedCtc = Trained[CtcRecipe, CtcPinned, CtcCounts, Processor]


class Shares(TypedDict):
    """The size of a vocabulary, and the shares of a text that it cannot write."""

    vocab_size: int
    unknown_percent: float
    unknown_words_percent: float
    unknown_rows_percent: float


class CtcBase(TypedDict):
    """The vocabulary that was extended."""

    name: str
    size: int  # its number of ids
    model_rows: int | None  # the vocab_size of its config.json, if it has one
    languages: NotRequired[dict[str, int]]  # each language's number of ids, if it has a vocabulary for each


class CtcMeasurements(Measurements):
    total_characters: int
    dropped: dict[str, int]  # the characters of the training text that have no id, and their counts
    unknown_words_percent: float
    unknown_rows_percent: float
    unknown_characters: dict[str, int]  # likewise, of the measured text
    baselines: dict[str, Shares]
    base: NotRequired[CtcBase]  # absent if the base is the recipe's own repo, any of whose releases a model may have
