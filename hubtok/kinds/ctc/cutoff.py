"""Choose the characters, or the spaced units, that get an id. Both speech kinds and the audit use this one cutoff."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from fractions import Fraction
from typing import NamedTuple

import regex
from fontTools.unicodedata import script, script_extension

from hubtok.corpus.survey import Survey
from hubtok.kinds.ctc.characters import Census
from hubtok.kinds.speech_recipe import SpeechOptions, SpeechRecipe

OTHER_PERCENT = 0.01  # with no `cutoff_percent`, the cutoff for all but the letters of a source's own scripts
_LEAST_SCRIPT_SHARE = 1 / 500  # of a source's letters; a script with less is taken for quoted names and strays

_LETTER_OR_MARK = regex.compile(r"[\p{L}\p{M}]")
_SHARED = {"Zyyy", "Zinh"}
_SPELLS_IN_ANY_SCRIPT = regex.compile(r"(?!\p{Variation_Selector})[\p{Lm}\p{Mn}]")  # such as the Uzbek ʻ
# Chinese, Japanese and Korean are each written in several scripts, of which one may be rare.
_WRITTEN_WITH = {"Hani": {"Bopo"}, "Hira": {"Kana", "Hani"}, "Kana": {"Hira", "Hani"}, "Hang": {"Hani"}}


class SourceCounts(NamedTuple):
    """What the cutoff needs to know of one training source."""

    language: str | None
    counts: Mapping[str, int]  # of spaced units, or of characters with a space after each row
    repeats: int  # how many times its weight makes it count


def source_counts(survey: Survey, options: SpeechOptions) -> list[SourceCounts]:
    """The counts of each training source of a survey."""
    found = []
    for source, repeats in zip(survey.sources, survey.repeats, strict=True):
        counts = Counter(Census.of([source], options.spaced).counts)
        if source.rows and not options.spaced:
            counts[" "] += 1
        found.append(SourceCounts(source.language, counts, repeats))
    return found


def _frequent(sources: Iterable[SourceCounts], percent: float) -> set[str]:
    """What is counted at or above the cutoff in some sources together."""
    counts = Counter[str]()
    for source in sources:
        counts.update({unit: count * source.repeats for unit, count in source.counts.items()})
    total = counts.total() - (" " in counts)  # the last row has no space after it
    least = Fraction(str(percent)) * total / 100  # exact: 0.01 is no binary fraction
    return {unit for unit, count in counts.items() if count >= least}


def _own_letters(counts: Mapping[str, int]) -> set[str]:
    """The letters and marks of the scripts that a text is written in."""
    letters = [char for char in counts if _LETTER_OR_MARK.match(char)]
    by_script = Counter[str]()
    for letter in letters:
        by_script[script(letter)] += counts[letter]
    least = _LEAST_SCRIPT_SHARE * by_script.total()
    written = {name for name, count in by_script.items() if count >= least}
    written = written.union(*(_WRITTEN_WITH.get(name, ()) for name in written)) - _SHARED
    return {
        letter
        for letter in letters
        if written & script_extension(letter) or (script(letter) in _SHARED and _SPELLS_IN_ANY_SCRIPT.match(letter))
    }


def choose_units(sources: list[SourceCounts], recipe: SpeechRecipe) -> set[str]:
    """What gets an id: whatever passes the cutoff, less `drop`, and with `keep`.

    A `cutoff_percent` applies to each language, mixed by weight. With none, each source keeps its own letters.
    """
    options = recipe.options
    chosen: set[str] = set()
    if options.cutoff_percent is not None:
        for language in {source.language for source in sources}:
            chosen |= _frequent((source for source in sources if source.language == language), options.cutoff_percent)
    elif options.spaced:
        chosen = chosen.union(*(source.counts for source in sources))
    else:
        for source in sources:
            chosen |= _own_letters(source.counts) | _frequent([source._replace(repeats=1)], OTHER_PERCENT)

    kept = options.units_in(options.keep)
    if recipe.clean.unicode != "none":  # the text has these as normalising spells them
        spelled = options.units_in(unicodedata.normalize(recipe.clean.unicode, options.keep))
        kept |= {unit for unit in spelled if any(unit in source.counts for source in sources)}
    return ((chosen | kept) - options.units_in(options.drop)) - {" "}


def cutoff_text(options: SpeechOptions, has_languages: bool) -> str:
    """Why characters were left out, as a card says it."""
    if options.cutoff_percent is None:
        return f"as under {OTHER_PERCENT:g}% and no letter of its scripts" + (", or on request" if options.drop else "")
    return f"with the cutoff at {options.cutoff_percent:g}%" + (" in each language" if has_languages else "")
