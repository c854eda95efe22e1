"""Compare the cleaning rules that two tokenizers record. A model was trained on text cleaned by the old ones."""

from dataclasses import replace
from itertools import product
from typing import NamedTuple

import regex

from hubtok.artifact.cleaning import CLEANING_SETTING, recorded_rules
from hubtok.artifact.manifest import Manifest
from hubtok.artifact.store import TOKENIZER_CONFIG, Store
from hubtok.artifact.upgrade import FORMAT_1_PUNCTUATION
from hubtok.corpus.cleaning.by_source import Cleanings, SourceCleaning
from hubtok.corpus.cleaning.rules import INVISIBLE_PATTERN, Cleaning
from hubtok.corpus.cleaning.steps import SPOKEN
from hubtok.errors import InputError, UnreadableError
from hubtok.records import JsonObject
from hubtok.tokenizer.compare import Difference, record_changes

_STRIPPED = "stripped"  # the record's key for the pattern of `punctuation: strip`
_CORRECTED = (
    "`punctuation: strip` now keeps every mark that is spoken, or is part of a word's spelling. "
    "`load_cleaner` and the card's `clean` follow."
)
_NEWLY_KEPT = regex.compile(r"(?!['’])\p{P}")
_MODEL_FILE = regex.compile(r"(?:.*/)?config\.json|.*\.(?:safetensors|bin|pt|pth|ckpt|onnx|h5|msgpack|gguf|nemo)")


def _dropping_no_more(new: Cleaning, old: Cleaning) -> Cleaning:
    """The new rules, less what the old ones lack of dropping what nobody speaks, and of leaving letters in their case.

    A model loses no label by those steps. If such a character gains or loses its id, the ids show that.
    """
    remove = new.rules.remove
    if remove and remove[-1].endswith(INVISIBLE_PATTERN) and remove[:-1] == old.rules.remove:
        new = replace(new, rules=replace(new.rules, remove=old.rules.remove))
    return replace(new, drops_dot=new.drops_dot and old.drops_dot, cased=old.cased and new.cased)


def _rule_difference(old: Cleaning, new: Cleaning, where: str, labels_may_change: bool) -> Difference:
    new = _dropping_no_more(new, old)
    before, after = dict(old.record()), dict(new.record())
    if old.rules.case != new.rules.case:
        before.pop("drops_dot", None)
    same_pattern = before.pop(_STRIPPED, None) == after.pop(_STRIPPED, None)
    breaks = record_changes(f"{where}the cleaning rule", before, after)
    if breaks or same_pattern:
        return Difference(tuple(breaks))
    if old.stripped in (FORMAT_1_PUNCTUATION, new.stripped.replace(f"|{SPOKEN}", "")) and not labels_may_change:
        return Difference(notices=(_CORRECTED,))
    return Difference((f"{where}`punctuation: strip` keeps other marks inside words",))


def _entries(cleanings: Cleanings) -> tuple[SourceCleaning, ...]:
    return cleanings.sources or (SourceCleaning("", None, (), cleanings.first),)


def _in_own_case(old: SourceCleaning, new: Cleanings, characters: str) -> SourceCleaning:
    """The old rules with the new ones' case, if they kept case and their vocabulary's `characters` have only that."""
    case = new.first.rules.case
    if old.cleaning.rules.case != "keep" or case == "keep" or not getattr(characters, f"is{case}")():
        return old
    return old._replace(cleaning=replace(old.cleaning, rules=replace(old.cleaning.rules, case=case)))


def _source_difference(old: SourceCleaning, new: Cleanings, labels_may_change: bool) -> Difference:
    """Compare one source's old rules with those that its text may now get. It is enough that one set is the same."""
    same_language = [entry for entry in _entries(new) if entry.language == old.language]
    same_label = [entry for entry in same_language if entry.label == old.label]
    where = f"for {old.language}, " if old.language else ""
    candidates = same_label or same_language or _entries(new)
    differences = [_rule_difference(old.cleaning, entry.cleaning, where, labels_may_change) for entry in candidates]
    return min(differences, key=lambda difference: len(difference.breaks))


class StoredRules(NamedTuple):
    """The two files that may record a tokenizer's cleaning rules."""

    manifest: Manifest | None
    config: JsonObject
    has_model: bool = False  # a model is stored beside them
    characters: str = ""  # those of a CTC vocabulary

    @classmethod
    def of(cls, store: Store) -> "StoredRules":
        """Those of a folder or a repo. A file that is damaged records nothing; other comparisons report it."""
        has_model = any(map(_MODEL_FILE.fullmatch, store.names))
        try:
            characters = "".join(token for token in store.json("vocab.json") if len(token) == 1)
            return cls(store.readable_manifest, store.json(TOKENIZER_CONFIG), has_model, characters)
        except UnreadableError:
            return cls(store.readable_manifest, {}, has_model)

    @classmethod
    def built(cls, manifest: Manifest) -> "StoredRules":
        """Those of a build, whose config says what its manifest does."""
        return cls(manifest, {})

    def exist(self) -> bool:
        return bool(self._in_manifest()) or CLEANING_SETTING in self.config

    def read(self) -> list[Cleanings]:
        """Each different set of rules, the config's last. Raises `InputError` if one cannot be read."""
        return recorded_rules(self._in_manifest(), self.config)

    def leaves_marks_unknown(self) -> bool:
        """Whether the measurements list a character with no id that format 1's `strip` would have made a space."""
        figures = self.manifest.measurements.values() if self.manifest else ()
        return any(_NEWLY_KEPT.fullmatch(key) for counts in figures if isinstance(counts, dict) for key in counts)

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
    # A mark that is now kept changes a label and moves no id, if it is too rare to get one.
    labels_may_change = old.has_model or new.leaves_marks_unknown()
    entries = [(entry, after) for before, after in pairs for entry in _entries(before)]
    return Difference.combined(
        _source_difference(_in_own_case(entry, after, old.characters), after, labels_may_change)
        for entry, after in entries
    )
