"""The cleaning that a stored tokenizer's training text went through."""

import os
from collections.abc import Callable
from pathlib import Path

from hubtok.artifact.store import Store
from hubtok.cleaning.rules import Cleaning
from hubtok.errors import InputError


def load_cleaner(repo_or_folder: str | os.PathLike[str], revision: str | None = None) -> Callable[[str], str]:
    """The function that cleans a transcript as training did. A CTC tokenizer cannot do that itself."""
    store = Store.open(repo_or_folder, Path(), revision)
    if not store.manifest or not store.manifest.cleaning:
        raise InputError(f"{store.name} records no cleaning rules. Name a tokenizer that hubtok built.")
    return Cleaning.from_record(store.manifest.cleaning).function()
