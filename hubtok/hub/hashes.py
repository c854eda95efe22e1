"""The hashes by which the Hub lists files, and how bytes are checked against them."""

import hashlib
import re
from typing import NamedTuple


def _blob_header(size: int) -> bytes:
    """What git puts before a file's content when it hashes it."""
    return b"blob %d\0" % size


class Digest(NamedTuple):
    """The hashes by which the Hub may list a file. An empty one is unknown."""

    sha256: str  # of the content, for a large file
    git: str  # git's id, for any other
    git_sha256: str = ""  # git's id in a repo whose ids are SHA-256

    @classmethod
    def of(cls, data: bytes) -> "Digest":
        blob = _blob_header(len(data)) + data
        return cls(
            sha256=hashlib.sha256(data).hexdigest(),
            git=hashlib.sha1(blob, usedforsecurity=False).hexdigest(),
            git_sha256=hashlib.sha256(blob).hexdigest(),
        )


class Entry(NamedTuple):
    """A file in a listing. Some mirrors list no hash, and some no size either."""

    size: int  # 0 if none is listed
    hash: str | None  # one of a `Digest`'s
    lfs: bool = False  # the file is a large one, so `hash` is of its content

    @property
    def has_hash(self) -> bool:
        """Whether a hash of a known kind is listed."""
        return re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", self.hash or "") is not None

    def counterpart(self, digest: Digest) -> str:
        """The one of a digest's hashes that is of the listed kind. Empty if either side lacks it."""
        if self.hash is None or not self.has_hash:
            return ""
        if self.lfs:
            return digest.sha256
        return digest.git if len(self.hash) == 40 else digest.git_sha256

    def hasher(self) -> "hashlib._Hash":
        """A hash object that ends as the listed hash once it is given the file's content."""
        if self.lfs:
            return hashlib.sha256()
        if len(self.hash or "") == 40:
            return hashlib.sha1(_blob_header(self.size), usedforsecurity=False)
        return hashlib.sha256(_blob_header(self.size))

    def matches(self, data: bytes) -> bool:
        """Whether `data` is this file, as far as the listing can tell."""
        if self.size and len(data) != self.size:
            return False
        if not self.has_hash:
            return True
        hasher = self._replace(size=len(data)).hasher()
        hasher.update(data)
        return hasher.hexdigest() == self.hash
