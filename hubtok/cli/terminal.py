"""All printing. Text from a corpus or a recipe is never read as markup or as an escape, and no token is shown."""

import json
import logging
import re
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import update_wrapper
from inspect import Signature, signature
from typing import Any

import typer
from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.progress import BarColumn, Progress, TimeRemainingColumn
from rich.table import Table as RichTable
from rich.text import Text

from hubtok.cli import flags
from hubtok.display import inert, size_text
from hubtok.errors import HubtokError, OutsideError
from hubtok.progress import Reporter, Table, reporting_to
from hubtok.secrets import redact, redact_tokens
from hubtok.stopping import on_forced_stop

_INDENT = 13
_LOG_SECONDS = 15  # between progress lines when there is no terminal to draw a bar on
# A character of what GitHub Actions and Azure Pipelines would run as a command, if they found it in a log.
_WORKFLOW_COMMAND = re.compile(
    r"(?<=##)\[|(?<=##vso)\[|(?:(?<=\s:)|(?<=^:)):(?=\S)"
    r"|(?<=:):(?=(?i:error|warning|notice|debug|echo|(?:end)?group|(?:add|remove|set|save|stop)-\w+)[: ])"
)


def safe(text: str) -> str:
    """`text` with no secret, and nothing that a terminal or a CI runner would act on."""
    shown = "\n".join(inert(line) for line in redact(text).split("\n"))
    return _WORKFLOW_COMMAND.sub(lambda found: f"\\x{ord(found[0]):x}", shown)


def _wrapped(line: str, width: int) -> Iterator[str]:
    """Wrap a line by the terminal's cells, never inside a URL or a short bracket. A list item's lines hang."""
    bullet = re.match(r" *- ", line)
    hanging = " " * bullet.end() if bullet else ""
    current = ""
    for word in re.findall(r" *(?:\([^()]{1,20}\)\S*|\S+)", line):
        if current.strip(" -") and cell_len(current + word) > width:
            yield current
            current = hanging
            word = word.lstrip()
        current += word
    yield current


