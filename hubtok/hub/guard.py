"""Give hubtok's requests a time-out and take over their retries, and leave all other requests alone.

`huggingface_hub` retries some requests and not others, never times out, and sleeps for as long as a 429 asks. Inside
`guarded`, a transient error on its session raises `Transient`, which its own retry loops let through.

The session and the progress-bar switch belong to the whole process. They are wrapped while any thread is inside
`guarded`, and each wrapper acts only for such a thread.
"""

import threading
from collections import UserDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from importlib import import_module
from typing import Any

import httpx2
from huggingface_hub import get_session
from huggingface_hub.utils import parse_ratelimit_headers  # type: ignore[attr-defined]

from hubtok.hub import trusted
from hubtok.hub.failures import Transient
from hubtok.parallel import in_this_context

Send = Callable[..., httpx2.Response]

_timeout = ContextVar[httpx2.Timeout | None]("timeout", default=None)  # None outside `guarded`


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
