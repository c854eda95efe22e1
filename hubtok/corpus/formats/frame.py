"""A frame: what most lines of a supposed text file share, and is not text."""

from collections.abc import Callable
from typing import NamedTuple

from hubtok.corpus.formats.fields import FEWEST_ROWS, shown, yaml_string
from hubtok.display import excerpt

_MOST = 0.7  # the share of the lines that must have a frame
_PROBES = 8  # lines that are tried before all are
EDGE = 200  # characters at each end of a line in which a frame is looked for


class Frame(NamedTuple):
    """What the lines of a file share."""

    what: str  # completes "most lines ..."
    line: str  # one that has it
    advice: str  # the keys that read the text alone, if there is any; completes "Set ..."

    def message(self, plain: str) -> str:
        """What to tell the user. `plain` is the format that reads the file as it is."""
        cause = f"most lines {self.what}, as in {excerpt(self.line, 80)!r}."
        first_choice = f"Set {self.advice}; or" if self.advice else "Name the files that hold the text, or set"
        return f"{cause} {first_choice} `format: {plain}` if it is all text."


def is_most(count: int, lines: list[str]) -> bool:
    """Whether so many are most of the lines, and enough to tell by."""
    return count >= FEWEST_ROWS and count >= _MOST * len(lines)


def shared_by_most(lines: list[str], has_it: Callable[[str], object]) -> list[str]:
    """The lines that have something, if most do, and otherwise none. A few lines settle it for ordinary text."""
    probes = lines[:: max(len(lines) // _PROBES, 1)]
    if 3 * sum(1 for line in probes if has_it(line)) < len(probes):
        return []
    having = [line for line in lines if has_it(line)]
    return having if is_most(len(having), lines) else []


def extract_key(pattern: str, text: str) -> str:
    """The key that sets this pattern, and the text that it gives for one line."""
    return f"`extract: {yaml_string(pattern)}` to read {shown(text)}"
