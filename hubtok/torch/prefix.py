"""The prefix table in PyTorch: load it, build it (alone or across ranks), and train with it."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import torch

from hubtok.artifact.light import open_files, read_manifest
from hubtok.errors import InputError, UnreadableError
from hubtok.tokenizer.prefixes import GPT2, TokenBytes, encoding_bytes, prefix_table, read_table, token_bytes
from hubtok.tokenizer.spec import TokenizerSpec

Device = torch.device | str | int | None


def load_prefix_table(
    repo_or_folder: str | os.PathLike[str], device: Device = None, revision: str | None = None
) -> torch.Tensor:
    """Load a built or published table.

    Args:
        repo_or_folder: A folder, or a Hub id with an optional `@revision`.
        device: Where the tensor is put.
        revision: A branch, a tag or a commit of a Hub id.

    Returns:
        An int64 tensor with each token's longest prefix, or -1.

    Raises:
        InputError: The folder or the repo holds no prefix table.

    Example:
        >>> table = load_prefix_table("dist/gpt2-prefix-table", device="cpu")  # doctest: +SKIP
    """
    files = open_files(repo_or_folder, revision)
    with suppress(UnreadableError):  # a table needs nothing from the manifest, which is read to refuse a newer format
        read_manifest(files)
    return torch.tensor(read_table(files), device=device)


def _named_token_bytes(place: str | os.PathLike[str]) -> TokenBytes:
    try:
        from hubtok.kinds.prefix.tokens import TokenSource
    except ImportError:
        raise InputError(
            f"Reading the tokenizer {place} by name needs hubtok's dependencies. Pass a loaded one, such as "
            "AutoTokenizer.from_pretrained(...), or install hubtok without --no-deps."
        ) from None
    return TokenSource(place).tokens


def load_token_bytes(tokenizer: Any = GPT2) -> TokenBytes:
    """Each token's bytes, by id, with None for special tokens.

    Args:
        tokenizer: A Hub id, a folder, `tiktoken:NAME`, a loaded transformers or tiktoken tokenizer, or such a list.

    Raises:
        InputError: The tokens are not byte strings, as WordPiece's are not. Or the tokenizer is given by name, and
            hubtok was installed without its dependencies.

    Example:
        >>> load_token_bytes("openai-community/gpt2")[15496]  # doctest: +SKIP
        b'Hello'
    """
    if isinstance(tokenizer, str | os.PathLike):
        return _named_token_bytes(tokenizer)
    if isinstance(tokenizer, Sequence):
        return tokenizer
    if hasattr(tokenizer, "token_byte_values"):
        return encoding_bytes(tokenizer)
    backend = getattr(tokenizer, "backend_tokenizer", tokenizer)
    if not hasattr(backend, "to_str"):
        raise InputError(
            f"A {type(tokenizer).__name__} has no tokens in bytes. Pass a Hub id, a folder or tiktoken:NAME."
        )
    specials = set(getattr(tokenizer, "all_special_tokens", ()))
    return token_bytes(TokenizerSpec.from_json(json.loads(backend.to_str())), specials, "The tokenizer")


def build_prefix_table_bucket(vocab_size: int, bucket: int, num_buckets: int, tokenizer: Any = GPT2) -> torch.Tensor:
    """One bucket's rows of the table, and -1 elsewhere. The maximum over all buckets is the whole table.

    Args:
        vocab_size: Rows in the table. It is at least the tokenizer's size.
        bucket: Which bucket, from 0.
        num_buckets: How many there are.
        tokenizer: As for `load_token_bytes`.

    Example:
        >>> build_prefix_table_bucket(4, 0, 1, [b"a", b"ab", b"abc"]).tolist()
        [-1, 0, 1, -1]
    """
    return torch.from_numpy(prefix_table(load_token_bytes(tokenizer), vocab_size, bucket, num_buckets))


def distributed_prefix_table(
    vocab_size: int, tokenizer: Any = GPT2, device: Device = None, group: "torch.distributed.ProcessGroup | None" = None
) -> torch.Tensor:
    """The whole table on every rank, each building one bucket. With no process group, this process builds it all.

    Args:
        vocab_size: Rows in the table. It is at least the tokenizer's size.
        tokenizer: As for `load_token_bytes`.
        device: Where the tensor is put. Under NCCL the default is the current GPU.
        group: The process group. By default, the whole world.

    Example:
        >>> distributed_prefix_table(3, [b"a", b"ab", b"abc"]).tolist()
        [-1, 0, 1]
    """
    if not (torch.distributed.is_available() and torch.distributed.is_initialized()):
        return build_prefix_table_bucket(vocab_size, 0, 1, tokenizer).to(device)
    rank, ranks = torch.distributed.get_rank(group), torch.distributed.get_world_size(group)
    if device is None and torch.distributed.get_backend(group) == "nccl":
        device = torch.device("cuda", torch.cuda.current_device())
    table = build_prefix_table_bucket(vocab_size, rank, ranks, tokenizer).to(device)
    torch.distributed.all_reduce(table, torch.distributed.ReduceOp.MAX, group)
    return table


def prefix_loss(
    logits: torch.Tensor, targets: torch.Tensor, table: torch.Tensor, ignore_index: int = -100
) -> torch.Tensor:
    """The mean cross-entropy of `logits` against each target's prefix; zero if no target has one.

    Args:
        logits: Of shape (..., vocabulary).
        targets: Of shape (...), of any integer type, and already shifted. Negative ones are padding.
        table: A prefix table.
        ignore_index: Another target that is padding.

    Example:
        >>> table = torch.tensor([-1, 0])
        >>> round(prefix_loss(torch.zeros(1, 2), torch.tensor([1]), table).item(), 3)
        0.693
    """
    if logits.shape[:-1] != targets.shape:
        raise InputError(f"These logits need targets of shape {tuple(logits.shape[:-1])}, not {tuple(targets.shape)}.")
    targets = targets.long()  # PyTorch cannot compare most unsigned types, and in uint8 it takes -100 for 156
    real = (targets >= 0) & (targets != ignore_index)
    prefixes = table.to(targets.device, torch.int64)[torch.where(real, targets, 0)]
    prefixes = torch.where(real, prefixes, -1).reshape(-1)
    flat = logits.reshape(-1, logits.shape[-1]).to(torch.promote_types(logits.dtype, torch.float32))
    total = torch.nn.functional.cross_entropy(flat, prefixes, ignore_index=-1, reduction="sum")
    return total / (prefixes >= 0).sum().clamp(min=1)
