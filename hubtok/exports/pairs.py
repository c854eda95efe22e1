"""The `pairs` export: the pair table of a hand-written trainer."""

from hubtok.artifact.consumer import Consumer, Loaded
from hubtok.artifact.manifest import json_bytes
from hubtok.artifact.store import Store
from hubtok.artifact.tokenizer_json import TokenizerJson
from hubtok.engine import BYTE_VALUES
from hubtok.errors import InputError
from hubtok.exports.format import Exported
from hubtok.exports.runtime_checks import framing_notes
from hubtok.runtimes.traits import Model, traits_of

_NOT_NORMALISED = "A pair table does not normalise: do that to the text first, or it gives other ids."


def _refusal(loaded: Loaded, cause: str) -> InputError:
    advice = "A tokenizer built with `segmentation: merges` and no `base` can be."
    return InputError(f"{loaded.name} cannot be written as pairs: {cause}. {advice}")


def write_pairs(store: Store, consumer: Consumer) -> Exported:
    """A JSON object from each merge's two ids to the id that it makes."""
    loaded = consumer.load(store)
    traits = traits_of(loaded.backend)
    if traits.model is not Model.MERGES:
        raise _refusal(loaded, "it is not made of merges of bytes")
    tokenizer = TokenizerJson(loaded.backend)
    merges = tokenizer.merges()
    bytes_first = all(
        byte in tokenizer.tokens and tokenizer.bytes_of(byte) == bytes([byte]) for byte in range(BYTE_VALUES)
    )
    in_order = all(result == expected for expected, (_, _, result) in enumerate(merges, BYTE_VALUES))
    if not (bytes_first and in_order):
        raise _refusal(loaded, "its ids are not the byte values and then the merges in order")

    data = json_bytes({f"{left},{right}": result for left, right, result in merges})
    faults = () if traits.normal_form == "none" else (_NOT_NORMALISED,)
    if traits.splits == ():
        return Exported(data, framing_notes(loaded), faults=faults)
    note = "Like tiktoken's ranks, a pair table holds no pattern. Split text by the printed `patterns` first."
    return Exported(data, (note, *framing_notes(loaded)), {"patterns": traits.splits}, faults)
