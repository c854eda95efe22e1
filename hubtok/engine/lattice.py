"""Fewest-token segmentation, and what each token is worth to it.

The tokens that start at a position are the longest one there and its prefixes. So the text is matched against the
candidates once, and any subset of them (the *live* ones) can then be tried by walking chains of prefixes.

Tokens are numbered: first the alphabet's symbols, then the candidates. The examples below use the text "abc", the
symbols a, b and c, and the candidates "ab", "bc" and "abc".
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, TypeVar

import numpy as np

from hubtok.engine.alphabet import frequencies
from hubtok.native import NO_KEY, Array, Ragged, empty_keys, find_slot, inlined, kernel, pack, prefetch

Result = TypeVar("Result")

_NO_TOKEN = -1
_FAR = 1 << 29  # more tokens than any path has, with room to add to it in 32 bits
_PREFETCH_AHEAD = 8  # positions

_EDGE = np.dtype(
    [
        ("shorter", "i4"),  # the token's longest live prefix, or _NO_TOKEN
        ("length", "i2"),  # in symbols
        ("cost", "i2"),  # in tokens: 1, or its bytes for a symbol that is not alive
    ]
)
# Scratch space for one sequence. Two lists share the array: one by position, and one by token of the shortest path.
_STEP = np.dtype(
    [
        ("token", "i4"),  # by position: the token that begins a shortest path from here
        ("ahead", "i4"),  # by position: the fewest tokens from here to the end
        ("behind", "i4"),  # by position: the fewest tokens from the beginning to here
        ("start", "i4"),  # by token of the path: its position
        ("detour", "i4"),  # by token of the path: the fewest tokens in a path that avoids it there
    ]
)


class _Trie(NamedTuple):
    """A trie of the candidates. Nodes below `alphabet` are single symbols; any other is `alphabet` plus its slot."""

    keys: Array  # `pack(parent node, symbol)`, for `find_slot`
    tokens: Array  # by node; `_NO_TOKEN` where no candidate ends
    alphabet: int  # the number of symbols


class Worth(NamedTuple):
    """For each token, on the shortest paths: its weighted uses, and the tokens that losing it alone would add."""

    uses: Array
    loss: Array


class _Pass(NamedTuple):
    """What one pass over the text reads, for one choice of live tokens."""

    offsets: Array  # by sequence
    weights: Array  # by sequence
    longest: Array  # by position: the longest token that starts there, live or not
    live: Array  # by token: itself or its longest live prefix
    edges: Array  # by token
    sizes: Array  # by token: its bytes


@kernel
def _insert(trie: _Trie, candidates: Ragged) -> None:
    """Enter the candidates in an empty trie. Every prefix gets a node, but only a whole candidate's has a token.

    "abc" alone -> a node for "ab" with no token, and a node for "abc" with token 3
    """
    for candidate in range(len(candidates.offsets) - 1):
        start = candidates.offsets[candidate]
        end = candidates.offsets[candidate + 1]
        node = np.int64(candidates.data[start])
        for at in range(start + 1, end):
            key = pack(node, candidates.data[at])
            slot = find_slot(trie.keys, key)
            trie.keys[slot] = key
            node = np.int64(trie.alphabet + slot)
        trie.tokens[node] = trie.alphabet + candidate


@inlined
def _longest_at(trie: _Trie, data: Array, start: int, end: int) -> Any:
    """Find the longest token that `data[start:end]` begins with, at least its first symbol: "abb" -> "ab"."""
    node = np.int64(data[start])
    longest = node
    for at in range(start + 1, end):
        slot = find_slot(trie.keys, pack(node, data[at]))
        if trie.keys[slot] == NO_KEY:
            break
        node = np.int64(trie.alphabet + slot)
        if trie.tokens[node] != _NO_TOKEN:
            longest = trie.tokens[node]
    return longest


@kernel
def _find_prefixes(trie: _Trie, candidates: Ragged, prefixes: Array) -> None:
    """Find each candidate's longest proper prefix among the tokens, so that every chain ends at a symbol.

    "abc" -> "ab", "ab" -> "a", "bc" -> "b"
    """
    for candidate in range(len(candidates.offsets) - 1):
        start = candidates.offsets[candidate]
        end = candidates.offsets[candidate + 1]
        prefixes[trie.alphabet + candidate] = _longest_at(trie, candidates.data, start, end - 1)


@kernel
def _match(trie: _Trie, text: Ragged, first: int, last: int, longest: Array) -> None:
    """Find the longest token at each position of the sequences from `first` up to `last`. None leaves its sequence.

    "abc" -> ["abc", "bc", "c"]
    """
    for n in range(first, last):
        end = text.offsets[n + 1]
        for at in range(text.offsets[n], end):
            longest[at] = _longest_at(trie, text.data, at, end)


@inlined
def _walk_back(work: _Pass, start: int, size: int, steps: Array) -> None:
    """Fill in `ahead` and `token` for each position of one sequence, from its end, and reset `behind`.

    All later positions are final when one is reached. Among paths of equal cost the longest first token wins.

    With "abc" not alive: ahead [2, 1, 1, 0], token ["ab", "bc", "c"]
    """
    steps[size].ahead = 0
    steps[size].behind = _FAR
    for at in range(size - 1, -1, -1):
        prefetch(work.live, work.longest[max(start + at - _PREFETCH_AHEAD, 0)])
        best_cost = _FAR
        best_token = 0
        token = work.live[work.longest[start + at]]
        while token >= 0:
            edge = work.edges[np.uint64(token)]
            cost = edge.cost + steps[np.uint64(at + edge.length)].ahead
            if cost < best_cost:
                best_cost = cost
                best_token = token
            token = edge.shorter
        steps[at].ahead = best_cost
        steps[at].token = best_token
        steps[at].behind = _FAR


@inlined
def _list_path(work: _Pass, size: int, steps: Array) -> int:
    """List the `start` of each token on the path that `_walk_back` chose, and then `_FAR`. Returns how many tokens.

    A symbol's first `detour` is to fall back to its bytes. A longer token has none yet.

    With "abc" not alive: 2 tokens, start [0, 2, _FAR]
    """
    at = 0
    count = 0
    while at < size:
        token = steps[at].token
        edge = work.edges[token]
        extra_cost = work.sizes[token] - edge.cost if edge.length == 1 else _FAR
        steps[count].start = at
        steps[count].detour = steps[0].ahead + extra_cost
        at += edge.length
        count += 1
    steps[count].start = _FAR
    return count


@inlined
def _find_detours(work: _Pass, start: int, size: int, steps: Array) -> None:
    """Find the shortest `detour` round each token that `_list_path` listed, filling in `behind` on the way.

    Every path crosses a token's first symbol by exactly one edge, so the best detour is the best other such edge.

    With all alive the path is ["abc"], and its detour is 2: ["ab", "c"]
    """
    steps[0].behind = 0
    upcoming = 0  # the path's first token that starts at or after `at`
    for at in range(size):
        upcoming += int(steps[upcoming].start < at)  # no branch: the processor could not predict it
        on_path = steps[at].token if steps[upcoming].start == at else _NO_TOKEN
        behind = steps[at].behind
        token = work.live[work.longest[start + at]]
        while token >= 0:
            edge = work.edges[np.uint64(token)]
            landing = steps[np.uint64(at + edge.length)]
            landing.behind = min(landing.behind, behind + edge.cost)
            crossed = upcoming
            while token != on_path and steps[crossed].start < at + edge.length:
                steps[crossed].detour = min(steps[crossed].detour, behind + edge.cost + landing.ahead)
                crossed += 1
            token = edge.shorter


@kernel
def _assess(work: _Pass, first: int, last: int, steps: Array, worth: Worth) -> None:
    """Add the sequences from `first` up to `last` to `worth`. Only tokens on a chosen path gain anything.

    With all alive and a weight of 10, "abc" gains 10 uses and a loss of 10 * (2 - 1)
    """
    for n in range(first, last):
        start = work.offsets[n]
        size = work.offsets[n + 1] - start
        _walk_back(work, start, size, steps)
        path_tokens = _list_path(work, size, steps)
        _find_detours(work, start, size, steps)
        for k in range(path_tokens):
            token = steps[steps[k].start].token
            worth.uses[token] += work.weights[n]
            worth.loss[token] += work.weights[n] * (steps[k].detour - steps[0].ahead)


@kernel
def _segment(work: _Pass, first: int, last: int, steps: Array, tokens: Array, counts: Array) -> None:
    """Write each shortest path at the start of its sequence's room in `tokens`, and its length in `counts`.

    With "abc" not alive: tokens ["ab", "c", untouched], counts [2]
    """
    for n in range(first, last):
        start = work.offsets[n]
        size = work.offsets[n + 1] - start
        _walk_back(work, start, size, steps)
        at = 0
        while at < size:
            token = steps[at].token
            tokens[start + counts[n]] = token
            counts[n] += 1
            at += work.edges[token].length


def _build_trie(candidates: Ragged, alphabet: int) -> _Trie:
    """Make the trie of the candidates, over an alphabet of so many symbols."""
    keys = empty_keys(len(candidates.data) // 2 + 1)  # more slots than the candidates have symbols, so never full
    trie = _Trie(keys, np.full(alphabet + len(keys), _NO_TOKEN, np.int32), alphabet)
    _insert(trie, candidates.frozen())
    return trie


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
        self._parts = text.parts(workers)
        self._lengths = np.concatenate([np.ones(self._alphabet, np.int64), np.diff(candidates.offsets)])
        bytes_before = np.concatenate([[0], np.cumsum(symbol_sizes[candidates.data])])
        candidate_sizes = np.diff(bytes_before[candidates.offsets])
        self.sizes = np.concatenate([symbol_sizes, candidate_sizes]).astype(np.int64)

        trie = _build_trie(candidates, self._alphabet)
        self._prefixes = np.full(len(self.sizes), _NO_TOKEN, np.int32)
        _find_prefixes(trie, candidates.frozen(), self._prefixes)
        self._longest = np.empty(len(text.data), np.int32)
        self._in_parallel(lambda first, last: _match(trie, text.frozen(), first, last, self._longest))

    def _in_parallel(self, task: Callable[[int, int], Result]) -> list[Result]:
        """Run `task(first, last)` on each worker's range of sequences."""
        with ThreadPoolExecutor(len(self._parts)) as pool:
            futures = [pool.submit(task, first, last) for first, last in self._parts]
            return [future.result() for future in futures]

    def _steps(self) -> Array:
        """Make one worker's scratch space, which fits the longest sequence."""
        longest_sequence = np.diff(self._offsets).max(initial=0)
        return np.empty(longest_sequence + 1, _STEP)

    def _costs(self, alive: Array) -> Array:
        """How many tokens each takes to write: one if it is alive, else one for each of its bytes."""
        return np.where(alive, 1, self.sizes)

    def _pass(self, alive: Array) -> _Pass:
        """Link each token to its live prefixes. A symbol that is not alive stays an edge, at the cost of its bytes."""
        tokens = np.arange(len(alive), dtype=np.int32)
        is_edge = alive | (tokens < self._alphabet)
        live = np.where(is_edge, tokens, self._prefixes)
        while not is_edge[live].all():
            live = live[live]  # each round skips twice as many dead prefixes
        edges = np.zeros(len(alive), _EDGE)
        edges["shorter"] = np.where(self._prefixes == _NO_TOKEN, _NO_TOKEN, live[self._prefixes])
        edges["length"] = self._lengths
        edges["cost"] = self._costs(alive)
        return _Pass(self._offsets, self._weights, self._longest, live, edges, self.sizes)

    def occurrences(self) -> Array:
        """Count how often each token occurs in the text, whether or not a path uses it."""
        totals = frequencies(Ragged(self._longest, self._offsets), self._weights, len(self.sizes))
        for length in range(self._lengths.max(), 1, -1):  # wherever a token occurs, so does its prefix
            tokens = np.flatnonzero(self._lengths == length)
            np.add.at(totals, self._prefixes[tokens], totals[tokens])
        return totals

    def assess(self, alive: Array) -> Worth:
        """Measure what each token is worth to the shortest paths."""
        work = self._pass(alive)

        def assess_part(first: int, last: int) -> Worth:
            """Measure one range of sequences."""
            worth = Worth(np.zeros(len(alive), np.int64), np.zeros(len(alive), np.int64))
            _assess(work, first, last, self._steps(), worth)
            return worth

        uses, loss = np.sum(self._in_parallel(assess_part), axis=0)
        return Worth(uses, loss)

    def token_count(self, alive: Array) -> int:
        """Count the tokens on the shortest paths, each sequence by its weight."""
        return int(self.assess(alive).uses @ self._costs(alive))

    def segment(self, alive: Array) -> Ragged:
        """Cut each sequence into the tokens of its shortest path."""
        work = self._pass(alive)
        tokens = np.full(len(self._longest), _NO_TOKEN, np.int32)
        counts = np.zeros(len(self._weights), np.int64)
        self._in_parallel(lambda first, last: _segment(work, first, last, self._steps(), tokens, counts))
        return Ragged.sized(tokens[tokens != _NO_TOKEN], counts)
