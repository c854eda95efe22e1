"""The stages of a subword tokenizer's build."""

import hashlib
from pathlib import Path

import numpy as np

from hubtok.artifact.card import CardParts
from hubtok.artifact.markup import line_chart
from hubtok.artifact.store import Store
from hubtok.display import shortened, token_text
from hubtok.engine import patterns
from hubtok.engine.precompile import precompile
from hubtok.engine.train import Runner
from hubtok.engine.vocabulary import MergeVocabulary, PieceVocabulary, Vocabulary
from hubtok.errors import InputError, plural
from hubtok.kinds.subword.chat import check_chat_template, read_chat_template, template_inputs
from hubtok.kinds.subword.layout import choose_layout
from hubtok.kinds.subword.new import counts as counting
from hubtok.kinds.subword.new.counts import MAX_STREAM_BYTES, BpeCounts, pattern_errors
from hubtok.kinds.subword.new.files import tokenizer_files
from hubtok.kinds.subword.new.training import BpeModel, BpePinned, TrainedBpe, parse_pairs, train_vocabulary
from hubtok.kinds.subword.new.verify import verify
from hubtok.kinds.subword.options import BpeOptions
from hubtok.kinds.subword.recipe import BpeRecipe
from hubtok.kinds.subword.shared import METRICS, subword_facts
from hubtok.progress import Table
from hubtok.secrets import looks_private
from hubtok.stages.kind import Context, Stages, Sweeping, options_except, read_template
from hubtok.stages.measure import SubwordMeasurements
from hubtok.stages.text import open_corpus
from hubtok.stages.verify import load_written
from hubtok.tokenizer.llama_cpp import QWEN35, VIKING

_TOKENS_PER_ROW = 6
_MOST_SPECIALS = 20


