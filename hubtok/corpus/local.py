"""The files that a local source names: all that its folder holds or its glob matches."""

import glob
import os
import posixpath
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

from hubtok.corpus.files import LocalFile
from hubtok.corpus.hub_configs import declared_split
from hubtok.corpus.infer.fileset import FileSet, Folder
from hubtok.corpus.infer.folders import corpus_files, is_kaldi_folder, kaldi_transcripts, media
from hubtok.corpus.infer.names import named_format
from hubtok.corpus.infer.splits import keep_split
from hubtok.corpus.split_names import ALL, splits_in
from hubtok.errors import InputError, did_you_mean, listing
from hubtok.recipe.schema import Format, Source
from hubtok.version import MANIFEST

HIDDEN_PREFIXES = (".", "__MACOSX", "__pycache__")
_FOLDER_KEYS = ("config", "data_dir", "data_files")


class _Root(NamedTuple):
    """The folder that a local source's file names are relative to."""

    path: Path
    shown: str  # as messages give it

    def below(self, name: str) -> "_Root":
        return _Root(self.path / name, posixpath.join(self.shown, name))

    def file(self, name: str) -> LocalFile:
        path = os.path.abspath(self.path / name)
        shown = posixpath.join(self.shown, name)
        if not os.path.isfile(path):
            raise InputError(f"{shown} is a broken link, a pipe or a device. A corpus is read twice: use a real file.")
        status = os.stat(path)
        return LocalFile(shown, status.st_size, path, status.st_mtime_ns)

    def entries(self, inner: str) -> list[os.DirEntry[str]]:
        try:
            return sorted(os.scandir(self.path / inner), key=lambda entry: entry.name)
        except OSError as error:
            raise InputError(f"{posixpath.join(self.shown, inner)}: cannot list it: {error.strerror}.") from None


def _walk(root: _Root, start: str = "") -> FileSet:
    """Every file below the subfolder `start`, but for hidden items, built tokenizers and folders that repeat others."""
    passed = Counter[str]()

    def files_below(inner: str, ancestors: tuple[str, ...]) -> Iterator[str]:
        """Go depth first. `ancestors` are the real paths of the folders above, to notice a link back to one."""
        entries = root.entries(inner)
        names = {entry.name.lower() for entry in entries}
        if MANIFEST in names:
            passed["folder of hubtok's own"] += 1
            return
        ancestors = (*ancestors, os.path.realpath(root.path / inner))
        has_copies_below = is_kaldi_folder(names)
        for entry in entries:
            name = posixpath.join(inner, entry.name)
            if entry.name.startswith(HIDDEN_PREFIXES):
                passed["hidden item"] += 1
            elif not entry.is_dir():
                if entry.is_file() or named_format(name):  # which stops the run, if it is to be read
                    yield name
                else:
                    passed["broken link or device"] += 1
            elif has_copies_below or os.path.realpath(entry) in ancestors:
                passed["repeated folder"] += 1
            else:
                yield from files_below(name, ancestors)

    found = list(files_below(start, ()))
    return FileSet(found, passed)


def _with_slashes(path: str) -> str:
    """A path in its shortest form, with `/` between its parts on every system."""
    return os.path.normpath(path).replace(os.sep, "/")


def _expand(root: _Root, pattern: str) -> list[str]:
    """The files and folders that a glob matches. A path that exists is taken as it is, even with `[` or `*` in it."""
    path = root.path / pattern
    if os.path.exists(path):
        return [pattern]
    found = sorted(glob.glob(pattern, root_dir=root.path, recursive=True))
    if not found:
        neighbours = os.listdir(path.parent) if os.path.isdir(path.parent) else []
        advice = did_you_mean(path.name, neighbours) or "Put the text there, or correct the path."
        raise InputError(f"No file or folder matches {pattern} in {os.path.normpath(root.path)}. {advice}")
    return found


