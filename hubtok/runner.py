"""The stages of a release, in order."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hubtok.artifact.card import card_files, metadata
from hubtok.artifact.consumer import Consumer
from hubtok.artifact.folder import Artifact, check_replaceable, read_artifact, staged, write_files
from hubtok.artifact.manifest import Manifest, NewerFormatError, fingerprint
from hubtok.artifact.published import up_to_date
from hubtok.artifact.store import Store
from hubtok.errors import HubtokError, InputError, OutsideError
from hubtok.hub.commit import Commit
from hubtok.hub.readme import README, front_matter
from hubtok.hub.target import Target
from hubtok.kinds import KINDS, load_recipe
from hubtok.kinds.base import Builder, Context
from hubtok.kinds.gate import id_gate
from hubtok.parallel import available_cores
from hubtok.recipe.document import to_yaml
from hubtok.recipe.load import load_destination
from hubtok.recipe.schema import Destination, Recipe
from hubtok.report import Reporter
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
        if settled := up_to_date(context.target, head, fingerprint(recipe, builder.inputs), dry_run, force):
            result.update(*settled)
        else:
            _warm_up(recipe, context)
            artifact = _build(recipe, builder, Path(out), context, result)
            _publish(artifact, context, result, dry_run)
    return result


def build(
    recipe: Recipe | PathLike,
    out: PathLike = "dist",
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    reporter: Reporter | None = None,
) -> Result:
    """Build a recipe into `out/<repo name>/`."""
    recipe = _as_recipe(recipe)
    with _session(recipe, reporter, workers, scheduler) as (context, result):
        _warm_up(recipe, context)
        _build(recipe, KINDS[recipe.kind].builder(recipe, context), Path(out), context, result)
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
        if corpus := KINDS[recipe.kind].builder(recipe, context).corpus:
            corpus.read_first_rows()
        context.target.preflight(to_yaml(_metadata(recipe)), creating=False)


def _warm_up(recipe: Recipe, context: Context) -> None:
    """As soon as a build is certain, let the consumer import transformers while other work goes on."""
    if KINDS[recipe.kind].library == "transformers":
        context.consumer.start()


def _build(recipe: Recipe, builder: Builder, out: Path, context: Context, result: Result) -> Artifact:
    folder, kind = out / recipe.name, KINDS[recipe.kind]
    check_replaceable(folder)
    files = builder.build()
    with staged(folder) as staging:
        write_files(staging, files)
        result.measurements = measurements = builder.verify(staging)
        recipe.checks.enforce(measurements)
        card = card_files(
            recipe, kind.package, _metadata(recipe), builder.inputs, measurements, builder.card(measurements, staging)
        )
        cleaning = builder.corpus.cleaning.record() if builder.corpus else None
        manifest = Manifest.of(recipe, cleaning, builder.inputs, measurements, files | card)
        records = card | {MANIFEST: manifest.encode()}
        write_files(staging, records)
    result.status, result.folder = "built", folder
    context.reporter.done("Wrote", str(folder))
    return Artifact(folder, manifest, files | records)


def _publish(artifact: Artifact, context: Context, result: Result, dry_run: bool) -> None:
    target, manifest = context.target, artifact.manifest
    title = f"Publish {manifest.kind} with hubtok {manifest.hubtok} ({manifest.fingerprint[:12]})"
    result.repo = target.repo
    try:
        outcome = Commit(target, artifact.files, title, id_gate(artifact, context.consumer), dry_run).make()
    except OutsideError as error:
        raise OutsideError(f"{error}\nThe build is kept. To try again: hubtok publish {artifact.folder}") from None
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
    result = Result(
        str(destination.file) if isinstance(destination, Recipe) else None,
        repo=destination.repo,
        warnings=reporter.warnings,
    )
    try:
        with Consumer() as consumer:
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
