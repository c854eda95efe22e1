"""The result of comparing old files with new ones."""

from collections.abc import Iterable
from typing import NamedTuple


class Difference(NamedTuple):
    """What a model trained on the old files meets in the new ones. With no breaks, the model survives."""

    breaks: tuple[str, ...] = ()  # why it does not survive
    notices: tuple[str, ...] = ()  # changes that move no id
    grew: bool = False  # every old id stands, and new ones follow them

    @classmethod
    def combined(cls, parts: Iterable["Difference"]) -> "Difference":
        """All that any of the parts found, each line once."""
        found = list(parts)
        breaks = dict.fromkeys(line for part in found for line in part.breaks)
        notices = dict.fromkeys(line for part in found for line in part.notices)
        return cls(tuple(breaks), tuple(notices), any(part.grew for part in found))
