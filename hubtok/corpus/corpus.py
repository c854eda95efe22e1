"""What a kind sees of its text: pinned inputs, counts, a sample to measure on, and the rows in order."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property

from hubtok.cleaning.rules import Cleaning
from hubtok.corpus.files import Part, ReadStats
from hubtok.corpus.limits import Limit
from hubtok.corpus.local import passed_over
from hubtok.corpus.mapreduce import MapReduce, Task
from hubtok.corpus.source import PinnedSource, Sources, describe
from hubtok.corpus.survey import RawSample, Sample, SourceSurvey, Survey, sum_counts
from hubtok.corpus.tally import Count, Job, Tally, clean_batches, tally_shard
from hubtok.corpus.totals import Totals
from hubtok.counting import Counted
from hubtok.display import size_text
from hubtok.errors import InputError, plural
from hubtok.native import Ragged
from hubtok.progress import Reporter
from hubtok.records import Inputs

__all__ = ["Corpus", "Sample", "Survey"]


class Corpus:
    """A recipe's sources with their cleaning, and the passes that can be made over them."""

    def __init__(
        self, sources: Sources, cleaning: Cleaning, workers: int, scheduler: str | None, reporter: Reporter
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

    def survey(self, count: Count | None, heldout_bytes: int, training_bytes: int) -> Survey:
        """Count the training rows of each source, and sample the text to measure on.

        The sample is `heldout_bytes` of held-out text or, if nothing is held out, `training_bytes` of training text.
        Raises `InputError` if there is no text to train on, or none to measure on.
        """
        sources = self.sources
        is_apart = sources.set_heldout_apart()
        sample_bytes = heldout_bytes if sources.heldout or sources.heldout_percent else training_bytes

        training = self._read(sources.train, count, 0 if sources.heldout else sample_bytes)
        if sources.train:
            _require_training_text(_total(training))
        heldout = []
        if sources.heldout:
            heldout = self._read(sources.heldout, None, sample_bytes)
        self._require_text_to_measure(_total(heldout or training))

        def source_survey(source: PinnedSource, tally: Tally, is_sampled: bool) -> SourceSurvey:
            """One source's tally, with its sample named."""
            sample = None
            if is_sampled:
                name = self._sample_name([source], is_apart)
                sample = RawSample(tally.sample, sample_bytes, self._measurable_bytes(tally.totals), name, is_apart)
            return SourceSurvey(source, tally.counted, tally.totals.kept.rows, tally.totals.kept.bytes, sample)

        return Survey(
            sources=[
                source_survey(source, tally, is_sampled=not sources.heldout)
                for source, tally in zip(sources.train, training, strict=True)
            ],
            heldout_sources=[
                source_survey(source, tally, is_sampled=True)
                for source, tally in zip(sources.heldout, heldout, strict=True)
            ],
            sample_name=self._sample_name(sources.heldout, is_apart),
        )

    def count_by_source(self, count: Count, step: str) -> list[Counted]:
        """Count the training rows of each source in another pass, whose progress is shown as `step`."""
        run = MapReduce(step, self._workers, self._scheduler, self._reporter)
        tasks = [Task(source.shards(), self._job(source, count)) for source in self.sources.train]
        return [tally.counted for tally in run.run(tasks)]

    def count(self, count: Count, step: str) -> Counted:
        """Count all the training rows in another pass, whose progress is shown as `step`."""
        return sum_counts(self.count_by_source(count, step))

    def read_first_rows(self) -> None:
        """Read one row of each source, to meet early the faults that show at its start."""
        for source in self.sources.train + self.sources.heldout:
            tally_shard(source.parts[:1], self._job(source)._replace(limit=Limit(rows=1)))

    def rows(self) -> Iterator[tuple[Part, Ragged]]:
        """The clean training rows in order, with the file that they come from. On one thread, and not cached."""
        self.sources.set_heldout_apart()
        for source in self.sources.train:
            job = self._job(source)
            for part in source.parts:
                totals = Totals()
                for rows, _heldout in clean_batches([part], job, ReadStats(), totals):
                    yield part, rows
                if totals.limit_reached:
                    break
                job = job._replace(limit=job.limit.after(totals.read))

    def _job(self, source: PinnedSource, count: Count | None = None, sample_bytes: int = 0) -> Job:
        """The job for one source. Every pass takes its jobs from here."""
        return Job(
            cleaning=self.cleaning,
            counting=count,
            heldout_percent=self.sources.heldout_percent,  # 0 if there are held-out sources
            sample_bytes=sample_bytes,
            limit=Limit.of(source.source),
        )

    def _read(self, sources: list[PinnedSource], count: Count | None, sample_bytes: int) -> list[Tally]:
        """Tally each of the training or the held-out sources, and report what was read."""
        run = MapReduce("Reading", self._workers, self._scheduler, self._reporter)
        tallies = run.run([Task(source.shards(), self._job(source, count, sample_bytes)) for source in sources])
        if sources:
            totals = _total(tallies)
            is_training = sources is self.sources.train
            label = "Read" if is_training else "Held out"
            records = self.inputs["dataset"] if is_training else self.inputs["heldout"]
            names = ", ".join(describe(record) for record in records)
            amount = f"{plural(totals.kept.rows, 'row')}, {size_text(totals.kept.bytes)} of text"
            self._reporter.done(label, f"{names}  {amount}")
            self._reporter.note("; ".join(_details(totals, sources, run)))
            for warning in totals.warnings:
                self._reporter.warn(warning)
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
        return "the training text"

    def _sample_name(self, sampled: list[PinnedSource], is_apart: bool) -> str:
        """The text's name, with a caveat if it was meant to be held out but is trained on."""
        name = self._text_name(sampled)
        if self.sources.heldout and not is_apart:
            return f"{name}, which is training text"
        return name


def _total(tallies: list[Tally]) -> Totals:
    """The figures of several sources together."""
    return sum((tally.totals for tally in tallies), Totals())


def _require_training_text(totals: Totals) -> None:
    """Raise `InputError` if no row is left to train on."""
    if totals.kept.rows:
        return
    keys = "`column`, `clean`"
    if totals.heldout.rows:
        keys += " and `heldout`"
    raise InputError(f"The dataset has no text, and needs a row or more. Check its files, {keys}.")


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
