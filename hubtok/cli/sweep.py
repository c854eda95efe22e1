"""`sweep`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hubtok.cli import flags
from hubtok.cli.terminal import Terminal
from hubtok.errors import InputError
from hubtok.version import MANIFEST

if TYPE_CHECKING:
    from hubtok.tools.sweep.runner import Results

_VARY_HELP = "A key and the values to try: options.vocab_size=4000,8000. It may be repeated."


def _check_chart_path(path: Path) -> None:
    """Refuse, before any work, a place where the chart cannot go or would spoil a built folder."""
    folder = path.parent
    if (folder / MANIFEST).exists():
        raise InputError(f"{folder} is a built folder, which a sweep leaves alone. Choose another --out.")
    for place in (folder, *folder.parents):
        if place.exists() and not place.is_dir():
            raise InputError(f"{place} is a file. Give --out a folder for the chart.")
    if path.is_dir():
        raise InputError(f"{path} is a folder, and the chart needs its name. Choose another --out.")


def _print_results(terminal: Terminal, results: "Results", recipe: Path, settings: list[str]) -> None:
    """Print the table, and the recommendation of each ranking."""
    from hubtok.tools.sweep import report

    terminal.table(report.table(results), always=True)
    terminal.line("", "", report.legend(results) + "\n")
    for ranking in results.rankings:
        terminal.line("", "", report.recommendation(ranking))
        if report.is_recommended(ranking, ranking.recommended):
            command = report.build_command(str(recipe), settings, ranking.recommended.overrides)
            terminal.line("", "", f"Or try it: {command}", wrap=False)
    terminal.line("", "", "\n" + report.TRUST)


def sweep(
    recipe: Annotated[Path, typer.Argument(metavar="RECIPE", help="A YAML recipe.", readable=False)],
    vary: Annotated[list[str] | None, typer.Option("--vary", metavar="KEY=A,B,...", help=_VARY_HELP)] = None,
    overrides: flags.Set = None,
    out: Annotated[
        Path, typer.Option("--out", metavar="DIR", help="Write the chart to DIR/<repo name>-sweep.svg.")
    ] = Path("dist"),
    workers: flags.Workers = None,
    scheduler: flags.Scheduler = None,
    as_json: flags.Json = False,
    quiet: flags.Quiet = False,
    debug: flags.Debug = False,
) -> None:
    """Try each combination of settings, and rank the tokenizers."""
    terminal = Terminal(as_json, quiet, debug)
    with terminal.command():
        from hubtok.artifact.folder import write_chunks
        from hubtok.tools.sweep import report
        from hubtok.tools.sweep.report import chart
        from hubtok.tools.sweep.runner import plan_sweep, run_sweep

        settings = overrides or []
        plan = plan_sweep(recipe, vary or [], settings, terminal)
        chart_path = out / f"{plan.name}-sweep.svg"
        _check_chart_path(chart_path)
        results = run_sweep(plan, workers, scheduler, terminal)
        if results.failures:
            terminal.exit_code = InputError.exit_code
        for warning in report.warnings(results):
            terminal.warn(warning)
        for record in report.records(results):
            terminal.json({"recipe": str(recipe), **record, "warnings": terminal.warnings})

        with terminal.catching():  # the table is still worth having if the disk fails
            write_chunks(chart_path, [chart(plan.name, results)], replace=True)
            terminal.done("Wrote", str(chart_path))
        if not (as_json and quiet):
            _print_results(terminal, results, recipe, settings)
