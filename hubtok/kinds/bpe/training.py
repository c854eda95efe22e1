"""From a corpus to a model, for each span and segmentation."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from hubtok.corpus.corpus import Corpus, Survey
from hubtok.counting import Counted
from hubtok.display import size_text
from hubtok.engine import prune, train
from hubtok.engine.merge import Rules
from hubtok.errors import InputError
from hubtok.kinds.base import Context
from hubtok.kinds.bpe import BpeOptions
from hubtok.kinds.bpe.counts import CountSentences, CountWords, only_specials
from hubtok.kinds.bpe.models import MergeModel, Model, ShortestModel
from hubtok.kinds.bpe.pairs import MAX_VOCABULARY_BYTES, too_long
from hubtok.kinds.bpe.pattern import split_words
from hubtok.native import Array

MAX_STREAM_BYTES = 256 << 20
MAX_DISTINCT, MAX_DISTINCT_BYTES = 5_000_000, 128 << 20
PHRASE_SAMPLE_BYTES = 100_000_000
HELDOUT_SAMPLE_BYTES, TRAINING_SAMPLE_BYTES = 4 << 20, 1 << 20


class Training:
    def __init__(self, corpus: Corpus, options: BpeOptions, context: Context) -> None:
        self._corpus, self._options = corpus, options
        self._effort = train.Effort(context.workers, context.reporter.progress)
        self.bounds: list[str] = []  # which limits of size applied

    @cached_property
    def survey(self) -> Survey:
        options = self._options
        words = CountWords(options.pattern, options.special_tokens.tokens) if options.reach == "word" else None
        survey = self._corpus.survey(words, HELDOUT_SAMPLE_BYTES, TRAINING_SAMPLE_BYTES)
        sample = survey.sample
        name = sample.name if sample.whole else f"a sample of {sample.name}"
        self._require_text(np.frombuffer("".join(sample.rows).encode(), np.uint8), name)
        return survey

    def _require_text(self, text: Array, name: str = "the training text") -> None:
        """Refuse text that has nothing to learn from or to measure on."""
        if only_specials(text.data, self._options.special_tokens.tokens):
            raise InputError(
                f"There is nothing but special tokens and white space in {name}. "
                "Check its files, `column` and `clean`, or change `options.special_tokens`."
            )

    @cached_property
    def stream(self) -> Array:
        batches, size = [np.zeros(0, np.uint8)], 0
        for _, rows in self._corpus.rows():
            batches.append(rows.data)
            if (size := size + len(rows.data)) > MAX_STREAM_BYTES:
                raise InputError(
                    f"`span: any` holds the corpus in memory, up to {MAX_STREAM_BYTES >> 20} MiB; this is more. "
                    "Use `span: phrase` or `span: word`, which take any size, or set `max_bytes` or `max_files`."
                )
        return np.concatenate(batches)

    def _bounded(self, counted: Counted, what: str) -> Counted:
        kept = counted.most_frequent(MAX_DISTINCT, MAX_DISTINCT_BYTES)
        if kept is not counted:
            self.bounds.append(
                f"learned from the {kept.pieces.size:,} most frequent of {counted.pieces.size:,} distinct {what}"
            )
        return kept

    def _sentences(self) -> Counted:
        share = min(PHRASE_SAMPLE_BYTES / self.survey.bytes, 1)
        if share < 1:
            self.bounds.append(
                f"learned from a hash-chosen sample of about {size_text(PHRASE_SAMPLE_BYTES)} of the rows"
            )
        counted = self._corpus.count(CountSentences(self._options.special_tokens.tokens, share), "Sampling")
        return train.damped(self._bounded(counted, "sentences"))

    def _learner(self) -> Callable[[int], Model]:
        """Read the corpus, and return the function that learns a given number of tokens from it."""
        options = self._options
        effort = self._effort
        grow: Callable[[int], train.Merges]
        if options.span == "any":
            stream = self.stream
            _ = self.survey  # reports what was read
            self._require_text(stream)
            return lambda count: MergeModel(train.train_stream(stream, count, effort))
        if options.span == "word":
            text = self._bounded(self.survey.counted, "words")
            self._require_text(text.pieces.data)
            rules = Rules(train.MAX_TOKEN_BYTES)
            grow = partial(train.train_words, text, effort=effort)
        else:
            text = self._sentences()
            self._require_text(text.pieces.data)
            rules = train.RULES
            words = train.words_in(text, partial(split_words, pattern=options.pattern))
            grow = partial(train.train_phrases, words, text, effort=effort)
        if options.segmentation == "merges":
            return lambda count: MergeModel(grow(count))
        return lambda count: ShortestModel(
            prune.choose_pieces(text, train.token_bytes(grow(prune.SURPLUS * (count + 256))), count, rules, effort)
        )

    def model(self) -> Model:
        reserved = 256 + len(self._options.special_tokens.tokens)
        learn, count = self._learner(), self._options.vocab_size - reserved
        model = learn(count)
        if len(model[0]) < count:
            while len(model[0]) < count:  # a smaller request can take another path, so prove the size that is offered
                model = learn(count := len(model[0]))
            raise InputError(
                f"The corpus ({size_text(self.survey.bytes)}) is too small for {self._options.vocab_size:,} tokens. "
                f"Set `options.vocab_size` from {reserved} to {reserved + count}, or add text."
            )
        if isinstance(model, MergeModel) and too_long(model.merges):
            raise InputError(
                f"The tokens add up to over {MAX_VOCABULARY_BYTES >> 20} MiB: the merges have run out of repeats "
                "and are copying the corpus. Lower `options.vocab_size`, or use `span: phrase`."
            )
        return model
