"""Apply merges to a large text, with the work for each distinct word done once.

Where two bytes lie side by side in no token, no merge can join them. The text is cut at all such points, into *parts*
that merge as they would in their places. If the merges were learned inside words, the parts are about those words.
"""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from hubtok.counting import number_pieces
from hubtok.engine import BYTE_VALUES
from hubtok.engine.alphabet import Alphabet
from hubtok.engine.encode import apply_merges
from hubtok.engine.merge import LEFT, RESULT, RIGHT
from hubtok.engine.split import room_for_cuts
from hubtok.native import Array, Ragged, byte_at, kernel

_CONTINUATION_BYTES = slice(0x80, 0xC0)  # of UTF-8


def _cuttable_bytes(alphabet: Alphabet, merges: Array) -> Array:
    """Make a table that says for any two bytes whether text can be cut between them. A character is never cut."""
    first_byte = {symbol: spelling[0] for symbol, spelling in enumerate(alphabet.spellings)}
    last_byte = {symbol: spelling[-1] for symbol, spelling in enumerate(alphabet.spellings)}
    cuttable = np.ones((BYTE_VALUES, BYTE_VALUES), bool)
    cuttable[:, _CONTINUATION_BYTES] = False
    columns = [merges[:, column].tolist() for column in (LEFT, RIGHT, RESULT)]
    for left, right, result in zip(*columns, strict=True):
        cuttable[last_byte[left], first_byte[right]] = False
        first_byte[result] = first_byte[left]
        last_byte[result] = last_byte[right]
    return cuttable


@kernel
def _scan_parts(rows: Ragged, cuttable: Array, cuts: Array) -> int:
    """Write the end of each part to `cuts`, after its leading 0. Returns how many items `cuts` then has.

    The parts cover the rows, and none is empty or crosses from one row to the next.

    ["abab", "c"] with the one merge ("a", "b") -> [0, 2, 4, 5]
    """
    count = 1
    for row in range(len(rows.offsets) - 1):
        start = rows.offsets[row]
        end = rows.offsets[row + 1]
        for at in range(start + 1, end):
            if cuttable[byte_at(rows.data, at - 1), byte_at(rows.data, at)]:
                cuts[count] = at
                count += 1
        if end > start:
            cuts[count] = end
            count += 1
    return count


def _encode_rows(rows: Ragged, alphabet: Alphabet, merges: Array, cuttable: Array) -> Ragged:
    """Cut the rows into parts, merge the distinct ones, and put the rows together again from those."""
    cuts = room_for_cuts(rows)
    cuts = cuts[: _scan_parts(rows.frozen(), cuttable, cuts)]
    distinct, numbers = number_pieces(Ragged(rows.data, cuts))
    parts = apply_merges(alphabet.translate(distinct), merges, workers=1).take(numbers)
    first_part_of_row = np.searchsorted(cuts, rows.offsets)
    return Ragged(parts.data, parts.offsets[first_part_of_row])


def encode_text(text: Ragged, alphabet: Alphabet, merges: Array, workers: int) -> Ragged:
    """Give what `apply_merges` makes of `alphabet.translate(text)`. Each merge must come after those of its sides.

    >>> text = Ragged.of([b"ab ab", b"b"])
    >>> encoded = encode_text(text, Alphabet(text), np.array([[97, 98, 256]]), workers=1)
    >>> encoded.data.tolist(), encoded.offsets.tolist()
    ([256, 32, 256, 98], [0, 3, 4])
    """
    cuttable = _cuttable_bytes(alphabet, merges)
    shares = [text.between(first, last) for first, last in text.parts(workers)]
    with ThreadPoolExecutor(workers) as pool:
        encoded = list(pool.map(lambda rows: _encode_rows(rows, alphabet, merges, cuttable), shares))
    return Ragged.joined(encoded)
