"""Look at rows as they pass through cleaning, for what a person should be told of."""

from collections import Counter

import numpy as np
import regex

from hubtok.cleaning.rules import Cleaning, chained
from hubtok.corpus.batches import batch_cleaner
from hubtok.corpus.limits import truncated
from hubtok.corpus.totals import MOST_EXAMPLES, Example
from hubtok.display import shortened
from hubtok.native import Ragged
from hubtok.secrets import looks_private

COLOUR_CODE = r"\x1b\[[0-9;]*[A-Za-z]"
_STRIPPED_TAG = r"\[[^\[\]\s][^\[\]]{0,40}\]|\{[^{}\s][^{}]{0,40}\}"  # < and > are no punctuation, so they stay
_COLOUR_CODES = regex.compile(COLOUR_CODE)
_COLOUR_CODES_AND_TAGS = regex.compile(f"{COLOUR_CODE}|{_STRIPPED_TAG}")
_MOST_DISTINCT_MARKUP = 100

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
            examples.append(Example(*(shortened(row.decode(), _EXAMPLE_CHARACTERS) for row in (read, cleaned))))
    return examples[:MOST_EXAMPLES]


def markup_in(rows: Ragged, cleaning: Cleaning) -> Counter[str]:
    """The colour codes and the tags that `replace` and `remove` leave, and that later steps would make into words."""
    is_stripping = cleaning.rules.punctuation == "strip"
    pattern = _COLOUR_CODES_AND_TAGS if is_stripping else _COLOUR_CODES
    openers = b"\x1b[{" if is_stripping else b"\x1b"
    places = np.concatenate([np.flatnonzero(rows.data == opener) for opener in openers])
    suspects = rows.take(np.unique(np.searchsorted(rows.offsets, places, "right") - 1))
    edit = chained(cleaning.hiding() + cleaning.normalising() + cleaning.editing(timed=True))
    restore = chained(cleaning.restoring())
    found = Counter(restore(markup) for row in suspects.strings() for markup in pattern.findall(edit(row.decode())))
    return Counter(dict(found.most_common(_MOST_DISTINCT_MARKUP)))
