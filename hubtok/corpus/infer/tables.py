"""Tables as people save them: any usual delimiter, a title above the header, quotes that are or are not syntax."""

import csv
import re
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

from hubtok.corpus.files import expanded_size
from hubtok.corpus.infer.columns import FIRST_RECORDS, candidates, joined_names, no_text_column, text_columns
from hubtok.corpus.infer.doubt import Doubt, Offer
from hubtok.corpus.plan import NO_DELIMITER, Part
from hubtok.corpus.read.batches import FirstRecords, ReadStats, is_text, shown_names
from hubtok.corpus.read.excel import SHEET_SIGN, first_rows
from hubtok.corpus.read.streams import HEAD_BYTES, head
from hubtok.corpus.read.tables import QUOTED, cells_of, open_table
from hubtok.errors import InputError

_DELIMITERS = ",;\t|"
_HEADER_WITHIN_LINES = 20
_MOST_TITLE_LINES = 2  # above the header of a table of one column
_ROWS_TO_COMPARE = 8  # with a header, for their width
_LONGEST_LINE = 100_000  # characters; below the csv module's default limit
_DIGITS = re.compile(r"\d+")
_NAME = re.compile(r"[^\W\d][\w .()/-]{0,40}")


class Header(NamedTuple):
    """A line that may name a table's columns."""

    delimiter: str
    above: int  # lines before it
    cells: list[str]


def _count_filled(strings: list[str]) -> int:
    return len(strings) - strings.count("")


def delimiters(start: list[str], given: str | None, tabs: bool) -> str:
    """The delimiters to try, the likeliest first. Excel may name one on a first line of its own."""
    if given:
        return given
    if named := re.fullmatch(r'"?sep=(.)"?', start[0], re.IGNORECASE):
        return named[1]
    return "\t" + _DELIMITERS if tabs else _DELIMITERS


def _as_wide_above(start: list[str], table: Header) -> int:
    """How many lines above the header are as wide as it is."""
    width = _count_filled(table.cells)
    return sum(_count_filled(cells_of(line, table.delimiter)) >= width for line in start[: table.above])


def _is_like_its_neighbour(start: list[str], table: Header) -> bool:
    """Whether the header has a cell such as `u2` where the line below it, or else above, has one such as `u3`."""
    below = [line for line in start[table.above + 1 : table.above + _ROWS_TO_COMPARE] if line.strip()]
    neighbours = below or start[: table.above][-1:]
    if not neighbours:
        return False
    for cell, other in zip(table.cells, cells_of(neighbours[0], table.delimiter), strict=False):
        if _DIGITS.search(cell) and _DIGITS.sub("0", cell) == _DIGITS.sub("0", other):
            return True
    return False


def _has_table_above(start: list[str], table: Header) -> bool:
    """Whether the lines above the header show that it is really a row. A single one may be a title."""
    as_wide = _as_wide_above(start, table)
    return as_wide > 1 or (as_wide == 1 and _is_like_its_neighbour(start, table))


def _rows_fit_header(start: list[str], table: Header) -> bool:
    """Whether most of the lines just below the header have as many cells as it has."""
    below = start[table.above + 1 : table.above + 1 + _ROWS_TO_COMPARE]
    widths = [len(cells_of(line, table.delimiter)) for line in below if line.strip()]
    return 2 * widths.count(len(table.cells)) > len(widths)


def find_header(start: list[str], wanted: str | None, signs: str) -> Header | None:
    """Find the first line that names the text column and has no table above it.

    A line with that name alone may be only a title, so it gives way to a wider header that fits the rows below it.
    """
    lone: Header | None = None
    for number, line in enumerate(start[:_HEADER_WITHIN_LINES]):
        for delimiter in signs:
            cells = cells_of(line, delimiter)
            if not candidates(cells, wanted):
                continue
            table = Header(delimiter, number, cells)
            names = _count_filled(cells)
            if names > 1 and not _has_table_above(start, table):
                if lone is None or _rows_fit_header(start, table):
                    return table
            elif names == 1 and _count_filled(start[:number]) <= _MOST_TITLE_LINES:
                # Of the delimiters that leave the name alone on its line, take the one that gives most cells.
                is_better = lone is None or (lone.above == number and len(cells) > len(lone.cells))
                if is_better:
                    lone = table
    return lone


