"""A recipe's own patterns and strings: spelled as the normalised text is, and run under a time limit."""

import time
import unicodedata
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial

import regex

from hubtok.corpus.cleaning.steps import Form
from hubtok.errors import InputError

# The processor time that one pattern may take on one row. An ordinary one needs 0.1 s for a million characters.
BASE_SECONDS = 10.0
SECONDS_PER_MILLION_CHARACTERS = 10.0

_FIRST_TRY_SECONDS = 1.0
_UNTIMED_STEPS = 10**8  # about a second of matching
_REPEAT = regex.compile(r"[*+]|,\d*\}")
_CHOICE = regex.compile(r"\||(?<!\()\?")
_REPEATED_OR_UNUSUAL_GROUP = regex.compile(r"\)\s*[*+{]|\(\?(?![:=!<]|i\))")

_ESCAPE = r"\\(?:x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|N\{[^}]+\})"
_CHARACTER = rf"{_ESCAPE}|\\[pP]\{{[^}}]*\}}|\\.|."
_CLASS = r"\[(?P<negated>\^?)(?P<members>\]?(?:\[:\w+:\]|\\.|[^\]])*)\]"
_LITERAL = rf"(?:{_ESCAPE}|[^\\\[\](){{}}|?*+.^$])(?:\p{{M}}|{_ESCAPE}|[^\x00-\x7f])*"
_PART = regex.compile(rf"(?s){_CLASS}|(?P<literal>{_LITERAL})|{_CHARACTER}")
_MEMBER = regex.compile(rf"(?s)({_CHARACTER})(?:-({_CHARACTER}))?")


def _untimed_length(pattern: str) -> int:
    """The length of row up to which `pattern` is sure to be quick, whatever the row holds.

    In n characters a match can start at n places, each repeat can end at n places, and each choice doubles the work.
    A group that repeats or recurses has no such bound. Literal signs are counted too, which errs on the safe side.
    """
    if _REPEATED_OR_UNUSUAL_GROUP.search(pattern):
        return 0
    steps = _UNTIMED_STEPS >> len(_CHOICE.findall(pattern))
    degree = 1 + len(_REPEAT.findall(pattern))
    return int(steps ** (1 / degree))


class TimedPattern:
    """A function that applies the pattern of a recipe's `key` to a row, and raises `InputError` if that takes too long.

    `attempt` gets the compiled pattern, the row, and keywords to pass on to `regex`, such as `timeout`.
    """

    def __init__(self, pattern: str, key: str, attempt: Callable[..., str]) -> None:
        self._pattern = pattern
        self._key = key
        self._apply = partial(attempt, regex.compile(pattern))
        self._untimed_length = _untimed_length(pattern)

    def __call__(self, row: str) -> str:
        if len(row) <= self._untimed_length:  # reading the clock takes several times as long as cleaning a short row
            return self._apply(row, concurrent=False)  # and so does passing the GIL to and fro
        with suppress(TimeoutError):
            return self._apply(row, timeout=_FIRST_TRY_SECONDS)
        return self._apply_slowly(row)

    def _apply_slowly(self, row: str) -> str:
        """Try until this thread has itself spent the limit on one attempt.

        The clock of `regex` also counts the other threads, and on Windows the time spent waiting for a processor.
        """
        limit = BASE_SECONDS + SECONDS_PER_MILLION_CHARACTERS * len(row) / 1e6
        timeout = 1.25 * limit
        while True:
            started = time.thread_time()
            with suppress(TimeoutError):
                return self._apply(row, timeout=timeout)
            if time.thread_time() - started >= limit:
                raise InputError(
                    f"The pattern {self._pattern} of `{self._key}` takes over {limit:.0f} seconds on one row, of "
                    f"{len(row):,} characters. It backtracks: give its repeats a bound, as in "
                    r"\S{1,64} for \S+, and put no repeat inside another."
                )
            timeout *= 2


