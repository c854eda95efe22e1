"""Shard tallies on disk, named by their content. A cache that is damaged or cannot be written only costs time.

An entry is a checksum, followed by the tally as a NumPy archive.
"""

import hashlib
import io
import json
import os
import tempfile
import time
import unicodedata
from collections import Counter
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path

import numpy as np

from hubtok.corpus.source import Shard, shard_key
from hubtok.corpus.tally import Job, Tally
from hubtok.counting import Counted
from hubtok.native import Ragged
from hubtok.progress import Reporter
from hubtok.version import __version__

KEPT_DAYS = 30  # since last use
_KEPT_SECONDS = {".tally": KEPT_DAYS * 86400, ".partial": 3600}  # only a killed process leaves a partial file
_CHECKSUM_BYTES = hashlib.sha256().digest_size


@cache
def versions() -> str:
    """Of all whose Unicode tables or code decide a count."""
    libraries = ", ".join(f"{name} {version(name)}" for name in ("tokenizers", "regex"))
    return f"hubtok {__version__}, {libraries}, Unicode {unicodedata.unidata_version}"


def _checksum(path: Path, archive: bytes) -> bytes:
    """The SHA-256 of an entry's name and content. With the name in it, one entry cannot pass for another."""
    checksum = hashlib.sha256(path.name.encode())
    checksum.update(archive)
    return checksum.digest()


def _encode(tally: Tally) -> bytes:
    facts = json.dumps([tally.totals, tally.formats, tally.skipped]).encode()
    archive = io.BytesIO()
    np.savez(
        archive,
        pieces=tally.counted.pieces.data,
        pieces_offsets=tally.counted.pieces.offsets,
        counts=tally.counted.counts,
        sample=tally.sample.data,
        sample_offsets=tally.sample.offsets,
        facts=np.frombuffer(facts, np.uint8),
        allow_pickle=False,
    )
    return archive.getvalue()


def _decode(archive: bytes) -> Tally:
    with np.load(io.BytesIO(archive)) as arrays:
        counted = Counted(Ragged(arrays["pieces"], arrays["pieces_offsets"]), arrays["counts"])
        sample = Ragged(arrays["sample"], arrays["sample_offsets"])
        totals, formats, skipped = json.loads(arrays["facts"].tobytes())
    return Tally(counted, sample, Counter(totals), Counter(formats), Counter(skipped))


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


class TallyCache:
    def __init__(self, reporter: Reporter) -> None:
        usual = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "hubtok")
        self._folder = Path(os.path.expanduser(os.environ.get("HUBTOK_CACHE") or usual), "counts")
        self._reporter = reporter

    def path(self, shard: Shard, job: Job) -> Path:
        key = json.dumps([versions(), shard_key(shard), job.cleaning.record(), repr(job.counting), job[2:]])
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
