"""A tokenizer that is made from a base, by adding tokens or by dropping them, and where each of its ids comes from."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, NotRequired, TypedDict

from hubtok.errors import InputError
from hubtok.kinds.subword.adapt.base import Base, PinnedBase
from hubtok.kinds.subword.adapt.plan import BaseCounts, ExtensionPlan
from hubtok.kinds.subword.jobs import Extension
from hubtok.kinds.subword.recipe import BpeRecipe
from hubtok.languages import language_of
from hubtok.stages.kind import Trained
from hubtok.stages.measure import SubwordMeasurements
from hubtok.stages.text import TextPinned
from hubtok.tokenizer.spec import AddedToken, TokenizerSpec, WordPiece, from_byte_level, is_garbled, respelling
from hubtok.tokenizer.steps import read_steps

_LANGUAGE = re.compile(r"<\|[a-z]{2,3}\|>")


class Learned(NamedTuple):
    """The tokens that a corpus adds to a base, spelled as its vocabulary is."""

    tokens: list[str]
    merges: Sequence[tuple[str, str]] = ()
    scores: Mapping[str, float] = {}
    longest_word: int | None = None  # in characters, if a WordPiece base's limit is raised


@dataclass(frozen=True)
class Adapted:
    """The result, and what it was made from."""

    base: Base
    spec: TokenizerSpec
    roles: dict[str, str]
    plan: ExtensionPlan
    learned: Learned = field(default_factory=lambda: Learned([]))
    named: tuple[str, ...] = ()  # the tokens that the recipe lists
    is_trimmed: bool = False
    languages: Mapping[str, list[int]] = field(default_factory=dict)  # new tokens, with the ids that they start from
    kept_for_use: Mapping[int, int] = field(default_factory=dict)  # the uses of each id that only its use keeps

    @cached_property
    def ids(self) -> dict[str, int]:
        return {token: number for number, token in self.spec.tokens.items()}

    @property
    def moves_ids(self) -> bool:
        """Whether a token of the base is gone, or has another id."""
        return any(self.ids.get(token) != number for number, token in enumerate(self.base.tokens))

    def base_ids(self) -> list[int | list[int]]:
        """For each id, that token's id in the base. For a new token, the base's ids for its text; none if special."""
        old = self.base.ids
        tokens = (self.spec.tokens[number] for number in range(len(self.ids)))
        return [old[token] if token in old else self._in_base_tokens(token) for token in tokens]

    def _in_base_tokens(self, token: str) -> list[int]:
        base = self.base
        if token in self.languages:
            return self.languages[token]
        if token in self.named:
            is_special = self.spec.added[self.ids[token]].special
            return [] if is_special else list(base.compiled.encode(token, add_special_tokens=False).ids)
        if isinstance(base.spec.model, WordPiece):
            return _longest_first(token, base.spec.model)
        return [part.id for part in base.compiled.model.tokenize(token)]

    @cached_property
    def shared_ranges(self) -> list[range]:
        """The code points outside the plan's scripts whose ids can change all the same."""
        scripts = self.plan.scripts
        if scripts is None:
            return []
        if self.base.spec.is_byte_level:
            return scripts.shared_ranges(map(from_byte_level, self.learned.tokens))
        texts = (token.removeprefix(self.spec.word_marks[0]) for token in self.learned.tokens)
        signs = sorted({ord(text) for text in texts if len(text) == 1 and not scripts.is_in(text)})
        return [range(point, point + 1) for point in signs]


def _longest_first(token: str, model: WordPiece) -> list[int]:
    """A WordPiece token in the model's own tokens. Each character that it lacks is the unknown token."""
    mark = model.continuing_subword_prefix
    prefix = mark if token.startswith(mark) else ""
    text = token.removeprefix(prefix)
    ids = []
    while text:
        size = next((size for size in range(len(text), 0, -1) if prefix + text[:size] in model.vocab), 0)
        ids.append(model.vocab[prefix + text[:size] if size else str(model.unk_token)])
        text, prefix = text[size or 1 :], mark
    return ids


def check_named(base: Base, job: Extension) -> None:
    """Refuse special tokens that the base's model could not use."""
    roles = base.loaded.description.roles
    if any(job.named.values()) and base.family.first_special:
        family = type(base.family).__name__
        raise InputError(f"{family} reads its special tokens by their places. Remove `options.special_tokens`.")
    if job.pad and roles.get("pad", job.pad) not in (job.pad, roles.get("eos")):
        raise InputError(
            f"{base.pinned.store.name} pads with {roles['pad']}, and its model relies on that. "
            "Remove `options.special_tokens.pad`."
        )


