"""An export is right or is refused, for every architecture. `make test` takes a seeded sample, and `make slow` all."""

import json
import random
import shutil
from pathlib import Path

import pytest
import torch
from architectures import CLASSES, output, tiny
from bases import TEXT, base
from helpers import MARATHI, built, files_of, load, write
from safetensors.torch import load_file, save_file

import hubtok
from hubtok.torch import trim_model

ROWS = 402
CHANGES = {"grown": (MARATHI, {"new_tokens": 50, "base_pattern": "keep"}), "trimmed": (TEXT[:4], {"trim": "used"})}
SAMPLE = random.Random(0).sample(sorted(name for name, own in CLASSES.items() if own.endswith("LM")), 10)
# Each of these has something that no other has, and must not be refused.
SPECIAL = ["mllama", "t5gemma", "llava", "deepseek_v3", "gemma3", "qwen3_5", "glm4_moe"]
BUILT = {}


def tokenizer_for(change):
    if change not in BUILT:
        rows, options = CHANGES[change]
        BUILT[change] = files_of(built("bpe", rows, options={"base": base("llama3", "plain")} | options).folder)
    for name, data in BUILT[change].items():
        write(f"{change}/{name}", data)
    return change


def saved(model):
    """With a head for predicting further tokens, which no class loads, and a file that none reads."""
    model.save_pretrained("base")
    for name in ("tokenizer.json", "tokenizer_config.json"):
        shutil.copy(base("llama3", "plain") / name, "base")
    tensors = load_file("base/model.safetensors") | {"mtp.head.weight": torch.randn(ROWS, 6), "mtp.norm": torch.ones(6)}
    save_file(tensors, "base/model.safetensors")
    write("base/notes/how.txt", "Trained for a week.")
    return tensors


def assert_right(model, tensors, change):
    new = load_file(f"{change}-out/model.safetensors")
    origins = json.loads(Path(change, "base_ids.json").read_bytes())
    kept = {old: number for number, old in enumerate(origins) if isinstance(old, int)}
    assert new.keys() == tensors.keys()
    assert all(torch.equal(new[name], old) for name, old in tensors.items() if new[name].shape == old.shape)
    assert torch.equal(new["mtp.head.weight"][list(kept.values())], tensors["mtp.head.weight"][list(kept)])
    assert {path.name for path in Path("base").rglob("*")} <= {path.name for path in Path(f"{change}-out").rglob("*")}

    (was, loading), (now, reloading) = (
        type(model).from_pretrained(folder, output_loading_info=True) for folder in ("base", f"{change}-out")
    )
    assert reloading["missing_keys"] == loading["missing_keys"]
    ids = [*load("plain")(TEXT[0]).input_ids, ROWS - 1]
    before, after = output(was, ids), output(now, [kept[number] for number in ids])
    if before is not None and not loading["missing_keys"]:
        if before.shape[-1] == ROWS:
            before, after = before[..., list(kept)], after[..., list(kept.values())]
        torch.testing.assert_close(after, before, equal_nan=True, atol=1e-4, rtol=1e-4)
    return "right" if before is not None else "loads"


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=() if name in SAMPLE + SPECIAL else pytest.mark.slow) for name in sorted(CLASSES)]
)
def test_an_export_is_right_or_refused(cli, name):
    model = tiny(name, ROWS)
    if model is None and name not in SPECIAL:
        pytest.skip("It has no tokens, or cannot be made small.")
    tensors = saved(model)
    verdicts = []
    for change in map(tokenizer_for, CHANGES):
        run = cli("export", change, "--format", "model", "--model", "base", "--out", f"{change}-out", code=None)
        assert run.code in ((0,) if name in SPECIAL else (0, 2, 3)), run.err
        assert Path(f"{change}-out").exists() == (run.code == 0)
        verdicts.append(f"refused {run.err!r}" if run.code else assert_right(model, tensors, change))
    print("VERDICT", name, *verdicts, sep=" | ")  # `pytest -rP` shows it


def test_a_table_that_the_files_hold_in_parts_is_refused(cli):
    saved(tiny("molmo3_text", ROWS))
    arguments = ("--format", "model", "--model", "base", "--out", "out")
    assert "hold in parts" in cli("export", tokenizer_for("grown"), *arguments, code=2).err


@pytest.mark.parametrize(
    ("name", "settings"),
    [("roberta", {"pad_token_id": ROWS - 1}), ("qwen4_exp_text", {"ple_layer_ids": [1], "eos_token_id": 5})],
)
def test_a_model_that_does_more_with_an_id_than_look_it_up_is_not_trimmed(name, settings):
    model = tiny(name, ROWS, **settings)
    with pytest.raises(hubtok.InputError, match="does more with an id"):
        trim_model(model, tokenizer_for("trimmed"))
    assert model.config.vocab_size == len(model.get_input_embeddings().weight) == ROWS
