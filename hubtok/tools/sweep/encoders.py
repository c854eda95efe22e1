"""Encode much text with any tokenizer: split it once, and encode each distinct piece once.

A sweep that gives whole rows to `tokenizers` takes over twice as long.
"""

import re
from collections.abc import Callable
from functools import partial
from itertools import chain, pairwise

import numpy as np

from hubtok.artifact.store import TOKENIZER_CONFIG, Store
from hubtok.engine.arrays import Array, Ragged
from hubtok.engine.counting import number_pieces
from hubtok.engine.patterns import special_pattern
from hubtok.engine.splitters import splitter
from hubtok.tokenizer.consumer import Loaded
from hubtok.tokenizer.files import read_spec
from hubtok.tokenizer.pre_tokenizer import as_patterns
from hubtok.tokenizer.spec import TokenizerSpec, plain_ids
from hubtok.tokenizer.steps import Metaspace

_BATCH_BYTES = 1 << 20
_SPLITS_SPECIALS = "split_special_tokens"  # the one setting of transformers that changes ids and is not in the backend
_NO_IDS = Ragged.sized(np.zeros(0, np.int32), np.zeros(0, np.int64))

# The distinct pieces; for each row that was split, the numbers of its pieces; and whether each row was left whole.
PreTokenized = tuple[Ragged, Ragged, Array]


def _encode_each(strings: Ragged, encode: Callable[[list[str]], list[list[int]]]) -> Ragged:
    """The ids of each string. Only those of one batch are Python objects at a time."""
    encoded = [_NO_IDS]
    for ids in (encode(batch.texts()) for batch in strings.batches(_BATCH_BYTES)):
        sizes = np.fromiter(map(len, ids), np.int64, len(ids))
        encoded.append(Ragged.sized(np.fromiter(chain.from_iterable(ids), np.int32), sizes))
    return Ragged.joined(encoded)


class SweepText:
    """Rows to encode, and their latest split, which the next tokenizer can often use too."""

    def __init__(self, rows: Ragged) -> None:
        self.rows = rows
        self.split: dict[object, PreTokenized] = {}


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

    def _pre_tokenize(self, rows: Ragged) -> PreTokenized:
        """Normalise and split the rows that hold no added token, and number the distinct pieces."""
        added = re.compile(self._added.encode())
        pieces, counts, is_whole = [Ragged.of([])], [np.zeros(0, np.int64)], [np.zeros(0, bool)]
        for batch in rows.batches(_BATCH_BYTES):
            is_whole.append(np.zeros(batch.size, bool))
            is_whole[-1][batch.matching(added)] = True
            if self._normalise:
                batch = Ragged.of(self._normalise(row).encode() for row in batch.texts())
                is_whole[-1][batch.matching(added)] = True
            plain = batch.take(np.flatnonzero(~is_whole[-1]))
            cuts = splitter(self._splits)(plain).offsets
            counts.append(np.diff(np.searchsorted(cuts, plain.offsets)))
            pieces.append(Ragged(plain.data, cuts.copy()))  # less the spare room
        distinct, numbers = number_pieces(Ragged.joined(pieces))
        return distinct, Ragged.sized(numbers, np.concatenate(counts)), np.concatenate(is_whole)

    def encode(self, text: SweepText) -> Ragged:
        """The ids of each row, with no special tokens added."""
        if not self._splits:
            return _encode_each(text.rows, partial(plain_ids, self._tokenizer))
        key = (self._spec.normalizer, self._splits, self._added)
        if key not in text.split:
            text.split.clear()
            text.split[key] = self._pre_tokenize(text.rows)
        pieces, rows, is_whole = text.split[key]
        piece_ids = _encode_each(
            pieces, partial(plain_ids, TokenizerSpec(self._spec.model, pre_tokenizer=self._rest).compile())
        )
        spelled = ((piece_ids.take(batch.data), batch.offsets) for batch in rows.batches(_BATCH_BYTES))
        ids = Ragged.joined([_NO_IDS, *(Ragged(own.data, own.offsets[offsets]) for own, offsets in spelled)])
        if not is_whole.any():
            return ids
        whole_ids = _encode_each(text.rows.take(np.flatnonzero(is_whole)), partial(plain_ids, self._tokenizer))
        return Ragged.joined([ids, whole_ids]).take(np.argsort(np.argsort(is_whole, kind="stable")))

    def round_trip(self, text: SweepText, ids: Ragged) -> list[str]:
        """What each row comes back as. `ids` are those that `encode` gave."""
        rows = [ids.data[start:end].tolist() for start, end in pairwise(ids.offsets.tolist())]
        return list(self._tokenizer.decode_batch(rows, skip_special_tokens=False))


class ConsumerEncoder:
    """Runs a tokenizer that is written in Python, in the process that loaded it."""

    def __init__(self, loaded: Loaded) -> None:
        self._loaded = loaded
        self.vocab_size = max(loaded.description.vocab.values()) + 1

    def encode(self, text: SweepText) -> Ragged:
        return _encode_each(text.rows, self._loaded.ids)

    def round_trip(self, text: SweepText, ids: Ragged) -> list[str]:
        rows = text.rows.texts()
        return list((dict(enumerate(rows)) | self._loaded.encode(rows).changed).values())


Encoder = BackendEncoder | ConsumerEncoder


def encoder_of_files(files: dict[str, bytes]) -> Encoder:
    store = Store.of("the combination", files)
    return BackendEncoder(read_spec(store), bool(store.json(TOKENIZER_CONFIG).get(_SPLITS_SPECIALS)))


def encoder_of_loaded(loaded: Loaded) -> Encoder:
    if loaded.backend is None:
        return ConsumerEncoder(loaded)
    return BackendEncoder(loaded.backend, bool(loaded.attributes([_SPLITS_SPECIALS]).get(_SPLITS_SPECIALS)))
