"""A file that is not all text stops the run with a key that reads it, and ordinary text never does."""

import gzip
import io
import json
import sysconfig
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import built, jsonl, offered_keys, parquet, rows_of, texts, write

import hubtok
from hubtok.corpus import source
from hubtok.corpus.cleaning import patterns
from hubtok.corpus.infer.rows import not_speech, table_or_records

CASES = Path(__file__).parents[2] / "cases"
MARATHI = ["आज पाऊस पडला", "मी शाळेत जातो", "तो पुस्तक वाचतो"]
ENGLISH = ["It rained today.", "I go to school.", "He reads a book."]


def case(name):
    return str(write(Path(name).name, (CASES / name).read_bytes()))


def lines_of(template, rows=MARATHI):
    return "".join(template.format(n=n, text=row) + "\n" for n, row in enumerate(rows, 1))


def suggestions(name):
    """The keys that the stop at this file offers, each as YAML reads it."""
    with pytest.raises(hubtok.InputError) as stop:
        rows_of(name)
    return offered_keys(stop.value)


def rows_as_suggested(name, choice=0):
    return rows_of({"path": name, **suggestions(name)[choice]})


@pytest.mark.parametrize(
    ("name", "choice", "rows"),
    [
        ("speaker-last.txt", 0, MARATHI),
        ("one-word.txt", 0, ["yes", "no", "stop"]),
        ("cleaned.list", 0, ENGLISH),
        ("pairs.txt", 0, ENGLISH),
        ("pairs.txt", 1, MARATHI),
        ("path-tab.txt", 0, MARATHI),
    ],
)
def test_the_suggested_key_reads_a_sample_file(name, choice, rows):
    assert rows_as_suggested(case(name), choice) == rows


@pytest.mark.parametrize(
    "template",
    [
        "clips/{n}.wav {text}",
        "clips/{n}.wav,{text}",
        "/data/clips/a{n} {text}",
        "{text} clips/{n}.wav",
        "{text} (spk1-utt{n})",
        "(utt{n}) {text}",
        "<s> {text} </s>",
        '<seg id="{n}">{text}</seg>',
        "[00:0{n}.50]{text}",
        "[00:0{n}.000 --> 00:0{n}.900]  {text}",
        "{n}.25 {n}.75 {text}",
        "{n} {text}",
        "{text} 0.9{n}",
        "{text},0",
        "2024-01-0{n} 10:15:0{n} {text}",
        "utt_0{n} spk_1 {n}.25 {n}.75 {text}",
        "SPEAKER_0{n}: {text}",
        "{text}|{n}",
        "anna | {text} | en",
        "{text}\t{n}",
        '{{"id": "u{n}", "body": "{text}"}}',
        '{{"messages": [{{"role": "user", "content": "{text}"}}]}}',
    ],
)
def test_a_frame_stops_a_speech_build_and_each_offered_key_gives_the_text_or_the_lines(template):
    content = lines_of(template)
    write("a.txt", content)
    *cures, as_it_is = suggestions("a.txt")
    assert rows_of({"path": "a.txt", **as_it_is}) == content.splitlines()
    assert not cures or [row.strip() for row in rows_of({"path": "a.txt", **cures[0]})] == MARATHI


def test_no_key_is_offered_that_would_drop_a_word():
    write("a.txt", lines_of("[00:0{n}] {text}") + "and so on\n")
    assert suggestions("a.txt") == [{"format": "text"}]


def test_the_manuals_pattern_reads_wikiextractors_output():
    name = case("wikiextractor/wiki_00")
    assert suggestions(name) == [{"format": "text"}]
    rows = rows_of({"path": name, "extract": r"^(?:</?doc\b.*|(.*))$"})
    assert rows == [line for row in MARATHI for line in ("लेख", row)]


def test_speakers_who_take_turns_are_not_the_text():
    write("a.txt", "".join(f"{n}.wav|{row}|{['राम', 'सीता'][n % 2]}\n" for n, row in enumerate(MARATHI)))
    assert rows_as_suggested("a.txt") == MARATHI


