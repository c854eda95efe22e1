"""A source's raw rows, each with its file and its line."""

from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from hubtok.corpus.files import Part, ReadStats
from hubtok.corpus.formats.detect import detect, read_rows
from hubtok.corpus.limits import Limit, limited
from hubtok.corpus.source import PinnedSource
from hubtok.corpus.totals import Amount, Totals
from hubtok.native import Ragged


class LocatedBatch(NamedTuple):
    """Some rows of one file, before cleaning. Empty rows are among them."""

    part: Part
    rows: Ragged
    lines: Sequence[int]  # on which each row starts; in a format with no lines, the row's number from 1
    is_verbatim: bool  # the rows are documents, whose line ends are those of the file


def _file_batches(part: Part, limit: Limit, totals: Totals, stats: ReadStats) -> Iterator[LocatedBatch]:
    """The batches of a whole file, up to the limit."""
    is_verbatim = detect(part) == "documents" and not part.reading.extract
    next_number = 1
    for rows in limited(read_rows(part, stats), limit, totals):
        strings = rows.strings()
        lines: Sequence[int]
        if stats.row_lines is not None:
            lines = stats.row_lines[: rows.size]
        elif is_verbatim:
            *lines, next_number = accumulate((row.count(b"\n") for row in strings), initial=next_number)
        else:
            lines = range(next_number, next_number + rows.size)
            next_number += rows.size
        totals.read += Amount(rows.size - strings.count(b""), len(rows.data))
        yield LocatedBatch(part, rows, lines, is_verbatim)
    part.file.check_unchanged()


def located_batches(source: PinnedSource, advance: Callable[[int], None]) -> Iterator[LocatedBatch]:
    """The rows that a build reads of a source, in order. `advance` is told how many more bytes have been read.

    Each file is read from its top on one thread, since a later part of a file cannot know its lines.
    """
    limit = Limit.of(source.source)
    stats = ReadStats(advance, wants_lines=True)
    totals = Totals(skipped=stats.skipped, warnings=stats.warnings)
    for part in source.parts:
        yield from _file_batches(part, limit.after(totals.read), totals, stats)
        if totals.limit_reached:
            break
    source.check_reading(totals)
