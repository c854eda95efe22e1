"""Text files: a row is a line, a file, or what follows an utterance id."""

import re
from collections.abc import Iterator
from itertools import chain

import numpy as np

from hubtok.corpus.files import Fields, Part, ReadStats
from hubtok.corpus.formats.fields import numbered_columns
from hubtok.corpus.formats.tables import unquoted
from hubtok.corpus.streams import LINE_FEED, MAX_ROW_BYTES, blocks, head
from hubtok.engine.arrays import Array, Ragged
from hubtok.engine.compiling import kernel

LARGEST_DOCUMENT = 4 << 20
_SPACE = ord(" ")  # no byte up to this one is visible
_LABEL = re.compile(r"[\w.-]*", re.ASCII)  # a field such as a speaker's name or a duration
_RAW_FIELD = 1  # LJSpeech's own fields, from 0, after the id
_NORMALISED_FIELD = 2


def read_lines(part: Part, stats: ReadStats) -> Iterator[Ragged]:
    """Read a row from each line."""
    for block in blocks(part, stats):
        ended = block.data if block.data.endswith(b"\n") else block.data + b"\n"
        line_feeds = np.flatnonzero(np.frombuffer(ended, np.uint8) == LINE_FEED)
        text = np.frombuffer(block.data.replace(b"\n", b""), np.uint8)
        ends = line_feeds - np.arange(len(line_feeds))  # each moves left by the line feeds removed before it
        stats.row_lines = range(block.line, block.line + len(ends))
        yield Ragged(text, np.concatenate([[0], ends]))


@kernel
def _find_passages(data: Array, starts: Array) -> int:
    r"""Write to `starts` the offset of each line that is not blank, the first line aside, and return their count.

    `starts` needs room for one offset for each line feed. Invariant: `line_start` is the offset of the present line
    while that line has been blank so far, and 0 once it is listed or if it is the first.

    Example: b"a\n\n b\nc" has lines at 0, 2, 3 and 6. The one at 2 is blank, so this writes [3, 6] and returns 2.
    """
    count = 0
    line_start = 0
    for at in range(len(data)):
        if data[at] == LINE_FEED:
            line_start = at + 1
        elif line_start != 0 and data[at] > _SPACE:
            starts[count] = line_start
            count += 1
            line_start = 0
    return count


def _passages(part: Part, chunks: Iterator[bytes]) -> Iterator[Ragged]:
    """Split text into passages: a line and the blank ones after it.

    The built-in patterns always split there, so no word is lost or made.
    """
    unfinished = b""  # the last passage, to which the next chunk may add blank lines
    for chunk in chunks:
        data = np.frombuffer(unfinished + chunk, np.uint8)
        offsets = np.zeros(np.count_nonzero(data == LINE_FEED) + 1, np.int64)
        count = _find_passages(data, offsets[1:])
        last_start = offsets[count]
        yield Ragged(data[:last_start], offsets[: count + 1])
        unfinished = data[last_start:].tobytes()
        if len(unfinished) > MAX_ROW_BYTES:
            raise part.error(None, f"a run of blank lines is over the limit of {MAX_ROW_BYTES >> 20} MiB. Remove it.")
    if unfinished:
        yield Ragged.of([unfinished])


def read_documents(part: Part, stats: ReadStats) -> Iterator[Ragged]:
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
            yield Ragged.of([b"".join(start)])
            return
    stats.read_as(part, f"documents over {LARGEST_DOCUMENT >> 20} MiB, a row a line")
    yield from _passages(part, chain(start, chunks))


def read_kaldi(part: Part, stats: ReadStats) -> Iterator[Ragged]:
    """Read a row from each line, without its first word, which is the utterance id."""
    for block in blocks(part, stats):
        rows = []
        for line in block.data.removesuffix(b"\n").split(b"\n"):
            fields = line.split(maxsplit=1)
            if fields and not fields[0].isascii():  # a no-break or an ideographic space may end the id
                fields = [field.encode() for field in line.decode().split(maxsplit=1)]
            rows.append(fields[1] if len(fields) > 1 else b"")
        stats.row_lines = range(block.line, block.line + len(rows))
        yield Ragged.of(rows)


def _ljspeech_field(part: Part, sample: list[list[str]]) -> int:
    """The index of the text among a line's fields: the recipe's `column`, or else the last field that holds words.

    LJSpeech ends with its normalised text, but other lists end with a speaker.
    """
    if wanted := part.reading.column:
        if not wanted.isdecimal() or int(wanted) < 2:
            raise part.error(1, f"LJSpeech files have no header. Set `column` to a number from 2, not {wanted}.")
        return int(wanted) - 1
    width = max((len(fields) for fields in sample), default=0)
    for index in reversed(range(1, width)):
        cells = [fields[index].strip(' "') for fields in sample if len(fields) > index]
        if not all(_LABEL.fullmatch(cell) for cell in cells):
            return index
    return max(width - 1, _RAW_FIELD)


def _ljspeech_fields(sample: list[list[str]], index: int) -> Fields:
    """The fields after the id, of which the one at `index` was chosen."""
    columns = numbered_columns(sample)
    columns.pop("1", None)
    return Fields(str(index + 1), columns, by_name=False)


def read_ljspeech(part: Part, stats: ReadStats) -> Iterator[Ragged]:
    """Read a row from each `id|text|normalised text` line. A line with no normalised text gives its raw text."""
    sample = [line.split("|") for line in head(part) if line.strip()]
    index = _ljspeech_field(part, sample)
    stats.sample_fields = lambda: _ljspeech_fields(sample, index)
    first_width = len(sample[0]) if sample else 0
    width = max(index + 1, first_width)
    falls_back_to_raw = index == _NORMALISED_FIELD and not part.reading.column
    for block in blocks(part, stats):
        rows = []
        for number, line in enumerate(block.lines(), block.line):
            all_quoted = line.startswith('"')
            fields = [unquoted(cell, always=all_quoted) for cell in line.split("|")]
            if line.strip() and (len(fields) < 2 or any(fields[width:])):
                cause = f"the line has {len(fields)} fields between | signs, not {width}"
                raise part.error(number, f"{cause}. Fix it, or set `format` if this is no LJSpeech list.")
            text = fields[index] if index < len(fields) else ""
            if not text and falls_back_to_raw and len(fields) > _RAW_FIELD:
                text = fields[_RAW_FIELD]
            rows.append(text.encode())
        stats.row_lines = range(block.line, block.line + len(rows))
        yield Ragged.of(rows)
