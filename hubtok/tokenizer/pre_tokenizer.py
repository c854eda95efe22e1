"""What a pre-tokenizer does to text: as patterns that other code can run, and widened to keep more words whole."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import regex

from hubtok.engine import patterns
from hubtok.errors import InputError
from hubtok.tokenizer import llama_cpp
from hubtok.tokenizer.spec import Bpe, TokenizerSpec
from hubtok.tokenizer.steps import ByteLevel, Digits, Metaspace, Split, Step, Steps

_MOST_SPLIT = 0.01  # the share of words that a pre-tokenizer may split and still be left as it is
_ANY_SIGN = r"[^\r\n\p{L}\p{N}]?"  # Llama 3 and Qwen let one such character lead a word, where GPT-2 lets a blank
_NO_MORE_DIGITS = 0x20000  # the planes from here on hold ideographs, tags and private characters
_SURROGATES = range(0xD800, 0xE000)


class AsPatterns(NamedTuple):
    """A pre-tokenizer as patterns that split text in turn, and the steps that are then left to do to each piece."""

    patterns: tuple[str, ...]
    rest: Steps

    @property
    def is_whole(self) -> bool:
        """Whether nothing is left but to spell each piece in bytes, if that."""
        only_spells = (
            isinstance(step, ByteLevel) and not (step.use_regex or step.add_prefix_space) for step in self.rest
        )
        return len(self.rest) <= 1 and all(only_spells)


@cache
def exact_digit() -> str:
    r"""A pattern for one character that the `Digits` step takes for a digit. Its tables are not those of `\p{N}`."""
    from tokenizers import pre_tokenizers

    everything = "".join(chr(point) for point in range(_NO_MORE_DIGITS) if point not in _SURROGATES)
    runs = pre_tokenizers.Digits().pre_tokenize_str(everything)[1::2]  # other characters and digits come by turns
    return "[" + "".join(f"{run[0]}-{run[-1]}" for run, _ in runs) + "]"


def _split_pattern(step: Step) -> str | None:
    """The pattern whose matches are a `Split` step's pieces. None for any other step."""
    if not isinstance(step, Split) or step.invert or not step.is_regex:
        return None
    if step.behavior == "MergedWithPrevious":
        is_sentence = step.pattern == patterns.SENTENCE_END
        return patterns.SENTENCE if is_sentence else rf"[\s\S]*?(?:{step.pattern})|[\s\S]+"
    return step.pattern if step.behavior == "Isolated" else None


def as_patterns(steps: Steps, exact_digits: bool = False) -> AsPatterns:
    r"""The patterns that split text as a pre-tokenizer's first steps do. A digit is `\p{N}`, or else `exact_digit`.

    >>> as_patterns((Digits(True), ByteLevel())) == ((r"\p{N}", patterns.GPT2), (ByteLevel(use_regex=False),))
    True
    """
    found: list[str] = []
    for number, step in enumerate(steps):
        if pattern := _split_pattern(step):
            found.append(pattern)
        elif isinstance(step, Digits):
            found.append((exact_digit() if exact_digits else r"\p{N}") + ("" if step.individual_digits else "+"))
        elif isinstance(step, ByteLevel) and step.use_regex and not step.add_prefix_space:
            return AsPatterns((*found, patterns.GPT2), (replace(step, use_regex=False), *steps[number + 1 :]))
        elif isinstance(step, Metaspace) and step.split:  # it splits before every blank, and adds none to a blank
            return AsPatterns((*found, patterns.BLANK_BEFORE_TEXT), steps[number:])
        else:
            return AsPatterns(tuple(found), steps[number:])
    return AsPatterns(tuple(found), ())


def spelled_out(steps: Steps) -> Steps:
    """A pre-tokenizer with each step that splits written as a `Split`, if all of them can be."""
    found = as_patterns(steps)
    return (*map(Split, found.patterns), *found.rest) if found.is_whole else steps


def _with_no_prefix(step: Step) -> Step:
    if isinstance(step, ByteLevel):
        return replace(step, add_prefix_space=False)
    return replace(step, prepend_scheme="never") if isinstance(step, Metaspace) else step


class PreTokenizer:
    """Runs a normalizer and a pre-tokenizer on text from the middle of a row: nothing is put before it or stripped."""

    def __init__(self, normalizer: Steps, pre_tokenizer: Steps) -> None:
        self.steps = tuple(map(_with_no_prefix, pre_tokenizer))
        normalizer = tuple(step for step in normalizer if step.type not in ("Prepend", "Strip"))
        tokenizer = TokenizerSpec(Bpe({}), normalizer, self.steps).compile()
        self.normalizer = tokenizer.normalizer
        self._pre_tokenizer = tokenizer.pre_tokenizer

    def __call__(self, text: str) -> list[str]:
        """The pieces that the model sees, spelled as the vocabulary is."""
        if self.normalizer is not None:
            text = self.normalizer.normalize_str(text)
        if self._pre_tokenizer is None:
            return [text] if text else []
        return [piece for piece, _ in self._pre_tokenizer.pre_tokenize_str(text)]


def _splits_words(steps: Steps, words: Mapping[str, int]) -> bool:
    split = PreTokenizer((), steps)
    return sum(count for word, count in words.items() if len(split(word)) > 1) > _MOST_SPLIT * sum(words.values())


def _branched(pattern: str, word: str) -> str:
    lead = _ANY_SIGN if _ANY_SIGN in pattern else " ?"
    return f"{lead}{word}|{pattern}"


def _widened_step(step: Step, word: str) -> Steps:
    """The steps that do the same, but try `word` before their own pattern. A step with no pattern stays as it is."""
    if isinstance(step, Split) and step.is_regex:
        return (replace(step, pattern=_branched(step.pattern, word)),)
    if isinstance(step, ByteLevel) and step.use_regex:
        # After a split, ByteLevel would put its blank before every piece.
        blank = (Metaspace(" ", split=False),) if step.add_prefix_space else ()
        return (*blank, Split(_branched(patterns.GPT2, word)), replace(step, add_prefix_space=False, use_regex=False))
    return (step,)


def widened_for_qwen(steps: Steps, words: Mapping[str, int]) -> Steps | None:
    """Qwen's pre-tokenizer with marks as a part of words, which llama.cpp has as `qwen35`. None for any other."""
    if as_patterns(steps).patterns not in (llama_cpp.QWEN2.splits, llama_cpp.QWEN35.splits):
        return None
    wider = (*map(Split, llama_cpp.QWEN35.splits), *as_patterns(steps).rest)
    with_marks = {word: count for word, count in words.items() if regex.search(r"\p{M}", word)}
    return wider if sum(with_marks.values()) > _MOST_SPLIT * sum(words.values()) else steps


def widened(steps: Steps, word: str, words: Mapping[str, int], name: str) -> Steps | None:
    """A pre-tokenizer that keeps matches of the pattern `word` whole, and splits all other text as before.

    Returns None if the pre-tokenizer, which is that of `name`, leaves the corpus's `words` whole as it is.
    """
    if not _splits_words(steps, words):
        return None
    new: Steps = ()
    for step in steps:
        new += _widened_step(step, word) if _splits_words((*new, step), words) else (step,)
        if _splits_words(new, words):
            raise InputError(
                f"{name} splits the corpus's words with a {step.type} step, which cannot be widened. "
                "Set `options.base_pattern: keep` to add tokens within the pieces that it makes."
            )
    return new
