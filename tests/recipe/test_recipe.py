import json

import jsonschema
import pytest
from helpers import ROOT, write
from ruamel.yaml import YAML

import hubtok
from hubtok.kinds import KINDS

START = "kind: ctc-char\ndataset: ./a.txt\nrepo: me/a\n"
BPE = START.replace("ctc-char", "bpe")
SHIPPED = sorted((ROOT / "recipes").rglob("*.yaml"))
BOMB = "a: &a [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"{b}: &{b} [{', '.join([f'*{a}'] * 9)}]\n" for a, b in zip("abcdefgh", "bcdefghi", strict=True)
)


def load(text, *overrides):
    return hubtok.load_recipe(write("r.yaml", text), overrides)


def test_all_errors_come_at_once_with_file_line_key_and_fix(spawn):
    write("r.yaml", "kind: ctc-char\nrepo: a b\noptions:\n  cutof_percent: 1\nclean: {case: small}\nrepo: me/a\n")
    lines = [line.strip("✗ ") for line in spawn("build", "r.yaml", code=2).err.splitlines()]
    assert lines == [
        "r.yaml:1: dataset is missing. Add a line such as `dataset: ./corpus.txt`.",
        "r.yaml:2: repo must be a Hub repo id such as me/my-tokenizer, not 'a b'.",
        "r.yaml:4: options.cutof_percent is not an option of ctc-char. Did you mean cutoff_percent?",
        "r.yaml:5: clean.case must be keep, lower or upper, not 'small'.",
        "r.yaml:6: repo is repeated. Keep this one or the one on line 2.",
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "a recipe is a mapping"),
        ("kind: ctc\n", "Choose from: ctc-char"),
        ("kind: bpe\nrepo: a\n", "dataset is missing"),
        (START + "options:\n\tkeep: a\n", "r.yaml:5: this is not valid YAML.*spaces, not tabs"),
        (START + "card:\xa0{}\n", "r.yaml:4: .*no-break space"),
        (START + "version: 2\n", "Upgrade hubtok"),
        (START + "heldout: 0.02\n", "such as 2%"),
        (START + "heldout: 100%\n", "below 100%"),
        (START + "cutoff_percent: 1\n", "Did you mean options.cutoff_percent"),
        (START + "clean: {remove: ['(']}\n", r"clean.remove\[0\] is not a regular expression"),
        (START + "options: {keep: ab, drop: b}\n", "both have b"),
        (START + "options: {word_delimiter: ab}\n", "one character"),
        (START + "options: {cutoff_percent: .nan}\n", "cutoff_percent"),
        (START + "card: !!python/object:os.system {}\n", "YAML tag"),
        (BPE + "options: {vocab_size: 100}\n", r"from 258 \(the 256 bytes and 2 special tokens\) to 1,000,000"),
        (BPE + "options: {vocab_size: 1000000000}\n", "to 1,000,000"),
        (BPE + "options: {span: any, segmentation: shortest}\n", "cannot be shortest"),
        (BPE + "options: {pattern: marati}\n", "Did you mean marathi"),
        (BPE + "options: {pattern: '(?x) a'}\n", "verbose mode"),
        (BPE + "options: {pattern: '[a'}\n", "not a regular expression"),
        (BPE + "options: {special_tokens: {eos: <é>}}\n", "garbles"),
        (START.replace("ctc-char", "prefix-table"), "dataset does not apply"),
        pytest.param("#" * 300_000, "at most 256 KiB", id="size"),
        pytest.param("a: " + "[" * 5000, "nested deeper", id="nesting"),
        pytest.param(BOMB, "aliases expanded", id="aliases"),
    ],
)
def test_bad_recipes_name_the_cause(text, message):
    with pytest.raises(hubtok.InputError, match=message):
        load(text)


def test_scalars_mean_what_the_key_says():
    recipe = load(
        "kind: ctc-char\nrepo: a\ndataset: {path: a/b, revision: 0123456, config: 20231101.10}\n"
        "card: {language: no}\noptions: {cutoff_percent: 1e-2}\n"
    )
    assert recipe.card.language == ["no"]
    assert recipe.options.cutoff_percent == 0.01
    assert (recipe.dataset[0].revision, recipe.dataset[0].config) == ("0123456", "20231101.10")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_recipe_saved_on_windows_is_the_same(encoding):
    assert load(START.replace("\n", "\r\n").encode(encoding)).record() == load(START).record()


def test_overrides_reach_any_key():
    recipe = load(BPE, "options.vocab_size=8000", "dataset.max_rows=5", "options.special_tokens={}", "card.tags=[a, b]")
    assert (recipe.options.vocab_size, recipe.dataset[0].max_rows, recipe.card.tags) == (8000, 5, ["a", "b"])
    assert recipe.record()["options"]["special_tokens"] == {}
    with pytest.raises(hubtok.InputError, match=r"--set: options\.vocab_sise .* Did you mean vocab_size"):
        load(BPE, "options.vocab_sise=1")


def test_merged_keys_yield_to_earlier_merges_and_to_a_mappings_own():
    recipe = load(BPE + "publish: {<<: [{tag: a, branch: x}, {tag: b, private: true}], branch: own}\n")
    assert (recipe.publish.tag, recipe.publish.private, recipe.publish.branch) == ("a", True, "own")


def test_heldout_inherits_from_the_dataset():
    recipe = load("kind: ctc-char\nrepo: a\ndataset: {path: a/b, config: c, max_rows: 9}\nheldout: {split: test}\n")
    assert recipe.heldout_sources[0].model_dump(exclude_none=True) == {"path": "a/b", "config": "c", "split": "test"}


def test_marathi_bpe_is_bpe_with_two_defaults():
    recipe = load(START.replace("ctc-char", "marathi-bpe") + "card: {license: MIT}\noptions: {vocab_size: 300}\n")
    assert (recipe.options.pattern, recipe.card.language, recipe.card.license) == ("marathi", ["mr"], "mit")


def test_shipped_and_new_recipes_pass_check_and_the_schema(cli):
    schema, paths = json.loads(cli("schema").out), [*SHIPPED]
    for kind in KINDS:
        cli("init", kind)
        paths.append(write(f"all-{kind}.yaml", uncommented(cli("init", kind, "--out", "-").out)))
        paths.append(paths[-1].with_name(f"{kind}.yaml"))
    cli("check", *paths)
    for path in paths:
        jsonschema.validate(YAML(typ="safe").load(path), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"kind": "bpe", "repo": "a", "options": {"keep": "x"}}, schema)
    assert "is not replaced" in cli("init", "bpe", code=2).err


def uncommented(text):
    keys = ("# heldout", "# clean", "# options", "# checks", "# card", "#   ")
    return "\n".join(line[2:] if line.startswith(keys) else line for line in text.splitlines())


def test_each_shipped_recipe_has_a_repo_of_its_own():
    assert len({hubtok.load_recipe(path).name for path in SHIPPED}) == len(SHIPPED)


@pytest.mark.parametrize("key", ["१", "007", "7"])
def test_a_key_of_digits_stays_text(key):
    path = write("recipe.yaml", "kind: ctc-char\ndataset: [./a, ./b]\nrepo: tok\n")
    loaded = hubtok.load_recipe(path, [f"clean.replace.{key}=एक", "dataset.1.split=dev"])
    assert loaded.clean.replace == {key: "एक"}
    assert [source.split for source in loaded.dataset] == [None, "dev"]
