"""Apply a recipe's pattern under a time limit, since a pattern that backtracks can take days on one row."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress

import regex

from hubtok.errors import InputError

# The processor time that one pattern may take on one row. An ordinary one needs 0.1 s for a million characters.
BASE_SECONDS = 10.0
SECONDS_PER_MILLION_CHARACTERS = 10.0

_FIRST_TRY_SECONDS = 1.0
_UNTIMED_STEPS = 10**8  # about a second of matching
_REPEAT = regex.compile(r"[*+]|,\d*\}")
_CHOICE = regex.compile(r"\||(?<!\()\?")
_REPEATED_OR_UNUSUAL_GROUP = regex.compile(r"\)\s*[*+{]|\(\?(?![:=!<]|i\))")


def _untimed_length(pattern: str) -> int:
    """The length of row up to which `pattern` is sure to be quick, whatever the row holds.

    In n characters a match can start at n places, each repeat can end at n places, and each choice doubles the work.
    A group that repeats or recurses has no such bound. Literal signs are counted too, which errs on the safe side.
    """
    if _REPEATED_OR_UNUSUAL_GROUP.search(pattern):
        return 0
    steps = _UNTIMED_STEPS >> len(_CHOICE.findall(pattern))
    degree = 1 + len(_REPEAT.findall(pattern))
    return int(steps ** (1 / degree))


class TimedPattern(ABC):
    """A function that applies a pattern to a row, and raises `InputError` if that takes too long."""

    key: str  # of the recipe, for the error

    def __init__(self, pattern: str) -> None:
        """Compile the pattern."""
        self._pattern = regex.compile(pattern)
        self._untimed_length = _untimed_length(pattern)

    def __call__(self, row: str) -> str:
        """What the pattern makes of the row."""
        if len(row) <= self._untimed_length:  # reading the clock takes several times as long as cleaning a short row
            return self._apply(row, None)
        with suppress(TimeoutError):
            return self._apply(row, _FIRST_TRY_SECONDS)
        return self._apply_slowly(row)

    @abstractmethod
    def _apply(self, row: str, timeout: float | None) -> str:
        """Make one attempt, which raises `TimeoutError` after `timeout` seconds."""

    def _apply_slowly(self, row: str) -> str:
        """Try until this thread has itself spent the limit on one attempt.

        The clock of `regex` also counts the other threads, and on Windows the time spent waiting for a processor.
        """
        limit = BASE_SECONDS + SECONDS_PER_MILLION_CHARACTERS * len(row) / 1e6
        timeout = 1.25 * limit
        while True:
            started = time.thread_time()
            with suppress(TimeoutError):
                return self._apply(row, timeout)
            if time.thread_time() - started >= limit:
                raise self._refusal(row, limit)
            timeout *= 2

    def _refusal(self, row: str, limit: float) -> InputError:
        """The error for a row that took over `limit` seconds."""
        return InputError(
            f"The pattern {self._pattern.pattern} of `{self.key}` takes over {limit:.0f} seconds on one row, of "
            f"{len(row):,} characters. It backtracks: give its repeats a bound, as in "
            r"\S{1,64} for \S+, and put no repeat inside another."
        )


class TimedRemoval(TimedPattern):
    """A function that removes a pattern's matches from a row."""

    key = "clean.remove"

    def __init__(self, pattern: str, left: "str | Callable[[regex.Match[str]], str]" = "") -> None:
        """Compile the pattern. `left` is what stays in place of a match."""
        super().__init__(pattern)
        self._left = left

    def _apply(self, row: str, timeout: float | None) -> str:
        """Make one attempt."""
        cleaned: str = self._pattern.sub(self._left, row, timeout=timeout)
        return cleaned
