"""Files that were once misread. Each gives the right rows, or stops with keys that each lead to them."""

import re
import shutil
from pathlib import Path

import pytest
from helpers import ROOT, account_of, built, jsonl, offered_keys, posix_only, recipe, rows_of, vocab_of, write

import hubtok

THREE = ["आज पाऊस पडला", "मी शाळेत जातो", "तो पुस्तक वाचतो"]
ENGLISH = ["It rained today", "I go to school", "He reads a book"]
HANZI = ["今天 下雨 了", "我 去 学校", "他 在 看书"]
AS_IT_IS = "each line as it stands"
KINDS = ["ctc-char", "bpe"]


@pytest.fixture(autouse=True)
def _cases(_isolated):
    shutil.copytree(ROOT / "tests/cases", "cases")


def lines_of(source, kind):
    return [line for row in rows_of(source, kind) for line in row.splitlines()]


def outcomes(source, kind):
    """The rows that each chain of offered keys ends in."""
    try:
        lines = lines_of(source, kind)
    except hubtok.InputError as error:
        keys = offered_keys(error)
        assert keys and not any(key.items() <= source.items() for key in keys), error
        return [rows for key in keys for rows in outcomes(source | key, kind)]
    if source.get("format") in ("text", "documents"):
        path = Path(source["path"])
        files = [path] if path.is_file() else Path().glob(source["path"] + "/*" * path.is_dir())
        assert sorted(lines) == sorted(line for file in files for line in file.read_text("utf-8").splitlines())
        return [AS_IT_IS]
    return [lines]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "name",
    [
        *(f"split-column.{suffix}" for suffix in ("csv", "jsonl", "parquet")),
        *("validated-and-test", "lhotse-both", "talk.eaf", "child.cha", "words.ctm"),
    ],
)
def test_the_text_is_read_with_no_key(name, kind):
    assert lines_of(f"./cases/{name}", kind) == THREE


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("label-folder", [AS_IT_IS]),
        ("numbered.txt", [THREE * 8, AS_IT_IS]),
        ("mixed-ids/text", [THREE * 3, AS_IT_IS]),
        ("three-line-trn", [AS_IT_IS]),
        (
            "pinyin-list.txt",
            [
                [row.replace(" ", "") for row in HANZI],
                ["jin1 tian1 xia4 yu3 le5", "wo3 qu4 xue2 xiao4", "ta1 zai4 kan4 shu1"],
                AS_IT_IS,
            ],
        ),
    ],
)
def test_each_key_that_a_stop_offers_gives_the_rows_that_it_promises(name, rows):
    assert outcomes({"path": f"./cases/{name}"}, "ctc-char") == rows


def test_files_of_labels_beside_the_transcripts_are_left_out_by_name():
    assert rows_of({"path": "./cases/label-folder", "exclude": "*_label_*"}) == THREE


def test_a_folder_with_no_training_split_asks_which_to_read():
    with pytest.raises(hubtok.InputError, match=r"`split: all`.*`split: devtest`.*`split: validation`"):
        rows_of("./cases/many-languages")
    assert rows_of({"path": "./cases/many-languages", "split": "dev", "exclude": "metadata*"}) == ENGLISH + THREE


def test_advice_shows_a_sample_of_every_candidate():
    with pytest.raises(hubtok.InputError, match=r"to read '今天下雨了'.*to read 'jin1"):
        rows_of("./cases/pinyin-list.txt")


def test_a_folder_of_ids_and_text_is_read_as_its_stop_says():
    assert outcomes({"path": "./cases/mixed-ids"}, "ctc-char") == [THREE * 3, AS_IT_IS]


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_a_split_column_gives_each_split_its_own_rows(suffix):
    path = f"./cases/split-column.{suffix}"
    assert rows_of({"path": path, "split": "train"}) == THREE
    test, everything = rows_of({"path": path, "split": "test"}), rows_of({"path": path, "split": "all"})
    assert len(test) == 1 and len(everything) == 5 and set(everything) > {*THREE, *test}
    with pytest.raises(hubtok.InputError, match=r"has no split extra\. Set `split` to one of: .*test, train"):
        rows_of({"path": path, "split": "extra"})


