"""What a kind sees of its text: pinned inputs, counts, a sample to measure on, and the rows in order."""

import math
import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import groupby
from threading import Semaphore
from typing import NamedTuple

from hubtok.corpus import shards
from hubtok.corpus.account import SECRETS, Example, Totals
from hubtok.corpus.cleaning.by_source import CleaningPlan
from hubtok.corpus.counts import Counts
from hubtok.corpus.heldout import Share
from hubtok.corpus.infer.source import passed_over
from hubtok.corpus.limits import NO_LIMIT, Limit
from hubtok.corpus.mapreduce import MapReduce, Task
from hubtok.corpus.read.batches import ReadStats
from hubtok.corpus.shards import Advance, Count, Job, LocatedBatch, ShardCounts
from hubtok.corpus.source import PinnedSource, Sources, total_size
from hubtok.corpus.stats import TRAINING_TEXT, CorpusStats, RawSample, SourceStats
from hubtok.display import inert, size_text
from hubtok.engine.arrays import Ragged
from hubtok.errors import InputError, listing, plural
from hubtok.progress import Reporter
from hubtok.provenance import outside_code_hash
from hubtok.recipe.schema import Format
from hubtok.records import Inputs, JsonObject

_MOST_SOURCES_SHOWN = 12
_START_BYTES = 1 << 20
_START_FILES = 32
_START_FILES_ON_THE_HUB = 2


def _details(sources: list[PinnedSource], run: MapReduce) -> Iterator[str]:
    """The clauses of the note that follows a reading."""
    layouts = Counter((part.layout.format, part.layout.columns) for source in sources for part in source.parts)
    yield listing(
        f"{plural(count, 'file')} as {format}" + f", column {'+'.join(columns)}" * bool(columns)
        for (format, columns), count in sorted(layouts.items())
    )
    if passed := sum((source.plan.passed for source in sources), Counter[str]()):
        yield passed_over(passed)
    if run.cached:
        yield f"{run.cached:,} of {plural(run.shards, 'shard')} from the cache"


def _named(source: PinnedSource) -> str:
    return f"{source.description} as {source.source.name}" if source.source.name else source.description


def _show_example(title: str, example: Example, reporter: Reporter) -> None:
    reporter.note(f"{title}: {inert(example.read)}")
    if example.cleaned != example.read:
        reporter.note(f"{'cleaned'.rjust(len(title))}: {inert(example.cleaned)}")


def _report_reading(
    sources: list[PinnedSource], totals: list[Totals], run: MapReduce, use: str, reporter: Reporter
) -> None:
    """Report one pass, with each source's account. `totals` has an item for each source."""
    text = sum(totals, Totals()).learned
    names = ", ".join(_named(source) if len(sources) > 1 else source.description for source in sources)
    step = "Held out" if sources[0].is_heldout else "Read"
    reporter.done(step, f"{names}  {plural(text.rows, 'row')}, {size_text(text.bytes)} of text")
    reporter.note("; ".join(_details(sources, run)))
    for number, (source, own) in enumerate(zip(sources, totals, strict=True)):
        label = f"{source.source.label}, " if len(sources) > 1 else ""
        reporter.note(label + source.account(own).line(use))
        is_log_public = source.hub and not source.is_open and os.environ.get("CI")  # more people can read it
        if number < _MOST_SOURCES_SHOWN and not is_log_public:
            for example in own.examples[: 1 if label else None]:
                _show_example(f"{label}as read", example, reporter)


class Start(NamedTuple):
    """The start of a source's files."""

    rows: list[str]  # to train on, cleaned
    totals: Totals


