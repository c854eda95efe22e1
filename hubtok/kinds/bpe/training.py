"""Count what each span trains on, and train a vocabulary on those counts."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from hubtok.artifact.measure import HELDOUT_SAMPLE_BYTES, TRAINING_SAMPLE_BYTES
from hubtok.corpus.corpus import Corpus
from hubtok.corpus.mixing import repeats, sum_counts
from hubtok.corpus.secret_filter import holds_part_of_a_secret
from hubtok.corpus.survey import Survey
from hubtok.corpus.tally import Count
from hubtok.counting import Counted
from hubtok.display import size_text
from hubtok.engine import BYTE_VALUES, prune, train, unigram
from hubtok.engine.splitters import splitter
from hubtok.engine.vocabulary import MergeVocabulary, Pair, Vocabulary
from hubtok.errors import InputError
from hubtok.kinds.bpe.counts import CountSentences, CountWords, only_specials, without_strings
from hubtok.kinds.bpe.layout import Layout
from hubtok.kinds.bpe.long_words import refuse_long_word, refuse_long_word_in
from hubtok.kinds.bpe.pairs import MAX_VOCABULARY_BYTES, too_long
from hubtok.kinds.bpe.pattern import split_by
from hubtok.kinds.bpe.recipe import BpeOptions
from hubtok.native import Array, Ragged

MAX_STREAM_BYTES = 256 << 20
MAX_DISTINCT = 5_000_000
MAX_DISTINCT_BYTES = 128 << 20
PHRASE_SAMPLE_BYTES = 100_000_000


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


TrainingText = Words | Phrases | Stream


@dataclass(frozen=True)
class Counts:
    """All that is kept of a corpus. It does not depend on `vocab_size` or on `segmentation`."""

    survey: Survey | None  # None if the recipe names no text
    text: TrainingText | None = None  # None if a pair table is wrapped
    bounds: tuple[str, ...] = ()  # the limits of size that applied


def read_stream(corpus: Corpus) -> Ragged:
    """All the training rows."""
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
    if only_specials(text.data, options.special_tokens.tokens):
        raise InputError(
            f"There is nothing but special tokens and white space in {name}. "
            "Check its files, `column` and `clean`, or change `options.special_tokens`."
        )


def _survey(corpus: Corpus, options: BpeOptions, words: CountWords | None = None) -> Survey:
    survey = corpus.survey(words, HELDOUT_SAMPLE_BYTES, TRAINING_SAMPLE_BYTES)
    sample = survey.sample
    name = sample.name if sample.whole else f"a sample of {sample.name}"
    _require_text(np.frombuffer("".join(sample.rows).encode(), np.uint8), options, name)
    return survey


def within_limits(counted: Counted, what: str) -> tuple[Counted, tuple[str, ...]]:
    """The pieces that training has room for, and a note if that is not all of them."""
    kept = counted.most_frequent(MAX_DISTINCT, MAX_DISTINCT_BYTES)
    if kept is counted:
        return kept, ()
    return kept, (f"learned from the {kept.pieces.size:,} most frequent of {counted.pieces.size:,} distinct {what}",)


def _cut_further(counted: Counted, layout: Layout) -> Counted:
    """Cut the counted pieces as the layout says. Doing it after counting lets many recipes share one count."""
    counted = without_strings(counted, layout.unlearned)
    if not layout.further_splits:
        return counted
    return train.words_in(counted, splitter(layout.further_splits))


def _count_words(corpus: Corpus, options: BpeOptions) -> Counts:
    layout = options.layout
    survey = _survey(corpus, options, CountWords(layout.word_splits, options.special_tokens.tokens, layout.openers))
    refuse_long_word(survey.counted.pieces)
    words, bounds = within_limits(_cut_further(survey.counted, layout), "words")
    _require_text(words.pieces.data, options)
    return Counts(survey, Words(words), bounds)


def _sampled_shares(survey: Survey) -> list[float]:
    """The share of each source's rows that phrases are learned from.

    Without weights every source gives the same share. With them each may give an equal amount, so that a small source
    is not thinned and a new mix needs no new count.
    """
    if survey.bytes <= PHRASE_SAMPLE_BYTES:
        return [1] * len(survey.sources)
    if survey.weights is None:
        return [PHRASE_SAMPLE_BYTES / survey.bytes] * len(survey.sources)
    return [min(PHRASE_SAMPLE_BYTES / len(survey.sources) / source.bytes, 1) for source in survey.sources]


def _mixed_sentences(counted: list[Counted], weights: list[float]) -> Counted:
    """Damp each source's repeats, and then mix the sources by weight. The other order would damp the weights too."""
    damped = [train.damped(sentences) for sentences in counted]
    sizes = [max(int(np.diff(pieces.offsets) @ counts), 1) for pieces, counts in damped]
    return sum_counts(damped, repeats(weights, sizes))


