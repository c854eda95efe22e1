"""`hubtok export`: a tokenizer's file for another runtime, or a whole model."""

from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from hubtok.artifact.folder import write_file
from hubtok.artifact.store import Store
from hubtok.errors import InputError
from hubtok.progress import Reporter
from hubtok.tokenizer.consumer import Consumer
from hubtok.tokenizer.exports import MODEL_FORMAT, Exported, export_format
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
    model: str | None = None


def export(request: Request, reporter: Reporter) -> Exported:
    """Write `request.out`, whole or not at all. Returns what its user should know."""
    entry = None if request.format == MODEL_FORMAT else export_format(request.format)
    for flag, value, format in (("converter", request.converter, "gguf"), ("model", request.model, MODEL_FORMAT)):
        if value and request.format != format:
            raise InputError(f"--{flag} goes only with --format {format}. Leave it out.")
    with Consumer() as consumer:
        store = in_language(Store.open(request.place), request.language)
        if entry is None:
            if find_spec("torch") is None:
                raise InputError("--format model needs PyTorch. Install the extra: pip install 'hubtok[torch]'")
            from hubtok.tools.model_export import export_model

            return export_model(
                Store.open(request.place), request.model, request.out, request.force, consumer, reporter
            )
        if request.converter:
            return convert(store, request.converter, request.out, request.force, consumer, reporter)
        exported = entry.writer()(store, consumer)
    if exported.faults and not request.inexact:
        faults = "\n".join(exported.faults)
        raise InputError(f"{faults}\nNothing was written. If you will see to that yourself, pass --inexact.")
    write_file(request.out, exported.data, replace=request.force)
    return exported
