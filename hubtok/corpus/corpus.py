"""What a kind sees of its text: pinned inputs, counts, a sample to measure on, and the rows in order."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

from hubtok.cleaning.rules import Cleaning
from hubtok.corpus.files import Part, ReadStats
from hubtok.corpus.local import passed_over
from hubtok.corpus.mapreduce import MapReduce, limit_after, limit_of
from hubtok.corpus.source import Sources, describe
from hubtok.corpus.tally import LIMIT_REACHED, Count, Job, Limit, Tally, bounded, clean_batches, tally_shard
from hubtok.counting import Counted
from hubtok.display import size_text
from hubtok.errors import InputError, plural
from hubtok.native import Ragged
from hubtok.progress import Reporter


class Sample(NamedTuple):
    """The text that figures are measured on."""

    rows: list[str]
    name: str
    heldout: bool
    whole: bool

    def record(self) -> dict[str, Any]:
        size = sum(len(row.encode()) for row in self.rows)
        return {"name": self.name, "heldout": self.heldout, "whole": self.whole, "rows": len(self.rows), "bytes": size}


class Survey(NamedTuple):
    counted: Counted
    rows: int
    bytes: int
    sample: Sample


class Corpus:
    def __init__(
        self, sources: Sources, cleaning: Cleaning, workers: int, scheduler: str | None, reporter: Reporter
    ) -> None:
        self.sources, self.cleaning, self._reporter = sources, cleaning, reporter
        self._workers, self._scheduler = workers, scheduler
        self._job = Job(cleaning, heldout_percent=sources.heldout_percent)

    @cached_property
    def inputs(self) -> dict[str, Any]:
        return self.sources.record(self._workers)

    def count(self, count: Count, step: str) -> Counted:
        """Another pass over the training rows."""
        run = MapReduce(step, self._workers, self._scheduler, self._reporter)
        return run.run(self.sources.train, self._job._replace(counting=count)).counted

    def survey(self, count: Count | None, heldout_bytes: int, training_bytes: int) -> Survey:
        """Count the training rows, and sample the held-out ones; with none held out, the training ones."""
        sources, apart = self.sources, self.sources.set_heldout_apart()
        size = heldout_bytes if sources.heldout or sources.heldout_percent else training_bytes
        tally = measured = self._read(
            "dataset", self._job._replace(counting=count, sample_bytes=0 if sources.heldout else size)
        )
        rows, total = tally.totals["rows"], tally.totals["bytes"]
        if sources.train and not rows:
            share = " and `heldout`" * bool(tally.totals["held rows"])
            raise InputError(
                f"The dataset has no text, and needs a row or more. Check its files, `column`, `clean`{share}."
            )
        if sources.heldout:
            measured, name = self._read("heldout", Job(self.cleaning, sample_bytes=size)), sources.heldout_name
        else:
            name = f"the held-out {sources.heldout_percent:g}%" if sources.heldout_percent else "the training text"
        available = measured.totals["held bytes" if sources.heldout_percent else "bytes"]
        if not available:
            advice = (
                "Raise it, or set `format: text` if the rows are a few large files."
                if sources.heldout_percent
                else "Check `heldout`."
            )
            raise InputError(f"There is no text in {name} of {plural(measured.totals['read rows'], 'row')}. {advice}")
        name = name if apart or name == "the training text" else f"{name}, which is training text"
        return Survey(
            tally.counted, rows, total, Sample(bounded(measured.sample, size), name, apart, available <= size)
        )

    def _read(self, key: str, job: Job) -> Tally:
        sources = self.sources.train if key == "dataset" else self.sources.heldout
        run = MapReduce("Reading", self._workers, self._scheduler, self._reporter)
        tally = run.run(sources, job)
        if sources:
            names = ", ".join(map(describe, self.inputs[key]))
            amount = f"{plural(tally.totals['rows'], 'row')}, {size_text(tally.totals['bytes'])} of text"
            self._reporter.done("Read" if key == "dataset" else "Held out", f"{names}  {amount}")
            self._reporter.note("; ".join(_details(tally, sum((source.passed for source in sources), Counter()), run)))
        return tally

    def read_first_rows(self) -> None:
        """Meet the faults that show at the start of each source."""
        for source in [*self.sources.train, *self.sources.heldout]:
            tally_shard(source.parts[:1], Job(self.cleaning, limit=Limit(rows=1)))

    def rows(self) -> Iterator[tuple[Part, Ragged]]:
        """The clean training rows in order, with the file that they come from. On one thread, and not cached."""
        self.sources.set_heldout_apart()
        for source in self.sources.train:
            limit, watch = limit_of(source), ReadStats()
            for part in source.parts:
                totals = Counter[str]()
                for rows, _ in clean_batches([part], self._job._replace(limit=limit), watch, totals):
                    yield part, rows
                if watch.skipped[LIMIT_REACHED]:
                    break
                limit = limit_after(limit, totals["read rows"], totals["read bytes"])


def _details(tally: Tally, passed: Counter[str], run: MapReduce) -> Iterator[str]:
    yield ", ".join(f"{plural(count, 'file')} as {name}" for name, count in sorted(tally.formats.items()))
    skipped = [plural(count, what) for what, count in sorted(tally.skipped.items()) if what != LIMIT_REACHED]
    if skipped:
        yield f"skipped {', '.join(skipped)}"
    if passed:
        yield passed_over(passed)
    if tally.skipped[LIMIT_REACHED]:
        yield "stopped at max_rows or max_bytes"
    if held := tally.totals["held rows"]:
        yield f"held out {plural(held, 'row')}"
    if run.cached:
        yield f"{run.cached:,} of {plural(run.shards, 'shard')} from the cache"
