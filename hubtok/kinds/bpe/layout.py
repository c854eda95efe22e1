"""Choose how a new tokenizer splits and encodes, so that the recipe's runtimes reproduce it with the fewest tokens."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations
from typing import TYPE_CHECKING, NamedTuple

from hubtok.engine import patterns
from hubtok.runtimes import llama_cpp
from hubtok.runtimes.table import RUNTIMES, Obstacle, RuntimeName
from hubtok.runtimes.traits import UNKNOWN_PIECE, Model, Traits

if TYPE_CHECKING:
    from hubtok.kinds.bpe.recipe import BpeOptions

# In SentencePiece's layout an ASCII character is not its byte's token, so these get pieces of their own.
_ASCII_PIECES = ("\t", "\n", "\r", *map(chr, range(0x20, 0x7F)))
# No learned piece holds these: the other ASCII characters, and the sign that SentencePiece decodes as a space.
_NOT_IN_PIECES = (*(char for char in map(chr, range(0x80)) if char not in _ASCII_PIECES), "▁", UNKNOWN_PIECE)


class Layout(NamedTuple):
    """How a tokenizer is trained and published. Each pattern cuts text at both ends of its matches."""

    model: Model
    splits: tuple[str, ...]  # the patterns that the published tokenizer cuts by, in turn
    word_splits: tuple[str, ...]  # those that cut the words which training counts
    further_splits: tuple[str, ...]  # those that cut the counted words or sentences again
    unlearned: tuple[str, ...] = ()  # strings that no token may hold
    segmentation: str = "merges"  # the value of `options.segmentation` that is in force
    openers: str = ""  # the characters after which a word gets a space; none without `options.prefix_space`

    @property
    def fixed_pieces(self) -> tuple[str, ...]:
        """The tokens that come between the bytes and the learned ones."""
        return (UNKNOWN_PIECE, *_ASCII_PIECES) if self.model is Model.SENTENCEPIECE else ()


def _plain_layout(options: BpeOptions, model: Model) -> Layout:
    """The layout that the options describe, with no thought of any runtime."""
    words = (patterns.BUILT_IN.get(options.pattern, options.pattern),)
    digits = (patterns.DIGITS[options.digits],) if options.digits else ()
    splits: tuple[str, ...]
    if options.effective_span == "any":
        splits = ()
    elif options.effective_span == "phrase":
        splits = (patterns.SENTENCE, *digits)
    elif options.digits and options.pattern in patterns.BUILT_IN:
        splits = (patterns.BUILT_IN_WITH_DIGITS[options.pattern, options.digits],)
    else:
        splits = (*words, *digits)
    openers = patterns.openers_for(options.special_tokens.tokens) if options.prefix_space else ""
    return Layout(model, splits, words, digits, openers=openers)


def _llama_cpp_layouts(options: BpeOptions, plain: Layout) -> Iterator[Layout]:
    """The layout that publishes one of llama.cpp's splitters, if the options leave room for one."""
    if options.effective_span == "phrase":  # no learned token crosses a sentence's end, so that split is not missed
        splits = llama_cpp.FOR_PHRASES.splits
        yield plain._replace(splits=splits, further_splits=(*splits, *plain.further_splits))
    elif options.effective_span == "word" and "pattern" not in options.model_fields_set:
        pre = llama_cpp.FOR_WORDS[options.digits]
        # BLOOM's splitter leaves the signs between two words in one piece, blanks and all.
        further = (patterns.BLANK_BEFORE_TEXT,) if pre is llama_cpp.BLOOM else ()
        yield plain._replace(splits=pre.splits, word_splits=pre.splits, further_splits=further)


