"""The prefix table in PyTorch: load it, build it (alone or across ranks), and train with it."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

try:
    import torch
except ImportError as error:
    raise ImportError("hubtok.torch needs PyTorch. Install the extra: pip install 'hubtok[torch]'") from error

from hubtok.artifact.store import Store
from hubtok.errors import InputError
from hubtok.kinds.prefix import GPT2
from hubtok.kinds.prefix.stored import read_table
from hubtok.kinds.prefix.table import TokenBytes, prefix_table
from hubtok.kinds.prefix.tokens import TokenSource, backend_bytes, encoding_bytes

__all__ = [
    "build_prefix_table_bucket",
    "distributed_prefix_table",
    "load_prefix_table",
    "load_token_bytes",
    "prefix_loss",
]

Device = torch.device | str | int | None


def load_prefix_table(
    repo_or_folder: str | os.PathLike[str], device: Device = None, revision: str | None = None
) -> torch.Tensor:
    """A built or published table, as int64."""
    return torch.tensor(read_table(Store.open(repo_or_folder, Path(), revision)), device=device)


def load_token_bytes(tokenizer: Any = GPT2) -> TokenBytes:
    """Each token's bytes, by id, with None for special tokens.

    `tokenizer` is a Hub id, a folder, `tiktoken:NAME`, a loaded transformers or tiktoken tokenizer, or such a list.
    """
    if isinstance(tokenizer, str | os.PathLike):
        return TokenSource(tokenizer).tokens
    if isinstance(tokenizer, Sequence):
        return tokenizer
    if hasattr(tokenizer, "token_byte_values"):
        return encoding_bytes(tokenizer)
    if not hasattr(backend := getattr(tokenizer, "backend_tokenizer", tokenizer), "to_str"):
        raise InputError(
            f"A {type(tokenizer).__name__} has no tokens in bytes. Pass a Hub id, a folder or tiktoken:NAME."
        )
    return backend_bytes(json.loads(backend.to_str()), {*getattr(tokenizer, "all_special_tokens", ())}, "The tokenizer")


def build_prefix_table_bucket(vocab_size: int, bucket: int, num_buckets: int, tokenizer: Any = GPT2) -> torch.Tensor:
    """One bucket's rows of the table, and -1 elsewhere. The maximum over all buckets is the whole table."""
    return torch.from_numpy(prefix_table(load_token_bytes(tokenizer), vocab_size, bucket, num_buckets))


def distributed_prefix_table(
    vocab_size: int, tokenizer: Any = GPT2, device: Device = None, group: "torch.distributed.ProcessGroup | None" = None
) -> torch.Tensor:
    """The whole table on every rank, each building one bucket. With no process group, this process builds it all."""
    shared = torch.distributed.is_available() and torch.distributed.is_initialized()
    rank, ranks = (torch.distributed.get_rank(group), torch.distributed.get_world_size(group)) if shared else (0, 1)
    if device is None and shared and torch.distributed.get_backend(group) == "nccl":
        device = torch.device("cuda", torch.cuda.current_device())
    table = build_prefix_table_bucket(vocab_size, rank, ranks, tokenizer).to(device)
    if shared:
        torch.distributed.all_reduce(table, torch.distributed.ReduceOp.MAX, group)
    return table


def prefix_loss(
    logits: torch.Tensor, targets: torch.Tensor, table: torch.Tensor, ignore_index: int = -100
) -> torch.Tensor:
    """The mean cross-entropy of `logits` against each target's prefix; zero if no target has one.

    `logits` is (..., vocabulary) and `targets` is (...), of any integer type and already shifted.
    Negative targets and `ignore_index` are padding.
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
