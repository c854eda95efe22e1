"""Byte-level BPE as tiktoken's ranks, or as a pair table."""

import base64

import tiktoken
from tokenizers import normalizers

from hubtok.artifact.manifest import json_bytes
from hubtok.artifact.store import Store
from hubtok.display import shortened
from hubtok.engine import BYTE_VALUES
from hubtok.errors import InputError
from hubtok.tokenizer.consumer import Consumer, Loaded
from hubtok.tokenizer.exports import Exported, runtime_checks
from hubtok.tokenizer.runtimes import RUNTIMES, ModelType, single_pattern, traits_of
from hubtok.tokenizer.spec import Bpe

_NOT_NORMALISED = "A pair table does not normalise: do that to the text first, or it gives other ids."

_TIKTOKEN = RUNTIMES["tiktoken"]


def _refusal(loaded: Loaded, cause: str) -> InputError:
    advice = "A tokenizer built with `segmentation: merges` and no `base` can be."
    return InputError(f"{loaded.name} cannot be written as pairs: {cause}. {advice}")


def write_pairs(store: Store, consumer: Consumer) -> Exported:
    """A JSON object from each merge's two ids to the id that it makes."""
    loaded = consumer.load(store)
    tokenizer = loaded.backend
    traits = traits_of(tokenizer)
    if not (tokenizer and isinstance(tokenizer.model, Bpe) and traits.model is ModelType.MERGES):
        raise _refusal(loaded, "it is not made of merges of bytes")
    merges = tokenizer.model.merge_ids()
    bytes_first = all(
        byte in tokenizer.tokens and tokenizer.bytes_of(byte) == bytes([byte]) for byte in range(BYTE_VALUES)
    )
    in_order = all(result == expected for expected, (_, _, result) in enumerate(merges, BYTE_VALUES))
    if not (bytes_first and in_order):
        raise _refusal(loaded, "its ids are not the byte values and then the merges in order")

    data = json_bytes({f"{left},{right}": result for left, right, result in merges})
    faults = () if traits.normal_form == "none" else (_NOT_NORMALISED,)
    if traits.splits == ():
        return Exported(data, runtime_checks.special_token_notes(loaded), faults=faults)
    note = "Like tiktoken's ranks, a pair table holds no pattern. Split text by the printed `patterns` first."
    return Exported(data, (note, *runtime_checks.special_token_notes(loaded)), {"patterns": traits.splits}, faults)


def _their_ids(
    loaded: Loaded, pattern: str, ranks: dict[bytes, int], specials: dict[str, int], texts: list[str]
) -> list[list[int]]:
    try:
        encoding = tiktoken.Encoding(loaded.name, pat_str=pattern, mergeable_ranks=ranks, special_tokens=specials)
        return [encoding.encode(text, allowed_special="all") for text in texts]
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # Rust's panics are not Exceptions
        raise runtime_checks.runtime_refusal(loaded, _TIKTOKEN, f"it fails ({shortened(str(error), 120)})") from None


def write_ranks(store: Store, consumer: Consumer) -> Exported:
    """Each token in base64, with its rank. The pattern and the special tokens go with the file as details.

    Whatever can be written is tried in tiktoken, which settles what the table of runtimes can only suspect.
    """
    loaded = consumer.load(store)
    traits = traits_of(loaded.backend)
    pattern = None if traits.splits is None else single_pattern(traits.splits)
    if traits.model is not ModelType.MERGES or pattern is None or traits.normal_form == "other":
        runtime_checks.require_exact(loaded, _TIKTOKEN, traits)
    assert pattern is not None

    tokenizer = loaded.spec
    specials = {token.content: number for number, token in tokenizer.added.items()}
    ranks = {tokenizer.bytes_of(number): number for number in sorted(tokenizer.tokens.keys() - tokenizer.added.keys())}
    texts = runtime_checks.trial_texts(ranks, specials)
    faults = []
    if traits.normal_form != "none":
        texts = list(map(getattr(normalizers, traits.normal_form)().normalize_str, texts))
        faults.append(f"tiktoken does not normalise: put text in {traits.normal_form} first, or it gives other ids.")
    runtime_checks.require_same_ids(loaded, _TIKTOKEN, texts, _their_ids(loaded, pattern, ranks, specials, texts))
    for obstacle in _TIKTOKEN.limits(traits):
        faults.append(f"tiktoken gave the same ids on every token's text, but on other text {obstacle.reason}.")

    data = b"".join(b"%s %d\n" % (base64.b64encode(token), rank) for token, rank in ranks.items())
    details = {"pat_str": pattern, "special_tokens": specials}
    return Exported(data, (*traits.caveats, *runtime_checks.special_token_notes(loaded)), details, tuple(faults))
