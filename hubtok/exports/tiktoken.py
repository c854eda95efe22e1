"""The `tiktoken` export: a ranks file, checked in tiktoken itself before it is written."""

import base64

import tiktoken
from tokenizers import normalizers

from hubtok.artifact.consumer import Consumer, Loaded
from hubtok.artifact.store import Store
from hubtok.artifact.tokenizer_json import TokenizerJson
from hubtok.display import shortened
from hubtok.exports.format import Exported
from hubtok.exports.runtime_checks import (
    framing_notes,
    require_exact,
    require_same_ids,
    runtime_refusal,
    trial_texts,
)
from hubtok.runtimes.single_pattern import single_pattern
from hubtok.runtimes.table import RUNTIMES
from hubtok.runtimes.traits import Model, traits_of

_TIKTOKEN = RUNTIMES["tiktoken"]


def _their_ids(
    loaded: Loaded, pattern: str, ranks: dict[bytes, int], specials: dict[str, int], texts: list[str]
) -> list[list[int]]:
    try:
        encoding = tiktoken.Encoding(loaded.name, pat_str=pattern, mergeable_ranks=ranks, special_tokens=specials)
        return [encoding.encode(text, allowed_special="all") for text in texts]
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # Rust's panics are not Exceptions
        raise runtime_refusal(loaded, _TIKTOKEN, f"it fails ({shortened(str(error), 120)})") from None


def write_ranks(store: Store, consumer: Consumer) -> Exported:
    """Each token in base64, with its rank. The pattern and the special tokens go with the file as details.

    Whatever can be written is tried in tiktoken, which settles what the table of runtimes can only suspect.
    """
    loaded = consumer.load(store)
    traits = traits_of(loaded.backend)
    pattern = None if traits.splits is None else single_pattern(traits.splits)
    if traits.model is not Model.MERGES or pattern is None or traits.normal_form == "other":
        require_exact(loaded, _TIKTOKEN, traits)
    assert pattern is not None

    tokenizer = TokenizerJson(loaded.backend)
    specials = {token["content"]: number for number, token in tokenizer.added.items()}
    ranks = {tokenizer.bytes_of(number): number for number in sorted(tokenizer.tokens.keys() - tokenizer.added.keys())}
    texts = trial_texts(ranks, specials)
    faults = []
    if traits.normal_form != "none":
        texts = list(map(getattr(normalizers, traits.normal_form)().normalize_str, texts))
        faults.append(f"tiktoken does not normalise: put text in {traits.normal_form} first, or it gives other ids.")
    require_same_ids(loaded, _TIKTOKEN, texts, _their_ids(loaded, pattern, ranks, specials, texts))
    for obstacle in _TIKTOKEN.limits(traits):
        faults.append(f"tiktoken gave the same ids on every token's text, but on other text {obstacle.reason}.")

    data = b"".join(b"%s %d\n" % (base64.b64encode(token), rank) for token, rank in ranks.items())
    details = {"pat_str": pattern, "special_tokens": specials}
    return Exported(data, (*traits.caveats, *framing_notes(loaded)), details, tuple(faults))
