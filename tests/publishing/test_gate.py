"""The id gate and `hubtok diff`: the same comparison, whoever published the old files."""

import json

import pytest
from helpers import MARATHI, add_settings, bpe, built, files_of, load, recipe, with_keys, write
from safetensors.numpy import load as load_tensors
from safetensors.numpy import save as save_tensors

import hubtok
from hubtok.engine import patterns

REPO = "tester/tok"


def table(size):
    tokenizer = hubtok.build(bpe(file="source.yaml", vocab_size=size), "source").folder
    return recipe("prefix-table", options={"tokenizer": tokenizer, "vocab_size": 512})


CHANGES = {
    "5 was b, is a": (lambda: recipe(rows=["bc"]), lambda: recipe(rows=["abc"])),
    "1 id went": (lambda: recipe(rows=["ab"]), lambda: recipe(rows=["a"])),
    "cleaning rule case": (lambda: recipe(rows=["aB"]), lambda: recipe(rows=["aB"], clean={"case": "lower"})),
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


def test_an_old_special_tokens_map_that_would_move_the_blank_goes_only_if_allowed(hub, cli):
    hubtok.run(recipe(rows=["a"]))
    hub.seed(REPO, {"special_tokens_map.json": '{"pad_token": "[PAD]"}', "added_tokens.json": '{"[PAD]": 6}'})
    assert "and go: added_tokens.json, special_tokens_map.json" in cli("run", "recipe.yaml", code=3).err
    changes = hubtok.run("recipe.yaml", allow_id_change=True).changes
    assert changes == {"added_tokens.json": "delete", "special_tokens_map.json": "delete"}
    assert (load(REPO).pad_token_id, len(load(REPO))) == (0, 6)


def test_a_special_tokens_map_that_agrees_stays(hub):
    hubtok.run(recipe(rows=["a"]))
    hub.seed(REPO, {"special_tokens_map.json": '{"pad_token": "<pad>"}'})
    assert hubtok.run("recipe.yaml").status == "up-to-date"
    assert hubtok.run(recipe(rows=["a", "a"])).status == "published"
    assert "special_tokens_map.json" in hub.files(REPO)


def test_a_config_that_would_change_the_ids_is_refused_even_if_changes_are_allowed(hub, cli):
    hub.seed(REPO, {"config.json": '{"model_type": "qwen2"}'})
    assert "Beside the config.json" in cli("run", bpe(), "--allow-id-change", code=3).err
    hub.seed(REPO, {"config.json": '{"model_type": "llama"}'})
    cli("run", bpe(), "--allow-id-change")
    assert load(REPO)(MARATHI[0]).input_ids == load("dist/tok")(MARATHI[0]).input_ids


@pytest.mark.parametrize(
    "files",
    [
        {"tokenizer_config.json": '{"tokenizer_class": "ByT5Tokenizer", "extra_ids": 125}'},
        {"spm_char.model": b"\0"},
        {"spm.model": b"\0"},
        {"tiktoken.model": "IQ== 0\n"},
        {"model.safetensors": b"\0"},
        {"config.json": '{"model_type": "llama"}'},
        {"onnx/decoder.onnx": b"\0"},
        {"data/lang_bpe_500/tokens.txt": "<blk> 0\n"},
        {"tokenization_own.py": ""},
        {"encoder.json": "{}"},
        {"never.heard-of-it": b"\0"},
    ],
    ids=lambda files: next(iter(files)),
)
def test_any_sign_of_a_tokenizer_or_a_model_stops_the_publish(hub, cli, files):
    before = hub.seed(REPO, files)
    assert next(iter(files)) in cli("run", bpe(), code=3).err
    assert hub.history(REPO)[0].sha == before


def test_notes_pictures_and_scripts_are_no_sign_of_a_model(hub):
    theirs = dict.fromkeys(("LICENSE", "notes.txt", "img/tokenizer.png", "train_tokenizer.py", "recipe.yaml"), b"x")
    hub.seed(REPO, theirs)
    assert hubtok.run(bpe()).status == "published"
    assert theirs.items() <= hub.files(REPO).items()


def test_replacing_a_foreign_tokenizer_keeps_only_the_settings_that_fit(hub, cli):
    foreign = {
        "tokenizer_class": "ByT5Tokenizer",
        "unk_token": "<unk>",
        "additional_special_tokens": ["<extra_id_0>"],
        "auto_map": {"AutoTokenizer": ["own.Own", None]},
        "model_max_length": 512,
    }
    hub.seed(REPO, {"tokenizer_config.json": json.dumps(foreign)})
    assert "go: unk_token, additional_special_tokens, auto_map" in cli("run", bpe(), "--allow-id-change").err
    assert load(REPO).get_vocab() == load("dist/tok").get_vocab()
    assert load(REPO).model_max_length == 512


def nested(files, **others):
    vocab = {"eng": json.loads(files["vocab.json"]), **others}
    config = with_keys(files["tokenizer_config.json"], target_lang="eng")
    return {"vocab.json": json.dumps(vocab), "tokenizer_config.json": config}


def test_the_other_languages_of_a_nested_vocabulary_are_not_erased(hub, cli):
    hub.seed(REPO, nested(files_of(built(rows=["a b"]).folder), deu={"<pad>": 0, "ä": 1}))
    assert "these are gone: deu, eng" in cli("run", "recipe.yaml", code=3).err
    cli("run", "recipe.yaml", "--allow-id-change")
    assert load(REPO)("a b").input_ids == [5, 4, 6]


def test_diff_compares_every_language(cli):
    files = files_of(built(rows=["a b"]).folder)
    languages = {"one": {"deu": {"ä": 0}}, "more": {"deu": {"ä": 0}, "fra": {"é": 0}}, "other": {"deu": {"ö": 0}}}
    for folder, others in languages.items():
        for name, data in nested(files, **others).items():
            write(f"{folder}/{name}", data)
    assert "are new: fra" in cli("diff", "one", "more").out
    assert "in deu, 1 id changed meaning: 0 was ä, is ö" in cli("diff", "one", "other", code=3).out


@pytest.mark.parametrize("name", ["model.safetensors", "alphabet.json", "checkpoint-500/pytorch_model.bin"])
def test_a_vocabulary_does_not_grow_unasked_beside_a_model(hub, cli, name):
    hubtok.run(recipe(rows=["a"]))
    hub.seed(REPO, {name: b"{}"})
    assert hubtok.run(recipe(rows=["a", "a"])).status == "published"
    assert f"may depend on the old vocabulary: {name}" in cli("run", recipe(rows=["ab"]), code=3).err
    assert hubtok.run(recipe(rows=["ab"], publish={"on_id_change": "pull-request"})).status == "pull-request"


def swapped_merges(tokenizer):
    merges = tokenizer["model"]["merges"]
    merges[-1], merges[-2] = merges[-2], merges[-1]


def another_score(tokenizer):
    tokenizer["model"]["vocab"][-1][1] -= 1


def pair_template(tokenizer):
    first, second = ({"Sequence": {"id": side, "type_id": 0}} for side in "AB")
    end = {"SpecialToken": {"id": "<|endoftext|>", "type_id": 0}}
    tokenizer["post_processor"] = {
        "type": "TemplateProcessing",
        "single": [first],
        "pair": [first, end, second],
        "special_tokens": {"<|endoftext|>": {"id": "<|endoftext|>", "ids": [398], "tokens": ["<|endoftext|>"]}},
    }


def truncation(tokenizer):
    tokenizer["truncation"] = {"direction": "Right", "max_length": 512, "strategy": "LongestFirst", "stride": 0}


def edited_copy(folder, edit):
    files = files_of(folder)
    tokenizer = json.loads(files["tokenizer.json"])
    edit(tokenizer)
    write("edited/tokenizer.json", json.dumps(tokenizer))
    write("edited/tokenizer_config.json", files["tokenizer_config.json"])
    return "edited"


@pytest.mark.parametrize(
    ("options", "edit", "message"),
    [
        ({}, swapped_merges, "the order of the merges changed"),
        ({"segmentation": "shortest"}, another_score, "the tokens' scores changed"),
        ({}, pair_template, "the template for single texts and pairs changed"),
        ({}, truncation, "the truncation changed"),
    ],
)
def test_a_rule_that_no_short_text_shows_is_compared_too(cli, options, edit, message):
    folder = hubtok.build(bpe(**options)).folder
    assert message in cli("diff", edited_copy(folder, edit), folder, code=3).out


@pytest.mark.parametrize(
    ("options", "edit"), [({}, swapped_merges), ({"segmentation": "shortest"}, another_score)], ids=["merges", "scores"]
)
def test_other_merges_or_scores_with_the_same_tokens_are_refused(hub, cli, options, edit):
    hub.seed(REPO, files_of(edited_copy(hubtok.build(bpe(**options)).folder, edit)))
    assert "would not survive" in cli("run", "recipe.yaml", code=3).err


def test_a_pair_template_is_kept(hub, cli):
    hubtok.run(bpe())
    hub.seed(REPO, files_of(edited_copy("dist/tok", pair_template)))
    assert hubtok.run("recipe.yaml").status == "up-to-date"
    assert hubtok.run(bpe(MARATHI * 2)).status == "published"
    assert load(REPO)("a", "b").input_ids == [97, 398, 98]
    assert "go: post_processor" in cli("run", bpe(vocab_size=450), "--allow-id-change").err
    assert load(REPO)("a", "b").input_ids == [97, 98]


def cut_after_each_end(tokenizer):
    """Spell the splitter of `span: phrase` as hubtok 0.2 did, which JavaScript misreads."""
    split = tokenizer["pre_tokenizer"]["pretokenizers"][0]
    split.update(behavior="MergedWithPrevious", pattern={"Regex": patterns.SENTENCE_END})


def test_a_phrase_tokenizer_that_javascript_misreads_is_fixed_through_the_gate(hub):
    old = files_of(edited_copy(hubtok.build(bpe(span="phrase")).folder, cut_after_each_end))
    hub.seed(REPO, {"tokenizer.json": old["tokenizer.json"], "tokenizer_config.json": old["tokenizer_config.json"]})
    text = " ".join(MARATHI) + ".) \r\n\n3.14।अ"
    ids = load(REPO)(text).input_ids
    assert hubtok.run("recipe.yaml").status == "published"
    assert b"MergedWithPrevious" not in hub.files(REPO)["tokenizer.json"]
    assert load(REPO)(text).input_ids == ids


def test_equivalent_spellings_of_a_rule_are_no_change(cli):
    def respell(tokenizer):
        tokenizer["pre_tokenizer"]["pretokenizers"][0]["pattern"]["Regex"] = patterns.LAZY_SENTENCE
        tokenizer["model"]["merges"] = [merge.split(" ") for merge in tokenizer["model"]["merges"]]
        tokenizer["normalizer"] = {"type": "Sequence", "normalizers": []}
        tokenizer["decoder"]["trim_offsets"] = True

    folder = hubtok.build(bpe(span="phrase")).folder
    assert "they behave the same" in cli("diff", edited_copy(folder, respell), folder).out


def test_diff_compares_settings_that_hubtok_has_never_heard_of(cli):
    files = files_of(hubtok.build(bpe()).folder)
    write("old/tokenizer.json", files["tokenizer.json"])
    for settings, code, message in [
        ({"own_switch": 1}, 3, "own_switch changed, from 1 to null"),
        ({"split_special_tokens": True}, 3, "split_special_tokens changed, from true to false"),
        ({"split_special_tokens": False}, 0, "behave the same"),
        ({"model_max_length": 512}, 0, "model_max_length changed"),
    ]:
        write("old/tokenizer_config.json", with_keys(files["tokenizer_config.json"], **settings))
        assert message in cli("diff", "old", "dist/tok", code=code).out


def test_a_change_to_a_key_of_hubtoks_is_not_reset_unasked(hub, cli):
    hubtok.run(bpe())
    add_settings(hub, clean_up_tokenization_spaces=True)
    assert "clean_up_tokenization_spaces changed, from true to false" in cli("run", "recipe.yaml", code=3).err


@pytest.mark.parametrize("name", ["tokenizer_config.json", "preprocessor_config.json", "vocab.json", "hubtok.json"])
@pytest.mark.parametrize("damage", ["{", "[]"])
def test_a_damaged_file_follows_on_id_change(hub, cli, name, damage):
    hubtok.run(recipe(rows=["a"]))
    hub.seed(REPO, {name: damage})
    assert "cannot be compared" in cli("run", "recipe.yaml", code=3).err
    cli("run", "recipe.yaml", "--allow-id-change")
    assert hub.files(REPO)[name] == files_of("dist/tok")[name]


def test_other_cleaning_breaks_a_subword_tokenizer_with_the_same_ids(hub, cli):
    hubtok.run(bpe())
    said = cli("run", bpe(keys={"clean": {"replace": {"zzz": "y"}}}), code=3).err
    assert "the cleaning rule replace" in said
    assert "changed meaning" not in said


def test_another_tensor_beside_the_table_is_not_lost(hub, cli):
    hubtok.run(table(400))
    tensors = load_tensors(hub.files(REPO)["prefix_table.safetensors"])
    hub.seed(REPO, {"prefix_table.safetensors": save_tensors(tensors | {"mine": tensors["prefix_table"] + 1})})
    assert "also held mine" in cli("run", "recipe.yaml", code=3).err


def test_what_cannot_be_loaded_counts_as_a_change(hub, cli):
    hub.seed(REPO, {"tokenizer.json": "{"})
    assert "cannot be compared" in cli("run", bpe(), code=3).err


def test_a_table_beside_a_tokenizer_deletes_nothing_and_settles(hub):
    theirs = {name: data for name, data in files_of(hubtok.build(bpe(), "old").folder).items() if "tokenizer" in name}
    hub.seed(REPO, theirs | {"special_tokens_map.json": "{}"})
    assert set(hubtok.run(recipe("prefix-table", options={"tokenizer": REPO})).changes.values()) == {"add"}
    assert hubtok.run("recipe.yaml").status == "up-to-date"


def test_diff_notes_growth_and_takes_revisions(hub, cli):
    first = hubtok.run(recipe(rows=["a"])).commit
    hubtok.run(recipe(rows=["ab"]))
    assert "head must grow" in cli("diff", f"{REPO}@{first}", REPO).out
    cli("diff", REPO, f"{REPO}@{first}", code=3)
    assert "holds no tokenizer" in cli("diff", ".", built(rows=["a"]).folder, code=2).err


def test_a_pretrained_models_feature_extractor_is_not_changed_unasked(hub, cli):
    hub.seed(REPO, {"preprocessor_config.json": '{"return_attention_mask": false}'})
    assert "return_attention_mask was False" in cli("run", recipe(rows=["a"]), code=3).err
