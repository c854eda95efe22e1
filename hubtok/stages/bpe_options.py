"""The options of `bpe` and `marathi-bpe`, each checked by itself. A new tokenizer and an extension share them."""

from __future__ import annotations

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, ValidationInfo, field_validator, model_validator

from hubtok.engine import BYTE_VALUES
from hubtok.engine.patterns import BUILT_IN
from hubtok.errors import suggestion
from hubtok.recipe.schema import Place, Section, Text, Texts, one_or_more
from hubtok.tokenizer.runtimes import RuntimeName

MAX_VOCAB_SIZE = 1_000_000
_MOST_RESERVED = 10_000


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
    """How a word is split: by BPE's merges, into the fewest tokens, or into the likeliest."""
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
    def _default_size_in_range(self) -> BpeOptions:
        if not self.merges and self.vocab_size < BYTE_VALUES + len(self.special_tokens.tokens):
            raise ValueError("has more special tokens than the default vocab_size has room for. Set vocab_size.")
        return self

    @property
    def effective_span(self) -> str:
        """The span in force. A wrapped pair table has no pattern."""
        return "any" if self.merges else self.span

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


class MarathiOptions(BpeOptions):
    pattern: Annotated[Text, AfterValidator(_usable_pattern)] = "marathi"
    """unicode, marathi, or a regular expression as tokenizers reads it."""
