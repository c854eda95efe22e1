"""JSON Lines, and JSON documents whose records are laid out as the layout's `orient` and `field` say."""

import json
import json.scanner
import re
from collections.abc import Iterable, Iterator
from itertools import chain, zip_longest
from typing import Any, cast

import numpy as np
import pyarrow as pa
import pyarrow.json

from hubtok.corpus.account import EMPTY, NO_COLUMN
from hubtok.corpus.plan import Part
from hubtok.corpus.read.arrow import rows_of
from hubtok.corpus.read.batches import BLOCK_BYTES, ROWS_AT_ONCE, Column, Columns, ReadStats, is_text, spellings
from hubtok.corpus.read.streams import LINE_FEED, Block, blocks
from hubtok.display import excerpt
from hubtok.engine.arrays import Ragged, places_of
from hubtok.errors import InputError
from hubtok.records import JsonObject

MAX_JSON_BYTES = 512 << 20
_DEEPEST_NAME = 6  # in keys
# Numbers keep their spelling, since they may be the text. NaN, which Python writes for a missing value, is a null.
_DECODING: dict[str, Any] = {"parse_int": str, "parse_float": str, "parse_constant": lambda name: None, "strict": False}
_DECODER = json.JSONDecoder(**_DECODING)
_SPACE = re.compile("[ \t\n\ufeff]*")
_LONGEST_TOKEN = 16  # characters, of any but a string

Records = Iterable[tuple[int, object]]  # each with the line on which it starts


def fields_of(record: JsonObject, in_lists: set[str] | None = None) -> dict[str, list[object]]:
    """A record's values by dotted name, through objects and lists. `in_lists` gains the names that pass a list.

    Of a list of typed parts, as in a message, the values are the parts' texts.

    >>> fields = fields_of({"turns": [{"says": "a"}, {"says": [{"type": "text", "text": "b"}, {"type": "image"}]}]})
    >>> fields["turns.says"]
    ['a', 'b', None]
    """
    found: dict[str, list[object]] = {}
    waiting: list[tuple[str, object, int, bool]] = [(key, value, 1, False) for key, value in reversed(record.items())]
    while waiting:
        name, value, depth, in_list = waiting.pop()
        values = found.setdefault(name, [])
        if in_list and in_lists is not None:
            in_lists.add(name)
        if isinstance(value, list):
            waiting += [(name, item, depth, True) for item in reversed(value)]
            continue
        values.append(value.get("text") if in_list and isinstance(value, dict) and "type" in value else value)
        if isinstance(value, dict) and depth < _DEEPEST_NAME:
            waiting += [(f"{name}.{key}", inner, depth + 1, in_list) for key, inner in reversed(value.items())]
    return found


class _LocatedString(str):
    line: int


def _locating_decoder(line: int, counted_to: int) -> json.JSONDecoder:
    """A decoder for one value, which starts on this line and at this offset. Its strings know their lines."""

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


