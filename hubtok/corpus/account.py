"""A source's account. All its text is trained on, held out, or left out for a named reason.

A row counts with its bytes as it was read, before any cleaning. A file that is not read counts with its size.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import NamedTuple

from hubtok.display import size_text
from hubtok.errors import plural
from hubtok.records import AccountRecord, JsonObject

MOST_GUESSED = 0.05  # the share of a source's text that all guesses together may not reach
MOST_EXAMPLES = 2
_ON_A_GUESS = ", on a guess"


class Reason(str):
    """Why some text is left out, where that may be by a key or on a guess."""

    def when(self, is_guess: bool) -> str:
        """The reason as the account gives it."""
        return self + _ON_A_GUESS if is_guess else str(self)


OTHER_SPLIT = Reason("another split")
NO_SPLIT = Reason("no split")
NO_COLUMN = Reason("no text column")
OTHER_SHEET = Reason("another sheet")
NOT_TEXT = Reason("not the text")
SECRETS = Reason("secrets")
REPEATED = "in another file too"
TITLE = "title"
EMPTY = "empty"
EXTRACT = "extract"
CLEAN = "clean"
NUMBERS = "numbers"
PRIVATE_WORDS = "private_words"


@dataclass(frozen=True)
class Amount:
    """An amount of text. `rows` and `files` count those that are in it whole."""

    rows: int = 0
    bytes: int = 0
    files: int = 0

    def __add__(self, other: "Amount") -> "Amount":
        return Amount(self.rows + other.rows, self.bytes + other.bytes, self.files + other.files)

    def __bool__(self) -> bool:
        return bool(self.rows or self.bytes or self.files)

    def __str__(self) -> str:
        counts = [plural(count, noun) for count, noun in ((self.files, "file"), (self.rows, "row")) if count]
        return ", ".join([*counts, size_text(self.bytes)] if self.bytes else counts)

    def record(self) -> dict[str, int]:
        return {key: value for key, value in asdict(self).items() if value or key == "bytes"}


class LeftOut(dict[str, Amount]):
    """Amounts of text, by the reason for which they are left out."""

    def add(self, reason: str, amount: Amount) -> None:
        if amount:
            self[reason] = self.get(reason, Amount()) + amount

    def __add__(self, other: Mapping[str, Amount]) -> "LeftOut":
        both = LeftOut(self)
        for reason, amount in other.items():
            both.add(reason, amount)
        return both

    @property
    def guessed(self) -> dict[str, int]:
        """The bytes that each guess leaves out."""
        return {reason: amount.bytes for reason, amount in self.items() if reason.endswith(_ON_A_GUESS)}


class Account(NamedTuple):
    """What became of one source's text."""

    trained: Amount
    heldout: Amount
    left_out: LeftOut
    is_whole: bool  # unless `max_rows` or `max_bytes` ended the reading, so that the rest has no known size

    @property
    def bytes(self) -> int:
        return sum(self.left_out.values(), self.trained + self.heldout).bytes

    def record(self, label: str) -> AccountRecord:
        return {
            "source": label,
            "bytes": self.bytes,
            "whole": self.is_whole,
            "trained": self.trained.record(),
            "heldout": self.heldout.record(),
            "left_out": {reason: amount.record() for reason, amount in sorted(self.left_out.items())},
        }

    def line(self, use: str = "trained on") -> str:
        """The account, for a person. `use` is what is done with the text that is not held out."""
        shares = ((self.trained, use), (self.heldout, "held out"))
        clauses = [f"{size_text(amount.bytes)} {what}" for amount, what in shares if amount]
        if self.left_out:
            reasons = "; ".join(f"{reason}: {amount}" for reason, amount in sorted(self.left_out.items()))
            clauses.append(f"{size_text(sum(self.left_out.values(), Amount()).bytes)} left out ({reasons})")
        rest = "" if self.is_whole else ". The rest is beyond max_rows or max_bytes"
        return f"of {size_text(self.bytes)}: {', '.join(clauses) or 'no text'}{rest}"


class Example(NamedTuple):
    """The start of a row, before and after cleaning."""

    read: str
    cleaned: str


_AMOUNTS = ("read", "trained", "heldout", "clean_trained", "clean_heldout", "learned")


@dataclass
class Totals:
    """The figures of one shard, or of many added up."""

    read: Amount = Amount()  # the rows that are not empty; limits apply to these
    trained: Amount = Amount()
    heldout: Amount = Amount()
    left_out: LeftOut = field(default_factory=LeftOut)
    clean_trained: Amount = Amount()  # the training rows after cleaning
    clean_heldout: Amount = Amount()
    learned: Amount = Amount()  # the clean training rows, less their secrets
    limit_reached: bool = False  # `max_rows` or `max_bytes` ended the reading
    splits: Counter[str] = field(default_factory=Counter)  # rows, by their value in a column of splits
    examples: list[Example] = field(default_factory=list)  # the first rows
    markup: Counter[str] = field(default_factory=Counter)  # see `shards.markup_in`

    def __iadd__(self, other: "Totals") -> "Totals":
        for name in (*_AMOUNTS, "left_out", "splits", "markup"):
            setattr(self, name, getattr(self, name) + getattr(other, name))
        self.limit_reached |= other.limit_reached
        self.examples = [*self.examples, *other.examples][:MOST_EXAMPLES]
        return self

    def __add__(self, other: "Totals") -> "Totals":
        return replace(self).__iadd__(other)

    def record(self) -> JsonObject:
        left_out = {reason: amount.record() for reason, amount in self.left_out.items()}
        return vars(self) | {name: getattr(self, name).record() for name in _AMOUNTS} | {"left_out": left_out}

    @classmethod
    def from_record(cls, record: JsonObject) -> "Totals":
        typed: JsonObject = {name: Amount(**record[name]) for name in _AMOUNTS}
        typed |= {name: Counter(record[name]) for name in ("splits", "markup")}
        typed["left_out"] = LeftOut({reason: Amount(**amount) for reason, amount in record["left_out"].items()})
        typed["examples"] = [Example(*example) for example in record["examples"]]
        return cls(**record | typed)
