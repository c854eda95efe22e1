"""Tell a file's format, hand it to that format's reader, and check or extract the rows that come back."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count, islice, pairwise, zip_longest

from hubtok.corpus.cleaning.patterns import TimedPattern
from hubtok.corpus.files import NotTextError, Part, ReadStats
from hubtok.corpus.formats.columns import NoColumnError
from hubtok.corpus.formats.fields import FEWEST_ROWS, field_doubt, has_short_repeats, is_only_digits
from hubtok.corpus.formats.names import is_document
from hubtok.corpus.formats.not_text import find_non_text
from hubtok.corpus.formats.registry import FORMATS, Splitting, named_format
from hubtok.corpus.formats.split_column import labels_in, rows_of_split
from hubtok.corpus.streams import can_split_between_lines, encoded_batches, first_bytes, refuse_lfs_pointer
from hubtok.display import excerpt
from hubtok.engine.arrays import Ragged
from hubtok.errors import InputError
from hubtok.recipe.schema import Format

_SAMPLE_ROWS = 200
_SAMPLE_BYTES = 1 << 16
_ROW_BYTES = 1 << 12  # of each row that is judged


class _TimedExtraction(TimedPattern):
    """A function that gives the group of a pattern's first match in a row. It is empty if the group took no part."""

    key = "extract"

    def _apply(self, row: str, timeout: float | None) -> str:
        """Make one attempt. Raises `InputError` if the row does not match."""
        found = self._pattern.search(row, timeout=timeout)
        if found is None:
            raise InputError(f"`extract` does not match {excerpt(row)!r}. Widen the pattern, or fix the row.")
        text: str = found[1] or ""
        return text


def extracted(part: Part, pattern: str, batches: Iterator[Ragged], stats: ReadStats) -> Iterator[Ragged]:
    """Replace each row by the pattern's group. A blank row stays blank, and any other must match."""
    extract = _TimedExtraction(pattern)
    rows_before = 0
    for rows in batches:
        texts = []
        for index, raw in enumerate(rows.strings()):
            row = raw.decode()
            try:
                text = extract(row) if row.strip() else ""
            except InputError as error:
                if stats.row_lines is None:
                    raise part.error(None, f"row {rows_before + index + 1}: {error}") from None
                raise part.error(stats.row_lines[index], str(error)) from None
            texts.append(text.encode())
            stats.advance(0)  # raises if the run is over
        rows_before += rows.size
        yield Ragged.of(texts)


def _first_rows(rows: Ragged, most_bytes: int) -> list[str]:
    """The first rows of a batch, each cut to `most_bytes`."""
    texts = []
    for start, end in pairwise(rows.offsets[: _SAMPLE_ROWS + 1].tolist()):
        data = rows.data[start : min(end, start + most_bytes)]
        texts.append(data.tobytes().decode("utf-8", "ignore"))
    return texts


def _non_text_doubt(part: Part, format: Format, rows: Ragged) -> InputError | None:
    """The error for a text file whose first lines share non-text."""
    if format == "documents":
        text = rows.data[:_SAMPLE_BYTES].tobytes().decode("utf-8", "ignore")
        lines = text.split("\n")[:_SAMPLE_ROWS]
    else:
        lines = _first_rows(rows, _SAMPLE_BYTES)
    non_text = find_non_text([line for line in lines if line.strip()])
    if non_text is None:
        return None
    return part.error(lines.index(non_text.line) + 1, non_text.message(format), NotTextError)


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
        return None if is_vouched_for else _non_text_doubt(part, format, rows)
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
    splitting = FORMATS[detect(_columns(part)[0])].splitting
    if splitting is Splitting.BETWEEN_LINES:
        return can_split_between_lines(part)
    return splitting is Splitting.BY_READER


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
