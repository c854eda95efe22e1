"""A corpus file, on disk or on the Hub, and the part of one that a worker reads."""

import hashlib
import io
import os
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import IO, Any, NamedTuple

from hubtok.errors import InputError, OutsideError
from hubtok.hub.snapshot import Address
from hubtok.recipe.schema import Format

COMPRESSED = (".gz", ".gzip", ".zst", ".zstd", ".bz2", ".xz")
SUFFIXES: dict[str, Format] = {
    ".txt": "text",
    ".text": "text",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "json",
    ".csv": "csv",
    ".tsv": "tsv",
    ".parquet": "parquet",
}
_LARGEST_REQUEST = 16 << 20


def bare_name(name: str) -> str:
    """The last part of a path, in lower case and with no suffix of compression."""
    stem, suffix = os.path.splitext(last := os.path.basename(name).lower())
    return stem if suffix in COMPRESSED else last


def named_format(name: str) -> Format | None:
    """What a file's name says that it holds."""
    bare = bare_name(name)
    return "kaldi" if bare.endswith(".trans.txt") else SUFFIXES.get(os.path.splitext(bare)[1])


@dataclass(frozen=True)
class LocalFile:
    name: str  # as messages give it
    size: int
    path: str
    changed: int  # when it was last written, to notice a change in mid-run

    @cached_property
    def digest(self) -> str:
        with self.open() as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()

    @cached_property
    def identity(self) -> str:
        """What the file is, however it was named."""
        return os.path.realpath(self.path)

    def open(self) -> io.BufferedReader:
        try:
            return open(self.path, "rb")
        except OSError as error:
            raise InputError(f"{self.name}: cannot read it: {error.strerror}.") from None

    def check_unchanged(self) -> None:
        if (status := os.stat(self.path)).st_size != self.size or status.st_mtime_ns != self.changed:
            raise OutsideError(f"{self.name} changed while it was being read. Run again once it is complete.")


@dataclass(frozen=True)
class HubFile:
    name: str
    size: int
    path: str  # inside the repo
    address: Address
    digest: str

    @property
    def identity(self) -> str:
        return f"{self.address.commit}/{self.name}"

    def open(self) -> IO[bytes]:
        return io.BufferedReader(RangeReader(self, read_ahead=True))

    def check_unchanged(self) -> None:
        """A commit never changes."""


class RangeReader(io.RawIOBase):
    """A Hub file as a seekable stream, which fetches whatever is read and is not `held` already."""

    def __init__(self, file: HubFile, read_ahead: bool) -> None:
        self._file, self._at, self._ahead = file, 0, (1 << 17) * read_ahead
        self.held = (0, b"")  # (offset, data)

    def fetch(self, start: int, end: int) -> tuple[int, bytes]:
        return start, self._file.address.read(self._file.path, range(start, min(end, self._file.size)))

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._at = offset + (0, self._at, self._file.size)[whence]
        return self._at

    def readinto(self, buffer: Any) -> int:
        size, (start, data) = min(len(buffer), self._file.size - self._at), self.held
        if size <= 0:
            return 0
        if not start <= self._at <= start + len(data) - size:
            start, data = self.held = self.fetch(self._at, self._at + max(size, self._ahead))
            self._ahead = min(8 * self._ahead, _LARGEST_REQUEST)
        buffer[:size] = memoryview(data)[self._at - start : self._at - start + size]
        self._at += size
        return size


File = LocalFile | HubFile


class Reading(NamedTuple):
    """What the recipe says about how to read a file."""

    plain: Format  # what plain text is read as
    format: Format | None = None
    column: str | None = None
    encoding: str | None = None


class Part(NamedTuple):
    """Part `number`, from 0, `among` about equal parts of a file."""

    file: File
    reading: Reading
    number: int = 0
    among: int = 1

    @property
    def size(self) -> int:
        return self.file.size // self.among

    def error(self, line: int | None, message: str, kind: type[InputError] = InputError) -> InputError:
        return kind(f"{self.file.name}{f':{line}' if line else ''}: {message}")


@dataclass
class Watch:
    """What a reader reports as it goes. `advance` takes bytes of the file, and raises if the run is over."""

    advance: Callable[[int], None] = lambda size: None
    formats: dict[str, str] = field(default_factory=dict)  # by file
    skipped: Counter[str] = field(default_factory=Counter)  # rows and lines, by what they were

    def read_as(self, part: Part, format: str) -> None:
        """The last word on a file stands. Of a file in parts only the first speaks, so that it counts once."""
        if not part.number:
            self.formats[part.file.name] = format
