"""The cleaning rules as they are stored."""

from collections.abc import Mapping
from typing import Literal, NotRequired, TypedDict, cast, get_args

import regex

from hubtok.cleaning.tags import MOST_TAGS
from hubtok.errors import InputError

UnicodeForm = Literal["NFC", "NFKC", "none"]
Case = Literal["keep", "lower", "upper"]
Punctuation = Literal["keep", "strip"]
Whitespace = Literal["keep", "collapse"]


class CleaningRecord(TypedDict):
    """A `Cleaning` as JSON."""

    unicode: UnicodeForm
    replace: list[list[str]]  # pairs of old and new text; a list, since their order matters
    remove: list[str]
    case: Case
    punctuation: Punctuation
    whitespace: Whitespace
    turkish: bool
    by_tokenizers: bool
    # Format 1 has neither of these.
    keep_punctuation: NotRequired[str]
    stripped: NotRequired[str]  # the pattern of the marks that `punctuation: strip` makes into spaces
    drops_dot: NotRequired[bool]  # if it is absent, lower-casing İ leaves U+0307 after the i
    # Only rules with tags have these.
    tags: NotRequired[list[str]]
    delimiter: NotRequired[str]


def _is_replacement(pair: object) -> bool:
    """Whether a value is two strings, of which the first is not empty."""
    if not isinstance(pair, list) or len(pair) != 2:
        return False
    old, new = pair
    return isinstance(old, str) and isinstance(new, str) and old != ""


def _is_pattern(pattern: object) -> bool:
    """Whether a value is a regular expression."""
    if not isinstance(pattern, str):
        return False
    try:
        regex.compile(pattern)
    except (regex.error, ValueError, OverflowError, RecursionError):
        return False
    return True


def _are_tags(tags: object) -> bool:
    """Whether a value is a list of strings that are not empty, and not too many of them."""
    if not isinstance(tags, list) or len(tags) > MOST_TAGS:
        return False
    return all(isinstance(tag, str) and tag != "" for tag in tags)


class RuleNotUnderstoodError(InputError):
    """A stored rule cannot be read."""

    def __init__(self, key: str) -> None:
        """`key` is the rule's, within the record."""
        super().__init__(
            f"cleaning.{key} in hubtok.json is missing or not understood. Upgrade hubtok, or build the tokenizer again."
        )
        self.key = key


def checked_record(stored: Mapping[str, object]) -> CleaningRecord:
    """Check stored JSON. Raises `InputError` if a rule is missing or not understood."""
    replace = stored.get("replace")
    remove = stored.get("remove")
    validity = {
        "unicode": stored.get("unicode") in get_args(UnicodeForm),
        "replace": isinstance(replace, list) and all(_is_replacement(pair) for pair in replace),
        "remove": isinstance(remove, list) and all(_is_pattern(pattern) for pattern in remove),
        "case": stored.get("case") in get_args(Case),
        "punctuation": stored.get("punctuation") in get_args(Punctuation),
        "whitespace": stored.get("whitespace") in get_args(Whitespace),
        "turkish": isinstance(stored.get("turkish"), bool),
        "by_tokenizers": isinstance(stored.get("by_tokenizers"), bool),
        "drops_dot": isinstance(stored.get("drops_dot", False), bool),
        "keep_punctuation": isinstance(stored.get("keep_punctuation", ""), str),
        "stripped": _is_pattern(stored.get("stripped", "")),
        "tags": _are_tags(stored.get("tags", [])),
        "delimiter": isinstance(stored.get("delimiter", ""), str),
    }
    for key, is_valid in validity.items():
        if not is_valid:
            raise RuleNotUnderstoodError(key)
    for key in stored:
        if key not in validity and key != "sources":  # a newer release's rule, without which the text would be wrong
            raise RuleNotUnderstoodError(key)
    return cast(CleaningRecord, stored)
