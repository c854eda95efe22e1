"""Give hubtok's requests a time-out and take over their retries, and leave all other requests alone.

`huggingface_hub` retries some requests and not others, never times out, and sleeps for as long as a 429 asks. Inside
`guarded`, a transient error on its session raises `Transient`, which its own retry loops let through.

The session belongs to the whole process, so its wrapper acts only for a thread that is inside `guarded`.
"""

import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from json import JSONDecodeError
from typing import Any

import httpx2
from huggingface_hub import _snapshot_download, get_session, hf_raise_for_status, utils
from huggingface_hub.errors import HfHubHTTPError, OfflineModeIsEnabled
from huggingface_hub.utils import disable_progress_bars, parse_ratelimit_headers  # type: ignore[attr-defined]

from hubtok.display import shortened
from hubtok.errors import OutsideError
from hubtok.hub import trusted
from hubtok.installed import hf
from hubtok.parallel import in_this_context

_XET_STATUS = re.compile(r"HTTP status client error \((4\d\d) ([^)]*)\)")
_WAIT_IN_WORDS = re.compile(r"\bin (?:about )?(\d{1,6}) (second|minute|hour)")  # the quota of commits has no header
_SECONDS = {"second": 1, "minute": 60, "hour": 3600}

Send = Callable[..., httpx2.Response]

_timeout = ContextVar[httpx2.Timeout | None]("timeout", default=None)  # None outside `guarded`
_wrapping = threading.Lock()


class Transient(Exception):
    """A failure that may pass. `wait` is how many seconds the server asked for."""

    def __init__(self, message: str, wait: float = 0, rate_limited: bool = False) -> None:
        super().__init__(message)
        self.wait = wait
        self.rate_limited = rate_limited


def _server_reason(error: HfHubHTTPError) -> str:
    return (error.server_message or error.response.reason_phrase).strip().rstrip(".")


def refusal(error: HfHubHTTPError, doing: str) -> OutsideError:
    """The error for an answer that no caller has a better explanation for."""
    status = error.response.status_code
    message = f"The Hub refused to {doing} (HTTP {status}): {_server_reason(error)}."
    if status in (401, 403):
        message += f" Check the token with `{hf('auth', 'whoami')}`; `{hf('auth', 'login')}` stores a new one."
    return OutsideError(message)


def _refused_transfer(status: int, reason: str) -> OutsideError:
    message = f"The Hub refused to transfer a large file (HTTP {status}): {reason}."
    if status in (401, 403):
        message += " Check the storage quota of the repo's owner, and what the token may do."
    return OutsideError(message)


def _failed_transfer(error: Exception) -> Exception | None:
    """Read the client's report of a large file that failed: LFS chains the cause, and hf_xet gives only text."""
    cause = error.__cause__
    if isinstance(cause, Transient):
        return Transient(str(cause), cause.wait, cause.rate_limited)
    if isinstance(cause, HfHubHTTPError):
        return _refused_transfer(cause.response.status_code, _server_reason(cause))
    if isinstance(cause, Exception):
        return translated(cause)
    found = _XET_STATUS.search(str(error))
    status = int(found[1]) if found else None
    if found and status not in (408, 429):
        return _refused_transfer(int(found[1]), found[2])
    return Transient(f"{type(error).__name__}: {error}", rate_limited=status == 429)


def translated(error: Exception) -> Exception | None:
    """A `Transient` for what the network did, an `OutsideError` for a refusal, and None for any other error."""
    if isinstance(error, OfflineModeIsEnabled):
        return OutsideError("This needs the Hub, but HF_HUB_OFFLINE is set. Unset it.")
    if isinstance(error, httpx2.TransportError | httpx2.DecodingError):  # in the middle of a body
        return Transient(f"{type(error).__name__}: {error}")
    if isinstance(error, JSONDecodeError | UnicodeDecodeError):  # hubtok's own parsing raises `InputError`
        return Transient("an answer that is not JSON")
    return None


@contextmanager
def transferring() -> Iterator[None]:
    """Enclose one call in which the client may move large files. It reports their failures with Python's own errors."""
    try:
        with disable_progress_bars():
            yield
    except (RuntimeError, ConnectionError, TimeoutError) as error:
        raise _failed_transfer(error) or error from error.__cause__
    except ValueError as error:
        if str(error).startswith("LFS batch API returned errors"):
            raise OutsideError(f"The Hub refused to take a large file. {error}") from None
        raise


def _asked_wait(headers: httpx2.Headers) -> int:
    """The seconds that a server asks to be left alone for; 0 if it does not say."""
    limit = parse_ratelimit_headers(headers)
    if limit and not limit.remaining:
        return limit.reset_in_seconds
    retry_after = headers.get("Retry-After", "")
    return int(retry_after) if retry_after.isdecimal() else 0


def _rate_limit(response: httpx2.Response) -> Transient:
    """The failure, in the Hub's own words if it gives any."""
    said = ""
    response.read()
    try:
        hf_raise_for_status(response)
    except HfHubHTTPError as error:
        said = _server_reason(error)
    found = _WAIT_IN_WORDS.search(said)
    wait = _asked_wait(response.headers) or (int(found[1]) * _SECONDS[found[2]] if found else 0)
    return Transient(f"HTTP 429 {shortened(said, 400)}", wait, rate_limited=True)


def _send_once(session: httpx2.Client, send: Send, request: httpx2.Request, **options: Any) -> httpx2.Response:
    try:
        response = send(request, **options)
    except httpx2.TransportError as error:
        raise Transient(f"{type(error).__name__}: {error}") from error
    except RuntimeError as error:
        if session.is_closed:  # as the client does to it when another thread cannot connect
            raise Transient("a connection that was closed") from error
        raise
    status = response.status_code
    if status == 429:
        raise _rate_limit(response)
    if status == 408 or status >= 500:
        response.close()
        raise Transient(f"HTTP {status} {response.reason_phrase}", _asked_wait(response.headers))
    return response


def _guarded_send(session: httpx2.Client, send: Send, request: httpx2.Request, **options: Any) -> httpx2.Response:
    timeout = _timeout.get()
    if timeout is None:
        return send(request, **options)
    request.extensions["timeout"] = timeout.as_dict()
    return trusted.send_with_fallback(request, partial(_send_once, session, send, **options))


def _guarded_thread_map(thread_map: Callable[..., Any], function: Any, *arguments: Any, **options: Any) -> Any:
    """The client's `hf_thread_map`, whose threads are guarded if the thread that starts them is."""
    return thread_map(in_this_context(function) if _timeout.get() else function, *arguments, **options)


def _wrap(owner: object, name: str, wrapper: Callable[..., Any], *first: object) -> None:
    """Put `wrapper` round a function of the client's, unless it is there."""
    function = getattr(owner, name)
    if getattr(function, "func", None) is not wrapper:
        setattr(owner, name, partial(wrapper, *first, function))


@contextmanager
def guarded(timeout: httpx2.Timeout) -> Iterator[None]:
    with _wrapping:
        session = get_session()
        _wrap(session, "send", _guarded_send, session)
        for module in (utils, _snapshot_download):  # for uploads, and for downloads
            _wrap(module, "hf_thread_map", _guarded_thread_map)
    before = _timeout.set(timeout)
    try:
        yield
    finally:
        _timeout.reset(before)
