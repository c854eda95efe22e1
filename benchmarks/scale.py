"""Whole builds on made-up text whose vocabulary keeps growing, as real text's does, with and without spaces.

As a script, this is `hubtok` with no limit on distinct words.
"""

import hashlib
import os
import sys
import time
from collections import deque
from functools import cache
from itertools import takewhile
from pathlib import Path

import numpy as np
from harness import SMOLLM2, WORK, Rows, Usage, build, middle, once, trainer_script
from pyarrow import csv, json, parquet

from hubtok.engine.arrays import Array, Ragged
from hubtok.engine.hashing import hash_strings

GIGABYTE = 1000  # sizes are in MB
SMALL = 200
HELDOUT_MB = 4
TAIL = 0.27  # a word's rank exceeds r with a chance that falls as r to this power
SYLLABLE_DRAWS = 1 << 20
CLAUSES_AT_ONCE = 60_000  # of 3 to 11 words; six make a row


def _syllables(is_spaced: bool) -> list[str]:
    if is_spaced:
        return [first + vowel + last for last in ("", *"nrst") for vowel in "aeiouyåö" for first in "tksmlnprdhvbgfj"]
    return [chr(0x4E00 + 3 * number) for number in range(6000)]


@cache
def _syllable_by_draw(syllable_count: int) -> Array:
    shares = np.cumsum(1 / (np.arange(syllable_count) + 3.0))
    return np.searchsorted(shares / shares[-1], np.arange(SYLLABLE_DRAWS) / SYLLABLE_DRAWS).astype(np.int16)


def _spellings(ranks: Array, syllable_count: int) -> Array:
    """Four syllables for each word, of which -1 is none. Common words are short, and some syllables are common."""
    keys = (4 * ranks[:, None] + np.arange(4)).ravel()
    draws = hash_strings(Ragged(keys.view(np.uint8), 8 * np.arange(len(keys) + 1))) % SYLLABLE_DRAWS
    lengths = np.select([ranks < 100, ranks < 10_000], [1, 2], 2 + ranks % 3)
    return np.where(np.arange(4) < lengths[:, None], _syllable_by_draw(syllable_count)[draws].reshape(-1, 4), -1)


@cache
def growing_text(is_spaced: bool, megabytes: int) -> Path:
    """A JSON Lines file. Every size has the same language, and text of its own."""
    syllables = _syllables(is_spaced)
    gaps = [" ", ", ", ". ", '."}\n{"text": "'] if is_spaced else ["", "，", "。", '。"}\n{"text": "']
    pieces = Ragged.of(piece.encode() for piece in [*gaps, *syllables])
    chance = np.random.default_rng(megabytes)
    path = Path(WORK.name, f"{'spaced' if is_spaced else 'unspaced'}-{megabytes}.jsonl")
    with path.open("wb") as stream:
        stream.write(b'{"text": "')
        while stream.tell() < megabytes * 1e6:
            ends = np.cumsum(chance.integers(3, 12, CLAUSES_AT_ONCE))
            ranks = np.minimum(6 * chance.pareto(TAIL, ends[-1]), 2e9).astype(np.int64)
            gap_after = np.zeros(len(ranks), np.int64)
            gap_after[ends - 1] = np.resize([1, 2, 1, 2, 1, 3], len(ends))
            spellings = _spellings(ranks, len(syllables))
            numbers = np.column_stack([np.where(spellings < 0, -1, spellings + len(gaps)), gap_after])
            stream.write(pieces.take(numbers[numbers >= 0]).data)
        stream.write(b'"}\n')
    return path


@cache
def _saved_as(suffix: str) -> Path:
    """The spaced gigabyte as JSON Lines, as plain text with a row on each line, or as Parquet with Arrow's defaults."""
    source = growing_text(True, GIGABYTE)
    path = source.with_suffix(suffix)
    if suffix == ".parquet":
        parquet.write_table(json.read_json(source), path)
    elif suffix == ".txt":
        with path.open("w", encoding="utf-8") as stream:
            stream.writelines(f"{row}\n" for batch in json.open_json(source) for row in batch["text"].to_pylist())
    return path


def _floor_seconds(path: Path) -> float:
    """The time to hash a file and to have Arrow parse it, on all cores."""
    start = time.perf_counter()
    with path.open("rb") as stream:
        hashlib.file_digest(stream, "sha256")
    if path.suffix == ".parquet":
        batches = parquet.ParquetFile(path).iter_batches()
    elif path.suffix == ".txt":
        batches = csv.open_csv(path, csv.ReadOptions(column_names=["text"]), csv.ParseOptions(delimiter="\t"))
    else:
        batches = json.open_json(path)
    deque(batches, maxlen=0)
    return time.perf_counter() - start


