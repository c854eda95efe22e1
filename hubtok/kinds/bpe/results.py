"""What the stages of a subword tokenizer's build hand to one another."""

from dataclasses import dataclass

from hubtok.artifact.store import Store
from hubtok.corpus.corpus import Corpus
from hubtok.kinds.bpe.model import BpeModel
from hubtok.kinds.bpe.recipe import BpeRecipe
from hubtok.kinds.bpe.training import Counts
from hubtok.records import JsonObject, Measurements
from hubtok.stages.kind import Pinned, Trained


@dataclass(frozen=True)
class BpePinned(Pinned):
    corpus: Corpus
    baselines: dict[str, Store]
    pair_table: bytes  # empty unless `options.merges` names one
    chat_template: str | None


TrainedBpe = Trained[BpeRecipe, BpePinned, Counts, BpeModel]


class BpeMeasurements(Measurements, total=False):
    """With text to measure on, it also has every key of `Figures`."""

    curve: list[list[float]]  # pairs of a vocabulary size and the bytes per token that it reaches
    baselines: dict[str, JsonObject]
