"""What the tokens of a tokenizer.json stand for, in bytes."""

import re
from collections.abc import Iterator
from typing import Any

_PRINTABLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
_OTHERS = [byte for byte in range(256) if byte not in _PRINTABLE]
# The byte-level alphabet: a printable byte stands for itself, and the others count up from U+0100.
BYTE_CHARS = [chr(byte if byte in _PRINTABLE else 256 + _OTHERS.index(byte)) for byte in range(256)]
_TO_CHARS = dict(enumerate(BYTE_CHARS))
_TO_BYTES = {ord(char): byte for byte, char in enumerate(BYTE_CHARS)}
_ALPHABET = frozenset(BYTE_CHARS)
BYTE_TOKEN = re.compile(r"<0x([0-9A-Fa-f]{2})>")


def byte_level(token: bytes) -> str:
    return token.decode("latin-1").translate(_TO_CHARS)


def from_byte_level(token: str) -> bytes:
    return token.translate(_TO_BYTES).encode("latin-1") if _ALPHABET.issuperset(token) else token.encode()


def steps(part: Any) -> Iterator[dict[str, Any]]:
    """The steps of a normalizer, pre-tokenizer or decoder, with sequences flattened."""
    if isinstance(part, dict) and part.get("type") == "Sequence":
        for inner in part.get("normalizers") or part.get("pretokenizers") or part.get("decoders") or []:
            yield from steps(inner)
    elif isinstance(part, dict):
        yield part


class Vocabulary:
    def __init__(self, backend: dict[str, Any]) -> None:
        self.model = model = backend["model"]
        self.steps = [step for key in ("normalizer", "pre_tokenizer", "decoder") for step in steps(backend.get(key))]
        types, vocab = {step.get("type") for step in self.steps}, model["vocab"]
        self.type = model.get("type") or (
            "Unigram" if isinstance(vocab, list) else "BPE" if "merges" in model else "WordPiece"
        )
        self.byte_level = "ByteLevel" in types
        self.byte_fallback = bool(model.get("byte_fallback")) or "ByteFallback" in types
        self._space = next((step.get("replacement", "▁") for step in self.steps if step.get("type") == "Metaspace"), "")
        self._space = self._space or "▁" * any(step.get("content") == "▁" for step in self.steps)
        self.added = {token["id"]: token for token in backend.get("added_tokens") or []}
        numbered = (
            enumerate(piece for piece, _ in vocab) if isinstance(vocab, list) else ((n, t) for t, n in vocab.items())
        )
        self.tokens: dict[int, str] = dict(numbered)
        self._own = set(self.tokens)
        self.tokens |= {number: token["content"] for number, token in self.added.items()}

    def bytes_of(self, number: int) -> bytes:
        token = self.tokens[number]
        if number not in self._own or self.added.get(number, {}).get("special"):
            return token.encode()
        if self.byte_level:
            return from_byte_level(token)
        if self.byte_fallback and (found := BYTE_TOKEN.fullmatch(token)):
            return bytes.fromhex(found[1])
        return (token.replace(self._space, " ") if self._space else token).encode()

    def raw_bytes(self) -> dict[str, int]:
        """The tokens that stand for a byte rather than a character."""
        if self.byte_level:
            return {token: _TO_BYTES[ord(token)] for token in self.tokens.values() if token in _ALPHABET}
        named = map(BYTE_TOKEN.fullmatch, self.tokens.values() if self.byte_fallback else [])
        return {found[0]: int(found[1], 16) for found in named if found}

    def merges(self) -> list[tuple[int, int, int]]:
        """Rows of (left, right, result) ids."""
        ids = self.model["vocab"]
        pairs = (pair.split(" ") if isinstance(pair, str) else pair for pair in self.model.get("merges", []))
        return [(ids[left], ids[right], ids.get(left + right, -1)) for left, right in pairs]
