"""Arrow's columns, and its files and streams, such as those that `save_to_disk` of `datasets` writes."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, NamedTuple

import numpy as np
import pyarrow as pa

from hubtok.corpus.plan import Part
from hubtok.corpus.read.batches import BLOCK_BYTES, Column, Columns, FirstRecords, ReadStats, block_bytes, find_column
from hubtok.display import excerpt
from hubtok.engine.arrays import Array, Ragged

FILE_MAGIC = b"ARROW1\0\0"  # a stream has none

_OFFSET_TYPES = {pa.string(): np.int32, pa.binary(): np.int32, pa.large_string(): np.int64, pa.large_binary(): np.int64}
_VIEW = np.dtype([("size", "i4"), ("place", "V12")])
_TEXT_TYPES = ("string", "binary", "null")
_LIST_TYPES = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)


def _sizes(texts: pa.Array) -> Array:
    """The bytes in each string of an array that is not empty. A null may have any size."""
    start = texts.offset
    end = start + len(texts)
    if pa.types.is_dictionary(texts.type) and len(texts.dictionary) > 0:
        entry_sizes: Array = _sizes(texts.dictionary)[texts.indices.fill_null(0).to_numpy()]
        return entry_sizes
    if texts.type in _OFFSET_TYPES:
        offsets = np.frombuffer(texts.buffers()[1], _OFFSET_TYPES[texts.type], end + 1)
        return np.diff(offsets[start:])
    if texts.type in (pa.string_view(), pa.binary_view()):
        views = np.frombuffer(texts.buffers()[1], _VIEW, end)
        view_sizes: Array = views["size"][start:]
        return view_sizes.clip(min=0)
    return np.full(len(texts), texts.nbytes // len(texts))


class ArrowColumn(NamedTuple):
    """A column of an Arrow schema, however deep in structs and lists."""

    path: tuple[str, ...]  # the names of the fields that lead to it
    type: pa.DataType
    in_list: bool
    is_dictionary: bool = False  # `type` is then that of its entries

    @property
    def name(self) -> str:
        """The name that `column` takes, such as `messages.content`."""
        return ".".join(self.path)

    @property
    def holds_text(self) -> bool:
        outer_type = str(self.type).partition("<")[0]  # "map" of "map<string, string>"
        return any(word in outer_type for word in _TEXT_TYPES)

    def values(self, batch: pa.RecordBatch) -> pa.Array:
        """The column's values in a batch, with every list on the way opened."""
        values = _without_lists(batch.column(self.path[0]))
        for name in self.path[1:]:
            fields = values.flatten()  # unlike `field`, this gives a null for a struct that is null
            values = _without_lists(fields[values.type.get_field_index(name)])
        return values

    def row_numbers(self, batch: pa.RecordBatch) -> Array:
        """For each of `values`, the number of the batch's row that it is in."""
        numbers = np.arange(batch.num_rows)
        values = batch.column(self.path[0])
        for name in (*self.path[1:], None):
            while isinstance(values.type, _LIST_TYPES):
                numbers = np.repeat(numbers, values.value_lengths().fill_null(0).to_numpy())
                values = values.flatten()
            if name:
                values = values.flatten()[values.type.get_field_index(name)]
        return numbers


def _without_lists(values: pa.Array) -> pa.Array:
    """The items of an array of lists, end to end. Any other array is returned as it is."""
    while isinstance(values.type, _LIST_TYPES):
        values = values.flatten()
    return values


def _columns_under(column: ArrowColumn) -> Iterator[ArrowColumn]:
    """The columns inside a struct or a list, or else the column itself. A dictionary is taken as its values."""
    if pa.types.is_struct(column.type):
        for field in column.type:
            yield from _columns_under(ArrowColumn((*column.path, field.name), field.type, column.in_list))
    elif isinstance(column.type, _LIST_TYPES):
        yield from _columns_under(ArrowColumn(column.path, column.type.value_type, in_list=True))
    elif pa.types.is_dictionary(column.type):
        yield column._replace(type=column.type.value_type, is_dictionary=True)
    else:
        yield column


def arrow_columns(schema: pa.Schema) -> list[ArrowColumn]:
    return [one for field in schema for one in _columns_under(ArrowColumn((field.name,), field.type, in_list=False))]


def rows_of(column: pa.Array, checked: bool = False) -> Ragged:
    """The strings of an Arrow array, not copied. Unless already `checked`, bad UTF-8 raises `ArrowInvalid`."""
    if column.type not in (pa.string(), pa.large_string()):
        column = column.cast(pa.large_string())
    if column.null_count:
        column = column.fill_null("")
    column.validate(full=not checked)
    _, offsets, data = column.buffers()
    width = np.int32 if column.type == pa.string() else np.int64
    # The array may be a slice of its buffers.
    own_offsets = np.frombuffer(offsets, width)[column.offset : column.offset + len(column) + 1].astype(np.int64)
    return Ragged(np.frombuffer(data or b"", np.uint8), own_offsets).between(0, len(column))


