"""Excel workbooks (.xlsx): the text column of the one sheet that has such a column."""

import io
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

from hubtok.corpus.files import Fields, Part, ReadStats
from hubtok.corpus.formats.columns import NoColumnError, candidates, choose_column
from hubtok.corpus.formats.split_column import split_column_number, split_label
from hubtok.corpus.formats.tables import find_header
from hubtok.corpus.streams import Line, Place, in_labelled_batches
from hubtok.engine.arrays import Ragged
from hubtok.errors import InputError, listing

_TOP_ROWS = 30  # enough to find the header, and to compare the rows below it
_SHEET_SIGN = "!"  # `column: Sheet2!text`, as in a formula
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, LookupError, SyntaxError, TypeError, ValueError)


class _SheetColumn(NamedTuple):
    """Where a sheet's text is."""

    sheet: str
    first_row: int  # from 1
    number: int  # from 1


def _open(part: Part, data: bytes, formulas: bool) -> Any:
    """Open a workbook. A formula's cell gives the formula if `formulas`, and otherwise its stored result."""
    try:
        import openpyxl
    except ImportError:
        raise part.error(None, "reading .xlsx needs openpyxl. Install it: pip install 'hubtok[xlsx]'") from None
    warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions, which hold no text
    workbook = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=not formulas)
    for sheet in workbook.worksheets:
        sheet.reset_dimensions()  # some programs store too small a size, which would hide rows
    return workbook


def _top_lines(sheet: Any) -> list[str]:
    """A sheet's first rows, as the lines of a table with tabs."""
    rows = []
    for values in islice(sheet.iter_rows(values_only=True), _TOP_ROWS):
        rows.append(["" if value is None else " ".join(str(value).replace('"', "'").split()) for value in values])
    width = max((len(row) for row in rows), default=0)
    return ["\t".join(row + [""] * (width - len(row))) for row in rows]


def _header_row(top: list[str], wanted: str | None) -> int | None:
    """The index of the header among the first rows, if one names the text column."""
    table = find_header(top, wanted, tabs=True)
    if table is None or not candidates(top[table.above].split("\t"), wanted):
        return None
    return table.above


def _column_in(part: Part, sheet: str, top: list[str], wanted: str | None) -> _SheetColumn | None:
    """The text column of one sheet, if it has one."""
    if wanted and wanted.isdecimal() and int(wanted) > 0:
        if int(wanted) > len(top[0].split("\t")):
            return None
        header = _header_row(top, None)
        return _SheetColumn(sheet, 1 if header is None else header + 2, int(wanted))
    header = _header_row(top, wanted)
    if header is None:
        return None
    names = top[header].split("\t")
    name = choose_column(part._replace(reading=part.reading._replace(column=wanted)), names, header + 1)
    return _SheetColumn(sheet, header + 2, names.index(name) + 1)


def _text_column(part: Part, tops: dict[str, list[str]]) -> _SheetColumn:
    """The one text column of the sheets whose first rows are `tops`."""
    wanted = part.reading.column
    if wanted and _SHEET_SIGN in wanted:
        sheet, _, wanted = wanted.rpartition(_SHEET_SIGN)
        if sheet not in tops:
            raise part.error(None, f"there is no sheet {sheet} for `column`. The sheets are: {listing(tops)}.")
        tops = {sheet: tops[sheet]}
    columns = [_column_in(part, sheet, top, wanted) for sheet, top in tops.items()]
    found = [column for column in columns if column]
    if len(found) == 1:
        return found[0]
    if found:
        choices = []
        for column in found:
            cells = tops[column.sheet][max(column.first_row - 2, 0)].split("\t")
            choices.append(f"{column.sheet}{_SHEET_SIGN}{wanted or cells[column.number - 1]}")
        advice = f"Set `column` to one of: {listing(choices)}. To read several, give each a source."
        raise part.error(None, f"several sheets could hold the text. {advice}")
    first_rows = [next(line for line in top if line.strip()) for top in tops.values()]
    names = listing(name for row in first_rows for name in row.split("\t") if name)
    cause = f"there is no column {wanted}" if wanted else "no column has a usual name for text"
    advice = f"Set `column` to one of: {names}. If the sheet has no header, set it to a number from 1."
    raise part.error(None, f"{cause}. {advice}", NoColumnError)


