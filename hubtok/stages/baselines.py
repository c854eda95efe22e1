"""The tokenizers that a card measures beside the one that is built."""

from hubtok.artifact.store import Store
from hubtok.errors import InputError
from hubtok.recipe.schema import Recipe
from hubtok.records import Inputs


def open_baselines(recipe: Recipe) -> dict[str, Store]:
    """Open each of `card.baselines`, by the name that the card gives it: a public id, or a number."""
    opened = [Store.open(place, recipe.folder) for place in recipe.card.baselines]
    stores = {store.public_name or f"baseline {number}": store for number, store in enumerate(opened, 1)}
    for store in stores.values():
        if not store.has_tokenizer:
            raise InputError(f"{store.name} holds no tokenizer. Correct `card.baselines`.")
    return stores


def baseline_inputs(baselines: dict[str, Store]) -> Inputs:
    """The baselines' hashes, since their figures are on the card."""
    if not baselines:
        return {}
    return {"baselines": {name: store.tokenizer_hash() for name, store in baselines.items()}}
