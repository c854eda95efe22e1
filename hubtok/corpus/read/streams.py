"""Bytes on disk to text: decompressed, decoded to UTF-8, with LF line ends, in blocks and lines."""

import codecs
import re
from collections.abc import Generator, Iterator
from contextlib import closing
from itertools import groupby
from typing import IO, NamedTuple

import pyarrow as pa
from xopen import xopen

from hubtok.corpus.plan import Part
from hubtok.corpus.read.arrow import column_of
from hubtok.corpus.read.batches import ReadStats, block_bytes
from hubtok.engine.arrays import Ragged, places_of
from hubtok.errors import HubtokError, InputError

MAX_ROW_BYTES = 64 << 20
LINE_FEED = ord("\n")
HEAD_BYTES = 1 << 16
_MAGIC_BYTES = 16
_LONGEST_CHARACTER = 4  # in bytes of UTF-8
_CONTINUATION_BYTES = range(0x80, 0xC0)
_BINARY_BYTES = bytes(range(9))  # control codes that text has no use for
_BYTES_PER_BINARY_BYTE = 64  # a file that has them any denser is UTF-16, or is not text
_BYTE_ORDER_MARKS = {  # UTF-32's come first: one starts like UTF-16's
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}
_LFS_POINTER = re.compile(rb"version https://git-lfs\S+\s+(?:ext-.*\s+)*oid sha256:")
_LFS_POINTER_SIZES = range(120, 400)  # no file of another size is opened to look for one
_LINE_START = re.compile(rb"[\r\n](?=[\t ]*[^\x00- ])")  # of a line that is not blank


class LfsPointerError(InputError):
    """A file is only the stub that Git leaves in place of a large one."""


class Block(NamedTuple):
    """Some lines of a file, in UTF-8."""

    data: bytes  # in blocks of whole lines, only the file's last line may lack its line end
    line: int  # the number of the first, counted from the start of the part

    def lines(self) -> list[str]:
        return self.data.decode().removesuffix("\n").split("\n")


class _DecodingError(Exception):
    """Bytes that are not of the file's encoding. Whoever knows their block's line turns this into an `InputError`."""

    def __init__(self, codec: str, error: UnicodeError) -> None:
        data = getattr(error, "object", b"")
        start = getattr(error, "start", 0)
        text_before = data[:start].decode(codec, "ignore")
        shown = data[start : start + 4].hex(" ") or "here"
        self.lines_before = len(re.findall("\r\n?|\n", text_before))
        self.message = (
            f"the bytes {shown} are not {codec.upper()}. "
            "Set `encoding` to the one that the file was saved in, or save it as UTF-8."
        )


def _decompressed(part: Part, raw: IO[bytes]) -> IO[bytes]:
    """The content of a file that is open at its start. It is `raw` itself if the file is not compressed."""
    is_zstd = part.file.name.lower().endswith((".zst", ".zstd"))  # which may start with a frame that is to be skipped
    return xopen(raw, "rb", threads=0, format="zst" if is_zstd else None)


def _codec(start: bytes, given: str | None) -> tuple[str, int]:
    """The encoding, and the length of its byte-order mark. A mark overrules the encoding that the recipe gives."""
    for mark, name in _BYTE_ORDER_MARKS.items():
        if start.startswith(mark):
            return name, len(mark)
    name = given or "utf-8"
    return name.removesuffix("-sig"), 0


def first_bytes(part: Part) -> bytes:
    """The file's first bytes as they are stored, enough to tell a binary format by."""
    with part.file.open() as raw:
        return raw.read(_MAGIC_BYTES)


def refuse_lfs_pointer(part: Part) -> None:
    """Stop at the stub that Git leaves in place of a large file that it has not fetched."""
    if part.file.size not in _LFS_POINTER_SIZES:
        return
    with part.file.open() as raw:
        content = raw.read()
    if _LFS_POINTER.match(content.removeprefix(codecs.BOM_UTF8)):
        message = "this is a Git LFS pointer, not the file itself. Run `git lfs pull` in its repository."
        raise part.error(1, message, LfsPointerError)


def can_split_between_lines(part: Part) -> bool:
    """Whether a line's start can be found in the middle of the file: only in uncompressed UTF-8."""
    codec, _ = _codec(first_bytes(part), part.layout.encoding)
    with part.file.open() as raw:
        return codec == "utf-8" and _decompressed(part, raw) is raw


