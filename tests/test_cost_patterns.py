"""One very long row must not take much memory or time, whatever the pattern."""

import json
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
from helpers import MARATHI, bpe, jsonl, write

ROW_BYTES = 20_000_000
MOST_BYTES = 1_000_000_000
MOST_SECONDS = 300  # a guard against a run that never ends, with room to compile the kernels on a busy machine


def build_under_caps(paths):
    """Build in a new process, which with the verifying one must stay under the caps. Returns its JSON results."""
    command = [sys.executable, "-m", "hubtok", "build", *paths, "--json", "--quiet"]
    deadline = time.monotonic() + MOST_SECONDS
    with open("result.json", "wb") as output, psutil.Popen(command, stdout=output) as process:
        try:
            while process.poll() is None:
                with suppress(psutil.Error):  # a process has just ended
                    family = [process, *process.children(recursive=True)]
                    assert sum(member.memory_info().rss for member in family) < MOST_BYTES
                assert time.monotonic() < deadline
                time.sleep(0.05)
        finally:
            with suppress(psutil.NoSuchProcess):
                process.kill()
    return [json.loads(line) for line in Path("result.json").read_bytes().splitlines()]


def test_a_20_mb_row_with_a_custom_pattern_takes_under_1_gb():
    text = " ".join(MARATHI) + " "
    write("row.jsonl", jsonl([text * (ROW_BYTES // len(text.encode()) + 1)]))
    paths = []
    for name, pattern in {"compiled": r" ?\w+|\s+", "run-by-tokenizers": r" ?(?>\w+)|\s+"}.items():
        paths.append(bpe(None, f"{name}.yaml", {"dataset": "./row.jsonl", "repo": name}, pattern=pattern))
    results = build_under_caps(paths)
    assert [result["status"] for result in results] == ["built", "built"]
    assert all(result["measurements"]["training"]["bytes"] >= ROW_BYTES for result in results)
