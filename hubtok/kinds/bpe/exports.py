"""A byte-level BPE tokenizer in other runtimes' formats."""

import base64

from hubtok.artifact.consumer import Consumer, Loaded
from hubtok.artifact.probes import PROBES
from hubtok.artifact.store import Store
from hubtok.artifact.vocabulary import Vocabulary, steps
from hubtok.cleaning.rules import Cleaning
from hubtok.display import shortened
from hubtok.engine import patterns
from hubtok.errors import InputError
from hubtok.kinds.base import Exported
from hubtok.kinds.bpe.pairs import pairs_json
from hubtok.recipe.schema import Clean

_WHOLE = r"[\s\S]+"


def _refusal(loaded: Loaded, format: str, cause: str) -> InputError:
    advice = "A tokenizer built with `span: word` and `segmentation: merges` can be."
    return InputError(f"{loaded.name} cannot be written as {format}: {cause}. {advice}")


def _merge_vocabulary(loaded: Loaded, format: str) -> Vocabulary:
    vocabulary = Vocabulary(loaded.backend) if loaded.backend else None
    if not vocabulary or vocabulary.type != "BPE" or not vocabulary.byte_level:
        raise _refusal(loaded, format, "it is not made of merges of bytes")
    return vocabulary


def export_pairs(store: Store, consumer: Consumer) -> Exported:
    vocabulary = _merge_vocabulary(loaded := consumer.load(store), "pairs")
    merges = vocabulary.merges()
    bytes_first = all(n in vocabulary.tokens and vocabulary.bytes_of(n) == bytes([n]) for n in range(256))
    if not bytes_first or any(made != n for n, (_, _, made) in enumerate(merges, 256)):
        raise _refusal(loaded, "pairs", "its ids are not the byte values and then the merges in order")
    lossy = _pattern(loaded) != _WHOLE or loaded.backend["normalizer"]
    note = "A pair table has no pattern and no normalisation. Apply it to each piece, or it gives other ids."
    return Exported(pairs_json([(left, right) for left, right, _ in merges]), (note,) if lossy else ())


def _pattern(loaded: Loaded) -> str | None:
    """One whose matches are the pieces. tiktoken drops what a pattern does not match, so the rest is matched too."""
    found = []
    for step in steps(loaded.backend["pre_tokenizer"]):
        pattern = step.get("pattern", {}).get("Regex") if not step.get("invert") else None
        if step["type"] == "ByteLevel" and not step["add_prefix_space"]:
            found += [patterns.GPT2] * step["use_regex"]
        elif pattern and step["behavior"] == "Isolated":
            found.append(
                pattern if pattern in patterns.BUILT_IN.values() else rf"(?:{pattern})|(?:(?!{pattern})[\s\S])+"
            )
        elif pattern and step["behavior"] == "MergedWithPrevious":
            found.append(rf"[\s\S]*?(?:{pattern})|{_WHOLE}")
        else:
            return None
    return None if len(found) > 1 else "".join(found) or _WHOLE


def export_tiktoken(store: Store, consumer: Consumer) -> Exported:
    import tiktoken

    vocabulary = _merge_vocabulary(loaded := consumer.load(store), "tiktoken")
    forms = [step["type"] for step in steps(loaded.backend["normalizer"])]
    if not (pattern := _pattern(loaded)) or forms not in ([], ["NFC"], ["NFKC"]):
        raise _refusal(loaded, "tiktoken", "it prepares text in a way that one pattern cannot")
    specials = {token["content"]: number for number, token in vocabulary.added.items()}
    ranks = {vocabulary.bytes_of(n): n for n in sorted(vocabulary.tokens) if n not in vocabulary.added}
    words = [token.decode("utf-8", "ignore") for token in ranks]
    texts = [*PROBES, *specials, *words, *("".join(words[n : n + 40]) for n in range(0, len(words), 40))]
    texts = list(map(Cleaning(Clean(unicode=forms[0] if forms else "none"), by_tokenizers=True).function(), texts))
    try:
        encoding = tiktoken.Encoding(store.name, pat_str=pattern, mergeable_ranks=ranks, special_tokens=specials)
        theirs = [encoding.encode(text, allowed_special="all") for text in texts]
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # Rust's panics are not Exceptions
        raise _refusal(loaded, "tiktoken", f"tiktoken fails on its pattern ({shortened(str(error), 120)})") from None
    if wrong := [text for text, a, b in zip(texts, loaded.encode(texts).ids, theirs, strict=True) if a != b]:
        raise _refusal(loaded, "tiktoken", f"tiktoken gives other ids for {shortened(wrong[0])!r}")
    data = b"".join(b"%s %d\n" % (base64.b64encode(token), rank) for token, rank in ranks.items())
    notes = tuple(f"tiktoken does not normalise: put text in {form} first, or it gives other ids." for form in forms)
    return Exported(data, notes, {"pat_str": pattern, "special_tokens": specials})
