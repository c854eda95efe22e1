import json
import os

import pytest
from helpers import built, files_of, load, recipe, vocab_of, write

import hubtok

BASE = "facebook/wav2vec2-base-960h"


def test_ids_are_the_specials_the_delimiter_then_code_point_order():
    assert list(vocab_of(built(rows=["cab", "b क"]))) == ["<pad>", "<s>", "</s>", "<unk>", "|", "a", "b", "c", "क"]


def test_the_cutoff_is_an_exact_percentage_of_rows_joined_by_a_space():
    rows = ["a" * 9992, "bbbbbbb"]  # 10,000 characters, of which b is 0.07%
    assert "b" in vocab_of(built(rows=rows, options={"cutoff_percent": 0.07}))
    result = built(rows=rows, options={"cutoff_percent": 0.0701})
    assert (result.measurements["dropped"], result.measurements["total_characters"]) == ({"b": 7}, 10_000)


def test_keep_and_drop_beat_the_count():
    result = built(rows=["aaaa bbbb c"], options={"cutoff_percent": 20, "keep": ["c", "z"], "drop": "b"})
    assert list(vocab_of(result))[5:] == ["a", "c", "z"]
    assert not result.warnings


@pytest.mark.parametrize(
    ("name", "changes", "cause"),
    [
        ("vocab.json", {"a": 6, "b": 5}, "the vocabulary or the special tokens differ"),
        ("tokenizer_config.json", {"pad_token": "<unk>"}, "the vocabulary or the special tokens differ"),
        ("preprocessor_config.json", {"sampling_rate": 8000}, "at 8000 Hz"),
        ("tokenizer_config.json", {"do_lower_case": True}, "gets other ids"),
        ("tokenizer_config.json", {"replace_word_delimiter_char": "_"}, "decodes as"),
    ],
)
def test_verification_notices_files_that_load_otherwise(cli, spoil, name, changes, cause):
    spoil(name, lambda data: json.dumps(json.loads(data) | changes).encode())
    assert cause in cli("build", recipe(rows=["a b"]), code=3).err
    assert not os.listdir("dist")


def test_a_bar_in_the_text_collides_with_the_delimiter(cli):
    said = cli("build", recipe(rows=["ग", "क ख|", "|"]), code=2).err
    assert all(part in said for part in ("2 times", "recipe.jsonl:2", "clean.replace"))
    assert "।" in vocab_of(built(rows=["क ख|"], clean={"replace": {"|": "।"}}))
    assert vocab_of(built(rows=["क ख|"], options={"word_delimiter": "_"}))["|"] == 5


def test_text_with_no_space_builds():
    assert vocab_of(built(rows=["天氣很好"]))["|"] == 4


@pytest.mark.parametrize("delimiter", [" ", None])
def test_the_space_can_be_its_own_token(delimiter):
    tokenizer = load(built(rows=["a| b"], options={"word_delimiter": delimiter}).folder)
    assert tokenizer("a| b").input_ids == [5, 7, 4, 6]
    assert tokenizer.word_delimiter_token == " "


def test_hash_seeds_change_nothing(spawn):
    path = recipe(rows=["the quick brown fox", "मराठी"], heldout=str(write("held.txt", "jumps over")))
    for seed in "123":
        spawn("build", path, "--out", seed, PYTHONHASHSEED=seed)
    assert files_of("1/tok") == files_of("2/tok") == files_of("3/tok")


def test_dropped_letters_are_named():
    (warning,) = built(rows=["a" * 30_000 + "Xळ!"], options={"cutoff_percent": 0.01}).warnings
    assert "2 letters" in warning
    assert '`options.keep: "Xळ"`' in warning


def test_labels_and_frames_decode_right():
    folder = built(rows=["hello book"]).folder
    tokenizer, card = load(folder), (folder / "README.md").read_text("utf-8")
    assert tokenizer.decode(tokenizer("hello book").input_ids, group_tokens=False) == "hello book"
    assert tokenizer.decode(tokenizer.convert_tokens_to_ids(["h", "e", "l", "<pad>", "l", "o"])) == "hello"
    assert "group_tokens=False" in card
    assert "skip_special_tokens" not in card


def test_lower_case_is_cleaning_and_not_a_tokenizer_setting():
    folder = built(rows=["Ab"], clean={"case": "lower"}).folder
    assert json.loads((folder / "tokenizer_config.json").read_text("utf-8"))["do_lower_case"] is False
    assert load(folder)("ab").input_ids == [5, 6]
    assert "text.lower()" in (folder / "README.md").read_text("utf-8")


def test_unknown_characters_are_reported_and_can_stop_the_publish(hub, cli):
    keys = {"rows": ["a b"], "heldout": str(write("held.txt", "A b\nb b a\n"))}
    measured = built(**keys).measurements
    assert measured["unknown_characters"] == {"A": 1}
    assert [measured[f"unknown{of}_percent"] for of in ("", "_words", "_rows")] == [11.1111, 20, 50]
    done = cli("run", recipe(**keys, checks={"max_unknown_percent": 1}), "--json", code=3)
    assert "in 20.000% of words and 50.000% of rows" in done.err
    assert (done.json["status"], done.json["measurements"]["unknown_percent"], hub.repos) == ("refused", 11.1111, {})


