"""Prove that an adapted tokenizer keeps what its base had, also beside the base's config.json, and measure both."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np
import regex
from tokenizers import Tokenizer

from hubtok.artifact.store import MODEL_CONFIG, TOKENIZER_JSON, Store
from hubtok.display import excerpt
from hubtok.engine.vocabulary import Merge
from hubtok.errors import InputError, RefusedError, VerificationError
from hubtok.kinds.subword.adapt.adapted import Adapted, BaseRecord, ExtensionMeasurements, TrainedExtension
from hubtok.kinds.subword.adapt.files import CLASS_SETTINGS
from hubtok.kinds.subword.jobs import Extension
from hubtok.kinds.subword.shared import SHOWN, config_settings, curve_sizes, tokens_by_merges_kept
from hubtok.stages.kind import Context
from hubtok.stages.measure import measure_corpus, measure_subwords, report
from hubtok.stages.verify import check_settings, check_vocabulary, load_written
from hubtok.tokenizer.checks.texts import SAMPLES
from hubtok.tokenizer.consumer import PROBES, Encoded, Loaded
from hubtok.tokenizer.measure import figure_text, percent
from hubtok.tokenizer.spec import Bpe, TokenizerSpec, WordPiece, plain_ids

_LONG_WORD = 100  # characters
_MANY_UNKNOWN = 0.5  # percent
_CONVERSATION = [{"role": "user", "content": "What day is it?"}]


class Checked(NamedTuple):
    loaded: Loaded  # the written files, beside the base's config.json
    result: Tokenizer  # its tokenizer.json, as `tokenizers` alone runs it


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
        job = trained.recipe.job
        cause = (
            f"Beside the {MODEL_CONFIG} of {base.pinned.store.name}, transformers loads any tokenizer as a "
            f"{loaded.description.class_name}, which throws the widened pre-tokenizer away."
        )
        loading = "load it as a PreTrainedTokenizerFast, or from a folder of its own"
        if "llama.cpp" in trained.recipe.options.runtimes or (isinstance(job, Extension) and job.widens):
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
    adapted = trained.model
    base = adapted.base.loaded
    old, new = base.description, loaded.description
    check_vocabulary(loaded, adapted.ids, adapted.roles)
    if not (adapted.is_trimmed or adapted.base.family.first_special) and not old.vocab.items() <= new.vocab.items():
        raise VerificationError("a token of the base has another id")
    if not set(old.specials) <= set(new.specials):
        raise VerificationError("the special tokens differ from the base's")
    framing = [adapted.base.tokens[number] for number in base.ids([""], add_special_tokens=True)[0]]
    if trained.recipe.options.add_bos is False:
        framing = [token for token in framing if token != old.roles.get("bos")]
    if loaded.ids([""], add_special_tokens=True) != [[adapted.ids[token] for token in framing]]:
        raise VerificationError("it puts other special tokens round a text than the base does")
    for token, ids in zip(adapted.named, loaded.ids(list(adapted.named)), strict=True):
        if adapted.ids[token] not in ids:
            raise VerificationError(f"{token} is not one token")

    replaced = config_settings(trained.recipe.options, trained.pinned.chat_template)
    names = [name for name in [*CLASS_SETTINGS, "model_max_length"] if name not in replaced]
    found = loaded.attributes(names)
    for name, value in base.attributes(names).items():
        if found.get(name) != value:
            raise VerificationError(f"its {name} is {found.get(name)!r}, and the base's is {value!r}")
    if "chat_template" not in replaced and loaded.chat(_CONVERSATION).text != base.chat(_CONVERSATION).text:
        raise VerificationError("its chat template writes a conversation otherwise than the base's does")


def _is_other_text(text: str, adapted: Adapted, base: Tokenizer) -> bool:
    """Whether the extension promises that this text keeps its ids."""
    scripts = adapted.plan.scripts
    if base.normalizer is not None:
        text = base.normalizer.normalize_str(text)
    is_shared = any(ord(char) in points for points in adapted.shared_ranges for char in text)
    if adapted.plan.joins_all_marks and regex.search(r"\p{M}", text):
        return False
    if adapted.learned.longest_word and max(map(len, text.split()), default=0) > _LONG_WORD:
        return False
    return not adapted.learned.tokens or (scripts is not None and not scripts.is_in(text) and not is_shared)


def _tokens(spec: TokenizerSpec, ids: list[int]) -> list[str]:
    return [spec.tokens[number] for number in ids]


def _check_texts(adapted: Adapted, result: Tokenizer, texts: list[str], unchanged: set[str]) -> None:
    """Check that what the base could write decodes as it did, and that the texts which must keep their tokens do.

    Those are the `unchanged` ones, and for an extension any in other scripts.
    """
    base = adapted.base.compiled
    texts = [text for text in texts if not any(token in text for token in adapted.named)]
    old, new = plain_ids(base, texts), plain_ids(result, texts)
    unknown = adapted.base.spec.model.unk_token
    decoded = zip(base.decode_batch(old, False), result.decode_batch(new, False), strict=True)
    for text, old_ids, new_ids, (before, after) in zip(texts, old, new, decoded, strict=True):
        was, now = _tokens(adapted.base.spec, old_ids), _tokens(adapted.spec, new_ids)
        may_be_unknown = adapted.is_trimmed and not adapted.spec.raw_bytes()
        if before != after and unknown not in was and not (may_be_unknown and unknown in now):
            raise VerificationError(f"{excerpt(text)!r} decodes as {excerpt(after)!r}, unlike with the base")
        if was != now and (text in unchanged or (not adapted.is_trimmed and _is_other_text(text, adapted, base))):
            raise VerificationError(f"{excerpt(text)!r} gets other ids than the base gave it")


def _check_reachable(adapted: Adapted, result: Tokenizer) -> None:
    """A WordPiece token always is. SentencePiece's order of merges can pass a token over, which harms nothing."""
    model = adapted.spec.model
    if isinstance(model, WordPiece) or (isinstance(model, Bpe) and adapted.base.model_file):
        return
    tokenize = result.model.tokenize
    for token in adapted.learned.tokens:
        if len(tokenize(token)) != 1:
            raise VerificationError(f"no text makes the new token {token!r}")


