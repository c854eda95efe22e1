"""Extending Unigram, WordPiece and SentencePiece bases, and adding named tokens to any."""

import io
import json
from pathlib import Path

import pytest
import sentencepiece
from bases import LAYOUTS, TEXT, WITH_UNKNOWNS, base
from helpers import ENGLISH, GPT2, MARATHI, built, files_of, load, recipe, write

import hubtok
from hubtok.artifact.store import Store
from hubtok.tokenizer.chat import ChatTrial
from hubtok.tokenizer.consumer import Consumer


def extension(place, rows=MARATHI, **options):
    return built("bpe", rows, options={"base": place, "new_tokens": 200} | options)


@pytest.mark.parametrize("layout", WITH_UNKNOWNS)
def test_a_script_that_the_base_lacks_stops_being_unknown_and_other_text_keeps_its_ids(layout):
    old = load(base(layout))
    result = extension("./base")
    new = load(result.folder)
    assert (old.get_vocab().items() <= new.get_vocab().items(), len(new)) == (True, len(old) + 200)
    assert new([*ENGLISH, "“ж” 中"]).input_ids == old([*ENGLISH, "“ж” 中"]).input_ids
    words = " ".join(word for row in MARATHI for word in row.split() if min(word) >= "\u0900" and max(word) < "\u0980")
    assert old.unk_token_id in old.encode(words)
    assert new.decode(new.encode(words), skip_special_tokens=True).strip() == words
    assert len(new.tokenize("आहे")) == 1


@pytest.mark.parametrize("layout", WITH_UNKNOWNS)
def test_too_few_tokens_for_a_scripts_letters_stop_the_build(cli, layout):
    path = recipe("bpe", MARATHI, options={"base": base(layout), "new_tokens": 9})
    assert "Raise `options.new_tokens`" in cli("build", path, code=2).err


@pytest.mark.parametrize("layout", WITH_UNKNOWNS)
def test_a_sign_that_the_script_shares_gets_an_id_and_is_named(layout):
    result = extension(base(layout), ["سلام، دوست من، خوبی؟"] * 9, new_tokens=22 if layout == "word-piece" else 14)
    assert result.measurements["unknown_percent"] == 0
    assert result.measurements["base"]["shared_ranges"] == ["U+060C", "U+061F"]


def test_a_long_word_of_a_script_without_spaces_is_not_unknown_to_word_piece():
    rows = ["ภาษาไทยไม่เว้นวรรค" * count for count in range(1, 12)]
    assert extension(base("word-piece"), rows, new_tokens=34).measurements["unknown_percent"] == 0


def sentencepiece_model(model_type):
    model = io.BytesIO()
    settings = {"model_type": model_type, "byte_fallback": model_type == "bpe", "hard_vocab_limit": False}
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(TEXT),
        model_writer=model,
        vocab_size=420,
        minloglevel=2,
        user_defined_symbols=["."],
        **settings,
    )
    return write("base/mine.model", model.getvalue())


@pytest.mark.parametrize("model_type", ["bpe", "unigram"])
@pytest.mark.parametrize("options", [{"new_tokens": 200, "add_tokens": ["<think>"]}, {"trim": "used"}], ids=str)
def test_a_lone_model_is_kept_in_step(model_type, options):
    old = sentencepiece.SentencePieceProcessor(model_file=str(sentencepiece_model(model_type)))
    rows = TEXT[:5] if "trim" in options else MARATHI
    folder = built("bpe", rows, options={"base": "./base"} | options).folder
    new = sentencepiece.SentencePieceProcessor(model_file=str(folder / "tokenizer.model"))
    tokenizer = load(folder)
    assert new.encode([*rows, *TEXT]) == tokenizer([*rows, *TEXT]).input_ids
    assert new.encode(TEXT[:5], out_type=str) == old.encode(TEXT[:5], out_type=str)
    assert len(new) == len(tokenizer) != len(old)


@pytest.mark.parametrize("layout", ["llama3", "mistral", *WITH_UNKNOWNS])
def test_named_tokens_need_no_dataset(layout):
    old = load(base(layout))
    options = {"base": "./base", "add_tokens": ["<think>"], "special_tokens": {"pad": "<pad>", "extra": ["<|tool|>"]}}
    folder = built("bpe", options=options).folder
    new = load(folder)
    size = len(old)
    assert new.convert_tokens_to_ids(["<pad>", "<|tool|>", "<think>"]) == [size, size + 1, size + 2]
    assert (new.pad_token_id, new(ENGLISH).input_ids) == (size, old(ENGLISH).input_ids)
    assert new.decode(new.encode("<|tool|><think>"), skip_special_tokens=True).strip() == "<think>"
    think = old.encode("<think>", add_special_tokens=False)
    assert json.loads(files_of(folder)["base_ids.json"])[size - 1 :] == [size - 1, [], [], think]


