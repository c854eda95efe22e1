"""The cleaning of a whole build, in which each source with a language may have rules of its own."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

from hubtok.corpus.cleaning.numbers import spelling_language
from hubtok.corpus.cleaning.rules import Cleaning, RuleNotUnderstoodError
from hubtok.errors import InputError, listing
from hubtok.languages import language_of

if TYPE_CHECKING:
    from hubtok.recipe.schema import Recipe, Source


class SourceCleaning(NamedTuple):
    """The rules of the sources that share a label and a language."""

    label: str
    language: str | None  # its standard tag
    codes: tuple[str, ...]  # the spellings of that language
    cleaning: Cleaning


@dataclass(frozen=True)
class Cleanings:
    """Every set of rules that a build's training text went through."""

    first: Cleaning  # of the first source
    sources: tuple[SourceCleaning, ...] = ()  # empty if no source has a language, and `first` is then for all

    @classmethod
    def from_record(cls, stored: Mapping[str, object]) -> "Cleanings":
        """The rules that `record` stored, in any format."""
        entries = stored.get("sources", [])
        try:
            sources = tuple(
                SourceCleaning(
                    entry["label"], entry["language"], tuple(entry["codes"]), Cleaning.from_record(entry["rules"])
                )
                for entry in entries  # type: ignore[attr-defined]
            )
        except (KeyError, TypeError, AttributeError):
            raise RuleNotUnderstoodError("sources") from None
        return cls(Cleaning.from_record(stored), sources)

    def record(self) -> dict[str, object]:
        record: dict[str, object] = dict(self.first.record())
        if self.sources:
            record["sources"] = [
                {"label": label, "language": language, "codes": list(codes), "rules": cleaning.record()}
                for label, language, codes, cleaning in self.sources
            ]
        return record

    def distinct(self) -> list[Cleaning]:
        """Each different set of rules, in the sources' order."""
        return list(dict.fromkeys(source.cleaning for source in self.sources)) or [self.first]

    def for_language(self, language: str | None) -> Cleaning:
        """The rules for a language's code, or for a source's label. Raises `InputError` unless one set fits."""
        if not self.sources:
            return self.first
        fitting = self._fitting(language)
        choices = listing(dict.fromkeys(source.label for source in fitting or self.sources))
        if not fitting:
            raise InputError(f"No source had the language {language}. Give `language` as one of: {choices}.")
        if len({source.cleaning for source in fitting}) > 1:
            raise InputError(f"The sources were cleaned by different rules. Give `language` as one of: {choices}.")
        return fitting[0].cleaning

    def _fitting(self, language: str | None) -> list[SourceCleaning]:
        if language is None:
            return [source for source in self.sources if source.language is None] or list(self.sources)
        wanted = _folded(language)
        by_label = [source for source in self.sources if source.label == language]
        by_tag = [source for source in self.sources if _folded(source.language or "") == wanted]
        by_code = [source for source in self.sources if wanted in map(_folded, source.codes)]
        return by_label or by_tag or by_code


def _folded(code: str) -> str:
    return code.lower().replace("_", "-")


@dataclass(frozen=True)
class CleaningPlan:
    recipe: "Recipe"
    by_tokenizers: bool = False  # normalise with the Unicode tables of `tokenizers`
    keep: str = ""  # characters that the kind gives ids to, so that `strip` must leave them alone
    tags: tuple[str, ...] = ()  # strings that no rule touches
    delimiter: str = ""  # what the users' function writes for the spaces beside a tag
    cased: str = ""  # matches the letters whose case the recipe's own `clean.case` changes, if not all

    def of(self, source: "Source | None" = None) -> Cleaning:
        """The rules for one source. With no source, or one with no language, those for `card.language`."""
        section = self.recipe.clean_section(source)
        codes = [source.language] if source and source.language else self.recipe.card.language
        cleaning = Cleaning.of(section, codes, self.by_tokenizers, self.keep).with_tags(self.tags, self.delimiter)
        if section.numbers == "spell" and (source or len(codes) == 1):
            cleaning = replace(cleaning, spelled_in=spelling_language(codes))
        return cleaning if source and source.clean and source.clean.case else replace(cleaning, cased=self.cased)

    def all(self) -> Cleanings:
        """The rules of all the training sources, as a build records them."""
        sources = self.recipe.dataset or []
        if not any(source.language for source in sources):
            return Cleanings(self.of())
        entries = []
        for source in sources:
            language = language_of(source.language) if source.language else None
            tag = language.tag if language else None
            entries.append(SourceCleaning(source.label, tag, language.codes if language else (), self.of(source)))
        return Cleanings(entries[0].cleaning, tuple(dict.fromkeys(entries)))


def number_problems(recipe: "Recipe") -> Iterator[str]:
    """Why `clean.numbers` cannot be spell for a source whose language is given. Each reason follows the key's name."""
    for source in (source for source in recipe.dataset or [] if source.language or recipe.card.language):
        try:
            if recipe.clean_section(source).numbers == "spell":
                spelling_language([source.language] if source.language else recipe.card.language)
        except InputError as error:
            yield f"cannot be spell. {error}"
