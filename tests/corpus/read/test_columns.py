"""`column` passes through lists, in JSON Lines, JSON and Parquet alike."""

import io
import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import rows_of, write

import hubtok

CASES = Path(__file__).parents[2] / "cases"
MARATHI = ["आज पाऊस पडला", "मी शाळेत जातो", "तो पुस्तक वाचतो"]
ENGLISH = ["It rained today.", "I go to school.", "He reads a book."]


def as_parquet(table):
    sink = io.BytesIO()
    pq.write_table(table, sink, row_group_size=1)
    return sink.getvalue()


@pytest.fixture(params=["jsonl", "json", "parquet"])
def saved(request):
    """A function that saves records in one of the formats, and returns the file's name."""

    def save(records):
        if request.param == "jsonl":
            content = "".join(json.dumps(record) + "\n" for record in records)
        elif request.param == "json":
            content = json.dumps(records, indent=1)
        else:
            content = as_parquet(pa.Table.from_pylist(records))
        return str(write(f"a.{request.param}", content))

    return save


def records_of(name):
    return [json.loads(line) for line in (CASES / name).read_text("utf-8").splitlines()]


def test_lhotse_cuts_need_no_key(saved):
    assert rows_of(saved(records_of("cuts.jsonl"))) == MARATHI


def test_each_message_of_a_chat_is_a_row(saved):
    turns = [turn for pair in zip(ENGLISH, MARATHI, strict=True) for turn in pair]
    assert rows_of(saved(records_of("chat.jsonl"))) == turns


def test_sharegpt_needs_no_key(saved):
    records = [{"conversations": [{"from": "human", "value": "a"}, {"from": "gpt", "value": "b"}]}]
    assert rows_of(saved(records)) == ["a", "b"]


def test_only_the_text_of_typed_parts_is_read(saved):
    parts = [{"type": "text", "text": "a"}, {"type": "image", "url": "x.png"}, {"type": "text", "text": "b"}]
    name = saved([{"messages": [{"role": "user", "content": parts}]}])
    assert rows_of(name) == rows_of({"path": name, "column": "messages.content"}) == ["a", "b"]


def test_a_column_passes_through_several_lists_and_their_gaps(saved):
    records = [{"doc": {"pages": pages}} for pages in ([], None, [{"lines": ["a", None]}, None, {"lines": ["b"]}])]
    name = saved(records[::-1] + records)
    with pytest.raises(hubtok.InputError, match=r"`column: doc\.pages\.lines`"):
        rows_of(name)
    assert rows_of({"path": name, "column": "doc.pages.lines"}) == ["a", "b", "a", "b"]


def test_a_plain_list_of_strings_is_read_once_it_is_named(saved):
    name = saved([{"text": ["a", "b"]}, {"text": ["c"]}])
    with pytest.raises(hubtok.InputError, match="`column: text`"):
        rows_of(name)
    assert rows_of({"path": name, "column": "text"}) == ["a", "b", "c"]


def test_an_ordinary_text_column_goes_before_a_chat(saved):
    chat = [{"role": "user", "content": "not this"}]
    assert rows_of(saved([{"messages": chat, "text": "a"}, {"messages": chat, "text": "b"}])) == ["a", "b"]


def test_a_list_of_records_is_not_text(saved):
    with pytest.raises(hubtok.InputError, match=r"Set `column: messages\.content`"):
        rows_of({"path": saved(records_of("chat.jsonl")), "column": "messages"})


def test_a_column_may_start_at_the_top_of_a_json_document():
    write("a.json", json.dumps({"data": [{"says": "a"}, {"says": "b"}]}))
    assert rows_of({"path": "a.json", "column": "data.says"}) == ["a", "b"]


def test_a_parquet_column_is_found_after_a_map():
    labels = pa.array([[("k", "v")]], pa.map_(pa.string(), pa.string()))
    write("a.parquet", as_parquet(pa.table({"labels": labels, "messages": [[{"role": "user", "content": "a"}]]})))
    assert rows_of("a.parquet") == ["a"]
