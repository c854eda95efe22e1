"""JSON Lines, and whole JSON documents in the shapes that people and pandas write."""

import json
import json.scanner
import re
from collections.abc import Iterable, Iterator
from decimal import Decimal
from itertools import chain, islice, zip_longest
from typing import Any, cast

import ijson
import numpy as np
import pyarrow as pa
import pyarrow.json

from hubtok.corpus.files import Fields, Part, ReadStats
from hubtok.corpus.formats.columns import candidates, choose_column, list_advice, rows_of, usual_list_column
from hubtok.corpus.formats.split_column import split_column, split_label, split_labels
from hubtok.corpus.streams import LINE_FEED, Block, Place, blocks, encoded_batches, report_places
from hubtok.display import excerpt, inert
from hubtok.engine.arrays import Ragged
from hubtok.errors import InputError
from hubtok.records import JsonObject

_DEEPEST_NAME = 6  # in keys

MAX_JSON_BYTES = 512 << 20
STREAMED_BYTES = 8 << 20  # a larger array is parsed an item at a time, and its rows have no lines
# Numbers keep their spelling, since they may be the text. NaN, which Python writes for a missing value, is a null.
_DECODING: dict[str, Any] = {"parse_int": str, "parse_float": str, "parse_constant": lambda name: None, "strict": False}
_DECODER = json.JSONDecoder(**_DECODING)
_NAN = re.compile(rb'(?<=\w":)\s?NaN(?=\s*[,}])')
_PARSED_AT_ONCE = 1 << 20  # bytes
_RECORDS_TO_CHOOSE_BY = 10_000
_CHARACTERS_TO_CHOOSE_BY = 16 << 20
_RECORDS_TO_JUDGE_BY = 200
_SPACE = " \t\n\ufeff"


def flat(record: JsonObject, depth: int = 2) -> JsonObject:
    """A record's fields, and its nested ones under names such as `translation.mr`. Lists are left closed."""
    if depth == 0:
        return record
    nested = {}
    for key, value in record.items():
        if isinstance(value, dict):
            for name, inner in flat(value, depth - 1).items():
                nested[f"{key}.{name}"] = inner
    return nested | record


def items_of(value: object) -> list[object]:
    """The items of a list and of the lists in it, in order. Any other value is its own only item.

    >>> items_of(["a", ["b", "c"]]), items_of("a")
    (['a', 'b', 'c'], ['a'])
    """
    items = []
    waiting = [value]
    while waiting:
        item = waiting.pop()
        if isinstance(item, list):
            waiting.extend(reversed(item))
        else:
            items.append(item)
    return items


def _gather(record: JsonObject, path: tuple[str, ...], found: dict[str, list[object]]) -> None:
    """Add to `found` the values of a record that lies at `path`, and those of the records inside it."""
    for key, value in record.items():
        inner_path = (*path, key)
        items = items_of(value)
        found.setdefault(".".join(inner_path), []).extend(items)
        if len(inner_path) < _DEEPEST_NAME:
            for item in items:
                if isinstance(item, dict):
                    _gather(item, inner_path, found)


def through_lists(record: JsonObject) -> JsonObject:
    """All the fields of `flat`, and those inside lists, each of which is a list of its values.

    >>> through_lists({"turns": [{"says": "a"}, {"says": "b"}]})["turns.says"]
    ['a', 'b']
    """
    found: dict[str, list[object]] = {}
    _gather(record, (), found)
    return found | flat(record)


def leaves(record: JsonObject) -> dict[str, list[object]]:
    """The values of each field that holds no further fields.

    >>> leaves({"id": "u1", "turns": [{"says": "a"}, {"says": "b"}]})
    {'id': ['u1'], 'turns.says': ['a', 'b']}
    """
    found: dict[str, list[object]] = {}
    _gather(record, (), found)
    return {name: values for name, values in found.items() if not any(isinstance(item, dict) for item in values)}


def string_columns(records: Iterable[object]) -> dict[str, list[str]]:
    """The strings in each field of some records."""
    columns: dict[str, list[str]] = {}
    for record in records:
        if isinstance(record, dict):
            for name, values in leaves(record).items():
                columns.setdefault(name, []).extend(value for value in values if isinstance(value, str))
    return columns


