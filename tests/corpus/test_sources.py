"""Several sources: their labels, languages, weights and own cleaning, and the figures for each."""

import json
import random
import re
from fractions import Fraction

import pytest
from helpers import (
    ENGLISH,
    GPT2,
    MARATHI,
    ROOT,
    bpe,
    built,
    corpus_of,
    dataset_card,
    files_of,
    jsonl,
    load,
    parquet,
    recipe,
    vocab_of,
    write,
)
from huggingface_hub import ModelCard
from hypothesis import given, settings
from hypothesis import strategies as st

import hubtok
from hubtok.corpus.stats import repeats
from hubtok.engine import patterns
from hubtok.kinds.subword.new.counts import CountWords

GREEK = ["καλημέρα σε όλους", "η βροχή πέφτει ψιλή"]
GREEK_LETTERS = set("".join(GREEK)) - {" "}


def source(file, rows, **keys):
    return {"path": f"./{write(f'{file}.jsonl', jsonl(rows))}", **keys}


def english_and_greek(**greek_keys):
    return [source("en", ENGLISH * 300, language="en"), source("el", GREEK, **{"language": "el"} | greek_keys)]


def word_counts(dataset):
    pieces, counts = corpus_of(dataset, "bpe").count(CountWords((patterns.UNICODE,), ()), 1000, 1000).counted
    return dict(zip(pieces.strings(), counts.tolist(), strict=True))


@pytest.mark.parametrize("heldout", [None, "2%", "validation"])
def test_ami_beside_two_rows_of_greek_keeps_every_greek_letter(data, heldout):
    dataset = [{"path": data / "ami/train.jsonl.gz", "language": "en"}, source("el", GREEK, language="el")]
    if heldout == "validation":
        heldout = {"path": data / "ami/validation.jsonl.gz", "language": "en"}
    result = built(dataset=dataset, heldout=heldout, checks={"max_unknown_percent": 1})
    assert vocab_of(result).keys() >= GREEK_LETTERS
    english, greek = (result.measurements["sources"][label] for label in ("en", "el"))
    assert (greek["unknown_percent"], greek["text"]["rows"], greek["text"]["heldout"]) == (0, 2, False)
    assert english["text"]["heldout"] == bool(heldout)


def test_a_failed_check_names_the_language_that_the_whole_hides(cli):
    keys = {"options": {"drop": "αη"}, "checks": {"max_unknown_percent": 1}}
    done = cli("build", recipe(dataset=english_and_greek(name="news", language="ell"), **keys), "--json", code=3)
    assert re.search(r"is 1, but for the language el, the training text gives \d\d", done.json["error"])
    assert done.json["measurements"]["unknown_percent"] < 0.01


def test_without_languages_a_written_cutoff_is_pooled_and_the_run_warns():
    result = built(dataset=[source("en", ENGLISH * 300), source("el", GREEK)], options={"cutoff_percent": 0.01})
    assert GREEK_LETTERS.isdisjoint(vocab_of(result))
    assert re.search(r"8\d\.\d+% of the characters of source 2 are unknown.*`language`", result.warnings[-1])


def test_a_subword_tokenizer_warns_of_a_source_that_it_spells_out():
    dataset = [source("mr", MARATHI * 9), source("el", GREEK)]
    assert "A token of source 2 holds 0.5" in hubtok.build(bpe(None, keys={"dataset": dataset})).warnings[0]
    weighted = [one | {"weight": 1} for one in dataset]
    assert not hubtok.build(bpe(None, keys={"dataset": weighted})).warnings


