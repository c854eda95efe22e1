"""Choose the vocabulary for fewest-token encoding: start with too many candidates, and drop the least useful.

Pruning changes how the text is cut, which makes other pairs frequent. So the survivors are merged again into fresh
candidates, and pruned again.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hubtok.counting import Counted
from hubtok.engine.alphabet import Alphabet, symbols_of
from hubtok.engine.lattice import Lattice
from hubtok.engine.merge import Corpus, Rules, learn_merges
from hubtok.engine.train import Effort
from hubtok.native import Array, Ragged

SURPLUS = 3  # candidates to start from, for each token wanted
_REGROWTHS = 1  # a second gains under 0.1%
_FRESH = 0.5  # candidates that a regrowth adds, for each token wanted
_STEP = 0.5  # of the surplus, dropped in one round
_LEAST_STEP = 0.03  # of the vocabulary
_USE_WEIGHT = 0.1  # two tokens that cover for each other both show no loss; the more used one should stay
_BYTE_NAME = re.compile(r"<0x..>")  # the byte-fallback decoder would read such a token as a byte


class Piece(NamedTuple):
    text: str
    uses: int


class _Pool:
    """Text, and the tokens that compete for it: the alphabet's symbols, then the candidates."""

    def __init__(self, alphabet: Alphabet, text: Ragged, weights: Array, candidates: list[str], workers: int) -> None:
        self.names = alphabet.names + candidates
        self._spelled = alphabet.translate(Ragged.of(name.encode() for name in candidates))
        self._characters, self._unit = len(alphabet.spellings), weights.min() if len(weights) else 1
        self.lattice = Lattice(text, weights, alphabet.symbols()["size"], self._spelled, workers)

    def _needed(self, alive: Array) -> Array:
        """The bytes, and each character inside a live token: the stock model costs a missing one differently."""
        needed = np.arange(len(alive)) < 256
        needed[self._spelled.data[np.repeat(alive[self._characters :], np.diff(self._spelled.offsets))]] = True
        return needed

    def prune(self, count: int) -> tuple[Array, Array]:
        """Which tokens stay, `count` besides the bytes if there are so many, and how often each is used."""
        alive = np.ones(len(self.names), bool)
        fallback = np.log(np.maximum(self.lattice.occurrences() / self._unit, 1))
        while True:
            worth, surplus = self.lattice.assess(alive), int(alive.sum()) - 256 - count
            if surplus <= 0:
                return alive, worth.uses
            free = np.flatnonzero(alive & ~self._needed(alive))
            uses, loss = worth.uses[free] / self._unit, worth.loss[free] / self._unit
            # What counts is the worth on new text. A token's first use is discounted, since anything can be seen once;
            # and a common string is worth keeping though longer tokens hide it here, since new words will need it.
            value = (loss + _USE_WEIGHT * uses) * (1 - 1 / np.maximum(uses, 1)) + fallback[free]
            step = int(max(surplus * _STEP, count * _LEAST_STEP, 1))
            alive[free[np.lexsort((-free, value.round(6)))[: min(step, surplus)]]] = False


def _usable(tokens: list[str]) -> list[str]:
    return [token for token in dict.fromkeys(tokens) if len(token) > 1 and not _BYTE_NAME.fullmatch(token)]


def _whole_characters(tokens: list[bytes]) -> list[str]:
    return [text for token in tokens if (text := token.decode("utf-8", "ignore")).encode() == token]


def _regrown(pool: _Pool, alive: Array, weights: Array, rules: Rules, count: int) -> list[str]:
    """The live tokens, and `count` merges of them as the text is now cut."""
    names, corpus = list(pool.names), Corpus(pool.lattice.segment(alive), weights, np.zeros(0))
    merges, _ = learn_merges(corpus, symbols_of(names), rules, count, lambda done: None)
    for left, right, _ in merges.tolist():
        names.append(names[left] + names[right])
    return [name for name, live in zip(names, [*alive, *[True] * len(merges)], strict=True) if live]


def choose_pieces(text: Counted, candidates: list[bytes], count: int, rules: Rules, effort: Effort) -> list[Piece]:
    """Up to `count` tokens besides the bytes, that cut `text` into few pieces. The most used comes first."""
    alphabet, names = Alphabet(text.pieces), _whole_characters(candidates)
    sequences = alphabet.translate(text.pieces)
    for done in range(_REGROWTHS + 1):
        effort.progress("Pruning", done, _REGROWTHS + 1)
        pool = _Pool(alphabet, sequences, text.counts, _usable(names), effort.workers)
        alive, uses = pool.prune(count)
        if done < _REGROWTHS:
            names = _regrown(pool, alive, text.counts, rules, int(count * _FRESH))
    pieces = [Piece(pool.names[token], int(uses[token])) for token in np.flatnonzero(alive)[256:]]
    return sorted(pieces, key=lambda piece: (-piece.uses, piece.text))


def token_counter(text: Ragged, tokens: list[str], workers: int) -> Callable[[int], int]:
    """A function that gives the fewest tokens in `text`, using the bytes and only the first so many of `tokens`."""
    alphabet, longer = Alphabet(text, Ragged.of(token.encode() for token in tokens)), [t for t in tokens if len(t) > 1]
    pool = _Pool(alphabet, alphabet.translate(text), np.ones(text.size, np.int64), longer, workers)
    rank = {token: number for number, token in enumerate(tokens)}
    ranks = np.array([-1] * 256 + [rank.get(name, len(tokens)) for name in pool.names[256:]])
    return lambda count: pool.lattice.token_count(ranks < count)
