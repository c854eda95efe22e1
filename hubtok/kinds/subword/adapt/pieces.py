"""Learn the tokens that a Unigram or a WordPiece base gains.

The base's own tokens stay as they are. New ones are chosen beside them so that the corpus's words take the fewest
tokens, and every character of those words gets a token, so that none is unknown.
"""

import math
import statistics
from collections import Counter
from collections.abc import Iterable

import numpy as np
import regex

from hubtok.engine.arrays import Ragged
from hubtok.engine.counting import Counted
from hubtok.engine.prune import choose_more_pieces
from hubtok.engine.train import Runner
from hubtok.kinds.subword.adapt.adapted import Learned
from hubtok.kinds.subword.adapt.base import Base
from hubtok.kinds.subword.adapt.plan import ExtensionPlan
from hubtok.tokenizer.spec import Unigram, WordPiece

_ANY_WORD = r"[\p{L}\p{M}]+"
_BLANK = " "  # starts a word while tokens are chosen, whatever the base writes for that
_SCORE_SPAN = 1.0  # nats between the most and the least used new piece. So little that the fewest pieces win.
_MARGIN = 0.01
_LONGEST_WORD = 1000  # characters
_MANY_LONG_WORDS = 0.0001
_PROGRESS_EVERY = 10_000  # chunks


def _split(base: Base, chunks: Counted, runner: Runner) -> Counter[str]:
    """The corpus as the base's model meets it. A chunk is a text of its own, so the base's own steps are exact."""
    tokenizer = base.compiled
    normalizer, pre_tokenizer = tokenizer.normalizer, tokenizer.pre_tokenizer
    pieces: Counter[str] = Counter()
    for number, (chunk, count) in enumerate(zip(chunks.pieces.strings(), chunks.counts.tolist(), strict=True)):
        if number % _PROGRESS_EVERY == 0:
            runner.progress("Splitting", number, chunks.pieces.size)
        text = normalizer.normalize_str(chunk.decode()) if normalizer else chunk.decode()
        for piece, _ in pre_tokenizer.pre_tokenize_str(text) if pre_tokenizer else [(text, None)]:
            pieces[piece] += count
    return pieces


def _words(pieces: Iterable[tuple[str, int]], plan: ExtensionPlan) -> Counted:
    """The words that new tokens may be made of, each with any blank before it."""
    word = regex.compile(f"{_BLANK}?(?:{plan.scripts.word if plan.scripts else _ANY_WORD})")
    counts: Counter[str] = Counter()
    for piece, count in pieces:
        for found in word.findall(piece):
            counts[found] += count
    ordered = sorted(counts)
    return Counted(Ragged.of(map(str.encode, ordered)), np.array([counts[found] for found in ordered], np.int64))


def _missing(uses: Counter[str], base: Base, plan: ExtensionPlan) -> list[str]:
    """Those of some one-character tokens that the base lacks and the plan allows, the most used first."""
    scripts = plan.scripts
    lacking = (token for token in uses if token not in base.ids and (scripts is None or scripts.uses(token[-1])))
    return sorted(lacking, key=lambda token: (-uses[token], token))


def _best_score(text: str, scores: dict[str, float]) -> float:
    """The highest sum of scores with which some pieces spell a text."""
    best = [0.0]
    for end in range(1, len(text) + 1):
        best.append(max(best[start] + scores.get(text[start:end], -math.inf) for start in range(end)))
    return best[-1]


def _scores(model: Unigram, characters: list[str], pieces: list[str]) -> dict[str, float]:
    """Scores near the base's median, and none under its lowest, which sets the cost of an unknown character.

    They all differ and fit in 32 bits, so that SentencePiece and `tokenizers` choose alike. Each piece beats its parts.
    """
    scores = dict(model.vocab)
    low = statistics.median(scores.values()) - _SCORE_SPAN / 2
    low = max(low, min(scores.values()))
    ranked = [*pieces, *characters]
    shares = {token: math.log(rank) / math.log(len(ranked) + 1) for rank, token in enumerate(ranked, 1)}
    for token in sorted(ranked, key=len):
        own = max(low + _SCORE_SPAN * (1 - shares[token]), _best_score(token, scores) + _MARGIN)
        scores[token] = float(np.float32(own))
    return {token: scores[token] for token in ranked}


def learn_unigram(base: Base, plan: ExtensionPlan, chunks: Counted, wanted: int, runner: Runner) -> Learned:
    """Learn `wanted` pieces, or as many as the text allows."""
    assert isinstance(base.spec.model, Unigram)
    mark = base.spec.space_mark or _BLANK
    pieces = _split(base, chunks, runner)
    uses: Counter[str] = Counter()
    for piece, count in pieces.items():
        for char in piece:
            uses[char] += count
    characters = _missing(uses, base, plan)[:wanted]
    words = _words(((piece.replace(mark, _BLANK), count) for piece, count in pieces.items()), plan)
    known = {token.replace(mark, _BLANK) for token in base.tokens}
    allows = plan.scripts.is_in if plan.scripts else bool
    chosen = choose_more_pieces(words, known, wanted - len(characters), runner, allows)
    longer = [piece.replace(_BLANK, mark) for piece in chosen]
    return Learned([*characters, *longer], scores=_scores(base.spec.model, characters, longer))


def learn_word_pieces(base: Base, plan: ExtensionPlan, chunks: Counted, wanted: int, runner: Runner) -> Learned:
    """Learn `wanted` tokens, or as many as the text allows. One missing character makes a whole word unknown."""
    model = base.spec.model
    assert isinstance(model, WordPiece)
    mark = model.continuing_subword_prefix
    pieces = _split(base, chunks, runner)
    uses: Counter[str] = Counter()
    for piece, count in pieces.items():
        uses[piece[0]] += count
        for char in piece[1:]:
            uses[mark + char] += count
    for char in {char for piece in pieces if len(piece) > 1 for char in piece if char.isalnum()}:
        uses.update(dict.fromkeys([char, mark + char], 0))  # new text will have it in its other place too
    characters = _missing(uses, base, plan)[:wanted]

    words = _words(((_BLANK + piece, count) for piece, count in pieces.items()), plan)
    known = {token[len(mark) :] if token.startswith(mark) else _BLANK + token for token in [*base.tokens, *characters]}
    allows = plan.scripts.is_in if plan.scripts else bool
    chosen = choose_more_pieces(words, known, wanted - len(characters), runner, allows)
    longer = [piece[1:] if piece.startswith(_BLANK) else mark + piece for piece in chosen]

    # The model takes a word over its limit for unknown, and a script without spaces has many.
    long = (piece for piece in pieces if len(piece) > model.max_input_chars_per_word)
    has_long_words = sum(pieces[piece] for piece in long if allows(piece)) > _MANY_LONG_WORDS * pieces.total()
    longest = max(_LONGEST_WORD, model.max_input_chars_per_word) if has_long_words and plan.scripts else None
    return Learned([*characters, *longer], longest_word=longest)
