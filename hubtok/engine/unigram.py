"""Choose a vocabulary for a unigram language model, and segment text by likelihood.

A token's cost is its negative log probability plus a fixed penalty, and a text is split into the tokens of least total
cost. Training alternates between splitting the text and counting the tokens (Viterbi EM), and between the two it drops
the tokens whose loss would raise the total least.

Costs are whole numbers, so that they add up exactly and ties fall the same way in every library. The examples below
use the text "abc", the symbols a, b and c at a cost of 2 each, and the candidates "ab" and "bc" at 3 and 5.
"""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from hubtok.engine import BYTE_VALUES
from hubtok.engine.alphabet import Alphabet
from hubtok.engine.arrays import ASCII_CHARACTERS, Array, Ragged
from hubtok.engine.compiling import inlined, kernel
from hubtok.engine.counting import Counted
from hubtok.engine.lattice import Matches
from hubtok.engine.matching import NO_TOKEN
from hubtok.engine.merge import MergeRules
from hubtok.engine.paths import Worth
from hubtok.engine.prune import Pool, by_use, pool_of, pruned_pool
from hubtok.engine.train import Runner
from hubtok.engine.vocabulary import UnigramVocabulary

COST_PER_NAT = 32
BYTE_COST = 14 * COST_PER_NAT  # of each byte of a character that is no token

_PENALTY = 5  # nats for each token. It shortens the text by 1%, and the model is no worse for it.
_PRIOR_USES = 0.5  # added to each token's uses, so that an unused one has a cost
_OCCURRENCE_WEIGHT = 0.1  # of a use, at the start, for each place where a candidate occurs
_USE_WEIGHT = 0.5  # nats; two tokens that cover for each other both show no loss, and the more used one should stay
_STEP = 0.35  # of the surplus, dropped in one round
_LEAST_STEP = 0.03  # of the vocabulary
_NEVER = 1 << 50  # the cost of a dropped candidate, with room to add to it

# Scratch space for one sequence, by position.
_STEP_TYPE = np.dtype(
    [
        ("token", "i8"),  # the token that begins the cheapest path from here
        ("ahead", "i8"),  # the cost of that path
        ("behind", "i8"),  # the cost of the cheapest path from the beginning to here
        ("detour", "i8"),  # where a token of the chosen path starts: the cost of the cheapest path that avoids it
        ("next_start", "i8"),  # the first position from here on at which a token of the chosen path starts
    ]
)


class _Graph(NamedTuple):
    """A text's tokens, and their costs."""

    matches: Matches
    costs: Array  # by token


@inlined
def _walk_back(graph: _Graph, start: int, size: int, steps: Array) -> None:
    """Fill in `token` and `ahead` for each position of one sequence, from its end, and reset `behind` and `detour`.

    ahead [5, 4, 2, 0], token ["ab", "b", "c"]
    """
    steps[size].ahead = 0
    steps[size].behind = _NEVER
    for at in range(size - 1, -1, -1):
        step = steps[at]
        step.ahead = _NEVER
        step.behind = _NEVER
        step.detour = _NEVER
        token = graph.matches.longest[start + at]
        while token != NO_TOKEN:
            cost = graph.costs[token] + steps[at + graph.matches.lengths[token]].ahead
            if cost < step.ahead:
                step.ahead = cost
                step.token = token
            token = graph.matches.prefixes[token]


@inlined
def _mark_path(graph: _Graph, size: int, steps: Array) -> None:
    """Fill in `next_start` for the path that `_walk_back` chose: next_start [0, 2, 2, 3]."""
    upcoming = 0
    for at in range(size):
        steps[at].next_start = upcoming
        if at == upcoming:
            upcoming += graph.matches.lengths[steps[at].token]
    steps[size].next_start = size


@inlined
def _find_detours(graph: _Graph, start: int, size: int, steps: Array) -> None:
    """Find the `detour` round each token of the path, filling in `behind` on the way.

    Every path covers a token's first symbol with exactly one token, so the best detour takes the best other such one.

    The detour round "ab" is ["a", "b", "c"] at 6, and that round "c" is ["a", "bc"] at 7
    """
    steps[0].behind = 0
    for at in range(size):
        on_path = steps[at].token if steps[at].next_start == at else NO_TOKEN
        token = graph.matches.longest[start + at]
        while token != NO_TOKEN:
            end = at + graph.matches.lengths[token]
            cost = steps[at].behind + graph.costs[token]
            steps[end].behind = min(steps[end].behind, cost)
            covered = steps[at].next_start
            while token != on_path and covered < end:
                steps[covered].detour = min(steps[covered].detour, cost + steps[end].ahead)
                covered = steps[covered + 1].next_start
            token = graph.matches.prefixes[token]


@kernel
def _assess(graph: _Graph, first: int, last: int, steps: Array, worth: Worth) -> None:
    """Add the cheapest paths of the sequences from `first` up to `last` to `worth`.

    With a weight of 10, "ab" gains 10 uses and a loss of 10 * (6 - 5)
    """
    for n in range(first, last):
        start = graph.matches.offsets[n]
        size = graph.matches.offsets[n + 1] - start
        _walk_back(graph, start, size, steps)
        _mark_path(graph, size, steps)
        _find_detours(graph, start, size, steps)
        at = 0
        while at < size:
            token = steps[at].token
            in_bytes = graph.matches.sizes[token] * BYTE_COST - graph.costs[token]
            loss = steps[at].detour - steps[0].ahead
            if graph.matches.lengths[token] == 1:
                loss = min(loss, in_bytes)
            worth.uses[token] += graph.matches.weights[n]
            worth.loss[token] += graph.matches.weights[n] * loss
            at += graph.matches.lengths[token]


