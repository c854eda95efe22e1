"""Send one commit on a known parent, and confirm what landed."""

from collections.abc import Mapping
from typing import NamedTuple

from huggingface_hub import CommitOperationAdd, CommitOperationDelete
from huggingface_hub.errors import HfHubHTTPError

from hubtok.errors import InputError, OutsideError
from hubtok.hub.client import Transient, api, write_token
from hubtok.hub.readme import README
from hubtok.hub.snapshot import Digest, Snapshot
from hubtok.hub.target import Target
from hubtok.secrets import without_login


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
