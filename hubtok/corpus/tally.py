"""The map step: read a shard, hold rows out, clean, count, and keep a sample. Tallies add up in any order."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from hubtok.cleaning.rules import Cleaning
from hubtok.corpus.batches import batch_cleaner
from hubtok.corpus.files import Part, ReadStats
from hubtok.corpus.formats.detect import read_rows
from hubtok.corpus.inspection import example_rows, markup_in
from hubtok.corpus.limits import NO_LIMIT, Limit, limited
from hubtok.corpus.sampling import Drawn, Lottery, Sampler, split_heldout
from hubtok.corpus.secret_filter import cleaned_without_secrets
from hubtok.corpus.source import Shard
from hubtok.corpus.streams import BLOCK_BYTES, MAX_ROW_BYTES
from hubtok.corpus.totals import MOST_WARNINGS, Amount, Totals
from hubtok.counting import Counted, PieceCounter
from hubtok.errors import InputError
from hubtok.native import Ragged

# Adds a batch of rows to a counter. It must pickle, and its `repr` must say all that decides the counts.
# The rows have no keys or addresses in them, unless it has an attribute `counts_secrets` that is true.
Count = Callable[[Ragged, PieceCounter], None]
# Is told how many more bytes of a file have been read, and raises if the run is over.
Advance = Callable[[int], None]


class Job(NamedTuple):
    """What to do with the rows of a source. Every field is part of the cache's key."""

    cleaning: Cleaning
    counting: Count | None = None
    heldout_percent: float = 0  # if there is one, the sample is of these rows
    sample_bytes: int = 0
    limit: Limit = NO_LIMIT
    finds_markup: bool = False


class Tally(NamedTuple):
    """The result of a job on one shard, or on many added up."""

    counted: Counted
    sample: Drawn
    totals: Totals


def _filled(rows: Ragged) -> Ragged:
    """The rows that are not empty."""
    return Ragged(rows.data, np.concatenate([[0], rows.offsets[np.flatnonzero(np.diff(rows.offsets)) + 1]]))


def _without_empty_rows(rows: Ragged, stats: ReadStats, reason: str) -> Ragged:
    """Drop the empty rows, and count them as skipped for `reason`."""
    filled = _filled(rows)
    stats.skipped[reason] += rows.size - filled.size
    return filled


def _raise_with_true_line(part: Part, stats: ReadStats) -> None:
    """Read a part's file from the top to meet its fault again, since a later part numbers lines from its own start."""
    whole_file = part._replace(number=0, among=1)
    no_progress = ReadStats(lambda size: stats.advance(0))
    for _ in read_rows(whole_file, no_progress):
        pass


def _read_shard(shard: Shard, stats: ReadStats) -> Iterator[Ragged]:
    """The rows of each part in turn. Refuses a row that is too long, and a file that changes meanwhile."""
    for part in shard:
        try:
            for rows in read_rows(part, stats):
                if len(rows.data) > MAX_ROW_BYTES and np.diff(rows.offsets).max() > MAX_ROW_BYTES:
                    raise part.error(None, f"a row is over the limit of {MAX_ROW_BYTES >> 20} MiB. Split it.")
                yield rows
            part.file.check_unchanged()
        except InputError:
            if part.number > 0:
                _raise_with_true_line(part, stats)
            raise


def _large_batches(batches: Iterable[Ragged]) -> Iterator[Ragged]:
    """Join small batches, so that most of the work for each is in compiled code."""
    waiting = []
    size = 0
    for rows in batches:
        waiting.append(rows)
        size += len(rows.data) + rows.size
        if size >= BLOCK_BYTES // 2:
            yield Ragged.joined(waiting)
            waiting = []
            size = 0
    if waiting:
        yield Ragged.joined(waiting)


class Batch(NamedTuple):
    """Some rows of a shard, cleaned."""

    training: Ragged
    heldout: Ragged
    learnable: Ragged  # the training rows as the job counts them


def clean_batches(shard: Shard, job: Job, stats: ReadStats, totals: Totals) -> Iterator[Batch]:
    """Each batch of a shard. Adds their amounts to `totals`."""
    hides_secrets = job.counting is not None and not getattr(job.counting, "counts_secrets", False)
    clean = batch_cleaner(job.cleaning)
    for rows in _large_batches(limited(_read_shard(shard, stats), job.limit, totals)):
        rows = _without_empty_rows(rows, stats, "empty row")
        totals.read += Amount.of(rows)
        if not totals.examples:
            totals.examples = example_rows(rows, job.cleaning)
        if job.finds_markup:
            totals.markup += markup_in(rows, job.cleaning)
        heldout = Ragged.of([])
        if job.heldout_percent:
            rows, heldout = split_heldout(rows, job.heldout_percent)
            heldout = _without_empty_rows(clean(heldout), stats, "row left empty by cleaning")
        cleaned = clean(rows)
        learnable = cleaned_without_secrets(rows, cleaned, clean) if hides_secrets else cleaned
        rows = _without_empty_rows(cleaned, stats, "row left empty by cleaning")
        totals.kept += Amount.of(rows)
        totals.heldout += Amount.of(heldout)
        yield Batch(rows, heldout, rows if learnable is cleaned else _filled(learnable))


def tally_shard(shard: Shard, job: Job, advance: Advance = lambda size: None) -> Tally:
    """Do a job on one shard."""
    stats = ReadStats(advance)
    totals = Totals()
    counter = PieceCounter()
    sampler = Sampler(job.sample_bytes)
    lottery = Lottery()
    for rows, heldout, learnable in clean_batches(shard, job, stats, totals):
        if job.sample_bytes:
            sampler.add(lottery.draw(heldout if job.heldout_percent else rows))
        if job.counting:
            job.counting(learnable, counter)
    totals.formats = Counter(stats.formats.values())
    totals.skipped = Counter({reason: count for reason, count in stats.skipped.items() if count > 0})
    totals.warnings = stats.warnings[:MOST_WARNINGS]
    return Tally(counter.result(), sampler.result(), totals)


def sum_tallies(tallies: Iterable[Tally], sample_bytes: int) -> Tally:
    """The reduce step: add up tallies as they come, without keeping them."""
    counter = PieceCounter()
    sampler = Sampler(sample_bytes)
    totals = Totals()
    for tally in tallies:
        counter.add(tally.counted.pieces, tally.counted.counts)
        sampler.add(tally.sample)
        totals += tally.totals
    return Tally(counter.result(), sampler.result(), totals)
