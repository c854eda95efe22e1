"""Subtitles, transcripts, treebanks, Arrow and workbooks give their text alone, as files, in folders and on the Hub."""

import gzip
import io
import json
import shutil
import sys
from datetime import date
from pathlib import Path

import openpyxl
import pyarrow as pa
import pytest
from helpers import ROOT, dataset_card, jsonl, offered_keys, parquet, rows_of, write

import hubtok

CASES = ROOT / "tests/cases"
ROWS = ["आज पाऊस पडला", "मी शाळेत जातो", "तो पुस्तक वाचतो"]
FILES = ["talk.srt", "talk.vtt", "talk.stm", "talk.TextGrid", "tree.conllu", "txt.done.data", "data.list"]
TIMES = "00:00:01,000 --> 00:00:02,000"
CONVERSION = "refs/convert/parquet"


def case(name):
    return (CASES / name).read_text("utf-8")


def read(name, content, **keys):
    return rows_of({"path": f"./{write(name, content)}", **keys})


def folder(files):
    for name, content in files.items():
        write(f"corpus/{name}", content)
    return "./corpus"


def srt(text):
    return f"1\n{TIMES}\n{text}\n"


def textgrid(*tiers):
    """The short form, from pairs of a tier's name and its labels."""
    values = ['File type = "ooTextFile"', 'Object class = "TextGrid"', "", 0, 9, "<exists>", len(tiers)]
    for name, labels in tiers:
        values += ['"IntervalTier"', f'"{name}"', 0, 9, len(labels)]
        for start, label in enumerate(labels):
            values += [start, start + 1, '"' + label.replace('"', '""') + '"']
    return "".join(f"{value}\n" for value in values)


def word(number, form, misc="_"):
    return f"{number}\t{form}\t_\t_\t_\t_\t_\t_\t_\t{misc}\n"


def workbook(**sheets):
    book = openpyxl.Workbook()  # its first sheet stays empty
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    sink = io.BytesIO()
    book.save(sink)
    return sink.getvalue()


def arrow(values, column="text", writer=pa.ipc.new_stream):
    table = pa.table({"id": range(len(values)), column: values})
    sink = io.BytesIO()
    with writer(sink, table.schema) as stream:
        stream.write_table(table, max_chunksize=2)
    return sink.getvalue()


@pytest.mark.parametrize("name", [*FILES, "mls", "mls/train/transcripts.txt", "lhotse"])
def test_each_sample_gives_its_rows_with_no_key(name):
    assert rows_of(CASES / name) == ROWS


@pytest.mark.parametrize("name", FILES)
def test_a_format_is_read_in_a_folder_in_utf16_and_compressed_and_is_offered_under_a_txt_name(name):
    assert rows_of(folder({name: case(name), "talk.wav": b"\0"})) == ROWS
    with pytest.raises(hubtok.InputError) as stop:
        read("saved.txt", case(name))
    assert read("saved.txt", case(name), **offered_keys(stop.value)[0]) == ROWS
    assert read(name, case(name).replace("\n", "\r\n").encode("utf-16")) == ROWS
    assert read(f"{name}.gz", gzip.compress(case(name).encode())) == ROWS


@pytest.mark.parametrize("name", FILES)
def test_format_text_reads_any_of_them_line_by_line(name):
    assert rows_of({"path": CASES / name, "format": "text"}) == [line for line in case(name).split("\n") if line]


