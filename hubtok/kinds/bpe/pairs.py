"""The pair table of a hand-written trainer: `{"224,164": 256, ...}`, where ids 0-255 are the bytes."""

import json
import re
from collections import Counter

from hubtok.artifact.manifest import json_bytes
from hubtok.engine.train import Merges, token_bytes
from hubtok.errors import InputError
from hubtok.kinds.bpe import MAX_VOCAB_SIZE

MAX_VOCABULARY_BYTES = 256 << 20
_PAIR = re.compile(r"[(\[]? *(\d{1,9}) *[, ] *(\d{1,9}) *[)\]]?")
_SHAPE = 'A pair table looks like {"224,164": 256, "32,256": 257}.'


def too_long(merges: Merges) -> bool:
    """Tokens with no cap on their length can double in size at each merge."""
    sizes, total = [1] * 256, 0
    for left, right in merges:
        sizes.append(sizes[left] + sizes[right])
        if (total := total + sizes[-1]) > MAX_VOCABULARY_BYTES:
            return True
    return False


def parse_pairs(data: bytes, name: str) -> Merges:
    try:
        entries = json.loads(data, object_pairs_hook=tuple)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name} is not JSON ({error}). {_SHAPE}") from None
    if not isinstance(entries, tuple) or len(entries) > MAX_VOCAB_SIZE:
        raise InputError(f"{name} is not a mapping of at most {MAX_VOCAB_SIZE:,} pairs. {_SHAPE}")
    numbered = []
    for key, made in entries:
        if not (pair := _PAIR.fullmatch(key.strip())) or not re.fullmatch(r"\d{1,9}", str(made)):
            raise InputError(f"{name}: the entry {key[:40]!r} is not a pair of ids and the id that it makes. {_SHAPE}")
        numbered.append((int(made), int(pair[1]), int(pair[2])))
    for expected, (made, left, right) in enumerate(numbered := sorted(numbered), 256):
        if made != expected:
            raise InputError(f"{name}: the ids must count up from 256, but {made} stands where {expected} should.")
        if max(left, right) >= made:
            raise InputError(f"{name}: id {made} is made of {left},{right}, but a pair can hold only earlier ids.")
    if too_long(merges := [(left, right) for _, left, right in numbered]):
        raise InputError(f"{name}: its tokens add up to over {MAX_VOCABULARY_BYTES >> 20} MiB. Cut the table short.")
    tokens = token_bytes(merges)
    if repeated := [token for token, count in Counter(tokens).items() if count > 1]:
        first, second, *_ = (n for n, token in enumerate(tokens) if token == repeated[0])
        raise InputError(f"{name}: ids {first} and {second} spell the same bytes, which tokenizer.json cannot hold.")
    return merges


def pairs_json(merges: Merges) -> bytes:
    return json_bytes({f"{left},{right}": n for n, (left, right) in enumerate(merges, 256)})
