"""The three jobs that a recipe of `bpe` can come to. What it leaves unset is None here, so no stage asks for keys."""

from dataclasses import dataclass

from hubtok.kinds.subword.options import BpeOptions, SpecialTokens


@dataclass(frozen=True)
class SubwordJob:
    size: int | None  # `vocab_size`


@dataclass(frozen=True)
class New(SubwordJob):
    """Train a tokenizer from nothing, or wrap a pair table."""


@dataclass(frozen=True)
class Trim(SubwordJob):
    """Drop the tokens of a base that the corpus does not need."""

    only_used: bool  # else it keeps all that are in the corpus's scripts


@dataclass(frozen=True)
class Extension(SubwordJob):
    """Add tokens to a base."""

    new_tokens: int | None
    named: dict[str, bool]  # the tokens that the recipe lists, and whether each is special
    assigned: tuple[str, ...]  # those of them that take the places of reserved tokens
    pad: str | None
    widens: bool | None  # `base_pattern`
    like: str | None

    @property
    def learns(self) -> bool:
        """Whether it gains tokens from the corpus."""
        return bool(self.new_tokens or self.size)


def job_of(options: BpeOptions) -> New | Trim | Extension:
    given = options.model_fields_set
    size = options.vocab_size if "vocab_size" in given else None
    if not options.base:
        return New(size)
    if options.trim:
        return Trim(size, options.trim == "used")
    specials = options.special_tokens if "special_tokens" in given else SpecialTokens()
    named = dict.fromkeys(specials.tokens, True) | dict.fromkeys(options.add_tokens, False)
    widens = options.base_pattern == "widen" if "base_pattern" in given else None
    return Extension(size, options.new_tokens, named, tuple(specials.assigned), specials.pad, widens, options.like)
