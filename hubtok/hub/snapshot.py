"""A Hub repo at one commit: its listing, and downloads that are checked against it."""

import hashlib
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import httpx2
from huggingface_hub import constants, get_session, hf_hub_url
from huggingface_hub.errors import HfHubHTTPError
from huggingface_hub.hf_api import RepoSibling
from huggingface_hub.utils import build_hf_headers, hf_raise_for_status  # type: ignore[attr-defined]

from hubtok.errors import listing
from hubtok.hub.client import NoRevisionError, api, call, explained, read_token, write_token
from hubtok.hub.guard import Transient, transferring
from hubtok.progress import announce_warning

T = TypeVar("T")
LISTING_TIMEOUT_FACTOR = 5  # the Hub can be slow to list a large repo

# The `siblings` in a large repo's info are cut short, with no sign of it. The Hub promises no size up to which they
# are whole, so they are trusted only below a number that is far under the cuts that have been seen.
TRUSTED_SIBLINGS = 1000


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


class FileEntry(NamedTuple):
    """A file in a listing. Some mirrors list no hash, and some no size either."""

    size: int  # 0 if none is listed
    hash: str | None  # one of a `Digest`'s
    lfs: bool = False  # the file is a large one, so `hash` is of its content

    @property
    def has_hash(self) -> bool:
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
        of_git = hashlib.sha1 if len(self.hash or "") == 40 else hashlib.sha256
        return of_git(_blob_header(self.size), usedforsecurity=False)

    def matches(self, data: bytes) -> bool:
        """Whether `data` is this file, as far as the listing can tell."""
        if self.size and len(data) != self.size:
            return False
        if not self.has_hash:
            return True
        hasher = self._replace(size=len(data)).hasher()
        hasher.update(data)
        return hasher.hexdigest() == self.hash


@dataclass(frozen=True)
class Address:
    """Enough to read a file, on this machine or another. It holds no token."""

    repo: str
    kind: str  # "model" or "dataset"
    commit: str
    own: bool = False  # the repo being published, read with the token that writes it

    def token(self) -> str | None:
        return write_token() if self.own else read_token(self.repo, self.kind)

    def ask(self, request: Callable[[], T], timeout_factor: float = 1) -> T:
        """Make a request about this repo with retries, and explain a refusal."""
        try:
            return call(request, timeout_factor=timeout_factor)
        except HfHubHTTPError as error:
            raise explained(error, self.repo, self.kind, self.commit) from None

    def read(self, name: str, entry: FileEntry) -> bytes:
        """Download a whole file, again if it is not the one that is listed."""

        def download() -> bytes:
            response = self._get(self._file_url(name))
            _check_whole(response, name, entry)
            return response.content

        return self.ask(download)

    def read_range(self, name: str, entry: FileEntry, start: int, end: int) -> bytes:
        """Download the bytes from `start` up to `end`. No hash is listed for those, so the headers are checked."""

        def download() -> bytes:
            headers = {"Range": f"bytes={start}-{end - 1}", "Accept-Encoding": "identity"}
            response = self._get(self._file_url(name), headers)
            if response.status_code != 206:  # a server may ignore the range, and send all
                _check_whole(response, name, entry)
                return response.content[start:end]
            given = response.headers.get("Content-Range", "")
            if given not in (f"bytes {start}-{end - 1}/{entry.size}", f"bytes {start}-{end - 1}/*"):
                raise Transient(f"other bytes of {name} than were asked for")
            if len(response.content) != end - start:
                raise Transient(f"{len(response.content):,} of {end - start:,} bytes of {name}")
            return response.content

        return self.ask(download)

    def read_start(self, name: str, size: int) -> tuple[bytes, int]:
        """A file's first bytes, and its length or 0. It hangs up then, even on a server that ignores the range."""

        def download() -> tuple[bytes, int]:
            wanted = {"Range": f"bytes=0-{size - 1}", "Accept-Encoding": "identity"}
            headers = build_hf_headers(token=self.token() or False, headers=wanted)
            with get_session().stream("GET", self._file_url(name), headers=headers) as response:
                if response.is_error:
                    response.read()
                hf_raise_for_status(response)
                stated = response.headers.get("Content-Range" if response.status_code == 206 else "Content-Length", "")
                length = stated.rpartition("/")[2]
                return next(response.iter_bytes(size), b""), int(length) if length.isdecimal() else 0

        return self.ask(download)

    def list_tree(self) -> dict[str, FileEntry]:
        """List all files, page by page. A page that fails is asked for again by itself."""
        files: dict[str, FileEntry] = {}
        query: bytes | None = b"recursive=true"
        while query is not None:
            page, query = self.ask(partial(self._tree_page, query), LISTING_TIMEOUT_FACTOR)
            files.update(page)
        return files

    def _tree_page(self, query: bytes) -> tuple[dict[str, FileEntry], bytes | None]:
        """The files on one page, and the query for the next. A link's host is not followed: it would get the token."""
        url = f"{constants.ENDPOINT}/api/{self.kind}s/{self.repo}/tree/{self.commit}?{query.decode()}"
        response = self._get(url)
        items = response.json()
        if not isinstance(items, list):
            raise Transient("an answer that is not a listing")
        files = {}
        for item in (item for item in items if item["type"] == "file"):
            lfs = item.get("lfs")
            listed_hash = lfs.get("oid") if lfs else item.get("oid")
            files[item["path"]] = FileEntry(item.get("size") or 0, listed_hash, bool(lfs))
        next_page = response.links.get("next", {}).get("url")
        return files, httpx2.URL(next_page).query if next_page else None

    def _file_url(self, name: str) -> str:
        return hf_hub_url(self.repo, name, repo_type=self.kind, revision=self.commit)

    def _get(self, url: str, headers: dict[str, str] | None = None) -> httpx2.Response:
        response = get_session().get(url, headers=build_hf_headers(token=self.token() or False, headers=headers))
        hf_raise_for_status(response)
        return response


