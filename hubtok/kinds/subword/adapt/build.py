"""The stages of a build that extends or trims a base."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from hubtok.artifact.card import CardParts
from hubtok.artifact.markup import line_chart
from hubtok.artifact.store import MODEL_CONFIG, Store
from hubtok.display import size_text, token_text
from hubtok.engine.precompile import precompile
from hubtok.engine.train import Runner
from hubtok.engine.words import without_strings
from hubtok.errors import InputError, listing, plural
from hubtok.families import family_of
from hubtok.kinds.subword.adapt import adapted as adapting
from hubtok.kinds.subword.adapt.adapted import Adapted, ExtensionMeasurements, ExtensionPinned, TrainedExtension
from hubtok.kinds.subword.adapt.base import Base, load_base, pin_base, without_bos
from hubtok.kinds.subword.adapt.files import adapted_files
from hubtok.kinds.subword.adapt.merges import learn_merges_after
from hubtok.kinds.subword.adapt.pieces import learn_unigram, learn_word_pieces
from hubtok.kinds.subword.adapt.plan import BaseCounts, ExtensionPlan, count_chunks, make_plan
from hubtok.kinds.subword.adapt.trim import count_uses, trim
from hubtok.kinds.subword.adapt.verify import check, measure_extension
from hubtok.kinds.subword.chat import check_chat_template, read_chat_template, template_inputs
from hubtok.kinds.subword.jobs import Extension, Trim
from hubtok.kinds.subword.recipe import BpeRecipe
from hubtok.kinds.subword.shared import METRICS, check_runtimes, subword_facts
from hubtok.stages.kind import Context, Stages, Sweeping, options_except, read_template
from hubtok.stages.text import open_corpus
from hubtok.stages.verify import load_written
from hubtok.tokenizer.measure import HELDOUT_SAMPLE_BYTES, TRAINING_SAMPLE_BYTES
from hubtok.tokenizer.pre_tokenizer import spelled_out
from hubtok.tokenizer.runtimes import served_in, traits_of, where_it_runs
from hubtok.tokenizer.spec import Bpe, plain_ids

_LEARNERS = {"BPE": learn_merges_after, "Unigram": learn_unigram, "WordPiece": learn_word_pieces}


def _language_codes(pinned: ExtensionPinned) -> list[str]:
    return [one.source.language for one in pinned.corpus.sources.train if one.source.language]


def card(trained: TrainedExtension, measurements: ExtensionMeasurements, folder: Path, context: Context) -> CardParts:
    """The card's facts: an example as the base and the result split it, and the figures of both."""
    base = trained.model.base
    loaded = load_written(trained.recipe, folder, context)
    facts = subword_facts(trained.recipe, trained.pinned.corpus, trained.counts.stats, measurements, loaded)
    (example_ids,) = loaded.encode([facts["example"].cleaned]).ids
    (base_ids,) = base.loaded.encode([facts["example"].cleaned]).ids
    snapshot = base.pinned.public_snapshot
    codes = _language_codes(trained.pinned) if base.family.languages(base.ids) else []
    languages = [*trained.model.languages, *(adapting.language_token(base, code) for code in codes)]

    facts |= {
        "base_repo": snapshot.address.repo if snapshot else None,
        "base_commit": snapshot.commit if snapshot else None,
        "base_figures": measurements.get("baselines", {}).get(base.pinned.name, {}),
        "adapted": trained.model,
        "is_appended_bpe": isinstance(base.spec.model, Bpe) and not (trained.model.moves_ids or trained.model.named),
        "where_it_runs": where_it_runs(base.family, trained.model.spec),
        "usage": base.family.card,
        "has_languages": bool(base.family.languages(base.ids)),
        "language_token": next(iter(languages), None),
        "auto_class": base.family.auto_class,
        "example_tokens": [token_text(loaded.spec.bytes_of(number)) for number in example_ids],
        "base_example_size": len(base_ids),
    }
    by_new_tokens = [(size - len(base.tokens), reached) for size, reached in measurements.get("curve", [])]
    return CardParts(
        template=read_template(__package__, "card.md.j2"),
        facts=facts,
        metrics={key: title for key, title in METRICS.items() if key in measurements},
        chart=line_chart("Bytes per token", "new tokens", by_new_tokens) if by_new_tokens else None,
        options={"base": f"{snapshot.address.repo}@{snapshot.commit}"} if snapshot else {},
    )


