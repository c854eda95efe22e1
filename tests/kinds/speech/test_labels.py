"""Labels say what was spoken. The texts here are model-written."""

import gzip
import json
import random
import unicodedata
from collections import Counter
from pathlib import Path

import pytest
import regex
from helpers import built, load, recipe, write

import hubtok

STRIP = {"punctuation": "strip"}
WAV2VEC2 = "facebook/wav2vec2-base-960h"


def table(rows, locale):
    lines = [f"{number}.mp3\t{row}\t{code}" for number, (row, code) in enumerate(zip(rows, locale, strict=False))]
    return f"./{write('train.tsv', chr(10).join(['path' + chr(9) + 'sentence' + chr(9) + 'locale', *lines]))}"


def rows_of(cli, path):
    cli("text", path, "--out", "rows.txt", "--force")
    return Path("rows.txt").read_text("utf-8").splitlines()


def test_a_bases_case_changes_only_its_own_letters_and_only_where_that_can_be_undone(cli, model):
    rows = ["საქართველო", "Maße café", "Երևան", "ılık"]
    path = recipe(rows=rows, options={"base": model(WAV2VEC2)})
    clean = hubtok.load_cleaner(hubtok.build(path).folder)
    assert rows_of(cli, path) == list(map(clean, rows)) == ["საქართველო", "MAßE CAFÉ", "Երևան", "ıLıK"]
    assert "a" not in load("dist/tok").get_vocab()
    turkish = recipe(dataset=table(["ılık şiir"], ["tr"]), options={"base": model(WAV2VEC2)})
    assert rows_of(cli, turkish) == ["ILIK ŞİİR"]


@pytest.mark.parametrize(
    ("locale", "row", "label"),
    [
        ("en", "It rose 5% to 3.50 at AT&T, #1 (at 6:45), or -2.", "It rose 5% to 3.50 at AT&T #1 at 6:45 or -2"),
        ("mt", "Dar ta' Marija, qal.", "Dar ta' Marija qal"),
        ("MT", "Dar ta' Marija, qal.", "Dar ta' Marija qal"),
        ("af", "Dit is 'n huis, 'nee' sê hy.", "Dit is 'n huis nee sê hy"),
    ],
)
def test_strip_keeps_what_is_spoken_by_the_language_of_the_table(cli, locale, row, label):
    path = recipe(dataset=table([row], [locale]), clean=STRIP)
    assert rows_of(cli, path) == [hubtok.load_cleaner(hubtok.build(path).folder)(row)] == [label]


def test_a_table_whose_later_rows_have_another_locale_is_a_stop_if_rules_go_by_it(cli):
    dataset = table(["Dar ta' Marija u dar oħra."] * 90_000, ["mt"] * 89_999 + ["en"])
    assert "other languages too" in cli("build", recipe(dataset=dataset, clean=STRIP), code=2).err
    cli("build", recipe(dataset=dataset))


@pytest.mark.parametrize("kind", ["ctc-char", "speech-bpe"])
def test_a_cased_vocabulary_has_both_cases_and_georgian_has_one(kind):
    rows = ["Bu çay uzun ve ılık.", "bu su iyi", "საქართველო"]
    tokenizer = load(built(kind, rows, options={"vocab_size": 50} if kind != "ctc-char" else {}).folder)
    assert tokenizer.unk_token_id not in tokenizer("Ve Uzun Çay İyi Ilık").input_ids
    assert "Ს" not in tokenizer.get_vocab()


@pytest.mark.parametrize("code", ["tr", "hi", "zh-TW"])
def test_the_figure_for_unknowns_holds_for_new_text(data, code):
    rows = (data / f"languages/{code}.txt").read_text("utf-8").splitlines()
    random.Random(0).shuffle(rows)
    result = built(rows=rows[:100], options={"keep": "()"})
    known, text = {" ", *load(result.folder).get_vocab()}, " ".join(rows[100:])
    unknown = 100 * sum(char not in known for char in text) / len(text)
    assert unknown / 3 < result.measurements["new_text_unknown_percent"] < unknown * 3


