"""`export --format model` and `trim_model`, on tiny models with random weights."""

import json
import math
import os
import re
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
import torch
import transformers
from bases import TEMPLATE, TEXT, base
from helpers import MARATHI, built, files_of, load, with_keys, write
from safetensors import SafetensorError
from safetensors.torch import load_file

import hubtok
from hubtok.artifact.folder import staged_file
from hubtok.torch import grow_model, trim_model

SMALL = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
BART = {"d_model": 16, "encoder_layers": 1, "decoder_layers": 1, "encoder_ffn_dim": 8, "decoder_ffn_dim": 8}
MODELS = {  # the layout of the tokenizer, the class, and its config
    "causal": ("llama3", "LlamaForCausalLM", SMALL),
    "tied": ("mistral", "LlamaForCausalLM", SMALL | {"tie_word_embeddings": True}),
    "masked": ("word-piece", "BertForMaskedLM", SMALL),
    "encoder": ("word-piece", "BertModel", SMALL),
    "t5": ("unigram", "T5ForConditionalGeneration", {"d_model": 16, "d_kv": 4, "d_ff": 8, "num_layers": 1}),
    "bart": ("llama3", "BartForConditionalGeneration", BART),
}
ROLES = {"pad_token": "</s>", "mask_token": "<s>"}
CHANGES = {"grown": (MARATHI, {"new_tokens": 200}), "trimmed": (TEXT[:4], {"trim": "used"})}


def saved_model(name, dtype=torch.float32, **settings):
    layout, class_name, shape = MODELS[name]
    tokenizer = load(base(layout))
    ids = {"eos_token_id": tokenizer.eos_token_id, "bos_token_id": tokenizer.bos_token_id}
    ids |= dict.fromkeys(["pad_token_id", "decoder_start_token_id", "forced_eos_token_id"], tokenizer.eos_token_id)
    model_class = getattr(transformers, class_name)
    torch.manual_seed(0)
    model = (
        model_class(model_class.config_class(**{"vocab_size": len(tokenizer)} | shape | ids | settings))
        .to(dtype)
        .eval()
    )
    model.save_pretrained("base")
    return model


def tokenizer_for(change):
    rows, options = CHANGES[change]
    return built("bpe", rows, options={"base": "./base"} | options).folder


def export(cli, folder, *more, code=0):
    return cli("export", folder, "--format", "model", "--model", "base", "--out", "out/model", *more, code=code)


@torch.no_grad()
def output(model, tokenizer, text):
    ids = tokenizer(text, return_tensors="pt").input_ids
    return model(ids, **({"decoder_input_ids": ids} if model.config.is_encoder_decoder else {}))[0]


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("name", MODELS)
def test_the_folder_loads_and_gives_what_the_base_gave(cli, name, change):
    dtype = torch.bfloat16 if name == "tied" else torch.float32
    old = saved_model(name, dtype)
    folder = tokenizer_for(change)
    export(cli, folder)
    new = type(old).from_pretrained("out/model").eval()
    tokenizer = load("out/model")
    assert (new.dtype, new.config.vocab_size, new.config.eos_token_id) == (
        dtype,
        len(tokenizer),
        tokenizer.eos_token_id,
    )
    assert load_file("out/model/model.safetensors").keys() == load_file("base/model.safetensors").keys()

    before, after = output(old, load("base"), TEXT[0]), output(new, tokenizer, TEXT[0])
    if name != "encoder":
        kept = {n: was for n, was in enumerate(json.loads(files_of(folder)["base_ids.json"])) if isinstance(was, int)}
        before, after = before[..., list(kept.values())], after[..., list(kept)]
    torch.testing.assert_close(after, before)
    assert output(new, tokenizer, MARATHI[0]).isfinite().all()
    assert hubtok.verify("out/model").status == "passed"


