"""Carry out a plan. Each attempt starts from the repo as it then is, so a retry or a lost race is no special case."""

import regex
from huggingface_hub.errors import HfHubHTTPError

from hubtok.artifact.folder import Artifact
from hubtok.artifact.store import Edits, Store
from hubtok.artifact.undisclosed import stored_sources
from hubtok.errors import RefusedError, bullets
from hubtok.hub.client import call
from hubtok.hub.guard import Transient, refusal
from hubtok.hub.snapshot import Snapshot
from hubtok.publishing.commit import LostRace, NoPullRequestsError, PullRequest, PullRequests, send_commit
from hubtok.publishing.current import Outcome, current_manifest
from hubtok.publishing.gate import pass_gate
from hubtok.publishing.plan import CommitPlan, plan_commit
from hubtok.publishing.target import Head, Target
from hubtok.secrets import holds_known_token
from hubtok.tokenizer.consumer import Consumer
from hubtok.version import MANIFEST

_ATTEMPTS = 6  # one more than a plain request gets, since losing a race uses one
_WORD = regex.compile(r"\p{L}[\p{L}\p{M}]|\d{4}")
_ESCAPE = regex.compile(r"\\[pPN]\{[^}]*\}|\\[xuU][0-9a-fA-F]+|\\.")


def propose(target: Target, base: Snapshot, plan: CommitPlan, fingerprint: str) -> Outcome:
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


def _description(plan: CommitPlan, base: Snapshot) -> str:
    lines = "".join(f"    {line}\n" for line in plan.breaks)
    return f"Merging this breaks models trained on the files of commit {base.commit[:7]}:\n\n{lines}"


def _reuse(target: Target, request: PullRequest, base: Snapshot, plan: CommitPlan, fingerprint: str) -> str | None:
    """Bring an open pull request up to date, and return its commit. None if that cannot be done safely."""
    proposed = Store.of_snapshot(request.files)
    if request.has_others_commits:  # such as retrained weights, which another vocabulary would break
        return request.files.commit if current_manifest(proposed, fingerprint) else None
    edits = _undoing(request.files, base) | plan.edits
    edits = {name: edits[name] for name in proposed.changes(edits)}
    if edits.keys() <= {MANIFEST}:
        return request.files.commit
    requests = PullRequests(target)
    description = _description(plan, base)
    if not requests.describe(request.number, description):
        return None
    return send_commit(target, request.files, edits, request.ref, requests.title, description).commit


def _undoing(proposed: Snapshot, base: Snapshot) -> Edits:
    """The edits that take a pull request's files back to those of the branch."""
    edits: Edits = dict.fromkeys(proposed.files.keys() - base.files.keys())
    return edits | {name: base.read(name) for name, entry in base.files.items() if proposed.files.get(name) != entry}


def publish_artifact(target: Target, artifact: Artifact, consumer: Consumer, dry_run: bool = False) -> Outcome:
    """Put the artifact into the target repo in one commit, or in a pull request, as the id gate allows."""
    for name, data in artifact.files.items():
        if holds_known_token(data):
            raise RefusedError(f"{name} holds your Hub token. Take it out of the recipe or the data, and build again.")
    try:
        return call(_Publication(target, artifact, consumer, dry_run).attempt, _ATTEMPTS)
    except HfHubHTTPError as error:
        raise refusal(error, f"commit to {target.repo}") from None


