"""What BPE training counts in a corpus: words, sentences or bytes, without the special tokens' strings."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from hubtok.corpus.corpus import Corpus
from hubtok.corpus.counts import Counts
from hubtok.corpus.shards import Count
from hubtok.corpus.stats import CorpusStats, repeats
from hubtok.display import size_text
from hubtok.engine import train
from hubtok.engine.arrays import Array, Ragged
from hubtok.engine.counting import Counted, PieceCounter, added_up
from hubtok.engine.hashing import hash_strings
from hubtok.engine.patterns import special_pattern
from hubtok.engine.splitters import split_sentences, splitter, why_slow, with_prefix_space
from hubtok.engine.words import between_strings, refuse_long_word, refuse_long_word_in, within_limits, without_strings
from hubtok.errors import InputError
from hubtok.kinds.subword.layout import choose_layout
from hubtok.kinds.subword.options import BpeOptions
from hubtok.kinds.subword.scripts import Scripts
from hubtok.tokenizer.llama_cpp import VIKING
from hubtok.tokenizer.measure import HELDOUT_SAMPLE_BYTES, TRAINING_SAMPLE_BYTES

_GAVE_UP = "Onig: Regex search error"  # how tokenizers panics when a match has backtracked past its limit

_LONG_ROW = 1 << 20

MAX_STREAM_BYTES = 256 << 20
PHRASE_SAMPLE_BYTES = 100_000_000


@contextmanager
def pattern_errors(pattern: str) -> Iterator[None]:
    """Turn a panic over `pattern`, in this process or as the consumer reports it, into an `InputError`."""
    try:
        yield
    except BaseException as error:  # Rust's panics are not Exceptions
        if _GAVE_UP not in str(error):
            raise
        raise InputError(
            f"`options.pattern` backtracks so much that tokenizers gives up on it: {pattern}\n"
            r"Put no repeat inside another, or make the inner one possessive, as in (?:\w++ ?)+ for (?:\w+ ?)+."
        ) from error


def split_by(rows: Ragged, splits: tuple[str, ...]) -> Ragged:
    """Split rows by each pattern in turn. Only the first can be the user's own."""
    with pattern_errors(splits[0] if splits else ""):
        return splitter(splits)(rows)


def slow_pattern_note(options: BpeOptions) -> str | None:
    """What to tell a user whose pattern cannot be compiled. None if it can, or if nothing is split."""
    if options.effective_span == "any":
        return None
    reason = why_slow(choose_layout(options).word_splits[0])
    if reason is None:
        return None
    return f"`options.pattern` is run by tokenizers, which counts more slowly, because it {reason}"


def only_specials(text: memoryview, specials: tuple[str, ...]) -> bool:
    """Whether `text` is nothing but special tokens and white space. A limit of size may have cut the last one short."""
    if not specials:
        return False
    leading = re.match(rf"(?:{special_pattern(specials)}|\s)*+".encode(), text)
    assert leading
    rest = text[leading.end() :]
    return any(special.encode()[: len(rest)] == rest for special in specials)


def _split_further(counted: Counted, unlearned: tuple[str, ...], splits: tuple[str, ...]) -> Counted:
    counted = without_strings(counted, unlearned)
    return train.words_in(counted, splitter(splits)) if splits else counted


@dataclass(frozen=True)
class CountWords:
    """Counts the pieces that some patterns split rows into. The last two fields are as in `BpeLayout`."""

    splits: tuple[str, ...]
    specials: tuple[str, ...]
    prefix_space: bool = False
    unlearned: tuple[str, ...] = ()
    further_splits: tuple[str, ...] = ()

    def __call__(self, rows: Ragged, counter: PieceCounter) -> None:
        words = split_by(
            between_strings(with_prefix_space(rows) if self.prefix_space else rows, self.specials), self.splits
        )
        refuse_long_word(words)
        if self.unlearned or self.further_splits:
            distinct = added_up([Counted(words, np.ones(words.size, np.int64))])
            counter.add(*_split_further(distinct, self.unlearned, self.further_splits))
        else:
            counter.add(words)


@dataclass(frozen=True)
class CountSentences:
    """Counts the sentences of a `share` of the rows, chosen by hash. A very long row is sampled by sentence instead."""

    specials: tuple[str, ...]
    share: float = 1
    prefix_space: bool = False

    def _sentences(self, rows: Ragged) -> Ragged:
        return split_sentences(between_strings(with_prefix_space(rows) if self.prefix_space else rows, self.specials))

    def _chosen(self, rows: Ragged) -> Array:
        """Whether each row is in the share. 53 bits of its hash are compared, which a float holds exactly."""
        return (hash_strings(rows) >> np.uint64(11)) < self.share * (1 << 53)

    def __call__(self, rows: Ragged, counter: PieceCounter) -> None:
        if self.share < 1:
            long = np.diff(rows.offsets) > _LONG_ROW
            sentences = self._sentences(rows.take(np.flatnonzero(long)))
            counter.add(sentences.take(np.flatnonzero(self._chosen(sentences))))
            rows = rows.take(np.flatnonzero(self._chosen(rows) & ~long))
        counter.add(self._sentences(rows))


class Words(NamedTuple):
    """What `span: word` trains on."""

    words: Counted


class Phrases(NamedTuple):
    """What `span: phrase` trains on."""

    words: Counted
    sentences: Counted


class Stream(NamedTuple):
    """What `span: any` trains on: the rows, end to end."""

    rows: Ragged
    may_hold_secrets: bool  # the recipe has not said what to do with them


TrainingText = Words | Phrases | Stream


