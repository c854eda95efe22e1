"""Excel workbooks (.xlsx). A column is given with its sheet, as in `Sheet2!text`."""

import io
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

from hubtok.corpus.account import OTHER_SHEET, TITLE
from hubtok.corpus.plan import Part
from hubtok.corpus.read.batches import Columns, NoColumnError, ReadStats, is_text, shown_names, table_batches
from hubtok.corpus.read.tables import column_index
from hubtok.display import excerpt
from hubtok.errors import InputError
from hubtok.installed import install

SHEET_SIGN = "!"
_TITLE_ROWS = 2  # a sheet with no more rows of text than this is a title page
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, LookupError, SyntaxError, TypeError, ValueError)


@contextmanager
def _opened(part: Part, formulas: bool = False) -> Iterator[Any]:
    """Yield a workbook. A formula's cell gives the formula if `formulas`, and otherwise its stored result."""
    try:
        import openpyxl
    except ImportError:
        raise part.error(None, f"reading .xlsx needs openpyxl. Install it: {install('xlsx')}") from None
    warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions, which hold no text
    with part.file.open() as stream:
        data = stream.read()
    try:
        workbook = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=not formulas)
        for sheet in workbook.worksheets:
            sheet.reset_dimensions()  # some programs store too small a size, which would hide rows
        yield workbook
    except InputError:  # which is a ValueError too
        raise
    except _DAMAGE as error:
        advice = "Get it again, or save it as .xlsx with no password."
        raise part.error(None, f"this is not a whole Excel workbook ({excerpt(str(error))}). {advice}") from None


def _rows(sheet: Any) -> Iterator[list[str]]:
    for values in sheet.iter_rows(values_only=True):
        yield ["" if value is None else str(value).strip() for value in values]


def first_rows(part: Part, most: int) -> dict[str, list[list[str]]]:
    with _opened(part) as workbook:
        return {sheet.title: list(islice(_rows(sheet), most)) for sheet in workbook.worksheets}


def _text(part: Part, sheet: str, cell: Any, written: Any) -> str:
    """A cell's text. What Excel shows for a number or a date depends on the reader's locale, so that is refused."""
    from openpyxl.utils.escape import unescape

    if cell.value is None:
        if written.data_type == "f" and cell.data_type != "str":
            cause = f"the text in sheet {excerpt(sheet)} is a formula with no stored result"
            raise part.error(written.row, f"{cause}. Open the workbook in a spreadsheet program, and save it.")
        return ""
    if isinstance(cell.value, str) and cell.data_type != "e":
        return str(unescape(cell.value)).replace("\r\n", "\n")
    cause = f"cell {cell.coordinate} of sheet {excerpt(sheet)} holds {excerpt(str(cell.value))}"
    advice = "Format the cell as text and type it again, or save the sheet as CSV."
    raise part.error(cell.row, f"{cause}, which is not stored as text. {advice}")


def _cells(part: Part, results: Any, formulas: Any, stats: ReadStats) -> Iterator[tuple[int, list[str]]]:
    """Each row of a sheet, with the cells of the layout's columns."""
    layout = part.layout
    above = layout.header or 0
    *titles, first = list(islice(_rows(results), max(above, 1))) or [[]]
    for title in filter(any, titles):
        stats.leave_out(TITLE, "".join(title))
    names = [name.rpartition(SHEET_SIGN)[2] for name in layout.names]
    width = max([len(first), *(int(name) for name in names if name.isdecimal())])
    indices = [column_index(part, first if above else [], width, name) for name in names]
    place = {"min_row": above + 1, "max_col": max(indices) + 1}
    pairs = zip(results.iter_rows(**place), formulas.iter_rows(**place), strict=True)
    for row, (cells, written) in enumerate(pairs, above + 1):
        texts = [_text(part, results.title, cells[at], written[at]) for at in indices[: len(layout.columns)]]
        yield row, texts + [str(cells[at].value or "") for at in indices[len(texts) :]]


def read_xlsx(part: Part, stats: ReadStats) -> Iterator[Columns]:
    """Read the layout's columns, which are of one sheet."""
    name = part.layout.columns[0].rpartition(SHEET_SIGN)[0]
    with _opened(part) as results, _opened(part, formulas=True) as formulas:
        if name not in results.sheetnames:
            message = f"there is no sheet {name} for `column`. The sheets are: {shown_names(results.sheetnames)}."
            raise part.error(None, message, NoColumnError)
        for sheet in (sheet for sheet in results.worksheets if sheet.title != name):
            texts = [text for row in _rows(sheet) if (text := "".join(filter(is_text, row)))]
            reason = OTHER_SHEET.when("column" in part.guessed) if len(texts) > _TITLE_ROWS else TITLE
            for text in texts:
                stats.leave_out(reason, text)
        for columns in table_batches(part.layout.names, _cells(part, results[name], formulas[name], stats)):
            stats.advance(0)  # raises if the run is over
            yield columns
    stats.advance(part.size)
