"""Which column holds the text, and an Arrow column as rows."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from hubtok.corpus.files import Part, ReadStats
from hubtok.corpus.formats.split_column import split_column
from hubtok.corpus.streams import BLOCK_BYTES
from hubtok.display import shortened
from hubtok.engine.arrays import Array, Ragged
from hubtok.errors import InputError, listing

_OFFSET_TYPES = {pa.string(): np.int32, pa.binary(): np.int32, pa.large_string(): np.int64, pa.large_binary(): np.int64}
_VIEW = np.dtype([("size", "i4"), ("place", "V12")])

TEXT_COLUMNS = ("text", "sentence", "transcription", "transcript", "content")
# Where Lhotse's cuts and chats keep their text. These are read only if the file has none of `TEXT_COLUMNS`.
LIST_COLUMNS = (
    "supervisions.text",
    "messages.content",
    "conversation.content",
    "conversations.content",
    "conversations.value",
)
_TEXT_TYPES = ("string", "binary", "null")
_LIST_TYPES = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)
_LONGEST_NAME_SHOWN = 40
_MOST_NAMES_SHOWN = 30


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


def in_slices(texts: pa.Array) -> Iterator[pa.Array]:
    """The texts in slices of about `BLOCK_BYTES`.

    A dictionary or a view stores a repeated string once, so only a slice of one may be spelled out at a time.
    """
    if len(texts) == 0:
        return
    ends = np.cumsum(_sizes(texts) + 1, dtype=np.int64)  # an empty row costs something too
    start = 0
    while start < len(texts):
        bytes_before = ends[start - 1] if start else 0
        last = int(np.searchsorted(ends, bytes_before + BLOCK_BYTES))
        yield texts.slice(start, last + 1 - start)
        start = last + 1


class NoColumnError(InputError):
    """The file has no column of text."""


def _loosely(name: str) -> str:
    """A column's name without the differences of case, spacing and underscores."""
    return re.sub(r"[\s_\ufeff]+", " ", name).strip().casefold()


def candidates(names: Iterable[str], wanted: str | None) -> list[str]:
    """The names that could be the text column: `wanted` exactly, else `wanted` loosely, or any usual name."""
    names = list(names)
    if wanted in names:
        return [name for name in names if name == wanted]
    accepted = [_loosely(wanted)] if wanted else TEXT_COLUMNS
    return [name for name in names if _loosely(name) in accepted]


def choose_column(part: Part, names: list[str], line: int | None = None) -> str:
    """The one text column among `names`. Raises an error that lists the choices if there are none or several."""
    wanted = part.reading.column
    found = candidates(names, wanted)
    if len(found) == 1:
        return found[0]
    if found:
        advice = "Rename one." if len(set(found)) == 1 else "Set `column` to one of them."
        raise part.error(line, f"the columns {listing(found)} could each be the text. {advice}")
    cause = f"there is no column {wanted}" if wanted else f"no column is called {' or '.join(TEXT_COLUMNS)}"
    offered = listing((shortened(name, _LONGEST_NAME_SHOWN) for name in names), _MOST_NAMES_SHOWN)
    raise part.error(line, f"{cause}. Set `column` to one of: {offered}. Join several with +.", NoColumnError)


def usual_list_column(names: Iterable[str]) -> str | None:
    """The first of `LIST_COLUMNS` that is among `names`."""
    present = set(names)
    return next((name for name in LIST_COLUMNS if name in present), None)


def list_advice(name: str) -> str:
    """What to do about a column that was chosen for its name and holds lists, which may be of words or of rows."""
    return f"Set `column: {name}` to read each of its values as a row, or set `column` to another."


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
        """Whether the values are strings."""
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
    """Every column of a schema, in order."""
    columns: list[ArrowColumn] = []
    for field in schema:
        columns += _columns_under(ArrowColumn((field.name,), field.type, in_list=False))
    return columns


def text_column(part: Part, schema: pa.Schema) -> ArrowColumn:
    """Choose the text column of an Arrow schema, and check its type. A batch's rows are `rows_of(it.values(batch))`."""
    columns = {column.name: column for column in arrow_columns(schema)}
    for name, column in list(columns.items()):
        # A message's content may be a list of typed parts, of which some have text.
        content = name.removesuffix(".text")
        if column.in_list and content != name and f"{content}.type" in columns:
            is_asked_for = content == part.reading.column or content in LIST_COLUMNS
            if is_asked_for:
                columns[content] = column

    if not part.reading.column and not candidates(columns, None):
        part = part.with_column(usual_list_column(columns))
    column = columns[choose_column(part, list(columns))]
    if not column.holds_text:
        raise part.error(None, f"the column {column.name} holds {column.type}, not text. Set `column` to one of text.")
    if column.in_list and not part.reading.column:
        raise part.error(None, f"the column {column.name} holds lists. {list_advice(column.name)}")
    return column


def arrow_split_column(schema: pa.Schema, text: ArrowColumn) -> ArrowColumn | None:
    """The schema's column of splits, if it has one."""
    single = [column for column in arrow_columns(schema) if not column.in_list and not pa.types.is_nested(column.type)]
    columns = {column.name: column for column in single}
    name = split_column(tuple(columns), text.name)
    return columns[name] if name else None


def labelled_rows(
    batch: pa.RecordBatch, column: ArrowColumn, labels: pa.Array | None, stats: ReadStats
) -> Iterator[Ragged]:
    """A batch's text as rows, a slice at a time. `labels` has the split of each of the batch's rows, if it is known."""
    if labels is not None and column.in_list:
        labels = labels.take(column.row_numbers(batch))
    done = 0
    for texts in in_slices(column.values(batch)):
        stats.row_splits = None if labels is None else labels.slice(done, len(texts))
        done += len(texts)
        yield rows_of(texts)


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
    all_offsets = np.frombuffer(offsets, width)
    own_offsets = all_offsets[column.offset : column.offset + len(column) + 1].astype(np.int64)
    start = own_offsets[0]
    end = own_offsets[-1]
    text = np.frombuffer(data or b"", np.uint8)
    return Ragged(text[start:end], own_offsets - start)
