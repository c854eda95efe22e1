"""What a sweep shows in place of a ranking, over sizes or with a base: what each size gains, and what it costs."""

import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

from hubtok.tools.sweep.scoring import RankedEntry, Ranking

FLAT_PERCENT = 5  # fewer tokens for twice the size. Under that, the gain has flattened.
USUAL_WIDTH = 1024
_SIZE_KEYS = ("options.vocab_size", "options.new_tokens")


def added_weights(ranking: Ranking, entry: RankedEntry) -> int:
    """Over the base's, or else over the smallest size's. With no base's config, of one table of `USUAL_WIDTH`."""
    base = ranking.base
    least = base.size if base else min(other.size for other in ranking.entries if not other.baseline)
    return (entry.size - least) * ((base and base.weights_per_row) or USUAL_WIDTH)


def series(ranking: Ranking) -> list[list[RankedEntry]]:
    """The combinations that differ only in size, from the smallest up."""
    found: dict[str, list[RankedEntry]] = defaultdict(list)
    for entry in sorted((entry for entry in ranking.entries if not entry.baseline), key=lambda entry: entry.size):
        found[repr({key: value for key, value in entry.overrides.items() if key not in _SIZE_KEYS})].append(entry)
    return [found[key] for key in sorted(found)]


def _savings(ranking: Ranking, entries: list[RankedEntry]) -> Iterator[tuple[RankedEntry, float]]:
    """Each size but the last, with the percentage of tokens that twice as many of its own tokens would save."""
    is_grown = ranking.base is not None and entries[0].size > ranking.base.size
    old = ranking.base.size if ranking.base and is_grown else 0
    for small, large in pairwise(entries):
        if doublings := math.log2((large.size - old) / (small.size - old)):
            ratio = large.measurements["tokens"] / small.measurements["tokens"]
            yield small, 100 * (1 - ratio ** (1 / doublings))


def flattening(ranking: Ranking, entries: list[RankedEntry]) -> RankedEntry | None:
    """The first of a series after which the gain is small. None if it is large to the end."""
    return next((entry for entry, saved in _savings(ranking, entries) if saved < FLAT_PERCENT), None)