def _fields(top: list[str], column: _SheetColumn) -> Fields:
    """The values of each column in a sheet's first rows, from its header down."""
    header, *rows = (line.split("\t") for line in top[max(column.first_row - 2, 0) :])
    columns = {name: [row[number] for row in rows] for number, name in enumerate(header) if name}
    return Fields(header[column.number - 1], columns)


def _texts(part: Part, column: _SheetColumn, results: Any, formulas: Any) -> Iterator[Line]:
    """The column's cells. What Excel shows for a number or a date depends on the reader's locale, so it is refused."""
    from openpyxl.utils.escape import unescape

    place = {"min_row": column.first_row, "min_col": column.number, "max_col": column.number}
    pairs = zip(results[column.sheet].iter_rows(**place), formulas[column.sheet].iter_rows(**place), strict=True)
    for row, ((cell,), (written,)) in enumerate(pairs, column.first_row):
        if cell.value is None:
            if written.data_type == "f" and cell.data_type != "str":
                cause = f"the text in sheet {column.sheet} is a formula with no stored result"
                raise part.error(row, f"{cause}. Open the workbook in a spreadsheet program, and save it.")
            yield Line(row, "")
        elif isinstance(cell.value, str) and cell.data_type != "e":
            yield Line(row, unescape(cell.value).replace("\r\n", "\n"))
        else:
            cause = f"cell {cell.coordinate} of sheet {column.sheet} holds {cell.value}, which is not stored as text"
            raise part.error(row, f"{cause}. Format the cell as text and type it again, or save the sheet as CSV.")


def _with_splits(
    texts: Iterator[Line], column: _SheetColumn, top: list[str], sheet: Any
) -> Iterator[tuple[Place, str]]:
    """Each text with its row and its split. `top` is the sheet's first rows."""
    rows = [line.split("\t") for line in top]
    header = rows[column.first_row - 2] if column.first_row > 1 else []
    number = split_column_number(header, rows[column.first_row - 1 :], column.number - 1)
    if number is None:
        yield from (((row, None), text) for row, text in texts)
        return
    name = header[number] if header else ""
    values = sheet.iter_rows(min_row=column.first_row, min_col=number + 1, max_col=number + 1, values_only=True)
    for (row, text), (value,) in zip(texts, values, strict=True):
        label = split_label(name, "" if value is None else str(value)) if text else None
        yield (row, label), text


def read_xlsx(part: Part, stats: ReadStats) -> Iterator[Ragged]:
    """Read the text column of a workbook. Its header is found as in a CSV file."""
    with part.file.open() as stream:
        data = stream.read()
    try:
        results = _open(part, data, formulas=False)
        tops = {sheet.title: _top_lines(sheet) for sheet in results.worksheets}
        filled = {sheet: top for sheet, top in tops.items() if "".join(top).strip()}
        column = _text_column(part, filled)
        stats.read_as(part, f"xlsx, sheet {column.sheet}")
        stats.sample_fields = lambda: _fields(filled[column.sheet], column)
        stats.skipped["other sheet"] += len(filled) - 1
        stats.skipped["title line"] += max(column.first_row - 2, 0)
        texts = _texts(part, column, results, _open(part, data, formulas=True))
        for rows in in_labelled_batches(
            _with_splits(texts, column, filled[column.sheet], results[column.sheet]), stats
        ):
            stats.advance(0)  # raises if the run is over
            yield rows
    except InputError:  # which is a ValueError too
        raise
    except _DAMAGE as error:
        advice = "Get it again, or save it as .xlsx with no password."
        raise part.error(None, f"this is not a whole Excel workbook ({error}). {advice}") from None
    stats.advance(part.size)
