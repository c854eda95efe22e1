"""Every figure of docs/benchmarks.md, as Markdown tables: `make bench`, or `make bench ARGS="trainers scale"`.

HUBTOK_DATA names a folder with marathi/train-*.jsonl.gz, marathi/heldout.jsonl.gz and ami/train.jsonl.gz, whose rows
have a `text`, and with languages/hi.txt, tr.txt and zh-TW.txt. Each ratio is of two timings taken in the same run.
"""

import gzip
import json
import os
import random
import statistics
import sys
import tempfile
import time
import timeit
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import psutil
from trainers import TRAINERS

import hubtok

ROOT = Path(__file__).parents[1]
DATA = Path(os.environ.get("HUBTOK_DATA") or ROOT.parent / "shared" / "data")
WORK = tempfile.TemporaryDirectory()
REPEATS = 3
Rows = Iterator[list[object]]


class Usage(NamedTuple):
    seconds: float
    peak_mb: float  # of the process and its children together
    output: Any


@cache
def texts(pattern: str) -> list[str]:
    lines = (line for path in sorted(DATA.glob(pattern)) for line in gzip.decompress(path.read_bytes()).splitlines())
    return [json.loads(line)["text"] for line in lines] or sys.exit(f"No {pattern} in {DATA}. Set HUBTOK_DATA.")


def saved(name: str, rows: Iterable[str]) -> Path:
    if not (path := Path(WORK.name, f"{name}.jsonl")).exists():
        path.parent.mkdir(exist_ok=True)
        with path.open("w", encoding="utf-8") as stream:
            stream.writelines(json.dumps({"text": row}, ensure_ascii=False) + "\n" for row in rows)
    return path


def shuffled(copy: int) -> list[str]:
    return random.Random(copy).sample(rows := texts("marathi/train-*"), len(rows))


def copies(count: int) -> Path:
    return saved(f"{count}-copies", (row for copy in range(count) for row in shuffled(copy)))


def heldout() -> Path:
    return saved("heldout", texts("marathi/heldout*"))


def once(command: list[Any], **environment: str) -> Usage:
    with tempfile.TemporaryDirectory() as cold, tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        start, peak, variables = time.perf_counter(), 0, os.environ | {"HUBTOK_CACHE": cold} | environment
        process = psutil.Popen([sys.executable, *map(str, command)], stdout=output, stderr=errors, env=variables)
        while process.poll() is None:
            try:
                peak = max(peak, sum(one.memory_info().rss for one in [process, *process.children()]))
                process.wait(0.05)
            except psutil.Error:
                continue
        seconds = time.perf_counter() - start
        output.seek(0), errors.seek(0)
        return Usage(seconds, peak / 2**20, json.loads(output.read() or sys.exit(errors.read().decode())))


