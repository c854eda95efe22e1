"""Tell a person what was read: how much, as what, and a row or two of it."""

import os
from collections import Counter
from collections.abc import Iterator

from hubtok.corpus.local import passed_over
from hubtok.corpus.mapreduce import MapReduce
from hubtok.corpus.source import PinnedSource
from hubtok.corpus.totals import Example, Totals
from hubtok.display import inert, size_text
from hubtok.errors import plural
from hubtok.progress import Reporter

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
