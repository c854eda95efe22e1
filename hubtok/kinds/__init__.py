"""The kinds of artifact, and their registry. `hubtok.stages.kind` says what each must provide."""

import os
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from hubtok.kinds.prefix.recipe import PrefixRecipe
from hubtok.kinds.speech.bpe.recipe import SpeechBpeRecipe
from hubtok.kinds.speech.ctc.recipe import CtcRecipe
from hubtok.kinds.subword.jobs import New
from hubtok.kinds.subword.recipe import BpeRecipe, MarathiRecipe
from hubtok.recipe.load import load
from hubtok.recipe.schema import Recipe
from hubtok.stages.kind import AnyStages, Kind, read_template


def _stages_in(package: str) -> Callable[[Recipe], AnyStages]:
    """A function that imports a kind's stages, and with them its libraries."""
    return lambda recipe: resolve_name(f"{__name__}.{package}.build:STAGES")


def _subword_stages(recipe: BpeRecipe) -> AnyStages:
    return _stages_in("subword.new" if isinstance(recipe.job, New) else "subword.adapt")(recipe)


def _kind(name: str, recipe: type[Recipe], package: str, gate: str, *tags: str, **more: Any) -> Kind:
    """A kind whose code is in a package of this one. `gate` is the package whose rules compare its files."""
    stages = _subword_stages if package == "subword" else _stages_in(package)
    example = read_template(f"{__name__}.{package}", "example.yaml.j2")
    stored = partial(resolve_name, f"{__name__}.{gate}.gate:STORED")
    return Kind(name, recipe, stages, stored, example, tags=tags, **more)


KINDS: dict[str, Kind] = {
    kind.name: kind
    for kind in (
        _kind("ctc-char", CtcRecipe, "speech.ctc", "speech", "tokenizer", "ctc", "wav2vec2"),
        _kind("speech-bpe", SpeechBpeRecipe, "speech.bpe", "subword", "tokenizer", "sentencepiece", "speech"),
        _kind("marathi-bpe", MarathiRecipe, "subword", "subword", "tokenizer", "bpe"),
        _kind("bpe", BpeRecipe, "subword", "subword", "tokenizer", "bpe"),
        _kind("prefix-table", PrefixRecipe, "prefix", "prefix", "prefix-table", library="safetensors"),
    )
}


def register(kind: Kind) -> None:
    """Add a kind from outside the package. Recipes that are loaded afterwards may name it."""
    if KINDS.get(kind.name, kind) is not kind:
        raise ValueError(f"There is a kind {kind.name} already. Give the new one another name.")
    KINDS[kind.name] = kind


def recipe_models() -> dict[str, type[Recipe]]:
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
