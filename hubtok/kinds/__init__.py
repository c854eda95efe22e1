"""The kinds of artifact, and their registry. `hubtok.stages.kind` says what each must provide."""

import os
from collections.abc import Iterable
from pathlib import Path

from hubtok.kinds.bpe import BPE, MARATHI_BPE
from hubtok.kinds.ctc import CTC_CHAR
from hubtok.kinds.prefix import PREFIX_TABLE
from hubtok.kinds.speech_bpe import SPEECH_BPE
from hubtok.recipe.load import load
from hubtok.recipe.schema import Recipe
from hubtok.stages.kind import Kind

KINDS: dict[str, Kind] = {kind.name: kind for kind in (CTC_CHAR, SPEECH_BPE, MARATHI_BPE, BPE, PREFIX_TABLE)}


def register(kind: Kind) -> None:
    """Add a kind from outside the package. Recipes that are loaded afterwards may name it."""
    if KINDS.get(kind.name, kind) is not kind:
        raise ValueError(f"There is a kind {kind.name} already. Give the new one another name.")
    KINDS[kind.name] = kind


def recipe_models() -> dict[str, type[Recipe]]:
    """Each kind's recipe model, by the kind's name."""
    return {name: kind.recipe for name, kind in KINDS.items()}


def load_recipe(path: str | os.PathLike[str], overrides: Iterable[str] = ()) -> Recipe:
    """Read and validate a recipe. Nothing is downloaded, and no data is read.

    Args:
        path: The YAML file. Local paths in it are relative to its folder.
        overrides: Settings of the form `KEY=VALUE`, as `--set` takes them.

    Returns:
        The recipe, to pass to `hubtok.build` or `hubtok.run`.

    Raises:
        InputError: With the file, the line and the fix of every mistake.

    Example:
        >>> recipe = hubtok.load_recipe("recipes/examples/marathi.yaml", ["options.vocab_size=500"])
        >>> recipe.options.vocab_size
        500
    """
    return load(Path(path), recipe_models(), overrides)
