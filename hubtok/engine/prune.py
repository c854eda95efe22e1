"""Choose the vocabulary for fewest-token encoding: start with too many candidates, and drop the least useful.

Pruning changes how the text is split, which makes other pairs frequent. So the survivors are merged again into fresh
candidates, and pruned again.
"""

import re
from collections.abc import Callable, Iterable

import numpy as np

from hubtok.engine import BYTE_VALUES
from hubtok.engine.alphabet import Alphabet, symbols_of
from hubtok.engine.arrays import Array, Ragged
from hubtok.engine.counting import Counted, added_up
from hubtok.engine.lattice import Lattice
from hubtok.engine.merge import MergeCorpus, MergeRules, learn_merges
from hubtok.engine.paths import Worth
from hubtok.engine.train import WORD_RULES, Runner, spelling_merges, train_words
from hubtok.engine.vocabulary import MergeVocabulary, Piece, PieceVocabulary

SURPLUS = 3  # candidates to start from, for each token wanted
_REGROWTHS = 1  # a second gains under 0.1%
_FRESH = 0.5  # candidates that a regrowth adds, for each token wanted
_STEP = 0.5  # of the surplus, dropped in one round
_LEAST_STEP = 0.03  # of the vocabulary
_USE_WEIGHT = 0.1  # two tokens that cover for each other both show no loss; the more used one should stay
_BYTE_NAME = re.compile(r"<0x..>")  # the byte-fallback decoder would read such a token as a byte


class Pool:
    """Weighted text, and the tokens that compete for it: the bytes, the longer characters, then the candidates.

    A subset of them is an array `alive` with a flag for each.
    """

    def __init__(self, alphabet: Alphabet, text: Ragged, weights: Array, candidates: list[str], workers: int) -> None:
        self.names = alphabet.names + candidates
        self._first_candidate = len(alphabet.spellings)
        self._spelled = alphabet.translate(Ragged.of(name.encode() for name in candidates))
        self.one_use = weights.min() if len(weights) else 1  # the weight of a piece that was seen once
        self.lattice = Lattice(text, weights, alphabet.symbols()["size"], self._spelled, workers)

    def _needed(self, alive: Array, given: int) -> Array:
        """The given tokens, and each character inside a live one: the stock model costs a missing one differently."""
        needed = np.arange(len(alive)) < given
        in_live_token = np.repeat(alive[self._first_candidate :], np.diff(self._spelled.offsets))
        needed[self._spelled.data[in_live_token]] = True
        return needed

    def drop(self, alive: Array, given: int, values: Array, count: int) -> None:
        """Clear the flags of the `count` least valuable tokens that may go. Of equals, the later goes first."""
        droppable = np.flatnonzero(alive & ~self._needed(alive, given))
        least_valuable_first = droppable[np.lexsort((-droppable, values[droppable].round(6)))]
        alive[least_valuable_first[:count]] = False


Prune = Callable[[Pool, int, int], tuple[Array, Array]]  # as `_prune`


def _values(worth: Worth, one_use: int, commonness: Array) -> Array:
    """Estimate what each token is worth on new text.

    A token's first use is discounted, since anything can be seen once. A common string is worth keeping though
    longer tokens hide it here, since new words will need it.
    """
    uses, loss = worth.uses / one_use, worth.loss / one_use
    discount = 1 - 1 / np.maximum(uses, 1)
    values: Array = (loss + _USE_WEIGHT * uses) * discount + commonness
    return values


def _prune(pool: Pool, count: int, given: int, fixed: Array | bool = False) -> tuple[Array, Array]:
    """Which tokens stay, `count` besides the first `given` if there are so many, and how often each is used.

    Those that `fixed` flags are among the `count`.
    """
    alive = np.ones(len(pool.names), bool)
    commonness = np.where(fixed, np.inf, np.log(np.maximum(pool.lattice.occurrences() / pool.one_use, 1)))
    while True:
        worth = pool.lattice.assess(alive)
        surplus = int(alive.sum()) - given - count
        if surplus <= 0:
            return alive, worth.uses
        step = int(max(surplus * _STEP, count * _LEAST_STEP, 1))
        pool.drop(alive, given, _values(worth, pool.one_use, commonness), min(step, surplus))


def _usable(tokens: list[str]) -> list[str]:
    """The distinct tokens that are longer than a character. Single characters are in the pool already."""
    return [token for token in dict.fromkeys(tokens) if len(token) > 1 and not _BYTE_NAME.fullmatch(token)]


def _whole_characters(tokens: Iterable[bytes]) -> list[str]:
    """The tokens that hold no part of a character, as text."""
    return [text for token in tokens if (text := token.decode("utf-8", "ignore")).encode() == token]


def _regrown(pool: Pool, alive: Array, weights: Array, rules: MergeRules, count: int) -> list[str]:
    """The live tokens, and `count` merges of them as the text is now split."""
    corpus = MergeCorpus.of(Counted(pool.lattice.segment(alive), weights), symbols_of(pool.names), count)
    merges, _ = learn_merges(corpus, rules, lambda done: None)
    names = list(pool.names)
    for left, right, _ in merges.tolist():
        names.append(names[left] + names[right])
    survivors = [name for name, live in zip(pool.names, alive, strict=True) if live]
    return survivors + names[len(pool.names) :]


