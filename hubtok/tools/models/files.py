"""A pretrained model's files: which hold its weights, which go with it, and having them on this disk."""

import glob
import json
import re
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import torch
import transformers

from hubtok.artifact.store import LFS_POINTER, MODEL_CONFIG, Store
from hubtok.display import shortened
from hubtok.errors import InputError, UnreadableError
from hubtok.tokenizer.weights import INDEX, WHOLE

_MODULES = "modules.json"  # of sentence-transformers
_WITHOUT_ROWS = ("Transformer", "Pooling", "Dense", "Normalize", "LayerNorm", "Dropout")
_FORMATS = ((WHOLE, INDEX), ("pytorch_model.bin", "pytorch_model.bin.index.json"))  # as transformers prefers them
_WEIGHTS = re.compile(
    r"(?:.*(?:model|consolidated|optimizer|weights).*\.(?:bin|pth?|safetensors)"
    r"|.*\.(?:onnx|onnx_data|gguf|h5|keras|msgpack|ot|tflite|mlmodel|ckpt|pb|nemo))(?:\.index.*)?"
)


class ModelFiles(NamedTuple):
    """A model's files by their paths in its folder, less the hidden ones."""

    weights: list[str]  # those that `from_pretrained` reads
    index_file: str | None  # which lists them, if they are shards
    others: list[str]
    other_weights: list[str]  # in another format. A folder that holds such is named as a whole.


def _module_folders(source: Store) -> list[str]:
    try:
        modules = [(one["type"].rpartition(".")[2], one["path"]) for one in json.loads(source.get(_MODULES) or b"[]")]
    except (ValueError, LookupError, TypeError, AttributeError):
        raise UnreadableError(f"The {_MODULES} of {source.name} is damaged. Get it again.") from None
    for sort, path in modules:
        is_beside = PurePosixPath(path).name == path != ".." and (sort == "Transformer") == (path == "")
        if sort not in _WITHOUT_ROWS or not is_beside:
            raise InputError(f"{source.name} has a {sort} module at {path!r}, which hubtok cannot adapt.")
    return [path for _, path in modules if path]


def _weights(source: Store) -> tuple[list[str], str | None]:
    for whole, index in _FORMATS:
        if whole in source.names:
            return [whole], None
        if isinstance(places := source.json(index).get("weight_map"), dict):
            shards = sorted(set(map(str, places.values())))
            if missing := [name for name in shards if name not in source.names or "/" in name]:
                raise UnreadableError(f"The {index} of {source.name} lists {missing[0]}, which is not there.")
            return shards, index
    raise InputError(f"{source.name} has no weights. Name a model that has a {WHOLE}, a pytorch_model.bin, or shards.")


def model_files(source: Store) -> ModelFiles:
    if MODEL_CONFIG not in source.names:
        raise InputError(f"{source.name} has no {MODEL_CONFIG}. Name a model, not a tokenizer alone.")
    weights, index = _weights(source)
    folder = source.folder
    local = [path.relative_to(folder) for path in folder.rglob("*") if path.is_file()] if folder else []
    paths = [path for path in map(PurePosixPath, local or source.names) if all(part[0] != "." for part in path.parts)]
    paths = sorted(path for path in paths if str(path) not in (*weights, index))
    left = {path.parts[0] for path in paths if _WEIGHTS.fullmatch(path.name)} - set(_module_folders(source))
    return ModelFiles(weights, index, [str(path) for path in paths if path.parts[0] not in left], sorted(left))


def on_disk(source: Store, names: list[str]) -> Path:
    """A folder that has these files of the model's. From the Hub they go into the client's cache."""
    folder = source.snapshot.download_all(list(map(glob.escape, names))) if source.snapshot else source.folder
    assert folder
    for name in filter(_WEIGHTS.fullmatch, names):
        with (folder / name).open("rb") as file:
            if file.read(len(LFS_POINTER)) == LFS_POINTER:
                raise UnreadableError(f"The {name} of {source.name} is only a pointer of Git LFS. Run `git lfs pull`.")
    return folder


def unloaded(folder: Path, name: str) -> Any:
    """The model that a folder's config.json describes, with no weights."""
    stated = Store.of_folder(name, folder).json(MODEL_CONFIG)
    architecture = str((stated.get("architectures") or [""])[0])
    if "quantization_config" in stated:
        raise InputError(f"{name} is quantized. Name the plain model, and quantize afterwards.")
    if architecture and not hasattr(transformers, architecture):
        raise InputError(f"{name} is not a model that transformers has a class for, and hubtok runs no remote code.")
    try:
        config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
        with torch.device("meta"):
            return (getattr(transformers, architecture) if architecture else transformers.AutoModel.from_config)(config)
    except Exception as error:  # a config can make a class raise anything
        raise UnreadableError(f"transformers cannot load the model {name}: {shortened(str(error), 300)}") from None
