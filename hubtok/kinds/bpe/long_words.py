"""Refuse a word that no language has. Training takes some forty bytes of memory for each byte of it."""

import numpy as np

from hubtok.display import excerpt, size_text
from hubtok.engine.split import word_splitter
from hubtok.errors import InputError
from hubtok.native import Ragged

MAX_WORD_BYTES = 16 << 20
_SHOWN_BYTES = 200
_SHOWN_CHARACTERS = 20


def _is_too_long(strings: Ragged) -> bool:
    """Whether one of the strings is over the limit."""
    return len(strings.data) > MAX_WORD_BYTES and np.diff(strings.offsets).max() > MAX_WORD_BYTES


def refuse_long_word(words: Ragged) -> None:
    """Raise `InputError` if one of the words is over `MAX_WORD_BYTES`."""
    if not _is_too_long(words):
        return
    sizes = np.diff(words.offsets)
    start = words.offsets[sizes.argmax()]
    beginning = words.data[start : start + _SHOWN_BYTES].tobytes().decode("utf-8", "ignore")
    raise InputError(
        f"The training text has a word of {size_text(int(sizes.max()))}, {excerpt(beginning, _SHOWN_CHARACTERS)!r}, "
        f"and the limit is {MAX_WORD_BYTES >> 20} MiB. Split it into shorter rows, or leave such runs out with "
        r"`clean.remove: ['\S{10000,}|\s{10000,}']`."
    )


def refuse_long_word_in(rows: Ragged) -> None:
    """Like `refuse_long_word`, for rows that training does not cut into words."""
    if _is_too_long(rows):
        refuse_long_word(word_splitter("unicode")(rows))
