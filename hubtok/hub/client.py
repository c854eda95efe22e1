"""One policy for every request: a time-out, retries with back-off, a capped wait on rate limits, and which token."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import httpx2
import tenacity
from huggingface_hub import HfApi, constants, errors, get_token
from huggingface_hub.errors import HfHubHTTPError

from hubtok.errors import HubtokError, InputError, OutsideError, did_you_mean, listing, plural
from hubtok.hub import trusted
from hubtok.hub.guard import Transient, guarded, refusal, translated
from hubtok.installed import hf
from hubtok.progress import announce_wait
from hubtok.version import __version__

T = TypeVar("T")
ATTEMPTS = 5
TIMEOUT = 20.0  # seconds without an answer; HUBTOK_TIMEOUT changes it, and the back-off in proportion
MAX_RATE_WAIT = 310  # the Hub's request quotas reset every five minutes; its commit quota only every hour

_LOG_IN = f"run `{hf('auth', 'login')}`, or set HF_TOKEN (HUBTOK_READ_TOKEN under trusted publishing)"


def timeout() -> float:
    text = os.environ.get("HUBTOK_TIMEOUT") or str(TIMEOUT)
    if not text.replace(".", "", 1).isdecimal() or not float(text):
        raise InputError(f"HUBTOK_TIMEOUT must be a number of seconds above 0, not {text!r}.")
    return float(text)


class _Pauses:
    """The pauses between the attempts of one call: the back-off, and on top of it what the server asks for."""

    def __init__(self) -> None:
        growing = tenacity.wait_exponential(timeout() / 20, max=timeout() / 2)
        self._back_off = growing + tenacity.wait_random(0, timeout() / 40)
        self._asked_in_all = 0.0

    def length(self, state: tenacity.RetryCallState) -> float:
        failure = _failure(state)
        asked = failure.wait
        self._asked_in_all += asked
        if self._asked_in_all > MAX_RATE_WAIT:
            raise OutsideError(
                f"The Hub's rate limit is reached, and lifts in {asked:,} seconds. Try again then. ({failure})"
            )
        return asked + self._back_off(state)

    def announce(self, state: tenacity.RetryCallState) -> None:
        failure = _failure(state)
        seconds = failure.wait or state.upcoming_sleep
        duration = plural(max(round(seconds), 1), "second")
        if failure.rate_limited:
            announce_wait(f"The Hub's rate limit is reached. Waiting {duration}.", seconds)
        elif failure.wait:
            announce_wait(f"The Hub is busy ({failure}). Waiting {duration}, as it asks.", seconds)


def _failure(state: tenacity.RetryCallState) -> Transient:
    error = state.outcome.exception() if state.outcome else None
    assert isinstance(error, Transient)
    return error


def _attempt(action: Callable[[], T], limits: httpx2.Timeout) -> T:
    try:
        with guarded(limits):
            return action()
    except Exception as error:
        meaning = translated(error)
        if meaning is None:
            raise
        raise meaning from error


def call(action: Callable[[], T], attempts: int = ATTEMPTS, *, timeout_factor: float = 1) -> T:
    """Run `action`, and again after each transient error. It must be safe to repeat.

    An answer may take `timeout_factor` times the usual time-out. A refusal comes out as the client's `HfHubHTTPError`,
    for the caller to explain.
    """
    limits = httpx2.Timeout(timeout(), read=timeout() * timeout_factor)
    pauses = _Pauses()
    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(Transient),
        stop=tenacity.stop_after_attempt(attempts),
        wait=pauses.length,
        before_sleep=pauses.announce,
        reraise=True,
    )
    try:
        return retrying(lambda: _attempt(action, limits))
    except Transient as error:
        message = f"The Hub at {constants.ENDPOINT} failed {attempts} times, last with {error}. Try again later."
        raise OutsideError(message) from None


def write_token() -> str | None:
    """The token that publishes. Ask anew each time: trusted publishing's lasts an hour, which a build may outlast."""
    try:
        token = trusted.usable(call(get_token))
    except (HfHubHTTPError, errors.OIDCError) as error:
        cause = error.server_message if isinstance(error, HfHubHTTPError) else error
        raise OutsideError(
            f"Trusted publishing to {trusted.resource()} failed: {cause}\n"
            "The repo must exist and trust this GitHub repository, and the job needs `id-token: write`."
        ) from None
    if token and trusted.resource():
        trusted.issued.add(token)
    return token


def read_token(repo: str = "", kind: str = "model") -> str | None:
    """The token that reads an input: a dataset, or someone else's tokenizer.

    A token that trusted publishing gives for one repo reads only that repo.
    """
    if trusted.is_for(repo, kind):
        return write_token()
    if token := trusted.token_for_reading():
        return token
    return trusted.plain_token() if trusted.is_for_a_repo() else write_token()


def api(token: str | None) -> HfApi:
    return HfApi(token=token or False, library_name="hubtok", library_version=__version__)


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
    sent_token = "authorization" in error.response.request.headers
    if isinstance(error, errors.GatedRepoError):
        return OutsideError(f"The {kind} {repo} is gated. Accept its terms on its Hub page, then {_LOG_IN}.")
    if sent_token and error.response.status_code == 401:
        # The client calls this a missing repo, but it is the token that was turned down.
        if trusted.is_for(repo, kind):
            return OutsideError(
                f"The Hub does not let trusted publishing's token read the {kind} {repo} (HTTP 401), nor anyone "
                "without a token. Set HUBTOK_READ_TOKEN to a token that may read it."
            )
        return refusal(error, f"give the {kind} {repo}")
    if isinstance(error, errors.RevisionNotFoundError):
        return NoRevisionError(f"The {kind} {repo} has no revision {revision}.")
    if isinstance(error, errors.RepositoryNotFoundError) and sent_token:
        return MissingRepoError(f"The Hub has no {kind} {repo} that this token can see. Check the spelling.")
    if isinstance(error, errors.RepositoryNotFoundError):
        return HiddenRepoError(f"The {kind} {repo} is private, or does not exist. To read a private one, {_LOG_IN}.")
    return refusal(error, f"give the {kind} {repo}")
