"""Prove that an extended tokenizer keeps what its base had, also beside the base's config.json, and measure both."""

from collections import Counter
from itertools import chain
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np
import regex
from tokenizers import Tokenizer

from hubtok.artifact.store import MODEL_CONFIG, TOKENIZER_JSON, Store
from hubtok.display import excerpt
from hubtok.errors import InputError, RefusedError, VerificationError
from hubtok.kinds.extension.files import CLASS_SETTINGS
from hubtok.kinds.extension.learn import BaseRecord, Extension, ExtensionMeasurements, TrainedExtension
from hubtok.stages.kind import Context
from hubtok.stages.measure import measure_corpus, report
from hubtok.stages.subwords import (
    SHOWN,
    config_settings,
    curve_sizes,
    load_baselines,
    measure_subwords,
    tokens_by_merges_kept,
)
from hubtok.stages.verify import check_settings, check_vocabulary, load_written
from hubtok.tokenizer.checks.texts import SAMPLES
from hubtok.tokenizer.consumer import PROBES, Encoded, Loaded
from hubtok.tokenizer.measure import figure_text, percent
from hubtok.tokenizer.spec import TokenizerSpec

_CONVERSATION = [{"role": "user", "content": "What day is it?"}]


class Checked(NamedTuple):
    """The tokenizers that verification has loaded, for measuring."""

    loaded: Loaded  # the written files, beside the base's config.json
    base: Tokenizer  # the two tokenizer.json files, as `tokenizers` alone runs them
    result: Tokenizer


def _ids(tokenizer: Tokenizer, texts: list[str]) -> list[list[int]]:
    return [encoding.ids for encoding in tokenizer.encode_batch_fast(texts, add_special_tokens=False)]


def _splits_alike(one: TokenizerSpec, other: TokenizerSpec | None) -> bool:
    return other is not None and (one.normalizer, one.pre_tokenizer) == (other.normalizer, other.pre_tokenizer)


def _beside_model_config(trained: TrainedExtension, folder: Path, context: Context) -> Loaded:
    """The written files as they load in the model's folder, whose config.json can choose the tokenizer's class."""
    base = trained.model.base
    files = {path.name: path.read_bytes() for path in folder.iterdir()} | base.pinned.store.subset([MODEL_CONFIG])
    loaded = context.consumer.load(Store.of(trained.recipe.name, files))
    if _splits_alike(loaded.spec, loaded.backend_in_file):
        return loaded
    if trained.model.plan.is_widened:
        options = trained.recipe.options
        cause = (
            f"Beside the {MODEL_CONFIG} of {base.pinned.store.name}, transformers loads any tokenizer as a "
            f"{loaded.description.class_name}, which throws the widened pre-tokenizer away."
        )
        loading = "load it as a PreTrainedTokenizerFast, or from a folder of its own"
        if "llama.cpp" in options.runtimes or "base_pattern" in options.model_fields_set:
            context.reporter.warn(f"{cause} Always {loading}.")
            return load_written(trained.recipe, folder, context)
        raise RefusedError(
            f"{cause} Set `options.base_pattern: keep` to add tokens within the pieces that the base's pre-tokenizer "
            f"makes. Or write out `base_pattern: widen`, and always {loading}."
        )
    if not _splits_alike(loaded.spec, base.loaded.backend):
        raise VerificationError(f"beside the base's {MODEL_CONFIG}, transformers splits text in another way")
    return loaded


def _check_kept(trained: TrainedExtension, loaded: Loaded) -> None:
    """Check the ids, the special tokens and the settings against the base's."""
    base = trained.model.base.loaded
    old = base.description
    new = loaded.description
    check_vocabulary(loaded, {token: number for number, token in enumerate(trained.model.tokens)}, old.roles)
    if not old.vocab.items() <= new.vocab.items():
        raise VerificationError("a token of the base has another id")
    if not set(old.specials) <= set(new.specials):
        raise VerificationError("the special tokens differ from the base's")
    (framing,) = base.encode([""], add_special_tokens=True).ids
    if trained.recipe.options.add_bos is False:
        framing = [number for number in framing if number != old.vocab.get(old.roles.get("bos", ""))]
    if loaded.encode([""], add_special_tokens=True).ids != [framing]:
        raise VerificationError("it puts other special tokens round a text than the base does")

    replaced = config_settings(trained.recipe.options, trained.pinned.chat_template)
    names = [name for name in [*CLASS_SETTINGS, "model_max_length"] if name not in replaced]
    found = loaded.attributes(names)
    for name, value in base.attributes(names).items():
        if found.get(name) != value:
            raise VerificationError(f"its {name} is {found.get(name)!r}, and the base's is {value!r}")
    if "chat_template" not in replaced and loaded.chat(_CONVERSATION).text != base.chat(_CONVERSATION).text:
        raise VerificationError("its chat template writes a conversation otherwise than the base's does")


def _is_other_text(text: str, extension: Extension, base: Tokenizer) -> bool:
    """Whether the extension promises that this text keeps its ids."""
    scripts = extension.plan.scripts
    if base.normalizer is not None:
        text = base.normalizer.normalize_str(text)
    is_shared = any(ord(char) in points for points in extension.shared_ranges for char in text)
    if extension.plan.joins_all_marks and regex.search(r"\p{M}", text):
        return False
    return scripts is not None and not scripts.is_in(text) and not is_shared


