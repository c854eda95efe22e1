"""The recipe of `ctc-char`."""

from typing import Annotated, ClassVar, Literal

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator

from hubtok.recipe.schema import (
    Characters,
    Clean,
    Percent,
    Place,
    Recipe,
    Section,
    Sources,
    UnicodeForm,
    Whitespace,
    matching,
)


class CtcOptions(Section):
    nullable: ClassVar[tuple[str, ...]] = ("word_delimiter",)

    cutoff_percent: Percent = 0.01
    """Drop characters below this percentage of all characters."""
    keep: Characters = ""
    """Characters kept whatever their count."""
    drop: Characters = ""
    """Characters dropped whatever their count."""
    word_delimiter: Annotated[
        str,
        matching(r"(?s).", 'one character, in quotes, such as "|"'),
        BeforeValidator(lambda value: " " if value is None else value, json_schema_input_type=str | None),
    ] = "|"
    """Stands for the space. " " makes the space its own token."""
    base: Place | None = None
    """A CTC tokenizer (Hub id or folder) whose ids are all kept."""
    sampling_rate: Annotated[int, Field(ge=1)] = 16000

    @field_validator("drop")
    @classmethod
    def _not_also_kept(cls, drop: str, info: ValidationInfo) -> str:
        both = sorted(set(drop) & set(info.data.get("keep", "")) - {" "})
        if both:
            raise ValueError(f"and options.keep both have {' '.join(both)}. Take each out of one.")
        return drop


class CtcClean(Clean):
    unicode: UnicodeForm = "NFC"
    whitespace: Whitespace = "collapse"


class CtcRecipe(Recipe):
    kind: Literal["ctc-char"]
    dataset: Sources
    clean: CtcClean = CtcClean()
    options: CtcOptions = CtcOptions()