@pytest.mark.parametrize("name", ["split-column.csv", "split-column.parquet", "validated-and-test"])
def test_a_held_out_split_is_measured_and_not_trained_on(name):
    result = built(dataset=f"./cases/{name}", heldout={"split": "test"})
    assert result.measurements["training"]["rows"] == 3 and result.measurements["unknown_percent"] > 0


def test_a_split_is_known_however_it_is_typed():
    write("a.csv", "text,Split\none,ｔｒａｉｎ\ntwo, TRAIN \nthree,Test\n")
    assert rows_of("./a.csv") == ["one", "two"]


def test_held_out_text_that_is_all_the_training_text_is_refused():
    with pytest.raises(hubtok.InputError, match=r"`heldout` names the files of .*`heldout: 5%`"):
        built(dataset="./cases/gustar.txt", heldout="./cases/gustar.txt")


def test_a_tree_of_code_is_read_without_its_requirements():
    assert rows_of("./cases/code-tree", "bpe") == [Path("cases/code-tree/main.py").read_text("utf-8")]


def test_a_wrong_encoding_is_not_guessed():
    with pytest.raises(hubtok.InputError, match=r"korean-cp949.txt:1: .*Set `encoding`") as stop:
        rows_of("./cases/korean-cp949.txt")
    assert not re.search("cp1252|latin", str(stop.value))
    path = Path("cases/korean-cp949.txt")
    assert rows_of({"path": f"./{path}", "encoding": "cp949"}) == path.read_text("cp949").splitlines()


def test_several_columns_are_read_when_joined_with_plus():
    path = "./cases/instructions.json"
    with pytest.raises(hubtok.InputError, match=r"are: instruction, input, output\. Join several with \+"):
        rows_of(path)
    assert [rows_of({"path": path, "column": name})[0] for name in ("instruction", "input", "output")] == THREE
    assert rows_of({"path": path, "column": "instruction+input+output"}) == THREE


def test_text_that_looks_like_times_or_like_an_archive_is_read():
    assert rows_of("./cases/clock.vtt") == [THREE[0], f"12:30:00, {THREE[1]}", THREE[2]]
    assert rows_of("./cases/gustar.txt") == Path("cases/gustar.txt").read_text("utf-8").splitlines()


def test_a_tier_of_an_elan_file_is_chosen_by_column():
    with pytest.raises(hubtok.InputError, match=r"there is no tier words\. Set `column` to one of: (.*)\.") as stop:
        rows_of({"path": "./cases/talk.eaf", "column": "words"})
    tiers = re.search(r"one of: (.*)\.", str(stop.value))[1].split(", ")
    by_tier = [rows_of({"path": "./cases/talk.eaf", "column": tier}) for tier in tiers]
    assert len(tiers) > 1 and by_tier.count(THREE) == 1


@pytest.mark.parametrize("kind", ["ctc-char", "speech-bpe"])
@pytest.mark.parametrize(("name", "count"), [("interview.txt", 1), ("hesitation.stm", 2)])
def test_pauses_and_hesitations_stop_with_keys_that_keep_their_letters_out(name, count, kind):
    with pytest.raises(hubtok.InputError, match=rf"spelled in letters, first in ./cases/{name}:\d") as stop:
        built(kind, dataset=f"./cases/{name}")
    keys = offered_keys(stop.value)
    assert len(keys) == count
    for number, ((dotted, value),) in enumerate(key.items() for key in keys):
        section, key = dotted.split(".")
        result = built("ctc-char", dataset=f"./cases/{name}", out=f"dist{number}", **{section: {key: value}})
        tokens = set(list(vocab_of(result))[5:])
        assert tokens == set("".join(THREE).replace(" ", "")) | set(value if key == "tags" else [])


