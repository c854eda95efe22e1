"""What a kind provides. Its package holds the recipe's model, which is light, and these, imported when needed:

- `build.py`, with a `Builder`;
- `stored.py`, a `Stored`;
- `card.md.j2`, which extends the shared card, and `example.yaml.j2`, for `hubtok init`.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, cast

from hubtok.progress import Reporter
from hubtok.recipe.schema import Recipe

if TYPE_CHECKING:
    from pathlib import Path

    from hubtok.artifact.card import CardParts
    from hubtok.artifact.consumer import Consumer
    from hubtok.artifact.store import Store
    from hubtok.comparison.difference import Difference
    from hubtok.corpus.corpus import Corpus
    from hubtok.hub.target import Target


class Context(NamedTuple):
    reporter: Reporter
    consumer: Consumer
    target: Target
    workers: int
    scheduler: str | None = None
    published: Store | None = None  # known only when the run publishes


class Builder(Protocol):
    """One build. Making it pins the inputs and reads no data; its methods are then called in this order."""

    corpus: Corpus | None
    inputs: dict[str, Any]  # commits or hashes of all that is read

    def __init__(self, recipe: Any, context: Context) -> None: ...

    def build(self) -> dict[str, bytes]:
        """The files."""

    def verify(self, folder: Path) -> dict[str, Any]:
        """Load the written files as a consumer does, check them, and return the measurements."""

    def card(self, measurements: dict[str, Any], folder: Path) -> CardParts: ...


class Exported(NamedTuple):
    data: bytes
    notes: tuple[str, ...] = ()
    details: Mapping[str, Any] = {}  # what the other runtime needs besides the file


class Stored(Protocol):
    """What can be done with stored files of a kind, whoever made them."""

    EXPORTS: Mapping[str, Callable[[Store, Consumer], Exported]]

    def holds(self, store: Store) -> bool: ...

    def diff(self, old: Store, new: Store, consumer: Consumer) -> Difference | None:
        """`new` is of this kind. None if `old` has nothing that it would take the place of."""

    def departures(self, built: Store, among_others: Store, consumer: Consumer) -> list[str]:
        """How the built files fail to behave as they were built, once they stand among a repo's other files."""


class Kind(NamedTuple):
    recipe: type[Recipe]
    library: str  # that consumers load it with
    tags: tuple[str, ...]

    @property
    def package(self) -> str:
        return self.recipe.__module__

    def builder(self, recipe: Recipe, context: Context) -> Builder:
        return cast(Builder, import_module(f"{self.package}.build").Builder(recipe, context))

    @property
    def stored(self) -> Stored:
        return cast(Stored, import_module(f"{self.package}.stored"))
