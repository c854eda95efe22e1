"""The map step: read a shard, hold rows out, clean, count, and keep a sample. The results add up in any order."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from hubtok.corpus.cleaning.batches import batch_cleaner
from hubtok.corpus.cleaning.rules import Cleaning, chained
from hubtok.corpus.cleaning.steps import BRACKETS, bracket_pattern
from hubtok.corpus.files import Part, ReadStats
from hubtok.corpus.formats.detect import detect, read_rows
from hubtok.corpus.sampling import KeyedRows, RandomKeys, Sampler, split_heldout
from hubtok.corpus.secret_filter import cleaned_without_secrets
from hubtok.corpus.source import PinnedSource, Shard
from hubtok.corpus.streams import BLOCK_BYTES, MAX_ROW_BYTES
from hubtok.corpus.totals import (
    MOST_EXAMPLES,
    MOST_WARNINGS,
    NO_LIMIT,
    Amount,
    Example,
    Limit,
    Totals,
    limited,
    truncated,
)
from hubtok.display import excerpt
from hubtok.engine.arrays import Ragged
from hubtok.engine.counting import Counted, PieceCounter
from hubtok.errors import InputError
from hubtok.secrets import looks_private

_BRACKETED = re.compile("|".join(map(bracket_pattern, BRACKETS)))
_OPENERS = sorted({opener.encode()[0] for opener in BRACKETS})
_MOST_DISTINCT_MARKUP = 1000

_EXAMPLE_CANDIDATES = 20  # rows
_EXAMPLE_BYTES = 2000
_EXAMPLE_CHARACTERS = 90

# Adds a batch of rows to a counter. It must pickle, and its `repr` must say all that decides the counts.
# The rows have no keys or addresses in them, unless it has an attribute `counts_secrets` that is true.
Count = Callable[[Ragged, PieceCounter], None]
# Is told how many more bytes of a file have been read, and raises if the run is over.
Advance = Callable[[int], None]


def example_rows(rows: Ragged, cleaning: Cleaning) -> list[Example]:
    """The first rows that cleaning leaves something of, and that hold nothing private, cut short."""
    first = rows.take(np.arange(min(rows.size, _EXAMPLE_CANDIDATES)))
    starts = Ragged.of(truncated(row, _EXAMPLE_BYTES) for row in first.strings())
    examples = []
    for read, cleaned in zip(starts.strings(), batch_cleaner(cleaning)(starts).strings(), strict=True):
        if cleaned.strip() and not looks_private(read.decode()):
            examples.append(Example(*(excerpt(row.decode(), _EXAMPLE_CHARACTERS) for row in (read, cleaned))))
    return examples[:MOST_EXAMPLES]


def markup_in(rows: Ragged, cleaning: Cleaning) -> Counter[str]:
    """What is in brackets after `replace` and `remove`, if `punctuation: strip` would then make words of it."""
    if cleaning.rules.punctuation != "strip":
        return Counter()
    suspects = rows.take(rows.holding(np.flatnonzero(np.any([rows.data == byte for byte in _OPENERS], axis=0))))
    editing = replace(cleaning.rules, case="keep", punctuation="keep", whitespace="keep")
    edited = batch_cleaner(replace(cleaning, rules=editing, drops_dot=False))(suspects)
    hide, restore = chained(cleaning.hiding()), chained(cleaning.restoring())
    found = Counter(restore(markup) for row in edited.strings() for markup in _BRACKETED.findall(hide(row.decode())))
    return Counter(dict(found.most_common(_MOST_DISTINCT_MARKUP)))


class Job(NamedTuple):
    """What to do with the rows of a source. Every field is part of the cache's key."""

    cleaning: Cleaning
    counting: Count | None = None
    heldout_percent: float = 0  # if there is one, the sample is of these rows
    sample_bytes: int = 0
    limit: Limit = NO_LIMIT
    finds_markup: bool = False


class ShardCounts(NamedTuple):
    """The result of a job on one shard, or on many added up."""

    counted: Counted
    sample: KeyedRows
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


def count_shard(shard: Shard, job: Job, advance: Advance = lambda size: None) -> ShardCounts:
    """Do a job on one shard."""
    stats = ReadStats(advance)
    totals = Totals()
    counter = PieceCounter()
    sampler = Sampler(job.sample_bytes)
    random_keys = RandomKeys()
    for rows, heldout, learnable in clean_batches(shard, job, stats, totals):
        if job.sample_bytes:
            sampler.add(random_keys.assign(heldout if job.heldout_percent else rows))
        if job.counting:
            job.counting(learnable, counter)
    totals.formats = Counter(stats.formats.values())
    totals.skipped = Counter({reason: count for reason, count in stats.skipped.items() if count > 0})
    totals.warnings = stats.warnings[:MOST_WARNINGS]
    return ShardCounts(counter.result(), sampler.result(), totals)


def sum_shard_counts(results: Iterable[ShardCounts], sample_bytes: int) -> ShardCounts:
    """The reduce step: add up counts as they come, without keeping them."""
    counter = PieceCounter()
    sampler = Sampler(sample_bytes)
    totals = Totals()
    for result in results:
        counter.add(result.counted.pieces, result.counted.counts)
        sampler.add(result.sample)
        totals += result.totals
    return ShardCounts(counter.result(), sampler.result(), totals)


class LocatedBatch(NamedTuple):
    """Some rows of one file, before cleaning. Empty rows are among them."""

    part: Part
    rows: Ragged
    lines: Sequence[int]  # on which each row starts; in a format with no lines, the row's number from 1
    is_verbatim: bool  # the rows are documents, whose line ends are those of the file


def _file_batches(part: Part, limit: Limit, totals: Totals, stats: ReadStats) -> Iterator[LocatedBatch]:
    """The batches of a whole file, up to the limit."""
    is_verbatim = detect(part) == "documents" and not part.reading.extract
    next_number = 1
    for rows in limited(read_rows(part, stats), limit, totals):
        strings = rows.strings()
        lines: Sequence[int]
        if stats.row_lines is not None:
            lines = stats.row_lines[: rows.size]
        elif is_verbatim:
            *lines, next_number = accumulate((row.count(b"\n") for row in strings), initial=next_number)
        else:
            lines = range(next_number, next_number + rows.size)
            next_number += rows.size
        totals.read += Amount(rows.size - strings.count(b""), len(rows.data))
        yield LocatedBatch(part, rows, lines, is_verbatim)
    part.file.check_unchanged()


def located_batches(source: PinnedSource, advance: Callable[[int], None]) -> Iterator[LocatedBatch]:
    """The rows that a build reads of a source, in order. `advance` is told how many more bytes have been read.

    Each file is read from its top on one thread, since a later part of a file cannot know its lines.
    """
    limit = Limit.of(source.source)
    stats = ReadStats(advance, wants_lines=True)
    totals = Totals(skipped=stats.skipped, warnings=stats.warnings)
    for part in source.parts:
        yield from _file_batches(part, limit.after(totals.read), totals, stats)
        if totals.limit_reached:
            break
    source.check_reading(totals)
