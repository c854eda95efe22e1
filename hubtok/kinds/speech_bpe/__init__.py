"""`speech-bpe`: subwords for speech models, as a SentencePiece model, a tokens.txt and a tokenizer.json."""

from typing import TYPE_CHECKING

from hubtok.kinds.speech_bpe.recipe import SpeechBpeRecipe
from hubtok.stages.kind import AnyStages, Kind, read_template

if TYPE_CHECKING:
    from hubtok.comparison.stored import Stored


def _stages(recipe: SpeechBpeRecipe) -> AnyStages:
    from hubtok.kinds.speech_bpe.build import STAGES

    return STAGES


def _stored() -> "Stored":
    from hubtok.kinds.bpe.stored import STORED

    return STORED


_EXAMPLE = read_template(__name__, "example.yaml.j2")
_TAGS = ("tokenizer", "sentencepiece", "speech")
SPEECH_BPE = Kind("speech-bpe", SpeechBpeRecipe, _stages, _stored, _EXAMPLE, tags=_TAGS)
