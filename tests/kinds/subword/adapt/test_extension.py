"""`options.base`: adding tokens to a pretrained tokenizer."""

import json
import re
import shutil
from pathlib import Path

import pytest
import regex
from bases import LAYOUTS, TEMPLATE, TEXT, base
from helpers import GPT2, MARATHI, ROOT, files_of, jsonl, load, parquet, recipe, texts, with_keys, write
from hypothesis import given, settings
from hypothesis import strategies as st
from tokenizers import Tokenizer

import hubtok

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
SENTENCES = {
    "Tamil": ["இன்று காலையில் மழை பெய்தது", "நாங்கள் நாளை ஊருக்குப் போகிறோம்", "குழந்தைகள் பள்ளியில் படிக்கிறார்கள்"],
    "Bengali": ["আজ সকালে বৃষ্টি হয়েছিল।", "আমরা কাল গ্রামে যাব।", "ছেলেমেয়েরা বিদ্যালয়ে পড়ে।"],
    "Thai": ["เช้านี้ฝนตกหนัก", "พรุ่งนี้เราจะไปที่หมู่บ้าน", "เด็กๆ เรียนหนังสือที่โรงเรียน"],
    "Arabic": ["نَزَلَ الْمَطَرُ صَبَاحًا", "سَنَذْهَبُ إِلَى الْقَرْيَةِ غَدًا", "يَدْرُسُ الْأَطْفَالُ فِي الْمَدْرَسَةِ"],
}
FINNISH = ["tänä aamuna satoi vettä", "menemme huomenna kylään", "lapset opiskelevat koulussa", "the meeting is today"]
OTHER_CHARACTERS = st.one_of(
    st.sampled_from(
        [*"the meeting 's 12 \n\t.,(", "\u200d", "\u200c", "\u0301", "।", "ক", "া", "é", "▁", "<s>", "</s>"]
    ),
    st.characters(codec="utf-8").filter(lambda char: not regex.match(r"\p{Devanagari}", char)),
)
OTHER_TEXT = st.lists(OTHER_CHARACTERS, max_size=30).map("".join)
ANY_TEXT = st.lists(OTHER_CHARACTERS | st.sampled_from([*MARATHI[0], *MARATHI[1].split()]), max_size=30).map("".join)


def extension(place, rows=MARATHI, keys=None, **options):
    options = {"base": str(place)} | ({} if "vocab_size" in options else {"new_tokens": 200}) | options
    return recipe("bpe", rows, options=options, **keys or {})


def extended(place, rows=MARATHI, out="dist", **options):
    return hubtok.build(extension(place, rows, **options), out)


def plain(folder):
    return Tokenizer.from_file(str(folder / "tokenizer.json"))


def ids(tokenizer, text):
    return tokenizer.encode(text).ids


def beside_config(result, base_folder):
    shutil.copytree(result.folder, "model")
    shutil.copy(base_folder / "config.json", "model")
    return load("model")


def edit(path, change):
    data = json.loads(path.read_bytes())
    change(data)
    write(path, json.dumps(data))


@pytest.mark.parametrize("layout", [*LAYOUTS, GPT2, SMOLLM2, "FacebookAI/roberta-base"])
def test_a_base_keeps_its_ids_and_settings_and_gains_tokens_that_text_makes(layout, model):
    folder = base(layout) if layout in LAYOUTS else model(layout)
    result = extended(folder)
    old, new = plain(folder), plain(result.folder)
    size = old.get_vocab_size()
    assert new.get_vocab_size() == size + 200
    assert old.get_vocab().items() <= new.get_vocab().items()
    assert all(len(new.model.tokenize(new.id_to_token(number))) == 1 for number in range(size, size + 200))
    assert len(ids(new, " ".join(MARATHI))) < 0.4 * len(ids(old, " ".join(MARATHI)))
    record = result.measurements["base"]
    assert record["other_text_changed_percent"] == 0 or record["shared_ranges"]
    assert not record["shared_ranges"] or layout in LAYOUTS

    before, after = load(folder), beside_config(result, folder)
    for name in ("special_tokens_map", "chat_template", "model_max_length", "padding_side", "model_input_names"):
        assert getattr(after, name) == getattr(before, name), name
    assert after(MARATHI[0], "and more").input_ids == new.encode(MARATHI[0], "and more").ids

    @settings(max_examples=150)
    @given(OTHER_TEXT, ANY_TEXT)
    def holds(other, anything):
        if not (record["shared_ranges"] and re.search("[\u0940-\u097f]", other)):
            assert after(other).input_ids == ids(old, other)
        assert new.decode(ids(new, anything), False) == old.decode(ids(old, anything), False)

    holds()


