"""The cleaning of a whole build, in which each source with a language may have rules of its own."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from hubtok.cleaning.record import RuleNotUnderstoodError
from hubtok.cleaning.rules import Cleaning
from hubtok.errors import InputError, listing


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
        """The rules as JSON."""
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
