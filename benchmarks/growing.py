"""What growing does to a language model, and what the lines of its README then do; and the memory of an export."""

import json
import os
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch
import transformers
from default import news
from harness import DATA, WORK, Rows, build, once, saved
from huggingface_hub import snapshot_download

BASE = "HuggingFaceTB/SmolLM2-135M"
NEW_TOKENS = 500


def _texts(code: str) -> tuple[list[str], list[str]]:
    if code != "tr":
        return news(code)
    lines = (DATA / "languages" / "tr.txt").read_text("utf-8").splitlines()
    return lines[: len(lines) * 9 // 10], lines[len(lines) * 9 // 10 :]


def _base() -> Path:
    """A copy of the base that loads with every step of its tokenizer.json, as its extensions do."""
    folder = Path(
        snapshot_download(BASE, allow_patterns=["*.json", "*.safetensors"], local_dir=Path(WORK.name, "base"))
    )
    config = json.loads((folder / "tokenizer_config.json").read_text())
    (folder / "tokenizer_config.json").write_text(json.dumps(config | {"tokenizer_class": "PreTrainedTokenizerFast"}))
    return folder


def _grown(base: Path, code: str) -> Path:
    rows, out = _texts(code)[0], Path(WORK.name, code)
    tokenizer = once(build("bpe", saved(code, rows), base=str(base), new_tokens=NEW_TOKENS)).output["folder"]
    once(["-m", "hubtok", "export", tokenizer, "--format", "model", "--model", base, "--out", out, "--json"])
    (out / "train.txt").write_text("\n".join(rows), "utf-8")
    torch.manual_seed(0)
    resized, grown = (
        transformers.AutoModelForCausalLM.from_pretrained(base),
        transformers.AutoTokenizer.from_pretrained(out),
    )
    resized.resize_token_embeddings(len(grown))
    resized.save_pretrained(out / "resized")
    grown.save_pretrained(out / "resized")
    return out


def _train(folder: Path) -> float:
    """Run the README's lines as they are printed, on one core. Returns the minutes."""
    (lines,) = re.findall("```python\n(.*?)```", (folder / "README.md").read_text("utf-8"), re.DOTALL)
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", lines], cwd=folder, env=os.environ | {"OMP_NUM_THREADS": "1"}, check=True)
    return (time.perf_counter() - start) / 60


def _bits(models: list[Path], name: str, rows: list[str]) -> list[str]:
    command = ["-m", "hubtok", "compare", *models, "--text", saved(f"{name}-held", rows), "--weights", "--json"]
    return [f"{line['measurements']['bits_per_byte']:.3f}" for line in once(command, lines=True).output]


def growing_rows(languages: dict[str, str]) -> Rows:
    yield ["Bits per byte", "Base", "`resize_token_embeddings`", "Grown", "Trained", "Minutes", "English, trained"]
    base = _base()
    folders = [_grown(base, code) for code in languages.values()]
    with ThreadPoolExecutor(2) as pool:
        minutes = list(pool.map(_train, folders))
    before, *english = _bits([base, *(folder / "trained" for folder in folders)], "eng", news("eng")[1])
    for (name, code), folder, taken, after in zip(languages.items(), folders, minutes, english, strict=True):
        bits = _bits([base, folder / "resized", folder, folder / "trained"], code, _texts(code)[1])
        yield [name, *bits, taken, f"{after}, from {before}"]


def export_rows() -> Rows:
    """A Llama with the tokenizer of SmolLM2 and random weights, whose two tables of tokens have 0.4 GB each."""
    base = _base()
    (base / "model.safetensors").unlink()
    shape = {"hidden_size": 4096, "intermediate_size": 11008, "num_hidden_layers": 8, "num_attention_heads": 32}
    config = transformers.LlamaConfig(vocab_size=49152, bos_token_id=0, eos_token_id=0, **shape)
    with torch.device("meta"):
        model = transformers.LlamaForCausalLM(config).bfloat16()
    for weight in model.to_empty(device="cpu").parameters():
        weight.data.copy_(torch.randn(weight.shape[-1]))
    model.save_pretrained(base, max_shard_size="1GB")
    size = sum(file.stat().st_size for file in base.glob("*.safetensors"))
    del model
    tokenizer = once(build("bpe", saved("kat", news("kat")[0]), base=str(base), new_tokens=4000)).output["folder"]
    out = Path(WORK.name, "large")
    used = once(["-m", "hubtok", "export", tokenizer, "--format", "model", "--model", base, "--out", out, "--json"])
    yield ["Exporting", "GB of weights", "Seconds", "Peak MB"]
    yield ["In shards of 1 GB", size / 1e9, used.seconds, round(used.peak_mb)]
