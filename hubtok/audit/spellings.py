"""Two spellings of one letter, or of the apostrophe. Each spelling is noted first, and judged once all text is read."""

import unicodedata
from collections import Counter
from collections.abc import Iterator
from functools import cache

import regex

from hubtok.audit.findings import Finding, Hit, Mend, Order, Problem
from hubtok.audit.scripts import confusables, script_of

_APOSTROPHES = "'’ʼ‘`´′"
_PROPER_APOSTROPHES = "'’ʼ"
_ALPHABETIC = r"[\p{Latin}\p{Cyrillic}\p{Greek}]"  # elsewhere a quoted word takes its ending after the closing quote
_APOSTROPHE = regex.compile(
    rf"(?=[{_APOSTROPHES}])"  # or each mark of a run would look back over all the others
    rf"(?:(?<=({_ALPHABETIC}\p{{M}}*))(.)(?=({_ALPHABETIC}))|.)"
)

# Unicode's confusables also pair letters that one language tells apart, such as i and ı. No language tells these apart,
# but for those in `_HAS_BOTH_YEHS`.
_PAIRS = ("şș", "ţț", "كک", "يی", "əǝ")
_OTHER_OF = {pair[0]: pair[1] for pair in _PAIRS} | {pair[1]: pair[0] for pair in _PAIRS}
PAIRED_LETTERS = "".join(_OTHER_OF) + "".join(_OTHER_OF).upper()
_PREFERRED = {"ro": "șț", "tr": "ş", "az": "şə", "fa": "کی", "ur": "کی", "ar": "كي"}
_HAS_BOTH_YEHS = frozenset("ښږټېۍ")  # letters of Pashto and Uyghur
# In text of any other script these come from quoted names, whose languages may each be spelled rightly.
_ODD_ONLY_IN = dict.fromkeys("كکيی", ("Arab",)) | dict.fromkeys("ʼ‘", ("Latn", "Cyrl", "Grek"))
_ROMANIAN = frozenset("ăţț")
_TURKISH = frozenset("ğı")

# Ligatures, full-width Latin and Arabic presentation forms.
_PRESENTATION_FORM = r"[\ufb00-\ufb06\uff21-\uff3a\uff41-\uff5a\ufb50-\ufbff\ufe80-\ufefc]"
_SINGLE = regex.compile(rf"[{PAIRED_LETTERS}]|{_PRESENTATION_FORM}")
_CLUSTER = regex.compile(r"\p{L}\p{M}{0,4}")
_INDIC_VOWELS = (
    range(0x904, 0x915),
    range(0x972, 0x973),
    range(0x985, 0x995),
    range(0xA05, 0xA15),
    range(0xA85, 0xA95),
)


@cache
def _built_vowels() -> dict[str, str]:
    """Indic vowel letters by the sequences that look like them, such as अ and ा for आ."""
    vowels = {}
    for block in _INDIC_VOWELS:
        for vowel in map(chr, block):
            for sequence in confusables(vowel):
                if len(sequence) > 1 and {script_of(char) for char in sequence} == {script_of(vowel)}:
                    vowels[sequence] = vowel
    return vowels


@cache
def _built_vowel_pattern() -> "regex.Pattern[str]":
    """Matches the longest of the sequences of `_built_vowels`."""
    return regex.compile("|".join(sorted(_built_vowels(), key=len, reverse=True)))


def _respelling(old: str, new: str, subject: str) -> Hit:
    """The hit for a spelling that is never the right one."""
    return Hit(Problem.SPELLINGS, (old, new), (Mend(Order.LETTER, old, new),), subject)


class SpellingCheck:
    """Notes the spellings in one language's text, and says which of them are the odd ones."""

    def __init__(self, language: str | None, strips_punctuation: bool) -> None:
        self._language = language
        self._strips_punctuation = strips_punctuation
        self._quotes: set[str] = set()  # apostrophes that are also used outside words

    def hits(self, word: str) -> Iterator[Hit]:
        """Each spelling in a word that has a rival. The mend of an apostrophe holds only its context so far."""
        for found in _APOSTROPHE.finditer(word):
            before, mark, after = found.groups()
            if mark is None:
                self._quotes.add(found[0])
                continue
            context = mark + after if mark == "’" else before + mark + after  # a closing quote starts no word
            yield Hit(Problem.SPELLINGS, (mark,), (Mend(Order.LETTER, context),), mark)
        if word.isascii():
            return
        for letter in _SINGLE.findall(word):
            if letter in PAIRED_LETTERS:
                yield Hit(Problem.SPELLINGS, (letter,), subject=letter.lower())
            else:
                yield _respelling(letter, unicodedata.normalize("NFKC", letter), "presentation forms")
        for sequence in _built_vowel_pattern().findall(word):
            yield _respelling(sequence, _built_vowels()[sequence], "built vowels")
        if not unicodedata.is_normalized("NFC", word):
            for cluster in _CLUSTER.findall(word):
                composed = unicodedata.normalize("NFC", cluster)
                if composed != cluster:
                    yield _respelling(cluster, composed, "not in NFC")

    def _odd_apostrophe(self, finding: Finding, rows: Counter[str]) -> bool:
        """Whether another apostrophe is the usual one. If so, the finding gets its mends."""
        mark = finding.subject
        usual = max(_PROPER_APOSTROPHES, key=lambda other: rows[other])
        if mark == usual or not rows[usual]:
            return False
        quotes_are_stripped = self._strips_punctuation and {mark, usual} <= set("'’‘")
        contexts = {mend.old for mend in finding.mends} if mark in self._quotes and not quotes_are_stripped else {mark}
        finding.mends = {Mend(Order.LETTER, context, context.replace(mark, usual)) for context in contexts}
        finding.characters[usual] = 0
        return True

    def _odd_letter(self, finding: Finding, rows: Counter[str], seen: set[str]) -> bool:
        """Whether the other letter of a pair is the right one. If so, the finding gets its mends."""
        letter = finding.subject
        other = _OTHER_OF[letter]
        if not rows[other] or (letter in "يی" and seen & _HAS_BOTH_YEHS):
            return False
        language = self._language
        if language is None and seen & _ROMANIAN:
            language = "ro"
        preferred = _PREFERRED.get(language or "", "")
        if letter in preferred or (other not in preferred and (rows[letter], letter) > (rows[other], other)):
            return False
        has_both_languages = letter in "şș" and seen & _ROMANIAN and seen & _TURKISH
        if not has_both_languages:
            for old in finding.characters:
                finding.mends.add(Mend(Order.LETTER, old, other.upper() if old.isupper() else other))
        finding.characters[other] = 0
        return True

    def judged(self, findings: list[Finding], seen: set[str], main_script: str | None) -> Iterator[Finding]:
        """The findings that are of an odd spelling, given the text's characters and its commonest script."""
        rows = Counter({finding.subject: finding.count for finding in findings})
        seen = {char.lower() for char in seen}
        for finding in findings:
            if finding.subject in _ODD_ONLY_IN and main_script not in _ODD_ONLY_IN[finding.subject]:
                continue
            if finding.subject in _APOSTROPHES:
                is_odd = self._odd_apostrophe(finding, rows)
            elif finding.subject in _OTHER_OF:
                is_odd = self._odd_letter(finding, rows, seen)
            else:
                is_odd = any(seen.issuperset(mend.new.lower()) for mend in finding.mends)
            if is_odd:
                yield finding
