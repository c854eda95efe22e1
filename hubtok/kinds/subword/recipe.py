"""The recipes of `bpe` and `marathi-bpe`: which options go together, and the layout that they come to.

A layout is how a new tokenizer splits and encodes, chosen so that the recipe's runtimes reproduce it with the
fewest tokens.
"""

from collections.abc import Iterator
from itertools import combinations
from typing import ClassVar, Literal, NamedTuple

from pydantic import Field

from hubtok.engine import BYTE_VALUES, patterns
from hubtok.kinds.subword.options import BpeOptions, MarathiOptions
from hubtok.recipe.schema import Card, Clash, Format, Languages, Recipe
from hubtok.tokenizer import llama_cpp
from hubtok.tokenizer.runtimes import RUNTIMES, UNKNOWN_PIECE, ModelType, Obstacle, RuntimeName, Traits

# In SentencePiece's layout an ASCII character is not its byte's token, so these get pieces of their own.
_ASCII_PIECES = ("\t", "\n", "\r", *map(chr, range(0x20, 0x7F)))
# No learned piece holds these: the other ASCII characters, and the sign that SentencePiece decodes as a space.
_NOT_IN_PIECES = (*(char for char in map(chr, range(0x80)) if char not in _ASCII_PIECES), "▁", UNKNOWN_PIECE)

# The options that shape a tokenizer which is trained from nothing. A base has settled all of these.
_SETTLED_BY_A_BASE = (
    "pattern",
    "merges",
    "span",
    "segmentation",
    "prefix_space",
    "digits",
    "add_eos",
)
_NEEDING_TEXT = {"new_tokens", "vocab_size", "trim"}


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
    if options.pattern == llama_cpp.BLOOM.name:
        return llama_cpp.BLOOM.splits
    return (patterns.BUILT_IN.get(options.pattern, options.pattern),)


def _with_words(layout: BpeLayout, pre: tuple[str, ...]) -> BpeLayout:
    """The layout with one of llama.cpp's splitters. BLOOM's leaves the signs between two words in one piece."""
    further = (patterns.BLANK_BEFORE_TEXT,) if pre == llama_cpp.BLOOM.splits else ()
    return layout._replace(splits=pre, word_splits=pre, further_splits=further)


def _plain_layout(options: BpeOptions, model: ModelType) -> BpeLayout:
    """The layout that the options describe, with no thought of any runtime."""
    words = _word_splits(options)
    digits = (patterns.DIGITS[options.digits],) if options.digits else ()
    layout = BpeLayout(model, (*words, *digits), words, digits)
    if options.effective_span == "any":
        return layout._replace(splits=())
    if options.effective_span == "phrase":
        return layout._replace(splits=(patterns.SENTENCE, *digits))
    if options.digits and options.pattern in patterns.BUILT_IN:
        return layout._replace(splits=(patterns.BUILT_IN_WITH_DIGITS[options.pattern, options.digits],))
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
        is_for_llama_cpp = "llama.cpp" in options.runtimes or options.pattern == llama_cpp.BLOOM.name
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


