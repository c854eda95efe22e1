"""The one description of a tokenizer, whoever made it, and how it is read from and written to tokenizer.json.

Training code imports this module, so it needs no library until a tokenizer is run.
"""

import hashlib
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

from hubtok.errors import UnreadableError
from hubtok.records import JsonObject
from hubtok.tokenizer import steps as pipeline
from hubtok.tokenizer.steps import ByteLevel, Component, Metaspace, NamedStep, Replace, Steps

if TYPE_CHECKING:
    from tokenizers import Tokenizer


PARTS = ("normalizer", "pre_tokenizer", "post_processor", "decoder")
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


def is_garbled(token: str) -> bool:
    """Whether a byte-level decoder takes the letters of an added token, such as café, for bytes."""
    return from_byte_level(token) != token.encode()


def respelling(tokens: Iterable[str]) -> list[JsonObject]:
    """The steps to put before a byte-level decoder, so that these added tokens decode as themselves."""
    patterns = {token: {"Regex": rf"\A{re.escape(token)}\z"} for token in tokens}
    return [{"type": "Replace", "pattern": patterns[one], "content": byte_level(one.encode())} for one in patterns]


@dataclass(frozen=True)
class _TokenModel(Component):
    """A model whose vocabulary maps each token to its id."""

    vocab: dict[str, int]
    unk_token: str | None = None

    @property
    def tokens(self) -> dict[int, str]:
        return {number: token for token, number in self.vocab.items()}


@dataclass(frozen=True)
class Bpe(_TokenModel):
    """Joins a piece's characters by the merges, in their order."""

    merges: list[tuple[str, str]] = field(default_factory=list)
    dropout: float | None = None
    continuing_subword_prefix: str | None = None
    end_of_word_suffix: str | None = None
    fuse_unk: bool = False
    byte_fallback: bool = False
    ignore_merges: bool = False  # a piece that is a token is taken whole

    @property
    def type(self) -> str:
        return "BPE"

    @classmethod
    def from_json(cls, data: JsonObject) -> Self:
        pairs = (pair.split(" ") if isinstance(pair, str) else pair for pair in data.get("merges", []))
        return super().from_json(data | {"merges": [(left, right) for left, right in pairs]})

    def to_json(self) -> JsonObject:
        """Merges are written as strings where they can be, since tokenizers 0.19 reads no others."""
        data = super().to_json()
        has_blanks = any(" " in left or " " in right for left, right in self.merges)
        data["merges"] = self.merges if has_blanks else [" ".join(pair) for pair in self.merges]
        always = ("type", "dropout", "unk_token", "byte_fallback")
        rarer = {key: value for key, value in data.items() if value and key not in (*always, "vocab", "merges")}
        return {key: data[key] for key in always} | rarer | {"vocab": self.vocab, "merges": data["merges"]}

    def merge_ids(self) -> list[tuple[int, int, int]]:
        """Rows of (left, right, result) ids. The result is -1 if the two tokens joined are no token."""
        ids = self.vocab
        return [(ids[left], ids[right], ids.get(left + right, -1)) for left, right in self.merges]


@dataclass(frozen=True)
class WordPiece(_TokenModel):
    """Takes the longest token that fits, from the left."""

    continuing_subword_prefix: str = "##"
    max_input_chars_per_word: int = 100


@dataclass(frozen=True)
class WordLevel(_TokenModel):
    """Looks each whole piece up."""


@dataclass(frozen=True, kw_only=True)
class Unigram(Component):
    """Takes the tokens whose scores have the highest sum."""

    unk_id: int | None = None
    byte_fallback: bool = False
    vocab: list[tuple[str, float]]  # each token and its score, by id

    @property
    def tokens(self) -> dict[int, str]:
        return {number: token for number, (token, _) in enumerate(self.vocab)}

    @property
    def unk_token(self) -> str | None:
        return None if self.unk_id is None else self.vocab[self.unk_id][0]


Model = Bpe | Unigram | WordPiece | WordLevel
_MODELS: dict[str, type[Model]] = {"BPE": Bpe, "Unigram": Unigram, "WordPiece": WordPiece, "WordLevel": WordLevel}


