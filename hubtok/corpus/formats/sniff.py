"""Tell a format from a file's first lines, where its name is not enough. Doubt is an error, not a guess."""

import json
import re
from collections.abc import Callable
from typing import NamedTuple

from hubtok.corpus.files import NotTextError, Part, bare_name
from hubtok.corpus.formats import subtitles, transcripts
from hubtok.corpus.formats import transcripts as treebanks
from hubtok.corpus.formats.columns import TEXT_COLUMNS, candidates
from hubtok.corpus.formats.fields import FEWEST_ROWS
from hubtok.corpus.formats.names import is_document, may_be_plain_text, suffix_of
from hubtok.corpus.formats.not_text import find_non_text
from hubtok.corpus.formats.tables import find_header
from hubtok.corpus.streams import head
from hubtok.display import excerpt
from hubtok.errors import InputError
from hubtok.recipe.schema import Format
from hubtok.records import JsonObject

MLS_TRANSCRIPTS = "transcripts.txt"
_MLS_ID = re.compile(r"\d+_\d+_\d{6}")  # speaker, book and segment
MLS_LINE = re.compile(rf"{_MLS_ID.pattern}(?:\s+[^\t]*)?")
_TIMES_WITHIN_LINES = 4
_STM_CHANNEL = re.compile(r"\d\d?|[A-Za-z]|NA|<NA>")
_WENET_SHARD = re.compile(r"\S+\.tar(?:\.gz)?")

_SAMPLE_LINES = 200
_HEADER_WITHIN_LINES = 4  # in a file that is not named as a table

# A word of letters and digits such as spk1-utt2, a number before a tab, or a long number before a space.
_UTTERANCE_ID = re.compile(r"(?=\S*\d)(?=\S*[A-Za-z_-])[\w./@#+=-]{3,}\w[ \t]|\d+\t|\d{4,} ", re.ASCII)
# In a file called `text` less is needed: a digit, or a joined word. The shares are of the lines' first words.
_ID_LIKE_WORD = re.compile(r"\d|\w[_-]\w")
_CERTAIN_ID_SHARE = 0.9
_DOUBTFUL_ID_SHARE = 0.3
_MANY_LINES = 50

_ASCII_NAME = re.compile(r"[A-Za-z][\w.-]*", re.ASCII)

_LJSPEECH_LINE = re.compile(r'"?(?:[\w./\\:-]+|[^|]+\.(?:wav|mp3|flac|ogg))"?\|')
_CLIP_ID_SIGN = re.compile(r"[\d_./]")
_NAMED_CLIP = re.compile(r"[^|]*\.(?:wav|mp3|flac|ogg)|[^|\d]*[^\W\d]")  # a recording, or a letter before any digit


class FileStart(NamedTuple):
    """The start of a file."""

    lines: list[str]
    filled: list[str]  # the first lines that are not blank

    @classmethod
    def of(cls, part: Part) -> "FileStart":
        """Read the start of the file, whichever part of it is given."""
        lines = head(part)
        return cls(lines, [line for line in lines[:_SAMPLE_LINES] if line.strip()])

    @property
    def first_filled_line(self) -> int:
        """The number, from 1, of the first line that is not blank."""
        return self.lines.index(self.filled[0]) + 1


def _content_lines(start: FileStart, comment: str) -> list[str]:
    """The first lines that are not comments, stripped."""
    stripped = [line.strip() for line in start.filled]
    return [line for line in stripped if not line.startswith(comment)]


def _most(matches: list[bool]) -> bool:
    """Whether more than half are true. The reader reports the other lines as damaged."""
    return 2 * sum(matches) > len(matches)


def has_numbered_column(part: Part) -> bool:
    """Whether the recipe gives the column by its number, and so asks for the file to be read as a table."""
    return part.reading.column is not None and part.reading.column.isdecimal()


