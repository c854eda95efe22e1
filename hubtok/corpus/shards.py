"""The map step: read a shard, hold rows out, clean, count, and keep a sample. The results add up in any order."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from threading import Semaphore
from typing import NamedTuple

import numpy as np

from hubtok.corpus import counts
from hubtok.corpus.account import CLEAN, EMPTY, MOST_EXAMPLES, NUMBERS, PRIVATE_WORDS, Amount, Example, Totals
from hubtok.corpus.cleaning.batches import BatchCleaner, batch_cleaner, without_numbers
from hubtok.corpus.cleaning.rules import Cleaning, chained
from hubtok.corpus.cleaning.steps import BRACKETS, bracket_pattern
from hubtok.corpus.counts import Run
from hubtok.corpus.heldout import Share
from hubtok.corpus.limits import NO_LIMIT, Limit, truncated, up_to
from hubtok.corpus.plan import Part
from hubtok.corpus.private_words import PrivateWords
from hubtok.corpus.read.batches import BLOCK_BYTES, ReadStats
from hubtok.corpus.read.streams import LINE_FEED, MAX_ROW_BYTES
from hubtok.corpus.sampling import KeyedRows, RandomKeys, Sampler
from hubtok.corpus.secret_filter import cleaned_without_secrets
from hubtok.corpus.select import Rows, selected
from hubtok.corpus.source import Shard
from hubtok.display import excerpt
from hubtok.engine.arrays import Array, Ragged
from hubtok.engine.counting import PieceCounter
from hubtok.errors import InputError
from hubtok.parallel import helped_map
from hubtok.secrets import looks_private

_BRACKETED = re.compile("|".join(map(bracket_pattern, BRACKETS)))
_OPENERS = sorted({opener.encode()[0] for opener in BRACKETS})
_MOST_DISTINCT_MARKUP = 1000

_EXAMPLE_CANDIDATES = 20  # rows
_EXAMPLE_BYTES = 2000
_EXAMPLE_CHARACTERS = 90

# Adds a batch of rows to a counter. It must pickle, and its `repr` must say all that decides the counts.
Count = Callable[[Ragged, PieceCounter], None]
# Is told how many more bytes of a file have been read, and raises if the run is over.
Advance = Callable[[int], None]
# Takes a run out of memory.
Spill = Callable[[Run], Run]


def example_rows(rows: Ragged, cleaning: Cleaning) -> list[Example]:
    """The first rows that cleaning leaves something of, and that hold nothing private, cut short."""
    first = rows.take(np.arange(min(rows.size, _EXAMPLE_CANDIDATES)))
    starts = Ragged.of(truncated(row, _EXAMPLE_BYTES) for row in first.strings())
    examples = []
    for read, cleaned in zip(starts.strings(), batch_cleaner(cleaning)(starts).strings(), strict=True):
        if cleaned.strip() and not cleaning.skips(cleaned.decode()) and not looks_private(read.decode()):
            examples.append(Example(*(excerpt(row.decode(), _EXAMPLE_CHARACTERS) for row in (read, cleaned))))
    return examples[:MOST_EXAMPLES]


def markup_in(rows: Ragged, cleaning: Cleaning) -> Counter[str]:
    """What is in brackets after `replace` and `remove`, if `punctuation: strip` would then make words of it."""
    if cleaning.rules.punctuation != "strip":
        return Counter()
    suspects = rows.take(rows.holding(np.flatnonzero(np.any([rows.data == byte for byte in _OPENERS], axis=0))))
    editing = replace(cleaning.rules, case="keep", punctuation="keep", whitespace="keep")
    edited = batch_cleaner(replace(cleaning, rules=editing, drops_dot=False, spelled_in=""))(suspects)
    hide, restore = chained(cleaning.hiding()), chained(cleaning.restoring())
    found = Counter(restore(markup) for row in edited.strings() for markup in _BRACKETED.findall(hide(row.decode())))
    return Counter(dict(found.most_common(_MOST_DISTINCT_MARKUP)))


class Job(NamedTuple):
    """What to do with the rows of a source. Every field is part of the cache's key."""

    cleaning: Cleaning
    counting: Count | None = None
    share: Share = Share()  # if there is one, the sample is of these rows
    sample_bytes: int = 0
    limit: Limit = NO_LIMIT
    finds_markup: bool = False
    secrets: str | None = None  # the reason for which they are left out; None if they are kept
    private_words: PrivateWords = PrivateWords()
    outside_code: str = ""  # a hash of the code of a kind from outside the package


class ShardCounts(NamedTuple):
    """The result of a job on one shard, or on many added up."""

    runs: list[Run]
    sample: KeyedRows
    totals: Totals


