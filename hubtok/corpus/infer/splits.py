"""Which files are of a source's split, by their names, and which column of a table gives each row's."""

import posixpath
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from hubtok.corpus.account import OTHER_SPLIT
from hubtok.corpus.infer.doubt import Doubt, Offer
from hubtok.corpus.infer.fileset import FileSet, Folder
from hubtok.corpus.infer.names import is_script
from hubtok.corpus.read.batches import shown_names
from hubtok.corpus.split_names import ALL, has_split, is_split_label, split_words, splits_in, usual_name
from hubtok.errors import InputError
from hubtok.recipe.schema import Source

_TRAIN = frozenset({"train"})
_TERSE = re.compile(r"(?:train|test|dev(?:test)?|val(?:id(?:ation)?)?|eval|h[eo]ld[-_]?out)(?:set|data)?")
_FILLER = re.compile(r"\.\w*$|split=|(?<![a-z])(?:set|data|of|clean|other)(?![a-z])|[\W\d_]")
_SHARD = re.compile(r"(\w+)-\d{5}-of-\d{5}")  # as `push_to_hub` names a file of any split
_SPLIT_COLUMN = re.compile(r"(?:data(?:set)?|traintest)?splits?(?:name)?")


class _Mark(NamedTuple):
    """A word of a path that may name its split."""

    splits: frozenset[str]
    rest: str  # of that file's or folder's name, without numbers and signs: `ami` of `ami_test-01.jsonl`
    is_terse: bool  # it is spelled as splits are and titles are not: `dev` or `TEST`, and not `Testing`


def _mark(path: str, others: Iterable[str]) -> _Mark | None:
    """The likeliest mark in a path: the outermost that is a whole name, or else the outermost of all."""
    marks = []
    for name in path.split("/"):
        if words := dict(split_words(name, others)):
            found = next(iter(words.values()))
            after = name[found.end() :].partition(".")[0]
            word = found[0].lower() if found[0].isupper() else found[0]
            rest = _FILLER.sub("", f"{name[: found.start()]} {after}".lower())
            marks.append(_Mark(frozenset(words), rest, word in others or _TERSE.fullmatch(word) is not None))
    return min(marks, key=lambda mark: bool(mark.rest) or not mark.is_terse, default=None)


def _sure_and_doubtful(marks: Mapping[str, _Mark], files: int) -> tuple[set[str], set[str]]:
    """The files that a convention gives to other splits than `train`, and those that only may be of one.

    The convention is a twin for `train`, as `ami_train.txt` is for `ami_test.txt`. Titles may be twins too, so these
    must both be terse, or else every file must have such a twin.
    """
    training = [mark for mark in marks.values() if mark.splits >= _TRAIN]
    rests = {mark.rest for mark in training}
    terse_rests = {mark.rest for mark in training if mark.is_terse}
    all_have_twins = len(marks) == files and all(mark.rest in rests for mark in marks.values())
    others = {name: mark for name, mark in marks.items() if not mark.splits >= _TRAIN}
    sure = {name for name, mark in others.items() if all_have_twins or (mark.is_terse and mark.rest in terse_rests)}

    def is_doubtful(mark: _Mark) -> bool:
        is_like_training = mark.rest in rests or (mark.is_terse and bool(terse_rests))
        return (mark.is_terse and not mark.rest) or (is_like_training and 2 * len(marks) >= files)

    return sure, {name for name in others.keys() - sure if is_doubtful(others[name])}


def no_such_split(split: str, known: Iterable[str], source: Source) -> InputError:
    advice = "For a slice, set `max_rows`." if "[" in split else f"`split: {ALL}` reads every file and row."
    return InputError(f"{source.path} has no split {split}. Set `split` to one of: {shown_names(known)}. {advice}")


def declared_files(splits: list[str], files_of: Callable[[str], list[str]], source: Source) -> FileSet:
    """The files of the source's split, among a dataset's `splits`. If it has only `train`, a column may tell."""
    asked_for = splits if source.split == ALL else splits_in(source.split)
    missing = tuple(split for split in asked_for if split not in splits)
    if not missing:
        names = list(dict.fromkeys(name for split in asked_for for name in files_of(split)))
        return FileSet(names, split=source.split or "train", named_splits=tuple(splits))
    if splits != ["train"] or "[" in missing[0]:
        raise no_such_split(missing[0], splits, source)
    names = files_of("train")
    only_marked = frozenset(() if "train" in asked_for else names)
    return FileSet(names, named_splits=("train",), splits_in_rows=missing, only_marked=only_marked)


