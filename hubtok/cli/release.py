"""`run`, `build` and `publish`."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

import hubtok
from hubtok.cli import flags
from hubtok.cli.terminal import Terminal
from hubtok.errors import InputError
from hubtok.result import Result

_STEPS = {"published": "Published", "up-to-date": "Up to date", "pull-request": "Proposed"}


def _print_result(terminal: Terminal, result: Result) -> None:
    """Print the last line of a run that did not fail. A build has printed its own."""
    if result.status in _STEPS:
        terminal.result(_STEPS[result.status], f"{result.url}  (commit {(result.commit or '')[:7]})")
    elif result.status == "dry-run" and result.changes:
        changes = "".join(f"\n{change:<7}{name}" for name, change in result.changes.items())
        terminal.result("Dry run", f"{result.repo} would get one commit:{changes}")
    elif result.status == "dry-run":
        terminal.result("Dry run", f"{result.repo} would not change")


def _report(terminal: Terminal, recipe: str | None, work: Callable[[], Result]) -> None:
    terminal.warnings = []
    with terminal.catching() as caught:
        result = work()
        _print_result(terminal, result)
    for error in caught:
        result_so_far = error.result or Result(recipe, warnings=terminal.warnings)
        result = result_so_far.failed(error)
    terminal.json(result.record())


def _each(
    terminal: Terminal, paths: list[Path], overrides: list[str] | None, work: Callable[["hubtok.Recipe"], Result]
) -> None:
    """Do the work for each recipe. One failed recipe does not stop the others."""
    first_to_build: dict[str, Path] = {}  # by the folder's name

    def load_and_work(path: Path) -> Result:
        recipe = hubtok.load_recipe(path, overrides or ())
        first = first_to_build.setdefault(recipe.name, path)
        if first.resolve() != path.resolve():
            raise InputError(
                f"{path} and {first} both build {recipe.name}. Give each its own `repo`, or run them apart."
            )
        return work(recipe)

    for number, path in enumerate(paths):
        if len(paths) > 1:
            terminal.heading(f"\n{path}" if number else str(path))
        _report(terminal, str(path), partial(load_and_work, path))


def run(
    terminal: Terminal,
    recipes: flags.Recipes,
    out: flags.Out = Path("dist"),
    overrides: flags.Set = None,
    dry_run: flags.DryRun = False,
    force: flags.Force = False,
    allow_id_change: flags.AllowIdChange = False,
    workers: flags.Workers = None,
    scheduler: flags.Scheduler = None,
) -> None:
    """Build, then publish; or do nothing, if up to date."""
    work = partial(hubtok.run, out=out, force=force, workers=workers, scheduler=scheduler, reporter=terminal)
    _each(terminal, recipes, overrides, partial(work, dry_run=dry_run, allow_id_change=allow_id_change))


def build(
    terminal: Terminal,
    recipes: flags.Recipes,
    out: flags.Out = Path("dist"),
    overrides: flags.Set = None,
    force: Annotated[bool, typer.Option("--force", help="Discard edits to the files of an earlier build.")] = False,
    workers: flags.Workers = None,
    scheduler: flags.Scheduler = None,
) -> None:
    """Build and verify, with no account."""
    work = partial(hubtok.build, out=out, force=force, workers=workers, scheduler=scheduler, reporter=terminal)
    _each(terminal, recipes, overrides, work)


def publish(
    terminal: Terminal,
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="A folder that hubtok built.", readable=False)],
    overrides: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Override repo or publish.*.")
    ] = None,
    dry_run: flags.DryRun = False,
    allow_id_change: flags.AllowIdChange = False,
) -> None:
    """Publish a built folder, after checking its hashes."""
    work = partial(hubtok.publish, folder, dry_run=dry_run, allow_id_change=allow_id_change, reporter=terminal)
    _report(terminal, None, partial(work, overrides=overrides or ()))
