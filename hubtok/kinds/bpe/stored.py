"""A stored subword tokenizer, whoever made it."""

import json
from collections.abc import Iterator
from typing import Any

from hubtok.artifact.consumer import Consumer, Loaded
from hubtok.artifact.store import Store
from hubtok.artifact.vocabulary import Vocabulary, steps
from hubtok.display import shortened
from hubtok.errors import listing
from hubtok.kinds.base import Difference
from hubtok.kinds.bpe.exports import export_pairs, export_tiktoken
from hubtok.kinds.ctc import stored as ctc
from hubtok.kinds.ids import id_changes, role_changes
from hubtok.kinds.token_list import export_tokens
from hubtok.kinds.verification import PROBES

EXPORTS = {"tiktoken": export_tiktoken, "pairs": export_pairs, "tokens": export_tokens}


def holds(store: Store) -> bool:
    return store.has_tokenizer and not ctc.holds(store)


def _behaviour(tokenizer: Loaded) -> dict[str, Any]:
    """The parts of a loaded tokenizer.json that decide ids, with no trace of how they were written down."""
    backend, vocabulary = tokenizer.backend, Vocabulary(tokenizer.backend)

    def plain(part: Any) -> list[Any]:
        return [{key: value for key, value in step.items() if key != "trim_offsets"} for step in steps(part)]

    model = vocabulary.model
    return {
        "the normalisation": plain(backend.get("normalizer")),
        "the pattern that splits text": plain(backend.get("pre_tokenizer")),
        "the model's settings": {
            key: value for key, value in model.items() if value and key not in ("vocab", "merges", "fuse_unk")
        },
        "the order of the merges": model.get("merges"),
        "the tokens' scores": [score for _, score in model["vocab"]] if vocabulary.type == "Unigram" else None,
        "how special tokens are matched": backend.get("added_tokens"),
    }


def _rule_changes(old: Loaded, new: Loaded, same_tokens: bool) -> Iterator[str]:
    before, after = _behaviour(old), _behaviour(new)
    for what in list(before)[: None if same_tokens else 3]:
        if before[what] != after[what]:
            was, now = (json.dumps(side[what], ensure_ascii=False) for side in (before, after))
            start = max(next((n for n, (a, b) in enumerate(zip(was, now, strict=False)) if a != b), 0) - 12, 0)
            was, now = ("…" * bool(start) + shortened(text[start:], 48) for text in (was, now))
            yield f"{what} changed, from {was} to {now}"


def diff(old: Store, new: Store, consumer: Consumer) -> Difference | None:
    if not old.has_tokenizer:
        return None
    sides = consumer.load(old), consumer.load(new)
    before, after = (side.description for side in sides)
    if bool(before.backend) != bool(after.backend) or before.delimiter:
        return Difference((f"the tokenizer was a {before.class_name}, and is a {after.class_name}",))
    breaks = [*id_changes(*sides), *role_changes(before, after)]
    if after.size > before.size:
        breaks.append(
            f"the vocabulary grew from {before.size:,} to {after.size:,} tokens, so text gets ids that a model lacks"
        )
    if before.specials != after.specials:
        breaks.append(f"the special tokens were {listing(before.specials, 6)}, and are {listing(after.specials, 6)}")
    if before.backend:
        breaks += _rule_changes(*sides, same_tokens=not breaks)
    if not breaks:
        was, now = (side.encode(PROBES, framed=True) for side in sides)
        breaks += ["the same text gets other ids"] * (was.ids != now.ids)
        breaks += ["the same ids decode to other text"] * (was.ids == now.ids and was.changed != now.changed)
    return Difference(tuple(breaks))
