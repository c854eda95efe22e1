"""What a kind of artifact must provide: a recipe model, six stages, and a way to compare its stored files.

`hubtok --help` and `hubtok check` import this module, so it imports nothing heavy.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

from hubtok.progress import Reporter
from hubtok.recipe.schema import Recipe
from hubtok.records import Inputs, JsonObject, Measurements

if TYPE_CHECKING:
    from hubtok.artifact.card import CardParts
    from hubtok.artifact.store import Store
    from hubtok.corpus.corpus import Corpus
    from hubtok.tokenizer.consumer import Consumer
    from hubtok.tokenizer.stored import Stored


class OwnRepo(NamedTuple):
    """The recipe's own repo, as an input: a recipe may name its last release as a base, or as a table's tokenizer."""

    is_named: Callable[[str], bool] = lambda place: False
    open: Callable[[], Store | None] = lambda: None  # None if it does not exist yet
    opened: Store | None = None  # its files, if the run has listed them anyway


class Context(NamedTuple):
    """What the stages of one run share."""

    reporter: Reporter
    consumer: Consumer
    workers: int
    scheduler: str | None = None  # the address of a Dask cluster to count on
    own_repo: OwnRepo = OwnRepo()


@dataclass(frozen=True)
class Pinned:
    """A recipe's inputs, each fixed to a commit or a hash. A kind extends this with what else it has opened."""

    inputs: Inputs
    corpus: Corpus | None  # None for a kind that reads no text
    public: tuple[str | None, ...] = field(default=(), kw_only=True)  # the kind's own places that may be named
    inherited: Store | None = field(default=None, kw_only=True)  # the tokenizer that the result is made from

    def record(self, recipe: Recipe) -> JsonObject:
        """The recipe as a built folder holds it. It names only what anyone can find on the Hub."""
        sources = self.corpus.sources.all if self.corpus else []
        datasets = [pinned.source.path for pinned in sources if pinned.is_public]
        baselines = self.inputs.get("baselines", {})
        return recipe.record({*datasets, *baselines, *filter(None, self.public)})


RecipeT = TypeVar("RecipeT", bound=Recipe)
PinnedT = TypeVar("PinnedT", bound=Pinned)
CountsT = TypeVar("CountsT")
ModelT = TypeVar("ModelT")
MeasurementsT = TypeVar("MeasurementsT", bound=Measurements)


@dataclass(frozen=True)
class Trained(Generic[RecipeT, PinnedT, CountsT, ModelT]):
    """A recipe, and the results of the first three stages for it."""

    recipe: RecipeT
    pinned: PinnedT
    counts: CountsT
    model: ModelT


@dataclass(frozen=True)
class Sweeping(Generic[RecipeT, ModelT]):
    """For `hubtok sweep`. The kind must pin a `TextPinned`, count `stats`, and write tokenizer.json."""

    count_key: Callable[[RecipeT], str]
    """All of the options that `pin` and `count` depend on. Recipes that differ in no more share their results."""
    learned_ids: Callable[[ModelT], range]
    """The ids of the tokens that training chose."""
    is_scored: Callable[[RecipeT], bool] = lambda _: True
    """Whether the n-gram score is known to rank such tokenizers as a neural model does, if they have one size."""


def options_except(recipe: Recipe, *names: str) -> str:
    """A recipe's options less the named ones, for a `count_key`."""
    return repr({name: value for name, value in recipe.options if name not in names})


@dataclass(frozen=True)
class Stages(Generic[RecipeT, PinnedT, CountsT, ModelT, MeasurementsT]):
    """The stages of a build. Each is a function of the earlier ones' results, and keeps no state.

    So one result of `count` can be given to `train` many times, with recipes that differ in how they train.
    """

    pin: Callable[[RecipeT, Context], PinnedT]
    """Fix the inputs. This is all that an up-to-date run does, so it reads no text."""
    count: Callable[[RecipeT, PinnedT, Context], CountsT]
    """Read the inputs, and keep what training needs."""
    train: Callable[[RecipeT, PinnedT, CountsT, Context], ModelT]
    """Choose the vocabulary."""
    write: Callable[[Trained[RecipeT, PinnedT, CountsT, ModelT]], dict[str, bytes]]
    """The files that consumers load, by name."""
    verify: Callable[[Trained[RecipeT, PinnedT, CountsT, ModelT], Path, Context], MeasurementsT]
    """Load the files from the folder as a consumer does, check them, and measure them."""
    card: Callable[[Trained[RecipeT, PinnedT, CountsT, ModelT], MeasurementsT, Path, Context], CardParts]
    """What the model card shows."""
    sweeping: Sweeping[RecipeT, ModelT] | None = None
    """None for a kind that has nothing to sweep."""


AnyStages = Stages[Any, Any, Any, Any, Any]


@dataclass(frozen=True)
class Kind:
    """An entry of the registry in `hubtok.kinds`.

    `stages` and `stored` are functions, so that a kind imports its libraries only when it is used.
    """

    name: str  # as `kind` gives it in a recipe
    recipe: type[Recipe]
    stages: Callable[[Any], AnyStages]  # for a recipe of this kind
    stored: Callable[[], Stored]
    example: str  # a Jinja template of the recipe that `hubtok init` writes; it is given `kind` and `file`
    library: str = "transformers"  # that consumers load the files with
    tags: tuple[str, ...] = ()  # for the card's metadata


def read_template(package: str, name: str) -> str:
    return files(package).joinpath(name).read_text("utf-8")
