"""What a person should know of a CTC vocabulary before training with it. Each warning names the key that fixes it."""

import unicodedata
from collections.abc import Iterator

from hubtok.corpus.survey import Survey
from hubtok.display import percent_text, shortened, token_text
from hubtok.errors import listing, plural
from hubtok.kinds.ctc.layout import Processor
from hubtok.kinds.ctc.recipe import CtcOptions
from hubtok.kinds.speech_recipe import SpeechOptions
from hubtok.records import Measurements

_FAR_WORSE = 3  # times the whole text's share of unknown characters
_NOTABLE_PERCENT = 1


def dropped_letters(dropped: dict[str, int], options: SpeechOptions) -> Iterator[str]:
    """Warn of letters that a `cutoff_percent` drops."""
    letters = [char for char in dropped if unicodedata.category(char)[0] in "LM" and char not in options.drop]
    if letters and options.cutoff_percent is not None:
        named = listing((f"{token_text(char)} ({dropped[char]:,})" for char in letters), 10)
        keep = f'`options.keep: "{"".join(sorted(letters))}"`' if len(letters) <= 20 else "`options.keep`"
        yield (
            f"The cutoff drops {plural(len(letters), 'letter')}, which a model could then never write: {named}. "
            f"To keep them, set {keep}, or remove `options.cutoff_percent`."
        )


def dropped_units(dropped: dict[str, int], options: CtcOptions) -> Iterator[str]:
    """Warn of spaced units that the cutoff drops."""
    units = [unit for unit in dropped if unit not in options.units_in(options.drop)]
    if units:
        named = listing((f"{shortened(token_text(unit), 20)} ({dropped[unit]:,})" for unit in units), 10)
        yield (
            f"The cutoff drops {plural(len(units), 'unit')}, which a model could then never write: {named}. "
            "To keep them, list them in `options.keep`, or remove `options.cutoff_percent`."
        )


def unsteady_tokens(processor: Processor) -> Iterator[str]:
    """Warn if a special token or a tag has other ids in other languages."""
    tokens = processor.unsteady_tokens()
    if tokens:
        yield (
            f"The ids of {listing(map(token_text, tokens))} differ between languages, and `set_target_lang` may keep "
            "the old ones. Choose the language with `from_pretrained(repo, target_lang=...)`."
        )


def other_case(base: list[str], appended: list[str], base_name: str) -> Iterator[str]:
    """Warn if the base is in one letter case, and a `clean.case` makes the text add its letters again in the other."""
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


def idle_weights(survey: Survey, options: CtcOptions) -> Iterator[str]:
    """Warn if the sources have weights, and no two of them share a cutoff."""
    languages = [source.language for source in survey.sources]
    if survey.weights and (options.cutoff_percent is None or len(set(languages)) == len(languages)):
        yield "`weight` changes nothing here, since the cutoff applies to each source by itself. Remove it."


def badly_served_sources(measurements: Measurements) -> Iterator[str]:
    """Warn of each source that has far more unknown characters than the whole text."""
    whole = measurements["unknown_percent"]
    for label, figures in measurements.get("sources", {}).items():
        unknown = figures["unknown_percent"]
        if unknown >= max(_FAR_WORSE * whole, _NOTABLE_PERCENT):
            yield (
                f"{percent_text(unknown)} of the characters of {label} are unknown, against {percent_text(whole)} of "
                "the whole. If it is in another language, give each source its `language`: `options.cutoff_percent` "
                "and the checks then apply to each."
            )
