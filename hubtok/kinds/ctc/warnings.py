"""What a person should know of a CTC vocabulary before training with it. Each warning names the key that mends it."""

import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator

import regex

from hubtok.corpus.inspection import COLOUR_CODE
from hubtok.corpus.survey import Survey
from hubtok.display import character_name, percent_text, shortened, token_text
from hubtok.errors import listing, plural
from hubtok.kinds.ctc.characters import Census
from hubtok.kinds.ctc.layout import Processor
from hubtok.kinds.ctc.recipe import CtcOptions
from hubtok.kinds.ctc.units import looks_like_phonemes
from hubtok.kinds.speech_recipe import SpeechOptions
from hubtok.records import Measurements

_TAG_PATTERNS = {"<": "'<[^<>]*>'", "[": r"'\[[^\[\]]*\]'", "{": r"'\{[^{}]*\}'"}
# What Unicode says is drawn as nothing, less the joiners and selectors that are part of some scripts' spelling.
_INVISIBLE = regex.compile(r"(?![\u200c\u200d\u180e\p{Variation_Selector}])\p{Default_Ignorable_Code_Point}")
_FAR_WORSE = 3  # times the whole text's share of unknown characters
_NOTABLE_PERCENT = 1
_MOST_PHONEMES = 1000


def dropped_letters(dropped: dict[str, int], options: SpeechOptions) -> Iterator[str]:
    """Warn of letters that the cutoff drops."""
    letters = [char for char in dropped if unicodedata.category(char)[0] in "LM" and char not in options.drop]
    if letters:
        named = listing((f"{token_text(char)} ({dropped[char]:,})" for char in letters), 10)
        keep = f'`options.keep: "{"".join(sorted(letters))}"`' if len(letters) <= 20 else "`options.keep`"
        yield (
            f"The cutoff drops {plural(len(letters), 'letter')}, which a model could then never write: {named}. "
            f"To keep them, set {keep}, or lower `options.cutoff_percent`."
        )


def dropped_units(dropped: dict[str, int], options: CtcOptions) -> Iterator[str]:
    """Warn of spaced units that the cutoff drops."""
    units = [unit for unit in dropped if unit not in options.units_in(options.drop)]
    if units:
        named = listing((f"{shortened(token_text(unit), 20)} ({dropped[unit]:,})" for unit in units), 10)
        yield (
            f"The cutoff drops {plural(len(units), 'unit')}, which a model could then never write: {named}. "
            "To keep them, list them in `options.keep`, or lower `options.cutoff_percent`."
        )


def words_as_units(census: Census) -> Iterator[str]:
    """Warn if there are more spaced units than any set of phonemes has."""
    if len(census.counts) > _MOST_PHONEMES:
        yield (
            f"The text has {len(census.counts):,} different units between its spaces, so they may be words. "
            "For a vocabulary of letters, remove `options.units`."
        )


def phonemes_as_letters(survey: Survey) -> Iterator[str]:
    """Warn of text that looks like spaced phonemes, in the whole or in any one source."""
    samples = {"The text": survey.sample} | {label: part.sample for label, part in survey.by_label().items()}
    for name, sample in samples.items():
        if looks_like_phonemes(sample.rows):
            yield (
                f"{name} looks like phonemes with spaces between them, and this vocabulary cuts them into letters. "
                "To make each phoneme one token, set `options.units: spaced`."
            )
            return


def unsteady_tokens(processor: Processor) -> Iterator[str]:
    """Warn if a special token or a tag has other ids in other languages."""
    tokens = processor.unsteady_tokens()
    if tokens:
        yield (
            f"The ids of {listing(map(token_text, tokens))} differ between languages, and `set_target_lang` may keep "
            "the old ones. Choose the language with `from_pretrained(repo, target_lang=...)`."
        )


def markup(census: Census, before_cleaning: Counter[str], declared: Collection[str] = ()) -> Iterator[str]:
    """Warn of tags and of a terminal's colour codes, whether or not cleaning has since disguised them."""
    colour_codes = {code: count for code, count in before_cleaning.items() if code.startswith("\x1b")}
    tags = census.tags | {tag: count for tag, count in before_cleaning.most_common() if tag not in colour_codes}
    tags = {tag: count for tag, count in tags.items() if tag not in declared}
    if tags:
        named = listing((f"{tag} ({count:,})" for tag, count in tags.items()), 6)
        patterns = ", ".join(dict.fromkeys(_TAG_PATTERNS[tag[0]] for tag in tags))
        yield (
            f"The text holds tags: {named}. "
            "Their characters are counted as speech, and a special token's name encodes as that token. "
            "To make each one token, list them in `options.tags`. "
            f"To take them out, set `clean.remove: [{patterns}]`."
        )
    if colour_codes:
        yield (
            f"The text holds {plural(sum(colour_codes.values()), 'terminal colour code')}, whose characters are "
            f"counted as speech. To take them out, set `clean.remove: ['{COLOUR_CODE}']`."
        )


def _escaped(char: str) -> str:
    return f"\\u{ord(char):04x}" if ord(char) <= 0xFFFF else f"\\U{ord(char):08x}"


def invisible_characters(census: Census, options: SpeechOptions) -> Iterator[str]:
    """Warn of soft hyphens, zero-width spaces, direction marks and the like."""
    invisible = [char for char in census.counts if _INVISIBLE.match(char) and char not in options.keep]
    if invisible:
        named = listing((f"{character_name(char)} ({census.counts[char]:,})" for char in invisible), 6)
        yield (
            f"The text holds invisible characters, which no model can hear: {named}. "
            f"To take them out, set `clean.remove: ['[{''.join(map(_escaped, sorted(invisible)))}]']`."
        )


def other_case(base: list[str], appended: list[str], base_name: str) -> Iterator[str]:
    """Warn if the base is in one letter case, and the text would add its letters again in the other."""
    letters = "".join(token for token in base if len(token) == 1)
    if not (letters.isupper() or letters.islower()):
        return
    twins = [char for char in appended if char.swapcase() != char and char.swapcase() in base]
    if twins:
        case = "upper" if letters.isupper() else "lower"
        yield (
            f"The letters of {base_name} are all {case} case, and the text adds {len(twins):,} of them again in the "
            f"other case, which its model has never written. Set `clean.case: {case}`."
        )


def idle_weights(survey: Survey) -> Iterator[str]:
    """Warn if the sources have weights, and no two of them share a cutoff."""
    languages = [source.language for source in survey.sources]
    if survey.weights and len(set(languages)) == len(languages):
        yield "`weight` changes nothing here, since the cutoff applies to each language by itself. Remove it."


def badly_served_sources(measurements: Measurements) -> Iterator[str]:
    """Warn of each source that has far more unknown characters than the whole text."""
    whole = measurements["unknown_percent"]
    for label, figures in measurements.get("sources", {}).items():
        unknown = figures["unknown_percent"]
        if unknown >= max(_FAR_WORSE * whole, _NOTABLE_PERCENT):
            yield (
                f"{percent_text(unknown)} of the characters of {label} are unknown, against {percent_text(whole)} of "
                "the whole. If it is in another language, give each source its `language`: the cutoff and the checks "
                "then apply to each."
            )
