"""How a new tokenizer splits and encodes: chosen so that the recipe's runtimes reproduce it with the fewest tokens."""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

from hubtok.engine import BYTE_VALUES, patterns
from hubtok.kinds.subword.options import BpeOptions
from hubtok.tokenizer import llama_cpp
from hubtok.tokenizer.runtimes import RUNTIMES, UNKNOWN_PIECE, ModelType, Obstacle, RuntimeName, Traits

# In SentencePiece's layout an ASCII character is not its byte's token, so these get pieces of their own.
_ASCII_PIECES = ("\t", "\n", "\r", *map(chr, range(0x20, 0x7F)))
# No learned piece holds these: the other ASCII characters, and the sign that SentencePiece decodes as a space.
_NOT_IN_PIECES = (*(char for char in map(chr, range(0x80)) if char not in _ASCII_PIECES), "▁", UNKNOWN_PIECE)
_LIKE_BLOOM = (llama_cpp.BLOOM.name, llama_cpp.VIKING.name)


class BpeLayout(NamedTuple):
    """How a tokenizer is trained and published. Each pattern splits text at both ends of its matches."""

    model: ModelType
    splits: tuple[str, ...]  # the patterns that the published tokenizer splits by, in turn
    word_splits: tuple[str, ...]  # those that split the words which training counts
    further_splits: tuple[str, ...]  # those that split the counted words or sentences again
    unlearned: tuple[str, ...] = ()  # strings that no token may hold
    segmentation: str = "merges"  # the value of `options.segmentation` that is in force

    @property
    def fixed_pieces(self) -> tuple[str, ...]:
        """The tokens that come between the bytes and the learned ones."""
        return (UNKNOWN_PIECE, *_ASCII_PIECES) if self.model is ModelType.SENTENCEPIECE else ()


def _word_splits(options: BpeOptions) -> tuple[str, ...]:
    if options.pattern == llama_cpp.QWEN35.name:  # which has single digits
        return (llama_cpp.DEEPSEEK_V3 if options.digits == "triple" else llama_cpp.QWEN35).splits
    if options.pattern in _LIKE_BLOOM:
        return llama_cpp.BLOOM.splits
    return (patterns.BUILT_IN.get(options.pattern, options.pattern),)


def _with_words(layout: BpeLayout, pre: tuple[str, ...]) -> BpeLayout:
    """The layout with one of llama.cpp's splitters. BLOOM's leaves the signs between two words in one piece."""
    further = (patterns.BLANK_BEFORE_TEXT,) if pre[0] == patterns.BLOOM else ()
    return layout._replace(splits=pre, word_splits=pre, further_splits=further)


def _plain_layout(options: BpeOptions, model: ModelType) -> BpeLayout:
    """The layout that the options describe, with no thought of any runtime."""
    words = _word_splits(options)
    if options.pattern == llama_cpp.VIKING.name:
        options = options.model_copy(update={"digits": "single"})
    digits = (patterns.DIGITS[options.digits],) if options.digits else ()
    layout = BpeLayout(model, (*words, *digits), words, digits)
    if options.effective_span == "any":
        return layout._replace(splits=())
    if options.effective_span == "phrase":
        return layout._replace(splits=(patterns.SENTENCE, *digits))
    if options.digits and options.pattern in patterns.BUILT_IN:
        return layout._replace(splits=(patterns.BUILT_IN_WITH_DIGITS[options.pattern, options.digits],))
    if options.pattern == llama_cpp.VIKING.name:
        return _with_words(layout, llama_cpp.VIKING.splits)
    if options.pattern == llama_cpp.QWEN35.name or (options.pattern == llama_cpp.BLOOM.name and not digits):
        return _with_words(layout, words)
    return layout


def _llama_cpp_layouts(options: BpeOptions, plain: BpeLayout) -> Iterator[BpeLayout]:
    """The layout that publishes one of llama.cpp's splitters, if the options leave room for one."""
    if options.effective_span == "phrase":  # no learned token crosses a sentence's end, so that split is not missed
        splits = llama_cpp.FOR_PHRASES.splits
        yield plain._replace(splits=splits, further_splits=(*splits, *plain.further_splits))
    elif options.effective_span == "word" and "pattern" not in options.model_fields_set:
        yield _with_words(plain, llama_cpp.FOR_WORDS[options.digits].splits)


def _layouts(options: BpeOptions) -> Iterator[BpeLayout]:
    """Every layout that does what the options say. Of two that a runtime can run, the first takes fewer tokens."""
    segmentations = [options.segmentation]
    if options.runtimes and "segmentation" not in options.model_fields_set and options.effective_span != "any":
        segmentations = ["shortest", "merges"]
    if segmentations[0] != "merges":
        plain = _plain_layout(options, ModelType.UNIGRAM)._replace(segmentation=segmentations[0])
        yield plain
        yield plain._replace(model=ModelType.SENTENCEPIECE, splits=(), unlearned=_NOT_IN_PIECES)
    if "merges" in segmentations:
        plain = _plain_layout(options, ModelType.MERGES)
        is_for_llama_cpp = "llama.cpp" in options.runtimes or options.pattern in _LIKE_BLOOM
        unlearned = llama_cpp.CONTROL_NAMES if is_for_llama_cpp else ()
        for layout in (plain, *_llama_cpp_layouts(options, plain)):
            yield layout._replace(unlearned=unlearned)


def _obstacles(options: BpeOptions, layout: BpeLayout, normal_form: str) -> list[tuple[RuntimeName, Obstacle]]:
    """What keeps each of the recipe's runtimes from reproducing a layout."""
    traits = Traits(layout.model, layout.splits, normal_form)
    return [(name, obstacle) for name in options.runtimes for obstacle in RUNTIMES[name].obstacles(traits)]


def choose_layout(options: BpeOptions) -> BpeLayout:
    """The first layout that all of `options.runtimes` reproduce. Failing that, the nearest to it."""

    def distance(layout: BpeLayout) -> tuple[int, int]:
        other_models = sum(RUNTIMES[name].model is not layout.model for name in options.runtimes)
        return other_models, len(_obstacles(options, layout, "none"))

    return min(_layouts(options), key=distance)


def least_vocab_size(options: BpeOptions) -> int:
    """How many tokens there are before any is learned."""
    return BYTE_VALUES + len(choose_layout(options).fixed_pieces) + len(options.named_tokens)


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


def runtimes_problem(options: BpeOptions, normal_form: str) -> str | None:
    """Why no layout suits all of `options.runtimes`, and what would. It follows that key's name. None if one does."""
    obstacles = _obstacles(options, choose_layout(options), normal_form)
    if not obstacles:
        return None
    runtime, obstacle = obstacles[0]
    advice = _advice(options, normal_form, runtime)
    return f"has {runtime}, which {obstacle.verb} give other ids for this recipe: {obstacle.reason}. {advice}"