def _build(text: Path, held: Path | None = None) -> list[object]:
    return build("bpe", text, held, vocab_size=32000)


def _figures(usage: Usage) -> list[object]:
    return [usage.seconds, round(usage.peak_mb)]


def scale_rows() -> Rows:
    yield ["1 GB with spaces", "Seconds", "Peak MB", "Share of SentencePiece's", "Floor, seconds", "Floor's share"]
    paths = {"JSON Lines": _saved_as(".jsonl"), "plain text": _saved_as(".txt"), "Parquet": _saved_as(".parquet")}
    os.sync()
    peer = once(trainer_script("SentencePiece", 32000, paths["JSON Lines"]))
    yield ["SentencePiece BPE, a script that trains and saves", *_figures(peer), 1.0, "", ""]
    for name, path in paths.items():
        ours, floor = middle(_build(path)), _floor_seconds(path)
        shares = [f"{seconds / peer.seconds:.3f}" for seconds in (ours.seconds, floor)]
        yield [f"`hubtok build`, {name}", *_figures(ours), shares[0], floor, shares[1]]


def growth_rows() -> Rows:
    yield ["JSON Lines", "Seconds", "Peak MB", "Times the first's seconds"]
    for is_spaced, sizes in ((True, [400, 4 * GIGABYTE]), (False, [400, GIGABYTE, 4 * GIGABYTE])):
        seconds = []
        for megabytes in sizes:
            text = growing_text(is_spaced, megabytes)
            os.sync()
            usage = middle(_build(text))
            seconds.append(usage.seconds)
            title = f"{megabytes:,} MB, {'spaced' if is_spaced else 'unspaced'}"
            yield [title, *_figures(usage), usage.seconds / seconds[0]]


def limit_rows() -> Rows:
    yield ["The limit on distinct words", "Bytes per token", "With no limit"]
    for is_spaced, megabytes in ((True, 2 * GIGABYTE), (False, SMALL), (False, 2 * GIGABYTE)):
        command = _build(growing_text(is_spaced, megabytes), growing_text(is_spaced, HELDOUT_MB))
        reached, unlimited = (
            once(arguments).output["measurements"]["bytes_per_token"]
            for arguments in (command, [__file__, *command[2:]])
        )
        yield [f"{megabytes:,} MB, {'spaced' if is_spaced else 'unspaced'}", reached, f"{unlimited / reached - 1:+.2%}"]


def other_rows() -> Rows:
    yield [f"{SMALL} MB of growing text", "Seconds", "Peak MB", "Times the first's peak"]
    spaced, unspaced = (growing_text(is_spaced, SMALL) for is_spaced in (True, False))
    one = once(command := _build(spaced))
    sweep = once(["-m", "hubtok", "sweep", command[3], "--vary", "options.vocab_size=8000,32000", "--json"], lines=True)
    yield ["Spaced, one build", *_figures(one), 1.0]
    yield ["Spaced, a sweep of two sizes", *_figures(sweep), sweep.peak_mb / one.peak_mb]
    extension = build("bpe", unspaced, growing_text(False, HELDOUT_MB), base=SMOLLM2, new_tokens=8000)
    yield ["Unspaced, SmolLM2 with 8,000 new tokens", *_figures(once(extension)), ""]
    yield ["Unspaced, `ctc-char`", *_figures(once(build("ctc-char", unspaced))), ""]


def init_rows() -> Rows:
    yield ["`init --dataset`", "1 MB, seconds", "1 GB", "Ratio"]
    for kind in ("bpe", "speech-bpe", "ctc-char"):
        seconds = []
        for megabytes in (1, 1000):
            out = Path(WORK.name, f"{kind}-{megabytes}.yaml")
            source = Path(WORK.name, f"start-{megabytes}.jsonl")
            if not source.exists():
                with growing_text(True, megabytes).open("rb") as whole, source.open("wb") as start:
                    start.writelines(takewhile(lambda _, most=megabytes * 1e6: start.tell() < most, whole))
            seconds.append(once(["-m", "hubtok", "init", kind, "--dataset", source, "--out", out, "--json"]).seconds)
        yield [f"`{kind}`", *seconds, seconds[1] / seconds[0]]


if __name__ == "__main__":
    from hubtok.cli import main
    from hubtok.engine import words

    words.MAX_DISTINCT = words.MAX_DISTINCT_BYTES = sys.maxsize
    main()
