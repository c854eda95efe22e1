"""The names of splits, as a recipe, a path such as `dev/a.txt` or a table's cell spells them."""

import re
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache

ALL = "all"  # as a source's `split`: every file and every row
_SPLIT_WORDS = {
    "train": "train|training",
    "validation": "validation|valid|dev|val|development",
    "test": "test|testing|eval|evaluation",
    "devtest": "devtest",
    "heldout": "held[-_]?out|hold[-_]?out",
}
_LETTER = r"[^\W\d_]"
_ONLY_A_SPLIT = re.compile(rf"(?:split=)?(?:{'|'.join(_SPLIT_WORDS.values())})(?:[-_ ]?(?:set|data|of|\d+))*", re.I)


def usual_name(split: str) -> str:
    """The usual name of a split: `dev` gives `validation`. An unknown name is returned as it is."""
    for name, words in _SPLIT_WORDS.items():
        if re.fullmatch(words, split, re.IGNORECASE):
            return name
    return split


def split_pattern(split: str) -> str:
    """A regular expression for every word that names this split."""
    words = _SPLIT_WORDS.get(usual_name(split), re.escape(split))
    return f"(?:{words})"


def splits_in(written: str | None) -> list[str]:
    """The splits that a source's `split` names: `train+test` gives two, and none gives `train`."""
    return [split.strip() for split in (written or "train").split("+")]


@cache
def _mark(split: str) -> re.Pattern[str]:
    """What finds a split's name as a whole word of a path."""
    return re.compile(f"(?<!{_LETTER}){split_pattern(split)}(?:set|data)?(?!{_LETTER})", re.IGNORECASE)


def split_words(name: str, others: Iterable[str] = ()) -> Iterator[tuple[str, re.Match[str]]]:
    """Each split that a name has as a whole word, among the usual ones and `others`, with the place of that word."""
    for split in dict.fromkeys((*_SPLIT_WORDS, *others)):
        if found := _mark(split).search(name):
            yield split, found


def named_splits(name: str) -> set[str]:
    """The usual splits that a name has as a whole word."""
    return {split for split, _ in split_words(name)}


def is_split_name(word: str) -> bool:
    """Whether a word is the name of a usual split, with at most a number or `set` after it."""
    return _ONLY_A_SPLIT.fullmatch(word) is not None


def is_split_label(value: str) -> bool:
    """Whether a cell is the name of a usual split, or starts with one as `dev-clean` does."""
    return is_split_name(re.split(r"[-_.]", value, maxsplit=1)[0]) or is_split_name(value)


@lru_cache(1024)
def _is_of_split(label: str, split: str) -> bool:
    return label.casefold() == split.casefold() or named_splits(label) == {usual_name(split)}


def has_split(labels: Iterable[str], splits: Iterable[str]) -> bool:
    """Whether any of these values of a column of splits is of one of the splits. `Train-clean-100` is of `train`."""
    return any(_is_of_split(label, split) for label in labels for split in splits)
