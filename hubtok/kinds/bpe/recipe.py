"""The recipes of `bpe` and `marathi-bpe`."""

import re
import string
from collections.abc import Iterator
from typing import Annotated, ClassVar, Literal

from pydantic import AfterValidator, Field, ValidationInfo, field_validator, model_validator

from hubtok.engine import BYTE_VALUES
from hubtok.engine.patterns import BUILT_IN
from hubtok.errors import suggestion
from hubtok.kinds.bpe.layout import Layout, choose_layout, refusal
from hubtok.recipe.schema import Card, Clash, Format, Languages, Place, Recipe, Section, Text, Texts, one_or_more
from hubtok.runtimes.table import RuntimeName

MAX_VOCAB_SIZE = 1_000_000
_MOST_RESERVED = 10_000
# The options that shape a tokenizer which is trained from nothing. A base has settled all of these.
_SETTLED_BY_A_BASE = (
    "special_tokens",
    "pattern",
    "merges",
    "span",
    "segmentation",
    "prefix_space",
    "digits",
    "add_eos",
)


def _usable_pattern(pattern: str) -> str:
    """Accept a built-in pattern's name, or a regular expression that every version of tokenizers reads."""
    if pattern in BUILT_IN:
        return pattern
    if re.fullmatch(r"[\w-]+", pattern):
        raise ValueError(f"must name a pattern or be a regular expression. {suggestion(pattern.lower(), BUILT_IN)}")
    if re.search(r"(?<!\\)\(\?[a-z]*x[a-z-]*[:)]", pattern):
        raise ValueError(
            "uses verbose mode, which splits nothing in tokenizers 1.0. Write it on one line, without (?x)."
        )
    from tokenizers import Regex

    try:
        Regex(pattern)
    except Exception as error:  # tokenizers raises nothing narrower
        raise ValueError(f"is not a regular expression that tokenizers reads ({error}).") from None
    return pattern


def _survives(token: str) -> str:
    """Accept a special token that decodes as itself."""
    if len(token.encode()) == 1 or re.fullmatch(r"<0x..>", token):
        raise ValueError(f"cannot be {token!r}, which stands for a byte. Choose a name such as <|end|>.")
    if not token.isascii() and re.fullmatch("[!-~¡-¬®-Ń]+", token):
        raise ValueError(f"cannot be {token!r}: the byte-level decoder garbles it. Write it in ASCII.")
    return token


def _distinct(names: list[RuntimeName]) -> list[RuntimeName]:
    return list(dict.fromkeys(names))


Special = Annotated[Text, AfterValidator(_survives)]


class SpecialTokens(Section):
    eos: Special | None = None
    pad: Special | None = None
    bos: Special | None = None
    extra: Texts = Field(default=[])
    reserved: Annotated[int, Field(ge=0, le=_MOST_RESERVED)] = 0
    """So many spare special tokens, <|reserved_0|> and on, after `extra`."""

    @field_validator("extra")
    @classmethod
    def _each_survives(cls, tokens: list[str]) -> list[str]:
        return [_survives(token) for token in tokens]

    @property
    def roles(self) -> dict[str, str]:
        """The token of each role that has one."""
        roles = {"eos": self.eos, "pad": self.pad, "bos": self.bos}
        return {role: token for role, token in roles.items() if token}

    @property
    def spare(self) -> list[str]:
        """The tokens that `reserved` asks for."""
        return [f"<|reserved_{number}|>" for number in range(self.reserved)]

    @property
    def tokens(self) -> tuple[str, ...]:
        """Each token once, in the order of their ids. One token may have two roles."""
        return tuple(dict.fromkeys([*self.roles.values(), *self.extra, *self.spare]))


