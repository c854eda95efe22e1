"""New, extended and trimmed models in the real Ollama, by the way that the manual gives."""

import json
import os
import shutil
from pathlib import Path

import llama
import programs
import pytest
import torch
import transformers
from bases import TEXT, base
from helpers import MARATHI, load, recipe, with_keys, write
from tokenizers import AddedToken

import hubtok
from hubtok.artifact.store import Store
from hubtok.tokenizer.consumer import Consumer
from hubtok.tokenizer.exports.gguf import vocabulary_file
from hubtok.tokenizer.llama_cpp import NOT_IN_OLLAMA, PRE_TOKENIZERS

CHATS = {
    "what is 12 + 30?": " it is 42.",
    "तुमचे नाव काय आहे?": " माझे नाव मीरा आहे.",
    "say hello,  now.": " hello, नमस्कार!",
}
ROWS = [*MARATHI, *TEXT, *CHATS, *CHATS.values()]


@pytest.fixture
def to_gguf(cli, monkeypatch):
    monkeypatch.setenv("PATH", f"{programs.llama_cpp()}{os.pathsep}{os.environ['PATH']}")
    converter = programs.llama_cpp_source()
    return lambda folder: cli("export", folder, "--format", "gguf", "--converter", converter, "--out", "m.gguf")


def with_weights(folder, model=None):
    tokenizer = load(folder)
    model = model or llama.tiny_model(len(tokenizer))
    for config in (model.config, model.generation_config):
        config.bos_token_id, config.eos_token_id = tokenizer.bos_token_id, tokenizer.eos_token_id
    model.save_pretrained(folder)
    return folder


def adapted(cli, folder, rows=ROWS, **options):
    built = hubtok.build(recipe("bpe", rows, options={"base": folder} | options)).folder
    return cli("export", built, "--format", "model", "--model", folder, "--out", "my-model").out


def train(end):
    """Teach my-model the answers, and more text after them, which a runtime that does not stop goes on to write."""
    tokenizer, model = load("my-model"), transformers.AutoModelForCausalLM.from_pretrained("my-model").train()
    optimizer = torch.optim.AdamW(model.parameters(), 3e-3)
    for question in [*CHATS] * 70:
        ids = tokenizer(f"{question}{CHATS[question]}{end}and more", return_tensors="pt").input_ids
        model(ids, labels=ids).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    model.save_pretrained("my-model")
    return tokenizer, model.eval()


def assert_same_in_ollama(source, tokenizer, model):
    with llama.ollama(source, 80) as generate:
        for question, answer in CHATS.items():
            ids = tokenizer(question, return_tensors="pt").input_ids
            reply = model.generate(ids, max_new_tokens=80, do_sample=False)[0, ids.shape[1] :]
            assert tokenizer.decode(reply, skip_special_tokens=True).strip() == answer.strip()
            theirs = generate(question)
            assert (theirs["response"], theirs["done_reason"]) == (answer, "stop")
            assert (theirs["prompt_eval_count"], theirs["eval_count"]) == (ids.shape[1], len(reply))
            assert theirs["context"] == tokenizer.encode(question + answer, add_special_tokens=False)


@pytest.mark.parametrize("job", ["new", "kept", "trimmed"])
def test_a_model_replies_and_stops_in_ollama_as_in_transformers(cli, to_gguf, job):
    if job == "new":
        folder = hubtok.build(recipe("bpe", ROWS, options={"vocab_size": 600, "pattern": "viking"})).folder
        with_weights(shutil.copytree(folder, "my-model"))
    else:
        options = {"new_tokens": 60, "base_pattern": "keep"} if job == "kept" else {"trim": "used"}
        rows = ROWS if job == "kept" else [*TEXT[:5], *CHATS]
        assert "llama.cpp, Ollama." in adapted(cli, with_weights(base("llama3")), rows, **options)
    trained = train(load("my-model").eos_token)
    to_gguf("my-model")
    assert_same_in_ollama("m.gguf", *trained)


def test_ollama_knows_each_pre_tokenizer_but_those_that_the_card_warns_of():
    folder = hubtok.build(recipe("bpe", ROWS, options={"vocab_size": 400})).folder
    assert "lacks that pre-tokenizer" in (folder / "README.md").read_text("utf-8")
    unknown = []
    with Consumer() as consumer:
        for name in {pre.name for pre in PRE_TOKENIZERS}:
            vocabulary = write("vocabulary.gguf", vocabulary_file(consumer.load(Store.open(folder)), name).data)
            with llama.ollama(llama.write_model("m.gguf", vocabulary)) as generate:
                generate("a")
            unknown += [name] * (b"unrecognized pre-tokenizer" in Path("server.log").read_bytes())
    assert tuple(unknown) == NOT_IN_OLLAMA


def test_a_widened_model_gets_other_ids_from_ollamas_own_converter_as_its_readme_says(cli):
    adapted(cli, with_weights(base("llama3")), MARATHI, new_tokens=60)
    assert "other ids, with no error, in llama.cpp, Ollama" in Path("my-model/README.md").read_text("utf-8")
    with llama.ollama("my-model") as generate:
        assert generate(MARATHI[0])["prompt_eval_count"] > len(load("my-model").encode(MARATHI[0]))


def test_a_trimmed_phi3_has_its_end_token_in_ollama_and_converts_under_any_name(cli, to_gguf, data):
    Path("base").mkdir()
    shutil.copy(data / "tokenizers/mistral03.model", "base/tokenizer.model")
    write("base/tokenizer_config.json", json.dumps({"tokenizer_class": "LlamaTokenizer", "add_bos_token": True}))
    tokenizer = load("base")
    ends = [AddedToken("<|endoftext|>", normalized=False), AddedToken("<|end|>", rstrip=True, normalized=False)]
    tokenizer.add_special_tokens({"additional_special_tokens": ends})
    tokenizer.save_pretrained("base")
    shape = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 2, "num_attention_heads": 2}
    config = transformers.Phi3Config(vocab_size=len(tokenizer), pad_token_id=None, sliding_window=512, **shape)
    adapted(cli, with_weights(Path("base").resolve(), transformers.Phi3ForCausalLM(config)), trim="used")
    end = load("my-model").convert_tokens_to_ids("<|end|>")
    assert json.loads(Path("my-model/added_tokens.json").read_bytes())["<|end|>"] == end
    assert "Verified" in to_gguf("my-model").out
    factors = {"type": "longrope", "long_factor": [1] * 16, "short_factor": [1] * 16}  # Ollama's converter needs them
    write("my-model/config.json", with_keys(Path("my-model/config.json").read_bytes(), rope_scaling=factors))
    with llama.ollama("my-model") as generate:
        assert end in generate("hello<|end|>")["context"]
