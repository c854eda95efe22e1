"""Which tokenizer makes the best language model: `make bench ARGS=models`.

A small transformer is trained on each tokenizer's ids, once for each seed. Each tokenizer's ids and each run's result
are kept in build/models/, so a benchmark that was stopped goes on where it was. Delete a tokenizer's folder there to
measure it again.
"""

import hashlib
import json
import os
import statistics
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformer
from harness import DATA, ROOT, Rows, build, copies, once, shuffled, texts
from tokenizers import Tokenizer
from trainers import CORES, Encode, Trainer, joined, sentencepiece, tokenizers

from hubtok.tools.sweep.ngram import probabilities

VOCAB_SIZE = 5000
END = VOCAB_SIZE  # the id that the benchmark puts between rows, for every tokenizer alike
SEEDS = (0, 1, 2)
SETTINGS = transformer.Settings()
TEXT_BYTES = 12_000_000  # what every model has read when it is scored at equal text
SPARE_BYTES = 4_000_000  # for the tokenizers that finish that text in fewer than `STEPS`
STEPS = 1400  # what every model has had when it is scored at equal compute

_SETUP = hashlib.sha256(repr((VOCAB_SIZE, SETTINGS, TEXT_BYTES, STEPS)).encode()).hexdigest()[:8]
RESULTS = ROOT / "build" / "models" / _SETUP
TESTS = {"heldout": "Articles", "stories": "Stories"}  # by their parts of the text


def peer(trainer: Trainer) -> Callable[[], Encode]:
    return lambda: trainer(texts("marathi/train-*"), VOCAB_SIZE)


def ours(kind: str = "marathi-bpe", **options: object) -> Callable[[], Encode]:
    def built() -> Encode:
        report = once(build(kind, copies(1), vocab_size=VOCAB_SIZE, **options)).output
        tokenizer = Tokenizer.from_file(str(Path(report["folder"], "tokenizer.json")))
        return lambda rows: joined(tokenizer.encode(row).ids for row in rows)

    return built


PEERS = {
    "SentencePiece Unigram": peer(sentencepiece("unigram", add_dummy_prefix=True)),
    "SentencePiece BPE": peer(sentencepiece("bpe", add_dummy_prefix=True)),
    "tokenizers BPE": peer(tokenizers()),
}
MODES = {
    "The default": ours("bpe"),
    "`word` + `unigram`, `prefix_space`": ours(segmentation="unigram", prefix_space=True),
    "`word` + `unigram`": ours(segmentation="unigram"),
    "`word` + `merges`": ours(),
    "`word` + `shortest`": ours(segmentation="shortest"),
    "`phrase` + `merges`": ours(span="phrase"),
    "`phrase` + `shortest`": ours(span="phrase", segmentation="shortest"),
}


def parts() -> dict[str, list[str]]:
    """The rows that the models learn from, and those that they are scored on."""
    rows = shuffled(0)
    sizes = np.cumsum([len(row.encode()) for row in rows])
    text_end, spare_end = np.searchsorted(sizes, [TEXT_BYTES, TEXT_BYTES + SPARE_BYTES])
    return {
        "text": rows[:text_end],
        "spare": rows[text_end:spare_end],
        "heldout": texts("marathi/heldout*"),
        "stories": [(DATA / "marathi" / "stories.txt").read_text("utf-8")],
    }


def encoded(name: str) -> Path:
    """The folder of a tokenizer's results. Its ids.npz has the ids of each part."""
    folder = RESULTS / "-".join(word.strip("`,") for word in name.lower().split() if word != "+")
    if not (folder / "ids.npz").exists():
        encode = (PEERS | MODES)[name]()
        ids = {part: [END, *joined([*encode([row]), END] for row in rows)] for part, rows in parts().items()}
        folder.mkdir(parents=True, exist_ok=True)
        np.savez(folder / "unfinished.npz", **{part: np.array(found, np.int32) for part, found in ids.items()})
        (folder / "unfinished.npz").replace(folder / "ids.npz")
    return folder


def train_and_score(folder: Path, seed: int) -> dict[str, dict[str, float]]:
    """Train one model, and give the bits that it needs for each test, at equal text and at equal compute."""
    torch.set_num_threads(1)
    ids = np.load(folder / "ids.npz")
    order = np.random.default_rng(seed)
    text, spare = (transformer.windows_of(ids[part], SETTINGS) for part in ("text", "spare"))
    windows = torch.cat([text[order.permutation(len(text))], spare[order.permutation(len(spare))]])
    budgets = {"text": len(text) // SETTINGS.batch, "compute": STEPS}
    bits = {}
    for step, model in enumerate(transformer.train(windows, END + 1, seed, SETTINGS), 1):
        for budget in budgets:
            if step == budgets[budget]:
                bits[budget] = {test: transformer.bits(model, ids[test], SETTINGS) for test in TESTS}
        if bits.keys() == budgets.keys():
            return bits
    sys.exit(f"{folder.name} ran out of text before step {STEPS}. Raise SPARE_BYTES, and delete {folder}.")


def result(folder: Path, seed: int) -> Any:
    """What `train_and_score` gives, from the disk if it is there, and else from a process on one core."""
    path = folder / f"seed-{seed}.json"
    if not path.exists():
        one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        output = subprocess.check_output([sys.executable, __file__, folder, str(seed)], env=one_thread)
        path.write_bytes(output)
        print(f"Trained {folder.name} with seed {seed}", file=sys.stderr)
    return json.loads(path.read_bytes())


def ngram_bits(folder: Path) -> float:
    """The bits that the sweep's n-gram model needs for the held-out text, after the text that the transformer reads."""
    ids = np.load(folder / "ids.npz")
    text, heldout = (ids[part].astype(np.uint32) for part in ("text", "heldout"))
    return float(-np.log2(probabilities([text], heldout, VOCAB_SIZE)).sum())


def model_rows() -> Rows:
    """Bits per byte, as the mean over the seeds and its standard deviation, and the gap to the best peer's mean."""
    folders = {name: encoded(name) for name in PEERS | MODES}
    with ThreadPoolExecutor(CORES) as pool:
        runs = {(name, seed): pool.submit(result, folders[name], seed) for seed in SEEDS for name in folders}
    sizes = {test: sum(len(row.encode()) for row in parts()[test]) for test in TESTS}

    def scores(name: str, budget: str, test: str) -> list[float]:
        return [runs[name, seed].result()[budget][test] / sizes[test] for seed in SEEDS]

    def cell(name: str, budget: str, test: str) -> str:
        own = scores(name, budget, test)
        best_peer = min(statistics.mean(scores(peer, budget, test)) for peer in PEERS)
        return f"{statistics.mean(own):.4f} ± {statistics.stdev(own):.4f} ({statistics.mean(own) / best_peer - 1:+.1%})"

    columns = [(budget, test) for test in TESTS for budget in ("text", "compute")]
    yield ["Tokenizer", "Bytes per token", "4-gram", *(f"{TESTS[test]}, equal {budget}" for budget, test in columns)]
    for name, folder in folders.items():
        tokens = np.count_nonzero(np.load(folder / "ids.npz")["heldout"] != END)
        ngram = f"{ngram_bits(folder) / sizes['heldout']:.4f}"
        yield [name, sizes["heldout"] / tokens, ngram, *(cell(name, *column) for column in columns)]


if __name__ == "__main__":
    print(json.dumps(train_and_score(Path(sys.argv[1]), int(sys.argv[2]))))
