"""Fewest-token segmentation, and what each token is worth to it.

The tokens that start at a position are the longest one there and its prefixes. So the text is matched against the
candidates once, and any subset of them can then be tried by walking chains of prefixes.
"""

from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from hubtok.engine.alphabet import frequencies
from hubtok.native import Array, Ragged, empty_keys, find_slot, inlined, kernel, prefetch

_EDGE = np.dtype([("shorter", "i4"), ("length", "i2"), ("cost", "i2")])  # `shorter`: the next live prefix, or -1
_STEP = np.dtype([("token", "i4"), ("ahead", "i4"), ("behind", "i4"), ("start", "i4"), ("detour", "i4")])
_FAR = 1 << 29


class _Trie(NamedTuple):
    """Nodes below the alphabet's size are single symbols; any other is that size plus its slot."""

    keys: Array  # (node << 32 | symbol), for `find_slot`
    tokens: Array  # by node; -1 where no candidate ends
    alphabet: int


class Worth(NamedTuple):
    """For each token, on the shortest paths: its weighted uses, and the tokens that losing it alone would add."""

    uses: Array
    loss: Array


class _Pass(NamedTuple):
    offsets: Array
    weights: Array
    longest: Array  # by position: the longest candidate that starts there
    live: Array  # by candidate: itself or its longest live prefix
    edges: Array
    sizes: Array  # by candidate: its bytes


@kernel
def _insert(trie: _Trie, candidates: Ragged) -> None:
    for token in range(len(candidates.offsets) - 1):
        node = np.int64(candidates.data[candidates.offsets[token]])
        for at in range(candidates.offsets[token] + 1, candidates.offsets[token + 1]):
            key = node << 32 | candidates.data[at]
            slot = find_slot(trie.keys, key)
            trie.keys[slot] = key
            node = np.int64(trie.alphabet + slot)
        trie.tokens[node] = trie.alphabet + token


@inlined
def _longest_at(trie: _Trie, data: Array, start: int, end: int) -> Any:
    best = node = np.int64(data[start])
    for at in range(start + 1, end):
        slot = find_slot(trie.keys, node << 32 | data[at])
        if trie.keys[slot] == -1:
            break
        node = np.int64(trie.alphabet + slot)
        best = trie.tokens[node] if trie.tokens[node] >= 0 else best
    return best


@kernel
def _find_prefixes(trie: _Trie, candidates: Ragged, prefixes: Array) -> None:
    for token in range(len(candidates.offsets) - 1):
        start, end = candidates.offsets[token], candidates.offsets[token + 1]
        prefixes[trie.alphabet + token] = _longest_at(trie, candidates.data, start, end - 1)


@kernel
def _match(trie: _Trie, text: Ragged, first: int, last: int, longest: Array) -> None:
    for n in range(first, last):
        for at in range(text.offsets[n], text.offsets[n + 1]):
            longest[at] = _longest_at(trie, text.data, at, text.offsets[n + 1])


@inlined
def _walk_back(work: _Pass, start: int, size: int, steps: Array) -> None:
    """For each position, the fewest tokens `ahead` to the end, and the `token` that begins such a path."""
    steps[size].ahead, steps[size].behind = 0, _FAR
    for at in range(size - 1, -1, -1):
        prefetch(work.live, work.longest[max(start + at - 8, 0)])
        token, best, chosen = work.live[work.longest[start + at]], _FAR, 0
        while token >= 0:
            edge = work.edges[np.uint64(token)]
            cost = edge.cost + steps[np.uint64(at + edge.length)].ahead
            best, chosen = (cost, token) if cost < best else (best, chosen)
            token = edge.shorter
        steps[at].ahead, steps[at].token, steps[at].behind = best, chosen, _FAR


@inlined
def _walk_forward(work: _Pass, start: int, size: int, steps: Array) -> int:
    """List the path's tokens (their `start`) with the shortest `detour` round each. Returns how many.

    Every path crosses a token's first symbol by exactly one edge, so the best detour is the best other such edge.
    """
    at = count = 0
    while at < size:
        token = steps[at].token
        in_bytes = work.sizes[token] - work.edges[token].cost if work.edges[token].length == 1 else _FAR
        steps[count].start, steps[count].detour = at, steps[0].ahead + in_bytes
        at, count = at + work.edges[token].length, count + 1
    steps[count].start, steps[0].behind, upcoming = _FAR, 0, 0
    for at in range(size):
        upcoming += steps[upcoming].start < at
        on_path = steps[at].token if steps[upcoming].start == at else -1
        token, behind = work.live[work.longest[start + at]], steps[at].behind
        while token >= 0:
            edge = work.edges[np.uint64(token)]
            landing = steps[np.uint64(at + edge.length)]
            landing.behind = min(landing.behind, behind + edge.cost)
            crossed = upcoming
            while token != on_path and steps[crossed].start < at + edge.length:
                steps[crossed].detour = min(steps[crossed].detour, behind + edge.cost + landing.ahead)
                crossed += 1
            token = edge.shorter
    return count


