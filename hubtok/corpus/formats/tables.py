"""CSV and TSV as people save them: any usual delimiter, a title above the header, quotes that are or are not syntax."""

import csv
import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple

from hubtok.corpus.files import Fields, Part, ReadStats
from hubtok.corpus.formats.columns import candidates, choose_column
from hubtok.corpus.formats.split_column import split_column_number, split_label
from hubtok.corpus.streams import MAX_ROW_BYTES, Place, head, in_labelled_batches, lines
from hubtok.engine.arrays import Ragged
from hubtok.errors import InputError

_DELIMITERS = ",;\t|"
_NO_DELIMITER = "\x1f"  # for a table of one column, in which a comma is text
_HEADER_WITHIN_LINES = 20
_MOST_TITLE_LINES = 2  # above the header of a table of one column
_ROWS_TO_COMPARE = 8  # with a header, for their width
_LONGEST_HEADER = 100_000  # characters; below the csv module's default limit
_QUOTED = re.compile(r'"(?:[^"]|"")*"')
_DIGITS = re.compile(r"\d+")
_ROWS_TO_JUDGE_BY = 200

Records = Iterator[tuple[int, list[str]]]  # each row's line number and fields


class TableLayout(NamedTuple):
    """How a file's table is laid out."""

    delimiter: str
    above: int  # lines before the header
    header: list[str]  # or the first row, if there is no header
    column: int = 0  # of the text
    has_header: bool = True

    @property
    def first_row(self) -> int:
        """How many lines come before the rows."""
        return self.above + 1 if self.has_header else self.above


def unquoted(field: str, always: bool = False) -> str:
    """Remove the quotes around a field that has doubled ones inside, or around any field if `always`.

    Even in a file whose quotes are text, such a field has been quoted by some program.
    """
    if (always or '""' in field) and _QUOTED.fullmatch(field):
        return field[1:-1].replace('""', '"')
    return field


def _cells(line: str, delimiter: str) -> list[str]:
    """The cells of one line, stripped."""
    reader = csv.reader([line[:_LONGEST_HEADER]], delimiter=delimiter, skipinitialspace=True)
    return [cell.strip() for cell in next(reader, [])]


def _count_filled(strings: list[str]) -> int:
    """How many of the strings are not empty."""
    return len(strings) - strings.count("")


def _delimiters(start: list[str], tabs: bool) -> str:
    """The delimiters to try, the likeliest first. Excel may name one on a first line of its own."""
    if named := re.fullmatch(r'"?sep=(.)"?', start[0], re.IGNORECASE):
        return named[1]
    if tabs:
        return "\t" + _DELIMITERS
    return _DELIMITERS


def _as_wide_above(start: list[str], table: TableLayout) -> int:
    """How many lines above the header are as wide as it is."""
    width = _count_filled(table.header)
    return sum(_count_filled(_cells(line, table.delimiter)) >= width for line in start[: table.above])


def _is_like_its_neighbour(start: list[str], table: TableLayout) -> bool:
    """Whether the header has a cell such as `u2` where the line below it, or else above, has one such as `u3`."""
    below = [line for line in start[table.above + 1 : table.above + _ROWS_TO_COMPARE] if line.strip()]
    neighbours = below or start[: table.above][-1:]
    if not neighbours:
        return False
    for cell, other in zip(table.header, _cells(neighbours[0], table.delimiter), strict=False):
        if _DIGITS.search(cell) and _DIGITS.sub("0", cell) == _DIGITS.sub("0", other):
            return True
    return False


def _has_table_above(start: list[str], table: TableLayout) -> bool:
    """Whether the lines above the header show that it is really a row. A single one may be a title."""
    as_wide = _as_wide_above(start, table)
    return as_wide > 1 or (as_wide == 1 and _is_like_its_neighbour(start, table))


def _rows_fit_header(start: list[str], table: TableLayout) -> bool:
    """Whether most of the lines just below the header have as many cells as it has."""
    below = start[table.first_row : table.first_row + _ROWS_TO_COMPARE]
    widths = [len(_cells(line, table.delimiter)) for line in below if line.strip()]
    return 2 * widths.count(len(table.header)) > len(widths)


def find_header(start: list[str], wanted: str | None, tabs: bool = False) -> TableLayout | None:
    """Find the first line that names the text column and has no table above it.

    A line with that name alone may be only a title, so it gives way to a wider header that fits the rows below it.
    """
    lone: TableLayout | None = None
    for number, line in enumerate(start[:_HEADER_WITHIN_LINES]):
        for delimiter in _delimiters(start, tabs):
            cells = _cells(line, delimiter)
            if not candidates(cells, wanted):
                continue
            table = TableLayout(delimiter, number, cells)
            names = _count_filled(cells)
            if names > 1 and not _has_table_above(start, table):
                if lone is None or _rows_fit_header(start, table):
                    return table
            elif names == 1 and _count_filled(start[:number]) <= _MOST_TITLE_LINES:
                # Of the delimiters that leave the name alone on its line, take the one that gives most cells.
                is_better = lone is None or (lone.above == number and len(cells) > len(lone.header))
                if is_better:
                    lone = table
    return lone


