"""The tokenizers that a card measures beside the one that is built."""

from hubtok.artifact.store import Store
from hubtok.errors import InputError
from hubtok.recipe.schema import Recipe
from hubtok.records import Inputs


def open_baselines(recipe: Recipe) -> dict[str, Store]:
    """Open each of `card.baselines`, by the name that the card gives it."""
    names = recipe.card.model_dump(mode="json")["baselines"]
    stores = {name: Store.open(place, recipe.folder) for name, place in zip(names, recipe.card.baselines, strict=True)}
    for store in stores.values():
        if not store.has_tokenizer:
            raise InputError(f"{store.name} holds no tokenizer. Correct `card.baselines`.")
    return stores


def baseline_inputs(baselines: dict[str, Store]) -> Inputs:
    """The baselines' hashes, since their figures are on the card."""
    if not baselines:
        return {}
    return {"baselines": {name: store.tokenizer_hash() for name, store in baselines.items()}}
