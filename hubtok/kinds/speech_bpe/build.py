"""The stages of a `speech-bpe` build."""

from collections import Counter
from collections.abc import Iterator

from hubtok.artifact.store import Store
from hubtok.audit.notice import audit_notice
from hubtok.audit.scanner import Expected
from hubtok.engine.train import Runner
from hubtok.errors import plural
from hubtok.kinds.ctc import warnings
from hubtok.kinds.speech_bpe.card import card
from hubtok.kinds.speech_bpe.counts import SpeechCounts, count_corpus
from hubtok.kinds.speech_bpe.files import tokenizer_files
from hubtok.kinds.speech_bpe.model import SpeechPieces, choose_pieces
from hubtok.kinds.speech_bpe.recipe import SpeechBpeOptions, SpeechBpeRecipe
from hubtok.kinds.speech_bpe.results import SpeechPinned, TrainedSpeechBpe
from hubtok.kinds.speech_bpe.verify import verify
from hubtok.stages.baselines import baseline_inputs, open_baselines
from hubtok.stages.kind import Context, Stages, Sweeping, options_except
from hubtok.stages.text import open_corpus


def _whole(options: SpeechBpeOptions) -> tuple[str, ...]:
    """The strings of a transcript that are never taken for their characters."""
    return (*options.reserved, *options.tags)


def pin(recipe: SpeechBpeRecipe, context: Context) -> SpeechPinned:
    """Pin the corpus and the baselines."""
    corpus = open_corpus(recipe, context, keep=recipe.options.keep, tags=_whole(recipe.options))
    baselines = open_baselines(recipe)
    return SpeechPinned(corpus.inputs | baseline_inputs(baselines), corpus, baselines)


def count(recipe: SpeechBpeRecipe, pinned: SpeechPinned, context: Context) -> SpeechCounts:
    """Count the corpus's characters and words, and sample it."""
    return count_corpus(pinned.corpus, _whole(recipe.options))


def _warnings(options: SpeechBpeOptions, counts: SpeechCounts, pieces: SpeechPieces) -> Iterator[str]:
    census = counts.census
    before_cleaning = sum((source.markup for source in counts.survey.sources), Counter[str]())
    yield from warnings.dropped_letters(census.dropped(pieces.known), options)
    yield from warnings.markup(census, before_cleaning, _whole(options))
    yield from warnings.invisible_characters(census, options)


def train(recipe: SpeechBpeRecipe, pinned: SpeechPinned, counts: SpeechCounts, context: Context) -> SpeechPieces:
    """Keep the characters that pass the cutoff, and choose the longer pieces."""
    reporter = context.reporter
    pieces = choose_pieces(counts, recipe.options, Runner(context.workers, reporter.progress))
    characters = plural(len(pieces.characters), "character")
    dropped = counts.census.dropped(pieces.known)
    reporter.done("Built", f"{plural(len(pieces.names), 'piece')} of {characters}, {len(dropped):,} dropped")
    for bound in counts.bounds:
        reporter.note(bound)
    for warning in _warnings(recipe.options, counts, pieces):
        reporter.warn(warning)
    notice = audit_notice(pinned.corpus, counts.survey, counts.census.counts, dropped, Expected(recipe.options.keep))
    if notice:
        reporter.note(notice)
    return pieces


def write(trained: TrainedSpeechBpe) -> dict[str, bytes]:
    """The SentencePiece model, tokens.txt, and tokenizer.json with its config."""
    return tokenizer_files(trained.model)


def _count_key(recipe: SpeechBpeRecipe) -> str:
    return options_except(recipe, "vocab_size", "cutoff_percent", "drop")


def _learned_ids(pieces: SpeechPieces) -> range:
    size = len(pieces.names)
    return range(size - len(pieces.learned), size)


def _baselines(pinned: SpeechPinned) -> dict[str, Store]:
    return pinned.baselines


SWEEPING = Sweeping(_count_key, _learned_ids, _baselines)
STAGES = Stages(pin, count, train, write, verify, card, SWEEPING)
