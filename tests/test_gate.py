"""The id gate and `hubtok diff`: the same comparison, whoever published the old files."""

import json

import pytest
from helpers import MARATHI, bpe, built, files_of, load, recipe

import hubtok

REPO = "tester/tok"


def table(size):
    tokenizer = hubtok.build(bpe(file="source.yaml", vocab_size=size), "source").folder
    return recipe("prefix-table", options={"tokenizer": tokenizer, "vocab_size": 512})


CHANGES = {
    "5 was b, is a": (lambda: recipe(rows=["bc"]), lambda: recipe(rows=["abc"])),
    "1 id went": (lambda: recipe(rows=["ab"]), lambda: recipe(rows=["a"])),
    "cleaning rule case": (lambda: recipe(rows=["ab"]), lambda: recipe(rows=["ab"], clean={"case": "lower"})),
    "sampling_rate": (lambda: recipe(rows=["a"]), lambda: recipe(rows=["a"], options={"sampling_rate": 8000})),
    "pattern": (bpe, lambda: bpe(pattern="unicode")),
    "normalisation": (bpe, lambda: bpe(keys={"clean": {"unicode": "NFC"}})),
    "eos token": (bpe, lambda: bpe(special_tokens={"bos": "<|pad|>", "pad": "<|endoftext|>"})),
    "grew from 400 to 401": (lambda: bpe(special_tokens={}), lambda: bpe(special_tokens={}, vocab_size=401)),
    "was a Wav2Vec2CTCTokenizer": (lambda: recipe(rows=["a"]), bpe),
    "of the table changed": (lambda: table(400), lambda: table(420)),
}


@pytest.mark.parametrize("difference", CHANGES)
def test_a_breaking_change_is_refused_with_the_difference_unless_allowed(hub, cli, difference):
    old, new = CHANGES[difference]
    hubtok.run(old(), "old")
    assert difference in cli("run", path := new(), code=3).err
    assert len(hub.history(REPO)) == 2
    assert difference in cli("diff", REPO, "dist/tok", code=3).out
    assert cli("diff", REPO, "old/tok", "--json").json["survives"]
    assert difference in cli("run", path, "--allow-id-change").err
    assert hub.files(REPO).keys() - {".gitattributes"} == files_of("dist/tok").keys()


def test_the_same_ids_from_other_data_pass(hub):
    hubtok.run(bpe())
    assert hubtok.run(bpe(MARATHI * 2)).status == "published"


@pytest.mark.parametrize("make", [bpe, lambda: bpe(segmentation="shortest"), lambda: recipe(rows=["a b"])])
def test_the_same_tokenizer_saved_by_transformers_passes_and_keeps_its_chat_template(hub, make):
    load(hubtok.build(path := make(), "old").folder).save_pretrained("saved")
    config = json.loads(files_of("saved")["tokenizer_config.json"]) | {"chat_template": "{{ messages }}"}
    hub.seed(REPO, files_of("saved") | {"tokenizer_config.json": json.dumps(config)})
    assert hubtok.run(path).status == "published"
    assert load(REPO).chat_template == "{{ messages }}"


def test_case_23_an_old_special_tokens_map_goes_in_the_same_commit(hub):
    hub.seed(REPO, {"special_tokens_map.json": '{"pad_token": "[PAD]"}', "added_tokens.json": '{"[PAD]": 9}'})
    hubtok.run(recipe(rows=["a"]))
    assert (load(REPO).pad_token_id, len(load(REPO)), len(hub.history(REPO))) == (0, 6, 3)
    hub.seed(REPO, {"special_tokens_map.json": '{"pad_token": "[PAD]"}'})
    assert hubtok.run("recipe.yaml", allow_id_change=True).changes == {"special_tokens_map.json": "delete"}


def test_a_config_that_would_change_the_ids_is_caught_first(hub, cli):
    hub.seed(REPO, {"config.json": '{"model_type": "qwen2"}'})
    assert "config.json" in cli("run", bpe(), "--allow-id-change", code=3).err
    hub.seed(REPO, {"config.json": '{"model_type": "llama"}'})
    cli("run", bpe())
    assert load(REPO)(MARATHI[0]).input_ids == load("dist/tok")(MARATHI[0]).input_ids


def test_what_cannot_be_loaded_counts_as_a_change(hub, cli):
    hub.seed(REPO, {"tokenizer.json": "{"})
    assert "cannot be compared" in cli("run", bpe(), code=3).err


def test_a_table_beside_a_tokenizer_deletes_nothing_and_settles(hub):
    theirs = {name: data for name, data in files_of(hubtok.build(bpe(), "old").folder).items() if "tokenizer" in name}
    hub.seed(REPO, theirs | {"special_tokens_map.json": "{}"})
    assert set(hubtok.run(recipe("prefix-table", options={"tokenizer": REPO})).changes.values()) == {"add"}
    assert hubtok.run("recipe.yaml").status == "up-to-date"


def test_one_pull_request_is_reused(hub):
    def run(text):
        return hubtok.run(recipe(rows=[text], publish={"on_id_change": "pull-request"}))

    main, first = run("m").commit, run("am")
    same, later = run("am"), run("bm")
    assert {(result.status, result.url) for result in (first, same, later)} == {
        ("pull-request", f"{hub.url}/{REPO}/discussions/1")
    }
    assert (same.folder, same.commit) == (None, first.commit)
    assert hub.files(REPO, "refs/pr/1")["vocab.json"] == files_of(later.folder)["vocab.json"]
    assert hub.history(REPO)[0].sha == main
    hub.repos["model", REPO].pull_requests[1]["status"] = "closed"
    assert run("cm").url.endswith("/2")


def test_diff_notes_growth_and_takes_revisions(hub, cli):
    first = hubtok.run(recipe(rows=["a"])).commit
    hubtok.run(recipe(rows=["ab"]))
    assert "head must grow" in cli("diff", f"{REPO}@{first}", REPO).out
    cli("diff", REPO, f"{REPO}@{first}", code=3)
    assert "holds no tokenizer" in cli("diff", ".", built(rows=["a"]).folder, code=2).err


def test_a_pretrained_models_feature_extractor_is_not_changed_unasked(hub, cli):
    hub.seed(REPO, {"preprocessor_config.json": '{"return_attention_mask": false}'})
    assert "return_attention_mask was False" in cli("run", recipe(rows=["a"]), code=3).err


def test_settings_that_the_new_config_lacks_are_named(hub):
    hub.seed(REPO, {"tokenizer_config.json": '{"model_max_length": 512, "padding_side": "left"}'})
    assert 'model_max_length=512, padding_side="left"' in hubtok.run(bpe()).warnings[0]
