"""CSV and TSV as people save them: any usual delimiter, a title above the header, quotes that are or are not syntax."""

import csv
import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from hubtok.corpus.files import Part, ReadStats
from hubtok.corpus.formats.columns import candidates, choose_column
from hubtok.corpus.streams import MAX_ROW_BYTES, head, lines
from hubtok.errors import InputError
from hubtok.native import Ragged

_DELIMITERS = ",;\t|"
_HEADER_WITHIN = 20  # lines
_QUOTED = re.compile(r'"(?:[^"]|"")*"')
_ROWS_AT_ONCE = 8192


class Layout(NamedTuple):
    delimiter: str
    above: int  # lines before the header
    header: list[str]
    column: int = 0
    has_header: bool = True

    @property
    def first_row(self) -> int:
        return self.above + self.has_header


def unquoted(field: str, always: bool = False) -> str:
    """In a file whose quotes are text, a field with doubled ones has still been quoted by some program."""
    return field[1:-1].replace('""', '"') if (always or '""' in field) and _QUOTED.fullmatch(field) else field


def _cells(line: str, delimiter: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True), [])]


def _filled(cells: list[str]) -> int:
    return sum(map(bool, cells))


def _delimiters(start: list[str], tabs: bool) -> str:
    """The likeliest first. Excel may name it on a first line of its own."""
    named = re.fullmatch(r'"?sep=(.)"?', start[0], re.IGNORECASE)
    return named[1] if named else "\t" * tabs + _DELIMITERS


def find_header(start: list[str], wanted: str | None, tabs: bool = False) -> Layout | None:
    """The first line that names the text column, and has no table above it. A lone name may be only a title."""
    lone = None
    for number, line in enumerate(start[:_HEADER_WITHIN]):
        for delimiter in _delimiters(start, tabs):
            if not candidates(cells := _cells(line, delimiter), wanted):
                continue
            widths = [_filled(_cells(other, delimiter)) for other in start[:number]]
            below = [len(_cells(other, delimiter)) for other in start[number + 1 : number + 9] if other.strip()]
            if _filled(cells) > 1 and sum(width >= _filled(cells) for width in widths) <= 1:
                if not lone or (below and 2 * below.count(len(cells)) > len(below)):
                    return Layout(delimiter, number, cells)
            elif _filled(cells) == 1 and _filled(start[:number]) <= 2 and (not lone or lone.above == number):
                lone = max(filter(None, [lone, Layout(delimiter, number, cells)]), key=lambda found: len(found.header))
    return lone


def _layout(part: Part, tabs: bool) -> Layout | None:
    start, wanted = head(part), part.reading.column
    if not any(line.strip() for line in start):
        return None
    numbered = bool(wanted and wanted.isdecimal() and int(wanted))
    if not numbered and (found := find_header(start, wanted, tabs)):
        return found._replace(column=found.header.index(choose_column(part, found.header, found.above + 1)))
    sample = [line for line in start[:_HEADER_WITHIN] if line.strip()]
    delimiter = max(_delimiters(start, tabs), key=lambda sign: sum(sign in line for line in sample))
    first = next((line for line in sample if delimiter in line), sample[0])
    cells = _cells(first, delimiter)
    if numbered and int(wanted or 0) <= len(cells):
        headed = find_header(start, None, tabs) or Layout(delimiter, 0, cells, has_header=False)
        return headed._replace(column=int(wanted or 0) - 1)
    try:
        choose_column(part, cells, start.index(first) + 1)
    except InputError as error:
        other = "its number, from 1" if len(cells) > 1 else "1, or set `format: text`"
        raise type(error)(f"{error} If the file has no header, set `column` to {other}.") from None
    raise part.error(1, "cannot tell the header from the rows. Put it on the first line, or set `column` to a number.")


def _quoted_records(part: Part, layout: Layout, watch: ReadStats) -> Iterator[tuple[int, list[str]]]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_BYTES))
    source, line = lines(part, watch), layout.first_row + 1
    header = "".join(list(islice(source, layout.first_row))[-1:])
    delimiter = layout.delimiter if len(layout.header) > 1 else "\x1f"  # in a lone column, a comma is text
    reader = csv.reader(source, delimiter=delimiter, skipinitialspace=f"{delimiter} " in header, strict=True)
    try:
        for record in reader:
            yield line, record
            line = layout.first_row + reader.line_num + 1
    except csv.Error as error:
        advice = 'Put the field in quotes and double each " in it, or use tabs and `format: tsv`.'
        raise part.error(line, f"a quote is left open, or stands inside a quoted field ({error}). {advice}") from None


def _literal_records(part: Part, layout: Layout, watch: ReadStats) -> Iterator[tuple[int, list[str]]]:
    for line, text in islice(enumerate(lines(part, watch), 1), layout.first_row, None):
        yield line, text.removesuffix("\n").split("\t")


def _quotes_are_syntax(part: Part, layout: Layout) -> bool:
    """Common Voice writes a sentence's quotes as they are; spreadsheets quote fields. Only the whole file tells."""
    if layout.has_header and '"' in head(part)[layout.above]:
        return True
    ragged = loose = doubled = bare = False
    wrapped = 0
    for _, record in _literal_records(part, layout, ReadStats()):
        ragged |= any(record) and len(record) != len(layout.header)
        if text := "".join(record[layout.column : layout.column + 1]):
            whole = text[0] == '"' and bool(_QUOTED.fullmatch(text))
            wrapped, bare = wrapped + whole, bare or not whole
            loose, doubled = loose or ('"' in text and not whole), doubled or (whole and '""' in text)
    if ragged and _quotes_span_cells(part, layout):
        return True
    return not loose and (doubled or (wrapped > 1 and not bare))


def _quotes_span_cells(part: Part, layout: Layout) -> bool:
    """In a file whose lines differ in width: whether quoted tabs and line ends explain that."""
    uneven, spanning = False, None
    try:
        for line, record in _quoted_records(part, layout, ReadStats()):
            uneven |= any(record) and len(record) != len(layout.header)
            spanning = spanning or (line if any("\t" in cell or "\n" in cell for cell in record) else None)
    except InputError:
        return False
    if uneven and spanning and not part.reading.format:
        advice = "Set `format: csv` if it does, or `format: tsv` if quotes are only text."
        raise part.error(spanning, f"the rows differ in width, and a quote here may enclose tabs or lines. {advice}")
    return not uneven


def _text_of(part: Part, layout: Layout, line: int, record: list[str]) -> str:
    width = len(layout.header)
    if len(record) > width and any(cell.strip() for cell in record[width:]):
        cause = f"the row has {len(record)} fields and the {'header' if layout.has_header else 'first'} has {width}"
        raise part.error(line, f"{cause}. Put text that holds {layout.delimiter!r} in quotes, or set `format`.")
    if len(record) <= layout.column and any(" " in cell.strip() for cell in record):
        raise part.error(line, "the row ends before its text column. Put text that spans lines in quotes.")
    return "".join(record[layout.column : layout.column + 1])


def read_table(part: Part, watch: ReadStats, tabs: bool) -> Iterator[Ragged]:
    if not (layout := _layout(part, tabs)):
        return
    watch.skipped["title line"] += layout.above
    tabbed = layout.delimiter == "\t" and part.reading.format != "csv"
    literal = tabbed and not _quotes_are_syntax(part, layout)
    records = (_literal_records if literal else _quoted_records)(part, layout, watch)
    while batch := [_text_of(part, layout, *record) for record in islice(records, _ROWS_AT_ONCE)]:
        yield Ragged.of((unquoted(text) if literal else text).encode() for text in batch)
