"""The bytes of each token of any tokenizer whose tokens are byte strings."""

import hashlib
import json
import os
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from hubtok.artifact.consumer import Consumer
from hubtok.artifact.store import SPECIAL_TOKENS_MAP, TOKENIZER_CONFIG, TOKENIZER_JSON, Store
from hubtok.artifact.tokenizer_json import BYTE_TOKEN, TokenizerJson
from hubtok.errors import InputError, OutsideError, suggestion
from hubtok.hub.client import timeout
from hubtok.kinds.prefix.recipe import GPT2, MAX_ROWS
from hubtok.kinds.prefix.table import TokenBytes
from hubtok.parallel import within
from hubtok.records import JsonObject

if TYPE_CHECKING:
    import tiktoken

_TIKTOKEN = "tiktoken:"


def _named_specials(config: JsonObject) -> Iterator[str]:
    """The tokens that a config names as special, in any of the ways that it may."""
    entries = [token for token in config.get("added_tokens_decoder", {}).values() if token.get("special")]
    for key, value in config.items():
        if key.endswith(("_token", "special_tokens")):
            entries += value if isinstance(value, list) else [value]
    for entry in entries:
        name = entry.get("content") if isinstance(entry, dict) else entry
        if isinstance(name, str):
            yield name


def backend_bytes(backend: JsonObject, specials: set[str], name: str) -> TokenBytes:
    """The tokens of a tokenizer.json. Its special and unknown tokens, and those in `specials`, are None."""
    try:
        tokenizer = TokenizerJson(backend)
        size = max(tokenizer.tokens) + 1
    except (KeyError, TypeError, ValueError, AttributeError):
        raise InputError(f"{name} has no vocabulary in the form of a tokenizer.json. Name another tokenizer.") from None
    model = tokenizer.model
    marks_places = model.get("end_of_word_suffix") or model.get("continuing_subword_prefix")
    if tokenizer.type not in ("BPE", "Unigram") or marks_places:
        raise InputError(
            f"{name} is a {tokenizer.type} tokenizer whose tokens also mark their place in a word, so they "
            "are not byte strings and have no byte prefixes. Use a byte-level BPE, SentencePiece or tiktoken one."
        )
    if size > MAX_ROWS:
        raise InputError(f"{name} has ids up to {size:,}, over the limit of {MAX_ROWS:,}.")

    specials = specials | {token["content"] for token in tokenizer.added.values() if token.get("special")}
    unknown = model.get("unk_token") or tokenizer.tokens.get(model.get("unk_id", -1))
    if unknown and not BYTE_TOKEN.fullmatch(unknown):
        specials.add(unknown)
    ordinary = {number for number, token in tokenizer.tokens.items() if token not in specials}
    return [tokenizer.bytes_of(number) if number in ordinary else None for number in range(size)]


def _stored_bytes(store: Store) -> TokenBytes:
    if TOKENIZER_JSON in store.names:
        specials = {*_named_specials(store.json(TOKENIZER_CONFIG)), *_named_specials(store.json(SPECIAL_TOKENS_MAP))}
        return backend_bytes(store.json(TOKENIZER_JSON), specials, store.name)
    with Consumer() as consumer:  # transformers converts the older files
        loaded = consumer.load(store)
        if not loaded.backend:
            class_name = loaded.description.class_name
            raise InputError(f"{store.name} is a {class_name}, whose tokens are not bytes. Name another.")
        return backend_bytes(loaded.backend, set(loaded.description.specials), store.name)


def encoding_bytes(encoding: "tiktoken.Encoding") -> TokenBytes:
    """The tokens of a tiktoken encoding. Its special tokens are None."""
    tokens = {encoding.encode_single_token(token): token for token in encoding.token_byte_values()}
    return [tokens.get(number) for number in range(encoding.n_vocab)]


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
