r"""Which punctuation `punctuation: strip` turns into a space: all but the marks that are part of a word's spelling.

The rules for every language come from Unicode's word-break classes (UAX #29). Those classes also join words at a full
stop or a colon, as in `end.Next`; here a mark that ends sentences or clauses still splits, unless the language says
otherwise. Each rule is a regular expression that ends just after the mark that it keeps.
"""

import regex

# What format 1 folders were built with. They keep it.
FIRST_PATTERN = r"(?!(?<=[\p{L}\p{M}\p{N}])['’](?=[\p{L}\p{M}\p{N}]))\p{P}"

_LETTER = r"[\p{WB=ALetter}\p{WB=Hebrew_Letter}]"  # of a script that is written with spaces
_AFTER_LETTER = rf"{_LETTER}\p{{M}}*"
_WORD_CHARACTER = r"[\p{L}\p{M}\p{N}]"

_IN_ANY_LANGUAGE = (
    rf"{_WORD_CHARACTER}['’](?={_WORD_CHARACTER})",  # it's
    # Marks that Unicode classes as inside a word: Uzbek o‘g‘il, Catalan il·lusió, Hebrew דו״ח.
    rf"{_AFTER_LETTER}(?![\p{{Term}}︓])[\p{{WB=MidLetter}}\p{{WB=MidNumLet}}](?={_LETTER})",
    # Marks that it classes as letters: the Hebrew geresh in צ׳יפס, and Armenian's, which stand on a word's vowel.
    rf"{_AFTER_LETTER}{_LETTER}",
    r"""\p{WB=Hebrew_Letter}\p{M}*(?:'|"(?=\p{WB=Hebrew_Letter}))""",  # the same two marks, typed in ASCII
    # The classes leave out scripts that need a dictionary. These marks part Tibetan and Mongolian syllables.
    r"[\p{L}\p{M}][\u0f0b\u0f0c\u1807\u180a\U00011a41\U00011a9a](?=\p{L})",
    r"[\u104c-\u104f]",  # four Burmese signs that are whole words
)

_APOSTROPHE = "['’‘]"
_COLON_BEFORE_AN_ENDING = rf"{_WORD_CHARACTER}:(?=\p{{L}})"  # EU:n, 5:e
_APOSTROPHE_AS_A_LETTER = rf"[\p{{L}}\p{{M}}]{_APOSTROPHE}|{_APOSTROPHE}(?=\p{{L}})"  # so it may start or end a word
_BY_LANGUAGE = {
    "uz": rf"[OoGg]{_APOSTROPHE}",  # tog‘
    "ca": r"[Ll][.•](?=[Ll])",  # l·l, as it is often typed
    **dict.fromkeys(("fi", "sv", "se"), _COLON_BEFORE_AN_ENDING),
    **dict.fromkeys(("haw", "sm", "to", "ty", "rar"), _APOSTROPHE_AS_A_LETTER),  # Polynesian
    **dict.fromkeys(("cak", "kek", "mam", "quc", "tzh", "tzo", "yua"), _APOSTROPHE_AS_A_LETTER),  # Mayan
    **dict.fromkeys(("gn", "ha", "mt", "nv", "om", "so"), _APOSTROPHE_AS_A_LETTER),
}


def punctuation_pattern(language: str | None, keep: str) -> str:
    """A pattern that matches each mark to strip from text in `language`. The marks in `keep` always stay."""
    kept = list(_IN_ANY_LANGUAGE)
    if language in _BY_LANGUAGE:
        kept.append(_BY_LANGUAGE[language])
    if keep:
        kept.append(f"[{regex.escape(keep)}]")
    return rf"\p{{P}}(?<!{'|'.join(kept)})"


def punctuation_marks(characters: str) -> str:
    """The distinct punctuation marks among some characters, in code point order."""
    return "".join(sorted(set(regex.findall(r"\p{P}", characters))))
