"""Files as people save them give the rows of the clean file, or an error that says what settles it."""

import bz2
import csv
import gzip
import io
import json
import lzma
import ntpath
import os
from types import SimpleNamespace
from typing import get_args

import pyarrow as pa
import pytest
from helpers import built, corpus_of, dataset_card, jsonl, parquet, recipe, rows_of, vocab_of, write
from hypothesis import given
from hypothesis import strategies as st

import hubtok
from hubtok.corpus import local
from hubtok.corpus.infer import fileset, folders
from hubtok.corpus.infer.names import ENDINGS, named_format
from hubtok.corpus.read import READERS, streams
from hubtok.recipe.schema import Format

ROWS = ["नमस्कार, जग", 'she said "hi"; twice', "NA", "null", "007"]
LINES = "\n".join(ROWS) + "\n"


def table(header=("id", "text"), rows=ROWS, **dialect):
    csv.writer(sink := io.StringIO(), **dialect).writerows([header, *enumerate(rows)])
    return sink.getvalue()


def zstd(data):
    return pa.compress(data, "zstd", asbytes=True)


SAVED = {
    "plain.txt": LINES,
    "bom.TXT": LINES.encode("utf-8-sig"),
    "utf16.Text": LINES.replace("\n", "\r\n").encode("utf-16"),
    "utf16be.txt": ("\ufeff" + LINES).encode("utf-16-be"),
    "utf32.txt": LINES.encode("utf-32"),
    "cr.txt": LINES.replace("\n", "\r"),
    "no final newline.txt": LINES[:-1],
    "मजकूर [1]/gaps.txt": "\n" + LINES.replace("\n", "\n\n"),
    "a.txt.gz": gzip.compress(LINES[:5].encode()) + gzip.compress(LINES[5:].encode()),
    "a.txt.bz2": bz2.compress(LINES.encode()),
    "a.txt.xz": lzma.compress(LINES.encode("utf-16")),
    "a.jsonl.zst": zstd(jsonl(ROWS).encode()),
    "not really.jsonl.gz": jsonl(ROWS),
    "a.jsonl": jsonl(ROWS),
    "nulls.jsonl": "\ufeff" + jsonl([None, *ROWS, ""], " Text").replace("\n", "\r\n\n") + '{"id": 1}\nnull',
    "escaped.ndjson": "".join(json.dumps({"audio": {"a": 1}, "sentence": row}) + "\n" for row in ROWS),
    "lines.json": jsonl(ROWS),
    "array.json": json.dumps([{"text": row} for row in ROWS], indent=2),
    "array.jsonl": json.dumps([{"text": row} for row in ROWS]),
    "strings.json": json.dumps(ROWS),
    "wrapped.json": json.dumps({"version": 1, "data": [{"text": row} for row in ROWS]}),
    "columns.json": json.dumps({"text": dict(enumerate(ROWS))}),
    "split.json": json.dumps({"columns": ["id", "text"], "data": list(enumerate(ROWS))}),
    "by id.json": json.dumps({f"u{n}": {"wav": "a", "text": row} for n, row in enumerate(ROWS)}, indent=1),
    "a.csv": table(),
    "semicolons.csv": table((" ID", " Transcription "), delimiter=";"),
    "quoted.csv": table(quoting=csv.QUOTE_ALL).encode("utf-8-sig"),
    "tabs.csv": table(delimiter="\t"),
    "title.csv": "Transcript,\n\n" + table() + ",\n",
    "dated title.csv": "Exported on Monday\n" + table(delimiter=";"),
    "sep.csv": "sep=;\n" + table(delimiter=";"),
    "one column.csv": "text\n" + LINES,
    "excel.txt": table(delimiter="\t").encode("utf-16"),
    "literal.tsv": "id\tsentence\n" + "".join(f"{n}\t{row}\n" for n, row in enumerate(ROWS)),
    "quoted.tsv": table(delimiter="\t", quoting=csv.QUOTE_ALL),
    "a.parquet": parquet([*ROWS, None, ""], "Content", audio_bytes=10, group=2),
    "data/text": "".join(f"spk1-utt{n} {row}\n" for n, row in enumerate([*ROWS, ""])),
    "1-2.trans.txt": "".join(f"1-2-{n} {row}\n" for n, row in enumerate(ROWS)),
    "lj/metadata.csv": "".join(f"LJ1-{n}|raw text|{row}\n" for n, row in enumerate(ROWS)),
    "quoted/metadata.csv": table(("LJ0", ""), delimiter="|")
    .replace("\n", "\nLJ")
    .removesuffix("LJ")
    .replace("LJ0|\r\n", ""),
    "list.txt": "".join(f"wavs/{n}.wav|{row}|speaker1\n" for n, row in enumerate(ROWS)),
}