def spoken(text):
    """Its letters, marks, digits and spoken signs, with case set aside."""
    text = unicodedata.normalize("NFD", text.replace("İ", "i").replace("ı", "i").lower())
    return Counter(regex.findall(r"(?!\p{Default_Ignorable_Code_Point})[\p{L}\p{M}\p{N}\p{Sc}%&@#]", text))


NEWS = {"bod": "bo", "eng": "en", "fas": "fa", "kat": "ka", "kor": "ko", "sin": "si", "tam": "ta", "tha": "th"}
TABLES = ["formats/common_voice", "formats/kaldi", "formats/librispeech", "formats/ljspeech", "formats/nemo", "audio"]


@pytest.mark.parametrize("name", [*TABLES, "ami/validation.jsonl.gz", *NEWS])
def test_cleaning_real_text_loses_nothing_that_is_spoken(cli, data, name):
    source = {"path": str(data / name)}
    if name in NEWS:
        lines = gzip.decompress((data / f"news/{name}.txt.gz").read_bytes()).decode().splitlines()
        source = {"path": f"./{write('news.jsonl', chr(10).join(json.dumps({'text': row}) for row in lines))}"}
        source["language"] = NEWS[name]
    options = {"keep": "", "word_delimiter": " ", "drop": "()[]<>{}（）"}
    raw = rows_of(cli, recipe(dataset=source, options=options))
    rules = STRIP | {"case": "lower"}
    for numbers in ("keep", "spell" if NEWS.get(name, "bo") not in ("bo", "si") else "skip"):
        path = recipe(dataset=source, clean=rules | {"numbers": numbers}, options=options)
        clean = hubtok.load_cleaner(hubtok.build(path).folder)
        kept = list(filter(clean.keeps, raw))
        labels = list(map(clean, kept))
        assert rows_of(cli, path) == labels == list(map(clean, labels))
        lost = sum((spoken(row) - spoken(label) for row, label in zip(kept, labels, strict=True)), Counter())
        assert not [char for char in lost if numbers == "keep" or not char.isdecimal()]
        assert len(kept) >= 0.7 * len(raw)


def test_verify_names_an_unknown_letter_as_it_is_written():
    folder = built(rows=["the cafe", "a fee"]).folder
    (error,) = hubtok.verify(folder, text=f"./{write('new.txt', 'the café')}").errors
    assert "unknown or lost: é." in error.message


@pytest.mark.parametrize(
    ("rows", "rules"),
    [
        (["жаңы таң", "миң жаӊы", "аң"], {"ӊ": "ң"}),
        (["ṣé o ṣe", "mo ṣe é", "Șé ẹ̀kọ́", "e\u0329\u0301ja ẹja"], {"Ș": "Ṣ", "é\u0329": "ẹ́"}),
        (["o`zbek tili", "g`oya"], {"`": "'"}),
        (["كتـاب جميل"], {"ـ": ""}),
        (["ئۇ <سىز> دېدى"], None),
        (["[he] said that he would", "a [noise] is a noise"], {"[noise]": " "}),
    ],
)
def test_the_audit_finds_look_alikes_and_deletes_no_speech(cli, rows, rules):
    found = cli("audit", recipe(rows=rows), "--json").json
    assert found["findings"]
    block = found["block"] and hubtok.load_recipe(write("a.yaml", "kind: bpe\ndataset: a\nrepo: a\n" + found["block"]))
    assert (block and block.clean.replace) == rules


@pytest.mark.parametrize("code", NEWS)
def test_the_audit_finds_no_look_alikes_where_there_are_none(cli, data, code):
    source = {"path": str(data / f"news/{code}.txt.gz"), "language": NEWS[code]}
    findings = cli("audit", recipe(dataset=source), "--json").json["findings"]
    spellings = {char for one in findings if one["problem"] == "two spellings" for char in one["characters"]}
    assert not regex.search(r"[\p{Latin}\p{Cyrillic}]", "".join(spellings))
