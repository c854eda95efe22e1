"""One policy for every request: a time-out, retries with back-off, and a capped wait on rate limits.

`huggingface_hub` retries some requests and not others, never times out, and sleeps for as long as a 429 asks. So while
a hubtok call runs, a passing failure on the client's session raises `Transient`, which the client's own loops let by.
"""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

import httpx2
import tenacity
from huggingface_hub import HfApi, constants, get_session, get_token
from huggingface_hub.errors import HfHubHTTPError, OfflineModeIsEnabled, OIDCError
from huggingface_hub.utils import disable_progress_bars, parse_ratelimit_headers  # type: ignore[attr-defined]

from hubtok.errors import InputError, OutsideError
from hubtok.hub.secrets import redact, remember
from hubtok.version import __version__

T = TypeVar("T")
ATTEMPTS = 5
TIMEOUT = 20.0  # seconds without an answer; HUBTOK_TIMEOUT changes it, and the back-off in proportion
MAX_RATE_WAIT = 310  # the Hub's request quotas reset every five minutes; its commit quota only every hour

_lock = threading.Lock()
_active = 0


class Transient(Exception):
    """A failure that may pass. `wait` is how many seconds the server asked for."""

    def __init__(self, message: str, wait: float = 0) -> None:
        super().__init__(message)
        self.wait = wait


def timeout() -> float:
    text = os.environ.get("HUBTOK_TIMEOUT") or str(TIMEOUT)
    if not text.replace(".", "", 1).isdecimal() or not float(text):
        raise InputError(f"HUBTOK_TIMEOUT must be a number of seconds above 0, not {text!r}.")
    return float(text)


def _asked_wait(headers: httpx2.Headers) -> int:
    limit, after = parse_ratelimit_headers(headers), headers.get("Retry-After", "")
    return limit.reset_in_seconds if limit and not limit.remaining else int(after) if after.isdecimal() else 0


def _guarded_send(send: Callable[..., httpx2.Response], request: httpx2.Request, **options: Any) -> httpx2.Response:
    request.extensions["timeout"] = httpx2.Timeout(timeout()).as_dict()
    try:
        response = send(request, **options)
    except httpx2.TransportError as error:
        raise Transient(f"{type(error).__name__}: {error}") from error
    if response.status_code in (408, 429) or response.status_code >= 500:
        response.close()
        raise Transient(f"HTTP {response.status_code} {response.reason_phrase}", _asked_wait(response.headers))
    return response


@contextmanager
def _guarded() -> Iterator[None]:
    """Guard the shared session, and leave it as it was: it may be one that the user's program set up."""
    global _active
    with _lock:
        session = get_session()
        vars(session)["send"] = partial(_guarded_send, partial(type(session).send, session))
        _active += 1
    try:
        with disable_progress_bars():
            yield
    finally:
        with _lock:
            _active -= 1
            if not _active:
                vars(session).pop("send", None)


def _attempt(action: Callable[[], T]) -> T:
    try:
        with _guarded():
            return action()
    except (httpx2.TransportError, httpx2.DecodingError, ConnectionError) as error:  # in the middle of a body
        if isinstance(error, OfflineModeIsEnabled):
            raise OutsideError("This needs the Hub, but HF_HUB_OFFLINE is set. Unset it.") from None
        raise Transient(f"{type(error).__name__}: {error}") from error
    except RuntimeError as error:  # how the client reports a failed upload of a large file
        raise Transient(str(error.__cause__ or error), getattr(error.__cause__, "wait", 0)) from error
    except ValueError as error:
        if type(error).__name__ != "JSONDecodeError":
            raise
        raise Transient("an answer that is not JSON") from error


def call(action: Callable[[], T], attempts: int = ATTEMPTS) -> T:
    """Run `action`, again while it fails in passing. It must be safe to repeat."""
    back_off = tenacity.wait_exponential(timeout() / 20, max=timeout() / 2) + tenacity.wait_random(0, timeout() / 40)
    waited = 0.0

    def pause(state: tenacity.RetryCallState) -> float:
        nonlocal waited
        asked = getattr(state.outcome and state.outcome.exception(), "wait", 0)
        waited += asked
        if waited > MAX_RATE_WAIT:
            raise OutsideError(f"The Hub's rate limit is reached, and lifts in {asked:,} seconds. Try again then.")
        return asked + back_off(state)

    retry, stop = tenacity.retry_if_exception_type(Transient), tenacity.stop_after_attempt(attempts)
    try:
        return tenacity.Retrying(retry=retry, wait=pause, stop=stop, reraise=True)(lambda: _attempt(action))
    except Transient as error:
        message = f"The Hub at {constants.ENDPOINT} failed {attempts} times, last with {error}. Try again later."
        raise OutsideError(redact(message)) from None


def refusal(error: HfHubHTTPError, doing: str) -> OutsideError:
    """The error for an answer that no caller has a better explanation for."""
    status = error.response.status_code
    advice = " Check the token with `hf auth whoami`; `hf auth login` stores a new one." if status in (401, 403) else ""
    cause = (error.server_message or error.response.reason_phrase).strip().rstrip(".")
    return OutsideError(redact(f"The Hub refused to {doing} (HTTP {status}): {cause}.{advice}"))


def _usable(token: str | None) -> str | None:
    if token:
        remember(token)
        if not (token.isascii() and token.isprintable()):
            raise OutsideError("The Hub token holds characters that no token has. Copy it again.")
    return token or None


def write_token() -> str | None:
    """Asked for anew each time: the one from trusted publishing lasts an hour, which a build may outlast."""
    try:
        return _usable(call(get_token))
    except (HfHubHTTPError, OIDCError) as error:
        cause = error.server_message if isinstance(error, HfHubHTTPError) else error
        raise OutsideError(
            redact(f"Trusted publishing to {os.environ.get('HF_OIDC_RESOURCE')} failed: {cause}\n")
            + "The repo must exist and trust this GitHub repository, and the job needs `id-token: write`."
        ) from None


def read_token() -> str | None:
    """For datasets and other people's tokenizers."""
    return _usable(os.environ.get("HUBTOK_READ_TOKEN", "").strip()) or write_token()


def api(token: str | None) -> HfApi:
    return HfApi(token=token or False, library_name="hubtok", library_version=__version__)
