"""Text files: a row is a line, a file, or what follows an utterance id."""

import re
from collections.abc import Iterator
from itertools import chain

import numpy as np

from hubtok.corpus.files import Part, ReadStats
from hubtok.corpus.formats.tables import unquoted
from hubtok.corpus.streams import MAX_ROW_BYTES, blocks, head
from hubtok.native import Array, Ragged, kernel

LARGEST_DOCUMENT = 4 << 20


def read_lines(part: Part, watch: ReadStats) -> Iterator[Ragged]:
    for block in blocks(part, watch):
        data = np.frombuffer(block.data if block.data.endswith(b"\n") else block.data + b"\n", np.uint8)
        ends = np.flatnonzero(data == 10)
        text = np.frombuffer(block.data.replace(b"\n", b""), np.uint8)
        yield Ragged(text, np.concatenate([[0], ends - np.arange(len(ends))]))


@kernel
def _find_passages(data: Array, starts: Array) -> int:
    """List where each line starts that is not blank, the first line aside."""
    count = line = 0
    for at in range(len(data)):
        if data[at] == 10:
            line = at + 1
        elif line and data[at] > 32:
            starts[count], line = line, 0
            count += 1
    return count


def _passages(part: Part, chunks: Iterator[bytes]) -> Iterator[Ragged]:
    """A line and the blank ones after it. The built-in patterns always cut there, so no word is lost or made."""
    last = b""
    for chunk in chunks:
        data = np.frombuffer(last + chunk, np.uint8)
        offsets = np.zeros(np.count_nonzero(data == 10) + 1, np.int64)
        offsets = offsets[: _find_passages(data, offsets[1:]) + 1]
        yield Ragged(data[: offsets[-1]], offsets)
        if len(last := data[offsets[-1] :].tobytes()) > MAX_ROW_BYTES:
            raise part.error(None, f"a run of blank lines is over the limit of {MAX_ROW_BYTES >> 20} MiB. Remove it.")
    if last:
        yield Ragged.of([last])


def read_documents(part: Part, watch: ReadStats) -> Iterator[Ragged]:
    """The file as one row; a large one as passages, so that it can be shared out, sampled and held out."""
    chunks, start = (block.data for block in blocks(part, watch)), list[bytes]()
    while part.among == 1 and sum(map(len, start)) <= LARGEST_DOCUMENT:
        if (chunk := next(chunks, None)) is None:
            yield Ragged.of([b"".join(start)])
            return
        start.append(chunk)
    watch.read_as(part, f"documents over {LARGEST_DOCUMENT >> 20} MiB, a row a line")
    yield from _passages(part, chain(start, chunks))


def read_kaldi(part: Part, watch: ReadStats) -> Iterator[Ragged]:
    for block in blocks(part, watch):
        rows = (line.split(None, 1) for line in block.data.removesuffix(b"\n").split(b"\n"))
        yield Ragged.of(b"".join(fields[1:]) for fields in rows)


def _ljspeech_field(part: Part, rows: list[list[str]]) -> int:
    """The last field that holds words: LJSpeech ends with its normalised text, other lists with a speaker."""
    if wanted := part.reading.column:
        if not wanted.isdecimal() or int(wanted) < 2:
            raise part.error(1, f"LJSpeech files have no header. Set `column` to a number from 2, not {wanted}.")
        return int(wanted) - 1
    columns = [[row[n].strip(' "') for row in rows if len(row) > n] for n in range(max(map(len, rows), default=0))]
    wordy = [n for n, cells in enumerate(columns) if n and not all(re.fullmatch(r"[\w.-]*", c, re.A) for c in cells)]
    return max(wordy, default=max(len(columns) - 1, 1))


def read_ljspeech(part: Part, watch: ReadStats) -> Iterator[Ragged]:
    start = [line.split("|") for line in head(part) if line.strip()]
    field = _ljspeech_field(part, start)
    width = max(field + 1, len(start[0]) if start else 0)
    for block in blocks(part, watch):
        rows = []
        for number, line in enumerate(block.data.decode().removesuffix("\n").split("\n"), block.line):
            fields = [unquoted(cell, always=line.startswith('"')) for cell in line.split("|")]
            if line.strip() and (len(fields) < 2 or any(fields[width:])):
                cause = f"the line has {len(fields)} fields between | signs, not {width}"
                raise part.error(number, f"{cause}. Mend it, or set `format` if this is no LJSpeech list.")
            raw = "".join(fields[1:2]) if field == 2 and not part.reading.column else ""  # if none is normalised
            rows.append("".join(fields[field : field + 1]) or raw)
        yield Ragged.of(row.encode() for row in rows)
