"""Compile a pattern's syntax tree to a program, and that to an automaton that finds the same matches."""

from collections import Counter
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from hubtok.engine.arrays import CODE_POINTS, PLANE_SIZE, Array
from hubtok.engine.regex import syntax
from hubtok.engine.regex.oniguruma import members
from hubtok.engine.regex.syntax import Character, Condition, Neighbour, Node, Repeat, Side

MATCH = 0  # the number of the instruction that ends a match
_MOST_INSTRUCTIONS = 2000
_MOST_VISITS = 16  # to one instruction at one place in the text

EDGE = 0  # the class of what lies beyond either end of a row
DEAD = 0  # the state with no open path
MATCHES = 1  # the bit of a move which says that a match ends before the character
_MOST_ATOMS = 200
_MOST_CLASSES = 256  # a class is a byte
_MOST_MOVES = 50_000

Atoms = frozenset[str]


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
            raise syntax.UnsupportedPatternError("is too large")
        self.instructions.append(instruction)
        return len(self.instructions) - 1

    def _lay_out(self, node: Node, then: int) -> int:
        """Add instructions that match a node and go on to `then`. Returns the number of the first."""
        match node:
            case Character(atom):
                return self._add(Take(atom, then))
            case Neighbour() | syntax.AnyOf():
                return self._add(Check(node, then))
            case syntax.Choice(branches):
                return self._add(Fork(tuple(self._lay_out(branch, then) for branch in branches)))
            case syntax.Sequence(parts):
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
        return frozenset(step.atom for step in self.instructions if isinstance(step, Take))

    def checked_atoms(self, side: Side) -> frozenset[str]:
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
                raise syntax.UnsupportedPatternError("can match the same text in many ways")
            step = self.instructions[path]
            if isinstance(step, Take):
                takes.append(step)
            elif isinstance(step, Fork):
                pending += reversed(step.targets)
            elif _holds(step.condition, place):
                pending.append(step.then)
        return Outlook(tuple(takes), matches=False)


class Automaton(NamedTuple):
    """A pattern as arrays. A state is the index in `moves` at which its row begins."""

    classes: Array  # of each code point
    moves: Array  # at state + class: twice the next state, plus `MATCHES` or not
    starts: Array  # the first state, by the class of the character before the match
    leaps: Array  # see `_leaps`
    looks_behind: bool  # if not, all of `starts` are the same


class _OpenPaths(NamedTuple):
    paths: tuple[int, ...]
    before: Atoms  # those that conditions look behind for, and that the last character matches


def _classify(atoms: list[str], planes: frozenset[int]) -> tuple[Array, list[Atoms]]:
    """The class of each code point in these planes, and the atoms that match each class."""
    classes = np.zeros(CODE_POINTS, np.uint8)
    numbers: dict[Atoms, int] = {}
    for plane in sorted(planes):
        is_member = np.array([members(atom, plane) for atom in atoms], bool).reshape(len(atoms), PLANE_SIZE)
        # Neighbouring code points are mostly alike, so only the first of each run is looked at.
        changes = np.flatnonzero((is_member[:, 1:] != is_member[:, :-1]).any(axis=0)) + 1
        run_starts = np.concatenate([[0], changes])
        run_classes = []
        for flags in is_member[:, run_starts].T.tolist():
            matching = frozenset(atom for atom, matches in zip(atoms, flags, strict=True) if matches)
            run_classes.append(numbers.setdefault(matching, EDGE + 1 + len(numbers)))
        if len(numbers) >= _MOST_CLASSES:
            raise syntax.UnsupportedPatternError("is too large")
        start = plane * PLANE_SIZE
        classes[start : start + PLANE_SIZE] = np.repeat(run_classes, np.diff(run_starts, append=PLANE_SIZE))
    return classes, [frozenset(), *numbers]


def _tabulate(program: Program, class_atoms: list[Atoms]) -> tuple[Array, Array]:
    """Find every state that can be reached. Returns `Automaton.moves` and `Automaton.starts`."""
    checked_before = program.checked_atoms(Side.BEFORE)
    checked_after = program.checked_atoms(Side.AFTER)
    follow = cache(program.follow)
    states = [_OpenPaths((), frozenset())]
    row_of = {states[0]: DEAD}

    def state_after(paths: tuple[int, ...], atoms: Atoms) -> int:
        """The state in which these paths are open after a character that these atoms match. A new one is listed."""
        if not paths:
            return DEAD
        state = _OpenPaths(paths, atoms & checked_before)
        if state not in row_of:
            row_of[state] = len(states) * len(class_atoms)
            states.append(state)
        return row_of[state]

    starts = [state_after((program.start,), atoms) for atoms in class_atoms]
    moves: list[int] = []
    for state in states:  # the list grows meanwhile
        if len(moves) > _MOST_MOVES:
            raise syntax.UnsupportedPatternError("is too large")
        for atoms in class_atoms:
            outlook = follow(state.paths, Place(state.before, atoms & checked_after))
            paths = tuple(take.then for take in outlook.takes if take.atom in atoms)
            move = 2 * state_after(paths, atoms)
            moves.append(move | MATCHES if outlook.matches else move)
    return np.array(moves, np.int32), np.array(starts, np.int32)


def _leaps(moves: Array, starts: Array) -> Array:
    """Tabulate two characters at a time, going straight on from one match to the next where it can end nowhere else.

    At (state + first class) * classes + second class stands four times the next such row, plus 1 if a match ends before
    the first character and 2 if before the second. It is of no use for a pattern that looks behind.
    """
    moves = moves.reshape(-1, len(starts))
    anew = moves[starts[EDGE] // len(starts)] >> 1
    goes_on = (moves == 2 * DEAD + MATCHES) & (anew != DEAD)
    states = np.where(goes_on, anew, moves >> 1)
    between = states // len(starts)
    return np.ravel(4 * len(starts) * states[between] + goes_on[:, :, None] + 2 * goes_on[between]).astype(np.uint32)


def compile_pattern(pattern: str, planes: frozenset[int]) -> Automaton:
    """Make the automaton of a pattern for text in these Unicode planes, or raise `UnsupportedPatternError`.

    Here the columns are the row's edge, any other character, and "a". The rows are dead, at the start, and after "a".

    >>> compile_pattern("a+", frozenset({0})).moves.reshape(-1, 3).tolist()
    [[0, 0, 0], [0, 0, 12], [1, 1, 13]]
    """
    program = Program(syntax.parse(pattern))
    checked_before = program.checked_atoms(Side.BEFORE)
    atoms = program.taken_atoms() | checked_before | program.checked_atoms(Side.AFTER)
    if len(atoms) > _MOST_ATOMS:
        raise syntax.UnsupportedPatternError("is too large")
    classes, class_atoms = _classify(sorted(atoms), planes)
    moves, starts = _tabulate(program, class_atoms)
    return Automaton(classes, moves, starts, _leaps(moves, starts), looks_behind=bool(checked_before))
