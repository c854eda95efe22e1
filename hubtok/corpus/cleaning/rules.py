"""A set of cleaning rules: as a function of a string, as code for a card, and as it is stored."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, get_args

import regex

from hubtok.corpus.cleaning import steps as cleaning_steps
from hubtok.corpus.cleaning.numbers import NUMBER, spell_numbers
from hubtok.corpus.cleaning.patterns import CannotActError, TimedPattern, normal_pattern, normal_replacements
from hubtok.corpus.cleaning.steps import CleaningStep, replacing, substituting, tag_pattern, tags_only
from hubtok.display import python_literal
from hubtok.errors import InputError
from hubtok.languages import language_of
from hubtok.records import JsonObject

if TYPE_CHECKING:  # training code has no pydantic
    from hubtok.recipe.schema import Clean

UnicodeForm = Literal["NFC", "NFKC", "none"]
Case = Literal["keep", "lower", "upper"]
Numbers = Literal["keep", "spell", "skip"]
Punctuation = Literal["keep", "strip"]
Whitespace = Literal["keep", "collapse"]

CONTROLS = r"[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\ufeff]"  # those that are not white space, and the byte-order mark
# What is drawn as nothing and is no part of any spelling. Joiners and variation selectors are part of some.
_INVISIBLE = (
    r"[\xad\u034f\u061c\u17b4\u17b5\u200b\u200e\u200f\u202a-\u202e\u2060-\u206f\u3164\uffa0\ufff9-\ufffb"
    r"\U0001d173-\U0001d17a\U000e0000-\U000e007f]"
)
INVISIBLE_PATTERN = rf"{_INVISIBLE}|\x1b(?:\[[0-9;:?]*[A-Za-z]|\(B)"  # and a terminal's colour codes
_MAY_BE_INVISIBLE = rf"{_INVISIBLE}|\x1b"
_DOT = "\u0307"  # which Python leaves after the i when it lower-cases İ
_TURKISH = {"lower": {"I": "ı", "İ": "i"}, "upper": {"i": "İ"}}
_IF_SET = ("drops_dot", "spelled_in", "cased")  # the fields that are recorded only where they act
_NUMBER = regex.compile(NUMBER)
_IMPORTS = {  # by the call in a step's code that needs it
    "unicodedata.normalize(": "import unicodedata",
    "regex.s": "import regex",
    "hubtok.spell_numbers(": "import hubtok  # with: pip install babel indic-numtowords unicode-rbnf",
    ".normalize_str(": "from tokenizers import normalizers",
}


def _is_pattern(pattern: Any) -> bool:
    try:
        return isinstance(regex.compile(pattern).pattern, str)
    except (regex.error, TypeError, ValueError, OverflowError, RecursionError):
        return False


def _is_list(value: object, holds: Callable[[Any], object]) -> bool:
    return isinstance(value, list) and all(map(holds, value))


def _is_replacement(pair: Any) -> bool:
    return _is_list(pair, lambda text: isinstance(text, str)) and len(pair) == 2 and pair[0] != ""


class RuleNotUnderstoodError(InputError):
    def __init__(self, key: str) -> None:
        super().__init__(
            f"cleaning.{key} in hubtok.json is missing or not understood. Upgrade hubtok, or build the tokenizer again."
        )
        self.key = key


def checked_record(stored: Mapping[str, object]) -> JsonObject:
    """Check stored JSON. Raises `InputError` if a rule is missing or not understood."""
    tags: Any = stored.get("tags", [])
    validity = {
        "unicode": stored.get("unicode") in get_args(UnicodeForm),
        "replace": _is_list(stored.get("replace"), _is_replacement),
        "remove": _is_list(stored.get("remove"), _is_pattern),
        "case": stored.get("case") in get_args(Case),
        "punctuation": stored.get("punctuation") in get_args(Punctuation),
        "whitespace": stored.get("whitespace") in get_args(Whitespace),
        "turkish": isinstance(stored.get("turkish"), bool),
        "by_tokenizers": isinstance(stored.get("by_tokenizers"), bool),
        "drops_dot": isinstance(stored.get("drops_dot", False), bool),
        "numbers": stored.get("numbers", "keep") in get_args(Numbers),
        "spelled_in": isinstance(stored.get("spelled_in", None if stored.get("numbers") == "spell" else ""), str),
        "cased": _is_pattern(stored.get("cased", "")),
        "keep_punctuation": isinstance(stored.get("keep_punctuation", ""), str),
        "stripped": stored.get("punctuation") != "strip" or _is_pattern(stored.get("stripped")),
        "tags": _is_list(tags, lambda tag: isinstance(tag, str) and tag) and len(tags) <= cleaning_steps.MOST_TAGS,
        "delimiter": isinstance(stored.get("delimiter", ""), str),
    }
    for key in [*validity, *stored]:
        if key != "sources" and not validity.get(key):  # without a newer release's rule, the text would be wrong
            raise RuleNotUnderstoodError(key)
    return dict(stored)


@dataclass(frozen=True)
class CleaningRules:
    """What is done to each row. The fields mean what they do in a recipe's `clean`."""

    unicode: UnicodeForm = "none"
    replace: tuple[tuple[str, str], ...] = ()
    remove: tuple[str, ...] = ()
    case: Case = "keep"
    punctuation: Punctuation = "keep"
    keep_punctuation: str = ""
    whitespace: Whitespace = "keep"
    numbers: Numbers = "keep"


