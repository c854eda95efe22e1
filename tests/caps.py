"""Run the command line under a cap on memory and time."""

import json
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

MB = 1_000_000
SECONDS = 300  # a guard against a run that never ends, with room to compile the kernels on a busy machine


def capped(*arguments, megabytes, code=0):
    """Run a command in a new process, which with its children must stay under the caps. Returns its JSON results."""
    command = [sys.executable, "-m", "hubtok", *arguments, "--json", "--quiet"]
    deadline = time.monotonic() + SECONDS
    with open("result.json", "wb") as output, psutil.Popen(command, stdout=output) as process:
        try:
            while process.poll() is None:
                with suppress(psutil.Error):  # a process has just ended
                    family = [process, *process.children(recursive=True)]
                    assert sum(member.memory_info().rss for member in family) < megabytes * MB
                assert time.monotonic() < deadline
                time.sleep(0.05)
        finally:
            with suppress(psutil.NoSuchProcess):
                process.kill()
    results = [json.loads(line) for line in Path("result.json").read_bytes().splitlines()]
    assert process.returncode == code, results
    return results