def _only_named(base: Base, job: Extension, codes: Sequence[str] = ()) -> Adapted:
    return adapting.extended(
        base, ExtensionPlan(None, base.spec.pre_tokenizer, is_widened=False), adapting.Learned([]), job, codes
    )


def pin(recipe: BpeRecipe, context: Context) -> ExtensionPinned:
    """Pin the base, the corpus and the baselines."""
    base = pin_base(recipe)
    chat_template = read_chat_template(recipe)
    if chat_template is not None:
        tokenizer = base.store
        if isinstance(job := recipe.job, Extension) and job.named:
            named = _only_named(load_base(base, context.consumer, job.assigned), job)
            tokenizer = Store.of(tokenizer.name, adapted_files(named, recipe.options, None))
        check_chat_template(chat_template, recipe.options, tokenizer, context.consumer)
    corpus = open_corpus(recipe, context, bool(family_of(base.store.json(MODEL_CONFIG)).card), by_tokenizers=True)
    inputs = template_inputs(chat_template) | {"base": base.hash()}
    public = (base.store.public_name,)
    return ExtensionPinned.of(recipe, corpus, inputs, base, chat_template, public=public, inherited=base.store)


def count(recipe: BpeRecipe, pinned: ExtensionPinned, context: Context) -> BaseCounts:
    """Count what the options need of the corpus, and sample it."""
    corpus = pinned.corpus
    if recipe.learns:
        precompile(context.workers)
        return count_chunks(corpus)
    if not (corpus.sources.train or corpus.sources.heldout):
        return BaseCounts()
    stats = corpus.count(None, HELDOUT_SAMPLE_BYTES, TRAINING_SAMPLE_BYTES)
    if not isinstance(recipe.job, Trim):
        return BaseCounts(stats)
    base = load_base(pinned.base, context.consumer)
    return BaseCounts(stats, uses=count_uses(base, corpus, stats.bytes, context.reporter))


def _wanted(base: Base, job: Extension, codes: list[str]) -> int:
    size = len(
        base.ids.keys() | adapting.to_be_added(base, job).keys() | adapting.new_languages(base, job, codes).keys()
    )
    wanted = job.new_tokens or (job.size or 0) - size
    if wanted <= 0:
        raise InputError(
            f"`options.vocab_size` counts the {size:,} tokens of {base.pinned.store.name} too. Set it above that, or "
            f"write `new_tokens: {job.size}` in its place. For fewer tokens, add `trim: true`."
        )
    return wanted


def _learn(
    base: Base, counts: BaseCounts, job: Extension, runtimes: Collection[str], wanted: int, context: Context
) -> tuple[ExtensionPlan, adapting.Learned]:
    assert counts.chunks
    plan = make_plan(base, counts, job, "llama.cpp" in runtimes, context.reporter)
    if "transformers.js" in runtimes:
        plan = plan._replace(pre_tokenizer=spelled_out(plan.pre_tokenizer))
    added = [*(token.content for token in base.spec.added_tokens), *adapting.to_be_added(base, job)]
    chunks = without_strings(counts.chunks, tuple(added))  # a tokenizer splits at those before anything else
    runner = Runner(context.workers, context.reporter.progress)
    return plan, _LEARNERS[base.spec.model.type](base, plan, chunks, wanted, runner)


def _extend(
    base: Base, counts: BaseCounts, job: Extension, runtimes: Collection[str], codes: list[str], context: Context
) -> Adapted:
    """Learn exactly the tokens that the recipe asks for. If the corpus is too small, say what number works."""
    adapting.check_named(base, job)
    if not (counts.stats and counts.chunks):
        return _only_named(base, job, codes)
    wanted = _wanted(base, job, codes)
    plan, learned = _learn(base, counts, job, runtimes, wanted, context)
    most = len(learned.tokens)
    if most == wanted:
        return adapting.extended(base, plan, learned, job, codes)
    advice = f"Set `options.new_tokens` to {most} or fewer, or add text." if most else "Add text that it serves badly."
    if job.widens is False:
        advice += " `base_pattern: widen` may make room for more."
    raise InputError(
        f"The corpus ({size_text(counts.stats.bytes)}) has only {plural(most, 'new token')} for "
        f"{base.pinned.store.name}, not {wanted:,}. {advice}"
    )


