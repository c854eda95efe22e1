"""`hubtok sweep`."""

import gc
import json
import random
import shlex
import shutil
from collections import Counter
from pathlib import Path

import bases
import numpy as np
import pytest
import reference
from helpers import ENGLISH, MARATHI, built, files_of, jsonl, load, recipe, write
from tokenizers import AddedToken, Regex, Tokenizer, models, normalizers, pre_tokenizers, trainers

import hubtok
from hubtok.corpus.corpus import Corpus
from hubtok.engine.arrays import Ragged
from hubtok.kinds.subword.new.counts import BpeCounts
from hubtok.tokenizer.consumer import PROBES
from hubtok.tokenizer.spec import TokenizerSpec
from hubtok.tools.sweep import encoders, scoring, sizes
from hubtok.tools.sweep import scoring as texts
from hubtok.tools.sweep.combinations import split_values
from hubtok.tools.sweep.report import TRUST, reason, recommendation
from hubtok.tools.sweep.scoring import TIE_PERCENT, RankedEntry, Ranking

TRAINING = [*MARATHI[:32], *ENGLISH[:14], "end<|endoftext|> start 12345  cafe\u0301\n\nx"]
HELDOUT = [*MARATHI[32:], *ENGLISH[14:], "a<|pad|>b  ☃ 2024"]
SIZES = "vocab_size=400,450"
PATTERNS = "pattern=marathi,unicode"


def swept_recipe(kind="marathi-bpe", training=TRAINING, heldout=HELDOUT, **keys):
    keys.setdefault("options", {"vocab_size": 400})
    if heldout:
        keys["heldout"] = f"./{write('held.jsonl', jsonl(heldout))}"
    return recipe(kind, training, **keys)


def sweep(cli, path, *varied, flags=(), code=0):
    """The run, and its JSON records."""
    vary = [word for flag in varied for word in ("--vary", flag)]
    run = cli("sweep", path, *vary, *flags, "--json", code=code)
    return run, [json.loads(line) for line in run.out.splitlines()]


def plain_figures(tokenizer, training, heldout):
    """Bits per byte and the number of tokens, from AutoTokenizer's ids of whole rows and the plain n-gram model."""
    training_ids = tokenizer(training, add_special_tokens=False)["input_ids"]
    heldout_ids = tokenizer(heldout, add_special_tokens=False)["input_ids"]
    bits = -np.log2(reference.kneser_ney(training_ids, heldout_ids, len(tokenizer))).sum()
    return pytest.approx(bits / len("".join(heldout).encode()), abs=1e-6), sum(map(len, heldout_ids))


def figures(measurements):
    return measurements["bits_per_byte"], measurements["tokens"]


def build_of(path, record):
    settings = [f"{key}={value}" for key, value in record["overrides"].items()]
    return hubtok.build(hubtok.load_recipe(path, settings), "built")


@pytest.mark.parametrize(
    ("options", "varied"),
    [
        ({}, ["span=word,phrase", "segmentation=merges,shortest"]),
        ({"span": "any"}, ["vocab_size=300"]),
        ({"add_eos": True, "digits": "single"}, ["runtimes=llama.cpp,[sentencepiece]"]),
        ({}, [r"pattern=\p{L}{1,3}"]),
    ],
)
def test_each_score_is_that_of_the_tokenizer_that_a_build_writes(cli, options, varied):
    path = swept_recipe(options={"vocab_size": 420, **options})
    _, records = sweep(cli, path, *varied)
    assert len(records) == np.prod([len(split_values(flag)) for flag in varied])
    for record in records:
        result = build_of(path, record)
        assert figures(record["measurements"]) == plain_figures(load(result.folder), TRAINING, HELDOUT)
        assert record["measurements"]["bytes_per_token"] == result.measurements["bytes_per_token"]


def test_an_extension_is_measured_beside_its_base_and_not_ranked(cli):
    write(bases.base("qwen", "base") / "config.json", '{"model_type": "qwen3", "hidden_size": 64, "vocab_size": 403}')
    path = swept_recipe("bpe", MARATHI[:32], MARATHI[32:], options={"base": "./base"})
    run, records = sweep(cli, path, "new_tokens=60,120")
    assert [(record["baseline"], record["added_weights"]) for record in records] == [
        ("./base", None),
        (None, 60 * 64 * 2),
        (None, 120 * 64 * 2),
    ]
    assert "compare --weights" in run.err
    for record in records:
        tokens = sum(map(len, load(record["baseline"] or build_of(path, record).folder)(MARATHI[32:]).input_ids))
        words = len(" ".join(MARATHI[32:]).split())
        assert record["measurements"]["tokens_per_word"] == pytest.approx(tokens / words, abs=1e-4)
        assert (record["measurements"]["bits_per_byte"], record["rank"], record["recommended"]) == (None, None, False)


