"""`show`, `compare`, `diff` and `export`: for any tokenizer, on the Hub or on disk."""

import os
import sys
from itertools import cycle
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.text import Text

from hubtok.cli import flags
from hubtok.cli.terminal import Terminal, safe
from hubtok.display import size_text
from hubtok.errors import InputError, RefusedError, plural
from hubtok.records import JsonObject
from hubtok.tokenizer.exports import EXPORT_FORMATS

if TYPE_CHECKING:
    from hubtok.tools.compare import Comparison

_COLOURS = ("black on #a5d8ff", "black on #ffd8a8", "black on #b2f2bb", "black on #eebefa")
_FORMAT_HELP = "; ".join(f"{entry.name}: {entry.summary}" for entry in EXPORT_FORMATS.values())
_FORMAT_HELP += "; model: the base's model, grown or trimmed to the tokenizer."


def _print_tokens(terminal: Terminal, tokens: list[str], ids: list[int]) -> None:
    """Print each token, followed by its id. Terminals disagree on the width of Indic text, so no columns."""
    line = Text()
    for token, number, colour in zip(map(safe, tokens), ids, cycle(_COLOURS), strict=False):
        cell = Text.assemble((token, colour), (f"[{number}]", "dim"), " ")
        if line and max(len(line + cell), (line + cell).cell_len) > terminal.output.width:
            terminal.output.print(line, soft_wrap=True)
            line = Text()
        line += cell
    terminal.output.print(line, soft_wrap=True)


def _given_text(argument: str) -> str:
    """The text itself, or stdin for `-`."""
    data = sys.stdin.buffer.read() if argument == "-" else os.fsencode(argument)
    try:
        return data.decode()
    except UnicodeError:
        raise InputError("The text is not UTF-8. Convert it first.") from None


def show(
    terminal: Terminal,
    tokenizer: flags.Tokenizer,
    text: Annotated[str, typer.Argument(metavar="TEXT", help="The text, or - to read it from stdin.")],
) -> None:
    """Show a text's tokens, with their ids."""
    from hubtok.artifact.store import Store
    from hubtok.tokenizer.compare import readable_tokens
    from hubtok.tokenizer.consumer import Consumer
    from hubtok.tokenizer.measure import lost_in

    with Consumer() as consumer:
        text = _given_text(text)
        loaded = consumer.load(Store.open(tokenizer))
        encoded = loaded.encode([text])
        (ids,) = encoded.ids
        names = readable_tokens(loaded)
        tokens = [names[number] for number in ids]
        terminal.json(
            {"tokenizer": tokenizer, "text": text, "ids": ids, "tokens": tokens, "round_trips": not encoded.changed}
        )
        if not terminal.as_json:
            _print_tokens(terminal, tokens, ids)
            size = len(text.encode())
            lost = lost_in([text], encoded)
            compression = f"{lost:.0f}% lost" if lost else f"{size / max(len(ids), 1):.2f} bytes per token"
            terminal.line("", "", f"{plural(len(ids), 'token')}, {plural(size, 'byte')}, {compression}")
            if encoded.changed:
                terminal.warn(f"It does not round-trip, and decodes as: {encoded.changed[0]}")


def _comparison_record(comparison: "Comparison", name: str) -> JsonObject:
    """One tokenizer's line of `compare --json`."""
    text = {key: value for key, value in comparison.text.items() if key != "heldout"}
    measurements: JsonObject = dict(comparison.figures[name])
    if comparison.sources:
        sources = comparison.sources.items()
        measurements["sources"] = {label: {**part.figures[name], "text": part.text} for label, part in sources}
    return {"tokenizer": name, "text": text, "cleaned": name in comparison.cleaned, "measurements": measurements}


def _print_comparison(terminal: Terminal, comparison: "Comparison") -> None:
    from hubtok.tokenizer import measure

    run = [figures for figures in comparison.figures.values() if "rows_run" in figures]
    more = [key for key in measure.MODEL_FIGURES if any(figures.get(key) is not None for figures in run)]
    terminal.table(measure.figures_table(comparison.figures, [*measure.SUBWORD_FIGURES, *more]), always=True)
    text = comparison.text
    name = text["name"] if text["whole"] else f"a sample of {text['name']}"
    terminal.line("", "", f"On {name}: {plural(text['rows'], 'row')}, {size_text(text['bytes'])}.")
    if run:
        terminal.line("", "", f"The models were run on {plural(run[0]['rows_run'], 'row')} of it.")
    for tokenizer in comparison.cleaned:
        terminal.line("", "", f"For {tokenizer} the text was first cleaned by that tokenizer's own rules.")


