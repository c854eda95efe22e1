"""Arrow files and streams, such as those that `save_to_disk` of `datasets` writes: the text column alone."""

from collections.abc import Iterator
from typing import IO

import pyarrow as pa

from hubtok.corpus.files import Part, ReadStats
from hubtok.corpus.formats.columns import rows_of, text_column
from hubtok.corpus.streams import BLOCK_BYTES
from hubtok.native import Ragged

FILE_MAGIC = b"ARROW1\0\0"  # a stream has none


def _open(stream: IO[bytes]) -> tuple[pa.Schema, Iterator[pa.RecordBatch]]:
    """The schema and the batches, of a file or of a stream."""
    is_file = stream.read(len(FILE_MAGIC)) == FILE_MAGIC
    stream.seek(0)
    if is_file:
        file = pa.ipc.open_file(stream)
        return file.schema, (file.get_batch(number) for number in range(file.num_record_batches))
    reader = pa.ipc.open_stream(stream)
    return reader.schema, iter(reader)


def _slices(texts: pa.Array) -> Iterator[pa.Array]:
    """The texts in pieces of about `BLOCK_BYTES`. One batch may hold a whole table."""
    rows_at_once = BLOCK_BYTES * len(texts) // max(texts.nbytes, 1) + 1
    for start in range(0, len(texts), rows_at_once):
        yield texts.slice(start, rows_at_once)


def read_arrow(part: Part, stats: ReadStats) -> Iterator[Ragged]:
    """Read the text column of each batch."""
    try:
        with part.file.open() as stream:
            schema, batches = _open(stream)
            column = text_column(part, schema)
            stats.read_as(part, f"arrow, column {column.name}")
            reported = 0
            for batch in batches:
                batch.column(column.path[0]).validate(full=True)  # unlike Parquet's, its offsets come from the file
                for texts in _slices(column.values(batch)):
                    yield rows_of(texts)
                reached = max(stream.tell(), reported)
                stats.advance(reached - reported)
                reported = reached
    except (pa.ArrowException, OSError) as error:
        raise part.error(None, f"this is not a whole Arrow file of UTF-8 text ({error}). Get it again.") from None
