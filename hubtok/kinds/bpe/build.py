"""The stages of a subword tokenizer's build."""

import hashlib
import os

from hubtok.artifact.store import Store
from hubtok.engine.train import Runner
from hubtok.engine.vocabulary import MergeVocabulary
from hubtok.errors import InputError, plural
from hubtok.kinds.bpe.card import card
from hubtok.kinds.bpe.chat import check_chat_template
from hubtok.kinds.bpe.files import tokenizer_files
from hubtok.kinds.bpe.model import BpeModel
from hubtok.kinds.bpe.pairs import parse_pairs
from hubtok.kinds.bpe.pattern import slow_pattern_note
from hubtok.kinds.bpe.recipe import BpeOptions, BpeRecipe
from hubtok.kinds.bpe.results import BpePinned, TrainedBpe
from hubtok.kinds.bpe.settings import read_chat_template, template_inputs
from hubtok.kinds.bpe.training import MAX_STREAM_BYTES, Counts, count_corpus, read_stream, train_vocabulary
from hubtok.kinds.bpe.verify import verify
from hubtok.stages.baselines import baseline_inputs, open_baselines
from hubtok.stages.kind import Context, Stages, Sweeping, options_except
from hubtok.stages.text import open_corpus


def _read_pair_table(recipe: BpeRecipe) -> bytes:
    path = recipe.options.merges
    if not path:
        return b""
    try:
        return (recipe.folder / os.path.expanduser(path)).read_bytes()
    except OSError as error:
        raise InputError(
            f"Cannot read the pair table {path}: {error.strerror}. `options.merges` is relative to the recipe."
        ) from None


def pin(recipe: BpeRecipe, context: Context) -> BpePinned:
    """Pin the corpus, the baselines, and any pair table or chat template."""
    options = recipe.options
    chat_template = read_chat_template(recipe)
    if chat_template is not None:
        untrained = BpeModel.of(MergeVocabulary(), options.special_tokens.tokens)
        files = tokenizer_files(untrained, options.model_copy(update={"prefix_space": False}), "none", None)
        check_chat_template(chat_template, options, Store.of(recipe.name, files), context.consumer)
    corpus = open_corpus(recipe, context, by_tokenizers=True)
    if options.span == "any" and not options.merges and corpus.sources.local_bytes() > MAX_STREAM_BYTES:
        read_stream(corpus)  # refuses a large corpus now, before all of it is hashed
    baselines = open_baselines(recipe)
    pair_table = _read_pair_table(recipe)
    inputs = corpus.inputs | template_inputs(chat_template)
    if options.merges:
        inputs["merges"] = hashlib.sha256(pair_table).hexdigest()
    return BpePinned(inputs | baseline_inputs(baselines), corpus, baselines, pair_table, chat_template)


def count(recipe: BpeRecipe, pinned: BpePinned, context: Context) -> Counts:
    """Count the corpus's words or sentences, and sample it."""
    counts = count_corpus(pinned.corpus, recipe.options)
    note = slow_pattern_note(recipe.options)
    if note:
        context.reporter.note(note)
    return counts


def _wrap(pair_table: bytes, name: str, options: BpeOptions) -> MergeVocabulary:
    vocabulary = parse_pairs(pair_table, name)
    size = len(vocabulary.tokens) + len(options.special_tokens.tokens)
    if "vocab_size" in options.model_fields_set and options.vocab_size != size:
        raise InputError(
            f"{name} and the special tokens make {size:,} tokens. Remove `options.vocab_size`, or set it to that."
        )
    return vocabulary


def train(recipe: BpeRecipe, pinned: BpePinned, counts: Counts, context: Context) -> BpeModel:
    """Learn the vocabulary, or take it from the pair table, and add the special tokens."""
    options = recipe.options
    reporter = context.reporter
    specials = options.special_tokens.tokens
    if options.merges:
        model = BpeModel.of(_wrap(pinned.pair_table, options.merges, options), specials)
    else:
        model = BpeModel.of(train_vocabulary(counts, options, Runner(context.workers, reporter.progress)), specials)
    mode = f"span: {options.effective_span}, segmentation: {options.layout.segmentation}"
    reporter.done("Built", f"{plural(len(model.tokens), 'token')} ({mode})")
    for bound in counts.bounds:
        reporter.note(bound)
    return model


def write(trained: TrainedBpe) -> dict[str, bytes]:
    """tokenizer.json, its config, and any chat template."""
    recipe = trained.recipe
    return tokenizer_files(trained.model, recipe.options, recipe.clean.unicode, trained.pinned.chat_template)


def _count_key(recipe: BpeRecipe) -> str:
    """The segmentation matters only where a runtime makes it change how the text is cut."""
    layout = recipe.options.layout
    cuts = (layout.word_splits, layout.further_splits, layout.unlearned)
    return options_except(recipe, "vocab_size", "segmentation") + repr(cuts)


def _learned_ids(model: BpeModel) -> range:
    return range(model.vocabulary.first_learned, len(model.vocabulary.tokens))


def _baselines(pinned: BpePinned) -> dict[str, Store]:
    return {store.name: store for store in pinned.baselines.values()}


SWEEPING = Sweeping(_count_key, _learned_ids, _baselines)
STAGES = Stages(pin, count, train, write, verify, card, SWEEPING)
