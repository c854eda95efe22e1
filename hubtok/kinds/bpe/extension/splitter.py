"""Run a base's steps before its merges, and widen them so that they keep the words of some scripts whole."""

import json
from collections.abc import Mapping

from tokenizers import Tokenizer

from hubtok.artifact.tokenizer_json import split_step, steps
from hubtok.engine.patterns import GPT2
from hubtok.errors import InputError
from hubtok.native import Ragged
from hubtok.records import JsonObject
from hubtok.runtimes.traits import splits_of

_MOST_CUT = 0.01  # the share of words that a splitter may cut and still be left as it is
_ANY_SIGN = r"[^\r\n\p{L}\p{N}]?"  # Llama 3 and Qwen let one such character lead a word, where GPT-2 lets a blank
_ADDS_A_BLANK = {"type": "Metaspace", "replacement": " ", "prepend_scheme": "always", "split": False}
_NO_MODEL = {"type": "BPE", "vocab": {}, "merges": []}


class Splitter:
    """A normalizer and a pre-tokenizer, for text from the middle of a row: nothing is put before it or stripped."""

    def __init__(self, normalizer: JsonObject | None, pre_tokenizer: JsonObject | None) -> None:
        normalizers = [step for step in steps(normalizer) if step["type"] not in ("Prepend", "Strip")]
        splits = [_with_no_prefix(step) for step in steps(pre_tokenizer)]
        parts = {
            "normalizer": {"type": "Sequence", "normalizers": normalizers} if normalizers else None,
            "pre_tokenizer": _sequence(splits),
        }
        tokenizer = Tokenizer.from_str(json.dumps(parts | {"model": _NO_MODEL}))
        self._normalizer = tokenizer.normalizer
        self._pre_tokenizer = tokenizer.pre_tokenizer

    def normalised(self, texts: Ragged) -> Ragged:
        """The texts as the pre-tokenizer gets them."""
        if self._normalizer is None:
            return texts
        return Ragged.of(self._normalizer.normalize_str(text.decode()).encode() for text in texts.strings())

    def __call__(self, text: str) -> list[str]:
        """The pieces that the merges see, spelled as the vocabulary is."""
        if self._normalizer is not None:
            text = self._normalizer.normalize_str(text)
        return [piece for piece, _ in self._pre_tokenizer.pre_tokenize_str(text)]


def _sequence(splits: list[JsonObject]) -> JsonObject:
    return {"type": "Sequence", "pretokenizers": splits}


def _with_no_prefix(step: JsonObject) -> JsonObject:
    if step["type"] == "ByteLevel":
        return step | {"add_prefix_space": False}
    if step["type"] == "Metaspace":
        return step | {"prepend_scheme": "never"}
    return step


def _cuts(splits: list[JsonObject], words: Mapping[str, int]) -> bool:
    """Whether the steps cut inside more than a few of the words."""
    split = Splitter(None, _sequence(splits))
    return sum(count for word, count in words.items() if len(split(word)) > 1) > _MOST_CUT * sum(words.values())


def _branched(pattern: str, word: str) -> str:
    lead = _ANY_SIGN if _ANY_SIGN in pattern else " ?"
    return f"{lead}{word}|{pattern}"


def _widened_step(step: JsonObject, word: str) -> list[JsonObject]:
    """The steps that do the same, but try `word` before their own pattern. A step with no pattern stays as it is."""
    if step["type"] == "Split" and "Regex" in step["pattern"]:
        return [step | {"pattern": {"Regex": _branched(step["pattern"]["Regex"], word)}}]
    if step["type"] == "ByteLevel" and step["use_regex"]:
        split = split_step(_branched(GPT2, word))
        # After a split, ByteLevel would put its blank before every piece.
        blank = [_ADDS_A_BLANK] if step["add_prefix_space"] else []
        return [*blank, split, step | {"add_prefix_space": False, "use_regex": False}]
    return [step]


def widened(pre_tokenizer: JsonObject | None, word: str, words: Mapping[str, int], name: str) -> JsonObject | None:
    """A pre-tokenizer that keeps matches of the pattern `word` whole, and cuts all other text as before.

    Returns None if the pre-tokenizer leaves the corpus's `words` whole as it is.
    """
    old = list(steps(pre_tokenizer))
    if not _cuts(old, words):
        return None
    new: list[JsonObject] = []
    for step in old:
        new += _widened_step(step, word) if _cuts([*new, step], words) else [step]
        if _cuts(new, words):
            raise InputError(
                f"{name} cuts inside the corpus's words with a {step['type']} step, which cannot be widened. "
                "Set `options.base_pattern: keep` to add tokens within the pieces that it makes."
            )
    return _sequence(new)


def spelled_out(pre_tokenizer: JsonObject | None) -> JsonObject | None:
    """A byte-level pre-tokenizer with each step that cuts written as a pattern. Any other is returned as it is."""
    splits = splits_of(pre_tokenizer)
    last = list(steps(pre_tokenizer))[-1:]
    if splits is None or not last or last[0]["type"] != "ByteLevel":
        return pre_tokenizer
    return _sequence([*map(split_step, splits), last[0] | {"use_regex": False}])