def _check_whole(response: httpx2.Response, name: str, entry: FileEntry) -> None:
    """Raise `Transient` unless the answer is the listed file. Where no hash can tell, a web page is not."""
    if response.status_code != 200:
        raise Transient(f"HTTP {response.status_code} in place of {name}")
    if not entry.matches(response.content):
        raise Transient(f"a download of {name} that does not match the listed {'hash' if entry.has_hash else 'size'}")
    is_web_page = response.headers.get("Content-Type", "").startswith("text/html")
    if is_web_page and not entry.has_hash and not name.lower().endswith((".html", ".htm")):
        raise Transient(f"a web page in place of {name}")


_UNLISTED = FileEntry(0, None)  # the Hub is asked for such a file all the same, and says that it has none


@dataclass(frozen=True)
class Snapshot:
    address: Address
    files: dict[str, FileEntry]
    private: bool
    gated: bool
    _read: dict[str, bytes] = field(default_factory=dict)

    @property
    def commit(self) -> str:
        return self.address.commit

    def read(self, name: str) -> bytes:
        """A file's content, checked against the listing."""
        if name not in self._read:
            self._read[name] = self.address.read(name, self.files.get(name, _UNLISTED))
        return self._read[name]

    def holds(self, name: str, digest: Digest) -> bool:
        """Whether the file has this content. It is downloaded only if the listing cannot tell."""
        if name not in self.files:
            return False
        entry = self.files[name]
        if expected := entry.counterpart(digest):
            return entry.hash == expected
        return Digest.of(self.read(name)).sha256 == digest.sha256

    def download_all(self, patterns: list[str]) -> Path:
        """The folder in the Hub client's cache that holds the files which match, for those too large to hold."""
        address = self.address

        @transferring()
        def download() -> Any:
            client = api(address.token())
            return client.snapshot_download(address.repo, revision=self.commit, allow_patterns=patterns)

        return Path(address.ask(download))


def _entry(sibling: RepoSibling) -> FileEntry:
    if sibling.lfs:
        return FileEntry(sibling.lfs.size, sibling.lfs.sha256, lfs=True)
    return FileEntry(sibling.size or 0, sibling.blob_id)


def snapshot(repo: str, revision: str | None = None, kind: str = "model", own: bool = False) -> Snapshot:
    """Pin a revision to its commit, and list the files there."""
    client = api(write_token() if own else read_token(repo, kind))
    try:
        info = call(
            lambda: client.repo_info(repo, revision=revision, repo_type=kind, files_metadata=True),
            timeout_factor=LISTING_TIMEOUT_FACTOR,
        )
    except HfHubHTTPError as error:
        raise explained(error, repo, kind, revision or "main") from None
    if info.id.lower() != repo.lower():
        announce_warning(
            f"{repo} has been renamed, so {info.id} is used. Write the new name, in case the old is taken."
        )
    address = Address(repo, kind, str(info.sha), own)
    siblings = getattr(info, "siblings", None) or []
    if 0 < len(siblings) < TRUSTED_SIBLINGS:
        files = {sibling.rfilename: _entry(sibling) for sibling in siblings}
    else:
        files = address.list_tree()
    return Snapshot(address, files, private=bool(info.private), gated=bool(getattr(info, "gated", False)))


def input_snapshot(repo: str, revision: str | None, kind: str) -> Snapshot:
    """Like `snapshot`, for a repo that a user named: a wrong revision lists those that exist."""
    try:
        found = snapshot(repo, revision, kind)
    except NoRevisionError as error:
        try:
            refs = call(lambda: api(read_token(repo, kind)).list_repo_refs(repo, repo_type=kind))
        except HfHubHTTPError:
            raise error from None
        names = listing(ref.name for ref in [*refs.branches, *refs.tags])
        raise NoRevisionError(f"{error} Use a commit, or one of: {names}.") from None
    if found.gated:  # which lists its files to all, so find out now whether they can be read
        found.address.ask(lambda: api(found.address.token()).auth_check(repo, repo_type=kind))
    return found