def _check_texts(extension: Extension, base: Tokenizer, result: Tokenizer, texts: list[str]) -> None:
    """Check that every text decodes as it did, and that text in other scripts keeps its ids."""
    old = _ids(base, texts)
    new = _ids(result, texts)
    decoded = zip(base.decode_batch(old, False), result.decode_batch(new, False), strict=True)
    for text, old_ids, new_ids, (before, after) in zip(texts, old, new, decoded, strict=True):
        if before != after:
            raise VerificationError(f"{excerpt(text)!r} decodes as {excerpt(after)!r}, unlike with the base")
        if old_ids != new_ids and _is_other_text(text, extension, base):
            raise VerificationError(f"{excerpt(text)!r} gets other ids than the base gave it")


def _check_reachable(extension: Extension, result: Tokenizer) -> None:
    for token in extension.new_tokens:
        if len(result.model.tokenize(token)) != 1:
            raise VerificationError(f"no text makes the new token {token!r}")


def check(trained: TrainedExtension, folder: Path, context: Context) -> Checked:
    """Check the written files against the base."""
    extension = trained.model
    alone = load_written(trained.recipe, folder, context)
    beside = _beside_model_config(trained, folder, context)
    _check_kept(trained, beside)
    _check_kept(trained, alone)
    check_settings(alone, folder, config_settings(trained.recipe.options, trained.pinned.chat_template))

    base = extension.base.spec.compile()
    result = Tokenizer.from_file(str(folder / TOKENIZER_JSON))
    result.no_truncation()
    result.no_padding()
    probes = [*PROBES, *SAMPLES, " a ".join(token.content for token in extension.base.spec.added_tokens)]
    _check_reachable(extension, result)
    _check_texts(extension, base, result, probes + trained.counts.stats.sample.rows)
    return Checked(beside, base, result)


def _other_text_changed(extension: Extension, checked: Checked) -> float:
    """The percentage of the base's tokens that the result no longer gives, on text in none of the plan's scripts."""
    scripts = extension.plan.scripts
    texts = [text for text in SAMPLES if scripts is None or not scripts.is_in(text)]
    total = 0
    changed = 0
    for text in texts:
        old = Counter(checked.base.encode(text, add_special_tokens=False).ids)
        total += old.total()
        changed += (old - Counter(checked.result.encode(text, add_special_tokens=False).ids)).total()
    return percent(changed, total)


def _base_record(extension: Extension, checked: Checked) -> BaseRecord:
    base = extension.base
    scripts = extension.plan.scripts
    return {
        "name": base.pinned.name,
        "size": len(base.tokens),
        "model_rows": base.model_rows,
        "scripts": scripts.names if scripts else [],
        "widened": extension.plan.is_widened,
        "shared_ranges": [f"U+{points[0]:04X} to U+{points[-1]:04X}" for points in extension.shared_ranges],
        "other_text_changed_percent": _other_text_changed(extension, checked),
    }


def _curve(extension: Extension, ids: list[list[int]], text_bytes: int) -> list[list[float]]:
    """Pairs of a vocabulary size and the bytes per token that it reaches."""
    merges = extension.merges
    size = len(extension.tokens)
    totals = tokens_by_merges_kept(merges, np.fromiter(chain.from_iterable(ids), np.int64), size)
    unmerged = size - len(merges)
    return [[unmerged + kept, round(text_bytes / max(totals[kept], 1), 4)] for kept in curve_sizes(len(merges))]


def measure_extension(trained: TrainedExtension, checked: Checked, context: Context) -> ExtensionMeasurements:
    """Take the figures of the result, its base and any baselines, on the sample and on each source."""
    extension = trained.model
    base = extension.base
    stats = trained.counts.stats
    baselines = {base.pinned.name: base.loaded} | load_baselines(trained.pinned.baselines, context)

    def measure(rows: list[str], encoded: Encoded | None = None) -> ExtensionMeasurements:
        figures = cast(ExtensionMeasurements, measure_subwords(checked.loaded, baselines, rows, encoded))
        if "lost_percent" in figures:
            raise InputError(
                f"{base.pinned.store.name} loses {figures['lost_percent']:.1f}% of this text, and no new token can "
                "change that. `hubtok show` tells what it drops. Take that out of the text with `clean.remove`, or "
                "name another `options.base`."
            )
        return figures

    encoded = checked.loaded.encode(stats.sample.rows)
    whole = measure(stats.sample.rows, encoded)
    figures = measure_corpus(stats, lambda part: measure(part.sample.rows), whole, trained.counts.bounds)
    figures["base"] = _base_record(extension, checked)
    figures["curve"] = _curve(extension, encoded.ids, figures["text"]["bytes"])
    before = figure_text(figures["baselines"][base.pinned.name], "tokens_per_word")
    summary = f"AutoTokenizer loads it with the base's ids; {figures['tokens_per_word']:.2f} tokens a word"
    report(context.reporter, trained.recipe.name, f"{summary}, against the base's {before},", figures, SHOWN)
    return figures
