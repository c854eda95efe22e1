"""`show`, `compare` and `export`."""

import base64
import json
import math
import re
from pathlib import Path

import pytest
import tiktoken
from helpers import ENGLISH, GPT2, MARATHI, bpe, built, files_of, load, recipe, write
from sentencepiece.sentencepiece_model_pb2 import ModelProto

import hubtok


def test_show_works_on_any_tokenizer(hub, cli, model):
    hub.seed(GPT2, files_of(model(GPT2)))
    shown = cli("show", GPT2, "Hello world\n", "--json").json
    assert (shown["ids"], shown["tokens"]) == ([15496, 995, 198], ["Hello", "␣world", "\\n"])
    assert cli("show", model("google-bert/bert-base-uncased"), "Hello", "--json").json["round_trips"] is False
    assert cli("show", built(rows=["ab"]).folder, "a z").out.split()[:3] == ["a[5]", "|[4]", "<unk>[3]"]
    assert "\x1b" not in cli("show", GPT2, "\x1b[31m[bold]x[/nothing]").out
    assert "no folder ./absent" in cli("show", "./absent", "a", code=2).err


def test_the_measurements_are_those_worked_out_by_hand(cli):
    # 256 is ab and 257 is bc; 258 is a + bc, which never forms, since ab comes first.
    table = write("pairs.json", '{"97,98": 256, "98,99": 257, "97,257": 258}')
    hubtok.build(recipe("bpe", options={"merges": table, "special_tokens": {}}))
    measured = cli("compare", "dist/tok", "--text", write("a.txt", "abc abé"), "--json").json["measurements"]
    shares = [2 / 6, *[1 / 6] * 4]  # ab c ␣ ab and the two bytes of é
    assert measured == pytest.approx(
        {
            "vocab_size": 259,
            "tokens": 6,
            "bytes_per_token": 8 / 6,
            "tokens_per_word": 3,
            "cuts_inside_letters_percent": 20,
            "vocabulary_use_percent": 500 / 259,
            "unreachable_tokens": 13 + 1,
            "renyi_efficiency": math.log(sum(share**2.5 for share in shares)) / -1.5 / math.log(259),
            "unknown_percent": 0,
            "round_trips": True,
        },
        abs=1e-4,
    )


def test_compare_gives_one_table_for_any_tokenizers(hub, cli, model):
    hub.seed("acme/text", {"test.txt": "\n".join(MARATHI)}, "dataset")
    tokenizers = [
        hubtok.build(bpe()).folder,
        model("FacebookAI/xlm-roberta-base"),
        built(rows=MARATHI, out="ctc").folder,
    ]
    lines = cli("compare", *tokenizers, "--text", "{path: acme/text, split: test}", "--json").out.splitlines()
    ours, theirs, ctc = (json.loads(line)["measurements"] for line in lines)
    assert (ours["round_trips"], theirs["round_trips"], theirs["vocab_size"]) == (True, False, 250_002)
    assert ctc["bytes_per_token"] < ours["bytes_per_token"] < theirs["bytes_per_token"]
    assert "Bytes per token" in cli("compare", "dist/tok", "--text", "recipe.jsonl").out


@pytest.mark.parametrize("repo", ["google-t5/t5-small", "google-bert/bert-base-uncased"])
def test_text_that_a_tokenizer_loses_gets_no_compression_figure(cli, model, repo):
    """T5 writes a Marathi word as <unk>, and BERT also strips its vowel signs. English they only normalise."""
    lossy = model(repo)
    texts = ["--text", write("mr.txt", "\n".join(MARATHI)), "--text", write("en.txt", "\n".join(ENGLISH))]
    lines = cli("compare", lossy, *texts, "--json").out.splitlines()
    marathi, english = (json.loads(line)["measurements"] for line in lines)
    assert (marathi["tokens_per_word"], marathi["bytes_per_token"]) == (None, None)
    assert marathi["lost_percent"] > 10
    assert english["tokens_per_word"] > 1 and "lost_percent" not in english
    assert "bytes per token" not in cli("show", lossy, MARATHI[0]).out

    card = (hubtok.build(bpe(keys={"card": {"baselines": [lossy]}})).folder / "README.md").read_text("utf-8")
    assert re.search(r"\| Tokens per word \| [\d.]+ \| n/a \|", card)
    assert "| Text lost |" in card


