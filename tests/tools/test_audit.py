"""`hubtok audit`: what it finds, where it says that is, and the rules that it offers."""

import json

import pytest
from helpers import jsonl, parquet, recipe, rows_of, write
from ruamel.yaml import YAML

import hubtok

# All the texts here are model-written.
GOOD = ["it's a fine day și țara e mare", "мы идём домой сами", "the cop said ‘yes’ to my cafe and café", "Привет Anna"]
PLANTED = {
    "mixed scripts": "мы идём дoмой",
    "two spellings": "it’s a day",
    "digits": "a fine day 42",
    "invisible characters": "a fi\u00adne da\u200dy",
    "tags": "a fine[noise]day",
    "mojibake": "my cafÃ© is fine",
    "lone marks": "a fine \u0301 day",
    "unknown characters": "a fine ж",
}
ODD = "room 7"


@pytest.fixture
def audit(cli):
    return lambda path, *flags: json.loads(cli("audit", path, "--json", *flags).out)


def lines_of(report, problem):
    findings = [finding for finding in report["findings"] if finding["problem"] == problem]
    return sorted(row["line"] for finding in findings for row in finding["rows"])


def pasted(path, report):
    keys = json.loads(path.read_text("utf-8")) | YAML(typ="safe").load(report["block"])
    return write("pasted.yaml", json.dumps(keys, ensure_ascii=False))


def cleaned(path):
    keys = json.loads(path.read_text("utf-8"))
    return rows_of(keys["dataset"], clean=keys.get("clean", {}))


@pytest.mark.parametrize("clean", [{}, {"case": "upper", "punctuation": "strip", "replace": {"fine": "fine"}}])
def test_planted_rows_are_named_and_the_block_fixes_them_and_leaves_good_rows_alone(audit, clean):
    rows = GOOD * 20 + list(PLANTED.values()) + ["şi ţara"]
    path = recipe(rows=rows, clean=clean, options={"cutoff_percent": 0.1})
    report = audit(path, "--rows", 50)
    for line, problem in enumerate(PLANTED, 81):
        assert line in lines_of(report, problem), problem
    assert 89 in lines_of(report, "two spellings")
    assert min(row["line"] for finding in report["findings"] for row in finding["rows"]) > 80
    counts = [finding["count"] for finding in report["findings"]]
    assert counts == sorted(counts, reverse=True)

    second = pasted(path, report)
    again = audit(second)
    assert {finding["problem"] for finding in again["findings"]} == {"digits", "unknown characters"}
    assert again["block"] is None
    assert cleaned(second)[:80] == cleaned(path)[:80]
    assert [row.lower() for row in cleaned(second)[83:86]] == ["a fine day", "a fine day", "my café is fine"]


def test_a_letter_that_only_ever_stands_for_its_twin_is_replaced_everywhere(audit):
    report = audit(recipe(rows=["чăваш халăх", "вăл кунта пурăнать", "Москва and Paris"]))
    assert YAML(typ="safe").load(report["block"]) == {"clean": {"replace": {"ă": "ӑ"}}}


def test_a_fix_for_one_language_stays_with_its_sources(audit):
    write("ro.txt", "și țara\nşi apa\n")
    write("tr.txt", "şu ışık\n")
    path = recipe(dataset=[{"path": "./ro.txt", "language": "ro"}, {"path": "./tr.txt", "language": "tr"}])
    second = pasted(path, audit(path))
    assert cleaned(second) == ["și țara", "și apa", "şu ışık"]
    assert audit(second)["findings"] == []


def test_good_spelling_is_no_finding_and_its_report_is_one_line(cli):
    rows = [
        "वार्\u200dया BJPच्या",
        "می\u200cروم",
        "私はiPhoneを使う",
        "ılık iş İI",
        "a μm γmc x_{max} a[i]",
        "👩\u200d🔬 ❤️",
        "a [noise] b",
    ]
    done = cli("audit", recipe(rows=rows, options={"tags": ["[noise]"]}))
    assert done.out.split() == ["✓", "Audited", "7", "rows,", "nothing", "odd"]