def rule_problems(section: "Clean", tags: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Each key of a section with a rule that could never act, and the reason, which follows the key's name."""
    for old, new in section.replace.items():
        held = [tag for tag in tags if tag in old]
        if held and old != new:
            yield "replace", f"cannot act on {old}: cleaning leaves the token {held[0]} alone. Take out one of the two."
    try:
        _normal_rules(section)
    except CannotActError as error:
        yield error.key, error.problem


def _normal_rules(section: "Clean") -> tuple[tuple[tuple[str, str], ...], tuple[str, ...]]:
    """`replace` and `remove`, spelled as the normalised text is. Raises `CannotActError` if one cannot be."""
    if section.unicode == "none":
        return tuple(section.replace.items()), tuple(section.remove)
    written = "".join(section.replace.values())
    patterns = tuple(normal_pattern(pattern, section.unicode, written) for pattern in section.remove)
    return normal_replacements(section.replace, section.unicode), patterns


def _invisible_pattern(keep: str) -> str:
    """The pattern that removes invisible characters, other than those in `keep`."""
    kept = "".join(sorted(set(regex.findall(_INVISIBLE, keep))))
    return f"(?![{kept}]){INVISIBLE_PATTERN}" if kept else INVISIBLE_PATTERN


def _removing(pattern: str, timed: bool, has_tags: bool) -> CleaningStep:
    """The step that removes the matches of a regular expression, under a time limit if `timed`."""
    step = cleaning_steps.removing_around_tags(pattern) if has_tags else substituting(pattern, "")
    if pattern == _invisible_pattern(keep=pattern):  # it names just the characters that it keeps
        return step._replace(needs=_MAY_BE_INVISIBLE)
    if timed:
        left: Any = tags_only if has_tags else ""
        remove = TimedPattern(pattern, "clean.remove", lambda found, row, **how: found.sub(left, row, **how))
        return step._replace(apply=remove)
    return step


@dataclass(frozen=True)
class Cleaning:
    """The rules, with all else that decides what they do to a row."""

    rules: CleaningRules
    turkish: bool = False  # change case as Turkish does: I and ı are one letter, İ and i another
    by_tokenizers: bool = False  # normalise with the Unicode tables of `tokenizers`, as a BPE tokenizer will
    stripped: str = ""  # matches the marks that `punctuation: strip` makes into spaces
    tags: tuple[str, ...] = ()  # strings that no rule touches
    delimiter: str = ""  # written for the spaces beside a tag, for a tokenizer that would swallow them
    drops_dot: bool = False  # lower-case İ to a plain i
    spelled_in: str = ""  # the language of `numbers: spell`, as its libraries name it
    cased: str = ""  # matches the letters whose case changes, if not all do

    @classmethod
    def of(cls, section: "Clean", codes: Sequence[str], by_tokenizers: bool = False, keep: str = "") -> "Cleaning":
        """The cleaning that a recipe asks for, for text that is in one of the languages that `codes` name.

        A language's own rules apply only if they suit all of those. No default removes a character of `keep`.
        """
        languages = [language_of(code) for code in codes]
        is_stripping = section.punctuation == "strip"
        replacements, patterns = _normal_rules(section)
        rules = CleaningRules(
            unicode=section.unicode,
            replace=replacements,
            remove=(*patterns, _invisible_pattern(keep)) if section.removes_invisible else patterns,
            case=section.case,
            punctuation=section.punctuation,
            keep_punctuation=cleaning_steps.punctuation_marks(section.keep_punctuation + keep) if is_stripping else "",
            whitespace=section.whitespace,
            numbers=section.numbers,
        )
        turkish = rules.case != "keep" and {language.has_dotless_i for language in languages} == {True}
        drops_dot = section.removes_invisible and rules.case == "lower" and _DOT not in keep
        cleaning = cls(rules, turkish, by_tokenizers, drops_dot=drops_dot)
        if not is_stripping:
            return cleaning
        bases = {language.base for language in languages}
        only_language = bases.pop() if len(bases) == 1 else None
        return replace(cleaning, stripped=cleaning_steps.punctuation_pattern(only_language, rules.keep_punctuation))

    def with_tags(self, tags: Sequence[str], delimiter: str = "") -> "Cleaning":
        """The same rules, leaving `tags` alone. Neither their order nor, without tags, the delimiter matters."""
        return replace(self, tags=tuple(sorted(tags)), delimiter=delimiter) if tags else self

    @classmethod
    def from_record(cls, stored: Mapping[str, object]) -> "Cleaning":
        """The cleaning that `record` stored. Raises `InputError` if a rule is missing or not understood."""
        record = checked_record(stored)
        record |= {"replace": tuple(map(tuple, record["replace"])), "remove": tuple(record["remove"])}
        rules = CleaningRules(**{one.name: record.get(one.name, one.default) for one in fields(CleaningRules)})
        cleaning = cls(rules, record["turkish"], record["by_tokenizers"])
        cleaning = replace(cleaning, **{key: record[key] for key in ("stripped", *_IF_SET) if key in record})
        return cleaning.with_tags(record.get("tags", []), record.get("delimiter", ""))

    def record(self) -> JsonObject:
        """Every rule spelled out, so that no later default changes what a stored folder means."""
        record: JsonObject = {
            "unicode": self.rules.unicode,
            "replace": [[old, new] for old, new in self.rules.replace],  # a list, since their order matters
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
        if self.rules.numbers != "keep":
            record["numbers"] = self.rules.numbers
        record |= {key: getattr(self, key) for key in _IF_SET if getattr(self, key)}
        if self.tags:
            record["tags"] = list(self.tags)
            record["delimiter"] = self.delimiter
        return record

    def hiding(self) -> list[CleaningStep]:
        """The step that hides the tags, if there are any, from `normalising`, `editing` and `rewriting`."""
        return [cleaning_steps.hiding(self.tags)] if self.tags else []

    def restoring(self) -> list[CleaningStep]:
        """The step that undoes `hiding`."""
        return [cleaning_steps.restoring(self.tags)] if self.tags else []

    def normalising(self) -> list[CleaningStep]:
        """The step that puts text in its Unicode normal form, if there is one."""
        form = self.rules.unicode
        if form == "none":
            return []
        if not self.by_tokenizers:
            return [CleaningStep(partial(cleaning_steps.normalised, form), f'unicodedata.normalize("{form}", text)')]
        from tokenizers import normalizers

        normalizer = getattr(normalizers, form)()
        normalise = partial(cleaning_steps.normalised_in_pieces, normalizer.normalize_str, form)
        step = CleaningStep(normalise, f"normalizers.{form}().normalize_str(text)")
        return [cleaning_steps.between_tags(step) if self.tags else step]

    def editing(self, timed: bool = False) -> list[CleaningStep]:
        """The steps of `replace` and `remove`. With `timed`, a pattern that takes too long is refused."""
        hide = chained(self.hiding())  # a tag that `replace` writes is a tag like any other
        steps = [replacing(old, hide(new)) for old, new in self.rules.replace]
        return steps + [_removing(pattern, timed, bool(self.tags)) for pattern in self.rules.remove]

    def rewriting(self, timed: bool = False) -> list[CleaningStep]:
        """The steps between normalising and collapsing: `editing`, then numbers, case and punctuation."""
        stripping = [substituting(self.stripped, " ")] if self.rules.punctuation == "strip" else []
        return self.editing(timed) + self.spelling() + self.casing() + stripping

    def spelling(self) -> list[CleaningStep]:
        code = f"hubtok.spell_numbers(text, {python_literal(self.spelled_in)})"
        return [CleaningStep(partial(spell_numbers, language=self.spelled_in), code, r"\p{Nd}")] * bool(self.spelled_in)

    def skips(self, cleaned: str) -> bool:
        """Whether a cleaned row is left out for a number that it still has. A tag may have one."""
        if self.rules.numbers == "keep" or not _NUMBER.search(cleaned):
            return False
        return bool(_NUMBER.search(chained(self.hiding())(cleaned)))

    def casing(self) -> list[CleaningStep]:
        rules = self.rules
        steps = []
        if rules.case != "keep":
            if self.turkish:
                steps += [replacing(old, new) for old, new in _TURKISH[rules.case].items()]
            whole = CleaningStep(getattr(str, rules.case), f"text.{rules.case}()", in_arrow=f"utf8_{rules.case}")
            steps += [replacing("ı", "I")] if self.cased and self.turkish and rules.case == "upper" else []
            steps.append(cleaning_steps.changing_case(self.cased, rules.case) if self.cased else whole)
        if self.drops_dot:
            steps.append(replacing(f"i{_DOT}", "i")._replace(code=r'text.replace("i\u0307", "i")'))
        return steps

    def collapsing(self) -> list[CleaningStep]:
        """The steps that drop control characters and leave one space between words, if the rules ask for that."""
        if self.rules.whitespace != "collapse":
            return []
        joining = CleaningStep(lambda text: " ".join(text.split()), '" ".join(text.split())')
        return [substituting(CONTROLS, ""), joining]

    def delimiting(self) -> list[CleaningStep]:
        """The step that keeps the word breaks beside tags, if one is needed. A corpus's own rows do not take it."""
        return [cleaning_steps.delimiting(self.tags, self.delimiter)] if self.tags and self.delimiter else []

    def before_collapsing(self, timed: bool = False) -> list[CleaningStep]:
        """The steps of `normalising` and `rewriting`, with the tags hidden from them."""
        steps = self.normalising() + self.rewriting(timed)
        return self.hiding() + steps + self.restoring() if steps else []

    def steps(self) -> list[CleaningStep]:
        return self.before_collapsing() + self.collapsing() + self.delimiting()

    def function(self) -> Callable[[str], str]:
        return chained(self.steps())

    def is_left_to_the_user(self) -> bool:
        """Whether there is a step that the tokenizer does not take by itself. A subword one only normalises."""
        if self.normalising() and not self.by_tokenizers:
            return True
        return bool(self.rewriting() or self.collapsing() or self.delimiting()) or self.rules.numbers != "keep"


def functions_code(cleanings: Mapping[str, Cleaning], other_imports: Sequence[str] = ()) -> str:
    """The source of a Python function for each set of rules, by the function's name. Only numbers need hubtok.

    If some rows are left out, a function `keeps` says which.
    """
    bodies = {name: [step.code for step in cleaning.steps()] or ["text"] for name, cleaning in cleanings.items()}
    skipping = next((cleaning for cleaning in cleanings.values() if cleaning.rules.numbers != "keep"), None)
    if skipping:
        untagged = f'regex.sub({python_literal(tag_pattern(skipping.tags))}, "", text)' if skipping.tags else "text"
        bodies["keeps"] = [f"not regex.search({python_literal(NUMBER)}, {untagged})  # of a cleaned row"]
    expressions = [expression for body in bodies.values() for expression in body]
    lines = [line for call, line in _IMPORTS.items() if any(call in code for code in expressions)]
    lines += other_imports
    for name, body in bodies.items():
        lines += ["", f"def {name}(text):"]
        lines += [f"    text = {code}" for code in body[:-1]]
        lines.append(f"    return {body[-1]}")
    return "\n".join(lines).lstrip()


def chained(steps: list[CleaningStep]) -> Callable[[str], str]:
    def clean(text: str) -> str:
        for step in steps:
            text = step.apply(text)
        return text

    return clean
