"""`hubtok verify --fix`, on small folders that the stock libraries write, and the advice for what it cannot repair."""

import errno
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import transformers
from helpers import files_of, load, with_keys, write
from safetensors.numpy import save
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

import hubtok
from hubtok.artifact.in_place import change_in_place
from hubtok.errors import OutsideError

TEXT = ["The zookeeper quietly unbuttoned his waistcoat.", "A user asked the assistant what day it was, and left."]
CHATML = "{% for m in messages %}{{ '<|im_start|>' + m.role + '\n' + m.content + '<|im_end|>\n' }}{% endfor %}"
CHAT = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello."}]
ROLES = {"bos_token": "<s>", "eos_token": "</s>", "unk_token": "<unk>"}
LETTERS = list("abcdefghijklmnopqrstuvwxyz")


def keys(name, **values):
    path = Path("m", name)
    write(path, with_keys(path.read_bytes() if path.exists() else b"{}", **values))


def fast(backend):
    return transformers.PreTrainedTokenizerFast(tokenizer_object=backend, **ROLES)


def saved(tokenizer, **config):
    tokenizer.save_pretrained("m")
    llama = {"model_type": "llama", "architectures": ["LlamaForCausalLM"], "vocab_size": len(tokenizer)}
    keys("config.json", **llama | {"eos_token_id": tokenizer.eos_token_id} | config)


def byte_level():
    backend = Tokenizer(models.BPE())
    backend.pre_tokenizer, backend.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    specials, alphabet = ["<unk>", "<s>", "</s>"], pre_tokenizers.ByteLevel.alphabet()
    backend.train_from_iterator(TEXT, trainers.BpeTrainer(special_tokens=specials, initial_alphabet=alphabet))
    return backend


def llama_2():
    """A tokenizer.json as Llama 2 and Mistral ship it."""
    backend = Tokenizer(models.BPE())
    backend.pre_tokenizer = pre_tokenizers.Metaspace()
    specials = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
    backend.train_from_iterator(TEXT, trainers.BpeTrainer(special_tokens=specials))
    data = json.loads(backend.to_str())
    data |= {"added_tokens": data["added_tokens"][:3], "pre_tokenizer": None}
    data["model"] |= {"byte_fallback": True, "unk_token": "<unk>", "fuse_unk": True}
    backend = Tokenizer.from_str(json.dumps(data))
    backend.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1, 0)]
    backend.decoder = decoders.Sequence(steps)
    return backend


def with_bos(backend, number=1):
    backend.post_processor = processors.TemplateProcessing(single="<s> $A", special_tokens=[("<s>", number)])
    return backend


def ctc(tokens):
    write("m/vocab.json", json.dumps({token: number for number, token in enumerate(tokens)}))
    roles = {"unk_token": "[UNK]", "pad_token": "[PAD]", "bos_token": None, "eos_token": None}
    write("m/tokenizer_config.json", json.dumps({"tokenizer_class": "Wav2Vec2CTCTokenizer", **roles}))


def stale_bos():
    saved(fast(with_bos(byte_level(), 128000)))
    return lambda tokenizer: tokenizer("a").input_ids[0] == 1


def added_accents():
    tokenizer = fast(byte_level())
    tokenizer.add_tokens(["Zürich", "đi"])
    saved(tokenizer)
    return lambda tokenizer: tokenizer.decode(tokenizer("Tôi đi Zürich").input_ids) == "Tôi đi Zürich"


def marker_splits():
    tokenizer = fast(llama_2())
    tokenizer.add_tokens(["<|im_start|>"])
    tokenizer.add_special_tokens({"eos_token": "<|im_end|>"})
    tokenizer.chat_template = CHATML
    saved(tokenizer)
    return lambda tokenizer: tokenizer.apply_chat_template(CHAT)["input_ids"].count(len(tokenizer) - 2) == 2


def bert_no_cls():
    backend = Tokenizer(models.WordPiece(unk_token="[UNK]"))
    backend.normalizer, backend.decoder = normalizers.BertNormalizer(), decoders.WordPiece()
    backend.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    specials = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    backend.train_from_iterator(TEXT, trainers.WordPieceTrainer(special_tokens=specials))
    write("m/tokenizer.json", backend.to_str())
    keys("tokenizer_config.json", tokenizer_class="BertTokenizer")
    return lambda tokenizer: (
        tokenizer("a").input_ids[::2] == Tokenizer.from_file("m/tokenizer.json").encode("a").ids[::2] == [2, 3]
    )


