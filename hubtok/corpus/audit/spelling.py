"""What is odd in a word: mixed scripts, a second spelling, tags, mojibake, invisible characters and lone marks."""

import unicodedata
from collections import Counter
from collections.abc import Iterator
from functools import cache
from itertools import groupby

import regex
from fontTools import unicodedata as script_data

from hubtok.corpus.audit.findings import AuditFinding, Fix, Hit, Order, Problem

TAG = regex.compile(
    r"\x1b\[[0-9;]*[A-Za-z]"  # a colour code
    r"|</?\p{L}[\w:-]{0,30}(?: [\w-]{1,20}(?:=[^<>\n]{1,80})?){0,2} ?/?>"
    r"|\[\p{L}[\w/:-]{1,30}(?: [\w-]{1,20}){0,2}\]"
    r"|\{\{\p{L}[^{}\n]{1,40}\}\}"  # a wiki's template
    r"|(?<![\^_{}]|\\[a-z]+)\{\p{L}[\p{L}\p{M}_:-]{1,30}(?: [\w-]{1,20}){0,2}\}"  # but no argument in a formula
)
# Joiners, selectors and the tags of flags are part of the spelling of some scripts, and of emoji.
INVISIBLE = regex.compile(
    r"(?![\u200c\u200d\u180e\p{Variation_Selector}\U000e0020-\U000e007f\s\x1c-\x1f])"
    r"[\p{Default_Ignorable_Code_Point}\p{Cc}]"
)
_NEVER_JOINED = r"\s\p{Latin}\p{Cyrillic}\p{Greek}\p{Han}\p{P}\p{N}"
_IDLE_JOINER = regex.compile(rf"(?<![^{_NEVER_JOINED}])[\u200c\u200d]+(?![^{_NEVER_JOINED}])")
_LONE_MARK = regex.compile(r"(?<![\p{L}\p{M}\p{N}\p{S}\u200c\u200d\u05f3])(?!\p{Variation_Selector})\p{M}+")

_MAY_BE_MOJIBAKE = regex.compile(r"[\x80-\xff\u0102\u0420\u0421\u221a\u251c][^\x00-\x7f]")
_BEYOND_REPAIR = regex.compile("\ufffd|â€")  # the second is left of a quote or a dash that has lost its last byte
_WESTERN_ENCODINGS = ("sloppy-windows-1252", "latin-1")  # importing ftfy registers the first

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

_APOSTROPHES = "'’ʼ‘`´′"
_NEVER_APOSTROPHES = "`´′"
_PROPER_APOSTROPHES = "'’ʼ"
_ALPHABETIC = r"[\p{Latin}\p{Cyrillic}\p{Greek}]"  # elsewhere a quoted word takes its ending after the closing quote
_APOSTROPHE = regex.compile(
    rf"(?=[{_APOSTROPHES}])"  # or each mark of a run would look back over all the others
    rf"(?:(?<=({_ALPHABETIC}\p{{M}}*))(.)(?=({_ALPHABETIC}))|.)"
)

# Unicode's confusables also pair letters that one language tells apart, such as i and ı. No language tells these apart,
# but for those in `_HAS_BOTH_YEHS`; nor two letters that differ only in the shape of a mark below, as ș, ş and ṣ do.
_PAIRS = ("كک", "يی", "əǝ")
_BELOW = regex.compile(r"[\p{ccc=Below}\u0321\u0327]")  # the ogonek is no other mark's look-alike
_TATWEEL = "\u0640"  # which only stretches a word
_PREFERRED = {"ro": "șț", "tr": "ş", "az": "şə", "fa": "کی", "ur": "کی", "ar": "كي", "yo": "ṣẹọ"}
_HAS_BOTH_YEHS = frozenset("ښږټېۍ")  # letters of Pashto and Uyghur
# In text of any other script these come from quoted names, whose languages may each be spelled rightly.
_ODD_ONLY_IN = dict.fromkeys("كکيی", ("Arab",)) | dict.fromkeys("ʼ‘", ("Latn", "Cyrl", "Grek"))
_ROMANIAN = frozenset("ăţț")
_TURKISH = frozenset("ğı")

# Ligatures, full-width Latin and Arabic presentation forms.
_PRESENTATION_FORM = r"[\ufb00-\ufb06\uff21-\uff3a\uff41-\uff5a\ufb50-\ufbff\ufe80-\ufefc]"
_SINGLE = regex.compile(rf"{_TATWEEL}|{_PRESENTATION_FORM}")
_CLUSTER = regex.compile(r"\p{L}\p{M}{0,4}")
_INDIC_VOWELS = (
    range(0x904, 0x915),
    range(0x972, 0x973),
    range(0x985, 0x995),
    range(0xA05, 0xA15),
    range(0xA85, 0xA95),
)


