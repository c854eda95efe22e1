"""GGUF files in the real llama.cpp: checking other people's, and making whole models with its own converter."""

import os
import subprocess
import sys

import gguf
import programs
import pytest
from helpers import GPT2, MARATHI, load, recipe, write
from llama import tiny_model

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
