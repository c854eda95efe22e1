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
from hubtok.hub.snapshot import Address, Entry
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
_SMALL_FILE = 128 << 10  # a Hub file up to this size is always fetched whole; also the first read-ahead
_LARGEST_REQUEST = 16 << 20


def bare_name(name: str) -> str:
    """The last part of a path, in lower case and with no suffix of compression."""
    last = os.path.basename(name).lower()
    stem, suffix = os.path.splitext(last)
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
        status = os.stat(self.path)
        if status.st_size != self.size or status.st_mtime_ns != self.changed:
            raise OutsideError(f"{self.name} changed while it was being read. Run again once it is complete.")


@dataclass(frozen=True)
class HubFile:
    name: str
    path: str  # inside the repo
    address: Address
    entry: Entry

    @property
    def size(self) -> int:
        return self.entry.size

    @property
    def digest(self) -> str:
        return self.entry.hash or f"{self.address.commit}/{self.path}"

    @property
    def identity(self) -> str:
        return f"{self.address.commit}/{self.name}"

    def open(self) -> IO[bytes]:
        return io.BufferedReader(RangeReader(self, read_ahead=True))

    def check_unchanged(self) -> None:
        """A commit never changes."""


class DamagedDownloadError(OutsideError):
    """A file did not match its listed hash, which showed only at its end. All that was read of it must be dropped."""


class RangeReader(io.RawIOBase):
    """A Hub file as a seekable stream, which fetches whatever is read and is not `held` already.

    A small file is checked against its listed hash before any of it is given out. A larger one is hashed as long as it
    is read in order from its start, and a mismatch raises `DamagedDownloadError` in place of its last bytes.
    """

    def __init__(self, file: HubFile, read_ahead: bool) -> None:
        self.held = (0, b"")  # (offset, data)
        self._file = file
        self._whole: bytes | None = None
        self._at = 0
        self._ahead = _SMALL_FILE if read_ahead else 0
        self._hasher = file.entry.hasher()
        self._hashed = 0  # how many of the file's first bytes the hasher has had

    def fetch(self, start: int, end: int) -> tuple[int, bytes]:
        """Bytes that cover those from `start` up to `end`, and the offset at which they begin."""
        file = self._file
        wants_all = start == 0 and end >= file.size
        if file.size > _SMALL_FILE and not wants_all:
            return start, file.address.read_range(file.path, file.entry, start, min(end, file.size))
        if self._whole is None:
            self._whole = file.address.read(file.path, file.entry)
        return 0, self._whole

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        origins = {os.SEEK_SET: 0, os.SEEK_CUR: self._at, os.SEEK_END: self._file.size}
        self._at = origins[whence] + offset
        return self._at

    def readinto(self, buffer: Any) -> int:
        size = min(len(buffer), self._file.size - self._at)
        if size <= 0:
            return 0
        start, data = self.held
        if not start <= self._at <= start + len(data) - size:
            self.held = self.fetch(self._at, self._at + max(size, self._ahead))
            self._ahead = min(8 * self._ahead, _LARGEST_REQUEST)
            start, data = self.held
        offset = self._at - start
        piece = memoryview(data)[offset : offset + size]
        self._hash(piece)
        buffer[:size] = piece
        self._at += size
        return size

    def _hash(self, piece: memoryview) -> None:
        """Hash the bytes at the present position if they carry on from the last, and check the hash at the end."""
        entry = self._file.entry
        if self._at == 0:
            self._hasher = entry.hasher()
            self._hashed = 0
        if self._at != self._hashed or not entry.has_hash:
            return
        self._hasher.update(piece)
        self._hashed += len(piece)
        if self._hashed == entry.size and self._hasher.hexdigest() != entry.hash:
            raise DamagedDownloadError(
                f"What the Hub sent for {self._file.name} does not match its listed hash. "
                "Check any proxy or mirror on the way, and run again."
            )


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
class ReadStats:
    """What a reader reports as it goes. `advance` takes bytes of the file, and raises if the run is over."""

    advance: Callable[[int], None] = lambda size: None
    formats: dict[str, str] = field(default_factory=dict)  # by file
    skipped: Counter[str] = field(default_factory=Counter)  # rows and lines, by what they were

    def read_as(self, part: Part, format: str) -> None:
        """The last word on a file stands. Of a file in parts only the first speaks, so that it counts once."""
        if not part.number:
            self.formats[part.file.name] = format
