"""What a kind sees of its text: pinned inputs, counts, a sample to measure on, and the rows in order."""

import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from hubtok.corpus.cleaning.by_source import CleaningPlan
from hubtok.corpus.files import Part, ReadStats
from hubtok.corpus.local import passed_over
from hubtok.corpus.mapreduce import MapReduce, Task
from hubtok.corpus.shards import Count, Job, ShardCounts, clean_batches, count_shard
from hubtok.corpus.source import PinnedSource, Sources
from hubtok.corpus.stats import TRAINING_TEXT, CorpusStats, RawSample, SourceStats
from hubtok.corpus.totals import Example, Limit, Totals
from hubtok.display import inert, size_text
from hubtok.engine.arrays import Ragged
from hubtok.engine.counting import Counted
from hubtok.errors import InputError, plural
from hubtok.progress import Reporter
from hubtok.records import Inputs

_MOST_SOURCES_SHOWN = 12


def _details(totals: Totals, sources: list[PinnedSource], run: MapReduce) -> Iterator[str]:
    """The clauses of the note that follows a reading."""
    yield ", ".join(f"{plural(count, 'file')} as {name}" for name, count in sorted(totals.formats.items()))
    if totals.skipped:
        skipped = [plural(count, reason) for reason, count in sorted(totals.skipped.items())]
        yield f"skipped {', '.join(skipped)}"
    unread_files = sum((source.passed for source in sources), Counter[str]())
    if unread_files:
        yield passed_over(unread_files)
    if totals.limit_reached:
        yield "stopped at max_rows or max_bytes"
    if totals.heldout.rows:
        yield f"held out {plural(totals.heldout.rows, 'row')}"
    if run.cached:
        yield f"{run.cached:,} of {plural(run.shards, 'shard')} from the cache"


def _named(source: PinnedSource) -> str:
    return f"{source.description} as {source.source.name}" if source.source.name else source.description


def _show_example(title: str, example: Example, reporter: Reporter) -> None:
    reporter.note(f"{title}: {inert(example.read)}")
    if example.cleaned != example.read:
        reporter.note(f"{'cleaned'.rjust(len(title))}: {inert(example.cleaned)}")


