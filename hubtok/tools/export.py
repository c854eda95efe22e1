"""`hubtok export`: a tokenizer's file for another runtime, or a whole model."""

from pathlib import Path
from typing import NamedTuple

from hubtok.artifact.folder import write_file
from hubtok.artifact.store import Store
from hubtok.errors import InputError
from hubtok.progress import Reporter
from hubtok.tokenizer.consumer import Consumer
from hubtok.tokenizer.exports import Exported, export_format
from hubtok.tokenizer.exports.speech import in_language
from hubtok.tools.convert import convert


class Request(NamedTuple):
    """The command's arguments."""

    place: str
    format: str
    out: Path
    force: bool = False
    language: str | None = None
    inexact: bool = False
    converter: Path | None = None


def export(request: Request, reporter: Reporter) -> Exported:
    """Write `request.out`, whole or not at all. Returns what its user should know."""
    entry = export_format(request.format)
    if request.converter and entry.name != "gguf":
        raise InputError("--converter goes only with --format gguf. Leave it out.")
    with Consumer() as consumer:
        store = in_language(Store.open(request.place), request.language)
        if request.converter:
            return convert(store, request.converter, request.out, request.force, consumer, reporter)
        exported = entry.writer()(store, consumer)
    if exported.faults and not request.inexact:
        faults = "\n".join(exported.faults)
        raise InputError(f"{faults}\nNothing was written. If you will see to that yourself, pass --inexact.")
    write_file(request.out, exported.data, replace=request.force)
    return exported
