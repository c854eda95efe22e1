"""The plan of a commit: what a repo holds and what was built go in, and the edits and the verdict come out.

Planning sends nothing and changes nothing, so a repo made of files in memory is planned like one on the Hub.
"""

from typing import NamedTuple

from hubtok.artifact.folder import Artifact
from hubtok.artifact.manifest import Manifest, digest
from hubtok.artifact.store import Edits, Store
from hubtok.hub.readme import README, MergedReadme, merged_readme
from hubtok.publishing.gate import pass_gate
from hubtok.publishing.shared_files import written_settings
from hubtok.recipe.schema import essence
from hubtok.tokenizer.consumer import Consumer
from hubtok.version import MANIFEST


class CommitPlan(NamedTuple):
    """One commit, and what it does to the models that depend on the repo."""

    edits: Edits  # only the files that change
    breaks: tuple[str, ...] = ()  # why a model trained on the repo would not survive
    notices: tuple[str, ...] = ()


def plan_commit(repo: Store, artifact: Artifact, consumer: Consumer) -> CommitPlan:
    """Plan the commit that puts `artifact` into `repo`, whose name is its Hub id."""
    verdict = pass_gate(repo, artifact, consumer)
    edits = artifact.files | verdict.edits
    notices = verdict.difference.notices

    manifest = artifact.manifest
    if _gives_the_same(repo.readable_manifest, artifact) and repo.is_as_recorded(README):
        del edits[README], edits[MANIFEST]
    else:
        readme = _merged_card(repo, artifact)
        edits[README] = readme.data
        notices += readme.notices
        if readme.shared_metadata:
            edits[MANIFEST] = manifest.model_copy(update={"shared_metadata": readme.shared_metadata}).encode()

    changed = repo.changes(edits)
    return CommitPlan({name: edits[name] for name in changed}, verdict.difference.breaks, notices)


def _gives_the_same(earlier: Manifest | None, artifact: Artifact) -> bool:
    """Whether the two builds differ only in what made them, which no consumer is the better for."""
    if earlier is None:
        return False
    manifest = artifact.manifest
    old, new = (f"with hubtok {one.hubtok}.".encode() for one in (earlier, manifest))
    files = manifest.files | {README: digest(README, artifact.files[README].replace(new, old)).sha256}
    is_same = (earlier.files, earlier.settings, earlier.cleaning) == (files, manifest.settings, manifest.cleaning)
    return is_same and (earlier.inputs, essence(earlier.recipe)) == (manifest.inputs, essence(manifest.recipe))


def _merged_card(repo: Store, artifact: Artifact) -> MergedReadme:
    earlier = repo.readable_manifest
    return merged_readme(
        published=repo.read(README) if README in repo.names else None,
        built=artifact.files[README],
        repo=repo.name,
        set_before=written_settings(repo).get(README),
        shared_before=earlier.shared_metadata if earlier else {},
    )
