"""How a text's length in tokens falls as the vocabulary grows, for the card's chart."""

from collections.abc import Sequence

import numpy as np

from hubtok.engine.vocabulary import Merge
from hubtok.native import Array

_POINTS = 24


def curve_sizes(learned: int) -> list[int]:
    """How many of the learned tokens each point keeps. The points are closer together where the curve bends."""
    return sorted({round(learned * (point / _POINTS) ** 2) for point in range(_POINTS + 1)})


def tokens_by_merges_kept(merges: Sequence[Merge], ids: Array, vocab_size: int) -> list[int]:
    """The length of the text with these ids, with 0, 1, 2... of the merges. Undoing one gives the cut without it."""
    uses = np.bincount(ids, minlength=vocab_size).tolist()
    totals = [len(ids)]
    for left, right, result in reversed(merges):
        uses[left] += uses[result]
        uses[right] += uses[result]
        totals.append(totals[-1] + uses[result])
    return totals[::-1]