def listed_texts(values: list[object]) -> list[object]:
    """The values of a column that passes through lists. Of a message's typed parts, only the text is kept.

    >>> listed_texts(["a", {"type": "text", "text": "b"}, {"type": "image", "url": "c.png"}])
    ['a', 'b', None]
    """
    texts = []
    for item in items_of(values):
        if isinstance(item, dict) and "type" in item:
            texts.append(item.get("text"))
        else:
            texts.append(item)
    return texts


class _LocatedString(str):
    """A string of a JSON document, which knows its line."""

    line: int


def _locating_decoder() -> json.JSONDecoder:
    """A decoder for one text, whose strings know their lines. It is slow."""
    line, counted_to = 1, 0

    def parse_string(text: str, start: int, strict: bool) -> tuple[str, int]:
        nonlocal line, counted_to
        value, end = json.decoder.scanstring(text, start, strict)  # type: ignore[attr-defined]
        located = _LocatedString(value)
        located.line = line = line + text.count("\n", counted_to, start)
        counted_to = start
        return located, end

    decoder: Any = json.JSONDecoder(**_DECODING)
    decoder.parse_string = parse_string
    decoder.scan_once = json.scanner.py_make_scanner(decoder)  # type: ignore[attr-defined]
    return cast(json.JSONDecoder, decoder)


def _not_json(part: Part, line: int | None, cause: str) -> InputError:
    return part.error(line, f"this is not JSON ({cause.removesuffix(' at')}). Fix it, or set `format`.")


def _line_of(value: object, record_line: int) -> int:
    """A value's own line if it is known, and otherwise that of its record."""
    return value.line if isinstance(value, _LocatedString) else record_line


def _column_of(part: Part, fields: JsonObject, known: str, line: int) -> str | None:
    """The text column of a record that lacks the column `known` from earlier ones. Only its case may differ."""
    found = candidates(fields, part.reading.column)
    if not found:
        return None
    if known and known.casefold() != found[0].casefold():
        found = [known, *found]
    return choose_column(part, found, line)


def _with_list_column(part: Part, records: Iterable[tuple[int, object]]) -> Part:
    """Give the part the usual list column of the file's first records, if none of them has an ordinary text column."""
    if part.reading.column:
        return part
    list_column = None
    for _, record in records:
        if not isinstance(record, dict):
            continue
        if candidates(flat(record), None):
            return part
        if list_column is None:
            list_column = usual_list_column(through_lists(record))
    return part.with_column(list_column)


def _fields(records: Iterable[tuple[int, object]]) -> Fields:
    """The fields of the first records, read with no `column`. Bare strings are taken as a column called text."""
    columns = string_columns(record for _, record in islice(records, _RECORDS_TO_JUDGE_BY))
    usual = candidates(columns, None)
    chosen = usual[0] if usual else usual_list_column(columns)
    return Fields(chosen or "text", columns)


def _encoded(part: Part, text: object, column: str, line: int) -> bytes:
    """A value of the text column as a row. A null is an empty one."""
    if text is None:
        return b""
    if type(text) in (int, Decimal):  # as ijson gives numbers
        text = str(text)
    if not isinstance(text, str):
        what = f"the column {column}" if column else "a row"
        advice = "Set `column` to one of text."
        if column and isinstance(text, list):
            advice = list_advice(column)
        raise part.error(line, f"{what} holds {excerpt(json.dumps(text, default=str), 40)}, not text. {advice}")
    try:
        return text.encode()
    except UnicodeEncodeError as error:
        half = ascii(error.object[error.start])
        raise part.error(line, f"the text holds {half}, which is half a character. Fix the row.") from None


def _split_field(record: JsonObject, text_column: str | None) -> JsonObject:
    """A record's field of splits alone, or nothing if it has none."""
    fields = flat(record, 1) if dict in map(type, record.values()) else record
    name = split_column(tuple(fields), text_column)
    return {name: fields[name]} if name and not isinstance(fields[name], dict) else {}