@kernel
def _assess(work: _Pass, first: int, last: int, steps: Array, worth: Worth) -> None:
    for n in range(first, last):
        start, size = work.offsets[n], work.offsets[n + 1] - work.offsets[n]
        _walk_back(work, start, size, steps)
        for k in range(_walk_forward(work, start, size, steps)):
            token = steps[steps[k].start].token
            worth.uses[token] += work.weights[n]
            worth.loss[token] += work.weights[n] * (steps[k].detour - steps[0].ahead)


@kernel
def _segment(work: _Pass, first: int, last: int, steps: Array, tokens: Array, counts: Array) -> None:
    """Write each path's tokens at the start of its sequence's room in `tokens`."""
    for n in range(first, last):
        start, size = work.offsets[n], work.offsets[n + 1] - work.offsets[n]
        _walk_back(work, start, size, steps)
        at = 0
        while at < size:
            tokens[start + counts[n]] = steps[at].token
            counts[n] += 1
            at += work.edges[steps[at].token].length


class Lattice:
    """Weighted text matched against tokens: first the alphabet's symbols, then the longer `candidates`."""

    def __init__(self, text: Ragged, weights: Array, symbol_sizes: Array, candidates: Ragged, workers: int) -> None:
        self._alphabet = alphabet = len(symbol_sizes)
        self._offsets, self._weights, self._parts = text.offsets, np.array(weights, np.int64), text.parts(workers)
        self._lengths = np.concatenate([np.ones(alphabet, np.int64), np.diff(candidates.offsets)])
        in_bytes = np.concatenate([[0], np.cumsum(symbol_sizes[candidates.data])])
        self.sizes = np.concatenate([symbol_sizes, np.diff(in_bytes[candidates.offsets])]).astype(np.int64)
        keys = empty_keys(len(candidates.data) // 2 + 1)  # more slots than symbols, so never full
        trie = _Trie(keys, np.full(alphabet + len(keys), -1, np.int32), alphabet)
        _insert(trie, candidates.frozen())
        self._prefixes = np.full(len(self.sizes), -1, np.int32)
        _find_prefixes(trie, candidates.frozen(), self._prefixes)
        self._longest = np.empty(len(text.data), np.int32)
        self._in_parallel(lambda first, last: _match(trie, text.frozen(), first, last, self._longest))

    def _in_parallel(self, task: Any) -> list[Any]:
        with ThreadPoolExecutor(len(self._parts)) as pool:
            return list(pool.map(lambda part: task(*part), self._parts))

    def _steps(self) -> Array:
        return np.empty(np.diff(self._offsets).max(initial=0) + 1, _STEP)

    def _pass(self, alive: Array) -> _Pass:
        """A symbol that is not alive stays an edge, at the cost of its bytes."""
        numbers = np.arange(len(alive), dtype=np.int32)
        live = np.where(alive | (numbers < self._alphabet), numbers, self._prefixes)
        while not np.array_equal(further := live[live], live):
            live = further
        edges = np.zeros(len(alive), _EDGE)
        edges["shorter"] = np.where(self._prefixes < 0, -1, live[self._prefixes])
        edges["length"], edges["cost"] = self._lengths, np.where(alive, 1, self.sizes)
        return _Pass(self._offsets, self._weights, self._longest, live, edges, self.sizes)

    def occurrences(self) -> Array:
        """How often each token occurs in the text, whether or not a path uses it."""
        totals = frequencies(Ragged(self._longest, self._offsets), self._weights, len(self.sizes))
        for length in range(self._lengths.max(), 1, -1):
            tokens = np.flatnonzero(self._lengths == length)
            np.add.at(totals, self._prefixes[tokens], totals[tokens])
        return totals

    def assess(self, alive: Array) -> Worth:
        work = self._pass(alive)

        def assess_part(first: int, last: int) -> Worth:
            worth = Worth(np.zeros(len(alive), np.int64), np.zeros(len(alive), np.int64))
            _assess(work, first, last, self._steps(), worth)
            return worth

        return Worth(*np.sum(self._in_parallel(assess_part), axis=0))

    def token_count(self, alive: Array) -> int:
        return int(self.assess(alive).uses @ np.where(alive, 1, self.sizes))

    def segment(self, alive: Array) -> Ragged:
        work = self._pass(alive)
        tokens, counts = np.full(len(self._longest), -1, np.int32), np.zeros(len(self._weights), np.int64)
        self._in_parallel(lambda first, last: _segment(work, first, last, self._steps(), tokens, counts))
        return Ragged.sized(tokens[tokens >= 0], counts)