@pytest.mark.parametrize(("varied", "why"), [(SIZES, "across sizes"), ("span=word,phrase", "cross words")])
def test_nothing_is_recommended_where_the_score_is_not_known_to_hold(cli, varied, why):
    run, records = sweep(cli, swept_recipe(), varied)
    assert (why in run.err, any(record["recommended"] for record in records)) == (True, False)


@pytest.mark.parametrize(("tokens", "size"), [((100, 80, 77, 60), 2000), ((100, 90, 80, 70), None)])
def test_the_gain_flattens_where_twice_the_size_saves_little(tokens, size):
    entries = [entry("same", 0, tokens=count) for count in tokens]
    for doublings, one in enumerate(entries):
        one.measurements["vocab_size"] = one.overrides["options.vocab_size"] = 1000 << doublings
    (found,) = sizes.series(Ranking(entries))
    assert getattr(sizes.flattening(Ranking(entries), found), "size", None) == size


def test_speech_pieces_that_lose_the_same_text_are_compared_and_one_that_loses_more_is_not(cli):
    heldout = [*ENGLISH[14:], "a <unk> ☃ word"]
    path = swept_recipe("speech-bpe", ENGLISH[:14], heldout, options={"vocab_size": 70})
    run, records = sweep(cli, path, "cutoff_percent=0,0.0001", "drop=null,e")
    assert [(record["overrides"]["options.drop"], record["status"]) for record in records] == [
        *[("null", "ranked")] * 2,
        *[("e", "loses-text")] * 2,
    ]
    assert [record["overrides"]["options.drop"] for record in records if record["recommended"]] == ["null"]
    assert "in the same way" in run.err
    tokenizer = load(build_of(path, records[0]).folder)
    assert figures(records[0]["measurements"]) == plain_figures(tokenizer, ENGLISH[:14], heldout)


def awkward_tokenizers():
    """Each layout of a pretrained model, and some in which a row's pieces do not stand alone."""
    yield from ((name, make()) for name, (make, _) in bases.LAYOUTS.items())
    for digits in ([], [pre_tokenizers.Digits(True)], [pre_tokenizers.Digits(False)]):
        tokenizer = Tokenizer(models.BPE())
        tokenizer.pre_tokenizer = pre_tokenizers.Sequence([*digits, pre_tokenizers.ByteLevel(add_prefix_space=False)])
        trainer = trainers.BpeTrainer(initial_alphabet=pre_tokenizers.ByteLevel.alphabet(), show_progress=False)
        tokenizer.train_from_iterator([*ENGLISH, "12 12 ½२ ½२12"], trainer)
        yield f"gpt2 after {digits}", tokenizer
    for scheme in ("always", "first", "never"):
        marks = pre_tokenizers.Metaspace(prepend_scheme=scheme)
        fronts = {
            "alone": (None, marks),
            "stripped": (normalizers.Strip(), marks),
            "second": (None, pre_tokenizers.Sequence([pre_tokenizers.Split(Regex(r"\d"), "isolated"), marks])),
        }
        for name, (normalizer, pre_tokenizer) in fronts.items():
            tokenizer = Tokenizer.from_file(str(bases.base("llama2") / "tokenizer.json"))
            tokenizer.normalizer = normalizer
            tokenizer.pre_tokenizer = pre_tokenizer
            yield f"{scheme}, {name}", tokenizer
    lowering = Tokenizer.from_file(str(bases.base("qwen") / "tokenizer.json"))
    lowering.normalizer = normalizers.Sequence([normalizers.Lowercase(), normalizers.Replace("☃", "")])
    lowering.add_tokens([AddedToken("THE m", normalized=True, lstrip=True)])
    yield "lowering", lowering


