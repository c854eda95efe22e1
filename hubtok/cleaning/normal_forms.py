"""Put a row in a Unicode normal form, at a cost that follows its length whatever it holds.

Left alone, `unicodedata` takes quadratic time on a run of combining marks. `tokenizers` takes some fifty bytes of
memory for each byte of a row, and lets no other thread run meanwhile, not even to heed a signal.
"""

import unicodedata
from collections.abc import Callable
from itertools import groupby
from typing import Literal

import regex

from hubtok.errors import InputError

Form = Literal["NFC", "NFKC"]

MOST_MARKS = 50_000  # in a row, for `unicodedata`
MOST_MARKS_FOR_TOKENIZERS = 4_000_000

# The characters that have a combining class, and those that decompose into such.
_MARK = r"\P{ccc=0}\u0f73\u0f75\u0f81\uff9e\uff9f"
_STRIDE = 128  # characters
_TWO_MARKS = regex.compile(f"[{_MARK}]{{2}}")
_LONG_RUN = regex.compile(f"[{_MARK}]{{{2 * _STRIDE},}}")

# A character that no normal form joins to the one before, or moves. The ranges decompose into Hangul letters that join.
FRESH_START = regex.compile(rf"[^{_MARK}\p{{NFC_QC=M}}\u3131-\u318e\uffa0-\uffdc]")
_PIECE_CHARACTERS = 1 << 17


def _too_many_marks(form: Form, mark: str, limit: int) -> InputError:
    """The error for a run of over `limit` marks, of which `mark` is one."""
    return InputError(
        f"The text has over {limit:,} combining marks in a row, such as U+{ord(mark):04X}, which is the limit for "
        rf"`clean.unicode: {form}`. Fix that row (the pattern \p{{M}}{{1000}} finds it), or set `clean.unicode: none`."
    )


def _in_order(marks: str, form: Form) -> str:
    """A run of marks decomposed and in canonical order, which leaves `unicodedata` nothing to sort."""
    if len(marks) > MOST_MARKS:
        raise _too_many_marks(form, marks[0], MOST_MARKS)
    decomposing: Literal["NFD", "NFKD"] = "NFKD" if form == "NFKC" else "NFD"
    decomposed = "".join(unicodedata.normalize(decomposing, mark) for mark in marks)
    ordered: list[str] = []
    for _, run in groupby(decomposed, key=lambda char: unicodedata.combining(char) == 0):
        ordered += sorted(run, key=unicodedata.combining)
    return "".join(ordered)


def normalised(form: Form, text: str) -> str:
    """What `unicodedata.normalize` gives. Raises `InputError` at over `MOST_MARKS` marks in a row."""
    # Of every so many characters, two that follow each other lie in any long run.
    if len(text) >= 2 * _STRIDE and _TWO_MARKS.search(text[::_STRIDE]):
        text = _LONG_RUN.sub(lambda run: _in_order(run[0], form), text)
    return unicodedata.normalize(form, text)


def normalised_in_pieces(normalise: Callable[[str], str], form: Form, text: str) -> str:
    """What a normalizer of `tokenizers` gives, taking a long row a piece at a time.

    Raises `InputError` if there is no place to cut among `MOST_MARKS_FOR_TOKENIZERS` characters.
    """
    if len(text) <= _PIECE_CHARACTERS:
        return normalise(text)
    pieces = []
    start = 0
    while start < len(text):
        least_end = min(start + _PIECE_CHARACTERS, len(text))
        fresh_start = FRESH_START.search(text, least_end)
        end = fresh_start.start() if fresh_start else len(text)
        if end - least_end > MOST_MARKS_FOR_TOKENIZERS:
            raise _too_many_marks(form, text[least_end], MOST_MARKS_FOR_TOKENIZERS)
        pieces.append(normalise(text[start:end]))
        start = end
    return "".join(pieces)
