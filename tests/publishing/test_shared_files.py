"""The configs and the README, which hubtok shares with people: it owns what it writes, and keeps the rest."""

import json
import shutil

import pytest
from helpers import MARATHI, ROOT, add_settings, bpe, files_of, load, recipe
from huggingface_hub import ModelCard

import hubtok

REPO = "tester/tok"
STORED = ROOT / "tests/stored"


def config(hub, name="tokenizer_config.json"):
    return json.loads(hub.files(REPO)[name])


def metadata(hub, repo=REPO):
    return ModelCard(hub.files(repo)["README.md"].decode()).data.to_dict()


def edit_readme(hub, old, new):
    hub.seed(REPO, {"README.md": hub.files(REPO)["README.md"].decode().replace(old, new, 1)})


def test_a_persons_settings_stay_through_every_kind_of_publish(hub):
    theirs = {"model_max_length": 512, "padding_side": "left", "split_special_tokens": True, "chat_template": "{{ x }}"}
    hubtok.run(bpe())
    add_settings(hub, **theirs)
    unchanged = hubtok.run("recipe.yaml")
    assert (unchanged.status, unchanged.folder) == ("up-to-date", None)
    assert hubtok.run("recipe.yaml", force=True).status == "up-to-date"
    assert "tokenizer_config.json" not in hubtok.run(bpe(MARATHI * 2)).changes
    assert "tokenizer_config.json" in hubtok.run(bpe(vocab_size=450), allow_id_change=True).changes
    assert theirs.items() <= config(hub).items()
    assert load(REPO).eos_token_id == 448
    assert 448 not in load(REPO)("<|endoftext|>").input_ids


def test_a_processor_with_a_language_model_stays_one(hub):
    hubtok.run(recipe(rows=["a"]))
    add_settings(hub, processor_class="Wav2Vec2ProcessorWithLM")
    add_settings(hub, "preprocessor_config.json", processor_class="Wav2Vec2ProcessorWithLM", own_key=1)
    hub.seed(REPO, {"alphabet.json": "{}", "language_model/5gram.bin": b"\0"})
    unchanged = hubtok.run("recipe.yaml")
    assert (unchanged.status, unchanged.folder) == ("up-to-date", None)
    assert hubtok.run(recipe(rows=["a", "a"])).changes.keys() == {"README.md", "hubtok.json", "hubtok-chart.svg"}
    hubtok.run(recipe(rows=["a"], options={"sampling_rate": 8000}), allow_id_change=True)
    extractor = config(hub, "preprocessor_config.json")
    assert (extractor["sampling_rate"], extractor["own_key"]) == (8000, 1)
    assert extractor["processor_class"] == config(hub)["processor_class"] == "Wav2Vec2ProcessorWithLM"


def test_a_token_that_a_person_appended_keeps_its_id_or_stops_the_publish(hub, cli):
    hubtok.run(recipe(rows=["a"]))
    add_settings(hub, additional_special_tokens=["<laugh>"])
    assert hubtok.run(recipe(rows=["a", "a"])).status == "published"
    assert load(REPO).convert_tokens_to_ids("<laugh>") == 6
    assert "6 was <laugh>, is b" in cli("run", recipe(rows=["ab"]), code=3).err


def test_a_key_that_hubtok_no_longer_writes_is_removed(hub):
    hubtok.run(bpe(special_tokens={"eos": "</s>", "bos": "</s>"}))
    add_settings(hub, model_max_length=512)
    hubtok.run(bpe(special_tokens={"eos": "</s>"}), allow_id_change=True)
    assert (config(hub).get("bos_token"), config(hub)["model_max_length"]) == (None, 512)


def test_metadata_that_the_recipe_drops_is_removed_and_a_persons_stays(hub):
    hubtok.run(recipe(rows=["a"], card={"license": "mit", "tags": ["old"], "language": ["en", "no"]}))
    edit_readme(hub, "- old\n", "- old\n- mine\n")
    hubtok.run(recipe(rows=["a"], card={"language": "en"}))
    assert "license" not in metadata(hub)
    assert metadata(hub)["language"] == ["en"]
    assert metadata(hub)["tags"] == ["tokenizer", "ctc", "wav2vec2", "hubtok", "mine"]


def test_a_value_that_a_person_set_first_or_changed_since_stays(hub):
    hub.seed(REPO, {"README.md": "---\nlibrary_name: nemo\ntags: [audio]\n---\n"})
    for rows in (["a"], ["a", "a"]):
        hubtok.run(recipe(rows=rows, card={"license": "mit", "tags": ["audio", "ours"]}))
    edit_readme(hub, "license: mit", "license: cc0-1.0")
    hubtok.run(recipe(rows=["a"]))
    found = metadata(hub)
    assert (found["library_name"], found["license"]) == ("nemo", "cc0-1.0")
    assert found["tags"] == ["audio", "tokenizer", "ctc", "wav2vec2", "hubtok"]


def test_replacing_a_persons_licence_is_said(hub):
    hub.seed(REPO, {"README.md": "---\nlicense: mit\n---\n"})
    assert "license was mit" in hubtok.run(recipe(rows=["a"], card={"license": "cc0-1.0"})).warnings[0]


def test_a_latin_1_readme_is_left_as_it_is(hub, cli):
    before = hub.seed(REPO, {"README.md": "# Notes\n\nCafé\n".encode("latin-1")})
    assert "Line 3 of the README.md of tester/tok is not UTF-8" in cli("run", recipe(rows=["a"]), code=3).err
    assert hub.history(REPO)[0].sha == before


@pytest.mark.parametrize("name", ["ctc", "marathi"])
def test_a_repo_of_format_1_accepts_its_own_recipe_and_keeps_its_tag(hub, cli, name):
    folder = STORED / f"format-1/example-{name}"
    tagged = hubtok.publish(folder, overrides=["repo=tester/tok", "publish.tag=v1"]).commit
    add_settings(hub, model_max_length=512)
    command = ["run", ROOT / f"recipes/examples/{name}.yaml", "--set=repo=tok", "--set=publish.tag=v1", "--json"]
    assert cli(*command).json["status"] == "published"
    again = cli(*command).json
    assert (again["status"], again["folder"]) == ("up-to-date", None)
    assert (hub.history(REPO, "v1")[0].sha, config(hub)["model_max_length"]) == (tagged, 512)


def test_a_prefix_table_of_format_1_accepts_its_own_recipe(hub, cli):
    folder = STORED / "format-1/example-prefix"
    stored = json.loads(files_of(folder)["hubtok.json"])["recipe"]
    shutil.copytree(STORED / "format-1/example-marathi", stored["options"]["tokenizer"])
    hubtok.publish(folder)
    assert cli("run", recipe(**stored), "--json").json["status"] == "published"
    assert (
        hub.files("tester/example-prefix")["prefix_table.safetensors"] == files_of(folder)["prefix_table.safetensors"]
    )


def test_what_format_1_set_is_removed_too(hub):
    hubtok.publish(STORED / "format-1/example-marathi", overrides=["repo=tester/tok"])
    add_settings(hub, model_max_length=512)
    keys = {"card": {"language": "hi"}}
    hubtok.run(bpe(keys=keys, special_tokens={"eos": "<|endoftext|>", "extra": ["<|pad|>"]}), allow_id_change=True)
    assert (metadata(hub).get("license"), metadata(hub)["language"]) == (None, ["hi"])
    assert (config(hub).get("pad_token"), config(hub)["model_max_length"]) == (None, 512)
