"""Stop at a file whose first rows do not look like text. Where strays are allowed, warn instead."""

from collections.abc import Iterator
from itertools import pairwise

from hubtok.corpus.files import NotTextError, Part, ReadStats
from hubtok.corpus.formats.fields import FEWEST_ROWS, field_doubt, has_short_repeats, is_only_digits
from hubtok.corpus.formats.frame_finders import find_frame
from hubtok.corpus.formats.names import is_document
from hubtok.errors import InputError
from hubtok.native import Ragged
from hubtok.recipe.schema import Format

_SAMPLE_ROWS = 200
_SAMPLE_BYTES = 1 << 16
_ROW_BYTES = 1 << 12  # of each row that is judged


def _first_rows(rows: Ragged, most_bytes: int) -> list[str]:
    """The first rows of a batch, each cut to `most_bytes`."""
    texts = []
    for start, end in pairwise(rows.offsets[: _SAMPLE_ROWS + 1].tolist()):
        data = rows.data[start : min(end, start + most_bytes)]
        texts.append(data.tobytes().decode("utf-8", "ignore"))
    return texts


def _frame_doubt(part: Part, format: Format, rows: Ragged) -> InputError | None:
    """The error for a text file whose first lines share a frame."""
    if format == "documents":
        text = rows.data[:_SAMPLE_BYTES].tobytes().decode("utf-8", "ignore")
        lines = text.split("\n")[:_SAMPLE_ROWS]
    else:
        lines = _first_rows(rows, _SAMPLE_BYTES)
    frame = find_frame([line for line in lines if line.strip()])
    if frame is None:
        return None
    return part.error(lines.index(frame.line) + 1, frame.message(format), NotTextError)


def _field_doubt(part: Part, format: Format, rows: Ragged, stats: ReadStats) -> InputError | None:
    """The error for a field that hubtok chose, and whose first values are not like text."""
    if stats.sample_fields is None:
        return None
    texts = [row.strip() for row in _first_rows(rows, _ROW_BYTES) if row.strip()]
    if len(texts) < FEWEST_ROWS:
        return None
    # The other fields may cost a download, so they are looked at only if this one is odd.
    may_be_speakers = format == "ljspeech" and has_short_repeats(texts)
    is_odd = len(set(texts)) == 1 or is_only_digits(texts) or may_be_speakers
    if not is_odd:
        return None
    doubt = field_doubt(texts, stats.sample_fields())
    if doubt is None:
        return None
    return part.error(stats.row_lines[0] if stats.row_lines else None, doubt, NotTextError)


def _doubt(part: Part, format: Format, rows: Ragged, stats: ReadStats) -> InputError | None:
    """The error for a file that starts with these rows, unless they look like text or the recipe vouches for them."""
    if format in ("text", "documents"):
        is_vouched_for = part.reading.format or (format == "documents" and is_document(part.file.name))
        return None if is_vouched_for else _frame_doubt(part, format, rows)
    return None if part.reading.column else _field_doubt(part, format, rows, stats)


def guarded(part: Part, format: Format, batches: Iterator[Ragged], stats: ReadStats) -> Iterator[Ragged]:
    """Pass a reader's batches on, once the first of the file has been judged."""
    is_judged = part.number > 0
    for rows in batches:
        if not is_judged and rows.size > 0:
            is_judged = True
            if doubt := _doubt(part, format, rows, stats):
                stats.doubt(part, doubt)
        yield rows