@pytest.mark.parametrize("script", SENTENCES)
@pytest.mark.parametrize("layout", ["llama3", GPT2])
@pytest.mark.slow
def test_any_script_whose_words_are_cut_is_widened(script, layout, model):
    folder = base(layout) if layout in LAYOUTS else model(layout)
    rows = SENTENCES[script]
    result = extended(folder, rows, new_tokens=50)
    record = result.measurements["base"]
    assert (record["scripts"], record["widened"]) == ([script], True)
    words = " ".join(rows).replace("।", "")
    assert len(plain(result.folder).pre_tokenizer.pre_tokenize_str(words)) == len(words.split())
    assert len(plain(folder).pre_tokenizer.pre_tokenize_str(words)) > len(words.split())
    other = " ".join([*MARATHI, *TEXT, *(row for name in SENTENCES.keys() - {script} for row in SENTENCES[name]), "।"])
    assert ids(plain(result.folder), other) == ids(plain(folder), other)


def test_characters_whose_bytes_begin_like_the_scripts_are_named(cli):
    """This base has no token for the first two bytes of a vowel sign, which are those of the danda too."""
    done = cli("build", extension(base("llama3")), "--json")
    assert "U+0940 to U+097F" in done.json["measurements"]["base"]["shared_ranges"]
    assert "can get other ids too" in done.err
    assert "unless it has a character from U+0940 to U+097F" in Path("dist/tok/README.md").read_text("utf-8")


def test_a_script_of_four_bytes_a_letter_is_learned():
    adlam = ["\U0001e900\U0001e923\U0001e924\U0001e922\U0001e944\U0001e925 \U0001e928\U0001e935"]
    result = extended(base("llama3"), adlam, new_tokens=12)
    assert result.measurements["base"]["shared_ranges"] == ["U+1E000 to U+1EFFF"]
    assert len(ids(plain(result.folder), adlam[0])) < 10


def test_a_small_source_in_another_script_is_served_too():
    sources = [f"./{write(f'{n}.jsonl', jsonl(rows))}" for n, rows in enumerate([MARATHI * 50, SENTENCES["Tamil"]])]
    result = hubtok.build(recipe("bpe", dataset=sources, options={"base": base("llama3"), "new_tokens": 50}))
    assert result.measurements["base"]["scripts"] == ["Devanagari", "Tamil"]
    assert len(result.measurements["sources"]) == 2


def test_latin_text_is_not_widened_and_the_card_says_how_much_other_text_changes():
    folder = base("llama3")
    result = extended(folder, FINNISH, new_tokens=40)
    record = result.measurements["base"]
    assert (record["scripts"], record["widened"]) == ([], False)
    assert (
        json.loads(plain(result.folder).to_str())["pre_tokenizer"]
        == json.loads(plain(folder).to_str())["pre_tokenizer"]
    )
    assert 0 < record["other_text_changed_percent"] < 50
    assert re.search(r"They replace \*\*[\d.]+%\*\*", (result.folder / "README.md").read_text("utf-8"))