PO = 'msgid ""\nmsgstr ""\n\n#: main.c:1\nmsgid "It rained"\nmsgstr "आज पाऊस पडला"\n'


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("mr.po", PO),
        (
            "talk.ass",
            "[Script Info]\nTitle: Rain\n\n[Events]\nDialogue: 0,0:00:01.00,0:00:02.00,Main,,0,0,0,,आज पाऊस\n",
        ),
        ("page.html", "<html>\n<body>\nआज पाऊस पडला\n</body>\n</html>\n"),
        ("letter.rtf", "{\\rtf1\\ansi It rained today.\\par\n}\n"),
        ("words.xyz", "आज पाऊस पडला\n"),
    ],
)
def test_a_file_whose_name_says_another_format_is_text_for_bpe_and_not_for_speech(name, content):
    write(f"corpus/{name}", content)
    write("corpus/a.txt", "अ\n")
    assert rows_of("./corpus", "bpe") == ["अ\n", content]
    for path in (f"./corpus/{name}", "./corpus"):
        with pytest.raises(hubtok.InputError, match=f"corpus/{name}:") as stop:
            rows_of(path)
    as_text, without = offered_keys(stop.value)
    assert rows_of({"path": "./corpus", **as_text}) == ["अ", *filter(None, content.splitlines())]
    assert rows_of({"path": "./corpus", **without}) == ["अ"]


@pytest.mark.parametrize("name", ["notes.md", "wiki_00", "train.mr", "main.py", "book.rst", "part.001", "news.en-US"])
def test_prose_markdown_and_code_need_no_key(name):
    text = "# Rain\n\n| Day | Rain |\n| --- | --- |\n| Monday | 3 mm |\n\nIt rained today, and x = 3.\n"
    assert rows_of(f"./{write(name, text)}", "bpe") == [text]


def table(rows):
    return "".join(f"clips/{number:05}.wav\t{number * 1.5}\t{THREE[number % 3]}\n" for number in range(rows))


def test_a_stray_table_does_not_stop_bpe_but_a_corpus_of_tables_does():
    for number in range(8):
        write(f"corpus/book{number}.txt", "\n".join(THREE * 40))
    write("corpus/index.txt", table(20))
    write("corpus/sizes.csv", "file,bytes\nbook1.txt,4000\n")
    result = built("bpe", dataset="./corpus", options={"vocab_size": 280})
    assert result.measurements["training"]["rows"] == 9

    write("corpus/index.txt", table(3000))
    with pytest.raises(
        hubtok.InputError, match=r"index.txt:1: its lines have the same fields.*{index.txt: {column: 3}}"
    ):
        built("bpe", dataset="./corpus", options={"vocab_size": 280})


FOUR = ["the ferry left early", "she counted seven gulls", "we rested on the hill", "the market opens at dawn"]


@pytest.mark.parametrize("kind", KINDS)
def test_titles_are_not_splits_on_disk_or_on_the_hub(hub, kind):
    hub.seed("acme/titles", {path.name: path.read_bytes() for path in Path("cases/titles").iterdir()}, "dataset")
    assert len(rows_of("./cases/titles", kind)) == len(rows_of("acme/titles", kind)) == 7


def test_a_column_gives_splits_only_if_it_holds_nothing_else():
    assert rows_of("./cases/phase.csv") == FOUR
    assert rows_of("./cases/group.csv") == rows_of("./cases/group.jsonl") == FOUR[:3]
    assert rows_of({"path": "./cases/group.csv", "split_column": "none"}) == FOUR


def test_a_column_that_only_starts_with_a_splits_name_stops_with_keys_that_work():
    write("a.csv", "topic,text\n" + "train,the ferry left early\n" * 300 + "hotel,a room for two\n" * 100)
    with pytest.raises(hubtok.InputError, match="left out on a guess") as stop:
        rows_of("a.csv")
    assert [len(rows_of({"path": "a.csv", **keys})) for keys in offered_keys(stop.value)] == [400, 300]


def test_records_that_have_their_text_in_another_field_are_not_lost():
    write("a.jsonl", jsonl(FOUR * 100) + jsonl(FOUR * 10, "body"))
    with pytest.raises(hubtok.InputError, match="records with no field text"):
        rows_of("a.jsonl")
    assert len(rows_of({"path": "a.jsonl", "column": "text+body"})) == 440
    assert account_of({"path": "a.jsonl", "column": "text"}).left_out["no text column"].rows == 40


def test_every_part_of_lhotses_manifests_is_read():
    assert sorted(rows_of("./cases/lhotse-parts")) == sorted(THREE)


