"""The `tokens` export, for any tokenizer."""

import re
from collections import Counter

from hubtok.artifact.consumer import Consumer
from hubtok.artifact.store import Store
from hubtok.errors import InputError
from hubtok.kinds.base import Exported


def export_tokens(store: Store, consumer: Consumer) -> Exported:
    """The `tokens.txt` of k2 and sherpa-onnx, whose lines are split at white space: `▁` stands for a space."""
    vocab = consumer.load(store).description.vocab
    symbols = {
        number: re.sub(r"[\s\x00-\x1f]", _as_bytes, token.replace(" ", "▁")) or f"<empty{number}>"
        for token, number in vocab.items()
    }
    if repeated := [symbol for symbol, count in Counter(symbols.values()).items() if count > 1]:
        raise InputError(
            f"{store.name} cannot be written as tokens: with ▁ for a space, two tokens would be {repeated[0]}."
        )
    return Exported("".join(f"{symbol} {number}\n" for number, symbol in sorted(symbols.items())).encode())


def _as_bytes(found: re.Match[str]) -> str:
    return "".join(f"<0x{byte:02X}>" for byte in found[0].encode())
