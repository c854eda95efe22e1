"""The recipe of `prefix-table`."""

from typing import Annotated, Literal

from pydantic import Field, field_validator

from hubtok.recipe.schema import Card, Place, Recipe, Section, Text
from hubtok.tokenizer.prefixes import GPT2, MAX_ROWS


class PrefixOptions(Section):
    tokenizer: Place = GPT2
    """A Hub id, a folder, or tiktoken:NAME."""
    revision: Text = "main"
    """Of a Hub id."""
    vocab_size: Annotated[int, Field(ge=1, le=MAX_ROWS)] | None = None
    """Rows in the table, for a padded embedding. Default: the tokenizer's size."""


class PrefixCard(Card):
    @field_validator("example", "baselines", mode="before")
    @classmethod
    def _has_no_text(cls, _: object) -> None:
        raise ValueError("does not apply to prefix-table, which measures no text. Remove it.")


class PrefixRecipe(Recipe):
    kind: Literal["prefix-table"]
    options: PrefixOptions = PrefixOptions()
    card: PrefixCard = PrefixCard()

    @field_validator("dataset", "heldout", "clean", "checks", mode="before")
    @classmethod
    def _reads_no_text(cls, _: object) -> None:
        raise ValueError("does not apply to prefix-table, which reads only `options.tokenizer`. Remove it.")