class Corpus:
    """A recipe's sources with their cleaning, and the passes that can be made over them."""

    def __init__(
        self, sources: Sources, cleaning: CleaningPlan, workers: int, scheduler: str | None, reporter: Reporter
    ) -> None:
        """Read nothing yet. Passes run on `workers` threads, or on the Dask cluster at `scheduler`."""
        self.sources = sources
        self.cleaning = cleaning
        self._workers = workers
        self._scheduler = scheduler
        self._reporter = reporter

    @cached_property
    def inputs(self) -> Inputs:
        """The commit or the hash of each source."""
        return self.sources.record(self._workers)

    def count(
        self, count: Count | None, heldout_bytes: int, training_bytes: int, find_markup: bool = False
    ) -> CorpusStats:
        """Count the training rows of each source, and sample the text to measure on.

        The sample is `heldout_bytes` of held-out text or, if nothing is held out, `training_bytes` of training text.
        With `find_markup`, tags are looked for before cleaning can disguise them.
        Raises `InputError` if there is no text to train on, or none to measure on.
        """
        sources = self.sources
        sources.set_heldout_apart()
        sample_bytes = heldout_bytes if sources.heldout_percent else training_bytes
        if sources.heldout and len(sources.train) == 1:
            sample_bytes = 0  # with several, one of them may have no held-out text of its own
        training = self._read(sources.train, count, sample_bytes, find_markup)
        for source, result in zip(sources.train, training, strict=True):
            source.require_whole_conversion(result.totals)
        _require_training_text(sources.train, training)
        heldout = self._read(sources.heldout, None, heldout_bytes) if sources.heldout else []
        self._require_text_to_measure(_total(heldout or training))

        training_stats = [
            self._training_stats(source, result, sample_bytes, training_bytes)
            for source, result in zip(sources.train, training, strict=True)
        ]
        heldout_stats = [
            self._source_stats(source, result, _sample(source, result, heldout_bytes, self._text_name([source]), True))
            for source, result in zip(sources.heldout, heldout, strict=True)
        ]
        return CorpusStats(training_stats, heldout_stats, self._text_name(sources.heldout))

    def _training_stats(
        self, source: PinnedSource, result: ShardCounts, sample_bytes: int, training_bytes: int
    ) -> SourceStats:
        """The statistics of a training source, whose counts have a sample of `sample_bytes`."""
        percent = self.sources.heldout_percent
        if not percent:
            sample = _sample(source, result, sample_bytes, TRAINING_TEXT, is_heldout=False)
            if self.sources.heldout:
                return replace(self._source_stats(source, result, None), training_sample=sample)
            return self._source_stats(source, result, sample)
        if result.totals.clean_heldout:
            name = self._text_name([source])
            share = RawSample(
                result.sample, sample_bytes, result.totals.clean_heldout.bytes, name, True, source.is_open, percent
            )
            return self._source_stats(source, result, share)

        # The source has too few rows for any to be held out, so reading it again costs little.
        job = self._job(source, sample_bytes=training_bytes)._replace(share=Share())
        (again,) = self._run("Sampling").run([Task(source.shards(), job)])
        sample = _sample(source, again, training_bytes, TRAINING_TEXT, is_heldout=False)
        return replace(self._source_stats(source, result, None), training_sample=sample)

    def _counts(self, result: ShardCounts) -> Counts:
        return Counts({1: result.runs}, self._workers, self._reporter)

    def _source_stats(self, source: PinnedSource, result: ShardCounts, sample: RawSample | None) -> SourceStats:
        totals, counts = result.totals, self._counts(result)
        text, account = totals.clean_trained, source.account(totals)
        return SourceStats(
            source.source, counts, text.rows, text.bytes, totals.learned, account, sample, markup=totals.markup
        )

    def count_by_source(self, counts: list[Count], step: str) -> list[Counts]:
        """Count each training source with its own function, in another pass whose progress is shown as `step`."""
        sources = zip(self.sources.train, counts, strict=True)
        tasks = [Task(source.shards(), self._job(source, count)) for source, count in sources]
        return list(map(self._counts, self._run(step).run(tasks)))

    def has_first_row(self, source: PinnedSource) -> bool:
        """Read one row of a source, to meet early the faults that show at its start."""
        self.sources.set_heldout_apart()
        return any(rows.text.size for _, rows in shards.read_shard(source.parts, Limit(rows=1), ReadStats()))

    def start_of(self, source: PinnedSource, size: int = _START_BYTES) -> Start:
        """About `size` bytes of a source, from the starts of files all over it. Raises as a whole pass would."""
        self.sources.set_heldout_apart()
        job = self._job(source)
        parts = source.parts
        is_large = total_size(parts) > size
        if is_large and job.limit == NO_LIMIT:
            parts = parts[:: math.ceil(len(parts) / (_START_FILES_ON_THE_HUB if source.hub else _START_FILES))]
        stats = ReadStats()
        totals = stats.totals
        rows: list[str] = []
        is_whole = len(parts) == len(source.parts)
        for number, part in enumerate(parts):
            if job.limit.is_reached_by(totals.read):
                break
            share = (size - totals.read.bytes) // (len(parts) - number) if is_large else size
            limit = Limit(job.limit.rows, min(job.limit.bytes, totals.read.bytes + max(share, 1)))
            batches = shards.clean_batches([part], job._replace(limit=limit), stats)
            rows += [row.decode() for batch in batches for row in batch.training.strings()]
            is_whole &= not totals.limit_reached
        totals.limit_reached = not is_whole
        source.check_reading(totals)
        return Start(rows, totals)

    def plan_keys(self) -> JsonObject:
        """The recipe's keys under which its text is read in the same way, with nothing to guess."""
        recipe = self.cleaning.recipe
        keys: JsonObject = {
            key: [one.plan.spelled_out(one.unnamed.model_dump(mode="json", exclude_none=True)) for one in sources]
            for key, sources in (("dataset", self.sources.train), ("heldout", self.sources.heldout))
            if sources
        }
        secrets = recipe.secrets or ("remove" if recipe.skips_secrets and recipe.dataset else None)
        return keys | {"secrets": secrets} if secrets else keys

    def rows(self, advance: Advance = lambda size: None, reports: bool = False) -> Iterator[tuple[Format, Ragged]]:
        """The clean training rows in order, with the format that they come from. One thread reads, with no cache.

        `advance` is told of progress. With `reports`, each source's account is noted.
        """
        self.sources.set_heldout_apart()
        for source in self.sources.train:
            job = self._job(source)
            job = job if self.cleaning.recipe.secrets else job._replace(secrets=None)  # nothing is learned here
            stats = ReadStats(advance)
            for format, parts in groupby(source.parts, key=lambda part: part.layout.format):
                batches = shards.clean_batches(list(parts), job, stats, idle_cores=Semaphore(self._workers - 1))
                yield from ((format, batch.learnable) for batch in batches)
                if stats.totals.limit_reached:
                    break
            source.check_reading(stats.totals)
            source.require_whole_conversion(stats.totals)
            if reports:
                self._reporter.note(f"{source.description}, {source.account(stats.totals).line('kept')}")

    def located(self, source: PinnedSource, advance: Advance = lambda size: None) -> Iterator[LocatedBatch]:
        """The rows that a build reads of a source, before cleaning, with their files and lines."""
        stats = ReadStats(advance)
        yield from shards.located_batches(source.parts, self._job(source), stats)
        source.check_reading(replace(stats.totals, trained=stats.totals.read))

    def _job(self, source: PinnedSource, count: Count | None = None, sample_bytes: int = 0) -> Job:
        """The job for one source. Every pass takes its jobs from here."""
        recipe = self.cleaning.recipe
        removes_secrets = not source.is_heldout and (
            recipe.secrets == "remove" or (recipe.skips_secrets and not recipe.secrets)
        )
        return Job(
            cleaning=self.cleaning.of(source.source),
            counting=count,
            share=Share.of(self.sources.heldout_percent, source.parts),  # none if there are held-out sources
            sample_bytes=sample_bytes,
            limit=Limit.of(source.source),
            secrets=SECRETS.when(not recipe.secrets) if removes_secrets else None,
            private_words=self.sources.private_words,
            outside_code=outside_code_hash(recipe, count),
        )

    def _run(self, step: str) -> MapReduce:
        return MapReduce(step, self._workers, self._scheduler, self._reporter)

    def _read(
        self, sources: list[PinnedSource], count: Count | None, sample_bytes: int, find_markup: bool = False
    ) -> list[ShardCounts]:
        """Count each of the training or the held-out sources, and report what was read."""
        run = self._run("Reading")
        jobs = [self._job(source, count, sample_bytes)._replace(finds_markup=find_markup) for source in sources]
        results = run.run([Task(source.shards(), job) for source, job in zip(sources, jobs, strict=True)])
        for source, result in zip(sources, results, strict=True):
            source.check_reading(result.totals)
        if sources:
            use = "trained on" if self.cleaning.recipe.kind else "measured"
            _report_reading(sources, [result.totals for result in results], run, use, self._reporter)
        return results

    def _require_text_to_measure(self, totals: Totals) -> None:
        """Raise `InputError` if there was nothing to sample."""
        is_share = self.sources.heldout_percent
        if not (totals.clean_heldout if is_share else totals.clean_trained).bytes:
            name = self._text_name(self.sources.heldout)
            advice = "Raise it, or remove `heldout`." if is_share else "Check `heldout`."
            raise InputError(f"There is no text in {name} of {plural(totals.read.rows, 'row')}. {advice}")

    def _text_name(self, sampled: list[PinnedSource]) -> str:
        """What messages call the text that is measured on in these sources."""
        if self.sources.heldout:
            distinct_names = dict.fromkeys(source.heldout_name for source in sampled)
            return " and ".join(distinct_names)
        if self.sources.heldout_percent:
            return f"the held-out {self.sources.heldout_percent:g}%"
        return TRAINING_TEXT


def _total(results: list[ShardCounts]) -> Totals:
    return sum((result.totals for result in results), Totals())


def _sample(source: PinnedSource, result: ShardCounts, max_bytes: int, name: str, is_heldout: bool) -> RawSample | None:
    """The sample of the counts that held no rows out. None if it has no text."""
    if not result.sample.rows.size:
        return None
    return RawSample(result.sample, max_bytes, result.totals.clean_trained.bytes, name, is_heldout, source.is_open)


def _no_text(what: str, totals: Totals) -> InputError:
    keys = "`column`, `clean` and `heldout`" if totals.heldout.rows else "`column`, `clean`"
    return InputError(f"{what} has no text, and needs a row or more. Check its files, {keys}.")


def _require_training_text(sources: list[PinnedSource], results: list[ShardCounts]) -> None:
    """Raise `InputError` if no row is left to train on: in the dataset, or in a source that is meant to count."""
    total = _total(results)
    if sources and not total.clean_trained.rows:
        raise _no_text("The dataset", total)
    for source, result in zip(sources, results, strict=True):
        if not result.totals.clean_trained.rows and (source.source.weight or source.source.language):
            raise _no_text(f"The source {source.source.language or source.source.place}", result.totals)
