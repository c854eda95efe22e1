import base64
import json
import random
import re
import signal
import subprocess
import sys
import time
import unicodedata

import pytest
from helpers import built, posix_only, recipe
from hypothesis import given, settings
from hypothesis import strategies as st

import hubtok
from hubtok.corpus.cleaning import batches, patterns
from hubtok.corpus.cleaning.batches import batch_cleaner
from hubtok.corpus.cleaning.rules import Cleaning, chained, functions_code, rule_problems
from hubtok.engine import arrays
from hubtok.engine.arrays import Ragged
from hubtok.kinds.speech.recipe import SpeechClean
from hubtok.recipe.schema import Clean

AWKWARD = (
    "aeIİıiΣß '’\"`\\<!-.[]\t\n\0\x1f\x85\xa0\ufeff\u0301\u0323\u093c\u094d\u0928\u0958\u09c7\u09be\u1100\u1161ﬁ\u200d"
)
TEXT = st.text(st.sampled_from(AWKWARD) | st.characters(codec="utf-8"), max_size=25)
RULES = st.builds(
    lambda section, **keys: section(**keys),
    st.sampled_from([Clean, SpeechClean]),
    unicode=st.sampled_from(["NFC", "NFKC", "none"]),
    replace=st.just({}) | st.dictionaries(st.text(AWKWARD, min_size=1, max_size=3), st.text(AWKWARD, max_size=3)),
    remove=st.lists(st.sampled_from([r"\[[^\]]*\]", r"^\w", '"`\\\\', r"\p{Lu}$"]), max_size=1),
    case=st.sampled_from(["keep", "keep", "lower", "upper"]),
    punctuation=st.sampled_from(["keep", "keep", "strip"]),
    whitespace=st.sampled_from(["keep", "collapse"]),
).filter(lambda rules: not any(rule_problems(rules, ())))
ADDRESS = r"\S+@\S+"  # takes quadratic time on a long word
ATTACHMENT = base64.b64encode(random.Random(0).randbytes(750_000)).decode() + " from a@b.example"


def in_training(cleaning, rows):
    return [row.decode() for row in batch_cleaner(cleaning)(Ragged.of(row.encode() for row in rows)).strings()]


def defined_by(code):
    exec(code, names := {})
    return names["clean"]


@settings(max_examples=400)
@given(RULES, st.lists(TEXT, max_size=6), st.sampled_from(["en", "tr"]), st.booleans())
def test_training_the_stored_rules_and_the_cards_code_agree(rules, rows, language, by_tokenizers):
    cleaning = Cleaning.of(rules, [language], by_tokenizers)
    stored, shown = Cleaning.from_record(cleaning.record()).function(), defined_by(functions_code({"clean": cleaning}))
    assert in_training(cleaning, rows) == list(map(stored, rows)) == list(map(shown, rows))


@pytest.mark.parametrize("case", ["lower", "upper"])
def test_a_batch_changes_the_case_of_every_character_as_python_does(case):
    rows = [*arrays.characters(0, arrays.CODE_POINTS), "", "ΟΔΟΣ ΣΑΣ'Σ", "ɐ" * 1000, "Ⱥ" * 1000]  # the last two grow
    cleaning = Cleaning.of(Clean(unicode="none", case=case), ["en"])
    assert in_training(cleaning, rows) == list(map(getattr(str, case), rows))


def test_only_the_rows_that_need_python_for_their_case_or_a_replacement_become_strings(monkeypatch):
    seen, rewritten = [], batches._rewritten
    monkeypatch.setattr(
        batches, "_rewritten", lambda rows, function: seen.extend(rows.texts()) or rewritten(rows, function)
    )
    cleaning = Cleaning.of(Clean(unicode="none", case="upper", replace={"a’": "|", "|": "x"}), ["en"])
    assert in_training(cleaning, ["Été", "la’s", "Maß", "b|", "да"]) == ["ÉTÉ", "LXS", "MASS", "BX", "ДА"]
    assert seen == ["la’s", "b|", "Maß"]


@given(
    st.lists(st.text("ag1'’‘.:·-\"。་\u0301\u05b8א׳ཀ\U00011a41\U00011a0b ", max_size=12), max_size=6),
    st.sampled_from(["en", "uz", "fi", "ca", "haw"]),
)
def test_a_mark_is_stripped_in_a_batch_as_in_its_whole_row(rows, language):
    cleaning = Cleaning.of(Clean(unicode="none", punctuation="strip", keep_punctuation="-"), [language])
    assert in_training(cleaning, rows) == list(map(cleaning.function(), rows))


TAGS = ["[noise]", "[noise]!", '<ﬁ\\"`>', "İe\u0301"]
TAGGED = st.lists(TEXT | st.sampled_from([*TAGS, " "]), max_size=5).map("".join)


