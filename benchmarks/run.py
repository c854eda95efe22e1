"""Every figure of docs/benchmarks.md, as Markdown tables: `make bench`, or `make bench ARGS="trainers scale"`.
`models` runs only when it is named.

HUBTOK_DATA names a folder with marathi/train-*.jsonl.gz, marathi/heldout.jsonl.gz, ami/train.jsonl.gz and
ami/validation.jsonl.gz, whose rows have a `text`, and with marathi/stories.txt, languages/hi.txt, tr.txt and zh-TW.txt,
and NTREX's news/bod.txt.gz and the like.
Each ratio is of two timings taken in the same run.
"""

import os
import statistics
import sys
import tempfile
import time
import timeit
from collections import Counter
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from cost import cost
from harness import DATA, REPEATS, ROOT, Rows, build, copies, heldout, middle, once, saved, texts, trainer_script
from patterns import patterns
from trainers import TRAINERS

import hubtok

SPLIT_MODES = [("word", "merges"), ("word", "shortest"), ("phrase", "merges"), ("phrase", "shortest")]


@cache
def trained(name: str, size: int) -> Any:
    command = trainer_script(name, size, copies(1), heldout())
    if size == 32000:
        return middle(command, lambda usage: usage.output["seconds"]).output
    return once(command).output


def trainers() -> Rows:
    yield ["Trainer", "Bytes per token, 5,000", "32,000", "Seconds, 32,000", "Times hubtok's", "Peak MB"]
    for name in TRAINERS:
        small = trained(name, 5000)
        large = trained(name, 32000)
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
    against = "Share of SentencePiece Unigram's training"
    yield ["Whole build", "Bytes per token, 5,000", "32,000", "Seconds, 32,000", against, "Peak MB"]
    cases = {
        f"`{span}` + `{segmentation}`": {"span": span, "segmentation": segmentation}
        for span, segmentation in [*SPLIT_MODES, ("any", "merges")]
    }
    cases["`word` + `unigram`, `prefix_space`"] = {"segmentation": "unigram", "prefix_space": True}
    for title, options in cases.items():
        small = once(build("marathi-bpe", copies(1), heldout(), vocab_size=5000, **options))
        large = once(build("marathi-bpe", copies(1), heldout(), vocab_size=32000, **options))
        reached = [usage.output["measurements"]["bytes_per_token"] for usage in (small, large)]
        ratio = large.seconds / trained("SentencePiece Unigram", 32000)["seconds"]
        yield [title, *reached, large.seconds, ratio, round(large.peak_mb)]


def runtimes() -> Rows:
    yield ["`runtimes`", "Mode", "Bytes per token, 5,000", "Change", "32,000", "Change"]

    def reached(**options: object) -> list[float]:
        commands = (build("marathi-bpe", copies(1), heldout(), vocab_size=size, **options) for size in (5000, 32000))
        return [once(command).output["measurements"]["bytes_per_token"] for command in commands]

    for span, segmentation in SPLIT_MODES:
        names = ["llama.cpp", "transformers.js"] if segmentation == "merges" else ["sentencepiece"]
        plain = reached(span=span, segmentation=segmentation)
        row: list[object] = [", ".join(names), f"`{span}` + `{segmentation}`"]
        for before, after in zip(plain, reached(span=span, runtimes=names), strict=True):
            row += [after, f"{after / before - 1:+.1%}"]
        yield row


def whole() -> Rows:
    yield ["Four copies, 32,000 tokens", "Seconds", "Share of the peer's"]
    peer = middle(trainer_script("SentencePiece", 32000, copies(4)))
    ours = middle(build("marathi-bpe", copies(4), vocab_size=32000))
    yield ["SentencePiece, a script that trains and saves", peer.seconds, 1.0]
    yield ["`hubtok build`, verification included", ours.seconds, ours.seconds / peer.seconds]


def scale() -> Rows:
    from scale import scale_rows

    return scale_rows()


def growth() -> Rows:
    from scale import growth_rows

    return growth_rows()


def limit() -> Rows:
    from scale import limit_rows

    return limit_rows()


def init() -> Rows:
    from scale import init_rows

    return init_rows()


