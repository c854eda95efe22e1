"""What an audit finds, and the rules that fix it."""

from collections import Counter
from dataclasses import dataclass, field
from enum import IntEnum, StrEnum
from typing import NamedTuple

from hubtok.records import JsonObject

_MOST_CHARACTERS = 50_000  # distinct characters or tags that one finding remembers
_MOST_FIXES = 1000  # for one finding; a second audit offers the rest


class Problem(StrEnum):
    """A kind of finding, as `--json` names it."""

    MIXED_SCRIPTS = "mixed scripts"
    LOOK_ALIKES = "look-alike letters"
    SPELLINGS = "two spellings"
    DIGITS = "digits"
    INVISIBLE = "invisible characters"
    TAGS = "tags"
    MOJIBAKE = "mojibake"
    LONE_MARKS = "lone marks"
    UNKNOWN = "unknown characters"


class Order(IntEnum):
    """The order in which fixes apply. Each is written for text that the earlier ones have been through."""

    TAG = 1
    MOJIBAKE = 2
    INVISIBLE = 3
    WORD = 4
    LETTER = 5
    JOINER_PATTERN = 6
    MARK_PATTERN = 7


class Fix(NamedTuple):
    """An entry of `clean.replace`, or a pattern of `clean.remove`."""

    order: Order
    old: str
    new: str = ""

    @property
    def is_pattern(self) -> bool:
        return self.order >= Order.JOINER_PATTERN


class Hit(NamedTuple):
    """One odd thing in a row."""

    problem: Problem
    characters: tuple[str, ...]
    fixes: tuple[Fix, ...] = ()
    subject: str = ""  # hits with one problem and one subject make one finding
    word: str = ""  # that it is in, by which to find it in a long row


class Row(NamedTuple):
    """A row as it was read, and where."""

    file: str
    line: int
    text: str  # in a finding, empty if it may be private


@dataclass
class AuditFinding:
    """One problem, in the text of one language."""

    problem: Problem
    subject: str = ""
    language: str | None = None
    count: int = 0  # rows
    rows: list[Row] = field(default_factory=list)  # the first ones
    characters: Counter[str] = field(default_factory=Counter)
    fixes: set[Fix] = field(default_factory=set)

    def add(self, hit: Hit) -> None:
        """Remember a hit's characters and fixes, as far as there is room."""
        for item in hit.characters:
            if item in self.characters or len(self.characters) < _MOST_CHARACTERS:
                self.characters[item] += 1
        if len(self.fixes) < _MOST_FIXES:
            self.fixes.update(hit.fixes)

    def record(self) -> JsonObject:
        return {
            "problem": self.problem.value,
            "characters": [item for item, _ in self.characters.most_common()],
            "count": self.count,
            "rows": [row._asdict() for row in self.rows],
            "language": self.language,
            "mendable": bool(self.fixes),
        }
