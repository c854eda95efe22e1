"""A speech model's subwords, and how they are chosen."""

from dataclasses import dataclass

from hubtok.counting import Counted
from hubtok.engine import BYTE_VALUES, prune, train
from hubtok.engine.vocabulary import MergeVocabulary, Piece
from hubtok.errors import InputError, plural
from hubtok.exports.speech import BLANK_NAMES
from hubtok.kinds.bpe.counts import without_strings
from hubtok.kinds.ctc.characters import choose_characters
from hubtok.kinds.speech_bpe.counts import SpeechCounts
from hubtok.kinds.speech_bpe.recipe import WORD_START, SpeechBpeOptions

# Both tokenizers read each of these as a space: Unicode's white space, and the mark that stands for a space.
WORD_BREAKS = "\t\n\v\f\r\x85\xa0\u1680" + "".join(map(chr, range(0x2000, 0x200B))) + "\u2028\u2029\u202f\u205f\u3000▁"
NO_CHARACTER = "\ufdd0"  # Unicode promises never to assign it, and no piece holds it
_NEVER_PIECES = {*WORD_BREAKS, NO_CHARACTER, "\0"}  # SentencePiece takes no piece that holds the last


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


def _learn(words: Counted, count: int, runner: train.Runner) -> list[Piece]:
    """Choose up to `count` pieces of two or more characters. Every character of the words is a piece besides."""
    pairs = train.train_words(words, prune.SURPLUS * (BYTE_VALUES + count) + train.spelling_merges(words), runner)
    candidates = MergeVocabulary().extended(pairs).tokens
    chosen = prune.choose_pieces(words, candidates, count, train.WORD_RULES, runner, keeps_characters=True)
    return [piece for piece in chosen.pieces if len(piece.text) > 1]


def choose_pieces(counts: SpeechCounts, options: SpeechBpeOptions, runner: train.Runner) -> SpeechPieces:
    """Choose exactly `vocab_size` pieces. If the corpus does not allow that, say what size it does."""
    characters = choose_characters(counts.survey, options) - _NEVER_PIECES
    if characters.isdisjoint(counts.census.counts):
        raise InputError(
            "No character is left in the vocabulary. Lower `options.cutoff_percent` (a percentage), or drop fewer."
        )
    fixed = SpeechPieces(tuple(options.reserved), tuple(options.tags), (" ", *sorted(characters)), ())
    least = len(fixed.names)
    if options.vocab_size < least:
        raise InputError(
            f"`options.vocab_size` is {options.vocab_size:,}, and the text has {plural(len(characters), 'character')} "
            f"to keep. Set it to {least:,} or more, or raise `options.cutoff_percent`."
        )

    words = without_strings(counts.words, (*fixed.reserved, *fixed.tags, *BLANK_NAMES))  # none may pass for a blank
    words = without_strings(words, tuple(counts.census.dropped(set(fixed.characters))))
    wanted = options.vocab_size - least
    count = wanted
    while True:
        learned = _learn(words, count, runner) if count else []
        if len(learned) == count:
            break
        count = len(learned)  # a smaller request can take another path, so the size that is offered is tried first
    if count < wanted:
        raise InputError(
            f"The corpus has too few words for {options.vocab_size:,} pieces. "
            f"Set `options.vocab_size` from {least:,} to {least + count:,}, or add text."
        )
    return SpeechPieces(fixed.reserved, fixed.tags, fixed.characters, tuple(learned))
