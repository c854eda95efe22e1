"""Clean whole batches of rows. The usual steps never make a Python string of a row that needs no change."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, lru_cache, partial
from itertools import groupby

import numpy as np
import regex
from pyarrow.compute import call_function

from hubtok.corpus.cleaning.numbers import NUMBER
from hubtok.corpus.cleaning.rules import CONTROLS, Cleaning, chained
from hubtok.corpus.cleaning.steps import CleaningStep, class_of, tag_pattern
from hubtok.corpus.read.arrow import column_of, rows_of
from hubtok.engine import arrays
from hubtok.engine.arrays import Array, Ragged, byte_at, decode
from hubtok.engine.compiling import kernel
from hubtok.engine.counting import number_pieces

# What collapsing does with a character.
_KEPT = 0
_SPACE = 1
_DROPPED = 2

_SPACE_BYTE = ord(" ")
_LAST_SPACE = 0x3000  # no later code point is white space
_PLANES_WITH_CASE = 0x20000
_FIRST_NON_ASCII_BYTE = 0x80
_LONGEST_CHARACTER = 4  # in bytes
_LONG_SPAN_BYTES = 4 << 20

_CONTEXT = np.dtype(
    [
        ("start", "i8"),  # of the last character before a punctuation mark that is not a combining one
        ("end", "i8"),  # of the mark
        ("following", "i8"),  # the next code point
        ("goes_on", "i8"),  # 1 if a letter or a mark follows that
    ]
)

BatchCleaner = Callable[[Ragged], Ragged]


def _members(pattern: str, limit: int) -> Array:
    return arrays.code_points("".join(regex.findall(pattern, arrays.characters(0, limit))))


@cache
def _table(pattern: str, limit: int) -> Array:
    """A table that has 1 for each of the `_members`."""
    table = np.zeros(arrays.CODE_POINTS, np.uint8)
    table[_members(pattern, limit)] = 1
    return table


@cache
def _spacing() -> Array:
    """A table of what collapsing does with each code point."""
    table = np.zeros(arrays.CODE_POINTS, np.uint8)
    table[[point for point in range(_LAST_SPACE + 1) if chr(point).isspace()]] = _SPACE
    table[_members(CONTROLS, arrays.PLANE_SIZE)] = _DROPPED
    return table


@kernel
def _copy_unstable_spans(rows: Ragged, unstable: Array, spans: Ragged, row_of: Array) -> int:
    """Copy each run of unstable characters, with the character before it, into `spans`. Returns how many there are.

    Such spans normalise independently, so a row changes only if one of its spans does. `row_of[n]` becomes the row of
    span `n`. Invariant: `spans` holds `count` spans in `size` bytes, and the next copy starts at `copy_from`.

    With ´ for a combining accent, the rows ["cafe´s", "tea", "o´´"] give the spans ["e´", "o´´"] and the rows [0, 2].
    """
    count = 0
    size = 0
    for row in range(len(rows.offsets) - 1):
        at = rows.offsets[row]
        end = rows.offsets[row + 1]
        copy_from = at
        in_span = False
        while at < end:
            point, after = decode(rows.data, at)
            if not byte_at(unstable, point):
                copy_from = at
                in_span = False
            else:
                for k in range(copy_from, after):
                    spans.data[size] = rows.data[k]
                    size += 1
                if not in_span:
                    count += 1
                spans.offsets[count] = size
                row_of[count - 1] = row
                copy_from = after
                in_span = True
            at = after
    return count


def _rewritten(rows: Ragged, function: Callable[[str], str]) -> Ragged:
    return Ragged.of(function(row.decode()).encode() for row in rows.strings())


def _partly_cleaned(
    rows: Ragged, numbers: Array, clean: BatchCleaner, clean_others: BatchCleaner | None = None
) -> Ragged:
    """Clean the rows with these ascending numbers in one way, and the others in another way or not at all."""
    if len(numbers) == rows.size:
        return clean(rows)
    if len(numbers) == 0:
        return clean_others(rows) if clean_others else rows
    others = np.delete(np.arange(rows.size), numbers)
    other_rows = clean_others(rows.take(others)) if clean_others else rows.take(others)
    return Ragged.joined([clean(rows.take(numbers)), other_rows]).take(np.argsort(np.append(numbers, others)))


def _unstable_spans(rows: Ragged, unstable: Array) -> tuple[Ragged, Array]:
    most = len(rows.data) // 2 + 1  # no ASCII character is unstable, so a span has two bytes or more
    spans = Ragged(np.empty_like(rows.data), np.zeros(most + 1, np.int64))
    row_of = np.empty(most, np.int64)
    count = _copy_unstable_spans(rows.frozen(), unstable, spans, row_of)
    return Ragged(spans.data, spans.offsets[: count + 1]), row_of[:count]


def _changing_rows(rows: Ragged, unstable: Array, normalise: Callable[[str], str]) -> Array:
    """The numbers of the rows that normalising may change. `normalise` is tried on each distinct unstable span."""
    spans, row_of = _unstable_spans(rows, unstable)
    if len(rows.data) > _LONG_SPAN_BYTES and np.diff(spans.offsets).max(initial=0) > _LONG_SPAN_BYTES:
        return np.unique(row_of)  # trying such a span would cost as much as normalising its row

    distinct, numbers = number_pieces(spans)
    changes = np.array([normalise(span) != span for span in distinct.texts()], bool)
    return np.unique(row_of[changes[numbers]])


def _normalised(rows: Ragged, form: str, normalise: Callable[[str], str]) -> Ragged:
    """Normalise a batch. `normalise` is run only on the rows that it may change."""
    if rows.data.max(initial=0) < _FIRST_NON_ASCII_BYTE:
        return rows
    # The characters that normalising may change, or join to or swap with the one before.
    unstable = _table(rf"[\P{{ccc=0}}\P{{{form}_QC=Y}}]+", arrays.table_size(rows.data))
    changing_rows = _changing_rows(rows, unstable, normalise)
    return _partly_cleaned(rows, changing_rows, partial(_rewritten, function=normalise))


@kernel
def _find_members(data: Array, is_member: Array, places: Array) -> int:
    """Write where each character of a class starts to `places`, and return how many there are."""
    count = 0
    at = 0
    while at < len(data):
        places[np.uint64(count)] = at
        point, at = decode(data, at)
        count += byte_at(is_member, point)
    return count


def _places_of(pattern: str, rows: Ragged) -> Array:
    """Where each character starts that a class matches."""
    places = np.empty(len(rows.data), np.int64)  # pages that are never written cost no memory
    return places[: _find_members(rows.frozen().data, _table(pattern, arrays.table_size(rows.data)), places)]


def _where_needed(rows: Ragged, needs: str, clean: BatchCleaner, clean_others: BatchCleaner | None = None) -> Ragged:
    """Clean the rows that hold a character of a class in one way, and the others in another way or not at all."""
    return _partly_cleaned(rows, rows.holding(_places_of(needs, rows)), clean, clean_others)


def _by_arrow(rows: Ragged, function: str) -> Ragged:
    return rows_of(call_function(function, [column_of(rows)]), checked=True)


@cache
def _unlike_in_arrow(step: CleaningStep) -> str:
    """The class of the characters that Arrow cases in another way, such as ß and İ. Σ goes by its neighbours."""
    chars = arrays.characters(0, _PLANES_WITH_CASE)
    theirs = _by_arrow(Ragged.of(map(str.encode, chars)), step.in_arrow).texts()
    return f"[Σ{class_of(char for char, their in zip(chars, theirs, strict=True) if step.apply(char) != their)}]"


@kernel
def _find_contexts(rows: Ragged, is_combining: Array, is_letter: Array, places: Array, contexts: Array) -> None:
    """For the character at each place, fill in all that decides whether it is punctuation to strip.

    "aé.b" at 3 -> from 1 to 4, before "b"
    """
    row = 0
    for n in range(len(places)):
        start = places[n]
        while rows.offsets[row + 1] <= start:
            row += 1
        _, end = decode(rows.data, start)
        while start > rows.offsets[row]:
            start -= 1
            is_continuation = byte_at(rows.data, start) & 0b1100_0000 == 0b1000_0000
            if not is_continuation and not byte_at(is_combining, decode(rows.data, start)[0]):
                break
        contexts[n].start = start
        contexts[n].end = end
        contexts[n].following = _SPACE_BYTE
        contexts[n].goes_on = 0
        if end < rows.offsets[row + 1]:
            following, after = decode(rows.data, end)
            contexts[n].following = following
            if after < rows.offsets[row + 1]:
                contexts[n].goes_on = byte_at(is_letter, decode(rows.data, after)[0])


@lru_cache(maxsize=1 << 16)
def _is_stripped(pattern: "regex.Pattern[str]", context: bytes, following: int, goes_on: int) -> bool:
    return bool(pattern.sub(" ", context.decode() + chr(following) + " a"[goes_on])[-3] == " ")


def _stripped(rows: Ragged, pattern: "regex.Pattern[str]") -> Ragged:
    """Make a space of each mark that a `punctuation_pattern` matches. It is tried once on each distinct context."""
    places = _places_of(r"\p{P}", rows)
    contexts = np.empty(len(places), _CONTEXT)
    size = arrays.table_size(rows.data)
    _find_contexts(rows.frozen(), _table(r"\p{M}", size), _table(r"[\p{L}\p{M}]+", size), places, contexts)
    distinct, numbers = number_pieces(arrays.spanned(rows.data, contexts["start"], contexts["end"]))
    keys = (numbers * arrays.CODE_POINTS + contexts["following"]) * 2 + contexts["goes_on"]
    cases, case_of = np.unique(keys, return_inverse=True)
    texts = distinct.strings()
    parts = (divmod(case, 2 * arrays.CODE_POINTS) for case in cases.tolist())
    verdicts = [_is_stripped(pattern, texts[number], *divmod(rest, 2)) for number, rest in parts]
    is_stripped = np.array(verdicts, bool)[case_of]

    starts, ends = places[is_stripped], contexts["end"][is_stripped]
    data = rows.data.copy()
    data[starts] = _SPACE_BYTE
    later_bytes = starts[:, None] + np.arange(1, _LONGEST_CHARACTER)
    later_bytes = later_bytes[later_bytes < ends[:, None]]
    return Ragged(np.delete(data, later_bytes), rows.offsets - np.searchsorted(later_bytes, rows.offsets))


@kernel
def _collapse(rows: Ragged, spacing: Array, result: Ragged) -> None:
    """Copy rows into `result` without control characters, and with one space between words and none at the ends.

    Invariant: the `size` bytes written never end in a space, and `space_pending` says that one is due before the next
    character of the row. So the result is never longer than the input.

    [" a \\t b ", "c\\0d"] gives ["a b", "cd"].
    """
    size = 0
    for row in range(len(rows.offsets) - 1):
        at = rows.offsets[row]
        end = rows.offsets[row + 1]
        space_pending = False
        while at < end:
            point, after = decode(rows.data, at)
            action = byte_at(spacing, point)
            if action == _SPACE:
                space_pending = size > result.offsets[row]
            elif action == _KEPT:
                # To save a branch the space is always written. If none is due, the character overwrites it.
                result.data[np.uint64(size)] = _SPACE_BYTE
                size += int(space_pending)
                space_pending = False
                for k in range(at, after):
                    result.data[np.uint64(size + k - at)] = rows.data[np.uint64(k)]
                size += after - at
            at = after
        result.offsets[row + 1] = size


def _collapsed(rows: Ragged) -> Ragged:
    result = Ragged(np.empty(len(rows.data), np.uint8), np.zeros(rows.size + 1, np.int64))
    _collapse(rows.frozen(), _spacing(), result)
    return Ragged(result.data[: result.offsets[-1]], result.offsets)


def _steps_without_tags(cleaning: Cleaning) -> Iterator[BatchCleaner]:
    """The steps before collapsing, for rows that hold no tag."""
    if normalising := cleaning.normalising():
        yield partial(_normalised, form=cleaning.rules.unicode, normalise=chained(normalising))
    editing = cleaning.editing(timed=True) + cleaning.spelling() + cleaning.casing()
    for (is_rare, in_arrow), group in groupby(editing, lambda step: (bool(step.needs), step.in_arrow)):
        steps = list(group)
        clean = partial(_rewritten, function=chained(steps))
        if is_rare:
            yield partial(_where_needed, needs="|".join(step.needs for step in steps), clean=clean)
        elif in_arrow:
            by_arrow = partial(_by_arrow, function=in_arrow)
            yield partial(_where_needed, needs=_unlike_in_arrow(steps[0]), clean=clean, clean_others=by_arrow)
        else:
            yield clean
    if cleaning.rules.punctuation == "strip":
        yield partial(_stripped, pattern=regex.compile(cleaning.stripped))


def without_numbers(cleaning: Cleaning, cleaned: Ragged) -> BatchCleaner:
    """A function that empties the rows of a batch which `clean.numbers` leaves out, going by their cleaned text."""
    if cleaning.rules.numbers == "keep":
        return lambda rows: rows
    suspects = cleaned.holding(_places_of(NUMBER, cleaned))
    skipped = suspects[np.array(list(map(cleaning.skips, cleaned.take(suspects).texts())), bool)]
    return lambda rows: _partly_cleaned(rows, skipped, lambda some: Ragged.of([b""] * some.size))


def batch_cleaner(cleaning: Cleaning) -> BatchCleaner:
    """A function that does to a batch what `cleaning.function()` does to each row, with a time limit on patterns.

    It leaves out `cleaning.delimiting()`, so the spaces beside a tag stay spaces.
    """
    with_tags = partial(_rewritten, function=chained(cleaning.before_collapsing(timed=True)))
    steps = list(_steps_without_tags(replace(cleaning, tags=())))
    any_tag = re.compile(tag_pattern(cleaning.tags).encode())
    writes_a_tag = any(tag in new for tag in cleaning.tags for _, new in cleaning.rules.replace)

    def without_tags(rows: Ragged) -> Ragged:
        for step in steps:
            rows = step(rows)
        return rows

    def clean(rows: Ragged) -> Ragged:
        if writes_a_tag:
            rows = with_tags(rows)
        elif cleaning.tags and steps:
            rows = _partly_cleaned(rows, rows.matching(any_tag), with_tags, without_tags)
        else:
            rows = without_tags(rows)
        return _collapsed(rows) if cleaning.rules.whitespace == "collapse" else rows

    return clean
