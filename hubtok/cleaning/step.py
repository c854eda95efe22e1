"""One step of cleaning, as a function and as the code that a card shows for it."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import regex

from hubtok.display import python_literal


class Step(NamedTuple):
    """One step of cleaning."""

    apply: Callable[[str], str]
    code: str  # an expression of `text` that does the same


def replacing(old: str, new: str) -> Step:
    """The step that replaces a literal string."""
    return Step(lambda text: text.replace(old, new), f"text.replace({python_literal(old)}, {python_literal(new)})")


def substituting(pattern: str, new: str) -> Step:
    """The step that replaces the matches of a regular expression."""
    code = f"regex.sub({python_literal(pattern)}, {python_literal(new)}, text)"
    return Step(partial(regex.compile(pattern).sub, new), code)