def test_compare_measures_each_text_as_it_would_alone(cli):
    hubtok.build(bpe())
    write("a.txt", "मराठी भाषा")
    write("b.txt", "some English")
    for flags in (["--json"], ["--quiet"]):
        first = cli("compare", "dist/tok", "--text", "a.txt", *flags).out
        second = cli("compare", "dist/tok", "--text", "b.txt", *flags).out
        assert first != second
        assert cli("compare", "dist/tok", "--text", "a.txt", "--text", "b.txt", *flags).out == first + second
    assert not cli("compare", "dist/tok", "--text", "a.txt", "--text", "./absent.txt", code=2).out


@pytest.mark.parametrize(
    "options", [{}, {"pattern": "unicode"}, {"pattern": r"\p{L}+"}, {"span": "phrase"}, {"span": "any"}, None], ids=str
)
def test_tiktoken_gives_the_same_ids(cli, model, options):
    folder = model(GPT2) if options is None else hubtok.build(bpe(**options)).folder
    facts = cli("export", folder, "--format", "tiktoken", "--out", "out/ranks", "--json").json
    ranks = {
        base64.b64decode(token): int(n)
        for token, n in map(str.split, Path("out/ranks").read_text("utf-8").splitlines())
    }
    encoding = tiktoken.Encoding(
        "t", pat_str=facts["pat_str"], mergeable_ranks=ranks, special_tokens=facts["special_tokens"]
    )
    text = " ".join(MARATHI) + "\n\n 12 😀<|endoftext|>"
    assert encoding.encode(text, allowed_special="all") == load(folder)(text).input_ids


@pytest.mark.parametrize("format", ["tiktoken", "pairs"])
def test_what_a_format_cannot_hold_is_refused(cli, format):
    for folder in (hubtok.build(bpe(segmentation="shortest")).folder, built(rows=["a"], out="ctc").folder):
        assert f"cannot be written as {format}" in cli("export", folder, "--format", format, "--out", "x", code=2).err
    assert not Path("x").exists()


@pytest.mark.parametrize("format", ["pairs", "tiktoken"])
def test_a_file_that_alone_gives_other_ids_is_written_only_on_request(cli, format):
    command = ["export", hubtok.build(bpe(keys={"clean": {"unicode": "NFC"}})).folder, "--format", format, "--out", "x"]
    assert "--inexact" in cli(*command, code=2).err
    assert not Path("x").exists()
    assert "other ids" in cli(*command, "--inexact", "--json").json["warnings"][0]


@pytest.mark.parametrize("format", ["gguf", "tiktoken", "tokens", "flashlight"])
def test_an_exported_file_holds_no_path(cli, format):
    folder = hubtok.build(bpe(runtimes="llama.cpp"), "acme-client").folder.resolve()
    cli("export", folder, "--format", format, "--out", "acme-file")
    assert b"acme" not in Path("acme-file").read_bytes()


def test_a_sentencepiece_model_is_exported_without_the_paths_of_its_training(cli):
    file = built("speech-bpe", ENGLISH, options={"vocab_size": 100}).folder / "tokenizer.model"
    original = file.read_bytes()
    trained = ModelProto.FromString(original)
    trained.trainer_spec.input.append("/home/me/acme/calls.txt")
    trained.trainer_spec.model_prefix = "acme/bpe"
    trained.normalizer_spec.normalization_rule_tsv = "acme/rules.tsv"
    write(file, trained.SerializeToString())
    cli("export", file.parent, "--format", "sentencepiece", "--out", "x")
    assert Path("x").read_bytes() == original
