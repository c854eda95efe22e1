"""Transcripts and treebanks: NIST's STM and CTM, Festival's prompts and CoNLL-U."""

import re
from collections.abc import Iterator
from itertools import groupby

import conllu
from conllu.exceptions import ParseException

from hubtok.corpus.plan import Part
from hubtok.corpus.read.batches import Columns, ReadStats, text_batches
from hubtok.corpus.read.streams import Line, paragraphs, stripped_lines

_SECONDS = r"-?(?:\d+(?:[.,]\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
_STM_SEGMENT = re.compile(
    rf"(?P<recording>\S+)\s+(?P<channel>\S+)\s+\S+\s+(?P<start>{_SECONDS})\s+(?P<end>{_SECONDS})"
    r"(?:\s+<[^<>\s]*>)?"  # the segment's labels, such as <o,f0,male>
    r"(?:\s+(?P<text>.*))?"
)
_STM_COMMENT = ";;"
_STM_IGNORED = "ignore_time_segment_in_scoring"
_STM_ALTERNATIVES = re.compile(r"\{([^{}/]*)/[^{}]*\}")  # { all right / alright }, where @ stands for no word
_STM_PRONUNCIATION = re.compile(r"(?<=\w)\(\d\)(?!\S)")  # the(2)

_CTM_WORD = re.compile(rf"(?P<recording>\S+\s+\S+)\s+{_SECONDS}\s+{_SECONDS}\s+(?P<word>\S+)(?:\s.*)?")
_CTM_SILENCES = ("<eps>", "<sil>")

_FESTIVAL_PROMPT = re.compile(r'\(\s*[^\s"()]+\s*"(?P<text>(?:(?!(?<!\\)"\s*\)\s*\().)*)"\s*\)')  # and no second one
_FESTIVAL_COMMENT = ";"
_FESTIVAL_ESCAPE = re.compile(r'\\(["\\])')

_WORD_LINE = re.compile(r"\d+(?:[-.]\d+)?(?:\t[^\t]*){9}")
_TEXT_COMMENT = re.compile(r"#\s*text\s*=")
_WITHHELD = "_"  # stands for each word in a treebank that is published without its text


def _stm_words(text: str, recording: str) -> str:
    """A segment's text without the scorer's syntax, and without the segment's name that TED-LIUM puts last."""
    text = _STM_ALTERNATIVES.sub(r"\1", text)
    words = [word for word in _STM_PRONUNCIATION.sub("", text).split() if word != "@"]
    if words and words[-1].startswith(f"({recording}"):
        words.pop()
    return " ".join(words)


def _records(part: Part, stats: ReadStats, pattern: re.Pattern[str], what: str) -> Iterator[tuple[int, re.Match[str]]]:
    """Each line that is no comment, with its number. One that does not match is refused as not being `what`."""
    comment = _FESTIVAL_COMMENT if pattern is _FESTIVAL_PROMPT else _STM_COMMENT
    for number, text in stripped_lines(part, stats):
        if text and not text.startswith(comment):
            if not (found := pattern.fullmatch(text)):
                raise part.error(number, f"the line is not {what}. Fix it, or set `format` if this is another format.")
            yield number, found


def _stm_texts(part: Part, stats: ReadStats) -> Iterator[Line]:
    what = "an STM segment: RECORDING CHANNEL SPEAKER START END TEXT"
    for number, segment in _records(part, stats, _STM_SEGMENT, what):
        text = segment["text"] or ""
        if _STM_IGNORED in text.lower():
            stats.leave_out("ignored segment", "")
        else:
            yield Line(number, _stm_words(text, segment["recording"]))


def read_stm(part: Part, stats: ReadStats) -> Iterator[Columns]:
    """Read a row from each segment of an STM file that is not marked to be ignored."""
    return text_batches(_stm_texts(part, stats))


def read_ctm(part: Part, stats: ReadStats) -> Iterator[Columns]:
    """Read a row from the words of each recording's channel in a CTM file."""
    found = _records(part, stats, _CTM_WORD, "a word of CTM: RECORDING CHANNEL START DURATION WORD")
    words = ((word["recording"], number, word["word"]) for number, word in found if word["word"] not in _CTM_SILENCES)
    runs = (list(run) for _, run in groupby(words, key=lambda word: word[0]))
    return text_batches((run[0][1], " ".join(word for _, _, word in run)) for run in runs)


def read_festival(part: Part, stats: ReadStats) -> Iterator[Columns]:
    """Read a row from each prompt of a file such as txt.done.data."""
    prompts = _records(part, stats, _FESTIVAL_PROMPT, 'one Festival prompt: ( ID "TEXT" )')
    return text_batches((number, _FESTIVAL_ESCAPE.sub(r"\1", prompt["text"]).strip()) for number, prompt in prompts)


def _check_lines(part: Part, lines: list[Line]) -> None:
    """Check that the lines are comments and then the words of one sentence. The library takes much else."""
    has_words = has_first_word = False
    for line in lines:
        is_comment = line.text.startswith("#")
        if not is_comment and not _WORD_LINE.fullmatch(line.text):
            cause = "the line is not a word of CoNLL-U: a number and nine more fields, between tabs"
            raise part.error(line.number, f"{cause}. Fix it, or set `format` if this is no treebank.")
        is_first_word = line.text.startswith("1\t")
        if (is_comment and has_words) or (is_first_word and has_first_word):
            raise part.error(line.number, "a sentence starts inside another. Put a blank line before it.")
        has_words = has_words or not is_comment
        has_first_word = has_first_word or is_first_word


def _joined_words(sentence: conllu.TokenList) -> str:
    """A sentence as it was written. A contraction such as `du` stands for its words, and empty nodes are left out."""
    pieces = []
    covered_up_to = 0  # the last word of the latest contraction
    for token in sentence:
        if isinstance(token["id"], tuple):
            _, sign, last = token["id"]
            if sign == ".":
                continue
            covered_up_to = last
        elif token["id"] <= covered_up_to:
            continue
        pieces.append(token["form"])
        if (token.get("misc") or {}).get("SpaceAfter") != "No":
            pieces.append(" ")
    return "".join(pieces).strip()


def _sentences(part: Part, stats: ReadStats) -> Iterator[Line]:
    """Each sentence's `# text` comment, or else its words."""
    for lines in paragraphs(part, stats):
        _check_lines(part, lines)
        if lines[-1].text.startswith("#"):  # comments alone
            if any(_TEXT_COMMENT.match(line.text) for line in lines):
                raise part.error(lines[-1].number, "the sentence has no words below its comments. Fix it.")
            continue
        try:
            (sentence,) = conllu.parse("\n".join(line.text for line in lines))
        except ParseException as error:
            raise part.error(lines[0].number, "the sentence that starts here is damaged. Fix it.") from error
        if len(sentence) > 1 and all(token["form"] == _WITHHELD for token in sentence):
            raise part.error(lines[0].number, "the words are all _, so the text is withheld. Merge it in first.")
        start = next(line for line in lines if _TEXT_COMMENT.match(line.text) or not line.text.startswith("#"))
        yield Line(start.number, sentence.metadata.get("text") or _joined_words(sentence))


def read_conllu(part: Part, stats: ReadStats) -> Iterator[Columns]:
    return text_batches(_sentences(part, stats))
