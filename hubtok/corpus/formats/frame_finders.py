"""Find a frame that most lines of a supposed text file share: fields, markup, or ids, paths, times and numbers."""

import json
from collections import Counter
from collections.abc import Callable
from itertools import pairwise

import regex

from hubtok.corpus.formats.fields import (
    FEWEST_ROWS,
    column_choices,
    likeliest_text,
    numbered_columns,
)
from hubtok.corpus.formats.frame import EDGE, Frame, extract_key, is_most, shared_by_most
from hubtok.corpus.formats.frame_marks import marks_frame
from hubtok.corpus.formats.json_fields import string_columns

# Records and markup

_TAG = r"<[^<>]*>"
_STARTS_WITH_TAG = regex.compile(r"\s*<[/?!]?[A-Za-z][\w:-]*(?:\s[^<>]*)?/?>")
_WIKIEXTRACTOR_TAG = regex.compile(r"<doc\s[^<>]*\bid=[^<>]*>\s*")
_INSIDE_TAGS = rf"^(?:\s*{_TAG})*\s*(.*?)(?:\s*{_TAG})*\s*$"
_ALL_BUT_DOC_TAGS = r"^(?:</?doc\b.*|(.*))$"


def _json_record(line: str) -> object:
    """The JSON object that fills the line, or None."""
    if not line.startswith("{"):
        return None
    try:
        return json.loads(line, strict=False)
    except (ValueError, RecursionError):
        return None


def _json_records(lines: list[str]) -> Frame | None:
    """JSON Lines with none of the usual text columns."""
    framed = shared_by_most(lines, _json_record)
    columns = string_columns(_json_record(line) for line in framed)
    names = likeliest_text(columns)
    if not names:
        return None
    return Frame("are JSON records", framed[0], column_choices(columns, names))


def _markup(lines: list[str]) -> Frame | None:
    """Lines that start with a tag, or WikiExtractor's articles, each between a <doc> line and a </doc> line."""
    if _WIKIEXTRACTOR_TAG.fullmatch(lines[0]):
        return Frame("stand between <doc> tags", lines[0], f"`extract: '{_ALL_BUT_DOC_TAGS}'` to pass over the tags")
    framed = shared_by_most(lines, _STARTS_WITH_TAG.match)
    if not framed:
        return None
    advice = f"`extract: '{_INSIDE_TAGS}'` to read what is between the tags"
    if any(regex.search(rf">[^<>]*[^<>\s]\s*{_TAG}\s*[^<>\s]", line[:EDGE]) for line in framed):
        advice += f", with `clean.remove: ['{_TAG}']` for those inside the text"
    return Frame("start with markup", framed[0], advice)


# Fields between tabs or bars

_LIST_MARKER = regex.compile(r"^\s*(?:\(?\w{1,3}(?:\.\d+)*[.)]|\d+(?:\.\d)+|[^\w\s])\t")
_ENDS_AS_VERSE = regex.compile(r"\|[\s\d|]*$(?<!\|\d+)")  # a bar is typed for the danda, also round a verse's number
_BAR_THAT_IS_SYNTAX = regex.compile(r"\[\[|\{\{|^[\s|]|\s[|:]?=\s|^[^|]*\|\| ")  # of wiki text, Markdown or code
_ALIGNED_COLON = regex.compile(r"\s*\t\s*:\s+|:\s*\t\s*")
_WIKI_IMAGE = regex.compile(r"(?:^|\|)\s*(?:\d+px|thumb|left|right)\s*\||^[^|/]*:[^|/]*\.\w{3,4}\s*\|")


def _tab_count(line: str) -> int:
    """How many tabs part a line's fields. Those that indent, or follow a list's marker or a label, part none."""
    if "\t" not in line:
        return 0
    unmarked: str = _LIST_MARKER.sub("", line).strip()
    return unmarked.count("\t") - sum(gap.count("\t") for gap in _ALIGNED_COLON.findall(unmarked[:EDGE]))


def _bar_count(line: str) -> int:
    """How many bars part a line's fields. Those of verse, wiki text and code part none."""
    if "|" not in line or _BAR_THAT_IS_SYNTAX.search(line) or _WIKI_IMAGE.search(line[:EDGE]):
        return 0
    if _ENDS_AS_VERSE.search(line[-EDGE:]):
        return 0
    return line.strip("| ").count("|")


def _with_same_count(lines: list[str], count: Callable[[str], int]) -> list[str]:
    """The lines that have the commonest count of delimiters, if it is not 0 and most lines have it."""
    delimited = shared_by_most(lines, count)
    if not delimited:
        return []
    ((usual, times),) = Counter(count(line) for line in delimited).most_common(1)
    if not is_most(times, lines):
        return []
    return [line for line in delimited if count(line) == usual]


