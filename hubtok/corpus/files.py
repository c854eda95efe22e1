"""A corpus file, on disk or on the Hub, and the part of one that a worker reads."""

import hashlib
import io
import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import IO, TYPE_CHECKING, Any, NamedTuple

from hubtok.engine.arrays import Ragged
from hubtok.errors import InputError, OutsideError
from hubtok.hub.snapshot import Address, FileEntry
from hubtok.recipe.schema import Format

if TYPE_CHECKING:
    import pyarrow as pa
    from _typeshed import WriteableBuffer

COMPRESSED = (".gz", ".gzip", ".zst", ".zstd", ".bz2", ".xz")
_SMALL_FILE = 128 << 10  # a Hub file up to this size is always fetched whole; also the first read-ahead
_READ_AHEAD_GROWTH = 8  # each request is this many times the last
_LARGEST_REQUEST = 16 << 20


def bare_name(name: str) -> str:
    """The last part of a path, in lower case and with no suffix of compression."""
    last = os.path.basename(name).lower()
    stem, suffix = os.path.splitext(last)
    return stem if suffix in COMPRESSED else last


@dataclass(frozen=True)
class LocalFile:
    """A file on disk, as it was when it was listed."""

    name: str  # as messages give it
    size: int
    path: str
    changed: int  # when it was last written, to notice a change in mid-run

    @cached_property
    def digest(self) -> str:
        """The SHA-256 of the content."""
        with self.open() as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()

    @cached_property
    def identity(self) -> str:
        """What the file is, however it was named."""
        return os.path.realpath(self.path)

    def open(self) -> io.BufferedReader:
        """Open the file to read its bytes."""
        try:
            # A stream with no name is decompressed by its content: a browser may unpack a download and keep its .gz.
            return open(os.open(self.path, os.O_RDONLY | getattr(os, "O_BINARY", 0)), "rb")
        except OSError as error:
            raise InputError(f"{self.name}: cannot read it: {error.strerror}.") from None

    def check_unchanged(self) -> None:
        """Raise if the file was written to since it was listed."""
        status = os.stat(self.path)
        if status.st_size != self.size or status.st_mtime_ns != self.changed:
            raise OutsideError(f"{self.name} changed while it was being read. Run again once it is complete.")


@dataclass(frozen=True)
class HubFile:
    """A file of a Hub dataset at one commit."""

    name: str  # as messages give it
    path: str  # inside the repo
    address: Address
    entry: FileEntry

    @property
    def size(self) -> int:
        """The size in bytes, as the Hub lists it."""
        return self.entry.size

    @property
    def digest(self) -> str:
        """What identifies the content: its listed hash, or else its commit and path."""
        return self.entry.hash or f"{self.address.commit}/{self.path}"

    @property
    def identity(self) -> str:
        """What the file is, whichever revision led to its commit."""
        return f"{self.address.commit}/{self.name}"

    def open(self) -> IO[bytes]:
        """Open the file as a stream that fetches ahead of what is read."""
        return io.BufferedReader(RangeReader(self, read_ahead=True))

    def check_unchanged(self) -> None:
        """Do nothing, since a commit never changes."""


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
        """The stream can be read."""
        return True

    def seekable(self) -> bool:
        """The stream can be read from any position."""
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        """Move to a position and return it. Nothing is fetched until it is read."""
        origins = {os.SEEK_SET: 0, os.SEEK_CUR: self._at, os.SEEK_END: self._file.size}
        self._at = origins[whence] + offset
        return self._at

    def readinto(self, buffer: "WriteableBuffer") -> int:
        """Fill `buffer` from the present position, as far as the file goes, and return the number of bytes."""
        target = memoryview(buffer).cast("B")
        size = min(len(target), self._file.size - self._at)
        if size <= 0:
            return 0
        start, data = self.held
        is_held = start <= self._at and self._at + size <= start + len(data)
        if not is_held:
            self.held = self.fetch(self._at, self._at + max(size, self._ahead))
            self._ahead = min(_READ_AHEAD_GROWTH * self._ahead, _LARGEST_REQUEST)
            start, data = self.held
        offset = self._at - start
        piece = memoryview(data)[offset : offset + size]
        self._hash(piece)
        target[:size] = piece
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


class NotTextError(InputError):
    """A file that is named as text may hold something else, such as ids, markup or a table."""


class Reading(NamedTuple):
    """What the recipe says about how to read a file."""

    plain: Format  # what plain text is read as
    format: Format | None = None
    column: str | None = None
    encoding: str | None = None
    extract: str | None = None
    split: str | None = None  # of a table with a column of splits, the rows to read
    reads_unmarked: bool = True  # whether a row that names no split is of `split`, as the file's name may say
    allows_strays: bool = False  # a file that does not look like text gives a warning, and its source is judged whole


class Part(NamedTuple):
    """What one worker reads: the file is split into `among` about equal parts, and this is part `number`, from 0."""

    file: File
    reading: Reading
    number: int = 0
    among: int = 1
    without: tuple[File, ...] = ()  # files of other splits, whose rows this one repeats

    @property
    def whole(self) -> "Part":
        """The whole file that this is a part of."""
        return self._replace(number=0, among=1)

    @property
    def size(self) -> int:
        """About how many of the file's bytes the part has."""
        return self.file.size // self.among

    def with_column(self, column: str | None) -> "Part":
        """The same part, to be read as if the recipe had named this column."""
        return self.with_reading(column=column)

    def with_reading(self, **settings: Any) -> "Part":
        """The same part, with other values for some fields of its `Reading`."""
        return self._replace(reading=self.reading._replace(**settings))

    def error(self, line: int | None, message: str, kind: type[InputError] = InputError) -> InputError:
        """An error whose message starts with the file's name, and the line if it is known."""
        place = f"{self.file.name}:{line}" if line else self.file.name
        return kind(f"{place}: {message}")


class Fields(NamedTuple):
    """The first values of a file's fields, by which to judge whether the right one was taken for the text."""

    chosen: str
    columns: dict[str, list[str]]  # by what `column` would call each
    by_name: bool = True  # whether it was chosen for its name, rather than for its place


@dataclass
class ReadStats:
    """What a reader reports as it goes. `advance` takes bytes of the file, and raises if the run is over."""

    advance: Callable[[int], None] = lambda size: None
    formats: dict[str, str] = field(default_factory=dict)  # by file
    skipped: Counter[str] = field(default_factory=Counter)  # rows and lines, by what they were
    warnings: list[str] = field(default_factory=list)  # doubts that do not stop the reading
    row_lines: Sequence[int] | None = None  # the line of each row of the latest batch, if its reader tells them
    row_splits: "pa.Array | None" = None  # likewise each row's `split_label`, if the file has a column of splits
    wants_lines: bool = False  # `row_lines` is to be set even by a reader for which that is slow
    sample_fields: Callable[[], Fields] | None = None  # set by a reader that chooses among the file's fields

    def doubt(self, part: Part, error: InputError) -> None:
        """Raise an error that says that a file may not be text. Where strays are allowed, warn once instead."""
        if not part.reading.allows_strays:
            raise error
        if not (self.warnings and self.warnings[-1].startswith(f"{part.file.name}:")):
            self.warnings.append(str(error))

    def read_as(self, part: Part, format: str) -> None:
        """Record a file's format, replacing any earlier record. Only its first part does, so that it counts once."""
        if part.number == 0:
            self.formats[part.file.name] = format


Reader = Callable[[Part, ReadStats], Iterator[Ragged]]  # yields a part's rows in batches
