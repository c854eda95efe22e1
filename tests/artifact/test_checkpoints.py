"""The cleaning rules travel with a tokenizer into a checkpoint. compat/run.py tries older versions of transformers."""

import json
from pathlib import Path

import pytest
from helpers import ROOT, add_settings, bpe, built, files_of, jsonl, load, recipe, with_keys, write

import hubtok

KEY = "hubtok_cleaning"
CONFIG = "tokenizer_config.json"
LOWER = {"case": "lower", "punctuation": "strip", "replace": {"x": "k", "k": "c"}}


def saved(folder, to="checkpoint"):
    load(folder).save_pretrained(to)
    return Path(to)


def config_of(files):
    return json.loads(files[CONFIG])


def test_a_processor_carries_each_languages_rules_through_two_saves_and_the_hub(hub):
    from transformers import AutoProcessor

    sources = [{"path": f"./{write(f'{code}.jsonl', jsonl(['Ix']))}", "language": code} for code in ("en", "tr")]
    AutoProcessor.from_pretrained(built(dataset=sources, clean=LOWER).folder).save_pretrained("first")
    second = saved("first")
    assert "hubtok.json" not in files_of(second)
    hub.seed("tester/model", files_of(second))
    for place in ("first", second, "tester/model"):
        assert hubtok.load_cleaner(place, language="en")("Ix!") == "ic"
        assert hubtok.load_cleaner(place, language="tr")("Ix!") == "ıc"


def test_an_extension_carries_its_own_rules_and_not_its_bases():
    base = saved(hubtok.build(bpe(keys={"clean": LOWER}, vocab_size=300)).folder)
    assert hubtok.load_cleaner(base)("Ix") == "ic"
    extension = built("bpe", ["hello hello"] * 9, options={"base": base, "new_tokens": 2}, out="other")
    assert hubtok.load_cleaner(saved(extension.folder, "extended"))("Ix") == "Ix"


def test_the_gate_and_diff_compare_the_rules_of_a_checkpoint(hub, cli):
    checkpoint = saved(built(rows=["ab"], clean={"case": "lower"}).folder)
    hub.seed("tester/tok", files_of(checkpoint))
    refusal = cli("run", recipe(rows=["ab"]), code=3).err
    assert "the cleaning rule case was lower, and is keep" in refusal
    assert KEY not in refusal
    assert cli("diff", checkpoint, "dist/tok", "--json", code=3).json["breaks"] == [
        "the cleaning rule case was lower, and is keep"
    ]
    assert hubtok.run(recipe(rows=["ab"], clean={"case": "lower"})).status == "published"


def test_the_rules_arrive_in_a_tagged_repo_of_an_earlier_release(hub):
    overrides = ["repo=tester/tok", "publish.tag=v1"]
    hubtok.publish(ROOT / "tests/stored/format-2/example-ctc", overrides=overrides)
    assert KEY not in config_of(hub.files("tester/tok"))
    result = hubtok.run(hubtok.load_recipe(ROOT / "recipes/examples/ctc.yaml", overrides))
    assert result.changes[CONFIG] == "change"
    assert KEY in config_of(hub.files("tester/tok"))


def test_rules_do_not_outlive_the_tokenizer_that_had_them(hub):
    without_key = ROOT / "tests/stored/format-2/example-ctc"
    rules = json.loads(files_of(without_key)["hubtok.json"])["cleaning"]
    hubtok.publish(without_key, overrides=["repo=tester/tok"])
    add_settings(hub, **{KEY: rules | {"unicode": "NFKC"}})
    with pytest.raises(hubtok.RefusedError, match="the cleaning rule unicode was NFKC"):
        hubtok.publish(without_key, overrides=["repo=tester/tok"])
    hubtok.publish(without_key, overrides=["repo=tester/tok"], allow_id_change=True)
    assert KEY not in config_of(hub.files("tester/tok"))


def test_a_deleted_config_of_an_earlier_release_is_put_back(hub):
    hubtok.publish(ROOT / "tests/stored/format-2/example-marathi", overrides=["repo=tester/tok"])
    hub.seed("tester/tok", {CONFIG: None})
    result = hubtok.run(hubtok.load_recipe(ROOT / "recipes/examples/marathi.yaml", ["repo=tester/tok"]))
    assert result.changes[CONFIG] == "add"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"case": "upper"}, "record different cleaning rules"),
        ({"case": "title"}, f"{KEY}.case in {CONFIG}"),
        ({"emoji": "spell"}, f"{KEY}.emoji in {CONFIG}"),
    ],
)
def test_rules_that_disagree_or_are_not_understood_are_refused(change, message):
    files = files_of(ROOT / "tests/stored/format-2/example-ctc")
    rules = json.loads(files["hubtok.json"])["cleaning"]
    write("folder/hubtok.json", files["hubtok.json"])
    write(f"folder/{CONFIG}", with_keys(files[CONFIG], **{KEY: rules | {"case": "lower", "turkish": True} | change}))
    with pytest.raises(hubtok.InputError, match=message):
        hubtok.load_cleaner("folder")