def _asked_for(files: FileSet, splits: Mapping[str, frozenset[str]], asked_for: list[str]) -> FileSet:
    """The files of the splits that the recipe names. For a split that no file is named for, a column may tell."""
    wanted = set(map(usual_name, asked_for))
    found = set[str]().union(*splits.values())
    missing = tuple(split for split in asked_for if usual_name(split) not in found)
    others = {name for name in splits if not wanted & splits[name]}
    only_marked = {name for name in others if missing and (splits[name] == _TRAIN or len(found) == 1)}
    files = files.leaving(others - only_marked, OTHER_SPLIT)
    return replace(files, splits_in_rows=missing, only_marked=frozenset(only_marked))


def keep_split(files: FileSet, folder: Folder) -> FileSet:
    """Leave out the files of other splits than the source's, which is `train` by default.

    A file that names no split counts as training text. The folder that all the files are in names none of them apart.
    """
    source = folder.source
    if ALL in splits_in(source.split) or not files.names:
        return files
    start = posixpath.commonprefix(files.names).rpartition("/")[0]
    shards = {shard[1] for name in files.names if (shard := _SHARD.match(posixpath.basename(name)))}
    own = {usual_name(split) for split in [*splits_in(source.split), *(shards if "train" in shards else ())]}
    own = {split for split in own if not is_split_label(split)}
    paths = {name: name.removeprefix(start).lstrip("/") for name in files.names if not is_script(name)}
    marks = {name: mark for name, path in paths.items() if (mark := _mark(path, own))}
    of_start = {split for split, _ in split_words(start, own)} & set(map(usual_name, splits_in(source.split)))
    splits = {name: marks[name].splits if name in marks else frozenset(of_start) or _TRAIN for name in files.names}
    found = sorted(set[str]().union(*splits.values()))
    files = replace(files, named_splits=tuple(found))
    if source.split:
        return _asked_for(files, splits, splits_in(source.split))
    if "train" not in found and (len(found) == 1 or folder.is_heldout):
        return files

    sure, doubtful = _sure_and_doubtful(marks, len(files.names))
    offers = [Offer({"split": ALL}, "to read every file")]
    offers += [Offer({"split": split}, "to read only that one") for split in (found, ["train"])["train" in found]]
    doubted = {name: Doubt(folder.file(name), None, "its name may be that of a split", offers) for name in doubtful}
    is_as_if_asked = sure and all(name in sure | doubtful or splits[name] >= _TRAIN for name in splits)
    return replace(files.leaving(sure, OTHER_SPLIT), doubted=doubted, split="train" if is_as_if_asked else None)


class SplitColumn(NamedTuple):
    """A column that gives each row's split."""

    name: str
    is_guess: bool  # so far as the files' starts show, rows that name no split may be text like any other
    is_settled: bool  # the starts show all that there is to know


def is_named_for_splits(column: str) -> bool:
    """Whether a column is called `split`, `meta.split` or the like."""
    return _SPLIT_COLUMN.fullmatch(re.sub(r"[\W_]+", "", column.rpartition(".")[2]).casefold()) is not None


def split_column(values: Mapping[str, set[str] | None], is_whole: bool, wanted: list[str]) -> SplitColumn | None:
    """The column of splits, among those that have these first `values`, or None for many different ones.

    It is called `split`, or it holds nothing but splits' names, `train` among them. Unless the values are `is_whole`,
    `train` may be yet to come.
    """
    columns = []
    for name, labels in sorted(values.items(), key=lambda item: "." in item[0]):
        named = (labels or set()) - {""}
        if is_named_for_splits(name) and (named or labels is None or not is_whole):
            return SplitColumn(name, is_guess=labels == {""}, is_settled=labels != {""})
        has_wanted = has_split(named, ["train", *wanted])
        if name.casefold() == "partition" and has_wanted:
            return SplitColumn(name, is_guess=False, is_settled=True)
        are_terse = all(_TERSE.fullmatch(re.split("[-_.]", label)[0].lower()) for label in named)
        if named and all(map(is_split_label, named)) and (has_wanted or (are_terse and not is_whole)):
            is_settled = is_whole or (has_wanted and are_terse and len(named) > 1)
            columns.append(SplitColumn(name, is_guess=True, is_settled=is_settled))
    return max(columns, key=lambda column: len(values[column.name] or ()), default=None)