TEXTGRID = '"ooTextFile"\n"TextGrid"\n0\n2\n<exists>\n1\n"IntervalTier"\n"text"\n0\n2\n2\n0\n1\n""\n1\n2\n"room 7"\n'
FILES = {
    "a.txt": f"one\n\n\n{ODD}\n",
    "a.csv": f'A title\nid,text\na,"one\ntwo"\n\nb,{ODD}\n',
    "a.jsonl": '{"text": "one"}{"text": "two"}\n' + jsonl(["three", ODD]),
    "a.json": json.dumps([{"text": "one"}, {"text": None}, {"id": "x", "text": ODD}], indent=1),
    "a.srt": f"1\n00:00:01,000 --> 00:00:02,000\none\n\n2\n00:00:03,000 --> 00:00:04,000\n{ODD}\n",
    "a.stm": f";; note\nr 1 s 0 1 ignore_time_segment_in_scoring\nr 1 s 1 2 {ODD}\n",
    "a.conllu": f"\n# sent_id = a\n# text = {ODD}\n1\troom" + "\t_" * 8 + "\n",
    "a.TextGrid": TEXTGRID,
    "txt.done.data": f'; note\n( a "one" )\n\n( b "{ODD}" )\n',
}


@pytest.mark.parametrize(("name", "kind"), [*((name, "ctc-char") for name in FILES), ("a.txt", "bpe")])
def test_the_line_is_the_files_own(audit, name, kind):
    write(name, FILES[name])
    line = FILES[name].partition(ODD)[0].count("\n") + 1
    assert lines_of(audit(recipe(kind, dataset=f"./{name}")), "digits") == [line]


def test_rows_are_numbered_past_row_groups_and_held_out_rows_up_to_the_limit(audit):
    rows = ["a" * size for size in range(30)] + [ODD, "b", ODD]
    write("a.parquet", parquet(rows, group=7))
    report = audit(recipe(dataset={"path": "./a.parquet", "max_rows": 31}, heldout="40%"))
    assert lines_of(report, "digits") == [31]


def test_a_recipe_with_no_text_is_refused(cli):
    assert "no text" in cli("audit", recipe(rows=[""]), code=2).err


def test_the_digits_of_phonemes_are_no_finding_and_a_rare_phoneme_is(audit):
    report = audit(recipe(rows=["HH AH0 L OW1"] * 9 + ["ZH AH0"], options={"units": "spaced", "cutoff_percent": 5}))
    assert [(finding["characters"], finding["count"]) for finding in report["findings"]] == [(["ZH"], 1)]


def test_a_build_names_the_audit_only_if_it_would_find_something(cli):
    assert "digits. `hubtok audit" in cli("build", recipe(rows=[*GOOD, ODD])).out
    assert "hubtok audit" not in cli("build", recipe(rows=GOOD)).out


def test_each_language_of_a_base_keeps_its_own_characters(cli):
    def sources(**rows):
        return [{"path": f"./{write(f'{code}.txt', row)}", "language": code} for code, row in rows.items()]

    base = hubtok.build(recipe(dataset=sources(en="ab q", tr="ab ç"), options={"per_language": True})).folder
    options = {"per_language": True, "base": f"./{base}", "cutoff_percent": 5}
    path = recipe(dataset=sources(en="ab " * 30 + "\nq\nç"), options=options)
    (finding,) = cli("audit", path, "--json").json["findings"]
    assert [row["line"] for row in finding["rows"]] == [3]


def test_a_word_that_reads_either_way_is_not_fixed_in_text_of_two_scripts(cli):
    rows = ["the quick fox and an axe, хорошо сказал"] * 5 + ["хорошо aх"]
    (finding,) = cli("audit", recipe("bpe", rows), "--json").json["findings"]
    assert (finding["problem"], finding["mendable"]) == ("mixed scripts", False)


def test_greek_letters_typed_for_kabyle_ones_are_found_and_a_formula_is_not(audit):
    rows = ["azul fell-awen amek tellam", "d acu i tebɣiḍ ass-a"] * 10
    report = audit(recipe(rows=[*rows, "ur bγiγ ara", "aεdaw-is yeffeɣ"]))
    assert lines_of(report, "mixed scripts") == [21, 22]
    assert cleaned(pasted(recipe(rows=["ur bγiγ ara", "aεdaw-is"]), report)) == ["ur bɣiɣ ara", "aɛdaw-is"]
    assert not lines_of(audit(recipe(rows=["the level of IFNγ rose in the blood"])), "mixed scripts")


def test_the_arabic_ligature_that_dhivehi_is_written_with_is_no_finding(audit):
    assert not audit(recipe(rows=["މާތްﷲގެ ނަން", "ޢަބްދުﷲ އައީ"]))["findings"]
