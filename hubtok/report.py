"""How the stages speak while they work. The library prints nothing; the command line passes a reporter that does."""

from typing import NamedTuple


class Table(NamedTuple):
    header: list[str]
    rows: list[list[str]]
    align: str  # a letter for each column: l(eft), r(ight), or t(oken text, left)


class Reporter:
    """Keeps the warnings and drops all else. Subclass it to watch a run."""

    def __init__(self) -> None:
        self.warnings: list[str] = []

    def warn(self, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)
            self.warned(message)

    def warned(self, message: str) -> None:
        """A warning that has not been given before."""

    def progress(self, step: str, done: int, total: int, in_bytes: bool = False) -> None:
        """A step is under way. May be called from any thread."""

    def done(self, step: str, summary: str) -> None:
        """A step has ended."""

    def note(self, message: str) -> None:
        """A detail of the step that has just ended."""

    def table(self, table: Table) -> None:
        """Figures for a person to read."""