def test_sources_with_one_label_are_reported_together_everywhere(cli):
    dataset = [source("a", ["a a"], name="talks"), source("b", ["b b b"], name="talks"), source("c", ["c"])]
    said = cli("build", recipe(dataset=dataset)).out
    measured = json.loads(files_of("dist/tok")["hubtok.json"])["measurements"]
    assert list(measured["sources"]) == ["talks", "source 2"]
    talks = measured["sources"]["talks"]
    assert talks.keys() == measured.keys() - {"sources", "accounts", "new_text_unknown_percent"}
    assert talks["training"] == {"rows": 2, "bytes": 8, "share_percent": 88.8889}
    assert re.search(r"talks +8 bytes +88\.9% +0\.000%", said)
    card = ModelCard.load("dist/tok/README.md")
    assert "| talks | 8 bytes | 88.9% | 0.000% |" in card.text
    names = [result.dataset_name for result in card.data.eval_results[::2]]
    assert names[1:] == ["talks (the training text)", "source 2 (the training text)"]


def test_the_cards_languages_are_the_sources_unless_it_names_its_own():
    def languages(kind, **keys):
        return hubtok.load_recipe(recipe(kind, dataset=english_and_greek(), **keys)).languages

    assert languages("ctc-char") == languages("marathi-bpe") == ["en", "el"]
    assert languages("ctc-char", card={"language": "multilingual"}) == ["multilingual"]
    assert ModelCard.load(built(dataset=english_and_greek()).folder / "README.md").data.language == ["en", "el"]


ROWS = st.lists(st.text("ab क.", min_size=1, max_size=6).filter(str.strip), min_size=1, max_size=4)


@settings(max_examples=40)
@given(st.lists(st.tuples(ROWS, st.integers(1, 5)), min_size=2, max_size=3))
def test_weighted_counts_are_those_of_a_corpus_that_is_mixed_in_that_proportion(parts):
    weighted = [
        source(f"part{number}", rows, weight=copies * len("".join(rows).encode()))
        for number, (rows, copies) in enumerate(parts)
    ]
    ours = word_counts(weighted)
    mixed = word_counts(source("mixed", [row for rows, copies in parts for row in rows * copies]))
    assert ours.keys() == mixed.keys()
    assert len({Fraction(ours[word], mixed[word]) for word in ours}) == 1


@given(st.lists(st.tuples(st.floats(0.1, 100), st.integers(1, 10**11)), min_size=1, max_size=5))
def test_any_weights_are_met_to_a_thousandth_whatever_the_sizes(sources):
    weights, sizes = zip(*sources, strict=True)
    amounts = [times * size for times, size in zip(repeats(weights, sizes), sizes, strict=True)]
    for amount, weight in zip(amounts, weights, strict=True):
        assert amount / sum(amounts) == pytest.approx(weight / sum(weights), rel=1e-3)


def test_weights_that_would_overflow_the_counts_are_refused():
    with pytest.raises(hubtok.InputError, match="too far apart"):
        repeats([1e-12, 1], [10**9, 10])


@pytest.mark.parametrize("segmentation", ["merges", "shortest"])
def test_weights_give_the_tokenizer_of_the_mixed_corpus(segmentation):
    sizes = [len("".join(rows).encode()) for rows in (MARATHI, ENGLISH)]
    dataset = [source("mr", MARATHI, weight=sizes[0]), source("en", ENGLISH, weight=3 * sizes[1])]
    weighted = hubtok.build(bpe(None, keys={"dataset": dataset}, segmentation=segmentation), "weighted")
    mixed = hubtok.build(bpe(MARATHI + ENGLISH * 3, segmentation=segmentation))
    assert files_of(weighted.folder)["tokenizer.json"] == files_of(mixed.folder)["tokenizer.json"]


@pytest.mark.parametrize("span", ["word", "phrase"])
def test_a_new_mix_counts_nothing_again_and_moves_the_figures(monkeypatch, span):
    def build(english_weight):
        dataset = [source("mr", MARATHI * 9, weight=1), source("en", ENGLISH, weight=english_weight)]
        sources = hubtok.build(bpe(None, keys={"dataset": dataset}, span=span)).measurements["sources"]
        return [figures["bytes_per_token"] for figures in sources.values()]

    monkeypatch.setattr("hubtok.kinds.subword.new.counts.PHRASE_SAMPLE_BYTES", 20_000)
    marathi_first = build(0.1)
    monkeypatch.setattr("hubtok.corpus.mapreduce.count_shard", None)
    english_first = build(10)
    assert english_first[0] < marathi_first[0]
    assert english_first[1] > marathi_first[1]