class _JsonStream:
    """Takes JSON from a stream of text, and holds little more of it than the value that it is at."""

    def __init__(self, part: Part, chunks: Iterable[str], line: int = 1, locates: bool = False) -> None:
        self._part = part
        self._chunks = iter(chunks)
        self._locates = locates
        self._text = ""
        self._at = 0
        self._line = line  # that `_at` is on

    def _move_to(self, at: int) -> None:
        self._line += self._text.count("\n", self._at, at)
        self._at = at

    def _read_more(self) -> bool:
        """Double what is held, so that a long value is parsed only a few times. False at the end of the stream."""
        pieces = [self._text[self._at :]]
        added = 0
        while added <= len(pieces[0]) and (chunk := next(self._chunks, None)) is not None:
            pieces.append(chunk)
            added += len(chunk)
            if len(pieces[0]) + added > MAX_JSON_BYTES:
                cause = f"an object or a string here is over the limit of {MAX_JSON_BYTES >> 20} MiB"
                raise self._part.error(self._line, f"{cause}. Save the rows as one array, or as JSON Lines.")
        if added:
            self._text, self._at = "".join(pieces), 0
        return added > 0

    def _error(self, cause: str) -> InputError:
        return self._part.error(self._line, f"this is not JSON ({cause.removesuffix(' at')}). Fix it, or set `format`.")

    def peek(self) -> str:
        """The next character that is not white space. It is empty at the end."""
        while True:
            self._move_to(cast(re.Match[str], _SPACE.match(self._text, self._at)).end())
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def value(self) -> tuple[int, object]:
        self.peek()
        while True:
            decoder = _locating_decoder(self._line, self._at) if self._locates else _DECODER
            try:
                value, end = decoder.raw_decode(self._text, self._at)
            except RecursionError:
                raise self._error("nested too deeply") from None
            except json.JSONDecodeError as error:
                may_go_on = error.msg.startswith("Unterminated") or error.pos + _LONGEST_TOKEN > len(self._text)
                if may_go_on and self._read_more():
                    continue
                self._move_to(error.pos)
                raise self._error(error.msg) from None
            if end + _LONGEST_TOKEN <= len(self._text) or not self._read_more():  # a number may go on
                line = self._line
                self._move_to(end)
                return line, value

    def _take(self, signs: str) -> str:
        sign = self.peek()
        if not sign or sign not in signs:
            raise self._error(f"Expecting {' or '.join(signs)}")
        self._at += 1
        return sign

    def _items_in_hand(self) -> Iterator[tuple[int, object, bool]]:
        """The next items of an array that are held whole, each with its comma. This is `value` without its care."""
        text = self._text
        while not self._locates and (start := _SPACE.match(text, self._at)):
            try:
                value, end = _DECODER.raw_decode(text, start.end())
            except (ValueError, RecursionError):
                return
            if text[end : end + 1] != ",":
                return
            line = self._line + text.count("\n", self._at, start.end())
            self._move_to(end + 1)
            yield line, value, True

    def values(self) -> Iterator[tuple[int, object, bool]]:
        """Each value with its line. An array gives its items instead, which are marked as such."""
        while sign := self.peek():
            if sign != "[":
                yield *self.value(), False
                continue
            self._take("[")
            sign = self._take("]") if self.peek() == "]" else ","
            while sign == ",":
                yield from self._items_in_hand()
                yield *self.value(), True
                sign = self._take(",]")


def json_values(part: Part, stats: ReadStats) -> Iterator[tuple[int, object, bool]]:
    """A file's documents, and the items of those that are arrays, as `_JsonStream.values` gives them."""
    chunks = (block.data.decode() for block in blocks(part, stats, whole_lines=False))
    return _JsonStream(part, chunks, locates=stats.wants_lines).values()


def _laid_out(part: Part, document: Any) -> Iterable[object]:
    """The records of a document. If it has another shape, looking for them raises."""
    layout = part.layout
    if layout.field:  # {"version": 1, "data": [{"text": "a"}, {"text": "b"}]}
        document = document[layout.field]
    if layout.orient == "index":  # {"utt1": {"text": "a"}, "utt2": {"text": "b"}}
        return list(document.values())
    if layout.orient == "split":  # {"columns": ["id", "text"], "data": [[1, "a"], [2, "b"]]}
        return [dict(zip(map(str, document["columns"]), row, strict=False)) for row in document["data"]]
    if layout.orient == "columns":  # {"text": {"0": "a", "1": "b"}} or {"text": ["a", "b"]}
        columns = {name: values for name, values in document.items() if isinstance(values, dict | list)}
        if all(isinstance(values, dict) for values in columns.values()):
            index = dict.fromkeys(chain.from_iterable(columns.values()))
            return ({name: document[name].get(key) for name in columns} for key in index)
        lists = [values.values() if isinstance(values, dict) else values for values in columns.values()]
        return (dict(zip(columns, row, strict=True)) for row in zip_longest(*lists))
    return document if isinstance(document, list) else [document]


def json_records(part: Part, values: Iterable[tuple[int, object, bool]]) -> Records:
    for line, value, is_item in values:
        if is_item:
            yield line, value
            continue
        try:
            records = _laid_out(part, value)
        except (LookupError, TypeError, AttributeError):
            raise part.error(line, "the records are not where `orient` and `field` say. Correct those keys.") from None
        for record in records:
            yield line, record


def line_records(part: Part, block: Block) -> Records:
    """The records in a block of JSON Lines. A blank line is a null."""
    for number, line in enumerate(block.lines(), block.line):
        try:
            yield number, _DECODER.decode(line)
        except (ValueError, RecursionError):
            values = [value for _, value, _ in _JsonStream(part, [line], number).values()]
            yield from ((number, value) for value in values or [None])


