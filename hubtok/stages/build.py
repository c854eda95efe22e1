"""Take a pinned recipe through its kind's stages, into a built folder."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path

from hubtok.artifact.card import metadata, write_card
from hubtok.artifact.cleaning import CLEANING_SETTING, without_rules
from hubtok.artifact.folder import Artifact, check_replaceable, staged, write_files
from hubtok.artifact.manifest import Manifest, json_bytes
from hubtok.artifact.store import CONFIG_FILES, TOKENIZER_CONFIG, Store
from hubtok.errors import InputError, RefusedError
from hubtok.hub.readme import README
from hubtok.recipe.schema import Checks, Recipe
from hubtok.records import JsonObject, Measurements
from hubtok.stages.kind import Context, Kind, Pinned, Trained
from hubtok.stages.verify import check_written
from hubtok.version import MANIFEST


def enforce_checks(checks: Checks, measurements: Measurements) -> None:
    """Raise `RefusedError`, with every failure, unless all the checks hold."""
    failures = list(_failures(checks, measurements, ""))
    for language, figures in measurements.get("languages", {}).items():
        failures += _failures(checks, figures, f"for the language {language}, ")
    if failures:
        advice = "Nothing is written. Change the data or the options, or ease the check."
        raise RefusedError("\n".join([*failures, advice]))


def _failures(checks: Checks, figures: Measurements, part: str) -> Iterator[str]:
    def failure(check: str, limit: float, figure: float) -> str:
        return f"checks.{check} is {limit:g}, but {part}{figures['text']['name']} gives {figure:g}."

    if checks.max_unknown_percent is not None:
        unknown = _measured("max_unknown_percent", figures.get("unknown_percent"))
        if unknown > checks.max_unknown_percent:
            yield failure("max_unknown_percent", checks.max_unknown_percent, unknown)
    if checks.min_bytes_per_token is not None:
        compression = _measured("min_bytes_per_token", figures.get("bytes_per_token"))
        if compression < checks.min_bytes_per_token:
            yield failure("min_bytes_per_token", checks.min_bytes_per_token, compression)


def _measured(check: str, figure: float | None) -> float:
    if figure is None:
        raise InputError(f"checks.{check} needs text to measure on. Add `heldout`, or remove the check.")
    return figure


def _with_rules(files: dict[str, bytes], cleaning: JsonObject | None) -> dict[str, bytes]:
    """The files, with this build's cleaning rules in the tokenizer's config, and none that came from a base."""
    if TOKENIZER_CONFIG not in files:
        return files
    config = without_rules(json.loads(files[TOKENIZER_CONFIG]))
    if cleaning:
        config[CLEANING_SETTING] = cleaning
    return files | {TOKENIZER_CONFIG: json_bytes(config)}


def build_folder(
    kind: Kind,
    recipe: Recipe,
    pinned: Pinned,
    folder: Path,
    context: Context,
    force: bool,
    on_measured: Callable[[Measurements], None],
) -> Artifact:
    """Count, train, write, verify and write the card. The folder appears only if all of that succeeds.

    `force` discards edits to an earlier build. `on_measured` gets the figures before the recipe's checks see them.
    """
    stages = kind.stages(recipe)
    check_replaceable(folder, force)
    counts = stages.count(recipe, pinned, context)
    model = stages.train(recipe, pinned, counts, context)
    trained = Trained(recipe, pinned, counts, model)
    cleaning = pinned.corpus.cleaning.all().record() if pinned.corpus else None
    files = _with_rules(stages.write(trained), cleaning)

    with staged(folder, force) as staging:
        write_files(staging, files)
        measurements = stages.verify(trained, staging, context)
        written = Store.of_folder(recipe.name, staging)
        if written.has_tokenizer:
            check_written(written, pinned.inherited, context.consumer)
        on_measured(measurements)
        enforce_checks(recipe.checks, measurements)

        parts = stages.card(trained, measurements, staging, context)
        record = pinned.record(recipe)
        card = write_card(recipe, record, metadata(recipe, kind.library, kind.tags), pinned.inputs, measurements, parts)
        settings = {name: json.loads(files[name]) for name in CONFIG_FILES if name in files}
        settings[README] = card.metadata
        manifest = Manifest.of(recipe, record, cleaning, pinned.inputs, measurements, files | card.files, settings)
        records = card.files | {MANIFEST: manifest.encode()}
        write_files(staging, records)

    context.reporter.done("Wrote", str(folder))
    return Artifact(folder, manifest, files | records)
