"""The values that the choice of a source's files works on: a folder, and a set of files in it."""

import os
import posixpath
from collections import Counter
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePath

from natsort import natsort_keygen, ns

from hubtok.corpus.files import LocalFile, Part, Reading
from hubtok.errors import InputError
from hubtok.recipe.schema import Format, Source

_natural_key = natsort_keygen(alg=ns.IGNORECASE)


@dataclass(frozen=True)
class Folder:
    """The folder that a local source's file names are relative to, and what the recipe says about that source."""

    root: Path
    shown: str  # `root` as messages give it
    source: Source
    reading: Reading

    def below(self, name: str) -> "Folder":
        """The same source, rooted at a subfolder."""
        return replace(self, root=self.root / name, shown=posixpath.join(self.shown, name))

    def size(self, name: str) -> int:
        """The size of one file. That of a broken link is 0."""
        try:
            return os.path.getsize(self.root / name)
        except OSError:
            return 0

    def part(self, name: str, format: Format | None = None) -> Part:
        """The whole of one file, to be read as `format` unless the recipe sets a format of its own."""
        path = self.root / name
        shown = posixpath.join(self.shown, name)
        if not os.path.isfile(path):
            raise InputError(f"{shown} is a broken link, a pipe or a device. A corpus is read twice: use a real file.")
        status = os.stat(path)
        file = LocalFile(shown, status.st_size, os.path.abspath(path), status.st_mtime_ns)
        if format and not self.reading.format:
            return Part(file, self.reading._replace(format=format))
        return Part(file, self.reading)


@dataclass(frozen=True)
class FileSet:
    """The files that are still to be read, and a count of those that were passed over. Methods return a new set."""

    names: list[str]  # relative, with `/` on every system
    passed: Counter[str] = field(default_factory=Counter)  # by the reason: a singular noun, such as "audio file"
    formats: Mapping[str, Format] = field(default_factory=dict)  # of the files whose folder layout settles it
    named_splits: Set[str] = frozenset()  # the splits that the names of these files and of the others give
    unnamed_splits: tuple[str, ...] = ()  # wanted splits that no file is named for, so that rows must name them
    only_marked: frozenset[str] = frozenset()  # the files that are read only for such rows

    @classmethod
    def joined(cls, sets: Iterable["FileSet"]) -> "FileSet":
        """Several sets, one after another."""
        names: list[str] = []
        passed = Counter[str]()
        formats: dict[str, Format] = {}
        for files in sets:
            names.extend(files.names)
            passed.update(files.passed)
            formats.update(files.formats)
        return cls(names, passed, formats)

    def without(self, unwanted: Iterable[str], reason: str) -> "FileSet":
        """Pass over the `unwanted` names, and count them under `reason`."""
        dropped = set(unwanted)
        if not dropped:
            return self
        kept = [name for name in self.names if name not in dropped]
        passed = self.passed + Counter({reason: len(self.names) - len(kept)})
        return replace(self, names=kept, passed=passed)

    def read_as(self, names: Iterable[str], format: Format) -> "FileSet":
        """Settle the format of some files, whatever their names and first lines suggest."""
        return replace(self, formats={**self.formats, **dict.fromkeys(names, format)})


def in_natural_order(names: list[str]) -> list[str]:
    """Sort paths folder by folder, ignoring case, with 2.txt before 10.txt."""

    def key(name: str) -> tuple[list[tuple[object, str]], str]:
        """Each part of the path by its stem. The exact spelling breaks ties."""
        parts = PurePath(name).parts
        return [(_natural_key(os.path.splitext(part)[0]), part) for part in parts], name

    return sorted(names, key=key)