def column_of(rows: Ragged) -> pa.Array:
    """Rows as an Arrow array, not copied."""
    return pa.LargeStringArray.from_buffers(rows.size, pa.py_buffer(rows.offsets), pa.py_buffer(rows.data))


def named_columns(schema: pa.Schema) -> dict[str, ArrowColumn]:
    """A schema's columns by the names that `column` takes. A list of typed parts stands for those that have text."""
    columns = {column.name: column for column in arrow_columns(schema)}
    for name, column in list(columns.items()):
        content = name.removesuffix(".text")
        if column.in_list and content != name and f"{content}.type" in columns:
            columns[content] = column
    return columns


def layout_columns(part: Part, schema: pa.Schema) -> dict[str, ArrowColumn]:
    """The columns that the layout names. Raises if one for text has another type."""
    present = named_columns(schema)
    columns = {name: list(present.values())[find_column(part, list(present), name)] for name in part.layout.names}
    for name in part.layout.columns:
        if not columns[name].holds_text:
            raise part.error(None, f"the column {name} holds {columns[name].type}, not text. Set `column` to another.")
    return columns


def _slices(batch: pa.RecordBatch, columns: list[ArrowColumn], size: int) -> Iterator[pa.RecordBatch]:
    """A batch in slices with about `size` bytes in these columns.

    A dictionary or a view stores a repeated string once, so only a slice of one may be spelled out at a time.
    """
    sizes = np.ones(batch.num_rows)  # an empty row costs something too
    for column in columns:
        if len(values := column.values(batch)):
            sizes += np.bincount(column.row_numbers(batch), _sizes(values), batch.num_rows)
    ends = np.cumsum(sizes)
    start = 0
    while start < batch.num_rows:
        last = int(np.searchsorted(ends, (ends[start - 1] if start else 0) + size))
        yield batch.slice(start, last + 1 - start)
        start = last + 1


def column_batches(part: Part, batch: pa.RecordBatch, columns: dict[str, ArrowColumn]) -> Iterator[Columns]:
    """These columns of a record batch, a slice at a time."""
    for piece in _slices(batch, list(columns.values()), block_bytes(part)):
        yield {
            name: Column(rows_of(column.values(piece)), records=column.row_numbers(piece) if column.in_list else None)
            for name, column in columns.items()
        }


def first_strings(batch: pa.RecordBatch, column: ArrowColumn) -> list[str]:
    """A column's first strings. A column that is damaged, or of another type, has none."""
    if "string" in str(column.type).partition("<")[0]:
        with suppress(pa.ArrowInvalid):
            batch.column(column.path[0]).validate(full=True)
            for piece in _slices(batch, [column], BLOCK_BYTES):
                return [value.decode() for value in rows_of(column.values(piece)).strings()]
    return []


@contextmanager
def naming_damage(part: Part, title: str) -> Iterator[None]:
    """Turn Arrow's errors into one that names the file."""
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        cause = f"this is not a whole {title} file of UTF-8 text ({excerpt(str(error), 200)})"
        raise part.error(None, f"{cause}. Get it again.") from None


def _open(stream: IO[bytes]) -> tuple[pa.Schema, Iterator[pa.RecordBatch]]:
    is_file = stream.read(len(FILE_MAGIC)) == FILE_MAGIC
    stream.seek(0)
    if is_file:
        file = pa.ipc.open_file(stream)
        return file.schema, (file.get_batch(number) for number in range(file.num_record_batches))
    reader = pa.ipc.open_stream(stream)
    return reader.schema, iter(reader)


def first_records(part: Part, most: int) -> FirstRecords:
    with naming_damage(part, "Arrow"), part.file.open() as stream:
        schema, batches = _open(stream)
        batch = next(batches, None) or pa.RecordBatch.from_pylist([], schema)
        is_whole = batch.num_rows <= most and next(batches, None) is None
    columns = named_columns(schema)
    values = {name: first_strings(batch.slice(0, most), column) for name, column in columns.items()}
    return FirstRecords(values, {name for name, column in columns.items() if column.in_list}, is_whole)


def read_arrow(part: Part, stats: ReadStats) -> Iterator[Columns]:
    with naming_damage(part, "Arrow"), part.file.open() as stream:
        schema, batches = _open(stream)
        columns = layout_columns(part, schema)
        reported = 0
        for batch in batches:
            for column in columns.values():
                batch.column(column.path[0]).validate(full=True)  # unlike Parquet's, its offsets come from the file
            yield from column_batches(part, batch, columns)
            reached = max(stream.tell(), reported)
            stats.advance(reached - reported)
            reported = reached
