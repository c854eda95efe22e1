"""What a build costs on inputs that are small or plain, and yet could take gigabytes or hours."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
from harness import ROOT, WORK, Rows, build, once

MB = 1_000_000
MARATHI = (ROOT / "recipes/examples/model-written-marathi.txt").read_text("utf-8")
ENGLISH = (ROOT / "recipes/examples/model-written-meeting.txt").read_text("utf-8")
REFUSED = 2  # the exit code


class Case(NamedTuple):
    """One build."""

    title: str
    kind: str
    dataset: Callable[[], object]  # writes the file, and returns the recipe's `dataset`
    options: dict[str, object]


def written(name: str, text: str) -> Path:
    path = Path(WORK.name, name)
    path.write_text(text, "utf-8")
    return path


def of_size(text: str, size: int) -> str:
    """The text over and over, up to so many bytes."""
    data = text.encode()
    return (data * (size // len(data) + 1))[:size].decode("utf-8", "ignore")


def repeated_document() -> object:
    path = Path(WORK.name, "repeated.parquet")
    texts = pa.DictionaryArray.from_arrays([0] * 1500, [of_size(MARATHI, MB)])
    pq.write_table(pa.table({"text": texts}), path, store_schema=False)
    return {"path": path, "max_bytes": "1MB"}


def short_rows() -> object:
    records = ", ".join(json.dumps({"text": word}) for word in ENGLISH.split())
    return written("rows.json", "[" + ", ".join([records] * (50 * MB // len(records))) + "]")


def long_row() -> object:
    return written("row.txt", of_size(" ".join(ENGLISH.split()) + " ", 20 * MB))


def one_letter() -> object:
    return written("letter.txt", "a" * (50 * MB))


def combining_marks() -> object:
    return written("marks.txt", "a" + "\u0301\u0316" * 100_000)


SMALL = {"vocab_size": 300}
TINY = {"vocab_size": 262}
CASES = [
    Case("Parquet of one 1 MB document 1,500 times, `max_bytes: 1MB`", "bpe", repeated_document, SMALL),
    Case("A 50 MB `.json` array of short rows", "bpe", short_rows, SMALL),
    Case("One 20 MB row, with a custom pattern", "bpe", long_row, SMALL | {"pattern": r" ?\w+| ?[^\s\w]+|\s+"}),
    Case("50 MB of one letter", "bpe", one_letter, TINY),
    Case("The same, `phrase` + `shortest`", "bpe", one_letter, TINY | {"span": "phrase", "segmentation": "shortest"}),
    Case("The same, `span: any`", "bpe", one_letter, TINY | {"span": "any"}),
    Case("The same", "speech-bpe", one_letter, {}),
    Case("The same", "ctc-char", one_letter, {}),
    Case("0.4 MB of combining marks in a row, under NFC", "ctc-char", combining_marks, {}),
    Case("The same", "bpe", combining_marks, TINY),
]


def cost() -> Rows:
    yield ["Input", "Kind", "Result", "Seconds", "Peak MB"]
    for case in CASES:
        usage = once(build(case.kind, case.dataset(), **case.options), exit_codes=(0, REFUSED))
        result = "Built"
        if usage.output["error"]:
            cause = usage.output["error"].partition(". ")[0]
            result = f"Refused: {cause}."
        yield [case.title, f"`{case.kind}`", result, usage.seconds, round(usage.peak_mb)]
