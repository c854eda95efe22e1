"""Open the pretrained tokenizer that a recipe extends or trims, and refuse one that cannot be adapted."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from tokenizers import Tokenizer

from hubtok.artifact.store import CHAT_TEMPLATE, MODEL_CONFIG, TOKENIZER_CONFIG, TOKENIZER_JSON, Store
from hubtok.errors import InputError, UnreadableError, plural
from hubtok.families import family_of
from hubtok.families.family import Family
from hubtok.hub.snapshot import Snapshot
from hubtok.kinds.subword.recipe import BpeRecipe
from hubtok.kinds.subword.reserved import RESERVED, with_names
from hubtok.records import JsonObject
from hubtok.tokenizer.consumer import Consumer, Loaded
from hubtok.tokenizer.files import read_spec
from hubtok.tokenizer.model_config import GENERATION_CONFIG, text_config
from hubtok.tokenizer.sentencepiece_model import model_file
from hubtok.tokenizer.spec import Bpe, TokenizerSpec, WordLevel
from hubtok.tokenizer.steps import TemplateProcessing

DEFAULT_TEMPLATE = "default"
_MORE_TEMPLATES = "additional_chat_templates"
_ADVICE = "Name another tokenizer in `options.base`, or train a new one without it."


class PinnedBase(NamedTuple):
    """The base's files, fixed to one commit or content."""

    name: str  # as the card gives it
    store: Store
    templates: dict[str, str]  # the chat templates that lie in files of their own, by name

    @property
    def public_snapshot(self) -> Snapshot | None:
        """The repo and the commit that were read, if anyone can find them on the Hub."""
        return self.store.snapshot if self.store.public_name else None

    def hash(self) -> str:
        """A hash of all that the build takes from the base."""
        carried = (name for family in Family.__subclasses__() for name in family.processor_files)
        model_config = self.store.subset([MODEL_CONFIG, GENERATION_CONFIG, *carried])
        return hashlib.sha256(repr((self.store.tokenizer_hash(), model_config, self.templates)).encode()).hexdigest()


@dataclass(frozen=True)
class Base:
    """A tokenizer that can be extended or trimmed."""

    pinned: PinnedBase
    store: Store  # its files, with the names that the recipe gives to reserved tokens
    loaded: Loaded  # as AutoTokenizer gives it, beside its own config.json
    spec: TokenizerSpec  # its tokenizer.json, with every added token; transformers may split otherwise than this

    @property
    def model(self) -> Bpe:
        assert isinstance(self.spec.model, Bpe)
        return self.spec.model

    @cached_property
    def tokens(self) -> list[str]:
        """By id, as the file spells them."""
        return [self.spec.tokens[number] for number in range(len(self.spec.tokens))]

    @cached_property
    def ids(self) -> dict[str, int]:
        return {token: number for number, token in enumerate(self.tokens)}

    @cached_property
    def compiled(self) -> Tokenizer:
        return self.spec.compile()

    @cached_property
    def family(self) -> Family:
        return family_of(self.pinned.store.json(MODEL_CONFIG), self.ids)

    @property
    def model_file(self) -> str | None:
        return None if self.spec.is_byte_level else model_file(self.store)

    @property
    def config(self) -> JsonObject:
        return self.store.json(TOKENIZER_CONFIG)

    @cached_property
    def model_rows(self) -> int | None:
        """How many rows its model's embeddings have, if a config.json or its class's default says so."""
        config = text_config(self.store)
        rows = config.get("vocab_size") or (self.loaded.model_config() if config else {}).get("vocab_size")
        return rows if isinstance(rows, int) else None


def _fault(spec: TokenizerSpec) -> str | None:
    """Why a tokenizer cannot be adapted. None if it can."""
    model = spec.model
    if len(set(spec.tokens.values())) < len(spec.tokens):
        return "one of its tokens has two ids"
    if isinstance(model, WordLevel):
        return "it has whole words only"
    if not isinstance(model, Bpe):
        return "its pieces are bytes, not characters" if spec.is_byte_level else None
    if any(spec.word_marks):
        return "its merges carry marks for a token's place in a word"
    if not (spec.is_byte_level or model.byte_fallback):
        return "it is neither byte-level nor falls back on bytes, so it loses the characters that it does not know"
    if model.dropout:
        return "it leaves out merges at random (`dropout`), so a text has no fixed ids"
    return None


def _refusal(name: str, fault: str) -> InputError:
    return InputError(f"{name} cannot be extended or trimmed, since {fault}. {_ADVICE}")


def _require_extensible(name: str, spec: TokenizerSpec) -> None:
    if fault := _fault(spec):
        raise _refusal(name, fault)


