"""A stored subword tokenizer, whoever made it."""

from hubtok.artifact.consumer import Consumer
from hubtok.artifact.store import Store
from hubtok.comparison import tokenizers
from hubtok.comparison.difference import Difference
from hubtok.kinds.bpe.exports import export_pairs, export_tiktoken
from hubtok.kinds.ctc import stored as ctc
from hubtok.kinds.token_list import export_tokens

EXPORTS = {"tiktoken": export_tiktoken, "pairs": export_pairs, "tokens": export_tokens}


def holds(store: Store) -> bool:
    return store.has_tokenizer and not ctc.holds(store)


def diff(old: Store, new: Store, consumer: Consumer) -> Difference | None:
    """Any growth is a break: text would get ids that a model lacks."""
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


def departures(built: Store, among_others: Store, consumer: Consumer) -> list[str]:
    return tokenizers.departures(consumer.load(built), consumer.load(among_others))
