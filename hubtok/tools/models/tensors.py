"""Copy a model's weights from file to file, a shard at a time, and give those of its tokens their new rows."""

import pickle
import shutil
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file

from hubtok.artifact.manifest import json_bytes
from hubtok.artifact.store import MODEL_CONFIG
from hubtok.display import shortened
from hubtok.errors import InputError, UnreadableError
from hubtok.progress import Reporter
from hubtok.tokenizer.weights import INDEX, WHOLE
from hubtok.tools.models.files import ModelFiles
from hubtok.torch.rows import RowChange
from hubtok.torch.skeleton import tensors_of


def _likeness(name: str, other: str) -> int:
    """How many of their last parts two tensors' names share."""
    pairs = zip(reversed(name.split(".")), reversed(other.split(".")), strict=False)
    return next((number for number, (ours, theirs) in enumerate(pairs) if ours != theirs), name.count(".") + 1)


class _Axes:
    """Finds the tokens' axis in a file's tensor, which may have another name in the model, or be no part of it."""

    def __init__(self, change: RowChange) -> None:
        self._axes = change.axes
        tensors = tensors_of(change.before)
        self._shapes = {name: list(tensor.shape) for name, tensor in tensors.items()}
        self._counts = {self._shapes[name][axis] for name, axis in self._axes.items()}
        self._other_sizes = {
            size
            for name, shape in self._shapes.items()
            for axis, size in enumerate(shape)
            if axis != self._axes.get(name)
        }
        tables = {tensors[name] for name in self._axes if tensors[name].squeeze().ndim > 1}  # a tied one comes once
        self.unmet = Counter(tuple(table.shape) for table in tables)

    def of(self, name: str, shape: list[int]) -> int | None:
        """It is the axis that has the vocabulary's size. Where other axes have that size too, names must tell."""
        axes: set[int | None] = {axis for axis, size in enumerate(shape) if size in self._counts}
        if axes and not self._other_sizes.isdisjoint(self._counts.intersection(shape)):
            alike = {other: _likeness(name, other) for other, own in self._shapes.items() if own == shape}
            axes = {self._axes.get(other) for other in alike if alike[other] == max(alike.values())} or {None, *axes}
        if len(axes) > 1:
            raise InputError(f"hubtok cannot tell whether {name}, of shape {shape}, has a row for each token.")
        axis = axes.pop() if axes else None
        self.unmet[tuple(shape)] -= axis is not None
        return axis


def _read(path: Path, axes: _Axes, change: RowChange) -> tuple[dict[str, torch.Tensor], dict[str, str]]:
    """A shard's tensors as they are to be, and its metadata. Those that change come first, while little is held."""

    def changed(
        shapes: dict[str, list[int]], read: Callable[[str], torch.Tensor]
    ) -> Iterator[tuple[str, torch.Tensor]]:
        found = {name: axes.of(name, shape) for name, shape in shapes.items()}
        yield from ((name, change.tensor(read(name), axis)) for name, axis in found.items() if axis is not None)
        yield from ((name, read(name)) for name, axis in found.items() if axis is None)

    try:
        if path.suffix == ".safetensors":
            with safe_open(path, "pt", backend="pread") as file:
                shapes = {name: file.get_slice(name).get_shape() for name in file.offset_keys()}
                return dict(changed(shapes, file.get_tensor)), file.metadata() or {}
        held = torch.load(path, "cpu", weights_only=True, mmap=zipfile.is_zipfile(path))
        shapes = {name: list(tensor.shape) for name, tensor in held.items()}
        return dict(changed(shapes, lambda name: held.pop(name).clone(memory_format=torch.contiguous_format))), {}
    except (SafetensorError, pickle.UnpicklingError, RuntimeError, EOFError, AttributeError) as error:
        cause = shortened(" ".join(str(error).split()), 200)
        raise UnreadableError(f"{path} is not a file of weights, or is cut short ({cause}). Get it again.") from None


def copy_weights(folder: Path, files: ModelFiles, change: RowChange, out: Path, reporter: Reporter) -> int:
    """Write the weights to `out` as safetensors, in the same shards. Returns the number of tensors."""
    axes = _Axes(change)
    places: dict[str, str] = {}
    total = 0
    for number, name in enumerate(files.weights):
        reporter.progress("Copying", number, len(files.weights))
        tensors, metadata = _read(folder / name, axes, change)
        if not name.endswith(".safetensors"):
            name = f"model-{number + 1:05}-of-{len(files.weights):05}.safetensors" if files.index_file else WHOLE
        try:
            save_file(tensors, out / name, {"format": "pt"} | metadata)
        except SafetensorError as error:
            raise OSError(None, str(error)) from None
        places |= dict.fromkeys(tensors, name)
        total += sum(tensor.nbytes for tensor in tensors.values())
        del tensors
    for shape in +axes.unmet:
        raise InputError(
            f"The model has a table of shape {list(shape)}, which its files lack or hold in parts. Load it, and call "
            "`hubtok.torch.grow_model` or `trim_model`."
        )
    if files.index_file:
        (out / INDEX).write_bytes(json_bytes({"metadata": {"total_size": total}, "weight_map": places}))
    for name in set(places.values()):  # safetensors lets only the owner read its files
        shutil.copymode(out / MODEL_CONFIG, out / name)
    return len(places)