MARKED_UP = {
    "styled.srt": (srt('{\\an8}<i>- Is it <font color="red">far</font>?</i>\n-No, <unk>.'), ["Is it far? No, <unk>."]),
    "signs.srt": (srt("-5 is < 3 &amp; R&D\nNOTE: 1984"), ["-5 is < 3 & R&D NOTE: 1984"]),
    "number.srt": (srt("1984") + "\n" + srt("") + srt("from 10:30 to 11:00"), ["1984", "from 10:30 to 11:00"]),
    "no gaps.srt": (srt("a") + srt("b"), ["a", "b"]),
    "joined.srt": (srt("a") + "\n\ufeff" + srt("b"), ["a", "b"]),
    "full.vtt": (
        "WEBVTT - a talk\nKind: captions\n\nSTYLE\n::cue { color: red }\n\nNOTE check\nthis\n\nintro\n"
        "00:01.000 --> 00:02.000 align:start\n"
        "<v.loud Asha Rao><ruby>雨<rt>あめ</rt></ruby></v>\n&gt;&gt; yes\n\nNOTE\n",
        ["雨 yes"],
    ),
    "rolling.vtt": (
        "WEBVTT\n\n00:01.000 --> 00:02.000\n \nit<00:01.500><c> rains</c>\n\n00:02.000 --> 00:02.010\nit rains\n \n\n"
        "00:02.010 --> 00:03.000\nit rains\nall<00:02.500><c> day</c>\n",
        ["it rains", "all day"],
    ),
    "scored.stm": (
        ";; a comment\nm 1 gap 0 1 <o,,unknown> ignore_time_segment_in_scoring\nm A s 1 2\n"
        "m 1 s 2 3 <o,f0,male> the(2) { all right / alright } { @ / um } 42 (m-2-3)\n",
        ["the all right 42"],
    ),
    "words.conllu": (
        "# newdoc\n\n" + word("1-2", "du") + word(1, "de") + word(2, "le") + word(3, "pain", "SpaceAfter=No")
        + word("3.1", "est") + word(4, "!") + "\n# text = a = b\n# text_en = c\n" + word(1, "a"),
        ["du pain!", "a = b"],
    ),
    "txt.done.data": ('; a comment\n(a1 " say \\"hi\\" (twice) ")\n', ['say "hi" (twice)']),
    "data.list": ("a plain\nlist\n", ["a plain", "list"]),
    "short.TextGrid": (textgrid(("Asha", ['say "item [1]"', "", "two\nlines!"])), ['say "item [1]"', "two lines!"]),
    "aligned.TextGrid": (textgrid(("words", ["hi", "<eps>"]), ("phones", ["HH", "AY1"])), ["hi"]),
    "sentences.TextGrid": (textgrid(("words", ["a", "b"]), ("Sentence", ["a b"])), ["a b"]),
    "two.TextGrid": (textgrid(("A - words", ["a"]), ("A - phones", ["AH"]), ("B - words", ["b"])), ["a", "b"]),
    "titled.xlsx": (
        workbook(about=[["Made on Monday"]], data=[["Clips"], [], ["id", " Text"], [1, 'a, "b"'], [2], [], [3, "007"]]),
        ['a, "b"', "007"],
    ),
    "plain.xlsx": (workbook(data=[["sentence"], *([row] for row in ROWS)]), ROWS),
    "stream.arrow": (arrow([*ROWS, None]), ROWS),
    "a.feather": (arrow(ROWS, writer=pa.ipc.new_file), ROWS),
    "chat.arrow": (arrow([[{"role": "user", "content": row} for row in ROWS]], "messages"), ROWS),
}  # fmt: skip


@pytest.mark.parametrize("name", MARKED_UP)
def test_only_the_text_is_read(name):
    content, rows = MARKED_UP[name]
    assert read(name, content) == rows


MALFORMED = {
    "arrow.srt": (srt("a") + "\n2\n00:00:03,000 -> 00:00:04,000\nb\n", ":6: the cue's times"),
    "split.srt": (srt("a") + "2\n00:00:03,0", ":5: the cue's times"),
    "untimed.srt": (srt("a") + "\n2\nb\n", ":5: a cue starts here"),
    "prose.vtt": ("It rained.\n", ":1: a cue starts here"),
    "short.stm": ("m 1 s 1 2 a\nm 1 2 3 b\n", ":2: the line is not an STM"),
    "narrow.conllu": (word(1, "a") + "2\tb\n", ":2: the line is not a word"),
    "run on.conllu": (word(1, "a") + word(1, "b"), ":2: a sentence starts inside"),
    "withheld.conllu": (word(1, "_") + word(2, "_"), ":1: the words are all _"),
    "txt.done.data": ('( a1 "a" )\n( a2 "b" ) ( a3 "c" )\n', ":2: the line is not one Festival"),
    "data.list": ("shards/0.tar\nshards/1.tar\n", ":1: this WeNet list names shards"),
    "a/data.list": ("// exported\n" + case("data.list"), ":1: this is not JSON"),
    "transcripts.txt": ("1_2_000003\ta\n1_2_000004\tb\tchecked\n", ":1: its lines start with an id"),
    "cut.TextGrid": (textgrid(("a", ["b", "c"]))[:-4], ":17: the file ends before"),
    "more.TextGrid": (textgrid(("a", ["b"])) + '1\n2\n"c"\n', ":16: the file goes on"),
    "quote.TextGrid": (textgrid(("a", ["b", "c"])).replace('"b"', '"b"x"'), ":15: a number should"),
    "speakers.TextGrid": (textgrid(("Asha", ["a"]), ("Ravi", ["b"])), ": cannot tell which tier.*Asha, Ravi"),
    "phones.TextGrid": (textgrid(("phones", ["AH"])), ": cannot tell which tier"),
    "levels.TextGrid": (textgrid(("words", ["a"]), ("transcription", ["ə"])), ": cannot tell which tier"),
    "number.xlsx": (workbook(data=[["text"], ["a"], [7]]), ":3: cell A3 of sheet data holds 7"),
    "date.xlsx": (workbook(data=[["text"], [date(2020, 1, 2)]]), ":2: cell A2 .*not stored as text"),
    "error.xlsx": (workbook(data=[["text"], ["#NAME?"]]), ":2: cell A2 .*not stored as text"),
    "formula.xlsx": (workbook(data=[["text"], ['="a"&"b"']]), ":2: .*formula with no stored result"),
    "sheets.xlsx": (workbook(a=[["text"], ["x"]], b=[["text"], ["y"]]), ": several sheets.*a!text.*b!text"),
    "unnamed.xlsx": (workbook(a=[["id", "line"], [1, "x"]]), ":1: no column .*`column: line`"),
    "split.xlsx": (workbook(a=[["text"]])[:-30], ": this is not a whole Excel"),
    "split.arrow": (arrow(ROWS)[:-30], ": this is not a whole Arrow"),
    "numbers.arrow": (arrow([1, 2]), ": the column text holds int64"),
}


