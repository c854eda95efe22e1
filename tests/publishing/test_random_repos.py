"""Publish into repos made at random. Either nothing is sent, or nothing that the repo had is lost.

What a repo does is seen through transformers in this process, and through none of hubtok's comparison.
"""

import json
import random
import tempfile
from collections import Counter
from pathlib import Path

import pytest
from helpers import MARATHI, bpe, files_of, load, recipe, with_keys, write
from ruamel.yaml import YAML
from tokenizers import Tokenizer, models, pre_tokenizers, processors

import hubtok
from hubtok.artifact.folder import read_artifact
from hubtok.artifact.store import Store
from hubtok.publishing.plan import plan_commit
from hubtok.tokenizer.consumer import Consumer

REPO = "tester/tok"
TEXTS = ["a b m", "A <pad> b <|endoftext|> <extra>", MARATHI[0], " m  z ."]
OWN_FILES = {"README.md", "hubtok.json", "hubtok-chart.svg", "vocab.json", "tokenizer.json"}
CONFIGS = ("tokenizer_config.json", "preprocessor_config.json")
MODEL_FILES = {
    "model.safetensors": b"\0",
    "config.json": b'{"model_type": "llama"}',
    "alphabet.json": b'{"labels": []}',
    "onnx/model.onnx": b"\0",
    "spm_char.model": b"\0",
}
STRAY_FILES = {"notes.txt": b"n", "img/a.png": b"p", "train.py": b"t", "chat_template.jinja": b"{{ x }}"}
SETTINGS = {
    "model_max_length": 512,
    "padding_side": "left",
    "split_special_tokens": True,
    "own_key": [1],
    "additional_special_tokens": ["<extra>"],
    "mask_token": "<mask>",
    "clean_up_tokenization_spaces": True,
    "do_lower_case": True,
    "add_prefix_space": True,
    "processor_class": "Wav2Vec2ProcessorWithLM",
    "pad_token": "a",
}


def build_all():
    """Folders that give the same ids as one another, grow, or differ."""
    recipes = {
        "ctc": lambda: recipe(rows=["a b m"]),
        "ctc-same": lambda: recipe(rows=["m b a", "a"]),
        "ctc-grown": lambda: recipe(rows=["a b m z"]),
        "ctc-other": lambda: recipe(rows=["b m"]),
        "bpe": lambda: bpe(vocab_size=300),
        "bpe-same": lambda: bpe(MARATHI * 2, vocab_size=300),
        "bpe-other": lambda: bpe(vocab_size=290),
    }
    return {name: hubtok.build(make(), name).folder for name, make in recipes.items()}