def _layouts(options: BpeOptions) -> Iterator[Layout]:
    """Every layout that does what the options say. Of two that a runtime can run, the first takes fewer tokens."""
    segmentations = [options.segmentation]
    if options.runtimes and "segmentation" not in options.model_fields_set and options.effective_span != "any":
        segmentations = ["shortest", "merges"]
    if segmentations[0] != "merges":
        plain = _plain_layout(options, Model.UNIGRAM)._replace(segmentation=segmentations[0])
        yield plain
        yield plain._replace(model=Model.SENTENCEPIECE, splits=(), unlearned=_NOT_IN_PIECES)
    if "merges" in segmentations:
        plain = _plain_layout(options, Model.MERGES)
        unlearned = llama_cpp.CONTROL_NAMES if "llama.cpp" in options.runtimes else ()
        for layout in (plain, *_llama_cpp_layouts(options, plain)):
            yield layout._replace(unlearned=unlearned)


def _obstacles(options: BpeOptions, layout: Layout, normal_form: str) -> list[tuple[RuntimeName, Obstacle]]:
    """What keeps each of the recipe's runtimes from reproducing a layout."""
    traits = Traits(layout.model, layout.splits, normal_form)
    return [(name, obstacle) for name in options.runtimes for obstacle in RUNTIMES[name].obstacles(traits)]


def choose_layout(options: BpeOptions) -> Layout:
    """The first layout that all of `options.runtimes` reproduce. Failing that, the nearest to it."""

    def distance(layout: Layout) -> tuple[int, int]:
        other_models = sum(RUNTIMES[name].model is not layout.model for name in options.runtimes)
        return other_models, len(_obstacles(options, layout, "none"))

    return min(_layouts(options), key=distance)


class _Change(NamedTuple):
    """An edit of one key in a recipe."""

    advice: str
    key: str
    value: str | None = None  # None removes the key


def _changes(options: BpeOptions, normal_form: str) -> Iterator[_Change]:
    """The edits that may let a runtime reproduce the tokenizer."""
    if normal_form != "none":
        yield _Change("remove `clean.unicode`", "unicode")
    if options.span == "any" and not options.merges:
        yield _Change("use `span: phrase`", "span", "phrase")
    if "segmentation" in options.model_fields_set:
        other = "shortest" if options.segmentation == "merges" else "merges"
        if options.effective_span != "any" or other == "merges":
            yield _Change(f"use `segmentation: {other}`", "segmentation", other)
        else:
            yield _Change("remove `segmentation`", "segmentation")
    if "pattern" in options.model_fields_set:
        yield _Change("remove `pattern`", "pattern")
    if options.digits == "triple":
        yield _Change("use `digits: single`", "digits", "single")


def _works_after(options: BpeOptions, normal_form: str, changes: tuple[_Change, ...]) -> bool:
    given = {key: getattr(options, key) for key in options.model_fields_set}
    given |= {"unicode": normal_form} | {change.key: change.value for change in changes}
    normal_form = given.pop("unicode") or "none"
    changed = options.model_construct(**{key: value for key, value in given.items() if value is not None})
    return not _obstacles(changed, choose_layout(changed), normal_form)


def _advice(options: BpeOptions, normal_form: str, runtime: RuntimeName) -> str:
    """The fewest edits after which every runtime reproduces the tokenizer."""
    possible = list(_changes(options, normal_form))
    for count in range(1, len(possible) + 1):
        for changes in combinations(possible, count):
            if _works_after(options, normal_form, changes):
                return f"To keep it, {' and '.join(change.advice for change in changes)}."
    if options.merges:
        return f"A pair table is wrapped as it is, so take {runtime} out."
    others = [name for name in options.runtimes if RUNTIMES[name].model is not RUNTIMES[runtime].model]
    return f"No tokenizer suits both it and {' or '.join(others)}: take one out, and give it a recipe of its own."


def refusal(options: BpeOptions, normal_form: str) -> str | None:
    """Why no layout suits all of `options.runtimes`, and what would. It follows that key's name. None if one does."""
    obstacles = _obstacles(options, choose_layout(options), normal_form)
    if not obstacles:
        return None
    runtime, obstacle = obstacles[0]
    advice = _advice(options, normal_form, runtime)
    return f"has {runtime}, which {obstacle.verb} give other ids for this recipe: {obstacle.reason}. {advice}"
