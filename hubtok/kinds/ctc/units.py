"""Count and measure the units of a CTC vocabulary: characters and tags, or what lies between spaces."""

import re
from collections import Counter
from dataclasses import dataclass

import regex

from hubtok.cleaning.tags import tag_pattern
from hubtok.corpus.survey import Survey
from hubtok.counting import PieceCounter
from hubtok.kinds.ctc.characters import Unknowns, unknowns_in
from hubtok.kinds.ctc.layout import EVERY_LANGUAGE
from hubtok.kinds.ctc.recipe import CtcOptions
from hubtok.languages import language_of
from hubtok.native import Ragged

_STAND_IN = "\U0010fffe"  # a noncharacter, which takes a tag's place while characters are counted
_MISSING_STAND_IN = "\U0010ffff"  # likewise, for a tag that has no id

# The symbols of CMUdict and TIMIT, with Kaldi's silences and marks of position.
_ARPABET = regex.compile(
    r"(?i)(?:A[AEHOWXY]|AXR|E[HLMNRY]|ENG|I[HXY]|O[WY]|U[HWX]|[CDHJSTZ]H|[DN]X|HV|NG|[BDGKPT]CL|[BDFGKLMNPQRSTVWYZ]"
    r"|SIL|SPN?|PAU|EPI|H#)[012]?(?:_[BEIS])?"
)
_LETTER = regex.compile(r"[\p{Lu}\p{Ll}\p{Lo}]")
_PHONETIC_LETTER = regex.compile(r"[\p{Latin}βθχ]")
_IPA_LETTER = regex.compile(r"[\p{Block=IPA_Extensions}ːˈˌ]")
_SNIFFED_WORDS = 5000


@dataclass(frozen=True)
class CountUnits:
    """Counts what lies between spaces."""

    def __call__(self, rows: Ragged, counter: PieceCounter) -> None:
        counter.add(Ragged.of(b" ".join(rows.strings()).split()))


def in_language(survey: Survey, language: str) -> Survey:
    """The survey of the sources that one vocabulary is for."""
    if language == EVERY_LANGUAGE:
        return survey
    tag = language_of(language).tag
    training = [source for source in survey.sources if source.language == tag]
    heldout = [source for source in survey.heldout_sources if source.language == tag]
    return Survey(training, heldout, survey.sample_name)


def split_units(row: str, options: CtcOptions) -> list[str]:
    """A row's units. Among characters, the space is one.

    >>> split_units("a [noise]", CtcOptions(tags=["[noise]"]))
    ['a', ' ', '[noise]']
    """
    if options.spaced:
        return row.split()
    if not options.tags:
        return list(row)
    return re.findall(f"(?s){tag_pattern(options.tags)}|.", row)


def unknown_units(rows: list[str], known: set[str], options: CtcOptions) -> Unknowns:
    """Count the units of the rows, and those that are not `known`. A tag is one unit."""
    if options.spaced:
        counts = Counter(unit for row in rows for unit in row.split())
        unknown = {unit: count for unit, count in sorted(counts.items()) if unit not in known}
        touched_rows = sum(not unknown.keys().isdisjoint(row.split()) for row in rows)
        return Unknowns(unknown, counts.total(), sum(unknown.values()), counts.total(), touched_rows, len(rows))
    if options.tags:
        tags = regex.compile(tag_pattern(options.tags))
        rows = [tags.sub(lambda tag: _STAND_IN if tag[0] in known else _MISSING_STAND_IN, row) for row in rows]
        return unknowns_in(rows, known | {_STAND_IN})
    return unknowns_in(rows, known)


def looks_like_phonemes(rows: list[str]) -> bool:
    """Whether the text's words are ARPAbet's symbols, or nearly all of one or two letters, as in spaced IPA.

    >>> looks_like_phonemes(["HH AH0 L OW1 W ER1 L D"]), looks_like_phonemes(["OH I AM SO UP TO IT"])
    (True, False)
    """
    words = [word for word in " ".join(rows[:_SNIFFED_WORDS]).split()[:_SNIFFED_WORDS] if _LETTER.search(word)]
    symbols = [word for word in words if _ARPABET.fullmatch(word)]
    if len(symbols) >= 0.9 * len(words) and len({word for word in symbols if len(word) > 1}) >= 3:
        return True

    text = "".join(words)
    fewest_words = 8 if _IPA_LETTER.search(text) else 100
    if len(words) < fewest_words or all(len(word) == 1 for word in words):
        return False
    lengths = Counter(len(_LETTER.findall(word)) for word in words)
    is_short = lengths[1] >= 0.5 * len(words) and lengths[1] + lengths[2] >= 0.9 * len(words)
    return is_short and len(_PHONETIC_LETTER.findall(text)) >= 0.9 * len(_LETTER.findall(text))
