"""Text files: a row is a line, a file, or what follows an utterance id."""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from hubtok.corpus.plan import Part
from hubtok.corpus.read.batches import TEXT, Column, Columns, ReadStats
from hubtok.corpus.read.streams import LINE_FEED, MAX_ROW_BYTES, Block, blocks, head
from hubtok.corpus.read.tables import unquoted
from hubtok.engine.arrays import Array, Ragged, places_of, spanned
from hubtok.engine.compiling import kernel

LARGEST_DOCUMENT = 4 << 20
_SPACE = ord(" ")  # no byte up to this one is visible
_RAW_FIELD = 1  # LJSpeech's own fields, from 0, after the id
NORMALISED_FIELD = 2


def _a_row_a_line(rows: Ragged, block: Block) -> Columns:
    return {TEXT: Column(rows, range(block.line, block.line + rows.size))}


def read_lines(part: Part, stats: ReadStats) -> Iterator[Columns]:
    for block in blocks(part, stats):
        ends = places_of(LINE_FEED, block.data)
        if not block.data.endswith(b"\n"):
            ends = np.append(ends, len(block.data))
        yield _a_row_a_line(spanned(np.frombuffer(block.data, np.uint8), np.append(0, ends[:-1] + 1), ends), block)


@kernel
def _find_passages(data: Array, starts: Array) -> int:
    r"""Keep those of the lines' `starts` whose lines are not blank, in front, and return how many they are.

    In b"a\n\n b\nc" the line at 2 is blank: [2, 3, 6] -> [3, 6]
    """
    count = 0
    for start in starts:
        at = start
        while at < len(data) and data[at] != LINE_FEED and data[at] <= _SPACE:
            at += 1
        starts[count] = start
        count += at < len(data) and data[at] > _SPACE
    return count


def _passages(part: Part, chunks: Iterator[bytes]) -> Iterator[Ragged]:
    """Split text into passages: a line and the blank ones after it.

    The built-in patterns always split there, so no word is lost or made.
    """
    unfinished = b""  # the last passage, to which the next chunk may add blank lines
    for chunk in chunks:
        data = np.frombuffer(unfinished + chunk, np.uint8)
        offsets = np.append(0, places_of(LINE_FEED, data) + 1)
        count = _find_passages(data, offsets[1:])
        last_start = offsets[count]
        yield Ragged(data[:last_start], offsets[: count + 1])
        unfinished = data[last_start:].tobytes()
        if len(unfinished) > MAX_ROW_BYTES:
            raise part.error(None, f"a run of blank lines is over the limit of {MAX_ROW_BYTES >> 20} MiB. Remove it.")
    if unfinished:
        yield Ragged.of([unfinished])


def read_documents(part: Part, stats: ReadStats) -> Iterator[Columns]:
    """Read the file as one row; a large one as passages, so that it can be shared out, sampled and held out."""
    chunks = (block.data for block in blocks(part, stats))
    start: list[bytes] = []
    if part.among == 1:
        size = 0
        for chunk in chunks:
            start.append(chunk)
            size += len(chunk)
            if size > LARGEST_DOCUMENT:
                break
        if size <= LARGEST_DOCUMENT:
            yield {TEXT: Column(Ragged.of([b"".join(start)]))}
            return
    yield from ({TEXT: Column(rows)} for rows in _passages(part, chain(start, chunks)))


def read_kaldi(part: Part, stats: ReadStats) -> Iterator[Columns]:
    """Read a row from each line, without its first word, which is the utterance id."""
    for block in blocks(part, stats):
        rows = []
        for line in block.data.removesuffix(b"\n").split(b"\n"):
            fields = line.split(maxsplit=1)
            if fields and not fields[0].isascii():  # a no-break or an ideographic space may end the id
                fields = [field.encode() for field in line.decode().split(maxsplit=1)]
            rows.append(fields[1] if len(fields) > 1 else b"")
        yield _a_row_a_line(Ragged.of(rows), block)


def read_ljspeech(part: Part, stats: ReadStats) -> Iterator[Columns]:
    """Read a field of each `id|text|normalised text` line. With no column: the normalised text, or else the raw."""
    (column,) = part.layout.columns or [None]
    if column and not (column.isdecimal() and int(column) > 1):
        raise part.error(1, f"LJSpeech files have no header. Set `column` to a number from 2, not {column}.")
    index = int(column) - 1 if column else NORMALISED_FIELD
    first_line = next((line for line in head(part) if line.strip()), "")
    width = max(index, first_line.count("|")) + 1
    for block in blocks(part, stats):
        rows = []
        for number, line in enumerate(block.lines(), block.line):
            all_quoted = line.startswith('"')
            fields = [unquoted(cell, always=all_quoted) for cell in line.split("|")]
            if line.strip() and (len(fields) < 2 or any(fields[width:])):
                cause = f"the line has {len(fields)} fields between | signs, not {width}"
                raise part.error(number, f"{cause}. Fix it, or set `format` if this is no LJSpeech list.")
            text = fields[index] if index < len(fields) else ""
            if not text and not column and len(fields) > _RAW_FIELD:
                text = fields[_RAW_FIELD]
            rows.append(text.encode())
        yield _a_row_a_line(Ragged.of(rows), block)
