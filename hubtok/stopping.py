"""What must be undone if the process has to end at once, with no time for its `with` blocks to finish."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

_lock = threading.Lock()
_clean_ups: list[Callable[[], object]] = []


@contextmanager
def on_forced_stop(clean_up: Callable[[], object]) -> Iterator[None]:
    """Have `clean_up` called, from another thread, if the process is ended while the block runs."""
    with _lock:
        _clean_ups.append(clean_up)
    try:
        yield
    finally:
        with _lock:
            _clean_ups.remove(clean_up)


def clean_up_for_forced_stop() -> None:
    """Call each clean-up that is due, the latest first. The caller must then end the process.

    From here on no thread can enter or leave an `on_forced_stop` block, so none goes on to use what was cleaned up.
    """
    _lock.acquire()
    for clean_up in reversed(_clean_ups):
        with suppress(Exception):  # the others are still due
            clean_up()
