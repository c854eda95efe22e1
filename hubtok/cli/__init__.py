"""The command line: arguments and printing, and the one place that catches errors."""

import atexit
import gc
import signal
import sys

import typer

from hubtok.cli import inspect, recipes, release
from hubtok.version import __version__

app = typer.Typer(
    help="Build, verify and publish tokenizers to the Hugging Face Hub from a YAML recipe.",
    epilog="Exit codes: 0 done, 1 something outside failed, 2 bad recipe or input, 3 refused.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    release.run,
    release.build,
    release.publish,
    recipes.check,
    recipes.init,
    recipes.schema,
    inspect.show,
    inspect.compare,
    inspect.diff,
    inspect.export,
):
    app.command()(command)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"hubtok {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    _: bool = typer.Option(False, "--version", callback=_print_version, is_eager=True, help="Print the version."),
) -> None:
    """Holds the flags that come before a command."""


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # unwind, so that nothing is left half written
    gc.set_threshold(200_000)  # the imports make a million objects that all stay, and the work is in arrays
    atexit.register(gc.freeze)
    app(prog_name="hubtok")