@settings(max_examples=150)
@given(RULES, st.lists(TAGGED, max_size=3), st.booleans(), st.sampled_from(["", "|", "\\"]))
def test_tags_come_through_any_rules_in_training_in_the_stored_rules_and_on_the_card(
    rules, rows, by_tokenizers, delimiter
):
    cleaning = Cleaning.of(rules, ["tr"], by_tokenizers).with_tags(TAGS, delimiter)
    stored = Cleaning.from_record(json.loads(json.dumps(cleaning.record()))).function()
    shown = defined_by(functions_code({"clean": cleaning}))
    for row, trained_on in zip(rows, in_training(cleaning, rows), strict=True):
        assert all(trained_on.count(tag) >= row.count(tag) for tag in TAGS)
        assert stored(row) == shown(row) == chained(cleaning.delimiting())(trained_on)


@pytest.mark.parametrize(
    ("rules", "text", "cleaned"),
    [
        ({"remove": [r"\[.*?\]"]}, "a [noise] b[cough] c", "a [noise] b c"),
        ({"remove": [r"\(.*?\)"]}, "a (b [noise] c) d", "a [noise] d"),
        ({"remove": [r"^\w+: "]}, "Ann: a [noise]b: c", "a [noise]b: c"),
        ({"remove": ["[^a-z ]"], "replace": {"o": "u"}}, "no [noise]!", "nu [noise]"),
        ({"replace": {"<n>": "[noise]"}, "case": "upper", "punctuation": "strip"}, "a,<n> [b]", "A [noise]  B "),
    ],
)
def test_the_rules_act_on_the_whole_row_but_for_its_tags(rules, text, cleaned):
    assert in_training(Cleaning.of(Clean(**rules), []).with_tags(["[noise]"], "|"), [text]) == [cleaned]


def test_the_users_function_writes_the_delimiter_only_beside_tags():
    cleaning = Cleaning.of(Clean(), [])
    row = "a b  [noise] [noise] c d[noise]"
    assert cleaning.with_tags(["[noise]"], "|").function()(row) == "a b||[noise]|[noise]|c d[noise]"
    assert cleaning.with_tags(["[noise]"]).function()(row) == row
    assert cleaning.with_tags([], "|").record() == cleaning.record()
    assert not {"tags", "delimiter"} & set(cleaning.record())


@pytest.mark.parametrize(
    ("tags", "cause"),
    [(["a"], "two or more"), (["a b"], "white space"), (["▁a"], "start of a word"), (["ab", "ab"], "more than once")],
)
def test_a_tag_that_cannot_be_a_token_is_refused(tags, cause):
    with pytest.raises(hubtok.InputError, match=f"options.tags has .*{cause}"):
        hubtok.run(recipe(rows=["a"], options={"tags": tags}))


@pytest.mark.parametrize("form", ["NFC", "NFKC"])
def test_the_fast_path_is_right_for_every_character(form):
    cleaning = Cleaning.of(Clean(unicode=form, whitespace="collapse"), [])
    chars = [char for char in map(chr, range(sys.maxunicode)) if unicodedata.category(char) not in ("Cn", "Co", "Cs")]
    rows = [f"a{char}b" for char in chars] + [unicodedata.normalize("NFD", char) for char in chars]
    assert in_training(cleaning, rows) == list(map(cleaning.function(), rows))


@pytest.mark.parametrize(
    ("rules", "language", "text", "cleaned"),
    [
        pytest.param(
            {"punctuation": "strip"},
            "mr",
            "मराठी भाषा वार्\u200dया",
            "मराठी भाषा वार्\u200dया",
            id="vowel signs and joiners are not punctuation",
        ),
        ({"punctuation": "strip", "whitespace": "collapse"}, "en", "'It's well-made,' l’a।", "It's well made l’a"),
        ({"case": "lower"}, "tr", "IŞIK İyi", "ışık iyi"),
        ({"case": "upper"}, "az", "iı", "İI"),
        ({"case": "lower"}, "el", "ΟΔΟΣ", "οδος"),
        ({"replace": {"a": "b", "b": "C"}, "remove": ["CC"], "case": "lower"}, "en", "ab a", " c"),
    ],
)
def test_each_rule_cleans_as_its_language_needs(rules, language, text, cleaned):
    assert in_training(Cleaning.of(Clean(**rules), [language]), [text]) == [cleaned]


def test_the_published_cleaner_and_the_card_do_what_training_did(hub):
    rules = {"replace": {"z": "b", "b": "```<!--"}, "remove": [r"\d"], "case": "lower", "punctuation": "strip"}
    result = hubtok.run(recipe(rows=["Iz 1, x"], clean=rules, card={"language": "tr"}))
    code = re.search(r"```python\n(.*?)\nrepo =", hub.files("tester/tok")["README.md"].decode(), re.DOTALL)[1]
    for clean in (hubtok.load_cleaner("tester/tok"), hubtok.load_cleaner(result.folder), defined_by(code)):
        assert clean("Iz 1, x") == "ı```< x"


