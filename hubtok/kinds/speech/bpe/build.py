"""The stages of a `speech-bpe` build."""

from functools import partial
from pathlib import Path

from hubtok.artifact.card import CardParts
from hubtok.corpus.audit.scanner import Expected, audit_notice
from hubtok.display import token_text
from hubtok.engine.precompile import precompile
from hubtok.engine.train import Runner
from hubtok.errors import plural
from hubtok.kinds.speech import characters, transcripts
from hubtok.kinds.speech.bpe import pieces as speech
from hubtok.kinds.speech.bpe.files import blank_id, tokenizer_files
from hubtok.kinds.speech.bpe.pieces import SpeechCounts, SpeechMeasurements, SpeechPieces, TrainedSpeechBpe
from hubtok.kinds.speech.bpe.recipe import SpeechBpeRecipe
from hubtok.kinds.speech.bpe.verify import verify
from hubtok.stages.kind import Context, Stages, Sweeping, options_except, read_template
from hubtok.stages.measure import card_facts
from hubtok.stages.text import TextPinned, open_corpus
from hubtok.stages.verify import load_written
from hubtok.tokenizer.toolkits import TOOLKITS

_METRICS = {
    "vocab_size": "Vocabulary size",
    "tokens_per_word": "Tokens per word",
    "unknown_percent": "Unknown characters (%)",
}
_IMPORTS = (
    "from huggingface_hub import hf_hub_download",
    "from sentencepiece import SentencePieceProcessor",
    "from transformers import AutoTokenizer",
)


def card(trained: TrainedSpeechBpe, measurements: SpeechMeasurements, folder: Path, context: Context) -> CardParts:
    """The card's facts: an example with its cleaning, the ids that a model needs, the figures and the characters."""
    options = trained.recipe.options
    pieces = trained.model
    stats = trained.counts.stats
    char_counts = trained.counts.char_counts
    choose_example = partial(characters.example_row, known=pieces.known, char_counts=char_counts)
    facts = card_facts(trained.pinned.corpus, stats, measurements, speech.SPEECH_SHOWN, choose_example, *_IMPORTS)
    (example_ids,) = load_written(trained.recipe, folder, context).encode([facts["example"].cleaned]).ids
    names = pieces.names
    facts |= characters.character_facts(measurements, options) | {
        "pieces": pieces,
        "toolkit": options.toolkit,
        "blank_id": blank_id(pieces),
        "example_tokens": [token_text(names[number]) for number in example_ids],
        "characters": characters.character_table(char_counts, pieces.known),
    }
    chart = characters.character_chart(char_counts, pieces.known, options.cutoff_percent if stats.is_pooled else None)
    template = read_template(__package__, "card.md.j2")
    return CardParts(template, facts, _METRICS, chart, {"vocab_size": len(names)})


def pin(recipe: SpeechBpeRecipe, context: Context) -> TextPinned:
    return TextPinned.of(recipe, open_corpus(recipe, context, keep=recipe.options.keep, tags=recipe.options.whole), {})


def count(recipe: SpeechBpeRecipe, pinned: TextPinned, context: Context) -> SpeechCounts:
    """Count the corpus's characters and words, and sample it."""
    precompile(context.workers)
    counts = speech.count_speech(pinned.corpus, recipe.options.whole)
    transcripts.check_spelling(pinned.corpus, counts.stats, recipe.options, context.reporter)
    return counts


def train(recipe: SpeechBpeRecipe, pinned: TextPinned, counts: SpeechCounts, context: Context) -> SpeechPieces:
    """Keep the characters that pass the cutoff, and choose the longer pieces."""
    reporter = context.reporter
    if recipe.options.vocab_size is None:
        transcripts.check_not_phonemes(
            counts.stats,
            "To make each one token, use `kind: ctc-char` with `options.units: spaced`. If they are words, set "
            "`options.vocab_size`.",
        )
    pieces = speech.choose_pieces(counts, recipe, Runner(context.workers, reporter.progress))
    alphabet = plural(len(pieces.characters), "character")
    dropped = counts.char_counts.dropped(pieces.known)
    reporter.done("Built", f"{plural(len(pieces.names), 'piece')} of {alphabet}, {len(dropped):,} dropped")
    for bound in counts.bounds:
        reporter.note(bound)
    for warning in characters.dropped_letters(dropped, recipe.options):
        reporter.warn(warning)
    expected = Expected(recipe.options.keep)
    if notice := audit_notice(pinned.corpus, counts.stats, counts.char_counts.counts, dropped, expected):
        reporter.note(notice)
    return pieces


def write(trained: TrainedSpeechBpe) -> dict[str, bytes]:
    """The SentencePiece model, tokens.txt, and tokenizer.json with its config."""
    return tokenizer_files(trained.model, TOOLKITS[trained.recipe.options.toolkit])


def _learned_ids(pieces: SpeechPieces) -> range:
    size = len(pieces.names)
    return range(size - len(pieces.learned), size)


SWEEPING: Sweeping[SpeechBpeRecipe, SpeechPieces] = Sweeping(
    lambda recipe: options_except(recipe, "vocab_size", "cutoff_percent"), _learned_ids
)
STAGES = Stages(pin, count, train, write, verify, card, SWEEPING)
