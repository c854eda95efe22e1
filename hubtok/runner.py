"""The stages of a release, in order."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hubtok.artifact.card import metadata, write_card
from hubtok.artifact.consumer import Consumer
from hubtok.artifact.folder import Artifact, check_replaceable, read_artifact, staged, write_files
from hubtok.artifact.manifest import Manifest, NewerFormatError, fingerprint
from hubtok.artifact.store import CONFIG_FILES, Store
from hubtok.errors import HubtokError, InputError, OutsideError
from hubtok.hub.readme import README, front_matter
from hubtok.hub.target import Target
from hubtok.kinds import KINDS, load_recipe
from hubtok.kinds.base import Builder, Context
from hubtok.parallel import available_cores
from hubtok.progress import Reporter, reporting_to
from hubtok.publishing.current import Current, built_files, find_current
from hubtok.publishing.outcome import Outcome
from hubtok.publishing.send import publish_artifact
from hubtok.recipe.document import to_yaml
from hubtok.recipe.load import load_destination
from hubtok.recipe.schema import Destination, Recipe
from hubtok.result import Result
from hubtok.version import MANIFEST

PathLike = str | os.PathLike[str]


def run(
    recipe: Recipe | PathLike,
    out: PathLike = "dist",
    *,
    dry_run: bool = False,
    force: bool = False,
    allow_id_change: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    reporter: Reporter | None = None,
) -> Result:
    """Build a recipe and publish it, unless what is published is up to date."""
    recipe = _as_recipe(recipe)
    with _session(recipe, reporter, workers, scheduler, allow_id_change) as (context, result):
        head = context.target.preflight(to_yaml(_metadata(recipe)), writing=not dry_run)
        result.repo = context.target.repo
        context = context._replace(published=Store.of_snapshot(head.files) if head.files else None)
        builder = KINDS[recipe.kind].builder(recipe, context)
        if not head.files and not dry_run and not context.target.may_create():
            _read_first_rows(builder)  # so that a mistyped source leaves no empty repo behind
            context.target.create()
        current = None if force else find_current(context.target, head, fingerprint(recipe, builder.inputs), dry_run)
        if current:
            _record(current.outcome, current.manifest, context, result)
            _fetch(current, Path(out) / recipe.name, context.reporter)
        else:
            _warm_up(recipe, context)
            artifact = _build(recipe, builder, Path(out), context, result, force)
            _publish(artifact, context, result, dry_run)
    return result


def build(
    recipe: Recipe | PathLike,
    out: PathLike = "dist",
    *,
    force: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    reporter: Reporter | None = None,
) -> Result:
    """Build a recipe into `out/<repo name>/`. `force` discards edits to the files of an earlier build there."""
    recipe = _as_recipe(recipe)
    with _session(recipe, reporter, workers, scheduler) as (context, result):
        _warm_up(recipe, context)
        _build(recipe, KINDS[recipe.kind].builder(recipe, context), Path(out), context, result, force)
    return result


def publish(
    folder: PathLike,
    *,
    overrides: Iterable[str] = (),
    dry_run: bool = False,
    allow_id_change: bool = False,
    reporter: Reporter | None = None,
) -> Result:
    """Publish a built folder, after checking its hashes. `overrides` may set `repo` and `publish.*`."""
    artifact = read_artifact(Path(folder))
    if artifact.manifest.kind not in KINDS:
        raise NewerFormatError(f"{folder} is a {artifact.manifest.kind}, a kind from a newer hubtok. Upgrade hubtok.")
    destination = load_destination(artifact.manifest.recipe, str(artifact.folder / MANIFEST), overrides)
    with _session(destination, reporter, allow_id_change=allow_id_change) as (context, result):
        result.folder, result.measurements = artifact.folder, artifact.manifest.measurements
        context.target.preflight(front_matter(artifact.files[README]), writing=not dry_run)
        _publish(artifact, context, result, dry_run)
    return result


def check_online(recipe: Recipe, reporter: Reporter) -> None:
    """Check write access and the sources, changing nothing."""
    with _session(recipe, reporter) as (context, _):
        _read_first_rows(KINDS[recipe.kind].builder(recipe, context))
        target = context.target
        head = target.preflight(to_yaml(_metadata(recipe)))
        if not head.files and not target.may_create():
            reporter.warn(f"{target.repo} does not exist, and only creating it shows whether this token may.")


def _read_first_rows(builder: Builder) -> None:
    if builder.corpus:
        builder.corpus.read_first_rows()


def _fetch(current: Current, folder: Path, reporter: Reporter) -> None:
    """Put the published build into `folder`, unless it is there. Another recipe may read that folder."""
    local = Store.of_folder(str(folder), folder).readable_manifest if folder.is_dir() else None
    if local and local.fingerprint == current.manifest.fingerprint:
        return
    files = built_files(current)
    try:
        check_replaceable(folder)
        with staged(folder) as staging:
            write_files(staging, files)
    except HubtokError as error:
        reporter.warn(f"The published files are not copied to {folder}. {error}")
    else:
        reporter.done("Fetched", str(folder))


def _warm_up(recipe: Recipe, context: Context) -> None:
    """As soon as a build is certain, let the consumer import transformers while other work goes on."""
    if KINDS[recipe.kind].library == "transformers":
        context.consumer.start()


def _build(recipe: Recipe, builder: Builder, out: Path, context: Context, result: Result, force: bool) -> Artifact:
    folder, kind = out / recipe.name, KINDS[recipe.kind]
    check_replaceable(folder, force)
    files = builder.build()
    with staged(folder, force) as staging:
        write_files(staging, files)
        result.measurements = measurements = builder.verify(staging)
        recipe.checks.enforce(measurements)
        card = write_card(
            recipe, kind.package, _metadata(recipe), builder.inputs, measurements, builder.card(measurements, staging)
        )
        cleaning = builder.corpus.cleaning.record() if builder.corpus else None
        settings = {name: json.loads(files[name]) for name in CONFIG_FILES if name in files} | {README: card.metadata}
        manifest = Manifest.of(recipe, cleaning, builder.inputs, measurements, files | card.files, settings)
        records = card.files | {MANIFEST: manifest.encode()}
        write_files(staging, records)
    result.status, result.folder = "built", folder
    context.reporter.done("Wrote", str(folder))
    return Artifact(folder, manifest, files | records)


def _publish(artifact: Artifact, context: Context, result: Result, dry_run: bool) -> None:
    result.repo = context.target.repo
    try:
        outcome = publish_artifact(context.target, artifact, context.consumer, dry_run)
    except OutsideError as error:
        raise OutsideError(f"{error}\nThe build is kept. To try again: hubtok publish {artifact.folder}") from None
    _record(outcome, artifact.manifest, context, result)


def _record(outcome: Outcome, manifest: Manifest, context: Context, result: Result) -> None:
    for notice in outcome.notices:
        context.reporter.warn(notice)
    result.update(outcome, manifest.measurements)


def _metadata(recipe: Recipe) -> dict[str, Any]:
    return metadata(recipe, KINDS[recipe.kind].library, KINDS[recipe.kind].tags)


def _as_recipe(recipe: Recipe | PathLike) -> Recipe:
    return recipe if isinstance(recipe, Recipe) else load_recipe(recipe)


@contextmanager
def _session(
    destination: Destination,
    reporter: Reporter | None,
    workers: int | None = None,
    scheduler: str | None = None,
    allow_id_change: bool = False,
) -> Iterator[tuple[Context, Result]]:
    """What the stages share, and the result that they fill in. An error carries that result out with it."""
    if workers is not None and workers < 1:
        raise InputError(f"workers must be 1 or more, not {workers}.")
    reporter = reporter or Reporter()
    reporter.warnings = []  # a new list, since the result of an earlier run holds the old one
    result = Result(
        str(destination.file) if isinstance(destination, Recipe) else None,
        repo=destination.repo,
        warnings=reporter.warnings,
    )
    try:
        with reporting_to(reporter), Consumer() as consumer:
            yield (
                Context(
                    reporter,
                    consumer,
                    Target(destination, reporter, allow_id_change),
                    workers or available_cores(),
                    scheduler,
                ),
                result,
            )
    except HubtokError as error:
        error.result = result.failed(error)
        raise
