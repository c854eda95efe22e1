"""Turn text into symbols, the units that merges and lattices work on.

The first symbols are the bytes. Each character of more than one byte follows, in code point order.
"""

import numpy as np

from hubtok.engine import BYTE_VALUES
from hubtok.engine.arrays import ASCII_CHARACTERS, CODE_POINTS, Array, Ragged, as_code_points, count_code_points, decode
from hubtok.engine.compiling import kernel
from hubtok.engine.merge import SYMBOL, UNSPELLED
from hubtok.engine.pair_index import Spelled
from hubtok.engine.regex.oniguruma import members


@kernel
def _translate(text: Ragged, symbol_of: Array, result: Ragged) -> None:
    """Write one symbol for each character of `text` to `result`: ["ab", "c"] -> [[97, 98], [99]]."""
    written = 0
    for n in range(len(text.offsets) - 1):
        at = text.offsets[n]
        end = text.offsets[n + 1]
        while at < end:
            point, at = decode(text.data, at)
            result.data[np.uint64(written)] = symbol_of[np.uint64(point)]
            written += 1
        result.offsets[n + 1] = written


@kernel
def _add_weights(sequences: Ragged, weights: Array, totals: Array) -> None:
    """Add each sequence's weight to the total of each symbol in it. `totals` must reach the largest symbol.

    [[0, 2, 0], [2]] with weights [10, 1] -> [20, 0, 11]
    """
    for n in range(len(weights)):
        for at in range(sequences.offsets[n], sequences.offsets[n + 1]):
            totals[sequences.data[at]] += weights[n]


def frequencies(sequences: Ragged, weights: Array, symbols: int) -> Array:
    """Count the occurrences of each of so many symbols, each sequence by its weight.

    >>> sequences = Ragged(np.array([0, 2, 0, 2], np.int32), np.array([0, 3, 4]))
    >>> frequencies(sequences, np.array([10, 1]), 3).tolist()
    [20, 0, 11]
    """
    totals = np.zeros(symbols, np.int64)
    _add_weights(sequences.frozen(), np.array(weights, np.int64), totals)
    return totals


def symbols_of(tokens: list[str]) -> Array:
    """Make a symbol table in which symbol `n` is the token `tokens[n]`. No token may be empty.

    >>> symbols_of([" of the"])[["size", "words", "opens", "closes"]].tolist()
    [(7, 2, False, True)]
    """
    text = Ragged.of(token.encode() for token in tokens)
    table = np.zeros(len(tokens), SYMBOL)
    table["id"] = np.arange(len(tokens))
    table["size"] = np.diff(text.offsets)
    points, offsets = as_code_points(text)
    in_word = ~np.isin(points, np.flatnonzero(members(r"\s", 0)))
    starts_word = in_word & ~np.roll(in_word, 1)
    table["opens"] = starts_word[offsets[:-1]] = in_word[offsets[:-1]]
    table["closes"] = in_word[offsets[1:] - 1]
    table["words"] = np.diff(np.append(0, np.cumsum(starts_word))[offsets])
    return table


class Alphabet:
    """The bytes, and the longer characters of some texts.

    Attributes:
        spellings: each symbol's bytes.
        names: each symbol's text; U+FFFD for a byte that is no character.
        longer: the characters that take more than one byte.
    """

    def __init__(self, *texts: Ragged) -> None:
        points = np.unique(np.concatenate([np.flatnonzero(count_code_points(text)) for text in texts]))
        points = points[points >= ASCII_CHARACTERS]
        self.spellings = [bytes([byte]) for byte in range(BYTE_VALUES)]
        self.spellings += [chr(point).encode() for point in points]
        self.names = [spelling.decode("utf-8", "replace") for spelling in self.spellings]
        data, offsets = Ragged.of(self.spellings[BYTE_VALUES:])
        self.longer = Spelled(np.arange(BYTE_VALUES, len(self.spellings)), Ragged(data.astype(np.int32), offsets))
        self._symbol_of = np.zeros(CODE_POINTS, np.int32)
        self._symbol_of[:ASCII_CHARACTERS] = np.arange(ASCII_CHARACTERS)
        self._symbol_of[points] = self.longer.symbols

    def symbols(self) -> Array:
        """Make the symbol table before any merge, in which only the bytes are tokens."""
        table = symbols_of(self.names)
        table["size"][:BYTE_VALUES] = 1
        table["id"][BYTE_VALUES:] = UNSPELLED
        return table

    def translate(self, text: Ragged) -> Ragged:
        """Replace each character by its symbol.

        >>> text = Ragged.of(["aé".encode()])
        >>> Alphabet(text).translate(text).data.tolist() == [97, BYTE_VALUES]
        True
        """
        data, offsets = np.empty(len(text.data), np.int32), np.zeros(text.size + 1, np.int64)
        _translate(text.frozen(), self._symbol_of, Ragged(data, offsets))
        return Ragged(data[: offsets[-1]], offsets)