@pytest.mark.parametrize("name", MALFORMED)
def test_a_malformed_or_doubtful_file_is_refused_with_its_place(name):
    content, message = MALFORMED[name]
    with pytest.raises(hubtok.InputError, match=f"^[./]*{name}{message}"):
        read(name, content)


def test_column_chooses_tiers_sheets_and_columns():
    tiers = textgrid(("Asha", ["a"]), ("notes", ["x"]), ("Ravi", ["b"]))
    assert read("a.TextGrid", tiers, column="Asha+Ravi") == ["a", "b"]
    sheets = workbook(a=[["text"], ["x"]], b=[["text"], ["y"]])
    assert read("a.xlsx", sheets, column="b!text") == ["y"]
    assert read("b.xlsx", workbook(a=[[1, "x y"], [2, "z"]]), column=2) == ["x y", "z"]
    assert read("a.conllu", word(1, "ab") + word(2, "cd"), column=2) == ["ab", "cd"]


def test_a_workbook_names_its_extra(monkeypatch):
    content = workbook(a=[["text"], ["x"]])
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    with pytest.raises(hubtok.InputError, match=r"hubtok\[xlsx\]"):
        read("a.xlsx", content)


def test_saved_datasets_are_read_by_split_and_without_their_side_files():
    from datasets import Dataset, DatasetDict

    texts = {"train": ROWS, "test": ["t"], "unsupervised": ["u"]}
    DatasetDict({split: Dataset.from_dict({"text": rows}) for split, rows in texts.items()}).save_to_disk("saved")
    write("saved/train/cache-0a1b.arrow", arrow(["mapped"]))
    write("saved/count.txt", "9\n")
    assert rows_of("./saved") == rows_of("./saved/train") == ROWS
    assert rows_of("./saved/test") == ["t"]
    assert rows_of({"path": "./saved", "split": "test+unsupervised"}) == ["t", "u"]
    with pytest.raises(hubtok.InputError, match=r"no split dev.*test, train, unsupervised"):
        rows_of({"path": "./saved", "split": "dev"})

    Dataset.from_dict({"text": ROWS}).save_to_disk("shards", num_shards=3)
    assert rows_of("./shards") == ROWS
    Path("shards/data-00001-of-00003.arrow").unlink()
    with pytest.raises(hubtok.InputError, match="lacks data-00001"):
        rows_of("./shards")


def test_mls_is_read_by_split():
    shutil.copytree(CASES / "mls", "corpus")
    folder(
        {"dev/transcripts.txt": "1_2_000003\tdev\n", "train/limited_supervision/9hr/handles.txt": "1001_2002_000000\n"}
    )
    assert rows_of("./corpus") == ROWS
    assert rows_of({"path": "./corpus", "split": "validation"}) == ["dev"]


def test_spontaneous_speech_is_read_from_its_one_table_by_split():
    assert rows_of(CASES / "spontaneous") == ROWS
    for path in ("spontaneous", "spontaneous/ss-corpus-mr.tsv"):
        assert rows_of({"path": CASES / path, "split": "dev+test"}) == ["घर लहान आहे", "फूल छान आहे"]


def test_lhotse_cuts_give_only_the_rows_that_the_supervisions_lack():
    shutil.copytree(CASES / "lhotse", "corpus/manifests")
    for split in ("train", "test"):
        cut = json.dumps(
            {
                "id": "c",
                "supervisions": [
                    {"recording_id": "r", "text": text}
                    for text in (f"{split} split", ROWS[0])[: 1 + (split == "train")]
                ],
            }
        )
        write(f"corpus/fbank/talk_cuts_{split}.jsonl.gz", gzip.compress(cut.encode()))
    assert rows_of("./corpus") == ["train split", *ROWS]
    assert rows_of({"path": "./corpus", "split": "test"}) == ["test split"]
    assert rows_of("./corpus/fbank") == ["train split", ROWS[0]]