def _filled(rows: Ragged) -> Ragged:
    return Ragged(rows.data, np.concatenate([[0], rows.offsets[np.flatnonzero(np.diff(rows.offsets)) + 1]]))


def _amount(sizes: Array) -> Amount:
    return Amount(int(np.count_nonzero(sizes)), int(sizes.sum()))


def _raise_with_true_line(part: Part, stats: ReadStats) -> None:
    """Read a part's file from the top to meet its fault again, on its true line.

    A later part numbers lines from its own start, and a JSON document tells its strings' lines only if it is asked.
    """
    for _ in selected(part.whole, ReadStats(lambda size: stats.advance(0), wants_lines=True)):
        pass


def _read_part(part: Part, stats: ReadStats) -> Iterator[Rows]:
    """A part's rows. Refuses a row that is too long, and a file that changes meanwhile."""
    try:
        for rows in selected(part, stats):
            if len(rows.text.data) > MAX_ROW_BYTES and np.diff(rows.text.offsets).max() > MAX_ROW_BYTES:
                raise part.error(None, f"a row is over the limit of {MAX_ROW_BYTES >> 20} MiB. Split it.")
            yield rows
        part.file.check_unchanged()
    except InputError:
        if part.number > 0 or part.layout.orient:
            _raise_with_true_line(part, stats)
        raise


def read_shard(shard: Shard, limit: Limit, stats: ReadStats) -> Iterator[tuple[Part, Rows]]:
    """The rows of each part in turn that are not empty, up to a limit on all that `stats` has read."""
    totals = stats.totals
    for part in shard:
        for rows in _read_part(part, stats):
            text = _filled(rows.text)
            if text.size < rows.text.size:
                totals.left_out.add(EMPTY, Amount(rows.text.size - text.size))
                rows = rows._replace(text=text, lines=rows.lines[np.diff(rows.text.offsets) > 0])
            left = limit.after(totals.read)
            totals.limit_reached = left.is_reached_by(Amount(text.size, len(text.data)))
            if totals.limit_reached:
                text = _filled(up_to(text, left))
                rows = rows._replace(text=text, lines=rows.lines[: text.size])
            totals.read += Amount(text.size, len(text.data))
            yield part, rows
            if totals.limit_reached:
                return


