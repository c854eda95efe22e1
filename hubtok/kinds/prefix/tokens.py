"""The bytes of each token of any tokenizer whose tokens are byte strings."""

import hashlib
import json
import os
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from hubtok.artifact.store import SPECIAL_TOKENS_MAP, TOKENIZER_CONFIG, TOKENIZER_JSON, Store
from hubtok.errors import InputError, OutsideError, suggestion
from hubtok.hub.client import timeout
from hubtok.parallel import within
from hubtok.records import JsonObject
from hubtok.tokenizer.compare import token_content
from hubtok.tokenizer.consumer import Consumer
from hubtok.tokenizer.files import read_spec
from hubtok.tokenizer.prefixes import GPT2, TokenBytes, encoding_bytes, token_bytes

_TIKTOKEN = "tiktoken:"


def _named_specials(config: JsonObject) -> Iterator[str]:
    """The tokens that a config names as special, in any of the ways that it may."""
    entries = [token for token in config.get("added_tokens_decoder", {}).values() if token.get("special")]
    for key, value in config.items():
        if key.endswith(("_token", "special_tokens")):
            entries += value if isinstance(value, list) else [value]
    return (name for name in map(token_content, entries) if isinstance(name, str))


def _stored_bytes(store: Store) -> TokenBytes:
    if TOKENIZER_JSON in store.names:
        specials = {*_named_specials(store.json(TOKENIZER_CONFIG)), *_named_specials(store.json(SPECIAL_TOKENS_MAP))}
        return token_bytes(read_spec(store), specials, store.name)
    with Consumer() as consumer:  # transformers converts the older files
        loaded = consumer.load(store)
        if not loaded.backend:
            class_name = loaded.description.class_name
            raise InputError(f"{store.name} is a {class_name}, whose tokens are not bytes. Name another.")
        return token_bytes(loaded.backend, set(loaded.description.specials), store.name)


def _tiktoken_bytes(name: str) -> TokenBytes:
    import tiktoken

    if name not in tiktoken.list_encoding_names():
        raise InputError(f"tiktoken has no encoding {name}. {suggestion(name, tiktoken.list_encoding_names())}")
    try:
        return encoding_bytes(within(3 * timeout(), lambda: tiktoken.get_encoding(name)))
    except (OSError, ValueError) as error:
        if name == "gpt2":  # the Hub's files are the same, byte for byte
            return _stored_bytes(Store.open(GPT2))
        advice = "Check the network, or set TIKTOKEN_CACHE_DIR to a folder that holds it."
        raise OutsideError(f"tiktoken cannot download {name} ({type(error).__name__}). {advice}") from None


class TokenSource:
    """A tokenizer named by a Hub id, a folder or `tiktoken:NAME`, pinned."""

    def __init__(self, place: str | os.PathLike[str], folder: Path = Path(), revision: str | None = None) -> None:
        self.store: Store | None = None
        self._encoding = ""
        if isinstance(place, str) and place.startswith(_TIKTOKEN):
            self._encoding = place.removeprefix(_TIKTOKEN)
        else:
            self.store = Store.open(place, folder, revision)
        on_hub = self.store is not None and self.store.snapshot is not None
        if revision not in (None, "main") and not on_hub:
            raise InputError(f"{place} is not a Hub id, so it has no revision. Remove `options.revision`.")

    @cached_property
    def tokens(self) -> TokenBytes:
        return _stored_bytes(self.store) if self.store else _tiktoken_bytes(self._encoding)

    def hash(self) -> str:
        """A hash of the tokenizer's files, or of a tiktoken encoding's tokens."""
        if self.store:
            return self.store.tokenizer_hash()
        return hashlib.sha256(json.dumps([(token or b"").hex() for token in self.tokens]).encode()).hexdigest()
