"""Merge the JSON files that hubtok shares with people. hubtok owns the keys that it writes, and keeps the others."""

import json
from typing import Any

from hubtok.artifact.cleaning import CLEANING_SETTING, without_rules
from hubtok.artifact.store import CONFIG_FILES, TOKENIZER_JSON, Store
from hubtok.errors import InputError
from hubtok.records import JsonObject
from hubtok.tokenizer.files import persons_parts

Settings = JsonObject  # the keys of one config


def published_settings(repo: Store, name: str) -> Settings:
    """A JSON file's keys. A damaged file has none; the comparison reports it."""
    try:
        return repo.json(name)
    except InputError:
        return {}


def _refines(key: str, published: Any, built: Any) -> bool:
    """Whether a person's value adds to hubtok's: the same processor class, with a language model."""
    return key == "processor_class" and published == f"{built}WithLM"


def holds_settings(published: Settings, built: Settings) -> bool:
    """Whether a config has every key that hubtok writes, with hubtok's value, and no other cleaning rules."""
    if published.get(CLEANING_SETTING) != built.get(CLEANING_SETTING):
        return False
    return all(
        key in published and (published[key] == value or _refines(key, published[key], value))
        for key, value in built.items()
    )


def persons_settings(published: Settings, written_before: Settings, built: Settings) -> Settings:
    """The keys of a published config that are to be kept: those that hubtok does not write now, and did not before.

    Cleaning rules are never kept, whoever put them there: they describe the tokenizer that is being replaced.
    """
    kept = {}
    for key, value in without_rules(published).items():
        is_new = key not in written_before or written_before[key] != value
        if _refines(key, value, built[key]) if key in built else is_new:
            kept[key] = value
    return kept


def _persons_parts(repo: Store, built: Store) -> Settings:
    """The parts of an edited tokenizer.json that are to be kept."""
    options = repo.readable_manifest.recipe.get("options", {}) if repo.readable_manifest else {}
    added_before = (bool(options.get("add_bos")), bool(options.get("add_eos")))
    return persons_parts(published_settings(repo, TOKENIZER_JSON), built.json(TOKENIZER_JSON), added_before)


def additions(repo: Store, built: Store, written_before: dict[str, Settings]) -> dict[str, Settings]:
    """All that people have added to the files that the build replaces, by file."""
    found = {}
    for name in CONFIG_FILES:
        if name in built.names:
            published = published_settings(repo, name)
            found[name] = persons_settings(published, written_before.get(name, {}), built.json(name))
    if TOKENIZER_JSON in built.names & repo.names and not repo.is_as_recorded(TOKENIZER_JSON):
        found[TOKENIZER_JSON] = _persons_parts(repo, built)
    return {name: settings for name, settings in found.items() if settings}


def merged_files(repo: Store, built: Store, added: dict[str, Settings]) -> dict[str, bytes]:
    """The built files, with the `added` keys in them. A published file that already says the same is left as it is."""
    files = built.subset(built.names)
    for name, settings in added.items():
        merged = built.json(name) | settings
        if merged == published_settings(repo, name):
            files[name] = repo.read(name)
        elif settings:
            text = json.dumps(merged, ensure_ascii=False, indent=None if name == TOKENIZER_JSON else 2)
            files[name] = text.encode("utf-8", "backslashreplace") + b"\n"
    return files


def written_settings(store: Store) -> dict[str, Settings]:
    """The keys that the previous publish wrote into each config and into the card's metadata, by file."""
    manifest = store.readable_manifest
    if manifest is None:
        return {}
    untouched = (name for name in CONFIG_FILES if store.is_as_recorded(name))  # so every key in them is hubtok's
    return manifest.settings | {name: published_settings(store, name) for name in untouched}
