"""Count the shards of some sources: from the cache where it has them, else on threads or on a Dask cluster."""

import shutil
import threading
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing
from functools import partial
from itertools import groupby, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tenacity import retry, retry_if_exception_type, stop_after_attempt

from hubtok.corpus.account import Amount
from hubtok.corpus.cache import CountCache, cache_folder
from hubtok.corpus.counts import Run
from hubtok.corpus.files import DamagedDownloadError, LocalFile
from hubtok.corpus.limits import NO_LIMIT
from hubtok.corpus.shards import Advance, Cores, Job, ShardCounts, Spill, count_shard, sum_shard_counts
from hubtok.corpus.source import Shard, total_size
from hubtok.errors import HubtokError, InputError, OutsideError
from hubtok.hub.client import timeout
from hubtok.installed import install
from hubtok.parallel import ordered_map
from hubtok.progress import Reporter
from hubtok.provenance import COUNTING_LIBRARIES, code_versions

# A shard is started again if one of its files was damaged on the way, or its counts were lost with a Dask worker.
_retrying_downloads = retry(
    retry=retry_if_exception_type(DamagedDownloadError), stop=stop_after_attempt(3), reraise=True
)


def _on_worker(shard: Shard, job: Job, expected: str) -> tuple[ShardCounts, str]:
    """Count a shard on a worker, if it has the `expected` code and libraries and sees the same files.

    It spills to a folder of its own. Its address is returned too, so that those runs can be fetched.
    """
    from distributed import get_worker

    versions = code_versions(COUNTING_LIBRARIES)
    if versions != expected:
        raise OutsideError(f"A worker has {versions}, but this machine has {expected}. Install the same on all.")
    for file in (part.file for part in shard if isinstance(part.file, LocalFile)):
        try:
            file.check_unchanged()
        except (OSError, OutsideError):
            raise OutsideError(
                f"A worker does not see {file.path} as this machine does. Share its folder, at that path."
            ) from None
    worker = get_worker()
    cache = CountCache(Path(worker.local_directory, f"counts-{threading.get_ident()}-{time.time_ns()}"), Reporter())
    return count_shard(shard, job, cache.spill, lambda size: None, Cores(threading.Semaphore(0), [])), worker.address


class Cluster:
    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise InputError(f"--scheduler needs Dask. Install it: {install('dask')}") from None
        self._address = address
        try:
            self._client = Client(address, timeout=timeout(), set_as_default=False)
        except (ValueError, TypeError) as error:
            raise InputError(f"--scheduler {address}: {error}. Write it as tcp://HOST:PORT.") from None
        except OSError:
            raise OutsideError(f"No Dask scheduler answers at {address}. Start one with `dask scheduler`.") from None

    def threads(self) -> int:
        return sum(self._client.nthreads().values())

    def _fetched(self, runs: list[Run], worker: str, spill: Spill) -> Iterator[Run]:
        """Move the runs that a worker has spilled to this machine's cache, one at a time."""
        ask = partial(self._client.run, workers=[worker])
        try:
            for run in runs:
                is_there = isinstance(run.records, Path)
                yield spill(Run(ask(np.fromfile, run.records, np.uint8)[worker], run.starts)) if is_there else run
            for folder in {run.records.parent for run in runs if isinstance(run.records, Path)}:
                ask(shutil.rmtree, folder)
        except OSError:
            raise DamagedDownloadError(f"The Dask worker {worker} was lost with its counts. Run again.") from None

    def count(self, shard: Shard, job: Job, spill: Spill, advance: Advance) -> ShardCounts:
        """Count a shard on the cluster, and wait for it as long as the cluster has workers."""
        workers_last_seen = time.monotonic()
        try:
            future = self._client.submit(partial(_on_worker, shard, job, code_versions(COUNTING_LIBRARIES)), pure=False)
            while time.monotonic() - workers_last_seen < 3 * timeout():
                advance(0)  # raises if the run is over
                try:
                    result, worker = future.result(timeout=1)
                except TimeoutError:
                    if self.threads():
                        workers_last_seen = time.monotonic()
                else:
                    future.release()  # or Dask would count it again, for nobody, if the worker were lost
                    return result._replace(runs=list(self._fetched(result.runs, worker, spill)))
        except HubtokError:
            raise
        except Exception as error:  # Dask passes on anything: a lost scheduler, a dead worker, a missing module
            advice = "Check that it runs, and that its workers have hubtok; finished shards are kept."
            raise OutsideError(f"The Dask cluster at {self._address} failed: {error!r}. {advice}") from error
        raise OutsideError(f"The Dask cluster has no workers. Start some with `dask worker {self._address}`.")

    def close(self) -> None:
        self._client.close()


