"""What a kind sees of its text: pinned inputs, counts, a sample to measure on, and the rows in order."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from hubtok.corpus.cleaning_plan import CleaningPlan
from hubtok.corpus.files import Part, ReadStats
from hubtok.corpus.limits import Limit
from hubtok.corpus.mapreduce import MapReduce, Task
from hubtok.corpus.reading_report import report_reading
from hubtok.corpus.source import PinnedSource, Sources
from hubtok.corpus.survey import TRAINING_TEXT, RawSample, SourceSurvey, Survey
from hubtok.corpus.tally import Count, Job, Tally, clean_batches, tally_shard
from hubtok.corpus.totals import Totals
from hubtok.counting import Counted
from hubtok.errors import InputError, plural
from hubtok.native import Ragged
from hubtok.progress import Reporter
from hubtok.records import Inputs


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

    def survey(self, count: Count | None, heldout_bytes: int, training_bytes: int, find_markup: bool = False) -> Survey:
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
        for source, tally in zip(sources.train, training, strict=True):
            source.require_whole_conversion(tally.totals)
        _require_training_text(sources.train, training)
        heldout = self._read(sources.heldout, None, heldout_bytes) if sources.heldout else []
        self._require_text_to_measure(_total(heldout or training))

        training_surveys = [
            self._training_survey(source, tally, sample_bytes, training_bytes)
            for source, tally in zip(sources.train, training, strict=True)
        ]
        heldout_surveys = [
            _source_survey(source, tally, _sample(source, tally, heldout_bytes, self._text_name([source]), True))
            for source, tally in zip(sources.heldout, heldout, strict=True)
        ]
        return Survey(training_surveys, heldout_surveys, self._text_name(sources.heldout))

    def _training_survey(
        self, source: PinnedSource, tally: Tally, sample_bytes: int, training_bytes: int
    ) -> SourceSurvey:
        """The survey of a training source, whose tally has a sample of `sample_bytes`."""
        percent = self.sources.heldout_percent
        if not percent:
            sample = _sample(source, tally, sample_bytes, TRAINING_TEXT, is_heldout=False)
            if self.sources.heldout:
                return replace(_source_survey(source, tally, None), training_sample=sample)
            return _source_survey(source, tally, sample)
        if tally.totals.heldout.rows:
            name = self._text_name([source])
            share = RawSample(
                tally.sample, sample_bytes, tally.totals.heldout.bytes, name, True, source.is_open, percent
            )
            return _source_survey(source, tally, share)

        # The source has too few rows for any to be held out, so reading it again costs little.
        job = self._job(source, sample_bytes=training_bytes)._replace(heldout_percent=0)
        (again,) = self._run("Sampling").run([Task(source.shards(), job)])
        sample = _sample(source, again, training_bytes, TRAINING_TEXT, is_heldout=False)
        return replace(_source_survey(source, tally, None), training_sample=sample)

    def count_by_source(self, counts: list[Count], step: str) -> list[Counted]:
        """Count each training source with its own function, in another pass whose progress is shown as `step`."""
        sources = zip(self.sources.train, counts, strict=True)
        tasks = [Task(source.shards(), self._job(source, count)) for source, count in sources]
        return [tally.counted for tally in self._run(step).run(tasks)]

    def read_first_rows(self) -> None:
        """Read one row of each source, to meet early the faults that show at its start."""
        self.sources.set_heldout_apart()
        for source in self.sources.train + self.sources.heldout:
            tally = tally_shard(source.parts[:1], self._job(source)._replace(limit=Limit(rows=1)))
            source.check_reading(tally.totals)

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
    ) -> list[Tally]:
        """Tally each of the training or the held-out sources, and report what was read."""
        run = self._run("Reading")
        jobs = [self._job(source, count, sample_bytes)._replace(finds_markup=find_markup) for source in sources]
        tallies = run.run([Task(source.shards(), job) for source, job in zip(sources, jobs, strict=True)])
        for source, tally in zip(sources, tallies, strict=True):
            source.check_reading(tally.totals)
        if sources:
            step = "Read" if sources is self.sources.train else "Held out"
            report_reading(step, sources, [tally.totals for tally in tallies], run, self._reporter)
        return tallies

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


def _total(tallies: list[Tally]) -> Totals:
    """The figures of several sources together."""
    return sum((tally.totals for tally in tallies), Totals())


def _sample(source: PinnedSource, tally: Tally, max_bytes: int, name: str, is_heldout: bool) -> RawSample | None:
    """The sample of a tally that held no rows out. None if it has no text."""
    if not tally.sample.rows.size:
        return None
    return RawSample(tally.sample, max_bytes, tally.totals.kept.bytes, name, is_heldout, source.is_open)


def _source_survey(source: PinnedSource, tally: Tally, sample: RawSample | None) -> SourceSurvey:
    totals = tally.totals
    return SourceSurvey(source.source, tally.counted, totals.kept.rows, totals.kept.bytes, sample, markup=totals.markup)


def _no_text(what: str, totals: Totals) -> InputError:
    keys = "`column`, `clean` and `heldout`" if totals.heldout.rows else "`column`, `clean`"
    return InputError(f"{what} has no text, and needs a row or more. Check its files, {keys}.")


def _require_training_text(sources: list[PinnedSource], tallies: list[Tally]) -> None:
    """Raise `InputError` if no row is left to train on: in the dataset, or in a source that is meant to count."""
    if sources and not _total(tallies).kept.rows:
        raise _no_text("The dataset", _total(tallies))
    for source, tally in zip(sources, tallies, strict=True):
        if not tally.totals.kept.rows and (source.source.weight or source.source.language):
            raise _no_text(f"The source {source.source.language or source.source.place}", tally.totals)
