"""Put a space before the words that have none, so that a word has the same tokens wherever it stands.

A space is added at the start of a text. One is also added after each *opener*, such as a newline or a bracket, if a
letter, a digit or a space follows. Decoding removes one space at each of those places, so every string comes back.
"""

import numpy as np

from hubtok.engine.split import LETTER, NUMBER, character_classes
from hubtok.native import CODE_POINTS, Array, Ragged, byte_at, code_points, decode, kernel

_SPACE = ord(" ")


@kernel
def _add_spaces(rows: Ragged, classes: Array, is_opener: Array, result: Ragged) -> None:
    """Copy the rows to `result`, with the spaces added. `result.offsets[0]` must be 0.

    ["a(b", "1"] -> [" a( b", " 1"]
    """
    written = 0
    for row in range(len(rows.offsets) - 1):
        start = rows.offsets[row]
        at = start
        is_open = False
        while at < rows.offsets[row + 1]:
            point, after = decode(rows.data, at)
            if at == start or (is_open and (point == _SPACE or byte_at(classes, point) & (LETTER | NUMBER))):
                result.data[np.uint64(written)] = _SPACE
                written += 1
            is_open = byte_at(is_opener, point) != 0
            while at < after:
                result.data[np.uint64(written)] = byte_at(rows.data, at)
                written += 1
                at += 1
        result.offsets[row + 1] = written


def add_prefix_spaces(rows: Ragged, openers: str) -> Ragged:
    """The rows as the published normalizer leaves them. With no openers they stay as they are.

    >>> add_prefix_spaces(Ragged.of([b"Tea (green)", b"3 - 1"]), "(-").strings()
    [b' Tea ( green)', b' 3 -  1']
    """
    if not openers:
        return rows
    is_opener = np.zeros(CODE_POINTS, np.uint8)
    is_opener[code_points(openers)] = 1
    result = Ragged(np.empty(2 * len(rows.data), np.uint8), np.zeros(rows.size + 1, np.int64))
    _add_spaces(rows.frozen(), character_classes(rows.data), is_opener, result)
    return Ragged(result.data[: result.offsets[-1]], result.offsets)