def _read_model(data: JsonObject) -> Model:
    """Older files leave the type out."""
    evident = "Unigram" if isinstance(data["vocab"], list) else "BPE" if "merges" in data else "WordPiece"
    return _MODELS[data.get("type") or evident].from_json(data)


@dataclass(frozen=True)
class AddedToken:
    """A token that is matched in text before any other step. The flags say how."""

    id: int
    content: str
    single_word: bool = False
    lstrip: bool = False
    rstrip: bool = False
    normalized: bool = False
    special: bool = True


@dataclass(frozen=True)
class TokenizerSpec:
    """A tokenizer: its steps in the order in which text meets them, its model, and its added tokens.

    >>> spec = TokenizerSpec(Bpe({"a": 0, "Ġ": 1, "Ġa": 2}, merges=[("Ġ", "a")]), pre_tokenizer=(ByteLevel(),))
    >>> spec.bytes_of(2), TokenizerSpec.from_json(spec.to_json()) == spec
    (b' a', True)
    """

    model: Model
    normalizer: Steps = ()
    pre_tokenizer: Steps = ()
    post_processor: Steps = ()
    decoder: Steps = ()
    added_tokens: tuple[AddedToken, ...] = ()
    settings: JsonObject = field(default_factory=lambda: {"version": "1.0", "truncation": None, "padding": None})

    @classmethod
    def from_json(cls, data: JsonObject, name: str = "the tokenizer") -> Self:
        """Read a parsed tokenizer.json. Raises `UnreadableError`, which names its owner, if it is none."""
        try:
            spec = cls(
                model=_read_model(data["model"]),
                added_tokens=tuple(AddedToken(**{"special": False} | one) for one in data.get("added_tokens") or []),
                settings={key: value for key, value in data.items() if key not in (*PARTS, "model", "added_tokens")},
                **{part: pipeline.read_steps(data.get(part)) for part in PARTS},
            )
            if all(isinstance(number, int) for number in spec.tokens):
                return spec
        except (LookupError, TypeError, ValueError, AttributeError):
            pass
        raise UnreadableError(f"The tokenizer.json of {name} does not describe a tokenizer. Get it again.")

    def to_json(self) -> JsonObject:
        return {
            **self.settings,
            "added_tokens": [asdict(token) for token in self.added_tokens],
            **{part: pipeline.write_steps(part, getattr(self, part)) for part in PARTS},
            "model": self.model.to_json(),
        }

    def compile(self) -> "Tokenizer":
        """The tokenizer as `tokenizers` alone runs it, with no truncation or padding."""
        from tokenizers import Tokenizer

        return Tokenizer.from_str(json.dumps(self.to_json() | {"truncation": None, "padding": None}))

    def with_tokens(
        self,
        tokens: Sequence[str],
        merges: Iterable[tuple[str, str]] = (),
        scores: Mapping[str, float] = {},
        added: Iterable[AddedToken] = (),
    ) -> Self:
        """The tokenizer with just these tokens, in this order. New ones come with `merges` or `scores`, or are `added`.

        The model lists each added token that an ordinary one follows, or `tokenizers` would give it another id.
        """
        ids = {token: number for number, token in enumerate(tokens)}
        matched = [replace(one, id=ids[one.content]) for one in (*self.added_tokens, *added) if one.content in ids]
        outside = {one.content for one in matched} - set(self._model_tokens.values())
        listed = tokens[: max(number for token, number in ids.items() if token not in outside) + 1]
        model = self.model
        if isinstance(model, Unigram):
            known = {**dict(model.vocab), **scores}
            lowest = min(known.values())
            unk_id = None if model.unk_token is None else ids[model.unk_token]
            model = replace(model, vocab=[(token, known.get(token, lowest)) for token in listed], unk_id=unk_id)
        else:
            model = replace(model, vocab={token: ids[token] for token in listed})
        if isinstance(model, Bpe):
            pairs = (*model.merges, *merges)
            model = replace(model, merges=[pair for pair in pairs if ids.keys() >= {*pair, "".join(pair)}])
        settings = self.settings
        if (padding := settings.get("padding")) and padding["pad_token"] in ids:
            settings = settings | {"padding": padding | {"pad_id": ids[padding["pad_token"]]}}
        post_processor = tuple(pipeline.with_ids(step, ids) for step in self.post_processor)
        by_id = tuple(sorted(matched, key=lambda one: one.id))
        return replace(self, model=model, added_tokens=by_id, post_processor=post_processor, settings=settings)

    @cached_property
    def added(self) -> dict[int, AddedToken]:
        return {token.id: token for token in self.added_tokens}

    @cached_property
    def _model_tokens(self) -> dict[int, str]:
        return self.model.tokens

    @cached_property
    def tokens(self) -> dict[int, str]:
        """Every token by its id, as the file spells it."""
        return self._model_tokens | {token.id: token.content for token in self.added_tokens}

    @property
    def _text_steps(self) -> Steps:
        return (*self.normalizer, *self.pre_tokenizer, *self.decoder)

    @cached_property
    def is_byte_level(self) -> bool:
        return any(isinstance(step, ByteLevel) for step in self._text_steps)

    @cached_property
    def has_byte_fallback(self) -> bool:
        """Whether it has tokens such as <0xE0> for the bytes of a character that it lacks."""
        in_model = isinstance(self.model, Bpe | Unigram) and self.model.byte_fallback
        return in_model or NamedStep("ByteFallback") in self._text_steps

    @property
    def word_marks(self) -> tuple[str, str]:
        """What stands before a token that continues a word, as in WordPiece, and after one that ends it, as in CLIP."""
        prefix = self.model.continuing_subword_prefix if isinstance(self.model, Bpe | WordPiece) else None
        suffix = self.model.end_of_word_suffix if isinstance(self.model, Bpe) else None
        return prefix or "", suffix or ""

    @property
    def normal_form(self) -> str:
        """NFC or NFKC if that is all that the normalizer does, "none" if there is none, and else "other"."""
        types = [step.type for step in self.normalizer] or ["none"]
        return types[0] if types in (["none"], ["NFC"], ["NFKC"]) else "other"

    @cached_property
    def space_mark(self) -> str:
        """The character that stands for a space in tokens. Empty if there is none."""
        marks = [step.replacement for step in self._text_steps if isinstance(step, Metaspace)]
        marks += [step.content for step in self._text_steps if isinstance(step, Replace) and step.content == "▁"]
        return marks[0] if marks else ""

    def bytes_of(self, number: int) -> bytes:
        """The bytes of text that the token of this id stands for."""
        token = self.tokens[number]
        if number not in self._model_tokens or (number in self.added and self.added[number].special):
            return token.encode()
        if self.is_byte_level:
            return from_byte_level(token)
        named_byte = BYTE_TOKEN.fullmatch(token) if self.has_byte_fallback else None
        if named_byte:
            return bytes.fromhex(named_byte[1])
        return (token.replace(self.space_mark, " ") if self.space_mark else token).encode()

    def raw_bytes(self) -> dict[str, int]:
        """The tokens that stand for a byte rather than a character, each with that byte."""
        if self.is_byte_level:
            return {token: _BYTE_OF_CHAR[ord(token)] for token in self.tokens.values() if token in _ALPHABET}
        matches = map(BYTE_TOKEN.fullmatch, self.tokens.values() if self.has_byte_fallback else ())
        return {match[0]: int(match[1], 16) for match in matches if match}


# The key of a model's config that names the tokens it was grown to. Its shape cannot tell, as padding may hold them.
# The code on a card sets it too, with a size and no hash.
GROWN = "hubtok_vocabulary"


def tokens_hash(tokens: dict[int, str], size: int) -> str:
    return hashlib.sha256(json.dumps([tokens.get(number) for number in range(size)]).encode()).hexdigest()


def is_grown_to(grown: JsonObject, tokens: dict[int, str]) -> bool:
    """Whether a model's record of its growth names these tokens, or the first of them."""
    size: int = grown["size"]
    return bool(grown["sha256"] == tokens_hash(tokens, size)) if "sha256" in grown else size == max(tokens) + 1


def plain_ids(tokenizer: "Tokenizer", texts: list[str], add_special_tokens: bool = False) -> list[list[int]]:
    """The ids of each text, by default with no special tokens round it."""
    return [encoding.ids for encoding in tokenizer.encode_batch_fast(texts, add_special_tokens=add_special_tokens)]
