"""What the recipes of the speech kinds share: their cleaning, and how their characters are chosen."""

import unicodedata
from collections.abc import Iterator
from typing import ClassVar

import regex
from pydantic import Field, field_validator

from hubtok.corpus.cleaning.by_source import number_problems
from hubtok.corpus.cleaning.rules import CONTROLS, rule_problems
from hubtok.corpus.cleaning.steps import MOST_TAGS
from hubtok.recipe import schema
from hubtok.recipe.schema import Characters, Clash, Clean, Percent, Recipe, Section, Sources


class SpeechOptions(Section):
    cutoff_percent: Percent | None = None
    """Drop characters below this percentage of all. Unset: no letter of a source's scripts, and others below 0.01."""
    keep: Characters = ""
    """Characters kept whatever their count."""
    drop: Characters = ""
    """Characters dropped whatever their count."""
    tags: schema.Texts = Field(default=[])
    """Strings such as [noise] that are one token each, and that cleaning leaves alone."""

    @property
    def spaced(self) -> bool:
        return False

    def units_in(self, listed: str) -> set[str]:
        """The characters, or the spaced units, that `keep` or `drop` names."""
        return set(listed.split()) if self.spaced else set(listed)

    @property
    def whole(self) -> tuple[str, ...]:
        """The strings of a transcript that are never taken for their characters."""
        return tuple(self.tags)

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
    removes_invisible: ClassVar[bool] = True

    unicode: schema.UnicodeForm = "NFC"
    whitespace: schema.Whitespace = "collapse"


class SpeechRecipe(Recipe):
    finds_language: ClassVar[bool] = True

    dataset: Sources
    clean: SpeechClean = SpeechClean()
    options: SpeechOptions = SpeechOptions()

    def clashes(self) -> Iterator[Clash]:
        """The rules that could never act on the text."""
        options = self.options
        kept = options.units_in(options.keep) - {" "}
        for key, wanted in (("keep", kept), ("tags", set(options.tags))):
            if both := sorted(wanted & options.units_in(options.drop)):
                yield Clash(("options", "drop"), f"and options.{key} both have {' '.join(both)}. Take each out of one.")
        sections = map(self.clean_section, self.dataset)
        for key, problem in dict.fromkeys(one for clean in sections for one in rule_problems(clean, options.whole)):
            yield Clash(("clean", key), problem)
        yield from (Clash(("clean", "numbers"), problem) for problem in number_problems(self))
        if options.spaced and self.clean.numbers != "keep":
            yield Clash(("clean", "numbers"), "cannot go with `units: spaced`, whose units may have digits. Remove it.")
        form = self.clean.unicode
        written = "".join(self.clean.replace.values())
        for unit in sorted(self.options.units_in(self.options.drop)):
            if form != "none" and unit not in written and not unicodedata.is_normalized(form, unit):
                yield Clash(
                    ("options", "drop"),
                    f"cannot act on {unit}, which `clean.unicode: {form}` spells otherwise. Move it to `clean.remove`.",
                )
