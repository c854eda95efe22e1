"""The `tiktoken` export: a ranks file, checked in tiktoken itself before it is written."""

import base64

import tiktoken
from tokenizers import normalizers

from hubtok.artifact.consumer import Consumer, Loaded
from hubtok.artifact.probes import PROBES
from hubtok.artifact.store import Store
from hubtok.artifact.tokenizer_json import steps
from hubtok.display import shortened
from hubtok.exports.byte_level import byte_level_bpe, framing_notes, refusal, single_pattern
from hubtok.exports.format import Exported

_TOKENS_PER_TEXT = 40


def _trial_texts(ranks: dict[bytes, int], specials: dict[str, int], forms: list[str]) -> list[str]:
    """Awkward texts, the special tokens, each token alone, and runs of tokens, all in the tokenizer's normal form."""
    words = [token.decode("utf-8", "ignore") for token in ranks]
    runs = ["".join(words[start : start + _TOKENS_PER_TEXT]) for start in range(0, len(words), _TOKENS_PER_TEXT)]
    texts = [*PROBES, *specials, *words, *runs]
    for form in forms:
        texts = list(map(getattr(normalizers, form)().normalize_str, texts))
    return texts


def _check_same_ids(
    loaded: Loaded, pattern: str, ranks: dict[bytes, int], specials: dict[str, int], texts: list[str]
) -> None:
    try:
        encoding = tiktoken.Encoding(loaded.name, pat_str=pattern, mergeable_ranks=ranks, special_tokens=specials)
        their_ids = [encoding.encode(text, allowed_special="all") for text in texts]
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # Rust's panics are not Exceptions
        raise refusal(loaded, "tiktoken", f"tiktoken fails on its pattern ({shortened(str(error), 120)})") from None
    for text, ours, theirs in zip(texts, loaded.encode(texts).ids, their_ids, strict=True):
        if ours != theirs:
            raise refusal(loaded, "tiktoken", f"tiktoken gives other ids for {shortened(text)!r}")


def write_ranks(store: Store, consumer: Consumer) -> Exported:
    """Each token in base64, with its rank. The pattern and the special tokens go with the file as details."""
    loaded = consumer.load(store)
    tokenizer = byte_level_bpe(loaded, "tiktoken")
    pattern = single_pattern(loaded)
    forms = [step["type"] for step in steps(loaded.backend["normalizer"])]
    if pattern is None or forms not in ([], ["NFC"], ["NFKC"]):
        raise refusal(loaded, "tiktoken", "it prepares text in a way that one pattern cannot")
    specials = {token["content"]: number for number, token in tokenizer.added.items()}
    ranks = {tokenizer.bytes_of(number): number for number in sorted(tokenizer.tokens.keys() - tokenizer.added.keys())}
    _check_same_ids(loaded, pattern, ranks, specials, _trial_texts(ranks, specials, forms))

    data = b"".join(b"%s %d\n" % (base64.b64encode(token), rank) for token, rank in ranks.items())
    notes = tuple(f"tiktoken does not normalise: put text in {form} first, or it gives other ids." for form in forms)
    return Exported(data, notes + framing_notes(loaded), {"pat_str": pattern, "special_tokens": specials})
