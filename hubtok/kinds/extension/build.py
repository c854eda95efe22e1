"""The stages of an extension's build."""

from pathlib import Path

from hubtok.artifact.card import CardParts
from hubtok.artifact.markup import line_chart
from hubtok.artifact.store import Store
from hubtok.display import token_text
from hubtok.engine.train import Runner
from hubtok.errors import plural
from hubtok.kinds.extension.base import load_base, pin_base, without_bos
from hubtok.kinds.extension.files import write
from hubtok.kinds.extension.learn import (
    Extension,
    ExtensionMeasurements,
    ExtensionPinned,
    TrainedExtension,
    learn_extension,
)
from hubtok.kinds.extension.plan import ChunkCounts, count_chunks, make_plan
from hubtok.kinds.extension.verify import check, measure_extension
from hubtok.stages.bpe_recipe import BpeRecipe
from hubtok.stages.chat import check_chat_template, read_chat_template, template_inputs
from hubtok.stages.kind import Context, Stages, Sweeping, options_except, read_template
from hubtok.stages.subwords import METRICS, check_runtimes, subword_facts
from hubtok.stages.text import baseline_inputs, open_baselines, open_corpus
from hubtok.stages.verify import load_written
from hubtok.tokenizer.pre_tokenizer import spelled_out


def card(trained: TrainedExtension, measurements: ExtensionMeasurements, folder: Path, context: Context) -> CardParts:
    """The card's facts: an example as the base and the result split it, and the figures of both."""
    base = trained.model.base
    loaded = load_written(trained.recipe, folder, context)
    facts = subword_facts(trained.recipe, trained.pinned.corpus, trained.counts.stats, measurements, loaded)
    (example_ids,) = loaded.encode([facts["example"].cleaned]).ids
    (base_ids,) = base.loaded.encode([facts["example"].cleaned]).ids
    snapshot = base.pinned.public_snapshot

    facts |= {
        "base_repo": snapshot.address.repo if snapshot else None,
        "base_commit": snapshot.commit if snapshot else None,
        "base_figures": measurements["baselines"][base.pinned.name],
        "joins_all_marks": trained.model.plan.joins_all_marks,
        "auto_class": base.auto_class,
        "example_tokens": [token_text(loaded.spec.bytes_of(number)) for number in example_ids],
        "base_example_size": len(base_ids),
    }
    by_new_tokens = [(size - len(base.tokens), reached) for size, reached in measurements["curve"]]
    return CardParts(
        template=read_template(__package__, "card.md.j2"),
        facts=facts,
        metrics=METRICS,
        chart=line_chart("Bytes per token", "new tokens", by_new_tokens),
        options={"base": f"{snapshot.address.repo}@{snapshot.commit}"} if snapshot else {},
    )


def pin(recipe: BpeRecipe, context: Context) -> ExtensionPinned:
    """Pin the base, the corpus and the baselines."""
    base = pin_base(recipe)
    chat_template = read_chat_template(recipe)
    if chat_template is not None:
        check_chat_template(chat_template, recipe.options, base.store, context.consumer)
    corpus = open_corpus(recipe, context, by_tokenizers=True)
    baselines = open_baselines(recipe)
    inputs = corpus.inputs | template_inputs(chat_template) | baseline_inputs(baselines)
    inputs["base"] = base.hash()
    public = (base.store.public_name,)
    return ExtensionPinned(inputs, corpus, base, baselines, chat_template, public=public, inherited=base.store)


def count(recipe: BpeRecipe, pinned: ExtensionPinned, context: Context) -> ChunkCounts:
    """Count the corpus, and sample it."""
    return count_chunks(pinned.corpus)


def train(recipe: BpeRecipe, pinned: ExtensionPinned, counts: ChunkCounts, context: Context) -> Extension:
    """Widen the base's splitter if the corpus needs it, and learn the new tokens."""
    reporter = context.reporter
    base = load_base(pinned.base, context.consumer)
    if recipe.options.add_bos is False:
        base = without_bos(base)
    plan = make_plan(base, counts, recipe.options, reporter)
    if "transformers.js" in recipe.options.runtimes:
        plan = plan._replace(pre_tokenizer=spelled_out(plan.pre_tokenizer))
    extension = learn_extension(base, plan, counts, recipe.options, Runner(context.workers, reporter.progress))

    summary = f"{plural(len(extension.new_tokens), 'new token')} after the base's {len(base.tokens):,}"
    if plan.scripts:
        summary += f", for {' and '.join(plan.scripts.names)}"
    if plan.is_widened:
        summary += "; the pre-tokenizer is widened"
    reporter.done("Built", summary)
    for bound in counts.bounds:
        reporter.note(bound)
    return extension


def verify(trained: TrainedExtension, folder: Path, context: Context) -> ExtensionMeasurements:
    """Check the written files against the base, and measure both."""
    measurements = measure_extension(trained, check(trained, folder, context), context)
    check_runtimes(trained.recipe, folder, context)
    record = measurements["base"]
    if record["shared_ranges"]:
        context.reporter.warn(
            f"Other characters from {' and '.join(record['shared_ranges'])} can get other ids too, since their UTF-8 "
            f"begins like that of {' or '.join(record['scripts'])}. They decode as before."
        )
    if not record["scripts"]:
        changed = record["other_text_changed_percent"]
        context.reporter.note(f"the new tokens replace {changed:.1f}% of the base's on a sample of other text")
    return measurements


def _count_key(recipe: BpeRecipe) -> str:
    return options_except(recipe, "vocab_size", "new_tokens", "base_pattern")


def _learned_ids(extension: Extension) -> range:
    return range(len(extension.base.tokens), len(extension.tokens))


def _baselines(pinned: ExtensionPinned) -> dict[str, Store]:
    return {store.name: store for store in (pinned.base.store, *pinned.baselines.values())}


SWEEPING = Sweeping(_count_key, _learned_ids, _baselines)
STAGES = Stages(pin, count, train, write, verify, card, SWEEPING)
