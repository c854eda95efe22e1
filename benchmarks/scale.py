"""Whole builds on made-up text whose vocabulary keeps growing, as real text's does, with and without spaces.

As a script, this is `hubtok` with no limit on distinct words.
"""

import sys
from functools import cache
from itertools import takewhile
from pathlib import Path

import numpy as np
from harness import SMOLLM2, WORK, Rows, Usage, build, once, trainer_script

from hubtok.engine.arrays import Array, Ragged
from hubtok.engine.hashing import hash_strings

SIZES = [200, 2000]  # MB
HELDOUT_MB = 4
PEER_SECONDS = 120  # after which SentencePiece is stopped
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


def _build(is_spaced: bool, megabytes: int, **options: object) -> list[object]:
    return build("bpe", growing_text(is_spaced, megabytes), growing_text(is_spaced, HELDOUT_MB), **options)


def _figures(usage: Usage) -> list[object]:
    return [usage.seconds if usage.output else f"Stopped at {PEER_SECONDS}", round(usage.peak_mb)]


def scale_rows() -> Rows:
    peer = ["SentencePiece, seconds", "Peak MB"]
    yield ["Growing text", "Seconds", "Peak MB", *peer, "Bytes per token", "With no limit on words"]
    for is_spaced, title in ((True, "spaced"), (False, "unspaced")):
        for megabytes in SIZES:
            command = _build(is_spaced, megabytes, vocab_size=32000)
            ours = once(command)
            reached = ours.output["measurements"]["bytes_per_token"]
            gain = ""
            if ours.output["measurements"]["training"]["bounds"]:
                unlimited = once([__file__, *command[2:]]).output["measurements"]["bytes_per_token"]
                gain = f"{unlimited / reached - 1:+.2%}"
            theirs: list[object] = ["", ""]
            if megabytes == SIZES[0]:
                script = trainer_script("SentencePiece", 32000, growing_text(is_spaced, megabytes))
                theirs = _figures(once(script, seconds=PEER_SECONDS))
            yield [f"{megabytes:,} MB, {title}", *_figures(ours), *theirs, reached, gain]


def other_rows() -> Rows:
    yield [f"{SIZES[0]} MB of growing text", "Seconds", "Peak MB"]
    extension = _build(False, SIZES[0], base=SMOLLM2, new_tokens=8000)
    yield ["Unspaced, SmolLM2 with 8,000 new tokens", *_figures(once(extension))]
    yield ["Unspaced, `ctc-char`", *_figures(once(build("ctc-char", growing_text(False, SIZES[0]))))]
    sweep = ["-m", "hubtok", "sweep", *_build(True, SIZES[0])[3:], "--vary", "options.vocab_size=8000,32000"]
    yield ["Spaced, a sweep of two sizes", *_figures(once(sweep, lines=True))]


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
