"""Turn a pattern into a deterministic automaton, which finds the match that Oniguruma finds without backtracking.

A state is the list of paths that are still open, in the order in which Oniguruma would try them. So the last match
that a run passes is the one that Oniguruma prefers. Characters that no atom tells apart form a *class*, and the table
has a column for each class.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from hubtok.engine.regex.oniguruma import members
from hubtok.engine.regex.program import Place, Program
from hubtok.engine.regex.syntax import Side, UnsupportedPatternError, parse
from hubtok.native import CODE_POINTS, PLANE_SIZE, Array

EDGE = 0  # the class of what lies beyond either end of a row
DEAD = 0  # the state with no open path
MATCHES = 1  # the bit of a move which says that a match ends before the character
_MOST_ATOMS = 200
_MOST_CLASSES = 256  # a class is a byte
_MOST_MOVES = 50_000

Atoms = frozenset[str]


class Automaton(NamedTuple):
    """A pattern as arrays. A state is the index in `moves` at which its row begins."""

    classes: Array  # of each code point
    moves: Array  # at state + class: twice the next state, plus `MATCHES` or not
    starts: Array  # the first state, by the class of the character before the match
    looks_behind: bool  # if not, all of `starts` are the same


class _State(NamedTuple):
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
            raise UnsupportedPatternError("is too large")
        start = plane * PLANE_SIZE
        classes[start : start + PLANE_SIZE] = np.repeat(run_classes, np.diff(run_starts, append=PLANE_SIZE))
    return classes, [frozenset(), *numbers]


def _tabulate(program: Program, class_atoms: list[Atoms]) -> tuple[Array, Array]:
    """Find every state that can be reached. Returns `Automaton.moves` and `Automaton.starts`."""
    checked_before = program.checked_atoms(Side.BEFORE)
    checked_after = program.checked_atoms(Side.AFTER)
    follow = cache(program.follow)
    states = [_State((), frozenset())]
    row_of = {states[0]: DEAD}

    def state_after(paths: tuple[int, ...], atoms: Atoms) -> int:
        """The state in which these paths are open after a character that these atoms match. A new one is listed."""
        if not paths:
            return DEAD
        state = _State(paths, atoms & checked_before)
        if state not in row_of:
            row_of[state] = len(states) * len(class_atoms)
            states.append(state)
        return row_of[state]

    starts = [state_after((program.start,), atoms) for atoms in class_atoms]
    moves: list[int] = []
    for state in states:  # the list grows meanwhile
        if len(moves) > _MOST_MOVES:
            raise UnsupportedPatternError("is too large")
        for atoms in class_atoms:
            outlook = follow(state.paths, Place(state.before, atoms & checked_after))
            paths = tuple(take.then for take in outlook.takes if take.atom in atoms)
            move = 2 * state_after(paths, atoms)
            moves.append(move | MATCHES if outlook.matches else move)
    return np.array(moves, np.int32), np.array(starts, np.int32)


def compile_pattern(pattern: str, planes: frozenset[int]) -> Automaton:
    """Make the automaton of a pattern for text in these Unicode planes, or raise `UnsupportedPatternError`.

    Here the columns are the row's edge, any other character, and "a". The rows are dead, at the start, and after "a".

    >>> compile_pattern("a+", frozenset({0})).moves.reshape(-1, 3).tolist()
    [[0, 0, 0], [0, 0, 12], [1, 1, 13]]
    """
    program = Program(parse(pattern))
    checked_before = program.checked_atoms(Side.BEFORE)
    atoms = program.taken_atoms() | checked_before | program.checked_atoms(Side.AFTER)
    if len(atoms) > _MOST_ATOMS:
        raise UnsupportedPatternError("is too large")
    classes, class_atoms = _classify(sorted(atoms), planes)
    moves, starts = _tabulate(program, class_atoms)
    return Automaton(classes, moves, starts, looks_behind=bool(checked_before))
