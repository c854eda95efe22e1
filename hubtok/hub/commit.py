"""The one commit. Each attempt starts from the repo as it then is, so a retry or a lost race is no special case."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from huggingface_hub import CommitOperationAdd, CommitOperationDelete
from huggingface_hub.errors import HfHubHTTPError

from hubtok.errors import InputError, OutsideError, RefusedError
from hubtok.hub.client import Transient, api, call, refusal, write_token
from hubtok.hub.readme import README, merged_readme
from hubtok.hub.secrets import known_secrets
from hubtok.hub.snapshot import Digest, Snapshot
from hubtok.hub.target import Target

Status = Literal["published", "up-to-date", "pull-request", "dry-run"]
_ATTEMPTS = 6  # one more than a plain request gets, since losing a race uses one


class Verdict(NamedTuple):
    """What the id gate makes of putting the new files on top of a commit."""

    current: bool = False  # the commit holds this very artifact already
    breaks: tuple[str, ...] = ()  # why a model trained on it would not survive
    notices: tuple[str, ...] = ()
    extra: tuple[tuple[str, bytes | None], ...] = ()  # other files to write, or with None to delete


Gate = Callable[[Snapshot], Verdict]


class Outcome(NamedTuple):
    status: Status
    url: str
    commit: str | None
    changes: dict[str, str]  # by file: "add", "change" or "delete"
    notices: tuple[str, ...] = ()


@dataclass
class Commit:
    target: Target
    files: dict[str, bytes]
    title: str
    gate: Gate
    dry_run: bool = False
    _sent: Outcome | None = field(default=None, init=False)  # the last one that may have landed

    def make(self) -> Outcome:
        for name, data in self.files.items():
            if any(secret.encode() in data for secret in known_secrets()):
                raise RefusedError(
                    f"{name} holds your Hub token. Take it out of the recipe or the data, and build again."
                )
        try:
            return call(self._attempt, _ATTEMPTS)
        except HfHubHTTPError as error:
            raise refusal(error, f"commit to {self.target.repo}") from None

    def _edits(self, base: Snapshot | None, verdict: Verdict) -> dict[str, bytes | None]:
        published = base.read(README) if base and README in base.files else None
        files = self.files | {README: merged_readme(published, self.files[README], self.target.repo)}
        differing = {name: data for name, data in files.items() if not base or not base.holds(name, Digest.of(data))}
        return {} if verdict.current else {**dict(verdict.extra), **differing}

    def _attempt(self) -> Outcome:
        target = self.target
        base, on_branch = target.head()
        if base is None and not self.dry_run:
            target.create()
            if (base := target.head().files) is None:
                raise Transient("a repo that was created and cannot be seen")
            on_branch = target.settings.branch == "main"
        verdict = self.gate(base) if base else Verdict()
        edits, tagged = self._edits(base, verdict), target.tagged()
        if tagged and (edits or not self.gate(tagged).current):
            raise target.tag_clash(tagged)
        proposing = bool(verdict.breaks) and self.target.on_id_change == "pull-request"
        notices = self._notices(verdict, proposing)
        if self.dry_run or base is None:
            return Outcome("dry-run", target.url, base.commit if base else None, _changes(base, edits), notices)
        if not on_branch:
            target.create_branch(base.commit)
        if proposing:
            return self._propose(base, edits, verdict, notices)
        outcome = Outcome("published", target.url, base.commit, _changes(base, edits), notices)
        if edits:
            outcome = self._send(base, edits, outcome, target.settings.branch, self.title)
        else:
            outcome = (self._sent or outcome._replace(status="up-to-date" if on_branch else "published"))._replace(
                commit=base.commit
            )
        if not tagged:
            target.create_tag(str(outcome.commit))
        return outcome

    def _notices(self, verdict: Verdict, proposing: bool) -> tuple[str, ...]:
        if not verdict.breaks:
            return verdict.notices
        difference = "".join(f"\n  - {line}" for line in verdict.breaks)
        if self.target.on_id_change == "refuse":
            raise RefusedError(
                f"A model trained on {self.target.repo} would not survive this publish:{difference}\n"
                "Publish under a new `repo`, set `publish.on_id_change: pull-request`, or pass --allow-id-change."
            )
        route = "wait in a pull request" + ", untagged" * bool(self.target.settings.tag) if proposing else "are allowed"
        return (*verdict.notices, f"These changes break models trained on {self.target.repo} and {route}:{difference}")

    def _propose(
        self, base: Snapshot, edits: dict[str, bytes | None], verdict: Verdict, notices: tuple[str, ...]
    ) -> Outcome:
        target = self.target
        outcome = Outcome("pull-request", "", None, _changes(base, edits), notices)
        number = target.pull_request()
        proposed = target.at(f"refs/pr/{number}") if number else None
        if number is None or proposed is None:
            description = "Merging this breaks models trained on the current files:\n\n" + "".join(
                f"    {line}\n" for line in verdict.breaks
            )
            return self._send(base, edits, outcome, target.settings.branch, target.pull_request_title, description)
        outcome = outcome._replace(url=target.pull_request_url(number), commit=proposed.commit)
        edits = self._edits(proposed, self.gate(proposed))
        return (
            self._send(proposed, edits, outcome, f"refs/pr/{number}", target.pull_request_title) if edits else outcome
        )

    def _send(
        self,
        parent: Snapshot,
        edits: dict[str, bytes | None],
        outcome: Outcome,
        ref: str,
        title: str,
        proposal: str = "",
    ) -> Outcome:
        """Commit on `ref`, or with a `proposal` open a pull request against it; then confirm the files."""
        operations = [  # made anew for each attempt: a used one skips the upload
            CommitOperationDelete(name, is_folder=False) if data is None else CommitOperationAdd(name, data)
            for name, data in edits.items()
        ]
        self._sent = outcome
        try:
            info = api(write_token()).create_commit(
                self.target.repo,
                operations,
                commit_message=title,
                commit_description=proposal,
                revision=ref,
                parent_commit=parent.commit,
                create_pr=bool(proposal),
            )
        except HfHubHTTPError as error:
            if error.response.status_code in (409, 412):
                self._sent = None
                raise Transient("another commit that came first") from error
            raise
        except ValueError as error:
            if "Invalid metadata" not in str(error):
                raise
            raise InputError(f"{error}\nCorrect it in the published {README}, or under `card` in the recipe.") from None
        if (landed := self.target.at(info.oid)) is None:
            raise Transient("a commit that was accepted and cannot be seen")
        for name, data in edits.items():
            if name in landed.files if data is None else not landed.holds(name, Digest.of(data)):
                raise OutsideError(
                    f"Commit {info.oid[:7]} landed, but its {name} is not what was sent. "
                    f"Check that the .gitignore of {self.target.repo} does not name it, and publish again."
                )
        return outcome._replace(commit=info.oid, url=info.pr_url or outcome.url)


def _changes(base: Snapshot | None, edits: dict[str, bytes | None]) -> dict[str, str]:
    present = base.files if base else {}
    return {name: "delete" if edits[name] is None else "change" if name in present else "add" for name in sorted(edits)}