def middle(command: list[Any], key: Callable[[Usage], float] = lambda usage: usage.seconds) -> Usage:
    """The run of median time."""
    return sorted((once(command) for _ in range(REPEATS)), key=key)[REPEATS // 2]


def build(kind: str, dataset: object, held: object = None, **options: object) -> list[Any]:
    recipe = {"kind": kind, "dataset": dataset, "heldout": held, "repo": "bench", "options": options}
    if kind == "ctc-char":
        options["word_delimiter"] = " "  # the corpus holds the default one
    (path := Path(WORK.name, "recipe.yaml")).write_text(json.dumps(recipe, default=str))
    return ["-m", "hubtok", "build", path, "--out", WORK.name, "--json", "--quiet"]


def script(name: str, size: int, text: Path, held: object = "-") -> list[Any]:
    return [Path(__file__).with_name("trainers.py"), name, size, text, held]


@cache
def trained(name: str, size: int) -> Any:
    command = script(name, size, copies(1), heldout())
    return (middle(command, lambda usage: usage.output["seconds"]) if size == 32000 else once(command)).output


def trainers() -> Rows:
    yield ["Trainer", "Bytes per token, 5,000", "32,000", "Seconds, 32,000", "Times hubtok's", "Peak MB"]
    for name in TRAINERS:
        small, large = trained(name, 5000), trained(name, 32000)
        ratio = large["seconds"] / trained("hubtok", 32000)["seconds"]
        yield [
            name,
            small["bytes_per_token"],
            large["bytes_per_token"],
            large["seconds"],
            ratio,
            round(large["peak_mb"]),
        ]


def modes() -> Rows:
    yield [
        "Whole build",
        "Bytes per token, 5,000",
        "32,000",
        "Seconds, 32,000",
        "Times unsplit SentencePiece's",
        "Peak MB",
    ]
    for span, segmentation in [(a, b) for a in ("word", "phrase") for b in ("merges", "shortest")] + [
        ("any", "merges")
    ]:
        options = {"span": span, "segmentation": segmentation}
        small, large = (
            once(build("marathi-bpe", copies(1), heldout(), vocab_size=n, **options)) for n in (5000, 32000)
        )
        reached = [usage.output["measurements"]["bytes_per_token"] for usage in (small, large)]
        ratio = large.seconds / trained("SentencePiece, unsplit", 32000)["seconds"]
        yield [f"`{span}` + `{segmentation}`", *reached, large.seconds, ratio, round(large.peak_mb)]


def whole() -> Rows:
    yield ["Four copies, 32,000 tokens", "Seconds", "Share of the peer's"]
    fastest = min(list(TRAINERS)[1:-1], key=lambda name: trained(name, 32000)["seconds"])
    peer, ours = middle(script(fastest, 32000, copies(4))), middle(build("marathi-bpe", copies(4), vocab_size=32000))
    yield [f"{fastest}, a script that trains and saves", peer.seconds, 1.0]
    yield ["`hubtok build`, verification included", ours.seconds, ours.seconds / peer.seconds]


def scale() -> Rows:
    yield ["Cold cache", "Seconds", "Times one copy's", "Peak MB", "Times one copy's"]
    many = [saved(f"many/{copy}", shuffled(copy)) for copy in range(10)]
    for kind in ("ctc-char", "marathi-bpe"):
        corpora = {"one copy": copies(1), "ten copies, ten files": many, "ten copies, one file": copies(10)}
        usages = {name: middle(build(kind, corpus)) for name, corpus in corpora.items()}
        one = usages["one copy"]
        for name, (seconds, peak, _) in usages.items():
            yield [f"`{kind}`, {name}", seconds, seconds / one.seconds, round(peak), peak / one.peak_mb]


def languages() -> Rows:
    spans = [(span, segmentation) for span in ("word", "phrase") for segmentation in ("merges", "shortest")]
    yield ["Bytes per token, 5,000", *(f"`{span}` + `{segmentation}`" for span, segmentation in spans)]
    corpora = {"English meetings": "ami/train.jsonl.gz", "Hindi": "languages/hi.txt", "Turkish": "languages/tr.txt"}
    for name, path in (corpora | {"Chinese": "languages/zh-TW.txt"}).items():
        source = {"path": DATA / path, "format": "text" if path.endswith(".txt") else None}
        built = (once(build("bpe", source, "10%", span=a, segmentation=b)).output["measurements"] for a, b in spans)
        found = list(built)
        yield [f"{name}, {found[0]['training']['bytes'] / 1e6:.1f} MB", *(one["bytes_per_token"] for one in found)]


def race(title: str, peer: Callable[[], Any], ours: Callable[[], Any], repeats: int) -> list[object]:
    ours()
    start, expected = time.perf_counter(), peer()
    theirs = statistics.median([time.perf_counter() - start, *timeit.repeat(peer, number=1, repeat=repeats - 1)])
    seconds = statistics.median(timeit.repeat(ours, number=1, repeat=max(repeats, REPEATS)))
    if ours() != expected:
        sys.exit(f"{title}: the two results differ.")
    return [title, f"{theirs:.3g}", f"{seconds:.3g}", f"{theirs / seconds:,.1f}"]


def stack_table(tokens: list[bytes | None]) -> list[int]:
    table, stack = [-1] * len(tokens), list[tuple[bytes, int]]()
    for entry in sorted((token, number) for number, token in enumerate(tokens) if token):
        while stack and not entry[0].startswith(stack[-1][0]):
            stack.pop()
        table[entry[1]] = stack[-1][1] if stack else -1
        stack.append(entry)
    return table


def python() -> Rows:
    from hubtok.counting import PieceCounter
    from hubtok.engine.train import Runner, train_stream
    from hubtok.kinds.ctc.characters import CountCharacters
    from hubtok.kinds.prefix.tokens import TokenSource
    from hubtok.native import Ragged
    from hubtok.prefixes.table import prefix_table
    from hubtok.prefixes.tokens import GPT2

    sys.path.append(str(ROOT / "tests"))
    import reference

    yield ["Against plain Python, one thread", "Python, seconds", "hubtok, seconds", "Times faster"]
    text, tokens = "".join(texts("marathi/train-*")), TokenSource(GPT2).tokens
    stream = text.encode()[:400_000]

    def characters() -> dict[str, int]:
        CountCharacters()(Ragged.of([text.encode()]), counter := PieceCounter())
        pieces, counts = counter.result()
        return {char: n for piece, n in zip(pieces.strings(), counts, strict=True) if len(char := piece.decode()) == 1}

    yield race(
        "`span: any`, 400 kB, 5,000 tokens",
        lambda: reference.train_stream(stream, 4744),
        lambda: train_stream(np.frombuffer(stream, np.uint8), 4744, Runner()),
        repeats=1,
    )
    yield race("Counting characters, against `Counter`", lambda: Counter(text), characters, REPEATS)
    yield race(
        "GPT-2's prefix table, against a sort and a stack",
        lambda: stack_table(tokens),
        lambda: prefix_table(tokens, len(tokens)).tolist(),
        repeats=15,
    )


def compiling() -> Rows:
    yield ["First build after installing", "Seconds spent compiling"]
    slowest = {"vocab_size": 600, "span": "phrase", "segmentation": "shortest"}
    for kind, options in (("ctc-char", {}), ("marathi-bpe", {"vocab_size": 600}), ("marathi-bpe", slowest)):
        command = build(kind, saved("few", texts("marathi/train-*")[:50]), **options)
        with tempfile.TemporaryDirectory() as empty:
            first, second = (once(command, NUMBA_CACHE_DIR=empty).seconds for _ in range(2))
        yield [f"`{kind}`{', `phrase` + `shortest`' * (options is slowest)}", round(first - second)]


def extension() -> Rows:
    from extension import tokenizer_rows

    return tokenizer_rows(texts("marathi/train-*"), texts("marathi/heldout*"), texts("ami/train.jsonl.gz"))


def growing() -> Rows:
    from extension import model_rows

    return model_rows(texts("marathi/train-*"), texts("marathi/heldout*"))


SECTIONS = {
    section.__name__: section
    for section in (trainers, modes, whole, languages, scale, python, compiling, extension, growing)
}


def main(names: list[str]) -> None:
    if unknown := set(names) - SECTIONS.keys():
        sys.exit(f"There is no section {unknown.pop()}. Choose from: {', '.join(SECTIONS)}.")
    print(f"hubtok {hubtok.__version__}, {len(os.sched_getaffinity(0))} cores")
    once(build("marathi-bpe", saved("few", texts("marathi/train-*")[:50]), span="phrase", segmentation="shortest"))
    if "extension" in names and "growing" not in names:
        names = [*names, "growing"]  # its second table
    for name in names or SECTIONS:
        header = next(rows := SECTIONS[name]())
        print(f"\n| {' | '.join(map(str, header))} |\n| --- |{' ---: |' * (len(header) - 1)}")
        for row in rows:
            print(
                f"| {' | '.join(f'{cell:.2f}' if isinstance(cell, float) else str(cell) for cell in row)} |", flush=True
            )


if __name__ == "__main__":
    main(sys.argv[1:])
