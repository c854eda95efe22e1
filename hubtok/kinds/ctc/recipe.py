"""The recipe of `ctc-char`."""

from typing import Annotated, ClassVar, Literal

from pydantic import BeforeValidator, Field

from hubtok.kinds.speech_recipe import SpeechClean, SpeechOptions
from hubtok.recipe.schema import (
    Place,
    Recipe,
    Sources,
    matching,
)


class CtcOptions(SpeechOptions):
    nullable: ClassVar[tuple[str, ...]] = ("word_delimiter",)

    word_delimiter: Annotated[
        str,
        matching(r"(?s).", 'one character, in quotes, such as "|"'),
        BeforeValidator(lambda value: " " if value is None else value, json_schema_input_type=str | None),
    ] = "|"
    """Stands for the space. " " makes the space its own token."""
    base: Place | None = None
    """A CTC tokenizer (Hub id or folder) whose ids are all kept."""
    sampling_rate: Annotated[int, Field(ge=1)] = 16000


class CtcRecipe(Recipe):
    kind: Literal["ctc-char"]
    dataset: Sources
    clean: SpeechClean = SpeechClean()
    options: CtcOptions = CtcOptions()
