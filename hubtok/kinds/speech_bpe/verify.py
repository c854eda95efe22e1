"""Prove that the real SentencePiece and `AutoTokenizer` give the same ids, the fewest possible, and measure them."""

import re
from pathlib import Path

from sentencepiece import SentencePieceProcessor

from hubtok.artifact.consumer import Consumer, Loaded
from hubtok.artifact.measure import measure, percent
from hubtok.artifact.probes import PROBES
from hubtok.artifact.store import SENTENCEPIECE_MODEL, TOKENS_TXT, Store
from hubtok.corpus.survey import Sample
from hubtok.display import percent_text, shortened
from hubtok.engine.prune import token_counter
from hubtok.engine.vocabulary import Piece, PieceVocabulary
from hubtok.exports.tokens import write_tokens
from hubtok.kinds.bpe.counts import special_pattern
from hubtok.kinds.ctc.characters import Census, coverage
from hubtok.kinds.ctc.warnings import badly_served_sources
from hubtok.kinds.speech_bpe.card import table_of_sources
from hubtok.kinds.speech_bpe.counts import split_words
from hubtok.kinds.speech_bpe.files import roles
from hubtok.kinds.speech_bpe.model import NO_CHARACTER, WORD_BREAKS, SpeechPieces
from hubtok.kinds.speech_bpe.results import BaselineFigures, SpeechMeasurements, TrainedSpeechBpe
from hubtok.native import Ragged
from hubtok.stages.kind import Context
from hubtok.stages.parts import add_parts
from hubtok.stages.verification import VerificationError

_BREAKS = re.compile(f"[ {WORD_BREAKS}]+")


def _open_model(pieces: SpeechPieces, folder: Path) -> SentencePieceProcessor:
    try:
        processor = SentencePieceProcessor(model_proto=(folder / SENTENCEPIECE_MODEL).read_bytes())
    except (RuntimeError, OSError) as error:
        raise VerificationError(f"SentencePiece cannot load it ({shortened(str(error), 120)})") from None
    if processor.id_to_piece(list(range(len(processor)))) != pieces.names:
        raise VerificationError("the pieces differ once SentencePiece has loaded them")
    return processor


def _check_description(pieces: SpeechPieces, loaded: Loaded, folder: Path, consumer: Consumer) -> None:
    found = loaded.description
    vocab = {name: number for number, name in enumerate(pieces.names)}
    if found.vocab != vocab or found.size != len(vocab) or found.roles != roles(pieces):
        raise VerificationError("the pieces or their roles differ once loaded")
    store = Store.of_folder(loaded.name, folder)
    if write_tokens(store, consumer).data != store.read(TOKENS_TXT):
        raise VerificationError(f"{TOKENS_TXT} does not list the tokenizer's pieces")


def _probes(pieces: SpeechPieces) -> list[str]:
    """Awkward texts, each piece alone, and each reserved name and tag beside words and beside unknown characters."""
    word = pieces.characters[1]
    whole = [*pieces.reserved, *pieces.tags]
    framed = [f"{text} {word}{text}{text}\U0010ffff {text}{word} {text}" for text in whole]
    return ["", " ", *PROBES, *pieces.names, *framed]


def _check_ids(
    pieces: SpeechPieces, processor: SentencePieceProcessor, loaded: Loaded, rows: list[str], workers: int
) -> None:
    """Check that both libraries give the rows the same ids, and that these spell each known row in the fewest."""
    encoded = loaded.encode(rows)
    their_ids = processor.encode(rows, num_threads=workers)
    is_whole = re.compile(special_pattern((*pieces.reserved, *pieces.tags))).search
    known = pieces.known
    plain_rows = []
    tokens = 0
    for number, row in enumerate(rows):
        if encoded.ids[number] != their_ids[number]:
            raise VerificationError("SentencePiece and AutoTokenizer give a row different ids")
        spaced = _BREAKS.sub(" ", row).strip(" ")
        if spaced and known.issuperset(row) and not is_whole(row):
            if not encoded.changed.get(number, row) == processor.decode(their_ids[number]) == spaced:
                raise VerificationError("a row does not decode as it was")
            plain_rows.append(spaced.encode())
            tokens += len(their_ids[number])

    longer_characters = (Piece(char, 0) for char in pieces.characters if not char.isascii())
    vocabulary = PieceVocabulary((*longer_characters, *pieces.learned))
    fewest = token_counter(split_words(Ragged.of(plain_rows)), vocabulary, workers)(len(vocabulary.pieces))
    if tokens != fewest:
        raise VerificationError("it does not cut text into the fewest pieces")


