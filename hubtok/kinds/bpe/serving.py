"""Hold a built tokenizer to the recipe's runtimes, and tell its card how each runtime does with it."""

from pathlib import Path
from typing import NamedTuple

from hubtok.artifact.consumer import Loaded
from hubtok.artifact.store import Store
from hubtok.errors import InputError
from hubtok.exports import export_format
from hubtok.kinds.bpe.recipe import BpeRecipe
from hubtok.records import JsonObject
from hubtok.runtimes import llama_cpp
from hubtok.runtimes.table import RUNTIMES, Obstacle, Runtime
from hubtok.runtimes.traits import Traits, traits_of
from hubtok.stages.kind import Context


class Verdict(NamedTuple):
    """A row of the card's table."""

    runtime: Runtime
    obstacle: Obstacle | None  # the gravest; None if the ids are the same


def _traits(recipe: BpeRecipe, loaded: Loaded) -> Traits:
    """The traits of the written tokenizer.json. Training makes no token that its merges do not reach."""
    is_trained_here = not (recipe.options.merges or recipe.options.base)
    return traits_of(loaded.backend_in_file, 0 if is_trained_here else loaded.unreachable({}) or 0)


def check_runtimes(recipe: BpeRecipe, folder: Path, context: Context) -> None:
    """Refuse a tokenizer that one of `options.runtimes` does not reproduce.

    The recipe alone cannot tell that of a base or a pair table. Each export is made too, which tries the tokenizer in
    the runtimes that are Python libraries.
    """
    if not recipe.options.runtimes:
        return
    traits = _traits(recipe, Loaded(context.consumer, recipe.name, folder))
    for name in recipe.options.runtimes:
        runtime = RUNTIMES[name]
        obstacles = runtime.obstacles(traits)
        if obstacles:
            obstacle = obstacles[0]
            raise InputError(
                f"`options.runtimes` has {name}, which {obstacle.verb} give other ids for this tokenizer: "
                f"{obstacle.reason}. Take it out, or start from another base or pair table."
            )
        if runtime.export_format:
            write = export_format(runtime.export_format).writer()
            write(Store.of_folder(recipe.name, folder), context.consumer)


def runtime_facts(recipe: BpeRecipe, loaded: Loaded) -> JsonObject:
    """What "runtimes.md.j2" shows."""
    traits = _traits(recipe, loaded)
    pre = llama_cpp.pre_tokenizer(traits.splits, traits.ignores_merges)
    return {
        "verdicts": {
            name: Verdict(runtime, next(iter(runtime.obstacles(traits)), None)) for name, runtime in RUNTIMES.items()
        },
        "caveats": traits.caveats,
        "pre": pre.name if pre else None,
        "is_framed": bool(loaded.encode([""], framed=True).ids[0]),
    }