def test_a_chat_template_may_use_the_named_tokens():
    template = write("chat.jinja", "{% for m in messages %}{{ m.content }}<|over|>{% endfor %}")
    options = {"base": base("qwen"), "special_tokens": {"extra": ["<|over|>"]}, "chat_template": template}
    assert "eos_token_id = [401, 403]" in files_of(built("bpe", options=options).folder)["README.md"].decode()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"special_tokens": {"eos": "<end>"}}, "takes only `pad`, `extra` and `assigned`"),
        ({"trim": True, "new_tokens": 5}, "Use two recipes"),
        ({"trim": True, "base_pattern": "keep"}, "has no use"),
        ({"trim": True, "base": None}, "has no use without options.base"),
    ],
)
def test_what_cannot_work_is_refused_by_check(cli, options, message):
    assert message in cli("check", recipe("bpe", MARATHI, options={"base": "./base"} | options), code=2).err


def test_tibetan_syllables_keep_their_dots_on_a_base_with_bytes():
    rows = ["བོད་ཀྱི་སྐད་ཡིག་ནི་གལ་ཆེན་པོ་རེད། ང་ཚོས་སློབ་སྦྱོང་བྱེད་ཀྱི་ཡོད།"] * 9
    assert extension(base("mistral"), rows, new_tokens=70).measurements["tokens"] < 9 * 15


@pytest.mark.parametrize("layout", LAYOUTS | WITH_UNKNOWNS)
def test_trimming_splits_the_corpus_as_before_and_still_writes_other_text(layout):
    old = load(base(layout))
    rows = [*TEXT[:3], f" {TEXT[3]}\n\n{TEXT[4]}  "]
    folder = built("bpe", rows, options={"base": "./base", "trim": "used"}).folder
    new = load(folder)
    assert len(new) < len(old) - 20
    base_ids = json.loads(files_of(folder)["base_ids.json"])
    assert [[base_ids[number] for number in ids] for ids in new(rows).input_ids] == old(rows).input_ids
    for text in TEXT if layout in WITH_UNKNOWNS else [*TEXT, *MARATHI, "😀\0"]:
        assert new.decode(new.encode(text)) == old.decode(old.encode(text))
    assert ("ж" in new.get_vocab()) is False


@pytest.mark.parametrize("layout", ["llama3", "llama2"])
def test_trimming_to_a_size_keeps_the_most_used(cli, layout):
    size = len(load(base(layout))) - 60
    options = {"base": "./base", "trim": True, "vocab_size": size}
    new = load(built("bpe", TEXT, options=options).folder)
    assert (len(new), new.tokenize("a the")[-1][1:]) == (size, "the")
    assert "must be from" in cli("build", recipe("bpe", TEXT, options=options | {"vocab_size": 9999}), code=2).err


def test_the_gate_refuses_a_trim_that_keeps_other_tokens(cli):
    options = {"base": base("word-piece"), "trim": "used"}
    hubtok.run(recipe("bpe", TEXT[:3], options=options))
    assert Path("dist/tok/base_ids.json").exists()
    assert "changed meaning" in cli("run", recipe("bpe", TEXT[3:6], options=options), code=3).err


BERT, T5 = "google-bert/bert-base-cased", "google-t5/t5-small"


def test_trimming_keeps_new_text_in_the_corpuss_script_and_says_how_much_changes(model):
    old = load(model("google-bert/bert-base-multilingual-cased"))
    changed = {}
    for how in (True, "used"):
        result = built("bpe", MARATHI[:30], options={"base": old.name_or_path, "trim": how}, out=str(how))
        new = load(result.folder)
        changed[how] = 100 * sum(new.tokenize(row) != old.tokenize(row) for row in MARATHI[30:]) / len(MARATHI[30:])
        assert result.measurements["base"]["changed_rows_percent"] == pytest.approx(changed[how], abs=20)
        assert (len(new) < len(old) / 10, "город" in new.get_vocab()) == (True, False)
    assert changed[True] < 15 < 60 < changed["used"]


def test_a_trimmed_base_does_not_depend_on_the_day():
    dated = "{{ strftime_now('%Y %B') }}{% for m in messages %}{{ m.content }}{{ eos_token }}{% endfor %}"
    with Consumer() as consumer:
        loaded = consumer.load(Store.open(base("llama3", chat_template=dated)))
        assert ChatTrial(loaded).frames[0] == "2025 January"


