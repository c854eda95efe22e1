"""The figures of a reading: how much text there was, and what became of it."""

from collections import Counter
from dataclasses import asdict, dataclass, field
from typing import NamedTuple

from hubtok.native import Ragged
from hubtok.records import JsonObject

MOST_WARNINGS = 3
MOST_EXAMPLES = 2


class Example(NamedTuple):
    """The start of a row, before and after cleaning."""

    read: str
    cleaned: str


@dataclass(frozen=True)
class Amount:
    """An amount of text."""

    rows: int = 0
    bytes: int = 0

    @classmethod
    def of(cls, batch: Ragged) -> "Amount":
        """The amount of text in a batch of rows."""
        return cls(batch.size, len(batch.data))

    def __add__(self, other: "Amount") -> "Amount":
        """Both amounts together."""
        return Amount(self.rows + other.rows, self.bytes + other.bytes)


@dataclass
class Totals:
    """The figures of one shard, or of many added up."""

    read: Amount = Amount()  # the rows that are not empty, before cleaning; limits apply to these
    kept: Amount = Amount()  # after cleaning, and without the held-out share
    heldout: Amount = Amount()  # the held-out share, after cleaning
    formats: Counter[str] = field(default_factory=Counter)  # files, by the format that they were read as
    skipped: Counter[str] = field(default_factory=Counter)  # rows and lines, by the reason
    limit_reached: bool = False  # `max_rows` or `max_bytes` ended the reading
    warnings: list[str] = field(default_factory=list)  # the first few of the readers' doubts
    examples: list[Example] = field(default_factory=list)  # the first rows
    markup: Counter[str] = field(default_factory=Counter)  # see `inspection.markup_in`

    def __add__(self, other: "Totals") -> "Totals":
        """The figures of both readings together."""
        return Totals(
            read=self.read + other.read,
            kept=self.kept + other.kept,
            heldout=self.heldout + other.heldout,
            formats=self.formats + other.formats,
            skipped=self.skipped + other.skipped,
            limit_reached=self.limit_reached or other.limit_reached,
            warnings=list(dict.fromkeys([*self.warnings, *other.warnings]))[:MOST_WARNINGS],
            examples=[*self.examples, *other.examples][:MOST_EXAMPLES],
            markup=self.markup + other.markup,
        )

    def record(self) -> JsonObject:
        """The figures as JSON, for the cache."""
        return {
            "read": asdict(self.read),
            "kept": asdict(self.kept),
            "heldout": asdict(self.heldout),
            "formats": self.formats,
            "skipped": self.skipped,
            "limit_reached": self.limit_reached,
            "warnings": self.warnings,
            "examples": self.examples,
            "markup": self.markup,
        }

    @classmethod
    def from_record(cls, record: JsonObject) -> "Totals":
        """The figures that `record` stored."""
        return cls(
            read=Amount(**record["read"]),
            kept=Amount(**record["kept"]),
            heldout=Amount(**record["heldout"]),
            formats=Counter(record["formats"]),
            skipped=Counter(record["skipped"]),
            limit_reached=record["limit_reached"],
            warnings=record["warnings"],
            examples=[Example(*example) for example in record["examples"]],
            markup=Counter(record["markup"]),
        )
