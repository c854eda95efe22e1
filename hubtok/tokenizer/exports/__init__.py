"""The formats that a tokenizer can be exported in. A writer refuses a tokenizer to which its format gives other ids."""

from collections.abc import Mapping
from pkgutil import resolve_name
from typing import TYPE_CHECKING, NamedTuple, cast

from hubtok.errors import InputError, suggestion

if TYPE_CHECKING:
    from hubtok.artifact.store import Store
    from hubtok.tokenizer.consumer import Consumer


class Exported(NamedTuple):
    data: bytes
    notes: tuple[str, ...] = ()  # what its user should know
    details: Mapping[str, object] = {}  # what the runtime needs besides the file
    faults: tuple[str, ...] = ()  # how it silently gives other ids or loses text. The command then needs --inexact.


class ExportFormat(NamedTuple):
    name: str  # as --format gives it
    summary: str  # for --help
    function: str  # MODULE:NAME of its writer, which is imported only when it is used

    def write(self, store: "Store", consumer: "Consumer") -> Exported:
        return cast(Exported, resolve_name(f"{__name__}.{self.function}")(store, consumer))


MODEL_FORMAT = "model"  # a folder with weights, which `hubtok.tools` writes
EXPORT_FORMATS = {
    entry.name: entry
    for entry in (
        ExportFormat("gguf", "a vocabulary for llama.cpp", "gguf:write_gguf"),
        ExportFormat("sentencepiece", "SentencePiece's .model", "sentencepiece:write_model"),
        ExportFormat("tiktoken", "tiktoken's ranks", "ranks:write_ranks"),
        ExportFormat("pairs", "a pair table", "ranks:write_pairs"),
        ExportFormat("tokens", "sherpa-onnx's tokens.txt", "tokens:write_tokens"),
        ExportFormat("flashlight", "a token a line", "decoders:write_token_list"),
        ExportFormat("fairseq", "fairseq's dict.ltr.txt", "decoders:write_dictionary"),
    )
}


def export_format(name: str) -> ExportFormat:
    if name not in EXPORT_FORMATS:
        raise InputError(f"There is no export format {name}. {suggestion(name, [*EXPORT_FORMATS, MODEL_FORMAT])}")
    return EXPORT_FORMATS[name]
