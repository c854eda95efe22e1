"""Encode much text with any tokenizer: split it once, and encode each distinct piece once.

A sweep that gives whole rows to `tokenizers` takes over twice as long.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, pairwise

import numpy as np

from hubtok.artifact.store import TOKENIZER_CONFIG, Store
from hubtok.engine.arrays import Array, Ragged
from hubtok.engine.counting import number_batches
from hubtok.engine.patterns import special_pattern
from hubtok.engine.splitters import splitter
from hubtok.tokenizer.consumer import Loaded
from hubtok.tokenizer.files import read_spec
from hubtok.tokenizer.pre_tokenizer import as_patterns
from hubtok.tokenizer.spec import TokenizerSpec, plain_ids
from hubtok.tokenizer.steps import Metaspace

_BATCH_BYTES = 1 << 18
_SPLITS_SPECIALS = "split_special_tokens"  # the one setting of transformers that changes ids and is not in the backend
_NO_IDS = Ragged.sized(np.zeros(0, np.int32), np.zeros(0, np.int64))


def _encode_each(strings: Ragged, encode: Callable[[list[str]], list[list[int]]]) -> Ragged:
    """The ids of each string. Only those of one batch are Python objects at a time."""
    encoded = [_NO_IDS]
    for ids in (encode(batch.texts()) for batch in strings.batches(_BATCH_BYTES)):
        sizes = np.fromiter(map(len, ids), np.int64, len(ids))
        encoded.append(Ragged.sized(np.fromiter(chain.from_iterable(ids), np.int32), sizes))
    return Ragged.joined(encoded)


class BackendEncoder:
    """Runs a tokenizer.json in `tokenizers`, and on the distinct pieces alone where that gives the same ids."""

    def __init__(self, spec: TokenizerSpec, splits_specials: bool) -> None:
        self._spec = spec
        self._tokenizer = spec.compile()
        self._tokenizer.encode_special_tokens = splits_specials
        self.vocab_size = max(spec.tokens) + 1
        self._splits, self._rest = as_patterns(spec.pre_tokenizer, exact_digits=True)
        # Such a step treats the start of a row apart, so it must meet the row as it was written.
        marks_start = [isinstance(step, Metaspace) and step.prepend_scheme == "first" for step in spec.pre_tokenizer]
        if any(marks_start[0 if spec.normalizer else 1 :]):
            self._splits = ()
        self._normalise = self._tokenizer.normalizer.normalize_str if spec.normalizer else None
        added = [token.content for token in spec.added_tokens]
        self._added = special_pattern((*added, *filter(None, map(self._normalise or str, added)))) or "(?!)"

    def _pre_tokenize(self, rows: Ragged) -> tuple[Ragged, Array, Array]:
        """Normalise and split the rows that hold no added token.

        Returns the pieces, the number of each such row's first piece, and whether each row was left whole.
        """
        added = re.compile(self._added.encode())
        is_whole = np.zeros(rows.size, bool)
        is_whole[rows.matching(added)] = True
        if self._normalise:
            rows = Ragged.of(self._normalise(row).encode() for row in rows.texts())
            is_whole[rows.matching(added)] = True
        plain = rows.take(np.flatnonzero(~is_whole))
        pieces = splitter(self._splits)(plain)
        return pieces, np.searchsorted(pieces.offsets, plain.offsets), is_whole

    def encode(self, batches: Iterable[Ragged]) -> Iterator[Ragged]:
        """The ids of each batch's rows, with no special tokens added."""
        whole_ids = partial(_encode_each, encode=partial(plain_ids, self._tokenizer))
        if not self._splits:
            yield from map(whole_ids, batches)
            return
        layouts = []

        def pieces_of(rows: Ragged) -> Ragged:
            pieces, firsts, is_whole = self._pre_tokenize(rows)
            order = np.argsort(np.argsort(is_whole, kind="stable"))
            layouts.append((firsts, whole_ids(rows.take(np.flatnonzero(is_whole))), order))
            return pieces

        distinct, numbers = number_batches(map(pieces_of, batches))
        model = TokenizerSpec(self._spec.model, pre_tokenizer=self._rest).compile()
        piece_ids = _encode_each(distinct, partial(plain_ids, model))
        for firsts, of_whole_rows, order in layouts:
            data, offsets = piece_ids.take(numbers.pop(0))
            yield Ragged.joined([Ragged(data, offsets[firsts]), of_whole_rows]).take(order)

    def round_trip(self, rows: list[str], ids: Ragged) -> list[str]:
        """What each row comes back as. `ids` are those that `encode` gave."""
        each = [ids.data[start:end].tolist() for start, end in pairwise(ids.offsets.tolist())]
        return list(self._tokenizer.decode_batch(each, skip_special_tokens=False))


class ConsumerEncoder:
    """Runs a tokenizer that is written in Python, in the process that loaded it."""

    def __init__(self, loaded: Loaded) -> None:
        self._loaded = loaded
        self.vocab_size = max(loaded.description.vocab.values()) + 1

    def encode(self, batches: Iterable[Ragged]) -> Iterator[Ragged]:
        return (_encode_each(rows, self._loaded.ids) for rows in batches)

    def round_trip(self, rows: list[str], ids: Ragged) -> list[str]:
        return list((dict(enumerate(rows)) | self._loaded.encode(rows).changed).values())


Encoder = BackendEncoder | ConsumerEncoder


def encoder_of_files(files: dict[str, bytes]) -> Encoder:
    store = Store.of("the combination", files)
    return BackendEncoder(read_spec(store), bool(store.json(TOKENIZER_CONFIG).get(_SPLITS_SPECIALS)))


def encoder_of_loaded(loaded: Loaded) -> Encoder:
    if loaded.backend is None:
        return ConsumerEncoder(loaded)
    return BackendEncoder(loaded.backend, bool(loaded.attributes([_SPLITS_SPECIALS]).get(_SPLITS_SPECIALS)))
