"""The counts of each shard on disk. A later build reads them again, and this one keeps them out of memory.

Each run is a file that is named by the hash of its content. A shard's *entry* lists its runs and is written after them.
"""

import hashlib
import io
import json
import os
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
from xxhash import xxh3_128, xxh3_128_digest, xxh3_128_hexdigest

from hubtok.corpus.account import Totals
from hubtok.corpus.counts import Run
from hubtok.corpus.sampling import KeyedRows
from hubtok.corpus.shards import Job, ShardCounts
from hubtok.corpus.source import Shard, shard_key
from hubtok.engine.arrays import Array, Ragged
from hubtok.errors import OutsideError
from hubtok.progress import Reporter
from hubtok.provenance import COUNTING_LIBRARIES, code_versions

KEPT_DAYS = 30  # since last use
MOST_HELD = 1 << 30  # the bytes of runs that stay in memory if the cache cannot take them
_PARTIAL_SECONDS = 3600  # only a killed process leaves a partial file


def cache_folder() -> Path:
    """Where hubtok keeps counts: in HUBTOK_CACHE, or else in the user's cache."""
    user_cache = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    folder = os.environ.get("HUBTOK_CACHE") or os.path.join(user_cache, "hubtok")
    return Path(os.path.expanduser(folder), "counts")


def _checksum(path: Path, archive: bytes) -> bytes:
    """The hash of an entry's name and content. With the name in it, one entry cannot pass for another."""
    return xxh3_128_digest(path.name.encode() + archive)


def _is_intact(run: Path) -> bool:
    with run.open("rb") as stream:
        return hashlib.file_digest(stream, xxh3_128).hexdigest() == run.stem


class CountCache:
    """A folder of counts, which is made on the first write."""

    def __init__(self, folder: Path, reporter: Reporter) -> None:
        self._folder = folder
        self._reporter = reporter
        self._held: dict[int, int] = {}  # the size of each run that stays in memory, by its id

    def path(self, shard: Shard, job: Job) -> Path:
        """Where an entry is. The name is a hash of the code, the libraries, the shard's content and the job."""
        settings = job._asdict() | {"cleaning": job.cleaning.record(), "counting": repr(job.counting)}
        key = json.dumps([code_versions(COUNTING_LIBRARIES), shard_key(shard), settings])
        return self._folder / f"{hashlib.sha256(key.encode()).hexdigest()}.counts"

    def get(self, path: Path) -> ShardCounts | None:
        """The stored counts, or None if any part of them is missing or does not match its hash."""
        try:
            with path.open("rb") as stream:
                checksum, archive = stream.read(xxh3_128().digest_size), stream.read()
            if checksum != _checksum(path, archive):
                return None
            arrays = np.load(io.BytesIO(archive))
            files = [self._folder / name for name in arrays["runs"]]
            if not all(map(_is_intact, files)):
                return None
        except OSError:
            return None
        with suppress(OSError):
            for used in (path, *files):
                os.utime(used)
        sample = KeyedRows(Ragged(arrays["sample"], arrays["offsets"]), arrays["keys"])
        totals = Totals.from_record(json.loads(arrays["totals"].item()))
        return ShardCounts(list(map(Run, files, arrays["starts"])), sample, totals)

    def _write(self, path: Path, data: bytes | Array) -> bool:
        """Write a file whole or not at all, and tell whether it was. If not, an array stays in memory."""
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            descriptor, partial = tempfile.mkstemp(dir=self._folder, suffix=".partial")
            try:
                with open(descriptor, "wb") as stream:
                    stream.write(data if isinstance(data, bytes) else data.data)
                os.replace(partial, path)
            finally:
                Path(partial).unlink(missing_ok=True)
        except OSError as error:
            cause = f"{error.strerror} in {self._folder}. Set HUBTOK_CACHE to a folder with room."
            if not isinstance(data, bytes):
                self._held[id(data)] = data.nbytes
            if sum(self._held.copy().values()) > MOST_HELD:  # other threads may be adding to it
                raise OutsideError(f"The counts outgrow memory, and cannot be spilled to disk: {cause}") from None
            self._reporter.warn(f"Counts are not cached: {cause}")
            return False
        return True

    def spill(self, run: Run) -> Run:
        """Move a run from memory to disk. If the disk cannot take it, warn and leave it, or else raise."""
        if isinstance(run.records, Path):
            return run
        path = self._folder / f"{xxh3_128_hexdigest(run.records.data)}.run"
        return run._replace(records=path) if self._write(path, run.records) else run

    def put(self, path: Path, result: ShardCounts) -> ShardCounts:
        """Store the counts, and return them with their runs on disk."""
        runs = list(map(self.spill, result.runs))
        names = [run.records.name for run in runs if isinstance(run.records, Path)]
        if len(names) == len(runs):
            (sample, offsets), keys = result.sample
            starts, totals = [run.starts for run in runs], json.dumps(result.totals.record())
            archive = io.BytesIO()
            np.savez(archive, runs=names, starts=starts, sample=sample, offsets=offsets, keys=keys, totals=totals)
            self._write(path, _checksum(path, archive.getvalue()) + archive.getvalue())
        return result._replace(runs=runs)

    def prune(self) -> None:
        """Remove the files that are no longer used, and abandoned partial ones."""
        with suppress(OSError):
            for path in self._folder.iterdir():
                kept_seconds = _PARTIAL_SECONDS if path.suffix == ".partial" else KEPT_DAYS * 86400
                if time.time() - path.stat().st_mtime > kept_seconds:
                    path.unlink(missing_ok=True)
