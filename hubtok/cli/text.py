"""`text`."""

from pathlib import Path
from typing import Annotated

import typer

import hubtok
from hubtok.cli import flags
from hubtok.cli.terminal import Terminal
from hubtok.display import size_text
from hubtok.errors import plural

_FORMAT_HELP = "rows (the cleaned training rows, a line each) or lexicon (each distinct word with its tokens)."


def text(
    recipe: Annotated[Path, typer.Argument(metavar="RECIPE", help="A YAML recipe.", readable=False)],
    out: Annotated[Path, typer.Option("--out", metavar="FILE", help="The file to write.")],
    format: Annotated[str, typer.Option("--format", metavar="FORMAT", help=_FORMAT_HELP)] = "rows",
    overrides: flags.Set = None,
    force: Annotated[bool, typer.Option("--force", help="Replace FILE if it holds something else.")] = False,
    workers: flags.Workers = None,
    scheduler: flags.Scheduler = None,
    as_json: flags.Json = False,
    quiet: flags.Quiet = False,
    debug: flags.Debug = False,
) -> None:
    """Write the cleaned text for an n-gram model, or a lexicon."""
    from hubtok.analysis.text import write_text

    terminal = Terminal(as_json, quiet, debug)
    with terminal.command():
        loaded = hubtok.load_recipe(recipe, overrides or ())
        written = write_text(loaded, out, format, force, workers, scheduler, terminal)
        terminal.done("Wrote", f"{out}  {plural(written.lines, 'line')}, {size_text(written.bytes)}")
        record = {"recipe": str(recipe), "format": format, "file": str(out)}
        terminal.json({**record, **written._asdict(), "warnings": terminal.warnings})
