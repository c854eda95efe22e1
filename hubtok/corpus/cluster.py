"""The map step on a Dask cluster. Dask itself gives a lost worker's shards to another."""

import time
from functools import partial

from hubtok.corpus.files import LocalFile
from hubtok.corpus.source import Shard
from hubtok.corpus.tally import Advance, Job, Tally, tally_shard
from hubtok.errors import HubtokError, InputError, OutsideError
from hubtok.hub.client import timeout
from hubtok.provenance import COUNTING_LIBRARIES, code_versions


def _on_worker(shard: Shard, job: Job, expected: str) -> Tally:
    """Tally a shard on a worker, if it has the `expected` code and libraries and sees the same files."""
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
    return tally_shard(shard, job)


class Cluster:
    """A connection to a Dask scheduler."""

    def __init__(self, address: str) -> None:
        """Connect to the scheduler at `address`."""
        try:
            from distributed import Client
        except ImportError:
            raise InputError("--scheduler needs Dask. Install it: pip install 'hubtok[dask]'") from None
        self._address = address
        try:
            self._client = Client(address, timeout=timeout(), set_as_default=False)
        except (ValueError, TypeError) as error:
            raise InputError(f"--scheduler {address}: {error}. Write it as tcp://HOST:PORT.") from None
        except OSError:
            raise OutsideError(f"No Dask scheduler answers at {address}. Start one with `dask scheduler`.") from None

    def threads(self) -> int:
        """The number of threads that the workers have now."""
        return sum(self._client.nthreads().values())

    def tally(self, shard: Shard, job: Job, advance: Advance) -> Tally:
        """Tally a shard on the cluster, and wait for it as long as the cluster has workers."""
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
        """Disconnect from the scheduler."""
        self._client.close()
