"""Parquet, the text column alone. From the Hub only that column's bytes are fetched, several row groups at a time."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from hubtok.corpus.files import Fields, HubFile, Part, RangeReader, ReadStats
from hubtok.corpus.formats.columns import (
    ArrowColumn,
    arrow_columns,
    arrow_split_column,
    in_slices,
    labelled_rows,
    text_column,
)
from hubtok.corpus.formats.split_column import split_labels
from hubtok.corpus.streams import BLOCK_BYTES
from hubtok.engine.arrays import Ragged
from hubtok.parallel import ordered_map

_REQUESTS_AT_ONCE = 4  # for each worker
_SMALL_GAP = 1 << 16  # cheaper to fetch than to spend one more request of the Hub's quota on
_ROWS_TO_JUDGE_BY = 200
_SPAN_BYTES = 16 << 20
_LOCAL_BUFFER_BYTES = 1 << 20
_MOST_ROWS_TO_DECODE = 256  # at once, since any of them may be large
_MOST_ROWS_IN_A_BATCH = 1 << 15


class _Column(NamedTuple):
    """A column, and where it is stored."""

    arrow: ArrowColumn
    number: int  # among the file's physical columns


class _Span(NamedTuple):
    """A range of bytes that holds the text column of some row groups."""

    start: int
    end: int
    groups: list[int]


def _physical_width(type: pa.DataType) -> int:
    """How many physical columns store a type: two for a map of strings, for example."""
    if isinstance(type, pa.BaseExtensionType):
        return _physical_width(type.storage_type)
    if type.num_fields == 0:
        return 1
    return sum(_physical_width(type.field(index).type) for index in range(type.num_fields))


def _stored(file: pq.ParquetFile, column: ArrowColumn) -> _Column:
    """Find a column among the physical ones, which are in the same order but have other names inside lists."""
    columns = arrow_columns(file.schema_arrow)
    before = columns[: columns.index(column)]
    return _Column(column, sum(_physical_width(other.type) for other in before))


def _row_groups(part: Part, file: pq.ParquetFile) -> range:
    """This part's share of the file's row groups."""
    first = file.num_row_groups * part.number // part.among
    end = file.num_row_groups * (part.number + 1) // part.among
    return range(first, end)


def _spans(file: pq.ParquetFile, groups: range, column: _Column) -> list[_Span]:
    """The byte ranges that hold the column in these row groups, near ones joined."""
    spans: list[_Span] = []
    for group in groups:
        chunk = file.metadata.row_group(group).column(column.number)
        page_offsets = [offset for offset in (chunk.dictionary_page_offset, chunk.data_page_offset) if offset]
        start = min(page_offsets, default=0)
        end = start + chunk.total_compressed_size
        if spans:
            last = spans[-1]
            if 0 <= start - last.end <= _SMALL_GAP and end - last.start <= _SPAN_BYTES:
                spans[-1] = _Span(last.start, end, [*last.groups, group])
                continue
        if chunk.num_values:
            spans.append(_Span(start, end, [group]))
    return spans


def _prefetched(remote: RangeReader, spans: list[_Span]) -> Iterator[_Span]:
    """Yield each span once `remote` holds its bytes, while the next ones are being fetched."""
    fetched = ordered_map(lambda span: remote.fetch(span.start, span.end), spans, _REQUESTS_AT_ONCE)
    for span in spans:
        remote.held = next(fetched)
        yield span


def _joined(batches: list[pa.RecordBatch]) -> pa.RecordBatch:
    """Some batches as one. A lone batch may be large, and is not copied."""
    return batches[0] if len(batches) == 1 else pa.concat_batches(batches)


def _decoded(file: pq.ParquetFile, groups: list[int], physical_name: str) -> Iterator[pa.RecordBatch]:
    """A column's rows in batches of about `BLOCK_BYTES`.

    The file does not tell how large its rows are, since its encodings store a repeated one once. So they are decoded a
    few at a time: one at first, and then more while they prove small.
    """
    step = 1
    waiting: list[pa.RecordBatch] = []
    rows = 0
    size = 0
    for batch in file.iter_batches(step, groups, [physical_name], use_threads=False):
        batch_bytes = batch.get_total_buffer_size()
        if waiting and (size + batch_bytes > BLOCK_BYTES or rows >= _MOST_ROWS_IN_A_BATCH):
            yield _joined(waiting)
            waiting = []
            rows = 0
            size = 0
        waiting.append(batch)
        rows += batch.num_rows
        size += batch_bytes
        fitting = BLOCK_BYTES * batch.num_rows // max(batch_bytes, 1) + 1
        step = min(2 * step, fitting, _MOST_ROWS_TO_DECODE)
        file.reader.set_batch_size(step)
    if waiting:
        yield _joined(waiting)


def _decoded_as_indices(file: pq.ParquetFile, groups: list[int], physical_name: str) -> Iterator[pa.RecordBatch]:
    """The rows of a column whose Arrow type is a dictionary, many at a time: each batch has a copy of all of it."""
    for batch in file.iter_batches(_MOST_ROWS_IN_A_BATCH, groups, [physical_name], use_threads=False):
        yield batch
        file.reader.set_batch_size(_MOST_ROWS_IN_A_BATCH)  # reading another column meanwhile changes it


def _batches(file: pq.ParquetFile, groups: list[int], column: _Column) -> Iterator[pa.RecordBatch]:
    """The column's rows in these row groups."""
    decode = _decoded_as_indices if column.arrow.is_dictionary else _decoded
    return decode(file, groups, file.schema.column(column.number).path)


