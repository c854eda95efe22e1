"""JSON Lines, and whole JSON documents in the shapes that people and pandas write."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.json

from hubtok.corpus.files import Part, ReadStats
from hubtok.corpus.formats.columns import candidates, choose_column, rows_of
from hubtok.corpus.streams import Block, blocks
from hubtok.native import Ragged

MAX_JSON_BYTES = 512 << 20
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda name: None, strict=False)


def _flat(record: dict[str, Any], depth: int = 2) -> dict[str, Any]:
    """A record's fields, and its nested ones under names such as `translation.mr`."""
    nested = ((key, value) for key, value in record.items() if depth and isinstance(value, dict))
    return {f"{key}.{name}": inner for key, value in nested for name, inner in _flat(value, depth - 1).items()} | record


def _texts(part: Part, records: Iterable[tuple[int, Any]], first: bool = True) -> Ragged:
    """The text of each (line, record). Some writers leave a null out, but no record may use another column."""
    rows, column, others = [], "", dict[str, Any]()
    for line, record in records:
        if isinstance(record, dict):
            fields = record if column and column in record else _flat(record)
            found = [column] if column and column in fields else candidates(fields, part.reading.column)
            if found and found != [column]:
                rival = [column] if column and column.casefold() != found[0].casefold() else []
                column = choose_column(part, rival + found, line)
            others = others or fields
            record = fields[column] if found else None
        if not isinstance(record, str | None):
            what = f"the column {column}" if column else "a row"
            raise part.error(line, f"{what} holds {json.dumps(record)[:40]}, not text. Set `column` to one of text.")
        try:
            rows.append((record or "").encode())
        except UnicodeEncodeError as error:
            half = ascii(error.object[error.start])
            raise part.error(line, f"the text holds {half}, which is half a character. Mend the row.") from None
    if first and others and not column:
        choose_column(part, list(others), 1)
    return Ragged.of(rows)


def _values(part: Part, text: str, line: int) -> Iterator[tuple[int, Any]]:
    """Each JSON value of `text`, however they are laid out, with the line on which it starts."""
    at, counted = 0, 0
    while (at := _skip_space(text, at)) < len(text):
        line, counted = line + text.count("\n", counted, at), at
        try:
            value, at = _DECODER.raw_decode(text, at)
        except (json.JSONDecodeError, RecursionError) as error:
            place = line + text.count("\n", counted, getattr(error, "pos", counted))
            cause = getattr(error, "msg", "nested too deeply").removesuffix(" at")
            raise part.error(place, f"this is not JSON ({cause}). Mend it, or set `format`.") from None
        yield line, value


def _skip_space(text: str, at: int) -> int:
    while at < len(text) and text[at] in " \t\n\ufeff":
        at += 1
    return at


def _by_python(part: Part, block: Block, watch: ReadStats) -> Ragged:
    numbered = list(enumerate(block.data.decode().removesuffix("\n").split("\n"), block.line))
    watch.skipped["empty row"] += sum(not line.strip() for _, line in numbered)
    records = (value for number, line in numbered for value in _values(part, line, number))
    return _texts(part, records, first=block.line == 1 and not part.number)


def _by_arrow(part: Part, block: Block) -> Ragged | None:
    """The fast way, for a block in which every line is an object with a string in the first one's column."""
    data = np.frombuffer(block.data, np.uint8)
    starts = np.flatnonzero(data[:-1] == 10) + 1
    if data[0] != ord("{") or (data[starts] != ord("{")).any():
        return None
    with suppress(ValueError, RecursionError, pa.ArrowException):
        (column,) = candidates(json.loads(block.data[: starts[0] if len(starts) else None]), part.reading.column)
        only = pa.json.ParseOptions(pa.schema([(column, pa.string())]), unexpected_field_behavior="ignore")
        at_once = pa.json.ReadOptions(use_threads=False, block_size=len(data) + 1)
        (texts,) = pa.json.read_json(pa.BufferReader(block.data), at_once, only).column(0).chunks
        escapes = (data[np.flatnonzero(data[:-1] == ord("\\")) + 1] == ord("u")).any()  # may spell half a character
        return None if texts.null_count else rows_of(texts, checked=not escapes)
    return None


def read_jsonl(part: Part, watch: ReadStats) -> Iterator[Ragged]:
    for block in blocks(part, watch):
        yield _by_arrow(part, block) or _by_python(part, block, watch)


def _records(part: Part, document: Any) -> list[Any]:
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    if isinstance(document.get("columns"), list) and isinstance(rows := document.get("data"), list):
        names = [str(name) for name in document["columns"]]
        return [dict(zip(names, row, strict=False)) if isinstance(row, list) else row for row in rows]
    if candidates(document, part.reading.column):
        value = document[choose_column(part, list(document), 1)]
        return list(value.values()) if isinstance(value, dict) else value if isinstance(value, list) else [document]
    lists = [value for value in document.values() if isinstance(value, list) and value]
    tables = [rows for rows in lists if isinstance(rows[0], dict) and candidates(_flat(rows[0]), part.reading.column)]
    if len(tables) == 1 or (lists and len(document) == 1):
        return (tables or lists)[0]
    by_id = all(isinstance(value, dict) for value in document.values())
    return list(document.values()) if by_id and not candidates(_flat(document), part.reading.column) else [document]


def read_json(part: Part, watch: ReadStats) -> Iterator[Ragged]:
    chunks, size = [], 0
    for block in blocks(part, watch, MAX_JSON_BYTES):
        chunks.append(block.data)
        if (size := size + len(block.data)) > MAX_JSON_BYTES:
            raise part.error(None, f"JSON is read whole, up to {MAX_JSON_BYTES >> 20} MiB. Save it as JSON Lines.")
    documents = _values(part, b"".join(chunks).decode(), 1)
    yield _texts(part, ((line, record) for line, document in documents for record in _records(part, document)))
