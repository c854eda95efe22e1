"""`export --format model` and `trim_model`, on tiny models with random weights."""

import json
import os
from pathlib import Path

import pytest
import torch
import transformers
from bases import TEXT, base
from helpers import MARATHI, built, files_of, load, with_keys, write
from safetensors.torch import load_file

import hubtok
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
CHANGES = {"grown": (MARATHI, {"new_tokens": 200}), "trimmed": (TEXT[:4], {"trim": True})}


def saved_model(name, dtype=torch.float32, **settings):
    layout, class_name, shape = MODELS[name]
    tokenizer = load(base(layout))
    ids = {"eos_token_id": tokenizer.eos_token_id, "bos_token_id": tokenizer.bos_token_id}
    ids |= dict.fromkeys(["pad_token_id", "decoder_start_token_id", "forced_eos_token_id"], tokenizer.eos_token_id)
    model_class = getattr(transformers, class_name)
    torch.manual_seed(0)
    model = model_class(model_class.config_class(vocab_size=len(tokenizer), **shape | ids | settings)).to(dtype).eval()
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
        ("model.safetensors", "not weights", "cannot load the model"),
    ],
)
def test_a_model_that_cannot_be_handled_wholly_leaves_nothing(cli, name, content, message):
    saved_model("causal")
    folder = tokenizer_for("trimmed")
    path = Path("base", name)
    write(path, content if isinstance(content, str) else with_keys(path.read_bytes(), **content))
    assert message in export(cli, folder, code=2).err
    assert os.listdir("out") == []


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
    folder = built("bpe", TEXT[:4], options={"base": "acme/base", "trim": True}).folder
    hub.seed("acme/base", {"model.safetensors": b"later"})
    cli("export", folder, "--format", "model", "--out", "out")
    assert 'base_model: "acme/base"' in Path("out/README.md").read_text()
