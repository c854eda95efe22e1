"""`prefix-table`: for each token, its longest proper prefix that is also a token."""

from typing import TYPE_CHECKING

from hubtok.kinds.prefix.recipe import PrefixRecipe
from hubtok.stages.kind import AnyStages, Kind, read_template

if TYPE_CHECKING:
    from hubtok.comparison.stored import Stored


def _stages(recipe: PrefixRecipe) -> AnyStages:
    from hubtok.kinds.prefix.build import STAGES

    return STAGES


def _stored() -> "Stored":
    from hubtok.kinds.prefix.stored import STORED

    return STORED


_EXAMPLE = read_template(__name__, "example.yaml.j2")
PREFIX_TABLE = Kind("prefix-table", PrefixRecipe, _stages, _stored, _EXAMPLE, "safetensors", ("prefix-table",))
