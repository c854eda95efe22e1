"""The options of `bpe` and `marathi-bpe`, each checked by itself. A new tokenizer and an extension share them."""

from __future__ import annotations

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, ValidationInfo, field_validator, model_validator

from hubtok.engine import BYTE_VALUES, MAX_VOCAB_SIZE
from hubtok.engine.patterns import BUILT_IN
from hubtok.errors import suggestion
from hubtok.recipe.schema import Language, Place, Section, Text, Texts, one_or_more
from hubtok.tokenizer.llama_cpp import BLOOM, QWEN35, VIKING
from hubtok.tokenizer.runtimes import RuntimeName

_MOST_RESERVED = 10_000
_ROLES = ("eos", "pad", "bos", "cls", "sep", "mask", "unk")
_PATTERN_NAMES = (QWEN35.name, VIKING.name, *BUILT_IN, BLOOM.name)


def _usable_pattern(pattern: str) -> str:
    """Accept a built-in pattern's name, or a regular expression that every version of tokenizers reads."""
    if pattern in _PATTERN_NAMES:
        return pattern
    if re.fullmatch(r"[\w-]+", pattern):
        advice = suggestion(pattern.lower(), _PATTERN_NAMES)
        raise ValueError(f"must name a pattern or be a regular expression. {advice}")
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


def _distinct(names: list[RuntimeName]) -> list[RuntimeName]:
    return list(dict.fromkeys(names))


class SpecialTokens(Section):
    eos: Text | None = None
    pad: Text | None = None
    bos: Text | None = None
    cls: Text | None = None
    """With `sep`, texts and pairs are framed as BERT frames them."""
    sep: Text | None = None
    mask: Text | None = None
    unk: Text | None = None
    extra: Texts = Field(default=[])
    reserved: Annotated[int, Field(ge=0, le=_MOST_RESERVED)] = 0
    """So many spare special tokens, <|reserved_0|> and on, after `extra`."""
    assigned: Texts = Field(default=[])
    """Names for the first of the reserved tokens, or of those of `base`. No id moves."""

    @model_validator(mode="after")
    def _assigned_fit(self) -> SpecialTokens:
        if len({*self.named, *self.assigned}) < len({*self.named}) + len(self.assigned):
            raise ValueError("has a name in `assigned` that another token has too. Give each name once.")
        return self

    @property
    def roles(self) -> dict[str, str]:
        return {role: token for role in _ROLES if (token := getattr(self, role))}

    @property
    def named(self) -> list[str]:
        """The tokens that come before the reserved ones. A role may be given to an assigned token."""
        roles = [token for token in self.roles.values() if token not in self.assigned]
        return list(dict.fromkeys([*roles, *self.extra]))

    @property
    def trained_with(self) -> tuple[str, ...]:
        """The tokens as they are before any is assigned. Training goes by these, so that a new name moves no id."""
        return tuple(dict.fromkeys([*self.named, *(f"<|reserved_{number}|>" for number in range(self.reserved))]))

    @property
    def tokens(self) -> tuple[str, ...]:
        """Each token once, in the order of their ids. One token may have two roles."""
        spare = self.trained_with[len(self.named) + len(self.assigned) :]
        return tuple(dict.fromkeys([*self.named, *self.assigned, *spare]))


class BpeOptions(Section):
    special_tokens: SpecialTokens = SpecialTokens(eos="<|endoftext|>", pad="<|pad|>")
    """Replaces the default whole; {} for none."""
    add_tokens: Texts = Field(default=[])
    """Strings that are one token each and are not special, such as <think>."""
    vocab_size: int = 5000
    """Exactly len(tokenizer), special tokens included."""
    pattern: Annotated[Text, AfterValidator(_usable_pattern)] = QWEN35.name
    """qwen35, viking, unicode, marathi, poro-chat, or a regular expression. Unset, the corpus may choose viking."""
    merges: Place | None = None
    """The path of a pair table to wrap as it is."""
    span: Literal["word", "phrase", "any"] = "word"
    """How far a token may reach."""
    segmentation: Literal["merges", "shortest", "unigram"] = "merges"
    """How a word is split: by BPE's merges, into the fewest tokens, or into the likeliest."""
    prefix_space: bool = False
    """Put one space before each text, as SentencePiece does."""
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
    """A pretrained tokenizer to extend or trim: a Hub id, ID@revision, or a folder."""
    new_tokens: Annotated[int, Field(ge=1, le=MAX_VOCAB_SIZE)] | None = None
    """How many tokens to add to `base`."""
    trim: bool | Literal["used"] = False
    """Keep the tokens of `base` that are in the corpus's scripts, or with `used` only those that it uses."""
    like: Language | None = None
    """For a speech model that gains a language: the one whose row the new language's starts from."""
    base_pattern: Literal["widen", "keep"] = "widen"
    """Whether the base's splitter may be changed to keep the words of the corpus's scripts whole."""

    @field_validator("vocab_size")
    @classmethod
    def _in_range(cls, size: int, info: ValidationInfo) -> int:
        specials = len(info.data.get("special_tokens", SpecialTokens()).tokens) + len(
            set(info.data.get("add_tokens", ()))
        )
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
        if not self.merges and self.vocab_size < BYTE_VALUES + len(self.named_tokens):
            raise ValueError("has more special tokens than the default vocab_size has room for. Set vocab_size.")
        return self

    @property
    def named_tokens(self) -> tuple[str, ...]:
        """The tokens that the recipe names, in the order of their ids. They follow the learned ones."""
        return tuple(dict.fromkeys([*self.special_tokens.tokens, *self.add_tokens]))

    @property
    def unlearned_tokens(self) -> tuple[str, ...]:
        """The strings that are taken out of the training text."""
        return (*self.special_tokens.trained_with, *self.add_tokens)

    @property
    def is_for_an_encoder(self) -> bool:
        """Whether texts and pairs are framed as BERT frames them."""
        return bool(self.special_tokens.cls and self.special_tokens.sep)

    @property
    def spaced_mask(self) -> str | None:
        """The mask token, if it takes the space before it, as the token that it hides did. Most runtimes cannot."""
        return self.special_tokens.mask if set(self.runtimes) <= {"transformers.js"} else None

    @property
    def effective_span(self) -> str:
        """The span in force. A wrapped pair table has no pattern."""
        return "any" if self.merges else self.span

    @property
    def leaves_pattern_open(self) -> bool:
        """Whether the corpus chooses between qwen35 and viking, both of which have single digits."""
        is_default = "pattern" not in self.model_fields_set and self.pattern == QWEN35.name
        return is_default and self.effective_span == "word" and self.digits != "triple"

    @property
    def tokens_before(self) -> list[str]:
        role = "cls" if self.is_for_an_encoder else "bos" if self.add_bos else None
        return [self.special_tokens.roles[role]] if role else []

    @property
    def tokens_after(self) -> list[str]:
        role = "sep" if self.is_for_an_encoder else "eos" if self.add_eos else None
        return [self.special_tokens.roles[role]] if role else []


class MarathiOptions(BpeOptions):
    pattern: Annotated[Text, AfterValidator(_usable_pattern)] = "marathi"
    """qwen35, viking, unicode, marathi, poro-chat, or a regular expression."""