def dropout():
    backend = byte_level()
    backend.model.dropout = 0.3
    saved(fast(backend))
    return lambda tokenizer: len({tuple(tokenizer(TEXT[0]).input_ids) for _ in range(20)}) == 1


def ctc_space():
    ctc([" ", *LETTERS, "[UNK]", "[PAD]"])
    keys("config.json", model_type="wav2vec2", architectures=["Wav2Vec2ForCTC"], vocab_size=29, pad_token_id=28)
    return lambda tokenizer: tokenizer("a b").input_ids == [1, 0, 2]


def two_files():
    saved(fast(with_bos(byte_level(), 9)), eos_token_id=40)
    return lambda tokenizer: (
        (tokenizer("a").input_ids[0], json.loads(files_of("m")["config.json"])["eos_token_id"]) == (1, 2)
    )


@pytest.mark.parametrize("fault", [stale_bos, added_accents, marker_splits, bert_no_cls, dropout, ctc_space, two_files])
def test_a_repair_leaves_the_folder_working(cli, fault):
    works = fault()
    before = files_of("m")
    assert not works(load("m"))
    shown = cli("verify", "m", "--diff", "--json", code=3).json
    assert all(str(error["repair"][0]["path"][-1]) in error["message"] for error in shown["findings"][:1])
    assert files_of("m") == before
    assert shown["diff"] in cli("verify", "m", "--fix").out
    assert works(load("m"))
    assert sorted(os.listdir("m")) == sorted(before)


def test_a_second_fix_changes_nothing_and_the_hub_needs_out(cli, hub):
    stale_bos()
    hub.seed("acme/m", files_of("m"))
    assert "--out" in cli("verify", "acme/m", "--fix", code=2).err
    assert hubtok.verify("acme/m", out="changed").status == "passed"
    assert hubtok.verify("m", fix=True).fixed == os.listdir("changed") == ["tokenizer.json"]
    once = files_of("m")
    assert (hubtok.verify("m", fix=True).fixed, files_of("m")) == ([], once)
    assert once["tokenizer.json"] == files_of("changed")["tokenizer.json"]


def test_nothing_is_repaired_by_a_file_that_may_be_another_models():
    saved(fast(byte_level()), eos_token_id=40, vocab_size=32000)
    before = files_of("m")
    result = hubtok.verify("m", fix=True)
    assert (result.failed, [error.repair for error in result.errors]) == (["rows", "special-ids"], [(), ()])
    assert files_of("m") == before


def test_a_generation_config_that_names_no_id_is_not_filled_in():
    saved(fast(byte_level()))
    keys("generation_config.json", tokenizer_class="GPT2Tokenizer")
    assert [(error.check, error.repair) for error in hubtok.verify("m").errors] == [("special-ids", ())]


def test_resizing_as_advised_mends_an_adapter_and_a_model():
    tokenizer = fast(byte_level())
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    model = transformers.LlamaForCausalLM(transformers.LlamaConfig(vocab_size=len(tokenizer), **sizes))
    model.save_pretrained("base")
    tokenizer.add_tokens(["<e1>"], special_tokens=True)
    tokenizer.save_pretrained("m")
    keys("adapter_config.json", peft_type="LORA", base_model_name_or_path="base")
    write("m/adapter_model.safetensors", save({"q_proj.lora_A.weight": np.ones((2, 8), np.float32)}))
    (error,) = hubtok.verify("m").errors
    assert f"resize_token_embeddings({len(tokenizer)})" in error.message
    model.resize_token_embeddings(len(tokenizer))
    rows = model.lm_head.weight.detach().numpy()
    write("m/adapter_model.safetensors", save({"base_model.model.lm_head.weight": rows}))
    assert hubtok.verify("m").status == "passed"
    shutil.rmtree("base")
    write("m/adapter_model.safetensors", save({}))
    assert [one.check for one in hubtok.verify("m").unchecked] == ["rows"]


def test_a_ctc_vocabulary_needs_its_unknown_token():
    ctc(["|", *LETTERS])
    assert "Add the unknown token" in hubtok.verify("m").errors[0].message
    ctc(["|", *LETTERS, "[UNK]", "[PAD]"])
    assert hubtok.verify("m").status == "passed"


def mistral():
    tokenizer = fast(with_bos(llama_2()))
    turns = "{{ '[INST] ' + m.content + ' [/INST]' if m.role == 'user' else m.content + eos_token }}"
    tokenizer.chat_template = "{{ bos_token }}{% for m in messages %}" + turns + "{% endfor %}"
    saved(tokenizer)
    keys("tokenizer_config.json", tokenizer_class="LlamaTokenizer", add_bos_token=True, legacy=False)


