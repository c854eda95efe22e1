"""Count the shards of some sources: from the cache where it has them, else on threads or on a Dask cluster."""

import hashlib
import io
import json
import os
import tempfile
import threading
import time
import zlib
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing, suppress
from functools import partial
from itertools import groupby, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tenacity import retry, retry_if_exception_type, stop_after_attempt

from hubtok.corpus.account import Amount, Totals
from hubtok.corpus.files import DamagedDownloadError, LocalFile
from hubtok.corpus.limits import NO_LIMIT
from hubtok.corpus.sampling import KeyedRows
from hubtok.corpus.shards import Advance, Job, ShardCounts, count_shard, sum_shard_counts
from hubtok.corpus.source import Shard, shard_key, total_size
from hubtok.engine.arrays import Ragged
from hubtok.engine.counting import Counted
from hubtok.errors import HubtokError, InputError, OutsideError
from hubtok.hub.client import timeout
from hubtok.installed import install
from hubtok.parallel import ordered_map
from hubtok.progress import Reporter
from hubtok.provenance import COUNTING_LIBRARIES, code_versions

KEPT_DAYS = 30  # since last use
_PARTIAL_SECONDS = 3600  # only a killed process leaves a partial file
_CHECKSUM_BYTES = 4

# A shard is started again if one of its files turns out to have been damaged on the way.
_retrying_downloads = retry(
    retry=retry_if_exception_type(DamagedDownloadError), stop=stop_after_attempt(3), reraise=True
)


def _checksum(path: Path, archive: bytes) -> bytes:
    """The CRC of an entry's name and content. With the name in it, one entry cannot pass for another."""
    return zlib.crc32(archive, zlib.crc32(path.name.encode())).to_bytes(_CHECKSUM_BYTES)


def _encode(result: ShardCounts) -> bytes:
    totals = json.dumps(result.totals.record()).encode()
    archive = io.BytesIO()
    np.savez(
        archive,
        pieces=result.counted.pieces.data,
        pieces_offsets=result.counted.pieces.offsets,
        counts=result.counted.counts,
        sample=result.sample.rows.data,
        sample_offsets=result.sample.rows.offsets,
        sample_keys=result.sample.keys,
        totals=np.frombuffer(totals, np.uint8),
        allow_pickle=False,
    )
    return archive.getvalue()


def _decode(archive: bytes) -> ShardCounts:
    """The counts in an archive that `_encode` made."""
    with np.load(io.BytesIO(archive)) as arrays:
        counted = Counted(Ragged(arrays["pieces"], arrays["pieces_offsets"]), arrays["counts"])
        sample = KeyedRows(Ragged(arrays["sample"], arrays["sample_offsets"]), arrays["sample_keys"])
        totals = Totals.from_record(json.loads(arrays["totals"].tobytes()))
    return ShardCounts(counted, sample, totals)


def _write_entry(path: Path, archive: bytes) -> None:
    """Write an entry whole or not at all."""
    descriptor, partial = tempfile.mkstemp(dir=path.parent, suffix=".partial")
    try:
        with open(descriptor, "wb") as stream:
            stream.write(_checksum(path, archive))
            stream.write(archive)
        os.replace(partial, path)
    finally:
        Path(partial).unlink(missing_ok=True)


def _cache_folder() -> Path:
    """Where hubtok keeps its caches: HUBTOK_CACHE, or else a folder in the user's cache."""
    user_cache = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    folder = os.environ.get("HUBTOK_CACHE") or os.path.join(user_cache, "hubtok")
    return Path(os.path.expanduser(folder))


class CountCache:
    """The counts of earlier runs, one file for each shard and job."""

    def __init__(self, reporter: Reporter) -> None:
        """Find the cache's folder, which is made on the first write."""
        self._folder = _cache_folder() / "counts"
        self._reporter = reporter

    def path(self, shard: Shard, job: Job) -> Path:
        """Where the counts are kept. The name is a hash of the code, the libraries, the shard's content and the job."""
        settings = job._asdict() | {"cleaning": job.cleaning.record(), "counting": repr(job.counting)}
        key = json.dumps([code_versions(COUNTING_LIBRARIES), shard_key(shard), settings])
        return self._folder / f"{hashlib.sha256(key.encode()).hexdigest()}.counts"

    def get(self, path: Path) -> ShardCounts | None:
        """The stored counts, or None if they are missing or do not match their checksum."""
        try:
            with path.open("rb") as stream:
                checksum = stream.read(_CHECKSUM_BYTES)
                archive = stream.read()
        except OSError:
            return None
        if checksum != _checksum(path, archive):
            return None
        with suppress(OSError):
            os.utime(path)
        return _decode(archive)

    def put(self, path: Path, result: ShardCounts) -> None:
        """Store the counts, or warn that they cannot be stored."""
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            _write_entry(path, _encode(result))
        except OSError as error:
            self._reporter.warn(
                f"Counts are not cached: {error.strerror} in {self._folder}. Set HUBTOK_CACHE to a folder with room."
            )

    def prune(self) -> None:
        """Remove the entries that are no longer used, and abandoned partial files."""
        with suppress(OSError):
            for path in self._folder.iterdir():
                kept_seconds = _PARTIAL_SECONDS if path.suffix == ".partial" else KEPT_DAYS * 86400
                if time.time() - path.stat().st_mtime > kept_seconds:
                    path.unlink(missing_ok=True)


def _on_worker(shard: Shard, job: Job, expected: str) -> ShardCounts:
    """Count a shard on a worker, if it has the `expected` code and libraries and sees the same files."""
    versions = code_versions(COUNTING_LIBRARIES)
    if versions != expected:
        raise OutsideError(f"A worker has {versions}, but this machine has {expected}. Install the same on all.")
    local_files = [part.file for part in shard if isinstance(part.file, LocalFile)]
    for file in local_files:
        try:
            file.check_unchanged()
        except (OSError, OutsideError):
            raise OutsideError(
                f"A worker does not see {file.path} as this machine does. Share its folder, at that path."
            ) from None
    return count_shard(shard, job)


class Cluster:
    """A connection to a Dask scheduler."""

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

    def count(self, shard: Shard, job: Job, advance: Advance) -> ShardCounts:
        """Count a shard on the cluster, and wait for it as long as the cluster has workers."""
        workers_last_seen = time.monotonic()
        try:
            future = self._client.submit(partial(_on_worker, shard, job, code_versions(COUNTING_LIBRARIES)), pure=False)
            while time.monotonic() - workers_last_seen < 3 * timeout():
                advance(0)  # raises if the run is over
                try:
                    return future.result(timeout=1)
                except TimeoutError:
                    if self.threads():
                        workers_last_seen = time.monotonic()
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
        self._cache = CountCache(reporter)
        self._count_shard: Callable[[Shard, Job, Advance], ShardCounts] = count_shard
        self._lock = threading.Lock()
        self._is_over = False
        self._done_bytes = 0
        self._total_bytes = 0

    def run(self, tasks: list[Task]) -> list[ShardCounts]:
        """The counts for each task, in their order."""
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

    def _stop_workers(self) -> None:
        """Make the threads that are still reading stop when they next report progress."""
        self._is_over = True

    def _in_parallel(self, work: list[tuple[Shard, Job]]) -> Generator[ShardCounts]:
        """The counts of each shard under its job, in order."""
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
            result = _retrying_downloads(self._count_shard)(shard, job, advance)
            self._cache.put(path, result)
        advance(bytes_left)
        with self._lock:
            self.shards += 1
            if was_cached:
                self.cached += 1
        return result
