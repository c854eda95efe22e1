"""Judge a source's files together, where no one of them settles whether the source is text."""

import re
from bisect import bisect
from collections import Counter
from itertools import accumulate, islice
from random import Random

from hubtok.corpus.files import NotTextError, Part, ReadStats
from hubtok.corpus.formats.columns import NoColumnError
from hubtok.corpus.formats.detect import detect, read_rows
from hubtok.corpus.formats.names import is_document
from hubtok.corpus.formats.not_text import find_non_text
from hubtok.corpus.formats.registry import named_format
from hubtok.corpus.streams import blocks, head

_WIKIEXTRACTOR = re.compile(r"<doc\s")  # its non-text shows only in a passage that starts with an article
_PLACES = 32  # that are looked at in a source
_BLOCKS = 4  # that are looked at in a file
_PASSAGE_LINES = 200
_MOST_STRAYS = 0.5  # the share of a source's bytes that may look like something other than text
_MOST_UNREAD = 0.25  # the share that may be tables with no text column, which are not read
_SMALL_FILE = 1 << 10
_SMALL_FILES_TO_JUDGE_BY = 100


def _at_even_steps(sizes: list[int]) -> Counter[int]:
    """Which of some things, laid end to end, lie at `_PLACES` even steps: how often each index is met."""
    ends = list(accumulate(sizes))
    places = (ends[-1] * (2 * step + 1) // (2 * _PLACES) for step in range(_PLACES))
    return Counter(min(bisect(ends, place), len(ends) - 1) for place in places)


def _non_text_share(part: Part) -> float:
    """The share of a text file that has non-text, given that its top does not look like text."""
    lines = [line for block in islice(blocks(part, ReadStats()), _BLOCKS) for line in block.lines() if line.strip()]
    passages = [lines[start : start + _PASSAGE_LINES] for start in range(0, len(lines), _PASSAGE_LINES)]
    if not passages or find_non_text(passages[0]) is None or _WIKIEXTRACTOR.match(lines[0]):
        return 1
    met = _at_even_steps([sum(map(len, passage)) for passage in passages])
    return sum(times for index, times in met.items() if find_non_text(passages[index])) / _PLACES


def require_mostly_text(parts: list[Part]) -> None:
    """Raise the error of a stray file if such files are much of the source. Files are sampled by their size."""
    strays = 0.0
    unread = 0.0
    for index, times in _at_even_steps([part.file.size for part in parts]).items():
        part = parts[index].with_reading(allows_strays=False)
        try:
            next(read_rows(part, ReadStats()), None)
        except (NoColumnError, NotTextError) as error:
            if isinstance(error, NoColumnError):
                unread += times / _PLACES
            is_text_file = detect(parts[index]) in ("text", "documents")
            strays += times / _PLACES * (_non_text_share(part) if is_text_file else 1)
            if strays >= _MOST_STRAYS or unread >= _MOST_UNREAD:
                raise


def _is_small_text_file(part: Part) -> bool:
    """Whether a file is too small to judge by itself, and nothing says how to read it."""
    reading = part.reading
    if part.file.size > _SMALL_FILE or reading.format or reading.column or reading.extract:
        return False
    return named_format(part.file.name) in (None, "text") and not is_document(part.file.name)


def require_text_in_small_files(parts: list[Part]) -> None:
    """Raise if a source is mostly small text files, such as one for each clip, and their lines share non-text."""
    small = [part for part in parts if _is_small_text_file(part)]
    if len(small) < 2 or 2 * sum(part.size for part in small) < sum(part.size for part in parts):
        return
    chosen = Random(0).sample(range(len(small)), min(len(small), _SMALL_FILES_TO_JUDGE_BY))  # names may alternate
    lines: dict[str, Part] = {}
    for part in (small[index] for index in sorted(chosen)):
        if detect(part) in ("text", "documents"):
            lines |= {line: part for line in head(part) if line.strip()}
    if non_text := find_non_text(list(lines)):
        part = lines[non_text.line]
        raise part.error(head(part).index(non_text.line) + 1, non_text.message(part.reading.plain))
