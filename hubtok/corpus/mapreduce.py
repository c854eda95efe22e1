"""Tally the shards of some sources: from the cache where it has them, else on threads or on a cluster."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, suppress

from hubtok.corpus.cache import TallyCache
from hubtok.corpus.files import DamagedDownloadError
from hubtok.corpus.source import PinnedSource, Shard
from hubtok.corpus.tally import LIMIT_REACHED, UNLIMITED, Job, Limit, Sum, Tally, tally_shard
from hubtok.errors import HubtokError
from hubtok.parallel import ordered_map
from hubtok.progress import Reporter

_DOWNLOAD_ATTEMPTS = 3


def limit_of(source: PinnedSource) -> Limit:
    return Limit(source.source.max_rows or UNLIMITED, int(source.source.max_bytes or UNLIMITED))


def limit_after(limit: Limit, rows: int, size: int) -> Limit:
    return Limit(*(left if left == UNLIMITED else left - used for left, used in zip(limit, (rows, size), strict=True)))


class MapReduce:
    def __init__(self, step: str, workers: int, scheduler: str | None, reporter: Reporter) -> None:
        self._step, self._workers, self._scheduler, self._reporter = step, workers, scheduler, reporter
        self._cache, self._lock, self._over = TallyCache(reporter), threading.Lock(), False
        self._tally: Callable[[Shard, Job, Callable[[int], None]], Tally] = tally_shard
        self._done = self._total = self.shards = self.cached = 0

    def run(self, sources: list[PinnedSource], job: Job) -> Tally:
        planned, total = [(source.shards(), limit_of(source)) for source in sources], Sum(job.sample_bytes)
        self._total = sum(part.size for shards, _ in planned for shard in shards for part in shard)
        with ExitStack() as stack:
            if self._scheduler:
                from hubtok.corpus.cluster import Cluster

                cluster = stack.enter_context(closing(Cluster(self._scheduler)))
                self._tally, self._workers = cluster.tally, max(2 * cluster.threads(), self._workers)
            stack.callback(setattr, self, "_over", True)
            for shards, limit in planned:
                for tally in self._within(shards, job, limit):
                    total.add(tally)
        self._cache.prune()
        return total.result()

    def _within(self, shards: list[Shard], job: Job, limit: Limit) -> Iterator[Tally]:
        """Shards that surely fit the limit go in parallel; the one that reaches it is read with the limit."""
        largest = Limit(0, 0)
        while shards:
            set_limits = [(left, most) for left, most in zip(limit, largest, strict=True) if left < UNLIMITED]
            fitting = min((most and left // (2 * most) for left, most in set_limits), default=len(shards))
            wave, shards = shards[: max(fitting, 1)], shards[max(fitting, 1) :]
            each = job if fitting else job._replace(limit=limit)
            with closing(ordered_map(lambda shard: self._one(shard, each), wave, self._workers)) as tallies:  # noqa: B023
                for shard, tally in zip(wave, tallies, strict=True):
                    used = Limit(tally.totals["read rows"], tally.totals["read bytes"])
                    if fitting and min(limit_after(limit, *used)) <= 0:
                        tally = self._one(shard, job._replace(limit=limit))
                    yield tally
                    if tally.skipped[LIMIT_REACHED]:
                        return
                    limit, largest = limit_after(limit, *used), Limit(*map(max, largest, used))

    def _one(self, shard: Shard, job: Job) -> Tally:
        left = sum(part.size for part in shard)

        def advance(size: int) -> None:
            nonlocal left
            if self._over:
                raise HubtokError("The run is over.")
            with self._lock:
                self._done, left = self._done + min(size, left), max(left - size, 0)
                self._reporter.progress(self._step, self._done, self._total, in_bytes=True)

        path = self._cache.path(shard, job)
        if not (cached := self._cache.get(path)):
            self._cache.put(path, tally := self._tally_intact(shard, job, advance))
        advance(left)
        with self._lock:
            self.shards, self.cached = self.shards + 1, self.cached + bool(cached)
        return cached or tally

    def _tally_intact(self, shard: Shard, job: Job, advance: Callable[[int], None]) -> Tally:
        """Tally a shard, and start it again if a file of it turns out to have been damaged on the way."""
        for _ in range(_DOWNLOAD_ATTEMPTS - 1):
            with suppress(DamagedDownloadError):
                return self._tally(shard, job, advance)
        return self._tally(shard, job, advance)
