"""Add up the sources' counts, in the proportions that their weights ask for."""

import math
from collections.abc import Sequence
from fractions import Fraction

from hubtok.counting import Counted, PieceCounter
from hubtok.errors import InputError

_PRECISION = 1000  # a proportion that no small whole numbers give is met to one part in this many
_LARGEST_TOTAL = 1 << 60  # counts have 64 bits


def repeats(weights: Sequence[float], sizes: Sequence[int]) -> list[int]:
    """How many times each source must be repeated for its share of the text to follow its weight.

    >>> repeats([2, 1], [100, 300])
    [6, 1]
    """
    factors = [Fraction(str(weight)) / size for weight, size in zip(weights, sizes, strict=True)]
    factors = [factor / min(factors) for factor in factors]
    scale = min(math.lcm(*(factor.denominator for factor in factors)), _PRECISION)
    counts = [round(factor * scale) for factor in factors]
    if sum(count * size for count, size in zip(counts, sizes, strict=True)) > _LARGEST_TOTAL:
        raise InputError("The sources' weights are too far apart to count with. Bring them closer together.")
    return counts


def sum_counts(counts: Sequence[Counted], times: Sequence[int] | None = None) -> Counted:
    """Add up counts, each so many `times`, with the pieces in order of first sight. A single one is not copied."""
    times = times or [1] * len(counts)
    if list(times) == [1]:
        return counts[0]
    counter = PieceCounter()
    for counted, repeat in zip(counts, times, strict=True):
        counter.add(counted.pieces, counted.counts * repeat)
    return counter.result()
