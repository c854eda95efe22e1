"""Compare the rules of two tokenizer.json files. Spellings that are known to be equivalent count as the same."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from hubtok.artifact.tokenizer_json import split_step, steps
from hubtok.display import shortened
from hubtok.engine import patterns
from hubtok.records import JsonObject

TITLES = {
    "normalizer": "the normalisation",
    "pre_tokenizer": "the pattern that splits text",
    "post_processor": "the template for single texts and pairs",
    "decoder": "the decoder",
    "model": "the model's settings",
    "merges": "the order of the merges",
    "scores": "the tokens' scores",
    "added_tokens": "how special tokens are matched",
}
# These list the tokens, so they differ whenever the vocabulary does, and then tell nothing more.
PER_TOKEN_RULES = ("merges", "scores", "added_tokens")
# These decide the ids of a text that holds no special token.
TEXT_RULES = ("normalizer", "pre_tokenizer", "model", "merges", "scores")

# What transformers writes for a tokenizer that has no post-processor.
_PLAIN_TEMPLATE = {
    "type": "TemplateProcessing",
    "single": [{"Sequence": {"id": "A", "type_id": 0}}],
    "pair": [{"Sequence": {"id": "A", "type_id": 0}}, {"Sequence": {"id": "B", "type_id": 1}}],
    "special_tokens": {},
}
_CONTEXT = 12  # characters shown before the first that differs


def _pre_tokenizer_steps(pre_tokenizer: Any) -> Iterator[JsonObject]:
    for step in steps(pre_tokenizer):
        if step in (split_step(patterns.SENTENCE_END, "MergedWithPrevious"), split_step(patterns.LAZY_SENTENCE)):
            yield split_step(patterns.SENTENCE)
        elif step["type"] != "ByteLevel":
            yield step
        elif step["add_prefix_space"]:
            yield {"type": "ByteLevel", "add_prefix_space": True, "use_regex": step["use_regex"]}
        else:
            if step["use_regex"]:
                yield split_step(patterns.GPT2)
            yield {"type": "ByteLevel"}


def _post_processor_steps(post_processor: Any) -> Iterator[JsonObject]:
    for step in steps(post_processor):
        does_nothing = step == _PLAIN_TEMPLATE or (step["type"] == "ByteLevel" and not step["trim_offsets"])
        if not does_nothing:
            yield step


def _decoder_steps(decoder: Any) -> Iterator[JsonObject]:
    for step in steps(decoder):
        yield {"type": "ByteLevel"} if step["type"] == "ByteLevel" else step  # as a decoder it reads no setting


def _model_settings(model: JsonObject) -> JsonObject:
    settings = {key: value for key, value in model.items() if key not in ("vocab", "merges")}
    if not model.get("unk_token"):
        settings.pop("fuse_unk", None)
    return {key: value for key, value in settings.items() if value or key == "unk_id"}


def _rules(backend: JsonObject) -> JsonObject:
    """Every part of a tokenizer.json but its vocabulary, in one spelling. A part that is not known here stays."""
    model = backend["model"]
    scored = isinstance(model["vocab"], list)
    return backend | {
        "normalizer": list(steps(backend.get("normalizer"))),
        "pre_tokenizer": list(_pre_tokenizer_steps(backend.get("pre_tokenizer"))),
        "post_processor": list(_post_processor_steps(backend.get("post_processor"))),
        "decoder": list(_decoder_steps(backend.get("decoder"))),
        "model": _model_settings(model),
        "merges": model.get("merges"),
        "scores": [score for _, score in model["vocab"]] if scored else None,
    }


def value_change(before: Any, after: Any) -> str:
    """`from A to B`, with both cut down to the place where they differ."""
    old_text = json.dumps(before, ensure_ascii=False)
    new_text = json.dumps(after, ensure_ascii=False)
    differing = (at for at, (old, new) in enumerate(zip(old_text, new_text, strict=False)) if old != new)
    start = max(next(differing, 0) - _CONTEXT, 0)
    lead = "…" if start else ""
    return f"from {lead}{shortened(old_text[start:], 48)} to {lead}{shortened(new_text[start:], 48)}"


def rule_changes(old: JsonObject, new: JsonObject, leaving_out: Iterable[str] = ()) -> dict[str, str]:
    """A description of each rule that differs, by its key. `old` and `new` are as `tokenizers` serialises them."""
    before = _rules(old)
    after = _rules(new)
    return {
        key: f"{TITLES.get(key, f'the {key}')} changed, {value_change(before.get(key), after.get(key))}"
        for key in before | after
        if key not in leaving_out and before.get(key) != after.get(key)
    }