def compare(
    terminal: Terminal,
    tokenizers: Annotated[list[str], typer.Argument(metavar="TOKENIZER", help="Folders or Hub ids.")],
    texts: Annotated[
        list[str],
        typer.Option(
            "--text",
            metavar="SOURCE",
            help="A source as in a recipe: a path, '{path: ID, split: test}' or a list. Repeat it for more texts.",
        ),
    ],
    weights: Annotated[bool, typer.Option("--weights", help="Run the models on the text too.")] = False,
    workers: flags.Workers = None,
) -> None:
    """Measure tokenizers, in a table for each text."""
    from hubtok.tools.compare import compare as compare_tokenizers

    for comparison in compare_tokenizers(tokenizers, texts, workers, terminal, weights):
        if terminal.as_json:
            for name in comparison.figures:
                terminal.json(_comparison_record(comparison, name))
        else:
            for part in (comparison, *comparison.sources.values()):
                _print_comparison(terminal, part)


def diff(
    terminal: Terminal,
    old: Annotated[str, typer.Argument(metavar="OLD", help="A folder, or a Hub id with an optional @REVISION.")],
    new: Annotated[str, typer.Argument(metavar="NEW", help="Likewise.")],
) -> None:
    """Say whether a model trained on OLD survives NEW."""
    from hubtok.artifact.store import Store
    from hubtok.tokenizer.consumer import Consumer
    from hubtok.tools.compare import difference

    with Consumer() as consumer:
        breaks, notices, _ = difference(Store.open(old), Store.open(new), consumer)
        terminal.json({"old": old, "new": new, "survives": not breaks, "breaks": breaks, "notices": notices})
        if breaks:
            terminal.line("✗ ", "red", f"A model trained on {old} does not survive {new}:")
            terminal.exit_code = RefusedError.exit_code
        elif notices:
            terminal.line("✓ ", "green", f"A model trained on {old} survives {new}:")
        else:
            terminal.line("✓ ", "green", f"A model trained on {old} survives {new}: they behave the same.")
        for line in (*breaks, *notices):
            terminal.line("  - ", "", line)


def export(
    terminal: Terminal,
    tokenizer: Annotated[str, typer.Argument(metavar="FOLDER", help="A folder, or a Hub id.")],
    format: Annotated[str, typer.Option("--format", metavar="FORMAT", help=_FORMAT_HELP)],
    out: Annotated[Path, typer.Option("--out", metavar="FILE", help="The file to write, or for a model the folder.")],
    force: Annotated[bool, typer.Option("--force", help="Replace FILE if it holds something else.")] = False,
    language: Annotated[
        str | None,
        typer.Option("--language", metavar="CODE", help="Which vocabulary, if there is one for each language."),
    ] = None,
    inexact: Annotated[
        bool, typer.Option("--inexact", help="Write FILE even if its runtime needs your help to give the same result.")
    ] = False,
    converter: Annotated[
        Path | None,
        typer.Option(
            "--converter", metavar="PATH", help="For a whole model as gguf: llama.cpp's convert_hf_to_gguf.py."
        ),
    ] = None,
    model: Annotated[
        str | None, typer.Option("--model", metavar="ID", help="For --format model: a model with the base's tokenizer.")
    ] = None,
) -> None:
    """Write a tokenizer, or its whole model, in another format."""
    from hubtok.tools.export import export as write

    exported = write(tokenizer, format, out, terminal, force, language, inexact, converter, model)
    size = sum(path.stat().st_size for path in [out, *out.rglob("*")] if path.is_file())
    terminal.done("Wrote", f"{out}  {size_text(size)}")
    for name, value in exported.details.items():
        terminal.line("", "", f"{name}={value!r}", wrap=False)
    warnings = [*exported.faults, *exported.notes]
    for warning in warnings:
        terminal.warn(warning)
    terminal.json(
        {"tokenizer": tokenizer, "format": format, "file": str(out), **exported.details, "warnings": warnings}
    )