def pruned_pool(
    alphabet: Alphabet,
    text: Counted,
    candidates: Iterable[bytes],
    count: int,
    given: int,
    rules: MergeRules,
    runner: Runner,
    prune: Prune,
    allows: Callable[[str], bool] = bool,
) -> tuple[Pool, Array, Array]:
    """Prune the candidates, regrow them, and prune again. Returns the last pool, and what `prune` made of it."""
    sequences = alphabet.translate(text.pieces)
    names = _whole_characters(candidates)
    for rounds_done in range(_REGROWTHS + 1):
        runner.progress("Pruning", rounds_done, _REGROWTHS + 1)
        pool = Pool(alphabet, sequences, text.counts, list(filter(allows, _usable(names))), runner.workers)
        alive, uses = prune(pool, count, given)
        if rounds_done < _REGROWTHS:
            names = _regrown(pool, alive, text.counts, rules, int(count * _FRESH))
            del pool  # before the next one takes as much memory again
    return pool, alive, uses


def by_use(pool: Pool, alive: Array, uses: Array) -> tuple[Piece, ...]:
    """The live tokens other than the bytes, the most used first."""
    pieces = [Piece(pool.names[token], int(uses[token])) for token in np.flatnonzero(alive)[BYTE_VALUES:]]
    return tuple(sorted(pieces, key=lambda piece: (-piece.uses, piece.text)))


def choose_pieces(
    text: Counted,
    candidates: Iterable[bytes],
    count: int,
    rules: MergeRules,
    runner: Runner,
    keeps_characters: bool = False,
    allows: Callable[[str], bool] = bool,
) -> PieceVocabulary:
    """Choose up to `count` tokens besides the bytes, so that they split `text` into few pieces.

    With `keeps_characters`, every character of the text is a token too, and does not count. A longer token is
    chosen only if `allows` it.
    """
    alphabet = Alphabet(text.pieces)
    given = len(alphabet.spellings) if keeps_characters else BYTE_VALUES
    pruned = pruned_pool(alphabet, text, candidates, count, given, rules, runner, _prune, allows)
    return PieceVocabulary(by_use(*pruned))


def choose_more_pieces(
    words: Counted, known: set[str], count: int, runner: Runner, allows: Callable[[str], bool]
) -> list[str]:
    """Choose up to `count` tokens that, with the `known` ones and every character, split the words into few pieces.

    Returns the most used first. Each is longer than a character, and is one that `allows` takes.

    >>> words = Counted(Ragged.of([b"abc", b"abd"]), np.array([3, 2]))
    >>> choose_more_pieces(words, {"ab"}, 1, Runner(), bool)
    ['abc']
    """
    if count <= 0 or not words.pieces.size:
        return []
    alphabet = Alphabet(words.pieces)
    letters = set(words.pieces.data.tobytes().decode())
    usable = sorted(token for token in known if letters.issuperset(token) and allows(token))
    merges = train_words(words, SURPLUS * count + len(usable) + spelling_merges(words), runner)
    candidates = [*map(str.encode, usable), *MergeVocabulary().extended(merges).tokens]

    def prune(pool: Pool, count: int, given: int) -> tuple[Array, Array]:
        fixed = np.array([name in known for name in pool.names])
        fixed[:given] = False
        return _prune(pool, count + int(fixed.sum()), given, fixed)

    pruned = pruned_pool(alphabet, words, candidates, count, len(alphabet.spellings), WORD_RULES, runner, prune, allows)
    return [piece.text for piece in by_use(*pruned) if len(piece.text) > 1 and piece.text not in known]


def pool_of(text: Ragged, vocabulary: PieceVocabulary, workers: int) -> tuple[Pool, Array]:
    """The pool of a trained vocabulary over some text, and each token's place among the vocabulary's pieces."""
    pieces = [piece.text for piece in vocabulary.pieces]
    distinct, counts = added_up([Counted(text, np.ones(text.size, np.int64))])
    alphabet = Alphabet(distinct, Ragged.of(piece.encode() for piece in pieces))
    longer = [piece for piece in pieces if len(piece) > 1]
    pool = Pool(alphabet, alphabet.translate(distinct), counts, longer, workers)

    rank_of = {piece: rank for rank, piece in enumerate(pieces)}
    ranks = np.array([rank_of.get(name, len(pieces)) for name in pool.names])
    ranks[:BYTE_VALUES] = -1  # the bytes are always there
    return pool, ranks


def token_counter(text: Ragged, vocabulary: PieceVocabulary, workers: int) -> Callable[[int], int]:
    """A function that gives the fewest tokens in `text`, using the bytes and only the first so many pieces."""
    pool, ranks = pool_of(text, vocabulary, workers)
    return lambda count: pool.lattice.token_count(ranks < count)
