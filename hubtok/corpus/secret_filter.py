"""Take keys, e-mail addresses and phone numbers out of rows, so that no token is learned from one.

Kernels find the few runs of characters that can hold a secret, and only those are searched with regular expressions.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from hubtok.engine import arrays
from hubtok.engine.arrays import Array, Ragged, byte_at, decode
from hubtok.engine.compiling import WINDOW, bytes_between, inlined, kernel
from hubtok.engine.counting import number_pieces
from hubtok.secrets import FEWEST_DISTINCT, SECRET_CHARACTER, SHORTEST_SECRET, secret_spans

_SHORTEST_PLAIN_RUN = 20  # with no digit in it
_TELLING_BYTES = 6
_LONG_RUN = 10_000  # bytes
_OUTSIDE, _PLAIN, _DIGIT = 0, 1, 2
_SPACE, _LINE_FEED = b" \n"
_PLANES_WITH_DIGITS = 0x20000
_FIRST_SIGN, _LAST_SIGN, _ZERO, _NINE = b"%z09"  # no character of a secret's ASCII lies outside the first two
_FIRST_DIGIT_LEAD = 0xD9  # no digit beyond ASCII begins with a lower byte
_STEP = WINDOW - _SHORTEST_PLAIN_RUN + 1


@cache
def _classes() -> Array:
    """The class of each code point."""
    classes = np.zeros(arrays.CODE_POINTS, np.uint8)
    inside = SECRET_CHARACTER.findall(arrays.characters(0, _PLANES_WITH_DIGITS))
    classes[arrays.code_points("".join(inside))] = [_DIGIT if char.isdecimal() else _PLAIN for char in inside]
    return classes


class Spans(NamedTuple):
    starts: Array
    ends: Array


@inlined
def _character_start(data: Array, at: int) -> int:
    for _ in range(3):  # a loop that ended sooner would be slower
        at -= byte_at(data, at) >> 6 == 0b10
    return at


@inlined
def _runs_of_ten(bits: Any) -> Any:
    """The bits at which ten set ones in a row begin."""
    for shift in (1, 2, 4, 2):
        bits &= bits >> np.uint64(shift)
    return bits


@inlined
def _may_start_a_run(data: Array, at: int) -> bool:
    """Whether a long run may start in the `_STEP` bytes from `at`. Most text is told not to, all at once."""
    if at + WINDOW > len(data):
        return True
    inside = bytes_between(data, at, _FIRST_SIGN, _LAST_SIGN)
    if bytes_between(data, at, _ZERO, _NINE) | bytes_between(data, at, _FIRST_DIGIT_LEAD, 0xFF):
        return bool(_runs_of_ten(inside | bytes_between(data, at, arrays.ASCII_CHARACTERS, 0xFF)))
    tens = _runs_of_ten(inside)
    return bool(tens & tens >> np.uint64(SHORTEST_SECRET))


@kernel
def _find_long_runs(rows: Ragged, classes: Array, spans: Spans) -> int:
    """Write the runs that are long enough for a key or a phone number into `spans`, and return how many there are.

    No such run can be stepped over, so even where one may start only every tenth byte is looked at.
    """
    data = rows.data
    count = 0
    row = 0
    end = 0  # no run that is yet to be found starts before this
    while end + SHORTEST_SECRET <= len(data):
        if not _may_start_a_run(data, end):
            end += _STEP
            continue
        at = end + SHORTEST_SECRET - 1
        start = _character_start(data, at)
        end = at + 1
        if byte_at(classes, decode(data, start)[0]) != _OUTSIDE:
            while rows.offsets[row + 1] <= at:
                row += 1
            while start > rows.offsets[row]:
                before = _character_start(data, start - 1)
                if byte_at(classes, decode(data, before)[0]) == _OUTSIDE:
                    break
                start = before
            seen = 0
            end = start
            while end < rows.offsets[row + 1]:
                point, after = decode(data, end)
                if byte_at(classes, point) == _OUTSIDE:
                    break
                seen |= byte_at(classes, point)
                end = after
            if end - start >= (SHORTEST_SECRET if seen & _DIGIT else _SHORTEST_PLAIN_RUN):
                spans.starts[count] = start
                spans.ends[count] = end
                count += 1
    return count


@kernel
def _find_words_around(rows: Ragged, places: Array, spans: Spans) -> int:
    """Write the runs between white space that hold these ascending places into `spans`, and return their count."""
    count = 0
    row = 0
    end = 0
    for at in places:
        if at >= end:
            while rows.offsets[row + 1] <= at:
                row += 1
            start = end = at
            while start > rows.offsets[row] and byte_at(rows.data, start - 1) > _SPACE:
                start -= 1
            while end < rows.offsets[row + 1] and byte_at(rows.data, end) > _SPACE:
                end += 1
            spans.starts[count] = start
            spans.ends[count] = end
            count += 1
    return count


def _candidates(rows: Ragged) -> Spans:
    """The runs that may hold a secret: the long ones, and those with an @. They may overlap."""
    at_signs = arrays.places_of(ord("@"), rows.data)
    room = len(rows.data) // SHORTEST_SECRET + len(at_signs)
    starts, ends = np.empty(room, np.int64), np.empty(room, np.int64)
    count = _find_long_runs(rows.frozen(), _classes(), Spans(starts, ends))
    if len(at_signs):
        count += _find_words_around(rows.frozen(), at_signs, Spans(starts[count:], ends[count:]))
    return Spans(starts[:count], ends[:count])


def _is_monotonous(run: Array) -> bool:
    """Whether it has only a few different letters, and so holds no secret."""
    present = np.flatnonzero(np.bincount(run))
    return bool(
        len(present) < FEWEST_DISTINCT and present[-1] < arrays.ASCII_CHARACTERS and bytes(present.tolist()).isalpha()
    )


def spans_in(rows: Ragged, find: Callable[[str], Iterable[tuple[int, int]]], between: int) -> tuple[Array, Array]:
    """For each span that a function finds in the rows, with a byte `between` them: its row, and its ends there."""
    data = np.insert(rows.data, rows.offsets[1:], between)
    text = data.tobytes().decode()
    found = np.array(list(find(text)), np.int64).reshape(-1, 2)
    if len(found) and len(text) < len(data):
        starts = np.flatnonzero(data.view(np.int8) >= -0b100_0000)  # all but the continuation bytes
        found = np.append(starts, len(data))[found]
    row_starts = rows.offsets + np.arange(rows.size + 1)
    numbers = np.searchsorted(row_starts, found[:, 0], "right") - 1
    return numbers, found - row_starts[numbers, None]


def find_secrets(rows: Ragged) -> Spans:
    """The places of the rows' secrets. They may overlap. Code repeats its long names, so each is tried once."""
    starts, ends = _candidates(rows)
    monotonous = [
        n for n in np.flatnonzero(ends - starts > _LONG_RUN) if _is_monotonous(rows.data[starts[n] : ends[n]])
    ]
    starts, ends = np.delete(starts, monotonous), np.delete(ends, monotonous)
    runs = arrays.spanned(rows.data, starts, ends)
    distinct, numbers = number_pieces(runs)
    with_secrets = np.flatnonzero(np.isin(numbers, spans_in(distinct, secret_spans, _LINE_FEED)[0]))
    numbers, found = spans_in(runs.take(with_secrets), secret_spans, _LINE_FEED)
    return Spans(*(found.T + starts[with_secrets[numbers]]))


def without(rows: Ragged, spans: Spans) -> Ragged:
    if not len(spans.starts):
        return rows
    is_kept = np.ones(len(rows.data), bool)
    for start, end in zip(spans.starts.tolist(), spans.ends.tolist(), strict=True):
        is_kept[start:end] = False
    removed_before = np.searchsorted(np.flatnonzero(~is_kept), rows.offsets)
    return Ragged(rows.data[is_kept], rows.offsets - removed_before)


def cleaned_without_secrets(rows: Ragged, cleaned: Ragged, clean: Callable[[Ragged], Ragged]) -> Ragged:
    """`cleaned`, which is `clean(rows)`, as it would be if the rows had no secrets.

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
    order = np.arange(rows.size)
    order[numbers] = rows.size + np.arange(len(numbers))
    return Ragged.joined([cleaned, cleaned_again]).take(order)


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