def _column_number(wanted: str | None) -> int | None:
    """The recipe's `column` if it is a number from 1."""
    if wanted and wanted.isdecimal() and int(wanted) > 0:
        return int(wanted)
    return None


def _likeliest_delimiter(sample: list[str], signs: str) -> str:
    """The delimiter that most lines have. Of several, the first that gives every line the same width."""

    def evidence(sign: str) -> tuple[int, bool]:
        """How many lines have the sign, and whether it splits them all alike."""
        widths = {len(_cells(line, sign)) for line in sample}
        is_regular = len(widths) == 1 or sign == "\t"  # a tab is hardly ever text
        return sum(sign in line for line in sample), is_regular

    return max(signs, key=evidence)


def _header_over_numbered_column(part: Part, start: list[str], tabs: bool) -> TableLayout | None:
    """The header of a table whose column is given by number, where a row whose text is "text" may pass for one."""
    table = find_header(start, None, tabs)
    if table is None or _is_like_its_neighbour(start, table):
        return None
    if len(table.header) == 1:
        return table
    below = "".join(start[table.first_row : table.first_row + 1])
    stands_out = _DIGITS.search(below) and not _DIGITS.search(start[table.above])
    if _as_wide_above(start, table) and not stands_out:
        advice = "Put a header on the first line, and set `column` to a name."
        raise part.error(table.above + 1, f"cannot tell whether this line is the header or a row. {advice}")
    return table


def _find_table(part: Part, tabs: bool) -> TableLayout | None:
    """Work out the delimiter, the header and the text column from the first lines. None if the file is blank."""
    start = head(part)
    if not any(line.strip() for line in start):
        return None
    number = _column_number(part.reading.column)
    if number is None:
        table = find_header(start, part.reading.column, tabs)
        if table is not None:
            name = choose_column(part, table.header, table.above + 1)
            return table._replace(column=table.header.index(name))

    sample = [line for line in start[:_HEADER_WITHIN_LINES] if line.strip()]
    delimiter = _likeliest_delimiter(sample, _delimiters(start, tabs))
    first = next((line for line in sample if delimiter in line), sample[0])
    cells = _cells(first, delimiter)
    if number is not None and number <= len(cells):
        table = _header_over_numbered_column(part, start, tabs)
        if table is None:
            table = TableLayout(delimiter, 0, cells, has_header=False)
        return table._replace(column=number - 1)

    try:
        choose_column(part, cells, start.index(first) + 1)
    except InputError as error:
        other = "its number, from 1" if len(cells) > 1 else "1, or set `format: text`"
        raise type(error)(f"{error} If the file has no header, set `column` to {other}.") from None
    raise part.error(1, "cannot tell the header from the rows. Put it on the first line, or set `column` to a number.")