def report_reading(
    step: str,
    sources: list[PinnedSource],
    totals: list[Totals],
    run: MapReduce,
    reporter: Reporter,
) -> None:
    """Report one pass. `totals` has an item for each source."""
    total = sum(totals, Totals())
    names = ", ".join(_named(source) if len(sources) > 1 else source.description for source in sources)
    reporter.done(step, f"{names}  {plural(total.kept.rows, 'row')}, {size_text(total.kept.bytes)} of text")
    reporter.note("; ".join(_details(total, sources, run)))
    for source, own in list(zip(sources, totals, strict=True))[:_MOST_SOURCES_SHOWN]:
        if source.hub and not source.is_open and os.environ.get("CI"):
            continue  # more people can read a job's log than the dataset
        if len(sources) == 1:
            for example in own.examples:
                _show_example("as read", example, reporter)
        elif own.examples:
            _show_example(f"{source.source.label}, as read", own.examples[0], reporter)
    for own in totals:
        for warning in own.warnings:
            reporter.warn(warning)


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
            _source_stats(source, result, _sample(source, result, heldout_bytes, self._text_name([source]), True))
            for source, result in zip(sources.heldout, heldout, strict=True)
        ]
        return CorpusStats(training_stats, heldout_stats, self._text_name(sources.heldout))

    def _training_stats(
        self, source: PinnedSource, result: ShardCounts, sample_bytes: int, training_bytes: int
    ) -> SourceStats:
        """The statistics of a training source, whose counts has a sample of `sample_bytes`."""
        percent = self.sources.heldout_percent
        if not percent:
            sample = _sample(source, result, sample_bytes, TRAINING_TEXT, is_heldout=False)
            if self.sources.heldout:
                return replace(_source_stats(source, result, None), training_sample=sample)
            return _source_stats(source, result, sample)
        if result.totals.heldout.rows:
            name = self._text_name([source])
            share = RawSample(
                result.sample, sample_bytes, result.totals.heldout.bytes, name, True, source.is_open, percent
            )
            return _source_stats(source, result, share)

        # The source has too few rows for any to be held out, so reading it again costs little.
        job = self._job(source, sample_bytes=training_bytes)._replace(heldout_percent=0)
        (again,) = self._run("Sampling").run([Task(source.shards(), job)])
        sample = _sample(source, again, training_bytes, TRAINING_TEXT, is_heldout=False)
        return replace(_source_stats(source, result, None), training_sample=sample)

    def count_by_source(self, counts: list[Count], step: str) -> list[Counted]:
        """Count each training source with its own function, in another pass whose progress is shown as `step`."""
        sources = zip(self.sources.train, counts, strict=True)
        tasks = [Task(source.shards(), self._job(source, count)) for source, count in sources]
        return [result.counted for result in self._run(step).run(tasks)]

    def read_first_rows(self) -> None:
        """Read one row of each source, to meet early the faults that show at its start."""
        self.sources.set_heldout_apart()
        for source in self.sources.train + self.sources.heldout:
            result = count_shard(source.parts[:1], self._job(source)._replace(limit=Limit(rows=1)))
            source.check_reading(result.totals)

    def rows(self, stats: ReadStats | None = None) -> Iterator[tuple[Part, Ragged]]:
        """The clean training rows in order, with the file that they come from. On one thread, and not cached.

        `stats` is told of progress, skipped rows and warnings.
        """
        self.sources.set_heldout_apart()
        for source in self.sources.train:
            yield from self._rows_of(source, stats or ReadStats())

    def _rows_of(self, source: PinnedSource, stats: ReadStats) -> Iterator[tuple[Part, Ragged]]:
        """The clean training rows of one source."""
        job = self._job(source)
        limit = job.limit
        totals = Totals()
        for part in source.parts:
            for batch in clean_batches([part], job, stats, totals):
                yield part, batch.training
            if totals.limit_reached:
                break
            job = job._replace(limit=limit.after(totals.read))
        source.check_reading(replace(totals, skipped=stats.skipped, warnings=stats.warnings))
        source.require_whole_conversion(totals)

    def _job(self, source: PinnedSource, count: Count | None = None, sample_bytes: int = 0) -> Job:
        """The job for one source. Every pass takes its jobs from here."""
        return Job(
            cleaning=self.cleaning.of(source.source),
            counting=count,
            heldout_percent=self.sources.heldout_percent,  # 0 if there are held-out sources
            sample_bytes=sample_bytes,
            limit=Limit.of(source.source),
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
            step = "Read" if sources is self.sources.train else "Held out"
            report_reading(step, sources, [result.totals for result in results], run, self._reporter)
        return results

    def _measurable_bytes(self, totals: Totals) -> int:
        """The size of the text that a reading's sample was drawn from."""
        return totals.heldout.bytes if self.sources.heldout_percent else totals.kept.bytes

    def _require_text_to_measure(self, totals: Totals) -> None:
        """Raise `InputError` if there was nothing to sample."""
        if self._measurable_bytes(totals):
            return
        name = self._text_name(self.sources.heldout)
        advice = "Check `heldout`."
        if self.sources.heldout_percent:
            advice = "Raise it, or set `format: text` if the rows are a few large files."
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
    """The figures of several sources together."""
    return sum((result.totals for result in results), Totals())


def _sample(source: PinnedSource, result: ShardCounts, max_bytes: int, name: str, is_heldout: bool) -> RawSample | None:
    """The sample of the counts that held no rows out. None if it has no text."""
    if not result.sample.rows.size:
        return None
    return RawSample(result.sample, max_bytes, result.totals.kept.bytes, name, is_heldout, source.is_open)


def _source_stats(source: PinnedSource, result: ShardCounts, sample: RawSample | None) -> SourceStats:
    totals = result.totals
    return SourceStats(source.source, result.counted, totals.kept.rows, totals.kept.bytes, sample, markup=totals.markup)


def _no_text(what: str, totals: Totals) -> InputError:
    keys = "`column`, `clean` and `heldout`" if totals.heldout.rows else "`column`, `clean`"
    return InputError(f"{what} has no text, and needs a row or more. Check its files, {keys}.")


def _require_training_text(sources: list[PinnedSource], results: list[ShardCounts]) -> None:
    """Raise `InputError` if no row is left to train on: in the dataset, or in a source that is meant to count."""
    if sources and not _total(results).kept.rows:
        raise _no_text("The dataset", _total(results))
    for source, result in zip(sources, results, strict=True):
        if not result.totals.kept.rows and (source.source.weight or source.source.language):
            raise _no_text(f"The source {source.source.language or source.source.place}", result.totals)
