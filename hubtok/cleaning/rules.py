"""The cleaning rules, as a function of a string and as code for a card. `corpus/batches.py` applies them in bulk.

This package must work where `regex` is the only library installed, so it does not import the recipe's schema.
"""

import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Protocol

import regex

from hubtok.cleaning.record import Case, CleaningRecord, Punctuation, UnicodeForm, Whitespace, checked_record
from hubtok.cleaning.removal import TimedRemoval
from hubtok.display import python_literal

PUNCTUATION = r"(?!(?<=[\p{L}\p{M}\p{N}])['’](?=[\p{L}\p{M}\p{N}]))\p{P}"
CONTROLS = r"[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\ufeff]"  # those that are not white space, and the byte-order mark
_TURKISH = {"lower": {"I": "ı", "İ": "i"}, "upper": {"i": "İ"}}
_IMPORTS = {  # by how a step's code starts
    "unicodedata.": "import unicodedata",
    "regex.": "import regex",
    "normalizers.": "from tokenizers import normalizers",
}


class CleanSection(Protocol):
    """The `clean` section of a recipe."""

    @property
    def unicode(self) -> UnicodeForm:
        """The normal form."""

    @property
    def replace(self) -> Mapping[str, str]:
        """Literal strings and what replaces them, in order."""

    @property
    def remove(self) -> Sequence[str]:
        """Regular expressions to remove."""

    @property
    def case(self) -> Case:
        """The case to change to."""

    @property
    def punctuation(self) -> Punctuation:
        """Whether punctuation becomes spaces."""

    @property
    def whitespace(self) -> Whitespace:
        """Whether runs of white space become one space."""


@dataclass(frozen=True)
class Rules:
    """What is done to each row, in this order. The fields mean what they do in `CleanSection`."""

    unicode: UnicodeForm = "none"
    replace: tuple[tuple[str, str], ...] = ()
    remove: tuple[str, ...] = ()
    case: Case = "keep"
    punctuation: Punctuation = "keep"
    whitespace: Whitespace = "keep"


class Step(NamedTuple):
    """One step of cleaning."""

    apply: Callable[[str], str]
    code: str  # an expression of `text` that does the same


def _replacing(old: str, new: str) -> Step:
    """The step that replaces a literal string."""
    return Step(lambda text: text.replace(old, new), f"text.replace({python_literal(old)}, {python_literal(new)})")


def _substituting(pattern: str, new: str) -> Step:
    """The step that replaces the matches of a regular expression."""
    code = f"regex.sub({python_literal(pattern)}, {python_literal(new)}, text)"
    return Step(partial(regex.compile(pattern).sub, new), code)


def _removing(pattern: str, timed: bool) -> Step:
    """The step that removes the matches of a regular expression, under a time limit if `timed`."""
    step = _substituting(pattern, "")
    if timed:
        return step._replace(apply=TimedRemoval(pattern))
    return step


def _has_dotless_i(language: str) -> bool:
    """Whether a code such as `tr` or `az-Latn` names a language with Turkish case rules."""
    return regex.split("[-_]", language)[0] in ("tr", "az")


@dataclass(frozen=True)
class Cleaning:
    """The rules, with all else that decides what they do to a row."""

    rules: Rules
    turkish: bool = False  # change case as Turkish does: I and ı are one letter, İ and i another
    by_tokenizers: bool = False  # normalise with the Unicode tables of `tokenizers`, as a BPE tokenizer will

    @classmethod
    def of(cls, section: CleanSection, languages: Sequence[str], by_tokenizers: bool = False) -> "Cleaning":
        """The cleaning that a recipe asks for, for text in `languages`."""
        rules = Rules(
            unicode=section.unicode,
            replace=tuple(section.replace.items()),
            remove=tuple(section.remove),
            case=section.case,
            punctuation=section.punctuation,
            whitespace=section.whitespace,
        )
        turkish = rules.case != "keep" and any(_has_dotless_i(language) for language in languages)
        return cls(rules, turkish, by_tokenizers)

    @classmethod
    def from_record(cls, stored: Mapping[str, object]) -> "Cleaning":
        """The cleaning that `record` stored. Raises `InputError` if a rule is missing or not understood."""
        record = checked_record(stored)
        rules = Rules(
            unicode=record["unicode"],
            replace=tuple((old, new) for old, new in record["replace"]),
            remove=tuple(record["remove"]),
            case=record["case"],
            punctuation=record["punctuation"],
            whitespace=record["whitespace"],
        )
        return cls(rules, record["turkish"], record["by_tokenizers"])

    def record(self) -> CleaningRecord:
        """Every rule spelled out, so that no later default changes what a stored folder means."""
        return {
            "unicode": self.rules.unicode,
            "replace": [[old, new] for old, new in self.rules.replace],
            "remove": list(self.rules.remove),
            "case": self.rules.case,
            "punctuation": self.rules.punctuation,
            "whitespace": self.rules.whitespace,
            "turkish": self.turkish,
            "by_tokenizers": self.by_tokenizers,
        }

    def normalising(self) -> list[Step]:
        """The step that puts text in its Unicode normal form, if there is one."""
        form = self.rules.unicode
        if form == "none":
            return []
        if not self.by_tokenizers:
            return [Step(partial(unicodedata.normalize, form), f'unicodedata.normalize("{form}", text)')]
        from tokenizers import normalizers

        normalizer = getattr(normalizers, form)()
        return [Step(normalizer.normalize_str, f"normalizers.{form}().normalize_str(text)")]

    def rewriting(self, timed: bool = False) -> list[Step]:
        """The steps between normalising and collapsing. With `timed`, a pattern that takes too long is refused."""
        rules = self.rules
        steps = [_replacing(old, new) for old, new in rules.replace]
        steps += [_removing(pattern, timed) for pattern in rules.remove]
        if rules.case != "keep":
            if self.turkish:
                steps += [_replacing(old, new) for old, new in _TURKISH[rules.case].items()]
            steps.append(Step(getattr(str, rules.case), f"text.{rules.case}()"))
        if rules.punctuation == "strip":
            steps.append(_substituting(PUNCTUATION, " "))
        return steps

    def collapsing(self) -> list[Step]:
        """The steps that drop control characters and leave one space between words, if the rules ask for that."""
        if self.rules.whitespace != "collapse":
            return []
        joining = Step(lambda text: " ".join(text.split()), '" ".join(text.split())')
        return [_substituting(CONTROLS, ""), joining]

    def steps(self) -> list[Step]:
        """All the steps, in order."""
        return self.normalising() + self.rewriting() + self.collapsing()

    def function(self) -> Callable[[str], str]:
        """The function that cleans one row."""
        return chained(self.steps())

    def code(self, *other_imports: str) -> str:
        """The rules as the source of a Python function called `clean`, which needs no hubtok."""
        expressions = [step.code for step in self.steps()] or ["text"]
        lines = [line for start, line in _IMPORTS.items() if any(code.startswith(start) for code in expressions)]
        lines += other_imports
        lines += ["", "def clean(text):"]
        lines += [f"    text = {code}" for code in expressions[:-1]]
        lines.append(f"    return {expressions[-1]}")
        return "\n".join(lines).lstrip()


def chained(steps: list[Step]) -> Callable[[str], str]:
    """One function that applies the steps in order."""

    def clean(text: str) -> str:
        """Clean one row."""
        for step in steps:
            text = step.apply(text)
        return text

    return clean
