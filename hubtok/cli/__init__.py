"""The command line: arguments and printing, and the one place that catches errors."""

import atexit
import gc
import os
import sys
from collections.abc import Callable

import typer

from hubtok.cli import inspect, recipes, release, sweep, text, verify
from hubtok.cli.signals import heed_stop_signals
from hubtok.cli.terminal import with_terminal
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
_COMMANDS: list[Callable[..., None]] = [release.run, release.build, release.publish]
_COMMANDS += [recipes.check, recipes.init, recipes.schema, text.audit, sweep.sweep, verify.verify]
_COMMANDS += [inspect.show, inspect.compare, inspect.diff, inspect.export, text.text]
for command in _COMMANDS:
    app.command()(command if command is recipes.schema else with_terminal(command))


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
    encoding = "utf-8" if sys.platform == "win32" else None  # there a pipe gets a code page that lacks most scripts
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding=encoding, errors="backslashreplace")  # type: ignore[union-attr]
    if "--debug" not in sys.argv:
        os.environ["RUST_BACKTRACE"] = "0"
    heed_stop_signals()
    gc.set_threshold(200_000)  # the imports make a million objects that all stay, and the work is in arrays
    atexit.register(gc.freeze)
    app(prog_name="hubtok", windows_expand_args=False)
