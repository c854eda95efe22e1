"""The checks that every kind of tokenizer makes of its written files, as a consumer loads them."""

from collections.abc import Mapping
from pathlib import Path

from hubtok.artifact.store import TOKENIZER_CONFIG, Store
from hubtok.display import excerpt
from hubtok.errors import VerificationError
from hubtok.recipe.schema import Recipe
from hubtok.stages.kind import Context
from hubtok.tokenizer.checks.run import check_files
from hubtok.tokenizer.checks.subject import open_files
from hubtok.tokenizer.consumer import Consumer, Loaded


def load_written(recipe: Recipe, folder: Path, context: Context) -> Loaded:
    return context.consumer.load(Store.of_folder(recipe.name, folder))


def check_written(store: Store, base: Store | None, consumer: Consumer) -> None:
    """Make the checks of `hubtok verify`. Files that owe nothing to a base must agree on odd input too.

    A fault that the base has too, such as a marker that is split up, is one that its model was trained with.
    """
    result = check_files(open_files(store, consumer))
    faults = [one for one in result.findings if one.severity == "error" or (one.check == "ids" and base is None)]
    if faults and base and base.has_tokenizer:
        inherited = check_files(open_files(base, consumer)).faults
        faults = [one for one in faults if one.check in ("ids", "load") or not one.faults <= inherited]
    if faults:
        shown = f" See {excerpt(faults[0].example.text)!r}" if faults[0].example else ""
        raise VerificationError(f"{faults[0].message}{shown}".removesuffix("."))


def check_vocabulary(loaded: Loaded, vocab: Mapping[str, int], roles: Mapping[str, str], where: str = "") -> None:
    """Check that every token has its id, that there are no others, and that each role has its token."""
    found = loaded.description
    if found.vocab != vocab or found.size != len(vocab) or found.roles != roles:
        raise VerificationError(f"the vocabulary or the special tokens differ once loaded{where}")


def check_settings(loaded: Loaded, folder: Path, settings: Mapping[str, object]) -> None:
    """Check that the tokenizer in `folder` has these settings, in transformers 5 and where version 4 reads them."""
    once_loaded = loaded.attributes(list(settings))
    config = Store.of_folder(loaded.name, folder).json(TOKENIZER_CONFIG)
    for key, value in settings.items():
        if once_loaded.get(key) != value:
            raise VerificationError(f"{key} is not the recipe's once loaded")
        if config.get(key) != value:
            raise VerificationError(f"{key} is not the recipe's in {TOKENIZER_CONFIG}, where transformers 4 reads it")