def _may_hold_a_split(record: JsonObject, text_column: str) -> bool:
    """Whether another record with the same keys may name its split."""
    return bool(_split_field(record, text_column)) or any(
        type(value) in (dict, type(None)) for value in record.values()
    )


def _split_of(record: object, text_column: str) -> str | None:
    """The `split_label` of a record."""
    if isinstance(record, dict):
        for name, value in _split_field(record, text_column).items():
            return split_label(name, "" if value is None else inert(str(value)))
    return None


def _texts(
    part: Part, records: Iterable[tuple[int, object]], starts_file: bool = True
) -> Iterator[tuple[Place, bytes]]:
    """The rows of each (line, record), with their places. A record is an object, a string or a null.

    Some writers leave a null field out, so a record may lack the text column. But if the records start the file, one
    of them must have it.
    """
    fields_of = through_lists if part.reading.column else flat
    column = ""
    first_record: JsonObject = {}
    plain_keys: object = None  # those of a record that has its text and no split, as most files' records all do
    for line, record in records:
        if type(record) is dict and record.keys() == plain_keys and type(record[column]) is str:
            yield (line, None), _encoded(part, record[column], column, line)
            continue
        if not isinstance(record, dict):
            value = record
        elif column and column in record:
            value = record[column]
        else:
            fields = fields_of(record)
            if not first_record:
                first_record = record
            if column and column in fields:
                value = fields[column]
            elif found := _column_of(part, fields, column, line):
                column = found
                value = fields[column]
            else:
                value = None

        split = _split_of(record, column)
        if plain_keys is None and isinstance(record, dict) and column in record:
            plain_keys = () if _may_hold_a_split(record, column) else record.keys()
        if isinstance(value, list) and isinstance(record, dict) and part.reading.column:
            for text in listed_texts(value):
                yield (_line_of(text, line), split), _encoded(part, text, column, line)
        else:
            yield (_line_of(value, line), split), _encoded(part, value, column, line)
    if starts_file and first_record and not column:
        choose_column(part, list(leaves(first_record)), 1)  # raises the error that lists the columns


def _skip_space(text: str, at: int) -> int:
    """The first position from `at` on that is not white space or a byte-order mark."""
    while at < len(text) and text[at] in _SPACE:
        at += 1
    return at


def _values(part: Part, text: str, line: int, decoder: json.JSONDecoder = _DECODER) -> Iterator[tuple[int, object]]:
    """Each JSON value of `text`, however they are laid out, with the line on which it starts."""
    previous_start = 0
    start = _skip_space(text, 0)
    while start < len(text):
        line += text.count("\n", previous_start, start)
        try:
            value, end = decoder.raw_decode(text, start)
        except (json.JSONDecodeError, RecursionError) as error:
            place = line + text.count("\n", start, getattr(error, "pos", start))
            raise _not_json(part, place, getattr(error, "msg", "nested too deeply")) from None
        yield line, value
        previous_start = start
        start = _skip_space(text, end)


def _values_by_line(part: Part, lines: list[str], first_line: int) -> Iterator[tuple[int, object]]:
    """The JSON values of each line, with its number."""
    for number, line in enumerate(lines, first_line):
        yield from _values(part, line, number)


def _parse_with_python(part: Part, block: Block, stats: ReadStats) -> Ragged:
    """Parse any block of JSON Lines, slowly, and name the line of a fault."""
    lines = block.lines()
    stats.skipped["empty row"] += sum(not line.strip() for line in lines)
    starts_file = block.line == 1 and part.number == 0
    numbered = list(_texts(part, _values_by_line(part, lines, block.line), starts_file))
    report_places([place for place, _ in numbered], stats)
    return Ragged.of(row for _, row in numbered)


def _string_field(path: list[str]) -> pa.Field:
    """The Arrow field for a string that lies under these keys."""
    return pa.field(path[0], pa.struct([_string_field(path[1:])]) if path[1:] else pa.string())


