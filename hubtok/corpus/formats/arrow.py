"""Arrow files and streams, such as those that `save_to_disk` of `datasets` writes: the text column alone."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import IO

import pyarrow as pa

from hubtok.corpus.files import Fields, Part, ReadStats
from hubtok.corpus.formats.columns import (
    ArrowColumn,
    arrow_columns,
    arrow_split_column,
    in_slices,
    labelled_rows,
    text_column,
)
from hubtok.corpus.formats.split_column import split_labels
from hubtok.engine.arrays import Ragged

FILE_MAGIC = b"ARROW1\0\0"  # a stream has none
_ROWS_TO_JUDGE_BY = 200


def _open(stream: IO[bytes]) -> tuple[pa.Schema, Iterator[pa.RecordBatch]]:
    """The schema and the batches, of a file or of a stream."""
    is_file = stream.read(len(FILE_MAGIC)) == FILE_MAGIC
    stream.seek(0)
    if is_file:
        file = pa.ipc.open_file(stream)
        return file.schema, (file.get_batch(number) for number in range(file.num_record_batches))
    reader = pa.ipc.open_stream(stream)
    return reader.schema, iter(reader)


def _fields(batch: pa.RecordBatch, chosen: ArrowColumn) -> Fields:
    """The first values of each column of strings."""
    first_rows = batch.slice(0, _ROWS_TO_JUDGE_BY)
    columns = {}
    for column in arrow_columns(batch.schema):
        if column.type in (pa.string(), pa.large_string()):
            with suppress(pa.ArrowInvalid):  # a damaged column is not the text
                first_rows.column(column.path[0]).validate(full=True)
                for texts in islice(in_slices(column.values(first_rows)), 1):
                    columns[column.name] = texts.drop_null().to_pylist()
    return Fields(chosen.name, columns)


def read_arrow(part: Part, stats: ReadStats) -> Iterator[Ragged]:
    """Read the text column of each batch."""
    try:
        with part.file.open() as stream:
            schema, batches = _open(stream)
            column = text_column(part, schema)
            stats.read_as(part, f"arrow, column {column.name}")
            splits = arrow_split_column(schema, column)
            reported = 0
            for batch in batches:
                batch.column(column.path[0]).validate(full=True)  # unlike Parquet's, its offsets come from the file
                stats.sample_fields = partial(_fields, batch, column)
                labels = None
                if splits:
                    batch.column(splits.path[0]).validate(full=True)
                    labels = split_labels(splits.name, splits.values(batch))
                yield from labelled_rows(batch, column, labels, stats)
                reached = max(stream.tell(), reported)
                stats.advance(reached - reported)
                reported = reached
    except (pa.ArrowException, OSError) as error:
        raise part.error(None, f"this is not a whole Arrow file of UTF-8 text ({error}). Get it again.") from None
