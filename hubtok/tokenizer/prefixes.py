"""Prefix tables, for the kind that builds them and for training code, so this needs only NumPy and safetensors."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load

from hubtok.artifact.light import Files
from hubtok.errors import InputError, LoadError
from hubtok.tokenizer.spec import BYTE_TOKEN, Bpe, TokenizerSpec, Unigram

if TYPE_CHECKING:
    import tiktoken

TokenBytes = Sequence[bytes | None]  # by id; None for a special token or a hole
IdTable = NDArray[np.int64]

NO_PREFIX = -1
_ID_BITS = 26
_ID_MASK = (1 << _ID_BITS) - 1

TABLE_FILE = "prefix_table.safetensors"
TENSOR = "prefix_table"

GPT2 = "openai-community/gpt2"
MAX_ROWS = 10_000_000


def _check_arguments(tokens: TokenBytes, rows: int, bucket: int, buckets: int) -> None:
    if rows < len(tokens):
        raise InputError(
            f"A vocab_size of {rows:,} is too small: the tokenizer has {len(tokens):,} ids. Use that or more."
        )
    if not 0 <= bucket < buckets:
        raise InputError(
            f"There is no bucket {bucket} among {buckets}. Buckets are numbered from 0, and there must be one."
        )


def prefix_table(tokens: TokenBytes, rows: int, bucket: int = 0, buckets: int = 1) -> IdTable:
    """For each token, the id of its longest proper prefix that is also a token, or -1.

    >>> prefix_table([b"a", b"abc", b"ab", b"b"], rows=5).tolist()
    [-1, 2, 0, -1, -1]

    All tokens walk down a trie together, a byte at a time. A token that ends on a node is a prefix of all the tokens
    that pass through that node, and a deeper such token replaces a shallower one.

    A bucket holds the one-byte tokens and those whose second byte is its number, modulo `buckets`. So it holds its
    tokens' prefixes too, and the maximum over all buckets is the whole table.
    """
    _check_arguments(tokens, rows, bucket, buckets)
    filled = [token or b"" for token in tokens]
    data = np.frombuffer(b"".join(filled) + b"\0\0", np.uint8)  # the padding gives every token a second byte to read
    sizes = np.fromiter(map(len, filled), np.int64, len(filled))
    starts = np.cumsum(sizes) - sizes
    second_bytes = data[starts + 1].astype(np.int64)
    in_bucket = (sizes == 1) | ((sizes > 1) & (second_bytes % buckets == bucket))

    table = np.full(rows, NO_PREFIX, np.int64)
    ids = np.flatnonzero(in_bucket)  # the tokens that are still walking
    nodes = np.zeros(len(ids), np.int64)  # where each one is
    depth = 0
    while len(ids):
        # Take one step. Tokens that were on one node and have the same next byte get the same new node.
        edges = nodes << 8 | data[starts[ids] + depth]
        packed = np.sort(edges << _ID_BITS | ids)
        ids = packed & _ID_MASK
        nodes = np.cumsum(np.diff(packed >> _ID_BITS, prepend=-1) != 0)
        depth += 1

        # The lowest id that ends on a node owns it, and is the longest prefix so far of the tokens that go on.
        ends_here = sizes[ids] == depth
        owners = np.full(nodes[-1] + 1, rows)
        np.minimum.at(owners, nodes[ends_here], ids[ends_here])
        ids, nodes = ids[~ends_here], nodes[~ends_here]
        has_owner = owners[nodes] < rows
        table[ids[has_owner]] = owners[nodes[has_owner]]

        # A token that is alone on its node can meet no longer prefix.
        in_company = np.bincount(nodes)[nodes] > 1
        ids, nodes = ids[in_company], nodes[in_company]
    return table


def chain_depths(table: IdTable) -> IdTable:
    """For each row, how many prefixes follow one another from it.

    >>> chain_depths(np.array([-1, 2, 0])).tolist()
    [0, 2, 1]
    """
    depths = np.zeros(len(table), np.int64)
    rows = np.arange(len(table))
    prefixes = table  # of each of the rows, the prefix that its chain has reached
    while len(rows):
        goes_on = prefixes != NO_PREFIX
        rows = rows[goes_on]
        depths[rows] += 1
        prefixes = table[prefixes[goes_on]]
    return depths


def read_table(store: Files) -> IdTable:
    data = store.get(TABLE_FILE)
    if data is None:
        raise LoadError(f"{store.name} has no {TABLE_FILE}. Name a repo or folder built from a prefix-table recipe.")
    try:
        table = load(data)[TENSOR]
    except (SafetensorError, KeyError, TypeError) as error:
        raise LoadError(
            f"The {TABLE_FILE} of {store.name} holds no tensor {TENSOR} ({error}). Build it again."
        ) from None
    if table.ndim != 1 or table.dtype != np.int64:
        raise LoadError(f"The table of {store.name} is not one row of int64. Build it again.")
    return table


def token_bytes(spec: TokenizerSpec, specials: set[str], name: str) -> TokenBytes:
    """The tokens of a tokenizer. Its special and unknown tokens, and those in `specials`, are None."""
    if not isinstance(spec.model, Bpe | Unigram) or any(spec.word_marks):
        raise InputError(
            f"{name} is a {spec.model.type} tokenizer whose tokens also mark their place in a word, so they "
            "are not byte strings and have no byte prefixes. Use a byte-level BPE, SentencePiece or tiktoken one."
        )
    size = max(spec.tokens, default=0) + 1
    if size > MAX_ROWS:
        raise InputError(f"{name} has ids up to {size:,}, over the limit of {MAX_ROWS:,}.")

    specials = specials | {token.content for token in spec.added_tokens if token.special}
    unknown = spec.model.unk_token
    if unknown and not BYTE_TOKEN.fullmatch(unknown):
        specials.add(unknown)
    ordinary = {number for number, token in spec.tokens.items() if token not in specials}
    return [spec.bytes_of(number) if number in ordinary else None for number in range(size)]


def encoding_bytes(encoding: "tiktoken.Encoding") -> TokenBytes:
    """The tokens of a tiktoken encoding. Its special tokens are None."""
    tokens = {encoding.encode_single_token(token): token for token in encoding.token_byte_values()}
    return [tokens.get(number) for number in range(encoding.n_vocab)]
