"""`verify` on the real chat templates that come with llama.cpp's source."""

import re

import programs
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import PreTrainedTokenizerFast

from hubtok.artifact.store import Store
from hubtok.tokenizer.checks.run import check_files
from hubtok.tokenizer.checks.subject import open_files
from hubtok.tokenizer.consumer import Consumer

CHAT = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello."}] * 2
MARKER = re.compile(r"""<[^\s<>'"{}()]+>|\[/?[A-Z][A-Z_]+\]""")


def declaring_its_markers(template):
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    backend = Tokenizer(models.BPE({char: number for number, char in enumerate(alphabet)}, []))
    backend.pre_tokenizer, backend.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=backend, bos_token="<BOS>", eos_token="<EOS>")
    tokenizer.chat_template = template
    tokenizer.add_tokens(sorted(set(MARKER.findall(template + (rendered(tokenizer) or "")))), special_tokens=True)
    return tokenizer


def rendered(tokenizer):
    try:
        return tokenizer.apply_chat_template(CHAT, tokenize=False)
    except Exception:
        return None


def test_an_error_in_a_real_template_is_one_that_transformers_has_too():
    templates = sorted((programs.llama_cpp_source() / "models/templates").glob("*.jinja"))
    unconfirmed, passed = {}, 0
    with Consumer() as consumer:
        for file in templates:
            tokenizer = declaring_its_markers(file.read_text(encoding="utf-8"))
            tokenizer.save_pretrained(file.stem)
            result = check_files(open_files(Store.open(file.stem), consumer))
            passed += result.status == "passed"
            if result.errors and rendered(tokenizer) is not None:
                unconfirmed[file.name] = result.errors[0].message
    assert (unconfirmed, len(templates)) == ({}, 82)
    assert passed > 70