def save_columns(name, columns):
    records = [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]
    sink = io.BytesIO()
    pq.write_table(pa.table(columns), sink)
    contents = {
        "a.jsonl": "".join(json.dumps(record) + "\n" for record in records),
        "a.json": json.dumps(records),
        "a.csv": "".join(",".join(row) + "\n" for row in [columns, *(record.values() for record in records)]),
        "a.parquet": sink.getvalue(),
    }
    write(name, contents[name])


@pytest.mark.parametrize("name", ["a.jsonl", "a.json", "a.csv", "a.parquet"])
@pytest.mark.parametrize("values", [["1", "22", "3 4"], ["none"] * 3])
def test_a_field_of_digits_or_of_one_value_stops_unless_it_is_named(name, values):
    save_columns(name, {"text": values, "what was said": MARATHI})
    assert rows_as_suggested(name) == MARATHI
    assert rows_as_suggested(name, -1) == values


def test_a_constant_text_is_read_if_no_other_field_is_more_like_text():
    save_columns("a.csv", {"text": ["yes"] * 3, "speaker": ["anna", "bob", "carla"]})
    assert rows_of("a.csv") == ["yes"] * 3


ORDINARY = {
    "numbered list": lines_of("{n}. {text}"),
    "numbered list with tabs": lines_of("{n}.\t{text}"),
    "sections": lines_of("1.{n} {text}"),
    "bullets": lines_of("•\t{text}"),
    "indented": lines_of("\t{text}"),
    "verse": lines_of("{text} | {text} ||"),
    "numbered verse": lines_of("{text} | {text} || {n} ||"),
    "chapters": lines_of("Chapter {n}"),
    "words": "apple\nmp3\nB12\npear\n",
    "quantities": "2 eggs\n3 cups of flour\n1 onion\n",
    "ordinals": "1st prize\n2nd place\n3rd time\n",
    "labels": "Born \t: \tin May\nHome \t: \tSatara\nWork \t: \tfarming\n",
    "table": lines_of("| {n} | {text} |"),
}


@pytest.mark.parametrize("name", ORDINARY)
def test_ordinary_text_is_read(name):
    write("a.txt", ORDINARY[name])
    assert rows_of("a.txt") == ORDINARY[name].splitlines()


def has_non_text(text):
    return table_or_records([line for line in text.split("\n")[:200] if line.strip()]) is not None


