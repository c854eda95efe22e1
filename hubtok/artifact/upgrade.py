"""Bring the hubtok.json of any earlier format up to date. No other code needs to know that there were such formats.

Training code imports this module, so it needs no library.
"""

import re

from hubtok.errors import NewerFormatError
from hubtok.records import JsonObject

FORMAT = 2

# The marks that `punctuation: strip` made into spaces in format 1: all but an apostrophe inside a word.
FORMAT_1_PUNCTUATION = r"(?!(?<=[\p{L}\p{M}\p{N}])['’](?=[\p{L}\p{M}\p{N}]))\p{P}"
_FORMAT_1_SPECIAL_TOKENS = {"eos": "<|endoftext|>", "pad": "<|pad|>"}


def upgrade(manifest: JsonObject, where: str) -> JsonObject:
    """A parsed hubtok.json in today's format. One that is damaged is returned as it is, for the caller to refuse.

    Raises `NewerFormatError` if it is from a later release. `where` names its folder or repo.
    """
    number = manifest.get("format") if isinstance(manifest, dict) else None
    if isinstance(number, int) and number > FORMAT:
        raise NewerFormatError(f"{where} is in format {number}, from a newer hubtok. Upgrade hubtok.")
    try:
        return _from_format_1(manifest) if number == 1 else manifest
    except (KeyError, TypeError, AttributeError):
        return manifest


def _from_format_1(manifest: JsonObject) -> JsonObject:
    """Format 1 recorded neither the marks that it stripped, nor which settings in the shared files were hubtok's."""
    cleaning = manifest["cleaning"]
    if cleaning and cleaning["punctuation"] == "strip":
        cleaning = cleaning | {"keep_punctuation": "", "stripped": FORMAT_1_PUNCTUATION}
    settings = {"README.md": _format_1_metadata(manifest)}
    if "tokenizer.json" in manifest["files"]:  # its special tokens are the only keys that a later build may leave out
        tokens = manifest["recipe"].get("options", {}).get("special_tokens", _FORMAT_1_SPECIAL_TOKENS)
        settings["tokenizer_config.json"] = {
            "additional_special_tokens" if role == "extra" else f"{role}_token": token for role, token in tokens.items()
        }
    return manifest | {"format": 2, "cleaning": cleaning, "settings": settings}


def _format_1_metadata(manifest: JsonObject) -> JsonObject:
    """What format 1 wrote atop the README, less the figures."""
    card = manifest["recipe"].get("card", {})
    codes = card.get("language", ["mr"] if manifest["kind"] == "marathi-bpe" else [])
    tags = {"ctc-char": ["tokenizer", "ctc", "wav2vec2"], "prefix-table": ["prefix-table"]}
    sources = manifest["inputs"].get("dataset", [])
    metadata = {
        "library_name": "safetensors" if manifest["kind"] == "prefix-table" else "transformers",
        "license": card.get("license"),
        "license_name": card.get("license_name"),
        "language": list(dict.fromkeys(re.split("[-_]", code)[0] for code in codes)),
        "language_bcp47": [code.replace("_", "-") for code in codes if re.search("[-_]", code)],
        "tags": list(
            dict.fromkeys([*tags.get(manifest["kind"], ["tokenizer", "bpe"]), "hubtok", *card.get("tags", [])])
        ),
        "datasets": list(dict.fromkeys(source["dataset"] for source in sources if "dataset" in source)),
    }
    return {key: value for key, value in metadata.items() if value}
