"""A trained vocabulary as a value."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hubtok.engine import BYTE_VALUES
from hubtok.engine.arrays import Array, Ragged
from hubtok.engine.encode import apply_merges

Pair = tuple[int, int]  # the ids of two tokens that merge into the next free id

BYTE_TOKENS = tuple(bytes([byte]) for byte in range(BYTE_VALUES))

MOST_CREDIT = 15


class Merge(NamedTuple):
    """Two tokens, and the token that they make, by their ids."""

    left: int
    right: int
    result: int


class Piece(NamedTuple):
    """A token for fewest-token encoding, and its weighted uses in the training text."""

    text: str
    uses: int


@dataclass(frozen=True)
class MergeVocabulary:
    """Tokens that are made by applying merges in order. By default it holds only the bytes, each under its value.

    >>> vocabulary = MergeVocabulary().extended([(97, 98), (256, 99)])
    >>> vocabulary.tokens[vocabulary.first_learned :]
    (b'ab', b'abc')
    """

    tokens: tuple[bytes, ...] = BYTE_TOKENS  # by id
    merges: tuple[Merge, ...] = ()
    first_learned = BYTE_VALUES

    def extended(self, pairs: Iterable[Pair]) -> "MergeVocabulary":
        tokens, merges = list(self.tokens), list(self.merges)
        for left, right in pairs:
            merges.append(Merge(left, right, len(tokens)))
            tokens.append(tokens[left] + tokens[right])
        return MergeVocabulary(tuple(tokens), tuple(merges))

    def extended_size(self, pairs: Iterable[Pair], limit: int) -> int:
        """How many bytes the pairs' tokens would add, without making them. Counting stops once `limit` is passed."""
        sizes = [len(token) for token in self.tokens]
        total = 0
        for left, right in pairs:
            sizes.append(sizes[left] + sizes[right])
            total += sizes[-1]
            if total > limit:
                break
        return total

    def encode(self, pieces: Ragged, workers: int) -> Array:
        """The ids of all the pieces, end to end. No merge crosses from one piece to the next."""
        symbols = pieces.data.astype(np.int32)
        merges = np.array(self.merges, np.int64).reshape(-1, 3)
        return apply_merges(Ragged(symbols, pieces.offsets), merges, workers).data


@dataclass(frozen=True)
class PieceVocabulary:
    """Tokens of whole characters, for encoding by the fewest tokens."""

    pieces: tuple[Piece, ...]  # the most used first
    given: tuple[bytes, ...] = BYTE_TOKENS  # the tokens whose ids come before the pieces'

    @property
    def first_learned(self) -> int:
        return len(self.given)

    @cached_property
    def tokens(self) -> tuple[bytes, ...]:
        return (*self.given, *(piece.text.encode() for piece in self.pieces))


@dataclass(frozen=True)
class UnigramVocabulary(PieceVocabulary):
    """Tokens of whole characters, for encoding by the least total cost."""

    costs: Mapping[bytes, int] = field(kw_only=True)  # of each piece and each ASCII character


Vocabulary = MergeVocabulary | PieceVocabulary


def credits(pieces: tuple[Piece, ...]) -> list[int]:
    """Each piece's credit: `MOST_CREDIT` for the most used, less the log of how many times rarer it is."""
    most_uses = max((piece.uses for piece in pieces), default=0)
    return [max(MOST_CREDIT + round(math.log((piece.uses + 1) / (most_uses + 1))), 0) for piece in pieces]