class Task(NamedTuple):
    """The shards of one source, and the job to do on them. The job's limit is on all the shards together."""

    shards: list[Shard]
    job: Job


class MapReduce:
    """One pass over some sources. Afterwards `shards` is how many it counted, and `cached` how many the cache had."""

    def __init__(self, step: str, workers: int, scheduler: str | None, reporter: Reporter) -> None:
        """Prepare a pass whose progress is shown as `step`. With a `scheduler` it runs on that Dask cluster."""
        self.shards = 0
        self.cached = 0
        self._step = step
        self._workers = workers
        self._scheduler = scheduler
        self._reporter = reporter
        self._cache = CountCache(cache_folder(), reporter)
        self._count_shard: Callable[[Shard, Job, Spill, Advance], ShardCounts] = self._count_here
        self._cores = Cores(threading.Semaphore(workers), [])
        self._lock = threading.Lock()
        self._is_over = False
        self._done_bytes = 0
        self._total_bytes = 0

    def run(self, tasks: list[Task]) -> list[ShardCounts]:
        self._total_bytes = sum(total_size(shard) for task in tasks for shard in task.shards)
        results: list[ShardCounts] = []
        with ExitStack() as stack:
            if self._scheduler:
                cluster = stack.enter_context(closing(Cluster(self._scheduler)))
                self._count_shard = cluster.count
                self._workers = max(2 * cluster.threads(), self._workers)
            stack.callback(self._stop_workers)
            for has_limit, neighbours in groupby(tasks, key=lambda task: task.job.limit != NO_LIMIT):
                if has_limit:
                    results += [sum_shard_counts(self._up_to_limit(task), task.job.sample_bytes) for task in neighbours]
                else:
                    results += self._run_together(list(neighbours))
        self._cache.prune()
        return results

    def _count_here(self, shard: Shard, job: Job, spill: Spill, advance: Advance) -> ShardCounts:
        with self._cores.idle:
            return count_shard(shard, job, spill, advance, self._cores)

    def _stop_workers(self) -> None:
        """Make the threads that are still reading stop when they next report progress."""
        self._is_over = True
        self._cores.spare_counters.clear()

    def _in_parallel(self, work: list[tuple[Shard, Job]]) -> Generator[ShardCounts]:
        return ordered_map(lambda shard_and_job: self._cached_counts(*shard_and_job), work, self._workers)

    def _run_together(self, tasks: list[Task]) -> list[ShardCounts]:
        """The counts for each of some tasks with no limit. They share the workers, so small sources run in parallel."""
        work = [(shard, task.job) for task in tasks for shard in task.shards]
        with closing(self._in_parallel(work)) as results:
            return [sum_shard_counts(islice(results, len(task.shards)), task.job.sample_bytes) for task in tasks]

    def _up_to_limit(self, task: Task) -> Iterator[ShardCounts]:
        """The counts of a task's first shards, up to its limit.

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
            with closing(self._in_parallel([(shard, job) for shard in wave])) as results:
                for shard, result in zip(wave, results, strict=True):
                    used = result.totals.read
                    if read_whole and limit.is_reached_by(used):
                        result = self._cached_counts(shard, job._replace(limit=limit))
                    yield result
                    if result.totals.limit_reached:
                        return
                    limit = limit.after(used)
                    largest = Amount(max(largest.rows, used.rows), max(largest.bytes, used.bytes))

    def _cached_counts(self, shard: Shard, job: Job) -> ShardCounts:
        """Take the shard's counts from the cache, or else make and store them. Reports progress."""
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
        result = self._cache.get(path)
        was_cached = result is not None
        if result is None:
            counted = _retrying_downloads(self._count_shard)(shard, job, self._cache.spill, advance)
            result = self._cache.put(path, counted)
        advance(bytes_left)
        with self._lock:
            self.shards += 1
            self.cached += was_cached
        return result
