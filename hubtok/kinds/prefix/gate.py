"""What the id gate compares in a prefix table."""

import json

import numpy as np

from hubtok.artifact.store import Store
from hubtok.errors import listing, plural
from hubtok.tokenizer.compare import Difference
from hubtok.tokenizer.consumer import Consumer
from hubtok.tokenizer.prefixes import TABLE_FILE, TENSOR, read_table
from hubtok.tokenizer.stored import Stored


def _holds_table(store: Store) -> bool:
    return TABLE_FILE in store.names


def _other_contents(store: Store) -> set[str]:
    """The names of all that the file holds besides the table: other tensors, and metadata."""
    data = store.read(TABLE_FILE)
    header_size = int.from_bytes(data[:8], "little")
    return set(json.loads(data[8 : 8 + header_size])) - {TENSOR}


def _table_diff(old: Store, new: Store, consumer: Consumer) -> Difference | None:
    if not _holds_table(old):
        return None
    before, after = read_table(old), read_table(new)
    breaks = []
    if len(before) != len(after):
        breaks.append(f"the table had {len(before):,} rows, and has {len(after):,}")
    rows = np.flatnonzero(before[: len(after)] != after[: len(before)])
    if len(rows):
        examples = listing((f"row {row} was {before[row]}, is {after[row]}" for row in rows), 4, "; ")
        breaks.append(f"{plural(len(rows), 'row')} of the table changed: {examples}")
    if lost := sorted(_other_contents(old) - _other_contents(new)):
        breaks.append(f"{TABLE_FILE} also held {listing(lost)}")
    return Difference(tuple(breaks))


STORED = Stored(_holds_table, _table_diff)
