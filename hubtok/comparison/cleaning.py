"""Compare the cleaning rules that two manifests record. A model was trained on text cleaned by the old ones."""

from hubtok.artifact.manifest import Manifest
from hubtok.cleaning.by_source import Cleanings, SourceCleaning
from hubtok.cleaning.punctuation import FIRST_PATTERN
from hubtok.cleaning.rules import Cleaning
from hubtok.comparison.difference import Difference
from hubtok.comparison.settings import record_changes
from hubtok.errors import InputError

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


def cleaning_changes(old: Manifest | None, new: Manifest | None) -> Difference:
    """Compare the rules, where both sides record them. A new language with rules of its own is no change."""
    if not (old and old.cleaning and new and new.cleaning):
        return Difference()
    try:
        before = Cleanings.from_record(old.cleaning)
        after = Cleanings.from_record(new.cleaning)
    except InputError as error:
        return Difference((f"the cleaning rules cannot be compared. {error}",))
    return Difference.combined(_source_difference(entry, after) for entry in _entries(before))
