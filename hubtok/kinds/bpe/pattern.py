"""Split text by `options.pattern`, and name that key when it is slow or tokenizers gives up on it."""

from collections.abc import Iterator
from contextlib import contextmanager

from hubtok.engine.splitters import splitter, why_slow
from hubtok.errors import InputError
from hubtok.kinds.bpe.recipe import BpeOptions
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


def slow_pattern_note(options: BpeOptions) -> str | None:
    """What to tell a user whose pattern cannot be compiled. None if it can, or if nothing is split."""
    if options.effective_span == "any":
        return None
    reason = why_slow(options.layout.word_splits[0])
    if reason is None:
        return None
    return f"`options.pattern` is run by tokenizers, which counts more slowly, because it {reason}"