@kernel
def _count_uses(graph: _Graph, first: int, last: int, steps: Array, worth: Worth) -> None:
    """Like `_assess`, but add only the uses, which need no detours.

    With a weight of 10, "ab" and "c" gain 10 uses each
    """
    for n in range(first, last):
        start = graph.matches.offsets[n]
        size = graph.matches.offsets[n + 1] - start
        _walk_back(graph, start, size, steps)
        at = 0
        while at < size:
            worth.uses[steps[at].token] += graph.matches.weights[n]
            at += graph.matches.lengths[steps[at].token]


def _sum_paths(add_paths: Callable[..., None], matches: Matches, costs: Array, workers: int) -> Worth:
    """Run `_assess` or `_count_uses` on each worker's share of the text, and add up what they find."""
    graph = _Graph(matches, costs)
    longest_sequence = np.diff(matches.offsets).max(initial=0)

    def sum_part(part: tuple[int, int]) -> Worth:
        worth = Worth(np.zeros(len(costs), np.int64), np.zeros(len(costs), np.int64))
        add_paths(graph, *part, np.empty(longest_sequence + 1, _STEP_TYPE), worth)
        return worth

    with ThreadPoolExecutor(workers) as threads:
        parts = list(threads.map(sum_part, Ragged(matches.longest, matches.offsets).parts(workers)))
    uses, loss = np.sum(parts, axis=0)
    return Worth(uses, loss)


def assess(matches: Matches, costs: Array, workers: int) -> Worth:
    """For each token, its weighted uses on the cheapest paths, and the cost that losing it alone would add."""
    return _sum_paths(_assess, matches, costs, workers)


def _costs_of(uses: Array) -> Array:
    """Each token's cost, from how often each is used."""
    nats = _PENALTY - np.log((uses + _PRIOR_USES) / (uses.sum() + _PRIOR_USES))
    costs: Array = np.rint(COST_PER_NAT * nats).astype(np.int64)
    return costs


def _among(matches: Matches, costs: Array, alive: Array) -> Array:
    """The costs when only some tokens are alive. Any other character falls back to its bytes."""
    return np.where(alive, costs, np.where(matches.lengths == 1, matches.sizes * BYTE_COST, _NEVER))


def _prune(pool: Pool, count: int, given: int) -> tuple[Array, Array]:
    """Which tokens stay, `count` besides the first `given` if there are so many, and how often each is used."""
    matches = pool.lattice.matches
    alive = np.ones(len(pool.names), bool)

    def reassess(uses: Array) -> Worth:
        return assess(matches, _among(matches, _costs_of(uses / pool.one_use), alive), pool.workers)

    worth = reassess(pool.lattice.assess(alive).uses + _OCCURRENCE_WEIGHT * pool.lattice.occurrences())
    while True:
        worth = reassess(worth.uses)
        surplus = int(alive.sum()) - given - count
        if surplus <= 0:
            return alive, worth.uses
        uses = worth.uses / pool.one_use
        nats = worth.loss / pool.one_use / COST_PER_NAT
        discount = 1 - 1 / np.maximum(uses, 1)  # anything can be seen once
        step = int(max(surplus * _STEP, count * _LEAST_STEP, 1))
        pool.drop(alive, given, (nats + _USE_WEIGHT * uses) * discount, min(step, surplus))


def choose_unigrams(
    text: Counted, candidates: Iterable[bytes], count: int, rules: MergeRules, runner: Runner
) -> UnigramVocabulary:
    """Choose up to `count` tokens besides the bytes, so that `text` is likely under their frequencies."""
    pool, alive, uses = pruned_pool(
        Alphabet(text.pieces), text, candidates, count, BYTE_VALUES, rules, runner, prune=_prune
    )
    costs = _costs_of(uses / pool.one_use).tolist()
    whole_characters = [token for token in np.flatnonzero(alive) if not ASCII_CHARACTERS <= token < BYTE_VALUES]
    cost_of = {pool.names[token].encode(): costs[token] for token in whole_characters}
    return UnigramVocabulary(by_use(pool, alive, uses), costs=cost_of)


class Cheapest(NamedTuple):
    """The sums of a text's cheapest paths."""

    tokens: int
    cost: int


def cheapest_paths(text: Ragged, vocabulary: UnigramVocabulary, workers: int) -> Callable[[int], Cheapest]:
    """A function that splits `text` by likelihood, using the bytes and only the first so many pieces."""
    pool, ranks = pool_of(text, vocabulary, workers)
    matches = pool.lattice.matches
    own_costs = np.array([vocabulary.costs.get(name.encode(), BYTE_COST) for name in pool.names], np.int64)

    def cheapest(count: int) -> Cheapest:
        alive = ranks < count
        costs = _among(matches, own_costs, alive)
        uses = _sum_paths(_count_uses, matches, costs, workers).uses
        return Cheapest(int(uses @ np.where(alive, 1, matches.sizes)), int(uses @ costs))

    return cheapest
