"""What the previous publish set in the files that hubtok shares with people."""

from pydantic import ValidationError

from hubtok.artifact.card import dataset_ids, metadata
from hubtok.artifact.manifest import Manifest
from hubtok.artifact.store import CONFIG_FILES, TOKENIZER_CONFIG, TOKENIZER_JSON, Store
from hubtok.hub.readme import README
from hubtok.kinds import KINDS
from hubtok.publishing.configs import Settings, published_settings
from hubtok.records import JsonObject

_FORMAT_1_SPECIAL_TOKENS = {"eos": "<|endoftext|>", "pad": "<|pad|>"}


def written_settings(store: Store) -> dict[str, Settings]:
    """The keys that hubtok wrote into each config and into the card's metadata, by file."""
    manifest = store.readable_manifest
    if manifest is None:
        return {}
    if manifest.format > 1:
        return manifest.settings

    # Format 1 did not record them, so they are worked out from the files' hashes and from the recipe.
    settings = {README: _format_1_metadata(manifest)}
    if TOKENIZER_JSON in manifest.files:
        settings[TOKENIZER_CONFIG] = _format_1_special_tokens(manifest)
    for name in CONFIG_FILES:
        if store.is_as_recorded(name):
            settings[name] = published_settings(store, name)
    return settings


def _format_1_metadata(manifest: Manifest) -> Settings:
    try:
        kind = KINDS[manifest.kind]
        recipe = kind.recipe.model_validate(manifest.recipe)
    except (KeyError, ValidationError):
        return {}
    return metadata(recipe, kind.library, kind.tags) | {"datasets": dataset_ids(manifest.inputs.get("dataset", []))}


def _format_1_special_tokens(manifest: Manifest) -> Settings:
    """The only keys of a format 1 tokenizer_config.json that a later build may leave out."""
    tokens: JsonObject = manifest.recipe.get("options", {}).get("special_tokens", _FORMAT_1_SPECIAL_TOKENS)
    return {
        "additional_special_tokens" if role == "extra" else f"{role}_token": token for role, token in tokens.items()
    }
