"""Words that mix scripts, and letters that look like those of another script, by Unicode's tables."""

import unicodedata
from collections import Counter
from collections.abc import Iterator
from functools import cache
from itertools import groupby

import regex
from fontTools import unicodedata as script_data

from hubtok.audit.findings import Hit, Mend, Order, Problem

_LATIN = "Latn"
_GREEK = "Grek"
_ALPHABETS = {_LATIN, _GREEK, "Cyrl"}  # which share many shapes
_SHARED = {"Zyyy", "Zinh", "Zzzz"}
# These are written without spaces, or join their endings to foreign words, so another script may touch them anywhere.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Bopomofo}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_LETTERS = regex.compile(rf"[[\p{{L}}\p{{M}}]--[{_UNSPACED}]]+", regex.V1)
_GREEK_SYMBOL = regex.compile("[α-ξπ-ω]")  # as in γmc; no formula has an omicron
# Letters of African alphabets, such as Kabyle's, by the Greek ones that are typed for them. Unicode's table lacks them.
_LATIN_FOR_GREEK = {"γ": "ɣ", "Γ": "Ɣ", "ε": "ɛ", "Σ": "Ɛ", "ι": "ɩ", "υ": "ʋ", "η": "ŋ"}
_GREEK_IN_A_WORD = regex.compile(f"[a-z]{{2}}[{''.join(_LATIN_FOR_GREEK)}]|[a-z][{''.join(_LATIN_FOR_GREEK)}][a-z]")
GREEK_FOR_LATIN = "Greek for Latin"  # the subject of their finding
_LEAST_MAIN_SHARE = 0.8  # with less, the main script does not tell which of two readings was meant
_DIRECTION_MARK = "\u200e"  # the table has one on each side of a right-to-left letter


@cache
def script_of(char: str) -> str | None:
    """The code of a letter's or a mark's script, such as `Cyrl`. None for other characters, and for shared ones."""
    script: str = script_data.script(char)
    if script in _SHARED or unicodedata.category(char)[0] not in "LM":
        return None
    if len(script_data.script_extension(char)) > 1:  # such as the Arabic ﷲ, with which Dhivehi is written too
        return None
    return script


def confusables(text: str) -> list[str]:
    """The strings that Unicode lists as confusable with this one."""
    from confusable_homoglyphs.confusables import confusables_data

    return [entry["c"].strip(_DIRECTION_MARK) for entry in confusables_data.get(text, [])]


@cache
def _twins(letter: str, script: str) -> list[str]:
    """The letters of `script` that look like this one and have its case, in code point order."""
    near = confusables(letter)
    alike = {*near, *(other for prototype in near for other in confusables(prototype))}
    category = unicodedata.category(letter)
    letters = [other for other in alike if len(other) == 1 and unicodedata.category(other) == category]
    return sorted(other for other in letters if script_of(other) == script)


