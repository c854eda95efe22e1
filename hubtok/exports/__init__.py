"""Write a stored tokenizer in other runtimes' formats. This is the formats' registry.

`hubtok --help` imports this module, so each format's own module is imported only when it is used.
"""

from hubtok.errors import InputError, suggestion
from hubtok.exports.format import ExportFormat, Writer


def _tiktoken() -> Writer:
    from hubtok.exports.tiktoken import write_ranks

    return write_ranks


def _gguf() -> Writer:
    from hubtok.exports.gguf import write_gguf

    return write_gguf


def _sentencepiece() -> Writer:
    from hubtok.exports.sentencepiece import write_model

    return write_model


def _pairs() -> Writer:
    from hubtok.exports.pairs import write_pairs

    return write_pairs


def _tokens() -> Writer:
    from hubtok.exports.tokens import write_tokens

    return write_tokens


def _flashlight() -> Writer:
    from hubtok.exports.flashlight import write_token_list

    return write_token_list


def _fairseq() -> Writer:
    from hubtok.exports.fairseq import write_dictionary

    return write_dictionary


EXPORT_FORMATS = {
    entry.name: entry
    for entry in (
        ExportFormat("gguf", "a vocabulary for llama.cpp", _gguf),
        ExportFormat("sentencepiece", "SentencePiece's .model", _sentencepiece),
        ExportFormat("tiktoken", "tiktoken's ranks", _tiktoken),
        ExportFormat("pairs", "a pair table", _pairs),
        ExportFormat("tokens", "sherpa-onnx's tokens.txt", _tokens),
        ExportFormat("flashlight", "a token a line", _flashlight),
        ExportFormat("fairseq", "fairseq's dict.ltr.txt", _fairseq),
    )
}


def export_format(name: str) -> ExportFormat:
    """The format of this name."""
    if name not in EXPORT_FORMATS:
        raise InputError(f"There is no export format {name}. {suggestion(name, EXPORT_FORMATS)}")
    return EXPORT_FORMATS[name]
