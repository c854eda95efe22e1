"""Work out from a recipe which cleaning rules each source gets."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass

from hubtok.cleaning.by_source import Cleanings, SourceCleaning
from hubtok.cleaning.rules import Cleaning
from hubtok.languages import language_of
from hubtok.recipe.schema import Recipe, Source

_ESCAPE = re.compile(r"\\(?:x([0-9a-fA-F]{2})|u([0-9a-fA-F]{4})|U(00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4}))")
_RANGE = re.compile(r"(.)-(.)")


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

    def warnings(self) -> Iterator[str]:
        """Name each rule that cannot act, because the text is normalised and its tags are hidden first."""
        for cleaning in self.all().distinct():
            rules = cleaning.rules
            for old, _ in rules.replace:
                yield from normalised_away("clean.replace", old, rules.unicode)
                yield from _holds_a_tag(old, self.tags)
            for pattern in rules.remove:
                yield from normalised_away("clean.remove", _literal_text(pattern, rules.unicode), rules.unicode)


def _holds_a_tag(old: str, tags: tuple[str, ...]) -> Iterator[str]:
    """Warn if the text that `replace` looks for has a tag in it."""
    held = [tag for tag in tags if tag in old]
    if held:
        yield (
            f"`clean.replace` cannot act on {old}: cleaning leaves the tag {held[0]} alone. Take it out of "
            "`clean.replace` or of `options.tags`."
        )


def _normalised(text: str, form: str) -> str:
    return unicodedata.normalize("NFKC" if form == "NFKC" else "NFC", text)


def _literal_text(pattern: str, form: str) -> str:
    """A pattern with its escapes read, less each range that has an end which survives normalising."""

    def unless_it_can_match(found: re.Match[str]) -> str:
        can_match = any(_normalised(end, form) == end for end in found.groups())
        return " " if can_match else found[0]

    text = _ESCAPE.sub(lambda found: chr(int(found[found.lastindex or 0], 16)), pattern)
    return _RANGE.sub(unless_it_can_match, text)


def _spelled(text: str) -> str:
    return " ".join(f"U+{ord(char):04X}" for char in text)


def normalised_away(key: str, text: str, form: str) -> Iterator[str]:
    """Warn if `text`, which the recipe gives under `key`, cannot occur in text of that normal form."""
    if form == "none" or _normalised(text, form) == text:
        return
    changed = next((char for char in text if _normalised(char, form) != char), text)
    normal = _normalised(changed, form)
    as_yaml = normal.encode("unicode_escape").decode()
    yield (
        f"`{key}` cannot act on {changed} ({_spelled(changed)}): `clean.unicode: {form}` has made it "
        f'{_spelled(normal)} by then. Write it as "{as_yaml}" in `clean.replace` or `clean.remove`, or set '
        "`clean.unicode: none`."
    )
