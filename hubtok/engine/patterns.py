"""The built-in splitting patterns, as they are published."""

import os
import re
from collections.abc import Callable
from functools import lru_cache
from itertools import groupby

JOINERS = "\u200c\u200d"  # the zero-width non-joiner and joiner, which stand inside words
LETTER = rf"\p{{L}}\p{{M}}{JOINERS}"
MARATHI_SUFFIXES = ("चा", "ची", "चे", "ला", "ले", "नी")

_NUMBER = r" ?\p{N}+"

UNICODE = "|".join(
    [
        rf" ?[{LETTER}]+",  # a word, with the blank before it
        _NUMBER,
        rf" ?[^\s\p{{L}}\p{{M}}\p{{N}}{JOINERS}]+",  # punctuation and symbols
        r"\s*[\r\n]+",  # white space, through its last newline
        r"\s+(?!\S)",  # white space, less the last character if text follows
        r"\s+",
    ]
)
# An apostrophe keeps a whole suffix that follows it.
MARATHI = f"['’](?:{'|'.join(MARATHI_SUFFIXES)})(?![{LETTER}])|{UNICODE}"
BUILT_IN = {"unicode": UNICODE, "marathi": MARATHI}

# For each value of `options.digits`: the pattern of a piece of digits.
DIGITS = {"single": r"\p{N}", "triple": r"\p{N}{1,3}"}
# By a built-in pattern's name and `digits`: one pattern that splits as that pattern followed by `DIGITS` does.
BUILT_IN_WITH_DIGITS = {
    (name, digits): pattern.replace(_NUMBER, group)
    for name, pattern in BUILT_IN.items()
    for digits, group in DIGITS.items()
}

# A dot ends a sentence only before white space (3.14 is one number); a stop ends one before a letter too.
DOTS = ".!?…"
STOPS = "।॥。！？؟۔።։။។"
CLOSERS = "\"'”’)»」』）"
SENTENCE_END = "|".join(
    [
        r"[\r\n]+",
        rf"[{DOTS}{STOPS}][{CLOSERS}]?(?=[^\S\r\n])",  # before white space that is no newline
        rf"[{STOPS}][{CLOSERS}]?(?=[{LETTER}\p{{N}}])",  # before a letter or a digit
    ]
)
_MAY_END = rf"\r\n{DOTS}{STOPS}"  # the characters that a sentence's end can start with
# Its matches are the pieces that splitting after each end makes. It takes other characters a run at a time, since
# `tokenizers` gives up on a match that has taken some millions of them one by one.
SENTENCE = rf"(?=[\s\S])(?:[^{_MAY_END}]+|(?!{SENTENCE_END})[{_MAY_END}])*(?:{SENTENCE_END})?"
LAZY_SENTENCE = rf"[\s\S]*?(?:{SENTENCE_END})|[\s\S]+"  # the same, as an automaton takes it

# The pattern that the ByteLevel pre-tokenizer of `tokenizers` applies when `use_regex` is on.
GPT2 = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"

# BLOOM's splitter, as llama.cpp has it. A word is all that lies between white space and these signs.
BLOOM = r" ?[^\s(|.,!?…。，、।۔،)]+"
# SuperBPE's splitter: numbers stand alone, and ASCII digits go in threes from the right, as in 1|234|567.
THOUSANDS = r"\P{N}+|\p{N}(?:(?!(?:[0-9]{3})+(?![0-9]))\p{N})*"
BLANK_BEFORE_TEXT = r"(?= [^\x00- ])"


def prefix_tree(strings: list[str], escape: Callable[[str], str] = re.escape) -> str:
    """A regular expression for the longest of some sorted, distinct strings, with each shared prefix written once."""
    if len(strings) == 1:
        return escape(strings[0])
    prefix = os.path.commonprefix(strings)  # noqa: RUF071  # these are not paths
    rests = [string.removeprefix(prefix) for string in strings]
    branches = [prefix_tree(list(group), escape) for _, group in groupby(rests, key=lambda rest: rest[:1])]
    branches.reverse()  # an empty rest sorts first, and must be tried last
    return f"{escape(prefix)}(?:{'|'.join(branches)})"


@lru_cache(maxsize=4)
def special_pattern(specials: tuple[str, ...]) -> str:
    """A regular expression that matches any special token, the longest first. It stays fast with thousands."""
    return prefix_tree(sorted(set(specials))) if specials else ""
