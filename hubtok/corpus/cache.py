"""Shard tallies on disk, named by their content. A cache that is damaged or cannot be written only costs time."""

import hashlib
import json
import os
import tempfile
import time
import unicodedata
import zipfile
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
from hubtok.report import Reporter
from hubtok.version import __version__

KEPT_DAYS = 30  # since last use


@cache
def versions() -> str:
    """Of all whose Unicode tables or code decide a count."""
    libraries = ", ".join(f"{name} {version(name)}" for name in ("tokenizers", "regex"))
    return f"hubtok {__version__}, {libraries}, Unicode {unicodedata.unidata_version}"


class TallyCache:
    def __init__(self, reporter: Reporter) -> None:
        usual = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "hubtok")
        self._folder = Path(os.path.expanduser(os.environ.get("HUBTOK_CACHE") or usual), "counts")
        self._reporter = reporter

    def path(self, shard: Shard, job: Job) -> Path:
        key = json.dumps([versions(), shard_key(shard), job.cleaning.record(), repr(job.counting), job[2:]])
        return self._folder / f"{hashlib.sha256(key.encode()).hexdigest()}.tally"

    def get(self, path: Path) -> Tally | None:
        try:
            with path.open("rb") as stream, np.load(stream) as stored:
                pieces, sample = (Ragged(stored[name], stored[f"{name}_offsets"]) for name in ("pieces", "sample"))
                tally = Tally(
                    Counted(pieces, stored["counts"]), sample, *map(Counter, json.loads(stored["facts"].tobytes()))
                )
        except (OSError, ValueError, KeyError, EOFError, NotImplementedError, zipfile.BadZipFile):
            return None
        with suppress(OSError):
            path.touch()
        return tally

    def put(self, path: Path, tally: Tally) -> None:
        (pieces, counts), sample = tally.counted, tally.sample
        facts = np.frombuffer(json.dumps([tally.totals, tally.formats, tally.skipped]).encode(), np.uint8)
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=self._folder, suffix=".tally", delete=False) as stream:
                offsets = {"pieces_offsets": pieces.offsets, "sample_offsets": sample.offsets}
                np.savez(
                    stream,
                    pieces=pieces.data,
                    sample=sample.data,
                    counts=counts,
                    facts=facts,
                    allow_pickle=False,
                    **offsets,
                )
            os.replace(stream.name, path)
        except OSError as error:
            self._reporter.warn(
                f"Counts are not cached: {error.strerror} in {self._folder}. Set HUBTOK_CACHE to a folder with room."
            )

    def prune(self) -> None:
        with suppress(OSError):
            for path in self._folder.glob("*.tally"):
                if time.time() - path.stat().st_mtime > KEPT_DAYS * 86400:
                    path.unlink()
