"""Bytes on disk to blocks of text: decompressed, decoded to UTF-8, with LF line ends, and cut between lines."""

import bz2
import codecs
import gzip
import lzma
import re
import zlib
from collections.abc import Iterator
from contextlib import closing
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa

from hubtok.corpus.files import Part, ReadStats
from hubtok.native import is_utf8

BLOCK_BYTES = 2 << 20
MAX_ROW_BYTES = 64 << 20
_HEAD_BYTES = 1 << 16
_DECOMPRESSORS: dict[bytes, Any] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9](?:1AY&SY|\x17rE8P\x90)": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
    rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18": lambda raw: pa.CompressedInputStream(raw, "zstd"),
}
_MARKS = {  # UTF-32's come first: one starts like UTF-16's
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}
_ARCHIVE = re.compile(rb"PK\x03\x04|%PDF-\d|\xd0\xcf\x11\xe0|ARROW1\x00|\xff{4}.{3}\x00|.{257}ustar[\x00 ]", re.DOTALL)
_LINE_START = re.compile(rb"[\r\n](?=[\t ]*[^\x00- ])")  # of a line that is not blank


class Block(NamedTuple):
    data: bytes  # whole lines; only the file's last may lack its line end
    line: int  # the number of the first, counted from the start of the part


def _decompressor(start: bytes) -> Any:
    return next((opener for magic, opener in _DECOMPRESSORS.items() if re.match(magic, start)), None)


def _codec(start: bytes, given: str | None) -> tuple[str, int]:
    """The encoding, and the length of its byte-order mark."""
    marked = next(((name, len(mark)) for mark, name in _MARKS.items() if start.startswith(mark)), None)
    return marked or ((given or "utf-8").removesuffix("-sig"), 0)


def first_bytes(part: Part) -> bytes:
    with part.file.open() as raw:
        return raw.read(16)


def can_be_cut(part: Part) -> bool:
    """Whether a line's start can be found in the middle of the file."""
    start = first_bytes(part)
    return not _decompressor(start) and _codec(start, part.reading.encoding)[0] == "utf-8"


def _boundary(raw: IO[bytes], part: Part, number: int) -> int:
    if number in (0, part.among):
        return part.file.size if number else 0
    at = raw.seek(part.file.size * number // part.among)
    while len(window := raw.read(_HEAD_BYTES)) > 1:
        if found := _LINE_START.search(window):
            return at + found.end()
        at = raw.seek(at + (len(window) + 1) // 2)
    return part.file.size


def _chunks(part: Part, watch: ReadStats, size: int) -> Iterator[bytes]:
    with part.file.open() as raw:
        opener = _decompressor(raw.read(16))
        end, start = _boundary(raw, part, part.number + 1), _boundary(raw, part, part.number)
        at = raw.seek(start)
        stream = opener(raw) if opener else raw
        try:
            while chunk := stream.read(size if opener else min(size, end - at)):
                watch.advance(raw.tell() - at)
                at = raw.tell()
                yield chunk
        except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
            raise part.error(None, f"the file is cut short or damaged ({error}). Get it again.") from None


def _check_is_text(part: Part, start: bytes, codec: str) -> None:
    if _ARCHIVE.match(start):
        raise part.error(1, "this is an archive or a binary document. Unpack it, or save it as text, CSV or Parquet.")
    if codec == "utf-8" and not part.reading.encoding and start.count(0) > max(len(start) / 50, 1):
        advice = "If it is UTF-16, set `encoding: utf-16-le`; if the NULs are meant, `encoding: utf-8`."
        raise part.error(1, f"the file is full of NUL bytes. {advice}")


class _Undecodable(Exception):
    def __init__(self, codec: str, error: UnicodeError) -> None:
        data, start = getattr(error, "object", b""), getattr(error, "start", 0)
        self.lines_before = len(re.findall("\r\n?|\n", data[:start].decode(codec, "ignore")))
        self.message = (
            f"the bytes {data[start : start + 4].hex(' ') or 'here'} are not {codec.upper()}. "
            "Set `encoding` to the file's own (such as cp1252 or utf-16-le), or mend the line."
        )


def _in_utf8(part: Part, chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Converted from any other encoding. UTF-8 passes as it is, and is checked once it is cut between lines."""
    first = next(chunks, b"")
    codec, mark = _codec(first, part.reading.encoding)
    if not part.number:
        _check_is_text(part, first[:_HEAD_BYTES], codec)
    if codec == "utf-8":
        yield first[mark:]
        yield from chunks
        return
    decoder = codecs.getincrementaldecoder(codec)()
    try:
        yield decoder.decode(first[mark:]).encode()
        yield from (decoder.decode(chunk).encode() for chunk in chunks)
        yield decoder.decode(b"", final=True).encode()
    except UnicodeError as error:
        raise _Undecodable(codec, error) from None


def _checked(data: bytes) -> bytes:
    try:
        if len(data) < _HEAD_BYTES or not is_utf8(data):
            data.decode()  # which says where
    except UnicodeDecodeError as error:
        raise _Undecodable("utf-8", error) from None
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data


def blocks(part: Part, watch: ReadStats, longest_line: int = MAX_ROW_BYTES) -> Iterator[Block]:
    line, pending = 1, list[bytes]()
    try:
        with closing(_chunks(part, watch, BLOCK_BYTES)) as chunks:  # type: ignore[type-var]
            for chunk in _in_utf8(part, chunks):
                cut = chunk.rfind(b"\n") + 1 or chunk.rfind(b"\r", 0, -1) + 1  # a last CR may be half of a CRLF
                if sum(map(len, pending)) + (0 if cut else len(chunk)) > longest_line:
                    raise part.error(line, f"the line is over the limit of {longest_line >> 20} MiB. Split it.")
                if cut:
                    data, pending = _checked(b"".join([*pending, memoryview(chunk)[:cut]])), []
                    yield Block(data, line)
                    line += int(np.count_nonzero(np.frombuffer(data, np.uint8) == 10))
                pending.append(chunk[cut:])
        if any(pending):
            yield Block(_checked(b"".join(pending)), line)
    except _Undecodable as error:
        raise part.error(line + error.lines_before, error.message) from None


def lines(part: Part, watch: ReadStats) -> Iterator[str]:
    """Each line, with its line end. For formats that Python parses."""
    for block in blocks(part, watch):
        yield from re.findall(r".*\n|.+", block.data.decode())


def head(part: Part) -> list[str]:
    """The file's first lines, to tell its format by. The last may be cut short if it is the only one."""
    whole = part._replace(number=0, among=1)
    with closing(_chunks(whole, ReadStats(), _HEAD_BYTES)) as chunks:  # type: ignore[type-var]
        try:
            start = next(_in_utf8(whole, chunks))
        except _Undecodable as error:
            raise part.error(1 + error.lines_before, error.message) from None
        cut_short = bool(next(chunks, None))
    found = start.decode("utf-8", "replace").replace("\r\n", "\n").replace("\r", "\n").split("\n")
    return found[:-1] if len(found) > 1 and (cut_short or not found[-1]) else found
