"""Parquet. From the Hub only the bytes of the columns that are read are fetched, several row groups at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from hubtok.corpus.files import HubFile, RangeReader
from hubtok.corpus.plan import Part
from hubtok.corpus.read import arrow
from hubtok.corpus.read.arrow import ArrowColumn
from hubtok.corpus.read.batches import Columns, FirstRecords, ReadStats, block_bytes
from hubtok.parallel import ordered_map

_REQUESTS_AT_ONCE = 4  # for each worker
_SMALL_GAP = 1 << 16  # cheaper to fetch than to spend one more request of the Hub's quota on
_SPAN_BYTES = 16 << 20
_LARGEST_LOOKED_AT = 1 << 20  # bytes of a column in a row group on the Hub, for its first values
_LOCAL_BUFFER_BYTES = 1 << 20
_MOST_ROWS_TO_DECODE = 256  # at once, since any of them may be large
_MOST_ROWS_IN_A_BATCH = 1 << 15


class _Span(NamedTuple):
    """Some row groups, and the ranges of bytes that hold the wanted columns in them."""

    groups: list[int]
    ranges: list[tuple[int, int]]


def _physical_width(type: pa.DataType) -> int:
    """How many physical columns store a type: two for a map of strings, for example."""
    if isinstance(type, pa.BaseExtensionType):
        return _physical_width(type.storage_type)
    if type.num_fields == 0:
        return 1
    return sum(_physical_width(type.field(index).type) for index in range(type.num_fields))


def _physical_number(file: pq.ParquetFile, column: ArrowColumn) -> int:
    """Find a column among the physical ones, which are in the same order but have other names inside lists."""
    columns = arrow.arrow_columns(file.schema_arrow)
    return sum(_physical_width(other.type) for other in columns[: columns.index(column)])


def _byte_range(file: pq.ParquetFile, group: int, number: int) -> tuple[int, int]:
    """Where a physical column of a row group is."""
    chunk = file.metadata.row_group(group).column(number)
    start = min((offset for offset in (chunk.dictionary_page_offset, chunk.data_page_offset) if offset), default=0)
    return start, start + chunk.total_compressed_size


def _spans(file: pq.ParquetFile, groups: range, numbers: list[int]) -> list[_Span]:
    """The ranges that hold these physical columns in these row groups, near ones joined."""
    spans: list[_Span] = []
    for group in (group for group in groups if file.metadata.row_group(group).num_rows):
        ranges = sorted(_byte_range(file, group, number) for number in numbers)
        before = spans[-1].ranges if spans else []
        if not (before and ranges[0][0] - before[-1][1] <= _SMALL_GAP and ranges[-1][1] - before[0][0] <= _SPAN_BYTES):
            spans.append(_Span([], []))
        spans[-1].groups.append(group)
        joined = spans[-1].ranges
        for start, end in ranges:
            is_near = joined and 0 <= start - joined[-1][1] <= _SMALL_GAP
            joined.append((joined.pop()[0] if is_near else start, end))
    return spans


def _prefetched(remote: RangeReader | None, spans: list[_Span]) -> Iterator[_Span]:
    """Yield each span once `remote` holds its bytes, while the next ones are being fetched."""
    if remote is None:
        yield from spans
        return
    fetched = ordered_map(lambda span: [remote.fetch(*one) for one in span.ranges], spans, _REQUESTS_AT_ONCE)
    for span in spans:
        remote.held = next(fetched)
        yield span


def _joined(batches: list[pa.RecordBatch]) -> pa.RecordBatch:
    """Some batches as one. A lone batch may be large, and is not copied."""
    return batches[0] if len(batches) == 1 else pa.concat_batches(batches)


def _decoded(part: Part, file: pq.ParquetFile, span: _Span, numbers: list[int], most: int) -> Iterator[pa.RecordBatch]:
    """The rows of some physical columns, in batches of about `block_bytes` or `most` rows.

    The file does not tell how large its rows are, since its encodings store a repeated one once. So they are decoded a
    few at a time: one at first, and then more while they prove small.
    """
    step, room = 1, block_bytes(part)
    waiting: list[pa.RecordBatch] = []
    rows = size = 0
    for batch in file.reader.iter_batches(step, span.groups, numbers, use_threads=False):
        batch_bytes = batch.get_total_buffer_size()
        if waiting and (size + batch_bytes > room or rows >= most):
            yield _joined(waiting)
            waiting, rows, size = [], 0, 0
        waiting.append(batch)
        rows += batch.num_rows
        size += batch_bytes
        fitting = room * batch.num_rows // max(batch_bytes, 1) + 1
        step = min(2 * step, fitting, _MOST_ROWS_TO_DECODE)
        file.reader.set_batch_size(step)
    if waiting:
        yield _joined(waiting)


@contextmanager
def _opened(part: Part) -> Iterator[tuple[pq.ParquetFile, RangeReader | None]]:
    """Yield the file, and if it is on the Hub the stream that fetches it."""
    remote = RangeReader(part.file, read_ahead=False) if isinstance(part.file, HubFile) else None
    with arrow.naming_damage(part, "Parquet"), remote or part.file.open() as stream:
        yield pq.ParquetFile(stream, pre_buffer=False, buffer_size=0 if remote else _LOCAL_BUFFER_BYTES), remote


def first_records(part: Part, most: int) -> FirstRecords:
    """The first strings of each column. Of the Hub's files, a large column is not fetched for that."""
    with _opened(part) as (file, remote):
        columns = arrow.named_columns(file.schema_arrow)
        values: dict[str, list[str]] = {name: [] for name in columns}
        groups = range(min(file.num_row_groups, most if file.metadata.num_rows <= most else 1))
        numbers = {name: _physical_number(file, column) for name, column in columns.items()}
        numbers = {name: number for name, number in numbers.items() if "string" in str(columns[name].type)}
        if remote and groups:
            sizes = {name: file.metadata.row_group(0).column(n).total_compressed_size for name, n in numbers.items()}
            numbers = {name: number for name, number in numbers.items() if sizes[name] <= _LARGEST_LOOKED_AT}
        for span in _prefetched(remote, _spans(file, groups, sorted({*numbers.values()})) if numbers else []):
            for name, number in numbers.items():
                values[name] += arrow.first_strings(next(_decoded(part, file, span, [number], most)), columns[name])
        is_whole = file.metadata.num_rows <= most
    return FirstRecords(values, {name for name, column in columns.items() if column.in_list}, is_whole)


def row_groups(part: Part) -> int:
    with _opened(part) as (file, _):
        return int(file.num_row_groups)


def read_parquet(part: Part, stats: ReadStats) -> Iterator[Columns]:
    """Read the layout's columns in this part's share of the row groups."""
    with _opened(part) as (file, remote):
        columns = arrow.layout_columns(part, file.schema_arrow)
        numbers = sorted({_physical_number(file, column) for column in columns.values()})
        first, end = (file.num_row_groups * number // part.among for number in (part.number, part.number + 1))
        spans = _spans(file, range(first, end), numbers)
        rows = sum(file.metadata.row_group(group).num_rows for group in range(first, end))
        for span in _prefetched(remote, spans):
            if all(columns[name].is_dictionary for name in part.layout.columns):  # each batch has a copy of all of it
                batches = file.reader.iter_batches(_MOST_ROWS_IN_A_BATCH, span.groups, numbers, use_threads=False)
            else:
                batches = _decoded(part, file, span, numbers, _MOST_ROWS_IN_A_BATCH)
            for batch in batches:
                stats.advance(part.size * batch.num_rows // rows)
                yield from arrow.column_batches(part, batch, columns)
