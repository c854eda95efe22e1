"""The cleaning rules, as a function of a string and as code for a card. `corpus/batches.py` applies them in bulk.

This package must work where `regex` is the only library installed, so it does not import the recipe's schema.
"""

import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Protocol

import regex

from hubtok.cleaning.punctuation import FIRST_PATTERN, punctuation_marks, punctuation_pattern
from hubtok.cleaning.record import Case, CleaningRecord, Punctuation, UnicodeForm, Whitespace, checked_record
from hubtok.cleaning.removal import TimedRemoval
from hubtok.display import python_literal
from hubtok.languages import language_of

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
    def keep_punctuation(self) -> str:
        """Marks that do not."""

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
    keep_punctuation: str = ""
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


@dataclass(frozen=True)
class Cleaning:
    """The rules, with all else that decides what they do to a row."""

    rules: Rules
    turkish: bool = False  # change case as Turkish does: I and ı are one letter, İ and i another
    by_tokenizers: bool = False  # normalise with the Unicode tables of `tokenizers`, as a BPE tokenizer will
    stripped: str = FIRST_PATTERN  # matches the marks that `punctuation: strip` makes into spaces

    @classmethod
    def of(cls, section: CleanSection, codes: Sequence[str], by_tokenizers: bool = False, keep: str = "") -> "Cleaning":
        """The cleaning that a recipe asks for, for text that is in one of the languages that `codes` name.

        A language's own rules apply only if they suit all of those. `keep` has more marks that are never stripped.
        """
        languages = [language_of(code) for code in codes]
        is_stripping = section.punctuation == "strip"
        rules = Rules(
            unicode=section.unicode,
            replace=tuple(section.replace.items()),
            remove=tuple(section.remove),
            case=section.case,
            punctuation=section.punctuation,
            keep_punctuation=punctuation_marks(section.keep_punctuation + keep) if is_stripping else "",
            whitespace=section.whitespace,
        )
        turkish = rules.case != "keep" and {language.has_dotless_i for language in languages} == {True}
        if not is_stripping:
            return cls(rules, turkish, by_tokenizers)
        bases = {language.base for language in languages}
        only_language = bases.pop() if len(bases) == 1 else None
        return cls(rules, turkish, by_tokenizers, punctuation_pattern(only_language, rules.keep_punctuation))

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
            keep_punctuation=record.get("keep_punctuation", ""),
            whitespace=record["whitespace"],
        )
        return cls(rules, record["turkish"], record["by_tokenizers"], record.get("stripped", FIRST_PATTERN))

    def record(self) -> CleaningRecord:
        """Every rule spelled out, so that no later default changes what a stored folder means."""
        record: CleaningRecord = {
            "unicode": self.rules.unicode,
            "replace": [[old, new] for old, new in self.rules.replace],
            "remove": list(self.rules.remove),
            "case": self.rules.case,
            "punctuation": self.rules.punctuation,
            "whitespace": self.rules.whitespace,
            "turkish": self.turkish,
            "by_tokenizers": self.by_tokenizers,
        }
        if self.rules.punctuation == "strip":
            record["keep_punctuation"] = self.rules.keep_punctuation
            record["stripped"] = self.stripped
        return record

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

    def editing(self, timed: bool = False) -> list[Step]:
        """The steps of `replace` and `remove`. With `timed`, a pattern that takes too long is refused."""
        steps = [_replacing(old, new) for old, new in self.rules.replace]
        return steps + [_removing(pattern, timed) for pattern in self.rules.remove]

    def rewriting(self, timed: bool = False) -> list[Step]:
        """The steps between normalising and collapsing: `editing`, then case and punctuation."""
        rules = self.rules
        steps = self.editing(timed)
        if rules.case != "keep":
            if self.turkish:
                steps += [_replacing(old, new) for old, new in _TURKISH[rules.case].items()]
            steps.append(Step(getattr(str, rules.case), f"text.{rules.case}()"))
        if rules.punctuation == "strip":
            steps.append(_substituting(self.stripped, " "))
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

    def is_left_to_the_user(self) -> bool:
        """Whether there is a step that the tokenizer does not take by itself. A subword one only normalises."""
        return bool(self.rewriting() or self.collapsing() or (self.normalising() and not self.by_tokenizers))


def functions_code(cleanings: Mapping[str, Cleaning], other_imports: Sequence[str] = ()) -> str:
    """The source of a Python function for each set of rules, by the function's name. It needs no hubtok."""
    bodies = {name: [step.code for step in cleaning.steps()] or ["text"] for name, cleaning in cleanings.items()}
    expressions = [expression for body in bodies.values() for expression in body]
    lines = [line for start, line in _IMPORTS.items() if any(code.startswith(start) for code in expressions)]
    lines += other_imports
    for name, body in bodies.items():
        lines += ["", f"def {name}(text):"]
        lines += [f"    text = {code}" for code in body[:-1]]
        lines.append(f"    return {body[-1]}")
    return "\n".join(lines).lstrip()


def chained(steps: list[Step]) -> Callable[[str], str]:
    """One function that applies the steps in order."""

    def clean(text: str) -> str:
        """Clean one row."""
        for step in steps:
            text = step.apply(text)
        return text

    return clean
