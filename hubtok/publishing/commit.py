"""Write to the repo: one commit on a known parent, or a pull request."""

from collections.abc import Mapping
from itertools import takewhile
from typing import NamedTuple

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, DiscussionComment, HfApi, constants
from huggingface_hub.errors import HfHubHTTPError

from hubtok.errors import InputError, OutsideError
from hubtok.hub.client import api, write_token
from hubtok.hub.guard import Transient, refusal, transferring
from hubtok.hub.readme import README
from hubtok.hub.snapshot import Digest, Snapshot
from hubtok.publishing.target import Target
from hubtok.secrets import without_login

_UNAVAILABLE = (401, 403, 404, 405)


class LostRace(Transient):
    """Another commit came first, so this one did not land."""


class Landed(NamedTuple):
    commit: str
    url: str  # of the pull request, if the commit opened one


def send_commit(
    target: Target,
    parent: Snapshot,
    edits: Mapping[str, bytes | None],
    ref: str,
    title: str,
    description: str = "",
    pull_request: bool = False,
) -> Landed:
    """Commit `edits` on `ref`, or open a pull request against it. A file whose edit is None is deleted.

    This makes one attempt. It is for use inside `call`, by a function that reads the repo's head anew each time.
    """
    # A used operation skips its upload, so they are made anew for each attempt.
    operations = [
        CommitOperationDelete(name, is_folder=False) if data is None else CommitOperationAdd(name, data)
        for name, data in edits.items()
    ]
    try:
        with transferring():
            info = api(write_token()).create_commit(
                target.repo,
                operations,
                commit_message=title,
                commit_description=description,
                revision=ref,
                parent_commit=parent.commit,
                create_pr=pull_request,
            )
    except HfHubHTTPError as error:
        if error.response.status_code in (409, 412):
            raise LostRace("another commit that came first") from error
        raise
    except ValueError as error:
        if "Invalid metadata" not in str(error):
            raise
        raise InputError(f"{error}\nCorrect it in the published {README}, or under `card` in the recipe.") from None
    _confirm(target, info.oid, edits)
    return Landed(info.oid, without_login(info.pr_url or target.url))


def _confirm(target: Target, commit: str, edits: Mapping[str, bytes | None]) -> None:
    """Check that the commit holds what was sent. The client silently leaves out a file that .gitignore names."""
    landed = target.at(commit)
    if landed is None:
        raise Transient("a commit that was accepted and cannot be seen")
    for name, data in edits.items():
        as_sent = name not in landed.files if data is None else landed.holds(name, Digest.of(data))
        if not as_sent:
            raise OutsideError(
                f"Commit {commit[:7]} landed, but its {name} is not what was sent. "
                f"Check that the .gitignore of {target.repo} does not name it, and publish again."
            )


class NoPullRequestsError(OutsideError):
    """The repo or the server takes no pull requests."""


class PullRequest(NamedTuple):
    number: int
    url: str
    files: Snapshot
    has_others_commits: bool

    @property
    def ref(self) -> str:
        return f"refs/pr/{self.number}"


class PullRequests:
    """hubtok knows its own pull requests by their title and their author."""

    def __init__(self, target: Target) -> None:
        self._target = target
        self.title = f"Change the token ids on {target.settings.branch} (hubtok)"

    def latest_on(self, base: Snapshot) -> PullRequest | None:
        """The newest open one, if it sits on top of `base`. Raises `NoPullRequestsError` if there can be none."""
        numbers = self._open_numbers()
        if numbers is None:
            numbers = self._numbers_by_refs()
        if not numbers:
            return None
        number = max(numbers)
        files = self._target.at(f"refs/pr/{number}")
        if files is None:
            return None
        history = self._target.ask(
            "list a pull request's commits", lambda hub: hub.list_repo_commits(self._target.repo, revision=files.commit)
        )
        own = list(takewhile(lambda commit: commit.commit_id != base.commit, history or []))
        if not own or len(own) == len(history or []):  # it has been merged, or the branch has moved on
            return None
        return PullRequest(number, self._url(number), files, any(commit.title != self.title for commit in own))

    def describe(self, number: int, description: str) -> bool:
        """Replace a pull request's description. Returns False if the old one has to stay."""
        repo = self._target.repo

        def edit(hub: HfApi) -> None:
            events = hub.get_discussion_details(repo, number).events
            comments = [event for event in events if isinstance(event, DiscussionComment)]
            if comments:
                hub.edit_discussion_comment(repo, number, comments[0].id, description)

        try:
            self._target.request(edit)
        except HfHubHTTPError as error:
            return error.response.status_code == 404  # a server with no discussions shows only the commits' own
        return True

    def close_all(self, reason: str, but: str | None = None) -> tuple[str, ...]:
        """Close the open ones, but for that with the URL `but`. Returns a notice for each that stays open."""
        try:
            numbers = self._open_numbers() or []
        except OutsideError:  # what was published stands, and the next run looks again
            return ()
        notices = []
        for number in numbers:
            if but and but.endswith(f"/{number}"):
                continue
            try:
                self._close(number, reason)
            except OutsideError as error:
                notices.append(f"{self._url(number)} is out of date: close it, and do not merge it. {error}")
        return tuple(notices)

    def withdraw(self, commit: str) -> tuple[str, ...]:
        """Close the open ones, since the branch holds what the recipe now builds. Merging one would undo that."""
        return self.close_all(f"No longer needed: commit {commit[:7]} holds what the recipe now builds.")

    def _close(self, number: int, reason: str) -> None:
        repo = self._target.repo
        self._target.ask("close it", lambda hub: hub.change_discussion_status(repo, number, "closed", comment=reason))

    def _url(self, number: int) -> str:
        return f"{self._target.page}/discussions/{number}"

    def _open_numbers(self) -> list[int] | None:
        """The numbers of the open ones. None if the server does not list discussions, or not for this token."""
        repo = self._target.repo
        author = self._target.user

        def listed(hub: HfApi) -> list[int]:
            found = hub.get_repo_discussions(repo, discussion_type="pull_request", discussion_status="open")
            return [item.num for item in found if item.title == self.title and author in (None, item.author)]

        try:
            return self._target.request(listed)
        except HfHubHTTPError as error:
            if error.response.status_code == 403:
                raise NoPullRequestsError(
                    f"{repo} has discussions and pull requests turned off. Turn them on in its settings."
                ) from None
            if error.response.status_code in _UNAVAILABLE:
                return None
            raise refusal(error, "list pull requests") from None

    def _numbers_by_refs(self) -> list[int]:
        """The numbers of those whose last commit is hubtok's. Refs do not say which are open."""
        repo = self._target.repo

        def listed(hub: HfApi) -> list[int] | None:
            try:
                refs = hub.list_repo_refs(repo, include_pull_requests=True).pull_requests or []
            except KeyError:  # the answer has no list of pull requests
                return None
            own = [ref for ref in refs if hub.list_repo_commits(repo, revision=ref.ref)[0].title == self.title]
            return [int(ref.ref.rpartition("/")[2]) for ref in own]

        numbers = self._target.ask("list pull requests", listed, tolerated=(404, 405))
        if numbers is None:
            raise NoPullRequestsError(f"The server at {constants.ENDPOINT} has no pull requests. Use one that has.")
        return numbers
