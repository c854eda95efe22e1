"""Small or odd inputs must not take much memory or time, and a build can always be stopped."""

import gzip
import io
import json
import os
import subprocess
import sys
import time
import unicodedata
from pathlib import Path

import bases
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import regex
from caps import MB, capped
from helpers import MARATHI, MODES, bpe, built, corpus_of, files_of, jsonl, posix_only, recipe, rows_of, write
from hypothesis import given, settings
from hypothesis import strategies as st
from tokenizers import normalizers

import hubtok
from hubtok.corpus import sampling
from hubtok.corpus.audit import scanner
from hubtok.corpus.cleaning import steps
from hubtok.corpus.cleaning.steps import delimiting
from hubtok.corpus.read import jsons, streams
from hubtok.corpus.read.batches import BLOCK_BYTES, ReadStats
from hubtok.corpus.select import selected
from hubtok.engine import words
from hubtok.errors import InputError
from hubtok.tokenizer import consumer_process

MARKS = "\u0301\u0316"  # out of canonical order


def repeated(text, times):
    """An Arrow array that stores the text once."""
    return pa.DictionaryArray.from_arrays([0] * times, [text])


def as_parquet(texts, **options):
    sink = io.BytesIO()
    pq.write_table(pa.table({"text": texts}), sink, **options)
    return sink.getvalue()


