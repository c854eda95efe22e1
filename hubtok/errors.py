"""Every failure a user can meet. Each message names the cause and the fix."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any

from hubtok.secrets import redact

_END_OF_HEAD_NOUN = re.compile(r"(?= (?:of|left|beyond) )|$")


class HubtokError(Exception):
    """Base of all hubtok's errors; `exit_code` is what the command line exits with."""

    exit_code = 1
    result: Any = None  # the `Result` so far, when a folder was built before the failure

    def __str__(self) -> str:
        return redact(super().__str__())


class OutsideError(HubtokError):
    """Something outside failed: the network, the Hub, a credential, the disk."""

    exit_code = 1


class InputError(HubtokError, ValueError):
    """A bad recipe, argument or input file."""

    exit_code = 2

    def __init__(self, *args: object, fix: dict[str, Any] | None = None) -> None:
        """`fix` has the recipe's keys that settle the error and lose no text, if one setting does."""
        super().__init__(*args)
        self.fix = fix or {}


class UnreadableError(InputError):
    """Stored files are damaged, or are of a kind that cannot be loaded."""


class LoadError(UnreadableError):
    """The files do not load as a tokenizer or a table."""


class NewerFormatError(InputError):
    """A later release of hubtok wrote the folder or the repo."""


class RefusedError(HubtokError):
    """All worked, but going on would break a check, a model or a promise."""

    exit_code = 3


def listing(names: Iterable[object], most: int = 12, between: str = ", ") -> str:
    """Join names for a message, cut short when there are many."""
    items = [str(name) for name in names]
    if not items:
        return "none"
    joined = between.join(items[:most])
    return f"{joined} and {len(items) - most:,} more" if len(items) > most else joined


def bullets(lines: Iterable[str]) -> str:
    """The lines as a list, to follow a colon in a message."""
    return "".join(f"\n  - {line}" for line in lines)


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """The closest choice as a question; empty if none is close."""
    close = get_close_matches(word, list(choices), n=1)
    return f"Did you mean {close[0]}?" if close else ""


def suggestion(word: str, choices: Iterable[str]) -> str:
    """The closest choice as a question, else all the choices."""
    names = list(choices)
    return did_you_mean(word, names) or f"Choose from: {listing(names, 20)}."


def plural(count: int, noun: str) -> str:
    """A count and its noun.

    >>> plural(1, "file"), plural(3000, "file of another type")
    ('1 file', '3,000 files of another type')
    """
    if count != 1:
        noun = _END_OF_HEAD_NOUN.sub("s", noun, count=1)
    return f"{count:,} {noun}"


class VerificationError(RefusedError):
    """The written files do not behave as training expects."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"Verification failed, so nothing is written: {cause}.")
