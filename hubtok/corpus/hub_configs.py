"""Which files of a dataset repo make a config's split. `datasets` decides, from the list of names alone."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager

from datasets.data_files import get_data_patterns, resolve_pattern, sanitize_patterns
from datasets.utils.metadata import MetadataConfigs
from fsspec.implementations.memory import MemoryFileSystem
from huggingface_hub import DatasetCardData
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from hubtok.corpus.fileset import FileSet
from hubtok.corpus.split_names import splits_in
from hubtok.corpus.splits import declared_files
from hubtok.errors import InputError, did_you_mean, listing
from hubtok.hub.readme import front_matter
from hubtok.recipe.schema import Source
from hubtok.records import JsonObject

_MOST_LISTED = 20  # configs, folders or splits in a message


@contextmanager
def _as_file_system(names: list[str]) -> Iterator[str]:
    """Lay the names out as empty files in memory, for `datasets` to search, and yield the name of their root folder."""
    files = MemoryFileSystem()
    root = uuid.uuid4().hex
    paths = [f"/{root}/{name}" for name in names]
    for path in paths:
        files.pipe_file(path, b"")
    try:
        yield root
    finally:
        for path in paths:
            files.rm_file(path)


def _declared_configs(readme: bytes) -> MetadataConfigs:
    """The `configs` of a README's metadata."""
    metadata = YAML(typ="base").load(front_matter(readme))  # every scalar stays a string, so a config may be `no`
    declared = metadata.get("configs") if isinstance(metadata, dict) else None
    for config in declared or []:
        config.pop("features", None)
        config["default"] = str(config.get("default")).lower() == "true"
    return MetadataConfigs.from_dataset_card_data(DatasetCardData(configs=declared))


def _config(readme: bytes, source: Source) -> JsonObject:
    """The README's entry for the source's config. It is empty if the README declares none."""
    try:
        configs = _declared_configs(readme)
        name = source.config or configs.get_default_config_name()
    except (YAMLError, ValueError, TypeError, AttributeError) as error:
        raise InputError(f"The README of {source.path} has bad `configs`. Set `data_files` instead.\n{error}") from None
    if name in configs:
        return dict(configs[name])
    if not configs and name in (None, "default"):
        return {}
    if not name:
        raise InputError(
            f"{source.path} has several configs. Set `config` to one of: {listing(configs, _MOST_LISTED)}."
        )
    known = list(configs) or ["default"]
    hint = did_you_mean(name, known)
    raise InputError(f"{source.path} has no config {name}. It has: {listing(known, _MOST_LISTED)}. {hint}".strip())


def _data_folder(names: list[str], config: JsonObject, source: Source) -> str:
    """The folder that the recipe's or the config's `data_dir` names, or "" for the whole repo."""
    written: str = source.data_dir or config.get("data_dir") or ""
    folder = written.strip("/").removeprefix("./")
    if folder and not any(name.startswith(f"{folder}/") for name in names):
        folders = sorted({name.partition("/")[0] for name in names if "/" in name})
        known = listing(folders, _MOST_LISTED)
        raise InputError(f"{source.path} has no data in {folder}. Set `data_dir` to one of: {known}.")
    return folder


def _patterns_by_split(base: str, config: JsonObject, source: Source) -> dict[str, list[str]]:
    """Each split's globs: the recipe's, else the config's, else those that `datasets` infers from the files' names."""
    if isinstance(source.data_files, list):
        return dict.fromkeys(splits_in(source.split), source.data_files)
    if declared := source.data_files or config.get("data_files"):
        return dict(sanitize_patterns(declared))
    try:
        inferred = get_data_patterns(base)
    except (FileNotFoundError, ValueError):
        return {}
    return {str(split): patterns for split, patterns in inferred.items()}


def _resolved(patterns: list[str], base: str, source: Source) -> list[str]:
    """The URLs of the files that the globs match below `base`, each once. Only the recipe's own globs must match."""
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


def declares_files(readme: bytes, source: Source) -> bool:
    """Whether the README says which files the source's config has."""
    config = _config(readme, source)
    return bool(config.get("data_files") or config.get("data_dir"))


def split_files(names: list[str], readme: bytes, source: Source) -> FileSet:
    """Those of a repo's `names` that make the source's split, or its several splits joined by `+`."""
    recipe_places_files = source.data_files or (source.data_dir and not source.config)
    config = {} if recipe_places_files else _config(readme, source)
    folder = _data_folder(names, config, source)
    with _as_file_system(names) as root:
        base = f"memory:///{root}/{folder}".rstrip("/")
        patterns = _patterns_by_split(base, config, source)
        if not patterns:
            return FileSet([])

        def files_of(split: str) -> list[str]:
            return [url.partition(f"{root}/")[2] for url in _resolved(patterns[split], base, source)]

        return declared_files(list(patterns), files_of, source)