class CannotActError(InputError):
    """A rule names a character that normalising merges with ordinary text."""

    def __init__(self, key: str, named: str, form: Form) -> None:
        points = " ".join(f"U+{ord(char):04X}" for char in named)
        self.key = key
        self.problem = (
            f"cannot act on {named} ({points}): `clean.unicode: {form}` has made it "
            f"{unicodedata.normalize(form, named)!r} by then. Set `clean.unicode: NFC`, or take it out of the rule."
        )
        super().__init__(f"clean.{key} {self.problem}")


def _normal(text: str, form: Form, key: str) -> str:
    """What the normalised text has for `text`. A rule for ² must not act on every 2, so such a one is refused."""
    for char in text:
        normal = unicodedata.normalize(form, char)
        if normal != unicodedata.normalize("NFC", char) and not regex.fullmatch(r"\p{P}+", normal):
            raise CannotActError(key, char, form)
    return unicodedata.normalize(form, text)


def normal_replacements(replacements: Mapping[str, str], form: Form) -> tuple[tuple[str, str], ...]:
    r"""The rules of `replace`, each looking for its string in that normal form, unless an earlier rule writes it.

    >>> normal_replacements({"e\u0301": "e"}, "NFC")
    (('é', 'e'),)
    """
    rules: list[tuple[str, str]] = []
    for old, new in replacements.items():
        is_literal = unicodedata.normalize(form, old) == new or any(old in written for _, written in rules)
        rules.append((old if is_literal else _normal(old, form, "replace"), new))
    return tuple(rules)


def _unescaped(text: str) -> str:
    return str(regex.sub(_ESCAPE, lambda escape: escape[0].encode().decode("unicode_escape"), text))


def _class_strings(members: str, form: Form) -> list[str]:
    """The characters that a class names. A range counts only if normalising changes both its ends."""
    found: list[str] = []
    for member in _MEMBER.finditer(members):
        first, last = _unescaped(member[1]), _unescaped(member[2] or member[1])
        if len(first) == len(last) == 1 and not any(unicodedata.is_normalized(form, end) for end in (first, last)):
            found += map(chr, range(ord(first), ord(last) + 1))
    return [*found, *regex.findall(r"(?<!-)\p{L}\p{M}+(?!-)", _unescaped(members))]


def normal_pattern(pattern: str, form: Form, written: str = "") -> str:
    r"""A pattern that also matches what it names once that is normalised. `written` is what `replace` writes.

    >>> normal_pattern(r"e\u0301+|[\u212b]", "NFC") == r"(?:é)+|(?:Å|[\u212b])"
    True
    """

    def is_lost(text: str) -> bool:
        """Whether the text that the pattern sees can never hold this."""
        return not unicodedata.is_normalized(form, text) and text not in written

    def respelled_letter(letter: str) -> str:
        return f"(?:{regex.escape(_normal(letter, form, 'remove'))})" if is_lost(letter) else regex.escape(letter)

    def respelled(part: "regex.Match[str]") -> str:
        """One class, or one run of literal text."""
        if part["literal"] and is_lost(_unescaped(part["literal"])):
            return "".join(map(respelled_letter, regex.findall(r"\X", _unescaped(part["literal"]))))
        lost = list(filter(is_lost, _class_strings(part["members"] or "", form)))
        is_listed = not part["negated"]
        lost = [one for one in lost if bool(regex.fullmatch(part[0], unicodedata.normalize(form, one))) != is_listed]
        if not lost:
            return str(part[0])
        if not is_listed:  # the class lists what stays
            return f"(?:(?![{regex.escape(''.join(unicodedata.normalize(form, one) for one in lost))}]){part[0]})"
        spellings = dict.fromkeys(regex.escape(_normal(one, form, "remove")) for one in lost)
        return f"(?:{'|'.join([*spellings, part[0]])})"

    return str(_PART.sub(respelled, pattern))