def _boundary(raw: IO[bytes], part: Part, number: int) -> int:
    """The offset at which part `number` starts: the first line that is not blank after its even share of the file."""
    if number == 0:
        return 0
    if number == part.among:
        return part.file.size
    at = raw.seek(part.file.size * number // part.among)
    while True:
        window = raw.read(HEAD_BYTES)
        if len(window) <= 1:
            return part.file.size
        if found := _LINE_START.search(window):
            return at + found.end()
        at = raw.seek(at + (len(window) + 1) // 2)  # windows overlap, since a match may straddle an edge


def _chunks(part: Part, stats: ReadStats, size: int) -> Generator[bytes, None, None]:
    """The part's bytes, decompressed, `size` at a time. A compressed file is always one part."""
    with part.file.open() as raw:
        stream = _decompressed(part, raw)
        end = _boundary(raw, part, part.number + 1)
        start = _boundary(raw, part, part.number)
        at = raw.seek(start)
        try:
            while chunk := stream.read(min(size, end - at) if stream is raw else size):
                stats.advance(raw.tell() - at)
                at = raw.tell()
                yield chunk
        except HubtokError:
            raise
        except Exception as error:  # each library that xopen may use has errors of its own
            raise part.error(None, f"the file is cut short or damaged ({error}). Get it again.") from None


def _check_is_text(part: Part, start: bytes, codec: str) -> None:
    """Refuse a file that is binary, as an archive or UTF-16 with no byte-order mark is."""
    binary_bytes = len(start) - len(start.translate(None, _BINARY_BYTES))
    utf8_is_assumed = codec == "utf-8" and not part.layout.encoding
    if utf8_is_assumed and binary_bytes > max(len(start) / _BYTES_PER_BINARY_BYTE, 1):
        raise part.error(
            1,
            "the file is full of NUL or control bytes. If it is an archive or a binary document, unpack it or save it "
            "as text. If it is UTF-16, set `encoding: utf-16-le`; if the bytes are meant, `encoding: utf-8`.",
        )


def _in_utf8(part: Part, chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Convert chunks to UTF-8. UTF-8 itself passes as it is, and is checked once it is split between lines."""
    first = next(chunks, b"")
    codec, mark_length = _codec(first, part.layout.encoding)
    if part.number == 0:
        _check_is_text(part, first[:HEAD_BYTES], codec)
    if codec == "utf-8":
        yield first[mark_length:]
        yield from chunks
        return
    decoder = codecs.getincrementaldecoder(codec)()
    try:
        yield decoder.decode(first[mark_length:]).encode()
        for chunk in chunks:
            yield decoder.decode(chunk).encode()
        yield decoder.decode(b"", final=True).encode()
    except UnicodeError as error:
        raise _DecodingError(codec, error) from None


def _checked(data: bytes) -> bytes:
    """Check that whole lines are UTF-8, and turn their line ends into LF."""
    try:
        column_of(Ragged.of([data])).validate(full=True)
    except pa.ArrowInvalid:  # Arrow lets other threads run, and Python says where the fault is
        try:
            data.decode()
        except UnicodeDecodeError as error:
            raise _DecodingError("utf-8", error) from None
    if b"\r" in data:
        return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return data


def _end_of_last_line(chunk: bytes) -> int:
    """The offset after the chunk's last line end, or 0 if it has none."""
    last = chunk.rfind(b"\n")
    if last < 0:
        last = chunk.rfind(b"\r", 0, -1)  # a CR at the very end may be half of a CRLF
    return last + 1


def _end_of_last_character(chunk: bytes) -> int:
    """An offset near the chunk's end that is neither inside a character nor inside a CRLF."""
    if chunk.endswith(b"\n"):
        return len(chunk)
    for start in reversed(range(max(len(chunk) - _LONGEST_CHARACTER, 0), len(chunk))):
        if chunk[start] not in _CONTINUATION_BYTES:
            return start
    return len(chunk) if len(chunk) >= _LONGEST_CHARACTER else 0  # so many are no character, and will be refused


def blocks(part: Part, stats: ReadStats, whole_lines: bool = True) -> Iterator[Block]:
    """The part's text in blocks of about `block_bytes`: of whole lines, or else of whole characters."""
    find_cut = _end_of_last_line if whole_lines else _end_of_last_character
    line = 1
    unfinished: list[bytes] = []  # the pieces of a line whose end is yet to come
    try:
        with closing(_chunks(part, stats, block_bytes(part))) as chunks:
            for chunk in _in_utf8(part, chunks):
                cut = find_cut(chunk)
                if sum(map(len, unfinished)) + (0 if cut else len(chunk)) > MAX_ROW_BYTES:
                    raise part.error(line, f"the line is over the limit of {MAX_ROW_BYTES >> 20} MiB. Split it.")
                if cut > 0:
                    data = _checked(b"".join([*unfinished, memoryview(chunk)[:cut]]))
                    unfinished = []
                    yield Block(data, line)
                    line += len(places_of(LINE_FEED, data))
                unfinished.append(chunk[cut:])
        if any(unfinished):
            data = _checked(b"".join(unfinished))
            unfinished = []
            yield Block(data, line)
    except _DecodingError as error:
        raise part.error(line + error.lines_before, error.message) from None


def lines(part: Part, stats: ReadStats) -> Iterator[str]:
    """Each line, with its line end. For formats that Python parses."""
    for block in blocks(part, stats):
        yield from re.findall(r".*\n|.+", block.data.decode())


def head(part: Part) -> list[str]:
    """The file's first lines. The last may be cut short if it is the only one."""
    whole = part.whole
    with closing(_chunks(whole, ReadStats(), HEAD_BYTES)) as chunks:
        try:
            start = next(_in_utf8(whole, chunks))
            file_goes_on = next(chunks, None) is not None
            text = _checked(start[: _end_of_last_character(start)] if file_goes_on else start).decode()
        except _DecodingError as error:
            raise part.error(1 + error.lines_before, error.message) from None
    found = text.split("\n")
    if len(found) > 1 and (file_goes_on or not found[-1]):
        found.pop()  # a part of a line, or the nothing after the last line end
    return found


class Line(NamedTuple):
    """A line of a file with no white space at its ends, or a row with the line on which it starts."""

    number: int
    text: str


def stripped_lines(part: Part, stats: ReadStats) -> Iterator[Line]:
    """Every line of the part. A byte-order mark at a line's start is dropped: joining files leaves one there."""
    for block in blocks(part, stats):
        for number, text in enumerate(block.lines(), block.line):
            yield Line(number, text.removeprefix("\ufeff").strip())


def paragraphs(part: Part, stats: ReadStats) -> Iterator[list[Line]]:
    """Each run of lines that are not blank."""
    for is_filled, run in groupby(stripped_lines(part, stats), key=lambda line: bool(line.text)):
        if is_filled:
            yield list(run)