def llama_3():
    tokenizer = fast(with_bos(byte_level()))
    tokenizer.add_tokens(["<|im_start|>", "<|im_end|>"], special_tokens=True)
    tokenizer.chat_template = "{{ bos_token }}" + CHATML
    saved(tokenizer)
    keys("generation_config.json", eos_token_id=[2, len(tokenizer) - 1])


def gemma():
    """Its class is its own, its template takes no system message, and the second of two stop ids ends a turn."""
    markers = ["<start_of_turn>", "<end_of_turn>"]
    tokens = ["<pad>", "<eos>", "<bos>", "<unk>", "<mask>", *markers, *(f"<0x{byte:02X}>" for byte in range(256)), "▁"]
    vocab = {token: number for number, token in enumerate([*tokens, *LETTERS])}
    tokenizer = transformers.GemmaTokenizer(vocab=vocab, merges=[], extra_special_tokens=markers, add_bos_token=True)
    tokenizer.chat_template = (
        "{{ bos_token }}{% for m in messages %}{{ raise_exception('No system') if m.role == 'system' }}"
        "<start_of_turn>{{ 'model' if m.role == 'assistant' else m.role }}\n{{ m.content | trim }}<end_of_turn>\n"
        "{% endfor %}{{ '<start_of_turn>model\n' if add_generation_prompt }}"
    )
    saved(tokenizer, model_type="gemma2", architectures=["Gemma2ForCausalLM"], vocab_size=len(tokenizer) + 64)
    keys("generation_config.json", bos_token_id=2, eos_token_id=[1, 6], pad_token_id=0)


def vits():
    write("vocab.json", json.dumps({token: number for number, token in enumerate([*LETTERS, " "])}))
    transformers.VitsTokenizer("vocab.json", pad_token="a", phonemize=False).save_pretrained("m")
    keys("config.json", model_type="vits", architectures=["VitsModel"], vocab_size=27)


def nllb():
    vocab = {token: number for number, token in enumerate(["<s>", "<pad>", "</s>", "<unk>", "▁", *LETTERS])}
    transformers.NllbTokenizer(vocab=vocab, merges=[], src_lang="eng_Latn").save_pretrained("m")
    keys("tokenizer_config.json", src_lang="fra_Latn")


@pytest.mark.parametrize("layout", [mistral, llama_3, gemma, vits, nllb])
def test_a_makers_layout_is_no_error(layout):
    layout()
    result = hubtok.verify("m")
    assert (result.errors, result.status) == ([], "passed")


OLD, NEW = {"a.json": b"old a", "b.json": b"old b"}, {"a.json": b"new a", "b.json": b"new b", "c.json": b"new c"}
KILLED = f"""
import os, sys
from pathlib import Path
from hubtok.artifact.in_place import change_in_place

def killed_at_some_step(step):
    def count(event, _):
        nonlocal step
        step -= event == "open" or event.startswith("os.")
        if step == 0:
            os.kill(os.getpid(), 9)
    sys.addaudithook(count)

for step in range(1, 80):
    Path(str(step)).mkdir()
    for name, data in {OLD!r}.items():
        Path(str(step), name).write_bytes(data)
    if os.fork() == 0:
        killed_at_some_step(step)
        change_in_place(Path(str(step)), {NEW!r})
        os._exit(0)
    os.wait()
"""


def held(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir() if path.is_file()}


@pytest.mark.skipif(os.name == "nt", reason="It forks")
def test_a_kill_at_any_step_leaves_all_old_or_all_new():
    subprocess.run([sys.executable, "-c", KILLED], check=True)
    states = [held(str(step)) for step in range(1, 80)]
    assert states == [OLD] * states.count(OLD) + [NEW] * states.count(NEW)
    assert (states[0], states[-1]) == (OLD, NEW)
    for step, state in enumerate(states, 1):
        change_in_place(Path(str(step)), {})
        assert (held(str(step)), sorted(os.listdir(str(step)))) == (state, sorted(state))


def test_a_full_disk_leaves_the_folder_as_it_was(monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    for name, data in OLD.items():
        write(f"m/{name}", data)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OutsideError, match="No space left"):
        change_in_place(Path("m"), NEW)
    assert (held("m"), len(os.listdir("m"))) == (OLD, 2)