def as_arrow(texts):
    sink = io.BytesIO()
    table = pa.table({"text": texts})
    with pa.ipc.new_file(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue()


def batches_of(dataset):
    """The batches that the reader gives, before any are joined."""
    (part,) = corpus_of(dataset).sources.train[0].parts
    return (rows.text for rows in selected(part, ReadStats()))


# `text` reads and cleans as `build` does, and starts sooner. benchmarks/cost.py builds all of these at full size.


def test_a_parquet_file_of_one_document_many_times_is_not_spelled_out():
    document = ("so we go " * MB)[: MB - 1] + "."
    write("a.parquet", as_parquet(repeated(document, 1500), store_schema=False))
    path = recipe("bpe", dataset={"path": "./a.parquet", "max_bytes": "1MB"})
    capped("text", path, "--out", "rows.txt", megabytes=1000)
    assert Path("rows.txt").read_text() == document + "\n"


def test_a_json_array_of_short_rows_is_not_held_whole():
    write("a.json", "[" + '{"text": "so we"},' * 2_800_000 + '{"text": "go"}]')
    capped("text", recipe(dataset={"path": "./a.json", "max_rows": 100_000}), "--out", "rows.txt", megabytes=700)
    assert Path("rows.txt").read_text() == "so we\n" * 100_000


def test_many_megabytes_of_one_letter_are_refused():
    write("a.txt", "a" * (17 * MB))
    path = bpe(None, keys={"dataset": "./a.txt"}, span="phrase", segmentation="shortest")
    assert "a word of 17.0 MB, 'aaaa" in capped("build", path, megabytes=1000, code=2)[0]["error"]


def test_a_long_run_of_combining_marks_is_refused():
    error = capped("text", recipe(rows=["a" + MARKS * 100_000]), "--out", "rows.txt", megabytes=1000, code=2)[0][
        "error"
    ]
    assert "over 50,000 combining marks in a row" in error
    assert "`clean.unicode: none`" in error


DOCUMENT = "a" * MB
COPIES = 6
EXPANDING = {
    "dictionary.parquet": lambda: as_parquet(repeated(DOCUMENT, COPIES), store_schema=False),
    "categorical.parquet": lambda: as_parquet(repeated(DOCUMENT, COPIES)),
    "delta.parquet": lambda: as_parquet([DOCUMENT] * COPIES, use_dictionary=False, column_encoding="DELTA_BYTE_ARRAY"),
    "plain.parquet": lambda: as_parquet([DOCUMENT] * COPIES + [""] * 50_000, use_dictionary=False),
    "dictionary.arrow": lambda: as_arrow(repeated(DOCUMENT, COPIES)),
    "view.arrow": lambda: as_arrow(pa.concat_arrays([pa.array([DOCUMENT], pa.string_view())] * COPIES)),
    "uneven.arrow": lambda: as_arrow([DOCUMENT] * COPIES + [""] * 50_000),
    "a.csv.gz": lambda: gzip.compress(("id,text\n" + f"1,{DOCUMENT}\n" * COPIES).encode(), 1),
    "a.json.gz": lambda: gzip.compress(json.dumps([DOCUMENT] * COPIES).encode(), 1),
    "a.jsonl.gz": lambda: gzip.compress(jsonl([DOCUMENT] * COPIES).encode(), 1),
}


@pytest.mark.parametrize("name", EXPANDING)
def test_a_file_that_expands_is_read_in_small_batches(name):
    sizes = [len(rows.data) for rows in batches_of(f"./{write(name, EXPANDING[name]())}")]
    assert sum(sizes) == COPIES * MB
    assert max(sizes) <= 2 * BLOCK_BYTES


def test_a_parquet_file_on_the_hub_is_read_in_small_batches(hub):
    hub.seed("acme/talk", {"train.parquet": EXPANDING["dictionary.parquet"]()}, "dataset")
    sizes = [len(rows.data) for rows in batches_of("acme/talk")]
    assert sum(sizes) == COPIES * MB
    assert max(sizes) <= 2 * BLOCK_BYTES


@pytest.mark.parametrize("store_schema", [True, False])
def test_parquet_rows_come_whole_and_in_order_and_many_at_once(store_schema):
    rows = [f"row {number % 700}" for number in range(40_000)]
    write("a.parquet", as_parquet(pa.array(rows).dictionary_encode(), store_schema=store_schema))
    batches = list(batches_of("./a.parquet"))
    assert [row.decode() for batch in batches for row in batch.strings()] == rows
    assert len(batches) == 2


@pytest.fixture
def json_blocks_of(monkeypatch):
    """Scale the JSON reader down, so that a short document is a large one."""

    def scale(size):
        monkeypatch.setattr(streams, "block_bytes", lambda part, size=size: size)

    return scale


JSON_SHAPES = {  # each one's document for some rows, and its `column`
    "array": (lambda rows: [{"n": 1.5e10, "text": row, "more": [{"n": None}, {"n": True}]} for row in rows], None),
    "strings": (lambda rows: rows, None),
    "wrapped": (lambda rows: {"data": [{"text": row} for row in rows], "version": [1]}, None),
    "column": (lambda rows: {"id": list(range(len(rows))), "text": rows}, None),
    "split": (lambda rows: {"data": [[1, row] for row in rows], "columns": ["id", "text"]}, None),
    "nested": (lambda rows: {"a": {"b": [{"c": [{"says": row}]} for row in rows]}}, "a.b.c.says"),
    "late": (lambda rows: {"a": [{}] * 50 + [{"says": row} for row in rows]}, "a.says"),
    "chat": (lambda rows: {"id": 1, "messages": [{"content": row} for row in rows]}, None),
    "by id": (lambda rows: {f"u{number}": {"text": row} for number, row in enumerate(rows)}, None),
    "pandas": (lambda rows: {"text": {str(number): row for number, row in enumerate(rows)}}, None),
}


@settings(max_examples=60)
@given(
    rows=st.lists(st.text('ab"\\,]} {:\nक😀', min_size=1, max_size=12), min_size=1, max_size=30, unique=True),
    shape=st.sampled_from(list(JSON_SHAPES)),
    size=st.integers(8, 200),
    indent=st.sampled_from([None, 1]),
    escapes=st.booleans(),
)
def test_json_gives_the_same_rows_wherever_its_blocks_end(json_blocks_of, rows, shape, size, indent, escapes):
    document, column = JSON_SHAPES[shape]
    write("a.json", json.dumps(document(rows), indent=indent, ensure_ascii=escapes).replace("\n", "\r\n"))
    json_blocks_of(size)
    assert rows_of({"path": "./a.json", "format": "json", "column": column}) == rows


@pytest.mark.parametrize("shape", ["wrapped", "by id"])
@pytest.mark.parametrize("fault", ['"row 40" "', '"row 40",,"', 'row 40"', '"row 40\\x'])
def test_a_fault_far_into_json_is_named_with_its_line(json_blocks_of, shape, fault):
    document, _ = JSON_SHAPES[shape]
    text = json.dumps(document([f"row {number}" for number in range(50)]), indent=1).replace('"row 40', fault)
    with pytest.raises(json.JSONDecodeError) as expected:
        json.loads(text)
    json_blocks_of(64)
    with pytest.raises(InputError, match=rf"a.json:{expected.value.lineno}: this is not JSON"):
        rows_of(f"./{write('a.json', text)}")


def test_the_audit_gives_the_line_of_a_row_far_into_json(json_blocks_of, cli):
    text = json.dumps({"data": [{"text": "so we go"}] * 40 + [{"text": "so 7 go"}]}, indent=1)
    write("a.json", text)
    json_blocks_of(64)
    findings = cli("audit", recipe(dataset={"path": "./a.json", "column": "text"}), "--json").json["findings"]
    assert [row["line"] for finding in findings for row in finding["rows"]] == [
        text.count("\n", 0, text.index("7")) + 1
    ]


def test_a_large_array_gives_the_rows_of_a_small_one_and_names_the_line_of_a_fault(json_blocks_of):
    texts = ('a": NaN, b', 1.25, float("nan"), 7) * 20
    text = json.dumps([{"duration (s)": float("nan"), "peak": float("-inf"), "text": one} for one in texts], indent=0)
    path = f"./{write('a.json', text)}"
    expected = rows_of({"path": path, "column": "text"})
    json_blocks_of(64)
    assert rows_of({"path": path, "column": "text"}) == expected == ['a": NaN, b', "1.25", "7"] * 20
    with pytest.raises(InputError, match=r"a.json:400: this is not JSON"):
        rows_of(f"./{write('a.json', text[:-4])}")


def test_only_what_is_held_of_json_counts_towards_its_limit(json_blocks_of, monkeypatch):
    json_blocks_of(64)
    monkeypatch.setattr(jsons, "MAX_JSON_BYTES", 1000)
    rows = [f"row {number}" for number in range(500)]
    assert rows_of(f"./{write('a.json', json.dumps(rows))}") == rows
    with pytest.raises(InputError, match=r"over the limit .* Save the rows as one array"):
        rows_of(f"./{write('b.json', json.dumps({'text': rows}))}")


LONG_WORD_RECIPES = [
    *(("bpe", {"span": span, "segmentation": segmentation, "vocab_size": 300}) for span, segmentation in MODES),
    ("bpe", {"digits": "single", "vocab_size": 300}),
    ("bpe", {"base": "./base", "new_tokens": 5}),
    ("speech-bpe", {}),
]


@pytest.mark.parametrize(("kind", "options"), LONG_WORD_RECIPES)
def test_a_word_over_the_limit_is_refused_in_every_mode(kind, options, monkeypatch):
    monkeypatch.setattr(words, "MAX_WORD_BYTES", 1000)
    if "base" in options:
        bases.base("llama3")
    with pytest.raises(InputError, match=r"a word of 1.0 kB, ' ?aaaa"):
        built(kind, [*MARATHI, "a" * 1001], options=options)


@pytest.mark.parametrize("run", ["कख", " "])
def test_the_advice_on_a_long_word_works(run, monkeypatch):
    monkeypatch.setattr(words, "MAX_WORD_BYTES", 20_000)
    rows = [*MARATHI, "so" + run * 30_000]
    with pytest.raises(InputError, match="a word of") as refusal:
        built("bpe", rows, options={"vocab_size": 300})
    pattern = regex.search(r"clean.remove: \['(.*)'\]", str(refusal.value))[1]
    assert built("bpe", rows, options={"vocab_size": 300}, clean={"remove": [pattern]}).status == "built"


@pytest.mark.parametrize("span", ["word", "phrase", "any"])
def test_a_long_row_of_short_words_is_not_refused(span, monkeypatch):
    monkeypatch.setattr(words, "MAX_WORD_BYTES", 1000)
    row = " ".join(MARATHI).replace(".", "")
    assert built("bpe", [row], options={"vocab_size": 300, "span": span}).status == "built"


@pytest.mark.parametrize(("kind", "options"), [("bpe", {"vocab_size": 300}), ("ctc-char", {}), ("speech-bpe", {})])
def test_a_long_held_out_row_is_measured_in_parts(kind, options, monkeypatch):
    monkeypatch.setattr(sampling, "LONGEST_MEASURED_BYTES", 4000)
    monkeypatch.setattr(sampling, "_PART_BYTES", 1000)
    row = " ".join(MARATHI) + "क" * 2000
    if kind == "speech-bpe":
        options = {"vocab_size": 100}
    result = built(kind, MARATHI, heldout=f"./{write('held.jsonl', jsonl([row]))}", options=options)
    parts = sampling.measurable_parts(row)
    assert "".join(parts) == row
    assert max(len(part.encode()) for part in parts) <= 1000
    assert result.measurements["text"]["rows"] == len(parts)


def test_the_consumer_encodes_in_bounded_batches():
    texts = ["a"] * 25_000 + ["क" * 300_000] * 2
    assert [len(batch) for batch in consumer_process._batches(texts)] == [10_000, 10_000, 5001, 1]


AWKWARD = "ae\u0301\u0316\u0323\u0344\u0f73\u0f71\uff9eｶ\u095b\u093c\u09c7\u09be\u1100\u1161\u11a8\u314fé ﬁ"


@given(
    st.lists(st.tuples(st.text(AWKWARD, max_size=4), st.sampled_from([1, 300])), max_size=3),
    st.sampled_from(["NFC", "NFKC"]),
)
def test_runs_of_marks_are_normalised_as_unicodedata_does(runs, form):
    text = "".join(run * times for run, times in runs)
    assert steps.normalised(form, text) == unicodedata.normalize(form, text)


@given(st.text(AWKWARD, max_size=40), st.sampled_from(["NFC", "NFKC"]), st.integers(1, 5))
def test_a_row_is_normalised_in_pieces_as_it_is_whole(monkeypatch, text, form, size):
    monkeypatch.setattr(steps, "_PIECE_CHARACTERS", size)
    normalise = getattr(normalizers, form)().normalize_str
    assert steps.normalised_in_pieces(normalise, form, text) == normalise(text)


def test_a_row_is_never_cut_before_what_decomposes_into_a_joining_character():
    decomposable = filter(unicodedata.decomposition, map(chr, range(sys.maxunicode + 1)))
    joining = regex.compile(r"[\P{ccc=0}\p{NFC_QC=M}]")
    for char in decomposable:
        if joining.match(unicodedata.normalize("NFKD", char)):
            assert not steps.FRESH_START.match(char), ascii(char)


def test_tokenizers_is_given_a_long_row_in_short_pieces():
    lengths = []

    def normalise(text):
        lengths.append(len(text))
        return text

    steps.normalised_in_pieces(normalise, "NFC", "\u095b" * MB)
    assert max(lengths) < MB / 5
    with pytest.raises(InputError, match="over 4,000,000 combining marks"):
        steps.normalised_in_pieces(normalise, "NFC", "\u0301" * (5 * MB))


def test_unicodedata_is_given_long_runs_of_marks_in_order(monkeypatch):
    given_texts = []
    normalize = unicodedata.normalize

    def watched(form, text):
        given_texts.append(text)
        return normalize(form, text)

    monkeypatch.setattr(unicodedata, "normalize", watched)
    steps.normalised("NFC", "a" + MARKS * 1000)
    assert given_texts[-1] == "a" + "\u0316" * 1000 + "\u0301" * 1000


@pytest.mark.parametrize("form", ["NFC", "NFKC"])
def test_every_command_that_cleans_refuses_too_many_marks(form, cli, monkeypatch):
    monkeypatch.setattr(steps, "MOST_MARKS", 1000)
    row = "a" + MARKS * 501
    folder = built(rows=MARATHI, clean={"unicode": form}).folder
    path = recipe(rows=[row], clean={"unicode": form})
    for command in (["audit", path], ["text", path, "--out", "a.txt"], ["compare", folder, "--text", "./recipe.jsonl"]):
        assert "over 1,000 combining marks" in cli(*command, code=2).err
    with pytest.raises(InputError, match="over 1,000 combining marks"):
        hubtok.load_cleaner(folder)(row)


@given(st.text("a \t\u0301", max_size=40))
def test_the_audit_takes_a_long_row_in_stretches(monkeypatch, text):
    monkeypatch.setattr(scanner, "_STRETCH_CHARACTERS", 8)
    stretches = list(scanner._stretches(text))
    assert "".join(stretches) == text.replace("\t", " ")
    assert all(len(stretch.rstrip("\u0301")) <= 8 for stretch in stretches)
    if max(map(len, text.split()), default=0) < 8:
        assert [word for stretch in stretches for word in stretch.split()] == text.split()


@given(st.lists(st.sampled_from(["a", " ", " ", "[x]", "[x]y"])).map("".join))
def test_delimiting_does_what_its_code_on_the_card_does(text):
    step = delimiting(["[x]", "[x]y"], "\\")
    assert step.apply(text) == eval(step.code, {"regex": regex, "text": text})


# Once the hidden folder has its files, the main thread enters compiled code that never returns, as a long kernel does.
STUCK = """
import hashlib
from hubtok.cli import main
from hubtok.stages import build

write_files = build.write_files
def write_and_stick(folder, files):
    write_files(folder, files)
    print("stuck", flush=True)
    hashlib.pbkdf2_hmac("sha512", b"", b"", 2**31 - 1)
build.write_files = write_and_stick
main()
"""


@posix_only("a signal cannot be sent to one process")
def test_sigterm_ends_a_build_inside_compiled_code_and_leaves_nothing():
    earlier = files_of(built(rows=["so we go"]).folder)
    os.mkdir("temporary")

    command = [sys.executable, "-c", STUCK, "build", recipe(rows=["on we went"]), "--quiet"]
    environment = os.environ | {"TMPDIR": os.path.abspath("temporary")}
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as process:
        try:
            assert process.stdout.readline() == b"stuck\n"
            (child,) = psutil.Process(process.pid).children()
            time.sleep(0.2)
            process.terminate()
            assert process.wait(30) == 143
        finally:
            process.kill()
    assert not child.is_running()
    assert os.listdir("temporary") == []
    assert os.listdir("dist") == ["tok"]
    assert files_of("dist/tok") == earlier


def test_a_20_mb_row_with_a_custom_pattern_takes_under_1_gb():
    text = " ".join(MARATHI) + " "
    write("row.jsonl", jsonl([text * (20_000_000 // len(text.encode()) + 1)]))
    paths = []
    for name, pattern in {"compiled": r" ?\w+|\s+", "run-by-tokenizers": r" ?(?>\w+)|\s+"}.items():
        paths.append(bpe(None, f"{name}.yaml", {"dataset": "./row.jsonl", "repo": name}, pattern=pattern))
    results = capped("build", *paths, megabytes=1000)
    assert [result["status"] for result in results] == ["built", "built"]
    assert all(result["measurements"]["training"]["bytes"] >= 20_000_000 for result in results)
