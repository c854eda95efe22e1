"""What the two kinds of tokenizer share: probes, baselines, comparing ids, and the list of tokens."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from hubtok.artifact.consumer import Consumer, Description, Loaded
from hubtok.artifact.store import Store
from hubtok.artifact.vocabulary import Vocabulary
from hubtok.display import shortened, token_text
from hubtok.errors import InputError, RefusedError, listing, plural
from hubtok.kinds.base import Exported
from hubtok.recipe.schema import Recipe

PROBES = [
    "Hello, world! It's 3.14 o'clock.",
    "मराठी भाषा 'चांगला' वार्\u200dया राम'चा १२३।",
    "  two  spaces\tand a tab \n\nCRLF\r\nend ",
    "<0x41> <0xE0><0xA4> ▁ ▁a \x00 \x7f \ufeff\ufffd",
    "👩🏽\u200d💻 é e\u0301 ﬁ İ 中文。 \U0010ffff",
]


def unverified(cause: str) -> RefusedError:
    return RefusedError(f"Verification failed, so nothing is written: {cause}.")


def open_baselines(recipe: Recipe) -> dict[str, Store]:
    """By the name that the card gives them."""
    names = recipe.card.model_dump(mode="json")["baselines"]
    stores = {name: Store.open(place, recipe.folder) for name, place in zip(names, recipe.card.baselines, strict=True)}
    for store in stores.values():
        if not store.has_tokenizer:
            raise InputError(f"{store.name} holds no tokenizer. Correct `card.baselines`.")
    return stores


def baseline_inputs(baselines: dict[str, Store]) -> dict[str, Any]:
    return {"baselines": {name: store.tokenizer_hash() for name, store in baselines.items()}} if baselines else {}


def readable_tokens(tokenizer: Loaded) -> dict[int, str]:
    """Each token as a person would write it."""
    if not tokenizer.backend:
        return {number: token_text(token) for token, number in tokenizer.description.vocab.items()}
    vocabulary = Vocabulary(tokenizer.backend)
    return {number: token_text(vocabulary.bytes_of(number)) for number in vocabulary.tokens}


def id_changes(old: Loaded, new: Loaded) -> Iterator[str]:
    """The old ids that no longer mean what they did."""
    before, after = ({number: token for token, number in side.description.vocab.items()} for side in (old, new))
    moved = sorted(number for number, token in before.items() if after.get(number, token) != token)
    gone = sorted(before.keys() - after.keys())
    if moved or gone:
        was, now = ({n: shortened(text, 24) for n, text in readable_tokens(side).items()} for side in (old, new))
        if moved:
            examples = listing((f"{n} was {was[n]}, is {now[n]}" for n in moved), 4, "; ")
            yield f"{plural(len(moved), 'id')} changed meaning: {examples}"
        if gone:
            yield f"{plural(len(gone), 'id')} went: {listing((f'{n} was {was[n]}' for n in gone), 4, '; ')}"


def role_changes(old: Description, new: Description) -> Iterator[str]:
    for role in sorted(old.roles.keys() | new.roles.keys()):
        before, after = (
            f"{token} (id {side.vocab.get(token)})" if (token := side.roles.get(role)) else "none"
            for side in (old, new)
        )
        if before != after:
            yield f"the {role} token was {before}, and is {after}"


def export_tokens(store: Store, consumer: Consumer) -> Exported:
    """The `tokens.txt` of k2 and sherpa-onnx, whose lines are split at white space: `▁` stands for a space."""
    vocab = consumer.load(store).description.vocab
    symbols = {
        number: re.sub(r"[\s\x00-\x1f]", _as_bytes, token.replace(" ", "▁")) or f"<empty{number}>"
        for token, number in vocab.items()
    }
    if repeated := [symbol for symbol, count in Counter(symbols.values()).items() if count > 1]:
        raise InputError(
            f"{store.name} cannot be written as tokens: with ▁ for a space, two tokens would be {repeated[0]}."
        )
    return Exported("".join(f"{symbol} {number}\n" for number, symbol in sorted(symbols.items())).encode())


def _as_bytes(found: re.Match[str]) -> str:
    return "".join(f"<0x{byte:02X}>" for byte in found[0].encode())
