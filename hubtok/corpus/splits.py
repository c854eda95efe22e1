"""Choose the files of a source's split, by their names or as a dataset declares."""

import posixpath
from collections.abc import Callable, Iterable
from dataclasses import replace

from hubtok.corpus.files import Part
from hubtok.corpus.fileset import FileSet, Folder
from hubtok.corpus.formats.detect import splits_of_rows
from hubtok.corpus.formats.registry import may_have_columns, named_format
from hubtok.corpus.formats.split_column import has_split
from hubtok.corpus.split_names import ALL, OTHER_SPLIT, is_named_only_for_a_split, named_splits, splits_in, usual_name
from hubtok.display import shortened
from hubtok.errors import InputError, listing
from hubtok.recipe.schema import Source

_MOST_LISTED = 20


def _splits_by_name(names: list[str], wanted: set[str], is_asked_for: bool, start: str) -> dict[str, set[str]]:
    """The splits that each path names after the folder `start`.

    A title may hold a word such as "test" by chance. So unless a split `is_asked_for`, or most paths name one,
    only a data file that has no other name counts.
    """
    paths = {name: name.removeprefix(start) for name in names}
    splits = {name: named_splits(path, wanted) for name, path in paths.items()}
    if is_asked_for:
        of_start = (named_splits(start, wanted) & wanted) - {"train"}
        return {name: found or of_start for name, found in splits.items()}
    marked = sum(map(bool, splits.values()))
    if marked == len(names) or (2 * marked >= len(names) and {"train"} in splits.values()):
        return splits
    evident = {name for name in names if splits[name] and named_format(name) and is_named_only_for_a_split(paths[name])}
    return {name: found if name in evident else set() for name, found in splits.items()}


def no_such_split(split: str, known: Iterable[str], source: Source) -> InputError:
    """The error for a split that a source lacks."""
    offered = listing((shortened(name) for name in known), _MOST_LISTED)
    advice = "For a slice, set `max_rows`." if "[" in split else f"`split: {ALL}` reads every file and row."
    return InputError(f"{source.path} has no split {split}. Set `split` to one of: {offered}. {advice}")


def declared_files(splits: list[str], files_of: Callable[[str], list[str]], source: Source) -> FileSet:
    """The files of the source's split, among a dataset's `splits`. If it has only `train`, a column may tell."""
    asked_for = splits if source.split == ALL else splits_in(source.split)
    missing = [split for split in asked_for if split not in splits]
    if not missing:
        return FileSet(list(dict.fromkeys(name for split in asked_for for name in files_of(split))))
    if splits != ["train"] or "[" in missing[0]:
        raise no_such_split(missing[0], splits, source)
    names = files_of("train")
    only_marked = frozenset(() if "train" in asked_for else names)
    return FileSet(names, named_splits={"train"}, unnamed_splits=tuple(missing), only_marked=only_marked)


def require_splits(splits: Iterable[str], parts: list[Part], named: Iterable[str], source: Source) -> None:
    """Raise unless rows of the files name each of these splits. `named` are the splits that files are named for."""
    missing = list(splits)
    seen: set[str] = set()
    for labels in (labels for part in parts for labels in splits_of_rows(part)):
        missing = [split for split in missing if not has_split(labels, [split])]
        if not missing:
            return
        if len(seen) <= _MOST_LISTED:
            seen |= labels
    if missing:
        raise no_such_split(missing[0], sorted(seen or named), source)


def keep_split(files: FileSet, folder: Folder, is_glob: bool = False) -> FileSet:
    """Pass over the files of other splits than the source's, which is `train` by default.

    A file that names no split counts as training text. The folder that all the files of a glob are in is the user's
    own choice, whatever it is called.
    """
    source = folder.source
    asked_for = splits_in(source.split)
    if ALL in asked_for or not files.names:
        return files
    wanted = {usual_name(split) for split in asked_for}
    start = posixpath.commonprefix(files.names).rpartition("/")[0] + "/" if is_glob else ""
    splits = _splits_by_name(files.names, wanted, bool(source.split), start)
    found = set[str]().union(*(named or {"train"} for named in splits.values()))
    if (
        not source.split
        and "train" not in found
        and (len(set(map(frozenset, splits.values()))) == 1 or folder.reading.split)
    ):
        return files  # there is no choice to make, or the text is held out

    kept = {name for name in splits if wanted & (splits[name] or {"train"})}
    missing = [split for split in asked_for if usual_name(split) not in found]
    tables = set()
    if missing:
        tables = {name for name in splits if may_have_columns(name) and (len(splits[name]) != 1 or len(found) == 1)}
        if not tables:
            raise no_such_split(missing[0], sorted(found), source)
    files = files.without(splits.keys() - kept - tables, OTHER_SPLIT)
    return replace(files, unnamed_splits=tuple(missing), only_marked=frozenset(tables - kept), named_splits=found)
