"""Run a regular expression in `tokenizers`, whose engine is Oniguruma.

It is run through the `Replace` decoder, which finds the matches that the `Split` pre-tokenizer finds. `Split` also
keeps offsets for every byte and makes objects for every piece, which takes most of its time and memory.
"""

from functools import lru_cache

import numpy as np
from tokenizers import Regex, decoders, pre_tokenizers

from hubtok.engine.arrays import PLANE_SIZE, Array, Ragged, characters, code_points

_MARK = "\x00"
_OTHER_MARK = "\x01"


@lru_cache(maxsize=256)
def members(atom: str, plane: int) -> Array:
    r"""For each code point of a Unicode plane, whether `atom` matches it. An atom matches one character.

    >>> np.flatnonzero(members(r"[\d&&[^2-9]]", 0))[:3].tolist()
    [48, 49, 1632]
    """
    start = plane * PLANE_SIZE
    drop_members = decoders.Replace(Regex(f"(?:{atom})+"), "")
    others = drop_members.decode([characters(start, start + PLANE_SIZE)])
    is_member = np.ones(PLANE_SIZE, bool)
    is_member[code_points(others) - start] = False
    return is_member


def _replaced(texts: list[str], regex: Regex, mark: str) -> Array:
    """The bytes of the texts, end to end, with `mark` in place of each match. No match crosses from text to text."""
    return np.frombuffer(decoders.Replace(regex, mark).decode(texts).encode(), np.uint8)


def _marks(texts: list[str], regex: Regex) -> Array:
    """Put one byte in place of each match, and tell for each byte of the result whether it is such a one."""
    marked = _replaced(texts, regex, _MARK)
    if any(_MARK in text for text in texts):
        return np.not_equal(marked, _replaced(texts, regex, _OTHER_MARK))
    return np.equal(marked, ord(_MARK))


def _bytes_before(is_mark: Array) -> Array:
    """For each mark, how many other bytes come before it: "ab|c||" -> [2, 3, 3]."""
    places = np.flatnonzero(is_mark)
    places -= np.arange(len(places))
    return places


def _edges_of_matches(in_place_of_matches: Array, after_matches: Array, size: int) -> Array:
    """For each offset in a text of `size` bytes, whether a match starts or ends there.

    "a|c" and "abb|c" -> true at 1 and 3
    """
    ends = _bytes_before(after_matches)
    starts = np.diff(_bytes_before(in_place_of_matches), prepend=0)  # so far, from the end before
    starts[1:] += ends[:-1]
    is_edge = np.zeros(size + 1, bool)
    is_edge[starts] = True
    is_edge[ends] = True
    return is_edge


def _split_piece_by_piece(texts: list[str], regex: Regex) -> Ragged:
    split = pre_tokenizers.Split(regex, "isolated")
    return Ragged.of(piece.encode() for text in texts for piece, _ in split.pre_tokenize_str(text))


def split_with_tokenizers(rows: Ragged, pattern: str) -> Ragged:
    r"""Split each row at both ends of the pattern's matches.

    One pass marks where each match ends. Another takes the matches out, which shows how much text lies between each
    and the one before. Together they give the starts.

    >>> split_with_tokenizers(Ragged.of([b"a book", b"keeper"]), r"(\w)\1").strings()
    [b'a b', b'oo', b'k', b'k', b'ee', b'per']
    """
    texts = [row.decode() for row in rows.strings()]
    regex = Regex(pattern)
    try:
        end_of_match = Regex(rf"(?:{pattern})\K")  # \K moves a match's start to where it stands
    except Exception:  # the pattern has an option that must enclose all of it; tokenizers raises nothing narrower
        return _split_piece_by_piece(texts, regex)
    is_cut = _edges_of_matches(_marks(texts, regex), _marks(texts, end_of_match), len(rows.data))
    is_cut[rows.offsets] = True
    return Ragged(rows.data, np.flatnonzero(is_cut))
