"""Measure an extended tokenizer beside its base."""

from collections import Counter
from itertools import chain
from typing import cast

import numpy as np

from hubtok.artifact.measure import Figures, cell, comparison, measure, measure_baseline, percent
from hubtok.corpus.survey import Part
from hubtok.errors import InputError
from hubtok.kinds.bpe.card import table_of_sources
from hubtok.kinds.bpe.curve import curve_sizes, tokens_by_merges_kept
from hubtok.kinds.bpe.extension.learn import Extension
from hubtok.kinds.bpe.extension.other_text import OTHER_TEXT
from hubtok.kinds.bpe.extension.results import BaseRecord, ExtensionMeasurements, TrainedExtension
from hubtok.kinds.bpe.extension.verify import Checked
from hubtok.stages.kind import Context
from hubtok.stages.parts import add_parts


def _other_text_changed(extension: Extension, checked: Checked) -> float:
    """The percentage of the base's tokens that the result no longer gives, on text in none of the plan's scripts."""
    scripts = extension.plan.scripts
    texts = [text for text in OTHER_TEXT if scripts is None or not scripts.is_in(text)]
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
    survey = trained.counts.survey
    loaded = checked.loaded
    others = {extension.base.pinned.name: extension.base.loaded}
    others |= {name: context.consumer.load(store) for name, store in trained.pinned.baselines.items()}

    def with_baselines(figures: Figures, rows: list[str]) -> ExtensionMeasurements:
        if "lost_percent" in figures:
            raise InputError(
                f"{extension.base.pinned.store.name} loses {figures['lost_percent']:.1f}% of this text, and no new "
                "token can change that. `hubtok show` tells what it drops. Take that out of the text with "
                "`clean.remove`, or name another `options.base`."
            )
        baselines = {name: measure_baseline(other, rows) for name, other in others.items()}
        return cast(ExtensionMeasurements, {**figures, "baselines": baselines})

    def measure_part(part: Part) -> ExtensionMeasurements:
        return with_baselines(measure(loaded, part.sample.rows), part.sample.rows)

    rows = survey.sample.rows
    encoded = loaded.encode(rows)
    figures = measure(loaded, rows, encoded)
    measurements = with_baselines(figures, rows)
    measurements["base"] = _base_record(extension, checked)
    measurements["training"] = {"rows": survey.rows, "bytes": survey.bytes, "bounds": list(trained.counts.bounds)}
    measurements["text"] = survey.sample.record()
    measurements["curve"] = _curve(extension, encoded.ids, measurements["text"]["bytes"])
    add_parts(measurements, survey, measure_part)

    before = cell(measurements["baselines"][extension.base.pinned.name]["tokens_per_word"])
    summary = f"{figures['tokens_per_word']:.2f} tokens a word on {survey.sample.name}, against the base's {before}"
    context.reporter.done("Verified", f"AutoTokenizer loads it with the base's ids; {summary}")
    context.reporter.table(comparison({trained.recipe.name: figures, **measurements["baselines"]}))
    by_source = table_of_sources(measurements)
    if by_source:
        context.reporter.table(by_source)
    return measurements