def test_encoding_distinct_pieces_gives_the_ids_of_whole_rows(monkeypatch):
    monkeypatch.setattr("hubtok.tools.sweep.encoders._BATCH_BYTES", 200)
    chance = random.Random(0)
    parts = [" ", "  ", "\n", "▁", "☃", "the", "The M", "eeting", "12", "½२", "'s", "e\u0301", "घर"]
    parts += ["</s>", "<tool_call>"]
    rows = [row for row in PROBES if row] + ["".join(chance.choices(parts, k=chance.randint(1, 6))) for _ in range(300)]
    text = list(Ragged.of(row.encode() for row in rows).batches(500))
    for name, tokenizer in awkward_tokenizers():
        spec = TokenizerSpec.from_json(json.loads(tokenizer.to_str()))
        ids = Ragged.joined(list(encoders.BackendEncoder(spec, splits_specials=False).encode(text)))
        found = [row.tolist() for row in np.split(ids.data, ids.offsets[1:-1])]
        assert found == [tokenizer.encode(row, add_special_tokens=False).ids for row in rows], name


def test_combinations_share_one_count_and_one_reading_of_the_text(cli, monkeypatch):
    calls = Counter()

    def counting(holder, name):
        function = getattr(holder, name)

        def counted(*arguments, **keys):
            calls[name] += 1
            return function(*arguments, **keys)

        monkeypatch.setattr(holder, name, counted)

    counting(Corpus, "count")
    counting(Corpus, "rows")
    sweep(cli, swept_recipe(), SIZES, "segmentation=merges,shortest")
    assert calls == {"count": 1, "rows": 1}


def test_one_candidate_is_held_at_a_time_and_never_with_the_counts(cli, monkeypatch):
    held = []

    def score_alone(*arguments):
        gc.collect()
        held.append(Counter(type(one).__name__ for one in gc.get_objects() if type(one) in watched))
        return scoring.score(*arguments)

    watched = (encoders.BackendEncoder, BpeCounts)
    gc.collect()
    before = Counter(type(one).__name__ for one in gc.get_objects() if type(one) in watched)
    monkeypatch.setattr("hubtok.tools.sweep.runner.score", score_alone)
    sweep(cli, swept_recipe(), SIZES)
    assert len(held) > 1 and all(one - before == {"BackendEncoder": 1} for one in held)


def test_it_prints_a_ranked_table_and_advice_that_builds_and_touches_nothing_else(cli, hub):
    path = swept_recipe()
    before = files_of(hubtok.build(path).folder)
    _, records = sweep(cli, path, PATTERNS, "segmentation=merges,shortest")
    out = cli(
        "sweep", path, "--vary", PATTERNS, "--vary", "segmentation=merges,shortest", "--set", "options.digits=null"
    ).out

    scores = [record["measurements"]["bits_per_byte"] for record in records]
    assert scores == sorted(scores)
    assert [record["rank"] for record in records] == [1, 2, 3, 4]
    labels = [", ".join(record["overrides"].values()) for record in records]
    assert sorted(labels, key=out.index) == labels
    assert out.endswith(TRUST + "\n")
    assert files_of("dist/tok") == before
    assert not hub.repos

    (chosen,) = (record for record in records if record["recommended"])
    assert chosen["reason"] in out
    assert f"set `options.pattern: {chosen['overrides']['options.pattern']}` and" in out
    command = shlex.split(out.partition("Or try it: hubtok ")[2].splitlines()[0])
    assert cli(*command, "--json").json["measurements"]["tokens"] == chosen["measurements"]["tokens"]


def test_each_heldout_source_has_its_own_figures_and_a_training_source_has_none(cli):
    sources = {"mr.jsonl": MARATHI[32:], "en.jsonl": ENGLISH[14:]}
    held = [f"./{write(name, jsonl(rows))}" for name, rows in sources.items()]
    path = recipe("bpe", TRAINING, heldout=held)
    run, (record,) = sweep(cli, path, "vocab_size=400")
    tokenizer = load(build_of(path, record).folder)
    assert {label: figures(own) for label, own in record["measurements"]["sources"].items()} == {
        f"source {number}": plain_figures(tokenizer, TRAINING, rows) for number, rows in enumerate(sources.values(), 2)
    }
    assert "  source 3 " in run.err
    assert not record["recommended"]


def test_rare_tokens_are_the_learned_ones_that_training_seldom_sees(cli, monkeypatch):
    monkeypatch.setattr(scoring, "RARE_USES", 5)
    path = swept_recipe()
    _, (record,) = sweep(cli, path, "vocab_size=458")
    tokenizer = load(build_of(path, record).folder)
    uses = Counter(token for row in tokenizer(TRAINING)["input_ids"] for token in row)
    rare = {token for token in range(256, 456) if uses[token] < 5}
    heldout = [token for row in tokenizer(HELDOUT)["input_ids"] for token in row]
    assert 0 < len(rare) < 200
    assert record["measurements"]["rare_percent"] == len(rare) / 2
    in_text = 100 * sum(token in rare for token in heldout) / len(heldout)
    assert record["measurements"]["rare_in_text_percent"] == pytest.approx(in_text, rel=1e-5)


