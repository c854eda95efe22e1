"""Transcripts with an utterance or a word on each line: NIST's STM and CTM, Festival's prompts and WeNet's lists."""

import re
from collections.abc import Iterator
from itertools import groupby

from hubtok.corpus.files import Part, ReadStats
from hubtok.corpus.formats import jsons
from hubtok.corpus.formats.batching import Line, in_batches, stripped_lines
from hubtok.native import Ragged

_SECONDS = r"-?(?:\d+(?:[.,]\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
STM_SEGMENT = re.compile(
    rf"(?P<recording>\S+)\s+(?P<channel>\S+)\s+\S+\s+(?P<start>{_SECONDS})\s+(?P<end>{_SECONDS})"
    r"(?:\s+<[^<>\s]*>)?"  # the segment's labels, such as <o,f0,male>
    r"(?:\s+(?P<text>.*))?"
)
STM_COMMENT = ";;"
_STM_IGNORED = "ignore_time_segment_in_scoring"
_STM_ALTERNATIVES = re.compile(r"\{([^{}/]*)/[^{}]*\}")  # { all right / alright }, where @ stands for no word
_STM_PRONUNCIATION = re.compile(r"(?<=\w)\(\d\)(?!\S)")  # the(2)

_CTM_WORD = re.compile(rf"(?P<recording>\S+\s+\S+)\s+{_SECONDS}\s+{_SECONDS}\s+(?P<word>\S+)(?:\s.*)?")
_CTM_SILENCES = ("<eps>", "<sil>")

FESTIVAL_PROMPT = re.compile(r'\(\s*[^\s"()]+\s*"(?P<text>.*)"\s*\)')
FESTIVAL_COMMENT = ";"
_NEXT_PROMPT = re.compile(r'(?<!\\)"\s*\)\s*\(')
_FESTIVAL_ESCAPE = re.compile(r'\\(["\\])')

WENET_TEXT = "txt"


def _stm_words(text: str, recording: str) -> str:
    """A segment's text without the scorer's syntax, and without the segment's name that TED-LIUM puts last."""
    text = _STM_ALTERNATIVES.sub(r"\1", text)
    words = [word for word in _STM_PRONUNCIATION.sub("", text).split() if word != "@"]
    if words and words[-1].startswith(f"({recording}"):
        words.pop()
    return " ".join(words)


def _stm_texts(part: Part, stats: ReadStats) -> Iterator[Line]:
    """The text of each segment that is not marked to be ignored."""
    for line in stripped_lines(part, stats):
        if not line.text or line.text.startswith(STM_COMMENT):
            continue
        segment = STM_SEGMENT.fullmatch(line.text)
        if segment is None:
            cause = "the line is not an STM segment: RECORDING CHANNEL SPEAKER START END TEXT"
            raise part.error(line.number, f"{cause}. Fix it, or set `format` if this is no STM file.")
        text = segment["text"] or ""
        if _STM_IGNORED in text.lower():
            stats.skipped["ignored segment"] += 1
        else:
            yield Line(line.number, _stm_words(text, segment["recording"]))


def read_stm(part: Part, stats: ReadStats) -> Iterator[Ragged]:
    """Read a row from each segment of an STM file."""
    return in_batches(_stm_texts(part, stats), stats)


def _ctm_words(part: Part, stats: ReadStats) -> Iterator[tuple[str, Line]]:
    """Each word, with its recording and channel."""
    for line in stripped_lines(part, stats):
        if not line.text or line.text.startswith(STM_COMMENT):
            continue
        found = _CTM_WORD.fullmatch(line.text)
        if found is None:
            cause = "the line is not a word of CTM: RECORDING CHANNEL START DURATION WORD"
            raise part.error(line.number, f"{cause}. Fix it, or set `format` if this is no CTM file.")
        if found["word"] not in _CTM_SILENCES:
            yield found["recording"], Line(line.number, found["word"])


def _ctm_texts(part: Part, stats: ReadStats) -> Iterator[Line]:
    """The words of each recording's channel, joined."""
    for _, run in groupby(_ctm_words(part, stats), key=lambda pair: pair[0]):
        words = [word for _, word in run]
        yield Line(words[0].number, " ".join(word.text for word in words))


def read_ctm(part: Part, stats: ReadStats) -> Iterator[Ragged]:
    """Read a row from each recording of a CTM file."""
    return in_batches(_ctm_texts(part, stats), stats)


def _festival_texts(part: Part, stats: ReadStats) -> Iterator[Line]:
    """The text of each prompt."""
    for line in stripped_lines(part, stats):
        if not line.text or line.text.startswith(FESTIVAL_COMMENT):
            continue
        prompt = FESTIVAL_PROMPT.fullmatch(line.text)
        if prompt is None or _NEXT_PROMPT.search(prompt["text"]):
            cause = 'the line is not one Festival prompt: ( ID "TEXT" )'
            raise part.error(line.number, f"{cause}. Fix it, or set `format` if this is no list of prompts.")
        yield Line(line.number, _FESTIVAL_ESCAPE.sub(r"\1", prompt["text"]).strip())


def read_festival(part: Part, stats: ReadStats) -> Iterator[Ragged]:
    """Read a row from each prompt of a file such as txt.done.data."""
    return in_batches(_festival_texts(part, stats), stats)


def read_wenet(part: Part, stats: ReadStats) -> Iterator[Ragged]:
    """Read a WeNet list, which is JSON Lines with its text under `txt`."""
    reading = part.reading._replace(column=part.reading.column or WENET_TEXT)
    return jsons.read_jsonl(part._replace(reading=reading), stats)
