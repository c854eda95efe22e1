"""Which files of a dataset repo make a config's split. `datasets` decides, from the list of names alone."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from datasets.data_files import get_data_patterns, resolve_pattern, sanitize_patterns
from datasets.utils.metadata import MetadataConfigs
from fsspec.implementations.memory import MemoryFileSystem
from huggingface_hub import DatasetCardData
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from hubtok.errors import InputError, did_you_mean, listing
from hubtok.hub.readme import front_matter
from hubtok.recipe.schema import Source


@contextmanager
def _as_file_system(names: list[str]) -> Iterator[str]:
    files, root = MemoryFileSystem(), f"/{uuid.uuid4().hex}"
    paths = [f"{root}/{name}" for name in names]
    for path in paths:
        files.pipe_file(path, b"")
    try:
        yield f"memory://{root}"
    finally:
        for path in paths:
            files.rm_file(path)


def _config(readme: bytes, source: Source) -> dict[str, Any]:
    try:
        metadata = YAML(typ="base").load(front_matter(readme))
        declared = metadata.get("configs") if isinstance(metadata, dict) else None
        for config in declared or []:
            config.pop("features", None)
            config["default"] = str(config.get("default")).lower() == "true"
        configs = MetadataConfigs.from_dataset_card_data(DatasetCardData(configs=declared))
        name = source.config or configs.get_default_config_name()
    except (YAMLError, ValueError, TypeError, AttributeError) as error:
        raise InputError(f"The README of {source.path} has bad `configs`. Set `data_files` instead.\n{error}") from None
    if name in configs or (not configs and name in (None, "default")):
        return configs.get(name, {})  # type: ignore[no-any-return]
    if name:
        known = list(configs) or ["default"]
        hint = did_you_mean(name, known)
        raise InputError(f"{source.path} has no config {name}. It has: {listing(known, 20)}. {hint}".strip())
    raise InputError(f"{source.path} has several configs. Set `config` to one of: {listing(configs, 20)}.")


def _resolved(patterns: list[str], base: str, source: Source) -> list[str]:
    found: list[str] = []
    for pattern in patterns:
        if pattern.startswith("/") or ":" in pattern or ".." in pattern.split("/"):
            raise InputError(
                f"{source.path} names files outside itself ({pattern}). Use them as a source of their own."
            )
        try:
            found += sorted(resolve_pattern(pattern.removeprefix("./"), base))
        except FileNotFoundError:
            if source.data_files:
                raise InputError(f"No file of {source.path} matches {pattern}. Correct `data_files`.") from None
    return list(dict.fromkeys(found))


def split_files(names: list[str], readme: bytes, source: Source) -> list[str]:
    config = {} if source.data_files or (source.data_dir and not source.config) else _config(readme, source)
    folder = (source.data_dir or config.get("data_dir") or "").strip("/").removeprefix("./")
    if folder and not any(name.startswith(f"{folder}/") for name in names):
        folders = sorted({name.partition("/")[0] for name in names if "/" in name})
        raise InputError(f"{source.path} has no data in {folder}. Set `data_dir` to one of: {listing(folders, 20)}.")
    with _as_file_system(names) as root:
        base, declared = f"{root}/{folder}".rstrip("/"), source.data_files or config.get("data_files")
        splits = sanitize_patterns(declared) if declared else {}
        with suppress(FileNotFoundError, ValueError):
            splits = splits or {str(split): patterns for split, patterns in get_data_patterns(base).items()}
        if isinstance(source.data_files, list):
            splits = {source.split or "train": source.data_files}
        files = []
        for split in (source.split or "train").split("+") if splits else []:
            if (split := split.strip()) not in splits:
                advice = " For a slice, set `max_rows`." * ("[" in split)
                raise InputError(
                    f"{source.path} has no split {split}. Set `split` to one of: {listing(splits, 20)}.{advice}"
                )
            files += _resolved(splits[split], base, source)
    return [file.partition(root.rpartition("/")[2] + "/")[2] for file in files]