def test_much_latin_text_that_gets_no_tokens_is_warned_of(cli):
    assert "get no new tokens" in cli("build", extension(base("llama3"), MARATHI + TEXT * 3)).err


def test_a_script_that_is_not_cut_is_not_widened_and_other_text_still_keeps_its_ids():
    folder = base("llama3")
    result = extended(folder, ["сегодня утром шёл дождь, ok", "завтра мы поедем в деревню"], new_tokens=30)
    record = result.measurements["base"]
    assert (record["scripts"], record["widened"], record["other_text_changed_percent"]) == (["Cyrillic"], False, 0)
    assert ids(plain(result.folder), ", ok") == ids(plain(folder), ", ok")


def test_a_model_type_that_replaces_the_splitter_is_refused_unless_it_is_kept(cli):
    folder = base("qwen", model_type="qwen2")
    assert "base_pattern: keep" in cli("build", extension(folder), code=3).err
    assert not Path("dist/tok").exists()
    result = extended(folder, new_tokens=100, base_pattern="keep")
    assert not result.measurements["base"]["widened"]
    assert beside_config(result, folder)(MARATHI[0]).input_ids == ids(plain(result.folder), MARATHI[0])


def test_a_step_that_cannot_be_widened_is_refused(cli):
    folder = base("llama3")
    edit(folder / "tokenizer.json", lambda file: file["pre_tokenizer"]["pretokenizers"].append(
        {"type": "Digits", "individual_digits": True}
    ))  # fmt: skip
    error = cli("build", extension(folder), code=2).err
    assert "Digits step" in error and "base_pattern: keep" in error


def test_a_base_that_drops_the_vowel_signs_is_refused(model, cli):
    error = cli("build", extension(model("google-bert/bert-base-uncased"), new_tokens=100), code=2).err
    assert "of this text, and no new token" in " ".join(error.split())


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda file: file["model"].update(dropout=0.1), "dropout"),
        (lambda file: file["model"].update(end_of_word_suffix="</w>"), "marks for a token's place"),
        (lambda file: file["model"].update(byte_fallback=False), "neither byte-level"),
        (lambda file: file["model"]["vocab"].update({"<0x00>": 9000}), "no token has the id 3"),
        (lambda file: file.pop("model"), "does not describe a tokenizer"),
    ],
)
def test_other_bases_that_cannot_be_extended_are_refused(change, reason, cli):
    edit(base("llama2") / "tokenizer.json", change)
    assert reason in " ".join(cli("build", extension("./base"), code=2).err.split())


@pytest.mark.parametrize("left_out", ["config.json", "tokenizer.json"])
def test_whispers_new_tokens_go_before_its_special_ones(model, left_out):
    from transformers import AutoProcessor

    shutil.copytree(model("openai/whisper-tiny"), "base", ignore=shutil.ignore_patterns(left_out))
    folder = extended("./base", new_tokens=40).folder
    tokenizer = AutoProcessor.from_pretrained(folder, language="marathi", task="transcribe").tokenizer
    ids = tokenizer(MARATHI[0]).input_ids
    assert (
        tokenizer.decode(ids) == f"<|startoftranscript|><|mr|><|transcribe|><|notimestamps|>{MARATHI[0]}<|endoftext|>"
    )
    assert (ids[-1], any(50257 <= number < 50297 for number in ids)) == (50297, True)


@pytest.mark.parametrize(
    ("config", "settings", "reason"),
    [
        ({"vocab_size": 9000, "text_config": {"vocab_size": 9000, "pad_token_id": 8999}}, {}, "as `pad_token_id`"),
        ({"audio_config": {"vocab_offset": 300}}, {}, "every id from 300 up"),
        ({"model_type": "bert"}, {"tokenizer_class": "CodeLlamaTokenizer"}, "what a CodeLlamaTokenizer does"),
    ],
)
def test_a_base_whose_model_could_not_use_an_extension_is_refused(cli, config, settings, reason):
    edit(base("llama2", **settings) / "config.json", lambda file: file.update(config))
    assert reason in " ".join(cli("build", extension("./base"), code=2).err.split())


