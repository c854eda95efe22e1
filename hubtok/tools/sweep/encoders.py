"""Encode much text fast with any tokenizer: pre-tokenize it once, and encode each distinct piece once."""

from collections.abc import Callable, Iterator
from itertools import chain, pairwise
from typing import Any, NamedTuple, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from tokenizers import Tokenizer

from hubtok.artifact.store import TOKENIZER_CONFIG, Store
from hubtok.engine.arrays import Array, Ragged
from hubtok.engine.counting import number_pieces
from hubtok.engine.splitters import splitter
from hubtok.tokenizer.consumer import Loaded
from hubtok.tokenizer.files import read_spec
from hubtok.tokenizer.pre_tokenizer import as_patterns
from hubtok.tokenizer.spec import TokenizerSpec
from hubtok.tokenizer.steps import Metaspace, Steps

_BATCH_BYTES = 1 << 20
_BEGINNING = 8  # characters of an added token that are searched for; numbered tokens share theirs

_SPLITS_SPECIALS = "split_special_tokens"  # the one setting of transformers that changes ids and is not in the backend


class PreTokenization(NamedTuple):
    """What a tokenizer does before its model sees the pieces. Tokenizers with the same one share a `PreTokenized`."""

    normalizer: Steps
    splits: tuple[str, ...]  # the patterns that split the normalised text, in turn
    added: frozenset[str]  # the beginnings of the added tokens, as they are written and once normalised


class PreTokenized(NamedTuple):
    """Rows as numbers of distinct pieces. A row that may hold an added token is not split."""

    pieces: Ragged  # distinct
    rows: Ragged  # for each row that was split, the numbers of its pieces
    is_whole: Array  # for each of all the rows, whether it was left whole