def _count_phrases(corpus: Corpus, options: BpeOptions) -> Counts:
    survey = _survey(corpus, options)
    shares = _sampled_shares(survey)
    counts: list[Count] = [
        CountSentences(options.special_tokens.tokens, share, options.layout.openers) for share in shares
    ]
    counted = corpus.count_by_source(counts, "Sampling")
    if survey.weights is None:
        sentences, bounds = within_limits(sum_counts(counted), "sentences")
        sentences = train.damped(sentences)
    else:
        sentences, bounds = within_limits(_mixed_sentences(counted, survey.weights), "sentences")
    if min(shares) < 1:
        size = sum(share * source.bytes for share, source in zip(shares, survey.sources, strict=True))
        bounds = (f"learned from a hash-chosen sample of about {size_text(size)} of the rows", *bounds)
    _require_text(sentences.pieces.data, options)
    refuse_long_word_in(sentences.pieces)
    sentences = _cut_further(sentences, options.layout)
    words = train.words_in(sentences, partial(split_by, splits=options.layout.word_splits))
    return Counts(survey, Phrases(words, sentences), bounds)


def _count_stream(corpus: Corpus, options: BpeOptions) -> Counts:
    stream = read_stream(corpus)
    survey = _survey(corpus, options)
    _require_text(stream.data, options)
    return Counts(survey, Stream(stream))


def count_corpus(corpus: Corpus, options: BpeOptions) -> Counts:
    """Read the corpus as the options' span needs it."""
    if options.merges:
        has_text = corpus.sources.train or corpus.sources.heldout
        return Counts(_survey(corpus, options) if has_text else None)
    counters = {"word": _count_words, "phrase": _count_phrases, "any": _count_stream}
    return counters[options.span](corpus, options)


def _learn_pairs(text: TrainingText, count: int, runner: train.Runner) -> list[Pair]:
    if isinstance(text, Words):
        return train.train_words(text.words, count, runner)
    if isinstance(text, Phrases):
        return train.train_phrases(text.words, text.sentences, count, runner)
    return train.train_stream(text.rows.data, count, runner)


def _learn(text: TrainingText, layout: Layout, count: int, runner: train.Runner) -> Vocabulary:
    """Learn `count` tokens, or as many as the text allows."""
    if layout.segmentation == "merges" or isinstance(text, Stream):
        pairs = _learn_pairs(text, count, runner)
        if too_long(pairs):
            raise InputError(
                f"The tokens add up to over {MAX_VOCABULARY_BYTES >> 20} MiB: the merges have run out of repeats "
                "and are copying the corpus. Lower `options.vocab_size`, or use `span: phrase`."
            )
        vocabulary = MergeVocabulary().extended(pairs)
        if isinstance(text, Stream) and holds_part_of_a_secret(vocabulary.tokens, text.rows):
            raise InputError(
                "`span: any` learns from every byte, and has made a token of what looks like a key, an e-mail address "
                "or a phone number. Set `options.span: phrase`, which leaves those out, or take them out of the text."
            )
        return vocabulary
    candidates = MergeVocabulary().extended(_learn_pairs(text, prune.SURPLUS * (BYTE_VALUES + count), runner)).tokens
    choose = unigram.choose_unigrams if layout.segmentation == "unigram" else prune.choose_pieces
    if isinstance(text, Words):
        chosen = choose(text.words, candidates, count, train.WORD_RULES, runner)
    else:
        chosen = choose(text.sentences, candidates, count, train.PHRASE_RULES, runner)
    return replace(chosen, given=(*chosen.given, *(piece.encode() for piece in layout.fixed_pieces)))


def train_vocabulary(counts: Counts, options: BpeOptions, runner: train.Runner) -> Vocabulary:
    """Learn exactly the tokens that `vocab_size` has room for. If the corpus is too small, say what size works."""
    assert counts.text is not None and counts.survey is not None
    reserved = options.least_vocab_size
    wanted = options.vocab_size - reserved
    count = wanted
    while True:
        vocabulary = _learn(counts.text, options.layout, count, runner)
        learned = len(vocabulary.tokens) - vocabulary.first_learned
        if learned == count:
            break
        count = learned  # a smaller request can take another path, so the size that is offered is tried first
    if count < wanted:
        raise InputError(
            f"The corpus ({size_text(counts.survey.bytes)}) is too small for {options.vocab_size:,} tokens. "
            f"Set `options.vocab_size` from {reserved} to {reserved + count}, or add text."
        )
    return vocabulary
