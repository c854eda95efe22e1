"""What a model must know of a tokenizer that was built on a base: where each of its ids comes from."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from hubtok.artifact.light import BASE_IDS, Files, read_json, read_manifest
from hubtok.errors import InputError, UnreadableError, listing
from hubtok.records import JsonObject
from hubtok.tokenizer.spec import Bpe, TokenizerSpec


class RecordedBase(NamedTuple):
    """The tokenizer that was extended, as hubtok.json records it."""

    name: str
    size: int  # its number of ids
    model_rows: int | None  # the vocab_size of its config.json, if it had one

    @classmethod
    def of(cls, record: JsonObject) -> "RecordedBase":
        return cls(record["name"], int(record["size"]), record["model_rows"])


@dataclass(frozen=True)
class StoredExtension:
    name: str
    tokens: dict[int, str]
    base: RecordedBase | None  # None for a CTC vocabulary that extends its own earlier releases
    base_ids: list[int | list[int]]  # by id: the same token's in the base, or those of a new subword's parts
    blank: int | None = None  # the id of the blank, if this is a CTC vocabulary
    language: str | None = None  # if it is one of several in a nested vocab.json

    @cached_property
    def size(self) -> int:
        return max(self.tokens) + 1

    @cached_property
    def new_ids(self) -> dict[int, int]:
        """Its id for each id of the base that it keeps."""
        return {old: new for new, old in enumerate(self.base_ids) if isinstance(old, int)}

    @property
    def is_trimmed(self) -> bool:
        return bool(self.base_ids) and self.base is not None and len(self.new_ids) < self.base.size

    @property
    def moves_ids(self) -> bool:
        """Whether its first ids are other than the base's."""
        return self.is_trimmed or any(old != new for old, new in self.new_ids.items())


def _by_id(vocab: JsonObject) -> dict[int, str]:
    return {number: token for token, number in vocab.items()}


def read_tokens(files: Files, language: str | None) -> dict[int, str]:
    """The tokens of any saved tokenizer, by id. Empty if there is none. `language` chooses among several."""
    backend = read_json(files, "tokenizer.json")
    vocab = {} if backend else read_json(files, "vocab.json")
    if any(isinstance(value, dict) for value in vocab.values()):
        vocab = vocab.get(language or "", {})
    try:
        return TokenizerSpec.from_json(backend).tokens if backend else _by_id(vocab)
    except (KeyError, TypeError, ValueError, AttributeError):
        return {}


def base_segmentations(tokenizer: TokenizerSpec, base_size: int) -> dict[int, list[int]]:
    """The base's ids for each new token, found by undoing the merges that make it.

    >>> vocab = {"a": 0, "b": 1, "ab": 2, "aba": 3, "abab": 4, "abaab": 5}
    >>> merges = [("a", "b"), ("ab", "a"), ("ab", "ab"), ("aba", "ab")]
    >>> base_segmentations(TokenizerSpec(Bpe(vocab, merges=merges)), base_size=3)
    {3: [2, 0], 4: [2, 2], 5: [2, 0, 2]}
    """
    model = tokenizer.model
    if not isinstance(model, Bpe):
        raise TypeError("only a BPE tokenizer has merges to undo")
    halves: dict[int, tuple[int, int]] = {}
    for left, right, result in model.merge_ids():
        halves.setdefault(result, (left, right))
    vocab = model.vocab

    def parts(number: int) -> list[int]:
        if number < base_size:
            return [number]
        if number in halves:
            left, right = halves[number]
            return parts(left) + parts(right)
        if tokenizer.has_byte_fallback and number not in tokenizer.added:  # a character that the base spells in bytes
            names = [f"<0x{byte:02X}>" for byte in tokenizer.tokens[number].encode()]
            return [vocab[name] for name in names if vocab.get(name, base_size) < base_size]
        return []

    return {number: parts(number) for number in sorted(tokenizer.tokens) if number >= base_size}


def _language_extension(
    name: str, vocabularies: JsonObject, record: JsonObject | None, pad: str, language: str | None
) -> StoredExtension:
    """One language of a nested vocab.json. `record` is the base's, in hubtok.json."""
    if language not in vocabularies:
        raise InputError(
            f"{name} has a vocabulary for each language. Give `language` as the model's, one of: "
            f"{listing(vocabularies)}."
        )
    assert language is not None
    base = None
    if record and "languages" in record:
        if language not in record["languages"]:
            raise InputError(
                f"{record['name']} has no vocabulary for {language}, so there is no head to grow. "
                f"Start a new one, as the card of {name} shows."
            )
        size = int(record["languages"][language])
        base = RecordedBase(f"{language} of {record['name']}", size, size)
    elif record:
        base = RecordedBase.of(record)
    vocab = vocabularies[language]
    return StoredExtension(name, _by_id(vocab), base, [], vocab[pad], language)


def read_extension(files: Files, language: str | None = None) -> StoredExtension:
    """Read a tokenizer that hubtok built on a base. Any other is refused. `language` chooses among several."""
    manifest = read_manifest(files)
    if not manifest or "base" not in manifest["inputs"].keys() | manifest["measurements"].keys():
        raise InputError(
            f"{files.name} was not built on a base, so no pretrained model shares its ids. "
            "Build it with `options.base` set to the model."
        )
    record = manifest["measurements"].get("base")
    backend, config = read_json(files, "tokenizer.json"), read_json(files, "tokenizer_config.json")
    vocab = {} if backend else read_json(files, "vocab.json")
    try:
        if any(isinstance(value, dict) for value in vocab.values()):
            return _language_extension(files.name, vocab, record, config["pad_token"], language)
        if backend:
            base = RecordedBase.of(record)
            tokenizer = TokenizerSpec.from_json(backend, files.name)
            stored = files.get(BASE_IDS)  # a BPE extension's merges say the same, and some folders have only those
            size = base.size
            ids = json.loads(stored) if stored else [*range(size), *base_segmentations(tokenizer, size).values()]
            extension = StoredExtension(files.name, tokenizer.tokens, base, ids)
        else:
            known = RecordedBase.of(record) if record else None
            extension = StoredExtension(files.name, _by_id(vocab), known, [], blank=vocab[config["pad_token"]])
        is_whole = extension.size == manifest["measurements"]["vocab_size"]
        is_whole &= not backend or len(extension.base_ids) == extension.size
    except InputError:  # which is a ValueError
        raise
    except (KeyError, TypeError, ValueError):
        is_whole = False
    if not is_whole:
        raise UnreadableError(f"The tokenizer in {files.name} does not match its hubtok.json. Build the recipe again.")
    return extension
