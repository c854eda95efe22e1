"""Find what most lines of a supposed text file share that is not text: fields, markup, ids, paths, times or numbers."""

import json
from collections import Counter
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import regex

from hubtok.corpus.formats.fields import (
    FEWEST_ROWS,
    column_choices,
    likeliest_text,
    numbered_columns,
    shown,
    yaml_string,
)
from hubtok.corpus.formats.jsons import string_columns
from hubtok.display import excerpt

_MOST = 0.7  # the share of the lines that must have non-text
_PROBES = 8  # lines that are tried before all are
EDGE = 200  # characters at each end of a line in which non-text is looked for

_MOST_MARKS = 8  # at one end of a line
_LONG_LIST = 20  # lines; a shorter list may well have a quantity on each

# Records and markup

_TAG = r"<[^<>]*>"
_STARTS_WITH_TAG = regex.compile(r"\s*<[/?!]?[A-Za-z][\w:-]*(?:\s[^<>]*)?/?>")
_WIKIEXTRACTOR_TAG = regex.compile(r"<doc\s[^<>]*\bid=[^<>]*>\s*")
_INSIDE_TAGS = rf"^(?:\s*{_TAG})*\s*(.*?)(?:\s*{_TAG})*\s*$"
_ALL_BUT_DOC_TAGS = r"^(?:</?doc\b.*|(.*))$"


class NonText(NamedTuple):
    """What the lines of a file share."""

    what: str  # completes "most lines ..."
    line: str  # one that has it
    advice: str  # the keys that read the text alone, if there is any; completes "Set ..."

    def message(self, plain: str) -> str:
        """What to tell the user. `plain` is the format that reads the file as it is."""
        cause = f"most lines {self.what}, as in {excerpt(self.line, 80)!r}."
        first_choice = f"Set {self.advice}; or" if self.advice else "Name the files that hold the text, or set"
        return f"{cause} {first_choice} `format: {plain}` if it is all text."


def is_most(count: int, lines: list[str]) -> bool:
    """Whether so many are most of the lines, and enough to tell by."""
    return count >= FEWEST_ROWS and count >= _MOST * len(lines)


