"""Numbers in words, for `clean.numbers`. One that may have been said in another way keeps its digits."""

import unicodedata
from collections.abc import Callable
from functools import cache, lru_cache, partial
from typing import Any

import regex

from hubtok.errors import InputError
from hubtok.installed import install
from hubtok.languages import language_of

NUMBER = r"[\p{Nd}\p{No}\u2160-\u2188]"  # a digit, a fraction or a Roman numeral

# indic-numtowords has these, and unicode-rbnf the others, by CLDR's rules.
_INDIC = "as bn brx doi gu hi kn kok ks mai ml mni mr or pa sa sat ta te ur".split()  # noqa: SIM905
_ALIASES = {"nb": "no", "tl": "fil"}
_CORRECTIONS = {"mr": {"\u093c": ""}, "ro": {"ş": "ș", "ţ": "ț"}}  # of the libraries' spelling
# The forms of a cardinal between which a number's digits do not choose. Cases other than the nominative are not tried.
_FORM = regex.compile("spellout-cardinal(?:-(?:masculine|feminine|neuter|reale|alternate2|native|sinokorean))?")
_YEARS = range(1000, 2100)
_DAYS = range(1, 32)
_MOST_DIGITS = 9

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_BEFORE = rf"(?<![^\s\p{{Ps}}\p{{Pi}}\"，、。{_UNSPACED}])"
_AFTER = rf"(?=[\p{{Pe}}\p{{Pf}}\"]*(?:[,;:!?،؟।]?(?:\s|$)|\.\s*$)|[，、。！？{_UNSPACED}])"  # so not `3. Mai`
_BESIDE = r"[\p{N}\p{Sc}\p{Sm}\p{Pd}%‰٪％°#№§/]"  # what makes it a sum of money, a range or a part of a longer number
_CURRENCY = r"\b(?:Rs|Rp|RM|kr|USD|EUR|GBP|INR|CHF|रु)\.?"


def spelling_language(codes: list[str]) -> str:
    """The libraries' name for the language of a text, which `codes` name. Raises `InputError` if they have none."""
    if len({language_of(code).base for code in codes}) != 1:
        raise InputError("`clean.numbers: spell` needs the text's language. Give each source its `language`.")
    from langcodes import Language, tag_is_valid

    base = language_of(codes[0]).base
    base = _ALIASES.get(base, base)
    full = Language.get(codes[0]).maximize() if tag_is_valid(codes[0]) else Language.make()
    known = spelled_languages()
    for name in (f"{base}_{full.territory}", f"{base}_{full.script}", base):
        if name in known:
            return name
    raise InputError(f"hubtok cannot spell numbers in {codes[0]}. Set `clean.numbers: skip`, to leave such rows out.")


@cache
def spelled_languages() -> frozenset[str]:
    try:
        import indic_numtowords  # noqa: F401
        from babel.localedata import exists
        from unicode_rbnf import RbnfEngine
    except ImportError:
        raise InputError(
            f"Spelling numbers needs the extra: {install('numbers')}\nWhere hubtok has no dependencies: "
            "pip install babel indic-numtowords unicode-rbnf"
        ) from None
    return frozenset(filter(exists, [*RbnfEngine.get_supported_languages(), *_INDIC]))


def _by_cldr(engine: Any, number: int) -> str:
    forms = engine.format_number(number).text_by_ruleset
    words = {text for name, text in forms.items() if _FORM.fullmatch(name)} or {forms.get("spellout-numbering", "")}
    return str(words.pop()) if len(words) == 1 else ""


@cache
def _cardinals(language: str) -> Callable[[int], str]:
    spelled_languages()
    from indic_numtowords import num2words
    from unicode_rbnf import RbnfEngine

    return (
        partial(num2words, lang=language)
        if language in _INDIC
        else partial(_by_cldr, RbnfEngine.for_language(language))
    )


@lru_cache(maxsize=1 << 16)
def _words(number: int, language: str) -> str:
    """A cardinal. It is empty if it has several forms, as with genders, or the library fails."""
    try:
        words = _cardinals(language)(number)
    except (LookupError, ArithmeticError):
        return ""
    words = regex.sub(r"[,\u200b]", "", words).translate(str.maketrans(_CORRECTIONS.get(language, {})))
    return unicodedata.normalize("NFC", " ".join(words.split()))


@cache
def _patterns(language: str) -> tuple["regex.Pattern[str]", "regex.Pattern[str]"]:
    """What matches a whole number that stands by itself, and what matches at one that stands beside a month."""
    spelled_languages()
    from babel import Locale
    from babel.numbers import get_group_symbol

    locale = Locale.parse(language)
    group = get_group_symbol(locale)
    group = r"[ \xa0\u202f]" if group.isspace() else regex.escape(group)
    digits = rf"\d{{1,3}}(?:{group}\d{{2,3}})*{group}\d{{3}}|\d{{1,4}}"  # more with no groups may be a code
    number = rf"{_BEFORE}(?<!(?:{_BESIDE}|{_CURRENCY})\s?)(?>{digits}){_AFTER}(?!\s?{_BESIDE})"
    names = (
        name for use in locale.months.values() for width in ("wide", "abbreviated") for name in use[width].values()
    )
    months = {regex.escape(name.rstrip(".")) + (r"\b" if len(name) < 5 else "") for name in names}
    month = "|".join(sorted(name for name in months if not regex.search(r"\d", name))) or "(?!)"
    date = rf"(?i)(?<=\b(?:{month})\S*\s+(?:\w{{1,3}}\s)?)|\d+\s+(?:\w{{1,3}}\s)?(?:{month})"
    return regex.compile(number), regex.compile(date)


def _scripts(text: str) -> set[str]:
    """The first word of each letter's name, such as LATIN."""
    letters = (char for char in set(text) if unicodedata.category(char) in ("Lu", "Ll", "Lo"))
    return {unicodedata.name(letter, "").partition(" ")[0] for letter in letters}


def spell_numbers(text: str, language: str) -> str:
    """Write in words each whole number of a text that can be said in only one way, as `clean.numbers: spell` does.

    A year, a date, an ordinal, a decimal, a sum of money and a number whose gender is open keep their digits.

    Args:
        text: A row of a transcript.
        language: As the card gives it, such as `mr` or `pt_PT`.
    """
    number, date = _patterns(language)

    def said(found: "regex.Match[str]") -> str:
        digits = regex.sub(r"\D", "", found[0])
        value = int(digits[:_MOST_DIGITS])
        is_code = len(str(value)) < len(digits)  # it starts with a zero, or is too long
        if is_code or (value in _YEARS and digits == found[0]) or (value in _DAYS and date.match(text, found.start())):
            return str(found[0])
        words = _words(value, language)
        own = _scripts(words)
        if len(own) != 1 or not own <= (scripts() or own):  # the library's script is not the text's
            return str(found[0])
        return words.upper() if is_upper() else words

    scripts, is_upper = cache(partial(_scripts, text)), cache(text.isupper)
    return str(number.sub(said, text))
