"""`bpe` and `marathi-bpe`: a subword tokenizer in which any string round-trips."""

from typing import TYPE_CHECKING

from hubtok.kinds.bpe.recipe import BpeRecipe, MarathiRecipe
from hubtok.stages.kind import AnyStages, Kind, read_template

if TYPE_CHECKING:
    from hubtok.comparison.stored import Stored


def _stages(recipe: BpeRecipe) -> AnyStages:
    if recipe.options.base:
        from hubtok.kinds.bpe.extension import build as extension

        return extension.STAGES
    from hubtok.kinds.bpe.build import STAGES

    return STAGES


def _stored() -> "Stored":
    from hubtok.kinds.bpe.stored import STORED

    return STORED


_EXAMPLE = read_template(__name__, "example.yaml.j2")
BPE = Kind("bpe", BpeRecipe, _stages, _stored, _EXAMPLE, tags=("tokenizer", "bpe"))
MARATHI_BPE = Kind("marathi-bpe", MarathiRecipe, _stages, _stored, _EXAMPLE, tags=BPE.tags)