@pytest.mark.parametrize("column", [None, "transcript"])
def test_a_table_of_measurements_is_passed_over(column):
    assert rows_of({"path": "./cases/side-tables", "column": column}) == FOUR[:3]


ANY_TEXT = {
    "chat.log": "".join(f"[12:{n:02}] <asha> {row}\n" for n, row in enumerate(FOUR * 5)),
    "tune.txt": "".join(f"NOTE_ON\t{60 + n}\t100\n" for n in range(20)),
    "paper.tex": "\\section{Rain}\n" + "".join(f"\\item $x_{n}$ {row}\n" for n, row in enumerate(FOUR)),
}


@pytest.mark.parametrize("name", ["sums.txt", "molecules.txt", "messages.txt", *ANY_TEXT])
def test_for_bpe_any_text_is_text(name):
    content = ANY_TEXT.get(name) or Path("cases", name).read_text("utf-8")
    write(f"corpus/{name}", content)
    assert rows_of("./corpus", "bpe") == [content]
    account = built("bpe", dataset=f"./corpus/{name}", options={"vocab_size": 260}).measurements["accounts"][0]
    assert account["trained"]["bytes"] == len(content)


@pytest.mark.parametrize("copies", [1, 100])
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("package.json", '{\n"name": "rain gauge", "description": "Reads the gauge on the roof"\n}'),
        ("a.csv", "town,river\nPune,Mutha\nNashik,Godavari\nSangli,Krishna\n"),
        ("a.json", "{ // a comment, which JSON does not allow"),
    ],
)
def test_a_source_tree_with_a_table_in_it_is_built_from_the_code(name, content, copies):
    code = Path("cases/code-tree/main.py").read_text("utf-8") * copies
    for path in ("train.py", "test.py", "test/run.py"):
        write(f"tree/{path}", code)
    write(f"tree/{name}", content)
    rows = rows_of("./tree", "bpe")
    assert (rows.count(code), content in rows) == (3, copies == 1)


def test_the_scripts_beside_a_corpus_are_left_out_while_they_are_little_of_it():
    write("corpus/fetch.py", "print('rain')\n")
    write("corpus/a.txt", "\n".join(FOUR * 10))
    assert account_of("./corpus", "bpe").left_out["not the text, on a guess"].files == 1
    write("corpus/a.txt", FOUR[0])
    assert len(rows_of("./corpus", "bpe")) == 2


def test_guesses_that_are_each_small_stop_the_build_together():
    write("corpus/a.txt", "\n".join(FOUR * 10))
    write("corpus/b.pdf", bytes(30))
    built("bpe", dataset="./corpus", options={"vocab_size": 265})
    write("corpus/a.txt", "\n".join([*FOUR * 10, "call 9823456701 or 9823456702 or 9823456703 or 9823456704"]))
    with pytest.raises(hubtok.InputError, match=r"70 bytes of the .* the limit is 5%.*`secrets: keep`"):
        built("bpe", dataset="./corpus", options={"vocab_size": 265})
    built("bpe", dataset={"path": "./corpus", "exclude": "*.pdf"}, options={"vocab_size": 265})


def test_text_writes_the_lines_of_a_file_that_is_one_row(cli):
    cli("text", recipe("bpe", dataset="./cases/sums.txt"), "--out", "rows.txt")
    assert Path("rows.txt").read_text() == Path("cases/sums.txt").read_text()


@posix_only("a link needs a privilege")
def test_a_broken_link_stops_the_run_only_if_it_is_to_be_read():
    write("corpus/train.txt", "so we go")
    for name in ("test.txt", "latest"):
        Path("corpus", name).symlink_to("gone")
    assert rows_of("./corpus") == ["so we go"]
    with pytest.raises(hubtok.InputError, match=r"test\.txt is a broken link"):
        rows_of({"path": "./corpus", "split": "test"})


@pytest.mark.parametrize("path", ["./corpus", "./corpus/*"])
def test_a_name_that_only_resembles_a_side_files_is_read(path):
    names = ["Copying.txt", "news.pt", "news.so", "Requirements_analysis.txt"]
    for name, row in zip(names, FOUR, strict=True):
        write(f"corpus/{name}", row)
    write("corpus/model.pt", bytes(999))
    assert rows_of(path) == FOUR
