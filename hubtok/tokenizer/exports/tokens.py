"""The `tokens` export: the tokens.txt of sherpa-onnx and k2, for any tokenizer.

Each line is a symbol and its id. sherpa-onnx 2.0 joins the symbols of a CTC model's output by these rules:

- `<blk>` is the blank, at any id. `SIL` and `</s>` are left out.
- `▁` is a space at the start of a symbol, and stays as it is anywhere else.
- `<0xNN>` is a byte if it is the whole symbol, NN is 10 or more, and the 256 bytes have consecutive ids.
- If the highest byte in the symbols is 0xC6, they are all read in the alphabet of icefall's byte-level BPE.

That alphabet is no way to write parts of characters, since sherpa-onnx then drops each space after a non-ASCII letter.
Raw bytes would be, but k2 reads the file as UTF-8.
"""

import re
from collections import Counter, defaultdict
from enum import Enum

from hubtok.artifact.store import Store
from hubtok.tokenizer.consumer import Consumer
from hubtok.tokenizer.exports import Exported
from hubtok.tokenizer.exports.speech import BLANK, WORD_START, SpeechVocabulary, Token, read_vocabulary
from hubtok.tokenizer.spec import BYTE_TOKEN

# White space but the space, control characters, a ▁ that is no space, and the bytes that `surrogateescape` left.
_WRITTEN_AS_BYTES = re.compile(r"[^\S ]|[\x00-\x1f▁\udc80-\udcff]")
_LEFT_OUT = ("SIL", "</s>")
_FIRST_DECODED_BYTE = 0x10
_HIGHEST_ICEFALL_BYTE = 0xC6


class Fault(Enum):
    """A way in which sherpa-onnx gets a token's text wrong. Each value is its warning."""

    INNER_SPACE = (
        "sherpa-onnx prints ▁ for the spaces after the first character of {tokens}. Replace ▁ with a space in its "
        "transcripts. For words, `options.span: word` avoids this."
    )
    PART_OF_A_CHARACTER = (
        "sherpa-onnx cannot join the parts of characters in {tokens}, and prints <0xNN> for their bytes. Build with "
        "`options.segmentation: shortest`. For a trained model, put the raw bytes in place of each <0xNN> from <0x80> "
        "up: sherpa-onnx reads such a file, but k2 does not."
    )
    UNWRITABLE = (
        "sherpa-onnx prints a placeholder such as <0x0A> for the white space, control character or ▁ in {tokens}. "
        "Keep these out of the transcripts that the model learns from, or replace the placeholders afterwards."
    )
    LEFT_OUT = (
        "sherpa-onnx leaves {tokens} out of its transcripts. To keep the text, give it another symbol in the file, "
        "and replace that afterwards."
    )


def _byte_names(data: bytes) -> str:
    return "".join(f"<0x{byte:02X}>" for byte in data)


def _symbol(number: int, token: Token) -> str:
    """The symbol of any token but the blank. It has no white space, since the file's lines are split there."""
    if BYTE_TOKEN.fullmatch(token.name):
        return token.name  # as text, it could be the same as a character's own token
    if token.text == BLANK.encode():
        return _byte_names(token.text)
    text = token.text.decode("utf-8", "surrogateescape")
    text = _WRITTEN_AS_BYTES.sub(lambda found: _byte_names(found[0].encode("utf-8", "surrogateescape")), text)
    return text.replace(" ", WORD_START) or f"<empty{number}>"


def _looks_like_icefall_bytes(symbols: dict[int, str]) -> bool:
    """Whether sherpa-onnx would misread every symbol, as it does when the highest character is one like ơ or ƙ."""
    joined = "".join(symbol.removeprefix(WORD_START) for symbol in symbols.values())
    return max(joined.encode(), default=0) == _HIGHEST_ICEFALL_BYTE


def make_symbols(vocabulary: SpeechVocabulary) -> dict[int, str]:
    """Each id's symbol, in the order of the ids.

    >>> tokens = {0: Token("<pad>", b"<pad>", special=True), 1: Token("|", b" "), 2: Token("Ġa", b" a")}
    >>> make_symbols(SpeechVocabulary("example", tokens, blank=0))
    {0: '<blk>', 1: '▁', 2: '▁a'}
    """
    symbols = {number: _symbol(number, token) for number, token in vocabulary.tokens.items()}
    if vocabulary.blank is not None:
        symbols[vocabulary.blank] = BLANK
    if _looks_like_icefall_bytes(symbols):
        # One higher character anywhere stops that. It goes into a special token, which is no part of the text.
        for number, token in vocabulary.tokens.items():
            if token.special and symbols[number] not in (BLANK, *_LEFT_OUT):
                symbols[number] = f"‹{symbols[number].strip('<>')}›"
                break
    return symbols


