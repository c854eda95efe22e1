"""The traits of a tokenizer that decide whether another runtime gives the same ids."""

from enum import Enum, auto
from typing import NamedTuple

from hubtok.artifact.tokenizer_json import TokenizerJson, byte_level, steps
from hubtok.engine import BYTE_VALUES, patterns
from hubtok.errors import listing
from hubtok.records import JsonObject

UNKNOWN_PIECE = "<unk>"  # SentencePiece must have one, though byte fallback never gives it
BYTE_PIECES = tuple(f"<0x{byte:02X}>" for byte in range(BYTE_VALUES))

_MATCHING_FLAGS = ("lstrip", "rstrip", "single_word")
_BPE_EXTRAS = ("dropout", "continuing_subword_prefix", "end_of_word_suffix")


class Model(Enum):
    """How a tokenizer turns a piece of text into tokens."""

    MERGES = auto()  # byte-level BPE
    UNIGRAM = auto()  # with byte fallback, in which an ASCII character is its own byte's token
    SENTENCEPIECE = auto()  # Unigram with byte fallback, which has all of `BYTE_PIECES` and `UNKNOWN_PIECE`
    OTHER = auto()


class Traits(NamedTuple):
    """What a tokenizer asks of a runtime. The defaults are those of a tokenizer that hubtok trains."""

    model: Model
    splits: tuple[str, ...] | None  # patterns that cut text in turn, each `Isolated`; None if its steps are not that
    normal_form: str = "none"  # or NFC and the like; "other" for any other normalizer
    has_shorthand_steps: bool = False  # its file spells a split otherwise than as an `Isolated` pattern
    ignores_merges: bool = False  # a piece that is a token is taken whole
    has_plain_added_tokens: bool = True  # they match as they are written, and take no space with them
    tokens: frozenset[str] | None = None  # the ordinary ones, as the file spells them; None before training
    unreachable_tokens: int = 0  # those that the model does not choose even for their own text

    @property
    def caveats(self) -> tuple[str, ...]:
        """A warning if a byte-level vocabulary lacks bytes that text can hold, as SmolLM2's does."""
        if self.tokens is None or self.model is not Model.MERGES:
            return ()
        possible = [byte for byte in range(0xF5) if byte not in (0xC0, 0xC1)]
        missing = [f"0x{byte:02X}" for byte in possible if byte_level(bytes([byte])) not in self.tokens]
        if not missing:
            return ()
        return (
            f"The vocabulary has no token for the bytes {listing(missing)}, which transformers drops. On text that "
            "holds one, other runtimes may give other ids, and tiktoken fails.",
        )


def _step_patterns(step: JsonObject) -> list[str] | None:
    """The patterns that cut as a step of a pre-tokenizer does. None if there are none."""
    if step["type"] == "ByteLevel" and not step["add_prefix_space"]:
        return [patterns.GPT2] if step["use_regex"] else []
    if step["type"] == "Digits":
        return [r"\p{N}" if step["individual_digits"] else r"\p{N}+"]
    if step["type"] != "Split" or step["invert"] or "Regex" not in step["pattern"]:
        return None
    pattern = step["pattern"]["Regex"]
    if step["behavior"] == "MergedWithPrevious":
        return [patterns.SENTENCE if pattern == patterns.SENTENCE_END else rf"[\s\S]*?(?:{pattern})|[\s\S]+"]
    return [pattern] if step["behavior"] == "Isolated" else None


def splits_of(pre_tokenizer: JsonObject | None) -> tuple[str, ...] | None:
    """The patterns that cut text as a pre-tokenizer does. None if it does more than cut, or cuts in another way."""
    found: list[str] = []
    is_in_bytes = False
    for step in steps(pre_tokenizer):
        own = _step_patterns(step)
        if own is None or is_in_bytes:  # a pattern after ByteLevel sees that step's alphabet, not the text
            return None
        found += own
        is_in_bytes = step["type"] == "ByteLevel"
    return tuple(found)


def _is_shorthand(step: JsonObject) -> bool:
    if step["type"] == "ByteLevel":
        return bool(step["use_regex"])
    return step.get("behavior") != "Isolated"


def _model(tokenizer: TokenizerJson) -> Model:
    model = tokenizer.model
    if tokenizer.type == "BPE" and tokenizer.byte_level and not any(map(model.get, _BPE_EXTRAS)):
        return Model.MERGES
    if tokenizer.type != "Unigram" or not model.get("byte_fallback"):
        return Model.OTHER
    has_all_bytes = set(BYTE_PIECES) <= set(tokenizer.tokens.values())
    is_unknown_named = tokenizer.tokens.get(model["unk_id"]) == UNKNOWN_PIECE
    return Model.SENTENCEPIECE if has_all_bytes and is_unknown_named else Model.UNIGRAM


def _normal_form(normalizer: JsonObject | None) -> str:
    types = [step["type"] for step in steps(normalizer)]
    if not types:
        return "none"
    return str(types[0]) if types in (["NFC"], ["NFKC"]) else "other"


def traits_of(backend: JsonObject, unreachable_tokens: int = 0) -> Traits:
    """The traits of a tokenizer.json, as `tokenizers` serialises it. It is empty for a tokenizer that has none."""
    if not backend:
        return Traits(Model.OTHER, None)
    tokenizer = TokenizerJson(backend)
    return Traits(
        model=_model(tokenizer),
        splits=splits_of(backend["pre_tokenizer"]),
        normal_form=_normal_form(backend["normalizer"]),
        has_shorthand_steps=any(map(_is_shorthand, steps(backend["pre_tokenizer"]))),
        ignores_merges=bool(tokenizer.model.get("ignore_merges")),
        has_plain_added_tokens=not any(token[flag] for token in tokenizer.added.values() for flag in _MATCHING_FLAGS),
        tokens=frozenset(token for number, token in tokenizer.tokens.items() if number not in tokenizer.added),
        unreachable_tokens=unreachable_tokens,
    )
