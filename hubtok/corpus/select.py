"""From a reader's columns to a source's rows: the column, the split, `extract` and repeats, once for all formats."""

import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import regex

from hubtok.corpus.account import EXTRACT, NO_SPLIT, OTHER_SPLIT, Amount
from hubtok.corpus.cleaning.patterns import TimedPattern
from hubtok.corpus.plan import Part
from hubtok.corpus.read import READERS
from hubtok.corpus.read.batches import Column, Columns, ReadStats
from hubtok.corpus.read.streams import refuse_lfs_pointer
from hubtok.corpus.read.tables import unquoted
from hubtok.corpus.split_names import has_split, is_split_label
from hubtok.display import excerpt
from hubtok.engine.arrays import Array, Ragged
from hubtok.engine.hashing import hash_strings
from hubtok.errors import InputError

_MOST_SPLITS_NOTED = 100


class Rows(NamedTuple):
    """Some rows of one file. Empty rows are among them."""

    text: Ragged
    lines: Array  # on which each starts; in a format with no lines, its number from 1
    has_lines: bool

    def without(self, unwanted: Array, reason: str, stats: ReadStats) -> "Rows":
        """Leave out the rows of a mask, and count them."""
        if not unwanted.any():
            return self
        stats.totals.left_out.add(reason, Amount(int(unwanted.sum()), int(np.diff(self.text.offsets)[unwanted].sum())))
        return Rows(self.text.take(np.flatnonzero(~unwanted)), self.lines[~unwanted], self.has_lines)


def split_label(value: str) -> str:
    """A cell of a column of splits, without the differences of typing."""
    return unicodedata.normalize("NFKC", unquoted(value.strip(), always=True)).strip()


def _records(column: Column) -> Array:
    return np.arange(column.values.size) if column.records is None else column.records


def _in_order(columns: list[Column]) -> Column:
    """The values of several columns as those of one: record by record, and in each record column by column."""
    if len(columns) == 1:
        return columns[0]
    records = np.concatenate([_records(column) for column in columns])
    order = np.argsort(records, kind="stable")
    lines = None if columns[0].lines is None else np.concatenate([column.lines or () for column in columns])[order]
    values = Ragged.joined([column.values for column in columns]).take(order)
    return Column(values, None if lines is None else lines.tolist(), records[order])


def _labels(splits: Column, records: Array) -> tuple[list[str], Array]:
    """The distinct labels in a column of splits, and for each of these records the number of its own."""
    buffers = [None, pa.py_buffer(splits.values.offsets), pa.py_buffer(splits.values.data)]
    encoded = pa.Array.from_buffers(pa.large_string(), splits.values.size, buffers).dictionary_encode()
    labels = [*map(split_label, encoded.dictionary.to_pylist()), ""]
    labelled = _records(splits)
    by_record = np.full(max(records.max(initial=0), labelled.max(initial=0)) + 1, len(labels) - 1)
    by_record[labelled] = encoded.indices.to_numpy()
    return labels, by_record[records]


def _of_split(part: Part, rows: Rows, labels: list[str], numbers: Array, stats: ReadStats) -> Rows:
    """Keep the rows of the wanted splits. Under a guessed column, a row that names no split is left out on a guess."""
    is_filled = np.diff(rows.text.offsets) > 0
    for label, count in zip(labels, np.bincount(numbers[is_filled], minlength=len(labels)).tolist(), strict=True):
        if count and (len(stats.totals.splits) < _MOST_SPLITS_NOTED or has_split([label], part.splits)):
            stats.totals.splits[label] += count
    is_unwanted = is_filled & ~np.array([has_split([label], part.splits) for label in labels])[numbers]
    is_named = np.array([is_split_label(label) for label in labels])[numbers]
    rows = rows.without(is_unwanted & is_named, OTHER_SPLIT, stats)
    names_none = (is_unwanted & ~is_named)[~(is_unwanted & is_named)]
    return rows.without(names_none, NO_SPLIT.when("split_column" in part.guessed), stats)


def _require_language(part: Part, values: Column, column: str, language: str) -> None:
    if set(map(str.lower, _labels(values, _records(values))[0])) - {language.lower(), ""}:
        raise part.error(
            None,
            f"the column {column} starts with {language} and has other languages too, whose rules of cleaning differ. "
            "Give each language a source of its own, or set `language` to the one whose rules are to apply.",
        )


def _first_group(pattern: "regex.Pattern[str]", row: str, **how: Any) -> str:
    """The group of a pattern's first match in a row. It is empty if the group took no part."""
    if found := pattern.search(row, **how):
        return str(found[1] or "")
    raise InputError(f"`extract` does not match {excerpt(row)!r}. Widen the pattern, or fix the row.")


def _extracted(part: Part, extract: TimedPattern, rows: Rows, stats: ReadStats) -> Rows:
    """Replace each row by the pattern's group. A blank row becomes empty, and any other must match."""
    texts = []
    for line, raw in zip(rows.lines.tolist(), rows.text.strings(), strict=True):
        row = raw.decode()
        try:
            texts.append(extract(row).encode() if row.strip() else b"")
        except InputError as error:
            raise part.error(*((line, str(error)) if rows.has_lines else (None, f"row {line}: {error}"))) from None
        stats.advance(0)  # raises if the run is over
    text = Ragged.of(texts)
    stats.totals.left_out.add(EXTRACT, Amount(bytes=len(rows.text.data) - len(text.data)))
    return rows._replace(text=text)


def _stripped_hashes(text: Ragged) -> Array:
    return hash_strings(Ragged.of(row.strip() for row in text.strings()))


@lru_cache(maxsize=4)
def _row_hashes(parts: tuple[Part, ...]) -> Array:
    """The sorted hashes of all the rows of some files, and of an empty row."""
    texts = (rows.text for part in parts for rows in selected(part, ReadStats()))
    return np.unique(np.concatenate([_stripped_hashes(Ragged.of([b""])), *map(_stripped_hashes, texts)]))


def _are_repeats(rows: Rows, others: tuple[Part, ...]) -> Array:
    known = _row_hashes(others)
    hashes = _stripped_hashes(rows.text)
    is_known: Array = known[np.searchsorted(known, hashes) % len(known)] == hashes
    return is_known & (np.diff(rows.text.offsets) > 0)


def _texts(part: Part, batch: Columns) -> Column:
    return _in_order([column for name, column in batch.items() if name not in part.layout.labels])


def selected(part: Part, stats: ReadStats) -> Iterator[Rows]:
    """The rows of a part of a file, in batches. `stats` counts all that is left out of them."""
    layout = part.layout
    if part.fault:
        raise InputError(part.fault)
    refuse_lfs_pointer(part)
    extract = TimedPattern(layout.extract, "extract", _first_group) if layout.extract else None
    rows_before = 0
    for batch in READERS[layout.format](part, stats):
        column = _texts(part, batch)
        size = column.values.size
        lines = range(rows_before + 1, rows_before + size + 1) if column.lines is None else column.lines
        numbers = np.arange(lines.start, lines.stop) if isinstance(lines, range) else np.array(lines, np.int64)
        rows = Rows(column.values, numbers, column.lines is not None)
        rows_before += size
        if layout.language:
            _require_language(part, batch[layout.language[0]], *layout.language)
        if layout.split_column and part.splits:
            rows = _of_split(part, rows, *_labels(batch[layout.split_column], _records(column)), stats)
        if extract:
            rows = _extracted(part, extract, rows, stats)
        if part.repeats:
            rows = rows.without(_are_repeats(rows, part.repeats.parts), part.repeats.reason, stats)
        yield rows
