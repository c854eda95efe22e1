"""Learn the tokens that follow a base's last id."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain
from typing import TypedDict

import numpy as np

from hubtok.artifact.store import Store
from hubtok.corpus.corpus import Corpus
from hubtok.display import size_text
from hubtok.engine.arrays import CODE_POINTS, Ragged
from hubtok.engine.counting import Counted
from hubtok.engine.encode import apply_merges
from hubtok.engine.extend import Segmentation, continue_merges
from hubtok.engine.regex.scan import split_by_pattern
from hubtok.engine.split import word_splitter
from hubtok.engine.train import Runner, words_in
from hubtok.engine.vocabulary import Merge, Pair
from hubtok.errors import InputError, plural
from hubtok.kinds.extension.base import Base, PinnedBase
from hubtok.kinds.extension.plan import ChunkCounts, ExtensionPlan
from hubtok.stages.bpe_options import BpeOptions
from hubtok.stages.bpe_recipe import BpeRecipe
from hubtok.stages.kind import Pinned, Trained
from hubtok.stages.subwords import SubwordMeasurements
from hubtok.tokenizer.pre_tokenizer import PreTokenizer, as_patterns, special_pattern
from hubtok.tokenizer.spec import TokenizerSpec, byte_level, from_byte_level

_COVERAGE = 0.9995  # the share of the corpus's characters that should not fall back on bytes
_SURPLUS = 64  # merges learned in case some make a token that the base has
_PROGRESS_EVERY = 10_000  # chunks


def byte_level_pieces(chunks: Counted, split: PreTokenizer) -> Counter[str] | None:
    """The chunks' pieces under a byte-level pre-tokenizer, by compiled patterns. None if it has other steps."""
    found = as_patterns(split.steps, exact_digits=True)
    if not (found.is_whole and found.rest):
        return None
    if split.normalizer:
        normalised = (split.normalizer.normalize_str(text.decode()).encode() for text in chunks.pieces.strings())
        chunks = Counted(Ragged.of(normalised), chunks.counts)
    for pattern in found.patterns:
        chunks = words_in(chunks, partial(split_by_pattern, pattern=pattern))
    pieces: Counter[str] = Counter()
    for piece, count in zip(chunks.pieces.strings(), chunks.counts.tolist(), strict=True):
        if piece:
            pieces[byte_level(piece)] += count
    return pieces


@dataclass(frozen=True)
class Extension:
    """A base, and what is added to it."""

    base: Base
    plan: ExtensionPlan
    characters: list[str]  # new tokens that no merge makes; only a base that falls back on bytes gets any
    merges: list[Merge]

    @cached_property
    def tokens(self) -> list[str]:
        """Old and new by id, as tokenizer.json spells them."""
        tokens = [*self.base.tokens, *self.characters]
        for left, right, _ in self.merges:
            tokens.append(tokens[left] + tokens[right])
        return tokens

    @cached_property
    def spec(self) -> TokenizerSpec:
        """The base, extended. The model lists the added tokens too, or `tokenizers` would number them after the new."""
        tokens = self.tokens
        merges = [*self.base.model.merges, *((tokens[left], tokens[right]) for left, right, _ in self.merges)]
        model = replace(self.base.model, vocab={token: number for number, token in enumerate(tokens)}, merges=merges)
        return replace(self.base.spec, model=model, pre_tokenizer=self.plan.pre_tokenizer)

    @property
    def new_tokens(self) -> list[str]:
        return self.tokens[len(self.base.tokens) :]

    @cached_property
    def shared_ranges(self) -> list[range]:
        """The code points outside the plan's scripts whose ids can change all the same."""
        if self.plan.scripts is None or not self.base.spec.is_byte_level:
            return []
        return self.plan.scripts.shared_ranges(map(from_byte_level, self.new_tokens))


def _items(counted: Counted) -> list[tuple[str, int]]:
    return list(zip(map(bytes.decode, counted.pieces.strings()), counted.counts.tolist(), strict=True))


