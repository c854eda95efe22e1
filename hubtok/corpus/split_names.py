"""Choose a split among local files by the words in their paths, such as `train-0.txt` or `dev/a.txt`."""

import re

from hubtok.corpus.fileset import FileSet
from hubtok.errors import InputError, listing
from hubtok.recipe.schema import Source

_SPLIT_WORDS = {
    "train": "train|training",
    "validation": "validation|valid|dev|val",
    "test": "test|testing|eval|evaluation",
}
_LETTER = r"[^\W\d_]"
_OTHER_SPLIT = "file of another split"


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


def _splits_of_files(names: list[str], wanted: str) -> dict[str, set[str]]:
    """For each file, the splits that its path names as a whole word: the usual three, and `wanted`."""
    marks = {}
    for split in (*_SPLIT_WORDS, wanted):
        marks[split] = re.compile(f"(?<!{_LETTER}){split_pattern(split)}(?!{_LETTER})", re.IGNORECASE)
    splits = {}
    for name in names:
        splits[name] = {split for split, mark in marks.items() if mark.search(name)}
    return splits


def keep_split(files: FileSet, source: Source) -> FileSet:
    """Pass over the files of other splits than the source's, which is `train` by default.

    A file that names no split counts as training text. If the recipe sets no `split`, nothing is passed over unless at
    least half of the files name one, since a few titles may hold a word such as "test" by chance.
    """
    wanted = usual_name(source.split or "train")
    splits = _splits_of_files(files.names, wanted)
    found = set[str]().union(*splits.values())
    others = [name for name in splits if wanted not in splits[name]]

    if wanted != "train":
        if wanted not in found:
            raise InputError(
                f"{source.path} has no split {source.split}. Its files' names give: {listing(sorted(found))}."
            )
        return files.without(others, _OTHER_SPLIT)

    marked = [name for name in splits if splits[name]]
    is_split_by_name = bool(source.split) or 2 * len(marked) >= len(splits)
    if wanted in found and is_split_by_name:
        return files.without((name for name in others if splits[name]), _OTHER_SPLIT)
    return files
