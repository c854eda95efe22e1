"""The model card: the Hub's metadata, and the frame that each kind's template fills."""

import re
from typing import Any, NamedTuple

from hubtok.artifact.chart import CHART
from hubtok.artifact.markup import Raw, markdown_templates
from hubtok.hub.metadata import TASK
from hubtok.hub.readme import README, Readme
from hubtok.recipe.document import to_yaml
from hubtok.recipe.schema import KEY_ORDER, Recipe
from hubtok.version import __version__

CARD_FILES = (README, CHART)


class Card(NamedTuple):
    files: dict[str, bytes]
    metadata: dict[str, Any]  # all that stands atop the README


class CardParts(NamedTuple):
    """What a kind puts on the card."""

    facts: dict[str, Any]  # for its template
    metrics: dict[str, str]  # the measurements for `model-index`, with their names
    chart: bytes | None
    options: dict[str, Any] = {}  # noqa: RUF012  # for the card's recipe to spell out, defaults or not


def metadata(recipe: Recipe, library: str, tags: tuple[str, ...]) -> dict[str, Any]:
    """All that is known before the build, so that the Hub can check it first."""
    card = recipe.card
    regional = [code.replace("_", "-") for code in card.language if re.search("[-_]", code)]
    fields = {
        "library_name": library,
        "license": card.license,
        "license_name": card.license_name,
        "language": list(dict.fromkeys(re.split("[-_]", code)[0] for code in card.language)),
        "language_bcp47": regional,
        "tags": list(dict.fromkeys([*tags, "hubtok", *card.tags])),
    }
    return {key: value for key, value in fields.items() if value}


def dataset_ids(inputs: dict[str, Any]) -> list[str]:
    """The Hub datasets that were trained on."""
    return list(dict.fromkeys(source["dataset"] for source in inputs.get("dataset", []) if "dataset" in source))


def _source_name(source: dict[str, Any]) -> str:
    return str(source.get("dataset") or source["path"])


def _measured_dataset(inputs: dict[str, Any], measurements: dict[str, Any]) -> dict[str, Any]:
    """The text that the figures were taken on, as `model-index` names it."""
    sources = inputs.get("heldout") or inputs.get("dataset") or []
    if not sources:
        return {"name": "the vocabulary itself", "type": "local"}
    name = " and ".join(dict.fromkeys(map(_source_name, sources)))
    if measurements["text"]["name"] != name:
        name = f"{name} ({measurements['text']['name']})"
    if len(sources) > 1:
        return {"name": name, "type": "mixed"}  # the Hub would link a dataset's id to figures that are not its own
    (source,) = sources
    pins = {"config": source.get("config"), "split": source.get("split"), "revision": source.get("commit")}
    return {"name": name, "type": source.get("dataset", "local")} | {key: pin for key, pin in pins.items() if pin}


def _results(
    recipe: Recipe, inputs: dict[str, Any], measurements: dict[str, Any], metrics: dict[str, str]
) -> dict[str, Any]:
    """The metadata that only the build can give."""
    values = [{"type": key, "name": title, "value": measurements[key]} for key, title in metrics.items()]
    result = {"task": {"type": TASK}, "dataset": _measured_dataset(inputs, measurements), "metrics": values}
    fields = {"datasets": dataset_ids(inputs), "model-index": [{"name": recipe.name, "results": [result]}]}
    return {key: value for key, value in fields.items() if value}


def _pinned(recipe: Recipe, inputs: dict[str, Any], options: dict[str, Any]) -> dict[str, Any]:
    """The recipe with its datasets' commits, so that it reads the same text after they have moved on."""
    shown = recipe.essence()
    for key in shown.keys() & {"dataset", "heldout"} & inputs.keys():
        pins = inputs[key] if len(inputs[key]) == len(shown[key]) else [{}] * len(shown[key])
        sources = [
            source | {"revision": pin["commit"]}
            if "commit" in pin and "path" in source and not pin.get("converted")
            else source
            for source, pin in zip(shown[key], pins, strict=True)
        ]
        sources = [source["path"] if list(source) == ["path"] else source for source in sources]
        shown[key] = sources if len(sources) > 1 else sources[0]
    if options:
        shown["options"] = shown.get("options", {}) | options
    return {key: shown[key] for key in KEY_ORDER if key in shown}


def write_card(
    recipe: Recipe,
    package: str,
    front: dict[str, Any],
    inputs: dict[str, Any],
    measurements: dict[str, Any],
    parts: CardParts,
) -> Card:
    data = [(role, inputs[key]) for role, key in (("Trained on", "dataset"), ("Held out", "heldout")) if key in inputs]
    template = markdown_templates(package).get_template("card.md.j2")
    body = template.render(
        name=recipe.name,
        repo=Raw(f'repo = "{recipe.repo}"'),
        description=[part for part in re.split(r"\n\s*\n", recipe.card.description or "") if part.strip()],
        license=recipe.card.license,
        data=data,
        local=any("path" in source for _, sources in data for source in sources),
        recipe_yaml=to_yaml(_pinned(recipe, inputs, parts.options)),
        version=__version__,
        chart=Raw(CHART),
        inputs=inputs,
        m=measurements,
        **parts.facts,
    )
    front = front | _results(recipe, inputs, measurements, parts.metrics)
    files = {README: Readme(to_yaml(front), "\n", f"\n\n{body}\n\n", "\n").encode()}
    if parts.chart:
        files[CHART] = parts.chart
    return Card(files, front)