def _is_there(base: Base, token: str) -> bool:
    """Whether the base has a text as one token. If it were added, it would be cut out of every word that holds it."""
    ids = base.compiled.encode(token, add_special_tokens=False).ids
    ids = [base.ids[token]] if token.isalnum() and token in base.ids and len(ids) > 1 else ids
    return len(ids) == 1 and base.spec.bytes_of(ids[0]).strip() == token.encode()


def language_token(base: Base, code: str) -> str:
    language = language_of(code)
    return base.family.language_token([language.base, *language.codes], base.ids)


def new_languages(base: Base, job: Extension, codes: Iterable[str]) -> dict[str, list[int]]:
    """The tokens that the base lacks for these languages, and for any in `add_tokens`, with the ids to start from."""
    own = base.family.languages(base.ids)
    tokens = [*(language_token(base, code) for code in codes), *filter(_LANGUAGE.fullmatch, job.named)] if own else []
    new = [token for token in tokens if token not in base.ids]
    like = [base.ids.get(language_token(base, job.like), -1)] if job.like else list(own or ())
    if job.like and not new:
        raise InputError(
            f"`options.like` has no use, since {base.store.name} gains no token for a language. Give a source the "
            "`language` that the model lacks, or remove the option."
        )
    if own and like[0] not in own:
        raise InputError(f"{base.store.name} does not have the language {job.like}. Correct `options.like`.")
    return dict.fromkeys(new, like)


def to_be_added(base: Base, job: Extension) -> dict[str, bool]:
    """The recipe's named tokens, less the ordinary ones that the base has."""
    named = {token: is_special for token, is_special in job.named.items() if is_special or not _is_there(base, token)}
    for token in named.keys() & base.ids.keys():
        if base.spec.bytes_of(base.ids[token]) != token.encode():
            raise InputError(f"In {base.store.name}, {token!r} is the name of a token for other text. Do not add it.")
    return named


def extended(base: Base, plan: ExtensionPlan, learned: Learned, job: Extension, codes: Iterable[str] = ()) -> Adapted:
    """The base with the learned tokens, and then the named ones. They follow its last id, if its family allows.

    `codes` are those of the sources' languages.
    """
    languages = new_languages(base, job, codes)
    named = to_be_added(base, job) | dict.fromkeys(languages, True)
    taken = {*base.tokens, *learned.tokens, *languages}
    new = [*learned.tokens, *(token for token in named if token not in taken)]
    at = base.ids[base.family.first_special] if base.family.first_special else len(base.tokens)
    later = (base.family.languages(base.ids) or range(at)).stop
    tokens = [*base.tokens[:at], *new, *base.tokens[at:later], *languages, *base.tokens[later:]]
    own = {token.content for token in base.spec.added_tokens}
    added = [AddedToken(0, token, special=is_special) for token, is_special in named.items() if token not in own]
    spec = base.spec.with_tokens(tokens, learned.merges, learned.scores, added)
    respelled = respelling(one.content for one in added if spec.is_byte_level and is_garbled(one.content))
    decoder = (*(step for one in respelled for step in read_steps(one)), *spec.decoder)
    spec = replace(spec, pre_tokenizer=plan.pre_tokenizer, decoder=decoder)
    if learned.longest_word and isinstance(spec.model, WordPiece):
        spec = replace(spec, model=replace(spec.model, max_input_chars_per_word=learned.longest_word))
    roles = base.loaded.description.roles | ({"pad": job.pad} if job.pad else {})
    return Adapted(base, spec, roles, plan, learned, tuple(named), languages=languages)


@dataclass(frozen=True)
class ExtensionPinned(TextPinned):
    base: PinnedBase
    chat_template: str | None  # the recipe's own, which replaces the base's


TrainedExtension = Trained[BpeRecipe, ExtensionPinned, BaseCounts, Adapted]


class BaseRecord(TypedDict):
    """The base, and what the result may change. `hubtok.torch` reads the first three."""

    name: str
    size: int
    model_rows: int | None  # as its config.json gives them
    commit: str | None  # if it is public
    scripts: list[str]  # every new token holds one of these; empty if a new token may be any text
    widened: bool
    shared_ranges: list[str]  # of other characters whose ids can change
    other_text_changed_percent: float  # of the base's tokens on a sample of other text
    auto_tokenizer_differs: bool  # it gives the base other ids than its tokenizer.json, which the result follows
    kept_tokens_per_word: NotRequired[float]  # with `base_pattern: keep`, if widening is what keeps it from Ollama
    changed_rows_percent: NotRequired[float]  # if it is trimmed: of rows that the build has not seen


class ExtensionMeasurements(SubwordMeasurements, total=False):
    """`baselines` has the base's figures first."""

    base: BaseRecord
