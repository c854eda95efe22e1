"""Run a function over many items on threads, in order and in bounded memory."""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_PENDING_PER_WORKER = 2  # one item that runs, and one that is ready to


def available_cores() -> int:
    """Count the cores that this process may run on."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def in_this_context(function: Callable[[Item], Result]) -> Callable[[Item], Result]:
    """Wrap a function so that on any thread it sees this thread's context variables, such as the run's reporter."""
    context = copy_context()
    return lambda item: context.copy().run(function, item)


def ordered_map(function: Callable[[Item], Result], items: Iterable[Item], workers: int) -> Generator[Result]:
    """Yield `function(item)` for each item, in order, computed on so many threads.

    Few results wait at a time, and closing the generator drops the work that has not begun.

    >>> list(ordered_map(len, ["a", "bcd", "ef"], workers=2))
    [1, 3, 2]
    """
    work = in_this_context(function)
    pool = ThreadPoolExecutor(workers)
    pending = deque[Future[Result]]()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) >= _PENDING_PER_WORKER * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def helped_map(
    function: Callable[[Item], Result], items: Iterable[Item], idle_cores: threading.Semaphore | None
) -> Generator[Result]:
    """Like `map`, but an item goes to another thread whenever a core is idle. Few results wait at a time.

    >>> list(helped_map(len, ["a", "bcd", "ef"], threading.Semaphore(1)))
    [1, 3, 2]
    """
    work = in_this_context(function)
    pending = deque[Future[Result]]()
    with ThreadPoolExecutor(available_cores()) as pool:
        for item in items:
            if idle_cores and idle_cores.acquire(blocking=False):
                pending.append(pool.submit(work, item))
                pending[-1].add_done_callback(lambda _: idle_cores.release())
            else:
                pending.append(Future())
                pending[-1].set_result(function(item))
            while pending and (pending[0].done() or len(pending) > _PENDING_PER_WORKER * available_cores()):
                yield pending.popleft().result()
        yield from (future.result() for future in pending)


def release_memory() -> None:
    """Give back what threads have freed. The allocators keep it for the thread that had it, where no other finds it."""
    import pyarrow as pa

    pa.default_memory_pool().release_unused()
    pa.system_memory_pool().release_unused()


def within(seconds: float, function: Callable[[], Result]) -> Result:
    """Call a function, and wait so many seconds for it. Then raise `TimeoutError`, and leave the call running."""
    future = Future[Result]()

    def work() -> None:
        try:
            future.set_result(function())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=copy_context().run, args=(work,), daemon=True).start()
    return future.result(seconds)