def _token_samples(vocabulary: Vocabulary) -> dict[int, list[str]]:
    """A few tokens from each quarter of those that were learned, and the last few, by the first one's id."""
    tokens = vocabulary.tokens
    first = vocabulary.first_learned
    starts = {first + (len(tokens) - first) * quarter // 4 for quarter in range(4)}
    starts.add(max(len(tokens) - _TOKENS_PER_ROW, first))
    samples = {}
    for start in sorted(starts):
        row = [token_text(token) for token in tokens[start : start + _TOKENS_PER_ROW]]
        if row and not any(map(looks_private, row)):
            samples[start] = [shortened(token, 30) for token in row]
    return samples


def _special_table(ids: dict[str, int], options: BpeOptions) -> Table:
    """A row for each of the first named tokens, and one for all the reserved ones."""
    specials = options.special_tokens
    spare = specials.tokens[len(specials.named) + len(specials.assigned) :]
    named = [*specials.named, *specials.assigned, *dict.fromkeys(options.add_tokens)]
    rows = []
    for token in named[:_MOST_SPECIALS]:
        own_roles = [role for role, holder in specials.roles.items() if holder == token]
        other = "not special" if token in options.add_tokens else "extra"
        rows.append([token, str(ids[token]), ", ".join(own_roles) or other])
    if len(named) > _MOST_SPECIALS:
        rows.append(["…", "", f"{len(named) - _MOST_SPECIALS:,} more"])
    if spare:
        role = "reserved" if len(spare) == 1 else f"the first of {len(spare):,} reserved"
        rows.append([spare[0], str(ids[spare[0]]), role])
    return Table(["Special token", "Id", "Role"], rows, "trl")


def _chart(vocabulary: Vocabulary, measurements: SubwordMeasurements) -> bytes:
    """Compression against the size of the vocabulary. With no text to measure on, the tokens' mean length instead."""
    x_title = "vocabulary size"
    if isinstance(vocabulary, PieceVocabulary):
        x_title += ", keeping the most used tokens"
    if "curve" in measurements:
        return line_chart("Bytes per token", x_title, measurements["curve"])
    totals = np.cumsum([len(token) for token in vocabulary.tokens])
    sizes = np.unique(np.linspace(vocabulary.first_learned, len(totals), 25).astype(int)).tolist()
    points = [(size, totals[size - 1] / size) for size in sizes]
    return line_chart("Mean length of the tokens, in bytes", x_title, points)


def card(trained: TrainedBpe, measurements: SubwordMeasurements, folder: Path, context: Context) -> CardParts:
    """The card's facts: an example as the written files encode it, some tokens, and the figures."""
    options = trained.counts.settled(trained.recipe.options)
    chosen = {"pattern": options.pattern} if trained.counts.pattern else {}
    model = trained.model
    with pattern_errors(options.pattern):
        loaded = load_written(trained.recipe, folder, context)
        facts = subword_facts(trained.recipe, trained.pinned.corpus, trained.counts.stats, measurements, loaded)
        (example_ids,) = loaded.encode([facts["example"].cleaned], add_special_tokens=True).ids
    tokens = model.tokens
    may_quote = trained.pinned.corpus.sources.are_open and not options.merges

    facts |= {
        "options": options,
        "segmentation": choose_layout(options).segmentation,
        "groups_digits": choose_layout(options).splits not in ((), (patterns.THOUSANDS,)),
        "example_tokens": [token_text(tokens[number]) for number in example_ids],
        "samples": _token_samples(model.vocabulary) if may_quote else {},
        "specials": _special_table(model.special_ids, options),
        "unicode": trained.recipe.clean.unicode,
    }
    return CardParts(
        template=read_template(__package__, "card.md.j2"),
        facts=facts,
        metrics={key: title for key, title in METRICS.items() if key in measurements},
        chart=_chart(model.vocabulary, measurements),
        options={} if options.merges else {"vocab_size": options.vocab_size, **chosen},
    )


def pin(recipe: BpeRecipe, context: Context) -> BpePinned:
    """Pin the corpus, the baselines, and any pair table or chat template."""
    options = recipe.options
    chat_template = read_chat_template(recipe)
    if chat_template is not None:
        untrained = BpeModel.of(MergeVocabulary(), options.named_tokens)
        files = tokenizer_files(untrained, options, "none", None)
        check_chat_template(chat_template, options, Store.of(recipe.name, files), context.consumer)
    corpus = open_corpus(recipe, context, by_tokenizers=True)
    if options.span == "any" and not options.merges and corpus.sources.local_bytes() > MAX_STREAM_BYTES:
        counting.read_stream(corpus)  # refuses a large corpus now, before all of it is hashed
    pair_table = recipe.read_file(options.merges, "the pair table", "options.merges") if options.merges else b""
    inputs = template_inputs(chat_template)
    if options.merges:
        inputs["merges"] = hashlib.sha256(pair_table).hexdigest()
    return BpePinned.of(recipe, corpus, inputs, pair_table, chat_template)


def _published_pattern(recipe: BpeRecipe, context: Context) -> str | None:
    """The pattern of the recipe's last release, if that has one of the two which a corpus chooses between."""
    repo = context.own_repo.opened
    manifest = repo.readable_manifest if repo and recipe.options.leaves_pattern_open else None
    if manifest is None or manifest.kind != recipe.kind:
        return None
    pattern = manifest.measurements.get("pattern") or manifest.recipe.get("options", {}).get("pattern", QWEN35.name)
    return pattern if pattern in (QWEN35.name, VIKING.name) else None


def count(recipe: BpeRecipe, pinned: BpePinned, context: Context) -> BpeCounts:
    """Count the corpus's words or sentences, and sample it."""
    if not recipe.options.merges:
        precompile(context.workers)
    published = _published_pattern(recipe, context)
    counts = counting.count_corpus(pinned.corpus, recipe.options, published)
    if counts.pattern:
        why = "the published tokenizer has it" if published else "the default would cut this text at each syllable"
        context.reporter.note(f"the pattern is {counts.pattern}, since {why}; `options.pattern` names another")
    if note := counting.slow_pattern_note(recipe.options):
        context.reporter.note(note)
    return counts


def _wrap(pair_table: bytes, name: str, recipe: BpeRecipe) -> MergeVocabulary:
    vocabulary = parse_pairs(pair_table, name)
    size = len(vocabulary.tokens) + len(recipe.options.named_tokens)
    if recipe.job.size not in (None, size):
        raise InputError(
            f"{name} and the special tokens make {size:,} tokens. Remove `options.vocab_size`, or set it to that."
        )
    return vocabulary


def train(recipe: BpeRecipe, pinned: BpePinned, counts: BpeCounts, context: Context) -> BpeModel:
    """Learn the vocabulary, or take it from the pair table, and add the special tokens."""
    options = counts.settled(recipe.options)
    reporter = context.reporter
    specials = options.named_tokens
    if options.merges:
        model = BpeModel.of(_wrap(pinned.pair_table, options.merges, recipe), specials)
    else:
        model = BpeModel.of(train_vocabulary(counts, options, Runner(context.workers, reporter.progress)), specials)
    mode = f"span: {options.effective_span}, segmentation: {choose_layout(options).segmentation}"
    reporter.done("Built", f"{plural(len(model.tokens), 'token')} ({mode})")
    for bound in counts.bounds:
        reporter.note(bound)
    return model


def write(trained: TrainedBpe) -> dict[str, bytes]:
    """tokenizer.json, its config, and any chat template."""
    recipe = trained.recipe
    options = trained.counts.settled(recipe.options)
    return tokenizer_files(trained.model, options, recipe.clean.unicode, trained.pinned.chat_template)


def _count_key(recipe: BpeRecipe) -> str:
    """The segmentation matters only where a runtime makes it change how the text is split."""
    layout = choose_layout(recipe.options)
    cuts = (layout.word_splits, layout.further_splits, layout.unlearned)
    return options_except(recipe, "vocab_size", "segmentation") + repr(cuts)


def _learned_ids(model: BpeModel) -> range:
    return range(model.vocabulary.first_learned, len(model.vocabulary.tokens))


def _is_scored(recipe: BpeRecipe) -> bool:
    return recipe.options.effective_span == "word"


STAGES = Stages(pin, count, train, write, verify, card, Sweeping(_count_key, _learned_ids, _is_scored))
