"""Find that a repo or its pull request is up to date, and copy its files into the built folder."""

from pathlib import Path
from typing import Literal, NamedTuple

from hubtok.artifact.card import CARD_FILES
from hubtok.artifact.cleaning import without_rules
from hubtok.artifact.folder import check_replaceable, staged, write_files
from hubtok.artifact.manifest import Manifest, json_bytes
from hubtok.artifact.store import CONFIG_FILES, OVERRIDING_FILES, TOKENIZER_CONFIG, VOCABULARY_FILES, Store
from hubtok.errors import HubtokError
from hubtok.hub.readme import README, Readme
from hubtok.hub.snapshot import Snapshot
from hubtok.progress import Reporter
from hubtok.publishing.commit import NoPullRequestsError, PullRequests
from hubtok.publishing.shared_files import holds_settings, published_settings
from hubtok.publishing.target import Head, Target
from hubtok.recipe.document import to_yaml
from hubtok.tokenizer.compare_cleaning import StoredRules, cleaning_changes
from hubtok.version import MANIFEST


class Outcome(NamedTuple):
    status: Literal["published", "up-to-date", "pull-request", "dry-run"]
    url: str
    commit: str | None
    changes: dict[str, str]  # by file: "add", "change" or "delete"
    notices: tuple[str, ...] = ()


class Current(NamedTuple):
    """A commit that holds the build already, on the branch or in a pull request."""

    outcome: Outcome
    store: Store
    manifest: Manifest


def _is_intact(store: Store, manifest: Manifest, name: str) -> bool:
    """Whether a file is as hubtok wrote it, or is a config to which a person has only added."""
    if store.holds(name, manifest):
        return True
    is_config = name in CONFIG_FILES and name in manifest.settings
    return is_config and holds_settings(published_settings(store, name), manifest.settings[name])


def _may_be_overridden(store: Store, manifest: Manifest) -> bool:
    """Whether the repo has files that can change the tokenizer's ids. Only loading it tells whether they do."""
    is_tokenizer = not manifest.files.keys().isdisjoint(VOCABULARY_FILES)
    return is_tokenizer and not store.names.isdisjoint(OVERRIDING_FILES)


def current_manifest(store: Store, fingerprint: str) -> Manifest | None:
    """The store's manifest, if it has this fingerprint and its files are intact. This reads only small files."""
    manifest = store.readable_manifest
    if manifest is None or manifest.fingerprint != fingerprint or _may_be_overridden(store, manifest):
        return None
    return manifest if all(_is_intact(store, manifest, name) for name in manifest.files) else None


def _tags_same_files(tagged: Snapshot, manifest: Manifest) -> bool:
    """Whether the tag has the tokenizer's files and its cleaning rules. The card and the version may differ."""
    store = Store.of_snapshot(tagged)
    if store.readable_manifest is None or cleaning_changes(StoredRules.of(store), StoredRules.built(manifest)).breaks:
        return False
    names = manifest.files.keys() - set(CARD_FILES)
    if TOKENIZER_CONFIG in manifest.settings:  # an earlier release did not copy the rules into it
        published = without_rules(published_settings(store, TOKENIZER_CONFIG))
        if not holds_settings(published, without_rules(manifest.settings[TOKENIZER_CONFIG])):
            return False
        names.discard(TOKENIZER_CONFIG)
    return all(_is_intact(store, manifest, name) for name in sorted(names))


def find_current(target: Target, head: Head, fingerprint: str, dry_run: bool) -> Current | None:
    """The commit that holds this fingerprint's build, or None if it takes a build to tell.

    On the way it makes a missing tag, and closes a pull request that the branch has no more need of.
    """
    if head.files is None or not head.on_branch:
        return None
    tagged = target.tagged()
    may_propose = target.on_id_change == "pull-request" and not dry_run
    store = Store.of_snapshot(head.files)
    manifest = current_manifest(store, fingerprint)
    if manifest is None:
        return _current_proposal(target, head.files, fingerprint) if may_propose and not tagged else None
    if tagged and tagged.commit != head.files.commit and not _tags_same_files(tagged, manifest):
        return None
    if not tagged and not dry_run:
        target.create_tag(head.files.commit)
    notices = PullRequests(target).withdraw(head.files.commit) if may_propose else ()
    return Current(Outcome("up-to-date", target.url, head.files.commit, {}, notices), store, manifest)


def _current_proposal(target: Target, base: Snapshot, fingerprint: str) -> Current | None:
    requests = PullRequests(target)
    try:
        proposal = requests.latest_on(base)
    except NoPullRequestsError:  # only the gate can tell whether one is needed
        return None
    if proposal is None:
        return None
    store = Store.of_snapshot(proposal.files)
    manifest = current_manifest(store, fingerprint)
    if manifest is None:
        return None
    return Current(Outcome("pull-request", proposal.url, proposal.files.commit, {}), store, manifest)


def _built_files(current: Current) -> dict[str, bytes]:
    """The files as the build wrote them: downloaded, less what people have added to the configs and the README."""
    store = current.store
    manifest = current.manifest.model_copy(update={"shared_metadata": {}})
    files = {MANIFEST: manifest.encode()}
    for name in manifest.files:
        if name == README:
            section = Readme.parse(store.read(README)).section
            files[name] = Readme(to_yaml(manifest.settings[README]), "\n", section, "\n").encode()
        elif store.is_as_recorded(name):
            files[name] = store.read(name)
        else:
            files[name] = json_bytes(manifest.settings[name])
    return files


def fetch_build(current: Current, folder: Path, reporter: Reporter) -> None:
    """Put the published build into `folder`, unless it is there. If the folder cannot be replaced, only warn."""
    local = Store.of_folder(str(folder), folder).readable_manifest if folder.is_dir() else None
    if local and (local.fingerprint, local.files) == (current.manifest.fingerprint, current.manifest.files):
        return
    files = _built_files(current)
    try:
        check_replaceable(folder)
        with staged(folder) as staging:
            write_files(staging, files)
    except HubtokError as error:
        reporter.warn(f"The published files are not copied to {folder}. {error}")
    else:
        reporter.done("Fetched", str(folder))
