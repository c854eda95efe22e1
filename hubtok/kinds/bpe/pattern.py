"""Split text by `options.pattern`, and name that key when tokenizers gives up on it."""

from collections.abc import Iterator
from contextlib import contextmanager

from hubtok.engine.splitters import splitter
from hubtok.errors import InputError
from hubtok.native import Ragged

_GAVE_UP = "Onig: Regex search error"  # how tokenizers panics when a match has backtracked past its limit


@contextmanager
def pattern_errors(pattern: str) -> Iterator[None]:
    """Turn a panic over `pattern`, in this process or as the consumer reports it, into an `InputError`."""
    try:
        yield
    except BaseException as error:  # Rust's panics are not Exceptions
        if _GAVE_UP not in str(error):
            raise
        raise InputError(
            f"`options.pattern` backtracks so much that tokenizers gives up on it: {pattern}\n"
            r"Put no repeat inside another, or make the inner one possessive, as in (?:\w++ ?)+ for (?:\w+ ?)+."
        ) from error


def split_by(rows: Ragged, splits: tuple[str, ...]) -> Ragged:
    """Cut rows by each pattern in turn. Only the first can be the user's own."""
    with pattern_errors(splits[0] if splits else ""):
        return splitter(splits)(rows)
