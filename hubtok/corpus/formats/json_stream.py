"""Parse JSON documents of any size, without ever holding all the items of a long array as Python objects.

The `json` module decodes each value. This module only steps over the brackets and commas of the large ones.
"""

import json
import json.decoder
import json.scanner
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from hubtok.corpus.files import Part
from hubtok.corpus.streams import BLOCK_BYTES
from hubtok.errors import InputError

MAX_JSON_BYTES = 512 << 20
# Numbers keep their spelling, since they may be the text. NaN, which pandas writes, is a null.
DECODING: dict[str, Any] = {"parse_int": str, "parse_float": str, "parse_constant": lambda name: None, "strict": False}

_LARGE = BLOCK_BYTES // 2  # characters. A smaller array or object is always decoded in one go.
_FIRST_ITEMS = 10_000
_MARGIN = 16  # characters. A value or an error this near the end of the text so far may be due to that end.
_GROWTH = 4  # of the text at hand, when a value does not fit in it
_SPACE = re.compile(r"[ \t\n]*")
_SPACE_BETWEEN_DOCUMENTS = re.compile(r"[ \t\n\ufeff]*")
_RUN_CHARACTERS = 1 << 16
# What lies between two values: a comma, and the start of the next.
_SEAM = re.compile(r'(?P<comma>[ \t\n]*,)[ \t\n]*(?:\{[ \t\n]*"[^"]{0,40}"|[\["])?')


def not_json(part: Part, line: int, cause: str) -> InputError:
    """The error for a fault of syntax. `cause` is as the `json` module words it."""
    return part.error(line, f"this is not JSON ({cause.removesuffix(' at')}). Fix it, or set `format`.")


class LocatedString(str):
    """A string of a JSON document, which knows its line."""

    line: int


class LongArray(list[object]):
    """An array that is too long to hold. As a list it has only its first items, and `every_item` gives them all."""

    parse_again: Callable[[], Iterator[object]]


class LargeObject(dict[str, object]):
    """An object that may have a `LongArray` among its values, or among those of a `LargeObject` in it."""


def every_item(array: list[object]) -> Iterable[object]:
    """The items of an array, however long it is."""
    return array.parse_again() if isinstance(array, LongArray) else array


class _TooLargeError(Exception):
    """The value has over `_LARGE` characters."""


