"""A Hub repo at one commit. Every read names that commit, so neither a cache nor a later push can change it."""

from dataclasses import dataclass, field
from pathlib import Path

from huggingface_hub.errors import HfHubHTTPError
from huggingface_hub.hf_api import RepoSibling

from hubtok.errors import listing
from hubtok.hub.access import NoRepoError, NoRevisionError, explained
from hubtok.hub.address import LISTING_TIMEOUT_FACTOR, Address
from hubtok.hub.client import api, call, read_token, write_token
from hubtok.hub.hashes import Digest, Entry
from hubtok.progress import announce_warning

__all__ = ["Address", "Digest", "Entry", "NoRepoError", "NoRevisionError", "Snapshot", "input_snapshot", "snapshot"]

# The `siblings` in a large repo's info are cut short, with no sign of it. The Hub promises no size up to which they
# are whole, so they are trusted only below a number that is far under the cuts that have been seen.
TRUSTED_SIBLINGS = 1000
_UNLISTED = Entry(0, None)  # the Hub is asked for such a file all the same, and says that it has none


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

    def download(self, name: str) -> bytes:
        """Like `read`, through the Hub client's cache wherever a listed hash can vouch for what that holds."""
        entry = self.files.get(name, _UNLISTED)
        if entry.has_hash:
            for refresh in (False, True):
                data = self._through_cache(name, refresh)
                if data is not None and entry.matches(data):
                    return data
        return self.read(name)

    def _through_cache(self, name: str, refresh: bool) -> bytes | None:
        """What the client gives for a file, unchecked. None if it fails, since `read` then mends or explains that."""
        address = self.address
        client = api(address.token())

        def download() -> str:
            return client.hf_hub_download(
                address.repo, name, repo_type=address.kind, revision=self.commit, force_download=refresh
            )

        try:
            return Path(call(download)).read_bytes()
        except (OSError, ValueError):  # the client's errors for a refusal, a wrong size and missing headers
            return None

    def check_access(self) -> None:
        """Find out now whether the files can be read: a gated repo lists them to all."""
        address = self.address
        if self.gated:
            address.ask(lambda: api(address.token()).auth_check(address.repo, repo_type=address.kind))


def _entry(sibling: RepoSibling) -> Entry:
    if sibling.lfs:
        return Entry(sibling.lfs.size, sibling.lfs.sha256, lfs=True)
    return Entry(sibling.size or 0, sibling.blob_id)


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
    found.check_access()
    return found
