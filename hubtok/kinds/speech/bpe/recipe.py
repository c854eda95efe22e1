"""The recipe of `speech-bpe`."""

from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import Field, field_validator, model_validator

from hubtok.engine import MAX_VOCAB_SIZE
from hubtok.kinds.speech.recipe import SpeechOptions, SpeechRecipe
from hubtok.recipe.schema import Clash, Texts
from hubtok.tokenizer.runtimes import UNKNOWN_PIECE
from hubtok.tokenizer.toolkits import TOOLKITS, ToolkitName

WORD_START = "▁"


class SpeechBpeOptions(SpeechOptions):
    vocab_size: Annotated[int, Field(ge=3, le=MAX_VOCAB_SIZE)] | None = None
    """Exactly the number of pieces, the reserved ones included. Unset: 500, or more if the characters need it."""
    toolkit: ToolkitName = "icefall"
    """Sets `reserved`, and adds the files that this toolkit loads."""
    reserved: Texts = Field(default=list(TOOLKITS["icefall"].reserved))
    """The first ids, for a toolkit that is not listed. It must hold <unk>."""

    @model_validator(mode="before")
    @classmethod
    def _reserved_of_the_toolkit(cls, data: object) -> object:
        if isinstance(data, dict) and data.get("reserved") is None and str(data.get("toolkit")) in TOOLKITS:
            return data | {"reserved": list(TOOLKITS[data["toolkit"]].reserved)}
        return data

    @property
    def whole(self) -> tuple[str, ...]:
        return (*self.reserved, *self.tags)

    @field_validator("reserved")
    @classmethod
    def _usable(cls, reserved: list[str]) -> list[str]:
        if UNKNOWN_PIECE not in reserved:
            raise ValueError(f"must hold {UNKNOWN_PIECE}, which SentencePiece needs. Add it.")
        for piece in reserved:
            if reserved.count(piece) > 1:
                raise ValueError(f"has {piece} twice. Each id needs a name of its own.")
            if len(piece) < 2 or not piece.isprintable() or not {" ", WORD_START}.isdisjoint(piece):
                raise ValueError(f"cannot hold {piece!r}. Give a name with no space in it, such as <blk>.")
        return reserved


class SpeechBpeRecipe(SpeechRecipe):
    kind: Literal["speech-bpe"]
    options: SpeechBpeOptions = SpeechBpeOptions()

    def clashes(self) -> Iterator[Clash]:
        yield from super().clashes()
        options = self.options
        if "toolkit" in options.model_fields_set and tuple(options.reserved) != TOOLKITS[options.toolkit].reserved:
            yield Clash(("options", "reserved"), f"is set by `toolkit: {options.toolkit}`. Remove one of the two.")
        if options.toolkit == "espnet" and "<sos/eos>" in options.tags:
            yield Clash(("options", "tags"), "cannot hold <sos/eos>, which ends ESPnet's token list. Remove it.")
        for tag in options.tags:
            for piece in options.reserved:
                if piece in tag:
                    yield Clash(("options", "tags"), f"cannot hold {tag}, since {piece} is reserved. Remove it.")
        if any(char.isspace() or char in (WORD_START, "\0") for char in options.keep.replace(" ", "")):
            yield Clash(("options", "keep"), f"cannot hold white space, U+0000 or {WORD_START}. Take it out.")
        fixed = len(options.reserved) + len(options.tags) + len(WORD_START)
        if options.vocab_size and options.vocab_size <= fixed:
            yield Clash(
                ("options", "vocab_size"),
                f"must be over {fixed}, to leave room for characters after the reserved pieces, the tags and "
                f"{WORD_START}.",
            )
