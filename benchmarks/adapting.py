"""Adapting an encoder: trimming beside trimbed, and a grown masked model beside `resize_token_embeddings`.

trimbed needs Python 3.12 and older libraries, so HUBTOK_TRIMBED names the Python of an environment that has it.
"""

import json
import math
import os
import random
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import psutil
import torch
from default import news
from harness import DATA, WORK, Rows, build, once, peak_bytes, saved
from safetensors import safe_open
from tokenizers import Tokenizer
from transformers import AutoModelForMaskedLM, AutoTokenizer

from hubtok.torch import grow_model

MINILM = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
MASKED = {"Multilingual BERT": "google-bert/bert-base-multilingual-cased", "XLM-R": "FacebookAI/xlm-roberta-base"}
NEW_TOKENS = 4000
SCORED_ROWS = 40
MASKED_SHARE = 0.15


def _trimmed(folder: Path, held: list[str], seconds: float, peak_mb: float) -> list[object]:
    tokenizer = AutoTokenizer.from_pretrained(folder)
    with safe_open(folder / "model.safetensors", "pt") as file:
        weights = sum(math.prod(file.get_slice(name).get_shape()) for name in file.keys())  # noqa: SIM118
    ids = [number for row in tokenizer(held, add_special_tokens=False).input_ids for number in row]
    unknown = f"{ids.count(tokenizer.unk_token_id) / len(ids):.3%}"
    return [f"{len(tokenizer):,}", weights / 1e6, f"{len(ids):,}", unknown, seconds, round(peak_mb)]


def trimming_rows() -> Rows:
    yield ["MiniLM, trimmed to Tamil", "Tokens", "Million weights", "Held-out tokens", "Unknown", "Seconds", "Peak MB"]
    training, held = news("tam")
    text = saved("tamil", training)
    ours = Path(WORK.name, "trimmed")
    export = ["-m", "hubtok", "export", Path(WORK.name, "bench"), "--format", "model", "--out", ours, "--json"]
    steps = [once(build("bpe", text, base=MINILM, trim="used")), once(export)]
    yield ["hubtok", *_trimmed(ours, held, sum(one.seconds for one in steps), max(one.peak_mb for one in steps))]

    if python := os.environ.get("HUBTOK_TRIMBED"):
        theirs = Path(WORK.name, "trimbed")
        corpus = {"datasets": [{"path": "json", "data_files": str(text)}]}
        config = {"model": MINILM, "output_dir": str(theirs), "corpus": corpus, "selection": {"min_count": 1}}
        Path(WORK.name, "trimbed.yaml").write_text(json.dumps(config))
        command = [python, "-m", "trimbed.cli", "trim", "--config", Path(WORK.name, "trimbed.yaml")]
        start = time.perf_counter()
        peak = peak_bytes(psutil.Popen(command, stdout=subprocess.DEVNULL))
        yield ["trimbed", *_trimmed(theirs, held, time.perf_counter() - start, peak / 2**20)]


def unseen_rows() -> Rows:
    """Two builds run at once."""
    bases = {"MiniLM": MINILM, "XLM-R": MASKED["XLM-R"]}
    columns = [(name, True) for name in bases] + [("MiniLM", "used")]
    yield ["Tokens kept, and unseen rows split otherwise", *(f"{name}, `{str(how).lower()}`" for name, how in columns)]
    old = {name: AutoTokenizer.from_pretrained(repo) for name, repo in bases.items()}

    def cell(code: str, name: str, how: object) -> str:
        recipe = Path(WORK.name, f"{code}-{name}-{how}.yaml")
        options = {"base": bases[name], "trim": how}
        recipe.write_text(json.dumps({"kind": "bpe", "dataset": texts[code], "repo": recipe.stem, "options": options}))
        report = once(["-m", "hubtok", "build", recipe, "--out", WORK.name, "--json"]).output
        new, held = Tokenizer.from_file(f"{report['folder']}/tokenizer.json"), news(code)[1]
        new.no_truncation(), new.no_padding()
        kept = json.loads(Path(report["folder"], "base_ids.json").read_bytes())
        rows = zip(new.encode_batch(held), old[name](held).input_ids, strict=True)
        changed = sum([kept[number] for number in ours.ids] != theirs for ours, theirs in rows) / len(held)
        foretold = report["measurements"]["base"]["changed_rows_percent"]
        return f"{len(kept):,}; {changed:.1%} (foretold {foretold:.1f}%)"

    codes = sorted(path.name.partition(".")[0] for path in (DATA / "news").iterdir())
    texts = {code: str(saved(code, news(code)[0])) for code in codes}
    with ThreadPoolExecutor(2) as pool:
        cells = {code: [pool.submit(cell, code, *column) for column in columns] for code in codes}
        yield from ([code, *(one.result() for one in row)] for code, row in cells.items())


@torch.no_grad()
def masked_loss(model: Any, tokenizer: Any, rows: list[str]) -> float:
    """Nats for each masked token. The same places are masked for every model."""
    chance = random.Random(0)
    nats = count = 0
    for row in rows:
        ids = tokenizer(row, return_tensors="pt").input_ids
        places = chance.sample(range(1, ids.shape[1] - 1), math.ceil(MASKED_SHARE * (ids.shape[1] - 2)))
        labels = torch.full_like(ids, -100)
        labels[0, places] = ids[0, places]
        ids[0, places] = tokenizer.mask_token_id
        nats += model(ids, labels=labels).loss.item() * len(places)
        count += len(places)
    return nats / count


def masked_rows() -> Rows:
    yield ["Nats for each masked token, before training", "`grow_model`", "`resize_token_embeddings`"]
    for name, code, language in (("Multilingual BERT", "tam", "Tamil"), ("XLM-R", "bod", "Tibetan")):
        training, held = news(code)
        folder = once(build("bpe", saved(code, training), base=MASKED[name], new_tokens=NEW_TOKENS)).output["folder"]
        tokenizer = AutoTokenizer.from_pretrained(folder)
        grown = grow_model(AutoModelForMaskedLM.from_pretrained(MASKED[name]), folder)
        torch.manual_seed(0)
        resized = AutoModelForMaskedLM.from_pretrained(MASKED[name])
        resized.resize_token_embeddings(len(tokenizer))
        for title, rows in ((language, held), ("English", news("eng")[1])):
            yield [
                f"{name} with {language}, on {title}",
                *(masked_loss(one, tokenizer, rows[:SCORED_ROWS]) for one in (grown, resized)),
            ]
