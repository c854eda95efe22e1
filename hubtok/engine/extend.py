"""Go on merging from where another vocabulary's merges stop.

The new merges start from that vocabulary's own split of each word and run after all of its merges. So each new token is
what its own text becomes, and no old split is undone.
"""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from hubtok.engine.arrays import Ragged
from hubtok.engine.counting import Counted, number_pieces
from hubtok.engine.merge import SYMBOL, UNSPELLED, MergeCorpus, learn_merges
from hubtok.engine.pair_index import NOTHING_SPELLED, Spelled
from hubtok.engine.train import WORD_RULES, Runner, as_pairs
from hubtok.engine.vocabulary import Pair

MayJoin = Callable[[bytes, bytes], bool]


def is_continuation(byte: int) -> bool:
    """Whether a byte of UTF-8 stands inside a character."""
    return byte & 0xC0 == 0x80


class _Speller:
    """Gives one symbol to each *run*: the several tokens in which a vocabulary spells one character.

    A character is then joined whole before it joins its neighbours, so no token is spent on parts of two characters.
    A run that may not become a token stays in pieces.
    """

    def __init__(self, tokens: Sequence[bytes], may_join: MayJoin | None) -> None:
        self.spellings = list(tokens)  # by symbol
        self.runs: list[bytes] = []  # the ids of each symbol after the tokens, as they lie in memory
        self._may_join = may_join
        self._starts_character = np.array([not (token and is_continuation(token[0])) for token in tokens])
        self._symbols: dict[bytes, int] = {}

    def _symbol(self, run: bytes) -> int:
        if run not in self._symbols:
            text = b"".join(self.spellings[token] for token in np.frombuffer(run, np.int32))
            self._symbols[run] = UNSPELLED
            if self._may_join is None or self._may_join(text, b""):
                self._symbols[run] = len(self.spellings)
                self.spellings.append(text)
                self.runs.append(run)
        return self._symbols[run]

    def with_symbols(self, words: Ragged) -> Ragged:
        """Words of token ids, with a symbol in place of each run."""
        runs = Ragged(words.data, np.append(np.flatnonzero(self._starts_character[words.data]), len(words.data)))
        sizes = np.diff(runs.offsets)
        long = np.flatnonzero(sizes > 1)
        as_bytes = Ragged(runs.data.view(np.uint8), runs.offsets * runs.data.itemsize)
        distinct, numbers = number_pieces(as_bytes.take(long))
        symbol_of_run = np.full(runs.size, UNSPELLED, np.int32)
        symbol_of_run[long] = np.array([self._symbol(run) for run in distinct.strings()], np.int32)[numbers]

        is_spelled = symbol_of_run != UNSPELLED
        heads = runs.offsets[:-1][is_spelled]
        data = words.data.copy()
        data[heads] = symbol_of_run[is_spelled]
        is_kept = ~np.repeat(is_spelled, sizes)
        is_kept[heads] = True
        kept = np.flatnonzero(is_kept)
        return Ragged(data[kept], np.searchsorted(kept, words.offsets))


def _spelled_corpus(speller: _Speller, blocks: Iterable[Counted], count: int, workers: int) -> MergeCorpus:
    nothing = Counted(NOTHING_SPELLED.spellings, np.zeros(0, np.int64))
    text = Counted.joined([nothing, *(Counted(speller.with_symbols(words), counts) for words, counts in blocks)])
    spellings = speller.spellings
    spells = np.arange(len(spellings) - len(speller.runs), len(spellings))
    symbols = np.zeros(len(spellings), SYMBOL)
    symbols["id"] = np.arange(len(spellings))
    symbols["id"][spells] = UNSPELLED
    symbols["size"] = [len(spelling) for spelling in spellings]
    data, offsets = Ragged.of(speller.runs)
    runs = Ragged(data.view(np.int32), offsets // np.dtype(np.int32).itemsize)
    return MergeCorpus.of(text, symbols, count, workers, Spelled(spells, runs))


def continue_merges(
    tokens: Sequence[bytes], blocks: Iterable[Counted], count: int, runner: Runner, may_join: MayJoin | None = None
) -> list[Pair]:
    """Learn up to `count` more merges from blocks of words in the ids of `tokens`. Each makes the next id after those.

    `may_join` is asked about the bytes of two old tokens, or of a run of them and nothing. A new token may join any.

    >>> words = Counted(Ragged(np.array([0, 1, 2, 0, 1], np.int32), np.array([0, 3, 5])), np.ones(2, int))
    >>> continue_merges([b"a", b"b", b"c"], [words], 2, Runner())
    [(0, 1), (3, 2)]
    >>> continue_merges([b"a", b"b", b"c"], [words], 2, Runner(), lambda left, right: b"c" in left + right)
    [(1, 2), (0, 3)]
    """
    speller = _Speller(tokens, may_join)

    def is_barred(left: int, right: int) -> bool:
        return may_join is not None and not may_join(speller.spellings[left], speller.spellings[right])

    corpus = _spelled_corpus(speller, blocks, count, runner.workers)
    return as_pairs(*learn_merges(corpus, WORD_RULES, runner.merging(count), is_barred))