def _summary(adapted: Adapted) -> str:
    size = len(adapted.base.tokens)
    if adapted.is_trimmed:
        return f"{len(adapted.ids):,} of the base's {plural(size, 'token')}"
    place = "among" if adapted.base.family.first_special else "after"
    summary = f"{plural(len(adapted.ids) - size, 'new token')} {place} the base's {size:,}"
    if adapted.plan.scripts:
        summary += f", for {' and '.join(adapted.plan.scripts.names)}"
    summary += "".join(f", with {token}" for token in adapted.languages)
    return summary + ("; the pre-tokenizer is widened" if adapted.plan.is_widened else "")


def train(recipe: BpeRecipe, pinned: ExtensionPinned, counts: BaseCounts, context: Context) -> Adapted:
    """Trim the base, or learn its new tokens and add the named ones."""
    options = recipe.options
    base = load_base(pinned.base, context.consumer, options.special_tokens.assigned)
    if options.add_bos is False:
        base = without_bos(base)
    if isinstance(job := recipe.job, Extension):
        adapted = _extend(base, counts, job, options.runtimes, _language_codes(pinned), context)
    else:
        assert isinstance(job, Trim) and counts.uses
        adapted = trim(base, counts.uses, job)
    context.reporter.done("Built", _summary(adapted))
    if there := [token for token in options.add_tokens if token not in adapted.named]:
        context.reporter.note(f"left alone, since the base has each as a token: {listing(there)}")
    for bound in counts.bounds:
        context.reporter.note(bound)
    return adapted


def write(trained: TrainedExtension) -> dict[str, bytes]:
    return adapted_files(trained.model, trained.recipe.options, trained.pinned.chat_template)


def _tokens_if_kept(trained: TrainedExtension, context: Context) -> int | None:
    """The sample's tokens with `base_pattern: keep`. None unless widening is what costs the result Ollama."""
    adapted, job, stats = trained.model, trained.recipe.job, trained.counts.stats
    if not (adapted.plan.is_widened and stats and isinstance(job, Extension)):
        return None
    before, after = (served_in(traits_of(one.spec))["Ollama"] for one in (adapted.base, adapted))
    if after or not before:
        return None
    job = replace(job, widens=False)
    plan, learned = _learn(adapted.base, trained.counts, job, (), len(adapted.learned.tokens), context)
    kept = adapting.extended(adapted.base, plan, learned, job).spec.compile()
    return sum(map(len, plain_ids(kept, stats.sample.rows)))


def verify(trained: TrainedExtension, folder: Path, context: Context) -> ExtensionMeasurements:
    """Check the written files against the base, and measure both."""
    measurements = measure_extension(trained, check(trained, folder, context), context)
    check_runtimes(trained.recipe, folder, context)
    record = measurements["base"]
    where = where_it_runs(trained.model.base.family, trained.model.spec)
    if tokens := _tokens_if_kept(trained, context):
        widened = measurements["tokens_per_word"]
        record["kept_tokens_per_word"] = kept = round(widened * tokens / measurements["tokens"], 4)
        where += f" Widened, it takes {widened:.2f} tokens a word. With `options.base_pattern: keep` it takes "
        where += f"{kept:.2f}, and runs in llama.cpp and Ollama."
    context.reporter.note(where)
    if record["auto_tokenizer_differs"]:
        context.reporter.note(
            "it follows the base's tokenizer.json; AutoTokenizer gives the base other ids on some text"
        )
    if record["shared_ranges"] and trained.model.base.spec.is_byte_level:
        context.reporter.warn(
            f"Other characters from {' and '.join(record['shared_ranges'])} can get other ids too, since their UTF-8 "
            f"begins like that of {' or '.join(record['scripts'])}. They decode as before."
        )
    if (share := record.get("changed_rows_percent")) is not None:
        how = "of the held-out rows are" if trained.recipe.heldout else "of new rows like the corpus's will be"
        context.reporter.note(f"about {share:.1f}% {how} split otherwise than by the base")
    if trained.model.learned.tokens and not record["scripts"]:
        changed = record["other_text_changed_percent"]
        context.reporter.note(f"the new tokens replace {changed:.1f}% of the base's on a sample of other text")
    return measurements


def _count_key(recipe: BpeRecipe) -> str:
    return options_except(recipe, "vocab_size", "new_tokens", "base_pattern")


def _learned_ids(adapted: Adapted) -> range:
    first = adapted.ids[adapted.learned.tokens[0]] if adapted.learned.tokens else 0
    return range(first, first + (len(adapted.learned.tokens) or len(adapted.ids)))


STAGES = Stages(pin, count, train, write, verify, card, Sweeping(_count_key, _learned_ids, is_scored=lambda _: False))
