"""One very long row must not take much memory or time, whatever the pattern."""

from caps import capped
from helpers import MARATHI, bpe, jsonl, write

ROW_BYTES = 20_000_000


def test_a_20_mb_row_with_a_custom_pattern_takes_under_1_gb():
    text = " ".join(MARATHI) + " "
    write("row.jsonl", jsonl([text * (ROW_BYTES // len(text.encode()) + 1)]))
    paths = []
    for name, pattern in {"compiled": r" ?\w+|\s+", "run-by-tokenizers": r" ?(?>\w+)|\s+"}.items():
        paths.append(bpe(None, f"{name}.yaml", {"dataset": "./row.jsonl", "repo": name}, pattern=pattern))
    results = capped("build", *paths, megabytes=1000)
    assert [result["status"] for result in results] == ["built", "built"]
    assert all(result["measurements"]["training"]["bytes"] >= ROW_BYTES for result in results)
