"""The `pairs` export: the pair table of a hand-written trainer."""

from hubtok.artifact.consumer import Consumer
from hubtok.artifact.manifest import json_bytes
from hubtok.artifact.store import Store
from hubtok.engine import BYTE_VALUES
from hubtok.exports.byte_level import WHOLE_TEXT, byte_level_bpe, framing_notes, refusal, single_pattern
from hubtok.exports.format import Exported


def write_pairs(store: Store, consumer: Consumer) -> Exported:
    """A JSON object from each merge's two ids to the id that it makes."""
    loaded = consumer.load(store)
    tokenizer = byte_level_bpe(loaded, "pairs")
    merges = tokenizer.merges()
    bytes_first = all(
        byte in tokenizer.tokens and tokenizer.bytes_of(byte) == bytes([byte]) for byte in range(BYTE_VALUES)
    )
    in_order = all(result == expected for expected, (_, _, result) in enumerate(merges, BYTE_VALUES))
    if not (bytes_first and in_order):
        raise refusal(loaded, "pairs", "its ids are not the byte values and then the merges in order")

    data = json_bytes({f"{left},{right}": result for left, right, result in merges})
    if single_pattern(loaded) == WHOLE_TEXT and not loaded.backend["normalizer"]:
        return Exported(data, framing_notes(loaded))
    note = "A pair table has no pattern and no normalisation. Apply it to each piece, or it gives other ids."
    return Exported(data, (note, *framing_notes(loaded)))
