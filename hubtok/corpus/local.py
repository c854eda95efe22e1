"""The files that a local source names: all that its folder holds or its glob matches, in natural order."""

import glob
import os
import posixpath
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from hubtok.corpus.files import Part, Reading
from hubtok.corpus.fileset import FileSet, Folder, in_natural_order
from hubtok.corpus.formats.registry import format_titles
from hubtok.corpus.known_layouts import lists_within
from hubtok.corpus.layouts import audio, corpus_files, is_kaldi_folder, kaldi_transcripts, strays_of_glob
from hubtok.corpus.split_names import ALL, splits_in
from hubtok.corpus.splits import keep_split
from hubtok.errors import InputError, did_you_mean, listing, plural
from hubtok.recipe.schema import Source
from hubtok.version import MANIFEST

_HIDDEN_PREFIXES = (".", "__MACOSX")

_FOLDER_KEYS = ("config", "data_dir", "data_files")


def _entries(folder: Folder, inner: str) -> list[os.DirEntry[str]]:
    """What one subfolder holds, by name."""
    try:
        return sorted(os.scandir(folder.root / inner), key=lambda entry: entry.name)
    except OSError as error:
        raise InputError(f"{posixpath.join(folder.shown, inner)}: cannot list it: {error.strerror}.") from None


def walk(folder: Folder, start: str = "") -> FileSet:
    """Every file below the subfolder `start`, but for hidden items, built tokenizers and folders that repeat others."""
    passed = Counter[str]()

    def files_below(inner: str, ancestors: tuple[str, ...]) -> Iterator[str]:
        """Go depth first. `ancestors` are the real paths of the folders above, to notice a link back to one."""
        entries = _entries(folder, inner)
        names = {entry.name.lower() for entry in entries}
        if MANIFEST in names:
            passed["folder of hubtok's own"] += 1
            return
        ancestors = (*ancestors, os.path.realpath(folder.root / inner))
        has_copies_below = is_kaldi_folder(names)
        for entry in entries:
            name = posixpath.join(inner, entry.name)
            if entry.name.startswith(_HIDDEN_PREFIXES):
                passed["hidden item"] += 1
            elif not entry.is_dir():
                yield name
            elif has_copies_below or os.path.realpath(entry) in ancestors:
                passed["repeated folder"] += 1
            else:
                yield from files_below(name, ancestors)

    found = list(files_below(start, ()))
    return FileSet(found, passed)


def _with_slashes(path: str) -> str:
    """A path in its shortest form, with `/` between its parts on every system."""
    return os.path.normpath(path).replace(os.sep, "/")


def _expand(folder: Folder, pattern: str) -> list[str]:
    """The files and folders that a glob matches. A path that exists is taken as it is, even with `[` or `*` in it."""
    path = folder.root / pattern
    if os.path.exists(path):
        return [pattern]
    found = sorted(glob.glob(pattern, root_dir=folder.root, recursive=True))
    if not found:
        neighbours = os.listdir(path.parent) if os.path.isdir(path.parent) else []
        advice = did_you_mean(path.name, neighbours) or "Put the text there, or correct the path."
        raise InputError(f"No file or folder matches {pattern} in {os.path.normpath(folder.root)}. {advice}")
    return found


def _without_built_files(files: FileSet, folder: Folder) -> FileSet:
    """Pass over the files of tokenizers that hubtok built."""
    parents = {os.path.dirname(name) for name in files.names}
    built = {parent for parent in parents if os.path.exists(folder.root / parent / MANIFEST)}
    own = [name for name in files.names if os.path.dirname(name) in built]
    return files.without(own, "file of hubtok's own")


def matches(folder: Folder, pattern: str) -> FileSet:
    """The files that a glob matches, whatever their suffix, and the corpus files of the folders that it matches."""
    names = []
    subfolders = []
    for name in _expand(folder, pattern):
        if os.path.isdir(folder.root / name):
            subfolders.append(_with_slashes(name))
        else:
            names.append(_with_slashes(name))

    files = audio(FileSet(names), folder)
    files = strays_of_glob(_without_built_files(files, folder), folder)
    files = files.read_as(kaldi_transcripts(files.names, folder), "kaldi")
    if "**" in pattern:  # the glob has been through the folders already
        return files
    below = FileSet.joined(walk(folder, subfolder) for subfolder in subfolders)
    return FileSet.joined([files, corpus_files(below, folder)])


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
    from hubtok.corpus.hub_configs import split_files  # `datasets` is slow to import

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
