"""Whether a repo holds an artifact already."""

from typing import Any

from hubtok.artifact.manifest import Manifest, NewerFormatError
from hubtok.artifact.store import OVERRIDING_FILES, VOCABULARY_FILES, Store
from hubtok.errors import InputError
from hubtok.hub.commit import Outcome
from hubtok.hub.snapshot import Snapshot
from hubtok.hub.target import Head, Target


def published_manifest(store: Store | None) -> Manifest | None:
    """A damaged one is as good as none: publishing replaces it."""
    try:
        return store.manifest if store else None
    except NewerFormatError:
        raise
    except InputError:
        return None


def is_current(store: Store | None, fingerprint: str) -> bool:
    """Whether the store holds, intact, what this fingerprint builds. For a repo, this reads two small files."""
    manifest = published_manifest(store)
    if not store or not manifest or manifest.fingerprint != fingerprint:
        return False
    overridden = not store.names.isdisjoint(OVERRIDING_FILES) and not manifest.files.keys().isdisjoint(VOCABULARY_FILES)
    return not overridden and all(store.holds(name, manifest) for name in manifest.files)


def up_to_date(
    target: Target, head: Head, fingerprint: str, dry_run: bool, force: bool
) -> tuple[Outcome, dict[str, Any]] | None:
    """The outcome and measurements if there is nothing to build. Also finds a tag clash before any work is done."""

    def current(snapshot: Snapshot | None) -> Manifest | None:
        store = Store.of_snapshot(snapshot) if snapshot else None
        return published_manifest(store) if is_current(store, fingerprint) else None

    if (tagged := target.tagged()) and not current(tagged):
        raise target.tag_clash(tagged)
    if force or not head.files or not head.on_branch:
        return None
    if manifest := current(head.files):
        if not tagged and not dry_run:
            target.create_tag(head.files.commit)
        return Outcome("up-to-date", target.url, head.files.commit, {}), manifest.measurements
    number = target.pull_request() if target.on_id_change == "pull-request" and not dry_run else None
    if number and (proposed := target.at(f"refs/pr/{number}")) and (manifest := current(proposed)):
        return Outcome("pull-request", target.pull_request_url(number), proposed.commit, {}), manifest.measurements
    return None
