"""How much text a reading met, what became of it, and the limits of `max_rows` and `max_bytes`."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from typing import NamedTuple

import numpy as np

from hubtok.engine.arrays import Ragged
from hubtok.recipe.schema import Source
from hubtok.records import JsonObject

MOST_WARNINGS = 3
MOST_EXAMPLES = 2

UNLIMITED = 1 << 62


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


class Limit(NamedTuple):
    """How much may still be read. Empty rows do not count."""

    rows: int = UNLIMITED
    bytes: int = UNLIMITED

    @classmethod
    def of(cls, source: Source) -> "Limit":
        """The limit that a recipe sets on a source."""
        return cls(source.max_rows or UNLIMITED, int(source.max_bytes or UNLIMITED))

    def after(self, used: Amount) -> "Limit":
        """What is left once `used` has been read."""
        rows = UNLIMITED if self.rows == UNLIMITED else self.rows - used.rows
        size = UNLIMITED if self.bytes == UNLIMITED else self.bytes - used.bytes
        return Limit(rows, size)

    def is_reached_by(self, used: Amount) -> bool:
        """Whether reading `used` leaves nothing."""
        return used.rows >= self.rows or used.bytes >= self.bytes

    def shards_likely_to_fit(self, largest: Amount) -> int:
        """How many shards fit if each is twice the largest so far. None is taken to fit until one has text."""
        if not largest.rows or not largest.bytes:
            return 0
        return min(self.rows // (2 * largest.rows), self.bytes // (2 * largest.bytes))


NO_LIMIT = Limit()


def truncated(row: bytes, size: int) -> bytes:
    """At most the first `size` bytes of a row, ending at a whole character."""
    return row[:size].decode("utf-8", "ignore").encode()


def _up_to(batch: Ragged, limit: Limit) -> Ragged:
    """The start of a batch that reaches the limit."""
    filled = np.flatnonzero(np.diff(batch.offsets))
    last_by_rows = filled[: limit.rows][-1]
    last_by_bytes = np.searchsorted(batch.offsets, limit.bytes) - 1
    last = min(last_by_rows, last_by_bytes)
    rows = batch.take(np.arange(last + 1)).strings()
    rows[-1] = truncated(rows[-1], limit.bytes - int(batch.offsets[last]))
    return Ragged.of(rows)


def limited(batches: Iterable[Ragged], limit: Limit, totals: Totals) -> Iterator[Ragged]:
    """The batches up to the limit. Sets `totals.limit_reached` if it stops there."""
    if limit == NO_LIMIT:
        yield from batches
        return
    for batch in batches:
        filled_rows = int(np.count_nonzero(np.diff(batch.offsets)))
        amount = Amount(filled_rows, len(batch.data))
        if limit.is_reached_by(amount):
            totals.limit_reached = True
            yield _up_to(batch, limit)
            return
        limit = limit.after(amount)
        yield batch
