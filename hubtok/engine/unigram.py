"""Choose a vocabulary for a unigram language model, and segment text by likelihood.

A token's cost is its negative log probability plus a fixed penalty, and a text is split into the tokens of least total
cost. Training alternates between splitting the text and counting the tokens (Viterbi EM), and between the two it drops
the tokens whose loss would raise the total least.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from hubtok.engine import BYTE_VALUES
from hubtok.engine.alphabet import Alphabet
from hubtok.engine.arrays import ASCII_CHARACTERS, Array, Ragged
from hubtok.engine.counting import Counted
from hubtok.engine.lattice import Costs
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


def _costs_of(uses: Array) -> Array:
    nats = _PENALTY - np.log((uses + _PRIOR_USES) / (uses.sum() + _PRIOR_USES))
    costs: Array = np.rint(COST_PER_NAT * nats).astype(np.int64)
    return costs


def _prune(pool: Pool, count: int, given: int) -> tuple[Array, Array]:
    """Which tokens stay, `count` besides the first `given` if there are so many, and how often each is used."""
    alive = np.ones(len(pool.names), bool)

    def reassess(uses: Array) -> Worth:
        return pool.lattice.assess(alive, Costs(_costs_of(uses / pool.one_use), BYTE_COST))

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
    sizes = pool.lattice.sizes
    own_costs = np.array([vocabulary.costs.get(name.encode(), BYTE_COST) for name in pool.names], np.int64)

    def cheapest(count: int) -> Cheapest:
        alive = ranks < count
        uses = pool.lattice.assess(alive, Costs(own_costs, BYTE_COST)).uses
        return Cheapest(
            int(uses @ np.where(alive, 1, sizes)), int(uses @ np.where(alive, own_costs, sizes * BYTE_COST))
        )

    return cheapest
