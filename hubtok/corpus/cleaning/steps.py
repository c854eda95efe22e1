"""The steps of cleaning: normal forms, punctuation and tags. Each is a function, with its code for a card."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import groupby
from typing import Literal, NamedTuple

import regex

from hubtok.display import python_literal
from hubtok.errors import InputError

Form = Literal["NFC", "NFKC"]

MOST_MARKS = 50_000  # in a row, for `unicodedata`
MOST_MARKS_FOR_TOKENIZERS = 4_000_000

# The characters that have a combining class, and those that decompose into such.
_MARK = r"\P{ccc=0}\u0f73\u0f75\u0f81\uff9e\uff9f"
_STRIDE = 128  # characters
_TWO_MARKS = regex.compile(f"[{_MARK}]{{2}}")
_LONG_RUN = regex.compile(f"[{_MARK}]{{{2 * _STRIDE},}}")

# A character that no normal form joins to the one before, or moves. The ranges decompose into Hangul letters that join.
FRESH_START = regex.compile(rf"[^{_MARK}\p{{NFC_QC=M}}\u3131-\u318e\uffa0-\uffdc]")
_PIECE_CHARACTERS = 1 << 17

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

# What is read out: some signs, the marks inside a number, and a minus or a point before one.
SPOKEN = r"[%‰٪％&＆@＠#＃§]|\p{Nd}[.,:/'’٫٬．：\p{Pd}](?=\p{Nd})|(?<!\S)[-.](?=\p{Nd})"

_APOSTROPHE = "['’‘]"
_COLON_BEFORE_AN_ENDING = rf"{_WORD_CHARACTER}:(?=\p{{L}})"  # EU:n, 5:e
_APOSTROPHE_AS_A_LETTER = rf"[\p{{L}}\p{{M}}]{_APOSTROPHE}|{_APOSTROPHE}(?=\p{{L}})"  # so it may start or end a word
_BY_LANGUAGE = {
    "uz": rf"[OoGg]{_APOSTROPHE}",  # tog‘
    **dict.fromkeys(("af", "nl"), rf"(?<!\S){_APOSTROPHE}(?=[kmnstKMNST](?![\p{{L}}\p{{M}}]))"),  # 'n, 's morgens
    "ca": r"[Ll][.•](?=[Ll])",  # l·l, as it is often typed
    **dict.fromkeys(("fi", "sv", "se"), _COLON_BEFORE_AN_ENDING),
    **dict.fromkeys(("haw", "sm", "to", "ty", "rar"), _APOSTROPHE_AS_A_LETTER),  # Polynesian
    **dict.fromkeys(("cak", "kek", "mam", "quc", "tzh", "tzo", "yua"), _APOSTROPHE_AS_A_LETTER),  # Mayan
    **dict.fromkeys(("gn", "ha", "mt", "nv", "om", "so"), _APOSTROPHE_AS_A_LETTER),
}

MOST_TAGS = 1024
_FIRST_STAND_IN = 0xD800
_STAND_IN = re.compile(r"[\ud800-\udbff]")
_NOT_STAND_INS = r"[^\ud800-\udbff]+"
_NOT_STAND_INS_PATTERN = regex.compile(_NOT_STAND_INS)

BRACKETS = {"<": ">", "[": "]", "{": "}", "(": ")", "（": "）"}
ROUND = "(（"
EVENT = regex.compile(
    r"(?i).(?:%\w+|\.{1,3}|(?:applause|breath|cough|crosstalk|hesitation|inaudible|laugh|music|noise|pause|sigh|silence"
    r"|unclear|unintelligible)(?:s|es|ed|ing|ter)?(?:[ :=]?[\d.,]+s?)?)."
)


class CleaningStep(NamedTuple):
    apply: Callable[[str], str]
    code: str  # an expression of `text` that does the same
    needs: str = ""  # a class of characters, if the step changes only text that holds one of them
    in_arrow: str = ""  # a function of Arrow's that does the same to all but a few characters


def replacing(old: str, new: str) -> CleaningStep:
    code = f"text.replace({python_literal(old)}, {python_literal(new)})"
    return CleaningStep(lambda text: text.replace(old, new), code, needs=regex.escape(max(old)))


def substituting(pattern: str, new: str) -> CleaningStep:
    """The step that replaces the matches of a regular expression."""
    code = f"regex.sub({python_literal(pattern)}, {python_literal(new)}, text)"
    return CleaningStep(partial(regex.compile(pattern).sub, new), code)


def _too_many_marks(form: Form, mark: str, limit: int) -> InputError:
    return InputError(
        f"The text has over {limit:,} combining marks in a row, such as U+{ord(mark):04X}, which is the limit for "
        rf"`clean.unicode: {form}`. Fix that row (the pattern \p{{M}}{{1000}} finds it), or set `clean.unicode: none`."
    )


def _in_order(marks: str, form: Form) -> str:
    """A run of marks decomposed and in canonical order, which leaves `unicodedata` nothing to sort."""
    if len(marks) > MOST_MARKS:
        raise _too_many_marks(form, marks[0], MOST_MARKS)
    decomposing: Literal["NFD", "NFKD"] = "NFKD" if form == "NFKC" else "NFD"
    decomposed = "".join(unicodedata.normalize(decomposing, mark) for mark in marks)
    ordered: list[str] = []
    for _, run in groupby(decomposed, key=lambda char: unicodedata.combining(char) == 0):
        ordered += sorted(run, key=unicodedata.combining)
    return "".join(ordered)


def normalised(form: Form, text: str) -> str:
    """What `unicodedata.normalize` gives. Raises `InputError` at over `MOST_MARKS` marks in a row."""
    # Of every so many characters, two that follow each other lie in any long run.
    if len(text) >= 2 * _STRIDE and _TWO_MARKS.search(text[::_STRIDE]):
        text = _LONG_RUN.sub(lambda run: _in_order(run[0], form), text)
    return unicodedata.normalize(form, text)


def normalised_in_pieces(normalise: Callable[[str], str], form: Form, text: str) -> str:
    """What a normalizer of `tokenizers` gives, taking a long row a piece at a time.

    Raises `InputError` if there is no place to split among `MOST_MARKS_FOR_TOKENIZERS` characters.
    """
    if len(text) <= _PIECE_CHARACTERS:
        return normalise(text)
    pieces = []
    start = 0
    while start < len(text):
        least_end = min(start + _PIECE_CHARACTERS, len(text))
        fresh_start = FRESH_START.search(text, least_end)
        end = fresh_start.start() if fresh_start else len(text)
        if end - least_end > MOST_MARKS_FOR_TOKENIZERS:
            raise _too_many_marks(form, text[least_end], MOST_MARKS_FOR_TOKENIZERS)
        pieces.append(normalise(text[start:end]))
        start = end
    return "".join(pieces)


def punctuation_pattern(language: str | None, keep: str, keeps_spoken: bool = True) -> str:
    """A pattern that matches each mark to strip from text in `language`. The marks in `keep` always stay.

    It may look back to the last character that is not a combining mark, at the next one, and at whether a letter
    follows that. Batches are given no more.
    """
    kept = [*_IN_ANY_LANGUAGE, *[SPOKEN] * keeps_spoken]
    if language in _BY_LANGUAGE:
        kept.append(_BY_LANGUAGE[language])
    if keep:
        kept.append(f"[{regex.escape(keep)}]")
    return rf"\p{{P}}(?<!{'|'.join(kept)})"


def reversible_letters(letters: str, case: str) -> str:
    """A pattern for runs of those of some letters whose change to `case` can be undone. Greek's final ς counts.

    >>> reversible_letters("abcßıD", "upper")
    '[a-c]+'
    """
    change, undo = (str.upper, str.lower) if case == "upper" else (str.lower, str.upper)
    return f"[{class_of(one for one in letters if one == 'ς' or undo(change(one)) == one != change(one))}]+"


def class_of(chars: Iterable[str]) -> str:
    """The inside of a character class. Ranges are spelled out, so that they mean the same in every regex engine.

    >>> class_of("абвд")
    'а-вд'
    """
    ranges = []
    for _, group in groupby(enumerate(sorted(chars)), key=lambda item: ord(item[1]) - item[0]):
        run = [char for _, char in group]
        ranges.append(run[0] if len(run) == 1 else f"{run[0]}-{run[-1]}")
    return "".join(ranges)


def changing_case(pattern: str, case: str) -> CleaningStep:
    """The step that puts the matches of a regular expression in one case."""
    change = getattr(str, case)
    code = f"regex.sub({python_literal(pattern)}, lambda found: found[0].{case}(), text)"
    return CleaningStep(partial(regex.compile(pattern).sub, lambda found: change(found[0])), code)


def punctuation_marks(characters: str) -> str:
    """The distinct punctuation marks among some characters, in code point order."""
    return "".join(sorted(set(regex.findall(r"\p{P}", characters))))


def bracket_pattern(opener: str) -> str:
    """A regular expression for what may be a tag in these brackets. In round ones, that is a word and a number at most.

    It may also be encoded, to match UTF-8.
    """
    left, right = regex.escape(opener), regex.escape(BRACKETS[opener])
    if opener in ROUND:
        return rf"{left}(?:(?!{left}|{right})\S){{1,60}}(?: [\d.,]+s?)?{right}"
    return rf"{left}[^{left}{right}\s][^{left}{right}]{{0,60}}{right}"


def tag_pattern(tags: Sequence[str]) -> str:
    """A regular expression that matches any of the tags. Of two that start at one place, it takes the longer."""
    longest_first = sorted(tags, key=len, reverse=True)
    return "|".join(regex.escape(tag) for tag in longest_first)


def hiding(tags: Sequence[str]) -> CleaningStep:
    """The step that replaces each tag by its stand-in."""
    stand_ins = {tag: chr(_FIRST_STAND_IN + index) for index, tag in enumerate(tags)}
    pattern = re.compile(tag_pattern(tags))  # which finds literal strings far faster than `regex`

    def hide(text: str) -> str:
        return pattern.sub(lambda tag: stand_ins[tag[0]], text)

    table = ", ".join(f"{python_literal(tag)}: {python_literal(stand_in)}" for tag, stand_in in stand_ins.items())
    code = f"regex.sub({python_literal(pattern.pattern)}, lambda tag: {{{table}}}[tag[0]], text)"
    return CleaningStep(hide, code + "  # hide the tags")


def restoring(tags: Sequence[str]) -> CleaningStep:
    """The step that puts each tag back in place of its stand-in."""
    by_stand_in = dict(enumerate(tags, _FIRST_STAND_IN))
    table = ", ".join(f"0x{point:X}: {python_literal(tag)}" for point, tag in by_stand_in.items())
    restore = partial(_STAND_IN.sub, lambda found: found[0].translate(by_stand_in))
    return CleaningStep(restore, f"text.translate({{{table}}})  # put them back")


def delimiting(tags: Sequence[str], delimiter: str) -> CleaningStep:
    """The step that writes the delimiter for each space beside a tag: `a [noise] b c` gives `a|[noise]|b c`."""
    any_tag = tag_pattern(tags)
    plain = substituting(f" (?= *(?:{any_tag}))|(?<=(?:{any_tag}) *) ", delimiter.replace("\\", "\\\\"))
    runs = regex.compile(f"(?<! ) +(?={any_tag})|(?<={any_tag}) +")  # the plain way is quadratic in a run of spaces
    return plain._replace(apply=partial(runs.sub, lambda run: delimiter * len(run[0])))


def between_tags(step: CleaningStep) -> CleaningStep:
    """A step applied to each stretch of text between stand-ins, for a library that refuses lone surrogates.

    The step's code must be a call whose last argument is `text`.
    """

    def apply(text: str) -> str:
        result: str = _NOT_STAND_INS_PATTERN.sub(lambda part: step.apply(part[0]), text)
        return result

    call = step.code.removesuffix("text)") + "part[0])"
    return CleaningStep(apply, f"regex.sub({python_literal(_NOT_STAND_INS)}, lambda part: {call}, text)")


def tags_only(found: "regex.Match[str]") -> str:
    """The stand-ins within a match, which are all that is left of it once it is removed."""
    stand_ins: str = _NOT_STAND_INS_PATTERN.sub("", found[0])
    return stand_ins


def removing_around_tags(pattern: str) -> CleaningStep:
    """The step that removes the matches of a regular expression, except for the tags within them."""
    compiled = regex.compile(pattern)
    kept = f'lambda found: regex.sub({python_literal(_NOT_STAND_INS)}, "", found[0])'
    return CleaningStep(
        lambda text: compiled.sub(tags_only, text), f"regex.sub({python_literal(pattern)}, {kept}, text)"
    )