def test_weights_move_a_pooled_cutoff_and_warn_where_they_cannot():
    dataset = [source("en", ENGLISH * 300, weight=9), source("el", GREEK, weight=1)]
    assert vocab_of(built(dataset=dataset)).keys() >= GREEK_LETTERS
    by_language = [one | {"weight": 1} for one in english_and_greek()]
    assert any("`weight` changes nothing" in warning for warning in built(dataset=by_language).warnings)


@pytest.mark.parametrize(
    ("kind", "keys", "message"),
    [
        ("bpe", {"dataset": [{"path": "a", "weight": 1}, "b"]}, r"dataset\[1\] has no `weight`"),
        ("bpe", {"dataset": {"path": "a", "weight": 0}}, "dataset.weight must be above 0"),
        ("bpe", {"dataset": {"path": "a", "weight": 1}, "options": {"span": "any"}}, "Use `span: phrase`"),
        ("bpe", {"dataset": "a", "heldout": {"path": "b", "weight": 1}}, "heldout.weight has no use"),
        ("bpe", {"dataset": {"path": "a", "language": "en", "clean": {"unicode": "NFC"}}}, "Set `clean.unicode`"),
        ("ctc-char", {"dataset": {"path": "a", "clean": {"case": "lower"}}}, "dataset.clean needs a `language`"),
        ("ctc-char", {"dataset": "a", "clean": {"keep_punctuation": "-"}}, "no use without `punctuation: strip`"),
        ("ctc-char", {"dataset": {"path": "a", "extract": "(a)(b)"}}, "one group"),
        (
            "ctc-char",
            {
                "dataset": [{"path": "a", "language": "tr"}, {"path": "b", "language": "en"}],
                "heldout": "c",
                "clean": {"case": "lower"},
            },
            "heldout needs a `language` for c",
        ),
    ],
)
def test_keys_that_cannot_work_together_are_refused_by_check(cli, kind, keys, message):
    assert re.search(message, cli("check", recipe(kind, **keys), code=2).err)


def test_a_source_that_is_meant_to_count_must_have_text(cli):
    dataset = [source("a", ["a"], language="en"), source("b", [""], language="el")]
    assert "The source el has no text" in cli("build", recipe(dataset=dataset), code=2).err


def turkish_and_english(**keys):
    turkish = source("tr", ["IŞIK, İyi"], language="tur", clean={"punctuation": "strip"})
    return recipe(dataset=[turkish, source("en", ["I think, so"], language="en")], clean={"case": "lower"}, **keys)


def test_each_language_is_cleaned_by_its_own_rules_in_training_on_the_card_and_afterwards(hub):
    hubtok.run(turkish_and_english(heldout=source("held", ["IŞIK,"], language="tr")))
    assert "".join(list(json.loads(hub.files("tester/tok")["vocab.json"]))[5:]) == ",hiknostyış"
    names = {}
    exec(re.search(r"```python\n(.*?)```", hub.files("tester/tok")["README.md"].decode(), re.DOTALL)[1], names)
    for language, function, cleaned in (
        ("tr", "clean_tr", "ı ı"),
        ("tur", "clean_tr", "ı ı"),
        ("eng", "clean_en", "i, i"),
    ):
        assert hubtok.load_cleaner("tester/tok", language=language)("I, I") == names[function]("I, I") == cleaned
    assert json.loads(hub.files("tester/tok")["hubtok.json"])["measurements"]["unknown_percent"] == 0
    for language, message in ((None, "different rules"), ("de", "No source had the language de")):
        with pytest.raises(hubtok.InputError, match=f"{message}.*one of: tur, en"):
            hubtok.load_cleaner("tester/tok", language=language)