def _check_tags(pieces: SpeechPieces, loaded: Loaded) -> None:
    word = pieces.characters[1]
    for number, tag in enumerate(pieces.tags, len(pieces.reserved)):
        (ids,) = loaded.encode([f"{word} {tag} {word}{tag}"]).ids
        if ids.count(number) != 2:
            raise VerificationError(f"the tag {tag} is not one token")


def _measure_baseline(loaded: Loaded, rows: list[str]) -> BaselineFigures:
    figures = measure(loaded, rows)
    return {
        "vocab_size": figures["vocab_size"],
        "tokens_per_word": figures["tokens_per_word"],
        "bytes_per_token": figures["bytes_per_token"],
    }


def _measure(
    trained: TrainedSpeechBpe, processor: SentencePieceProcessor, census: Census, sample: Sample, context: Context
) -> SpeechMeasurements:
    """The figures of the pieces and their baselines, for training text with this census and on this sample."""
    pieces = trained.model
    rows = sample.rows
    ids = [number for row in processor.encode(rows, num_threads=context.workers) for number in row]
    # A tag counts as one known character, and a reserved name as one that is unknown.
    whole = re.compile(special_pattern((*pieces.reserved, *pieces.tags)))
    as_characters = [
        whole.sub(lambda found: pieces.characters[1] if found[0] in pieces.tags else NO_CHARACTER, row) for row in rows
    ]
    covered = coverage(as_characters, pieces.known)
    text = sample.record()
    baselines = trained.pinned.baselines
    return {
        "vocab_size": len(pieces.names),
        "text": text,
        "tokens": len(ids),
        "tokens_per_word": round(len(ids) / max(sum(len(row.split()) for row in rows), 1), 4),
        "bytes_per_token": round(text["bytes"] / max(len(ids), 1), 4),
        "vocabulary_use_percent": percent(len(set(ids)), len(pieces.names)),
        "dropped": census.dropped(pieces.known),
        "unknown_percent": covered.unknown_percent,
        "unknown_words_percent": covered.unknown_words_percent,
        "unknown_rows_percent": covered.unknown_rows_percent,
        "unknown_characters": {
            "<unk>" if char == NO_CHARACTER else char: count for char, count in covered.unknown_characters.items()
        },
        "baselines": {name: _measure_baseline(context.consumer.load(store), rows) for name, store in baselines.items()},
    }


def verify(trained: TrainedSpeechBpe, folder: Path, context: Context) -> SpeechMeasurements:
    """Load the written files in both libraries, check them, and measure the whole text and each part of it."""
    pieces = trained.model
    counts = trained.counts
    survey = counts.survey
    processor = _open_model(pieces, folder)
    loaded = Loaded(context.consumer, trained.recipe.name, folder)
    _check_description(pieces, loaded, folder, context.consumer)
    _check_ids(pieces, processor, loaded, [*_probes(pieces), *survey.sample.rows], context.workers)
    _check_tags(pieces, loaded)

    measurements = _measure(trained, processor, counts.census, survey.sample, context)
    measurements["training"] = {"rows": survey.rows, "bytes": survey.bytes, "bounds": list(counts.bounds)}
    add_parts(
        measurements, survey, lambda part: _measure(trained, processor, Census.of(part.training), part.sample, context)
    )
    unknown = percent_text(measurements["unknown_percent"])
    figures = f"{measurements['tokens_per_word']:.2f} tokens a word and {unknown} unknown on {survey.sample.name}"
    context.reporter.done("Verified", f"SentencePiece and AutoTokenizer agree; {figures}")
    table = table_of_sources(measurements)
    if table:
        context.reporter.table(table)
    for warning in badly_served_sources(measurements):
        context.reporter.warn(warning)
    return measurements
