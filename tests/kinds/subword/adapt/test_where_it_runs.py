"""An adapted tokenizer's build, card and exported model say where it runs."""

from pathlib import Path

import pytest
from bases import base
from helpers import MARATHI, load, recipe
from transformers import LlamaConfig, LlamaForCausalLM

import hubtok


@pytest.mark.parametrize(("layout", "lost"), [("llama3", "llama.cpp, Ollama."), ("qwen", "Ollama.")])
def test_what_widening_costs_is_said_with_both_figures(cli, layout, lost):
    folder, options = base(layout), {"new_tokens": 60}
    shape = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    LlamaForCausalLM(LlamaConfig(vocab_size=len(load(folder)), eos_token_id=401, **shape)).save_pretrained(folder)
    kept = hubtok.build(recipe("bpe", MARATHI, options=options | {"base": folder, "base_pattern": "keep"}), "kept")
    said = cli("build", recipe("bpe", MARATHI, options=options | {"base": folder})).out
    exported = cli("export", "dist/tok", "--format", "model", "--model", folder, "--out", "model").out
    widened = hubtok.build("recipe.yaml").measurements["tokens_per_word"]
    for text in (said, *(Path(one, "README.md").read_text("utf-8") for one in ("dist/tok", "model"))):
        wanted = [f"no error, in {lost}", "base_pattern: keep", f"{widened:.2f}"]
        assert all(part in " ".join(text.split()) for part in [*wanted, f"{kept.measurements['tokens_per_word']:.2f}"])
    assert lost in exported
    assert "transformers.js, llama.cpp, Ollama." in (kept.folder / "README.md").read_text("utf-8")
