"""Work out from a recipe which cleaning rules each source gets."""

from dataclasses import dataclass

from hubtok.cleaning.by_source import Cleanings, SourceCleaning
from hubtok.cleaning.rules import Cleaning
from hubtok.languages import language_of
from hubtok.recipe.schema import Recipe, Source


@dataclass(frozen=True)
class CleaningPlan:
    """A recipe's cleaning."""

    recipe: Recipe
    by_tokenizers: bool = False  # normalise with the Unicode tables of `tokenizers`
    keep: str = ""  # characters that the kind gives ids to, so that `strip` must leave them alone
    tags: tuple[str, ...] = ()  # strings that no rule touches
    delimiter: str = ""  # what the users' function writes for the spaces beside a tag

    def of(self, source: Source | None = None) -> Cleaning:
        """The rules for one source. With no source, or one with no language, those for `card.language`."""
        section = self.recipe.clean_section(source)
        codes = [source.language] if source and source.language else self.recipe.card.language
        return Cleaning.of(section, codes, self.by_tokenizers, self.keep).with_tags(self.tags, self.delimiter)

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