def test_a_base_that_loses_the_text_is_refused(cli):
    edit(base("llama3") / "tokenizer.json", lambda file: file.update(normalizer={"type": "StripAccents"}))
    assert "of this text, and no new token" in " ".join(
        cli("build", extension("./base", new_tokens=20), code=2).err.split()
    )


def test_the_bases_paths_and_processor_are_not_carried_over():
    from transformers import AutoProcessor

    settings = {"_name_or_path": "/home/acme/model", "cache_dir": "acme", "processor_class": "Gemma3Processor"}
    folder = extended(base("gemma", **settings)).folder
    assert b"acme" not in files_of(folder)["tokenizer_config.json"]
    assert len(AutoProcessor.from_pretrained(folder)) == len(load(folder))


def test_a_template_that_doubles_the_bases_bos_is_a_note_and_add_bos_false_leaves_one(cli):
    folder = base("llama3", add_bos_token=True)
    template = str(write("chat.jinja", "{{ bos_token }}" + TEMPLATE))
    error = cli("build", extension(folder, chat_template=template)).err
    assert "the tokenizer adds too" in " ".join(error.split())
    after = beside_config(extended(folder, chat_template=template, add_bos=False), folder)
    messages = [{"role": "user", "content": "hello"}]
    ids = after(after.apply_chat_template(messages, tokenize=False)).input_ids
    assert ids == after.apply_chat_template(messages, return_dict=False)
    assert ids[0] == after.bos_token_id != ids[1]


def test_a_template_may_write_as_text_only_the_markers_that_the_bases_own_does(cli):
    folder = base("llama2", chat_template="[INST]" + TEMPLATE)
    extended(folder, chat_template=str(write("chat.jinja", "Be brief. [INST]" + TEMPLATE)))
    path = extension(folder, chat_template=str(write("chat.jinja", "<|im_start|>[INST]" + TEMPLATE)))
    assert "split up as text: <|im_start|>. Use" in " ".join(cli("build", path, code=2).err.split())


def test_a_merge_that_would_make_a_token_of_the_base_is_left_out():
    """Llama 3 has tokens that no merge makes."""
    folder = base("llama3")
    edit(folder / "tokenizer.json", lambda file: file["model"]["vocab"].update({"zq": len(file["model"]["vocab"])}))
    edit(folder / "tokenizer.json", lambda file: file.update(post_processor=None))  # its bos id is now that token's
    result = extended(folder, ["xzq yzq vzq kkj"] * 3, new_tokens=1)
    assert plain(folder).get_vocab().items() <= plain(result.folder).get_vocab().items()
    assert plain(result.folder).get_vocab_size() == plain(folder).get_vocab_size() + 1


def test_special_tokens_in_the_corpus_are_not_learned():
    result = extended(base("qwen"), ["<tool_call>zq</s>"] * 50 + ["zx zx"], new_tokens=2)
    new = plain(result.folder)
    assert {new.id_to_token(new.get_vocab_size() - n) for n in (1, 2)} <= {"zq", "zx", "Ġz"}


def test_tokens_and_templates_in_other_files_carry_over():
    folder = base("llama3", additional_special_tokens=["<|tool|>"])
    write(folder / "chat_template.jinja", "A" + TEMPLATE)
    write(folder / "additional_chat_templates/tool_use.jinja", "B" + TEMPLATE)
    before, after = load(folder), load(extended(folder).folder)
    assert after.convert_tokens_to_ids("<|tool|>") == before.convert_tokens_to_ids("<|tool|>") == len(before) - 1
    assert after.chat_template == before.chat_template == {"default": "A" + TEMPLATE, "tool_use": "B" + TEMPLATE}


