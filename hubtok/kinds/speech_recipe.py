"""What the recipes of the speech kinds share: their cleaning, and how their characters are chosen."""

from pydantic import Field, ValidationInfo, field_validator

from hubtok.recipe.schema import Characters, Clean, Percent, Section, Texts, UnicodeForm, Whitespace


class SpeechOptions(Section):
    cutoff_percent: Percent = 0.01
    """Drop characters below this percentage of all characters."""
    keep: Characters = ""
    """Characters kept whatever their count."""
    drop: Characters = ""
    """Characters dropped whatever their count."""
    tags: Texts = Field(default=[])
    """Strings such as [noise] that are one token each, and that cleaning leaves alone."""

    @field_validator("drop")
    @classmethod
    def _not_also_kept(cls, drop: str, info: ValidationInfo) -> str:
        both = sorted(set(drop) & set(info.data.get("keep", "")) - {" "})
        if both:
            raise ValueError(f"and options.keep both have {' '.join(both)}. Take each out of one.")
        return drop


class SpeechClean(Clean):
    unicode: UnicodeForm = "NFC"
    whitespace: Whitespace = "collapse"