def memory() -> Rows:
    from scale import other_rows

    return other_rows()


def languages() -> Rows:
    yield ["Bytes per token, 5,000", *(f"`{span}` + `{segmentation}`" for span, segmentation in SPLIT_MODES)]
    corpora = {
        "English meetings": "ami/train.jsonl.gz",
        "Hindi": "languages/hi.txt",
        "Turkish": "languages/tr.txt",
        "Chinese": "languages/zh-TW.txt",
    }
    for name, path in corpora.items():
        source = {"path": DATA / path, "format": "text" if path.endswith(".txt") else None}
        found = []
        for span, segmentation in SPLIT_MODES:
            usage = once(build("bpe", source, "10%", pattern="unicode", span=span, segmentation=segmentation))
            found.append(usage.output["measurements"])
        yield [f"{name}, {found[0]['training']['bytes'] / 1e6:.1f} MB", *(one["bytes_per_token"] for one in found)]


def race(title: str, peer: Callable[[], Any], ours: Callable[[], Any], repeats: int) -> list[object]:
    """Time two functions that must give the same result. The peer's first run counts, since it may be the only one."""
    ours()
    start = time.perf_counter()
    expected = peer()
    theirs = statistics.median([time.perf_counter() - start, *timeit.repeat(peer, number=1, repeat=repeats - 1)])
    seconds = statistics.median(timeit.repeat(ours, number=1, repeat=max(repeats, REPEATS)))
    if ours() != expected:
        sys.exit(f"{title}: the two results differ.")
    return [title, f"{theirs:.3g}", f"{seconds:.3g}", f"{theirs / seconds:,.1f}"]


def stack_table(tokens: list[bytes | None]) -> list[int]:
    """Each token's longest prefix, in plain Python: in sorted order, a stack holds the prefixes of the last token."""
    table = [-1] * len(tokens)
    stack: list[tuple[bytes, int]] = []
    for token, number in sorted((token, number) for number, token in enumerate(tokens) if token):
        while stack and not token.startswith(stack[-1][0]):
            stack.pop()
        if stack:
            table[number] = stack[-1][1]
        stack.append((token, number))
    return table


def python() -> Rows:
    from hubtok.engine.arrays import Ragged
    from hubtok.engine.counting import PieceCounter
    from hubtok.engine.train import Runner, train_stream
    from hubtok.kinds.prefix.tokens import TokenSource
    from hubtok.kinds.speech.characters import CountCharacters
    from hubtok.tokenizer.prefixes import GPT2, prefix_table

    sys.path.append(str(ROOT / "tests"))
    import reference

    yield ["Against plain Python, one thread", "Python, seconds", "hubtok, seconds", "Times faster"]
    text = "".join(texts("marathi/train-*"))
    tokens = TokenSource(GPT2).tokens
    stream = text.encode()[:400_000]

    def characters() -> dict[str, int]:
        counter = PieceCounter()
        CountCharacters()(Ragged.of([text.encode()]), counter)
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
    yield ["First build after installing", "Seconds", "The second build", "Times as long"]
    builds = {
        "`ctc-char`": ("ctc-char", {}),
        "`bpe`": ("bpe", {"vocab_size": 600}),
        "`phrase` + `shortest`": ("bpe", {"vocab_size": 600, "span": "phrase", "segmentation": "shortest"}),
        "`phrase` + `unigram`": ("bpe", {"vocab_size": 600, "span": "phrase", "segmentation": "unigram"}),
    }
    for title, (kind, options) in builds.items():
        command = build(kind, saved("few", texts("marathi/train-*")[:50]), **options)
        with tempfile.TemporaryDirectory() as empty:
            first = once(command, NUMBA_CACHE_DIR=empty)
            second = once(command, NUMBA_CACHE_DIR=empty)
        yield [title, first.seconds, second.seconds, first.seconds / second.seconds]


def extension() -> Rows:
    from extension import tokenizer_rows

    return tokenizer_rows(texts("marathi/train-*"), texts("marathi/heldout*"), texts("ami/train.jsonl.gz"))


