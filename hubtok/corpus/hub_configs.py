"""Which files make a split, where a dataset's README or a source's `data_files` declares them.

`datasets` decides, from the list of names alone. It is slow to import, so that waits until something is declared.
"""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from hubtok.corpus.infer.fileset import FileSet
from hubtok.corpus.infer.splits import declared_files
from hubtok.corpus.split_names import splits_in
from hubtok.errors import InputError, did_you_mean, listing
from hubtok.hub.readme import front_matter
from hubtok.recipe.schema import Source
from hubtok.records import JsonObject

_MOST_LISTED = 20  # configs, folders or splits in a message


@contextmanager
def _as_file_system(names: list[str]) -> Iterator[str]:
    """Lay the names out as empty files in memory, for `datasets` to search, and yield the name of their root folder."""
    from fsspec.implementations.memory import MemoryFileSystem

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


def card_metadata(readme: bytes) -> JsonObject:
    """A README's metadata. Every scalar stays a string, so a config may be `no`."""
    metadata = YAML(typ="base").load(front_matter(readme))
    return metadata if isinstance(metadata, dict) else {}


def _declared_configs(readme: bytes) -> tuple[dict[str, JsonObject], str | None]:
    """The `configs` of a README's metadata, and the name of the default."""
    declared = card_metadata(readme).get("configs")
    if not declared:
        return {}, None
    from datasets.utils.metadata import MetadataConfigs
    from huggingface_hub import DatasetCardData

    for config in declared:
        config.pop("features", None)
        config["default"] = str(config.get("default")).lower() == "true"
    configs = MetadataConfigs.from_dataset_card_data(DatasetCardData(configs=declared))
    return configs, configs.get_default_config_name()


def _config(readme: bytes, source: Source) -> JsonObject:
    """The README's entry for the source's config. It is empty if there is none, or the recipe overrules it."""
    if source.data_files or (source.data_dir and not source.config):
        return {}
    try:
        configs, default = _declared_configs(readme)
        name = source.config or default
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


def data_folder(names: list[str], readme: bytes, source: Source) -> str:
    """The folder that the recipe's or the config's `data_dir` names, or "" for the whole repo."""
    written: str = source.data_dir or _config(readme, source).get("data_dir") or ""
    folder = written.strip("/").removeprefix("./")
    if folder and not any(name.startswith(f"{folder}/") for name in names):
        folders = sorted({name.partition("/")[0] for name in names if "/" in name})
        known = listing(folders, _MOST_LISTED)
        raise InputError(f"{source.path} has no data in {folder}. Set `data_dir` to one of: {known}.")
    return folder


def _resolved(patterns: list[str], base: str, source: Source) -> list[str]:
    """The URLs of the files that the globs match below `base`, each once. Only the recipe's own globs must match."""
    from datasets.data_files import resolve_pattern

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


def declared_split(names: list[str], readme: bytes, source: Source) -> FileSet | None:
    """Those of a repo's `names` that make the source's split, or its several splits. None if none are declared."""
    declared = source.data_files or _config(readme, source).get("data_files")
    if not declared:
        return None
    from datasets.data_files import sanitize_patterns

    is_for_any_split = isinstance(source.data_files, list)
    patterns: JsonObject = (
        dict.fromkeys(splits_in(source.split), declared) if is_for_any_split else sanitize_patterns(declared)
    )
    with _as_file_system(names) as root:
        base = f"memory:///{root}/{data_folder(names, readme, source)}".rstrip("/")

        def files_of(split: str) -> list[str]:
            return [url.partition(f"{root}/")[2] for url in _resolved(patterns[split], base, source)]

        return declared_files(list(patterns), files_of, source)
