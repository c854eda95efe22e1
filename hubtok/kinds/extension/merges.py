"""Learn the tokens that a BPE base gains, by going on from its own merges."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import partial
from itertools import chain

import numpy as np

from hubtok.engine.arrays import CODE_POINTS, Ragged
from hubtok.engine.counting import Counted
from hubtok.engine.encode import apply_merges
from hubtok.engine.extend import Segmentation, continue_merges
from hubtok.engine.patterns import UNICODE
from hubtok.engine.regex.scan import split_by_pattern
from hubtok.engine.split import word_splitter
from hubtok.engine.train import Runner, words_in
from hubtok.engine.vocabulary import Merge, Pair
from hubtok.kinds.extension.adapted import Learned
from hubtok.kinds.extension.base import Base
from hubtok.kinds.extension.plan import ExtensionPlan
from hubtok.tokenizer.pre_tokenizer import PreTokenizer, as_patterns, special_pattern
from hubtok.tokenizer.sentencepiece_model import all_merges
from hubtok.tokenizer.spec import byte_level, from_byte_level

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


def _items(counted: Counted) -> list[tuple[str, int]]:
    return list(zip(map(bytes.decode, counted.pieces.strings()), counted.counts.tolist(), strict=True))


def between_added_tokens(tokens: Iterable[str], chunks: Counted) -> Counted:
    """The chunks without these added tokens, at which a tokenizer splits before it does anything else."""
    added = special_pattern(tuple(tokens)).encode()
    if not (added and re.search(added, chunks.pieces.data.tobytes())):
        return chunks
    parts = [list(filter(None, re.split(added, chunk))) for chunk in chunks.pieces.strings()]
    return Counted(Ragged.of(chain.from_iterable(parts)), np.repeat(chunks.counts, list(map(len, parts))))


def _pieces(base: Base, plan: ExtensionPlan, chunks: Counted, runner: Runner) -> Counter[str]:
    """The corpus as the result's merges will meet it, spelled as the vocabulary is."""
    split = PreTokenizer(base.spec.normalizer, plan.pre_tokenizer)
    if base.spec.is_byte_level:
        by_patterns = byte_level_pieces(chunks, split)
        if by_patterns is not None:
            return by_patterns
    elif plan.scripts and plan.scripts.separators:
        chunks = words_in(chunks, partial(split_by_pattern, pattern=f" ?{plan.scripts.word}|{UNICODE}"))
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


def learn_merges_after(base: Base, plan: ExtensionPlan, chunks: Counted, wanted: int, runner: Runner) -> Learned:
    """Learn `wanted` tokens, or as many as the text allows. A base that falls back on bytes first gains characters."""
    pieces = _pieces(base, plan, chunks, runner)
    characters = [] if base.spec.is_byte_level else _new_characters(base, plan, pieces, (wanted + 1) // 2)
    segmentation = _base_segmentation(base, characters, pieces, runner.workers)
    tokens = [*base.tokens, *characters]
    count = wanted - len(characters)
    asked = count + _SURPLUS
    while True:
        pairs = continue_merges(segmentation, asked, runner, plan.scripts.may_join if plan.scripts else None)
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