class Terminal(Reporter):
    """The reporter that prints. With `as_json`, stdout gets only `json` records, and all else goes to stderr."""

    def __init__(self, as_json: bool = False, quiet: bool = False, debug: bool = False) -> None:
        super().__init__()
        self.as_json = as_json
        self.exit_code = 0
        self.quiet = quiet
        self._debug = debug
        self.errors = Console(stderr=True, markup=False, highlight=False, emoji=False)
        self.output = self.errors if as_json else Console(markup=False, highlight=False, emoji=False)
        self._bar: Progress | None = None
        self._bar_lock = threading.RLock()  # one thread may print a line while another moves the bar
        self._step = ""
        self._logged = time.monotonic()
        logging.disable(logging.CRITICAL)  # hubtok reports what the libraries would log, and with no token in it

    def line(self, mark: str, style: str, text: str, console: Console | None = None, wrap: bool = True) -> None:
        """Print a line. On a terminal it wraps between words; through a pipe it stays whole, for grep."""
        self._end_bar()
        console = console or self.output
        gap = " " * len(mark)
        lines = safe(text).split("\n")
        if console.is_terminal and wrap:
            lines = [part for line in lines for part in _wrapped(line, console.width - len(mark))]
        console.print(Text.assemble((mark, style), f"\n{gap}".join(lines)), soft_wrap=True)

    def result(self, step: str, summary: str) -> None:
        """Like `done`, for a line that --quiet keeps."""
        if not (self.quiet and self.as_json):
            self.line(f"✓ {step}".ljust(_INDENT), "green", summary)

    def done(self, step: str, summary: str) -> None:
        if not self.quiet:
            self.result(step, summary)

    def note(self, message: str) -> None:
        if not self.quiet:
            self.line(" " * _INDENT, "", message)

    def block(self, text: str) -> None:
        """Print lines for a person to copy, as they are."""
        if not self.quiet:
            self.line("", "", f"\n{text}\n", wrap=False)

    def heading(self, text: str) -> None:
        """Print the name of the recipe whose lines follow."""
        if not self.quiet:
            self.output.print(Text(safe(text), "bold"), soft_wrap=True)

    def warned(self, message: str) -> None:
        self.line("! ", "yellow", message, self.errors)

    def waiting(self, message: str) -> None:
        self.line("… ", "yellow", message, self.errors)

    def table(self, table: Table, always: bool = False) -> None:
        """Print a table, less its empty columns. With `always`, it is a result that --quiet keeps."""
        if self.quiet and not always:
            return
        self._end_bar()
        used = [n for n in range(len(table.header)) if any(row[n] for row in table.rows)]
        drawn = RichTable(box=box.SIMPLE_HEAD, padding=(0, 1), collapse_padding=True, show_edge=False)
        for n in used:
            right = table.align[n] == "r"
            drawn.add_column(
                Text(safe(table.header[n])), justify="right" if right else "left", overflow="fold", no_wrap=n == 0
            )
        for number, row in enumerate(table.rows):
            style = "yellow" if number in table.highlighted else None
            drawn.add_row(*(Text(safe(row[n])) for n in used), style=style)
        self.output.print("", drawn, "")

    def json(self, record: object) -> None:
        """Print one line of JSON, if --json was given."""
        if self.as_json:
            line = redact_tokens(json.dumps(record))
            print(_WORKFLOW_COMMAND.sub(lambda found: f"\\u{ord(found[0]):04x}", line), flush=True)

    def progress(self, step: str, done: int, total: int, in_bytes: bool = False) -> None:
        amount = f"{size_text(done)} of {size_text(total)}" if in_bytes else f"{done:,} of {total:,}"
        if self.quiet:
            return
        with self._bar_lock:
            if self._bar is None or step != self._step:
                self._end_bar()
                self._bar, self._step = self._started_bar(step), step
            (task,) = self._bar.tasks
            self._bar.update(task.id, description=amount, completed=done, total=total)
            if not self.errors.is_terminal and time.monotonic() - self._logged > _LOG_SECONDS:
                self._logged = time.monotonic()
                left = f", {timedelta(seconds=task.time_remaining)} left" if task.time_remaining else ""
                self.errors.print(f"  {step}: {amount}{left}", soft_wrap=True)

    def _started_bar(self, step: str) -> Progress:
        """Where there is no terminal the bar is not drawn, and only tells the time that is left."""
        left = TimeRemainingColumn(compact=True)
        columns = (f"  {step:<{_INDENT - 3}}", BarColumn(24), "{task.description}", left, "left")
        bar = Progress(*columns, console=self.errors, transient=True, disable=not self.errors.is_terminal)
        bar.add_task("")
        bar.start()
        return bar

    def _end_bar(self) -> None:
        with self._bar_lock:
            bar = self._bar
            self._bar = None
            if bar:
                bar.stop()

    def say_interrupted(self) -> None:
        """End the progress bar, which gives the cursor back, and say what is left."""
        self._end_bar()
        self.line("✗ ", "red", "Interrupted. Earlier output is intact, and finished counts are cached.", self.errors)

    @contextmanager
    def catching(self) -> Iterator[list[HubtokError]]:
        """Report an error and go on. The list that is yielded holds it afterwards."""
        caught: list[HubtokError] = []
        try:
            yield caught
        except (BrokenPipeError, SystemExit, GeneratorExit, KeyboardInterrupt):  # typer ends `hubtok | head` quietly
            raise
        except BaseException as error:  # Rust's panics are not Exceptions
            caught.append(_explained(error))
            self._end_bar()
            if self._debug:
                print(safe(traceback.format_exc()), file=sys.stderr)
            self.line("✗ ", "red", str(caught[0]), self.errors)
            self.exit_code = max(self.exit_code, caught[0].exit_code)
        finally:
            self._end_bar()


def with_terminal(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command --json, --quiet and --debug in place of its first argument, a `Terminal`, and catch its errors."""

    def run(as_json: flags.Json = False, quiet: flags.Quiet = False, debug: flags.Debug = False, **given: Any) -> None:
        terminal = Terminal(as_json, quiet, debug)
        try:
            with reporting_to(terminal), on_forced_stop(terminal.say_interrupted), terminal.catching() as caught:
                command(terminal, **given)
        except KeyboardInterrupt:
            terminal.say_interrupted()
            raise typer.Exit(130) from None
        for error in caught:
            terminal.json({"status": "failed", "error": str(error)})
        raise typer.Exit(terminal.exit_code)

    _, *own, _ = [*signature(command).parameters.values(), *signature(run).parameters.values()]
    vars(run)["__signature__"] = Signature(own)
    return update_wrapper(run, command, ("__name__", "__doc__"))


def _explained(error: BaseException) -> HubtokError:
    """Any error as one that a user can read."""
    if isinstance(error, HubtokError):
        return error
    if isinstance(error, MemoryError):
        return OutsideError("The machine ran out of memory. Set `max_bytes`, or use fewer --workers.")
    if isinstance(error, OSError):
        return OutsideError(f"{error.filename}: {error.strerror}." if error.filename else f"{error}.")
    return HubtokError(f"hubtok met a fault of its own: {error!r}. Run again with --debug, and report the output.")
