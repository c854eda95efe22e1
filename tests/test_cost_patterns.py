"""One very long row must not take much memory or time, whatever the pattern."""

import json
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from helpers import ENGLISH, bpe

ROW_BYTES = 20_000_000
MOST_BYTES = 1_000_000_000
MOST_SECONDS = 300  # a guard against a run that never ends, with room to compile the kernels on a busy machine


def build_under_caps(path):
    """Build in a new process, which with the verifying one must stay under the caps. Returns its JSON result."""
    command = [sys.executable, "-m", "hubtok", "build", path, "--json", "--quiet"]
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
    return json.loads(Path("result.json").read_bytes())


@pytest.mark.parametrize("pattern", [r" ?\w+|\s+", r" ?(?>\w+)|\s+"], ids=["compiled", "run by tokenizers"])
def test_a_20_mb_row_with_a_custom_pattern_takes_under_1_gb(pattern):
    text = " ".join(ENGLISH) + " "
    row = text * (ROW_BYTES // len(text) + 1)
    result = build_under_caps(bpe([row], pattern=pattern, vocab_size=300))
    assert result["status"] == "built"
    assert result["measurements"]["training"]["bytes"] >= ROW_BYTES
