"""Look at rows as they pass through cleaning, for what a person should be told of."""

from collections import Counter

import numpy as np
import regex

from hubtok.cleaning.rules import Cleaning, chained
from hubtok.cleaning.tags import BRACKETS, bracket_pattern
from hubtok.corpus.batches import batch_cleaner
from hubtok.corpus.limits import truncated
from hubtok.corpus.totals import MOST_EXAMPLES, Example
from hubtok.display import excerpt
from hubtok.native import Ragged
from hubtok.secrets import looks_private

_BRACKETED = regex.compile("|".join(map(bracket_pattern, BRACKETS)))
_OPENERS = sorted({opener.encode()[0] for opener in BRACKETS})
_MOST_DISTINCT_MARKUP = 1000

_EXAMPLE_CANDIDATES = 20  # rows
_EXAMPLE_BYTES = 2000
_EXAMPLE_CHARACTERS = 90


def example_rows(rows: Ragged, cleaning: Cleaning) -> list[Example]:
    """The first rows that cleaning leaves something of, and that hold nothing private, cut short."""
    first = rows.take(np.arange(min(rows.size, _EXAMPLE_CANDIDATES)))
    starts = Ragged.of(truncated(row, _EXAMPLE_BYTES) for row in first.strings())
    examples = []
    for read, cleaned in zip(starts.strings(), batch_cleaner(cleaning)(starts).strings(), strict=True):
        if cleaned.strip() and not looks_private(read.decode()):
            examples.append(Example(*(excerpt(row.decode(), _EXAMPLE_CHARACTERS) for row in (read, cleaned))))
    return examples[:MOST_EXAMPLES]


def markup_in(rows: Ragged, cleaning: Cleaning) -> Counter[str]:
    """What is in brackets after `replace` and `remove`, if `punctuation: strip` would then make words of it."""
    if cleaning.rules.punctuation != "strip":
        return Counter()
    places = np.flatnonzero(np.isin(rows.data, _OPENERS))
    suspects = rows.take(np.unique(np.searchsorted(rows.offsets, places, "right") - 1))
    edit = chained(cleaning.hiding() + cleaning.normalising() + cleaning.editing(timed=True))
    restore = chained(cleaning.restoring())
    edited = (edit(row.decode()) for row in suspects.strings())
    found = Counter(restore(markup) for row in edited for markup in _BRACKETED.findall(row))
    return Counter(dict(found.most_common(_MOST_DISTINCT_MARKUP)))
