"""The public functions. Each takes a recipe or a built folder through the stages of a release, in order."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from hubtok.artifact.card import metadata
from hubtok.artifact.folder import Artifact, read_artifact
from hubtok.artifact.manifest import Manifest, fingerprint
from hubtok.artifact.store import Store
from hubtok.artifact.undisclosed import undisclosed
from hubtok.errors import HubtokError, InputError, NewerFormatError, OutsideError
from hubtok.hub.readme import README, front_matter
from hubtok.kinds import KINDS, load_recipe
from hubtok.parallel import available_cores
from hubtok.progress import Reporter, reporting_to
from hubtok.publishing.current import Outcome, fetch_build, find_current
from hubtok.publishing.send import publish_artifact
from hubtok.publishing.target import Target
from hubtok.recipe.document import to_yaml
from hubtok.recipe.load import load_destination
from hubtok.recipe.schema import Destination, Recipe
from hubtok.records import JsonObject, Measurements
from hubtok.result import Result
from hubtok.stages.build import build_folder
from hubtok.stages.kind import Context, Kind, OwnRepo, Pinned
from hubtok.tokenizer.consumer import Consumer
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
    """Build a recipe and publish it, unless what is published is up to date.

    Args:
        recipe: A recipe from `load_recipe`, or the path of one.
        out: The build goes into `out/<repo name>/`.
        dry_run: Find what the commit would change, and send nothing. This needs no token.
        force: Rebuild though nothing changed, and discard edits to the files of an earlier build.
        allow_id_change: Publish even if that breaks trained models, whatever `publish.on_id_change` says.
        workers: Threads to count and train on. By default, one for each core.
        scheduler: The address of a Dask cluster to count on.
        reporter: Is told of progress and warnings. By default nothing is printed.

    Returns:
        A result whose status is "published", "up-to-date", "pull-request" or "dry-run".

    Raises:
        InputError: The recipe or its data is bad.
        RefusedError: Verification, a check or the id gate stopped the release.
        OutsideError: The network, the Hub, the token or the disk failed.

    Example:
        >>> result = hubtok.run("recipes/examples/ctc.yaml", dry_run=True)
        >>> result.status, result.changes["vocab.json"]
        ('dry-run', 'add')
    """
    recipe = _as_recipe(recipe)
    kind = KINDS[recipe.kind]
    folder = Path(out) / recipe.name
    with _session(recipe, reporter, workers, scheduler, allow_id_change) as (context, target, result):
        head = target.preflight(_front_matter(kind, recipe), writing=not dry_run)
        result.repo = target.repo
        if head.files:
            context = context._replace(own_repo=context.own_repo._replace(opened=Store.of_snapshot(head.files)))

        pinned = kind.stages(recipe).pin(recipe, context)
        if not head.files and not dry_run and not target.may_create():
            _read_first_rows(pinned)  # so that a mistyped source leaves no empty repo behind
            target.create()

        wanted = fingerprint(recipe, pinned.record(recipe), pinned.inputs)
        current = None if force else find_current(target, head, wanted, dry_run)
        if current:
            _record(current.outcome, current.manifest, context, result)
            fetch_build(current, folder, context.reporter)
        else:
            _warm_up(kind, context)
            artifact = _build(kind, recipe, pinned, folder, context, force, result)
            _publish(artifact, target, context, dry_run, result)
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
    """Build a recipe and verify it. This needs no account.

    Args:
        recipe: A recipe from `load_recipe`, or the path of one.
        out: The build goes into `out/<repo name>/`.
        force: Discard edits to the files of an earlier build there.
        workers: Threads to count and train on. By default, one for each core.
        scheduler: The address of a Dask cluster to count on.
        reporter: Is told of progress and warnings. By default nothing is printed.

    Returns:
        A result whose status is "built", with the folder and the measurements.

    Raises:
        InputError: The recipe or its data is bad, or the folder holds a person's files.
        RefusedError: Verification or a check failed. An earlier build is left as it was.
        OutsideError: The network, the Hub or the disk failed.

    Example:
        >>> result = hubtok.build("recipes/examples/marathi.yaml", out="dist")
        >>> result.folder.name, result.measurements["vocab_size"]
        ('example-marathi', 600)
    """
    recipe = _as_recipe(recipe)
    kind = KINDS[recipe.kind]
    with _session(recipe, reporter, workers, scheduler) as (context, _, result):
        _warm_up(kind, context)
        pinned = kind.stages(recipe).pin(recipe, context)
        _build(kind, recipe, pinned, Path(out) / recipe.name, context, force, result)
    return result


def publish(
    folder: PathLike,
    *,
    overrides: Iterable[str] = (),
    dry_run: bool = False,
    allow_id_change: bool = False,
    reporter: Reporter | None = None,
) -> Result:
    """Publish a built folder, after checking its hashes.

    Args:
        folder: A folder that this or an earlier release of hubtok built.
        overrides: Settings of `repo` and `publish.*`, each of the form `KEY=VALUE`.
        dry_run: Find what the commit would change, and send nothing.
        allow_id_change: Publish even if that breaks trained models, whatever `publish.on_id_change` says.
        reporter: Is told of progress and warnings. By default nothing is printed.

    Returns:
        A result whose status is "published", "up-to-date", "pull-request" or "dry-run".

    Raises:
        InputError: The folder is not as it was built.
        RefusedError: The id gate stopped the release.
        OutsideError: The network, the Hub or the token failed.

    Example:
        >>> folder = hubtok.build("recipes/examples/ctc.yaml").folder
        >>> hubtok.publish(folder, overrides=["repo=me/my-ctc"], dry_run=True).repo
        'me/my-ctc'
    """
    artifact = read_artifact(Path(folder))
    manifest = artifact.manifest
    if manifest.kind not in KINDS:
        raise NewerFormatError(f"{folder} is a {manifest.kind}, a kind from a newer hubtok. Upgrade hubtok.")
    destination = load_destination(manifest.recipe, str(artifact.folder / MANIFEST), overrides)
    with _session(destination, reporter, allow_id_change=allow_id_change) as (context, target, result):
        result.folder = artifact.folder
        result.measurements = manifest.measurements
        if (sent := undisclosed(artifact)) is not artifact:
            context.reporter.warn(
                f"hubtok {manifest.hubtok} wrote rows and paths into a card, so a short card is sent in its place. "
                "For a full one, run the recipe again."
            )
        target.preflight(front_matter(sent.files[README]), writing=not dry_run)
        _publish(sent, target, context, dry_run, result)
    return result


def check_online(recipe: Recipe, reporter: Reporter, on_planned: Callable[[JsonObject], None]) -> None:
    """Check that the sources can be read and the repo written, changing nothing.

    `on_planned` gets the keys that say how the sources will be read.
    """
    kind = KINDS[recipe.kind]
    with _session(recipe, reporter) as (context, target, _):
        pinned = kind.stages(recipe).pin(recipe, context)
        if pinned.corpus:
            for source in pinned.corpus.sources.all:
                pinned.corpus.start_of(source)
            on_planned(pinned.corpus.plan_keys())
        head = target.preflight(_front_matter(kind, recipe))
        if not head.files and not target.may_create():
            reporter.warn(f"{target.repo} does not exist, and only creating it shows whether this token may.")


def _as_recipe(recipe: Recipe | PathLike) -> Recipe:
    return recipe if isinstance(recipe, Recipe) else load_recipe(recipe)


def _front_matter(kind: Kind, recipe: Recipe) -> str:
    return to_yaml(metadata(recipe, kind.library, kind.tags))


def _read_first_rows(pinned: Pinned) -> None:
    if corpus := pinned.corpus:
        for source in corpus.sources.all:
            corpus.has_first_row(source)


def _warm_up(kind: Kind, context: Context) -> None:
    """Let the consumer import transformers while other work goes on. Call it as soon as a build is certain."""
    if kind.library == "transformers":
        context.consumer.start()


def _build(
    kind: Kind, recipe: Recipe, pinned: Pinned, folder: Path, context: Context, force: bool, result: Result
) -> Artifact:
    def keep_measurements(measurements: Measurements) -> None:
        result.measurements = dict(measurements)  # a failed check's result has them too

    artifact = build_folder(kind, recipe, pinned, folder, context, force, keep_measurements)
    result.status = "built"
    result.folder = folder
    return artifact


def _publish(artifact: Artifact, target: Target, context: Context, dry_run: bool, result: Result) -> None:
    result.repo = target.repo
    try:
        outcome = publish_artifact(target, artifact, context.consumer, dry_run)
    except OutsideError as error:
        raise OutsideError(f"{error}\nThe build is kept. To try again: hubtok publish {artifact.folder}") from None
    _record(outcome, artifact.manifest, context, result)


def _record(outcome: Outcome, manifest: Manifest, context: Context, result: Result) -> None:
    """Put what a publish came to into the result."""
    for notice in outcome.notices:
        context.reporter.warn(notice)
    result.status = outcome.status
    result.url = outcome.url
    result.commit = outcome.commit
    result.changes = outcome.changes
    result.measurements = manifest.measurements


@contextmanager
def open_context(target: Target, workers: int | None, scheduler: str | None = None) -> Iterator[Context]:
    """Yield what the stages of a recipe share. They get its repo only as something to read."""

    def open_repo() -> Store | None:
        files = target.head().files
        return Store.of_snapshot(files) if files else None

    with Consumer() as consumer:
        own_repo = OwnRepo(target.is_named, open_repo)
        yield Context(target.reporter, consumer, workers or available_cores(), scheduler, own_repo)


@contextmanager
def _session(
    destination: Destination,
    reporter: Reporter | None,
    workers: int | None = None,
    scheduler: str | None = None,
    allow_id_change: bool = False,
) -> Iterator[tuple[Context, Target, Result]]:
    """Yield what the stages share, the repo, and the result to fill in. An error carries that result out with it."""
    if workers is not None and workers < 1:
        raise InputError(f"workers must be 1 or more, not {workers}.")
    reporter = reporter or Reporter()
    reporter.warnings = []  # a new list, since the result of an earlier run holds the old one
    recipe_file = str(destination.file) if isinstance(destination, Recipe) else None
    result = Result(recipe_file, repo=destination.repo, warnings=reporter.warnings)
    target = Target(destination, reporter, allow_id_change)
    try:
        with reporting_to(reporter), open_context(target, workers, scheduler) as context:
            yield context, target, result
    except HubtokError as error:
        error.result = result.failed(error)
        raise