class BpeOptions(Section):
    special_tokens: SpecialTokens = SpecialTokens(eos="<|endoftext|>", pad="<|pad|>")
    """Replaces the default whole; {} for none."""
    vocab_size: int = 5000
    """Exactly len(tokenizer), special tokens included."""
    pattern: Annotated[Text, AfterValidator(_usable_pattern)] = "unicode"
    """unicode, marathi, or a regular expression as tokenizers reads it."""
    merges: Place | None = None
    """The path of a pair table to wrap as it is."""
    span: Literal["word", "phrase", "any"] = "word"
    """How far a token may reach."""
    segmentation: Literal["merges", "shortest", "unigram"] = "merges"
    """How a word is cut: by BPE's merges, into the fewest tokens, or into the likeliest."""
    prefix_space: bool = False
    """A word at the start of a text, a line or a bracket gets the tokens that it has after a space."""
    digits: Literal["single", "triple"] | None = None
    """The most digits that a token may hold. Default: as the pattern has it."""
    runtimes: Annotated[list[RuntimeName], one_or_more(RuntimeName), AfterValidator(_distinct)] = Field(default=[])
    """Where the ids must be the same as in Python. An unset pattern and segmentation are chosen to suit them."""
    add_bos: bool | None = None
    """The tokenizer puts its bos token before each text. Default: false, or as `base` does."""
    add_eos: bool = False
    """The tokenizer puts its eos token after each text."""
    chat_template: Place | None = None
    """The path of a Jinja file."""
    model_max_length: Annotated[int, Field(ge=1)] | None = None
    padding_side: Literal["left", "right"] | None = None
    base: Place | None = None
    """A pretrained BPE tokenizer to extend: a Hub id, ID@revision, or a folder."""
    new_tokens: Annotated[int, Field(ge=1, le=MAX_VOCAB_SIZE)] | None = None
    """How many tokens to add to `base`."""
    base_pattern: Literal["widen", "keep"] = "widen"
    """Whether the base's splitter may be changed to keep the words of the corpus's scripts whole."""

    @field_validator("vocab_size")
    @classmethod
    def _in_range(cls, size: int, info: ValidationInfo) -> int:
        specials = len(info.data.get("special_tokens", SpecialTokens()).tokens)
        least = BYTE_VALUES + specials
        if not least <= size <= MAX_VOCAB_SIZE:
            given = f"the {BYTE_VALUES} bytes"
            if specials:
                given += f" and {specials} special tokens"
            raise ValueError(f"must be from {least} ({given}) to {MAX_VOCAB_SIZE:,}, not {size}.")
        return size

    @field_validator("span")
    @classmethod
    def _fits_a_table(cls, span: str, info: ValidationInfo) -> str:
        if info.data.get("merges") and span != "any":
            raise ValueError("must be any with options.merges, which is wrapped as it is. Remove one of them.")
        return span

    @field_validator("segmentation")
    @classmethod
    def _fits_the_span(cls, segmentation: str, info: ValidationInfo) -> str:
        if segmentation != "merges" and (info.data.get("span") == "any" or info.data.get("merges")):
            raise ValueError(
                f"cannot be {segmentation} with `span: any` or options.merges. Use `span: phrase`, or `merges`."
            )
        return segmentation

    @model_validator(mode="after")
    def _default_size_in_range(self) -> "BpeOptions":
        if not self.merges and self.vocab_size < BYTE_VALUES + len(self.special_tokens.tokens):
            raise ValueError("has more special tokens than the default vocab_size has room for. Set vocab_size.")
        return self

    @property
    def effective_span(self) -> str:
        """The span in force. A wrapped pair table has no pattern."""
        return "any" if self.merges else self.span

    @property
    def layout(self) -> Layout:
        """How a tokenizer that has no base is trained and published."""
        return choose_layout(self)

    @property
    def least_vocab_size(self) -> int:
        """How many tokens are there before any is learned."""
        return BYTE_VALUES + len(self.layout.fixed_pieces) + len(self.special_tokens.tokens)

    @property
    def may_widen(self) -> bool:
        """Whether a base's splitter may be widened. llama.cpp would go on using the old one."""
        return self.base_pattern == "widen" and "llama.cpp" not in self.runtimes

    @property
    def tokens_before(self) -> list[str]:
        """The special tokens that the tokenizer puts before each text."""
        return [self.special_tokens.roles["bos"]] if self.add_bos else []

    @property
    def tokens_after(self) -> list[str]:
        """The special tokens that the tokenizer puts after each text."""
        return [self.special_tokens.roles["eos"]] if self.add_eos else []


class BpeRecipe(Recipe):
    plain_text: ClassVar[Format] = "documents"

    kind: Literal["bpe"]
    options: BpeOptions = BpeOptions()

    @classmethod
    def needs_dataset(cls, data: dict[str, object]) -> bool:
        """A wrapped pair table needs no text."""
        options = data.get("options")
        return not (isinstance(options, dict) and options.get("merges"))

    def clashes(self) -> Iterator[Clash]:
        yield from self._source_clashes()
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
        if not options.new_tokens and "vocab_size" not in options.model_fields_set:
            yield Clash(("options", "base"), "needs a size. Add a line such as `new_tokens: 8000`.")
        if "sentencepiece" in options.runtimes:
            yield Clash(
                ("options", "runtimes"),
                "has sentencepiece, which takes no tokenizer that extends options.base. Remove one of the two.",
            )
        if "base_pattern" in options.model_fields_set and options.base_pattern == "widen" and not options.may_widen:
            yield Clash(
                ("options", "base_pattern"),
                "cannot be widen with llama.cpp in options.runtimes, which would split as the base does. Use `keep`.",
            )

    def _clashes_with_no_base(self) -> Iterator[Clash]:
        options = self.options
        for key in sorted({"new_tokens", "base_pattern"} & options.model_fields_set):
            yield Clash(("options", key), "has no use without options.base. Name a base, or remove it.")
        for role, is_added in (("bos", options.add_bos), ("eos", options.add_eos)):
            if is_added and role not in options.special_tokens.roles:
                yield Clash(("options", f"add_{role}"), f"needs that token. Name it in options.special_tokens.{role}.")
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
                "added spaces in decoded text. Set that, or remove it.",
            )
        for token in self.options.special_tokens.tokens:
            if " " in token or token[-1] not in string.punctuation:
                yield Clash(
                    key,
                    f"cannot go with the special token {token!r}, since decoding could not tell which spaces were "
                    "added. Give it a name such as <|end|>, which holds no space and ends in ASCII punctuation.",
                )

    def _runtime_clashes(self) -> Iterator[Clash]:
        options = self.options
        message = refusal(options, self.clean.unicode)
        if message:
            yield Clash(("options", "runtimes"), message)
            return
        for token in set(options.special_tokens.tokens).intersection(options.layout.fixed_pieces):
            yield Clash(("options", "special_tokens"), f"cannot hold {token}, which sentencepiece needs. Rename it.")
        if options.layout.fixed_pieces and options.vocab_size < options.least_vocab_size:
            yield Clash(
                ("options", "vocab_size"),
                f"must be at least {options.least_vocab_size} with sentencepiece in options.runtimes, which needs "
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


class MarathiOptions(BpeOptions):
    pattern: Annotated[Text, AfterValidator(_usable_pattern)] = "marathi"
    """unicode, marathi, or a regular expression as tokenizers reads it."""


class MarathiCard(Card):
    language: Languages = Field(default=["mr"])


class MarathiRecipe(BpeRecipe):
    kind: Literal["marathi-bpe"]  # type: ignore[assignment]
    options: MarathiOptions = MarathiOptions()
    card: MarathiCard = MarathiCard()
