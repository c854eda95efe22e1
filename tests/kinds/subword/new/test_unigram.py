"""`segmentation: unigram`."""

import json
import math
from collections import Counter

import numpy as np
import pytest
import reference
from golden import corpus
from helpers import MARATHI, bpe, files_of, load
from hypothesis import given
from hypothesis import strategies as st
from sentencepiece import SentencePieceProcessor
from test_bpe import STRINGS

import hubtok
from hubtok.engine import unigram
from hubtok.engine.alphabet import Alphabet
from hubtok.engine.arrays import Ragged
from hubtok.engine.prune import Pool

LETTERS = "abé"


@given(
    counts=st.dictionaries(st.text(LETTERS, max_size=9), st.integers(1, 9), min_size=1, max_size=6),
    longer=st.dictionaries(st.text(LETTERS, min_size=2, max_size=4), st.integers(1, 9), max_size=12),
    single=st.tuples(*[st.integers(1, 9)] * len(LETTERS)),
    workers=st.integers(1, 2),
)
def test_uses_and_losses_are_those_of_a_plain_search(counts, longer, single, workers):
    costs = dict(zip(LETTERS, single, strict=True)) | longer
    uses = Counter()
    loss = Counter()
    for text, weight in counts.items():
        least, path = reference.shortest_path(text, costs)
        for number, token in enumerate(path):
            detour, _ = reference.shortest_path(text, costs, barred=(len("".join(path[:number])), token))
            if len(token) == 1:
                detour = min(detour, least - costs[token] + len(token.encode()) * unigram.BYTE_COST)
            uses[token] += weight
            loss[token] += weight * (detour - least)

    alphabet = Alphabet(Ragged.of([LETTERS.encode()]))
    sequences = alphabet.translate(Ragged.of(text.encode() for text in counts))
    pool = Pool(alphabet, sequences, np.array(list(counts.values())), list(longer), workers)
    by_token = np.array([costs.get(name, 1) for name in pool.names])
    worth = pool.lattice.assess(np.ones(len(by_token), bool), unigram.Costs(by_token, unigram.BYTE_COST))
    assert Counter(dict(zip(pool.names, worth.uses.tolist(), strict=True))) == uses
    assert Counter(dict(zip(pool.names, worth.loss.tolist(), strict=True))) == loss


@pytest.mark.parametrize("options", [{}, {"span": "phrase"}, {"pattern": r" ?\S+"}, {"runtimes": "sentencepiece"}])
def test_any_string_round_trips(options):
    rows = [*MARATHI, *["<0x41> <0xE0> ▁▁ \r\n"] * 30]
    tokenizer = load(hubtok.build(bpe(rows, vocab_size=500, segmentation="unigram", **options)).folder)
    assert len(tokenizer) == 500

    @given(STRINGS)
    def round_trips(text):
        assert tokenizer.decode(tokenizer(text).input_ids) == text

    round_trips()


def test_new_text_is_likelier_than_under_the_fewest_tokens():
    training = corpus.rows(seed=1, count=1000)
    nats = {}
    for segmentation in ("shortest", "unigram"):
        tokenizer = load(hubtok.build(bpe(training, vocab_size=700, segmentation=segmentation)).folder)
        uses = Counter(token for row in tokenizer(training).input_ids for token in row)
        new = [token for row in tokenizer(corpus.rows(seed=2, count=300)).input_ids for token in row]
        total = uses.total()
        nats[segmentation] = sum(-math.log((uses[token] + 0.5) / total) for token in new)
    assert nats["unigram"] < nats["shortest"]


def test_the_workers_do_not_change_the_files():
    path = bpe(segmentation="unigram")
    assert files_of(hubtok.build(path, "one", workers=1).folder) == files_of(hubtok.build(path, workers=3).folder)


def test_the_curve_ends_at_the_measured_compression():
    measurements = hubtok.build(bpe(segmentation="unigram", prefix_space=True)).measurements
    assert measurements["curve"][-1] == [400, measurements["bytes_per_token"]]


def test_verification_notices_other_scores(cli, spoil):
    def favour_characters(data):
        file = json.loads(data)
        for piece in file["model"]["vocab"]:
            if len(piece[0]) == 1:
                piece[1] = -1.0
        return json.dumps(file).encode()

    spoil("tokenizer.json", favour_characters)
    assert "other ids than training" in cli("build", bpe(segmentation="unigram"), code=3).err


def test_sentencepiece_gives_the_same_ids(cli):
    folder = hubtok.build(bpe(vocab_size=600, segmentation="unigram", runtimes="sentencepiece")).folder
    cli("export", folder, "--format", "sentencepiece", "--out", "tokenizer.model")
    rows = [*MARATHI, " ".join(MARATHI) * 20]
    assert SentencePieceProcessor(model_file="tokenizer.model").encode(rows) == load(folder)(rows).input_ids


@pytest.mark.parametrize(
    ("options", "advice"),
    [({"span": "any"}, "Use `span: phrase`"), ({"runtimes": "llama.cpp"}, "use `segmentation: merges`")],
)
def test_what_it_cannot_go_with_is_refused(cli, options, advice):
    assert advice in cli("check", bpe(segmentation="unigram", **options), code=2).err
