"""`hubtok verify`, with each fault planted in a copy of a real tokenizer."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import GPT2, MARATHI, bpe, built, files_of, load, with_keys, write
from safetensors.numpy import save
from tokenizers import Tokenizer
from transformers import PreTrainedTokenizerFast

import hubtok
from hubtok.artifact.store import Store
from hubtok.errors import VerificationError
from hubtok.hub.snapshot import FileEntry
from hubtok.stages.verify import check_written
from hubtok.tokenizer.consumer import Consumer

BERT = "google-bert/bert-base-cased"
T5 = "google-t5/t5-small"
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CTC = "facebook/wav2vec2-base-960h"
WHISPER = "openai/whisper-tiny"
INDEX = "model.safetensors.index.json"
SHARD = "model-00001-of-00002.safetensors"
CONFIG = "tokenizer_config.json"
BIAS = np.zeros(768, np.float16)
PLAIN = {"tokenizer_class": "PreTrainedTokenizerFast"}


@pytest.fixture
def copy(model):
    """Copies a model's small files to `m`. SmolLM2 gets the class under which its files agree."""

    def copy(repo, to="m"):
        shutil.copytree(model(repo), to, ignore=shutil.ignore_patterns("*.safetensors"))
        if repo == SMOL:
            keys(CONFIG, **PLAIN)()
        return Path(to)

    return copy


def keys(name, **values):
    path = Path("m", name)
    return lambda: write(path, with_keys(path.read_bytes() if path.exists() else b"{}", **values))


def in_json(name, change):
    def plant():
        data = json.loads(Path("m", name).read_bytes())
        change(data)
        write(Path("m", name), json.dumps(data))

    return plant


def in_text(name, old, new):
    return lambda: write(Path("m", name), Path("m", name).read_bytes().replace(old.encode(), new.encode(), 1))


def without(*names):
    return lambda: [Path("m", name).unlink() for name in names]


def weights(rows, name="model.safetensors"):
    return lambda: write(Path("m", name), save({"transformer.wte.weight": np.ones((rows, 1), np.float16), "b": BIAS}))