def test_trimming_twice_changes_nothing_and_the_wrong_call_or_model_is_refused():
    model = saved_model("causal")
    trimmed = tokenizer_for("trimmed")
    with pytest.raises(hubtok.InputError, match="Call trim_model"):
        grow_model(model, trimmed)
    weights = trim_model(model, trimmed).lm_head.weight.clone()
    assert torch.equal(trim_model(model, trimmed).lm_head.weight, weights)
    assert model.generation_config.eos_token_id == load(trimmed).eos_token_id == model.model.embed_tokens.padding_idx
    with pytest.raises(hubtok.InputError, match="is not that of"):
        trim_model(saved_model("masked"), trimmed)
    with pytest.raises(hubtok.InputError, match="Call grow_model"):
        trim_model(model, tokenizer_for("grown"))


def test_a_trimmed_model_can_then_be_extended(cli):
    saved_model("masked")
    export(cli, tokenizer_for("trimmed"))
    folder = built("bpe", MARATHI, options={"base": "./out/model", "new_tokens": 200}, out="second").folder
    cli("export", folder, "--format", "model", "--model", "out/model", "--out", "both")
    assert transformers.pipeline("feature-extraction", "both")(MARATHI[0])


def test_weights_of_another_class_are_carried_over(cli):
    model = saved_model("masked")
    transformers.BertForPreTraining(model.config).save_pretrained("base")
    write("base/config.json", with_keys(Path("base/config.json").read_bytes(), architectures=["BertForMaskedLM"]))
    export(cli, tokenizer_for("grown"))
    old, new = (
        load_file(f"{folder}/model.safetensors")["bert.pooler.dense.weight"] for folder in ("base", "out/model")
    )
    assert torch.equal(old, new)


def test_a_new_pad_and_a_new_end_of_turn_reach_the_models_configs(cli):
    saved_model("causal")
    template = write("chat.jinja", "{% for m in messages %}{{ m.content }}<|over|>{% endfor %}")
    options = {"base": "./base", "special_tokens": {"pad": "<pad>", "extra": ["<|over|>"]}, "chat_template": template}
    export(cli, built("bpe", options=options).folder)
    generation = transformers.GenerationConfig.from_pretrained("out/model")
    assert (generation.pad_token_id, generation.eos_token_id) == (402, [401, 403])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("config.json", {"quantization_config": {"quant_method": "gptq"}}, "is quantized"),
        ("config.json", {"architectures": ["OwnModel"]}, "no remote code"),
        ("modules.json", '[{"type": "a.StaticEmbedding", "path": "0_Static"}]', "StaticEmbedding"),
        ("modules.json", '[{"type": "a.Pooling", "path": "../other"}]', "cannot adapt"),
        ("model.safetensors", "not weights", "is not a file of weights"),
        ("model.safetensors", "version https://git-lfs.github.com/spec/v1", "Git LFS"),
    ],
)
def test_a_model_that_cannot_be_handled_wholly_leaves_nothing(cli, name, content, message):
    saved_model("causal")
    folder = tokenizer_for("trimmed")
    path = Path("base", name)
    write(path, content if isinstance(content, str) else with_keys(path.read_bytes(), **content))
    assert message in export(cli, folder, code=2).err
    assert not list(Path("out").glob("*"))


def test_a_folder_with_a_persons_files_is_never_replaced(cli):
    saved_model("causal")
    folder = tokenizer_for("trimmed")
    assert "--model" in cli("export", folder, "--format", "model", "--out", "out", code=2).err
    assert "is the model that is read" in export(cli, folder, "--out", "base", "--force", code=2).err
    export(cli, folder)
    assert "--force" in export(cli, folder, code=2).err
    export(cli, folder, "--force")
    write("out/model/optimizer.pt", "mine")
    assert "optimizer.pt" in export(cli, folder, "--force", code=2).err
    assert Path("out/model/optimizer.pt").read_text() == "mine"


def test_a_public_base_is_fetched_at_the_commit_that_was_read(cli, hub):
    saved_model("causal")
    hub.seed("acme/base", files_of("base"))
    folder = built("bpe", TEXT[:4], options={"base": "acme/base", "trim": "used"}).folder
    hub.seed("acme/base", {"model.safetensors": b"later"})
    cli("export", folder, "--format", "model", "--out", "out")
    assert 'base_model: "acme/base"' in Path("out/README.md").read_text()


