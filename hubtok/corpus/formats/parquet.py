"""Parquet, the text column alone. From the Hub only that column's bytes are fetched, several row groups at a time."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from hubtok.corpus.files import HubFile, Part, RangeReader, ReadStats
from hubtok.corpus.formats.columns import choose_column, rows_of
from hubtok.corpus.streams import BLOCK_BYTES
from hubtok.native import Ragged
from hubtok.parallel import ordered_map

_REQUESTS_AT_ONCE = 4  # for each worker
_SMALL_GAP = 1 << 16  # cheaper to fetch than to spend one more request of the Hub's quota on
_SPAN_BYTES = 16 << 20


def _leaves(fields: Any, above: str = "") -> Iterator[tuple[str, pa.DataType]]:
    for field in fields:
        if pa.types.is_struct(field.type):
            yield from _leaves(field.type, f"{above}{field.name}.")
        else:
            yield above + field.name, field.type.value_type if pa.types.is_dictionary(field.type) else field.type


def _text_column(part: Part, file: pq.ParquetFile) -> tuple[str, int]:
    """Its name, and its number among the file's physical columns."""
    types = dict(_leaves(file.schema_arrow))
    name = choose_column(part, list(types))
    if not any(word in str(types[name]).partition("<")[0] for word in ("string", "binary", "null")):
        raise part.error(None, f"the column {name} holds {types[name]}, not text. Set `column` to one of text.")
    return name, [column.path for column in file.schema].index(name)


def _spans(file: pq.ParquetFile, groups: range, column: int) -> list[tuple[int, int, list[int]]]:
    """(start, end, row groups): the byte ranges that hold the column, near ones joined."""
    spans: list[tuple[int, int, list[int]]] = []
    for group in groups:
        chunk = file.metadata.row_group(group).column(column)
        start = min(filter(None, [chunk.dictionary_page_offset, chunk.data_page_offset]), default=0)
        end = start + chunk.total_compressed_size
        if spans and 0 <= start - spans[-1][1] <= _SMALL_GAP and end - spans[-1][0] <= _SPAN_BYTES:
            spans[-1] = (spans[-1][0], end, [*spans[-1][2], group])
        elif chunk.num_values:
            spans.append((start, end, [group]))
    return spans


def _batches(file: pq.ParquetFile, groups: list[int], name: str, column: int) -> Iterator[Ragged]:
    chunks = [file.metadata.row_group(group).column(column) for group in groups]
    row_bytes = max(chunk.total_uncompressed_size / max(chunk.num_values, 1) for chunk in chunks) + 64
    for batch in file.iter_batches(int(BLOCK_BYTES / row_bytes) + 1, groups, [name], use_threads=False):
        texts = batch.column(0)
        while pa.types.is_struct(texts.type):
            (texts,) = texts.flatten()
        yield rows_of(texts)


def read_parquet(part: Part, watch: ReadStats) -> Iterator[Ragged]:
    remote = RangeReader(part.file, read_ahead=False) if isinstance(part.file, HubFile) else None
    try:
        with remote or part.file.open() as stream:
            file = pq.ParquetFile(stream, pre_buffer=False, buffer_size=0 if remote else 1 << 20)
            (name, column), count = _text_column(part, file), file.num_row_groups
            watch.read_as(part, f"parquet, column {name}")
            spans = _spans(
                file, range(count * part.number // part.among, count * (part.number + 1) // part.among), column
            )
            fetched = ordered_map(lambda span: remote.fetch(*span[:2]), spans, _REQUESTS_AT_ONCE) if remote else None
            for _, _, groups in spans:
                if remote and fetched:
                    remote.held = next(fetched)
                for rows in _batches(file, groups, name, column):
                    watch.advance(0)
                    yield rows
                watch.advance(part.size // len(spans))
    except (pa.ArrowException, OSError) as error:
        raise part.error(None, f"this is not a whole Parquet file of UTF-8 text ({error}). Get it again.") from None
