"""`sweep`."""

from typing import Annotated

import typer

from hubtok.cli import flags
from hubtok.cli.terminal import Terminal
from hubtok.errors import InputError

_VARY_HELP = "A key and the values to try: options.vocab_size=4000,8000. It may be repeated."


def sweep(
    terminal: Terminal,
    recipe: flags.Recipe,
    vary: Annotated[list[str] | None, typer.Option("--vary", metavar="KEY=A,B,...", help=_VARY_HELP)] = None,
    overrides: flags.Set = None,
    workers: flags.Workers = None,
    scheduler: flags.Scheduler = None,
) -> None:
    """Try each combination of settings, and rank the tokenizers."""
    from hubtok.tools.sweep import report
    from hubtok.tools.sweep.runner import plan_sweep, run_sweep

    settings = overrides or []
    results = run_sweep(plan_sweep(recipe, vary or [], settings, terminal), workers, scheduler, terminal)
    if results.failures:
        terminal.exit_code = InputError.exit_code
    for warning in report.warnings(results):
        terminal.warn(warning)
    for record in report.records(results):
        terminal.json({"recipe": str(recipe), **record, "warnings": terminal.warnings})
    if terminal.as_json and terminal.quiet:
        return
    terminal.table(report.table(results), always=True)
    terminal.line("", "", report.legend(results) + "\n")
    for ranking in results.rankings:
        terminal.line("", "", report.recommendation(ranking))
        if report.is_recommended(ranking, ranking.recommended):
            command = report.build_command(str(recipe), settings, ranking.recommended.overrides)
            terminal.line("", "", f"Or try it: {command}", wrap=False)
    terminal.line("", "", "\n" + report.TRUST)
