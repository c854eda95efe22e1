"""The n-gram model that scores tokenizers."""

import random
from collections import Counter

import numpy as np
import pytest
import reference

from hubtok.engine.arrays import Ragged
from hubtok.tools.sweep import ngram
from hubtok.tools.sweep.ngram import FALLBACK_DISCOUNTS, as_stream


def rows_of_ids(rows):
    return Ragged.sized(np.array([token for row in rows for token in row], np.int32), np.array([*map(len, rows)], int))


def probabilities(training, scored, vocab_size, order=4):
    *halves, stream = (as_stream(rows_of_ids(rows), vocab_size) for rows in (training[::2], training[1::2], scored))
    return ngram.probabilities(halves, stream, vocab_size, order)


def random_rows(rng, tokens, count):
    """Rows of 0 to 20 ids, of which a few are common and most are rare."""
    weights = [1 / rank**1.3 for rank in range(1, len(tokens) + 1)]
    return [rng.choices(tokens, weights, k=rng.randint(0, 20)) for _ in range(count)]


# Up to 65,535 tokens, a 4-gram fits one key. Beyond that it is counted in another way.
@pytest.mark.parametrize("vocab_size", [1, 2, 15, 16, 255, 256, 65_535, 65_536, 262_144])
@pytest.mark.parametrize("at_once", [50, 10**6])
def test_the_model_equals_a_plain_one(monkeypatch, vocab_size, at_once):
    monkeypatch.setattr(ngram, "_AT_ONCE", at_once)
    rng = random.Random(vocab_size)
    for order in (1, 2, 3, 4):
        for row_count in (1, 5, 200):
            tokens = [vocab_size - 1, *rng.sample(range(vocab_size), min(vocab_size, 150))]
            training = random_rows(rng, tokens, row_count)
            heldout = random_rows(rng, tokens, 15) + training[:3]
            expected = reference.kneser_ney(training, heldout, vocab_size, order)
            assert probabilities(training, heldout, vocab_size, order).tolist() == pytest.approx(expected, rel=1e-12)


def test_discounts_are_estimated_from_enough_text():
    """Ids with the counts 1, 1, 1, 1, 2, 2, 3 and, with the end, 1 and 4: y = 5/9, and D1 = 1 - 2 * y * 2/5 = 5/9."""
    row = [0, 1, 2, 3, 4, 4, 5, 5, 6, 6, 6, 7, 7, 7, 7]
    discounts = reference.kneser_ney_discounts(Counter([*row, "end"]))
    assert list(discounts.values()) == pytest.approx([5 / 9, 7 / 6, 7 / 9])
    assert tuple(discounts.values()) != FALLBACK_DISCOUNTS

    taken = 5 * 5 / 9 + 2 * 7 / 6 + 2 * 7 / 9
    unseen = probabilities([row], [[8]], 9, order=1)[0]
    assert unseen == pytest.approx(taken / 16 / 10)


@pytest.mark.parametrize("seed", range(6))
def test_the_probabilities_after_any_context_sum_to_one(seed):
    rng = random.Random(seed)
    vocab_size = 40
    training = random_rows(rng, list(range(30)), rng.choice([1, 20, 400]))
    for context in [[], [39], [0, 0, 39], *(row[:5] for row in training[:10])]:
        continued = probabilities(training, [[*context, token] for token in range(vocab_size)], vocab_size)
        of_each_token = continued.reshape(vocab_size, -1)[:, len(context)]
        of_the_end = probabilities(training, [context], vocab_size)[-1]
        assert of_each_token.min() > 0
        assert of_each_token.sum() + of_the_end == pytest.approx(1, abs=1e-12)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (rows_of_ids([[3]]), "from 0 to 2"),
        (rows_of_ids([[-1]]), "from 0 to 2"),
    ],
)
def test_rows_that_would_give_a_wrong_score_are_refused(rows, message):
    with pytest.raises(ValueError, match=message):
        as_stream(rows, vocab_size=3)
