"""Count a corpus's characters and words, and choose a speech model's subwords from them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, NotRequired

import numpy as np
import regex

from hubtok.corpus.cleaning.steps import punctuation_pattern
from hubtok.corpus.corpus import Corpus
from hubtok.corpus.counts import Counts
from hubtok.corpus.stats import CorpusStats
from hubtok.engine import BYTE_VALUES, prune, train
from hubtok.engine.arrays import CODE_POINTS, Ragged, as_code_points
from hubtok.engine.counting import Counted, PieceCounter, added_up
from hubtok.engine.vocabulary import MergeVocabulary, Piece
from hubtok.engine.words import refuse_long_word, split_some, within_limits, without_strings
from hubtok.errors import InputError, plural
from hubtok.kinds.speech.bpe.recipe import WORD_START, SpeechBpeRecipe
from hubtok.kinds.speech.characters import CharCounts, CountCharacters, choose_units, source_counts
from hubtok.stages.kind import Trained
from hubtok.stages.measure import Shown, SubwordMeasurements
from hubtok.stages.text import TextPinned
from hubtok.tokenizer.exports.speech import BLANK_NAMES

_SAMPLE_BYTES = 4 << 20
_BLANK = ord(" ")

# Both tokenizers read each of these as a space: Unicode's white space, and the mark that stands for a space.
WORD_BREAKS = "\t\n\v\f\r\x85\xa0\u1680" + "".join(map(chr, range(0x2000, 0x200B))) + "\u2028\u2029\u202f\u205f\u3000▁"
NO_CHARACTER = "\ufdd0"  # Unicode promises never to assign it, and no piece holds it
_NEVER_PIECES = {*WORD_BREAKS, NO_CHARACTER, "\0"}  # SentencePiece takes no piece that holds the last

_USUAL_SIZE = 500
_ANY_SIGN = regex.compile(r"[\p{P}\p{S}]")
_PUNCTUATION = regex.compile(rf"{punctuation_pattern(None, '', keeps_spoken=False)}|\p{{S}}")  # and not spelling
# Nothing shows where a word ends in these scripts, so a piece has at most 4 ideographs, 6 kana or 12 other letters.
_WORD_LENGTH = 12
_LENGTHS = (
    (regex.compile(r"[\p{Han}\p{Yi}]"), 3),
    (regex.compile(r"[\p{Hiragana}\p{Katakana}ー]"), 2),
    (regex.compile(r"[\p{Line_Break=Complex_Context}\p{Tibetan}\p{Javanese}\p{Balinese}]"), 1),
)


class SpeechCounts(NamedTuple):
    """All that is kept of a corpus. It does not depend on the size or on the cutoff."""

    stats: CorpusStats  # whose counts are those of `CountCharacters`
    char_counts: CharCounts
    words: Counted  # each with a blank before it; mixed by weight
    bounds: tuple[str, ...]  # the limits of size that applied


def split_words(rows: Ragged) -> Ragged:
    """Split rows into words, each with one blank before it. A blank that no word follows stands alone.

    >>> split_words(Ragged.of([b"SO  IT IS", b"NO"])).strings()
    [b' SO', b' ', b' IT', b' IS', b' NO']
    """
    data = np.insert(rows.data, rows.offsets[:-1], _BLANK)
    return Ragged(data, np.append(np.flatnonzero(data == _BLANK), len(data)))


@dataclass(frozen=True)
class CountWordsAndCharacters:
    """Counts as `CountCharacters` does, and also words. Only a word is a blank with more after it."""

    characters: CountCharacters

    def __call__(self, rows: Ragged, counter: PieceCounter) -> None:
        self.characters(rows, counter)
        words = split_words(rows)
        is_word = np.diff(words.offsets) > 1
        counter.add(words if is_word.all() else words.take(np.flatnonzero(is_word)))


def _only(counts: Counts, words: bool) -> Iterator[Counted]:
    for block in counts.blocks():
        data, offsets = block.pieces
        yield block.take(np.flatnonzero(((data[offsets[:-1]] == _BLANK) & (np.diff(offsets) > 1)) == words))


def count_speech(corpus: Corpus, whole: tuple[str, ...]) -> SpeechCounts:
    """Count the corpus, and sample it. The characters of the strings in `whole` do not count."""
    count = CountWordsAndCharacters(CountCharacters(whole))
    stats = corpus.count(count, _SAMPLE_BYTES, _SAMPLE_BYTES, find_markup=True)
    sources = [replace(one, counts=Counts.of(added_up(_only(one.counts, words=False)))) for one in stats.sources]
    kept, bounds, _ = within_limits(_only(stats.counts, words=True), "words")
    refuse_long_word(kept.pieces)
    return SpeechCounts(replace(stats, sources=sources), CharCounts.of(sources), kept, bounds)


@dataclass(frozen=True)
class SpeechPieces:
    """A vocabulary, whose ids run through its fields in order."""

    reserved: tuple[str, ...]
    tags: tuple[str, ...]
    characters: tuple[str, ...]  # the space, and the others in code point order
    learned: tuple[Piece, ...]  # the most used first

    @property
    def names(self) -> list[str]:
        """Each piece as the files spell it, by id."""
        texts = [*self.reserved, *self.tags, *self.characters, *(piece.text for piece in self.learned)]
        return [text.replace(" ", WORD_START) for text in texts]

    @property
    def known(self) -> set[str]:
        """The characters of a text that are not unknown."""
        return {*self.characters, *WORD_BREAKS}


def _fits_a_word(piece: str) -> bool:
    return sum(length * len(letters.findall(piece)) for letters, length in _LENGTHS) <= _WORD_LENGTH


def _split(words: Counted, characters: Iterable[str], dropped: Iterable[str]) -> Counted:
    """The stretches of the words between punctuation and dropped characters, which no longer piece may hold."""
    gaps = dict.fromkeys(map(ord, dropped), "\0")  # which is never a piece
    may_split = np.zeros(CODE_POINTS, bool)
    may_split[[0, *gaps, *map(ord, _ANY_SIGN.findall("".join(characters)))]] = True

    def split(word: bytes) -> list[bytes]:
        text: str = _PUNCTUATION.sub("\0", word.decode())
        return text.translate(gaps).encode().split(b"\0")

    def split_block(block: Counted) -> Counted:
        points = as_code_points(block.pieces)
        return split_some(block, points.holding(np.flatnonzero(may_split[points.data])), split)

    return added_up(map(split_block, words.blocks()))


def _learn(words: Counted, count: int, runner: train.Runner) -> list[Piece]:
    """Choose up to `count` pieces of two or more characters. Every character of the words is a piece besides."""
    pairs = train.train_words(words, prune.SURPLUS * (BYTE_VALUES + count) + train.spelling_merges(words), runner)
    candidates = MergeVocabulary().extended(pairs).tokens
    chosen = prune.choose_pieces(
        words, candidates, count, train.WORD_RULES, runner, keeps_characters=True, allows=_fits_a_word
    )
    return [piece for piece in chosen.pieces if len(piece.text) > 1]


def choose_pieces(counts: SpeechCounts, recipe: SpeechBpeRecipe, runner: train.Runner) -> SpeechPieces:
    """Choose exactly `vocab_size` pieces. If the corpus does not allow that, say what size it does.

    If no size is set and the characters alone exceed the usual one, up to as many longer pieces are added to them.
    """
    options = recipe.options
    characters = choose_units(source_counts(counts.stats, options), recipe) - _NEVER_PIECES
    if characters.isdisjoint(counts.char_counts.counts):
        raise InputError(
            "No character is left in the vocabulary. Lower `options.cutoff_percent` (a percentage), or drop fewer."
        )
    fixed = SpeechPieces(tuple(options.reserved), tuple(options.tags), (" ", *sorted(characters)), ())
    least = len(fixed.names)
    is_exact = options.vocab_size is not None or least <= _USUAL_SIZE
    size = options.vocab_size or (_USUAL_SIZE if is_exact else least + _USUAL_SIZE)
    if size < least:
        raise InputError(
            f"`options.vocab_size` is {size:,}, and the text has {plural(len(characters), 'character')} "
            f"to keep. Set it to {least:,} or more, or remove it."
        )

    words = without_strings(counts.words, (*fixed.reserved, *fixed.tags, *BLANK_NAMES))  # none may pass for a blank
    words = _split(words, fixed.characters, counts.char_counts.dropped(set(fixed.characters)))
    wanted = size - least
    count = wanted
    while len(learned := _learn(words, count, runner) if count else []) != count:
        count = len(learned)  # a smaller request can take another path, so the size that is offered is tried first
    if count < wanted and is_exact:
        raise InputError(
            f"The corpus has too few words for {size:,} pieces. "
            f"Set `options.vocab_size` from {least:,} to {least + count:,}, or add text.",
            fix={"options": {"vocab_size": least + count // 2}},
        )
    return SpeechPieces(fixed.reserved, fixed.tags, fixed.characters, tuple(learned))


TrainedSpeechBpe = Trained[SpeechBpeRecipe, TextPinned, SpeechCounts, SpeechPieces]


class SpeechMeasurements(SubwordMeasurements):
    dropped: dict[str, int]  # the characters of the training text that have no id, and their counts
    unknown_words_percent: float
    unknown_rows_percent: float
    unknown_characters: dict[str, int]  # likewise, of the measured text
    new_text_unknown_percent: NotRequired[float]  # an estimate, if no text is held out


SPEECH_SHOWN = Shown(
    ("vocab_size", "tokens_per_word", "bytes_per_token"), ("tokens_per_word", "unknown_percent"), unit="character"
)
