"""SRT and WebVTT subtitles: a row is the text of a cue, without styling or speaker marks.

pysubs2 is not used, because it reads WebVTT's comments and cue names, and any damaged line of times, as text.
"""

import html
import re
from collections.abc import Iterator

from hubtok.corpus.plan import Part
from hubtok.corpus.read.batches import Columns, ReadStats, text_batches
from hubtok.corpus.read.streams import Line, paragraphs
from hubtok.errors import InputError

_TIME = r"(?:\d+:)?\d\d?:\d\d?(?:[.,:]\d{1,3})?"
# What may follow the times are settings, such as align:start or X1:40.
_CUE_TIMES = re.compile(rf"{_TIME}\s*-->\s*{_TIME}(?:\s+[\w-]+:\S+)*")
_VTT_HEADER = re.compile(r"WEBVTT(?:\s.*)?")
# A line with words beside its times is a cue's text, unless it has an arrow between two times.
_DAMAGED_TIMES = re.compile(
    rf"{_TIME}\s*-+\s*>\s*\d+:\d"
    r"|^(?=[\W\d]*$)(?:.*:\d\d[.,\d]*\s*-+\s*>|\s*-->|\d+:\d\d[:.]\d\d[.,]?\d+\W+\d+:\d|\d+:\d\d:\d\d,\d*$)"
)
_NOT_A_CUE = re.compile(r"NOTE(?:\s.*)?|STYLE|REGION")

_WORD_TIME = re.compile(rf"<{_TIME}>")
_RUBY_READING = re.compile(r"<r[tp](?:\.[^<>]*)?>[^<]*(?:</r[tp]>)?")
_LINE_BREAK = re.compile(r"<br\s*/?>|\\[Nh]", re.IGNORECASE)
_STYLING = re.compile(
    r"</?(?:[bcisuv]|em|strong|font|span|lang|ruby)(?:[.\s][^<>]*)?>"  # other tags, such as <unk>, are text
    r"|\{\\[^{}]*\}|\{/?[biu]\}|\{y:[bius]+\}",  # SubStation's and MicroDVD's, such as {\an8}
    re.IGNORECASE,
)
_CHARACTER_REFERENCE = re.compile(r"&#?\w+;")
_SPEAKER_CHANGE = re.compile(r"^(?:>>+|[-‐–—]+(?!\d))\s*")  # a dash before a digit is a minus sign


def _spoken(line: str) -> str:
    """One line of a cue, without its markup."""
    for markup in (_RUBY_READING, _WORD_TIME, _STYLING):
        line = markup.sub("", line)
    line = _CHARACTER_REFERENCE.sub(lambda found: html.unescape(found[0]), line)
    pieces = [_SPEAKER_CHANGE.sub("", piece.strip()) for piece in _LINE_BREAK.split(line)]
    return " ".join(pieces).strip()


def _no_times(part: Part, line: Line) -> InputError:
    cause = "a cue starts here with no line of times, such as 00:00:01,000 --> 00:00:02,000"
    return part.error(line.number, f"{cause}. Fix it, or set `format: text` if these are not subtitles.")


def _split_into_cues(part: Part, lines: list[Line]) -> list[list[Line]]:
    """The text lines of each cue in a paragraph that starts with times. It has several if blank lines are missing."""
    cues: list[list[Line]] = []
    for line in lines:
        if _CUE_TIMES.fullmatch(line.text):
            if cues and cues[-1] and cues[-1][-1].text.isdecimal():
                cues[-1].pop()  # this cue's number
            cues.append([])
        else:
            cues[-1].append(line)
    return cues


def _cues(part: Part, stats: ReadStats) -> Iterator[list[Line]]:
    """The text lines of each cue. Both formats are read alike, since a file of one is often named as the other."""
    awaits_text = False  # the last cue had none, so it may come after a blank line
    is_vtt = False
    for lines in paragraphs(part, stats):
        first = lines[0]
        timed = [index for index, line in enumerate(lines) if _CUE_TIMES.fullmatch(line.text)]
        is_header = _VTT_HEADER.fullmatch(first.text) is not None
        is_vtt = is_vtt or is_header
        if not timed and _NOT_A_CUE.fullmatch(first.text):
            continue
        for index, line in enumerate(lines):
            if index not in timed and _DAMAGED_TIMES.search(line.text):
                advice = "Write them as 00:00:01,000 --> 00:00:02,000, on a line of their own."
                raise part.error(line.number, f"the cue's times cannot be read. {advice}")

        if timed:
            above = lines[: timed[0]]
            is_cue_name = len(above) == 1 and (is_vtt or first.text.isdecimal())
            if above and not is_cue_name and not is_header:
                raise _no_times(part, first)
            cues = _split_into_cues(part, lines[timed[0] :])
            awaits_text = not cues[-1]
            yield from filter(None, cues)
        elif is_header:
            awaits_text = False
        elif awaits_text and not first.text.isdecimal():
            awaits_text = False
            yield lines
        else:
            raise _no_times(part, first)


def _texts(part: Part, stats: ReadStats) -> Iterator[Line]:
    """Each cue's lines, joined by spaces.

    Automatic captions time each word, and roll: a cue starts with the last line of the one before. That is read once.
    """
    rolls = False
    last_line = None
    for cue in _cues(part, stats):
        rolls = rolls or any(_WORD_TIME.search(line.text) for line in cue)
        lines = [_spoken(line.text) for line in cue]
        is_repeat = rolls and lines[0] == last_line and not _WORD_TIME.search(cue[0].text)
        last_line = lines[-1]
        if is_repeat:
            stats.leave_out("repeated caption line", lines.pop(0))
        if lines:
            first = cue[1] if is_repeat else cue[0]
            yield Line(first.number, " ".join(filter(None, lines)))


def read_subtitles(part: Part, stats: ReadStats) -> Iterator[Columns]:
    """Read a row from each cue of an SRT or WebVTT file."""
    return text_batches(_texts(part, stats))
