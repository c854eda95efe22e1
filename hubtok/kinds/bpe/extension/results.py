"""What the stages of an extension's build hand to one another."""

from dataclasses import dataclass
from typing import TypedDict

from hubtok.artifact.store import Store
from hubtok.corpus.corpus import Corpus
from hubtok.kinds.bpe.extension.base import PinnedBase
from hubtok.kinds.bpe.extension.counts import ChunkCounts
from hubtok.kinds.bpe.extension.learn import Extension
from hubtok.kinds.bpe.recipe import BpeRecipe
from hubtok.kinds.bpe.results import BpeMeasurements
from hubtok.stages.kind import Pinned, Trained


@dataclass(frozen=True)
class ExtensionPinned(Pinned):
    corpus: Corpus
    base: PinnedBase
    baselines: dict[str, Store]
    chat_template: str | None  # the recipe's own, which replaces the base's


TrainedExtension = Trained[BpeRecipe, ExtensionPinned, ChunkCounts, Extension]


class BaseRecord(TypedDict):
    """The base, and what the extension may change. `hubtok.torch.grow_model` reads the first three."""

    name: str
    size: int
    model_rows: int | None  # as its config.json gives them
    scripts: list[str]  # every new token holds one of these; empty if a new token may be any text
    widened: bool
    shared_ranges: list[str]  # of other characters whose ids can change
    other_text_changed_percent: float  # of the base's tokens on a sample of other text


class ExtensionMeasurements(BpeMeasurements, total=False):
    """`baselines` has the base's figures first."""

    base: BaseRecord
