"""Merge the YAML metadata atop a README. What hubtok set, hubtok removes; what a person set stays."""

import io
from typing import Any, NamedTuple

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from hubtok.errors import RefusedError
from hubtok.records import JsonObject

TASK = "tokenization"  # marks hubtok's results in `model-index`
_INDEX = "model-index"
_DEFAULTS = ("library_name",)  # no recipe sets these, so a person's value wins

Shared = dict[str, list[Any]]  # by key, the values that the recipe sets and that a person had set first


class MergedMetadata(NamedTuple):
    text: str
    shared: Shared
    notices: tuple[str, ...]


def merged_metadata(published: str, built: str, set_before: JsonObject | None, shared_before: Shared) -> MergedMetadata:
    """Put the `built` metadata into the `published`, and take out what hubtok `set_before` and sets no longer.

    Lists are joined. With no record of what hubtok set before, a value that it sets now is taken to be its own.
    """
    yaml = YAML()
    yaml.preserve_quotes = True
    yaml.width = 1 << 30
    metadata = _parsed(yaml, published)
    ours = _parsed(yaml, built) or {}
    if metadata is None:
        return MergedMetadata(published + built, {}, ())

    own = _own_values(ours if set_before is None else set_before, shared_before)
    shared = _shared_values(metadata, ours, own)
    for key, values in own.items():
        _remove(metadata, key, [value for value in values if value not in _as_list(ours.get(key))])

    notices = []
    for key, value in ours.items():
        if key == _INDEX:
            metadata[key] = _joined_index(_as_list(metadata.get(key)), value)
        elif isinstance(value, list):
            items = _as_list(metadata.get(key))
            items.extend([DoubleQuotedScalarString(item) for item in value if item not in items])
            metadata[key] = items
        elif metadata.get(key) is None:
            metadata[key] = value
        elif metadata[key] != value and key not in _DEFAULTS:
            notices.append(f"The card's {key} was {metadata[key]}. The recipe replaces it with {value}.")
            metadata[key] = value

    if metadata == _parsed(yaml, published):
        return MergedMetadata(published, shared, ())
    stream = io.StringIO()
    yaml.dump(metadata, stream)
    return MergedMetadata(stream.getvalue(), shared, tuple(notices))


def _parsed(yaml: YAML, text: str) -> JsonObject | None:
    try:
        metadata = yaml.load(text)
    except (YAMLError, ValueError) as error:
        raise RefusedError(f"The metadata atop the README is not valid YAML. Fix it first:\n{error}") from None
    if metadata is not None and not isinstance(metadata, dict):
        raise RefusedError("The text between the --- lines atop the README is not metadata. Fix it first.")
    return metadata


def _as_list(value: Any) -> list[Any]:
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def _own_values(set_before: JsonObject, shared_before: Shared) -> dict[str, list[Any]]:
    """The values that are there only because hubtok set them."""
    return {
        key: [item for item in _as_list(value) if item not in shared_before.get(key, [])]
        for key, value in set_before.items()
        if key != _INDEX
    }


def _shared_values(published: JsonObject, built: JsonObject, own: dict[str, list[Any]]) -> Shared:
    """The values that hubtok sets now, and that a person has set already."""
    shared = {}
    for key in sorted(built.keys() - {_INDEX}):
        theirs = [item for item in _as_list(published.get(key)) if item not in own.get(key, [])]
        both = [str(item) for item in _as_list(built[key]) if item in theirs]
        if both:
            shared[key] = both
    return shared


def _remove(metadata: JsonObject, key: str, values: list[Any]) -> None:
    """Take the values out of a key, and the key out if that leaves it with none."""
    items = _as_list(metadata.get(key))
    present = [value for value in values if value in items]
    for value in present:
        items.remove(value)
    if present and not items:
        del metadata[key]


def _joined_index(theirs: list[Any], ours: list[Any]) -> list[Any]:
    """The Hub reads one model from `model-index`: keep its other results, and replace hubtok's."""
    if not theirs or not isinstance(theirs[0], dict):
        return theirs + ours
    results = _as_list(theirs[0].get("results"))
    kept = [result for result in results if not isinstance(result, dict) or result.get("task") != {"type": TASK}]
    joined = kept + ours[0]["results"]
    if joined != results:
        theirs[0]["results"] = joined
    return theirs