def _between_added_tokens(base: Base, chunks: Counted) -> Counted:
    """The chunks without the base's added tokens, at which it splits before it does anything else."""
    added = special_pattern(tuple(token.content for token in base.spec.added_tokens)).encode()
    if not (added and re.search(added, chunks.pieces.data.tobytes())):
        return chunks
    parts = [list(filter(None, re.split(added, chunk))) for chunk in chunks.pieces.strings()]
    return Counted(Ragged.of(chain.from_iterable(parts)), np.repeat(chunks.counts, list(map(len, parts))))


def _pieces(base: Base, plan: ExtensionPlan, chunks: Counted, runner: Runner) -> Counter[str]:
    """The corpus as the result's merges will meet it, spelled as the vocabulary is."""
    chunks = _between_added_tokens(base, chunks)
    split = PreTokenizer(base.spec.normalizer, plan.pre_tokenizer)
    if base.spec.is_byte_level:
        by_patterns = byte_level_pieces(chunks, split)
        if by_patterns is not None:
            return by_patterns
    else:  # a SentencePiece model splits nothing, but learned words, numbers and signs apart
        chunks = words_in(chunks, word_splitter("unicode"))
    pieces: Counter[str] = Counter()
    for number, (chunk, count) in enumerate(_items(chunks)):
        if number % _PROGRESS_EVERY == 0:
            runner.progress("Splitting", number, chunks.pieces.size)
        for piece in split(chunk):
            pieces[piece] += count
    return pieces


def _new_characters(base: Base, plan: ExtensionPlan, pieces: Counter[str], most: int) -> list[str]:
    """The commonest characters that the base spells in bytes, until few such are left in the corpus."""
    uses: Counter[str] = Counter()
    for piece, count in pieces.items():
        for char in piece:
            uses[char] += count
    known = set(base.tokens)
    missing = [char for char in uses if char not in known and (plan.scripts is None or plan.scripts.is_in(char))]
    missing.sort(key=lambda char: (-uses[char], char))
    uncovered = sum(uses[char] for char in missing)
    chosen: list[str] = []
    for char in missing[:most]:
        if uncovered <= (1 - _COVERAGE) * uses.total():
            break
        chosen.append(char)
        uncovered -= uses[char]
    return chosen


def _mergeable(base: Base, pieces: Counter[str], alphabet: set[str]) -> Counter[str]:
    """The pieces, or the parts of them, on which merges work."""
    whole = base.model.vocab if base.model.ignore_merges else ()
    kept: Counter[str] = Counter()
    for piece, count in pieces.items():
        if piece in whole:
            continue
        if alphabet.issuperset(piece):
            kept[piece] += count
        elif not base.spec.is_byte_level:  # no merge joins the bytes that stand for a character
            unknown = re.escape("".join(set(piece) - alphabet))
            for part in filter(None, re.split(f"[{unknown}]", piece)):
                kept[part] += count
    return kept


def _base_segmentation(base: Base, characters: list[str], pieces: Counter[str], workers: int) -> Segmentation:
    """Split the pieces by the base's merges."""
    tokens = [*base.tokens, *characters]
    ids = base.model.vocab | {char: len(base.tokens) + n for n, char in enumerate(characters)}
    alphabet = {token for token in ids if len(token) == 1}
    id_of_point = np.zeros(CODE_POINTS, np.int32)
    id_of_point[[ord(char) for char in alphabet]] = [ids[char] for char in alphabet]

    kept = _mergeable(base, pieces, alphabet)
    points = np.frombuffer("".join(kept).encode("utf-32-le"), np.uint32)
    letters = Ragged.sized(id_of_point[points], np.fromiter(map(len, kept), np.int64, len(kept)))
    words = apply_merges(letters, np.array(base.model.merge_ids(), np.int64).reshape(-1, 3), workers)
    spell = from_byte_level if base.spec.is_byte_level else str.encode
    return Segmentation([spell(token) for token in tokens], words, np.fromiter(kept.values(), np.int64, len(kept)))


