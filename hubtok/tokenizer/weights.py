"""The shapes of a model's weights, from the headers of its safetensors files alone."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import NamedTuple

from hubtok.artifact.store import LFS_POINTER, Store
from hubtok.errors import UnreadableError

INDEX = "model.safetensors.index.json"
WHOLE = "model.safetensors"
ADAPTER = "adapter_model.safetensors"
SHARD = re.compile(r"model-\d+-of-\d+\.safetensors")
_LAYERS = "word_embeddings?|embed_tokens|tok_embeddings|token_embedding|embed_in|embed_out|wte|shared|lm_head"
_BY_TOKEN = re.compile(rf"(?:.*\.)?(?:{_LAYERS})(?:\.base_layer)?\.weight")
_LARGEST_HEADER = 100_000_000  # as the format has it


class Tensor(NamedTuple):
    file: str
    shape: list[int]
    start: int  # in its file
    end: int


class Weights:
    """The files that `from_pretrained` would read: the whole model's, or else its shards, or else an adapter's."""

    def __init__(self, store: Store) -> None:
        self._store = store

    @cached_property
    def places(self) -> dict[str, str]:
        """The shard of each tensor, by the index."""
        if WHOLE in self._store.names or INDEX not in self._store.names:
            return {}
        places = self._store.json(INDEX).get("weight_map")
        if not isinstance(places, dict) or not all(isinstance(file, str) for file in places.values()):
            raise UnreadableError(f"The {INDEX} of {self._store.name} lists no shards. Get it again.")
        return places

    def _header(self, name: str) -> dict[str, Tensor] | None:
        """None for git's pointer to a file that was not fetched."""
        start = self._store.read_start(name, 8)
        if start == LFS_POINTER[:8]:
            return None
        size = int.from_bytes(start, "little")
        try:
            header = json.loads(self._store.read_start(name, 8 + size)[8:] if size <= _LARGEST_HEADER else b"")
            header.pop("__metadata__", None)
            return {
                tensor: Tensor(name, list(entry["shape"]), *(8 + size + offset for offset in entry["data_offsets"]))
                for tensor, entry in header.items()
            }
        except (ValueError, LookupError, TypeError, AttributeError):
            raise UnreadableError(
                f"The {name} of {self._store.name} is not a safetensors file. Get it again."
            ) from None

    @cached_property
    def files(self) -> dict[str, dict[str, Tensor]]:
        names = self._store.names
        shards = sorted(names.intersection(self.places.values()) or filter(SHARD.fullmatch, names))
        wanted = [WHOLE] if WHOLE in names else shards or [ADAPTER] * (ADAPTER in names)
        with ThreadPoolExecutor(8) as pool:
            headers = zip(wanted, pool.map(self._header, wanted), strict=True)
            return {name: header for name, header in headers if header is not None}

    @cached_property
    def by_token(self) -> dict[str, Tensor]:
        """The embeddings and the output layer."""
        tensors = (item for header in self.files.values() for item in header.items())
        return {name: one for name, one in tensors if _BY_TOKEN.fullmatch(name) and len(one.shape) == 2}

    def row(self, tensor: Tensor, number: int) -> bytes | None:
        """One row's bytes, if the file is on this disk."""
        if self._store.folder is None or number >= tensor.shape[0]:
            return None
        size = (tensor.end - tensor.start) // tensor.shape[0]
        with (self._store.folder / tensor.file).open("rb") as file:
            file.seek(tensor.start + number * size)
            return file.read(size)