def test_the_ids_are_exactly_the_range():
    tokenizer = load(built(rows=["abc d"]).folder)
    assert len(tokenizer) == tokenizer.vocab_size == 9
    assert sorted(tokenizer.get_vocab().values()) == list(range(9))


def test_a_special_tokens_name_in_the_text_stops_with_a_rule_that_removes_it():
    with pytest.raises(hubtok.InputError, match=r"recipe.jsonl:2 would encode as the special token <pad>") as stop:
        built(rows=["a b", "a <pad> b"])
    rule = str(stop.value).partition("`clean.remove: ")[2].removesuffix("`.")
    assert list(vocab_of(hubtok.build(hubtok.load_recipe("recipe.yaml", [f"clean.remove={rule}"]))))[5:] == ["a", "b"]


def test_both_ways_give_a_processor():
    from transformers import AutoProcessor, Wav2Vec2Processor

    folder = built(rows=["a b"], options={"sampling_rate": 8000}).folder
    for loader in (AutoProcessor, Wav2Vec2Processor):
        processor = loader.from_pretrained(folder)
        assert (type(processor), processor.feature_extractor.sampling_rate) == (Wav2Vec2Processor, 8000)


def test_invisible_variants_become_no_labels():
    assert list(vocab_of(built(rows=["é\te\u0301", "\ufeffé\xa0é"])))[5:] == ["é"]


def test_stripping_punctuation_keeps_vowel_signs():
    assert set(list(vocab_of(built(rows=["मराठी भाषा।"], clean={"punctuation": "strip"})))[5:]) == set("मराठीभाषा")


def test_the_table_names_invisible_characters(cli):
    assert "U+200D ZERO WIDTH JOINER" in cli("build", recipe(rows=["a\u200db"])).out


def test_a_large_vocabulary_gives_a_short_table_and_card(cli, data):
    said = cli("build", recipe(dataset=data / "languages/zh-TW.txt", options={"cutoff_percent": 0})).out
    assert len(json.loads(files_of("dist/tok")["vocab.json"])) > 2500
    assert len(said.splitlines()) < 40
    assert len(files_of("dist/tok")["README.md"]) < 7000
    assert len(files_of("dist/tok")["hubtok-chart.svg"]) < 15_000


def test_a_base_keeps_its_ids_its_specials_and_its_extractor(model):
    result = built(rows=["ÇA VA É"], options={"base": model(BASE)}, card={"baselines": model(BASE)})
    theirs, ours = load(model(BASE)), load(result.folder)
    assert ours.get_vocab() == theirs.get_vocab() | {"Ç": 32, "É": 33}
    assert ours.special_tokens_map == theirs.special_tokens_map
    extractor = json.loads((result.folder / "preprocessor_config.json").read_text("utf-8"))
    assert json.loads((model(BASE) / "preprocessor_config.json").read_text("utf-8")).items() <= extractor.items()
    assert next(iter(result.measurements["baselines"].values()))["unknown_percent"] == 28.5714
    with pytest.raises(hubtok.InputError, match="sampling_rate is 8000"):
        built(rows=["A"], options={"base": model(BASE), "sampling_rate": 8000})


def test_a_base_in_the_style_of_the_fine_tuning_tutorials():
    from transformers import Wav2Vec2CTCTokenizer

    vocab = write("vocab.json", json.dumps({"a": 0, "|": 1, "[UNK]": 2, "[PAD]": 3}))
    theirs = Wav2Vec2CTCTokenizer(str(vocab), unk_token="[UNK]", pad_token="[PAD]")
    theirs.save_pretrained("base")
    ours = load(built(rows=["a b"], options={"base": "./base"}).folder)
    assert ours.get_vocab() == theirs.get_vocab() | {"b": len(theirs)}
    assert ours.pad_token_id == 3


@pytest.mark.parametrize("delimiter", ["_", " "])
def test_a_delimiter_written_as_a_plain_string_is_kept_from_a_base(cli, delimiter):
    folder = built(rows=["a b"], options={"word_delimiter": delimiter}, out="old").folder
    config = json.loads((folder / "tokenizer_config.json").read_text("utf-8")) | {"word_delimiter_token": delimiter}
    write(folder / "tokenizer_config.json", json.dumps(config))
    assert load(built(rows=["a c"], options={"base": folder}).folder)("a c").input_ids == [5, 4, 7]
    cli("diff", folder, "dist/tok")


def test_a_recipe_based_on_its_own_repo_only_appends_and_settles(hub):
    def run(*rows, **flags):
        return hubtok.run(recipe(rows=rows, repo="tok", options={"base": "tester/tok"}), **flags)

    assert "starting afresh" in run("m n").warnings[0]
    assert (run("m n").status, run("m n", force=True).status) == ("up-to-date", "up-to-date")
    grown = run("a n")
    assert list(vocab_of(grown))[5:] == ["m", "n", "a"]
    assert "head must grow from 7 to 8" in grown.warnings[0]
    assert (grown.status, run("a n").status, len(hub.history("tester/tok"))) == ("published", "up-to-date", 3)
