r"""Parse the part of Oniguruma's syntax that a finite automaton can run.

Only syntax that is listed here is accepted, so a feature that is new or rare is never misread. An *atom* is a part of
a pattern that matches one character, such as `a`, `\p{L}` or `[^\s\d]`. It is kept as written, and `tokenizers` is
later asked which characters it matches.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto


class UnsupportedPatternError(Exception):
    """No automaton is made for this pattern. The message says why, and follows the word "it"."""


class Side(Enum):
    """A side of a place between two characters."""

    BEFORE = auto()
    AFTER = auto()


@dataclass(frozen=True)
class Character:
    """Takes one character that the atom matches."""

    atom: str


@dataclass(frozen=True)
class Neighbour:
    """Holds where there is a character on that side, and the atom matches it."""

    side: Side
    atom: str


@dataclass(frozen=True)
class AnyOf:
    """Holds where one of the conditions does. If it is negated, it holds where none does."""

    conditions: tuple[Condition, ...]
    is_negated: bool = False


@dataclass(frozen=True)
class Sequence:
    """Matches its parts one after the other."""

    parts: tuple[Node, ...]


@dataclass(frozen=True)
class Choice:
    """Tries its branches from the left."""

    branches: tuple[Node, ...]


@dataclass(frozen=True)
class Repeat:
    """Matches its body from `least` to `most` times. It tries the most first, unless it is lazy."""

    body: Node
    least: int
    most: int | None  # None for no limit
    is_lazy: bool = False


Condition = Neighbour | AnyOf
Node = Character | Condition | Sequence | Choice | Repeat


def _not(condition: Condition) -> Condition:
    return AnyOf((condition,), is_negated=True)


def _both(first: Condition, second: Condition) -> Condition:
    return AnyOf((_not(first), _not(second)), is_negated=True)


_ROW_START = _not(Neighbour(Side.BEFORE, r"[\s\S]"))
_ROW_END = _not(Neighbour(Side.AFTER, r"[\s\S]"))
_WORD_BEFORE = Neighbour(Side.BEFORE, r"\w")
_WORD_AFTER = Neighbour(Side.AFTER, r"\w")
_WORD_EDGE = AnyOf((_both(_WORD_BEFORE, _not(_WORD_AFTER)), _both(_not(_WORD_BEFORE), _WORD_AFTER)))
_ANCHORS: dict[str, Condition] = {
    r"\A": _ROW_START,
    r"\z": _ROW_END,
    r"\b": _WORD_EDGE,
    r"\B": _not(_WORD_EDGE),
    "^": AnyOf((_ROW_START, _both(Neighbour(Side.BEFORE, r"\n"), _not(_ROW_END)))),  # no line starts at a row's end
    "$": AnyOf((_ROW_END, Neighbour(Side.AFTER, r"\n"))),
}
_ANCHOR = "|".join(map(re.escape, _ANCHORS))

_ESCAPE = "|".join(
    [
        r"\\[pP]\{\^?[A-Za-z0-9_ ]+\}",
        r"\\[sSdDwWhHtnrfv]",
        r"\\[ -/:-@\[-`{-~]",  # a blank or a sign, as itself
        r"\\x[0-7][0-9A-Fa-f]",  # a higher one is a byte, not a character
        r"\\x\{[0-9A-Fa-f]{1,6}\}",
        r"\\u[0-9A-Fa-f]{4}",
    ]
)
_SIMPLE_ATOM = rf"{_ESCAPE}|[^\\\[\](){{}}|^$*+?]"
_POSIX_CLASS = r"\[:\^?(?:alnum|alpha|ascii|blank|cntrl|digit|graph|lower|print|punct|space|upper|word|xdigit):\]"
_CLASS_START = r"\[(?!:)\^?+(?!\])"
_CLASS_ITEM = rf"{_ESCAPE}|{_POSIX_CLASS}|[^\\\[\]]"

_GROUP_START = r"\((?:\?:|\?<[A-Za-z_]\w*>|(?![?*]))"
_LOOKAROUND_START = r"\(\?(?P<behind><?)(?P<sign>[=!])"
# The contractions of GPT-4's pattern and its like: (?i:'s|'t) or (?i:[sdmt]|ll).
_CASELESS_ATOM = r"[A-Za-z0-9 '’]|\[[A-Za-z'’]+\]"
_CASELESS_GROUP = rf"\(\?i:(?P<body>(?:{_CASELESS_ATOM}|\|)+)\)"
# With case ignored, these pairs also match one character, such as ß or ﬁ.
_LIGATURE = re.compile("s[st]|f[fil]", re.IGNORECASE)

# Oniguruma reads {2}? as an optional {2}, and {1,3}+ as a repeat of {1,3}.
_QUANTIFIER = r"(?P<sign>[?*+])(?P<mode>[?+]?)|\{(?P<least>[0-9]+)(?:,(?P<most>[0-9]*)\}(?P<lazy>\??)|\})"
_BOUNDS_OF_SIGNS = {"?": (0, 1), "*": (0, None), "+": (1, None)}
_MOST_QUANTIFIERS = 2  # in a row
_DEEPEST_NESTING = 30


def _may_be_empty(node: Node) -> bool:
    """Whether a node can match without taking a character."""
    match node:
        case Character():
            return False
        case Sequence(parts):
            return all(map(_may_be_empty, parts))
        case Choice(branches):
            return any(map(_may_be_empty, branches))
        case Repeat(body, least):
            return least == 0 or _may_be_empty(body)
    return True


def _possessive(body: Node, sign: str) -> Node:
    """A repeat that gives nothing back. For one character, that is a repeat which stops only where it must."""
    if not isinstance(body, Character):
        raise UnsupportedPatternError("has a possessive repeat of more than one character")
    no_more = _not(Neighbour(Side.AFTER, body.atom))
    if sign == "?":
        return Sequence((Choice((body, no_more)),))  # a bare choice would pass for a lookbehind's body
    return Sequence((Repeat(body, *_BOUNDS_OF_SIGNS[sign]), no_more))


def _repeated(body: Node, quantifier: re.Match[str]) -> Node:
    if quantifier["mode"] == "+":
        return _possessive(body, quantifier["sign"])
    most: int | None
    if quantifier["sign"]:
        least, most = _BOUNDS_OF_SIGNS[quantifier["sign"]]
    else:
        least = int(quantifier["least"])
        most = None if quantifier["most"] == "" else int(quantifier["most"] or least)
        if most is not None and (most < least or most < 2):  # Oniguruma has rules of its own for these
            raise UnsupportedPatternError(f"has `{quantifier[0]}`")
    is_lazy = bool(quantifier["mode"] or quantifier["lazy"])
    if most != 1 and _may_be_empty(body):
        raise UnsupportedPatternError("repeats something that can match no text")
    if isinstance(body, Repeat) and (is_lazy or body.is_lazy):  # Oniguruma rewrites these, not always to the same
        raise UnsupportedPatternError("has a lazy repeat directly inside or around another")
    return Repeat(body, least, most, is_lazy)


def _as_condition(node: Node, side: Side) -> Condition:
    """The body of a lookahead or a lookbehind, as a condition on the characters next to a place."""
    match node:
        case Character(atom):
            return Neighbour(side, atom)
        case Choice(branches):
            return AnyOf(tuple(_as_condition(branch, side) for branch in branches))
        case Neighbour() | AnyOf():
            return node
    direction = "ahead" if side is Side.AFTER else "behind"
    raise UnsupportedPatternError(f"looks {direction} by more than one character")


def _sequence(parts: list[Node]) -> Node:
    return parts[0] if len(parts) == 1 else Sequence(tuple(parts))


def _choice(branches: list[Node]) -> Node:
    return branches[0] if len(branches) == 1 else Choice(tuple(branches))


def _caseless(body: str) -> Node:
    if ligature := _LIGATURE.search(re.sub(r"[\[\]]", "", body)):
        raise UnsupportedPatternError(f"ignores the case of `{ligature[0]}`, which one character can match")
    branches = []
    for branch in body.split("|"):
        branches.append(_sequence([Character(f"(?i:{atom})") for atom in re.findall(_CASELESS_ATOM, branch)]))
    return _choice(branches)


class _Parser:
    """Reads a pattern from left to right. Each method reads one construct, and leaves the place just after it."""

    def __init__(self, pattern: str) -> None:
        self._pattern = pattern
        self._at = 0

    def _peek(self, syntax: str) -> re.Match[str] | None:
        return re.compile(syntax).match(self._pattern, self._at)

    def _take(self, syntax: str) -> re.Match[str] | None:
        """Step over this syntax, if it comes next."""
        if found := self._peek(syntax):
            self._at = found.end()
        return found

    def _require(self, syntax: str) -> None:
        """Step over this syntax, or give up and name what comes in its place."""
        if not self._take(syntax):
            unknown = self._peek(r"(?s)\(\?[a-zA-Z-]*.|\(\*|\\.|\[\^?.|\{[0-9,]*\}|.|")
            assert unknown
            raise UnsupportedPatternError(f"has `{unknown[0]}`")

    def whole(self) -> Node:
        node = self._branches(depth=0)
        self._require(r"\Z")
        return node

    def _branches(self, depth: int) -> Node:
        branches = [self._branch(depth)]
        while self._take(r"\|"):
            branches.append(self._branch(depth))
        return _choice(branches)

    def _branch(self, depth: int) -> Node:
        parts = []
        while not self._peek(r"[|)]|\Z"):
            part = self._item(depth)
            for _ in range(_MOST_QUANTIFIERS):
                if quantifier := self._take(_QUANTIFIER):
                    part = _repeated(part, quantifier)
            parts.append(part)
        return _sequence(parts)

    def _item(self, depth: int) -> Node:
        """An anchor, a group or an atom."""
        if anchor := self._take(_ANCHOR):
            return _ANCHORS[anchor[0]]
        if caseless := self._take(_CASELESS_GROUP):
            return _caseless(caseless["body"])
        if lookaround := self._take(_LOOKAROUND_START):
            side = Side.BEFORE if lookaround["behind"] else Side.AFTER
            condition = _as_condition(self._rest_of_group(depth), side)
            return _not(condition) if lookaround["sign"] == "!" else condition
        if self._take(_GROUP_START):
            return self._rest_of_group(depth)
        return Character(self._atom())

    def _rest_of_group(self, depth: int) -> Node:
        if depth == _DEEPEST_NESTING:
            raise UnsupportedPatternError("is too large")
        node = self._branches(depth + 1)
        self._require(r"\)")
        return node

    def _atom(self) -> str:
        start = self._at
        if not self._take(_CLASS_START):
            self._require(_SIMPLE_ATOM)
            return self._pattern[start : self._at]
        open_classes = 1
        while open_classes:
            if self._take(_CLASS_START):
                open_classes += 1
            elif self._take(r"\]"):
                open_classes -= 1
            else:
                self._require(_CLASS_ITEM)
        return self._pattern[start : self._at]


def _leaves(node: Node) -> Iterator[Character | Condition]:
    match node:
        case Sequence(children) | Choice(children):
            for child in children:
                yield from _leaves(child)
        case Repeat(body):
            yield from _leaves(body)
        case _:
            yield node


def _check_leading_dot(pattern: Node) -> None:
    r"""Refuse a pattern such as `\b.+b`, of which Oniguruma misses some matches.

    Once a pattern that starts with `.*` has failed, it skips the rest of the line, even if only an anchor had failed.
    """
    leaves = list(_leaves(pattern))
    characters = [leaf for leaf in leaves if isinstance(leaf, Character)]
    if characters[:1] == [Character(".")] and len(characters) < len(leaves):
        raise UnsupportedPatternError("starts with `.` and has an anchor or a lookaround")


def parse(pattern: str) -> Node:
    r"""Parse a pattern that `tokenizers` accepts, or raise `UnsupportedPatternError`.

    >>> parse(r"[a-z]+|\s")
    Choice(branches=(Repeat(body=Character(atom='[a-z]'), least=1, most=None, is_lazy=False), Character(atom='\\s')))
    """
    node = _Parser(pattern).whole()
    _check_leading_dot(node)
    return node
