"""CoNLL-U treebanks: a row is a sentence."""

import re
from collections.abc import Iterator

import conllu
from conllu.exceptions import ParseException

from hubtok.corpus.files import Part, ReadStats
from hubtok.corpus.formats.batching import Line, in_batches, paragraphs
from hubtok.native import Ragged

WORD_LINE = re.compile(r"\d+(?:[-.]\d+)?(?:\t[^\t]*){9}")
_TEXT_COMMENT = re.compile(r"#\s*text\s*=")
_WITHHELD = "_"  # stands for each word in a treebank that is published without its text


def _check_lines(part: Part, lines: list[Line]) -> None:
    """Check that the lines are comments and then the words of one sentence. The library takes much else."""
    has_words = False
    has_first_word = False
    for line in lines:
        is_comment = line.text.startswith("#")
        if not is_comment and not WORD_LINE.fullmatch(line.text):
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
            raise part.error(lines[0].number, f"the sentence that starts here is damaged ({error}). Fix it.") from None
        if len(sentence) > 1 and all(token["form"] == _WITHHELD for token in sentence):
            raise part.error(lines[0].number, "the words are all _, so the text is withheld. Merge it in first.")
        start = next(line for line in lines if _TEXT_COMMENT.match(line.text) or not line.text.startswith("#"))
        yield Line(start.number, sentence.metadata.get("text") or _joined_words(sentence))


def read_conllu(part: Part, stats: ReadStats) -> Iterator[Ragged]:
    """Read a row from each sentence."""
    return in_batches(_sentences(part, stats), stats)