def _likeliest_delimiter(sample: list[str], signs: str) -> str:
    """The delimiter that most lines have. Of several, the first that gives every line the same width."""

    def evidence(sign: str) -> tuple[int, bool]:
        """How many lines have the sign, and whether it splits them all alike."""
        widths = {len(cells_of(line, sign)) for line in sample}
        is_regular = len(widths) == 1 or sign == "\t"  # a tab is hardly ever text
        return sum(sign in line for line in sample), is_regular

    return max(signs, key=evidence)


def _header_over_numbered_column(part: Part, start: list[str], signs: str) -> Header | None:
    """The header of a table whose column is given by number, where a row whose text is "text" may pass for one."""
    table = find_header(start, None, signs)
    if table is None or _is_like_its_neighbour(start, table):
        return None
    if len(table.cells) == 1:
        return table
    below = "".join(start[table.above + 1 : table.above + 1 + 1])
    stands_out = _DIGITS.search(below) and not _DIGITS.search(start[table.above])
    if _as_wide_above(start, table) and not stands_out:
        offers = [Offer({"header": table.above + 1}, "if it is the header"), Offer({"header": 0}, "if it is a row")]
        raise Doubt(part.file, table.above + 1, "cannot tell whether this line is the header or a row", offers)
    return table


def numbered(rows: Iterable[list[str]]) -> dict[str, list[str]]:
    """The values of each field of some rows, by its number from 1."""
    columns: dict[str, list[str]] = {}
    for row in rows:
        for number, value in enumerate(row, 1):
            columns.setdefault(str(number), []).append(value)
    return columns


def _named(header: list[str], rows: list[list[str]]) -> dict[str, list[str]]:
    """The values of each column, by its name or else by its number."""
    values = numbered([header, *rows])
    return {own[0] if int(number) <= len(header) and own[0] else number: own[1:] for number, own in values.items()}


def _no_column(part: Part, line: int, wanted: str | None, first: list[str], rows: list[list[str]]) -> Doubt:
    """The doubt about a table with no text column. If its first row may be text, it offers columns by number."""
    is_header = all(_NAME.fullmatch(cell) and is_text(cell) for cell in first if cell)
    spaced = [name for name, values in _named(first, rows).items() if " " in name and " " in "".join(values)]
    stands_out = any(_DIGITS.search(cell) for row in rows[:1] for cell in row) and not _DIGITS.search("".join(first))
    if is_header and (stands_out or not spaced):
        doubt = no_text_column(part, line, wanted, _named(first, rows))
        doubt.more += " If the file has no header, set `column` to a number from 1."
        return doubt
    return no_text_column(part, line, wanted, numbered([first, *rows]), first)


def _with_columns(
    part: Part, start: list[str], signs: str, wanted: str | None, is_whole: bool
) -> tuple[Part, FirstRecords]:
    """A table with its delimiter, its header and its text columns, and its first records."""
    given = part.layout.header
    sample = [line for line in start[max((given or 0) - 1, 0) :][:_HEADER_WITHIN_LINES] if line.strip()] or [""]
    delimiter = _likeliest_delimiter(sample, signs)
    numbers = joined_names(wanted or "")
    is_by_number = all(number.isdecimal() and int(number) > 0 for number in numbers)
    if given is not None:
        header = Header(delimiter, given - 1, cells_of(sample[0], delimiter)) if given else None
    else:
        header = _header_over_numbered_column(part, start, signs) if is_by_number else find_header(start, wanted, signs)
    delimiter = header.delimiter if header else delimiter
    line = header.above + 1 if header else 0
    records = csv.reader((text[:_LONGEST_LINE] for text in start[line:]), delimiter=delimiter, skipinitialspace=True)
    rows = list(islice(filter(any, ([cell.strip() for cell in record] for record in records)), FIRST_RECORDS))
    widest = next((row for row in rows[:_HEADER_WITHIN_LINES] if len(row) > 1), rows[0] if rows else [])
    if header is None and not (is_by_number and max(map(int, numbers)) <= len(widest)):
        raise _no_column(
            part, start.index(sample[0]) + 1, wanted, widest, rows[rows.index(widest) + 1 :] if rows else []
        )

    first = FirstRecords(
        _named(header.cells, rows) if header else numbered(rows), set(), is_whole and len(rows) < FIRST_RECORDS
    )
    columns = tuple(numbers) if is_by_number else text_columns(part, first, wanted, line)
    is_one_column = len(header.cells if header else widest) == 1 and delimiter != "\t"
    return part.read_as(columns=columns, delimiter=NO_DELIMITER if is_one_column else delimiter, header=line), first


