"""GGUF files in the real llama.cpp: checking other people's, and making whole models with its own converter."""

import os
import subprocess
import sys
from pathlib import Path

import gguf
import llama
import programs
import pytest
import torch
from bases import base
from helpers import GPT2, MARATHI, load, recipe, write
from llama import tiny_model
from manual import PAGES, commands, needs_llama_cpp

import hubtok

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture(autouse=True)
def _llama_cpp_on_the_path(monkeypatch):
    monkeypatch.setenv("PATH", f"{programs.llama_cpp()}{os.pathsep}{os.environ['PATH']}")


@pytest.fixture
def converter():
    return programs.llama_cpp_source() / "convert_hf_to_gguf.py"


def test_llama_cpps_own_gpt2_vocabulary_passes(model):
    file = programs.llama_cpp_source() / "models/ggml-vocab-gpt-2.gguf"
    result = hubtok.verify(file, against=model(GPT2), text=write("text.txt", "\n".join(MARATHI)))
    assert (result.status, result.passed) == ("passed", ["load", "text", "against"])


def test_a_widened_smollm2_fails_after_the_stock_converter(model, converter):
    folder = hubtok.build(recipe("bpe", MARATHI, options={"base": model(SMOL), "new_tokens": 30})).folder
    tiny_model(len(load(folder))).save_pretrained(folder)
    subprocess.run([sys.executable, converter, folder, "--outfile", "stock.gguf"], check=True, capture_output=True)
    (error,) = hubtok.verify("stock.gguf", against=folder).errors
    assert (error.check, "smollm" in error.message) == ("against", True)
    assert load(folder).encode(error.example.text) != error.example.ids["llama.cpp"]