def shared_by_most(lines: list[str], has_it: Callable[[str], object]) -> list[str]:
    """The lines that have something, if most do, and otherwise none. A few lines settle it for ordinary text."""
    probes = lines[:: max(len(lines) // _PROBES, 1)]
    if 3 * sum(1 for line in probes if has_it(line)) < len(probes):
        return []
    having = [line for line in lines if has_it(line)]
    return having if is_most(len(having), lines) else []


def extract_key(pattern: str, text: str) -> str:
    """The key that sets this pattern, and the text that it gives for one line."""
    return f"`extract: {yaml_string(pattern)}` to read {shown(text)}"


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


def _marks(lines: list[str]) -> NonText | None:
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
    return NonText(what, lines[edges.index(example)], extract_key(pattern, texts[0]))


def _json_record(line: str) -> object:
    """The JSON object that fills the line, or None."""
    if not line.startswith("{"):
        return None
    try:
        return json.loads(line, strict=False)
    except (ValueError, RecursionError):
        return None


def _json_records(lines: list[str]) -> NonText | None:
    """JSON Lines with none of the usual text columns."""
    marked = shared_by_most(lines, _json_record)
    columns = string_columns(_json_record(line) for line in marked)
    names = likeliest_text(columns)
    if not names:
        return None
    return NonText("are JSON records", marked[0], column_choices(columns, names))


def _markup(lines: list[str]) -> NonText | None:
    """Lines that start with a tag, or WikiExtractor's articles, each between a <doc> line and a </doc> line."""
    if _WIKIEXTRACTOR_TAG.fullmatch(lines[0]):
        return NonText("stand between <doc> tags", lines[0], f"`extract: '{_ALL_BUT_DOC_TAGS}'` to pass over the tags")
    marked = shared_by_most(lines, _STARTS_WITH_TAG.match)
    if not marked:
        return None
    advice = f"`extract: '{_INSIDE_TAGS}'` to read what is between the tags"
    if any(regex.search(rf">[^<>]*[^<>\s]\s*{_TAG}\s*[^<>\s]", line[:EDGE]) for line in marked):
        advice += f", with `clean.remove: ['{_TAG}']` for those inside the text"
    return NonText("start with markup", marked[0], advice)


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


def _tab_fields(lines: list[str]) -> NonText | None:
    """Lines with the same count of tabs."""
    marked = _with_same_count(lines, _tab_count)
    columns = numbered_columns([line.split("\t") for line in marked])
    names = likeliest_text(columns)
    if not names:
        return None
    is_regular = len({line.count("\t") for line in lines}) == 1
    advice = column_choices(columns, names) if is_regular else _field_extracts(columns, names, r"\t")
    return NonText("have the same fields between tabs", marked[0], advice)


def _bar_fields(lines: list[str]) -> NonText | None:
    """Lines with the same count of bars. `column` would take their quotes for syntax, so `extract` is advised."""
    marked = _with_same_count(lines, _bar_count)
    columns = numbered_columns([line.split("|") for line in marked])
    names = likeliest_text(columns)
    if not names:
        return None
    return NonText("have the same fields between bars", marked[0], _field_extracts(columns, names, "|"))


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


def _wordless(what: str, lines: list[str], texts: list[str], pattern: str) -> NonText:
    """The non-text of lines that match a pattern, among `texts`, which do not."""
    example = next(line for line in lines if line not in texts)
    return NonText(what, example, extract_key(f"^(?:{pattern}|(.*))$", texts[0]) if texts else "")


def _wordless_lines(lines: list[str]) -> NonText | None:
    """Lines of label numbers, of ids, or of the sounds of another script's text, alone or between the lines of text."""
    with_digits = sum(1 for line in lines if _DIGIT.search(line, endpos=EDGE))
    if with_digits < _MANY * len(lines):
        return None
    texts = _other_lines(lines, _NUMBERS)
    if len(lines) - len(texts) >= max(_MANY * len(lines), FEWEST_ROWS):
        return _wordless("hold only numbers", lines, texts, _NUMBERS)
    texts = _other_lines(lines, _LONE_ID)
    if len(lines) - len(texts) >= _MOST_IDS * len(lines):
        return _wordless("hold only an id", lines, texts, _LONE_ID)
    texts = _other_lines(lines, _SPELLED_SOUNDS)
    if texts and len(lines) - len(texts) >= _MANY * len(lines) and not any(text.isascii() for text in texts):
        return _wordless("spell out sounds", lines, texts, _SPELLED_SOUNDS)
    return None


# A list's numbers

_ITEM_NUMBER = r"\s*(?:\(?\d+[.):]|\[\d+\])\s+"
_FEWEST_ITEMS = 10  # a shorter list is ordinary prose, and so is one of twice that with other lines round it


def _numbered_lines(lines: list[str]) -> NonText | None:
    """Many lines that are numbered in rising order, as the prompts of a recording session are."""
    marked = shared_by_most(lines, regex.compile(_ITEM_NUMBER).match)
    if len(marked) < _FEWEST_ITEMS * (1 if len(marked) == len(lines) else 2):
        return None
    numbers = [int(regex.search(r"\d{1,9}", line)[0]) for line in marked]
    if not is_most(sum(after > before for before, after in pairwise(numbers)), marked):
        return None
    text = regex.sub(_ITEM_NUMBER, "", marked[0], count=1)
    return NonText("are numbered", marked[0], extract_key(f"^(?:{_ITEM_NUMBER})?(.*)$", text))


_FINDERS = [_json_records, _markup, _tab_fields, _bar_fields, _marks, _numbered_lines, _wordless_lines]


def find_non_text(lines: list[str]) -> NonText | None:
    """The non-text that most of these lines share, if any. None of them is blank."""
    if len(lines) < FEWEST_ROWS:
        return None
    for find in _FINDERS:
        if non_text := find(lines):
            return non_text
    return None
