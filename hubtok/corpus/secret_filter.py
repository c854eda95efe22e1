"""Take keys, e-mail addresses and phone numbers out of rows, so that no token is learned from one.

A kernel finds the few runs of ASCII that can hold a secret, and only those are searched with regular expressions.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from hubtok.engine.arrays import Array, Ragged, byte_at
from hubtok.engine.compiling import kernel
from hubtok.secrets import FEWEST_DISTINCT, SECRET_CHARACTER, SHORTEST_SECRET, secret_spans

_SHORTEST_PLAIN_RUN = 20  # with no digit or @ in it
_TELLING_BYTES = 6
_LONG_RUN = 10_000  # bytes
_OUTSIDE, _PLAIN, _DIGIT, _AT = 0, 1, 2, 4


def _class_of(char: str) -> int:
    if not SECRET_CHARACTER.fullmatch(char):
        return _OUTSIDE
    return _AT if char == "@" else _DIGIT if char.isdigit() else _PLAIN


_CLASSES = np.array([_class_of(chr(byte)) for byte in range(256)], np.uint8)


class Spans(NamedTuple):
    """Places in the data of some rows."""

    starts: Array
    ends: Array


@kernel
def _find_candidates(rows: Ragged, classes: Array, at_signs: Array, spans: Spans) -> int:
    """Write the runs that may hold a secret into `spans`, and return how many there are.

    Such a run has an @, or is too long to be stepped over. `at_signs` has their places, and then the data's end.
    """
    count = 0
    row = 0
    sign = 0
    at = min(SHORTEST_SECRET - 1, at_signs[0])
    while at < len(rows.data):
        end = at + 1
        if byte_at(classes, byte_at(rows.data, at)) != _OUTSIDE:
            while rows.offsets[row + 1] <= at:
                row += 1
            start = at
            while start > rows.offsets[row] and byte_at(classes, byte_at(rows.data, start - 1)) != _OUTSIDE:
                start -= 1
            seen = 0
            end = start
            while end < rows.offsets[row + 1] and byte_at(classes, byte_at(rows.data, end)) != _OUTSIDE:
                seen |= byte_at(classes, byte_at(rows.data, end))
                end += 1
            if seen & _AT or end - start >= (SHORTEST_SECRET if seen & _DIGIT else _SHORTEST_PLAIN_RUN):
                spans.starts[count] = start
                spans.ends[count] = end
                count += 1
            while at_signs[sign] < end:
                sign += 1
        at = min(end + SHORTEST_SECRET - 1, at_signs[sign])
    return count


def _candidates(rows: Ragged) -> Spans:
    at_signs = np.append(np.flatnonzero(rows.data == ord("@")), len(rows.data))
    room = len(rows.data) // SHORTEST_SECRET + len(at_signs)
    spans = Spans(np.empty(room, np.int64), np.empty(room, np.int64))
    count = _find_candidates(rows.frozen(), _CLASSES, at_signs, spans)
    return Spans(spans.starts[:count], spans.ends[:count])


def _is_monotonous(run: Array) -> bool:
    """Whether it has only a few different letters, and so holds no secret."""
    is_there = np.zeros(len(_CLASSES), bool)
    is_there[run] = True
    return bool(is_there.sum() < FEWEST_DISTINCT and (_CLASSES[is_there] == _PLAIN).all())


def find_secrets(rows: Ragged) -> Spans:
    """The places of the rows' secrets. They may overlap."""
    starts, ends = _candidates(rows)
    monotonous = [
        n for n in np.flatnonzero(ends - starts > _LONG_RUN) if _is_monotonous(rows.data[starts[n] : ends[n]])
    ]
    starts, ends = np.delete(starts, monotonous), np.delete(ends, monotonous)
    data = rows.data.data
    text = b"\n".join([data[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]).decode()
    found = np.array(list(secret_spans(text)), np.int64).reshape(-1, 2)
    starts_in_text = np.cumsum(ends - starts + 1) - (ends - starts + 1)
    shift = (starts - starts_in_text)[np.searchsorted(starts_in_text, found[:, 0], "right") - 1]
    return Spans(found[:, 0] + shift, found[:, 1] + shift)


def without(rows: Ragged, spans: Spans) -> Ragged:
    """The rows less these places."""
    is_kept = np.ones(len(rows.data), bool)
    for start, end in zip(spans.starts.tolist(), spans.ends.tolist(), strict=True):
        is_kept[start:end] = False
    removed_before = np.searchsorted(np.flatnonzero(~is_kept), rows.offsets)
    return Ragged(rows.data[is_kept], rows.offsets - removed_before)


def cleaned_without_secrets(rows: Ragged, cleaned: Ragged, clean: Callable[[Ragged], Ragged]) -> Ragged:
    """`cleaned`, which is `clean(rows)`, as it would be if the rows had no secrets. The order may change.

    Secrets are looked for before cleaning, which may take away the signs that show them.
    """
    spans = find_secrets(rows)
    if not len(spans.starts):
        return cleaned
    row_of = np.searchsorted(rows.offsets, spans.starts, "right") - 1
    numbers, number_of = np.unique(row_of, return_inverse=True)
    with_secrets = rows.take(numbers)
    shift = with_secrets.offsets[number_of] - rows.offsets[row_of]
    cleaned_again = clean(without(with_secrets, Spans(spans.starts + shift, spans.ends + shift)))
    return Ragged.joined([cleaned.take(np.delete(np.arange(rows.size), numbers)), cleaned_again])


def holds_part_of_a_secret(tokens: Iterable[bytes], text: Ragged) -> bool:
    """Whether a token has six bytes in a row that the text has only inside its secrets."""
    spans = find_secrets(text)
    in_tokens = {part for token in tokens for part in _parts(token)}
    secrets = {text.data[start:end].tobytes() for start, end in zip(*spans, strict=True)}
    # Many addresses share a domain, which tells nothing of any of them.
    personal = (secret[: secret.index(b"@") + 4] if b"@" in secret else secret for secret in secrets)
    suspects = in_tokens.intersection(part for secret in personal for part in _parts(secret))
    other_text = without(text, spans).data.tobytes() if suspects else b""
    return any(part not in other_text for part in suspects)


def _parts(string: bytes) -> Iterator[bytes]:
    return (string[start : start + _TELLING_BYTES] for start in range(len(string) - _TELLING_BYTES + 1))
