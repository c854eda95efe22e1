"""A guess may choose how to read, but never what to leave out; and a plan, pasted into its recipe, leaves no guess."""

import csv
import gzip
import io
import json
import random
import re
import shutil
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import ROOT, corpus_of, files_of, offered_keys, recipe, write
from ruamel.yaml import YAML

import hubtok
from hubtok.corpus.infer import formats

ORDINARY = """harbour rain market ferry hill gull river night train training test testing development evaluation val
valid set stage phase mode group usage subset fold dataset part sample notes index design launch clean other"""
WORDS = ORDINARY.split()
TEXT_NAMES = ["text", "Sentence", " transcript", "CONTENT"]


def table(records, chance, delimiter):
    sink = io.StringIO()
    quoting = chance.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    writer = csv.writer(sink, delimiter=delimiter, quoting=quoting, lineterminator=chance.choice(["\n", "\r\n"]))
    writer.writerows([records[0], *(record.values() for record in records)])
    return sink.getvalue()


def workbook(records, chance):
    book = openpyxl.Workbook()
    for row in [list(records[0]), *(list(record.values()) for record in records)]:
        book.active.append(row)
    book.save(sink := io.BytesIO())
    return sink.getvalue()


def arrow(records, write_table):
    write_table(pa.Table.from_pylist(records), sink := io.BytesIO())
    return sink.getvalue()


def arrow_stream(data, sink):
    with pa.ipc.new_stream(sink, data.schema) as stream:
        stream.write_table(data, max_chunksize=3)


def by_column(records, as_values):
    return {name: as_values([record[name] for record in records]) for name in records[0]}


WITH_COLUMNS = {
    "csv": (".csv", lambda records, chance: table(records, chance, chance.choice(",;\t|"))),
    "tsv": (".tsv", lambda records, chance: table(records, chance, "\t")),
    "jsonl": (".jsonl", lambda records, chance: "".join(json.dumps(record) + "\n" for record in records)),
    "gzip": (".jsonl.gz", lambda records, chance: gzip.compress("\n".join(map(json.dumps, records)).encode())),
    "array": (".json", lambda records, chance: json.dumps(records, indent=chance.choice([None, 1]))),
    "wrapped": (".json", lambda records, chance: json.dumps({"version": 1, chance.choice(WORDS): records})),
    "index": (".json", lambda records, chance: json.dumps({f"u{n}": one for n, one in enumerate(records)})),
    "lists": (".json", lambda records, chance: json.dumps(by_column(records, list))),
    "columns": (".json", lambda records, chance: json.dumps(by_column(records, lambda own: dict(enumerate(own))))),
    "split": (
        ".json",
        lambda records, chance: json.dumps({"columns": [*records[0]], "data": [[*one.values()] for one in records]}),
    ),
    "parquet": (".parquet", lambda records, chance: arrow(records, lambda data, sink: pq.write_table(data, sink, 4))),
    "arrow": (".arrow", lambda records, chance: arrow(records, arrow_stream)),
    "xlsx": (".xlsx", workbook),
}
WITHOUT = {
    "text": (".txt", "{row}\n"),
    "kaldi": (".trans.txt", "u-{n} {row}\n"),
    "ljspeech": (".csv", "LJ-{n}|raw|{row}\n"),
    "srt": (".srt", "{n}\n00:00:01,000 --> 00:00:02,000\n{row}\n\n"),
    "vtt": (".vtt", "00:01.000 --> 00:02.000\n{row}\n\n"),
    "stm": (".stm", "m 1 s {n}.0 {n}.5 {row}\n"),
    "conllu": (".conllu", "# text = {row}\n1\ta\t_\t_\t_\t_\t_\t_\t_\t_\n\n"),
    "chat": (".cha", "*ASH:\t{row} .\n"),
    "elan": (
        ".eaf",
        '<ANNOTATION><ALIGNABLE_ANNOTATION ANNOTATION_ID="a{n}" TIME_SLOT_REF1="t" TIME_SLOT_REF2="t">'
        "<ANNOTATION_VALUE>{row}</ANNOTATION_VALUE></ALIGNABLE_ANNOTATION></ANNOTATION>\n",
    ),
    "textgrid": (".TextGrid", '0\n1\n"{row}"\n'),
    "festival": ("/txt.done.data", '( a{n} "{row}" )\n'),
}
FRAMES = {
    "vtt": "WEBVTT\n\n{}",
    "chat": "@UTF8\n@Begin\n{}@End\n",
    "elan": '<ANNOTATION_DOCUMENT><TIME_ORDER><TIME_SLOT TIME_SLOT_ID="t" TIME_VALUE="0"/></TIME_ORDER>'
    '<TIER TIER_ID="Asha">{}</TIER></ANNOTATION_DOCUMENT>',
    "textgrid": 'File type = "ooTextFile"\nObject class = "TextGrid"\n0\n9\n<exists>\n1\n'
    '"IntervalTier"\n"Asha"\n0\n9\n{1}\n{0}',
}


