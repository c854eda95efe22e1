"""The files that a local source names, in natural order, and what was passed over."""

import os
from collections import Counter
from dataclasses import replace
from pathlib import Path

from hubtok.corpus.files import Part, Reading
from hubtok.corpus.fileset import FileSet, Folder, in_natural_order
from hubtok.corpus.formats.registry import format_titles
from hubtok.corpus.layouts import corpus_files, kaldi_transcripts
from hubtok.corpus.speech_layouts import lists_within
from hubtok.corpus.split_files import keep_split
from hubtok.corpus.split_names import ALL, splits_in
from hubtok.corpus.walk import matches, walk
from hubtok.errors import InputError, listing, plural
from hubtok.recipe.schema import Source

_FOLDER_KEYS = ("config", "data_dir", "data_files")


def passed_over(passed: Counter[str]) -> str:
    """What was not read, for a message: `passed over 2 audio files, 1 notes file`."""
    return "passed over " + ", ".join(plural(count, what) for what, count in passed.items())


class Selection:
    """The files of a local source, which is a folder, a file or a glob.

    `path` is the source's path on disk, and `folder` is the recipe's folder, where a glob starts.
    """

    def __init__(self, source: Source, path: Path, folder: Path, reading: Reading) -> None:
        root, files = _select(source, path, folder, reading)
        if not files.names:
            passed = f" ({passed_over(files.passed)})" if files.passed else ""
            raise InputError(
                f"{source.path} holds no corpus files{passed}. "
                f"Add {format_titles()} files, or name others with a glob such as ./data/*.py."
            )
        self.names = in_natural_order(files.names)
        self.passed = files.passed  # the other files, by the reason
        self._root = root
        self.chosen = files

    def part(self, name: str) -> Part:
        """The whole of the file that has one of `names`."""
        part = self._root.part(name, self.chosen.formats.get(name))
        if name in self.chosen.only_marked:
            part = part.with_reading(reads_unmarked=False)
        others = lists_within(name, lambda inner: os.listdir(self._root.root / inner))
        return part._replace(without=tuple(self._root.part(other).file for other in others))


def _select(source: Source, path: Path, recipe_folder: Path, reading: Reading) -> tuple[Folder, FileSet]:
    """A source's files, and the folder that their names are relative to."""
    if source.revision:
        raise InputError(f"{source.path} is local, and only a Hub dataset has a `revision`. Remove that key.")
    if path.is_dir():
        return _select_in_folder(Folder(path, source.path, source, reading))

    for key in _FOLDER_KEYS:
        if getattr(source, key):
            raise InputError(f"{source.path} is not a folder or a Hub dataset, so it takes no `{key}`.")
    if os.path.exists(path):
        folder = Folder(path.parent, os.path.dirname(source.path), source, reading)
        names = [path.name]
        files = FileSet(names).read_as(kaldi_transcripts(names, folder), "kaldi")
    else:
        folder = Folder(recipe_folder, "", source, reading)
        files = matches(folder, os.path.expanduser(source.path))
    return folder, keep_split(files, folder, is_glob=True)


def _select_in_folder(folder: Folder) -> tuple[Folder, FileSet]:
    """The files of a source that is a folder, and the subfolder that `config` and `data_dir` lead to."""
    source = folder.source
    if source.config and not source.data_files and (folder.root / "README.md").is_file():
        return folder, _files_of_card_config(folder)

    if source.config:
        folder = _subfolder(folder, source.config, "config")
    if source.data_dir:
        folder = _subfolder(folder, source.data_dir, "data_dir")
    if source.data_files:
        return folder, _data_files(folder, source.data_files)
    files = corpus_files(walk(folder), folder)
    return folder, keep_split(files, folder)


def _files_of_card_config(folder: Folder) -> FileSet:
    """The files of a copy of a Hub dataset, whose README declares its configs and splits."""
    from hubtok.corpus.splits import split_files  # `datasets` is slow to import

    everything = walk(folder)
    readme = (folder.root / "README.md").read_bytes()
    files = split_files(everything.names, readme, folder.source)
    return corpus_files(replace(files, passed=everything.passed), folder)


def _subfolder(folder: Folder, name: str, key: str) -> Folder:
    """The subfolder that the recipe's `key` names."""
    if not (folder.root / name).is_dir():
        present = sorted(entry.name for entry in os.scandir(folder.root) if entry.is_dir())
        raise InputError(f"{folder.source.path} has no folder {name} for `{key}`. It has: {listing(present)}.")
    return folder.below(name)


def _data_files(folder: Folder, data_files: list[str] | dict[str, list[str]]) -> FileSet:
    """The files that the globs of `data_files` match for the source's split, each once."""
    source = folder.source
    if isinstance(data_files, dict):
        patterns = []
        for split in data_files if source.split == ALL else splits_in(source.split):
            if split not in data_files:
                raise InputError(f"`data_files` of {source.path} has no split {split}. It has: {listing(data_files)}.")
            patterns += data_files[split]
    else:
        patterns = data_files
    files = FileSet.joined(matches(folder, pattern) for pattern in patterns)
    return replace(files, names=list(dict.fromkeys(files.names)))
