"""`hubtok export`: a tokenizer's file for another runtime, or a whole model."""

from pathlib import Path

from hubtok.artifact.folder import write_file
from hubtok.artifact.store import Store
from hubtok.errors import InputError
from hubtok.progress import Reporter
from hubtok.tokenizer.consumer import Consumer
from hubtok.tokenizer.exports import MODEL_FORMAT, Exported, export_format
from hubtok.tokenizer.exports.speech import in_language
from hubtok.tools.convert import convert
from hubtok.tools.models import require_torch


def export(
    place: str,
    format: str,
    out: Path,
    reporter: Reporter,
    force: bool,
    language: str | None,
    inexact: bool,
    converter: Path | None,
    model: str | None,
) -> Exported:
    """Write `out`, whole or not at all. Returns what its user should know."""
    entry = None if format == MODEL_FORMAT else export_format(format)
    for flag, value, needed in (("converter", converter, "gguf"), ("model", model, MODEL_FORMAT)):
        if value and format != needed:
            raise InputError(f"--{flag} goes only with --format {needed}. Leave it out.")
    with Consumer() as consumer:
        whole = Store.open(place)
        store = in_language(whole, language)
        if entry is None:
            require_torch("--format model")
            from hubtok.tools.models.export import export_model

            return export_model(whole, model, out, force, consumer, reporter)
        if converter:
            return convert(store, converter, out, force, consumer, reporter)
        exported = entry.write(store, consumer)
    if exported.faults and not inexact:
        faults = "\n".join(exported.faults)
        raise InputError(f"{faults}\nNothing was written. If you will see to that yourself, pass --inexact.")
    write_file(out, [exported.data], replace=force)
    return exported