class _Publication:
    def __init__(self, target: Target, artifact: Artifact, consumer: Consumer, dry_run: bool) -> None:
        self.target = target
        self.artifact = artifact
        self.consumer = consumer
        self.dry_run = dry_run
        self.plans: dict[str, CommitPlan] = {}  # by the commit that they start from
        self.sent: Outcome | None = None  # of an earlier attempt, whose commit may have landed unanswered

    def attempt(self) -> Outcome:
        target = self.target
        base, on_branch = self._head()
        repo = Store.of_snapshot(base) if base else Store.of(target.repo, {})
        plan = self._plan(repo, base.commit if base else "")
        if tagged := target.tagged():
            self._check_tag(tagged)
        notices = self._notices(plan, repo)
        is_public = not base.private if base else target.settings.private is False
        if is_public and plan.edits:
            self._warn_of_words_in_rules()
        if self.dry_run or base is None:
            return Outcome("dry-run", target.url, base.commit if base else None, repo.changes(plan.edits), notices)

        if not on_branch:
            target.create_branch(base.commit)
        if plan.breaks and target.on_id_change == "pull-request":
            proposal = self._propose(base, plan)
            return proposal._replace(notices=notices + proposal.notices)

        outcome = Outcome("published", target.url, base.commit, repo.changes(plan.edits), notices)
        if plan.edits:
            outcome = self._commit(base, plan, outcome)
        elif self.sent:
            outcome = self.sent._replace(commit=base.commit)
        elif on_branch:
            outcome = outcome._replace(status="up-to-date")
        if not tagged:
            target.create_tag(str(outcome.commit))
        return outcome._replace(notices=outcome.notices + PullRequests(target).withdraw(str(outcome.commit)))

    def _head(self) -> Head:
        """What the commit goes on top of. Unless this is a dry run, a missing repo is created."""
        head = self.target.head()
        if head.files or self.dry_run:
            return head
        self.target.create()
        head = self.target.head()
        if head.files is None:
            raise Transient("a repo that was created and cannot be seen")
        return head

    def _plan(self, repo: Store, commit: str) -> CommitPlan:
        if commit not in self.plans:
            self.plans[commit] = plan_commit(repo, self.artifact, self.consumer)
        return self.plans[commit]

    def _check_tag(self, tagged: Snapshot) -> None:
        """A tag names the tokenizer. It may point to another card, or to another release's spelling of the files."""
        try:
            same = pass_gate(Store.of_snapshot(tagged), self.artifact, self.consumer).already_there
        except RefusedError:
            same = False
        if not same:
            raise self.target.tag_clash(tagged)

    def _notices(self, plan: CommitPlan, repo: Store) -> tuple[str, ...]:
        """What to tell of the plan. Raises `RefusedError` if it breaks a model and that is not allowed."""
        target = self.target
        if not plan.breaks:
            return plan.notices
        if target.on_id_change == "refuse":
            raise RefusedError(
                f"A model trained on {target.repo} would not survive this publish:{bullets(plan.breaks)}\n"
                "Publish under a new `repo`, set `publish.on_id_change: pull-request`, or pass --allow-id-change."
                + self._upgrade_advice(repo)
            )
        waiting = "wait in a pull request" + ", untagged" * bool(target.settings.tag)
        route = "are allowed" if target.on_id_change == "allow" else waiting
        return *plan.notices, f"These changes break models trained on {target.repo} and {route}:{bullets(plan.breaks)}"

    def _upgrade_advice(self, repo: Store) -> str:
        """Where to look if another version built the repo, since a default may then have changed."""
        earlier = repo.readable_manifest
        version = self.artifact.manifest.hubtok
        if earlier is None or earlier.hubtok == version:
            return ""
        return (
            f"\nThe repo was built by hubtok {earlier.hubtok}, and these files by {version}. "
            "hubtok's CHANGELOG.md gives the keys that keep the published ids."
        )

    def _warn_of_words_in_rules(self) -> None:
        """Say that the cleaning rules become public, if they spell out a word, which may be a person's name."""
        recipe = self.artifact.manifest.recipe
        sections = [owner.get("clean", {}) for owner in (recipe, *stored_sources(recipe))]
        for key in ("replace", "remove"):
            if any(_WORD.search(_ESCAPE.sub(" ", rule)) for section in sections for rule in section.get(key, [])):
                self.target.reporter.warn(
                    f"The rules of `clean.{key}` are published with the tokenizer, and {self.target.repo} is public. "
                    "List anything private, such as a name, in `private_words` and not in a rule."
                )

    def _propose(self, base: Snapshot, plan: CommitPlan) -> Outcome:
        try:
            return propose(self.target, base, plan, self.artifact.manifest.fingerprint)
        except NoPullRequestsError as error:
            raise RefusedError(
                f"These changes break models trained on {self.target.repo}, so they need a pull request:"
                f"{bullets(plan.breaks)}\n{error} Or publish under a new `repo`, or pass --allow-id-change."
            ) from None

    def _commit(self, base: Snapshot, plan: CommitPlan, outcome: Outcome) -> Outcome:
        manifest = self.artifact.manifest
        title = f"Publish {manifest.kind} with hubtok {manifest.hubtok} ({manifest.fingerprint[:12]})"
        self.sent = outcome
        try:
            landed = send_commit(self.target, base, plan.edits, self.target.settings.branch, title)
        except LostRace:
            self.sent = None
            raise
        return outcome._replace(commit=landed.commit)