def _without_repeats(old_tokens: list[str], pairs: list[Pair]) -> list[Merge]:
    """Leave out each merge whose token exists already, and the merges that build on it. Ids close up.

    >>> _without_repeats(["a", "b", "ab"], [(0, 1), (3, 0), (1, 1), (5, 0)])
    [Merge(left=1, right=1, result=3), Merge(left=3, right=0, result=4)]
    """
    tokens = list(old_tokens)
    taken = set(tokens)
    final_id = {number: number for number in range(len(tokens))}
    merges = []
    for learned_id, (left, right) in enumerate(pairs, len(tokens)):
        if left not in final_id or right not in final_id:
            continue
        token = tokens[final_id[left]] + tokens[final_id[right]]
        if token not in taken:
            final_id[learned_id] = len(tokens)
            merges.append(Merge(final_id[left], final_id[right], len(tokens)))
            tokens.append(token)
            taken.add(token)
    return merges


def _learn(base: Base, plan: ExtensionPlan, pieces: Counter[str], wanted: int, runner: Runner) -> Extension:
    """Learn `wanted` tokens, or as many as the text allows."""
    characters = [] if base.spec.is_byte_level else _new_characters(base, plan, pieces, (wanted + 1) // 2)
    cut = _base_segmentation(base, characters, pieces, runner.workers)
    count = wanted - len(characters)
    asked = count + _SURPLUS
    while True:
        pairs = continue_merges(cut, asked, runner, plan.scripts.may_join if plan.scripts else None)
        merges = _without_repeats([*base.tokens, *characters], pairs)
        if len(merges) >= count or len(pairs) < asked:
            return Extension(base, plan, characters, merges[:count])
        asked *= 2


def _wanted(base: Base, options: BpeOptions) -> int:
    size = len(base.tokens)
    if not options.new_tokens and options.vocab_size <= size:
        raise InputError(
            f"`options.vocab_size` counts the {size:,} tokens of {base.pinned.store.name} too. "
            f"Set it above that, or write `new_tokens: {options.vocab_size}` in its place."
        )
    return options.new_tokens or options.vocab_size - size


def learn_extension(
    base: Base, plan: ExtensionPlan, counts: ChunkCounts, options: BpeOptions, runner: Runner
) -> Extension:
    """Learn exactly the tokens that the recipe asks for. If the corpus is too small, say what number works."""
    wanted = _wanted(base, options)
    pieces = _pieces(base, plan, counts.chunks, runner)
    extension = _learn(base, plan, pieces, wanted, runner)
    most = len(extension.new_tokens)
    if most == wanted:
        return extension

    advice = f"Set `options.new_tokens` to {most} or fewer, or add text." if most else "Add text that it serves badly."
    if options.base_pattern == "keep":
        advice += " `base_pattern: widen` may make room for more."
    raise InputError(
        f"The corpus ({size_text(counts.stats.bytes)}) has only {plural(most, 'new token')} for "
        f"{base.pinned.store.name}, not {wanted:,}. {advice}"
    )


@dataclass(frozen=True)
class ExtensionPinned(Pinned):
    corpus: Corpus
    base: PinnedBase
    baselines: dict[str, Store]
    chat_template: str | None  # the recipe's own, which replaces the base's


TrainedExtension = Trained[BpeRecipe, ExtensionPinned, ChunkCounts, Extension]


class BaseRecord(TypedDict):
    """The base, and what the extension may change. `hubtok.torch.grow_model` reads the first three."""

    name: str
    size: int
    model_rows: int | None  # as its config.json gives them
    scripts: list[str]  # every new token holds one of these; empty if a new token may be any text
    widened: bool
    shared_ranges: list[str]  # of other characters whose ids can change
    other_text_changed_percent: float  # of the base's tokens on a sample of other text


class ExtensionMeasurements(SubwordMeasurements, total=False):
    """`baselines` has the base's figures first."""

    base: BaseRecord
