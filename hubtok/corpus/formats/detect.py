"""Tell a file's format from the recipe, its name and its content, and hand it to that format's reader."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count, islice, zip_longest

from hubtok.corpus.files import NotTextError, Part, ReadStats
from hubtok.corpus.formats.batching import encoded_batches
from hubtok.corpus.formats.columns import NoColumnError
from hubtok.corpus.formats.extraction import extracted
from hubtok.corpus.formats.guard import guarded
from hubtok.corpus.formats.registry import FORMATS, Cutting, named_format
from hubtok.corpus.formats.split_column import labels_in, rows_of_split
from hubtok.corpus.streams import can_be_cut, first_bytes, refuse_lfs_pointer
from hubtok.native import Ragged
from hubtok.recipe.schema import Format


def _format_by_magic(part: Part) -> Format | None:
    """The binary format that the file's first bytes announce, if any."""
    start = first_bytes(part)
    for entry in FORMATS.values():
        if entry.magic and start.startswith(entry.magic):
            return entry.name
    return None


def detect(part: Part, stats: ReadStats | None = None) -> Format:
    """The format to read a file as. Doubt raises `InputError` or, where strays are allowed, gives `stats` a warning."""
    refuse_lfs_pointer(part)
    claimed = part.reading.format or named_format(part.file.name) or _format_by_magic(part) or "text"
    sniff = FORMATS[claimed].sniff
    if sniff is None:
        return claimed
    try:
        return sniff(part, claimed)
    except NotTextError as error:
        (stats or ReadStats()).doubt(part, error)
        return part.reading.plain


def can_be_split(part: Part) -> bool:
    """Whether workers can each read a part of the file."""
    cutting = FORMATS[detect(_columns(part)[0])].cutting
    if cutting is Cutting.BETWEEN_LINES:
        return can_be_cut(part)
    return cutting is Cutting.BY_READER


def _read_column(part: Part, format: Format, stats: ReadStats) -> Iterator[Ragged]:
    """The rows of the source's split, from the file's text or from one column."""
    read = FORMATS[format].read
    batches = read(part, stats)
    if part.reading.extract:
        batches = extracted(part, part.reading.extract, batches, stats)
    else:
        batches = guarded(part, format, batches, stats)
    return rows_of_split(part, read, batches, stats)


def _columns(part: Part) -> list[Part]:
    """The part once for each column that `column` names, as `question+answer` does. A name may have a + of its own."""
    names = [name.strip() for name in (part.reading.column or "").split("+")]
    if len(names) == 1 or not all(names):
        return [part]
    columns = [part.with_column(name) for name in dict.fromkeys(names)]
    entry = FORMATS[detect(columns[0])]
    if not entry.has_columns:
        return [part]
    try:
        next(entry.read(part.whole, ReadStats()), None)
    except NoColumnError:
        return columns
    return [part]


def _numbered_rows(part: Part, stats: ReadStats) -> Iterator[tuple[int, bytes]]:
    """Each row with its line, or with its number from 1 in a format that has no lines."""
    numbers = count(1)
    for rows in _read_file(part, stats):
        lines = stats.row_lines or list(islice(numbers, rows.size))
        yield from zip(lines, rows.strings(), strict=False)


def _read_columns(columns: list[Part], stats: ReadStats) -> Iterator[Ragged]:
    """A row from each of several columns in turn."""
    first = replace(stats)  # it shares the counters, so that the file is counted once
    others = [ReadStats(lambda size: stats.advance(0), wants_lines=stats.wants_lines) for _ in columns[1:]]
    records = zip_longest(*map(_numbered_rows, columns, [first, *others]))
    for lines, rows in encoded_batches(row for record in records for row in record if row):
        stats.row_lines = lines
        yield rows


def _read_file(part: Part, stats: ReadStats) -> Iterator[Ragged]:
    """The rows of a part, in the format that it proves to have."""
    columns = _columns(part)
    if len(columns) > 1:
        return _read_columns(columns, stats)
    (part,) = columns
    format = detect(part, stats)
    stats.read_as(part, format)
    stats.row_lines = None
    stats.row_splits = None
    stats.sample_fields = None
    return _read_column(part, format, stats)


def read_rows(part: Part, stats: ReadStats) -> Iterator[Ragged]:
    """The raw rows of a part of a file, in batches. Where strays are allowed, a table with no text gives none."""
    try:
        yield from _read_file(part, stats)
    except NoColumnError as error:
        stats.doubt(part, error)
        stats.read_as(part, "a table with no text")


def splits_of_rows(part: Part) -> Iterator[set[str]]:
    """The splits that a file's rows name, a batch at a time. There are no batches if it has no column of splits."""
    part = _columns(part)[0]
    return labels_in(part, FORMATS[detect(part)].read)