def _subtitles(part: Part, start: FileStart) -> Format | None:
    """WebVTT by its header, and SRT by a line of times at the top."""
    top = [line.strip() for line in start.filled[:_TIMES_WITHIN_LINES]]
    if subtitles.VTT_HEADER.fullmatch(top[0]) and any("-->" in line for line in start.filled):
        return "vtt"
    if any(subtitles.CUE_TIMES.fullmatch(line) for line in top):
        return "srt"
    return None


def _textgrid(part: Part, start: FileStart) -> Format | None:
    """A TextGrid, by Praat's header."""
    if start.filled[0].strip().startswith('File type = "ooTextFile'):
        return "textgrid"
    return None


def _elan(part: Part, start: FileStart) -> Format | None:
    """ELAN, by its root element."""
    is_elan = start.filled[0].lstrip().startswith("<") and "<ANNOTATION_DOCUMENT" in "".join(start.filled[:3])
    return "elan" if is_elan else None


def _chat(part: Part, start: FileStart) -> Format | None:
    """CHAT, by its first header."""
    return "chat" if start.filled[0].strip() in ("@UTF8", "@Begin") else None


def _is_stm_segment(line: str) -> bool:
    """Whether a line is evidently a segment: it has a usual channel, decimal times, and words after them."""
    segment = transcripts.STM_SEGMENT.fullmatch(line)
    if segment is None or not _STM_CHANNEL.fullmatch(segment["channel"]):
        return False
    has_words = any(character.isalpha() for character in segment["text"] or "")
    return has_words and "." in segment["start"] and "." in segment["end"]


def _stm(part: Part, start: FileStart) -> Format | None:
    """STM: most lines are segments."""
    segments = [_is_stm_segment(line) for line in _content_lines(start, transcripts.STM_COMMENT)]
    return "stm" if _most(segments) and not has_numbered_column(part) else None


def _conllu(part: Part, start: FileStart) -> Format | None:
    """CoNLL-U: most lines have ten fields, and unlike a numbered table's they come in sentences."""
    lines = _content_lines(start, "#")
    if has_numbered_column(part) or not _most([treebanks.WORD_LINE.fullmatch(line) is not None for line in lines]):
        return None
    has_comments = any(re.match(r"#\s*(?:sent_id|text)\s*=", line) for line in start.filled)
    first_words = [line for line in lines if line.startswith("1\t")]
    has_blank_fields = all("\t_" in line for line in first_words)
    return "conllu" if has_comments or (len(first_words) > 1 and has_blank_fields) else None


def _festival(part: Part, start: FileStart) -> Format | None:
    """Festival prompts: most lines are prompts, each with an id that has a digit, unlike a call in Lisp."""
    matches = []
    for line in _content_lines(start, transcripts.FESTIVAL_COMMENT):
        has_id = any(character.isdigit() for character in line.partition('"')[0])
        matches.append(has_id and transcripts.FESTIVAL_PROMPT.fullmatch(line) is not None)
    return "festival" if _most(matches) else None


def _has_json_key(start: FileStart, key: str) -> bool:
    """Whether one of the first lines has this key of a JSON object."""
    pattern = re.compile(rf'"{key}"\s*:', re.IGNORECASE)
    return any(pattern.search(line) for line in start.filled)


def _wenet(part: Part, start: FileStart) -> Format | None:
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


def _mls(part: Part, start: FileStart) -> Format | None:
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