def test_every_other_file_is_carried_and_stale_ones_are_named(cli):
    saved_model("causal")
    kept = {"chat_template.json": json.dumps({"chat_template": TEMPLATE}), "figures/loss.csv": "1", "colbert.pt": "2"}
    for name, text in (
        kept | {"README.md": "Mine.", "onnx/model.onnx": "", "tf_model.h5": "", ".git/HEAD": ""}
    ).items():
        write(f"base/{name}", text)
    config = json.loads(Path("base/config.json").read_bytes()) | {"torch_dtype": "float32", "mine": [1]}
    write("base/config.json", json.dumps(config))
    assert "onnx, tf_model.h5" in export(cli, tokenizer_for("grown")).out
    assert all(
        Path("out/model", name).read_text() == text for name, text in (kept | {"README_base.md": "Mine."}).items()
    )
    assert {"onnx", "tf_model.h5", ".git"}.isdisjoint(os.listdir("out/model"))
    written = json.loads(Path("out/model/config.json").read_bytes())
    assert {key for key in written if written[key] != config.get(key)} == {"vocab_size", "hubtok_vocabulary"}


@pytest.mark.parametrize("form", ["pickle", "shards"])
def test_weights_in_a_pickle_or_in_shards_are_read(cli, form):
    model = saved_model("masked")
    os.remove("base/model.safetensors")
    if form == "pickle":
        torch.save(model.state_dict(), "base/pytorch_model.bin")
    else:
        model.save_pretrained("base", max_shard_size="10KB")
    export(cli, tokenizer_for("grown"))
    old, new = (output(one, load("base"), TEXT[0]) for one in (model, type(model).from_pretrained("out/model")))
    torch.testing.assert_close(new[..., : old.shape[-1]], old)


def test_a_table_as_large_as_a_hidden_layer_is_told_from_it(cli):
    old = saved_model("causal", intermediate_size=402)
    export(cli, tokenizer_for("trimmed"))
    new = type(old).from_pretrained("out/model")
    torch.testing.assert_close(new.model.layers.state_dict(), old.model.layers.state_dict())


def test_a_size_that_the_config_leaves_to_its_class_is_stated(cli):
    saved_model("causal", vocab_size=32000)
    config = json.loads(Path("base/config.json").read_bytes())
    write("base/config.json", json.dumps({key: value for key, value in config.items() if key != "vocab_size"}))
    export(cli, tokenizer_for("grown"))
    export(cli, tokenizer_for("trimmed"), "--force")
    assert len(transformers.AutoModel.from_pretrained("out/model").embed_tokens.weight) == len(load("out/model"))


def test_an_output_layer_that_the_config_calls_tied_stays_its_own(cli):
    old = saved_model("t5")
    old.lm_head.weight = torch.nn.Parameter(torch.randn_like(old.lm_head.weight))
    old.save_pretrained("base")
    folder = tokenizer_for("grown")
    export(cli, folder)
    rows = old.lm_head.weight.clone()
    for new in (type(old).from_pretrained("out/model"), grow_model(old, folder)):
        assert torch.equal(new.lm_head.weight[: len(rows)], rows)
        assert not torch.equal(new.shared.weight[: len(rows)], rows)


def test_what_is_put_there_meanwhile_is_not_replaced_and_a_full_disk_is_named(cli, monkeypatch):
    saved_model("causal")
    folder = tokenizer_for("trimmed")
    with monkeypatch.context() as patch:
        patch.setattr("hubtok.tools.models.export.check_written", lambda *_: write("out/model/config.json", "mine"))
        assert "--force" in export(cli, folder, code=2).err
    assert files_of("out/model") == {"config.json": b"mine"}
    with pytest.raises(hubtok.InputError, match="--force"), staged_file(Path("one.gguf"), replace=False) as staging:
        write(staging, "ours"), write("one.gguf", "mine")

    def full(*_):
        raise SafetensorError("Error while serializing: I/O error: No space left on device (os error 28)")

    monkeypatch.setattr("hubtok.tools.models.tensors.save_file", full)
    assert "No space left" in export(cli, folder, "--force", code=1).err
    assert (os.listdir("out"), Path("one.gguf").read_text()) == (["model"], "mine")


