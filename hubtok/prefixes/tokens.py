"""The bytes of each token of a tokenizer that is loaded already."""

from typing import TYPE_CHECKING

from hubtok.artifact.tokenizer_json import BYTE_TOKEN, TokenizerJson
from hubtok.errors import InputError
from hubtok.prefixes.table import TokenBytes
from hubtok.records import JsonObject

if TYPE_CHECKING:
    import tiktoken

GPT2 = "openai-community/gpt2"
MAX_ROWS = 10_000_000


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


def encoding_bytes(encoding: "tiktoken.Encoding") -> TokenBytes:
    """The tokens of a tiktoken encoding. Its special tokens are None."""
    tokens = {encoding.encode_single_token(token): token for token in encoding.token_byte_values()}
    return [tokens.get(number) for number in range(encoding.n_vocab)]
