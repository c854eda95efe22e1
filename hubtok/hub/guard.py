"""Give hubtok's requests a time-out and take over their retries, and leave all other requests alone.

`huggingface_hub` retries some requests and not others, never times out, and sleeps for as long as a 429 asks. Inside
`guarded`, a transient error on its session raises `Transient`, which its own retry loops let through.

The session and the progress-bar switch belong to the whole process. They are wrapped while any thread is inside
`guarded`, and each wrapper acts only for such a thread.
"""

import re
import threading
from collections import UserDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from importlib import import_module
from json import JSONDecodeError
from typing import Any

import httpx2
from huggingface_hub import get_session
from huggingface_hub.errors import HfHubHTTPError, OfflineModeIsEnabled
from huggingface_hub.utils import parse_ratelimit_headers  # type: ignore[attr-defined]

from hubtok.errors import OutsideError
from hubtok.hub import trusted
from hubtok.parallel import in_this_context

_XET_STATUS = re.compile(r"HTTP status client error \((4\d\d) ([^)]*)\)")

Send = Callable[..., httpx2.Response]

_timeout = ContextVar[httpx2.Timeout | None]("timeout", default=None)  # None outside `guarded`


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
        message += " Check the token with `hf auth whoami`; `hf auth login` stores a new one."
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
        yield
    except (RuntimeError, ConnectionError, TimeoutError) as error:
        raise _failed_transfer(error) or error from error.__cause__
    except ValueError as error:
        if str(error).startswith("LFS batch API returned errors"):
            raise OutsideError(f"The Hub refused to take a large file. {error}") from None
        raise


def _is_guarded() -> bool:
    return _timeout.get() is not None


def _asked_wait(headers: httpx2.Headers) -> int:
    """The seconds that a server asks to be left alone for; 0 if it does not say."""
    limit = parse_ratelimit_headers(headers)
    if limit and not limit.remaining:
        return limit.reset_in_seconds
    retry_after = headers.get("Retry-After", "")
    return int(retry_after) if retry_after.isdecimal() else 0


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
    if status in (408, 429) or status >= 500:
        response.close()
        raise Transient(f"HTTP {status} {response.reason_phrase}", _asked_wait(response.headers), status == 429)
    return response


def _guarded_send(session: httpx2.Client, send: Send, request: httpx2.Request, **options: Any) -> httpx2.Response:
    timeout = _timeout.get()
    if timeout is None:
        return send(request, **options)
    request.extensions["timeout"] = timeout.as_dict()
    return trusted.send_with_fallback(request, partial(_send_once, session, send, **options))


def _guarded_thread_map(thread_map: Callable[..., Any], function: Any, *arguments: Any, **options: Any) -> Any:
    """The client's `hf_thread_map`, whose upload threads are guarded if the thread that starts them is."""
    if _is_guarded():
        function = in_this_context(function)
    return thread_map(function, *arguments, **options)


class _ProgressBarStates(UserDict[str, bool]):
    """A view of the client's progress-bar switches, in which a guarded thread finds each of them off."""

    def __init__(self, states: dict[str, bool]) -> None:
        self.data = states

    def get(self, key: str, default: Any = None) -> Any:
        return False if _is_guarded() else self.data.get(key, default)

    def __getitem__(self, key: str) -> bool:
        return False if _is_guarded() else self.data[key]


class _Wrappers:
    """Puts the wrappers in place for the first user, and after the last one puts back what was there."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._undo: dict[tuple[object, str], Callable[[], None]] = {}

    def __enter__(self) -> None:
        session = get_session()
        utilities = import_module("huggingface_hub.utils")
        progress_bars = import_module("huggingface_hub.utils.tqdm")
        with self._lock:
            self._wrap(session, "send", lambda send: partial(_guarded_send, session, send))
            self._wrap(utilities, "hf_thread_map", lambda thread_map: partial(_guarded_thread_map, thread_map))
            self._wrap(progress_bars, "progress_bar_states", _ProgressBarStates)
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if self._users == 0:
                for undo in self._undo.values():
                    undo()
                self._undo.clear()

    def _wrap(self, owner: object, name: str, wrapper: Callable[[Any], object]) -> None:
        """Replace an attribute with `wrapper(attribute)`, unless that is done or this client has no such attribute."""
        if (owner, name) in self._undo or not hasattr(owner, name):
            return
        original = getattr(owner, name)
        if name in vars(owner):
            self._undo[owner, name] = partial(setattr, owner, name, original)
        else:
            self._undo[owner, name] = partial(delattr, owner, name)
        setattr(owner, name, wrapper(original))


_wrappers = _Wrappers()


@contextmanager
def guarded(timeout: httpx2.Timeout) -> Iterator[None]:
    """Guard the requests that this thread makes through `huggingface_hub`, and hide its progress bars."""
    before = _timeout.set(timeout)
    try:
        with _wrappers:
            yield
    finally:
        _timeout.reset(before)
