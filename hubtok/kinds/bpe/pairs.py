"""Read the pair table of a hand-written trainer: `{"224,164": 256, ...}`, whose first ids are the byte values."""

import json
import re

from hubtok.engine import BYTE_VALUES
from hubtok.engine.vocabulary import Merge, MergeVocabulary, Pair
from hubtok.errors import InputError
from hubtok.kinds.bpe.recipe import MAX_VOCAB_SIZE

MAX_VOCABULARY_BYTES = 256 << 20
_PAIR = re.compile(r"[(\[]? *(\d{1,9}) *[, ] *(\d{1,9}) *[)\]]?")
_ID = re.compile(r"\d{1,9}")
_SHAPE = 'A pair table looks like {"224,164": 256, "32,256": 257}.'


def too_long(pairs: list[Pair]) -> bool:
    """Whether the tokens would be too large to hold. With no cap on their length, they can double at each merge."""
    return MergeVocabulary().extended_size(pairs, MAX_VOCABULARY_BYTES) > MAX_VOCABULARY_BYTES


def _entries(data: bytes, name: str) -> list[Merge]:
    """The table's entries, in the order of the ids that they make."""
    try:
        entries = json.loads(data, object_pairs_hook=tuple)  # a dict would hide a repeated key
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name} is not JSON ({error}). {_SHAPE}") from None
    if not isinstance(entries, tuple) or len(entries) > MAX_VOCAB_SIZE:
        raise InputError(f"{name} is not a mapping of at most {MAX_VOCAB_SIZE:,} pairs. {_SHAPE}")
    merges = []
    for key, result in entries:
        pair = _PAIR.fullmatch(key.strip())
        if not pair or not _ID.fullmatch(str(result)):
            raise InputError(f"{name}: the entry {key[:40]!r} is not a pair of ids and the id that it makes. {_SHAPE}")
        merges.append(Merge(int(pair[1]), int(pair[2]), int(result)))
    return sorted(merges, key=lambda merge: merge.result)


def parse_pairs(data: bytes, name: str) -> MergeVocabulary:
    """The vocabulary that a pair table describes. `name` is the file's, for errors."""
    merges = _entries(data, name)
    for expected, (left, right, result) in enumerate(merges, BYTE_VALUES):
        if result != expected:
            raise InputError(
                f"{name}: the ids must count up from {BYTE_VALUES}, but {result} stands where {expected} should."
            )
        if max(left, right) >= result:
            raise InputError(f"{name}: id {result} is made of {left},{right}, but a pair can hold only earlier ids.")
    pairs = [(merge.left, merge.right) for merge in merges]
    if too_long(pairs):
        raise InputError(f"{name}: its tokens add up to over {MAX_VOCABULARY_BYTES >> 20} MiB. Cut the table short.")

    vocabulary = MergeVocabulary().extended(pairs)
    first_id: dict[bytes, int] = {}
    for number, token in enumerate(vocabulary.tokens):
        first = first_id.setdefault(token, number)
        if first != number:
            raise InputError(
                f"{name}: ids {first} and {number} spell the same bytes, which tokenizer.json cannot hold."
            )
    return vocabulary
