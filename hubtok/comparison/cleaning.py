"""Compare the cleaning rules that two tokenizers record. A model was trained on text cleaned by the old ones."""

from itertools import product
from typing import NamedTuple

from hubtok.artifact.cleaning import CLEANING_SETTING, recorded_rules
from hubtok.artifact.manifest import Manifest
from hubtok.artifact.store import TOKENIZER_CONFIG, Store
from hubtok.cleaning.by_source import Cleanings, SourceCleaning
from hubtok.cleaning.punctuation import FIRST_PATTERN
from hubtok.cleaning.rules import Cleaning
from hubtok.comparison.difference import Difference
from hubtok.comparison.settings import record_changes
from hubtok.errors import InputError, UnreadableError
from hubtok.records import JsonObject

_STRIPPED = "stripped"  # the record's key for the pattern of `punctuation: strip`
_CORRECTED = (
    "`punctuation: strip` now keeps every mark that is part of a word's spelling, where it kept only the apostrophe. "
    "`load_cleaner` and the card's `clean` follow."
)


def _rule_difference(old: Cleaning, new: Cleaning, where: str) -> Difference:
    before = dict(old.record())
    after = dict(new.record())
    same_pattern = before.pop(_STRIPPED, None) == after.pop(_STRIPPED, None)
    breaks = record_changes(f"{where}the cleaning rule", before, after)
    if breaks or same_pattern:
        return Difference(tuple(breaks))
    if old.stripped == FIRST_PATTERN:  # a correction; if it matters to the training text, the ids show that
        return Difference(notices=(_CORRECTED,))
    return Difference((f"{where}`punctuation: strip` keeps other marks inside words",))


def _entries(cleanings: Cleanings) -> tuple[SourceCleaning, ...]:
    return cleanings.sources or (SourceCleaning("", None, (), cleanings.first),)


def _source_difference(old: SourceCleaning, new: Cleanings) -> Difference:
    """Compare one source's old rules with those that its text may now get. It is enough that one set is the same."""
    same_language = [entry for entry in _entries(new) if entry.language == old.language]
    same_label = [entry for entry in same_language if entry.label == old.label]
    where = f"for {old.language}, " if old.language else ""
    candidates = same_label or same_language or _entries(new)
    differences = [_rule_difference(old.cleaning, entry.cleaning, where) for entry in candidates]
    return min(differences, key=lambda difference: len(difference.breaks))


class StoredRules(NamedTuple):
    """The two files that may record a tokenizer's cleaning rules."""

    manifest: Manifest | None
    config: JsonObject

    @classmethod
    def of(cls, store: Store) -> "StoredRules":
        """Those of a folder or a repo. A file that is damaged records nothing; other comparisons report it."""
        try:
            return cls(store.readable_manifest, store.json(TOKENIZER_CONFIG))
        except UnreadableError:
            return cls(store.readable_manifest, {})

    @classmethod
    def built(cls, manifest: Manifest) -> "StoredRules":
        """Those of a build, whose config says what its manifest does."""
        return cls(manifest, {})

    def exist(self) -> bool:
        """Whether either file records rules."""
        return bool(self._in_manifest()) or CLEANING_SETTING in self.config

    def read(self) -> list[Cleanings]:
        """Each different set of rules, the config's last. Raises `InputError` if one cannot be read."""
        return recorded_rules(self._in_manifest(), self.config)

    def _in_manifest(self) -> JsonObject | None:
        return self.manifest.cleaning if self.manifest else None


def cleaning_changes(old: StoredRules, new: StoredRules) -> Difference:
    """Compare the rules, where both sides record them. A new language with rules of its own is no change."""
    if not (old.exist() and new.exist()):
        return Difference()
    try:
        pairs = list(product(old.read(), new.read()))
    except InputError as error:
        return Difference((f"the cleaning rules cannot be compared. {error}",))
    return Difference.combined(
        _source_difference(entry, after) for before, after in pairs for entry in _entries(before)
    )