def _check_file(trained: TrainedExtension, folder: Path) -> Tokenizer:
    """Check tokenizer.json as `tokenizers` alone runs it, and return that tokenizer."""
    adapted = trained.model
    result = Tokenizer.from_file(str(folder / TOKENIZER_JSON))
    result.no_truncation()
    result.no_padding()
    probes = [*PROBES, *SAMPLES, " a ".join(token.content for token in adapted.base.spec.added_tokens)]
    _check_reachable(adapted, result)
    stats = trained.counts.stats
    rows = stats.sample.rows if stats else []
    keeps_all_used = adapted.is_trimmed and trained.recipe.job.size is None
    unchanged = set(rows) if keeps_all_used and not trained.recipe.heldout else set()
    _check_texts(adapted, result, probes + rows, unchanged)
    return result


def check(trained: TrainedExtension, folder: Path, context: Context) -> Checked:
    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(_check_file, trained, folder)  # while the other checks wait for the consumer
        alone = load_written(trained.recipe, folder, context)
        beside = _beside_model_config(trained, folder, context)
        _check_kept(trained, beside)
        _check_kept(trained, alone)
        check_settings(alone, folder, config_settings(trained.recipe.options, trained.pinned.chat_template))
        return Checked(alone if _splits_alike(alone.spec, beside.spec) else beside, result.result())


def _other_text_changed(adapted: Adapted, checked: Checked) -> float:
    """The percentage of the base's tokens that the result no longer gives, on text in none of the plan's scripts."""
    scripts = adapted.plan.scripts
    texts = [text for text in SAMPLES if scripts is None or not scripts.is_in(text)]
    total = changed = 0
    for text in texts:
        old = Counter(_tokens(adapted.base.spec, *plain_ids(adapted.base.compiled, [text])))
        total += old.total()
        changed += (old - Counter(_tokens(adapted.spec, *plain_ids(checked.result, [text])))).total()
    return percent(changed, total)


def _base_record(adapted: Adapted, checked: Checked) -> BaseRecord:
    base = adapted.base
    scripts = adapted.plan.scripts
    return {
        "name": base.pinned.name,
        "size": len(base.tokens),
        "model_rows": base.model_rows,
        "commit": snapshot.commit if (snapshot := base.pinned.public_snapshot) else None,
        "scripts": scripts.names if scripts else [],
        "widened": adapted.plan.is_widened,
        "shared_ranges": [
            " to ".join(f"U+{point:04X}" for point in sorted({points[0], points[-1]}))
            for points in adapted.shared_ranges
        ],
        "auto_tokenizer_differs": base.loaded.ids([*SAMPLES, *PROBES]) != plain_ids(base.compiled, [*SAMPLES, *PROBES]),
        "other_text_changed_percent": _other_text_changed(adapted, checked),
    }


