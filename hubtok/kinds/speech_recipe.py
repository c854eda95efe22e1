"""What the recipes of the speech kinds share: their cleaning, and how their characters are chosen."""

import regex
from pydantic import Field, ValidationInfo, field_validator

from hubtok.cleaning.rules import CONTROLS
from hubtok.cleaning.tags import MOST_TAGS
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

    @field_validator("tags")
    @classmethod
    def _each_can_be_a_token(cls, tags: list[str]) -> list[str]:
        if len(tags) > MOST_TAGS:
            raise ValueError(f"has {len(tags):,} tags. Give at most {MOST_TAGS:,}.")
        for tag in tags:
            if len(tag) < 2:
                raise ValueError(
                    f"has {tag!r}, but a tag is two or more characters. Put one character in options.keep."
                )
            if any(char.isspace() for char in tag) or regex.search(CONTROLS, tag):
                raise ValueError(
                    f"has {tag!r}, but a tag holds no white space or control character. Give it a spelling without "
                    "one, and map the old spelling to that with clean.replace."
                )
            if "▁" in tag:
                raise ValueError(f"has {tag!r}, but ▁ marks the start of a word. Spell the tag without it.")
            if tags.count(tag) > 1:
                raise ValueError(f"has {tag!r} more than once. Take out the repeats.")
        return tags


class SpeechClean(Clean):
    unicode: UnicodeForm = "NFC"
    whitespace: Whitespace = "collapse"
