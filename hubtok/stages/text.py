"""Open what a recipe names, for the kinds that read text: its corpus and its baselines."""

from dataclasses import dataclass
from typing import Any, Self

from hubtok.artifact.store import Store
from hubtok.corpus.cleaning.by_source import CleaningPlan
from hubtok.corpus.corpus import Corpus
from hubtok.corpus.source import Sources
from hubtok.errors import InputError
from hubtok.recipe.schema import Recipe
from hubtok.records import Inputs
from hubtok.stages.kind import Context, Pinned


@dataclass(frozen=True)
class TextPinned(Pinned):
    """The inputs of a kind that reads text, and is measured beside `card.baselines`."""

    corpus: Corpus
    baselines: dict[str, Store]  # by the name that the card gives each: a public id, or a number

    @classmethod
    def of(cls, recipe: Recipe, corpus: Corpus, inputs: Inputs, *fields: Any, **keywords: Any) -> Self:
        """Pin the baselines too. `inputs` and the rest are the kind's own."""
        opened = [Store.open(place, recipe.folder) for place in recipe.card.baselines]
        stores = {store.public_name or f"baseline {number}": store for number, store in enumerate(opened, 1)}
        for store in opened:
            if not store.has_tokenizer:
                raise InputError(f"{store.name} holds no tokenizer. Correct `card.baselines`.")
        if stores:
            inputs = inputs | {"baselines": {name: store.tokenizer_hash() for name, store in stores.items()}}
        return cls(corpus.inputs | inputs, corpus, stores, *fields, **keywords)


def open_corpus(recipe: Recipe, context: Context, needs_language: bool = False, **cleaning: Any) -> Corpus:
    """Pin the recipe's sources. `needs_language` is as in `Sources`, and the other arguments as in `CleaningPlan`."""
    sources = Sources(recipe, context.reporter, needs_language=needs_language)
    sources.hide_private_paths()
    labelled = recipe.model_copy(update={"dataset": [pinned.source for pinned in sources.train]})
    return Corpus(sources, CleaningPlan(labelled, **cleaning), context.workers, context.scheduler, context.reporter)
