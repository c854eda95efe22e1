"""With no `pattern`, text whose syllables are parted by a sign gets `viking`, and a published repo keeps its own."""

import gzip
import io
import random

import pytest
import sentencepiece
from helpers import ENGLISH, MARATHI, load, recipe

import hubtok

# Model-written: syllables at random, with Tibetan's dot between them.
_SYLLABLES = [first + vowel for first in "ཀགངཅཏདནཔབམཡརལས" for vowel in ("", "ི", "ུ", "ོ")]
TIBETAN = ["་".join(random.Random(seed).choices(_SYLLABLES, k=12)) + "། ༡༩ 2024" for seed in range(300)]


def bpe(rows, **options):
    return recipe("bpe", rows, options={"vocab_size": 320} | options)


@pytest.mark.parametrize("options", [{}, {"segmentation": "unigram"}, {"digits": "single"}, {"runtimes": "llama.cpp"}])
def test_the_run_says_so_and_the_cards_recipe_gives_the_same_tokenizer(cli, options):
    assert "the pattern is viking" in cli("build", bpe(TIBETAN, **options), "--out", "chosen").out
    named = hubtok.build(bpe(TIBETAN, pattern="viking", **options)).folder
    chosen = named.parent.with_name("chosen") / named.name
    assert (chosen / "tokenizer.json").read_bytes() == (named / "tokenizer.json").read_bytes()
    assert "pattern: viking" in (chosen / "README.md").read_text("utf-8")
    assert len(load(named).tokenize("2024")) == 4


@pytest.mark.parametrize(
    ("rows", "options"),
    [(ENGLISH + MARATHI + TIBETAN[:2], {}), (TIBETAN, {"pattern": "qwen35"}), (TIBETAN, {"digits": "triple"})],
)
def test_other_text_and_a_recipe_that_chooses_are_left_alone(rows, options):
    assert "pattern" not in hubtok.build(bpe(rows, **options)).measurements


@pytest.mark.parametrize(("first", "then", "pattern"), [(TIBETAN, MARATHI, "viking"), (MARATHI, TIBETAN, None)])
def test_a_published_repo_keeps_its_pattern(first, then, pattern):
    runs = [hubtok.run(bpe(rows), allow_id_change=True) for rows in (first, then, then + first[:1])]
    assert [(run.status, run.measurements.get("pattern")) for run in runs] == [("published", pattern)] * 3


@pytest.mark.parametrize("code", ["bod", "eng", "fas", "kat", "kor", "sin", "tam", "tha"])
def test_no_language_takes_over_5_percent_more_tokens_than_sentencepiece(data, code):
    lines = gzip.decompress((data / f"news/{code}.txt.gz").read_bytes()).decode().splitlines()
    training, held = lines[:1797], lines[1797:]
    ours = load(hubtok.build(bpe(training, vocab_size=4000)).folder)(held).input_ids
    model = io.BytesIO()
    settings = {"model_type": "bpe", "vocab_size": 4000, "byte_fallback": True, "minloglevel": 2, "num_threads": 1}
    sentencepiece.SentencePieceTrainer.train(sentence_iterator=iter(training), model_writer=model, **settings)
    theirs = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue()).encode(held)
    assert sum(map(len, ours)) <= 1.05 * sum(map(len, theirs))
