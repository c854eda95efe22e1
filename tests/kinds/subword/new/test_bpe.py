import hashlib
import json
import re
from pathlib import Path

import pytest
import reference
from helpers import MARATHI, MODES, ROOT, bpe, files_of, jsonl, load, recipe, texts, write
from hypothesis import given
from hypothesis import strategies as st

import hubtok
from hubtok.kinds.subword.new import training

AWKWARD = ["<0x41>", "<0xE0><0xA4><0x95>", "▁", "\0", "\r\n", "👩🏽\u200d💻", " ", "मराठी", " आहे.", "<|pad|>", "ा", "।"]
STRINGS = st.lists(st.sampled_from(AWKWARD) | st.text(max_size=4), max_size=12).map("".join)
BACKTRACKING = r"(?:\w+ ?)+\.|\S+"
NO_FULL_STOP = "these twelve plain words follow one another without reaching any full stop"


@pytest.mark.parametrize(("span", "segmentation"), MODES)
@pytest.mark.parametrize("pattern", ["marathi", r" ?\S+"])
def test_any_string_round_trips(span, segmentation, pattern):
    rows = [*MARATHI, *["<0x41> <0xE0> ▁▁ \r\n"] * 30]
    tokenizer = load(hubtok.build(bpe(rows, span=span, segmentation=segmentation, pattern=pattern)).folder)
    assert (len(tokenizer), tokenizer.eos_token_id, tokenizer.pad_token_id) == (400, 398, 399)

    @given(STRINGS)
    def round_trips(text):
        assert tokenizer.decode(tokenizer(text).input_ids) == text

    round_trips()


@pytest.mark.parametrize(("span", "segmentation"), MODES[:4])
def test_tokens_keep_to_their_span_and_learn_no_special_token(span, segmentation):
    rows = ["a b c d e f g. h i\nj k", "one<|endoftext|>two", "x" * 999] * 50 + MARATHI
    tokenizer = load(hubtok.build(bpe(rows, span=span, segmentation=segmentation, vocab_size=700)).folder)
    tokens = [tokenizer.decode([number]) for number in range(256, 698)]
    assert max(len(token.split()) for token in tokens) == (4 if span == "phrase" else 1)
    assert max(len(token.encode()) for token in tokens) <= 128
    assert not any(re.search(r"\. |\n.|<\||\|>|oftext", token) for token in tokens)


def test_bytes_come_first_and_special_tokens_last():
    specials = {"extra": ["<a>", "<b>"], "bos": "<s>", "pad": "</s>", "eos": "</s>"}
    tokenizer = load(hubtok.build(bpe(special_tokens=specials)).folder)
    assert tokenizer("A\0").input_ids == [65, 0]
    assert tokenizer.convert_ids_to_tokens([396, 397, 398, 399]) == ["</s>", "<s>", "<a>", "<b>"]
    assert tokenizer.decode(tokenizer("x<a></s>").input_ids, skip_special_tokens=True) == "x"
    assert load(hubtok.build(bpe(special_tokens={})).folder).all_special_tokens == []


def test_the_published_tokenizer_normalises_by_itself():
    tokenizer = load(hubtok.build(bpe(keys={"clean": {"unicode": "NFKC"}})).folder)
    assert tokenizer("ﬁ e\u0301").input_ids == tokenizer("fi é").input_ids


def test_ids_that_end_inside_a_character_decode():
    tokenizer = load(hubtok.build(bpe()).folder)
    assert tokenizer.decode(tokenizer("मराठी 😀").input_ids[:-1]) == "मराठी \ufffd"


def test_tokens_are_shown_as_text(cli):
    cli("build", bpe(["मी मी मी"] * 9, keys={"card": {"example": "मी"}}, vocab_size=264))
    cli("build", bpe(["तो तो तो"] * 9, vocab_size=264), "--out", "other")
    shown = [cli("show", "dist/tok", "मी").out, cli("diff", "dist/tok", "other/tok", code=3).out]
    for text in (*shown, files_of("dist/tok")["README.md"].decode()):
        assert "म" in text
        assert "à¤" not in text


@pytest.mark.parametrize(("span", "segmentation"), MODES)
def test_a_small_corpus_gives_the_size_that_works(cli, span, segmentation):
    options = {"span": span, "segmentation": segmentation}
    said = cli("build", bpe(["नमस्कार जग", "hello"], **options), code=2).err
    largest = int(re.search(r"from 258 to (\d+)", said)[1])
    assert len(load(hubtok.build(bpe(["नमस्कार जग", "hello"], vocab_size=largest, **options)).folder)) == largest
    cli("build", bpe(["नमस्कार जग", "hello"], vocab_size=largest + 1, **options), code=2)
    cli("build", bpe(vocab_size=258, **options))


