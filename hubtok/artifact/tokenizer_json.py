"""Read a tokenizer.json: its steps, and what its tokens stand for in bytes."""

import re
from collections.abc import Iterator

from hubtok.records import JsonObject

BYTE_TOKEN = re.compile(r"<0x([0-9A-Fa-f]{2})>")  # how a model with byte fallback names a byte


def _byte_level_alphabet() -> dict[int, str]:
    """The character that stands for each byte. A printable byte is itself, and the others count up from U+0100."""
    printable = {*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)}
    others = [byte for byte in range(0x100) if byte not in printable]
    return {byte: chr(byte) for byte in printable} | {byte: chr(0x100 + n) for n, byte in enumerate(others)}


_CHAR_OF_BYTE = _byte_level_alphabet()
_BYTE_OF_CHAR = {ord(char): byte for byte, char in _CHAR_OF_BYTE.items()}
_ALPHABET = frozenset(_CHAR_OF_BYTE.values())


def byte_level(token: bytes) -> str:
    """Spell bytes in the byte-level alphabet.

    >>> byte_level(b" a")
    'Ġa'
    """
    return token.decode("latin-1").translate(_CHAR_OF_BYTE)


def from_byte_level(token: str) -> bytes:
    """The bytes of a token in the byte-level alphabet. A token with any other character is plain text."""
    if not _ALPHABET.issuperset(token):
        return token.encode()
    return token.translate(_BYTE_OF_CHAR).encode("latin-1")


def steps(part: object) -> Iterator[JsonObject]:
    """The steps of a normalizer, pre-tokenizer, post-processor or decoder, with sequences flattened."""
    if not isinstance(part, dict):
        return
    if part.get("type") != "Sequence":
        yield part
        return
    for key in ("normalizers", "pretokenizers", "processors", "decoders"):
        for inner in part.get(key) or []:
            yield from steps(inner)


def split_step(pattern: str, behavior: str = "Isolated") -> JsonObject:
    """The step of a pre-tokenizer that cuts text at a pattern's matches."""
    return {"type": "Split", "pattern": {"Regex": pattern}, "behavior": behavior, "invert": False}


def _model_type(model: JsonObject) -> str:
    """Older files leave the type out."""
    if model.get("type"):
        return str(model["type"])
    if isinstance(model["vocab"], list):
        return "Unigram"
    return "BPE" if "merges" in model else "WordPiece"


def _space_mark(all_steps: list[JsonObject]) -> str:
    """The character that stands for a space in tokens. Empty if there is none."""
    for step in all_steps:
        if step.get("type") == "Metaspace":
            return str(step.get("replacement", "▁"))
    return "▁" if any(step.get("content") == "▁" for step in all_steps) else ""


class TokenizerJson:
    """A parsed tokenizer.json, whoever made it."""

    def __init__(self, backend: JsonObject) -> None:
        all_steps = [step for key in ("normalizer", "pre_tokenizer", "decoder") for step in steps(backend.get(key))]
        step_types = {step.get("type") for step in all_steps}
        self.model: JsonObject = backend["model"]
        self.type = _model_type(self.model)
        self.byte_level = "ByteLevel" in step_types
        self.byte_fallback = bool(self.model.get("byte_fallback")) or "ByteFallback" in step_types
        self._space_mark = _space_mark(all_steps)

        vocab = self.model["vocab"]
        if isinstance(vocab, list):
            self._model_tokens = {number: piece for number, (piece, _) in enumerate(vocab)}
        else:
            self._model_tokens = {number: token for token, number in vocab.items()}
        self.added: dict[int, JsonObject] = {token["id"]: token for token in backend.get("added_tokens") or []}
        self.tokens: dict[int, str] = self._model_tokens | {n: token["content"] for n, token in self.added.items()}

    def bytes_of(self, number: int) -> bytes:
        """The bytes of text that the token of this id stands for."""
        token = self.tokens[number]
        if number not in self._model_tokens or self.added.get(number, {}).get("special"):
            return token.encode()
        if self.byte_level:
            return from_byte_level(token)
        named_byte = BYTE_TOKEN.fullmatch(token) if self.byte_fallback else None
        if named_byte:
            return bytes.fromhex(named_byte[1])
        if self._space_mark:
            token = token.replace(self._space_mark, " ")
        return token.encode()

    def raw_bytes(self) -> dict[str, int]:
        """The tokens that stand for a byte rather than a character, each with that byte."""
        if self.byte_level:
            return {token: _BYTE_OF_CHAR[ord(token)] for token in self.tokens.values() if token in _ALPHABET}
        if not self.byte_fallback:
            return {}
        matches = map(BYTE_TOKEN.fullmatch, self.tokens.values())
        return {match[0]: int(match[1], 16) for match in matches if match}

    def merges(self) -> list[tuple[int, int, int]]:
        """Rows of (left, right, result) ids. The result is -1 if the two tokens joined are no token."""
        ids = self.model["vocab"]
        pairs = (pair.split(" ") if isinstance(pair, str) else pair for pair in self.model.get("merges", []))
        return [(ids[left], ids[right], ids.get(left + right, -1)) for left, right in pairs]