class ScriptCheck:
    """Judges words by the letters that the text of their language has been seen to use."""

    def __init__(self) -> None:
        self._letters: Counter[str] = Counter()
        self.main_script: str | None = None
        self._main_share = 0.0  # of the letters
        self.rightly_used: set[str] = set()  # letters that some word has for good reason, as far as can be told
        self._has_greek_in_a_word = False

    def learn(self, counts: dict[str, int]) -> None:
        """Take note of the character counts of more text."""
        self._letters.update({char: count for char, count in counts.items() if script_of(char)})
        by_script: Counter[str | None] = Counter()
        for letter, count in self._letters.items():
            by_script[script_of(letter)] += count
        if by_script:
            self.main_script = by_script.most_common(1)[0][0]
            self._main_share = by_script[self.main_script] / by_script.total()

    def _uses(self, letter: str) -> int:
        """How often the text has a letter, in either case."""
        return self._letters[letter.lower()] + self._letters[letter.upper()]

    def _twin(self, letter: str, script: str) -> str | None:
        """The letter of `script` that was probably meant: Cyrillic ӑ for Latin ă."""
        base, *marks = list(unicodedata.normalize("NFD", letter))
        for twin in sorted(_twins(base, script), key=self._uses, reverse=True):
            composed = unicodedata.normalize("NFC", twin + "".join(marks))
            if len(composed) == 1 and (twin.isascii() or self._uses(twin)):
                return composed
        if marks and script == self.main_script:
            return next(iter(_twins(letter, script)), None)  # ҫ for ç, which is not made of a base and a mark
        return None

    def _respelled(self, word: str, script: str) -> str | None:
        """The word in one script, if each of its other letters has a twin there."""
        letters = []
        for letter in word:
            twin = letter if script_of(letter) in (script, None) else self._twin(letter, script)
            if twin is None:
                return None
            letters.append(twin)
        return "".join(letters)

    def _meant(self, word: str, scripts: Counter[str]) -> str | None:
        """The word that was meant by one of several alphabets, unless that is in doubt."""
        runs = ["".join(run) for _, run in groupby(word, script_of)]
        if len(runs) == 2 and len(runs[0]) > 1 and runs[0].isupper() and runs[1].islower():
            return None  # an acronym with an ending
        possible = {script: spelling for script in scripts if (spelling := self._respelled(word, script))}
        if len(possible) > 1 and self._main_share < _LEAST_MAIN_SHARE:
            possible = {script: spelling for script, spelling in possible.items() if scripts[script] > len(word) / 2}
        elif len(possible) > 1:
            possible = {script: spelling for script, spelling in possible.items() if script == self.main_script}
        for script, spelling in possible.items():
            is_only_reading = script == self.main_script and not self._respelled(word, scripts.most_common(1)[0][0])
            if scripts[script] == max(scripts.values()) or is_only_reading:
                return spelling
        return None

    def _mixed(self, word: str, scripts: Counter[str]) -> Hit | None:
        """The hit for a word of several scripts, unless it is good spelling."""
        greek = tuple(char for char in word if script_of(char) == _GREEK)
        if scripts.keys() == {_LATIN, _GREEK} and self.main_script == _LATIN and _LATIN_FOR_GREEK.keys() >= set(greek):
            self._has_greek_in_a_word |= bool(_GREEK_IN_A_WORD.search(word))
            latin = word.translate(str.maketrans(_LATIN_FOR_GREEK))
            return Hit(Problem.MIXED_SCRIPTS, greek, (Mend(Order.WORD, word, latin),), GREEK_FOR_LATIN)
        is_formula = self.main_script != _GREEK and _GREEK_SYMBOL.search(word)
        meant = self._meant(word, scripts) if scripts.keys() <= _ALPHABETS and not is_formula else None
        if meant:
            strays = tuple(old for old, new in zip(word, meant, strict=True) if old != new)
            return Hit(Problem.MIXED_SCRIPTS, strays, (Mend(Order.WORD, word, meant),), "with twins")
        self.rightly_used.update(word)
        if scripts.keys() == {_LATIN, _GREEK} and self.main_script != _GREEK:
            return None  # μm, kΩ, and phonetic spelling
        runs = [script for script, _ in groupby(filter(None, map(script_of, word)))]
        if len(runs) == 2 and _LATIN in runs and not scripts.keys() <= _ALPHABETS:
            return None  # a Latin name with a native ending or prefix
        commonest = scripts.most_common(1)[0][0]
        return Hit(Problem.MIXED_SCRIPTS, tuple(char for char in word if script_of(char) not in (commonest, None)))

    def _look_alikes(self, word: str, script: str) -> list[Hit]:
        """The hits for a word of one script that may be meant for the main one, as Cyrillic `а` in English."""
        main = self.main_script
        if main is None or {script, main} != {_LATIN, "Cyrl"} or word.isascii():
            return []
        meant = self._respelled(word, main)
        if meant is None:
            return []
        pairs = [(old, new) for old, new in zip(word, meant, strict=True) if old != new]
        return [Hit(Problem.LOOK_ALIKES, (old,), (Mend(Order.LETTER, old, new),), old) for old, new in pairs]

    def hits(self, text: str) -> Iterator[Hit]:
        """What is odd in the scripts of each run of letters."""
        for word in _LETTERS.findall(text):
            scripts = Counter(filter(None, map(script_of, word)))
            if len(scripts) > 1:
                hit = self._mixed(word, scripts)
                if hit:
                    yield hit
            elif scripts:
                look_alikes = self._look_alikes(word, next(iter(scripts)))
                if not look_alikes:
                    self.rightly_used.update(word)
                yield from look_alikes

    def spells_with_greek(self) -> bool:
        """Whether Greek letters in Latin words stand for Latin ones, and are not symbols as in `IFNγ` or `γmc`."""
        return self._has_greek_in_a_word or any(self._uses(letter) for letter in _LATIN_FOR_GREEK.values())

    def has_words_in_script_of(self, letter: str) -> bool:
        """Whether the text has real words in a letter's script, so that a word of look-alikes may be one too."""
        return script_of(letter) in map(script_of, self.rightly_used)

    def shortest(self, mends: set[Mend]) -> set[Mend]:
        """Mends of whole words, with a mend of the letter in their place wherever no good word has that letter."""
        changes = {
            mend: {pair for pair in zip(mend.old, mend.new, strict=True) if len(set(pair)) > 1} for mend in mends
        }
        every_change = {pair for pairs in changes.values() for pair in pairs}
        meanings = Counter(old for old, _ in every_change)
        needed = self.rightly_used | {letter for mend in mends for letter in mend.new}
        result = set()
        for mend, pairs in changes.items():
            if all(old not in needed and meanings[old] == 1 for old, _ in pairs):
                result |= {Mend(Order.LETTER, old, new) for old, new in pairs}
            else:
                result.add(mend)
        return result