def saved(format, rows, splits, chance):
    """The suffix and the content of a file that has these rows, each with its split if there are `splits`."""
    if format in WITHOUT:
        suffix, line = WITHOUT[format]
        lines = "".join(line.format(n=n, row=row) for n, row in enumerate(rows, 1))
        return suffix, FRAMES.get(format, "{}").format(lines, len(rows))
    topic, other = chance.sample(WORDS, 2)
    topics = [chance.choice(WORDS[:8]), *chance.choices(WORDS, k=len(rows) - 1)]  # not all of them name splits
    columns = {topic: topics, chance.choice([*TEXT_NAMES, other]): rows} | ({"portion": splits} if splits else {})
    names = chance.sample(list(columns), len(columns))
    suffix, save = WITH_COLUMNS[format]
    content = save([{name: columns[name][n] for name in names} for n in range(len(rows))], chance)
    return suffix, f"{chance.choice(WORDS).title()} list\n\n{content}" if format == "csv" and other < "m" else content


def title(chance):
    name = chance.choice("_- ").join(chance.sample(WORDS, chance.choice([1, 1, 2])))
    return chance.choice([str.lower, str.capitalize])(name)


def source_files(chance, format, layout):
    """A source's files, the rows that are to be trained on, and the rows that its layout gives to another split."""
    rows = list({" ".join(chance.choices(WORDS, k=6)): 0 for _ in range(24)})
    groups = [rows[start::4] for start in range(4)]
    names = []
    while len({name.lower() for name in names}) < 4 or is_a_convention(names):
        names = [title(chance) for _ in range(4)]
    others = []
    if layout == "one file":
        groups, names = [rows], names[:1]
    elif layout == "folders":
        names = [f"{name}/a" for name in names]
    elif layout == "split files":
        names, others = ["train-1", "train-2", "train-3", "test"], groups[3]
    elif layout == "split column":
        groups, names, others = [rows], ["all"], rows[::5]
    files = {}
    for name, group in zip(names, groups, strict=True):
        splits = ["test" if row in others else "train" for row in group] if layout == "split column" else None
        suffix, content = saved(
            chance.choice([*WITH_COLUMNS, *WITHOUT]) if layout == "mixed" else format, group, splits, chance
        )
        files[name + suffix] = content
    return files, [row for row in rows if row not in others], others


def is_a_convention(names):
    """Whether titles happen to be what no reader could tell from splits, as train.txt and test.txt are."""
    rests = [
        (re.sub(r"train|test|valid|val|set|clean|other|dataset|\W|_", "", name), bool(re.search(r"train(?!i)", name)))
        for name in names
        if re.search(r"(?<![a-z])(train|test|val|valid)(?![a-z])", name)
    ]
    return any((rest, not is_train) in rests for rest, is_train in rests)


def followed(source):
    """The source once the first key of each stop has been set, with its rows."""
    for _ in range(8):
        try:
            corpus = corpus_of(source)
            return source, corpus, [row.decode() for _, batch in corpus.rows() for row in batch.strings()]
        except hubtok.InputError as error:
            keys = offered_keys(error)
            assert keys and source | keys[0] != source, error
            source = source | keys[0]
    raise AssertionError(f"the stops never end: {source}")


@pytest.mark.parametrize("layout", ["one file", "titles", "folders", "split files", "split column", "mixed", "hub"])
def test_the_same_rows_come_from_every_format_and_layout_and_the_account_adds_up(hub, layout):
    for seed, format in enumerate([*WITH_COLUMNS] * 4 if layout == "split column" else [*WITH_COLUMNS, *WITHOUT] * 2):
        files, trained, others = source_files(random.Random(f"{layout}{seed}"), format, layout)
        path = f"acme/data{seed}" if layout == "hub" else f"./data{seed}"
        if layout == "hub":
            hub.seed(path, files, "dataset")
        for name, content in files.items() if layout != "hub" else ():
            write(f"{path}/{name}", content)

        source, corpus, rows = followed({"path": path})
        assert sorted(rows) == sorted(trained), (source, files)
        account = corpus.count(None, 0, 1000).sources[0].account
        unread = [Path(path, name).stat().st_size for name in files if layout == "split files" and "test" in name]
        titles = account.left_out["title"].bytes if "title" in account.left_out else 0
        assert account.trained.bytes == len("".join(trained))
        assert account.bytes - titles == len("".join(trained)) + (sum(unread) or len("".join(others)))

        pasted = corpus_of(corpus.plan_keys()["dataset"])
        assert not pasted.sources.train[0].plan.is_inferred
        assert [row.decode() for _, batch in pasted.rows() for row in batch.strings()] == rows


