"""The n-gram model that scores tokenizers."""

import random
from collections import Counter

import numpy as np
import pytest
import reference

from hubtok.engine.arrays import Ragged
from hubtok.tools.sweep.ngram import FALLBACK_DISCOUNTS, KneserNey


def rows_of_ids(rows):
    return Ragged.sized(np.array([token for row in rows for token in row], np.int32), np.array([*map(len, rows)], int))


def random_rows(rng, tokens, count):
    """Rows of 0 to 20 ids, of which a few are common and most are rare."""
    weights = [1 / rank**1.3 for rank in range(1, len(tokens) + 1)]
    return [rng.choices(tokens, weights, k=rng.randint(0, 20)) for _ in range(count)]


# Up to 65,534 tokens, a 4-gram fits one key. Beyond that it is counted in another way.
@pytest.mark.parametrize("vocab_size", [1, 2, 14, 15, 300, 65_534, 65_535, 262_144])
def test_the_model_equals_a_plain_one(vocab_size):
    rng = random.Random(vocab_size)
    for order in (1, 2, 3, 4):
        for row_count in (1, 5, 200):
            tokens = [vocab_size - 1, *rng.sample(range(vocab_size), min(vocab_size, 150))]
            training = random_rows(rng, tokens, row_count)
            heldout = random_rows(rng, tokens, 15) + training[:3]
            model = KneserNey(rows_of_ids(training), vocab_size, order)
            expected = reference.kneser_ney(training, heldout, vocab_size, order)
            assert model.probabilities(rows_of_ids(heldout)).tolist() == pytest.approx(expected, rel=1e-12)
            assert model.bits(rows_of_ids(heldout)) == pytest.approx(-np.log2(expected).sum())


def test_discounts_are_estimated_from_enough_text():
    """Ids with the counts 1, 1, 1, 1, 2, 2, 3 and, with the end, 1 and 4: y = 5/9, and D1 = 1 - 2 * y * 2/5 = 5/9."""
    row = [0, 1, 2, 3, 4, 4, 5, 5, 6, 6, 6, 7, 7, 7, 7]
    discounts = reference.kneser_ney_discounts(Counter([*row, "end"]))
    assert list(discounts.values()) == pytest.approx([5 / 9, 7 / 6, 7 / 9])
    assert tuple(discounts.values()) != FALLBACK_DISCOUNTS

    taken = 5 * 5 / 9 + 2 * 7 / 6 + 2 * 7 / 9
    unseen = KneserNey(rows_of_ids([row]), 9, order=1).probabilities(rows_of_ids([[8]]))[0]
    assert unseen == pytest.approx(taken / 16 / 10)


@pytest.mark.parametrize("seed", range(6))
def test_the_probabilities_after_any_context_sum_to_one(seed):
    rng = random.Random(seed)
    vocab_size = 40
    training = random_rows(rng, list(range(30)), rng.choice([1, 20, 400]))
    model = KneserNey(rows_of_ids(training), vocab_size)
    for context in [[], [39], [0, 0, 39], *(row[:5] for row in training[:10])]:
        continued = model.probabilities(rows_of_ids([[*context, token] for token in range(vocab_size)]))
        of_each_token = continued.reshape(vocab_size, -1)[:, len(context)]
        of_the_end = model.probabilities(rows_of_ids([context]))[-1]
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
        KneserNey(rows, vocab_size=3)
