"""A corpus file, on disk or on the Hub."""

import hashlib
import io
import os
from dataclasses import dataclass
from functools import cached_property
from typing import IO, TYPE_CHECKING

from hubtok.errors import InputError, OutsideError
from hubtok.hub.snapshot import Address, FileEntry

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

COMPRESSED = (".gz", ".gzip", ".zst", ".zstd", ".bz2", ".xz")
_USUAL_COMPRESSION = 4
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
        with self.open() as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()

    @cached_property
    def identity(self) -> str:
        """What the file is, however it was named."""
        return os.path.realpath(self.path)

    def open(self) -> io.BufferedReader:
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
    name: str  # as messages give it
    path: str  # inside the repo
    address: Address
    entry: FileEntry

    @property
    def size(self) -> int:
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
    """A download proved wrong or incomplete only at its end. All that was read of it must be dropped."""


class RangeReader(io.RawIOBase):
    """A Hub file as a seekable stream, which fetches whatever is read and is not `held` already.

    A small file is checked against its listed hash before any of it is given out. A larger one is hashed as long as it
    is read in order from its start, and a mismatch raises `DamagedDownloadError` in place of its last bytes.
    """

    def __init__(self, file: HubFile, read_ahead: bool) -> None:
        self.held: list[tuple[int, bytes]] = []  # pairs of an offset and the data there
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
        covering = [(at, data) for at, data in self.held if at <= self._at <= at + len(data) - size]
        if not covering:
            covering = [self.fetch(self._at, self._at + max(size, self._ahead))]
            self.held = covering
            self._ahead = min(_READ_AHEAD_GROWTH * self._ahead, _LARGEST_REQUEST)
        start, data = covering[0]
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


def is_compressed(file: File) -> bool:
    """Whether a file's name says that it is compressed. Unlike its content, that costs no request."""
    return file.name.lower().endswith(COMPRESSED)


def expanded_size(file: File) -> int:
    """About how large a file is once it is decompressed."""
    return file.size * (_USUAL_COMPRESSION if is_compressed(file) else 1)