def test_no_text_is_an_error(cli):
    write("empty/.keep", "")
    assert "holds no corpus files" in cli("build", recipe("bpe", dataset="./empty"), code=2).err
    assert "no text" in cli("build", bpe(["", None]), code=2).err
    assert "no text in the held-out 1%" in cli("build", bpe(["abc"], keys={"heldout": "1%"}), code=2).err
    assert "must be from 258" in cli("build", bpe(vocab_size=100), code=2).err


@pytest.mark.parametrize(("span", "segmentation"), MODES)
@pytest.mark.parametrize("rows", [["<|endoftext|>", "<|pad|><|endoftext|>"], ["<|endoftext|>\n<|pad|> \n"]])
def test_a_text_of_special_tokens_only_is_refused(cli, span, segmentation, rows):
    options = {"vocab_size": 258, "span": span, "segmentation": segmentation}
    write("specials.jsonl", jsonl(rows))
    write("text.jsonl", jsonl(MARATHI))
    for keys, name in (
        ({"dataset": "specials.jsonl"}, "the training text"),
        ({"dataset": "specials.jsonl", "heldout": "text.jsonl"}, "the training text"),
        ({"dataset": "text.jsonl", "heldout": "specials.jsonl"}, "the held-out text"),
    ):
        refusal = cli("build", bpe(None, keys=keys, **options), code=2).err
        assert f"nothing but special tokens and white space in {name}." in refusal
    cli("build", bpe([*rows, "a"], **options))


def test_a_sample_that_ends_inside_a_special_token_is_refused_too(cli, monkeypatch):
    monkeypatch.setattr("hubtok.kinds.subword.new.counts.HELDOUT_SAMPLE_BYTES", 10)
    keys = {"heldout": str(write("held.txt", "<|pad|>" * 3))}
    assert "white space in a sample of the held-out text" in cli("build", bpe(keys=keys), code=2).err


@pytest.mark.parametrize(("span", "segmentation"), MODES[:4])
def test_a_pattern_that_tokenizers_gives_up_on_is_named(cli, span, segmentation):
    path = bpe([NO_FULL_STOP], vocab_size=260, pattern=BACKTRACKING, span=span, segmentation=segmentation)
    assert "`options.pattern` backtracks" in cli("build", path, code=2).err


@pytest.mark.parametrize(
    ("pattern", "held"),
    [(BACKTRACKING, NO_FULL_STOP), (r"(?:[^#]+ ?)+#|\S+", "ab")],
    ids=["on held-out text", "on the probes of verification"],
)
def test_a_pattern_that_fails_only_after_training_is_named(cli, pattern, held):
    keys = {"heldout": str(write("held.txt", held))}
    done = cli("build", bpe(["ab ab"], keys=keys, vocab_size=259, pattern=pattern), code=2)
    assert "Built" in done.out
    assert "`options.pattern` backtracks" in done.err


def test_the_advice_on_a_backtracking_pattern_works(cli):
    cli("build", bpe([NO_FULL_STOP], vocab_size=260, pattern=BACKTRACKING.replace(r"\w+", r"\w++")))


def test_a_failed_pattern_has_a_result_and_no_backtrace_and_later_recipes_run(spawn):
    bad = bpe([NO_FULL_STOP], "bad.yaml", {"repo": "bad"}, pattern=BACKTRACKING)
    done = spawn("build", bad, bpe(), "--json", code=2, RUST_BACKTRACE="1")
    first, second = map(json.loads, done.out.splitlines())
    assert (first["status"], second["status"]) == ("failed", "built")
    assert "options.pattern" in first["error"]
    assert "stack backtrace" not in done.err


def test_any_other_panic_is_reported_and_later_recipes_run(cli, monkeypatch):
    class PanicException(BaseException):
        pass

    def panic(*_, **__):
        raise PanicException("index out of bounds")

    monkeypatch.setattr(training.train, "train_words", panic)
    done = cli("build", bpe(), recipe(rows=["a"], file="later.yaml", repo="later"), "--json", code=1)
    assert [json.loads(line)["status"] for line in done.out.splitlines()] == ["failed", "built"]
    assert "index out of bounds" in done.err


def test_compression_is_utf8_bytes_over_tokens_on_the_named_text():
    held = "मराठी भाषा 😀"
    result = hubtok.build(bpe(keys={"heldout": str(write("held.txt", held))}))
    measured, count = result.measurements, len(load(result.folder)(held).input_ids)
    assert measured["bytes_per_token"] == measured["curve"][-1][1] == round(len(held.encode()) / count, 4)
    assert (measured["tokens_per_word"], measured["text"]["name"]) == (round(count / 3, 4), "the held-out text")
    assert "on the training text" in files_of(hubtok.build(bpe()).folder)["README.md"].decode()