def _quoted_records(part: Part, table: TableLayout, stats: ReadStats) -> Records:
    """The rows of a table whose quotes are syntax, so that a field may hold delimiters and line ends."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_BYTES))
    source = lines(part, stats)
    above_rows = list(islice(source, table.first_row))
    header = above_rows[-1] if above_rows else ""
    delimiter = table.delimiter if len(table.header) > 1 else _NO_DELIMITER
    reader = csv.reader(source, delimiter=delimiter, skipinitialspace=f"{delimiter} " in header, strict=True)
    first_line = table.first_row + 1
    line = first_line
    try:
        for record in reader:
            yield line, record
            line = first_line + reader.line_num
    except csv.Error as error:
        advice = 'Put the field in quotes and double each " in it, or use tabs and `format: tsv`.'
        raise part.error(line, f"a quote is left open, or stands inside a quoted field ({error}). {advice}") from None


def _literal_records(part: Part, table: TableLayout, stats: ReadStats) -> Records:
    """The rows of a table with tabs whose quotes are text."""
    numbered = enumerate(lines(part, stats), 1)
    for line, text in islice(numbered, table.first_row, None):
        yield line, text.removesuffix("\n").split("\t")


def _quotes_are_syntax(part: Part, table: TableLayout) -> bool:
    """Whether the quotes in a table with tabs enclose fields. Only the whole file tells.

    Common Voice writes a sentence's quotes as they are, while spreadsheets quote fields.
    """
    if table.has_header and '"' in head(part)[table.above]:
        return True
    widths_differ = False
    quoted_texts = 0
    has_doubled_quote = False  # inside a quoted text
    has_unquoted_text = False
    has_stray_quote = False  # in a text that is not quoted as a whole
    for _, record in _literal_records(part, table, ReadStats()):
        if len(record) != len(table.header) and any(record):
            widths_differ = True
        text = record[table.column] if table.column < len(record) else ""
        if not text:
            continue
        if text[0] == '"' and _QUOTED.fullmatch(text):
            quoted_texts += 1
            if '""' in text:
                has_doubled_quote = True
        else:
            has_unquoted_text = True
            if '"' in text:
                has_stray_quote = True

    if widths_differ and _quotes_span_cells(part, table):
        return True
    if has_stray_quote:
        return False
    all_are_quoted = quoted_texts > 1 and not has_unquoted_text
    return has_doubled_quote or all_are_quoted


def _quotes_span_cells(part: Part, table: TableLayout) -> bool:
    """Whether quoted tabs and line ends explain why the lines of a file differ in width."""
    widths_differ = False
    spanning_line = None  # the first on which a quoted field holds a tab or a line end
    try:
        for line, record in _quoted_records(part, table, ReadStats()):
            if len(record) != len(table.header) and any(record):
                widths_differ = True
            if spanning_line is None and any("\t" in cell or "\n" in cell for cell in record):
                spanning_line = line
    except InputError:
        return False
    if widths_differ and spanning_line and not part.reading.format:
        cause = "the rows differ in width, and a quote here may enclose tabs or lines"
        advice = "Set `format: csv` if it does, or `format: tsv` if quotes are only text."
        raise part.error(spanning_line, f"{cause}. {advice}")
    return not widths_differ


def _text_of(part: Part, table: TableLayout, line: int, record: list[str]) -> str:
    """The text of one row. Raises if the row's width suggests that some of its text is in the wrong place."""
    width = len(table.header)
    if len(record) > width and any(cell.strip() for cell in record[width:]):
        model = "header" if table.has_header else "first"
        cause = f"the row has {len(record)} fields and the {model} has {width}"
        raise part.error(line, f"{cause}. Put text that holds {table.delimiter!r} in quotes, or set `format`.")
    if table.column < len(record):
        return record[table.column]
    if any(" " in cell.strip() for cell in record):
        raise part.error(line, "the row ends before its text column. Put text that spans lines in quotes.")
    return ""


def _fields(part: Part, table: TableLayout) -> Fields:
    """The values of each column in the first rows."""
    columns: dict[str, list[str]] = {name: [] for name in table.header if name}
    for line in head(part)[table.first_row :]:
        for name, cell in zip(table.header, _cells(line, table.delimiter), strict=False):
            if name:
                columns[name].append(cell)
    return Fields(table.header[table.column], columns)


def _labelled_texts(part: Part, table: TableLayout, records: Records) -> Iterator[tuple[Place, str]]:
    """The text of each row, with its line and its split."""
    first = list(islice(records, _ROWS_TO_JUDGE_BY))
    header = table.header if table.has_header else []
    number = split_column_number(header, [record for _, record in first], table.column)
    name = header[number] if number is not None and number < len(header) else ""
    for line, record in chain(first, records):
        text = _text_of(part, table, line, record)
        if number is None or not text:
            yield (line, None), text
        else:
            value = record[number] if number < len(record) else ""
            yield (line, split_label(name, unquoted(value, always=True))), text


def _read_table(part: Part, stats: ReadStats, tabs: bool) -> Iterator[Ragged]:
    """Read the text column of a table with any usual delimiter. `tabs` makes the tab the first to be tried."""
    table = _find_table(part, tabs)
    if table is None:
        return
    stats.skipped["title line"] += table.above
    quotes_may_be_text = table.delimiter == "\t" and part.reading.format != "csv"
    quotes_are_text = quotes_may_be_text and not _quotes_are_syntax(part, table)
    read_records = _literal_records if quotes_are_text else _quoted_records
    records = read_records(part, table, stats)
    stats.sample_fields = lambda: _fields(part, table)
    texts = _labelled_texts(part, table, records)
    if quotes_are_text:
        texts = ((place, unquoted(text)) for place, text in texts)
    yield from in_labelled_batches(texts, stats)


def read_csv(part: Part, stats: ReadStats) -> Iterator[Ragged]:
    """Read a table whose likeliest delimiter is the comma."""
    return _read_table(part, stats, tabs=False)


def read_tsv(part: Part, stats: ReadStats) -> Iterator[Ragged]:
    """Read a table whose likeliest delimiter is the tab."""
    return _read_table(part, stats, tabs=True)
