"""Why a repo could not be read, in words that name the fix."""

import os
from pathlib import Path

from huggingface_hub.errors import GatedRepoError, HfHubHTTPError, RepositoryNotFoundError, RevisionNotFoundError

from hubtok.errors import HubtokError, InputError, OutsideError, did_you_mean, listing
from hubtok.hub import trusted
from hubtok.hub.failures import refusal

_LOG_IN = "run `hf auth login`, or set HF_TOKEN (HUBTOK_READ_TOKEN under trusted publishing)"


class NoRepoError(HubtokError):
    """The Hub answers alike for a repo that is missing and for one that the caller may not see."""

    def or_local(self, place: str, folder: Path) -> HubtokError:
        """The error for a name that is no path either. One that starts with a real folder is a mistyped path."""
        parent, _, name = place.partition("/")
        if name and (folder / parent).is_dir():
            question = _nearest_paths(folder, parent, name)
            return InputError(f"There is no local file or folder {place}. {question}".strip())
        return type(self)(f"There is no local file or folder {place}, so the Hub was asked. {self}")


class MissingRepoError(NoRepoError, InputError):
    pass


class HiddenRepoError(NoRepoError, OutsideError):
    pass


class NoRevisionError(InputError):
    pass


def _nearest_paths(folder: Path, parent: str, name: str) -> str:
    """A question that offers the entry of `parent` that is most like `name`, else all of them."""
    try:
        names = sorted(entry for entry in os.listdir(folder / parent) if not entry.startswith("."))
    except OSError:
        return ""
    if not names:
        return f"The folder {parent} is empty."
    if question := did_you_mean(name, names):
        return question.replace("Did you mean ", f"Did you mean {parent}/", 1)
    paths = listing(f"{parent}/{entry}" for entry in names)
    return f"Did you mean {paths}?" if len(names) == 1 else f"Did you mean one of {paths}?"


def explained(error: HfHubHTTPError, repo: str, kind: str, revision: str) -> HubtokError:
    """The error to raise for a read that the Hub refused."""
    sent_token = "authorization" in error.response.request.headers
    if isinstance(error, GatedRepoError):
        return OutsideError(f"The {kind} {repo} is gated. Accept its terms on its Hub page, then {_LOG_IN}.")
    if sent_token and error.response.status_code == 401:
        # The client calls this a missing repo, but it is the token that was turned down.
        if trusted.is_for(repo, kind):
            return OutsideError(
                f"The Hub does not let trusted publishing's token read the {kind} {repo} (HTTP 401), nor anyone "
                "without a token. Set HUBTOK_READ_TOKEN to a token that may read it."
            )
        return refusal(error, f"give the {kind} {repo}")
    if isinstance(error, RevisionNotFoundError):
        return NoRevisionError(f"The {kind} {repo} has no revision {revision}.")
    if isinstance(error, RepositoryNotFoundError) and sent_token:
        return MissingRepoError(f"The Hub has no {kind} {repo} that this token can see. Check the spelling.")
    if isinstance(error, RepositoryNotFoundError):
        return HiddenRepoError(f"The {kind} {repo} is private, or does not exist. To read a private one, {_LOG_IN}.")
    return refusal(error, f"give the {kind} {repo}")
