"""How the stages speak while they work. The library prints nothing; the command line passes a reporter that does."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from hubtok.secrets import redact


class Table(NamedTuple):
    """Rows of text, for the terminal or the card."""

    header: list[str]
    rows: list[list[str]]
    align: str  # a letter for each column: l(eft), r(ight), or t(oken text, left)
    highlighted: frozenset[int] = frozenset()  # the numbers of the rows that deserve attention


class Reporter:
    """Is told what a run does. This class keeps the warnings and drops all else; subclass it to watch a run.

    Attributes:
        warnings: Those of the current run, or of the last one.

    Example:
        >>> class Steps(hubtok.Reporter):
        ...     def done(self, step, summary):
        ...         print(step)
        >>> result = hubtok.build("recipes/examples/ctc.yaml", reporter=Steps())
        Read
        Built
        Verified
        Wrote
    """

    def __init__(self) -> None:
        self.warnings: list[str] = []

    def warn(self, message: str) -> None:
        """Keep a warning and pass it to `warned`, unless this run has given it already."""
        message = redact(message)
        if message not in self.warnings:
            self.warnings.append(message)
            self.warned(message)

    def warned(self, message: str) -> None:
        """A warning that has not been given before."""

    def progress(self, step: str, done: int, total: int, in_bytes: bool = False) -> None:
        """A step is under way. May be called from any thread."""

    def waiting(self, message: str) -> None:
        """A wait for the Hub's rate limit begins; the message says for how long. May be called from any thread."""

    def done(self, step: str, summary: str) -> None:
        """A step has ended."""

    def note(self, message: str) -> None:
        """A detail of the step that has just ended."""

    def table(self, table: Table) -> None:
        """Figures for a person to read."""


def bytes_progress(reporter: Reporter, step: str, total: int) -> Callable[[int], None]:
    """A function to call with each further number of bytes that a step has been through."""
    done = 0

    def advance(size: int) -> None:
        nonlocal done
        done += size
        reporter.progress(step, min(done, total), total, in_bytes=True)

    return advance


class _Listener:
    """Passes on what code without a reporter has to say. It tells of each wait once, however many threads wait."""

    def __init__(self, reporter: Reporter) -> None:
        self.reporter = reporter
        self._lock = threading.Lock()
        self._announced_end = 0.0

    def announce_wait(self, message: str, seconds: float) -> None:
        with self._lock:
            now = time.monotonic()
            if now < self._announced_end and now + seconds < self._announced_end + _SAME_WAIT_SECONDS:
                return
            self._announced_end = now + seconds
            self.reporter.waiting(message)


_SAME_WAIT_SECONDS = 2  # waits that end this close together are one: servers count in whole seconds
_listener = ContextVar[_Listener | None]("listener", default=None)


@contextmanager
def reporting_to(reporter: Reporter) -> Iterator[None]:
    """Send `reporter` the announcements of this thread, and of those that it starts through `hubtok.parallel`."""
    before = _listener.set(_Listener(reporter))
    try:
        yield
    finally:
        _listener.reset(before)


def announce_wait(message: str, seconds: float) -> None:
    """Say that a wait begins, if a reporter is listening."""
    if listener := _listener.get():
        listener.announce_wait(message, seconds)


def announce_warning(message: str) -> None:
    if listener := _listener.get():
        listener.reporter.warn(message)
