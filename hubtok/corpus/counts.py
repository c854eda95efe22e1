"""Counts of any size in bounded memory: sorted runs, which are added up a few buckets at a time."""

import threading
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hubtok.engine.arrays import Array
from hubtok.engine.counting import BUCKETS, Counted, PieceCounter, unpacked
from hubtok.engine.hashing import hash_strings
from hubtok.errors import OutsideError
from hubtok.parallel import ordered_map
from hubtok.progress import Reporter, bytes_progress

BUDGET = 64 << 20  # the bytes of records that one worker counts in before it spills them, or adds up at once
_LEAST_RANGE = 2 << 20  # of runs that are added up at once. So few stay in the processor's cache.
_LEAST_READ = 64 << 10  # from each run, unless the budget forbids


class Run(NamedTuple):
    """What `PieceCounter.take_run` gives, in memory or in a file of the cache."""

    records: Array | Path
    starts: Array

    def read(self, first: int, last: int) -> Array:
        start, end = self.starts[first], self.starts[last]
        if not isinstance(self.records, Path):
            return self.records[start:end]
        records = np.empty(end - start, np.uint8)
        try:
            with self.records.open("rb") as stream:
                stream.seek(start)
                if stream.readinto(records.data) < records.nbytes:
                    raise EOFError
        except (OSError, EOFError):
            raise OutsideError(f"{self.records} was removed or changed while it was in use. Run again.") from None
        return records


class Counts(NamedTuple):
    """Distinct pieces and how often each occurs, as runs in which a piece may recur."""

    runs: dict[int, list[Run]]  # by how many times they count
    workers: int = 1
    reporter: Reporter = Reporter()

    @classmethod
    def of(cls, counted: Counted) -> "Counts":
        counter = PieceCounter()
        counter.add(*counted)
        return cls({1: [Run(*counter.take_run())]})

    @classmethod
    def mixed(cls, parts: Sequence["Counts"], times: Sequence[int] | None = None) -> "Counts":
        """The sum of some counts, each so many `times`. Nothing is added up yet."""
        runs: dict[int, list[Run]] = {}
        for part, repeat in zip(parts, times or [1] * len(parts), strict=True):
            for own_times, own in part.runs.items():
                runs.setdefault(repeat * own_times, []).extend(own)
        return parts[0]._replace(runs=runs) if parts else cls(runs)

    def _between(self, own: threading.local, buckets: tuple[int, int]) -> Counted:
        counter = own.counter = getattr(own, "counter", None) or PieceCounter()
        counter.clear()
        for times, runs in self.runs.items():
            pieces, counts = unpacked(run.read(*buckets) for run in runs)
            counter.add(pieces, counts * times)
        return counter.result()

    def blocks(self) -> Iterator[Counted]:
        """Each piece once, with its whole count. Nothing may depend on their order."""
        runs = [run for own in self.runs.values() for run in own]
        starts = sum((run.starts for run in runs), np.zeros(BUCKETS + 1, np.int64))
        size = min(max(_LEAST_RANGE, _LEAST_READ * len(runs)), BUDGET // 4)
        ranges = list(pairwise([*np.unique(starts[:-1] // size, return_index=True)[1].tolist(), BUCKETS]))
        advance = bytes_progress(self.reporter, "Adding up", int(starts[-1]))
        blocks = ordered_map(partial(self._between, threading.local()), ranges, self.workers)
        for (first, last), block in zip(ranges, blocks, strict=True):
            yield block
            advance(int(starts[last] - starts[first]))

    def whole(self) -> Counted:
        """All the pieces at once, in order of hash, where they are known to be few."""
        counted = Counted.joined(list(self.blocks()))
        return counted.take(np.argsort(hash_strings(counted.pieces)))