def test_trimming_keeps_what_a_config_or_a_runtime_names(model):
    whisper = load(built("bpe", TEXT[:3], options={"base": model("openai/whisper-tiny"), "trim": "used"}).folder)
    assert "" in whisper.get_vocab()
    tokens = load(base("llama3")).convert_ids_to_tokens([398, 399])
    write("base/config.json", json.dumps({"model_type": "llama", "stop_token_ids": [398], "image_token_index": 399}))
    assert {*tokens} <= load(built("bpe", ["a"], options={"base": "./base", "trim": "used"}).folder).get_vocab().keys()


@pytest.mark.parametrize(("repo", "new"), [(BERT, "naïvety"), (T5, "{"), (GPT2, "Zürich")])
def test_a_token_that_is_there_is_left_alone_and_any_other_is_added(cli, model, repo, new):
    old = load(model(repo))
    path = recipe("bpe", None, options={"base": model(repo), "add_tokens": ["gene" if repo != GPT2 else "the", new]})
    assert "left alone" in cli("build", path).out
    tokenizer = load("dist/tok")
    assert (len(tokenizer), tokenizer("a general theme").input_ids) == (len(old) + 1, old("a general theme").input_ids)
    assert tokenizer.decode([len(old)]) == new
    assert len(old) in tokenizer(f"a {new} b").input_ids


def test_the_name_of_a_bytes_token_is_not_added(cli):
    path = recipe("bpe", None, options={"base": base("llama3"), "add_tokens": ["é"]})
    assert "a token for other text" in cli("build", path, code=2).err


def llama_with_reserved():
    tokenizer = load(base("llama3"))
    tokenizer.add_tokens([f"<|reserved_special_token_{number}|>" for number in range(3)], special_tokens=True)
    tokenizer.backend_tokenizer.save("base/tokenizer.json")
    write("base/config.json", json.dumps({"model_type": "llama", "vocab_size": 405, "pad_token_id": 402}))
    return Path("base").resolve()


@pytest.mark.parametrize(("is_bert", "first"), [(True, 1), (False, 403)])
def test_reserved_tokens_of_a_base_take_names_and_no_id_moves(cli, model, is_bert, first):
    place = model(BERT) if is_bert else llama_with_reserved()
    old, names = load(place), ["<e1>", "</e1>"]
    new = load(built("bpe", options={"base": place, "special_tokens": {"assigned": names}}).folder)
    assert (len(new), new("<e1></e1>", add_special_tokens=False).input_ids) == (len(old), [first, first + 1])
    assert (new(ENGLISH).input_ids, new.decode([first], skip_special_tokens=True)) == (old(ENGLISH).input_ids, "")
    options = {"base": place, "special_tokens": {"assigned": [f"<{number}>" for number in range(999)]}}
    assert "reserved tokens for the 999 names" in cli("build", recipe("bpe", None, options=options), code=2).err


# Model-written. Its tones stand on letters that have no precomposed form with them.
YORUBA = ["Ẹ̀kọ́ dára púpọ̀ fún àwọn ọmọ wa.", "Ọ̀rẹ́ mi fẹ́ràn ẹ̀wà àti ọ̀gẹ̀dẹ̀.", "Wọ́n lọ sí ọjà ní òwúrọ̀ yìí."] * 5
STRESSED = ["Моя́ сестра́ чита́ет кни́гу, а брат пи́шет письмо́."] * 9


@pytest.mark.parametrize("layout", ["llama3", "qwen", "prefixed"])
@pytest.mark.parametrize(("rows", "word"), [(YORUBA, "ọ̀gẹ̀dẹ̀"), (STRESSED, "чита́ет")], ids=["Latin", "Cyrillic"])
def test_combining_marks_stay_with_their_letters(layout, rows, word):
    split = load(extension(base(layout), rows, new_tokens=40).folder).backend_tokenizer.pre_tokenizer.pre_tokenize_str
    before = load("base").backend_tokenizer.pre_tokenizer.pre_tokenize_str
    assert len(split(f"a {word}")) == 2 < len(before(f"a {word}"))
    assert all([piece for piece, _ in split(row)] == [piece for piece, _ in before(row)] for row in ENGLISH)


def test_the_card_of_a_local_base_has_a_command_that_runs():
    card = files_of(extension(base("llama3"), new_tokens=9).folder)["README.md"].decode()
    assert "--format model --model path/to/base --out my-model" in card
