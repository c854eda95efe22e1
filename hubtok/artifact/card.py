"""The model card: the Hub's metadata, and the frame that each kind's template fills."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from hubtok.artifact.markup import CHART, Raw, markdown_templates
from hubtok.hub.readme import README, TASK, Readme
from hubtok.recipe.document import to_yaml
from hubtok.recipe.schema import KEY_ORDER, STAND_IN, Recipe, essence
from hubtok.records import Inputs, JsonObject, Measurements, SourceRecord
from hubtok.version import __version__

CARD_FILES = (README, CHART)


class WrittenCard(NamedTuple):
    files: dict[str, bytes]
    metadata: JsonObject  # all that stands atop the README


class CardParts(NamedTuple):
    """What a kind puts on the card."""

    template: str  # Jinja that extends "base.md.j2", and fills its blocks
    facts: Mapping[str, object]  # for the template, which also gets the measurements as `m`
    metrics: Mapping[str, str]  # the measurements for `model-index`, with their titles
    chart: bytes | None = None
    options: Mapping[str, object] = {}  # for the card's recipe to spell out, defaults or not


def metadata(recipe: Recipe, library: str, tags: tuple[str, ...]) -> JsonObject:
    """The metadata that is known before the build, so that the Hub can check it first."""
    card = recipe.card
    languages = [code.replace("_", "-") for code in recipe.languages]
    fields = {
        "library_name": library,
        "license": card.license,
        "license_name": card.license_name,
        "language": list(dict.fromkeys(code.partition("-")[0] for code in languages)),
        "language_bcp47": [code for code in languages if "-" in code],
        "tags": list(dict.fromkeys([*tags, "hubtok", *card.tags])),
    }
    return {key: value for key, value in fields.items() if value}


def dataset_ids(sources: list[SourceRecord]) -> list[str]:
    return list(dict.fromkeys(source["dataset"] for source in sources if "dataset" in source))


def _measured_dataset(sources: list[SourceRecord], measurements: Measurements) -> JsonObject:
    """The text that the figures were taken on, as `model-index` names it."""
    if not sources:
        return {"name": "the vocabulary itself", "type": "local"}
    name = " and ".join(dict.fromkeys(one.get("dataset") or one.get("label", "unnamed text") for one in sources))
    if measurements["text"]["name"] != name:
        name = f"{name} ({measurements['text']['name']})"
    if len(sources) > 1:
        return {"name": name, "type": "mixed"}  # the Hub would link a dataset's id to figures that are not its own
    (source,) = sources
    pins = {"config": source.get("config"), "split": source.get("split"), "revision": source.get("commit")}
    return {"name": name, "type": source.get("dataset", "local")} | {key: pin for key, pin in pins.items() if pin}


def _result(sources: list[SourceRecord], measurements: Measurements, parts: CardParts) -> JsonObject:
    """One result for `model-index`: the figures that were taken on these sources."""
    values = [{"type": key, "name": title, "value": measurements.get(key)} for key, title in parts.metrics.items()]
    return {"task": {"type": TASK}, "dataset": _measured_dataset(sources, measurements), "metrics": values}


def _built_metadata(recipe: Recipe, inputs: Inputs, measurements: Measurements, parts: CardParts) -> JsonObject:
    """The metadata that only the build can give: the figures on the whole text, and then on each source."""
    training, heldout = inputs.get("dataset", []), inputs.get("heldout", [])
    results = [_result(heldout or training, measurements, parts)]
    for label, figures in measurements.get("sources", {}).items():
        held, trained = ([one for one in sources if one.get("label") == label] for sources in (heldout, training))
        result = _result(held or trained, figures, parts)
        # The Hub's client takes results on one dataset for the same result, unless these arguments differ.
        result["dataset"]["args"] = {"source": label}
        results.append(result)
    fields = {"datasets": dataset_ids(training), "model-index": [{"name": recipe.name, "results": results}]}
    return {key: value for key, value in fields.items() if value}


def _pinned_sources(written: list[JsonObject], records: list[SourceRecord]) -> object:
    """Sources as a recipe would give them, each Hub dataset with the commit that was read."""
    if len(records) != len(written):  # a held-out split that stands for several datasets
        records = [{} for _ in written]
    sources: list[object] = []
    for source, record in zip(written, records, strict=True):
        if "commit" in record and "path" in source and not record.get("converted"):
            source = source | {"revision": record["commit"]}
        sources.append(source["path"] if list(source) == ["path"] else source)
    return sources if len(sources) > 1 else sources[0]


def _pinned_recipe(record: JsonObject, inputs: Inputs, options: Mapping[str, object]) -> JsonObject:
    """The recipe with its datasets' commits, so that it reads the same text after they have moved on."""
    shown = essence(record)
    for key in ("dataset", "heldout"):
        if key in shown and key in inputs:
            shown[key] = _pinned_sources(shown[key], inputs[key])
    if options:
        shown["options"] = shown.get("options", {}) | dict(options)
    return {key: shown[key] for key in KEY_ORDER if key in shown}


def write_card(
    recipe: Recipe, record: JsonObject, front: JsonObject, inputs: Inputs, measurements: Measurements, parts: CardParts
) -> WrittenCard:
    """Render the README and gather its chart. `record` is the stored recipe, and `front` the result of `metadata`."""
    data = [("Trained on", inputs.get("dataset", [])), ("Held out", inputs.get("heldout", []))]
    paragraphs = re.split(r"\n\s*\n", recipe.card.description or "")
    template = markdown_templates().from_string(parts.template)
    body = template.render(
        name=recipe.name,
        repo=Raw(f'repo = "{recipe.repo}"'),
        description=[paragraph for paragraph in paragraphs if paragraph.strip()],
        license=recipe.card.license,
        data=data,
        stand_in=STAND_IN,
        recipe_yaml=to_yaml(_pinned_recipe(record, inputs, parts.options)),
        version=__version__,
        chart=Raw(CHART),
        inputs=inputs,
        m=measurements,
        **parts.facts,
    )
    front = front | _built_metadata(recipe, inputs, measurements, parts)
    files = {README: Readme(to_yaml(front), "\n", f"\n\n{body}\n\n", "\n").encode()}
    if parts.chart:
        files[CHART] = parts.chart
    return WrittenCard(files, front)
