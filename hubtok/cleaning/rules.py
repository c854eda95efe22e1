"""The cleaning rules, as a function of a string and as code for a card. `batches.py` applies them in bulk."""

import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import regex

from hubtok.cleaning.removal import TimedRemoval
from hubtok.display import python_literal
from hubtok.recipe.schema import Clean

PUNCTUATION = r"(?!(?<=[\p{L}\p{M}\p{N}])['’](?=[\p{L}\p{M}\p{N}]))\p{P}"
CONTROLS = r"[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\ufeff]"  # those that are not white space, and the byte-order mark
_TURKISH = {"lower": {"I": "ı", "İ": "i"}, "upper": {"i": "İ"}}


class Step(NamedTuple):
    apply: Callable[[str], str]
    code: str  # an expression of `text` that does the same


def _replacing(old: str, new: str) -> Step:
    return Step(lambda text: text.replace(old, new), f"text.replace({python_literal(old)}, {python_literal(new)})")


def _substituting(pattern: str, new: str) -> Step:
    code = f"regex.sub({python_literal(pattern)}, {python_literal(new)}, text)"
    return Step(partial(regex.compile(pattern).sub, new), code)


def _removing(pattern: str, timed: bool) -> Step:
    step = _substituting(pattern, "")
    if timed:
        return step._replace(apply=TimedRemoval(pattern))
    return step


@dataclass(frozen=True)
class Cleaning:
    rules: Clean
    turkish: bool = False
    by_tokenizers: bool = False  # normalise with the Unicode tables of `tokenizers`, as a BPE tokenizer will

    @classmethod
    def of(cls, rules: Clean, languages: list[str], by_tokenizers: bool = False) -> "Cleaning":
        turkish = rules.case != "keep" and any(regex.split("[-_]", code)[0] in ("tr", "az") for code in languages)
        return cls(Clean(**dict(rules)), turkish, by_tokenizers)

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "Cleaning":
        rules = Clean(**{key: record[key] for key in Clean.model_fields} | {"replace": dict(record["replace"])})
        return cls(rules, record["turkish"], record["by_tokenizers"])

    def record(self) -> dict[str, Any]:
        """Every rule spelled out, so that no later default changes what a stored folder means."""
        pairs = [list(pair) for pair in self.rules.replace.items()]  # their order matters
        return self.rules.model_dump() | {
            "replace": pairs,
            "turkish": self.turkish,
            "by_tokenizers": self.by_tokenizers,
        }

    def normalising(self) -> list[Step]:
        if (form := self.rules.unicode) == "none":
            return []
        if not self.by_tokenizers:
            return [Step(partial(unicodedata.normalize, form), f'unicodedata.normalize("{form}", text)')]
        from tokenizers import normalizers

        return [Step(getattr(normalizers, form)().normalize_str, f"normalizers.{form}().normalize_str(text)")]

    def rewriting(self, timed: bool = False) -> list[Step]:
        """The steps between normalising and collapsing. With `timed`, a pattern that takes too long is refused."""
        rules = self.rules
        steps = [_replacing(old, new) for old, new in rules.replace.items()]
        steps += [_removing(pattern, timed) for pattern in rules.remove]
        if rules.case != "keep":
            steps += [_replacing(old, new) for old, new in _TURKISH[rules.case].items() if self.turkish]
            steps.append(Step(getattr(str, rules.case), f"text.{rules.case}()"))
        return [*steps, _substituting(PUNCTUATION, " ")] if rules.punctuation == "strip" else steps

    def collapsing(self) -> list[Step]:
        joining = Step(lambda text: " ".join(text.split()), '" ".join(text.split())')
        return [_substituting(CONTROLS, ""), joining] if self.rules.whitespace == "collapse" else []

    def steps(self) -> list[Step]:
        return self.normalising() + self.rewriting() + self.collapsing()

    def function(self) -> Callable[[str], str]:
        return chained(self.steps())

    def code(self, *other_imports: str) -> str:
        """The rules as a Python function called `clean`, which needs no hubtok."""
        steps = [step.code for step in self.steps()]
        needs = {
            "unicodedata.": "import unicodedata",
            "regex.": "import regex",
            "normalizers.": "from tokenizers import normalizers",
        }
        imports = [line for start, line in needs.items() if any(step.startswith(start) for step in steps)]
        body = [f"    text = {step}" for step in steps[:-1]] + [f"    return {''.join(steps[-1:]) or 'text'}"]
        return "\n".join([*imports, *other_imports, "", "def clean(text):", *body]).lstrip()


def chained(steps: list[Step]) -> Callable[[str], str]:
    def clean(text: str) -> str:
        for step in steps:
            text = step.apply(text)
        return text

    return clean