@dataclass(frozen=True)
class BpeCounts:
    """All that is kept of a corpus. It does not depend on `vocab_size` or on `segmentation`."""

    stats: CorpusStats | None  # None if the recipe names no text
    text: TrainingText | None = None  # None if a pair table is wrapped
    bounds: tuple[str, ...] = ()  # the limits of size that applied
    pattern: str | None = None  # the one that was chosen in place of the default

    def settled(self, options: BpeOptions) -> BpeOptions:
        return options.model_copy(update={"pattern": self.pattern}) if self.pattern else options


def read_stream(corpus: Corpus) -> Ragged:
    batches = [Ragged.of([])]
    size = 0
    for _, rows in corpus.rows():
        refuse_long_word_in(rows)
        batches.append(rows)
        size += len(rows.data)
        if size > MAX_STREAM_BYTES:
            raise InputError(
                f"`span: any` holds the corpus in memory, up to {MAX_STREAM_BYTES >> 20} MiB; this is more. "
                "Use `span: phrase` or `span: word`, which take any size, or set `max_bytes` or `max_files`."
            )
    return Ragged.joined(batches)


def _require_text(text: Array, options: BpeOptions, name: str = "the training text") -> None:
    """Refuse text that has nothing to learn from or to measure on."""
    if only_specials(text.data, options.named_tokens):
        raise InputError(
            f"There is nothing but special tokens and white space in {name}. "
            "Check its files, `column` and `clean`, or change `options.special_tokens`."
        )


def _stats(corpus: Corpus, options: BpeOptions, words: CountWords | None = None) -> CorpusStats:
    stats = corpus.count(words, HELDOUT_SAMPLE_BYTES, TRAINING_SAMPLE_BYTES)
    sample = stats.sample
    name = sample.name if sample.whole else f"a sample of {sample.name}"
    _require_text(np.frombuffer("".join(sample.rows).encode(), np.uint8), options, name)
    return stats


def _count_words(corpus: Corpus, options: BpeOptions, published: str | None) -> BpeCounts:
    """The default pattern cuts at each sign. If one is as common as a letter, it parts syllables, and not words."""
    chosen = VIKING.name if options.leaves_pattern_open and published == VIKING.name else None
    layout = choose_layout(BpeCounts(None, pattern=chosen).settled(options))
    further = (layout.unlearned, layout.further_splits)
    count = CountWords(layout.word_splits, options.unlearned_tokens, options.prefix_space, *further)
    stats = _stats(corpus, options, count)
    words, bounds, characters = within_limits(stats.counts.blocks(), "words")
    if options.leaves_pattern_open and not published and Scripts.of([characters]).separators:
        del words
        return _count_words(corpus, options, VIKING.name)
    _require_text(words.pieces.data, options)
    return BpeCounts(stats, Words(words), bounds, chosen)


def _sampled_shares(stats: CorpusStats) -> list[float]:
    """The share of each source's rows that phrases are learned from.

    Without weights every source gives the same share. With them each may give an equal amount, so that a small source
    is not thinned and a new mix needs no new count.
    """
    if stats.bytes <= PHRASE_SAMPLE_BYTES:
        return [1] * len(stats.sources)
    if stats.weights is None:
        return [PHRASE_SAMPLE_BYTES / stats.bytes] * len(stats.sources)
    return [min(PHRASE_SAMPLE_BYTES / len(stats.sources) / source.bytes, 1) for source in stats.sources]


def _mixed_sentences(counts: list[Counts], weights: list[float]) -> Counts:
    """Damp each source's repeats, and then mix the sources by weight. The other order would damp the weights too."""
    damped = [train.damped(sentences.whole()) for sentences in counts]
    sizes = [max(int(np.diff(pieces.offsets) @ counts), 1) for pieces, counts in damped]
    return Counts.mixed(list(map(Counts.of, damped)), repeats(weights, sizes))


def _count_phrases(corpus: Corpus, options: BpeOptions) -> BpeCounts:
    stats = _stats(corpus, options)
    shares = _sampled_shares(stats)
    counts: list[Count] = [CountSentences(options.unlearned_tokens, share, options.prefix_space) for share in shares]
    counted = corpus.count_by_source(counts, "Sampling")
    if stats.weights is None:
        sentences, bounds, _ = within_limits(Counts.mixed(counted).blocks(), "sentences")
        sentences = train.damped(sentences)
    else:
        sentences, bounds, _ = within_limits(_mixed_sentences(counted, stats.weights).blocks(), "sentences")
    if min(shares) < 1:
        size = sum(share * source.bytes for share, source in zip(shares, stats.sources, strict=True))
        bounds = (f"learned from a hash-chosen sample of about {size_text(size)} of the rows", *bounds)
    _require_text(sentences.pieces.data, options)
    refuse_long_word_in(sentences.pieces)
    layout = choose_layout(options)
    sentences = _split_further(sentences, layout.unlearned, layout.further_splits)
    words = train.words_in(sentences, partial(split_by, splits=layout.word_splits))
    return BpeCounts(stats, Phrases(words, sentences), bounds)


def _count_stream(corpus: Corpus, options: BpeOptions) -> BpeCounts:
    stream = read_stream(corpus)
    stats = _stats(corpus, options)
    _require_text(stream.data, options)
    return BpeCounts(stats, Stream(stream, may_hold_secrets=not corpus.cleaning.recipe.secrets))


def count_corpus(corpus: Corpus, options: BpeOptions, published: str | None = None) -> BpeCounts:
    """Read the corpus as the options' span needs it. A `published` pattern leaves the corpus no choice."""
    if options.merges:
        has_text = corpus.sources.train or corpus.sources.heldout
        return BpeCounts(_stats(corpus, options) if has_text else None)
    if options.span == "word":
        return _count_words(corpus, options, published)
    return (_count_phrases if options.span == "phrase" else _count_stream)(corpus, options)