def batches(text: Ragged) -> Iterator[Ragged]:
    """The strings in order, in batches of a bounded size."""
    for first, last in text.parts(len(text.data) // _BATCH_BYTES + 1):
        if first < last:
            yield text.between(first, last)


def decoded(text: Ragged) -> list[str]:
    """The strings of some UTF-8 text."""
    return list(_to_arrow(text).to_pylist())


def _to_arrow(text: Ragged) -> Any:
    offsets = np.ascontiguousarray(text.offsets, np.int64)
    return pa.LargeStringArray.from_buffers(text.size, pa.py_buffer(offsets), pa.py_buffer(text.data))


def divide(spec: TokenizerSpec, tokenizer: Tokenizer) -> tuple[PreTokenization, Tokenizer] | None:
    """Part a tokenizer into its splitting, and a tokenizer of the pieces. None if its ids could then come out other."""
    splits, rest = as_patterns(spec.pre_tokenizer, exact_digits=True)
    # Such a step treats the start of a row apart, so it must meet the row as it was written.
    marks_the_start = [isinstance(step, Metaspace) and step.prepend_scheme == "first" for step in spec.pre_tokenizer]
    if not splits or any(marks_the_start[0 if spec.normalizer else 1 :]):
        return None
    added = [token.content for token in spec.added_tokens]
    if tokenizer.normalizer:
        added += [tokenizer.normalizer.normalize_str(token) for token in added]
    pre_tokenization = PreTokenization(spec.normalizer, splits, frozenset(text[:_BEGINNING] for text in added))
    return pre_tokenization, TokenizerSpec(spec.model, pre_tokenizer=rest).compile()


def _holds_any(rows: Ragged, strings: frozenset[str]) -> Array:
    """Whether each row holds one of the strings."""
    if not strings:
        return np.zeros(rows.size, bool)
    escaped = ("".join(rf"\x{{{ord(char):x}}}" for char in string) for string in sorted(strings))
    found: Array = pc.match_substring_regex(_to_arrow(rows), "|".join(escaped)).to_numpy(zero_copy_only=False)
    return found


def pre_tokenize(rows: Ragged, pre_tokenization: PreTokenization, tokenizer: Tokenizer) -> PreTokenized:
    """Normalise and split the rows, and number the distinct pieces. `tokenizer` is any that has this splitting."""
    split = splitter(pre_tokenization.splits)
    pieces = [Ragged.of([])]
    piece_counts = [np.zeros(0, np.int64)]
    is_whole = [np.zeros(0, bool)]
    for batch in batches(rows):
        has_added = _holds_any(batch, pre_tokenization.added)
        if tokenizer.normalizer:
            batch = Ragged.of(tokenizer.normalizer.normalize_str(row).encode() for row in decoded(batch))
            has_added = has_added | _holds_any(batch, pre_tokenization.added)
        is_whole.append(has_added)
        plain = batch.take(np.flatnonzero(~has_added)) if has_added.any() else batch
        if not len(plain.data):
            piece_counts.append(np.zeros(plain.size, np.int64))
            continue
        batch_pieces = split(plain)
        piece_counts.append(np.diff(np.searchsorted(batch_pieces.offsets, plain.offsets)))
        pieces.append(batch_pieces._replace(offsets=batch_pieces.offsets.copy()))  # less the spare room

    distinct, numbers = number_pieces(Ragged.joined(pieces))
    return PreTokenized(distinct, Ragged.sized(numbers, np.concatenate(piece_counts)), np.concatenate(is_whole))


class SweepText:
    """Rows to encode. It keeps its latest split, which the next tokenizer can often use too."""

    def __init__(self, rows: Ragged) -> None:
        self.rows = rows
        self._segmentations: dict[PreTokenization, PreTokenized] = {}

    def pre_tokenize(self, pre_tokenization: PreTokenization, tokenizer: Tokenizer) -> PreTokenized:
        """The rows as `tokenizer` splits them."""
        if pre_tokenization not in self._segmentations:
            self._segmentations.clear()
            self._segmentations[pre_tokenization] = pre_tokenize(self.rows, pre_tokenization, tokenizer)
        return self._segmentations[pre_tokenization]


class Encoder(Protocol):
    """A tokenizer that can be scored."""

    vocab_size: int  # above every id

    def encode(self, text: SweepText) -> Ragged:
        """The ids of each row, with no special tokens added."""

    def round_trip(self, text: SweepText, ids: Ragged) -> list[str]:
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

    def __init__(self, spec: TokenizerSpec, splits_specials: bool) -> None:
        self._tokenizer = spec.compile()
        self._tokenizer.encode_special_tokens = splits_specials
        self._divided = divide(spec, self._tokenizer)
        self.vocab_size: int = max(self._tokenizer.get_vocab().values()) + 1

    def encode(self, text: SweepText) -> Ragged:
        if self._divided is None:
            return _encode_with(self._tokenizer, text.rows)
        pre_tokenization, piece_tokenizer = self._divided
        pieces, split_rows, is_whole = text.pre_tokenize(pre_tokenization, self._tokenizer)
        ids = _spell_out(split_rows, _encode_with(piece_tokenizer, pieces))
        if not is_whole.any():
            return ids
        whole_ids = _encode_with(self._tokenizer, text.rows.take(np.flatnonzero(is_whole)))
        row_numbers = np.concatenate([np.flatnonzero(~is_whole), np.flatnonzero(is_whole)])
        return Ragged.joined([ids, whole_ids]).take(np.argsort(row_numbers))

    def round_trip(self, text: SweepText, ids: Ragged) -> list[str]:
        rows = [ids.data[start:end].tolist() for start, end in pairwise(ids.offsets.tolist())]
        return list(self._tokenizer.decode_batch(rows, skip_special_tokens=False))


class ConsumerEncoder:
    """Runs a tokenizer that is written in Python, in the process that loaded it."""

    def __init__(self, loaded: Loaded) -> None:
        self._loaded = loaded
        self.vocab_size = max(loaded.description.vocab.values()) + 1

    def encode(self, text: SweepText) -> Ragged:
        return _encode_each(text.rows, lambda batch: self._loaded.encode(batch).ids)

    def round_trip(self, text: SweepText, ids: Ragged) -> list[str]:
        rows = decoded(text.rows)
        changed = self._loaded.encode(rows).changed
        return [changed.get(number, row) for number, row in enumerate(rows)]


def encoder_of_files(files: dict[str, bytes]) -> Encoder:
    """The encoder of the files that a build writes."""
    store = Store.of("the combination", files)
    return BackendEncoder(read_spec(store), bool(store.json(TOKENIZER_CONFIG).get(_SPLITS_SPECIALS)))


def encoder_of_loaded(loaded: Loaded) -> Encoder:
    """The encoder of any tokenizer, as transformers has loaded it."""
    backend = loaded.backend
    if backend is None:
        return ConsumerEncoder(loaded)
    return BackendEncoder(backend, bool(loaded.attributes([_SPLITS_SPECIALS]).get(_SPLITS_SPECIALS)))
