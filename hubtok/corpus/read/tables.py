"""CSV and TSV, with the delimiter, the header and the quoting that the layout gives."""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice

from hubtok.corpus.account import TITLE
from hubtok.corpus.plan import Part
from hubtok.corpus.read.batches import Columns, NoColumnError, ReadStats, find_column, table_batches
from hubtok.corpus.read.streams import MAX_ROW_BYTES, lines

QUOTED = re.compile(r'"(?:[^"]|"")*"')
_LONGEST_HEADER = 100_000  # characters; below the csv module's default limit

Records = Iterator[tuple[int, list[str]]]  # each row's line number and fields


def unquoted(field: str, always: bool = False) -> str:
    """Remove the quotes around a field that has doubled ones inside, or around any field if `always`.

    Even in a file whose quotes are text, such a field has been quoted by some program.
    """
    if (always or '""' in field) and QUOTED.fullmatch(field):
        return field[1:-1].replace('""', '"')
    return field


def cells_of(line: str, delimiter: str) -> list[str]:
    reader = csv.reader([line[:_LONGEST_HEADER]], delimiter=delimiter, skipinitialspace=True)
    return [cell.strip() for cell in next(reader, [])]


def _quoted_records(part: Part, source: Iterator[str], first_line: int, skips_spaces: bool) -> Records:
    """The rows of a table whose quotes are syntax, so that a field may hold delimiters and line ends."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_BYTES))
    reader = csv.reader(source, delimiter=part.layout.delimiter or ",", skipinitialspace=skips_spaces, strict=True)
    line = first_line
    try:
        for record in reader:
            yield line, record
            line = first_line + reader.line_num
    except csv.Error as error:
        advice = 'Put the field in quotes and double each " in it, or set `quoted: false` if quotes are only text.'
        raise part.error(line, f"a quote is left open, or stands inside a quoted field ({error}). {advice}") from None


def open_table(part: Part, stats: ReadStats) -> tuple[list[str], Records]:
    """A table's header, which is empty if it has none, and its rows."""
    layout = part.layout
    delimiter = layout.delimiter or ","
    source = lines(part, stats)
    *titles, header = list(islice(source, layout.header or 0)) or [""]
    for title in filter(str.strip, titles):
        stats.leave_out(TITLE, title.strip())
    first_line = (layout.header or 0) + 1
    if layout.quoted:
        records = _quoted_records(part, source, first_line, skips_spaces=f"{delimiter} " in header)
    else:
        numbered = enumerate(source, first_line)
        records = ((line, text.removesuffix("\n").split(delimiter)) for line, text in numbered)
    return cells_of(header.removesuffix("\n"), delimiter), records


def column_index(part: Part, header: Sequence[str], width: int, name: str) -> int:
    """The index of a column that is given by its name, or by its number from 1."""
    if name.isdecimal() and 0 < int(name) <= width:
        return int(name) - 1
    if not header:
        advice = f"Set `column` to a number from 1 to {width}, or `header` to the line that names the columns."
        raise part.error(1, f"there is no column {name}. {advice}", NoColumnError)
    return find_column(part, header, name, part.layout.header)


def _cells(part: Part, records: Records, width: int, indices: list[int]) -> Records:
    """These cells of each row. Raises if a row's width suggests that some of its text is in the wrong place."""
    last_text = max(indices[: len(part.layout.columns)])
    widest = "header" if part.layout.header else "first"
    for line, record in records:
        if len(record) > width and any(cell.strip() for cell in record[width:]):
            cause = f"the row has {len(record)} fields and the {widest} has {width}"
            advice = f"Put text that holds {part.layout.delimiter!r} in quotes, or set `delimiter`."
            raise part.error(line, f"{cause}. {advice}")
        if len(record) < width:
            if len(record) <= last_text and any(" " in cell.strip() for cell in record):
                raise part.error(line, "the row ends before its text column. Put text that spans lines in quotes.")
            record += [""] * width
        yield line, [record[index] if part.layout.quoted else unquoted(record[index]) for index in indices]


def read_table(part: Part, stats: ReadStats) -> Iterator[Columns]:
    header, records = open_table(part, stats)
    first = next((row for row in records if any(row[1])), None)
    if first:
        width = len(header or first[1])
        indices = [column_index(part, header, width, name) for name in part.layout.names]
        yield from table_batches(part.layout.names, _cells(part, chain([first], records), width, indices))
