"""Whether the lines of a supposed text file are something else: records, a table, or for speech ids and times."""

import json
from collections import Counter
from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import NamedTuple

import regex

from hubtok.corpus.infer.columns import FEWEST_ROWS, first_of, is_running_text, likeliest_text
from hubtok.corpus.infer.doubt import Offer
from hubtok.corpus.infer.tables import numbered
from hubtok.records import JsonObject

_MOST = 0.7  # the share of the lines that must have a thing
_MANY = 0.3  # for lines that stand between those of the text
_LONG_LIST = 20  # lines; a shorter list may well have a number on each
_EDGE = 200  # characters at each end of a line that are looked at

_LIST_MARKER = regex.compile(r"^\s*(?:\(?\w{1,3}(?:\.\d+)*[.)]|\d+(?:\.\d)+|[^\w\s])\t")
_NO_FIELDS = regex.compile(r"\t\s*:\s|:\s*\t|^[\s|]|\|[\s\d|]*$(?<!\|\d+)")  # aligned labels; verse with | for danda
_MARK = (
    r"[\[(]? ?(?:[^\s,;]+\.(?i:wav|mp3|flac|ogg|opus|m4a|sph|mp4|jpe?g|png|txt)|[\w.:-]*(?:[/\\]+[\w.-]+){2,}"  # a path
    r"|[0-9]+:[0-9]{2}[0-9:.,]*|[0-9]+\.[0-9]{2,}|[0-9]+[-/][0-9]+[-/][0-9]+"  # a time or a date
    r"|(?![0-9]+(?:st|nd|rd|th|s)\b)(?=[\w-]*[0-9])(?=[\w-]*[A-Za-z_])(?a:[\w.-]{2,})|__label__\S+)[\])]?"  # an id
)
_AT_START = regex.compile(
    rf"(?:{_MARK})(?:[\s,;:]|(?<=\]))|[0-9]{{4,}}\s|</?[A-Za-z?][^<>]*>|[*%@]\w+(?::\t|$)|-->"
    r"|(?:\S+\s+){1,3}[0-9]+\.[0-9]+\s+[0-9]+\.[0-9]+\s"  # a start and an end
)
_AT_END = regex.compile(rf"(?r)[\s,;](?:{_MARK})$|[,;][0-9]+$|</[A-Za-z]+>$")
_ASCII_WORD_FIRST = regex.compile(r"[A-Za-z][\w.-]*\s(?=.*[^\x00-\x7f])[^A-Za-z]*")
_NUMBERED = regex.compile(r"[\[(]?([0-9]{1,9})([.):\]]?)\s")
_WORDLESS = regex.compile(r"[^\p{L}]*[0-9][^\p{L}]*|\w+ = .*|\S*[0-9_]\S*[0-9]\S*|(?:[A-Za-z]+[0-9]\s*){2,}|</?doc\b.*")


class NonText(NamedTuple):
    """What the lines of a file share."""

    what: str  # completes "its lines ..."
    line: str  # one that has it
    offers: list[Offer]  # the keys that read the text alone


def json_object(line: str) -> JsonObject | None:
    try:
        return json.loads(line, strict=False) if line.lstrip().startswith("{") else None
    except (ValueError, RecursionError):
        return None


def _most(lines: list[str], has_it: Callable[[str], object], share: float = _MOST) -> list[str]:
    """The lines that have something, if there are enough to tell by. Otherwise none."""
    having = [line for line in lines if has_it(line)]
    return having if len(having) >= max(share * len(lines), min(FEWEST_ROWS, max(len(lines), 2))) else []


def _fields(lines: list[str], sign: str) -> dict[str, list[str]]:
    """The columns of lines that have the same count of a delimiter."""
    parted = _most(lines, lambda line: sign in line and not _NO_FIELDS.search(_LIST_MARKER.sub(" ", line[:_EDGE])))
    ((usual, _),) = Counter(line.count(sign) for line in parted).most_common(1) or [(-1, 0)]
    return numbered(line.split(sign) for line in _most(lines, lambda line: line.count(sign) == usual))


def table_or_records(lines: list[str], signs: Iterable[str] = "\t") -> NonText | None:
    """JSON records, or the same fields on most lines. None of the lines is blank."""
    if records := _most(lines, json_object):
        return NonText("are JSON records", records[0], likeliest_text(first_of(map(json_object, records)).values))
    for sign in signs:
        columns = _fields(lines, sign)
        if columns and (sign != signs or any(map(is_running_text, columns.values()))):
            line = next(line for line in lines if sign in line)
            return NonText("have the same fields", line, likeliest_text(columns))
    return None


def _numbered(lines: list[str]) -> list[str]:
    """Lines with rising numbers, as a recording session's prompts have. A short list, or of quantities, is text."""
    marked = _most(lines, _NUMBERED.match)
    found = [_NUMBERED.match(line) for line in marked]
    steps = [int(after[1]) - int(before[1]) for before, after in pairwise(found)]
    is_count = set(steps) == {1} and int(found[0][1]) <= 1 and not found[0][2]
    is_long_list = 2 * len(marked) >= _LONG_LIST and sum(step > 0 for step in steps) >= _MOST * len(steps)
    return marked if is_count or is_long_list else []


def _with_own_first_words(lines: list[str]) -> list[str]:
    """All the lines, if each starts with a word of its own, and many of those are ids or all are in another script."""
    if not FEWEST_ROWS <= len(lines) == len({line.split()[0] for line in lines}):
        return []
    return lines if _most(lines, _AT_START.match, _MANY) or _most(lines, _ASCII_WORD_FIRST.fullmatch, 1) else []


def not_speech(lines: list[str], may_have_ids: bool = True) -> NonText | None:
    """What most lines have that nobody says. None of the lines is blank."""
    lines = [line for line in lines if not line.startswith(("# ", ";;"))]
    if non_text := table_or_records(lines, "\t|"):
        return non_text
    edges = {(line if len(line) < 2 * _EDGE else f"{line[:_EDGE]}…{line[-_EDGE:]}").strip(): line for line in lines}
    short = list(edges)
    if marked := _most(short, _AT_START.match) or _numbered(short) or _with_own_first_words(short):
        rests = [rest for line in short for rest in line.split(maxsplit=1)[1:]]
        all_have_ids = len(marked) == len(short) and all(line.split()[0].isascii() for line in marked)
        is_cured = may_have_ids and all_have_ids and bool(rests) and not not_speech(rests, may_have_ids=False)
        offers = [Offer({"format": "kaldi"}, "to drop each line's first word")] * is_cured
        return NonText("start with an id, a path, a time or a tag", edges[marked[0]], offers)
    if marked := _most(short, _AT_END.search):
        return NonText("end with an id, a path or a number", edges[marked[0]], [])
    if marked := _most(short, _WORDLESS.fullmatch, _MANY):
        return NonText("often hold no words", edges[marked[0]], [])
    return None
