"""Train a vocabulary on the counts, or wrap a pair table, and add the special tokens."""

import json
import re
from dataclasses import dataclass, replace

from hubtok.corpus.secret_filter import holds_part_of_a_secret
from hubtok.display import size_text
from hubtok.engine import BYTE_VALUES, MAX_VOCAB_SIZE, prune, train, unigram
from hubtok.engine.vocabulary import Merge, MergeVocabulary, Pair, Vocabulary
from hubtok.errors import InputError
from hubtok.kinds.subword.layout import BpeLayout, choose_layout, least_vocab_size
from hubtok.kinds.subword.new.counts import BpeCounts, Phrases, Stream, TrainingText, Words
from hubtok.kinds.subword.options import BpeOptions
from hubtok.kinds.subword.recipe import BpeRecipe
from hubtok.stages.kind import Trained
from hubtok.stages.text import TextPinned

MAX_VOCABULARY_BYTES = 256 << 20
_PAIR = re.compile(r"[(\[]? *(\d{1,9}) *[, ] *(\d{1,9}) *[)\]]?")
_ID = re.compile(r"\d{1,9}")
_SHAPE = 'A pair table looks like {"224,164": 256, "32,256": 257}.'


@dataclass(frozen=True)
class BpeModel:
    vocabulary: Vocabulary
    special_ids: dict[str, int]  # of the special and the added tokens, by their text

    @classmethod
    def of(cls, vocabulary: Vocabulary, special_tokens: tuple[str, ...]) -> "BpeModel":
        """Give the special tokens the ids after the vocabulary's last."""
        ordinary = set(vocabulary.tokens)
        for token in special_tokens:
            if token.encode() in ordinary:
                raise InputError(
                    f"The special token {token} is also a learned token. Choose another in `options.special_tokens`."
                )
        first = len(vocabulary.tokens)
        return cls(vocabulary, {token: number for number, token in enumerate(special_tokens, first)})

    @property
    def tokens(self) -> list[bytes]:
        return [*self.vocabulary.tokens, *(token.encode() for token in self.special_ids)]


def too_long(pairs: list[Pair]) -> bool:
    """Whether the tokens would be too large to hold. With no cap on their length, they can double at each merge."""
    return MergeVocabulary().extended_size(pairs, MAX_VOCABULARY_BYTES) > MAX_VOCABULARY_BYTES


def _entries(data: bytes, name: str) -> list[Merge]:
    """The table's entries, in the order of the ids that they make."""
    try:
        entries = json.loads(data, object_pairs_hook=tuple)  # a dict would hide a repeated key
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name} is not JSON ({error}). {_SHAPE}") from None
    if not isinstance(entries, tuple) or len(entries) > MAX_VOCAB_SIZE:
        raise InputError(f"{name} is not a mapping of at most {MAX_VOCAB_SIZE:,} pairs. {_SHAPE}")
    merges = []
    for key, result in entries:
        pair = _PAIR.fullmatch(key.strip())
        if not pair or not _ID.fullmatch(str(result)):
            raise InputError(f"{name}: the entry {key[:40]!r} is not a pair of ids and the id that it makes. {_SHAPE}")
        merges.append(Merge(int(pair[1]), int(pair[2]), int(result)))
    return sorted(merges, key=lambda merge: merge.result)


def parse_pairs(data: bytes, name: str) -> MergeVocabulary:
    """The vocabulary that a pair table describes. `name` is the file's, for errors."""
    merges = _entries(data, name)
    for expected, (left, right, result) in enumerate(merges, BYTE_VALUES):
        if result != expected:
            raise InputError(
                f"{name}: the ids must count up from {BYTE_VALUES}, but {result} stands where {expected} should."
            )
        if max(left, right) >= result:
            raise InputError(f"{name}: id {result} is made of {left},{right}, but a pair can hold only earlier ids.")
    pairs = [(merge.left, merge.right) for merge in merges]
    if too_long(pairs):
        raise InputError(f"{name}: its tokens add up to over {MAX_VOCABULARY_BYTES >> 20} MiB. Cut the table short.")

    vocabulary = MergeVocabulary().extended(pairs)
    first_id: dict[bytes, int] = {}
    for number, token in enumerate(vocabulary.tokens):
        first = first_id.setdefault(token, number)
        if first != number:
            raise InputError(
                f"{name}: ids {first} and {number} spell the same bytes, which tokenizer.json cannot hold."
            )
    return vocabulary


def _learn_pairs(text: TrainingText, count: int, runner: train.Runner) -> list[Pair]:
    if isinstance(text, Words):
        return train.train_words(text.words, count, runner)
    if isinstance(text, Phrases):
        return train.train_phrases(text.words, text.sentences, count, runner)
    return train.train_stream(text.rows.data, count, runner)


def _learn(text: TrainingText, layout: BpeLayout, count: int, runner: train.Runner) -> Vocabulary:
    """Learn `count` tokens, or as many as the text allows."""
    if layout.segmentation == "merges" or isinstance(text, Stream):
        pairs = _learn_pairs(text, count, runner)
        if too_long(pairs):
            raise InputError(
                f"The tokens add up to over {MAX_VOCABULARY_BYTES >> 20} MiB: the merges have run out of repeats "
                "and are copying the corpus. Lower `options.vocab_size`, or use `span: phrase`."
            )
        vocabulary = MergeVocabulary().extended(pairs)
        if isinstance(text, Stream) and text.may_hold_secrets and holds_part_of_a_secret(vocabulary.tokens, text.rows):
            raise InputError(
                "`span: any` learns from every byte, and has made a token of what looks like a key, an e-mail address "
                "or a phone number. Set `secrets: remove` to leave those out, or `secrets: keep` if they are text."
            )
        return vocabulary
    candidates = MergeVocabulary().extended(_learn_pairs(text, prune.SURPLUS * (BYTE_VALUES + count), runner)).tokens
    choose = unigram.choose_unigrams if layout.segmentation == "unigram" else prune.choose_pieces
    if isinstance(text, Words):
        chosen = choose(text.words, candidates, count, train.WORD_RULES, runner)
    else:
        chosen = choose(text.sentences, candidates, count, train.PHRASE_RULES, runner)
    return replace(chosen, given=(*chosen.given, *(piece.encode() for piece in layout.fixed_pieces)))


def train_vocabulary(counts: BpeCounts, options: BpeOptions, runner: train.Runner) -> Vocabulary:
    """Learn exactly the tokens that `vocab_size` has room for. If the corpus is too small, say what size works."""
    assert counts.text is not None and counts.stats is not None
    reserved = least_vocab_size(options)
    wanted = options.vocab_size - reserved
    count = -1
    learned = wanted
    while learned != count:  # a smaller request can take another path, so the size that is offered is tried first
        count = learned
        vocabulary = _learn(counts.text, choose_layout(options), count, runner)
        learned = len(vocabulary.tokens) - vocabulary.first_learned
    if count < wanted:
        raise InputError(
            f"The corpus ({size_text(counts.stats.bytes)}) is too small for {options.vocab_size:,} tokens. "
            f"Set `options.vocab_size` from {reserved} to {reserved + count}, or add text.",
            fix={"options": {"vocab_size": reserved + count // 2}},
        )
    return vocabulary


@dataclass(frozen=True)
class BpePinned(TextPinned):
    pair_table: bytes  # empty unless `options.merges` names one
    chat_template: str | None


TrainedBpe = Trained[BpeRecipe, BpePinned, BpeCounts, BpeModel]
