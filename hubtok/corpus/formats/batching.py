"""What the readers that parse in Python share: numbered lines in, and batches of rows out."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple, TypeVar

import pyarrow as pa

from hubtok.corpus.files import Part, ReadStats
from hubtok.corpus.streams import BLOCK_BYTES, blocks
from hubtok.native import Ragged

_ROWS_AT_ONCE = 8192
_Place = TypeVar("_Place")

Place = tuple[int, str | None]  # the line on which a table's row starts, and its `split_label`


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


def encoded_batches(rows: Iterable[tuple[_Place, bytes]]) -> Iterator[tuple[list[_Place], Ragged]]:
    """Gather (place, row) pairs into batches that are bounded in rows and bytes. Each comes with its rows' places."""
    lines = []
    texts = []
    size = 0
    for line, text in rows:
        lines.append(line)
        texts.append(text)
        size += len(text)
        if size >= BLOCK_BYTES or len(texts) == _ROWS_AT_ONCE:
            yield lines, Ragged.of(texts)
            lines = []
            texts = []
            size = 0
    if texts:
        yield lines, Ragged.of(texts)


def in_batches(rows: Iterable[tuple[int, str]], stats: ReadStats) -> Iterator[Ragged]:
    """The texts as batches of rows. Each comes with the number of the line on which it starts."""
    for lines, batch in encoded_batches((line, text.encode()) for line, text in rows):
        stats.row_lines = lines
        yield batch


def report_places(places: list[Place], stats: ReadStats) -> None:
    """Tell `stats` the line and the split of each row of a batch."""
    stats.row_lines = [line for line, _ in places]
    labels = [label for _, label in places]
    stats.row_splits = None if labels.count(None) == len(labels) else pa.array(labels, pa.string())


def in_labelled_batches(rows: Iterable[tuple[Place, str]], stats: ReadStats) -> Iterator[Ragged]:
    """The texts of a table as batches of rows. Each comes with its line and its split."""
    for places, batch in encoded_batches((place, text.encode()) for place, text in rows):
        report_places(places, stats)
        yield batch