def _changed_rows(adapted: Adapted, rows: list[str], is_heldout: bool) -> float:
    """The percentage of unseen rows that need a token which is gone.

    A training row stands for an unseen one if the tokens that it alone keeps are taken to be gone.
    """
    tokens = adapted.base.tokens

    def changes(ids: list[int]) -> bool:
        own = (count == adapted.kept_for_use.get(number) for number, count in Counter(ids).items())
        return any(tokens[number] not in adapted.ids for number in ids) or (not is_heldout and any(own))

    return percent(sum(map(changes, plain_ids(adapted.base.compiled, rows))), len(rows))


def _curve(adapted: Adapted, ids: list[list[int]], text_bytes: int) -> list[list[float]]:
    """Pairs of a vocabulary size and the bytes per token that it reaches."""
    number_of = adapted.ids
    halves = {left + right: (left, right) for left, right in reversed(adapted.learned.merges)}
    merged = [token for token in adapted.learned.tokens if token in halves]
    merges = [Merge(number_of[halves[token][0]], number_of[halves[token][1]], number_of[token]) for token in merged]
    size = len(number_of)
    totals = tokens_by_merges_kept(merges, np.fromiter(chain.from_iterable(ids), np.int64), size)
    unmerged = size - len(merges)
    return [[unmerged + kept, round(text_bytes / max(totals[kept], 1), 4)] for kept in curve_sizes(len(merges))]


def measure_extension(trained: TrainedExtension, checked: Checked, context: Context) -> ExtensionMeasurements:
    """Take the figures of the result, its base and any baselines, on the sample and on each source."""
    adapted = trained.model
    base = adapted.base
    stats = trained.counts.stats
    if stats is None:
        context.reporter.done("Verified", "AutoTokenizer loads it with the base's ids; there is no text to measure on")
        return {"vocab_size": len(adapted.ids), "unknown_percent": 0.0, "base": _base_record(adapted, checked)}
    baselines = {base.pinned.name: base.pinned.store} | trained.pinned.baselines

    def measure(rows: list[str], encoded: Encoded | None = None) -> ExtensionMeasurements:
        figures = measure_subwords(checked.loaded, baselines, context.consumer, rows, encoded)
        if "lost_percent" in figures and adapted.learned.tokens and figures["unknown_percent"] > _MANY_UNKNOWN:
            raise InputError(
                f"{figures['unknown_percent']:.1f}% of this text's tokens would still be unknown. Raise "
                "`options.new_tokens`, so that each character gets one, or take the rest out with `clean.remove`."
            )
        if "lost_percent" in figures and adapted.learned.tokens:
            raise InputError(
                f"{base.pinned.store.name} loses {figures['lost_percent']:.1f}% of this text, and no new token can "
                "change that. `hubtok show` tells what it drops. Take that out of the text with `clean.remove`, or "
                "name another `options.base`."
            )
        return cast(ExtensionMeasurements, figures)

    encoded = checked.loaded.encode(stats.sample.rows)
    whole = measure(stats.sample.rows, encoded)
    figures = measure_corpus(stats, lambda part: measure(part.sample.rows), whole, trained.counts.bounds)
    figures["base"] = _base_record(adapted, checked)
    if adapted.is_trimmed:
        figures["base"]["changed_rows_percent"] = _changed_rows(adapted, stats.sample.rows, stats.sample.heldout)
    if adapted.learned.merges and not base.model_file:
        figures["curve"] = _curve(adapted, encoded.ids, figures["text"]["bytes"])
    before = figure_text(figures["baselines"][base.pinned.name], "tokens_per_word")
    with_ids = "" if adapted.moves_ids else " with the base's ids"
    summary = f"AutoTokenizer loads it{with_ids}; {figures['tokens_per_word']:.2f} tokens a word"
    report(context.reporter, trained.recipe.name, f"{summary}, against the base's {before},", figures, SHOWN)
    return figures