def _template_files(store: Store, recipe: BpeRecipe) -> dict[str, bytes]:
    files = {DEFAULT_TEMPLATE: store.read(CHAT_TEMPLATE)} if CHAT_TEMPLATE in store.names else {}
    if store.snapshot:
        paths = [path for path in sorted(store.names) if path.startswith(f"{_MORE_TEMPLATES}/")]
        more = {path.partition("/")[2]: store.read(path) for path in paths}
    else:
        folder = recipe.folder / os.path.expanduser(store.name) / _MORE_TEMPLATES
        more = {path.name: path.read_bytes() for path in sorted(folder.glob("*.jinja"))}
    return files | {name.removesuffix(".jinja"): data for name, data in more.items() if name.endswith(".jinja")}


def pin_base(recipe: BpeRecipe) -> PinnedBase:
    """Open `options.base`, and refuse it now if its tokenizer.json shows that it cannot be extended."""
    place = recipe.options.base
    assert place
    store = Store.open(place, recipe.folder)
    if store.snapshot and place.lower() == recipe.repo.lower():
        raise InputError(
            f"`options.base` is the repo that this recipe publishes to, so each run would extend the last one's "
            f"result. Pin it, as in `base: {place}@{store.snapshot.commit}`, or change `repo`."
        )
    if not store.has_tokenizer:
        raise InputError(f"{store.name} holds no tokenizer. Correct `options.base`.")
    if TOKENIZER_JSON in store.names:
        _require_extensible(store.name, read_spec(store))
    try:
        templates = {name: data.decode() for name, data in _template_files(store, recipe).items()}
    except (OSError, UnicodeError) as error:
        raise UnreadableError(f"Cannot read a chat template of {store.name}: {error}. Get it again.") from None
    return PinnedBase(store.public_name or "the base", store, templates)


def _with_assigned(store: Store, assigned: Sequence[str], consumer: Consumer) -> Store:
    """The base's files with these names for its first reserved tokens that no template or config names."""
    loaded = consumer.load(store)
    vocab, template = loaded.description.vocab, loaded.chat_template() or ""
    configs = [store.json(name) for name in (MODEL_CONFIG, GENERATION_CONFIG)]
    used = {number for config in configs for _, number in family_of({}).named_ids(config)}
    used |= {vocab[token] for token in loaded.description.roles.values()}
    spare = [token for token in filter(RESERVED.fullmatch, vocab) if vocab[token] not in used and token not in template]
    names = [name for name in assigned if name not in vocab]
    if len(names) > len(spare):
        raise InputError(
            f"{store.name} has only {plural(len(spare), 'reserved token')} for the {len(names)} names in "
            "`options.special_tokens.assigned`. List the others in `extra`."
        )
    return with_names(store, dict(zip(sorted(spare, key=vocab.__getitem__), names, strict=False)))


def load_base(pinned: PinnedBase, consumer: Consumer, assigned: Sequence[str] = ()) -> Base:
    """Read the base. Its tokenizer.json is taken as the truth, but tokens that other files add are its tokens too."""
    name = pinned.store.name
    store = _with_assigned(pinned.store, assigned, consumer) if assigned else pinned.store
    loaded = consumer.load(store)
    spec = loaded.backend_in_file or loaded.backend
    if spec is None:
        raise _refusal(name, f"transformers runs it in Python, as a {loaded.description.class_name}")
    _require_extensible(name, spec)

    added = (loaded.backend or spec).added | spec.added
    base = Base(pinned, store, loaded, replace(spec, added_tokens=tuple(added[number] for number in sorted(added))))
    ids = base.spec.tokens.keys()
    if max(ids) >= len(ids):
        missing = min(set(range(len(ids))) - ids)
        raise InputError(
            f"{name} cannot be extended, since no token has the id {missing:,}, and libraries then disagree on the ids "
            "after it. Give each unused id a token in a copy of its tokenizer.json, and name that in `options.base`."
        )
    spare_rows = range(len(ids), base.model_rows or 0)
    if fault := base.family.why_not_adapted(loaded.description.class_name, loaded.own_methods(), spare_rows):
        raise _refusal(name, fault)
    return base


def without_bos(base: Base) -> Base:
    """The base with a post-processor that adds no bos, for `add_bos: false`."""
    bos = base.loaded.description.roles.get("bos")
    steps = base.spec.post_processor
    for step in steps:
        if "cls" in step.settings:
            raise InputError(
                f"{base.pinned.store.name} puts {step.settings['cls'][0]} before every text, and its model needs that. "
                "Remove `options.add_bos`, and write no bos in a chat template."
            )
    steps = tuple(step.without(bos) if isinstance(step, TemplateProcessing) else step for step in steps)
    return replace(base, spec=replace(base.spec, post_processor=steps))