def _values_of(part: Part, record: object, stats: ReadStats) -> list[list[object]]:
    """A record's values in each of the layout's columns. A record that is no object is a value of the first."""
    names = part.layout.names
    if not isinstance(record, dict):
        return [list(fields_of({"": record})[""]), *([] for _ in names[1:])]
    fields = fields_of(record)
    found = [[name] if name in fields else spellings(fields, name) for name in names]
    # Some writers leave a null out, but it may be text under another name.
    if not any(found[: len(part.layout.columns)]):
        strings = [value for value in chain.from_iterable(fields.values()) if isinstance(value, str) and is_text(value)]
        reason = NO_COLUMN.when("column" in part.guessed) if strings else EMPTY
        stats.leave_out(reason, max(strings, key=len, default=""))
    return [fields[spelled[0]] if spelled else [] for spelled in found]


def _encoded(part: Part, value: object, column: str, line: int) -> bytes:
    """A column's value as a row. A null is an empty one."""
    if value is not None and not isinstance(value, str) and column != part.layout.split_column:
        shown = excerpt(json.dumps(value, ensure_ascii=False), 40)
        raise part.error(line, f"the column {column} holds {shown}, not text. Set `column` to one of text.")
    try:
        return b"" if value is None else str(value).encode()
    except UnicodeEncodeError as error:
        half = ascii(error.object[error.start])
        raise part.error(line, f"the text holds {half}, which is half a character. Fix the row.") from None


def _column_batches(part: Part, records: Records, stats: ReadStats) -> Iterator[Columns]:
    names = part.layout.names

    def batch() -> Columns:
        stats.advance(0)  # raises if the run is over
        columns = {}
        for name, own in zip(names, cells, strict=True):
            values, lines, numbers = zip(*own, strict=True) if own else ((), (), ())
            columns[name] = Column(Ragged.of(values), lines, np.array(numbers, np.int64))
            own.clear()
        return columns

    cells: list[list[tuple[bytes, int, int]]] = [[] for _ in names]  # each value, with its line and its record
    size = number = 0
    for line, record in records:
        plain = [record.get(name) for name in names] if type(record) is dict else [None]
        is_plain = set(map(type, plain)) == {str}  # as most records are
        found = zip(plain) if is_plain else _values_of(part, record, stats)
        for name, own, values in zip(names, cells, found, strict=True):
            for value in values:
                text = _encoded(part, value, name, line)
                own.append((text, line if is_plain else getattr(value, "line", line), number))
                size += len(text)
        number += 1
        if size >= BLOCK_BYTES or number == ROWS_AT_ONCE:
            yield batch()
            size = number = 0
    if number:
        yield batch()


def _string_field(path: list[str]) -> pa.Field:
    """The Arrow field for a string that lies under these keys."""
    return pa.field(path[0], pa.struct([_string_field(path[1:])]) if path[1:] else pa.string())


def _parsed_by_arrow(part: Part, block: Block) -> Columns | None:
    """Parse a block fast if every line is an object with a string in each of the layout's columns. Otherwise, None."""
    data = np.frombuffer(block.data, np.uint8)
    later_starts = places_of(LINE_FEED, data[:-1]) + 1
    paths = [name.split(".") for name in part.layout.names]
    if data[0] != ord("{") or (data[later_starts] != ord("{")).any() or len({path[0] for path in paths}) < len(paths):
        return None
    lines = range(block.line, block.line + len(later_starts) + 1)
    # The block is valid UTF-8, but a \u escape may spell half a character.
    is_checked = not (data[places_of(ord("\\"), data[:-1]) + 1] == ord("u")).any()
    only_these = pa.json.ParseOptions(pa.schema(map(_string_field, paths)), unexpected_field_behavior="ignore")
    at_once = pa.json.ReadOptions(use_threads=False, block_size=len(data) + 1)
    try:
        table = pa.json.read_json(pa.BufferReader(block.data), at_once, only_these)
        for _ in range(max(map(len, paths)) - 1):
            table = table.flatten()
        if any(len(column.chunk(0)) != len(lines) or column.null_count for column in table.columns):
            return None  # Arrow cannot tell a null from a missing field
        return {name: Column(rows_of(table[name].chunk(0), is_checked), lines) for name in part.layout.names}
    except (ValueError, pa.ArrowException):
        return None


def read_jsonl(part: Part, stats: ReadStats) -> Iterator[Columns]:
    for block in blocks(part, stats):
        if columns := _parsed_by_arrow(part, block):
            yield columns
        else:
            yield from _column_batches(part, line_records(part, block), stats)


def read_json(part: Part, stats: ReadStats) -> Iterator[Columns]:
    """Read a file of JSON documents, which is usually one array of records."""
    return _column_batches(part, json_records(part, json_values(part, stats)), stats)