@pytest.mark.parametrize("name", SAVED)
def test_saved_files_give_the_clean_rows(name):
    path = write(f"corpus/{name}", SAVED[name])
    assert rows_of(f"./{path}") == ROWS
    assert rows_of("./corpus") == ROWS


@pytest.mark.parametrize(
    ("name", "content", "message", "keys"),
    [
        ("a.txt", "ok\ncafé\n".encode("cp1252"), r"a.txt:2: .*not UTF-8.*`encoding`", {"encoding": "cp1252"}),
        ("a.txt", "ok\ncafé\n".encode("utf-16-le"), r"a.txt:1: .*utf-16-le", {"encoding": "utf-16-le"}),
        ("a.txt", "utt_01 ok\nutt_02 café\n", r"a.txt:1: .*`format: kaldi`", {"format": "kaldi"}),
        ("a.txt", "1|ok\n2|café\n", r"a.txt:1: .*`column: 2`", {"column": 2}),
        ("a.csv", "a.wav,ok\nb.wav,café\n", r"a.csv:1: .*`column: 2`", {"column": 2}),
        (
            "a.csv",
            "text,sentence\nx,ok\ny,café\n",
            r"a.csv:1: .*`column: text`.*`column: sentence`",
            {"column": "sentence"},
        ),
        ("a.jsonl", jsonl(["ok", "café"], "body"), r"a.jsonl:1: .*`column: body`", {"column": "Body"}),
        ("a.jsonl", '{"t": {"mr": "ok"}}\n{"t": {"mr": "café"}}', r"`column: t\.mr`", {"column": "t.mr"}),
        ("a.tsv", 'id\ttext\tx\n1\tok\t"a\nb"\n2\tcafé\n', r"a.tsv:2: .*`quoted: true`", {"quoted": True}),
        ("a.parquet", parquet(["ok", "café"], "body"), "`column: body`.*are: id, body", {"column": "body"}),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 12 else "",
)
def test_doubt_is_an_error_that_a_key_settles(name, content, message, keys):
    write(name, content)
    with pytest.raises(hubtok.InputError, match=message):
        rows_of(name)
    assert rows_of({"path": name, **keys}) == ["ok", "café"]


BROKEN = {
    "a.jsonl": ('{"text": "a"}\n{"text": "b\n', "a.jsonl:2: this is not JSON"),
    "b.jsonl": ('{"text": "a"}\n{"text": true}\n', "b.jsonl:2: the column text holds true"),
    "c.jsonl": ('{"text": "a"}\n{"text": "\\udc00"}\n', "c.jsonl:2: .*half a character"),
    "d.jsonl": ('{"text": "a"}\n{"sentence": "b"}\n', "d.jsonl:1: .*text, sentence"),
    "a.csv": ("id,text\n1,a\n2,b, c\n", "a.csv:3: the row has 3 fields"),
    "b.csv": ('id,text\n1,"a\n2,b\n', "b.csv:2: a quote is left open"),
    "a.txt.gz": (gzip.compress(LINES.encode())[:-12], "cut short"),
    "a.txt.zst": (zstd(LINES.encode() * 99)[:-12], "cut short"),
    "a.parquet": (parquet(ROWS)[:-9], "not a whole Parquet file"),
    "b.parquet": (parquet([1, 2]), "holds int64"),
    "a.txt": (b"PK\x03\x04" + b"x" * 99, "archive"),
    "b.txt": ("\ufeffa\nb\n".encode("utf-16-le") + b"\x00\xd8x\x00", "b.txt:3: .*not UTF-16"),
}


@pytest.mark.parametrize("name", BROKEN)
def test_broken_files_are_refused_with_their_place(name):
    write(name, BROKEN[name][0])
    with pytest.raises(hubtok.InputError, match=BROKEN[name][1]):
        rows_of(name)


@pytest.mark.parametrize(
    "text",
    [
        "{{../box|one}}\n{{../box|two}}\n",
        "200px|thumb|A poet.\n",
        "200px|a\n200px|b\n",
        "1. One\n2. Two\n",
        "{Not JSON}\n",
    ],
)
def test_prose_with_markup_in_it_stays_a_document(text):
    write("corpus/1.txt", text)
    assert rows_of("./corpus", "bpe") == [text]


def test_a_leading_quote_and_missing_value_words_are_text():
    rows = ['"Come in, she said', "NA", 'and left"', "null", '"Whole"']
    write("a.tsv", "path\tsentence\tup\n" + "".join(f"a.mp3\t{row}\t2\n" for row in rows))
    assert rows_of("a.tsv") == rows


@given(st.lists(st.text('ab ,;"\t\nक', min_size=1).filter(str.strip), min_size=1, max_size=6), st.sampled_from(",;\t"))
def test_whatever_a_csv_writer_writes_is_read_back(rows, delimiter):
    write("a.csv", table(rows=rows, delimiter=delimiter))
    assert rows_of({"path": "a.csv", "format": "csv"}) == rows


@given(
    st.lists(st.text("aक😀 \x85\u2028\x0c", min_size=1), min_size=1),
    st.sampled_from(["\n", "\r", "\r\n"]),
    st.integers(4, 9),
)
def test_block_edges_change_nothing(monkeypatch, rows, ending, size):
    monkeypatch.setattr(streams, "block_bytes", lambda part: size)
    for encoding in ("utf-8", "utf-16"):
        write("a.txt", ending.join(rows).encode(encoding))
        assert rows_of({"path": "a.txt", "format": "text"}) == rows
        assert rows_of({"path": "a.txt", "format": "documents"}) == ["\n".join(rows)]


def test_a_row_over_the_limit_is_refused():
    write("a.txt.gz", gzip.compress(b"ok\n" + b"a" * (streams.MAX_ROW_BYTES + (3 << 20)), 1))
    with pytest.raises(hubtok.InputError, match=r"a\.txt\.gz:2: .*limit of 64 MiB"):
        rows_of("a.txt.gz")


def test_a_folder_is_read_in_natural_order_and_says_what_it_passed_over(cli):
    for name in ("10.txt", "2.TXT", "sub/1.text", ".hidden.txt", ".git/a.txt", "a.wav", "README.txt", "a.png"):
        write(f"corpus/{name}", f"this is {name} here\n\n")
    write("corpus/metadata.csv", "id,title\n1,x\n")
    built(rows=["x"], out="corpus/dist")
    assert [row.split()[2] for row in rows_of("./corpus")] == ["2.TXT", "10.txt", "sub/1.text"]
    assert rows_of({"path": "./corpus", "max_files": 2}, "bpe") == ["this is 2.TXT here\n\n", "this is 10.txt here\n\n"]
    assert rows_of(["./corpus/**/*.text", "./corpus/1*"]) == ["this is sub/1.text here", "this is 10.txt here"]
    said = cli("build", recipe(dataset="./corpus")).out
    for fact in (
        "3 files as text",
        "empty: 3 rows",
        "2 hidden",
        "1 audio",
        "1 notes",
        "hubtok's own",
        "no text column, on a guess: 1 file",
    ):
        assert fact in said


def test_the_separator_of_windows_changes_no_selection(monkeypatch):
    for name in ("a/train-0.txt", "a/test-0.txt", "b/train-0.txt"):
        write(f"corpus/{name}", name)
    write("corpus/README.md", dataset_card(["a", "b"], ["train", "test"]))
    paths = SimpleNamespace(**vars(os.path) | {"join": ntpath.join, "normpath": ntpath.normpath})
    for module in (fileset, folders, local):
        monkeypatch.setattr(module, "os", SimpleNamespace(**vars(os) | {"path": paths, "sep": "\\"}))
    assert rows_of({"path": "./corpus", "config": "a"}) == ["a/train-0.txt"]
    (source,) = corpus_of("./corpus/*/train*").sources.train
    assert [part.file.name for part in source.parts] == ["corpus/a/train-0.txt", "corpus/b/train-0.txt"]


def test_the_registry_has_the_formats_that_a_recipe_may_name():
    assert set(READERS) == set(get_args(Format))


def test_each_suffix_names_the_format_that_lists_it():
    for ending, format in ENDINGS.items():
        assert named_format(f"data/a{ending.upper()}.gz") == format


def test_a_folder_without_text_says_what_it_has():
    write("corpus/a.png", "x")
    with pytest.raises(hubtok.InputError, match=r"1 media file.*Add text, JSON, CSV or Parquet files"):
        rows_of("./corpus")


def test_a_new_layout_is_one_function_and_one_entry(monkeypatch):
    def toy_layout(files, folder):
        return files.without(["index.txt"], "toy index").read_as(["utterances"], "kaldi")

    write("corpus/utterances", "first hello\n")
    write("corpus/index.txt", "first\n")
    monkeypatch.setattr(folders, "CONVENTIONS", [toy_layout, *folders.CONVENTIONS])
    assert rows_of("./corpus") == ["hello"]


def test_speech_folders_are_read_once():
    for name in ("train", "dev", "validated", "invalidated"):
        write(f"cv/{name}.tsv", f"path\tsentence\na.mp3\t{name}\n")
    assert rows_of("./cv") == ["train"]
    assert rows_of({"path": "./cv", "split": "validation"}) == ["dev"]
    for name in ("text", "wav.scp", "words.txt", "split2/1/text"):
        write(f"kaldi/{name}", "first hello\n")
    assert rows_of("./kaldi") == rows_of("./kaldi/text") == ["hello"]
    write("libri/SPEAKERS.TXT", "1 | F")
    write("libri/a/1-2.trans.txt", "1-2-3 HELLO\n")
    assert rows_of("./libri") == ["HELLO"]


def test_splits_and_held_out_files_stay_out_of_training():
    for name in ("train", "test"):
        write(f"a/{name}.txt", name)
        write(f"b/{len(name)}.txt", name)
    assert rows_of("./a") == rows_of("./b", heldout="./b/4.txt") == ["train"]
    assert rows_of({"path": "./a", "split": "test"}) == rows_of({"path": "./b", "data_files": "4*"}) == ["test"]
    with pytest.raises(hubtok.InputError, match="no split validation"):
        rows_of({"path": "./a", "split": "validation"})


@pytest.mark.parametrize(
    ("name", "rows", "absent"),
    [
        ("kaldi", 38, "-0123456789"),
        ("librispeech", 4, "-0123456789"),
        ("nemo", 948, "/{}_0123456789"),
        ("common_voice", 100, "_0123456789"),
        ("ljspeech", 8, "_0123456789"),
    ],
)
def test_real_samples_build_from_three_lines(data, name, rows, absent):
    for path in (
        data / "formats" / name,
        *(path for path in (data / "formats" / name).iterdir() if name != "librispeech" and path.name != "LICENSE"),
    ):
        result = built(dataset=path)
        assert result.measurements["training"]["rows"] == rows
        assert not set(absent) & {*vocab_of(result), *result.measurements["dropped"]}


@pytest.mark.parametrize(
    ("content", "keys"),
    [
        ("id~said\n1~a, b\n2~c\n", {"delimiter": "~", "column": "said"}),
        ('text,by\nmonday,asha\nid,text\n1,"a, b"\n2,c\n', {"header": 3}),
        ("text\ta, b\nword\tc\n", {"header": 0, "column": 2}),
        ("text\na, b\nc\n", {"delimiter": "none"}),
    ],
)
def test_a_key_overrules_what_a_table_seems_to_be(content, keys):
    assert rows_of({"path": write("a.csv", content), **keys}) == ["a, b", "c"]


def test_field_and_orient_say_where_the_records_are():
    write("a.json", json.dumps({"old": [{"text": "x"}], "new": {"u1": {"text": "a"}, "u2": {"text": "b"}}}))
    assert rows_of({"path": "a.json", "field": "new", "orient": "index"}) == ["a", "b"]
    with pytest.raises(hubtok.InputError, match="not where `orient` and `field` say"):
        rows_of({"path": "a.json", "field": "nothing"})


@pytest.mark.parametrize("keys", [{"orient": "index"}, {"header": 2}, {"exclude": "*.pdf"}, {"by_file": {"b.txt": {}}}])
def test_a_key_that_acts_on_no_file_is_refused(keys):
    with pytest.raises(hubtok.InputError, match=f"No file of a.txt .*`{next(iter(keys))}`"):
        rows_of({"path": write("a.txt", "a"), **keys})
