"""The rows of a source's split: by a table's column of splits, or by the files that list the other splits."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache

import numpy as np
import pyarrow as pa

from hubtok.corpus.files import Part, Reader, ReadStats
from hubtok.corpus.split_names import ALL, is_of_split, is_split_name, splits_in
from hubtok.engine.arrays import Array, Ragged

OTHER_ROW = "row of another split"
# Each value of a column with one of these names is a split.
_SPLIT_COLUMNS = ("split", "splits", "splitname", "datasplit", "datasetsplit", "traintestsplit")
# These may hold other things too, so only a value that names a usual split counts.
_POSSIBLE_COLUMNS = ("set", "partition", "subset", "fold", "dataset", "traintest", "usage", "phase", "stage", "mode")
_COLUMNS = _SPLIT_COLUMNS + _POSSIBLE_COLUMNS


@lru_cache(1024)
def _plain_name(column: str) -> str:
    """A column's name without its case and its signs."""
    return re.sub(r"[\W_]+", "", column).casefold()


@lru_cache(256)
def split_column(names: tuple[str, ...], text_column: str | None = None) -> str | None:
    """The likeliest column of splits among these, if any. A nested one such as `meta.split` comes after the others."""
    ranked = []
    for name in names:
        last = _plain_name(name.rpartition(".")[2])
        if last in _COLUMNS and name != text_column:
            ranked.append((last in _POSSIBLE_COLUMNS, "." in name, _COLUMNS.index(last), name))
    return min(ranked)[-1] if ranked else None


def split_column_number(header: list[str], first_rows: list[list[str]], text_column: int) -> int | None:
    """The index of a table's column of splits: by its name, or else as one that holds nothing but splits' names."""
    named = split_column(tuple(header), header[text_column] if header else None)
    if named and _plain_name(named) in _SPLIT_COLUMNS:
        return header.index(named)
    for number in range(max(map(len, first_rows), default=0)):
        values = {row[number].strip() for row in first_rows if number < len(row)} - {""}
        if number != text_column and has_split(values, ["train"]) and all(map(is_split_name, values)):
            return number
    return header.index(named) if named else None


def _names_a_split(value: str) -> bool:
    """Whether a value starts with the name of a usual split, as `test` and `dev-clean` do."""
    return is_split_name(re.split(r"[-_.]", value, maxsplit=1)[0]) or is_split_name(value)


@lru_cache(1024)
def split_label(column: str, value: str | None) -> str | None:
    """The split that a value of this column gives its row. It is empty for a blank, and None if it is no split."""
    label = unicodedata.normalize("NFKC", value or "").strip()
    if _plain_name(column.rpartition(".")[2]) in _SPLIT_COLUMNS or _names_a_split(label):
        return label
    return None


def split_labels(column: str, values: pa.Array) -> pa.Array:
    """The `split_label` of each value of an Arrow array."""
    encoded = values.cast(pa.string()).fill_null("").dictionary_encode()
    labels = [split_label(column, value) for value in encoded.dictionary.to_pylist()]
    return pa.array(labels, pa.string()).take(encoded.indices)


def labels_in(part: Part, read: Reader) -> Iterator[set[str]]:
    """The splits that the rows of each batch of a file name. It ends at once if the file has no column of splits."""
    stats = ReadStats()
    for _ in read(part.whole, stats):
        if stats.row_splits is None:
            return
        yield set(stats.row_splits.unique().to_pylist()) - {"", None}


def has_split(labels: Iterable[str], splits: list[str]) -> bool:
    """Whether any of the labels is of one of the splits."""
    return any(is_of_split(label, split) for label in labels for split in splits)


def rows_of_split(part: Part, read: Reader, batches: Iterator[Ragged], stats: ReadStats) -> Iterator[Ragged]:
    """Keep the rows of the source's split, which is `train` by default. `read` is the reader of the file's format.

    A row with a blank for its split is left out, unless the table's first rows have none of the wanted split.
    """
    wanted = splits_in(part.reading.split)
    if ALL in wanted:
        yield from batches
        return

    @cache
    def reads_blanks() -> bool:
        return part.reading.reads_unmarked and not has_split(next(labels_in(part, read), ()), wanted)

    def is_wanted(label: str | None) -> bool:
        if label is None:
            return part.reading.reads_unmarked
        return has_split([label], wanted) if label else reads_blanks()

    others = {row.strip() for file in part.without for row in _all_rows(Part(file, part.reading), read)}
    rows_before = 0
    for rows in batches:
        is_kept: Array = np.full(rows.size, part.reading.reads_unmarked)
        if stats.row_splits is not None:
            encoded = stats.row_splits.dictionary_encode(null_encoding="encode")
            by_label = np.array([is_wanted(label) for label in encoded.dictionary.to_pylist()], bool)
            is_kept = by_label[encoded.indices.to_numpy()]
        if others:
            is_kept &= np.array([row.strip() not in others for row in rows.strings()], bool)
        if is_kept.all():
            yield rows
        else:
            kept = np.flatnonzero(is_kept)
            lines = stats.row_lines
            stats.skipped[OTHER_ROW] += rows.size - len(kept)
            stats.row_lines = (kept + rows_before + 1 if lines is None else np.asarray(lines)[kept]).tolist()
            yield rows.take(kept)
            stats.row_lines = lines
        rows_before += rows.size


def _all_rows(part: Part, read: Reader) -> Iterator[bytes]:
    """Each row of a file."""
    for rows in read(part, ReadStats()):
        yield from rows.strings()
