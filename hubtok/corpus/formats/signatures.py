"""Tell subtitles, transcripts and treebanks by their first lines, whatever the file is called."""

import re
from collections.abc import Callable
from typing import Protocol

from hubtok.corpus.files import Part, bare_name
from hubtok.corpus.formats import subtitles, transcripts, treebanks
from hubtok.corpus.formats.columns import TEXT_COLUMNS
from hubtok.recipe.schema import Format

MLS_TRANSCRIPTS = "transcripts.txt"
_MLS_ID = re.compile(r"\d+_\d+_\d{6}")  # speaker, book and segment
MLS_LINE = re.compile(rf"{_MLS_ID.pattern}(?:\s+[^\t]*)?")
_TIMES_WITHIN_LINES = 4
_STM_CHANNEL = re.compile(r"\d\d?|[A-Za-z]|NA|<NA>")
_WENET_SHARD = re.compile(r"\S+\.tar(?:\.gz)?")


class Start(Protocol):
    """The start of a file."""

    @property
    def lines(self) -> list[str]:
        """Its first lines."""

    @property
    def filled(self) -> list[str]:
        """Its first lines that are not blank. There is at least one."""


def _content_lines(start: Start, comment: str) -> list[str]:
    """The first lines that are not comments, stripped."""
    stripped = [line.strip() for line in start.filled]
    return [line for line in stripped if not line.startswith(comment)]


def _most(matches: list[bool]) -> bool:
    """Whether more than half are true. The reader reports the other lines as damaged."""
    return 2 * sum(matches) > len(matches)


def has_numbered_column(part: Part) -> bool:
    """Whether the recipe gives the column by its number, and so asks for the file to be read as a table."""
    return part.reading.column is not None and part.reading.column.isdecimal()


def _subtitles(part: Part, start: Start) -> Format | None:
    """WebVTT by its header, and SRT by a line of times at the top."""
    top = [line.strip() for line in start.filled[:_TIMES_WITHIN_LINES]]
    if subtitles.VTT_HEADER.fullmatch(top[0]) and any("-->" in line for line in start.filled):
        return "vtt"
    if any(subtitles.CUE_TIMES.fullmatch(line) for line in top):
        return "srt"
    return None


def _textgrid(part: Part, start: Start) -> Format | None:
    """A TextGrid, by Praat's header."""
    if start.filled[0].strip().startswith('File type = "ooTextFile'):
        return "textgrid"
    return None


def _elan(part: Part, start: Start) -> Format | None:
    """ELAN, by its root element."""
    is_elan = start.filled[0].lstrip().startswith("<") and "<ANNOTATION_DOCUMENT" in "".join(start.filled[:3])
    return "elan" if is_elan else None


def _chat(part: Part, start: Start) -> Format | None:
    """CHAT, by its first header."""
    return "chat" if start.filled[0].strip() in ("@UTF8", "@Begin") else None


def _is_stm_segment(line: str) -> bool:
    """Whether a line is evidently a segment: it has a usual channel, decimal times, and words after them."""
    segment = transcripts.STM_SEGMENT.fullmatch(line)
    if segment is None or not _STM_CHANNEL.fullmatch(segment["channel"]):
        return False
    has_words = any(character.isalpha() for character in segment["text"] or "")
    return has_words and "." in segment["start"] and "." in segment["end"]


def _stm(part: Part, start: Start) -> Format | None:
    """STM: most lines are segments."""
    segments = [_is_stm_segment(line) for line in _content_lines(start, transcripts.STM_COMMENT)]
    return "stm" if _most(segments) and not has_numbered_column(part) else None


def _conllu(part: Part, start: Start) -> Format | None:
    """CoNLL-U: most lines have ten fields, and unlike a numbered table's they come in sentences."""
    lines = _content_lines(start, "#")
    if has_numbered_column(part) or not _most([treebanks.WORD_LINE.fullmatch(line) is not None for line in lines]):
        return None
    has_comments = any(re.match(r"#\s*(?:sent_id|text)\s*=", line) for line in start.filled)
    first_words = [line for line in lines if line.startswith("1\t")]
    has_blank_fields = all("\t_" in line for line in first_words)
    return "conllu" if has_comments or (len(first_words) > 1 and has_blank_fields) else None


def _festival(part: Part, start: Start) -> Format | None:
    """Festival prompts: most lines are prompts, each with an id that has a digit, unlike a call in Lisp."""
    matches = []
    for line in _content_lines(start, transcripts.FESTIVAL_COMMENT):
        has_id = any(character.isdigit() for character in line.partition('"')[0])
        matches.append(has_id and transcripts.FESTIVAL_PROMPT.fullmatch(line) is not None)
    return "festival" if _most(matches) else None


def _has_json_key(start: Start, key: str) -> bool:
    """Whether one of the first lines has this key of a JSON object."""
    pattern = re.compile(rf'"{key}"\s*:', re.IGNORECASE)
    return any(pattern.search(line) for line in start.filled)


def _wenet(part: Part, start: Start) -> Format | None:
    """A WeNet list: JSON Lines with `key` and `txt`, and no usual text column. A list of shards has no text."""
    is_named = bare_name(part.file.name) == "data.list"
    if is_named and _WENET_SHARD.fullmatch(start.filled[0].strip()):
        raise part.error(1, "this WeNet list names shards, and holds no text. Use the `text` file that made them.")
    starts_as_json_lines = re.match(r'\s*\{\s*"', start.filled[0]) is not None
    if part.reading.column or not (is_named or starts_as_json_lines):
        return None
    has_own_keys = _has_json_key(start, "key") and _has_json_key(start, transcripts.WENET_TEXT)
    has_usual_column = any(_has_json_key(start, name) for name in TEXT_COLUMNS)
    return "wenet" if has_own_keys and not has_usual_column else None


def _mls(part: Part, start: Start) -> Format | None:
    """Multilingual LibriSpeech's transcripts, which are laid out as Kaldi's are."""
    if bare_name(part.file.name) != MLS_TRANSCRIPTS or part.reading.column or part.reading.extract:
        return None
    if not _most([_MLS_ID.search(line) is not None for line in start.filled]):
        return None
    for number, line in enumerate(start.lines, 1):
        if line.strip() and not MLS_LINE.fullmatch(line.strip()):
            cause = "the line is not an MLS transcript: an id, a tab and the text"
            raise part.error(number, f"{cause}. Fix it, or set `column` or `format`.")
    return "kaldi"


SNIFFERS: list[Callable[[Part, Start], Format | None]] = [
    _subtitles,
    _textgrid,
    _elan,
    _chat,
    _stm,
    _conllu,
    _festival,
    _wenet,
    _mls,
]