def _texts(file: pq.ParquetFile, groups: list[int], column: _Column) -> Iterator[pa.Array]:
    """The column's values in these row groups, in arrays of about `BLOCK_BYTES` of text."""
    for batch in _batches(file, groups, column):
        yield from in_slices(column.arrow.values(batch))


def _splits_of_group(file: pq.ParquetFile, group: int, column: _Column) -> pa.Array:
    """The split of each row of a row group. If the footer shows that all have the same, nothing is fetched."""
    about = file.metadata.row_group(group)
    known = about.column(column.number).statistics
    if known and known.has_min_max and known.null_count == 0 and known.min == known.max:
        return pa.repeat(split_labels(column.arrow.name, pa.array([known.min]))[0], about.num_rows)
    values = [split_labels(column.arrow.name, values) for values in _texts(file, [group], column)]
    return pa.concat_arrays(values or [pa.array([], pa.string())])


def _splits(file: pq.ParquetFile, groups: list[int], column: _Column, remote: RangeReader | None) -> pa.Array:
    """The split of each row of these row groups. The text that `remote` has fetched is still held afterwards."""
    held = remote.held if remote else None
    labels = pa.concat_arrays([_splits_of_group(file, group, column) for group in groups])
    if remote and held:
        remote.held = held
    return labels


def _fields(file: pq.ParquetFile, chosen: _Column) -> Fields:
    """The first values of each column of strings. Binary ones, which hold audio, are not fetched."""
    columns = {}
    for column in arrow_columns(file.schema_arrow):
        if column.type in (pa.string(), pa.large_string()):
            for texts in islice(_texts(file, [0], _stored(file, column)), 1):
                values = texts.slice(0, _ROWS_TO_JUDGE_BY).cast(pa.large_binary()).drop_null().to_pylist()
                columns[column.name] = [value.decode("utf-8", "replace") for value in values]
    return Fields(chosen.arrow.name, columns)


def read_parquet(part: Part, stats: ReadStats) -> Iterator[Ragged]:
    """Read the text column of this part's row groups."""
    remote = RangeReader(part.file, read_ahead=False) if isinstance(part.file, HubFile) else None
    try:
        with remote if remote else part.file.open() as stream:
            file = pq.ParquetFile(stream, pre_buffer=False, buffer_size=0 if remote else _LOCAL_BUFFER_BYTES)
            column = _stored(file, text_column(part, file.schema_arrow))
            stats.read_as(part, f"parquet, column {column.arrow.name}")
            stats.sample_fields = lambda: _fields(file, column)
            spans = _spans(file, _row_groups(part, file), column)
            ready = _prefetched(remote, spans) if remote else spans
            splits = arrow_split_column(file.schema_arrow, column.arrow)
            for span in ready:
                labels = _splits(file, span.groups, _stored(file, splits), remote) if splits else None
                for batch in _batches(file, span.groups, column):
                    stats.advance(0)  # raises if the run is over
                    yield from labelled_rows(batch, column.arrow, labels, stats)
                    labels = None if labels is None else labels.slice(batch.num_rows)
                stats.advance(part.size // len(spans))
    except (pa.ArrowException, OSError) as error:
        raise part.error(None, f"this is not a whole Parquet file of UTF-8 text ({error}). Get it again.") from None
