"""What the readers that parse in Python share: numbered lines in, and batches of rows out."""

from collections.abc import Iterable, Iterator
from itertools import groupby, islice
from typing import NamedTuple

from hubtok.corpus.files import Part, ReadStats
from hubtok.corpus.streams import blocks
from hubtok.native import Ragged

_ROWS_AT_ONCE = 8192


class Line(NamedTuple):
    """A line of a file with no white space at its ends, or a row with the line on which it starts."""

    number: int
    text: str


def stripped_lines(part: Part, stats: ReadStats) -> Iterator[Line]:
    """Every line of the part. A byte-order mark at a line's start is dropped: joining files leaves one there."""
    for block in blocks(part, stats):
        for number, text in enumerate(block.lines(), block.line):
            yield Line(number, text.removeprefix("\ufeff").strip())


def paragraphs(part: Part, stats: ReadStats) -> Iterator[list[Line]]:
    """Each run of lines that are not blank."""
    for is_filled, run in groupby(stripped_lines(part, stats), key=lambda line: bool(line.text)):
        if is_filled:
            yield list(run)


def in_batches(rows: Iterable[Line], stats: ReadStats) -> Iterator[Ragged]:
    """The texts as batches of rows. Each comes with the number of the line on which it starts."""
    remaining = iter(rows)
    while batch := list(islice(remaining, _ROWS_AT_ONCE)):
        stats.row_lines = [row.number for row in batch]
        yield Ragged.of(row.text.encode() for row in batch)
