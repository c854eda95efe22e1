"""The id gate: what putting an artifact on top of a commit would do to the models that depend on that commit."""

from functools import cache
from typing import Any

from hubtok.artifact.consumer import Consumer, LoadError
from hubtok.artifact.folder import Artifact
from hubtok.artifact.manifest import Manifest, NewerFormatError
from hubtok.artifact.store import LOADED_FILES, OVERRIDING_FILES, TOKENIZER_FILES, VOCABULARY_FILES, Store
from hubtok.errors import InputError, RefusedError, listing
from hubtok.hub.commit import Gate, Outcome, Verdict
from hubtok.hub.snapshot import Snapshot
from hubtok.hub.target import Head, Target
from hubtok.kinds import KINDS
from hubtok.kinds.base import Kind
from hubtok.kinds.compare import published_difference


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


def _stale(old: Store, new: Store, differs: bool) -> set[str]:
    """What an earlier publish wrote and nobody has changed since, and tokenizer files that contradict the new ones."""
    manifest = published_manifest(old)
    ours = {name for name in manifest.files if old.holds(name, manifest)} if manifest else set()
    if not new.has_tokenizer:
        return ours - new.names - {*TOKENIZER_FILES}
    return (ours | {*OVERRIDING_FILES, *(VOCABULARY_FILES if differs else ())}) & old.names - new.names


def _chat_templates(old: Store, new: Store) -> dict[str, bytes]:
    """Those inside the config that is about to be replaced move to files of their own, which transformers reads."""
    try:
        given = old.json("tokenizer_config.json").get("chat_template") if "tokenizer_config.json" in new.names else None
    except InputError:
        return {}
    named = {item["name"]: item["template"] for item in given} if isinstance(given, list) else given
    files = {
        "chat_template.jinja" if name == "default" else f"additional_chat_templates/{name}.jinja": template.encode()
        for name, template in (named if isinstance(named, dict) else {"default": named}).items()
        if template
    }
    return {name: data for name, data in files.items() if name not in old.names}


def _check_result(kind: Kind, old: Store, new: Store, stale: set[str], consumer: Consumer) -> None:
    """Load the repo as it will be. Some values of `model_type` in a config.json make transformers swap the splitter."""
    staying = old.subset(name for name in LOADED_FILES if name not in stale | new.names) if new.has_tokenizer else {}
    if not staying:
        return
    try:
        result = Store.of(old.name, staying | new.subset(new.names))
        changes = list(sum(kind.stored.diff(new, result, consumer) or (), ()))
    except LoadError as error:
        changes = [str(error)]
    if changes:
        raise RefusedError(
            f"Beside the {listing(staying)} of {old.name}, the tokenizer would not load as it was built:"
            + "".join(f"\n  - {line}" for line in changes)
            + "\nPublish it to a repo of its own, or correct or remove that file."
        )


def id_gate(artifact: Artifact, consumer: Consumer) -> Gate:
    manifest, new = artifact.manifest, Store.of(str(artifact.folder), artifact.files)
    kind, snapshots = KINDS[manifest.kind], dict[str, Snapshot]()

    @cache
    def judge(commit: str) -> Verdict:
        old = Store.of_snapshot(snapshots[commit])
        earlier = published_manifest(old)
        if earlier and earlier.files == manifest.files and is_current(old, manifest.fingerprint):
            return Verdict(current=True)
        breaks, notices = published_difference(kind, old, new, consumer)
        if earlier and (other := KINDS.get(earlier.kind)) and other.package != kind.package and not breaks:
            breaks = (f"the repo holds a {earlier.kind}, whose card and record this {manifest.kind} replaces",)
        stale = _stale(old, new, differs=bool(breaks or notices))
        _check_result(kind, old, new, stale, consumer)
        return Verdict(
            False, breaks, notices, (*dict.fromkeys(sorted(stale)).items(), *_chat_templates(old, new).items())
        )

    def gate(snapshot: Snapshot) -> Verdict:
        snapshots[snapshot.commit] = snapshot
        return judge(snapshot.commit)

    return gate