def test_baselines_take_part_and_those_that_lose_text_cannot_win(cli):
    shutil.move(built("bpe", TRAINING, options={"vocab_size": 300}).folder, "whole")
    shutil.move(built("ctc-char", ENGLISH).folder, "letters")  # it is written in Python, and knows no Marathi
    dropping = Tokenizer.from_file("whole/tokenizer.json")
    dropping.normalizer = normalizers.Replace(Regex(r"\S"), "")
    write("dropping/tokenizer.json", dropping.to_str())
    run, records = sweep(cli, swept_recipe(card={"baselines": ["./whole", "./letters", "./dropping"]}), PATTERNS)

    by_name = {record["baseline"]: record for record in records}
    assert figures(by_name["./whole"]["measurements"]) == plain_figures(load("whole"), TRAINING, HELDOUT)
    assert by_name["./whole"]["status"] == "ranked"
    for name in ("./letters", "./dropping"):
        assert by_name[name]["measurements"]["bits_per_byte"] is None
        assert by_name[name]["measurements"]["bytes_per_token"] is None
        assert (by_name[name]["status"], by_name[name]["rank"]) == ("loses-text", None)
        assert f"{name} does not give back" in run.err
    assert [record["baseline"] for record in records if record["recommended"]] == [None]


def test_scores_on_different_texts_are_ranked_apart(cli):
    run, records = sweep(cli, swept_recipe(), "case=keep,lower", PATTERNS)
    places = [(record["overrides"]["clean.case"], record["text"], record["rank"]) for record in records]
    assert places == [("keep", 1, 1), ("keep", 1, 2), ("lower", 2, 1), ("lower", 2, 2)]
    assert "cannot be compared" in run.err

    run, records = sweep(cli, swept_recipe(), "heldout=20%,30%")
    assert not any(record["recommended"] for record in records)
    assert "No recommendation" in run.err


def test_weights_change_the_tokenizer_and_not_the_text(cli):
    files = [write("mr.jsonl", jsonl(MARATHI[:32])), write("en.jsonl", jsonl(ENGLISH[:14]))]
    path = swept_recipe("bpe", None, dataset=[{"path": f"./{file}", "weight": 1} for file in files])
    _, records = sweep(cli, path, "dataset.0.weight=0.1,10")
    assert [record["rank"] for record in records] == [1, 2]
    assert records[0]["measurements"]["tokens"] != records[1]["measurements"]["tokens"]


def test_it_never_scores_on_training_text(cli):
    rows = [f"{row} {number}" for number in range(4) for row in MARATHI]
    path = swept_recipe(training=rows, heldout=None)
    run, records = sweep(cli, path, SIZES)
    assert "has no `heldout`" in run.err
    assert "may be chance" in run.err
    _, with_share = sweep(cli, path, SIZES, flags=["--set", "heldout=5%"])
    assert [record["measurements"] for record in records] == [record["measurements"] for record in with_share]

    run, _ = sweep(cli, path, SIZES, flags=["--set", "heldout=./recipe.jsonl"], code=2)
    assert "which are trained on" in run.err
    path = swept_recipe(training=rows * 3, heldout=rows[:9])
    run, _ = sweep(cli, path, SIZES, code=2)
    assert "is in the training text too" in run.err and "--set heldout=5%" in " ".join(run.err.split())
    sweep(cli, path, SIZES, flags=["--set", "heldout=5%"])


def test_the_ngram_models_text_is_a_sample_of_bounded_size(cli, monkeypatch):
    monkeypatch.setattr(texts, "MAX_TRAINING_BYTES", 2000)
    for name in ("tools.sweep.scoring.LONGEST_MEASURED", "corpus.sampling.LONGEST_MEASURED", "corpus.sampling._PART"):
        monkeypatch.setattr(f"hubtok.{name}_BYTES", 200)
    samples = []
    draw = texts._training_rows

    def keep_sample(*arguments):
        samples.append(Ragged.joined(list(draw(*arguments))))
        return samples[-1:]

    monkeypatch.setattr(texts, "_training_rows", keep_sample)
    document = " ".join(MARATHI[:32]) + "क" * 300
    for workers in (1, 2):
        run, _ = sweep(cli, swept_recipe(training=[document]), SIZES, flags=["--workers", workers])
    assert "hash-chosen sample" in run.err
    assert samples[0].strings() == samples[1].strings()
    assert 1000 < len(samples[0].data) < 3000
    assert max(document.index(part.decode()) for part in samples[0].strings()) > len(document) / 2


