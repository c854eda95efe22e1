"""The `tokens` export: the tokens.txt of k2 and sherpa-onnx, for any tokenizer."""

import re
from collections import Counter

from hubtok.artifact.consumer import Consumer
from hubtok.artifact.store import Store
from hubtok.errors import InputError
from hubtok.exports.format import Exported

_BREAKS_A_LINE = re.compile(r"[\s\x00-\x1f]")


def _as_byte_names(found: re.Match[str]) -> str:
    return "".join(f"<0x{byte:02X}>" for byte in found[0].encode())


def _symbol(token: str, number: int) -> str:
    """The token with no white space in it, since the file's lines are split there. `▁` stands for a space."""
    return _BREAKS_A_LINE.sub(_as_byte_names, token.replace(" ", "▁")) or f"<empty{number}>"


def write_tokens(store: Store, consumer: Consumer) -> Exported:
    """A line for each token: its symbol and its id."""
    vocab = consumer.load(store).description.vocab
    symbols = {number: _symbol(token, number) for token, number in vocab.items()}
    repeated = [symbol for symbol, count in Counter(symbols.values()).items() if count > 1]
    if repeated:
        raise InputError(
            f"{store.name} cannot be written as tokens: with ▁ for a space, two tokens would be {repeated[0]}."
        )
    return Exported("".join(f"{symbol} {number}\n" for number, symbol in sorted(symbols.items())).encode())
