"""Segmentation at the least cost, which by default is into the fewest tokens, and what each token is worth to it.

The tokens that start at a position are the longest one there and its prefixes. So the text is matched against the
candidates once, and any subset of them (the *live* ones) can then be tried without reading it again.

Every path passes through a point that no live token crosses, so the *spans* of text between such points do not affect
one another. When a few tokens are dropped, only the spans that hold one of them are assessed again.

Tokens are numbered: first the alphabet's symbols, then the candidates. `matching.py` and `paths.py` hold the kernels.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from hubtok.engine import paths
from hubtok.engine.alphabet import frequencies
from hubtok.engine.arrays import Array, Ragged
from hubtok.engine.matching import NO_TOKEN, build_automaton, match
from hubtok.engine.paths import Graph, Worth
from hubtok.parallel import ordered_map

Result = TypeVar("Result")

_BLOCK = 1 << 18  # positions that are assessed together, so that they stay in the processor's cache


class Costs(NamedTuple):
    """What the tokens of a path cost. Whole numbers add up exactly, so ties fall the same way in every library."""

    tokens: Array
    byte: int  # for each byte of a character that is no live token


class Lattice:
    """Weighted text matched against tokens: first the alphabet's symbols, then the longer `candidates`.

    Wherever a method takes `alive`, that says for each token whether it is in the vocabulary. `sizes` holds each
    token's bytes. Here a, b and c are 0, 1 and 2, and "ab", "bc" and "abc" are 3, 4 and 5:

    >>> text = Ragged(np.array([0, 1, 2], np.int32), np.array([0, 3]))
    >>> candidates = Ragged(np.array([0, 1, 1, 2, 0, 1, 2], np.int32), np.array([0, 2, 4, 7]))
    >>> lattice = Lattice(text, np.array([10]), np.array([1, 1, 1]), candidates, workers=1)
    >>> alive = np.ones(6, bool)
    >>> lattice.assess(alive).loss.tolist()
    [0, 0, 0, 0, 0, 10]
    >>> alive[5] = False
    >>> lattice.segment(alive).data.tolist(), lattice.token_count(alive)
    ([3, 2], 20)
    """

    def __init__(self, text: Ragged, weights: Array, symbol_sizes: Array, candidates: Ragged, workers: int) -> None:
        """Match `text` against `candidates`. Both are sequences of symbols, whose bytes `symbol_sizes` gives."""
        self._alphabet = len(symbol_sizes)
        self._offsets = text.offsets
        self._weights = np.array(weights, np.int64)
        self._sequences = np.empty(text.size, paths.SPAN)
        self._sequences["start"] = text.offsets[:-1]
        self._sequences["end"] = text.offsets[1:]
        self._sequences["weight"] = self._weights
        self._longest_sequence = int(np.diff(text.offsets).max(initial=0))
        self._parts = text.parts(workers)
        self._lengths = np.concatenate([np.ones(self._alphabet), np.diff(candidates.offsets)]).astype(np.int16)
        self._first_symbols = np.concatenate([np.arange(self._alphabet), candidates.data[candidates.offsets[:-1]]])
        bytes_before = np.concatenate([[0], np.cumsum(symbol_sizes[candidates.data])])
        candidate_sizes = np.diff(bytes_before[candidates.offsets])
        self.sizes = np.concatenate([symbol_sizes, candidate_sizes]).astype(np.int64)

        automaton = build_automaton(candidates, self._alphabet)
        self._prefixes = automaton.prefixes
        self._longest = np.empty(len(text.data), np.int32)
        self._in_parallel(lambda first, last: match(automaton, text, first, last, self._longest))

        # The last assessment: the tokens that were alive if each cost 1, the paths, and their sums.
        self._assessed: Array | None = None
        self._choices = np.empty(len(text.data), paths.CHOICE)
        self._worth = self._no_worth()

    def _in_parallel(self, task: Callable[[int, int], Result]) -> list[Result]:
        """Run `task(first, last)` on each worker's range of sequences."""
        return list(ordered_map(lambda part: task(*part), self._parts, len(self._parts)))

    def _blocks(self, first: int, last: int) -> list[Array]:
        """Divide a range of sequences into blocks. Those of a block start less than `_BLOCK` positions apart."""
        starts = self._offsets[first:last]
        cuts = np.searchsorted(starts, np.arange(self._offsets[first], self._offsets[last], _BLOCK))
        return np.split(self._sequences[first:last], np.unique(cuts)[1:])

    def _steps(self) -> Array:
        """Make one worker's scratch space, which fits the longest sequence."""
        return np.empty(self._longest_sequence + 1, paths.STEP)

    def _no_worth(self) -> Worth:
        return Worth(np.zeros(len(self.sizes), np.int64), np.zeros(len(self.sizes), np.int64))

    def _longest_among(self, wanted: Array) -> Array:
        """For each token, the longest of itself and its prefixes that is wanted, or else its first symbol."""
        tokens = np.arange(len(wanted), dtype=np.int32)
        is_final = wanted | (tokens < self._alphabet)
        found = np.where(is_final, tokens, self._prefixes)
        while not is_final[found].all():
            found = found[found]  # each round skips twice as many prefixes
        return found

    def _graph(self, alive: Array, costs: Costs) -> Graph:
        """List each token's live prefixes. A symbol that is not alive stays an edge, at the cost of its bytes."""
        live = self._longest_among(alive)
        shorter = live[self._prefixes]
        edges = np.zeros(len(alive), paths.EDGES)
        edges["symbol_cost"] = np.where(alive, costs.tokens, costs.byte * self.sizes)[self._first_symbols]
        upcoming = live  # for each token, the longest of its edges that is not listed yet
        for k in range(paths.EDGES_AT_ONCE):
            is_longer = upcoming >= self._alphabet
            edges["lengths"][:, k] = np.where(is_longer, self._lengths[upcoming], 0)
            edges["costs"][:, k] = costs.tokens[upcoming]
            upcoming = np.where(is_longer, shorter[upcoming], upcoming)
        edges["more"] = np.where(upcoming >= self._alphabet, upcoming, NO_TOKEN)
        return Graph(self._longest, edges, self._prefixes, self._lengths, costs.byte * self.sizes)

    def _changes(self, before: Array, after: Array) -> Array:
        """Describe a change of the live tokens for `paths.find_changed_spans`."""
        differs = before != after
        changes = np.zeros(len(after), paths.CHANGE)
        changes["reach"] = self._lengths[self._longest_among(before | after)]
        changes["matters"] = differs[self._longest_among(differs)]
        return changes

    def occurrences(self) -> Array:
        """Count how often each token occurs in the text, whether or not a path uses it."""
        totals = frequencies(Ragged(self._longest, self._offsets), self._weights, len(self.sizes))
        for length in range(self._lengths.max(), 1, -1):  # wherever a token occurs, so does its prefix
            tokens = np.flatnonzero(self._lengths == length)
            np.add.at(totals, self._prefixes[tokens], totals[tokens])
        return totals

    def assess(self, alive: Array, costs: Costs | None = None) -> Worth:
        """Measure what each token is worth to the cheapest paths. With no `costs`, a token or a byte costs 1.

        The result depends on the arguments alone. With no costs, the time depends on how much has changed.
        """
        graph = self._graph(alive, costs or Costs(np.ones(len(alive), np.int64), 1))
        changes = None if costs or self._assessed is None else self._changes(self._assessed, alive)
        before = self._no_worth() if changes is None else self._worth

        def assess_part(first: int, last: int) -> Worth:
            """Bring the paths of one range of sequences up to date, and return what that adds to the sums."""
            gain = self._no_worth()
            steps = self._steps()
            room = np.empty(_BLOCK + self._longest_sequence, paths.SPAN)
            for spans in self._blocks(first, last):
                if changes is not None:
                    spans = room[: paths.find_changed_spans(self._longest, changes, spans, room)]
                    paths.add_worth(self._choices, self._lengths, spans, -1, gain)
                paths.choose_paths(graph, spans, steps, self._choices)
                paths.add_worth(self._choices, self._lengths, spans, 1, gain)
            return gain

        uses, loss = np.sum([before, *self._in_parallel(assess_part)], axis=0)
        self._assessed = None if costs else alive.copy()
        self._worth = Worth(uses, loss)
        return Worth(uses.copy(), loss.copy())

    def token_count(self, alive: Array) -> int:
        """Count the tokens on the shortest paths, each sequence by its weight."""
        return int(self.assess(alive).uses @ np.where(alive, 1, self.sizes))

    def segment(self, alive: Array) -> Ragged:
        """Split each sequence into the tokens of its shortest path."""
        if self._assessed is None or not np.array_equal(alive, self._assessed):
            self.assess(alive)
        tokens = np.empty(len(self._longest), np.int32)
        offsets = np.zeros(len(self._offsets), np.int64)
        paths.read_paths(self._choices, self._lengths, Ragged(tokens, offsets), self._sequences)
        return Ragged(tokens[: offsets[-1]], offsets)