SNIFFERS: list[Callable[[Part, FileStart], Format | None]] = [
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


def _object_on(line: str) -> JsonObject | None:
    """The JSON object that fills the line, if one does."""
    if not line.lstrip().startswith("{"):
        return None
    try:
        record: JsonObject = json.loads(line, strict=False)
    except (ValueError, RecursionError):
        return None
    return record


def _clip_ids(lines: list[str]) -> list[str]:
    """What stands before each line's first bar."""
    return [line.partition("|")[0] for line in lines]


def _looks_like_ljspeech(lines: list[str]) -> bool:
    """Whether every line starts with a clip's id or path, and a bar."""
    if not lines or not all(_LJSPEECH_LINE.match(line) for line in lines):
        return False
    return all(_CLIP_ID_SIGN.search(clip) for clip in _clip_ids(lines))


def _all_differ(values: list[str]) -> bool:
    """Whether no value comes twice."""
    return len(set(values)) == len(values)


def _may_be_ids(part: Part, sample: FileStart) -> InputError:
    """The error for lines whose first words may or may not be text."""
    example = excerpt(sample.filled[0].split()[0], 40)
    return part.error(
        sample.first_filled_line,
        f"the lines start with what may be utterance ids, such as {example}. "
        f"Set `format: kaldi` to drop each line's first word, or `format: {part.reading.plain}` to keep it.",
        NotTextError,
    )


def _non_text_beyond_ids(part: Part, sample: FileStart) -> InputError | None:
    """The error for lines that would still have non-text without their first words, so `format: kaldi` is no cure."""
    after_ids = [line.split(maxsplit=1)[-1] for line in sample.filled]
    has_more_fields = all("\t" in rest.strip() for rest in after_ids)
    non_text = find_non_text(sample.filled) if has_more_fields or find_non_text(after_ids) else None
    if non_text is None:
        return None
    return part.error(sample.lines.index(non_text.line) + 1, non_text.message(part.reading.plain), NotTextError)


def _json_lines(part: Part, sample: FileStart) -> Format | None:
    """JSON Lines: the first line is an object with a text column, or the recipe names a column."""
    record = _object_on(sample.filled[0])
    if record and (part.reading.column or candidates(record, None)):
        return "jsonl"
    return None


def _table_with_header(part: Part, sample: FileStart) -> Format | None:
    """A table whose header names the text column. Unless the recipe names that column, only tabs are believed."""
    column = part.reading.column
    top = sample.lines[:_HEADER_WITHIN_LINES]
    if not column and not any("\t" in line for line in top):
        return None
    table = find_header(top, column, tabs=True)
    if table is None:
        return None
    if column:
        return "tsv" if table.delimiter == "\t" else "csv"
    if table.delimiter == "\t" and len(table.header) > 1:
        return "tsv"
    return None


def _ljspeech_list(part: Part, sample: FileStart) -> Format | None:
    """An LJSpeech list: each line has an id of its own before a bar. Bare numbers there might be text."""
    lines = sample.filled
    if not _looks_like_ljspeech(lines):
        return None
    if part.reading.column:
        return "ljspeech"
    if len(lines) == 1 or not _all_differ(_clip_ids(lines)):
        return None
    if not all(_NAMED_CLIP.match(line) for line in lines):
        advice = f"Set `format: ljspeech` if they are ids, or `format: {part.reading.plain}` if they are text."
        raise part.error(sample.first_filled_line, f"the lines start with a number and a bar. {advice}", NotTextError)
    return "ljspeech"


def _table_by_column_number(part: Part, sample: FileStart) -> Format | None:
    """A table with no header: the recipe gives its column by number."""
    column = part.reading.column
    if column and column.isdecimal():
        return "tsv"
    return None


def _kaldi_text(part: Part, sample: FileStart) -> Format | None:
    """A Kaldi transcript outside its folder: a file called `text` whose lines start with distinct ids."""
    if bare_name(part.file.name) != "text":
        return None
    first_words = [line.split()[0] for line in sample.filled]
    ids = [word for word in first_words if _ID_LIKE_WORD.search(word)]
    share = len(ids) / len(first_words)
    if share > _CERTAIN_ID_SHARE and _all_differ(first_words):
        return "kaldi"
    may_be_ids = len(first_words) >= FEWEST_ROWS and _all_differ(first_words)  # in prose some come again
    if share > _DOUBTFUL_ID_SHARE or (may_be_ids and (ids or len(first_words) >= _MANY_LINES)):
        raise _may_be_ids(part, sample)
    return None


def _refuse_leading_ids(part: Part, sample: FileStart) -> None:
    """Stop at a file of any other name if every line starts with what looks like an utterance id."""
    lines = sample.filled
    if bare_name(part.file.name) == "text" or len(lines) == 1:
        return
    all_have_ids = all(_UTTERANCE_ID.match(line + " ") for line in lines)
    if all_have_ids and any(len(line.split()) > 1 for line in lines):
        raise _non_text_beyond_ids(part, sample) or _may_be_ids(part, sample)


def _refuse_ids_in_another_script(part: Part, sample: FileStart) -> None:
    """Stop if each line starts with an ASCII word of its own, and goes on in another script."""
    pairs = [line.split(maxsplit=1) for line in sample.filled]
    first_words = [pair[0] for pair in pairs]
    if len(pairs) < FEWEST_ROWS or not _all_differ(first_words) or not all(map(_ASCII_NAME.fullmatch, first_words)):
        return
    is_other_script = [
        len(pair) == 2 and not pair[1].isascii() and not re.search("[A-Za-z]", pair[1]) for pair in pairs
    ]
    if all(is_other_script) and find_non_text(sample.filled) is None:  # non-text is reported when the file is read
        raise _may_be_ids(part, sample)


# What a supposed text file may really be. Each gets a sample that is not blank, and returns a format, returns None to
# leave the file to the next, or raises an error that names the key which settles its doubt.
TEXT_SNIFFERS: list[Callable[[Part, FileStart], Format | None]] = [
    *SNIFFERS,
    _json_lines,
    _table_with_header,
    _ljspeech_list,
    _table_by_column_number,
    _kaldi_text,
    _refuse_leading_ids,
    _refuse_ids_in_another_script,
]


def _unknown_type(part: Part, sample: FileStart) -> InputError:
    """The error for a file whose name says that it is not plain text. A pattern is no way to read markup."""
    cause = f"hubtok does not read .{suffix_of(part.file.name)} files"
    non_text = find_non_text(sample.filled)
    if non_text and not sample.filled[0].lstrip().startswith("<"):
        return part.error(sample.lines.index(non_text.line) + 1, f"{cause}, and {non_text.message(part.reading.plain)}")
    return part.error(
        None,
        f"{cause}, and this one starts with {excerpt(sample.filled[0].strip())!r}. Save its text as .txt, CSV or "
        f"JSON Lines; or set `extract` to a pattern for the text of a line; or `format: {part.reading.plain}` if it "
        "is all text.",
    )


def text_format(part: Part, claimed: Format) -> Format:
    """The format of a file that is named as text, or whose name says nothing. The recipe's `format` is believed."""
    if part.reading.format:
        return claimed
    if part.reading.extract and not part.reading.column:
        return "text"
    plain = "text" if part.reading.extract else part.reading.plain
    name = part.file.name
    if is_document(name) and not part.reading.column:
        return plain
    sample = FileStart.of(part)
    if not sample.filled:
        return plain
    for sniffer in TEXT_SNIFFERS:
        if found := sniffer(part, sample):
            return found
    if claimed == "text" and not part.reading.extract and not may_be_plain_text(name):
        raise _unknown_type(part, sample)
    return plain


def table_format(part: Part, claimed: Format) -> Format:
    """The format of a file that is named as a table, as LJSpeech's metadata.csv is. The recipe's is believed."""
    if part.reading.format:
        return claimed
    sample = FileStart.of(part)
    if _looks_like_ljspeech(sample.filled) and not find_header(sample.lines, part.reading.column):
        return "ljspeech"
    return claimed


def json_format(part: Part, claimed: Format) -> Format:
    """Tell JSON Lines from one JSON document, whichever of them the name or the recipe claims.

    NeMo calls its JSON Lines .json, and some people call an array .jsonl.
    """
    lines = FileStart.of(part).filled
    if not lines:
        return claimed
    if len(lines) > 1 and _object_on(lines[0]) is not None:
        return "jsonl"
    first = lines[0].strip()
    if first.startswith("[") or first == "{":
        return "json"
    return claimed
