"""What a reader yields, which is batches of named columns, and what it reports as it goes."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from hubtok.corpus.account import Amount, Totals
from hubtok.corpus.plan import Part
from hubtok.display import excerpt
from hubtok.engine.arrays import Array, Ragged
from hubtok.errors import InputError, listing

BLOCK_BYTES = 2 << 20
ROWS_AT_ONCE = 8192
TEXT = "text"  # the one column of a format that has no others

_LONGEST_NAME_SHOWN = 40
_MOST_NAMES_SHOWN = 30
_NOT_TEXT = re.compile(
    r"|(?=\D*\d)[\d\s.,:;/+%eETZ-]*|(?i:true|false|nan|null|none|n/?a)"
    r"|\S+\.(?i:wav|mp3|flac|ogg|opus|m4a|sph|mp4|webm|jpe?g|png|tiff?|npy|txt)"
)


def block_bytes(part: Part) -> int:
    """How much is read at a time. Each block takes the GIL a while, so a file that is shared out has large ones."""
    return BLOCK_BYTES * (4 if part.among > 1 else 1)


class Column(NamedTuple):
    """The values of one column in some records. A null is an empty value."""

    values: Ragged
    lines: Sequence[int] | None = None  # on which each starts, if the format has lines
    records: Array | None = None  # the record that each is of, if a record may have several or none


Columns = dict[str, Column]  # by the names that the layout gives them


class FirstRecords(NamedTuple):
    """The start of a file that has columns, for `infer` to choose among them."""

    values: dict[str, list[str]]  # every column's strings
    in_lists: set[str]  # the columns of which a record has a list
    is_whole: bool  # the file has no other records


class NoColumnError(InputError):
    """The file lacks the column that was asked for."""


@dataclass
class ReadStats:
    """What a reader reports as it goes. `advance` takes bytes of the file, and raises if the run is over."""

    advance: Callable[[int], None] = lambda size: None
    totals: Totals = field(default_factory=Totals)
    wants_lines: bool = False  # they are to be given even by a reader for which that is slow

    def leave_out(self, reason: str, text: str) -> None:
        """Count a row that a reader does not yield."""
        self.totals.left_out.add(reason, Amount(1, len(text.encode(errors="ignore"))))


def is_text(value: str) -> bool:
    """Whether a cell may be text: it is not blank, a number, a date, a truth value or a recording's file name."""
    return not _NOT_TEXT.fullmatch(value.strip())


def loosely(name: str) -> str:
    """A column's name without the differences of case, spacing and underscores."""
    return re.sub(r"[\s_\ufeff]+", " ", name).strip().casefold()


def spellings(names: Iterable[str], wanted: str) -> list[str]:
    names = list(names)
    return [name for name in names if name == wanted] or [name for name in names if loosely(name) == loosely(wanted)]


def shown_names(names: Iterable[str]) -> str:
    """Columns' names for a message. They may really be the cells of a first row."""
    return listing((excerpt(name, _LONGEST_NAME_SHOWN) for name in names), _MOST_NAMES_SHOWN)


def find_column(part: Part, names: Sequence[str], wanted: str, line: int | None = None) -> int:
    """The index of a column among a file's `names`. Raises an error that lists them if there are none or several."""
    found = spellings(names, wanted)
    if len(found) > 1:
        raise part.error(line, f"several columns are called {wanted}. Rename one.")
    if not found:
        key = "split_column" if wanted == part.layout.split_column else "column"
        message = f"there is no column {wanted}. Set `{key}` to one of: {shown_names(names)}."
        raise part.error(line, message, NoColumnError)
    return names.index(found[0])


def table_batches(names: Sequence[str], rows: Iterable[tuple[int, Sequence[str]]]) -> Iterator[Columns]:
    """Gather rows, each with its line and a cell for each of `names`, into batches of bounded size."""

    def batch() -> Columns:
        columns = zip(names, zip(*waiting, strict=True), strict=True)
        return {name: Column(Ragged.of(map(str.encode, cells)), lines) for name, cells in columns}

    lines: list[int] = []
    waiting: list[Sequence[str]] = []
    size = 0
    for line, cells in rows:
        lines.append(line)
        waiting.append(cells)
        size += sum(map(len, cells))
        if size >= BLOCK_BYTES // 2 or len(lines) == ROWS_AT_ONCE:
            yield batch()
            lines, waiting, size = [], [], 0
    if lines:
        yield batch()


def text_batches(rows: Iterable[tuple[int, str]]) -> Iterator[Columns]:
    """Gather the texts of a format that has no columns, each with its line."""
    return table_batches([TEXT], ((line, [text]) for line, text in rows))
