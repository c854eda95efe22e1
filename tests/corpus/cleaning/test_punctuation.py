"""Cleaning that respects each script, and that says what it cannot do."""

import pytest
import regex
from helpers import ROOT, built, files_of, recipe, rows_of, vocab_of, write

import hubtok
from hubtok.artifact.upgrade import FORMAT_1_PUNCTUATION
from hubtok.corpus.cleaning.steps import punctuation_pattern

STRIP = {"punctuation": "strip"}


def stripped(text, language=None, **rules):
    path = write("a.txt", text)
    clean = {"unicode": "NFC", "whitespace": "collapse", **STRIP, **rules}
    (row,) = rows_of({"path": path, "format": "text", "language": language}, clean=clean)
    return row


def characters(result):
    return "".join(list(vocab_of(result))[5:])


@pytest.mark.parametrize(
    ("word", "language"),
    [
        *((word, None) for word in ("O‘g‘lim", "il·lusió", "צ׳יפס", "הדו״ח", "བོད་སྐད", "it’s")),
        *((word, None) for word in ("סנדוויץ׳", 'צה"ל', "ինչո՞ւ", "ᠮᠣᠩ\u180aᠭᠣᠯ", "ဤ၏")),
        ("tog‘", "uz"),
        ("tog'", "uzn"),
        ("EU:n", "fi"),
        ("col.legi", "ca"),
        ("‘ohana", "haw"),
        ("ch'ich'", "quc"),
    ],
)
def test_a_mark_that_is_part_of_a_words_spelling_never_splits_it(word, language):
    assert stripped(f"«{word}», ({word}).", language) == f"{word} {word}"


@pytest.mark.parametrize(
    ("text", "language", "cleaned"),
    [
        ("end.Next a:b U.S. well-made a_b", "en", "end Next a b U S well made a b"),
        ("‚Guten Tag‘ 'so'", "de", "Guten Tag so"),
        ("马克·吐温，好", "zh", "马克 吐温 好"),
        ("བོད། སྐད༎", "bo", "བོད སྐད"),
        ("राम।सीता", "mr", "राम सीता"),
    ],
)
def test_other_punctuation_still_goes(text, language, cleaned):
    assert stripped(text, language) == cleaned


def test_every_mark_that_unicode_puts_inside_words_stays_unless_it_ends_a_clause():
    pattern = regex.compile(punctuation_pattern(None, ""))
    marks = regex.findall(r"\p{P}", "".join(map(chr, range(0x20000))))
    inside_words = regex.compile(r"[\p{WB=MidLetter}\p{WB=MidNumLet}\p{WB=Single_Quote}\p{WB=ALetter}]")
    kept = {mark for mark in marks if not pattern.search(f"a{mark}b")}
    assert {mark for mark in marks if inside_words.match(mark)} - kept == set(".:․︓﹒﹕．：\u0387")
    assert not [mark for mark in kept if regex.match(r"\p{Term}", mark)]


@pytest.mark.parametrize("name", ["ami/validation.jsonl.gz", "languages/hi.txt", "languages/zh-TW.txt"])
def test_text_with_no_such_words_is_cleaned_as_it_always_was(data, name):
    text = "\n".join(rows_of({"path": data / name, "format": None if "json" in name else "text"}))
    text = regex.sub(r"[\d%％&@#]", "a", text)  # which are spoken
    assert regex.sub(punctuation_pattern(None, ""), " ", text) == regex.sub(FORMAT_1_PUNCTUATION, " ", text)


def test_a_format_1_folder_keeps_the_rules_that_it_was_built_with():
    text = "O‘g‘lim il·lusió it’s"
    assert hubtok.load_cleaner(ROOT / "tests/stored/format-1/example-ctc")(text) == "o g lim il lusió it’s"
    assert hubtok.load_cleaner(hubtok.build(ROOT / "recipes/examples/ctc.yaml").folder)(text) == text.lower()


@pytest.mark.parametrize("keys", [{"options": {"keep": "-]"}}, {"clean": {"keep_punctuation": ["-", "]"]}}], ids=str)
def test_a_kept_mark_is_not_stripped(keys):
    result = built(rows=["peut-être, oui]"], **keys | {"clean": STRIP | keys.get("clean", {})})
    assert hubtok.load_cleaner(result.folder)("peut-être, oui]") == "peut-être oui]"
    assert result.measurements["total_characters"] == len("peut-être oui]")


def test_a_rule_in_the_normal_form_acts_with_no_warning():
    result = built(rows=["\u095b b"], clean={"replace": {"\u091c\u093c": "z"}, "remove": [r"[\u2000-\u200f]"]})
    assert (characters(result), result.warnings) == ("bz", [])


def test_turkish_case_rules_are_never_guessed(cli):
    keys = {"clean": {"case": "lower"}, "card": {"language": ["en", "tr"]}}
    assert "Give each source its `language`" in cli("check", recipe(rows=["I think"], **keys), code=2).err
    assert "ı" not in vocab_of(built(dataset={"path": "recipe.jsonl", "language": "en"}, **keys))


@pytest.mark.parametrize("code", ["tr", "tur", "tr_TR", "aze", "azj-Latn"])
def test_any_code_for_turkish_gives_its_case_rules(code):
    by_card = built(rows=["İzmir I"], clean={"case": "lower"}, card={"language": code})
    assert (characters(by_card), by_card.warnings) == ("imrzı", [])
    assert characters(built(dataset={"path": "recipe.jsonl", "language": code}, clean={"case": "lower"})) == "imrzı"


def test_compare_applies_a_ctc_tokenizers_own_cleaning(cli):
    text = ROOT / "recipes/examples/model-written-meeting.txt"
    folder = hubtok.build(ROOT / "recipes/examples/ctc.yaml").folder
    assert cli("compare", folder, "--text", text, "--json").json["measurements"]["unknown_percent"] == 0
    assert "cleaned by that tokenizer's own rules" in cli("compare", folder, "--text", text).out
    write("bare/vocab.json", files_of(folder)["vocab.json"])
    assert cli("compare", "bare", "--text", text, "--json").json["measurements"]["unknown_percent"] > 3


def test_text_in_another_case_than_the_base_is_warned_of():
    base = built(rows=["HELLO"], out="base").folder
    assert (
        "Set `clean.case: upper`" in built(rows=["Hello"], options={"base": base}, clean={"case": "keep"}).warnings[0]
    )
    assert not built(rows=["Hello é"], options={"base": base}, clean={"case": "upper"}).warnings
