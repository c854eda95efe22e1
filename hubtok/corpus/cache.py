"""Shard tallies on disk, named by their content. A cache that is damaged or cannot be written only costs time.

An entry is a checksum, followed by the tally as a NumPy archive.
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

from hubtok.corpus.sampling import Drawn
from hubtok.corpus.source import Shard, shard_key
from hubtok.corpus.tally import Job, Tally
from hubtok.corpus.totals import Totals
from hubtok.counting import Counted
from hubtok.native import Ragged
from hubtok.progress import Reporter
from hubtok.provenance import COUNTING_LIBRARIES, code_versions

KEPT_DAYS = 30  # since last use
_KEPT_SECONDS = {".tally": KEPT_DAYS * 86400, ".partial": 3600}  # only a killed process leaves a partial file
_CHECKSUM_BYTES = hashlib.sha256().digest_size


def _checksum(path: Path, archive: bytes) -> bytes:
    """The SHA-256 of an entry's name and content. With the name in it, one entry cannot pass for another."""
    checksum = hashlib.sha256(path.name.encode())
    checksum.update(archive)
    return checksum.digest()


def _encode(tally: Tally) -> bytes:
    """A tally as a NumPy archive."""
    totals = json.dumps(tally.totals.record()).encode()
    archive = io.BytesIO()
    np.savez(
        archive,
        pieces=tally.counted.pieces.data,
        pieces_offsets=tally.counted.pieces.offsets,
        counts=tally.counted.counts,
        sample=tally.sample.rows.data,
        sample_offsets=tally.sample.rows.offsets,
        sample_lots=tally.sample.lots,
        totals=np.frombuffer(totals, np.uint8),
        allow_pickle=False,
    )
    return archive.getvalue()


def _decode(archive: bytes) -> Tally:
    """The tally in an archive that `_encode` made."""
    with np.load(io.BytesIO(archive)) as arrays:
        counted = Counted(Ragged(arrays["pieces"], arrays["pieces_offsets"]), arrays["counts"])
        sample = Drawn(Ragged(arrays["sample"], arrays["sample_offsets"]), arrays["sample_lots"])
        totals = Totals.from_record(json.loads(arrays["totals"].tobytes()))
    return Tally(counted, sample, totals)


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


class TallyCache:
    """The tallies of earlier runs, one file for each shard and job."""

    def __init__(self, reporter: Reporter) -> None:
        """Find the cache's folder, which is made on the first write."""
        self._folder = _cache_folder() / "counts"
        self._reporter = reporter

    def path(self, shard: Shard, job: Job) -> Path:
        """Where a tally is kept. Its name is a hash of the code, the libraries, the shard's content and the job."""
        settings = job._asdict() | {"cleaning": job.cleaning.record(), "counting": repr(job.counting)}
        key = json.dumps([code_versions(COUNTING_LIBRARIES), shard_key(shard), settings])
        return self._folder / f"{hashlib.sha256(key.encode()).hexdigest()}.tally"

    def get(self, path: Path) -> Tally | None:
        """The stored tally, or None if it is missing or does not match its checksum."""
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

    def put(self, path: Path, tally: Tally) -> None:
        """Store a tally, or warn that it cannot be stored."""
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            _write_entry(path, _encode(tally))
        except OSError as error:
            self._reporter.warn(
                f"Counts are not cached: {error.strerror} in {self._folder}. Set HUBTOK_CACHE to a folder with room."
            )

    def prune(self) -> None:
        """Remove the entries that are no longer used, and abandoned partial files."""
        with suppress(OSError):
            for suffix, seconds in _KEPT_SECONDS.items():
                for path in self._folder.glob(f"*{suffix}"):
                    if time.time() - path.stat().st_mtime > seconds:
                        path.unlink(missing_ok=True)
