"""Turn text into symbols. Symbols 0-255 are the bytes; each longer character follows, in code point order."""

import numpy as np

from hubtok.engine.merge import SYMBOL, UNSPELLED
from hubtok.engine.split import SPACE, character_classes
from hubtok.native import CODE_POINTS, Array, Ragged, count_code_points, decode, kernel


@kernel
def _translate(text: Ragged, symbol_of: Array, result: Ragged, first: int) -> None:
    """Write the symbols of `text` as the sequences of `result` from number `first` on."""
    count = result.offsets[first]
    for n in range(len(text.offsets) - 1):
        at, end = text.offsets[n], text.offsets[n + 1]
        while at < end:
            point, at = decode(text.data, at)
            result.data[np.uint64(count)] = symbol_of[np.uint64(point)]
            count += 1
        result.offsets[first + n + 1] = count


@kernel
def _add_weights(sequences: Ragged, weights: Array, totals: Array) -> None:
    for n in range(len(weights)):
        for at in range(sequences.offsets[n], sequences.offsets[n + 1]):
            totals[sequences.data[at]] += weights[n]


@kernel
def _describe(tokens: Ragged, classes: Array, table: Array) -> None:
    for n in range(len(table)):
        at, symbol = tokens.offsets[n], table[n]
        symbol.opens = not classes[decode(tokens.data, at)[0]] & SPACE
        while at < tokens.offsets[n + 1]:
            point, at = decode(tokens.data, at)
            solid = not classes[point] & SPACE
            symbol.words += solid and not symbol.closes
            symbol.closes = solid


def frequencies(sequences: Ragged, weights: Array, symbols: int) -> Array:
    totals = np.zeros(symbols, np.int64)
    _add_weights(sequences.frozen(), np.array(weights, np.int64), totals)
    return totals


def symbols_of(tokens: list[str]) -> Array:
    """A symbol table in which symbol `n` is the token `tokens[n]`."""
    table = np.zeros(len(tokens), SYMBOL)
    text = Ragged.of(token.encode() for token in tokens)
    table["id"], table["size"] = np.arange(len(tokens)), np.diff(text.offsets)
    _describe(text.frozen(), character_classes(text.data), table)
    return table


class Alphabet:
    """The characters of some texts."""

    def __init__(self, *texts: Ragged) -> None:
        present = [np.flatnonzero(count_code_points(text)[128:]) + 128 for text in texts]
        points = np.unique(np.concatenate(present))
        self.spellings = [bytes([byte]) for byte in range(256)] + [chr(point).encode() for point in points]
        self.longer = np.arange(256, len(self.spellings))
        self.names = [spelling.decode("utf-8", "replace") for spelling in self.spellings]
        self._symbol_of = np.zeros(CODE_POINTS, np.int32)
        self._symbol_of[:128], self._symbol_of[points] = np.arange(128), self.longer

    def symbols(self) -> Array:
        """The symbol table before any merge."""
        table = symbols_of(self.names)
        table["id"][256:], table["size"][:256] = UNSPELLED, 1
        return table

    def translate(self, text: Ragged, spelled_first: bool = False) -> Ragged:
        """One symbol for each character; `spelled_first` puts the longer characters, in bytes, in front."""
        front = Ragged.of(self.spellings[256:] if spelled_first else [])
        data = np.empty(len(front.data) + len(text.data), np.int32)
        offsets = np.empty(front.size + text.size + 1, np.int64)
        data[: len(front.data)], offsets[: front.size + 1] = front
        _translate(text.frozen(), self._symbol_of, Ragged(data, offsets), front.size)
        return Ragged(data[: offsets[-1]], offsets)