STORED = (
    '{"unicode": "NFC", "replace": [["b", "c"], ["a", "b"]], "remove": ["x+"], "case": "lower", '
    '"punctuation": "strip", "whitespace": "collapse", "turkish": true, "by_tokenizers": false, "stripped": ","}'
)


def test_the_stored_form_of_the_rules_stays_the_same():
    section = Clean(
        unicode="NFC",
        replace={"b": "c", "a": "b"},
        remove="x+",
        case="lower",
        punctuation="strip",
        whitespace="collapse",
    )
    cleaning = Cleaning.of(section, ["tr"])
    assert (json.loads(STORED) | {"stripped": cleaning.stripped}).items() <= cleaning.record().items()
    assert Cleaning.from_record(json.loads(STORED)).rules == cleaning.rules
    assert Cleaning.from_record(cleaning.record()) == cleaning


@pytest.mark.parametrize(
    ("key", "value"),
    [("case", "title"), ("unicode", None), ("remove", "ab"), ("remove", ["("]), ("replace", ["ab"]), ("turkish", "no")],
)
def test_a_stored_rule_that_is_not_understood_is_refused(key, value):
    with pytest.raises(hubtok.InputError, match=f"cleaning.{key} in hubtok.json"):
        Cleaning.from_record(json.loads(STORED) | {key: value})


CLEANING_ALONE = """
import json, sys
before = set(sys.modules)
from hubtok.corpus.cleaning.rules import Cleaning

print(Cleaning.from_record(json.loads(sys.argv[1])).function()("Iab,  xx"))
print(*sorted({name.partition(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names))
"""


def test_stored_rules_need_no_library_but_regex():
    command = [sys.executable, "-X", "utf8", "-c", CLEANING_ALONE, STORED]
    output = subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stdout
    assert output.splitlines() == ["ıbc", "hubtok regex"]


def test_a_folder_with_no_rules_is_refused(tmp_path):
    with pytest.raises(hubtok.InputError, match="records no cleaning"):
        hubtok.load_cleaner(tmp_path)


@pytest.fixture
def short_limit(monkeypatch):
    monkeypatch.setattr(patterns, "_FIRST_TRY_SECONDS", 0.001)
    monkeypatch.setattr(patterns, "BASE_SECONDS", 0.02)
    monkeypatch.setattr(patterns, "SECONDS_PER_MILLION_CHARACTERS", 0)


@pytest.mark.parametrize(
    ("pattern", "row"),
    [(ADDRESS, ATTACHMENT), (r"(?:a|aa)+$", "a" * 60 + "b"), (r"(a|aa)(?1)?(?R)?$", "a" * 60 + "b")],
    ids=["a long row", "a repeated group", "recursion"],
)
def test_a_pattern_that_backtracks_is_refused(cli, short_limit, pattern, row):
    refusal = cli("build", recipe(rows=["fine", row], clean={"remove": [r"\t", pattern]}), code=2).err
    assert f"The pattern {pattern} of `clean.remove` takes over" in refusal


def test_the_time_limit_grows_with_the_row(short_limit, monkeypatch):
    monkeypatch.setattr(patterns, "SECONDS_PER_MILLION_CHARACTERS", 10)
    assert in_training(Cleaning.of(Clean(remove=[ADDRESS]), []), ["to a@b.example," * 200_000]) == [
        "to" + " " * 200_000
    ]


def test_time_spent_on_other_threads_does_not_count(short_limit, monkeypatch):
    monkeypatch.setattr(time, "thread_time", lambda: 0)  # as if this thread had waited all along
    assert in_training(Cleaning.of(Clean(remove=[ADDRESS]), []), ["x" * 11_000 + " a@b"]) == ["x" * 11_000 + " "]


def test_the_stored_cleaner_has_no_time_limit(short_limit):
    clean = hubtok.load_cleaner(built(rows=["a"], clean={"remove": [ADDRESS]}).folder)
    assert clean("x" * 11_000 + " a@b") == "x" * 11_000


ANNOUNCING = """
from hubtok.cli import main
from hubtok.corpus.cleaning.patterns import TimedPattern

remove = TimedPattern.__call__
def announced(removal, row):
    print("matching", flush=True)
    return remove(removal, row)
TimedPattern.__call__ = announced
main()
"""


@posix_only("a signal cannot be sent to one process")
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_a_long_match(stop):
    command = [sys.executable, "-c", ANNOUNCING, "build", recipe(rows=[ATTACHMENT], clean={"remove": [ADDRESS]})]

    def hear_ctrl_c():  # a job in the background inherits a SIGINT that is ignored
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen(command, stdout=subprocess.PIPE, preexec_fn=hear_ctrl_c) as process:
        try:
            assert process.stdout.readline() == b"matching\n"
            process.send_signal(stop)
            assert process.wait(patterns.BASE_SECONDS) == 128 + stop  # long before the match would be refused
        finally:
            process.kill()