def half(name):
    def plant():
        data = Path("m", name).read_bytes()
        write(Path("m", name), data[: data.rfind(b"\n", 0, len(data) // 2) + 1 or len(data) // 2])

    return plant


def index(**places):
    return keys(INDEX, metadata={}, weight_map=places)


def swap(vocab, one, other):
    vocab[one], vocab[other] = vocab[other], vocab[one]


def swap_pieces():
    from sentencepiece import sentencepiece_model_pb2 as schema

    proto = schema.ModelProto.FromString(Path("m/spiece.model").read_bytes())
    proto.pieces[9000].piece, proto.pieces[9001].piece = proto.pieces[9001].piece, proto.pieces[9000].piece
    write("m/spiece.model", proto.SerializeToString())


def template(text):
    return lambda: write("m/chat_template.jinja", text)


def special_word(data):
    data["added_tokens"].append(data["added_tokens"][0] | {"id": data["model"]["vocab"]["water"], "content": "water"})


def adds_bos(data):
    pieces = [{"SpecialToken": {"id": "<|im_start|>", "type_id": 0}}, {"Sequence": {"id": "A", "type_id": 0}}]
    listed = {"<|im_start|>": {"id": "<|im_start|>", "ids": [1], "tokens": ["<|im_start|>"]}}
    data["post_processor"] = {"type": "TemplateProcessing", "single": pieces, "pair": pieces, "special_tokens": listed}


TURNS = "{%% for m in messages %%}%s{{ m.content }}%s{%% endfor %%}"
LOOP = "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}"
# The model, how it is spoiled, the check that must find that, and a part of its message.
FAULTS = {
    "ignored step": (SMOL, [keys(CONFIG, tokenizer_class="GPT2Tokenizer")], "ids", "drops the Digits step"),
    "model type": (SMOL, [keys("config.json", model_type="qwen2")], "ids", "The model_type in config.json"),
    "vocab.json": (GPT2, [in_json("vocab.json", lambda v: swap(v, "Ġviolin", "Ġpiano"))], "ids", "vocab.json with"),
    "merges.txt": (GPT2, [in_text("merges.txt", "\nĠviol in\n", "\n")], "ids", "merges.txt"),
    "vocab.txt": (BERT, [in_text("vocab.txt", "\nviolin\n", "\nviolinn\n")], "ids", "vocab.txt"),
    ".model": (T5, [swap_pieces], "ids", "spiece.model"),
    "case": (BERT, [keys(CONFIG, do_lower_case=True)], "ids", '"do_lower_case": false'),
    "case alone": (BERT, [without(CONFIG, "tokenizer.json")], "vocabulary", '"do_lower_case": false'),
    "delimiter": (
        CTC,
        [in_text("vocab.json", '"|"', '"_"'), keys(CONFIG, word_delimiter_token="_")],
        "ids",
        '"word_delimiter_token": {"__type": "AddedToken"',
    ),
    "stated id": (GPT2, [keys("added_tokens.json", **{"<|endoftext|>": 7})], "configs", "added_tokens.json gives"),
    "two roles": (CTC, [keys("special_tokens_map.json", bos_token="</s>")], "configs", "special_tokens_map"),
    "ignored bos": (GPT2, [keys(CONFIG, add_bos_token=True)], "configs", "add_bos_token"),
    "decoder": (SMOL, [keys("tokenizer.json", decoder=None)], "decoding", "decode as other text"),
    "no load": (SMOL, [keys(CONFIG, padding_side="middle")], "load", "middle"),
    "new pad": (GPT2, [keys(CONFIG, pad_token="[PAD]")], "rows", "resize_token_embeddings(50258)"),
    "few rows": (GPT2, [weights(50000), keys("config.json", vocab_size=50000)], "rows", "model.safetensors gives"),
    "stale size": (GPT2, [weights(50300)], "rows", "does not load"),
    "eos": (GPT2, [keys("generation_config.json", eos_token_id=2)], "special-ids", "generation_config.json"),
    "pad": (T5, [keys("config.json", pad_token_id=2000)], "special-ids", 'set "pad_token_id": 0'),
    "start": (T5, [keys("generation_config.json", decoder_start_token_id=1)], "special-ids", "in the two configs"),
    "forced": (GPT2, [keys("generation_config.json", forced_eos_token_id=5)], "special-ids", "no special token"),
    "task": (WHISPER, [keys("generation_config.json", task_to_id={"translate": 50359})], "special-ids", "50358"),
    "one id": (CTC, [in_json("vocab.json", lambda vocab: vocab.update(Q=vocab["Z"]))], "configs", "have one id"),
    "lost letter": (CTC, [in_json("vocab.json", lambda vocab: vocab.pop("Q"))], "configs", "No token has the id 30"),
    "no languages": (WHISPER, [without("generation_config.json")], "special-ids", "lang_to_id and task_to_id"),
    "no start": (
        T5,
        [in_json("generation_config.json", lambda config: config.pop("decoder_start_token_id"))],
        "special-ids",
        'set "decoder_start_token_id": 0',
    ),
    "bad config": (
        SMOL,
        [keys("config.json", model_type="homemade", layer_types=["mine"], num_hidden_layers=1)],
        "load",
        "The cause is in config.json",
    ),
    "half of merges.txt": (GPT2, [without("tokenizer.json"), half("merges.txt")], "vocabulary", "cut short"),
    "half of vocab.txt": (BERT, [without("tokenizer.json"), half("vocab.txt")], "rows", "vocabulary is lost"),
    "cut weights": (GPT2, [weights(50257), half("model.safetensors")], "weights", "its header says"),
    "no config": (GPT2, [weights(50257), without("config.json")], "weights", "no config.json"),
    "no index": (GPT2, [weights(50257, SHARD)], "weights", "no model.safetensors.index.json"),
    "no shard": (GPT2, [weights(50257, SHARD), index(b=SHARD, c="lost.safetensors")], "weights", "lost.safetensors"),
    "bare index": (GPT2, [weights(50257, SHARD), keys(INDEX, weight_map={"b": SHARD})], "weights", '"metadata"'),
    "ideographs": (BERT, [keys(CONFIG, tokenize_chinese_chars=False)], "ids", "BertTokenizer"),
    "other shard": (GPT2, [weights(50257, SHARD), index(c=SHARD)], "weights", "No shard holds c"),
    "other weights": (GPT2, [weights(50257), keys("config.json", n_embd=1200)], "weights", "width 1,200"),
    "no type": (SMOL, [in_json("config.json", lambda config: config.pop("model_type"))], "load", "in config.json"),
    "wrong class": (SMOL, [without("config.json"), keys(CONFIG, tokenizer_class="T5Tokenizer")], "load", "cannot load"),
    "grown": (GPT2, [keys("config.json", vocab_size=50304, hubtok_vocabulary={"size": 50300})], "rows", "grown"),
    "grown apart": (GPT2, [keys("config.json", hubtok_vocabulary={"size": 50257, "sha256": "0"})], "rows", "grown"),
    "another's": (GPT2, [keys("generation_config.json", bos_token_id=1, eos_token_id=2)], "special-ids", "not this"),
    "blank": (CTC, [keys("config.json", pad_token_id=1)], "special-ids", "pad_token_id"),
    "no stop": (SMOL, [keys("generation_config.json", eos_token_id=0)], "chat", '"eos_token_id": 2'),
    "text as stop": (SMOL, [template(TURNS % ("", "<|eot_id|>"))], "chat", "is not a token"),
    "bos twice": (SMOL, [template(TURNS % ("{{ bos_token * 2 }}", "<|im_end|>"))], "chat", "twice"),
    "syntax": (SMOL, [template("{% for %}")], "chat", "TemplateSyntaxError"),
}
# These harm nobody, and are notes.
HARMLESS = {
    "spare rows": (GPT2, [weights(50304), keys("config.json", vocab_size=50304)], "47 spare rows"),
    "pad is eos": (GPT2, [keys(CONFIG, pad_token="<|endoftext|>")], "both pad and eos"),
    "other eos": (SMOL, [keys("config.json", eos_token_id=0)], '"eos_token_id": 0'),
    "no model": (
        SMOL,
        [without("config.json", "generation_config.json"), template(TURNS % ("", "<repo_name>"))],
        "not the eos",
    ),
    "two bos": (SMOL, [in_json("tokenizer.json", adds_bos)], "the tokenizer adds too"),
    "base model": (
        SMOL,
        [keys(name, eos_token_id=0) for name in ("config.json", "generation_config.json")]
        + [keys(CONFIG, eos_token="<|endoftext|>")],
        "A chat model needs 2",
    ),
    "prompt": (
        SMOL,
        [template(TURNS % ("", "<|im_end|>") + "{{ '>' if add_generation_prompt }}")],
        "generation prompt",
    ),
    "two templates": (SMOL, [template(TURNS % ("", "<|im_end|>"))], "another chat template"),
    "tool markers": (SMOL, [template(TURNS % ("{{ '<|call|>' if m.tool_calls }}", "<|im_end|>"))], "text: <|call|>"),
    "no tools": (SMOL, [template(TURNS % ("{{ 1 / 0 if tools }}", "<|im_end|>"))], "conversation with a tool"),
    "unread file": (SMOL, [keys("special_tokens_map.json", bos_token="<repo_name>")], "special_tokens_map"),
    "unread damage": (SMOL, [half("special_tokens_map.json")], "special_tokens_map.json is damaged"),
    "untyped step": (BERT, [in_json("tokenizer.json", lambda data: data["post_processor"].pop("type"))], ""),
    "idle pad": (BERT, [keys("config.json", pad_token_id=2000)], '"pad_token_id": 2000'),
    "version 5": (SMOL, [keys(CONFIG, tokenizer_class="TokenizersBackend")], "transformers 4 cannot load"),
    "special words": (SMOL, [in_json("tokenizer.json", special_word)], "These words are special"),
    "untrained eos": (GPT2, [weights(50257)], "never trained"),
    "odd input": ("google/flan-t5-small", [], "for odd input"),
    "idle mask": ("facebook/bart-large-cnn", [], "none for <mask>"),
    "unreachable": ("FacebookAI/roberta-base", [], "No text makes 4 tokens"),
    "runtimes": (GPT2, [lambda: write("m/model.safetensors", "version 1 of git's pointer")], "llama.cpp, tiktoken can"),
}


@pytest.mark.parametrize("repo", [GPT2, BERT, T5, SMOL, CTC, WHISPER])
def test_a_sound_tokenizer_passes(copy, repo):
    result = hubtok.verify(copy(repo))
    assert (result.status, result.errors) == ("passed", [])
    assert {"load", "ids", "rows", "special-ids"} <= set(result.passed)


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_found(copy, fault):
    repo, plants, check, words = FAULTS[fault]
    folder = copy(repo)
    for plant in plants:
        plant()
    result = hubtok.verify(folder)
    found = [finding for finding in result.errors if finding.check == check and words in finding.message]
    assert found, result.findings
    ends = [*result.passed, *result.failed, *result.not_applicable, *(one.check for one in result.unchecked)]
    assert (check in result.failed, len(ends), len(set(ends))) == (True, 13, 13)
    if check == "ids":
        ours, theirs = found[0].example.ids.values()
        assert (ours != theirs, len(found[0].example.text) <= 10) == (True, True)


@pytest.mark.parametrize("case", HARMLESS)
def test_what_harms_nobody_is_a_note(copy, case):
    repo, plants, words = HARMLESS[case]
    folder = copy(repo)
    for plant in plants:
        plant()
    result = hubtok.verify(folder)
    assert result.status == "passed", result
    assert any(words in finding.message for finding in result.findings), result.findings


def test_the_report_proves_its_error_with_the_stock_libraries_ids(cli, model):
    folder = model(SMOL)
    (error, *notes) = cli("verify", folder, "--json", code=3).json["findings"]
    text = error["example"]["text"]
    assert error["example"]["ids"] == {
        "AutoTokenizer": load(folder)(text)["input_ids"],
        "tokenizer.json": Tokenizer.from_file(str(folder / "tokenizer.json")).encode(text).ids,
    }
    assert {note["severity"] for note in notes} == {"note"}
    lines = cli("verify", folder, code=3).out.splitlines()
    assert (lines[0][0], len(lines) < 12) == ("✗", True)


@pytest.mark.parametrize(
    ("repo", "names"),
    [(GPT2, ["tokenizer.json"]), (GPT2, ["vocab.json", "merges.txt"]), (BERT, ["vocab.txt"]), (T5, ["spiece.model"])],
)
def test_a_vocabularys_files_are_enough(model, repo, names):
    for name in names:
        write(f"m/{name.replace('spiece', 'mine')}", (model(repo) / name).read_bytes())
    write("text.txt", "The Ferry left late.\n")
    for target in ("m", f"m/{names[0].replace('spiece', 'mine')}"):
        result = hubtok.verify(target, text="text.txt")
        assert (result.status, "text" in result.passed) == ("passed", True), result


def test_lost_text_is_an_error_and_declared_normalising_is_not(cli, model):
    write("marathi.txt", "\n".join(MARATHI))
    (error,) = hubtok.verify(model(T5), text="marathi.txt").errors
    assert (error.check, len(error.example.text), 2 in error.example.ids["AutoTokenizer"]) == ("text", 1, True)
    assert "vowel signs" in cli("verify", model(GPT2), "--text", "marathi.txt").out

    write("french.txt", "Élève à l'école.\n" * 9)
    assert "normalizer drops" in cli("verify", model("google-bert/bert-base-uncased"), "--text", "french.txt").out
    folder = built(dataset="./french.txt", clean={"case": "upper", "punctuation": "strip"}).folder
    assert hubtok.verify(folder, text="french.txt").status == "passed"


def test_another_tokenizer_must_give_the_same_ids(model, copy):
    assert hubtok.verify(model(GPT2), against=model("distilbert/distilgpt2")).status == "passed"
    folder = copy(GPT2)
    keys(CONFIG, pad_token="<|endoftext|>")()
    assert "in its special tokens." in str(hubtok.verify(folder, against=model(GPT2)).findings)
    without("vocab.json", "merges.txt")()
    in_json("tokenizer.json", lambda data: swap(data["model"]["vocab"], "Ġviolin", "Ġpiano"))()
    (error,) = hubtok.verify(folder, against=model(GPT2)).errors
    assert (error.check, "ids of 2 tokens differ" in error.message) == ("against", True)


def test_remote_code_is_not_run_and_does_not_pass(cli, copy):
    folder = copy(GPT2)
    write("m/own.py", f"open({str(Path('ran').absolute())!r}, 'w')")
    keys(CONFIG, auto_map={"AutoTokenizer": ["own.Own", None]}, tokenizer_class="Own")()
    result = cli("verify", folder, "--json", code=1).json
    assert (result["status"], "load" in result["passed"], "ids" in result["passed"]) == ("incomplete", False, True)
    assert "own.Own" in result["unchecked"][0]["reason"]
    without("tokenizer.json")()
    assert "Nothing was checked" in cli("verify", folder, code=2).err
    assert not Path("ran").exists()


def test_a_gguf_does_not_pass_without_llama_cpp(cli, model, monkeypatch):
    folder = hubtok.build(bpe(runtimes="llama.cpp")).folder
    cli("export", folder, "--format", "gguf", "--out", "own.gguf")
    monkeypatch.setenv("PATH", os.getcwd())
    assert "no llama-tokenize on the PATH" in cli("verify", "own.gguf", "--against", folder, code=1).out
    assert "other tokens" in cli("verify", "own.gguf", "--against", model(GPT2), code=3).out
    whole = Path("own.gguf").read_bytes()
    for data in (b"", b"GGUF", whole[:30], whole[: len(whole) // 2], b"<html>" * 99):
        assert "Get it again" in cli("verify", write("bad.gguf", data), code=2).err


@pytest.mark.parametrize("lists_sizes", [True, False])
def test_of_weights_on_the_hub_only_the_header_is_asked_for(hub, copy, monkeypatch, lists_sizes):
    if not lists_sizes:  # as some mirrors do not
        monkeypatch.setattr("hubtok.hub.snapshot.FileEntry", lambda *_, **__: FileEntry(0, None))
    files = files_of(copy(GPT2))
    shard = save({"transformer.wte.weight": np.zeros((50000, 8), np.float16)})
    index = json.dumps(
        {"metadata": {}, "weight_map": {"transformer.wte.weight": "b.safetensors", "h.0": "a.safetensors"}}
    ).encode()
    hub.seed(
        "acme/m",
        files
        | {"a.safetensors": save({"h.0": BIAS})[:-1], "b.safetensors": shard, "model.safetensors.index.json": index},
    )
    errors = " ".join(error.message for error in hubtok.verify("acme/m").errors)
    assert ("50,000 rows" in errors, "a.safetensors has" in errors) == (True, True)
    asked = [request for request in hub.log if "safetensors" in request.path and "index" not in request.path]
    assert asked
    assert all(request.headers["Range"].startswith("bytes=0-") for request in asked)


@pytest.mark.parametrize(
    ("repo", "name"),
    [
        *((GPT2, name) for name in ("tokenizer.json", "vocab.json", "merges.txt", "config.json", "model.safetensors")),
        (T5, "spiece.model"),
    ],
)
def test_a_damaged_file_is_named(cli, copy, repo, name):
    folder = copy(repo)
    for data in (b"<html>Not found</html>", b'{"model": {"vocab": 3}}'[: 23 if "config" not in name else 9], b"\xff\0"):
        write(folder / name, data)
        assert name in cli("verify", folder, code=2).err


def test_a_template_that_loops_is_stopped_and_the_other_checks_go_on(copy):
    copy(SMOL)
    template(LOOP)()
    done = subprocess.run([sys.executable, "-m", "hubtok", "verify", "m", "--json"], capture_output=True, check=False)
    result = json.loads(done.stdout)
    assert "did not end in 5 seconds" in result["findings"][0]["message"]
    assert (done.returncode, result["failed"], "vocabulary" in result["passed"]) == (3, ["chat"], True)


def test_a_tokenizer_that_does_not_load_in_time_is_refused(copy):
    hurried = "import hubtok, hubtok.tokenizer.consumer as c; c._LOAD_DEADLINE = 0.01; hubtok.verify('m')"
    copy(GPT2)
    done = subprocess.run([sys.executable, "-c", hurried], capture_output=True, text=True, check=False)
    assert "UnreadableError: transformers did not answer about m" in done.stderr


# What each piece of advice that is no repair tells its reader to do.
ADVICE = {
    "ignored bos": ("take the key out", in_json(CONFIG, lambda config: config.pop("add_bos_token"))),
    "text as stop": ("Use the chat template that the model was trained with", without("chat_template.jinja")),
    "new pad": ("and save the embeddings", lambda: (weights(50258)(), keys("config.json", vocab_size=50258)())),
    "cut weights": ("Get it again", weights(50257)),
    "decoder": ("Restore the files", lambda: shutil.copy("saved/tokenizer.json", "m")),
}


@pytest.mark.parametrize("fault", ADVICE)
def test_advice_that_is_carried_out_leaves_no_error(copy, fault):
    (repo, plants, *_), (advice, follow) = FAULTS[fault], ADVICE[fault]
    shutil.copytree(copy(repo), "saved")
    for plant in plants:
        plant()
    assert advice in hubtok.verify("m").errors[0].message
    follow()
    assert hubtok.verify("m").status == "passed"


def test_the_plain_class_gives_the_files_ids_whatever_the_model_type(copy):
    copy(SMOL)
    keys("config.json", model_type="qwen2")()
    (error,) = (error for error in hubtok.verify("m").errors if "Load with PreTrainedTokenizerFast" in error.message)
    ids = PreTrainedTokenizerFast.from_pretrained("m")(error.example.text).input_ids
    assert ids == error.example.ids["tokenizer.json"]


def test_a_pointer_of_git_lfs_is_named(cli, copy):
    write(copy(GPT2) / "tokenizer.json", "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n")
    assert "Git LFS" in cli("verify", "m", code=2).err


def test_a_large_document_is_tried_as_passages(model, monkeypatch):
    longest = []
    monkeypatch.setattr("hubtok.tokenizer.checks.text.shortest", lambda row, _: longest.append(len(row)) or row[:1])
    write("one.jsonl", json.dumps({"text": "the ferry left " * 20000 + "ॐ"}))
    assert hubtok.verify(model(T5), text="one.jsonl").status == "passed"
    assert 0 < longest[0] <= 2000


ADDED = {"a": ["Zürich"], "b": ["Zürich", "<ok>"], "c": ["Zürich", "Köln"]}


def test_a_base_excuses_only_its_own_error(copy):
    def with_added(folder, *tokens):
        tokenizer = load(folder)
        tokenizer.add_tokens(list(tokens))
        tokenizer.save_pretrained("-".join(tokens))
        return Store.open("-".join(tokens))

    base, same, worse = (with_added(copy(SMOL, name), *more) for name, more in ADDED.items())
    with Consumer() as consumer:
        check_written(same, base, consumer)
        with pytest.raises(VerificationError, match="Köln"):
            check_written(worse, base, consumer)


def test_a_build_makes_the_same_checks(cli, spoil):
    spoil(CONFIG, lambda data: with_keys(data, add_eos_token=True))
    assert '"add_eos_token": true' in cli("build", bpe(), code=3).err
