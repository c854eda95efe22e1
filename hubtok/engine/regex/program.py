"""Lay a parsed pattern out as the instructions that a backtracking engine would follow.

A *path* is one way through the instructions, named by the number of the instruction that it has come to. An engine
tries paths in a fixed order, and the first to reach `MATCH` wins.
"""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from hubtok.engine.regex.syntax import (
    AnyOf,
    Character,
    Choice,
    Condition,
    Neighbour,
    Node,
    Repeat,
    Sequence,
    Side,
    UnsupportedPatternError,
)

MATCH = 0  # the number of the instruction that ends a match
_MOST_INSTRUCTIONS = 2000
_MOST_VISITS = 16  # to one instruction at one place in the text


class Take(NamedTuple):
    """Take one character that the atom matches."""

    atom: str
    then: int


class Check(NamedTuple):
    """Go on only where the condition holds."""

    condition: Condition
    then: int


class Fork(NamedTuple):
    """Try each of these instructions in turn."""

    targets: tuple[int, ...]


class Place(NamedTuple):
    """A place between two characters, as the atoms that match on each side. None do beyond the ends of a row."""

    before: frozenset[str]
    after: frozenset[str]


class Outlook(NamedTuple):
    """What some paths come to at one place."""

    takes: tuple[Take, ...]  # those that wait for a character, in the order in which they are tried
    matches: bool  # whether a match ends here, should all of those fail


def _holds(condition: Condition, place: Place) -> bool:
    if isinstance(condition, Neighbour):
        return condition.atom in (place.before if condition.side is Side.BEFORE else place.after)
    return any(_holds(part, place) for part in condition.conditions) != condition.is_negated


def _neighbours(condition: Condition) -> Iterator[Neighbour]:
    if isinstance(condition, Neighbour):
        yield condition
    else:
        for part in condition.conditions:
            yield from _neighbours(part)


class Program:
    """The instructions of a pattern. Every match begins at the one numbered `start`.

    >>> program = Program(Repeat(Character("a"), 1, None))
    >>> program.instructions[1:], program.start
    ([Fork(targets=(2, 0)), Take(atom='a', then=1), Take(atom='a', then=1)], 3)
    """

    def __init__(self, pattern: Node) -> None:
        self.instructions: list[Take | Check | Fork] = [Fork(())]  # this one holds the number of `MATCH`
        self.start = self._lay_out(pattern, then=MATCH)

    def _add(self, instruction: Take | Check | Fork) -> int:
        if len(self.instructions) == _MOST_INSTRUCTIONS:
            raise UnsupportedPatternError("is too large")
        self.instructions.append(instruction)
        return len(self.instructions) - 1

    def _lay_out(self, node: Node, then: int) -> int:
        """Add instructions that match a node and go on to `then`. Returns the number of the first."""
        match node:
            case Character(atom):
                return self._add(Take(atom, then))
            case Neighbour() | AnyOf():
                return self._add(Check(node, then))
            case Choice(branches):
                return self._add(Fork(tuple(self._lay_out(branch, then) for branch in branches)))
            case Sequence(parts):
                for part in reversed(parts):
                    then = self._lay_out(part, then)
                return then
            case Repeat():
                return self._lay_out_repeat(node, then)

    def _lay_out_repeat(self, repeat: Repeat, then: int) -> int:
        """Lay out a{2,4} as aa(?:aa?)?, and a{2,} as aaa*."""

        def again_or_on(again: int) -> Fork:
            return Fork((then, again) if repeat.is_lazy else (again, then))

        if repeat.most is None:
            first = self._add(Fork(()))
            self.instructions[first] = again_or_on(self._lay_out(repeat.body, first))
        else:
            first = then
            for _ in range(repeat.most - repeat.least):
                first = self._add(again_or_on(self._lay_out(repeat.body, first)))
        for _ in range(repeat.least):
            first = self._lay_out(repeat.body, first)
        return first

    def taken_atoms(self) -> frozenset[str]:
        """The atoms that take a character."""
        return frozenset(step.atom for step in self.instructions if isinstance(step, Take))

    def checked_atoms(self, side: Side) -> frozenset[str]:
        """The atoms that conditions look for on one side."""
        conditions = [step.condition for step in self.instructions if isinstance(step, Check)]
        neighbours = [neighbour for condition in conditions for neighbour in _neighbours(condition)]
        return frozenset(neighbour.atom for neighbour in neighbours if neighbour.side is side)

    def follow(self, paths: tuple[int, ...], place: Place) -> Outlook:
        r"""Follow the paths in order, as far as each goes without a character. A match cuts off all that come after.

        Paths that meet are not merged, since Oniguruma tries every one. Where they pile up, as in `(?:\w+ ?)+\.`, it
        may give up on a short row. Such a pattern is left to `tokenizers`, so that training meets what a user would.
        """
        takes: list[Take] = []
        visits = Counter[int]()
        pending = list(reversed(paths))
        while pending:
            path = pending.pop()
            if path == MATCH:
                return Outlook(tuple(takes), matches=True)
            visits[path] += 1
            if visits[path] > _MOST_VISITS:
                raise UnsupportedPatternError("can match the same text in many ways")
            step = self.instructions[path]
            if isinstance(step, Take):
                takes.append(step)
            elif isinstance(step, Fork):
                pending += reversed(step.targets)
            elif _holds(step.condition, place):
                pending.append(step.then)
        return Outlook(tuple(takes), matches=False)