def foreign_tokenizer(chance):
    words = Tokenizer(models.WordLevel({"?": 0, "a": 1, "b": 2}, "?"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    return chance.choice(
        [
            {},
            {"tokenizer_config.json": b'{"tokenizer_class": "ByT5Tokenizer"}'},
            {"tokenizer_config.json": b'{"tokenizer_class": "BertTokenizer"}', "vocab.txt": b"[UNK]\na\nb\n"},
            {"tokenizer.json": words.to_str().encode(), "tokenizer_config.json": b"{}"},
            {"tiktoken.model": b"IQ== 0\n"},
        ]
    )


def add_language(files):
    vocab = json.loads(files["vocab.json"])
    files["vocab.json"] = json.dumps({"eng": vocab, "deu": vocab | {"ä": len(vocab)}}).encode()
    files["tokenizer_config.json"] = with_keys(files["tokenizer_config.json"], target_lang="eng")


def add_pair_template(files):
    tokenizer = Tokenizer.from_str(files["tokenizer.json"].decode())
    tokenizer.post_processor = processors.TemplateProcessing("$A", "$A ! $B:1", [("!", 33)])
    files["tokenizer.json"] = tokenizer.to_str().encode()


def random_repo(chance, folders, family):
    """A repo's files, and the settings in them that are a person's."""
    source = chance.choice([family, family, family, f"{family}-other", chance.choice(list(folders)), None])
    files = files_of(folders[source]) if source else foreign_tokenizer(chance)
    if chance.random() < 0.3:
        files = {name: data for name, data in files.items() if "hubtok" not in name and name != "README.md"}
    settings = {}
    for name in CONFIGS:
        if name in files and chance.random() < 0.6:
            choices = SETTINGS if name == "tokenizer_config.json" else {"own_key": 1, "do_normalize": False}
            settings[name] = dict(chance.sample(sorted(choices.items()), chance.choice([1, 1, 2])))
            files[name] = with_keys(files[name], **settings[name])
    if "vocab.json" in files and chance.random() < 0.15:
        add_language(files)
    if "tokenizer.json" in files and chance.random() < 0.25:
        add_pair_template(files)
    if chance.random() < 0.15:
        files["special_tokens_map.json"] = chance.choice([b"{}", b'{"pad_token": "[PAD]"}', b'{"mask_token": "a"}'])
    if chance.random() < 0.5:
        readme = files.get("README.md", b"---\nlibrary_name: nemo\n---\n")
        files["README.md"] = readme.replace(b"---\n", b"---\npipeline_tag: mine\n", 1) + b"\nMy words.\n"
    files |= chance.sample(sorted(STRAY_FILES.items()), chance.choice([0, 0, 1, 2]))
    files |= chance.sample(sorted(MODEL_FILES.items()), chance.choice([0, 0, 1]))
    return files, settings


def behaviour(files):
    """By language: the vocabulary, and what texts and pairs are encoded to. None if there is no tokenizer."""
    if files.keys().isdisjoint({"tokenizer_config.json", "tokenizer.json", "vocab.json"}):
        return None
    folder = Path(tempfile.mkdtemp(dir="."))
    for name, data in files.items():
        write(folder / name, data)
    tokenizer = load(folder)
    found = {}
    for language in tokenizer.vocab if getattr(tokenizer, "target_lang", None) else [None]:
        if language:
            tokenizer.set_target_lang(language)
        ids = tokenizer(TEXTS).input_ids
        pairs = tokenizer(TEXTS, TEXTS[::-1], return_token_type_ids=True)
        found[language] = (tokenizer.get_vocab(), ids, dict(pairs), tokenizer.batch_decode(ids), tokenizer.pad_token_id)
    return found


def check_nothing_is_lost(before, settings, after):
    """Returns what became of the tokenizer: "new", "same" or "grown"."""
    old = behaviour(before)
    new = behaviour(after)
    has_model = not before.keys().isdisjoint({*MODEL_FILES, "tiktoken.model"})
    kept = before.keys() - OWN_FILES - set(CONFIGS)
    if old is None:
        assert not has_model
        outcome = "new"
    elif old == new:
        outcome = "same"
    else:
        assert "vocab.json" in after
        assert not has_model
        assert old.keys() == new.keys() == {None}
        old_vocab, new_vocab = old[None][0], new[None][0]
        assert old_vocab.items() < new_vocab.items()
        assert min(new_vocab[token] for token in new_vocab.keys() - old_vocab.keys()) == len(old_vocab)
        kept.discard("special_tokens_map.json")
        outcome = "grown"
    assert {name: after.get(name) for name in kept} == {name: before[name] for name in kept}
    for name, theirs in settings.items():
        assert theirs.items() <= json.loads(after[name]).items()
    if b"My words." in before.get("README.md", b""):
        assert b"My words." in after["README.md"]
        old_front, new_front = (YAML(typ="safe").load(side["README.md"].split(b"---")[1]) for side in (before, after))
        assert all(new_front[key] == old_front[key] for key in ("pipeline_tag", "library_name"))
    return outcome


def random_cases(seeds):
    folders = build_all()
    for seed in seeds:
        chance = random.Random(seed)
        family = chance.choice(["ctc", "bpe"])
        files, settings = random_repo(chance, folders, family)
        yield seed, files, settings, folders[chance.choice([name for name in folders if name.startswith(family)])]


def test_no_plan_without_a_break_loses_anything():
    outcomes = Counter()
    with Consumer() as consumer:
        for seed, files, settings, folder in random_cases(range(400)):
            repo = Store.of(REPO, files)
            try:
                plan = plan_commit(repo, read_artifact(folder), consumer)
            except hubtok.RefusedError:
                continue
            if plan.breaks:
                outcomes["break"] += 1
                continue
            after = repo.edited(plan.edits)
            print("seed", seed)
            outcomes[check_nothing_is_lost(files, settings, after.subset(after.names))] += 1
            assert not plan_commit(after, read_artifact(folder), consumer).edits
    assert min(outcomes[outcome] for outcome in ("break", "new", "same", "grown")) >= 3, outcomes


@pytest.mark.parametrize("allowed", [False, True])
def test_a_publish_is_refused_with_the_repo_unchanged_or_loses_nothing(hub, allowed):
    """If the change is allowed, the repo must then give the ids that were built."""
    outcomes = Counter()
    for seed, files, settings, folder in random_cases(range(1000, 1040)):
        print("seed", seed)
        hub.reset()
        head = hub.seed(REPO, files)
        try:
            hubtok.publish(folder, allow_id_change=allowed)
        except hubtok.RefusedError:
            assert hub.history(REPO)[0].sha == head
            outcomes["refused"] += 1
            continue
        outcomes["published"] += 1
        if allowed:
            assert behaviour(files_of(folder))[None][0].items() <= behaviour(hub.files(REPO))[None][0].items()
        else:
            check_nothing_is_lost(files, settings, hub.files(REPO))
    assert outcomes["published"] >= (35 if allowed else 5), outcomes
    assert allowed or outcomes["refused"] >= 5