def _without_built_files(files: FileSet, root: _Root) -> FileSet:
    """Pass over the files of tokenizers that hubtok built."""
    parents = {os.path.dirname(name) for name in files.names}
    built = {parent for parent in parents if os.path.exists(root.path / parent / MANIFEST)}
    own = [name for name in files.names if os.path.dirname(name) in built]
    return files.without(own, "file of hubtok's own")


def _matches(root: _Root, folder: Folder, pattern: str) -> FileSet:
    """The files that a glob matches, whatever their suffix, and the corpus files of the folders that it matches."""
    found = {_with_slashes(name): os.path.isdir(root.path / name) for name in _expand(root, pattern)}
    files = _without_built_files(media(FileSet([name for name in found if not found[name]]), folder), root)
    files = files.read_as(kaldi_transcripts(files.names, folder), "kaldi")
    if "**" in pattern:  # the glob has been through the folders already
        return files
    below = FileSet.joined(_walk(root, name) for name in found if found[name])
    return FileSet.joined([files, corpus_files(below, folder)])


def _subfolder(root: _Root, source: Source, key: str) -> _Root:
    name = getattr(source, key)
    if name and not (root.path / name).is_dir():
        present = [entry.name for entry in root.entries("") if entry.is_dir()]
        raise InputError(f"{source.path} has no folder {name} for `{key}`. It has: {listing(present)}.")
    return root.below(name) if name else root


def _patterns(source: Source) -> list[str]:
    """The globs that `data_files` gives for the source's split."""
    data_files = source.data_files
    if not isinstance(data_files, dict):
        return data_files or []
    splits = list(data_files) if source.split == ALL else splits_in(source.split)
    for split in splits:
        if split not in data_files:
            raise InputError(f"`data_files` of {source.path} has no split {split}. It has: {listing(data_files)}.")
    return [pattern for split in splits for pattern in data_files[split]]


def _files_of_folder(root: _Root, source: Source, opened: Callable[[_Root], Folder]) -> tuple[Folder, FileSet]:
    """The files of a source that is a folder. It may be a copy of a Hub dataset, whose README declares its configs."""
    readme = root.path / "README.md"
    if source.config and not source.data_files and readme.is_file():
        everything = _walk(root)
        if declared := declared_split(everything.names, readme.read_bytes(), source):
            return opened(root), corpus_files(replace(declared, passed=everything.passed), opened(root))
    else:
        root = _subfolder(root, source, "config")
    root = _subfolder(root, source, "data_dir")
    folder = opened(root)
    if source.data_files:
        return folder, FileSet.joined(_matches(root, folder, pattern) for pattern in _patterns(source))
    return folder, keep_split(corpus_files(_walk(root), folder), folder)


def local_files(source: Source, path: Path, start: Path, plain: Format, is_heldout: bool) -> tuple[Folder, FileSet]:
    """The files of a source that is a folder, a file or a glob. `path` is where it is, and a glob begins at `start`."""

    def opened(root: _Root) -> Folder:
        entries = cache(lambda inner: [entry.name for entry in root.entries(inner)])
        return Folder(source, plain, is_heldout, cache(root.file), entries)

    if source.revision:
        raise InputError(f"{source.path} is local, and only a Hub dataset has a `revision`. Remove that key.")
    if path.is_dir():
        return _files_of_folder(_Root(path, source.path), source, opened)
    for key in _FOLDER_KEYS:
        if getattr(source, key):
            raise InputError(f"{source.path} is not a folder or a Hub dataset, so it takes no `{key}`.")
    if os.path.exists(path):
        folder = opened(_Root(path.parent, os.path.dirname(source.path)))
        files = FileSet([path.name]).read_as(kaldi_transcripts([path.name], folder), "kaldi")
    else:
        folder = opened(_Root(start, ""))
        files = _matches(_Root(start, ""), folder, os.path.expanduser(source.path))
    return folder, keep_split(files, folder)
