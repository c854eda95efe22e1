"""A stored CTC tokenizer, whoever made it."""

from collections.abc import Iterator

from hubtok.artifact.consumer import Consumer
from hubtok.artifact.published import published_manifest
from hubtok.artifact.store import Store
from hubtok.display import token_text
from hubtok.errors import listing, plural
from hubtok.kinds.base import Difference
from hubtok.kinds.ctc.layout import as_meant, extractor_settings
from hubtok.kinds.ids import id_changes, role_changes
from hubtok.kinds.token_list import export_tokens

EXPORTS = {"tokens": export_tokens}


def holds(store: Store) -> bool:
    named = str(store.json("tokenizer_config.json").get("tokenizer_class"))
    return "vocab.json" in store.names and (
        "Wav2Vec2" in named or store.names.isdisjoint({"merges.txt", "tokenizer.json"})
    )


def _setting_changes(old: Store, new: Store) -> Iterator[str]:
    """Settings count only where both sides record them."""
    cleanings = [manifest and manifest.cleaning for manifest in map(published_manifest, (old, new))]
    for what, (before, after) in (
        ("the cleaning rule", cleanings),
        ("the feature extractor's", map(extractor_settings, (old, new))),
    ):
        if before and after:
            changed = sorted(key for key in before.keys() & after.keys() if before[key] != after[key])
            yield from (f"{what} {key} was {before[key]}, and is {after[key]}" for key in changed)


def diff(old: Store, new: Store, consumer: Consumer) -> Difference | None:
    if not old.has_tokenizer:  # a pretrained model has a feature extractor, and no vocabulary yet
        return Difference(tuple(_setting_changes(old, new))) if extractor_settings(old) else None
    sides = consumer.load(as_meant(old)), consumer.load(as_meant(new))
    before, after = (side.description for side in sides)
    if before.class_name != after.class_name:
        return Difference((f"the tokenizer was a {before.class_name}, and is a {after.class_name}",))
    breaks = [*id_changes(*sides), *role_changes(before, after), *_setting_changes(old, new)]
    if before.delimiter != after.delimiter:
        breaks.append(f"the word delimiter was {before.delimiter!r}, and is {after.delimiter!r}")
    if before.changes_case != after.changes_case:
        breaks.append(f"do_lower_case was {before.changes_case}, and is {after.changes_case}")
    added = sorted(after.vocab.keys() - before.vocab.keys(), key=after.vocab.__getitem__)
    names, last = listing(map(token_text, added)), max(before.vocab.values(), default=-1)
    if added and (breaks or after.vocab[added[0]] <= last):
        breaks.append(f"{plural(len(added), 'token')} came in: {names}")
    grown = (
        f"The vocabulary grew at the end, by {names}. Every old id stands, but a model's CTC head must grow "
        f"from {before.size:,} to {after.size:,} outputs."
    )
    return Difference(tuple(breaks), (grown,) if added and not breaks else ())