def _quotes_span_cells(part: Part, width: int, most_rows: int | None, is_vouched_for: bool) -> bool:
    """Whether quoted delimiters and line ends explain why the lines of a file differ in width."""
    widths_differ = False
    spanning_line = None  # the first on which a quoted field holds a delimiter or a line end
    try:
        for line, record in islice(open_table(part.read_as(quoted=True), ReadStats())[1], most_rows):
            widths_differ = widths_differ or (len(record) != width and any(record))
            if spanning_line is None and any(str(part.layout.delimiter) in cell or "\n" in cell for cell in record):
                spanning_line = line
    except InputError:
        return False
    if widths_differ and spanning_line and not is_vouched_for:
        offers = [Offer({"quoted": True}, "if it does"), Offer({"quoted": False}, "if quotes are only text")]
        raise Doubt(part.file, spanning_line, "the rows differ in width, and a quote here may span cells", offers)
    return not widths_differ


def quotes_are_syntax(part: Part, first: FirstRecords, most_rows: int | None, is_vouched_for: bool) -> bool | None:
    """Whether a table's quotes enclose fields. Only the whole file tells, so this is None if it has over `most_rows`.

    Common Voice writes a sentence's quotes as they are, while spreadsheets quote fields.
    """
    layout = part.layout
    if layout.header and '"' in head(part)[layout.header - 1]:
        return True
    header, records = open_table(part.read_as(quoted=False), ReadStats())
    name = layout.columns[0]
    column = int(name) - 1 if name.isdecimal() else header.index(name) if name in header else 0
    width = len(header or first.values)
    widths_differ = has_doubled_quote = has_unquoted_text = has_stray_quote = False
    quoted_texts = 0
    for _, record in islice(records, most_rows):
        widths_differ = widths_differ or (len(record) != width and any(record))
        text = record[column] if column < len(record) else ""
        if text.startswith('"') and QUOTED.fullmatch(text):
            quoted_texts += 1
            has_doubled_quote = has_doubled_quote or '""' in text
        elif text:
            has_unquoted_text = True
            has_stray_quote = has_stray_quote or '"' in text
    if next(records, None):
        return None
    if widths_differ and _quotes_span_cells(part, width, most_rows, is_vouched_for):
        return True
    return not has_stray_quote and (has_doubled_quote or (quoted_texts > 1 and not has_unquoted_text))


def table_layout(part: Part, start: list[str], wanted: str | None) -> tuple[Part, FirstRecords]:
    """A CSV or TSV file with all of its layout but `quoted`, and its first records."""
    signs = delimiters(start, part.layout.delimiter, tabs=part.layout.format == "tsv")
    return _with_columns(part, start, signs, wanted, is_whole=expanded_size(part.file) <= HEAD_BYTES)


def workbook_layout(part: Part, wanted: str | None) -> tuple[Part, FirstRecords]:
    """A workbook with the text column of the one sheet that has such a column, and that sheet's first records."""
    sheets = {name: rows for name, rows in first_rows(part, FIRST_RECORDS).items() if any(map(any, rows))}
    if wanted and SHEET_SIGN in wanted:
        name, _, wanted = wanted.partition(SHEET_SIGN)
        wanted = wanted.replace(name + SHEET_SIGN, "")
        if name not in sheets:
            raise part.error(None, f"there is no sheet {name} for `column`. The sheets are: {shown_names(sheets)}.")
        sheets = {name: sheets[name]}
    found = []
    doubts = []
    for name, rows in sheets.items():
        width = max(map(len, rows))
        cells = [[" ".join(cell.replace('"', "'").split()) for cell in row + [""] * (width - len(row))] for row in rows]
        try:
            sheet, first = _with_columns(part, list(map("\t".join, cells)), "\t", wanted, len(rows) < FIRST_RECORDS)
        except Doubt as doubt:
            doubts.append((len(rows), doubt))
            continue
        columns = tuple(f"{name}{SHEET_SIGN}{column}" for column in sheet.layout.columns)
        found.append((sheet.read_as(columns=columns, delimiter=None), first))
    if len(found) > 1:
        offers = [Offer({"column": "+".join(sheet.layout.columns)}, "to read that sheet") for sheet, _ in found]
        raise Doubt(part.file, None, "several sheets could hold the text", offers, "To read all, give each a source.")
    if not found:
        raise max(doubts, key=lambda pair: pair[0])[1] if doubts else no_text_column(part, None, wanted, {"1": [""]})
    return found[0]