def test_the_curve_is_what_smaller_vocabularies_reach():
    size, reached = hubtok.build(bpe()).measurements["curve"][12]
    assert hubtok.build(bpe(vocab_size=size)).measurements["bytes_per_token"] == reached


def test_a_failed_check_keeps_the_earlier_output(cli):
    cli("build", bpe())
    before = files_of("dist/tok")
    assert "min_bytes_per_token is 50" in cli("build", bpe(keys={"checks": {"min_bytes_per_token": 50}}), code=3).err
    assert files_of("dist/tok") == before


def test_verification_notices_files_that_split_otherwise(cli, spoil):
    spoil("tokenizer.json", lambda data: data.replace(rb"\\p{M}", b""))
    assert "other ids than training" in cli("build", bpe(), code=3).err


def test_a_pair_table_goes_out_and_comes_back(cli):
    cli("build", bpe(span="any"))
    cli("export", "dist/tok", "--format", "pairs", "--out", "pairs.json")
    merges = reference.train_stream("".join(MARATHI).encode(), 142)
    assert json.loads(Path("pairs.json").read_text("utf-8")) == {f"{a},{b}": n for n, (a, b) in enumerate(merges, 256)}
    cli("build", recipe("bpe", options={"merges": "pairs.json"}), "--out", "wrapped")
    assert files_of("wrapped/tok")["tokenizer.json"] == files_of("dist/tok")["tokenizer.json"]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("[1]", "not a mapping"),
        ("{", "not JSON"),
        ('{"a,b": 256}', "not a pair"),
        ('{"1,2": 257}', "count up from 256"),
        ('{"1,256": 256}', "only earlier ids"),
        ('{"1,2": 256, "1,2": 257}', "the same bytes"),
        (json.dumps({f"{n - 1},{n - 1}": n for n in range(256, 320)}), "over 256 MiB"),
    ],
)
def test_a_bad_pair_table_is_refused(cli, table, message):
    assert message in cli("build", recipe("bpe", options={"merges": write("pairs.json", table)}), code=2).err


def test_too_long_a_stream_is_refused_with_the_alternatives(cli, monkeypatch):
    monkeypatch.setattr("hubtok.kinds.subword.new.counts.MAX_STREAM_BYTES", 1000)
    assert "`span: phrase`" in cli("build", bpe(span="any"), code=2).err


def test_the_textbook_recipe_gives_the_reference_merges(cli, data, expected):
    rows, wanted = texts(data / "marathi/first1000.jsonl.gz"), expected["bpe_any"]
    for number, row in enumerate(rows):
        write(f"train/{number}.txt", row)
    result = hubtok.build(write("r.yaml", (ROOT / "recipes/marathi-textbook.yaml").read_bytes()))
    cli("export", result.folder, "--format", "pairs", "--out", pairs := write("pairs.json", ""))
    merges = [list(map(int, pair.split(","))) for pair in json.loads(pairs.read_text("utf-8"))]
    assert hashlib.sha256(json.dumps(merges, separators=(",", ":")).encode()).hexdigest() == wanted["merges_sha256"]
    assert (len(merges), len(load(result.folder)("".join(rows)).input_ids)) == (wanted["merges"], wanted["tokens"])


@pytest.mark.parametrize(
    ("span", "segmentation", "size", "least"),
    [
        ("word", "merges", 32000, 11.40),
        ("word", "shortest", 5000, 8.62),
        ("phrase", "merges", 32000, 12.45),
        ("phrase", "shortest", 5000, 8.95),
    ],
)
@pytest.mark.slow
def test_held_out_compression(data, span, segmentation, size, least):
    keys = {"dataset": data / "marathi/train-*", "heldout": data / "marathi/heldout.jsonl.gz"}
    measured = hubtok.build(bpe(None, keys=keys, vocab_size=size, span=span, segmentation=segmentation)).measurements
    assert (measured["text"]["whole"], measured["text"]["bytes"], measured["round_trips"]) == (True, 3_291_311, True)
    assert measured["bytes_per_token"] >= least


@pytest.mark.parametrize("span", ["word", "phrase"])
@pytest.mark.parametrize(("language", "least_gain"), [("hi", 1), ("tr", 1), ("zh-TW", 0.985)])  # a rare hanzi costs 3
@pytest.mark.slow
def test_pruning_serves_other_languages_and_small_corpora(data, language, least_gain, span):
    def reached(**options):
        keys = {"dataset": {"path": data / f"languages/{language}.txt", "format": "text"}, "heldout": "10%"}
        path = recipe("bpe", options={"vocab_size": 5000, **options}, **keys)
        return hubtok.build(path).measurements["bytes_per_token"]

    assert reached(span=span, segmentation="shortest") > least_gain * reached(span=span)