def _field_extracts(columns: dict[str, list[str]], names: list[str], sign: str) -> str:
    """For each of these fields, the `extract` that reads it. `sign` is the delimiter as a pattern spells it."""
    keys = []
    for name in names:
        pattern = rf"^(?:[^{sign}]*[{sign}]){{{int(name) - 1}}} *([^{sign}]*?) *(?:[{sign}]|$)"
        keys.append(extract_key(pattern, max(columns[name][:FEWEST_ROWS], key=bool)))
    return ", or ".join(keys)


def _tab_fields(lines: list[str]) -> Frame | None:
    """Lines with the same count of tabs."""
    framed = _with_same_count(lines, _tab_count)
    columns = numbered_columns([line.split("\t") for line in framed])
    names = likeliest_text(columns)
    if not names:
        return None
    is_regular = len({line.count("\t") for line in lines}) == 1
    advice = column_choices(columns, names) if is_regular else _field_extracts(columns, names, r"\t")
    return Frame("have the same fields between tabs", framed[0], advice)


def _bar_fields(lines: list[str]) -> Frame | None:
    """Lines with the same count of bars. `column` would take their quotes for syntax, so `extract` is advised."""
    framed = _with_same_count(lines, _bar_count)
    columns = numbered_columns([line.split("|") for line in framed])
    names = likeliest_text(columns)
    if not names:
        return None
    return Frame("have the same fields between bars", framed[0], _field_extracts(columns, names, "|"))


# Lines that have no words

_NUMBERS = r"[\s.,;+-]*[0-9][0-9\s.,;+-]*"
_LONE_ID = r"\s*(?=\S*[0-9])[!-~]+\s*"
_SPELLED_SOUNDS = r"(?=.*[A-Za-z][0-9])[A-Za-z0-9\s]+"  # pinyin with its tones, or phones
_DIGIT = regex.compile("[0-9]")
_MANY = 0.4  # the share of the lines; labels or spellings come one or more to a line of text
_MOST_IDS = 0.9  # a list of words has some such as mp3


def _other_lines(lines: list[str], pattern: str) -> list[str]:
    """The lines that do not match."""
    matches = regex.compile(pattern).fullmatch
    return [line for line in lines if not matches(line[:EDGE])]


def _wordless_frame(what: str, lines: list[str], texts: list[str], pattern: str) -> Frame:
    """The frame of lines that match a pattern, among `texts`, which do not."""
    example = next(line for line in lines if line not in texts)
    return Frame(what, example, extract_key(f"^(?:{pattern}|(.*))$", texts[0]) if texts else "")


def _wordless_lines(lines: list[str]) -> Frame | None:
    """Lines of label numbers, of ids, or of the sounds of another script's text, alone or between the lines of text."""
    with_digits = sum(1 for line in lines if _DIGIT.search(line, endpos=EDGE))
    if with_digits < _MANY * len(lines):
        return None
    texts = _other_lines(lines, _NUMBERS)
    if len(lines) - len(texts) >= max(_MANY * len(lines), FEWEST_ROWS):
        return _wordless_frame("hold only numbers", lines, texts, _NUMBERS)
    texts = _other_lines(lines, _LONE_ID)
    if len(lines) - len(texts) >= _MOST_IDS * len(lines):
        return _wordless_frame("hold only an id", lines, texts, _LONE_ID)
    texts = _other_lines(lines, _SPELLED_SOUNDS)
    if texts and len(lines) - len(texts) >= _MANY * len(lines) and not any(text.isascii() for text in texts):
        return _wordless_frame("spell out sounds", lines, texts, _SPELLED_SOUNDS)
    return None


# A list's numbers

_ITEM_NUMBER = r"\s*(?:\(?\d+[.):]|\[\d+\])\s+"
_FEWEST_ITEMS = 10  # a shorter list is ordinary prose, and so is one of twice that with other lines round it


def _numbered_lines(lines: list[str]) -> Frame | None:
    """Many lines that are numbered in rising order, as the prompts of a recording session are."""
    framed = shared_by_most(lines, regex.compile(_ITEM_NUMBER).match)
    if len(framed) < _FEWEST_ITEMS * (1 if len(framed) == len(lines) else 2):
        return None
    numbers = [int(regex.search(r"\d{1,9}", line)[0]) for line in framed]
    if not is_most(sum(after > before for before, after in pairwise(numbers)), framed):
        return None
    text = regex.sub(_ITEM_NUMBER, "", framed[0], count=1)
    return Frame("are numbered", framed[0], extract_key(f"^(?:{_ITEM_NUMBER})?(.*)$", text))


_FINDERS = [_json_records, _markup, _tab_fields, _bar_fields, marks_frame, _numbered_lines, _wordless_lines]


def find_frame(lines: list[str]) -> Frame | None:
    """The frame that most of these lines share, if any. None of them is blank."""
    if len(lines) < FEWEST_ROWS:
        return None
    for find in _FINDERS:
        if frame := find(lines):
            return frame
    return None
