"""Keep tags such as `[noise]` away from the cleaning rules.

While the rules run, each tag is replaced by a stand-in: one lone surrogate, which no valid text holds, and which has no
case and no other normal form. So a pattern still sees the whole row, and `^` still means its start.
"""

from collections.abc import Sequence
from functools import partial

import regex

from hubtok.cleaning.step import Step, substituting
from hubtok.display import python_literal

MOST_TAGS = 1024
_FIRST_STAND_IN = 0xD800
_NOT_STAND_INS = r"[^\ud800-\udbff]+"
_NOT_STAND_INS_PATTERN = regex.compile(_NOT_STAND_INS)

BRACKETS = {"<": ">", "[": "]", "{": "}", "(": ")", "（": "）"}
ROUND = "(（"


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


def hiding(tags: Sequence[str]) -> Step:
    """The step that replaces each tag by its stand-in."""
    stand_ins = {tag: chr(_FIRST_STAND_IN + index) for index, tag in enumerate(tags)}
    pattern = regex.compile(tag_pattern(tags))

    def hide(text: str) -> str:
        """Hide the tags of one row."""
        hidden: str = pattern.sub(lambda tag: stand_ins[tag[0]], text)
        return hidden

    table = ", ".join(f"{python_literal(tag)}: {python_literal(stand_in)}" for tag, stand_in in stand_ins.items())
    code = f"regex.sub({python_literal(pattern.pattern)}, lambda tag: {{{table}}}[tag[0]], text)"
    return Step(hide, code + "  # hide the tags")


def restoring(tags: Sequence[str]) -> Step:
    """The step that puts each tag back in place of its stand-in."""
    by_stand_in = dict(enumerate(tags, _FIRST_STAND_IN))
    table = ", ".join(f"0x{point:X}: {python_literal(tag)}" for point, tag in by_stand_in.items())
    return Step(lambda text: text.translate(by_stand_in), f"text.translate({{{table}}})  # put them back")


def delimiting(tags: Sequence[str], delimiter: str) -> Step:
    """The step that writes the delimiter for each space beside a tag: `a [noise] b c` gives `a|[noise]|b c`."""
    any_tag = tag_pattern(tags)
    plain = substituting(f" (?= *(?:{any_tag}))|(?<=(?:{any_tag}) *) ", delimiter.replace("\\", "\\\\"))
    runs = regex.compile(f"(?<! ) +(?={any_tag})|(?<={any_tag}) +")  # the plain way is quadratic in a run of spaces
    return plain._replace(apply=partial(runs.sub, lambda run: delimiter * len(run[0])))


def between_tags(step: Step) -> Step:
    """A step applied to each stretch of text between stand-ins, for a library that refuses lone surrogates.

    The step's code must be a call whose last argument is `text`.
    """

    def apply(text: str) -> str:
        """Apply the step to one row."""
        result: str = _NOT_STAND_INS_PATTERN.sub(lambda part: step.apply(part[0]), text)
        return result

    call = step.code.removesuffix("text)") + "part[0])"
    return Step(apply, f"regex.sub({python_literal(_NOT_STAND_INS)}, lambda part: {call}, text)")


def tags_only(found: "regex.Match[str]") -> str:
    """The stand-ins within a match, which are all that is left of it once it is removed."""
    stand_ins: str = _NOT_STAND_INS_PATTERN.sub("", found[0])
    return stand_ins


def removing_around_tags(pattern: str) -> Step:
    """The step that removes the matches of a regular expression, except for the tags within them."""
    compiled = regex.compile(pattern)
    kept = f'lambda found: regex.sub({python_literal(_NOT_STAND_INS)}, "", found[0])'
    return Step(lambda text: compiled.sub(tags_only, text), f"regex.sub({python_literal(pattern)}, {kept}, text)")
