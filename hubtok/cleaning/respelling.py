"""Spell the rules of `replace` and `remove` as the normalised text is spelled, so that they match what they name."""

import unicodedata
from collections.abc import Mapping

import regex

from hubtok.cleaning.normal_forms import Form
from hubtok.errors import InputError

_ESCAPE = r"\\(?:x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|N\{[^}]+\})"
_CHARACTER = rf"{_ESCAPE}|\\[pP]\{{[^}}]*\}}|\\.|."
_CLASS = r"\[(?P<negated>\^?)(?P<members>\]?(?:\[:\w+:\]|\\.|[^\]])*)\]"
_LITERAL = rf"(?:{_ESCAPE}|[^\\\[\](){{}}|?*+.^$])(?:\p{{M}}|{_ESCAPE}|[^\x00-\x7f])*"
_PART = regex.compile(rf"(?s){_CLASS}|(?P<literal>{_LITERAL})|{_CHARACTER}")
_MEMBER = regex.compile(rf"(?s)({_CHARACTER})(?:-({_CHARACTER}))?")


class CannotActError(InputError):
    """A rule names a character that normalising merges with ordinary text."""

    def __init__(self, key: str, named: str, form: Form) -> None:
        """`key` is `replace` or `remove`."""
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
        is_as_meant = unicodedata.normalize(form, old) == new or any(old in written for _, written in rules)
        rules.append((old if is_as_meant else _normal(old, form, "replace"), new))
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
        """A letter with its marks, as a pattern."""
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
