"""Write a CTC tokenizer's word delimiter so that every version of transformers heeds it."""

from hubtok.artifact.manifest import json_bytes
from hubtok.artifact.store import TOKENIZER_CONFIG, Store

TOKEN_FLAGS = {"lstrip": False, "normalized": False, "rstrip": False, "single_word": False}


def delimiter_setting(delimiter: str) -> object:
    """The delimiter in a form that every version heeds. transformers 5.27 ignores a plain string, and uses `|`."""
    if delimiter == "|":
        return delimiter
    return {"__type": "AddedToken", "content": delimiter, **TOKEN_FLAGS, "special": False}


def as_meant(store: Store) -> Store:
    """Someone else's tokenizer, with its delimiter written so that it is heeded."""
    config = store.json(TOKENIZER_CONFIG)
    delimiter = config.get("word_delimiter_token")
    if not isinstance(delimiter, str) or delimiter == "|":
        return store
    mended = json_bytes(config | {"word_delimiter_token": delimiter_setting(delimiter)})
    return store.edited({TOKENIZER_CONFIG: mended})
