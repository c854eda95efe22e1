"""Find files on disk: all that a folder holds, or all that a glob matches."""

import glob
import os
import posixpath
from collections import Counter
from collections.abc import Iterator

from hubtok.corpus.fileset import FileSet, Folder
from hubtok.corpus.layouts import audio, corpus_files, is_kaldi_folder, kaldi_transcripts, strays_of_glob
from hubtok.errors import InputError, did_you_mean
from hubtok.version import MANIFEST

_HIDDEN_PREFIXES = (".", "__MACOSX")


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