def test_a_base_with_no_tokenizer_json_is_read_through_transformers(model):
    shutil.copytree(model(GPT2), "base", ignore=shutil.ignore_patterns("tokenizer.json"))
    assert ids(plain(extended("./base").folder), TEXT[0]) == ids(plain(model(GPT2)), TEXT[0])


def test_the_recipe_may_replace_the_bases_settings():
    template = str(write("chat.jinja", "C" + TEMPLATE))
    after = load(extended(base("llama3"), chat_template=template, model_max_length=99, padding_side="right").folder)
    assert (after.chat_template, after.model_max_length, after.padding_side) == ("C" + TEMPLATE, 99, "right")


def test_the_size_is_exact_or_the_error_says_what_works(cli):
    folder = base("llama3")
    size = plain(folder).get_vocab_size()
    assert len(load(extended(folder, vocab_size=size + 7).folder)) == size + 7
    assert f"`new_tokens: {size}`" in " ".join(cli("build", extension(folder, vocab_size=size), code=2).err.split())
    error = " ".join(cli("build", extension(folder, new_tokens=50_000), code=2).err.split())
    most = int(re.search(r"to (\d+) or fewer", error)[1])
    assert len(load(extended(folder, out="most", new_tokens=most).folder)) == size + most
    assert "Add text" in cli("build", extension(folder, ["<s>"]), code=2).err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"base": "./base"}, "needs a size"),
        ({"base": "./base", "new_tokens": 5, "vocab_size": 500}, "one of the two"),
        ({"base": "./base", "new_tokens": 5, "span": "phrase"}, "cannot go with options.base"),
        ({"new_tokens": 5}, "no use without options.base"),
    ],
)
def test_keys_that_do_not_go_together_are_refused(options, message, cli):
    assert message in " ".join(cli("check", recipe("bpe", MARATHI, options=options), code=2).err.split())


def in_json(change):
    def changed(data):
        file = json.loads(data)
        change(file)
        return json.dumps(file).encode()

    return changed


ROUND_THE_TEXT = {"type": "BertProcessing", "cls": ["<s>", 400], "sep": ["</s>", 401]}


def swap_two_ids(file):
    vocab = file["model"]["vocab"]
    vocab["a"], vocab["b"] = vocab["b"], vocab["a"]


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("tokenizer.json", in_json(swap_two_ids), "differ once loaded"),
        ("tokenizer.json", in_json(lambda file: file["model"]["merges"].pop()), "no text makes the new token"),
        ("tokenizer.json", in_json(lambda file: file.update(post_processor=ROUND_THE_TEXT)), "other special tokens"),
        ("tokenizer.json", in_json(lambda file: file.update(normalizer={"type": "Lowercase"})), "decodes as"),
        ("tokenizer.json", in_json(lambda file: file["model"]["merges"].pop(0)), "other ids than the base gave"),
        ("tokenizer_config.json", lambda data: with_keys(data, eos_token="<s>"), "special tokens differ"),
        ("tokenizer_config.json", lambda data: with_keys(data, padding_side="right"), "its padding_side is"),
        ("chat_template.jinja", lambda data: data + b"!", "its chat template writes"),
    ],
)
def test_verification_stops_files_that_lose_what_the_base_had(name, change, message, spoil, cli):
    spoil(name, change)
    assert message in " ".join(cli("build", extension(base("inverted")), code=3).err.split())


def test_a_hub_base_is_pinned_and_a_change_to_it_is_noticed(hub, cli):
    hub.seed("maker/model", files_of(base("llama3")))
    path = extension("maker/model")
    assert cli("run", path, "--json").json["status"] == "published"
    readme = hub.files("tester/tok")["README.md"].decode()
    assert re.search(r'base: "maker/model@[0-9a-f]{40}"', readme)
    assert cli("run", path, "--json").json["status"] == "up-to-date"
    config = hub.files("maker/model")["tokenizer_config.json"]
    hub.seed("maker/model", {"tokenizer_config.json": with_keys(config, model_max_length=8192)})
    cli("run", path)
    assert json.loads(hub.files("tester/tok")["tokenizer_config.json"])["model_max_length"] == 8192