class BpeRecipe(Recipe):
    plain_text: ClassVar[Format] = "documents"

    kind: Literal["bpe"]
    options: BpeOptions = BpeOptions()

    @classmethod
    def needs_dataset(cls, data: dict[str, object]) -> bool:
        """A wrapped pair table needs no text, nor does a base that gains only named tokens."""
        options = data.get("options")
        given = {key for key, value in options.items() if value} if isinstance(options, dict) else set()
        only_names = "base" in given and given & {"add_tokens", "special_tokens"} and not given & _NEEDING_TEXT
        return not ("merges" in given or only_names)

    @property
    def skips_secrets(self) -> bool:
        """`span: any` learns from the stream as it is, and its tokens are checked instead."""
        options = self.options
        return options.learns_tokens if options.base else options.effective_span != "any" and not options.merges

    def clashes(self) -> Iterator[Clash]:
        yield from self._source_clashes()
        for token in set(self.options.add_tokens).intersection(self.options.special_tokens.tokens):
            if "special_tokens" in self.options.model_fields_set or not self.options.base:
                yield Clash(("options", "add_tokens"), f"has {token}, which is a special token. List it in one place.")
        yield from self._base_clashes() if self.options.base else self._clashes_with_no_base()

    def _base_clashes(self) -> Iterator[Clash]:
        options = self.options
        for key in _SETTLED_BY_A_BASE:
            given = getattr(options, key)
            if key in options.model_fields_set and (key == "pattern" or given != BpeOptions.model_fields[key].default):
                yield Clash(("options", key), "cannot go with options.base, whose own is kept. Remove it.")
        if options.add_bos:
            yield Clash(("options", "add_bos"), "cannot go with options.base, unless it is false. Remove it.")
        if self.clean.unicode != "none":
            yield Clash(
                ("clean", "unicode"), "cannot go with options.base, whose own normalisation is kept. Remove it."
            )
        if options.new_tokens and "vocab_size" in options.model_fields_set:
            yield Clash(("options", "vocab_size"), "cannot go with options.new_tokens. Give one of the two.")
        if not (options.learns_tokens or options.trim or options.names_tokens):
            yield Clash(("options", "base"), "needs a size. Add a line such as `new_tokens: 8000`, or `trim: true`.")
        if "special_tokens" in options.model_fields_set:
            for key in sorted(options.special_tokens.model_fields_set - {"pad", "extra"}):
                message = "cannot go with options.base, which gains only a `pad` and `extra` tokens. Remove it."
                yield Clash(("options", "special_tokens", key), message)
        if options.trim:
            for key in sorted({"new_tokens", "add_tokens", "special_tokens"} & options.model_fields_set):
                yield Clash(
                    ("options", key), "cannot go with options.trim. Use two recipes, the first as the second's base."
                )
            for number in (number for number, source in enumerate(self.dataset or []) if source.weight):
                yield Clash(("dataset", number, "weight"), "has no use with options.trim, which counts all text alike.")
        if "base_pattern" in options.model_fields_set and not options.learns_tokens:
            yield Clash(("options", "base_pattern"), "has no use unless tokens are learned. Remove it.")
        if "sentencepiece" in options.runtimes:
            yield Clash(
                ("options", "runtimes"),
                "has sentencepiece, which takes no tokenizer that extends options.base. Remove one of the two.",
            )

    def _clashes_with_no_base(self) -> Iterator[Clash]:
        options = self.options
        for key in sorted({"new_tokens", "base_pattern", "trim"} & options.model_fields_set):
            yield Clash(("options", key), "has no use without options.base. Name a base, or remove it.")
        for role, is_added in (("bos", options.add_bos), ("eos", options.add_eos)):
            if is_added and role not in options.special_tokens.roles:
                yield Clash(("options", f"add_{role}"), f"needs that token. Name it in options.special_tokens.{role}.")
            elif is_added and options.is_for_an_encoder:
                yield Clash(
                    ("options", f"add_{role}"), "cannot go with `cls` and `sep`, which frame a text. Remove it."
                )
        if options.digits == "triple" and "pattern" in options.model_fields_set and options.pattern == "qwen35":
            yield Clash(
                ("options", "digits"), "cannot be triple with qwen35, which splits each digit. Remove `pattern`."
            )
        if options.padding_side and "pad" not in options.special_tokens.roles:
            yield Clash(("options", "padding_side"), "needs a pad token. Name it in options.special_tokens.pad.")
        if options.digits and options.merges:
            yield Clash(("options", "digits"), "cannot go with options.merges, which is wrapped as it is. Remove it.")
        elif options.digits and options.span == "any":
            yield Clash(("options", "digits"), "cannot go with `span: any`, which splits nothing. Use `span: phrase`.")
        if options.prefix_space:
            yield from self._prefix_space_clashes()
        yield from self._runtime_clashes()

    def _prefix_space_clashes(self) -> Iterator[Clash]:
        key = ("options", "prefix_space")
        if self.options.runtimes:
            yield Clash(key, "cannot go with options.runtimes, none of which reproduces it. Remove one of the two.")
        elif self.options.segmentation == "merges":
            yield Clash(
                key,
                "needs `segmentation: unigram` or `shortest`: under byte-level BPE, tokenizers 1.0 would leave the "
                "added space in decoded text. Set that, or remove it.",
            )

    def _runtime_clashes(self) -> Iterator[Clash]:
        options = self.options
        message = runtimes_problem(options, self.clean.unicode)
        if message:
            yield Clash(("options", "runtimes"), message)
            return
        for token in set(options.named_tokens).intersection(choose_layout(options).fixed_pieces):
            yield Clash(("options", "special_tokens"), f"cannot hold {token}, which sentencepiece needs. Rename it.")
        if choose_layout(options).fixed_pieces and options.vocab_size < least_vocab_size(options):
            yield Clash(
                ("options", "vocab_size"),
                f"must be at least {least_vocab_size(options)} with sentencepiece in options.runtimes, which needs "
                "pieces for the ASCII characters besides their bytes.",
            )

    def _source_clashes(self) -> Iterator[Clash]:
        """Weights need counts to weigh, and the tokenizer applies one normal form to all text."""
        for number, source in enumerate(self.dataset or []):
            if source.weight and self.options.effective_span == "any":
                cause = (
                    "options.merges, which is not trained"
                    if self.options.merges
                    else "`span: any`, which has no counts"
                )
                advice = "Remove it." if self.options.merges else "Use `span: phrase`, or remove the weights."
                yield Clash(("dataset", number, "weight"), f"cannot go with {cause}. {advice}")
        for key, sources in (("dataset", self.dataset), ("heldout", self.heldout)):
            for number, given in enumerate(sources if isinstance(sources, list) else []):
                if given.clean and given.clean.unicode not in (None, self.clean.unicode):
                    yield Clash(
                        (key, number, "clean", "unicode"),
                        "cannot differ by source, since the tokenizer applies it to all text. Set `clean.unicode`.",
                    )


class MarathiCard(Card):
    language: Languages = Field(default=["mr"])


class MarathiRecipe(BpeRecipe):
    kind: Literal["marathi-bpe"]  # type: ignore[assignment]
    options: MarathiOptions = MarathiOptions()
    card: MarathiCard = MarathiCard()