def symbols_file(symbols: dict[int, str]) -> bytes:
    return "".join(f"{symbol} {number}\n" for number, symbol in symbols.items()).encode()


def _decoded_bytes(symbols: dict[int, str]) -> dict[int, bytes]:
    """The ids whose `<0xNN>` sherpa-onnx turns into a byte, each with that byte."""
    ids = {symbol: number for number, symbol in symbols.items()}
    first = ids.get("<0x00>")
    if first is None or ids.get("<0xFF>") != first + 0xFF:
        return {}
    by_id = {first + value: bytes([value]) for value in range(_FIRST_DECODED_BYTE, 0x100)}
    return {number: byte for number, byte in by_id.items() if symbols.get(number) == _byte_names(byte)}


def _fault(text: bytes, symbol: str) -> Fault | None:
    """What goes wrong with a symbol that sherpa-onnx does not turn into a byte. None if it comes out as `text`."""
    if symbol in _LEFT_OUT:
        return Fault.LEFT_OUT
    try:
        characters = text.decode()
    except UnicodeDecodeError:
        return Fault.PART_OF_A_CHARACTER
    if symbol.replace(WORD_START, " ") != characters:
        return Fault.UNWRITABLE
    if WORD_START in symbol[1:]:
        return Fault.INNER_SPACE
    return None


def find_faults(vocabulary: SpeechVocabulary, symbols: dict[int, str]) -> dict[Fault, list[int]]:
    """The ids that sherpa-onnx does not decode to their text, by what goes wrong. Special tokens have no text."""
    decoded_bytes = _decoded_bytes(symbols)
    faults = defaultdict(list)
    for number, token in vocabulary.tokens.items():
        is_right = token.special or decoded_bytes.get(number) == token.text
        if not is_right and (fault := _fault(token.text, symbols[number])):
            faults[fault].append(number)
    return dict(faults)


def _losses(vocabulary: SpeechVocabulary, symbols: dict[int, str], faults: dict[Fault, list[int]]) -> list[str]:
    """The ways in which sherpa-onnx would lose text, so that no edit to a transcript could restore it."""
    losses = []
    if not any(b" " in token.text for token in vocabulary.tokens.values()):
        losses.append(
            "No token stands for a space, so sherpa-onnx runs the words together. "
            "Put ▁ before each symbol that starts a word."
        )
    if _looks_like_icefall_bytes(symbols):
        losses.append(
            "sherpa-onnx takes these symbols for icefall's byte-level BPE, and garbles every non-ASCII letter. "
            f"To stop that, add the line `‹unused› {max(symbols) + 1}` at the end."
        )
    if Fault.LEFT_OUT in faults:
        losses.append(Fault.LEFT_OUT.value.format(tokens=vocabulary.describe(faults[Fault.LEFT_OUT])))
    return losses


def _warnings(vocabulary: SpeechVocabulary, symbols: dict[int, str], faults: dict[Fault, list[int]]) -> list[str]:
    """What would make a runtime refuse the file, or print a placeholder that stands for the right text."""
    warnings = []
    if vocabulary.blank is None:
        warnings.append(
            "The tokenizer has no token to serve as the blank, and sherpa-onnx refuses a file with none. If the "
            f"model's blank is one more output, add the line `{BLANK} {max(symbols, default=-1) + 1}`; if it is one of "
            f"these ids, call that {BLANK}. Or build with `options.special_tokens.pad`."
        )
    for fault, ids in faults.items():
        if fault is not Fault.LEFT_OUT:
            warnings.append(fault.value.format(tokens=vocabulary.describe(ids)))

    counts = Counter(symbols.values())
    repeated = [number for number, symbol in symbols.items() if counts[symbol] > 1]
    if repeated:
        warnings.append(
            f"{vocabulary.describe(repeated)} share their symbols. sherpa-onnx allows that; for k2, rename the repeats."
        )
    return warnings


def write_tokens(store: Store, consumer: Consumer) -> Exported:
    """A line for each id, with its symbol. The blank's id goes with the file as a detail."""
    vocabulary = read_vocabulary(store, consumer)
    symbols = make_symbols(vocabulary)
    faults = find_faults(vocabulary, symbols)
    notes = (*vocabulary.notes, *_warnings(vocabulary, symbols, faults))
    losses = tuple(_losses(vocabulary, symbols, faults))
    return Exported(symbols_file(symbols), notes, {"blank_id": vocabulary.blank}, losses)