def speech() -> Rows:
    from speech import speech_rows

    ami = (saved("ami", texts("ami/train*")), texts("ami/validation*"), {"case": "upper", "punctuation": "strip"})
    lines = saved("lines", (line for row in texts("marathi/train-*") for line in row.splitlines()))
    marathi = (lines, texts("marathi/heldout*"), {"punctuation": "strip", "replace": {"{": "", "}": ""}})
    return speech_rows({"AMI": ami, "Marathi": marathi}, {"AMI": [128, 500], "Marathi": [500]})


def sampling() -> Rows:
    from speech import sampling_rows

    return sampling_rows(saved("ami", texts("ami/train*")), {"case": "upper", "punctuation": "strip"})


def sweep() -> Rows:
    from sweep import sweep_rows

    return sweep_rows()


def growing() -> Rows:
    from growing import growing_rows

    return growing_rows({"Georgian": "kat", "Turkish": "tr"})


def exporting() -> Rows:
    from growing import export_rows

    return export_rows()


def default() -> Rows:
    from default import compression_rows

    return compression_rows()


def encoding() -> Rows:
    from default import speed_rows

    return speed_rows()


def trimming() -> Rows:
    from adapting import trimming_rows

    return trimming_rows()


def unseen() -> Rows:
    from adapting import unseen_rows

    return unseen_rows()


def masked() -> Rows:
    from adapting import masked_rows

    return masked_rows()


def verify() -> Rows:
    model = "FacebookAI/xlm-roberta-base"
    loading = f"from transformers import AutoTokenizer; print(len(AutoTokenizer.from_pretrained({model!r})))"
    yield ["XLM-R, 250,002 tokens", "Seconds", "Times loading's", "Peak MB"]
    peer = once(["-c", loading])
    ours = once(["-m", "hubtok", "verify", model, "--json"])
    yield ["Importing transformers and loading it", peer.seconds, 1.0, round(peer.peak_mb)]
    yield ["`hubtok verify`", ours.seconds, ours.seconds / peer.seconds, round(ours.peak_mb)]
    lines = [*texts("ami/train*")[:20000], "\U0010ffff"]
    for title, rows in {"lines": lines, "one document": [" ".join(lines)]}.items():
        ours = once(["-m", "hubtok", "verify", model, "--json", "--text", str(saved(title.split()[-1], rows))])
        yield [f"With `--text`, as {title}", ours.seconds, ours.seconds / peer.seconds, round(ours.peak_mb)]


def damage() -> Rows:
    from damage import MODELS, SEEDS, all_cases, table

    return table(all_cases(SEEDS, list(MODELS)))


def models() -> Rows:
    from models import model_rows

    return model_rows()


SECTIONS = {
    section.__name__: section
    for section in (
        trainers,
        modes,
        default,
        encoding,
        runtimes,
        whole,
        patterns,
        languages,
        speech,
        sampling,
        scale,
        growth,
        limit,
        memory,
        init,
        sweep,
        cost,
        python,
        compiling,
        extension,
        growing,
        masked,
        trimming,
        unseen,
        exporting,
        verify,
        damage,
        models,
    )
}


def print_table(rows: Rows) -> None:
    """Print a Markdown table, each row as soon as it is measured. The first row is the header."""
    header = next(rows)
    print(f"\n| {' | '.join(map(str, header))} |\n| --- |{' ---: |' * (len(header) - 1)}")
    for row in rows:
        cells = [f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in row]
        print(f"| {' | '.join(cells)} |", flush=True)


def main(names: list[str]) -> None:
    if unknown := set(names) - SECTIONS.keys():
        sys.exit(f"There is no section {unknown.pop()}. Choose from: {', '.join(SECTIONS)}.")
    print(f"hubtok {hubtok.__version__}, {len(os.sched_getaffinity(0))} cores")
    # These builds compile the kernels, so that no timing includes that.
    few = saved("few", texts("marathi/train-*")[:50])
    once(build("bpe", few, span="phrase", segmentation="shortest"))
    once(build("marathi-bpe", few, span="any", vocab_size=300))
    once(build("marathi-bpe", few, vocab_size=300))
    for name in names or [name for name in SECTIONS if name != "models"]:  # that one takes as long as all the others
        print_table(SECTIONS[name]())


if __name__ == "__main__":
    main(sys.argv[1:])
