"""Recognise and compare stored subword tokenizers, whoever made them."""

from hubtok.artifact.consumer import Consumer
from hubtok.artifact.store import Store
from hubtok.comparison import tokenizers
from hubtok.comparison.difference import Difference
from hubtok.comparison.stored import Stored
from hubtok.kinds.ctc import stored as ctc


def _holds(store: Store) -> bool:
    return store.has_tokenizer and not ctc.STORED.holds(store)


def _diff(old: Store, new: Store, consumer: Consumer) -> Difference | None:
    """Compare two tokenizers. Any growth is a break, since text would get ids that a model lacks."""
    if not old.has_tokenizer:
        return None
    difference = tokenizers.tokenizer_difference(old, new, consumer)
    breaks = list(difference.breaks)
    before = consumer.load(old).description.size
    after = consumer.load(new).description.size
    if difference.grew and after > before:
        breaks.append(f"the vocabulary grew from {before:,} to {after:,} tokens, so text gets ids that a model lacks")
    elif difference.grew and not breaks:
        breaks.append("the vocabulary has new tokens")
    return Difference(tuple(breaks), difference.notices)


def _departures(built: Store, among_others: Store, consumer: Consumer) -> list[str]:
    return tokenizers.departures(consumer.load(built), consumer.load(among_others))


STORED = Stored(_holds, _diff, _departures)
