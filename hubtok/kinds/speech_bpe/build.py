"""The stages of a `speech-bpe` build."""

from hubtok.artifact.store import Store
from hubtok.audit.notice import audit_notice
from hubtok.audit.scanner import Expected
from hubtok.engine.train import Runner
from hubtok.errors import plural
from hubtok.kinds.ctc import misfits, warnings
from hubtok.kinds.speech_bpe.card import card
from hubtok.kinds.speech_bpe.counts import SpeechCounts, count_corpus
from hubtok.kinds.speech_bpe.files import tokenizer_files
from hubtok.kinds.speech_bpe.model import SpeechPieces, choose_pieces
from hubtok.kinds.speech_bpe.recipe import SpeechBpeRecipe
from hubtok.kinds.speech_bpe.results import SpeechPinned, TrainedSpeechBpe
from hubtok.kinds.speech_bpe.verify import verify
from hubtok.stages.baselines import baseline_inputs, open_baselines
from hubtok.stages.kind import Context, Stages, Sweeping, options_except
from hubtok.stages.text import open_corpus


def pin(recipe: SpeechBpeRecipe, context: Context) -> SpeechPinned:
    """Pin the corpus and the baselines."""
    corpus = open_corpus(recipe, context, keep=recipe.options.keep, tags=recipe.options.whole)
    baselines = open_baselines(recipe)
    return SpeechPinned(corpus.inputs | baseline_inputs(baselines), corpus, baselines)


def count(recipe: SpeechBpeRecipe, pinned: SpeechPinned, context: Context) -> SpeechCounts:
    """Count the corpus's characters and words, and sample it."""
    corpus = pinned.corpus
    counts = count_corpus(corpus, recipe.options.whole)
    survey = counts.survey
    for warning in [*misfits.check_tags(corpus, survey, recipe.options), *misfits.check_turkish_case(corpus, survey)]:
        context.reporter.warn(warning)
    return counts


def train(recipe: SpeechBpeRecipe, pinned: SpeechPinned, counts: SpeechCounts, context: Context) -> SpeechPieces:
    """Keep the characters that pass the cutoff, and choose the longer pieces."""
    reporter = context.reporter
    if recipe.options.vocab_size is None:
        misfits.check_not_phonemes(
            counts.survey,
            "To make each one token, use `kind: ctc-char` with `options.units: spaced`. If they are words, set "
            "`options.vocab_size`.",
        )
    pieces = choose_pieces(counts, recipe, Runner(context.workers, reporter.progress))
    characters = plural(len(pieces.characters), "character")
    dropped = counts.census.dropped(pieces.known)
    reporter.done("Built", f"{plural(len(pieces.names), 'piece')} of {characters}, {len(dropped):,} dropped")
    for bound in counts.bounds:
        reporter.note(bound)
    for warning in warnings.dropped_letters(dropped, recipe.options):
        reporter.warn(warning)
    notice = audit_notice(pinned.corpus, counts.survey, counts.census.counts, dropped, Expected(recipe.options.keep))
    if notice:
        reporter.note(notice)
    return pieces


def write(trained: TrainedSpeechBpe) -> dict[str, bytes]:
    """The SentencePiece model, tokens.txt, and tokenizer.json with its config."""
    return tokenizer_files(trained.model)


def _count_key(recipe: SpeechBpeRecipe) -> str:
    return options_except(recipe, "vocab_size", "cutoff_percent")


def _learned_ids(pieces: SpeechPieces) -> range:
    size = len(pieces.names)
    return range(size - len(pieces.learned), size)


def _baselines(pinned: SpeechPinned) -> dict[str, Store]:
    return {store.name: store for store in pinned.baselines.values()}


SWEEPING = Sweeping(_count_key, _learned_ids, _baselines)
STAGES = Stages(pin, count, train, write, verify, card, SWEEPING)