def tag_hit(tag: str) -> Hit:
    """The hit for a match of `TAG`. A name, a phrase or a word of another script may be speech, and gets no fix."""
    if tag.startswith("\x1b"):
        return Hit(Problem.TAGS, (tag,), (Fix(Order.TAG, tag),))
    is_markup = tag.startswith("{{") or (tag.startswith("<") and ("=" in tag or "/" in tag))
    is_label = tag.isascii() and (tag.isupper() or " " not in tag) and not tag.istitle()
    if is_markup or is_label:
        return Hit(Problem.TAGS, (tag,), (Fix(Order.TAG, tag, " "),))
    return Hit(Problem.TAGS, (tag,), subject="perhaps speech")


def _mojibake_fixes(word: str, repaired: str) -> tuple[Fix, ...]:
    """A fix for each garbled character, if those repair the word. Otherwise, one for the whole word."""
    fixes = []
    result = word
    for char in dict.fromkeys(repaired):
        for encoding in _WESTERN_ENCODINGS:
            garbled = char.encode(errors="replace").decode(encoding)
            if len(garbled) > 1 and garbled in result:
                fixes.append(Fix(Order.MOJIBAKE, garbled, char))
                result = result.replace(garbled, char)
    if result == repaired:
        return tuple(fixes)
    return (Fix(Order.MOJIBAKE, word, repaired),)


def without_mojibake(word: str, hits: list[Hit]) -> str:
    """The word as it was before it was decoded wrongly. Adds what is found to `hits`."""
    if _MAY_BE_MOJIBAKE.search(word):
        import ftfy

        repaired = ftfy.fix_encoding(word, fix_c1_controls=False, restore_byte_a0=False, replace_lossy_sequences=False)
        if repaired != word:
            fixes = _mojibake_fixes(word, repaired)
            hits.append(Hit(Problem.MOJIBAKE, tuple(fix.old for fix in fixes), fixes))
            word = repaired
    if lost := _BEYOND_REPAIR.findall(word):
        hits.append(Hit(Problem.MOJIBAKE, tuple(lost), subject="beyond repair"))
    return word


def without_invisibles(word: str, allowed: str, hits: list[Hit]) -> str:
    """The word without invisible characters and lone marks. Adds those that are not `allowed` to `hits`."""
    for char in INVISIBLE.findall(word):
        if char not in allowed:
            hits.append(Hit(Problem.INVISIBLE, (char,), (Fix(Order.INVISIBLE, char),)))
            word = word.replace(char, "")
    for problem, order, pattern in (
        (Problem.INVISIBLE, Order.JOINER_PATTERN, _IDLE_JOINER),
        (Problem.LONE_MARKS, Order.MARK_PATTERN, _LONE_MARK),
    ):
        found = [char for char in "".join(pattern.findall(word)) if char not in allowed]
        if found:
            hits.append(Hit(problem, tuple(found), (Fix(order, pattern.pattern),)))
    return word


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
    from confusable_homoglyphs.confusables import confusables_data

    return [entry["c"].strip(_DIRECTION_MARK) for entry in confusables_data.get(text, [])]


def _below_and_above(cluster: str) -> tuple[str, str]:
    """A letter with the marks below it, and its other marks."""
    letter, *marks = list(unicodedata.normalize("NFD", cluster))
    above = "".join(mark for mark in marks if not _BELOW.match(mark))
    return unicodedata.normalize("NFC", letter + "".join(filter(_BELOW.match, marks))), above


@cache
def shape_of(letter: str) -> str | None:
    """What a small letter shares with its other spellings. None if it has none.

    >>> shape_of("ş") == shape_of("ṣ") != shape_of("ţ"), shape_of("ӊ") == shape_of("ң"), shape_of("é")
    (True, True, None)
    """
    if pair := next((pair for pair in _PAIRS if letter in pair), None):
        return pair
    script = script_of(letter[0])
    if letter.isascii() or script not in _ALPHABETS:
        return None
    forms = (unicodedata.normalize("NFD", form) for form in (letter, *confusables(letter)))
    return next((f"{script} {form[0]}" for form in forms if len(form) == 2 and _BELOW.match(form[1])), None)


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
            return Hit(Problem.MIXED_SCRIPTS, greek, (Fix(Order.WORD, word, latin),), GREEK_FOR_LATIN)
        is_formula = self.main_script != _GREEK and _GREEK_SYMBOL.search(word)
        meant = self._meant(word, scripts) if scripts.keys() <= _ALPHABETS and not is_formula else None
        if meant:
            strays = tuple(old for old, new in zip(word, meant, strict=True) if old != new)
            return Hit(Problem.MIXED_SCRIPTS, strays, (Fix(Order.WORD, word, meant),), "with twins")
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
        return [Hit(Problem.LOOK_ALIKES, (old,), (Fix(Order.LETTER, old, new),), old) for old, new in pairs]

    def hits(self, text: str) -> Iterator[Hit]:
        """What is odd in the scripts of each run of letters."""
        for word in _LETTERS.findall(text):
            scripts = Counter(filter(None, map(script_of, word)))
            if len(scripts) > 1:
                if hit := self._mixed(word, scripts):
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

    def shortest(self, fixes: set[Fix]) -> set[Fix]:
        """Fixes of whole words, with a fix of the letter in their place wherever no good word has that letter."""
        changes = {fix: {pair for pair in zip(fix.old, fix.new, strict=True) if len(set(pair)) > 1} for fix in fixes}
        every_change = {pair for pairs in changes.values() for pair in pairs}
        meanings = Counter(old for old, _ in every_change)
        needed = self.rightly_used | {letter for fix in fixes for letter in fix.new}
        result = set()
        for fix, pairs in changes.items():
            if all(old not in needed and meanings[old] == 1 for old, _ in pairs):
                result |= {Fix(Order.LETTER, old, new) for old, new in pairs}
            else:
                result.add(fix)
        return result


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
    return Hit(Problem.SPELLINGS, (old, new) if new else (old,), (Fix(Order.LETTER, old, new),), subject)