def _parse_with_arrow(part: Part, block: Block, stats: ReadStats) -> Ragged | None:
    """Parse a block fast if every line is an object with a string in the first line's column. Otherwise, None."""
    data = np.frombuffer(block.data, np.uint8)
    later_starts = np.flatnonzero(data[:-1] == LINE_FEED) + 1
    if data[0] != ord("{") or (data[later_starts] != ord("{")).any():
        return None
    first_line = block.data[: later_starts[0]] if len(later_starts) else block.data
    try:
        first = json.loads(first_line)
        (column,) = candidates(first, part.reading.column)
        splits = next(iter(_split_field(first, column)), "split")  # a later line may have one all the same
        path = [splits] if splits in first else splits.split(".", 1)
        schema = pa.schema([(column, pa.string()), _string_field(path)])
        only_text = pa.json.ParseOptions(schema, unexpected_field_behavior="ignore")
        at_once = pa.json.ReadOptions(use_threads=False, block_size=len(data) + 1)
        table = pa.json.read_json(pa.BufferReader(block.data), at_once, only_text)
        (texts,) = table.column(0).chunks
        if texts.null_count or len(texts) != len(later_starts) + 1:
            return None
        (values,) = table.flatten().column(1).chunks
        if 0 < values.null_count < len(values):
            return None  # Arrow cannot tell a null from a missing field
        stats.row_splits = None if values.null_count else split_labels(splits, values)
        # The block is valid UTF-8, but a \u escape may spell half a character.
        escaped = data[np.flatnonzero(data[:-1] == ord("\\")) + 1]
        return rows_of(texts, checked=not (escaped == ord("u")).any())
    except (ValueError, RecursionError, pa.ArrowException):
        return None


def _first_jsonl_records(part: Part) -> Iterator[tuple[int, object]]:
    """The records of the file's first block, each with its line, whichever part is given."""
    for block in islice(blocks(part.whole, ReadStats()), 1):
        yield from _values_by_line(part, block.lines(), block.line)


def read_jsonl(part: Part, stats: ReadStats) -> Iterator[Ragged]:
    """Read JSON Lines: a row for each record, or for each value if the column passes through a list."""
    stats.sample_fields = lambda: _fields(_first_jsonl_records(part))
    with_column = None  # found only for a block that Arrow cannot parse, since that reads the file's start again
    for block in blocks(part, stats):
        rows = _parse_with_arrow(with_column or part, block, stats)
        if rows is not None:
            stats.row_lines = range(block.line, block.line + rows.size)
            yield rows
            continue
        if with_column is None:
            with_column = _with_list_column(part, _first_jsonl_records(part))
        yield _parse_with_python(with_column, block, stats)


def _split_records(columns: list[object], rows: list[object]) -> Iterator[object]:
    """The records of pandas's `split` shape, which names the columns once and gives each row as a list."""
    names = [str(name) for name in columns]
    for row in rows:
        yield dict(zip(names, row, strict=False)) if isinstance(row, list) else row


def _column_records(document: JsonObject, column: str) -> Iterable[object]:
    """The records of a document that is laid out by column, each with its text and any split."""
    texts = document[column]
    name = split_column(tuple(document), column)
    splits = document[name] if name else None
    if isinstance(texts, dict):
        if isinstance(splits, dict):
            return [{column: text, name: splits.get(key)} for key, text in texts.items()]
        return list(texts.values())
    if isinstance(texts, list):
        if isinstance(splits, list):
            pairs = zip_longest(texts, splits)
            return ({column: text, name: split} for text, split in pairs)
        return texts
    return [document]


def _wrapped_records(document: JsonObject, column: str | None) -> list[object] | None:
    """The list that an object wraps: its only list of records with text, or else its only field."""
    lists = [value for value in document.values() if isinstance(value, list) and value]
    tables = [rows for rows in lists if isinstance(rows[0], dict) and candidates(flat(rows[0]), column)]
    if len(tables) == 1:
        return tables[0]
    if lists and len(document) == 1:
        return lists[0]
    return None


