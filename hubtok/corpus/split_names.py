"""Choose a split among local files by the words in their paths, such as `train-0.txt` or `dev/a.txt`."""

import re
from collections.abc import Iterable
from functools import cache

from hubtok.corpus.files import bare_name
from hubtok.corpus.fileset import FileSet
from hubtok.errors import InputError, listing
from hubtok.recipe.schema import Source

_SPLIT_WORDS = {
    "train": "train|training",
    "validation": "validation|valid|dev|val",
    "test": "test|testing|eval|evaluation",
}
_SPONTANEOUS_CORPUS = re.compile(r"ss-corpus-[\w-]+\.tsv")
_LETTER = r"[^\W\d_]"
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
    return re.compile(f"(?<!{_LETTER}){split_pattern(split)}(?!{_LETTER})", re.IGNORECASE)


def named_splits(name: str, others: Iterable[str] = ()) -> set[str]:
    """The splits that a path names as a whole word, among the usual three and `others`."""
    return {split for split in (*_SPLIT_WORDS, *others) if _mark(split).search(name)}


def is_spontaneous_corpus(name: str) -> bool:
    """Whether the name is that of a Common Voice Spontaneous Speech table, which holds the rows of every split."""
    return _SPONTANEOUS_CORPUS.fullmatch(bare_name(name)) is not None


def keep_split(files: FileSet, source: Source) -> FileSet:
    """Pass over the files of other splits than the source's, which is `train` by default.

    A file that names no split counts as training text. If the recipe sets no `split`, nothing is passed over unless at
    least half of the files name one, since a few titles may hold a word such as "test" by chance.
    """
    wanted = {usual_name(split) for split in splits_in(source.split)}
    splits = {name: wanted if is_spontaneous_corpus(name) else named_splits(name, wanted) for name in files.names}
    found = set[str]().union(*splits.values())
    unmarked = [name for name in splits if not splits[name]]

    if wanted == {"train"}:
        is_split_by_name = bool(source.split) or 2 * len(unmarked) <= len(splits)
        if "train" not in found or not is_split_by_name:
            return files
    else:
        available = found | {"train"} if unmarked else found
        for split in splits_in(source.split):
            if usual_name(split) not in available:
                raise InputError(
                    f"{source.path} has no split {split}. Its files' names give: {listing(sorted(found))}."
                )
    others = [name for name in splits if wanted.isdisjoint(splits[name] or {"train"})]
    return files.without(others, OTHER_SPLIT)