def test_combinations_that_clash_or_are_too_large_are_reported_and_the_rest_are_ranked(cli):
    varied = ["vocab_size=400,9000", "span=word,any", "segmentation=merges,shortest"]
    run, records = sweep(cli, swept_recipe(), *varied, code=2)
    errors = {" ".join(record["overrides"].values()): record["error"] for record in records}
    assert len(errors) == 8
    assert {name for name, error in errors.items() if not error} == {
        "400 word merges",
        "400 word shortest",
        "400 any merges",
    }
    assert "too small for 9,000 tokens" in errors["9000 word merges"]
    assert run.err.index("span=any segmentation=shortest cannot be built: options.segm") < run.err.index("✓ Read")
    assert run.err.count(" failed") == 5

    run, _ = sweep(cli, swept_recipe(), "vocab_size=9000,9001", code=2)
    assert "too small for 9,001 tokens" in run.json["error"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "Give a key and the values"),
        ("--vary vocab_size", "write it as KEY=A,B"),
        ("--vary vocab_sise=400,500", "Did you mean vocab_size?"),
        ("--vary options.vocab_sise=400,500", "Did you mean vocab_size?"),
        ("--vary vocab_size=400,10", "must be from 258"),
        ("--vary segmentation=merges,short", "must be merges, shortest or unigram"),
        ("--vary vocab_size=400,", "a value is empty"),
        ("--vary vocab_size=4,000,8,000", "write 8000 for 8,000"),
        ("--vary runtimes=[tiktoken,null", "is not closed"),
        ("--vary vocab_size=400 --vary options.vocab_size=500", "Give each key once"),
        ("--vary vocab_size=400 --set options.vocab_size=500", "would undo --set"),
        ("--vary dataset=./recipe.jsonl,./absent.jsonl", "absent.jsonl"),
        ("--vary cutoff_percent=0,1 --set kind=ctc-char --set options={}", "nothing to sweep"),
    ],
)
def test_a_mistake_stops_it_before_any_text_is_read(cli, arguments, message):
    run = cli("sweep", swept_recipe(), *arguments.split(), code=2)
    assert message in run.err
    assert not run.out
    assert not Path("dist").exists()


@pytest.mark.parametrize(
    "values",
    [
        ["[llama.cpp, tiktoken]", "[]", "null"],
        ['{eos: "<,]>", pad: it\'s}', "{}"],
        ["'(,'", '"\\",["', "'it''s, so'"],
        [r"\p{N}{1,3}|\(", r"[^,]+", "a'b"],
    ],
)
def test_values_may_hold_commas(values):
    assert split_values(",".join(values)) == values


def entry(name, gap, rare=0.0, tokens=100, baseline=None):
    """An entry that is `gap` tie margins behind a score of 1."""
    measurements = {"bits_per_byte": 1 + gap * TIE_PERCENT / 100, "rare_percent": rare, "tokens": tokens}
    measurements |= {"vocab_size": 500, "bytes_per_token": 1000 / tokens}
    return RankedEntry({"options.pattern": name}, baseline, measurements, scoring.Loss(0, 0, ""))


@pytest.mark.parametrize(
    ("first", "second", "why"),
    [
        (entry("chosen", 0, rare=50), entry("other", 1.1, tokens=50), "the next combination needs"),
        (entry("other", 0, rare=30, tokens=50), entry("chosen", 0.9, rare=5), "least share of rare tokens, 5.0%"),
        (entry("other", 0, rare=5), entry("chosen", 0.9, rare=5.5, tokens=80), "12.50 bytes per token"),
    ],
)
def test_a_tie_goes_to_fewer_rare_tokens_and_then_to_fewer_tokens(first, second, why):
    ranking = Ranking([first, second, entry("", -4, baseline="famous")])
    assert ranking.recommended.name == "pattern=chosen"
    assert why in reason(ranking)
    assert "The baseline famous needs" in recommendation(ranking)
