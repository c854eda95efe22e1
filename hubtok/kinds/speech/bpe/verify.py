"""Prove that the real SentencePiece and `AutoTokenizer` give the same ids, the fewest possible, and measure them."""

import re
from pathlib import Path
from typing import cast

from sentencepiece import SentencePieceProcessor

from hubtok.artifact.store import SENTENCEPIECE_MODEL, TOKENS_TXT, Store
from hubtok.corpus.stats import Subset
from hubtok.display import percent_text, shortened
from hubtok.engine.arrays import Ragged
from hubtok.engine.patterns import special_pattern
from hubtok.engine.prune import token_counter
from hubtok.engine.vocabulary import Piece, PieceVocabulary
from hubtok.errors import VerificationError
from hubtok.kinds.speech.bpe import pieces as speech
from hubtok.kinds.speech.bpe.files import roles
from hubtok.kinds.speech.bpe.pieces import SpeechMeasurements, SpeechPieces, TrainedSpeechBpe
from hubtok.kinds.speech.characters import CharCounts, new_text_percent, summed_coverage, unknowns_in
from hubtok.stages.kind import Context
from hubtok.stages.measure import SubwordMeasurements, measure_corpus, measure_subwords, report
from hubtok.stages.verify import check_vocabulary, load_written
from hubtok.tokenizer.consumer import PROBES, Consumer, Encoded, Loaded
from hubtok.tokenizer.exports.tokens import write_tokens

_BREAKS = re.compile(f"[ {speech.WORD_BREAKS}]+")


def _open_model(pieces: SpeechPieces, folder: Path) -> SentencePieceProcessor:
    try:
        processor = SentencePieceProcessor(model_proto=(folder / SENTENCEPIECE_MODEL).read_bytes())
    except (RuntimeError, OSError) as error:
        raise VerificationError(f"SentencePiece cannot load it ({shortened(str(error), 120)})") from None
    if processor.id_to_piece(list(range(len(processor)))) != pieces.names:
        raise VerificationError("the pieces differ once SentencePiece has loaded them")
    return processor


def _check_description(pieces: SpeechPieces, loaded: Loaded, folder: Path, consumer: Consumer) -> None:
    check_vocabulary(loaded, {name: number for number, name in enumerate(pieces.names)}, roles(pieces))
    store = Store.of_folder(loaded.name, folder)
    if write_tokens(store, consumer).data != store.read(TOKENS_TXT):
        raise VerificationError(f"{TOKENS_TXT} does not list the tokenizer's pieces")


def _probes(pieces: SpeechPieces) -> list[str]:
    """Awkward texts, each piece alone, and each reserved name and tag beside words and beside unknown characters."""
    word = pieces.characters[1]
    whole = [*pieces.reserved, *pieces.tags]
    in_context = [f"{text} {word}{text}{text}\U0010ffff {text}{word} {text}" for text in whole]
    return ["", " ", *PROBES, *pieces.names, *in_context]


def _check_ids(
    pieces: SpeechPieces, processor: SentencePieceProcessor, loaded: Loaded, rows: list[str], workers: int
) -> Encoded:
    """Encode the rows. Both libraries must give the same ids, and for a known row the fewest."""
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
    fewest = token_counter(speech.split_words(Ragged.of(plain_rows)), vocabulary, workers)(len(vocabulary.pieces))
    if tokens != fewest:
        raise VerificationError("it does not split text into the fewest pieces")
    return encoded


def _check_tags(pieces: SpeechPieces, loaded: Loaded) -> None:
    word = pieces.characters[1]
    for number, tag in enumerate(pieces.tags, len(pieces.reserved)):
        (ids,) = loaded.encode([f"{word} {tag} {word}{tag}"]).ids
        if ids.count(number) != 2:
            raise VerificationError(f"the tag {tag} is not one token")


def _with_coverage(figures: SubwordMeasurements, pieces: SpeechPieces, part: Subset) -> SpeechMeasurements:
    """The figures, with unknowns counted in characters. A tag counts as a known one, a reserved name as unknown."""
    whole = re.compile(special_pattern((*pieces.reserved, *pieces.tags)))
    as_characters = [
        whole.sub(lambda found: pieces.characters[1] if found[0] in pieces.tags else speech.NO_CHARACTER, row)
        for row in part.sample.rows
    ]
    covered = summed_coverage([unknowns_in(as_characters, pieces.known)])
    unknown = {"<unk>" if char == speech.NO_CHARACTER else char: n for char, n in covered["unknown_characters"].items()}
    dropped = CharCounts.of(part.training).dropped(pieces.known)
    return cast(SpeechMeasurements, {**figures, **covered, "unknown_characters": unknown, "dropped": dropped})


def verify(trained: TrainedSpeechBpe, folder: Path, context: Context) -> SpeechMeasurements:
    """Load the written files in both libraries, check them, and measure the whole text and each part of it."""
    pieces = trained.model
    counts = trained.counts
    stats = counts.stats
    processor = _open_model(pieces, folder)
    loaded = load_written(trained.recipe, folder, context)
    _check_description(pieces, loaded, folder, context.consumer)
    _check_ids(pieces, processor, loaded, _probes(pieces), context.workers)
    encoded = _check_ids(pieces, processor, loaded, stats.sample.rows, context.workers)
    _check_tags(pieces, loaded)

    def measure(part: Subset, encoded: Encoded | None = None) -> SpeechMeasurements:
        figures = measure_subwords(loaded, trained.pinned.baselines, context.consumer, part.sample.rows, encoded)
        return _with_coverage(figures, pieces, part)

    figures = measure_corpus(stats, measure, measure(Subset(stats.sources, stats.sample), encoded), counts.bounds)
    summary = f"SentencePiece and AutoTokenizer agree; {figures['tokens_per_word']:.2f} tokens a word"
    if not figures["text"]["heldout"]:
        figures["new_text_unknown_percent"] = share = new_text_percent(counts.char_counts, pieces.known, ())
        summary += f", about {percent_text(share)} of new text will be unknown,"
    summary += f" and {percent_text(figures['unknown_percent'])} unknown"
    report(context.reporter, trained.recipe.name, summary, figures, speech.SPEECH_SHOWN)
    return figures