def test_no_module_of_the_standard_library_has_a_frame():
    modules = list(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    assert modules
    assert [path.name for path in modules if has_non_text(path.read_text("utf-8"))] == []


def test_no_marathi_article_has_a_frame(data):
    assert not any(has_non_text(article) for article in texts(data / "marathi" / "first1000.jsonl.gz"))


def test_no_run_of_real_sentences_is_taken_for_something_else(data):
    corpora = [texts(data / "ami/validation.jsonl.gz"), (data / "marathi/stories.txt").read_text("utf-8").splitlines()]
    corpora += [path.read_text("utf-8").splitlines()[:2000] for path in (data / "languages").iterdir()]
    corpora += [gzip.decompress(path.read_bytes()).decode().splitlines() for path in (data / "news").iterdir()]
    runs = [rows[at : at + size] for rows in corpora for size in (3, 20, 200) for at in range(0, len(rows), 5 * size)]
    assert [found for run in runs if (found := not_speech([line for line in run if line.strip()]))] == []


@pytest.mark.parametrize("name", ["path-tab.txt", "speaker-last.txt"])
def test_bpe_stops_at_a_corpus_that_is_one_such_file(name):
    with pytest.raises(hubtok.InputError, match="`column: 2`"):
        built("bpe", dataset=f"./{case(name)}", options={"vocab_size": 260})


@pytest.mark.parametrize("kind", ["ctc-char", "bpe"])
@pytest.mark.parametrize("name", ["a.txt", "a.jsonl.gz", "a.csv", "a.parquet"])
def test_an_lfs_pointer_is_refused(kind, name):
    write(name, (CASES / "lfs-pointer.txt").read_bytes())
    with pytest.raises(hubtok.InputError, match="git lfs pull"):
        rows_of(name, kind)


def test_a_row_whose_text_is_text_is_no_header():
    name = case("word-header.tsv")
    assert rows_of({"path": name, "column": 2}) == ["good morning", "text", "see you", "thank you"]
    with pytest.raises(hubtok.InputError, match="`column: 2`"):
        rows_of(name)
    write("first.tsv", "u1\ttext\nu2\tsee you\n")
    assert rows_of({"path": "first.tsv", "column": 2}) == ["text", "see you"]
    write("names.tsv", "anna\tgood morning\nbob\ttext\ncarla\tsee you\n")
    with pytest.raises(hubtok.InputError, match=r"names\.tsv:2: .*header or a row"):
        rows_of({"path": "names.tsv", "column": 2})


def test_commas_in_every_text_do_not_hide_the_delimiter():
    write("a.csv", "anna;yes, please\nbob;no, no, no\n")
    assert rows_of({"path": "a.csv", "column": 2}) == ["yes, please", "no, no, no"]


@pytest.mark.parametrize("space", ["\u00a0", "\u3000"])
def test_any_space_ends_a_kaldi_id(space):
    write("a.trans.txt", f"u1{space}good morning\nu2{space}yes\n")
    assert rows_of("a.trans.txt") == ["good morning", "yes"]


LABELLED = ["A: one", " ", "B: two", "three"]


@pytest.mark.parametrize(
    ("name", "save", "place"),
    [
        ("a.txt", "\n".join, "a.txt:4: "),
        ("a.jsonl", jsonl, "a.jsonl:4: "),
        ("b.jsonl", lambda rows: "\n" + jsonl(rows), "b.jsonl:5: "),
        ("a.csv", lambda rows: "id,text\n" + lines_of("{n},{text}", rows), "a.csv:5: "),
        ("a.trans.txt", lambda rows: lines_of("u{n} {text}", rows), "a.trans.txt:4: "),
        ("a.json", lambda rows: json.dumps({"text": rows}, indent=1), "a.json:6: "),
        ("a.parquet", lambda rows: parquet(rows, group=2), "a.parquet: row 4: "),
    ],
)
def test_extract_takes_its_group_and_names_a_row_that_does_not_match(name, save, place):
    keys = {"path": name, "extract": r"^\w: (.*)"}
    write(name, save(LABELLED[:3]))
    assert rows_of(keys) == rows_of(keys, "bpe") == ["one", "two"]
    write(name, save(LABELLED))
    with pytest.raises(hubtok.InputError, match=place + "`extract` does not match 'three'"):
        rows_of(keys)


def test_extract_names_the_true_line_in_a_file_that_is_split(monkeypatch):
    monkeypatch.setattr(source, "SHARD_BYTES", 2000)
    write("a.txt", "A: one\n" * 900 + "three\n")
    with pytest.raises(hubtok.InputError, match=r"a\.txt:901: "):
        built(dataset={"path": "a.txt", "extract": "^A: (.*)"})


def test_a_file_with_extract_is_not_sniffed():
    write("a.txt", lines_of("utt_{n} {text}"))
    assert rows_of({"path": "a.txt", "extract": r" (.*)"}) == MARATHI


def test_an_extract_that_backtracks_is_refused(monkeypatch):
    monkeypatch.setattr(patterns, "BASE_SECONDS", 0.05)
    monkeypatch.setattr(patterns, "_FIRST_TRY_SECONDS", 0.01)
    write("a.txt", "a" * 80 + "!\n")
    with pytest.raises(hubtok.InputError, match=r"a\.txt:1: .*`extract` takes over"):
        rows_of({"path": "a.txt", "extract": r"^((?:a|aa)+)$"})


@pytest.mark.parametrize(
    ("split", "rows"),
    [
        (None, MARATHI),
        ("dev", ["घर लहान आहे"]),
        ("validation", ["घर लहान आहे"]),
        ("train+test", [*MARATHI, "फूल छान आहे"]),
    ],
)
def test_the_split_column_of_spontaneous_speech_picks_the_rows(split, rows):
    assert rows_of({"path": case("spontaneous/ss-corpus-mr.tsv"), "split": split}) == rows


def test_a_split_that_no_row_of_spontaneous_speech_has_is_refused():
    header, *lines = (CASES / "spontaneous/ss-corpus-mr.tsv").read_text("utf-8").splitlines()
    write("ss-corpus-mr.tsv", f"{header}\n{lines[-1]}\n")
    with pytest.raises(hubtok.InputError, match=r"has no split train\. Set `split` to one of: test"):
        rows_of("ss-corpus-mr.tsv")
