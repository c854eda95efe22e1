"""Get a tokenizer's ids for much text, as flat arrays."""

import json
from collections.abc import Callable
from itertools import chain, pairwise
from typing import Protocol

import numpy as np
from tokenizers import Tokenizer

from hubtok.analysis.sweep.cutting import CutText, Cutting, batches, cut, decoded, divide
from hubtok.artifact.consumer import Loaded
from hubtok.artifact.store import TOKENIZER_CONFIG, TOKENIZER_JSON
from hubtok.native import Ragged

_SPLITS_SPECIALS = "split_special_tokens"  # the one setting of transformers that changes ids and is not in the backend


class Text:
    """Rows to encode. It keeps its latest cut, which the next tokenizer can often use too."""

    def __init__(self, rows: Ragged) -> None:
        self.rows = rows
        self._cuts: dict[Cutting, CutText] = {}

    def cut(self, cutting: Cutting, tokenizer: Tokenizer) -> CutText:
        """The rows as `tokenizer` cuts them."""
        if cutting not in self._cuts:
            self._cuts.clear()
            self._cuts[cutting] = cut(self.rows, cutting, tokenizer)
        return self._cuts[cutting]


class Encoder(Protocol):
    """A tokenizer that can be scored."""

    vocab_size: int  # above every id

    def encode(self, text: Text) -> Ragged:
        """The ids of each row, with no special tokens added."""

    def round_trip(self, text: Text, ids: Ragged) -> list[str]:
        """What each row comes back as. `ids` are those that `encode` gave."""


def _encode_each(strings: Ragged, encode: Callable[[list[str]], list[list[int]]]) -> Ragged:
    """The ids of each string. Only those of one batch are Python objects at a time."""
    encoded = [Ragged.sized(np.zeros(0, np.int32), np.zeros(0, np.int64))]
    for batch in batches(strings):
        ids = encode(decoded(batch))
        sizes = np.fromiter(map(len, ids), np.int64, len(ids))
        encoded.append(Ragged.sized(np.fromiter(chain.from_iterable(ids), np.int32), sizes))
    return Ragged.joined(encoded)


def _encode_with(tokenizer: Tokenizer, strings: Ragged) -> Ragged:
    def encode(batch: list[str]) -> list[list[int]]:
        return [encoding.ids for encoding in tokenizer.encode_batch_fast(batch, add_special_tokens=False)]

    return _encode_each(strings, encode)


def _spell_out(rows: Ragged, piece_ids: Ragged) -> Ragged:
    """Put each piece's ids in place of its number: [[1, 0]] with the pieces [[5], [6, 7]] -> [[6, 7, 5]]."""
    spelled = [Ragged.sized(np.zeros(0, np.int32), np.zeros(0, np.int64))]
    for batch in batches(rows):
        ids = piece_ids.take(batch.data)
        spelled.append(Ragged(ids.data, ids.offsets[batch.offsets]))
    return Ragged.joined(spelled)


class BackendEncoder:
    """Runs a tokenizer.json in `tokenizers`, and on the distinct pieces alone where that gives the same ids."""

    def __init__(self, backend: str, splits_specials: bool) -> None:
        self._tokenizer = Tokenizer.from_str(backend)
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        self._tokenizer.encode_special_tokens = splits_specials
        self._divided = divide(self._tokenizer)
        self.vocab_size: int = max(self._tokenizer.get_vocab().values()) + 1

    def encode(self, text: Text) -> Ragged:
        if self._divided is None:
            return _encode_with(self._tokenizer, text.rows)
        cutting, piece_tokenizer = self._divided
        pieces, cut_rows, is_whole = text.cut(cutting, self._tokenizer)
        ids = _spell_out(cut_rows, _encode_with(piece_tokenizer, pieces))
        if not is_whole.any():
            return ids
        whole_ids = _encode_with(self._tokenizer, text.rows.take(np.flatnonzero(is_whole)))
        row_numbers = np.concatenate([np.flatnonzero(~is_whole), np.flatnonzero(is_whole)])
        return Ragged.joined([ids, whole_ids]).take(np.argsort(row_numbers))

    def round_trip(self, text: Text, ids: Ragged) -> list[str]:
        rows = [ids.data[start:end].tolist() for start, end in pairwise(ids.offsets.tolist())]
        return list(self._tokenizer.decode_batch(rows, skip_special_tokens=False))


class ConsumerEncoder:
    """Runs a tokenizer that is written in Python, in the process that loaded it."""

    def __init__(self, loaded: Loaded) -> None:
        self._loaded = loaded
        self.vocab_size = max(loaded.description.vocab.values()) + 1

    def encode(self, text: Text) -> Ragged:
        return _encode_each(text.rows, lambda batch: self._loaded.encode(batch).ids)

    def round_trip(self, text: Text, ids: Ragged) -> list[str]:
        rows = decoded(text.rows)
        changed = self._loaded.encode(rows).changed
        return [changed.get(number, row) for number, row in enumerate(rows)]


def encoder_of_files(files: dict[str, bytes]) -> Encoder:
    """The encoder of the files that a build writes."""
    config = json.loads(files.get(TOKENIZER_CONFIG, b"{}"))
    return BackendEncoder(files[TOKENIZER_JSON].decode(), bool(config.get(_SPLITS_SPECIALS)))


def encoder_of_loaded(loaded: Loaded) -> Encoder:
    """The encoder of any tokenizer, as transformers has loaded it."""
    backend = loaded.description.backend
    if backend is None:
        return ConsumerEncoder(loaded)
    return BackendEncoder(backend, bool(loaded.attributes([_SPLITS_SPECIALS]).get(_SPLITS_SPECIALS)))
