"""Take keys, e-mail addresses and phone numbers out of rows, so that no token is learned from one.

A kernel finds the few runs of ASCII that can hold a secret, and only those are searched with regular expressions.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from hubtok.engine.arrays import Array, Ragged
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
def _find_candidates(rows: Ragged, classes: Array, spans: Spans) -> int:
    """Write the runs that may hold a secret into `spans`, as far as those have room. Returns how many there are."""
    count = 0
    for row in range(len(rows.offsets) - 1):
        start = rows.offsets[row]
        end = rows.offsets[row + 1]
        seen = 0
        for position in range(start, end + 1):
            own = classes[rows.data[np.uint64(position)]] if position < end else _OUTSIDE
            if own != _OUTSIDE:
                seen |= own
                continue
            shortest = SHORTEST_SECRET if seen & _DIGIT else _SHORTEST_PLAIN_RUN
            if position - start >= shortest or seen & _AT:
                if count < len(spans.starts):
                    spans.starts[count] = start
                    spans.ends[count] = position
                count += 1
            start = position + 1
            seen = 0
    return count


def _candidates(rows: Ragged, room: int) -> Spans:
    spans = Spans(np.empty(room, np.int64), np.empty(room, np.int64))
    count = _find_candidates(rows.frozen(), _CLASSES, spans)
    return Spans(spans.starts[:count], spans.ends[:count]) if count <= room else _candidates(rows, count)


def _is_monotonous(run: Array) -> bool:
    """Whether it has only a few different letters, and so holds no secret."""
    is_there = np.zeros(len(_CLASSES), bool)
    is_there[run] = True
    return bool(is_there.sum() < FEWEST_DISTINCT and (_CLASSES[is_there] == _PLAIN).all())


def find_secrets(rows: Ragged) -> Spans:
    """The places of the rows' secrets. They may overlap."""
    starts, ends = _candidates(rows, len(rows.data) // 100)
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
    has_secret = np.zeros(rows.size, bool)
    has_secret[np.searchsorted(rows.offsets, spans.starts, "right") - 1] = True
    cleaned_again = clean(without(rows, spans).take(np.flatnonzero(has_secret)))
    return Ragged.joined([cleaned.take(np.flatnonzero(~has_secret)), cleaned_again])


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