class SpellingCheck:
    """Notes the spellings in one language's text, and says which of them are the odd ones."""

    def __init__(self, language: str | None, strips_punctuation: bool) -> None:
        self._language = language
        self._strips_punctuation = strips_punctuation
        self._quotes: set[str] = set()  # apostrophes that are also used outside words

    def hits(self, word: str) -> Iterator[Hit]:
        """Each spelling in a word that has a rival. The fix of an apostrophe holds only its context so far."""
        for found in _APOSTROPHE.finditer(word):
            before, mark, after = found.groups()
            if mark is None:
                self._quotes.add(found[0])
                continue
            context = mark + after if mark == "’" else before + mark + after  # a closing quote starts no word
            yield Hit(Problem.SPELLINGS, (mark,), (Fix(Order.LETTER, context),), mark)
        if word.isascii():
            return
        for cluster in _CLUSTER.findall(word):
            letter = cluster[0] if shape_of(cluster[0].lower()) in _PAIRS else _below_and_above(cluster)[0]
            if shape_of(letter.lower()):
                yield Hit(
                    Problem.SPELLINGS, (letter if script_of(letter[0]) == "Arab" else cluster,), subject=letter.lower()
                )
        for letter in _SINGLE.findall(word):
            plain = "" if letter == _TATWEEL else unicodedata.normalize("NFKC", letter)
            yield _respelling(letter, plain, "presentation forms" if plain else "tatweel")
        for sequence in _built_vowel_pattern().findall(word):
            yield _respelling(sequence, _built_vowels()[sequence], "built vowels")
        if not unicodedata.is_normalized("NFC", word):
            for cluster in _CLUSTER.findall(word):
                composed = unicodedata.normalize("NFC", cluster)
                if composed != cluster:
                    yield _respelling(cluster, composed, "not in NFC")

    def _odd_apostrophe(self, finding: AuditFinding, rows: Counter[str]) -> bool:
        """Whether another apostrophe is the usual one. If so, the finding gets its fixes."""
        mark = finding.subject
        usual = max(_PROPER_APOSTROPHES, key=lambda other: rows[other])
        if mark == usual or not (rows[usual] or mark in _NEVER_APOSTROPHES):
            return False
        quotes_are_stripped = self._strips_punctuation and {mark, usual} <= set("'’‘")
        contexts = {fix.old for fix in finding.fixes} if mark in self._quotes and not quotes_are_stripped else {mark}
        finding.fixes = {Fix(Order.LETTER, context, context.replace(mark, usual)) for context in contexts}
        finding.characters[usual] = 0
        return True

    def _odd_letter(self, finding: AuditFinding, rows: Counter[str], seen: set[str]) -> bool:
        """Whether a look-alike of its letter is the right one. If so, the finding gets its fixes."""
        letter = finding.subject
        language = self._language
        if language is None and seen & _ROMANIAN:
            language = "ro"
        preferred = _PREFERRED.get(language or "", "")
        alike = [other for other in rows if len(other) <= 2 and shape_of(other) == shape_of(letter)]
        other = max(alike, key=lambda other: (other in preferred, rows[other], other))
        if other == letter or (letter in "يی" and seen & _HAS_BOTH_YEHS):
            return False
        has_both_languages = letter in "şș" and seen & _ROMANIAN and seen & _TURKISH
        if not has_both_languages:
            for old in finding.characters:
                new = (other.upper() if old.isupper() else other) + _below_and_above(old)[1]
                finding.fixes.add(Fix(Order.LETTER, old, unicodedata.normalize("NFC", new)))
        finding.characters[other] = 0
        return True

    def judged(self, findings: list[AuditFinding], seen: set[str], main_script: str | None) -> Iterator[AuditFinding]:
        """The findings that are of an odd spelling, given the text's characters and its commonest script."""
        rows = Counter({finding.subject: finding.count for finding in findings})
        seen = {char.lower() for char in seen}
        for finding in findings:
            if finding.subject in _ODD_ONLY_IN and main_script not in _ODD_ONLY_IN[finding.subject]:
                continue
            if finding.subject in _APOSTROPHES:
                is_odd = self._odd_apostrophe(finding, rows)
            elif len(finding.subject) <= 2 and shape_of(finding.subject):
                is_odd = self._odd_letter(finding, rows, seen)
            else:
                is_odd = any(seen.issuperset(fix.new.lower()) for fix in finding.fixes)
            if is_odd:
                yield finding
