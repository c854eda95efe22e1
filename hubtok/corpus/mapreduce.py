"""Tally the shards of some sources: from the cache where it has them, else on threads or on a cluster."""

import threading
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing, suppress
from itertools import groupby, islice
from typing import NamedTuple

from hubtok.corpus.cache import TallyCache
from hubtok.corpus.files import DamagedDownloadError
from hubtok.corpus.limits import NO_LIMIT
from hubtok.corpus.source import Shard, total_size
from hubtok.corpus.tally import Advance, Job, Tally, sum_tallies, tally_shard
from hubtok.corpus.totals import Amount
from hubtok.errors import HubtokError
from hubtok.parallel import ordered_map
from hubtok.progress import Reporter

_DOWNLOAD_ATTEMPTS = 3


class Task(NamedTuple):
    """The shards of one source, and the job to do on them. The job's limit is on all the shards together."""

    shards: list[Shard]
    job: Job


class MapReduce:
    """One pass over some sources. Afterwards `shards` is how many it tallied, and `cached` how many the cache had."""

    def __init__(self, step: str, workers: int, scheduler: str | None, reporter: Reporter) -> None:
        """Prepare a pass whose progress is shown as `step`. With a `scheduler` it runs on that Dask cluster."""
        self.shards = 0
        self.cached = 0
        self._step = step
        self._workers = workers
        self._scheduler = scheduler
        self._reporter = reporter
        self._cache = TallyCache(reporter)
        self._tally_shard: Callable[[Shard, Job, Advance], Tally] = tally_shard
        self._lock = threading.Lock()
        self._is_over = False
        self._done_bytes = 0
        self._total_bytes = 0

    def run(self, tasks: list[Task]) -> list[Tally]:
        """One tally for each task, in their order."""
        self._total_bytes = sum(total_size(shard) for task in tasks for shard in task.shards)
        tallies: list[Tally] = []
        with ExitStack() as stack:
            if self._scheduler:
                from hubtok.corpus.cluster import Cluster

                cluster = stack.enter_context(closing(Cluster(self._scheduler)))
                self._tally_shard = cluster.tally
                self._workers = max(2 * cluster.threads(), self._workers)
            stack.callback(self._stop_workers)
            for has_limit, neighbours in groupby(tasks, key=lambda task: task.job.limit != NO_LIMIT):
                if has_limit:
                    tallies += [sum_tallies(self._up_to_limit(task), task.job.sample_bytes) for task in neighbours]
                else:
                    tallies += self._run_together(list(neighbours))
        self._cache.prune()
        return tallies

    def _stop_workers(self) -> None:
        """Make the threads that are still reading stop when they next report progress."""
        self._is_over = True

    def _in_parallel(self, work: list[tuple[Shard, Job]]) -> Generator[Tally]:
        """The tally of each shard under its job, in order."""
        return ordered_map(lambda shard_and_job: self._cached_tally(*shard_and_job), work, self._workers)

    def _run_together(self, tasks: list[Task]) -> list[Tally]:
        """One tally for each of some tasks with no limit. They share the workers, so small sources run in parallel."""
        work = [(shard, task.job) for task in tasks for shard in task.shards]
        with closing(self._in_parallel(work)) as tallies:
            return [sum_tallies(islice(tallies, len(task.shards)), task.job.sample_bytes) for task in tasks]

    def _up_to_limit(self, task: Task) -> Iterator[Tally]:
        """The tallies of a task's first shards, up to its limit.

        Shards that are likely to fit are read whole, in parallel. The one that reaches the limit is read with what is
        left of it, a second time if need be.
        """
        waiting = task.shards
        limit = task.job.limit
        largest = Amount()
        while waiting:
            fitting = limit.shards_likely_to_fit(largest)
            read_whole = fitting > 0
            wave = waiting[: max(fitting, 1)]
            waiting = waiting[len(wave) :]
            job = task.job._replace(limit=NO_LIMIT if read_whole else limit)
            with closing(self._in_parallel([(shard, job) for shard in wave])) as tallies:
                for shard, tally in zip(wave, tallies, strict=True):
                    used = tally.totals.read
                    if read_whole and limit.is_reached_by(used):
                        tally = self._cached_tally(shard, job._replace(limit=limit))
                    yield tally
                    if tally.totals.limit_reached:
                        return
                    limit = limit.after(used)
                    largest = Amount(max(largest.rows, used.rows), max(largest.bytes, used.bytes))

    def _cached_tally(self, shard: Shard, job: Job) -> Tally:
        """Take a shard's tally from the cache, or else make and store it. Reports progress."""
        bytes_left = total_size(shard)

        def advance(size: int) -> None:
            """Report progress, never more in all than the shard's size."""
            nonlocal bytes_left
            if self._is_over:
                raise HubtokError("The run is over.")
            with self._lock:
                size = min(size, bytes_left)
                bytes_left -= size
                self._done_bytes += size
                self._reporter.progress(self._step, self._done_bytes, self._total_bytes, in_bytes=True)

        path = self._cache.path(shard, job)
        tally = self._cache.get(path)
        was_cached = tally is not None
        if tally is None:
            tally = self._tally_intact(shard, job, advance)
            self._cache.put(path, tally)
        advance(bytes_left)
        with self._lock:
            self.shards += 1
            if was_cached:
                self.cached += 1
        return tally

    def _tally_intact(self, shard: Shard, job: Job, advance: Advance) -> Tally:
        """Tally a shard, and start it again if a file of it turns out to have been damaged on the way."""
        for _ in range(_DOWNLOAD_ATTEMPTS - 1):
            with suppress(DamagedDownloadError):
                return self._tally_shard(shard, job, advance)
        return self._tally_shard(shard, job, advance)
