"""Find ids, paths, times and numbers at the start or the end of most lines."""

from itertools import pairwise
from typing import NamedTuple

import regex

from hubtok.corpus.formats.frame import EDGE, Frame, extract_key, is_most, shared_by_most

_MOST_MARKS = 8  # at one end of a line
_LONG_LIST = 20  # lines; a shorter list may well have a quantity on each


class _Mark(NamedTuple):
    """Something that is not text, and may stand at either end of a line."""

    name: str
    pattern: str


_CLOCK = r"[0-9]+:[0-9]{2}[0-9:.,]*(?<![:.,])"
_NUMBER = _Mark("a number", r"-?[0-9]+(?:\.[0-9]+)?")
_ID = _Mark(
    "an id",
    r"[\[(]?"
    r"(?![0-9]+(?:st|nd|rd|th|s)\b|0x)"  # not 2nd, 1990s or a number in code
    r"(?=[\w-]*[0-9])(?=[\w-]*[A-Za-z_]|\d+-\d+-)"  # a digit, and a letter or two hyphens
    r"(?a:[\w-]{2,})[\])]?",
)
_ANY_WORD_WITH_A_DIGIT = _Mark("an id", r"[^\s,;:]*\d[^\s,;:\]]*\]?")
_MARKS = [
    _Mark("a path", r"[^\s,;]+\.(?i:wav|mp3|flac|ogg|opus|m4a|sph|mp4|jpe?g|png|tiff?|txt|npy)"),
    _Mark("a path", r"(?:[A-Za-z]+:)?[\w.-]*(?:[/\\]+[A-Za-z0-9_.-]+){2,}"),
    _Mark("a time", rf"[\[(]?{_CLOCK}(?: *-+>? *{_CLOCK})?[\])]?"),
    _Mark("a time", r"[\[(][0-9]+\.[0-9]+s?[ ,>-]+[0-9]+\.[0-9]+s?[\])]"),
    _Mark("a time", r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?:T[0-9:.+Z-]+)?"),
    _Mark("an id", r"__label__\S+"),
    _ID,
    _NUMBER,
]
_CODE = regex.compile(r"^\s*(?:import|#)\s|\s[-+|:]?=\s")
_LETTER = regex.compile(r"\p{L}")


def _at_start(mark: _Mark) -> str:
    """A pattern for a mark and the gap after it. A number and a colon mark an item of a list."""
    if mark is _NUMBER:
        return mark.pattern + r"(?:\s+(?![\s:–—-])|[,;]\s*)"
    return mark.pattern + r"(?:[\s,;:]+|(?<=\]))"


def _at_end(mark: _Mark) -> str:
    """A pattern for a mark and the gap before it."""
    return r"[\s,;]+" + mark.pattern


_STARTS = {mark: regex.compile("^" + _at_start(mark)) for mark in _MARKS}
_ENDS = {mark: regex.compile("(?r)" + _at_end(mark) + "$") for mark in _MARKS}  # (?r) searches backwards


class _Peeled(NamedTuple):
    """The marks at one end of the lines, from the outside in, and the lines that have them all, without them."""

    marks: list[_Mark]
    values: list[str]  # the outermost mark of each line
    rests: list[str]


def _peel_one(lines: list[str], pattern: "regex.Pattern[str]") -> tuple[list[str], list[str]]:
    """If most lines have this mark, its values and what is left of those lines. Otherwise, two empty lists."""
    values = []
    rests = []
    for line in shared_by_most(lines, pattern.search):
        values.append(pattern.findall(line)[0].strip().strip(",;").strip())
        rests.append(pattern.sub("", line, count=1))
    return values, rests


def _peel(lines: list[str], patterns: dict[_Mark, "regex.Pattern[str]"]) -> _Peeled:
    """Take marks off one end of the lines, for as long as most of them have the same kind there."""
    peeled = _Peeled([], [], lines)
    for _ in range(_MOST_MARKS):
        for mark, pattern in patterns.items():
            values, rests = _peel_one(peeled.rests, pattern)
            if rests:
                peeled = _Peeled([*peeled.marks, mark], peeled.values or values, rests)
                break
        else:
            break
    if peeled.marks == [_NUMBER] and _may_be_text(peeled):
        return _Peeled([], [], lines)
    return peeled


def _may_be_text(numbers: _Peeled) -> bool:
    """Whether a lone number on each line may be a part of it: a quantity, a year, a section, or as in "Chapter 2"."""
    if 2 * len(set(numbers.rests)) <= len(numbers.rests):
        return True
    if all(regex.fullmatch(r"\d+\.\d", value) for value in numbers.values):
        return not any(value.startswith("0") for value in numbers.values)
    if len(numbers.values) >= _LONG_LIST or all("." in value for value in numbers.values):
        return False
    counts_up = all(float(after) - float(before) == 1 for before, after in pairwise(numbers.values))
    starts_a_count = float(numbers.values[0]) <= 1
    has_zero = any(value.startswith("0") for value in numbers.values)  # a label, or a padded id
    return not (counts_up and starts_a_count) and not has_zero


def _edges(line: str) -> str:
    """A line with the middle taken out if it is long, so that no pattern is slow on it."""
    line = line.rstrip()
    if len(line) <= 2 * EDGE:
        return line
    return f"{line[:EDGE]}…{line[-EDGE:]}"


def _between(starts: list[_Mark], ends: list[_Mark], optional: bool = False) -> str:
    """A pattern for the text between these marks. If they are `optional`, a line without them is all text."""
    before = "".join(_at_start(mark) for mark in starts)
    after = "".join(_at_end(mark) for mark in reversed(ends))
    if before and optional:
        before = f"(?:{before})?"
    if after and optional:
        after = f"(?:{after})?"
    return rf"^{before}(.*?){after}\s*$"


def _shortened(marks: list[_Mark]) -> list[_Mark]:
    """The marks with a pattern for ids that is easier to read, and is enough where every line has one."""
    return [_ANY_WORD_WITH_A_DIGIT if mark is _ID else mark for mark in marks]


def marks_frame(lines: list[str]) -> Frame | None:
    """Lines of text with ids, paths, times or numbers before or after it."""
    edges = [_edges(line) for line in lines]
    start = _peel(edges, _STARTS)
    end = _peel(start.rests, _ENDS)
    if not start.marks and not end.marks:
        return None
    texts = [rest for rest in end.rests if _LETTER.search(rest)]
    if not is_most(len(texts), lines) or len(set(texts)) == 1:
        return None
    if 2 * sum(1 for line in edges if _CODE.search(line)) > len(lines):
        return None

    example = next((line for line in edges if regex.search(_between(start.marks, end.marks), line)), edges[0])
    if len(end.rests) < len(lines):
        pattern = _between(start.marks, end.marks, optional=True)
    else:
        pattern = _between(_shortened(start.marks), _shortened(end.marks))
    what = f"start with {start.marks[0].name}" if start.marks else f"end with {end.marks[0].name}"
    return Frame(what, lines[edges.index(example)], extract_key(pattern, texts[0]))
