"""The kinds of artifact. This is their registry; `base.py` says what each must provide."""

import os
from collections.abc import Iterable
from pathlib import Path

from hubtok.kinds.base import Kind
from hubtok.kinds.bpe import BpeRecipe, MarathiRecipe
from hubtok.kinds.ctc import CtcRecipe
from hubtok.kinds.prefix import PrefixRecipe
from hubtok.recipe.load import load
from hubtok.recipe.schema import Recipe

KINDS = {
    "ctc-char": Kind(CtcRecipe, "transformers", ("tokenizer", "ctc", "wav2vec2")),
    "marathi-bpe": Kind(MarathiRecipe, "transformers", ("tokenizer", "bpe")),
    "bpe": Kind(BpeRecipe, "transformers", ("tokenizer", "bpe")),
    "prefix-table": Kind(PrefixRecipe, "safetensors", ("prefix-table",)),
}
RECIPES = {name: kind.recipe for name, kind in KINDS.items()}


def load_recipe(path: str | os.PathLike[str], overrides: Iterable[str] = ()) -> Recipe:
    """Read and validate a recipe. Each override is as for `--set`: "options.vocab_size=8000"."""
    return load(Path(path), RECIPES, overrides)