def test_the_gate_compares_each_languages_rules(hub, cli):
    def run(code=0, **greek_keys):
        return cli("run", recipe(dataset=english_and_greek(**greek_keys)), code=code)

    hubtok.run(recipe(dataset=[source("en", ENGLISH * 300)]))
    cli("run", recipe(dataset=[source("en", ENGLISH * 300, language="en")]))
    assert "grew at the end" in run(clean={"case": "lower"}).err
    assert "for el, the cleaning rule case was lower, and is keep" in run(code=3).err


def test_compare_gives_each_sources_figures_under_a_tokenizers_own_rules(cli):
    cli("build", turkish_and_english())
    text = "[{path: tr.jsonl, language: tr}, {path: en.jsonl, language: en}]"
    result = cli("compare", "dist/tok", "--text", text, "--json").json
    sources = result["measurements"]["sources"]
    assert [(label, one["tokens"], one["unknown_percent"]) for label, one in sources.items()] == [
        ("tr", 8, 0),
        ("en", 11, 0),
    ]
    assert (result["cleaned"], result["measurements"]["tokens"]) == (True, 19)
    assert "On en: 1 row" in cli("compare", "dist/tok", "--text", text).out
    assert "language: CODE" in cli("compare", "dist/tok", "--text", "en.jsonl", code=2).err


def test_every_run_shows_rows_as_they_were_read_and_cleaned(cli):
    path = recipe(rows=["", "Mail me@example.org", "Hello, there!", "bye", "Not shown"], clean={"punctuation": "strip"})
    for _ in ("counted", "from the cache"):
        said = cli("build", path).out
        assert re.search(r"as read: Hello, there!\n +cleaned: Hello there\n +as read: bye\n", said)
        assert "Not shown" not in said
    assert "el, as read: καλημέρα" in cli("build", recipe(dataset=english_and_greek())).out


@pytest.mark.parametrize("heldout", [None, "5%"])
def test_a_footer_weighs_in_the_sample_what_it_does_in_the_text(heldout):
    chance = random.Random(0)
    words = " ".join(ENGLISH).split()
    rows = [" ".join(chance.choices(words, k=20)) for _ in range(3000)]
    shares = []
    for number in range(40):
        footer = f"footer {number:03}"
        write("a.txt", "".join(f"{row}\n{footer}\n" for row in rows))
        sample = corpus_of({"path": "a.txt", "format": "text"}, heldout=heldout).count(None, 20_000, 20_000).sample
        shares.append(sample.rows.count(footer) / len(sample.rows))
    assert 0.4 < max(shares) < 0.65
    assert heldout or min(shares) > 0.35


def test_the_shipped_mix_publishes_a_card_that_shows_both_sources(hub, cli, model):
    ami = {"ihm/train-0.parquet": parquet([f"{row.upper()} {n}" for n in range(20) for row in ENGLISH])}
    hub.seed("edinburghcstr/ami", ami | {"README.md": dataset_card(["ihm"], ["train"])}, "dataset")
    wiki = {"20231101.mr/train-0.parquet": parquet([f"{row} {n}" for n in range(20) for row in MARATHI])}
    hub.seed("wikimedia/wikipedia", wiki | {"README.md": dataset_card(["20231101.mr"], ["train"])}, "dataset")
    hub.seed(GPT2, files_of(model(GPT2)))
    result = cli("run", ROOT / "recipes/marathi-english.yaml", "--set=options.vocab_size=700", "--json").json
    card = ModelCard(hub.files(result["repo"])["README.md"].decode())
    assert (card.data.datasets, card.data.language) == (["wikimedia/wikipedia", "edinburghcstr/ami"], ["mr", "en"])
    assert re.search(r"\| mr \|.*\| 66\.7% \|.*\n\| en \|.*\| 33\.3% \|", card.text)
    figures = {
        one.dataset_type: one.metric_value for one in card.data.eval_results if one.metric_type == "bytes_per_token"
    }
    assert figures["edinburghcstr/ami"] == result["measurements"]["sources"]["en"]["bytes_per_token"]
    assert len(load(result["repo"])(" the").input_ids) == 1
