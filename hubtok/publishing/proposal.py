"""Keep one pull request open for a change of ids, with a true description and on top of the branch's head."""

from hubtok.artifact.store import Edits, Store
from hubtok.hub.commit import send_commit
from hubtok.hub.pull_requests import PullRequest, PullRequests
from hubtok.hub.snapshot import Snapshot
from hubtok.hub.target import Target
from hubtok.publishing.current import current_manifest
from hubtok.publishing.outcome import Outcome
from hubtok.publishing.plan import Plan


def propose(target: Target, base: Snapshot, plan: Plan, fingerprint: str) -> Outcome:
    """Put the plan into a pull request against `base`, and close hubtok's other ones.

    The open one is reused if the branch has not moved since it was opened. Otherwise merging it could conflict with
    the newer commits or undo them, so a new one takes its place.
    """
    requests = PullRequests(target)
    description = _description(plan, base)
    earlier = requests.latest_on(base)
    commit = _reuse(target, earlier, base, plan, fingerprint) if earlier else None
    if earlier and commit:
        url = earlier.url
    else:
        commit, url = send_commit(
            target, base, plan.edits, target.settings.branch, requests.title, description, pull_request=True
        )
    notices = requests.close_all(f"Replaced by {url}.", but=url)
    return Outcome("pull-request", url, commit, Store.of_snapshot(base).changes(plan.edits), notices)


def _description(plan: Plan, base: Snapshot) -> str:
    lines = "".join(f"    {line}\n" for line in plan.breaks)
    return f"Merging this breaks models trained on the files of commit {base.commit[:7]}:\n\n{lines}"


def _reuse(target: Target, request: PullRequest, base: Snapshot, plan: Plan, fingerprint: str) -> str | None:
    """Bring an open pull request up to date, and return its commit. None if that cannot be done safely."""
    proposed = Store.of_snapshot(request.files)
    if request.has_others_commits:  # such as retrained weights, which another vocabulary would break
        return request.files.commit if current_manifest(proposed, fingerprint) else None
    edits = _undoing(request.files, base) | plan.edits
    edits = {name: edits[name] for name in proposed.changes(edits)}
    if not edits:
        return request.files.commit
    requests = PullRequests(target)
    description = _description(plan, base)
    if not requests.describe(request.number, description):
        return None
    return send_commit(target, request.files, edits, request.ref, requests.title, description).commit


def _undoing(proposed: Snapshot, base: Snapshot) -> Edits:
    """The edits that take a pull request's files back to those of the branch."""
    edits: Edits = dict.fromkeys(proposed.files.keys() - base.files.keys())
    for name, entry in base.files.items():
        if proposed.files.get(name) != entry:
            edits[name] = base.read(name)
    return edits
