"""Find the scripts that a corpus is written in, and tell whether text or a token holds one of them."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from fontTools.unicodedata import Scripts as script_table  # a module
from fontTools.unicodedata import script, script_extension, script_name

from hubtok.corpus.cleaning.steps import class_of
from hubtok.engine.arrays import CODE_POINTS
from hubtok.engine.extend import is_continuation
from hubtok.engine.patterns import JOINERS

LATIN = "Latn"
_COMMON = "Zyyy"
_INHERITED = "Zinh"
_UNASSIGNED = "Zzzz"
SHARED_SCRIPTS = (LATIN, _COMMON, _INHERITED)  # text in any language holds some of these
MAIN_SHARE = 0.05  # of a source's letters, for a script to be one that it is written in
_BITS_PER_BYTE = 6  # that each byte after a character's first holds


def letters_by_script(uses: Mapping[str, int]) -> Counter[str]:
    """The number of letters and marks of each script among these characters, by its ISO 15924 code."""
    letters: Counter[str] = Counter()
    for char, count in uses.items():
        if script(char) not in (_COMMON, _INHERITED, _UNASSIGNED) and _is_in_words(char):
            letters[script(char)] += count
    return letters


def _is_in_words(char: str) -> bool:
    """Whether it is a letter or a mark. One that is newer than Python's tables is taken to be."""
    category = unicodedata.category(char)
    return category[0] in "LM" or category == "Cn"


def _unfinished_character(token: bytes) -> bytes:
    """The bytes at a token's end that begin a character and do not finish it."""
    start = next((at for at in reversed(range(len(token))) if not is_continuation(token[at])), len(token))
    return b"" if token[start:].decode(errors="ignore") else token[start:]


@dataclass(frozen=True)
class Scripts:
    codes: tuple[str, ...]
    separators: str = ""  # their signs that are as common as letters, such as the dot after each Tibetan syllable

    @classmethod
    def of(cls, sources: list[dict[str, int]]) -> "Scripts":
        """The scripts that any of the sources is written in, given each one's character counts."""
        codes = set()
        for letters in map(letters_by_script, sources):
            codes |= {code for code, count in letters.items() if count >= MAIN_SHARE * letters.total()}
        codes.discard(LATIN)
        signs = set()
        for uses in sources:
            least = MAIN_SHARE * sum(uses.values())
            common = (char for char, count in uses.items() if count >= least)
            signs |= {char for char in common if script(char) in codes and unicodedata.category(char)[0] == "P"}
        return cls(tuple(sorted(codes)), "".join(sorted(signs)))

    @property
    def names(self) -> list[str]:
        return [script_name(code) for code in self.codes]

    def _is_borrowed(self, char: str) -> bool:
        """Whether it is a mark that Unicode gives to no one script, and these use: an Arabic vowel, or kana's ー."""
        users = script_extension(char)
        return _is_in_words(char) and LATIN not in users and not users.isdisjoint(self.codes)

    @cached_property
    def characters(self) -> frozenset[str]:
        """Their letters, marks, digits and signs. Punctuation that scripts share, such as the danda, is left out."""
        found: set[str] = set()
        ends = [*script_table.RANGES[1:], CODE_POINTS]
        for start, end, code in zip(script_table.RANGES, ends, script_table.VALUES, strict=True):
            if code in self.codes:
                found.update(map(chr, range(start, end)))
            elif code in (_COMMON, _INHERITED):
                found.update(filter(self._is_borrowed, map(chr, range(start, end))))
        return frozenset(found)

    @cached_property
    def word(self) -> str:
        letters = class_of(filter(_is_in_words, self.characters)) + self.separators
        return f"[{JOINERS}]*[{letters}][{letters}{JOINERS}]*"

    def is_in(self, text: str) -> bool:
        return not self.characters.isdisjoint(text)

    def uses(self, char: str) -> bool:
        """Whether it is theirs, or a sign that they share with scripts other than Latin, such as the Arabic comma."""
        users = script_extension(char)
        return char in self.characters or char in JOINERS or (LATIN not in users and not users.isdisjoint(self.codes))

    @cached_property
    def _beginnings(self) -> frozenset[bytes]:
        """The first two or three bytes of their longer characters."""
        spellings = [char.encode() for char in self.characters]
        return frozenset(spelling[:size] for spelling in spellings for size in range(2, len(spelling)))

    def may_join(self, left: bytes, right: bytes) -> bool:
        """Whether two tokens together hold a character of these scripts, or are a step towards spelling one."""
        joined = left + right
        if self.is_in(joined.decode(errors="ignore")):
            return True
        return bool(right) and all(map(is_continuation, right)) and _unfinished_character(joined) in self._beginnings

    def shared_ranges(self, tokens: Iterable[bytes]) -> list[range]:
        """The code points whose ids these tokens can change, though they are not all of these scripts.

        A character of three or four bytes is spelled in steps, and a step applies to all characters that begin alike.
        """
        partial = (token for token in tokens if not self.is_in(token.decode(errors="ignore")))
        ranges = [_code_points(start) for start in sorted(set(map(_unfinished_character, partial)) & self._beginnings)]
        shared = [points for points in ranges if any(map(self._is_foreign, map(chr, points)))]
        return [
            points for points in shared if not any(points[0] in wider and len(wider) > len(points) for wider in shared)
        ]

    def _is_foreign(self, char: str) -> bool:
        return char not in self.characters and script(char) != _UNASSIGNED


def _code_points(beginning: bytes) -> range:
    """The characters whose UTF-8 begins with these bytes.

    >>> points = _code_points("क".encode()[:2])
    >>> hex(points[0]), hex(points[-1])
    ('0x900', '0x93f')
    """
    missing = (3 if beginning[0] < 0xF0 else 4) - len(beginning)
    first = ord((beginning + b"\x80" * missing).decode())
    return range(first, first + (1 << _BITS_PER_BYTE * missing))
