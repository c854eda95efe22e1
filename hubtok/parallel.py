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


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_this_context(function: Callable[[Item], Result]) -> Callable[[Item], Result]:
    """Wrap a function so that on any thread it sees this thread's context variables, such as the run's reporter."""
    context = copy_context()
    return lambda item: context.copy().run(function, item)


def ordered_map(function: Callable[[Item], Result], items: Iterable[Item], workers: int) -> Generator[Result]:
    """Like `map`. Few results wait at a time, and closing the generator drops the work that has not begun."""
    work = in_this_context(function)
    pool = ThreadPoolExecutor(workers)
    pending = deque[Future[Result]]()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) >= 2 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def within(seconds: float, function: Callable[[], Result]) -> Result:
    """Call a function that sets no time-out of its own. Raises `TimeoutError`, and leaves the call behind."""
    future = Future[Result]()

    def work() -> None:
        try:
            future.set_result(function())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=copy_context().run, args=(work,), daemon=True).start()
    return future.result(seconds)
