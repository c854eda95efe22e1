"""`clean.numbers`. The texts are model-written."""

import pickle

import pytest
import regex
from helpers import built, files_of, load, recipe, write

import hubtok
from hubtok.corpus.cleaning.numbers import spelled_languages, spelling_language


@pytest.mark.parametrize(
    ("language", "text", "said"),
    [
        (
            "en",
            "She had 21 goats (and 12,500 hens).",
            "She had twenty-one goats (and twelve thousand five hundred hens).",
        ),
        ("en", "WE NEED 3", "WE NEED THREE"),
        ("mr", "माझ्याकडे २१ आंबे आणि 2500 रोपे आहेत.", "माझ्याकडे एकवीस आंबे आणि दोन हजार पाचशे रोपे आहेत."),
        ("tur", "Tam 342 kişi geldi.", "Tam üç yüz kırk iki kişi geldi."),
        ("fr", "Il y a 12\u202f500 livres.", "Il y a douze mille cinq cents livres."),
        ("zh-TW", "我有15本書。", "我有十五本書。"),
        ("sr-Latn", "Ima 5 stolova.", "Ima pet stolova."),
        ("ro", "Are 25 de ani.", "Are douăzeci și cinci de ani."),
    ],
)
def test_a_whole_number_is_spelled(language, text, said):
    assert hubtok.spell_numbers(text, spelling_language([language])) == said


UNSURE = {
    "en": ["in 1984", "on 5 May", "on May 5", "Oct. 5", "the 5th", "$5", "5 €", "Rs. 500", "3.50", "5%", "at 6:45"],
    "de": ["der 3. Platz", "1 Katze", "12,5 Meter"],
    "es": ["el 5 de mayo", "21 casas"],
    "ru": ["5-й этаж", "2 книги"],
    "tr": ["saat 5'te", "%5 arttı"],
    "sr": ["Ima 5 stolova"],
    "mr": ["१९४७ साली", "१५ ऑगस्ट", "५वा"],
    "zh": ["有2本书"],
    "fi": ["007", "10-12", "10 - 12", "555 01 23", "90210", "1 000 000 000 000", "A4", "½"],
}


@pytest.mark.parametrize("language", UNSURE)
def test_what_may_be_said_in_another_way_keeps_its_digits(language):
    assert [hubtok.spell_numbers(text, language) for text in UNSURE[language]] == UNSURE[language]


def test_sixty_languages_and_more_are_spelled_and_none_in_english():
    numbers = ("7", "45", "300")
    said = {code: [hubtok.spell_numbers(number, code) for number in numbers] for code in spelled_languages()}
    spelled = {code.partition("_")[0] for code, words in said.items() if not all(map(str.isdecimal, words))}
    assert (len(spelled) >= 80, "mr" in spelled) == (True, True)
    assert {code[:2] for code, words in said.items() if words == said["en"]} == {"en"}
    assert not regex.search(r"[^\p{L}\p{M}\d '’\u200c\u200d-]", " ".join(" ".join(words) for words in said.values()))


ROWS = ["We met 3 times.", "It was in 1984.", "No number [speaker1] here."]


@pytest.mark.parametrize(("numbers", "kept"), [("spell", [True, False, True]), ("skip", [False, False, True])])
def test_a_row_that_keeps_a_digit_is_left_out_and_counted(numbers, kept):
    clean = {"numbers": numbers, "case": "lower", "punctuation": "strip"}
    result = built(rows=ROWS, clean=clean, card={"language": "en"}, options={"tags": ["[speaker1]"]})
    assert not set("13489") & set(load(result.folder).get_vocab())
    assert result.measurements["accounts"][0]["left_out"]["numbers"]["rows"] == kept.count(False)
    cleaner = pickle.loads(pickle.dumps(hubtok.load_cleaner(result.folder)))
    assert list(map(cleaner.keeps, ROWS)) == kept
    assert (cleaner(ROWS[0]) == "we met three times") == (numbers == "spell")
    card = {}
    exec(files_of(result.folder)["README.md"].decode().split("```python\n")[1].partition("\nrepo =")[0], card)
    assert [(card["clean"](row), card["keeps"](card["clean"](row))) for row in ROWS] == [
        (cleaner(row), cleaner.keeps(row)) for row in ROWS
    ]


def test_a_language_that_cannot_be_spelled_or_is_not_known_is_a_stop(cli):
    path = recipe(dataset={"path": f"./{write('a.txt', 'ọmọ 3')}", "language": "yo"}, clean={"numbers": "spell"})
    assert "cannot spell numbers in yo" in cli("check", path, code=2).err
    assert "its `language`" in cli("build", recipe(rows=ROWS, clean={"numbers": "spell"}), code=2).err
