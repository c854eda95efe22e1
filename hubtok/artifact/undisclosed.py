"""A folder from before 0.5.0 may quote a row of its text and name local paths. This is what may be published of it."""

import json
from collections.abc import Iterator
from copy import deepcopy
from itertools import count

from hubtok.artifact.folder import Artifact
from hubtok.artifact.manifest import Manifest, digest, json_bytes
from hubtok.artifact.markup import CHART, Raw, markdown_templates
from hubtok.artifact.store import CONFIG_FILES
from hubtok.errors import HubtokError
from hubtok.hub.readme import README, Readme
from hubtok.hub.snapshot import snapshot
from hubtok.recipe.document import to_yaml
from hubtok.recipe.schema import REPO_ID, STAND_IN, StandIns, essence, hide_naming_keys
from hubtok.records import JsonObject
from hubtok.version import MANIFEST

_RELEASES = ("0.1.", "0.2.", "0.3.", "0.4.")
_PLACE_OPTIONS = ("base", "tokenizer", "merges", "chat_template", "feature_extractor")
_SAVED_PATHS = ("name_or_path", "_name_or_path")  # which `save_pretrained` leaves in a config


def _is_open(place: str, kind: str) -> bool:
    """Whether a place is a repo that anyone can read. Those releases did not record that, so the Hub is asked."""
    repo = place.partition("@")[0]
    try:
        found = snapshot(repo, kind=kind) if "/" in repo and REPO_ID.fullmatch(repo) else None
    except HubtokError:
        return False
    return found is not None and not found.private and not found.gated


def stored_sources(recipe: JsonObject) -> list[JsonObject]:
    heldout = recipe.get("heldout")
    return [*recipe.get("dataset", []), *(heldout if isinstance(heldout, list) else [])]


def _places(recipe: JsonObject) -> Iterator[tuple[str, str]]:
    """Each path or id that a stored recipe names, with the kind of repo that it may be."""
    yield from ((source["path"], "dataset") for source in stored_sources(recipe) if "path" in source)
    options = recipe.get("options", {})
    models = [*(options[key] for key in _PLACE_OPTIONS if key in options), *recipe.get("card", {}).get("baselines", [])]
    yield from ((place, "model") for place in models if not place.startswith("tiktoken:"))


def _recipe(stored: JsonObject, hidden: set[str], public: set[str]) -> JsonObject:
    stand_in = StandIns(public)
    recipe = deepcopy(stored)
    for source in stored_sources(recipe):
        if source.get("path") not in public:
            hide_naming_keys(source, stand_in)
    paths = [(source, ["path"]) for source in stored_sources(recipe)]
    for holder, keys in [*paths, (recipe.get("options", {}), _PLACE_OPTIONS)]:
        holder |= {key: stand_in(holder[key]) for key in keys if holder.get(key) in hidden}
    if "baselines" in recipe.get("card", {}):
        recipe["card"]["baselines"] = list(map(stand_in, recipe["card"]["baselines"]))
    return recipe


def _unnamed(value: object, labels: set[str], key: str = "") -> object:
    """Inputs or measurements with no names but these `labels`, and hubtok's own such as "the held-out 2%"."""
    if isinstance(value, list):
        return [_unnamed(item, labels) for item in value]
    if isinstance(value, dict):
        if key in ("sources", "baselines"):
            numbered = (f"{key.removesuffix('s')} {number}" for number in count(1))
            return {name if name in labels else next(numbered): _unnamed(one, labels) for name, one in value.items()}
        if "commit" in value and "dataset" in value and value["dataset"] not in labels:
            return {"sha256": digest("", json_bytes(value)).sha256}
        return {name: _unnamed(one, labels, name) for name, one in value.items() if name != "path"}
    is_name = key in ("name", "label") and isinstance(value, str) and value not in labels
    return "unnamed" if is_name and not (str(value).startswith("the ") and "/" not in str(value)) else value


def undisclosed(artifact: Artifact) -> Artifact:
    """The artifact with a short card and with stand-ins in its manifest, if it may tell of what is not public."""
    old = artifact.manifest
    places = dict(_places(old.recipe)) if old.hubtok.startswith(_RELEASES) else {}
    public = {place for place, kind in places.items() if _is_open(place, kind)}
    if public == places.keys():
        return artifact

    recipe = _recipe(old.recipe, places.keys() - public, public)
    labels = public | {
        source[key] for source in stored_sources(recipe) for key in ("name", "language") if key in source
    }
    front = old.settings.get(README, {})
    front = front | {"datasets": sorted(public & {*front.get("datasets", [])})}
    front = {key: value for key, value in front.items() if value and key != "model-index"}
    template = markdown_templates().get_template("undisclosed.md.j2")
    body = template.render(
        name=recipe["repo"].rpartition("/")[2],
        description=recipe.get("card", {}).get("description"),
        manifest=old,
        chart=Raw(CHART) if CHART in artifact.files else None,
        stand_in=STAND_IN,
        recipe_yaml=to_yaml(essence(recipe)),
    )
    files = {name: data for name, data in artifact.files.items() if name != MANIFEST}
    files[README] = Readme(to_yaml(front), "\n", f"\n\n{body}\n\n", "\n").encode()
    settings = old.settings | {README: front}
    for name in files.keys() & CONFIG_FILES:
        config = json.loads(files[name])
        if config.keys() & _SAVED_PATHS:
            settings[name] = {key: value for key, value in config.items() if key not in _SAVED_PATHS}
            files[name] = json_bytes(settings[name])
    changes = {
        "recipe": recipe,
        "inputs": _unnamed(old.inputs, labels),
        "measurements": _unnamed(old.measurements, labels),
        "settings": settings,
    }
    manifest = old.model_copy(update=changes | Manifest.hashes_of(files))
    return Artifact(artifact.folder, manifest, files | {MANIFEST: manifest.encode()})
