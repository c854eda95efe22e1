"""Read a stored prefix table, whoever made it."""

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load

from hubtok.artifact.light import Files
from hubtok.errors import LoadError
from hubtok.prefixes.table import IdTable

TABLE_FILE = "prefix_table.safetensors"
TENSOR = "prefix_table"


def read_table(store: Files) -> IdTable:
    """The table in a folder or a repo."""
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
