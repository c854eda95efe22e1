"""The steps of a tokenizer's normalizer, pre-tokenizer, post-processor and decoder, named as `tokenizers` names them.

Only the steps that hubtok looks into have a class. Any other is a `NamedStep`, and is written back as it was read.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import NamedTuple, Self

from hubtok.records import JsonObject

_SEQUENCE_KEYS = {
    "normalizer": "normalizers",
    "pre_tokenizer": "pretokenizers",
    "post_processor": "processors",
    "decoder": "decoders",
}


@dataclass(frozen=True)
class Component:
    """A step or a model. Its fields are its keys in tokenizer.json, and `settings` holds any others."""

    settings: JsonObject = field(default_factory=dict, kw_only=True, hash=False, repr=False)

    @property
    def type(self) -> str:
        return self.__class__.__name__

    @classmethod
    def from_json(cls, data: JsonObject) -> Self:
        """Read one from tokenizer.json. A key that an older file lacks has its default."""
        known = {one.name for one in fields(cls)}
        others = {key: value for key, value in data.items() if key not in known and key != "type"}
        return cls(**{key: value for key, value in data.items() if key in known}, settings=others)

    def to_json(self) -> JsonObject:
        own = {one.name: getattr(self, one.name) for one in fields(self) if one.name != "settings"}
        return {"type": self.type, **own, **self.settings}


class Step(Component):
    """One step of a normalizer, a pre-tokenizer, a post-processor or a decoder."""


Steps = tuple[Step, ...]


@dataclass(frozen=True)
class NamedStep(Step):
    """A step that is known only by its name and its settings, such as NFC or ByteFallback."""

    name: str

    @property
    def type(self) -> str:
        return self.name

    def to_json(self) -> JsonObject:
        return {"type": self.name, **self.settings}


STRIP_FIRST_SPACE = NamedStep("Strip", settings={"content": " ", "start": 1, "stop": 0})  # a decoder


@dataclass(frozen=True)
class _Matching(Step):
    """A step that acts on the matches of a regular expression, or of a plain string."""

    pattern: str
    is_regex: bool = field(default=True, kw_only=True)

    @classmethod
    def from_json(cls, data: JsonObject) -> Self:
        ((sort, pattern),) = data["pattern"].items()
        return super().from_json(data | {"pattern": pattern, "is_regex": sort == "Regex"})

    def to_json(self) -> JsonObject:
        data = super().to_json()
        data["pattern"] = {"Regex" if data.pop("is_regex") else "String": self.pattern}
        return data


@dataclass(frozen=True)
class Split(_Matching):
    """Splits text at a pattern. With `Isolated`, each match is a piece, and so is the text between two."""

    behavior: str = "Isolated"
    invert: bool = False


@dataclass(frozen=True)
class Replace(_Matching):
    content: str


@dataclass(frozen=True)
class ByteLevel(Step):
    """Spells each byte as one character. With `use_regex`, it first splits text by GPT-2's pattern."""

    add_prefix_space: bool = False
    trim_offsets: bool = False
    use_regex: bool = True


@dataclass(frozen=True)
class Digits(Step):
    """Splits numbers from other text, or each digit."""

    individual_digits: bool = False


@dataclass(frozen=True)
class Metaspace(Step):
    """Writes a mark for each space, as SentencePiece does."""

    replacement: str = "▁"
    prepend_scheme: str = "always"
    split: bool = True


class TemplatePiece(NamedTuple):
    """A special token in a template, or the first or the second text, which are called A and B."""

    kind: str  # SpecialToken or Sequence
    id: str
    type_id: int


@dataclass(frozen=True)
class TemplateProcessing(Step):
    """Adds special tokens to one text, and to a pair."""

    single: tuple[TemplatePiece, ...]
    pair: tuple[TemplatePiece, ...]
    special_tokens: JsonObject = field(hash=False)

    @classmethod
    def around(cls, before: Sequence[str], after: Sequence[str], ids: Mapping[str, int]) -> Self:
        """The template that puts these tokens round a text, and round each text of a pair."""

        def pieces(text: str, type_id: int) -> tuple[TemplatePiece, ...]:
            first, last = (
                [TemplatePiece("SpecialToken", token, type_id) for token in side] for side in (before, after)
            )
            return (*first, TemplatePiece("Sequence", text, type_id), *last)

        listed = {token: {"id": token, "ids": [ids[token]], "tokens": [token]} for token in sorted([*before, *after])}
        return cls(pieces("A", 0), pieces("A", 0) + pieces("B", 1), listed)

    @classmethod
    def from_json(cls, data: JsonObject) -> Self:
        def pieces(key: str) -> tuple[TemplatePiece, ...]:
            return tuple(TemplatePiece(kind, **piece) for item in data[key] for kind, piece in item.items())

        return super().from_json(data | {"single": pieces("single"), "pair": pieces("pair")})

    def to_json(self) -> JsonObject:
        def listed(pieces: Iterable[TemplatePiece]) -> list[JsonObject]:
            return [{kind: {"id": name, "type_id": type_id}} for kind, name, type_id in pieces]

        return super().to_json() | {"single": listed(self.single), "pair": listed(self.pair)}

    def added_ids(self) -> tuple[list[int], list[int]]:
        """The ids that a single text gets before its own, and after them."""
        before: list[int] = []
        after: list[int] = []
        side = before
        for piece in self.single:
            if piece.kind == "Sequence":
                side = after
            else:
                side += self.special_tokens[piece.id]["ids"]
        return before, after

    def with_one_start(self) -> Self:
        """The same template with nothing before the second text of a pair, as BERT has it."""
        start = next(number for number, piece in enumerate(self.single) if piece.kind == "Sequence")
        return replace(self, pair=self.single + self.pair[len(self.single) + start :])

    def without(self, token: str | None) -> Self:
        single, pair = (
            tuple(piece for piece in pieces if (piece.kind, piece.id) != ("SpecialToken", token))
            for pieces in (self.single, self.pair)
        )
        return replace(self, single=single, pair=pair)


def with_ids(step: Step, ids: Mapping[str, int]) -> Step:
    """A post-processor's step, with these ids for the tokens that it adds."""
    if isinstance(step, TemplateProcessing):
        listed = {
            name: one | {"ids": [ids[token] for token in one["tokens"]]} for name, one in step.special_tokens.items()
        }
        return replace(step, special_tokens=listed)
    named = {key: [value[0], ids[value[0]]] for key, value in step.settings.items() if key in ("cls", "sep")}
    return replace(step, settings=step.settings | named)


_CLASSES: dict[str, type[Step]] = {
    step.__name__: step for step in (Split, Replace, ByteLevel, Digits, Metaspace, TemplateProcessing)
}


def read_steps(part: JsonObject | None) -> Steps:
    if not part:
        return ()
    name = part["type"]
    if name == "Sequence":
        inner = (one for key in _SEQUENCE_KEYS.values() for one in part.get(key) or [])
        return tuple(step for one in inner for step in read_steps(one))
    if name in _CLASSES:
        return (_CLASSES[name].from_json(part),)
    return (NamedStep(name, settings={key: value for key, value in part.items() if key != "type"}),)


def write_steps(part: str, steps: Steps) -> JsonObject | None:
    """The steps as the part of a tokenizer.json that has this name, such as `normalizer`."""
    if len(steps) > 1:
        return {"type": "Sequence", _SEQUENCE_KEYS[part]: [step.to_json() for step in steps]}
    return steps[0].to_json() if steps else None