def test_a_repo_cannot_be_its_own_moving_base(hub, cli):
    hub.seed("tester/tok", files_of(base("llama3")))
    assert "base: tester/tok@" in " ".join(cli("run", extension("tester/tok"), code=2).err.split())


@pytest.mark.parametrize(
    ("layout", "architecture"),
    [
        ("llama3", "tied"),
        ("llama2", "untied"),
        ("llama3", "encoder-decoder"),
        ("llama3", "masked"),
        ("gemma", "per-layer"),
    ],
)
def test_the_cards_lines_grow_a_model_as_grow_model_does(layout, architecture, hub, cli):
    import torch
    from test_grow import tiny

    from hubtok.torch.grow import grow_model

    folder = base(layout)
    model = tiny(architecture, plain(folder).get_vocab_size())
    model.save_pretrained(folder)
    hub.seed("maker/model", files_of(folder))
    cli("run", extension("maker/model"))
    names = {}
    for block in re.findall(r"```python\n(.*?)```", hub.files("tester/tok")["README.md"].decode(), re.DOTALL):
        exec(block, names)
    torch.testing.assert_close(names["model"].state_dict(), grow_model(model, "tester/tok").state_dict())


def test_qwen_is_widened_to_the_pattern_that_llama_cpp_has(cli):
    folder = extended(base("qwen"), runtimes=["llama.cpp"]).folder
    assert cli("export", folder, "--format", "gguf", "--out", "vocab.gguf", "--json").json["pre"] == "qwen35"
    assert "`base_pattern: widen`" in cli("build", extension(base("qwen", model_type="qwen2")), code=3).err
    assert "PreTrainedTokenizerFast" in extended("./base", base_pattern="widen").warnings[0]


def test_an_extension_can_be_extended_again():
    first = extended(base("llama3"), out="first")
    second = extended(first.folder, SENTENCES["Tamil"], out="second", new_tokens=50)
    text = " ".join([*MARATHI, *TEXT])
    assert ids(plain(second.folder), text) == ids(plain(first.folder), text)


def test_the_number_of_workers_does_not_change_the_files(cli):
    path = extension(base("llama2"))
    for workers in (1, 2):
        cli("build", path, "--workers", workers, "--out", f"out{workers}")
    assert files_of("out1/tok") == files_of("out2/tok")


def test_the_shipped_recipe_runs(hub, cli, model):
    hub.seed(SMOLLM2, files_of(model(SMOLLM2)))
    rows = [f"{row} {number}" for number in range(40) for row in MARATHI]
    card = "---\nconfigs: [{config_name: '20231101.mr', data_files: [{split: train, path: 'mr/train-*'}]}]\n---\n"
    hub.seed("wikimedia/wikipedia", {"README.md": card.encode(), "mr/train-0.parquet": parquet(rows)}, "dataset")
    cli("run", ROOT / "recipes/smollm2-marathi.yaml", "--set", "options.new_tokens=300")
    assert len(load("tester/smollm2-marathi")) == 49152 + 300


@pytest.mark.parametrize(("repo", "most"), [(SMOLLM2, 1.97), (GPT2, 1.92)])
@pytest.mark.slow
def test_real_marathi_takes_under_two_tokens_a_word(repo, most, model, data):
    options = {"base": str(model(repo)), "new_tokens": 8000}
    result = hubtok.build(recipe("bpe", dataset=str(data / "marathi/train-*"), options=options))
    rows = texts(data / "marathi/heldout.jsonl.gz")
    tokens = sum(map(len, beside_config(result, model(repo))(rows, verbose=False).input_ids))
    assert tokens / sum(len(row.split()) for row in rows) <= most
