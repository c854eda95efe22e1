"""Build, verify and publish tokenizers from a YAML recipe. These functions print nothing, and raise `HubtokError`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hubtok.errors import HubtokError, InputError, OutsideError, RefusedError
from hubtok.version import __version__

if TYPE_CHECKING:
    from hubtok.artifact.cleaning import load_cleaner
    from hubtok.corpus.cleaning.numbers import spell_numbers
    from hubtok.kinds import load_recipe
    from hubtok.progress import Reporter, Table
    from hubtok.recipe.schema import Recipe
    from hubtok.result import Result
    from hubtok.runner import build, publish, run
    from hubtok.tokenizer.checks.findings import Finding, Verification
    from hubtok.tools.verify import verify

_MODULES = {  # imported on first use, so that the command line starts at once
    "load_cleaner": "artifact.cleaning",
    "load_recipe": "kinds",
    "spell_numbers": "corpus.cleaning.numbers",
    "Recipe": "recipe.schema",
    "Reporter": "progress",
    "Result": "result",
    "Table": "progress",
    "build": "runner",
    "publish": "runner",
    "run": "runner",
    "Finding": "tokenizer.checks.findings",
    "Verification": "tokenizer.checks.findings",
    "verify": "tools.verify",
}
__all__ = ["build", "load_cleaner", "load_recipe", "publish", "run", "spell_numbers", "verify"]
__all__ += ["Finding", "Recipe", "Reporter", "Result", "Table", "Verification", "__version__"]
__all__ += ["HubtokError", "InputError", "OutsideError", "RefusedError"]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'hubtok' has no attribute {name!r}")
    try:
        module = import_module(f"hubtok.{_MODULES[name]}")
    except ImportError as error:
        raise ImportError(
            f"hubtok.{name} needs hubtok's dependencies ({error}). Install hubtok without --no-deps."
        ) from error
    return getattr(module, name)
