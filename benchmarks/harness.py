"""What the benchmarks share: the corpora, and running a command for its time and memory."""

import gzip
import json
import os
import random
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import psutil

ROOT = Path(__file__).parents[1]
DATA = Path(os.environ.get("HUBTOK_DATA") or ROOT.parent / "shared" / "data")
WORK = tempfile.TemporaryDirectory()
REPEATS = 3
LONG_SECONDS = 20
SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
Rows = Iterator[list[object]]


class Usage(NamedTuple):
    seconds: float
    peak_mb: float  # of the process and its children together
    output: Any


@cache
def texts(pattern: str) -> list[str]:
    """The rows of the data folder's files that match."""
    lines = [line for path in sorted(DATA.glob(pattern)) for line in gzip.decompress(path.read_bytes()).splitlines()]
    if not lines:
        sys.exit(f"No {pattern} in {DATA}. Set HUBTOK_DATA.")
    return [json.loads(line)["text"] for line in lines]


def saved(name: str, rows: Iterable[str]) -> Path:
    """A JSON Lines file of the rows. It is written once for each name."""
    path = Path(WORK.name, f"{name}.jsonl")
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        with path.open("w", encoding="utf-8") as stream:
            stream.writelines(json.dumps({"text": row}, ensure_ascii=False) + "\n" for row in rows)
    return path


def shuffled(copy: int) -> list[str]:
    """The training rows in an order of this copy's own."""
    rows = texts("marathi/train-*")
    return random.Random(copy).sample(rows, len(rows))


def copies(count: int) -> Path:
    return saved(f"{count}-copies", (row for copy in range(count) for row in shuffled(copy)))


def heldout() -> Path:
    return saved("heldout", texts("marathi/heldout*"))


def peak_bytes(process: psutil.Popen) -> int:
    """Wait for a process to end. Returns the most memory that it and its children held."""
    peak = 0
    while process.poll() is None:
        with suppress(psutil.Error):  # a child has ended, or the wait is over
            peak = max(peak, sum(one.memory_info().rss for one in [process, *process.children()]))
            process.wait(0.05)
    return peak


def once(command: list[Any], lines: bool = False, exit_codes: tuple[int, ...] = (0,), **environment: str) -> Usage:
    """Run Python with these arguments and an empty cache of counts.

    It must print JSON, or with `lines` JSON Lines, and end with one of `exit_codes`.
    """
    with tempfile.TemporaryDirectory() as cold, tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        variables = os.environ | {"HUBTOK_CACHE": cold} | environment
        start = time.perf_counter()
        process = psutil.Popen([sys.executable, *map(str, command)], stdout=output, stderr=errors, env=variables)
        peak = peak_bytes(process)
        taken = time.perf_counter() - start
        if process.returncode not in exit_codes:
            errors.seek(0)
            sys.exit(errors.read().decode())
        output.seek(0)
        printed = [json.loads(line) for line in output] if lines else json.load(output)
        return Usage(taken, peak / 2**20, printed)


def middle(command: list[Any], key: Callable[[Usage], float] = lambda usage: usage.seconds) -> Usage:
    """The run of median time, or the only one if it is long."""
    first = once(command)
    if first.seconds > LONG_SECONDS:
        return first
    return sorted([first, *(once(command) for _ in range(REPEATS - 1))], key=key)[REPEATS // 2]


def build(kind: str, dataset: object, held: object = None, **options: object) -> list[Any]:
    """The arguments of a `hubtok build`."""
    recipe = {"kind": kind, "dataset": dataset, "heldout": held, "repo": "bench", "options": options}
    if kind == "ctc-char":
        options["word_delimiter"] = " "  # the corpus holds the default one
    path = Path(WORK.name, "recipe.yaml")
    path.write_text(json.dumps(recipe, default=str))
    return ["-m", "hubtok", "build", path, "--out", WORK.name, "--json", "--quiet"]


def trainer_script(name: str, size: int, text: Path, held: object = "-") -> list[Any]:
    """The arguments that run one of the trainers."""
    return [Path(__file__).with_name("trainers.py"), name, size, text, held]
