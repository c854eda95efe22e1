"""A Hub repo at one commit. Every read names that commit, so neither a cache nor a later push can change it."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from huggingface_hub import get_session, hf_hub_url
from huggingface_hub.errors import GatedRepoError, HfHubHTTPError, RepositoryNotFoundError, RevisionNotFoundError
from huggingface_hub.utils import build_hf_headers, hf_raise_for_status  # type: ignore[attr-defined]

from hubtok.errors import HubtokError, InputError, OutsideError, listing
from hubtok.hub.client import Transient, api, call, read_token, refusal, write_token


class NoRepoError(HubtokError):
    """The Hub answers alike for a repo that is missing and for one that the caller may not see."""

    def or_local(self, place: str, folder: Path) -> HubtokError:
        """The error for a name that is no path either. One that starts with a real folder is a mistyped path."""
        mistyped = "/" in place and (folder / place.partition("/")[0]).is_dir()
        return (InputError if mistyped else type(self))(
            f"{place} is no local file or folder, so the Hub was asked. {self}"
        )


class MissingRepoError(NoRepoError, InputError):
    pass


class HiddenRepoError(NoRepoError, OutsideError):
    pass


class NoRevisionError(InputError):
    pass


class Digest(NamedTuple):
    """The two hashes by which the Hub lists a file: SHA-256 for a large one, else git's."""

    sha256: str
    git: str

    @classmethod
    def of(cls, data: bytes) -> "Digest":
        git = hashlib.sha1(b"blob %d\0" % len(data) + data, usedforsecurity=False)
        return cls(hashlib.sha256(data).hexdigest(), git.hexdigest())


class Entry(NamedTuple):
    size: int
    hash: str | None  # one of a `Digest`'s; some mirrors list none


@dataclass(frozen=True)
class Address:
    """Enough to read a file, on this machine or another. It holds no token."""

    repo: str
    kind: str  # "model" or "dataset"
    commit: str
    own: bool = False  # the repo being published, read with the token that writes it

    def token(self) -> str | None:
        return write_token() if self.own else read_token()

    def read(self, name: str, span: range | None = None) -> bytes:
        def get() -> bytes:
            wanted = {"Range": f"bytes={span.start}-{span.stop - 1}", "Accept-Encoding": "identity"} if span else {}
            url = hf_hub_url(self.repo, name, repo_type=self.kind, revision=self.commit)
            response = get_session().get(url, headers=build_hf_headers(token=self.token() or False) | wanted)
            hf_raise_for_status(response)
            data = (
                response.content[span.start : span.stop] if span and response.status_code == 200 else response.content
            )
            if span and len(data) != len(span):
                raise Transient(f"{len(data):,} of {len(span):,} bytes of {name}")
            return data

        try:
            return call(get)
        except HfHubHTTPError as error:
            raise _explained(error, self.repo, self.kind, self.commit) from None


@dataclass(frozen=True)
class Snapshot:
    address: Address
    files: dict[str, Entry]
    private: bool
    gated: bool
    _read: dict[str, bytes] = field(default_factory=dict)

    @property
    def commit(self) -> str:
        return self.address.commit

    def read(self, name: str) -> bytes:
        if name not in self._read:
            self._read[name] = self.address.read(name)
        return self._read[name]

    def holds(self, name: str, digest: Digest) -> bool:
        return name in self.files and (self.files[name].hash or Digest.of(self.read(name)).git) in digest

    def download(self, name: str) -> bytes:
        """Like `read`, through the Hub client's cache."""
        repo, client = self.address.repo, api(self.address.token())
        try:
            return Path(call(lambda: client.hf_hub_download(repo, name, revision=self.commit))).read_bytes()
        except HfHubHTTPError as error:
            raise _explained(error, repo, "model", self.commit) from None

    def check_access(self) -> None:
        """A gated repo lists its files to all; find out now whether they can be read."""
        repo, kind = self.address.repo, self.address.kind
        try:
            if self.gated:
                call(lambda: api(self.address.token()).auth_check(repo, repo_type=kind))
        except HfHubHTTPError as error:
            raise _explained(error, repo, kind, self.commit) from None


def _explained(error: HfHubHTTPError, repo: str, kind: str, revision: str) -> HubtokError:
    log_in = "run `hf auth login`, or set HF_TOKEN (HUBTOK_READ_TOKEN under trusted publishing)"
    if isinstance(error, GatedRepoError):
        return OutsideError(f"The {kind} {repo} is gated. Accept its terms on its Hub page, then {log_in}.")
    if isinstance(error, RevisionNotFoundError):
        return NoRevisionError(f"The {kind} {repo} has no revision {revision}.")
    if isinstance(error, RepositoryNotFoundError) and "authorization" in error.response.request.headers:
        return MissingRepoError(f"The Hub has no {kind} {repo} that this token can see. Check the spelling.")
    if isinstance(error, RepositoryNotFoundError):
        return HiddenRepoError(f"The {kind} {repo} is private, or does not exist. To read a private one, {log_in}.")
    return refusal(error, f"give the {kind} {repo}")


def snapshot(repo: str, revision: str | None = None, kind: str = "model", own: bool = False) -> Snapshot:
    client = api(write_token() if own else read_token())
    try:
        info = call(lambda: client.repo_info(repo, revision=revision, repo_type=kind, files_metadata=True))
    except HfHubHTTPError as error:
        raise _explained(error, repo, kind, revision or "main") from None
    listed = getattr(info, "siblings", None) or []
    files = {f.rfilename: Entry(f.size or 0, f.lfs.sha256 if f.lfs else f.blob_id) for f in listed}
    return Snapshot(Address(repo, kind, str(info.sha), own), files, bool(info.private), bool(getattr(info, "gated", 0)))


def input_snapshot(repo: str, revision: str | None, kind: str) -> Snapshot:
    """Like `snapshot`, for a repo that a user named: a wrong revision lists those that exist."""
    try:
        found = snapshot(repo, revision, kind)
    except NoRevisionError as error:
        try:
            refs = call(lambda: api(read_token()).list_repo_refs(repo, repo_type=kind))
        except HfHubHTTPError:
            raise error from None
        names = listing(ref.name for ref in [*refs.branches, *refs.tags])
        raise NoRevisionError(f"{error} Use a commit, or one of: {names}.") from None
    found.check_access()
    return found
