"""`ctc-char`: a character vocabulary for CTC speech models, with the files of a `Wav2Vec2Processor`."""

from typing import TYPE_CHECKING

from hubtok.kinds.ctc.recipe import CtcRecipe
from hubtok.stages.kind import AnyStages, Kind, read_template

if TYPE_CHECKING:
    from hubtok.comparison.stored import Stored


def _stages(recipe: CtcRecipe) -> AnyStages:
    from hubtok.kinds.ctc.build import STAGES

    return STAGES


def _stored() -> "Stored":
    from hubtok.kinds.ctc.stored import STORED

    return STORED


_EXAMPLE = read_template(__name__, "example.yaml.j2")
CTC_CHAR = Kind("ctc-char", CtcRecipe, _stages, _stored, _EXAMPLE, tags=("tokenizer", "ctc", "wav2vec2"))
