"""The bytes of each token of any tokenizer whose tokens are byte strings."""

import hashlib
import json
import os
from functools import cached_property
from pathlib import Path
from typing import Any

from hubtok.artifact.consumer import Consumer
from hubtok.artifact.store import Store
from hubtok.artifact.vocabulary import BYTE_TOKEN, Vocabulary
from hubtok.errors import InputError, OutsideError, suggestion
from hubtok.hub.client import timeout
from hubtok.kinds.prefix import GPT2, MAX_ROWS
from hubtok.parallel import within

TIKTOKEN = "tiktoken:"


def _named_specials(*configs: dict[str, Any]) -> set[str]:
    values = [
        value for config in configs for key, value in config.items() if key.endswith(("_token", "special_tokens"))
    ]
    items = [item for value in values for item in (value if isinstance(value, list) else [value])]
    added = [
        token for config in configs for token in config.get("added_tokens_decoder", {}).values() if token.get("special")
    ]
    return {
        name
        for item in items + added
        if isinstance(name := item.get("content") if isinstance(item, dict) else item, str)
    }


def backend_bytes(backend: dict[str, Any], specials: set[str], name: str) -> list[bytes | None]:
    try:
        vocabulary = Vocabulary(backend)
        model, size = vocabulary.model, max(vocabulary.tokens) + 1
    except (KeyError, TypeError, ValueError, AttributeError):
        raise InputError(f"{name} has no vocabulary in the form of a tokenizer.json. Name another tokenizer.") from None
    if (
        vocabulary.type not in ("BPE", "Unigram")
        or model.get("end_of_word_suffix")
        or model.get("continuing_subword_prefix")
    ):
        raise InputError(
            f"{name} is a {vocabulary.type} tokenizer whose tokens also mark their place in a word, so they "
            "are not byte strings and have no byte prefixes. Use a byte-level BPE, SentencePiece or tiktoken one."
        )
    if size > MAX_ROWS:
        raise InputError(f"{name} has ids up to {size:,}, over the limit of {MAX_ROWS:,}.")
    unknown = model.get("unk_token") or vocabulary.tokens.get(model.get("unk_id", -1)) or ""
    specials = specials | {token["content"] for token in vocabulary.added.values() if token.get("special")}
    specials |= {unknown} if unknown and not BYTE_TOKEN.fullmatch(unknown) else set()
    plain = {number for number, token in vocabulary.tokens.items() if token not in specials}
    return [vocabulary.bytes_of(number) if number in plain else None for number in range(size)]


def stored_bytes(store: Store) -> list[bytes | None]:
    if "tokenizer.json" in store.names:
        specials = _named_specials(store.json("tokenizer_config.json"), store.json("special_tokens_map.json"))
        return backend_bytes(store.json("tokenizer.json"), specials, store.name)
    with Consumer() as consumer:  # transformers converts the older files
        loaded = consumer.load(store)
        if not loaded.backend:
            raise InputError(
                f"{store.name} is a {loaded.description.class_name}, whose tokens are not bytes. Name another."
            )
        return backend_bytes(loaded.backend, set(loaded.description.specials), store.name)


def encoding_bytes(encoding: Any) -> list[bytes | None]:
    """Of a `tiktoken.Encoding`."""
    tokens = {encoding.encode_single_token(token): token for token in encoding.token_byte_values()}
    return [tokens.get(number) for number in range(encoding.n_vocab)]


def _tiktoken_bytes(name: str) -> list[bytes | None]:
    import tiktoken

    if name not in tiktoken.list_encoding_names():
        raise InputError(f"tiktoken has no encoding {name}. {suggestion(name, tiktoken.list_encoding_names())}")
    try:
        return encoding_bytes(within(3 * timeout(), lambda: tiktoken.get_encoding(name)))
    except (OSError, ValueError) as error:
        if name == "gpt2":  # the Hub's files are the same, byte for byte
            return stored_bytes(Store.open(GPT2))
        advice = "Check the network, or set TIKTOKEN_CACHE_DIR to a folder that holds it."
        raise OutsideError(f"tiktoken cannot download {name} ({type(error).__name__}). {advice}") from None


class TokenSource:
    """A Hub id, a folder or `tiktoken:NAME`, pinned."""

    def __init__(self, place: str | os.PathLike[str], folder: Path = Path(), revision: str | None = None) -> None:
        self._encoding = place.removeprefix(TIKTOKEN) if isinstance(place, str) and place.startswith(TIKTOKEN) else None
        self.store = Store.open(place, folder, revision) if self._encoding is None else None
        if revision not in (None, "main") and not (self.store and self.store.snapshot):
            raise InputError(f"{place} is not a Hub id, so it has no revision. Remove `options.revision`.")

    @cached_property
    def tokens(self) -> list[bytes | None]:
        return stored_bytes(self.store) if self.store else _tiktoken_bytes(self._encoding or "")

    def hash(self) -> str:
        if self.store:
            return self.store.tokenizer_hash()
        return hashlib.sha256(json.dumps([(token or b"").hex() for token in self.tokens]).encode()).hexdigest()