def planned(cli, kind, keys):
    """The keys that `check --online` prints, once each stop has been settled by its first key."""
    for _ in range(4):
        done = cli("check", "--online", recipe(kind, **keys), code=None)
        if not done.code:
            return keys, YAML(typ="safe").load(done.out.split("\n\n")[1])
        key = offered_keys(done.err)[0]
        keys = keys | (key if "secrets" in key else {"dataset": keys["dataset"] | key})
    raise AssertionError(keys)


def check_pasted_plan(cli, monkeypatch, path, kind):
    options = {"bpe": {"vocab_size": 262}, "ctc-char": {"keep": "[(<{", "units": "characters", "word_delimiter": " "}}[
        kind
    ]
    keys, plan = planned(cli, kind, {"dataset": {"path": str(path)}, "options": options})
    before = hubtok.build(recipe(kind, **keys), "before")
    for guess in ("head", "named_format"):  # which every look at a file starts with
        monkeypatch.setattr(formats, guess, getattr(formats, guess) if "ljspeech" in str(plan) else None)
    after = hubtok.build(recipe(kind, **keys | plan), "after")
    monkeypatch.undo()
    tokenizers = [
        {n: data for n, data in files_of(one.folder).items() if n.endswith(".json") and "hubtok" not in n}
        for one in (before, after)
    ]
    assert tokenizers[0] == tokenizers[1]
    assert "guess" not in str(after.measurements["accounts"])
    assert before.measurements["training"] == after.measurements["training"]


def test_a_printed_plan_keeps_the_language_that_a_column_gave(cli):
    write("clips.tsv", "path\tsentence\tlocale\n" + "a.mp3\tIRMAK kenarında İki kişi\ttr\n" * 20)
    keys, plan = planned(cli, "ctc-char", {"dataset": "./clips.tsv", "clean": {"case": "lower"}})
    built = hubtok.build(recipe("ctc-char", **keys | plan))
    assert hubtok.load_cleaner(built.folder)("IRMAK İki") == "ırmak iki"


CASES = [
    *("group.csv", "group.jsonl", "lhotse-parts", "messages.txt", "molecules.txt", "no-header.csv", "phase.csv"),
    *("proteins.txt", "side-tables", "sums.txt", "titles", "validated-and-test", "spontaneous", "talk.TextGrid", "mls"),
]


@pytest.mark.parametrize("kind", ["bpe", "ctc-char"])
@pytest.mark.parametrize("name", CASES)
def test_a_cases_printed_plan_builds_the_same_bytes_with_no_guess(cli, name, kind):
    shutil.copytree(ROOT / "tests/cases", "cases")
    with pytest.MonkeyPatch.context() as monkeypatch:
        check_pasted_plan(cli, monkeypatch, f"./cases/{name}", kind)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["bpe", "ctc-char"])
def test_a_real_sources_printed_plan_builds_the_same_bytes_with_no_guess(cli, data, kind):
    folders = [
        *(data / "formats").iterdir(),
        *(data / name for name in ("ami", "audio", "languages", "marathi", "news")),
    ]
    files = [
        path for folder in folders for path in folder.iterdir() if path.suffix != ".flac" and path.name != "LICENSE"
    ]
    for path in [*folders, *files]:
        with pytest.MonkeyPatch.context() as monkeypatch:
            check_pasted_plan(cli, monkeypatch, path, kind)


def test_check_gives_the_plan_of_held_out_text_too(cli):
    for name in ("train", "test"):
        write(f"corpus/{name}.csv", f"id;text\n1;the {name} row\n")
    plan = cli("check", "--online", recipe(dataset="./corpus", heldout={"split": "test"}), "--json").json["plan"]
    keys = {"format": "csv", "column": "text", "delimiter": ";", "header": 1, "quoted": True, "split_column": "none"}
    assert plan == {
        name: {"path": "./corpus", "split": split, **keys}
        for name, split in (("dataset", "train"), ("heldout", "test"))
    }
    assert hubtok.build(recipe(**plan)).measurements["text"]["bytes"] == len("the test row")
