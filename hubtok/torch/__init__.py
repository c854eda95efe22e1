"""For training code: grow or trim a model to its new tokenizer, and load, build and train with a prefix table.

This package needs only PyTorch and what transformers installs, so it works after `pip install --no-deps`.
"""

try:
    import torch  # noqa: F401
except ImportError as error:
    raise ImportError("hubtok.torch needs PyTorch. Install the extra: pip install 'hubtok[torch]'") from error

from hubtok.torch.grow import grow_model, trim_model
from hubtok.torch.prefix import (
    build_prefix_table_bucket,
    distributed_prefix_table,
    load_prefix_table,
    load_token_bytes,
    prefix_loss,
)

__all__ = ["grow_model", "prefix_loss", "trim_model"]
__all__ += ["build_prefix_table_bucket", "distributed_prefix_table", "load_prefix_table", "load_token_bytes"]
