"""Learn the tokens that a BPE base gains, by going on from its own merges."""

from collections.abc import Callable, Iterable
from itertools import chain

import numpy as np

from hubtok.engine.arrays import CODE_POINTS, Ragged, as_code_points, by_character, count_code_points
from hubtok.engine.counting import Counted, PieceCounter, added_up
from hubtok.engine.encode import merger
from hubtok.engine.extend import continue_merges
from hubtok.engine.hashing import hash_strings
from hubtok.engine.patterns import UNICODE
from hubtok.engine.splitters import splitter
from hubtok.engine.train import Runner, words_in
from hubtok.engine.vocabulary import BYTE_TOKENS, Merge, Pair
from hubtok.kinds.subword.adapt.adapted import Learned
from hubtok.kinds.subword.adapt.base import Base
from hubtok.kinds.subword.adapt.plan import ExtensionPlan
from hubtok.parallel import ordered_map
from hubtok.tokenizer.pre_tokenizer import PreTokenizer, as_patterns
from hubtok.tokenizer.sentencepiece_model import all_merges
from hubtok.tokenizer.spec import byte_level, from_byte_level

_COVERAGE = 0.9995  # the share of the corpus's characters that should not fall back on bytes
_SURPLUS = 64  # merges learned in case some make a token that the base has
_NO_ID = -1


def _normalised(chunks: Counted, normalise: Callable[[str], str]) -> Counted:
    return Counted(Ragged.of(normalise(text.decode()).encode() for text in chunks.pieces.strings()), chunks.counts)


def byte_level_pieces(chunks: Counted, split: PreTokenizer) -> Counted | None:
    """The chunks' pieces under a byte-level pre-tokenizer, by compiled patterns. None if it has other steps."""
    found = as_patterns(split.steps, exact_digits=True)
    if not (found.is_whole and found.rest):
        return None
    blocks: Iterable[Counted] = chunks.blocks()
    if split.normalizer:
        blocks = (_normalised(block, split.normalizer.normalize_str) for block in blocks)
    counted = added_up(block.cut(splitter(found.patterns)) for block in blocks)
    return counted.without(np.flatnonzero(np.diff(counted.pieces.offsets) == 0))  # an empty chunk is no piece


def _spelling(base: Base) -> Callable[[str], bytes]:
    return from_byte_level if base.spec.is_byte_level else str.encode


def _pieces(base: Base, plan: ExtensionPlan, chunks: Counted, runner: Runner) -> Counted:
    """The corpus as the result's merges will meet it."""
    split = PreTokenizer(base.spec.normalizer, plan.pre_tokenizer)
    if base.spec.is_byte_level:
        by_patterns = byte_level_pieces(chunks, split)
        if by_patterns is not None:
            return by_patterns
    elif plan.scripts and plan.scripts.separators:
        chunks = words_in(chunks, splitter((f" ?{plan.scripts.word}|{UNICODE}",)))
    else:  # a SentencePiece model splits nothing, but learned words, numbers and signs apart
        chunks = words_in(chunks, splitter((UNICODE,)))
    spell = _spelling(base)
    counter = PieceCounter()
    blocks = chunks.blocks()
    for number, (texts, counts) in enumerate(blocks):
        runner.progress("Splitting", number, len(blocks))
        parts = [split(text.decode()) for text in texts.strings()]
        counter.add(Ragged.of(map(spell, chain.from_iterable(parts))), np.repeat(counts, list(map(len, parts))))
    return counter.result()


def _new_characters(base: Base, plan: ExtensionPlan, pieces: Counted, most: int) -> list[str]:
    """The commonest characters that the base spells in bytes, until few such are left in the corpus."""
    uses = by_character(count_code_points(*pieces))
    total = sum(uses.values())
    known = set(base.tokens)
    missing = [char for char in uses if char not in known and (plan.scripts is None or plan.scripts.is_in(char))]
    missing.sort(key=lambda char: (-uses[char], char))
    uncovered = sum(uses[char] for char in missing)
    chosen: list[str] = []
    for char in missing[:most]:
        if uncovered <= (1 - _COVERAGE) * total:
            break
        chosen.append(char)
        uncovered -= uses[char]
    return chosen


def _around_unknown(letters: Ragged) -> Ragged:
    unknown = np.flatnonzero(letters.data == _NO_ID)
    return Ragged(letters.data, np.union1d(letters.offsets, np.append(unknown, unknown + 1)))


def _base_split(base: Base, characters: list[str]) -> Callable[[Counted], Counted]:
    """A function that splits pieces by the base's merges, and leaves out those parts on which no merge works."""
    spell = _spelling(base)
    ids = base.model.vocab | {char: len(base.tokens) + n for n, char in enumerate(characters)}
    is_byte_level = base.spec.is_byte_level
    id_of = np.full(CODE_POINTS, _NO_ID, np.int32)  # by byte or by code point
    for letter in map(byte_level, BYTE_TOKENS) if is_byte_level else (token for token in ids if len(token) == 1):
        id_of[ord(from_byte_level(letter) if is_byte_level else letter)] = ids.get(letter, _NO_ID)
    whole_tokens = hash_strings(Ragged.of(map(spell, base.model.vocab if base.model.ignore_merges else ())))
    merge = merger(np.array(base.model.merge_ids(), np.int64).reshape(-1, 3))

    def split(block: Counted) -> Counted:
        pieces, counts = block.without(np.flatnonzero(np.isin(hash_strings(block.pieces), whole_tokens)))
        if is_byte_level:
            block = Counted(Ragged(id_of[pieces.data], pieces.offsets), counts)
        else:  # no merge joins the bytes that stand for a character
            points = as_code_points(pieces)
            block = Counted(Ragged(id_of[points.data], points.offsets), counts).cut(_around_unknown)
        letters, counts = block.without(block.pieces.holding(np.flatnonzero(block.pieces.data == _NO_ID)))
        return Counted(merge(letters), counts)

    return split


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


def learn_merges_after(base: Base, plan: ExtensionPlan, chunks: Counted, wanted: int, runner: Runner) -> Learned:
    """Learn `wanted` tokens, or as many as the text allows. A base that falls back on bytes first gains characters."""
    pieces = _pieces(base, plan, chunks, runner)
    characters = [] if base.spec.is_byte_level else _new_characters(base, plan, pieces, (wanted + 1) // 2)
    split = _base_split(base, characters)
    tokens = [*base.tokens, *characters]
    spellings = list(map(_spelling(base), tokens))
    count = wanted - len(characters)
    asked = count + _SURPLUS
    while True:
        words = ordered_map(split, pieces.blocks(), runner.workers)
        pairs = continue_merges(spellings, words, asked, runner, plan.scripts.may_join if plan.scripts else None)
        merges = _without_repeats(tokens, pairs)
        if len(merges) >= count or len(pairs) < asked:
            break
        asked *= 2
    named = []
    for left, right, _ in merges[:count]:
        named.append((tokens[left], tokens[right]))
        tokens.append(tokens[left] + tokens[right])
    if base.model_file:  # whose ids must stay those of tokenizer.json
        named = all_merges(map("".join, named), set(tokens) - {token.content for token in base.spec.added_tokens})
    return Learned(tokens[len(base.tokens) :], named)