@pytest.mark.parametrize("name", ["causal", "tied", "masked", "t5", "encoder"])
def test_the_readmes_lines_train_the_new_rows_and_nothing_else(cli, monkeypatch, name):
    size = saved_model(name).config.vocab_size
    write("base/tokenizer_config.json", with_keys(Path("base/tokenizer_config.json").read_bytes(), **ROLES))
    export(cli, tokenizer_for("grown"))
    monkeypatch.chdir("out/model")
    write("train.txt", "\n".join(f"{row}\t{row}" if name == "t5" else row for row in MARATHI))
    (lines,) = re.findall("```python\n(.*?)```", Path("README.md").read_text("utf-8"), re.DOTALL)
    if name == "encoder":  # which has no loss of its own
        lines += "model(torch.tensor([[0, new[0]]]))[0].square().mul(torch.arange(16)).sum().backward()\n"
        lines += "optimizer.step()\nmodel.save_pretrained('trained')"
    exec(lines, {})
    old, new = load_file("model.safetensors"), load_file("trained/model.safetensors")
    changed = [key for key in old if not torch.equal(old[key], new[key])]
    assert len(changed) == (2 if name == "causal" else 1)
    assert all(torch.equal(old[key][:size], new[key][:size]) for key in changed)
    if name in ("causal", "tied"):
        run = cli("compare", ".", "./trained", "--text", "./train.txt", "--weights", "--json")
        grown, trained = (json.loads(line)["measurements"]["bits_per_byte"] for line in run.out.splitlines())
        assert trained < grown


def test_compare_gives_a_language_models_bits_per_byte(cli):
    model, tokenizer = saved_model("causal"), load("base")
    ids = tokenizer(TEXT[0], return_tensors="pt").input_ids
    bits = model(ids, labels=ids).loss.item() * (ids.numel() - 1) / math.log(2) / len(TEXT[0].encode())
    arguments = ("compare", "./base", "--text", f"./{write('one.txt', TEXT[0])}", "--weights")
    assert cli(*arguments, "--json").json["measurements"]["bits_per_byte"] == pytest.approx(bits, abs=1e-3)
    assert "Bits per byte" in cli(*arguments).out
    os.remove("base/model.safetensors")
    assert "has no weights" in cli(*arguments, code=2).err


def test_compare_gives_an_encoders_agreement_with_the_first(cli):
    saved_model("encoder")
    export(cli, tokenizer_for("trimmed"))
    texts = [word for rows in ("seen", "new") for word in ("--text", f"./{rows}.txt")]
    write("seen.txt", TEXT[0]), write("new.txt", TEXT[-1])
    run = cli("compare", "./base", "./out/model", *texts, "--weights", "--json")
    _, seen, _, unseen = (json.loads(line)["measurements"]["agreement"] for line in run.out.splitlines())
    assert unseen < seen == 1


@pytest.mark.skipif(os.name == "nt", reason="It kills by a signal")
def test_a_converter_ends_with_the_export_that_is_killed(cli):
    saved_model("causal")
    script = "import gguf, os, sys, time\ndef get(): pass\nclass Model:\n    get_vocab_base_pre = get\n"
    script += "def main():\n    open(sys.argv[-1], 'w').close()\n    open('pid', 'w').write(str(os.getpid()))\n"
    write("convert.py", script + "    time.sleep(99)\n")
    command = ["-m", "hubtok", "export", "base", "--format", "gguf", "--converter", "convert.py", "--out", "a.gguf"]
    with subprocess.Popen([sys.executable, *command]) as process:
        while process.poll() is None and not (Path("pid").exists() and Path("pid").read_text()):
            time.sleep(0.1)
        converter = psutil.Process(int(Path("pid").read_text()))
        process.kill()
    with suppress(psutil.NoSuchProcess):
        for _ in range(100):
            time.sleep(0.1 * (converter.status() != psutil.STATUS_ZOMBIE))
        assert converter.status() == psutil.STATUS_ZOMBIE
    write(".a.gguf.staging", "as if the converter had been killed too")
    cli("export", "base", "--format", "gguf", "--out", "a.gguf")
    assert not list(Path().glob(".a.gguf*"))
