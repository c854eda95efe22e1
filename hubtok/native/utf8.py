"""Decode, check and count UTF-8.

A character is one ASCII byte, or a lead byte and one to three continuation bytes:

    110xxxxx 10xxxxxx    1110xxxx 10xxxxxx 10xxxxxx    11110xxx 10xxxxxx 10xxxxxx 10xxxxxx
"""

import numpy as np

from hubtok.native.arrays import Array, Ragged, byte_at
from hubtok.native.compiling import inlined, kernel

ASCII_CHARACTERS = 128  # the code points that take one byte
CODE_POINTS = 0x110000
PLANE_SIZE = 0x10000  # only characters of four bytes lie beyond the first plane
_FIRST_SURROGATE = 0xD800
_LAST_SURROGATE = 0xDFFF

# The least byte of each sort. The sorts follow one another in this order.
_CONTINUATION = 0b1000_0000
_LEAD_OF_TWO = 0b1100_0000
_LEAD_OF_THREE = 0b1110_0000
_LEAD_OF_FOUR = 0b1111_0000
_PAYLOAD = 0b0011_1111  # the six bits of the code point in a continuation byte


@inlined
def decode(data: Array, at: int) -> tuple[int, int]:
    """Read the code point at `at` in valid UTF-8, and find where the next one starts.

    >>> decode(Ragged.of(["aé".encode()]).data, 1)
    (233, 3)
    """
    lead = byte_at(data, at)
    if lead < ASCII_CHARACTERS:
        return lead, at + 1
    second = byte_at(data, at + 1) & _PAYLOAD
    if lead < _LEAD_OF_THREE:
        return (lead & 0b1_1111) << 6 | second, at + 2
    third = byte_at(data, at + 2) & _PAYLOAD
    if lead < _LEAD_OF_FOUR:
        return (lead & 0b1111) << 12 | second << 6 | third, at + 3
    fourth = byte_at(data, at + 3) & _PAYLOAD
    return (lead & 0b111) << 18 | second << 12 | third << 6 | fourth, at + 4


@kernel
def _breaks_utf8(data: Array) -> bool:
    """Tell whether any byte from the fourth on is wrong after the three before it.

    The loop has `|` and `&` in place of branches, so it is vectorised.

    00 00 C3 A9 -> False; 00 00 C3 41 -> True, since C3 wants a continuation byte
    """
    wrong = False
    for at in range(len(data) - 3):
        three_back = data[at]
        two_back = data[at + 1]
        last = data[at + 2]
        byte = data[at + 3]
        must_continue = (last >= _LEAD_OF_TWO) | (two_back >= _LEAD_OF_THREE) | (three_back >= _LEAD_OF_FOUR)
        continues = (byte >= _CONTINUATION) & (byte < _LEAD_OF_TWO)
        never_used = (byte == 0xC0) | (byte == 0xC1) | (byte >= 0xF5)
        overlong = ((last == 0xE0) & (byte < 0xA0)) | ((last == 0xF0) & (byte < 0x90))
        surrogate = (last == 0xED) & (byte >= 0xA0)
        beyond_unicode = (last == 0xF4) & (byte >= 0x90)
        wrong |= (must_continue != continues) | never_used | overlong | surrogate | beyond_unicode
    return wrong


def is_utf8(data: bytes) -> bool:
    r"""Tell whether `data` is valid UTF-8. It is many times as fast as decoding, and it lets other threads run.

    >>> is_utf8(b"caf\xc3\xa9"), is_utf8(b"caf\xc3")
    (True, False)
    """
    # The kernel judges a byte by the three before it. So both ends are checked apart, with ASCII round them.
    beginning = b"\0\0\0" + data[:3]
    ending = data[-3:].rjust(3, b"\0") + b"\0"
    return not any(_breaks_utf8(np.frombuffer(part, np.uint8)) for part in (beginning, data, ending))


@kernel
def _count_code_points(data: Array, counts: Array) -> None:
    """Add each character of valid UTF-8 to `counts`, which must reach its code point: "aba" adds 2 at 97, 1 at 98."""
    at = 0
    while at < len(data):
        point, at = decode(data, at)
        counts[np.uint64(point)] += 1


def _leaves_first_plane(data: Array) -> bool:
    """Tell whether UTF-8 holds a character of four bytes."""
    return bool(data.max(initial=0) >= _LEAD_OF_FOUR)


def count_code_points(text: Ragged) -> Array:
    """Count each code point. The result is indexed by code point, and ends after the first plane if the text does.

    >>> count_code_points(Ragged.of([b"ab", b"a"]))[97:100].tolist()
    [2, 1, 0]
    """
    size = CODE_POINTS if _leaves_first_plane(text.data) else PLANE_SIZE
    counts = np.zeros(size, np.int64)
    _count_code_points(text.frozen().data, counts)
    return counts


def planes_in(data: Array) -> set[int]:
    """The Unicode planes that valid UTF-8 uses, and always the first.

    >>> planes_in(Ragged.of([chr(0x2A6D6).encode()]).data)
    {0, 2}
    """
    planes = {0}
    if _leaves_first_plane(data):
        leads = np.flatnonzero(data >= _LEAD_OF_FOUR)
        high_bits = data[leads] & 0b111
        low_bits = (data[leads + 1] & _PAYLOAD) >> 4
        planes.update(np.unique(high_bits << 2 | low_bits).tolist())
    return planes


def characters(start: int, end: int) -> str:
    """Every character in a range of code points. Surrogates are no characters.

    >>> characters(97, 100)
    'abc'
    """
    points = np.arange(start, end, dtype="<u4")
    is_character = (points < _FIRST_SURROGATE) | (points > _LAST_SURROGATE)
    return points[is_character].tobytes().decode("utf-32-le")


def code_points(text: str) -> Array:
    """The code point of each character.

    >>> code_points("aé").tolist()
    [97, 233]
    """
    return np.frombuffer(text.encode("utf-32-le"), "<u4")