class JsonStream:
    """A position in JSON text that comes in blocks of UTF-8. Only the text from about there on is held."""

    def __init__(self, part: Part, blocks: Iterator[bytes], locates: bool, line: int = 1) -> None:
        """Start before the first block, on `line`. With `locates`, which is slow, strings are `LocatedString`s."""
        self.bytes_read = 0
        self._part = part
        self._blocks = blocks
        self._locates = locates
        self._text = ""
        self._at = 0
        self._is_all_read = False
        self._line = line  # that of the position `_counted_to`
        self._counted_to = 0
        self._next_run_from = 0  # no run is tried before this position
        self._released_bytes = 0  # of those read, how many nothing is held of any more
        self._copy: list[bytes] | None = None  # the text of the long array that is being passed over

        decoder: Any = json.JSONDecoder(**DECODING)
        self._scan = decoder.scan_once
        if locates:
            decoder.parse_string = self._located_string
            self._scan = json.scanner.py_make_scanner(decoder)  # type: ignore[attr-defined]

    def documents(self) -> Iterator[tuple[int, object]]:
        """Each document, with the line on which it starts.

        An array comes as an iterator of its items, which must be used up before the next document is asked for.
        """
        while first := self._peek(_SPACE_BETWEEN_DOCUMENTS):
            self._released_bytes = self.bytes_read
            line = self._line_at(self._at)
            try:
                document = self._items() if first == "[" else self._outline()
            except RecursionError:
                raise not_json(self._part, line, "nested too deeply") from None
            yield line, document

    def _line_at(self, position: int) -> int:
        """The line of a position in the text at hand."""
        if position >= self._counted_to:
            self._line += self._text.count("\n", self._counted_to, position)
        else:
            self._line -= self._text.count("\n", position, self._counted_to)
        self._counted_to = position
        return self._line

    def _located_string(self, text: str, start: int, strict: bool) -> tuple[str, int]:
        """The string that starts at `start`, and the position after it."""
        value, end = json.decoder.scanstring(text, start, strict)  # type: ignore[attr-defined]
        located = LocatedString(value)
        located.line = self._line_at(start)
        return located, end

    def _error(self, cause: str, position: int) -> InputError:
        return not_json(self._part, self._line_at(position), cause)

    def _read_more(self) -> None:
        """Drop the text before the position, and add a block or more, so that what is left grows several times over."""
        self._line_at(self._at)
        pieces = [self._text[self._at :]]
        missing = (_GROWTH - 1) * len(pieces[0]) + 1
        while missing > 0:
            block = next(self._blocks, None)
            if block is None:
                self._is_all_read = True
                break
            self.bytes_read += len(block)
            if self.bytes_read - self._released_bytes > MAX_JSON_BYTES:
                cause = f"an object or a string here is over the limit of {MAX_JSON_BYTES >> 20} MiB"
                raise self._part.error(self._line, f"{cause}. Save the rows as one array, or as JSON Lines.")
            if self._copy is not None:
                self._copy.append(block)
            pieces.append(block.decode())
            missing -= len(pieces[-1])
        self._text = "".join(pieces)
        self._at = 0
        self._counted_to = 0
        self._next_run_from = 0

    def _peek(self, space: re.Pattern[str] = _SPACE) -> str:
        """Move past white space, and return the character there. At the end of the text it is empty."""
        while True:
            skipped = space.match(self._text, self._at)
            assert skipped
            self._at = skipped.end()
            if self._at < len(self._text) or self._is_all_read:
                return self._text[self._at : self._at + 1]
            self._read_more()

    def _take(self, sign: str) -> bool:
        """Move past a bracket, a comma or a colon, if that comes next."""
        if self._peek() != sign:
            return False
        self._at += 1
        return True

    def _expect(self, sign: str) -> None:
        """Move past a comma or a colon that must come next."""
        if not self._take(sign):
            raise self._error(f"Expecting '{sign}' delimiter", self._at)

    def _is_certain(self, position: int) -> bool:
        """Whether more text could not change what the decoder found at a position."""
        return self._is_all_read or position < len(self._text) - _MARGIN

    def _value(self, only_if_small: bool = False) -> object:
        """Decode the value that starts at the position, and move past it. May raise `_TooLargeError` if asked to."""
        while True:
            try:
                value, end = self._scan(self._text, self._at)
            except StopIteration as stop:
                if self._is_certain(stop.value):
                    raise self._error("Expecting value", stop.value) from None
            except json.JSONDecodeError as error:
                reached = len(self._text) if error.msg.startswith("Unterminated string") else error.pos
                if self._is_certain(reached):
                    raise self._error(error.msg, error.pos) from None
            except RecursionError:
                raise self._error("nested too deeply", self._at) from None
            else:
                if self._is_certain(end):
                    self._at = end
                    return value
            if only_if_small and len(self._text) - self._at >= _LARGE:
                raise _TooLargeError
            self._read_more()

    def _run(self, brackets: str) -> Any:
        """Decode many of the items or the members that follow in one go, as the list or the dict that `brackets` make.

        The position must be at the end of a value. The run is guessed to end where the text next looks as it does
        here. A wrong guess cannot decode, and then the result is empty and the position stays.
        """
        if self._locates or self._at < self._next_run_from:
            return ()
        self._next_run_from = self._at + _RUN_CHARACTERS
        seam = _SEAM.match(self._text, self._at)
        if not seam:
            return ()
        last = self._text[self._at - 1]
        ending = last if last in '}]"' else ""
        found = self._text.rfind(ending + seam[0], seam.end(), self._next_run_from)
        if found < 0:
            return ()
        end = found + len(ending)
        enclosed = brackets[0] + self._text[seam.end("comma") : end] + brackets[1]
        try:
            run, decoded_to = self._scan(enclosed, 0)
        except (StopIteration, json.JSONDecodeError, RecursionError):
            return ()
        if decoded_to < len(enclosed) or not run:
            return ()
        self._at = end
        self._next_run_from = end
        return run

    def _items(self) -> Iterator[object]:
        """Decode the items of the array that comes next, a few at a time."""
        self._take("[")
        if self._take("]"):
            return
        while True:
            yield self._value()
            yield from self._run("[]")
            if self._copy is None:
                self._released_bytes = self.bytes_read
            if self._take("]"):
                return
            self._expect(",")
            self._peek()

    def _outline(self) -> object:
        """Decode the value that comes next, but leave the long arrays in its objects as text."""
        first = self._peek()
        try:
            return self._value(only_if_small=first in ("[", "{"))
        except _TooLargeError:
            pass
        return self._long_array() if first == "[" else self._large_object()

    def _long_array(self) -> LongArray:
        """Check the array that comes next, and keep its text and its first items."""
        line = self._line_at(self._at)
        blocks = [self._text[self._at :].encode()]
        self._copy = blocks
        array = LongArray()
        for item in self._items():
            is_among_first = len(blocks) == 1 and len(array) < _FIRST_ITEMS
            if is_among_first or not array:
                array.append(item)
        self._copy = None
        array.parse_again = lambda: JsonStream(self._part, iter(blocks), self._locates, line)._items()
        return array

    def _large_object(self) -> LargeObject:
        """Decode the object that comes next, a few members at a time."""
        found = LargeObject()
        self._take("{")
        while not self._take("}"):
            if found:
                self._expect(",")
            if self._peek() != '"':
                raise self._error("Expecting property name enclosed in double quotes", self._at)
            key = str(self._value())
            self._expect(":")
            found[key] = self._outline()
            found.update(self._run("{}"))
        return found