def test_files_that_are_only_named_like_a_layout_are_all_read():
    files = {
        "cuts.jsonl": jsonl(["a"]),
        "recordings.jsonl": jsonl(["b"]),
        "segments.txt": "c",
        "transcripts.txt": "d",
    }
    assert rows_of(folder(files)) == ["a", "b", "c", "d"]


@pytest.mark.parametrize(
    "names", [("train.tsv", "dev.tsv", "test.tsv", "validated.tsv"), ("train/a.tsv", "dev/a.tsv", "test/a.tsv")]
)
def test_splits_of_a_folder_are_joined_by_plus(names):
    folder({name: f"path\tsentence\na.mp3\t{name[:3]}\n" for name in names})
    assert rows_of({"path": "./corpus", "split": "train+test"}) == ["tes", "tra"]
    assert rows_of({"path": "./corpus", "split": "validation + test"}) == ["dev", "tes"]
    by_split = {"a": names[0], "b": names[1]}
    assert rows_of({"path": "./corpus", "data_files": by_split, "split": "a+b"}) == ["dev", "tra"]
    with pytest.raises(hubtok.InputError, match="no split tset"):
        rows_of({"path": "./corpus", "split": "train+tset"})


def test_every_format_of_a_folder_is_read_unless_format_chooses_one(hub):
    files = {"a.txt": "plain words\n" * 99, "b.xlsx": workbook(a=[["text"], ["x"]]), "c.srt": case("talk.srt")}
    hub.seed("acme/mixed", files, "dataset")
    for source in (folder(files), "acme/mixed"):
        assert rows_of(source) == [*["plain words"] * 99, "x", *ROWS]
        assert rows_of({"path": source, "format": "srt"}) == ROWS


def test_format_text_still_reads_a_folder_of_files_with_any_names():
    assert rows_of({"path": folder({"a.md": "a b", "b.stm": "c d"}), "format": "text"}) == ["a b", "c d"]


def test_one_talk_in_two_formats_is_read_once(hub):
    files = {"talk.srt": srt("a"), "talk.vtt": srt("a"), "srt/b.srt": srt("b"), "vtt/b.vtt": srt("b")}
    files["x/talk.vtt"] = srt("c")
    hub.seed("acme/talks", files, "dataset")
    assert rows_of(folder(files)) == rows_of("acme/talks") == ["b", "a", "c"]


@pytest.mark.parametrize("stray", ["count.txt", "train/count.txt", "train/sizes.json", "sample.jsonl"])
@pytest.mark.parametrize("data", ["train/0.tar", "train/0.h5"])
def test_a_stray_file_beside_unreadable_data_is_never_the_corpus(hub, stray, data):
    hub.seed("acme/shards", {stray: "9\n", data: bytes(999)}, "dataset")
    with pytest.raises(hubtok.InputError, match=f"{data}.*`exclude: "):
        rows_of("acme/shards")
    hub.seed("acme/shards", {"default/train/0000.parquet": parquet(ROWS)}, "dataset", CONVERSION)
    assert rows_of("acme/shards") == ROWS


@pytest.mark.parametrize("stray", ["train/dataset_info.json", "train/cache-1.arrow"])
def test_arrow_on_the_hub_is_read_and_not_the_file_beside_it(hub, stray):
    files = {stray: "9\n", "train/data-0.arrow": arrow(ROWS), "test/data-0.arrow": arrow(["t"])}
    hub.seed("acme/saved", files, "dataset")
    assert rows_of("acme/saved") == ROWS


@pytest.mark.parametrize(
    "files",
    [
        {"metadata.csv": "file_name,text\n1.png,a b\n", "1.png": bytes(999), "audio.zip": bytes(999)},
        {"corpus.txt": "a b\n", "1.wav": bytes(999), "make.py": "#" * 999},
        {"README.md": dataset_card(["one"], ["train"]), "one/train-0.txt": "a b\n", "raw.zip": bytes(999)},
    ],
)
def test_text_beside_larger_media_is_still_read_from_the_hub(hub, files):
    hub.seed("acme/media", files, "dataset")
    assert rows_of("acme/media") == ["a b"]


@pytest.mark.parametrize("name", ["a.arrow", "a.xlsx"])
@pytest.mark.parametrize("values", [["1", "22", "3"], ["none"] * 3], ids=["digits", "constant"])
def test_a_text_column_that_holds_no_text_stops_the_run_and_offers_the_other(name, values):
    sentences = ["It rained all morning.", "We stayed at home.", "Then the sun came out."]
    if name == "a.xlsx":
        write(name, workbook(Sheet1=[["text", "said"], *zip(values, sentences, strict=True)]))
    else:
        table = pa.table({"text": values, "said": sentences})
        with pa.ipc.new_file(name, table.schema) as file:
            file.write_table(table)
    with pytest.raises(hubtok.InputError, match="`column: said` to read"):
        rows_of(f"./{name}")
    assert rows_of({"path": f"./{name}", "column": "said"}) == sentences