@pytest.mark.parametrize(("end", "rows", "checks"), [("<eos>", 3, []), ("<done>", 3, ["chat"]), ("<eos>", 2, ["rows"])])
def test_a_fault_in_a_gguf_is_found(end, rows, checks):
    writer = gguf.GGUFWriter("tiny.gguf", "llama")
    writer.add_tokenizer_model("gpt2")
    writer.add_token_list(["a", "<eos>", "<done>"])
    writer.add_token_types([1, 3, 3])
    writer.add_eos_token_id(1)
    writer.add_chat_template("{% for m in messages %}{{ m.content }}" + end + "{% endfor %}")
    writer.add_tensor("token_embd.weight", tiny_model(rows).lm_head.weight.detach().numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    assert [error.check for error in hubtok.verify("tiny.gguf").errors] == ["load", *checks]


def with_markers(marker_type, bos):
    """A tokenizer's folder, and its GGUF with this type for the template's markers."""
    specials = {"eos": "<|over|>", "extra": ["<|turn|>"]}
    options = {"vocab_size": 400, "special_tokens": specials, "chat_template": write("chat.jinja", TEMPLATE)}
    folder = hubtok.build(recipe("bpe", MARATHI, options=options | {"runtimes": "llama.cpp"})).folder
    subprocess.run(
        [sys.executable, "-m", "hubtok", "export", folder, "--format", "gguf", "--out", "a.gguf"], check=True
    )
    reader, turn = gguf.GGUFReader("a.gguf", "r+"), load(folder).convert_tokens_to_ids("<|turn|>")
    types = reader.fields["tokenizer.ggml.token_type"]
    types.parts[types.data[turn]][0] = marker_type
    writer = gguf.GGUFWriter("b.gguf", reader.fields["general.architecture"].contents())
    for name, field in reader.fields.items():
        if not name.startswith(("GGUF.", "general.architecture")) and "bos" not in name:
            writer.add_key_value(name, field.contents(), *field.types)
    writer.add_bos_token_id(turn)
    writer.add_add_bos_token(bos)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    return folder


def test_a_marker_of_the_normal_type_is_an_error_that_names_its_type():
    folder = with_markers(gguf.TokenType.NORMAL, bos=False)
    errors = hubtok.verify("b.gguf", against=folder).errors
    assert [(error.check, "type is NORMAL" in error.message) for error in errors] == [("chat", True), ("against", True)]


def test_a_gguf_that_adds_the_bos_which_its_template_writes_has_a_note():
    with_markers(gguf.TokenType.CONTROL, bos=True)
    result = hubtok.verify("b.gguf")
    assert (result.status, "gets two" in str(result.findings)) == ("passed", True)


TEMPLATE = (
    "{% for m in messages %}<|turn|>{{ m.role }}\n{{ m.content }}<|over|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|turn|>assistant\n{% endif %}"
)
CHATS = {"What is 12 + 30?": "It is 42.", "तुमचे नाव काय आहे?": "माझे नाव मीरा आहे.", "Say hello.": "Hello, नमस्कार!"}


def chat(question, *answer):
    return [
        {"role": role, "content": text} for role, text in zip(("user", "assistant"), (question, *answer), strict=False)
    ]


def test_a_trained_chat_model_replies_and_stops_in_llama_cpp_as_in_transformers(cli, converter):
    specials = {"eos": "<|endoftext|>", "pad": "<|pad|>", "extra": ["<|turn|>", "<|over|>"]}
    options = {"vocab_size": 500, "special_tokens": specials, "chat_template": write("chat.jinja", TEMPLATE)}
    folder = hubtok.build(recipe("bpe", [*MARATHI, *CHATS], options=options)).folder
    tokenizer = load(folder)
    model = tiny_model(len(tokenizer)).train()
    optimizer = torch.optim.AdamW(model.parameters(), 3e-3)
    for question in [*CHATS] * 80:
        # What follows the turn is learned too, so a runtime that does not stop there goes on to write it.
        turns = chat(question, CHATS[question]) + chat("Thanks.")
        ids = tokenizer.apply_chat_template(turns, return_tensors="pt")["input_ids"]
        model(ids, labels=ids).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    model.save_pretrained("model")
    tokenizer.save_pretrained("model")

    before = converter.read_bytes()
    assert "Verified" in cli("export", "model", "--format", "gguf", "--converter", converter, "--out", "m.gguf").out
    assert converter.read_bytes() == before
    (line,) = (line for line in (folder / "README.md").read_text("utf-8").splitlines() if "eos_token_id =" in line)
    exec(line, {"model": model})
    with llama.server("m.gguf") as post:
        for question, answer in CHATS.items():
            ids = tokenizer.apply_chat_template(chat(question), add_generation_prompt=True, return_tensors="pt")
            reply = model.eval().generate(**ids, max_new_tokens=40, do_sample=False)[0, ids["input_ids"].shape[1] :]
            assert tokenizer.decode(reply) == f"{answer}<|over|>"
            theirs = post("/v1/chat/completions", messages=chat(question), temperature=0, max_tokens=40)
            assert (theirs["choices"][0]["message"]["content"], theirs["choices"][0]["finish_reason"]) == (
                answer,
                "stop",
            )
            assert theirs["usage"]["prompt_tokens"] == ids["input_ids"].shape[1]
            assert theirs["usage"]["completion_tokens"] == len(reply)


def test_an_extended_qwen_keeps_whole_words_in_llama_cpp(cli, converter):
    folder = hubtok.build(recipe("bpe", MARATHI, options={"base": base("qwen"), "new_tokens": 200})).folder
    tiny_model(len(load(folder))).save_pretrained(folder)
    write(folder / "tokenizer.model", "The converter would take this for the tokenizer.")
    assert (
        "SentencePiece" in cli("export", folder, "--format", "gguf", "--converter", converter, "--out", "q", code=2).err
    )
    (folder / "tokenizer.model").unlink()
    done = cli("export", folder, "--format", "gguf", "--converter", converter.parent, "--out", "q.gguf", "--json")
    assert (done.json["pre"], "NFC" in done.err, "Ollama" in done.err) == ("qwen35", True, True)
    assert llama.tokenize("q.gguf", " आहे") == load(folder).encode(" आहे") == [load(folder).encode(" आहे")[0]]


def test_a_sentencepiece_base_that_was_extended_converts_and_verifies(cli, converter, data):
    options = {"base": data / "tokenizers/mistral03.model", "new_tokens": 200}
    folder = hubtok.build(recipe("bpe", MARATHI, options=options)).folder
    tiny_model(len(load(folder))).save_pretrained(folder)
    assert "Verified" in cli("export", folder, "--format", "gguf", "--converter", converter, "--out", "m.gguf").out
    assert llama.tokenize("m.gguf", MARATHI[0]) == load(folder).encode(MARATHI[0])


def test_a_model_whose_texts_end_with_the_eos_generates(cli, converter):
    folder = hubtok.build(recipe("bpe", MARATHI, options={"vocab_size": 400, "add_eos": True})).folder
    tiny_model(400).save_pretrained(folder)
    cli("export", folder, "--format", "gguf", "--converter", converter, "--out", "m.gguf")
    assert gguf.GGUFReader("m.gguf").fields["tokenizer.ggml.add_eos_token"].contents() is False


@pytest.mark.parametrize("options", [{"pattern": "unicode"}, {"segmentation": "unigram"}])
def test_what_llama_cpp_cannot_reproduce_is_not_converted(cli, converter, options):
    folder = hubtok.build(recipe("bpe", MARATHI, options={"vocab_size": 400} | options)).folder
    tiny_model(400).save_pretrained(folder)
    done = cli("export", folder, "--format", "gguf", "--converter", converter, "--out", "out/m.gguf", code=2)
    assert ("would give other ids" in done.err, Path("out").exists()) == (True, False)


def test_a_converter_that_fails_leaves_nothing(cli, converter):
    folder = hubtok.build(recipe("bpe", MARATHI, options={"vocab_size": 400})).folder
    write(folder / "config.json", '{"model_type": "llama", "architectures": ["NoSuchModel"]}')
    done = cli("export", folder, "--format", "gguf", "--converter", converter, "--out", "out/m.gguf", code=1)
    assert ("NoSuchModel" in done.err, os.listdir("out")) == (True, [])


def test_the_manuals_commands_run(cli, converter):
    folder = hubtok.build(recipe("bpe", MARATHI, options={"vocab_size": 500})).folder
    tiny_model(500).save_pretrained("my-model")
    load(folder).save_pretrained("my-model")
    Path("llama.cpp").symlink_to(converter.parent)
    export, verify = [command for page in PAGES for command in commands(page) if needs_llama_cpp(command)]
    assert "Verified" in cli(*export).out
    assert "no errors" in cli(*verify).out
