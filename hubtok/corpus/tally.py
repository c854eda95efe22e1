"""The map step: read a shard, hold rows out, clean, count, and keep a sample. Tallies add up in any order."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from hubtok.cleaning.rules import Cleaning
from hubtok.corpus.batches import batch_cleaner
from hubtok.corpus.files import Part, ReadStats
from hubtok.corpus.formats.detect import read_rows
from hubtok.corpus.source import Shard
from hubtok.corpus.streams import BLOCK_BYTES, MAX_ROW_BYTES
from hubtok.counting import Counted, PieceCounter
from hubtok.errors import InputError
from hubtok.native import Ragged, hash_strings

# Adds a batch of rows to a counter. It must pickle, and its `repr` must say all that decides the counts.
Count = Callable[[Ragged, PieceCounter], None]
UNLIMITED = 1 << 62
LIMIT_REACHED = "the rest"  # in `skipped`, once a limit has ended the reading
_SHARES = 1_000_000


class Limit(NamedTuple):
    rows: int = UNLIMITED
    bytes: int = UNLIMITED


class Job(NamedTuple):
    cleaning: Cleaning
    counting: Count | None = None
    heldout_percent: float = 0  # if there is one, the sample is of these rows
    sample_bytes: int = 0
    limit: Limit = Limit()


@dataclass
class Tally:
    counted: Counted
    sample: Ragged
    totals: Counter[str] = field(default_factory=Counter)  # rows and bytes: as "read", "held" out, and trained on
    formats: Counter[str] = field(default_factory=Counter)
    skipped: Counter[str] = field(default_factory=Counter)


def _cut(row: bytes, size: int) -> bytes:
    return row[:size].decode("utf-8", "ignore").encode()


def bounded(sample: Ragged, size: int) -> list[str]:
    """A sample of `size` bytes as strings, with the row that reaches that size cut short."""
    strings = sample.strings()
    if strings:
        strings[-1] = _cut(strings[-1], size - sum(map(len, strings[:-1])))
    return [string.decode() for string in strings if string]


class _Sampler:
    def __init__(self, size: int) -> None:
        self._size, self._batches, self._ceiling = size, [Ragged.of([])], ~np.uint64(0)

    def add(self, rows: Ragged) -> None:
        if self._size:
            self._batches.append(rows.take(np.flatnonzero(hash_strings(rows) <= self._ceiling)))
            if sum(len(batch.data) for batch in self._batches) > 2 * self._size:
                self._batches = [self.result()]
                self._ceiling = hash_strings(self._batches[0])[-1]

    def result(self) -> Ragged:
        """The rows of lowest hash, until the size is reached. Sampling samples gives the sample of the whole."""
        rows = Ragged.joined(self._batches)
        order, sizes = np.argsort(hash_strings(rows), kind="stable"), np.diff(rows.offsets)
        return rows.take(order[np.cumsum(sizes[order]) - sizes[order] < self._size])


def _filled(rows: Ragged, watch: ReadStats, what: str) -> Ragged:
    filled = np.flatnonzero(np.diff(rows.offsets))
    watch.skipped[what] += rows.size - len(filled)
    return Ragged(rows.data, np.concatenate([[0], rows.offsets[filled + 1]]))


def _part_rows(part: Part, watch: ReadStats) -> Iterator[Ragged]:
    try:
        for rows in read_rows(part, watch):
            if len(rows.data) > MAX_ROW_BYTES and np.diff(rows.offsets).max() > MAX_ROW_BYTES:
                raise part.error(None, f"a row is over the limit of {MAX_ROW_BYTES >> 20} MiB. Split it.")
            yield rows
        part.file.check_unchanged()
    except InputError:
        if part.number:  # its line numbers start at the part: meet the fault again, from the top
            for _ in read_rows(part._replace(number=0, among=1), ReadStats(lambda size: watch.advance(0))):
                pass
        raise


def _limited_rows(shard: Shard, limit: Limit, watch: ReadStats) -> Iterator[Ragged]:
    rows_left, bytes_left = limit
    for batch in (batch for part in shard for batch in _part_rows(part, watch)):
        if limit == Limit():
            yield batch
            continue
        filled = _filled(batch, ReadStats(), "")
        if filled.size < rows_left and len(filled.data) < bytes_left:
            rows_left, bytes_left = rows_left - filled.size, bytes_left - len(filled.data)
            yield batch
            continue
        last = min(
            np.flatnonzero(np.diff(batch.offsets))[:rows_left][-1], np.searchsorted(batch.offsets, bytes_left) - 1
        )
        rows = batch.take(np.arange(last + 1)).strings()
        watch.skipped[LIMIT_REACHED] = 1
        yield Ragged.of([*rows[:-1], _cut(rows[-1], bytes_left - int(batch.offsets[last]))])
        return


def _raw_batches(shard: Shard, limit: Limit, watch: ReadStats) -> Iterator[Ragged]:
    """Rows that are not empty, in batches large enough that the work for each is in compiled code."""
    waiting, size = [], 0
    for rows in _limited_rows(shard, limit, watch):
        waiting.append(rows)
        if (size := size + len(rows.data) + rows.size) >= BLOCK_BYTES // 2:
            yield _filled(Ragged.joined(waiting), watch, "empty row")
            waiting, size = [], 0
    if waiting:
        yield _filled(Ragged.joined(waiting), watch, "empty row")


def clean_batches(shard: Shard, job: Job, watch: ReadStats, totals: Counter[str]) -> Iterator[tuple[Ragged, Ragged]]:
    """Each batch as (rows to train on, rows held out)."""
    clean = batch_cleaner(job.cleaning)
    for rows in _raw_batches(shard, job.limit, watch):
        totals.update({"read rows": rows.size, "read bytes": len(rows.data)})
        held = Ragged.of([])
        if job.heldout_percent:
            chosen = hash_strings(rows) % np.uint64(_SHARES) < round(job.heldout_percent / 100 * _SHARES)
            rows, held = rows.take(np.flatnonzero(~chosen)), clean(rows.take(np.flatnonzero(chosen)))
        rows, held = (_filled(side, watch, "row left empty by cleaning") for side in (clean(rows), held))
        totals.update(
            {"rows": rows.size, "bytes": len(rows.data), "held rows": held.size, "held bytes": len(held.data)}
        )
        yield rows, held


def tally_shard(shard: Shard, job: Job, advance: Callable[[int], None] = lambda size: None) -> Tally:
    watch, totals, counter, sampler = ReadStats(advance), Counter[str](), PieceCounter(), _Sampler(job.sample_bytes)
    for rows, held in clean_batches(shard, job, watch, totals):
        sampler.add(held if job.heldout_percent else rows)
        if job.counting:
            job.counting(rows, counter)
    return Tally(counter.result(), sampler.result(), totals, Counter(watch.formats.values()), +watch.skipped)


class Sum:
    """The reduce step."""

    def __init__(self, sample_bytes: int) -> None:
        self._counter, self._sampler = PieceCounter(), _Sampler(sample_bytes)
        self._totals, self._formats, self._skipped = Counter[str](), Counter[str](), Counter[str]()

    def add(self, tally: Tally) -> None:
        self._counter.add(*tally.counted)
        self._sampler.add(tally.sample)
        self._totals += tally.totals
        self._formats += tally.formats
        self._skipped += tally.skipped

    def result(self) -> Tally:
        return Tally(self._counter.result(), self._sampler.result(), self._totals, self._formats, self._skipped)
