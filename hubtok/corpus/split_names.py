"""The names of splits, as a recipe, a path such as `dev/a.txt` or a table's cell spells them."""

import posixpath
import re
from collections.abc import Iterable
from functools import cache

from hubtok.corpus.files import bare_name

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
OTHER_SPLIT = "file of another split"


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


def named_splits(name: str, others: Iterable[str] = ()) -> set[str]:
    """The splits that a path names as a whole word, among the usual ones and `others`."""
    return {split for split in (*_SPLIT_WORDS, *others) if _mark(split).search(name)}


def is_split_name(word: str) -> bool:
    """Whether a word is the name of a usual split, with at most a number or `set` after it."""
    return _ONLY_A_SPLIT.fullmatch(word) is not None


def is_named_only_for_a_split(name: str) -> bool:
    """Whether a file, or a folder on its path, has no name but a split's: `test.txt`, `dev/a.txt`, `test-01.csv`."""
    folders = posixpath.dirname(name).split("/")
    stem = bare_name(name).partition(".")[0]
    return any(map(is_split_name, (*folders, stem)))


def is_of_split(label: str, split: str) -> bool:
    """Whether a row with this value in its column of splits is of `split`. `Train-clean-100` is of `train`."""
    usual = usual_name(split)
    return split == ALL or label.casefold() == split.casefold() or named_splits(label) == {usual}
