"""The values that the choice of a source's files works on: a folder, and a set of files in it."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import PurePath
from typing import NamedTuple

from natsort import natsort_keygen, ns

from hubtok.corpus.files import File
from hubtok.corpus.infer.doubt import Doubt
from hubtok.corpus.plan import Layout, Part
from hubtok.corpus.read.streams import head
from hubtok.errors import InputError
from hubtok.recipe.schema import Format, Source

_natural_key = natsort_keygen(alg=ns.IGNORECASE)


class Folder(NamedTuple):
    """Where a source's files are, on disk or on the Hub, and what the recipe says about them."""

    source: Source
    plain: Format  # what plain text is read as
    is_heldout: bool
    file: Callable[[str], File]  # by its name in the folder
    entries: Callable[[str], list[str]]  # the names in a subfolder

    def first_lines(self, name: str) -> list[str]:
        """A file's first lines that are not blank. A fault in it is reported later, if it is read."""
        try:
            lines = head(Part(self.file(name), Layout("text", encoding=self.source.encoding)))
        except InputError:
            return []
        return [line for line in lines if line.strip()]


class Repeated(NamedTuple):
    """The files whose rows another file may repeat, and what the account calls such a row."""

    names: tuple[str, ...]
    reason: str


@dataclass(frozen=True)
class FileSet:
    """The files that are still to be read, and what became of the others. Methods return a new set."""

    names: list[str]  # relative, with `/` on every system
    passed: Counter[str] = field(default_factory=Counter)  # files with no text, by a noun such as "audio file"
    left: Mapping[str, str] = field(default_factory=dict)  # the reason for which each file with text is left out
    formats: Mapping[str, Format] = field(default_factory=dict)  # of the files whose folder layout settles it
    repeats: Mapping[str, Repeated] = field(default_factory=dict)
    doubted: Mapping[str, Doubt] = field(default_factory=dict)  # those of `names` that may be of another split
    split: str | None = None  # a value of `split` that chooses the same files as the recipe's does
    named_splits: tuple[str, ...] = ()  # those that files are named for
    splits_in_rows: tuple[str, ...] = ()  # wanted splits that no file is named for, so that rows must name them
    only_marked: frozenset[str] = frozenset()  # the files that are read only for such rows

    @classmethod
    def joined(cls, sets: Iterable["FileSet"]) -> "FileSet":
        """Several sets, one after another, with each file once."""
        names: dict[str, None] = {}
        passed = Counter[str]()
        left: dict[str, str] = {}
        formats: dict[str, Format] = {}
        repeats: dict[str, Repeated] = {}
        for files in sets:
            names |= dict.fromkeys(files.names)
            passed.update(files.passed)
            left |= files.left
            formats |= files.formats
            repeats |= files.repeats
        return cls(list(names), passed, {name: left[name] for name in left if name not in names}, formats, repeats)

    def without(self, unwanted: Iterable[str], noun: str) -> "FileSet":
        """Pass over files that hold no text, and count them as `noun`."""
        dropped = set(unwanted)
        kept = [name for name in self.names if name not in dropped]
        return replace(self, names=kept, passed=self.passed + Counter({noun: len(self.names) - len(kept)}))

    def leaving(self, unwanted: Iterable[str], reason: str) -> "FileSet":
        """Leave out files that hold text. They go into the account."""
        dropped = set(unwanted)
        left = {**self.left, **{name: reason for name in self.names if name in dropped}}
        return replace(self, names=[name for name in self.names if name not in dropped], left=left)

    def read_as(self, names: Iterable[str], format: Format) -> "FileSet":
        """Settle the format of some files, whatever their names and first lines suggest."""
        return replace(self, formats={**self.formats, **dict.fromkeys(names, format)})

    def repeating(self, repeats: Mapping[str, Repeated]) -> "FileSet":
        """Have some files read without the rows that others have."""
        return replace(self, repeats={**repeats, **self.repeats})


def in_natural_order(names: list[str]) -> list[str]:
    """Sort paths folder by folder, ignoring case, with 2.txt before 10.txt."""

    def key(name: str) -> tuple[list[tuple[object, str]], str]:
        """Each part of the path by its stem. The exact spelling breaks ties."""
        parts = PurePath(name).parts
        return [(_natural_key(os.path.splitext(part)[0]), part) for part in parts], name

    return sorted(names, key=key)