def _large_batches(batches: Iterable[tuple[Part, Rows]], share: Share) -> Iterator[tuple[Ragged, bool]]:
    """Join small batches, so that most of the work for each is in compiled code.

    The rows of a file that must give some to the held-out share stay apart, and are marked as such.
    """
    waiting: list[Ragged] = []
    size = 0
    for part, rows in batches:
        stays_apart = share.must_give_some(part)
        if waiting and (stays_apart or size >= BLOCK_BYTES // 2):
            yield Ragged.joined(waiting), False
            waiting, size = [], 0
        if stays_apart:
            yield rows.text, True
        else:
            waiting.append(rows.text)
            size += len(rows.text.data) + rows.text.size
    if waiting:
        yield Ragged.joined(waiting), False


class Batch(NamedTuple):
    """Some rows of a shard, cleaned."""

    training: Ragged
    heldout: Ragged
    learnable: Ragged  # the training rows, less any secrets that are left out
    totals: Totals


def _account_for(rows: Ragged, steps: list[tuple[str, Ragged]], totals: Totals) -> None:
    """Count what each step takes from the training rows. What it adds, as a normal form may, is not counted."""
    sizes = np.diff(rows.offsets)
    for reason, result in steps:
        left = np.minimum(sizes, np.diff(result.offsets))
        totals.left_out.add(reason, Amount(_amount(sizes).rows - _amount(left).rows, int((sizes - left).sum())))
        sizes = left
    totals.trained += _amount(sizes)


def _cleaned(job: Job, cleaner: BatchCleaner, rows: Ragged, must_give_some: bool) -> Batch:
    totals = Totals()
    unnamed = job.private_words.removed_from

    def clean(rows: Ragged) -> Ragged:
        """Cleaning may spell a private word out, as by taking a soft hyphen from it."""
        cleaned = cleaner(rows)
        return rows if cleaned is rows else unnamed(cleaned)

    if job.finds_markup:
        totals.markup = markup_in(unnamed(rows), job.cleaning)
    heldout = Ragged.of([])
    if job.share.percent:
        passages = job.share.divide(rows, must_give_some)
        rows, heldout = passages.training(), passages.heldout()
        totals.heldout = _amount(np.diff(heldout.offsets))
        heldout = clean(unnamed(heldout))
        heldout = _filled(without_numbers(job.cleaning, heldout)(heldout))
    public = unnamed(rows)
    cleaned = clean(public)
    learnable = cleaned_without_secrets(public, cleaned, clean) if job.secrets else cleaned
    said, learnable = map(without_numbers(job.cleaning, cleaned), (cleaned, learnable))
    steps = [(PRIVATE_WORDS, public), (CLEAN, cleaned), (NUMBERS, said), (job.secrets or CLEAN, learnable)]
    _account_for(rows, steps, totals)
    batch = Batch(_filled(said), heldout, _filled(learnable), totals)
    totals.clean_trained, totals.clean_heldout, totals.learned = (Amount(one.size, len(one.data)) for one in batch[:3])
    return batch


def clean_batches(
    shard: Shard,
    job: Job,
    stats: ReadStats,
    learn: Callable[[Ragged], None] = lambda rows: None,
    idle_cores: Semaphore | None = None,
) -> Iterator[Batch]:
    """Each batch of a shard, in order. `stats.totals` accounts for all of their text.

    This thread reads. Any idle core may clean a batch, and pass its learnable rows to `learn`.
    """
    cleaner = batch_cleaner(job.cleaning)

    def read() -> Iterator[tuple[Ragged, bool]]:
        for rows, must_give_some in _large_batches(read_shard(shard, job.limit, stats), job.share):
            if not stats.totals.examples:
                stats.totals.examples = example_rows(job.private_words.removed_from(rows), job.cleaning)
            yield rows, must_give_some

    def work(item: tuple[Ragged, bool]) -> Batch:
        batch = _cleaned(job, cleaner, *item)
        learn(batch.learnable)
        return batch

    for batch in helped_map(work, read(), idle_cores):
        stats.totals += batch.totals
        yield batch


class Cores(NamedTuple):
    """What the shards of one pass share."""

    idle: Semaphore
    spare_counters: list[PieceCounter]  # empty ones


def _take(*pools: list[PieceCounter]) -> PieceCounter:
    """A counter from the first pool that has one, or else a new one. Other threads may be taking from them too."""
    for pool in pools:
        with suppress(IndexError):
            return pool.pop()
    return PieceCounter()


def count_shard(shard: Shard, job: Job, spill: Spill, advance: Advance, cores: Cores) -> ShardCounts:
    """Count a shard. A counter that outgrows the budget is spilled, and the last runs are left in memory."""
    runs = []
    counters: list[PieceCounter] = []  # those of this shard that no thread is using

    def learn(rows: Ragged) -> None:
        if job.counting:
            counter = _take(counters, cores.spare_counters)
            job.counting(rows, counter)
            if counter.records.nbytes > counts.BUDGET:
                runs.append(spill(Run(*counter.take_run())))
            counters.append(counter)

    stats = ReadStats(advance)
    sampler = Sampler(job.sample_bytes)
    random_keys = RandomKeys()
    for batch in clean_batches(shard, job, stats, learn, cores.idle):
        if job.sample_bytes:
            sampler.add(random_keys.assign(batch.heldout if job.share.percent else batch.training))
    runs += [Run(*counter.take_run()) for counter in counters]
    cores.spare_counters.extend(counters)
    return ShardCounts(runs, sampler.result(), stats.totals)


def sum_shard_counts(results: Iterable[ShardCounts], sample_bytes: int) -> ShardCounts:
    """The reduce step, but for adding up the runs, which waits until they are used."""
    runs = []
    sampler = Sampler(sample_bytes)
    totals = Totals()
    for result in results:
        runs += result.runs
        sampler.add(result.sample)
        totals += result.totals
    return ShardCounts(runs, sampler.result(), totals)


class LocatedBatch(NamedTuple):
    part: Part
    rows: Ragged
    lines: list[int]  # on which each row starts; in a format with no lines, the row's number from 1
    is_heldout: list[bool]
    is_verbatim: bool  # the rows are documents, whose line ends are those of the file


def located_batches(parts: list[Part], job: Job, stats: ReadStats) -> Iterator[LocatedBatch]:
    """The rows that a job reads of some files, in order. A row of which it holds some lines out comes as its lines.

    Each file is read from its top on one thread, since a later part of a file cannot know its lines.
    """
    stats.wants_lines = True
    for part, file_batches in groupby(read_shard(parts, job.limit, stats), key=lambda batch: batch[0]):
        is_verbatim = part.layout.format == "documents" and not part.layout.extract
        first_line = 1
        for _, rows in file_batches:
            text, row_numbers, is_heldout = job.share.divide(rows.text, job.share.must_give_some(part))
            lines = rows.lines[row_numbers]
            if is_verbatim:
                line_ends = np.flatnonzero(text.data == LINE_FEED)
                lines = first_line + np.searchsorted(line_ends, text.offsets[:-1])
                first_line += len(line_ends)
            yield LocatedBatch(
                part, job.private_words.removed_from(text), lines.tolist(), is_heldout.tolist(), is_verbatim
            )