def _records(part: Part, document: object) -> Iterable[object]:
    """The records of a whole JSON document, whichever of the usual shapes it has."""
    if isinstance(document, list):
        return document
    if not isinstance(document, dict):
        return [document]
    column = part.reading.column

    # {"columns": ["id", "text"], "data": [[1, "a"], [2, "b"]]}
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
        return _split_records(document["columns"], document["data"])

    # {"text": {"0": "a", "1": "b"}}, {"text": ["a", "b"]} or {"text": "a"}
    if candidates(document, column):
        return _column_records(document, choose_column(part, list(document), 1))

    # {"data": [{"says": "a"}, {"says": "b"}]}, with the column `data.says`
    if column and column.partition(".")[0] in document and column in through_lists(document):
        return [document]

    # {"version": 1, "data": [{"text": "a"}, {"text": "b"}]}
    if wrapped := _wrapped_records(document, column):
        return wrapped

    # {"utt1": {"text": "a"}, "utt2": {"text": "b"}}
    holds_only_objects = all(isinstance(value, dict) for value in document.values())
    if holds_only_objects and not candidates(flat(document), column):
        return list(document.values())
    return [document]


def _too_large(part: Part) -> InputError:
    cause = f"an object or a string here is over the limit of {MAX_JSON_BYTES >> 20} MiB"
    return part.error(1, f"{cause}. Save the rows as one array, or as JSON Lines.")


def _streamed_items(part: Part, chunks: Iterable[bytes]) -> Iterator[object]:
    """The items of an array of any size."""
    items = ijson.sendable_list()
    parser = ijson.items_coro(items, "item")
    rows = unparsed_bytes = 0
    rest = b""
    try:
        for chunk in chunks:
            cut = chunk.rfind(b",") + 1 or len(chunk)  # so that no NaN is parted from its key
            whole = rest + chunk[:cut]
            parser.send(_NAN.sub(b"null", whole) if b"NaN" in whole else whole)
            rest = chunk[cut:]
            unparsed_bytes = 0 if items else unparsed_bytes + len(chunk)
            if unparsed_bytes > MAX_JSON_BYTES:
                raise _too_large(part)
            rows += len(items)
            yield from items
            items.clear()
        parser.send(_NAN.sub(b"null", rest) + b" ")
        parser.close()
    except (ijson.JSONError, UnicodeError) as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        raise _not_json(part, None, f"after row {rows + len(items):,}: {cause}") from None
    yield from items


def _json_records(part: Part, stats: ReadStats) -> Iterator[tuple[int, object]]:
    """The records of every document, each with the line on which its document starts, or 0 if that is not known."""
    chunks = (block.data for block in blocks(part, stats, whole_lines=False))
    data = bytearray()
    for chunk in chunks:
        data += chunk
        if len(data) > STREAMED_BYTES and re.match(rb"\s*\[", data):
            head = (bytes(data[start : start + _PARSED_AT_ONCE]) for start in range(0, len(data), _PARSED_AT_ONCE))
            yield from ((0, item) for item in _streamed_items(part, chain(head, chunks)))
            return
        if len(data) > MAX_JSON_BYTES:
            raise _too_large(part)
    text = data.decode()
    data.clear()
    for line, document in _values(part, text, 1, _locating_decoder() if stats.wants_lines else _DECODER):
        yield from ((line, record) for record in _records(part, document))


def _first_records(records: Iterator[tuple[int, object]]) -> list[tuple[int, object]]:
    """Take the records that the text column is chosen by."""
    first = []
    size = 0
    for record in islice(records, _RECORDS_TO_CHOOSE_BY):
        first.append(record)
        size += len(repr(record)) if len(first) > 1 else 0  # the first may be the whole document
        if size > _CHARACTERS_TO_CHOOSE_BY:
            break
    return first


def read_json(part: Part, stats: ReadStats) -> Iterator[Ragged]:
    """Read a file of JSON documents, which is usually one array of records."""
    records = _json_records(part, stats)
    first_records = _first_records(records)
    with_column = _with_list_column(part, first_records)
    stats.sample_fields = lambda: _fields(first_records)
    for places, rows in encoded_batches(_texts(with_column, chain(first_records, records))):
        report_places(places, stats)
        if not (stats.wants_lines and places[0][0]):
            stats.row_lines = None  # they are those on which the documents start
        stats.advance(0)  # raises if the run is over
        yield rows
