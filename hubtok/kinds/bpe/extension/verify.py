"""Prove that an extended tokenizer keeps what its base had, also beside the base's config.json."""

import json
from pathlib import Path
from typing import NamedTuple

from tokenizers import Tokenizer

from hubtok.artifact.consumer import Loaded
from hubtok.artifact.probes import PROBES
from hubtok.artifact.store import TOKENIZER_JSON, Store
from hubtok.display import excerpt
from hubtok.errors import RefusedError
from hubtok.kinds.bpe.extension.base import MODEL_CONFIG
from hubtok.kinds.bpe.extension.files import CLASS_SETTINGS
from hubtok.kinds.bpe.extension.learn import Extension
from hubtok.kinds.bpe.extension.other_text import OTHER_TEXT
from hubtok.kinds.bpe.extension.results import TrainedExtension
from hubtok.kinds.bpe.settings import check_settings, config_settings
from hubtok.records import JsonObject
from hubtok.stages.kind import Context
from hubtok.stages.verification import VerificationError

_SPLITTER = ("normalizer", "pre_tokenizer")
_CONVERSATION = [{"role": "user", "content": "What day is it?"}]


class Checked(NamedTuple):
    """The tokenizers that verification has loaded, for measuring."""

    loaded: Loaded  # the written files, beside the base's config.json
    base: Tokenizer  # the two tokenizer.json files, as `tokenizers` alone runs them
    result: Tokenizer


def _plain_tokenizer(file: JsonObject) -> Tokenizer:
    """A tokenizer.json as `tokenizers` alone runs it, with no truncation or padding."""
    return Tokenizer.from_str(json.dumps(file | {"truncation": None, "padding": None}))


def _ids(tokenizer: Tokenizer, texts: list[str]) -> list[list[int]]:
    return [encoding.ids for encoding in tokenizer.encode_batch_fast(texts, add_special_tokens=False)]


def _splits_alike(one: JsonObject, other: JsonObject) -> bool:
    return all(one.get(key) == other.get(key) for key in _SPLITTER)


def _beside_model_config(trained: TrainedExtension, folder: Path, context: Context) -> Loaded:
    """The written files as they load in the model's folder, whose config.json can choose the tokenizer's class."""
    base = trained.model.base
    files = {path.name: path.read_bytes() for path in folder.iterdir()} | base.pinned.store.subset([MODEL_CONFIG])
    loaded = context.consumer.load(Store.of(trained.recipe.name, files))
    if _splits_alike(loaded.backend, loaded.backend_in_file):
        return loaded
    if trained.model.plan.is_widened:
        raise RefusedError(
            f"Beside the {MODEL_CONFIG} of {base.pinned.store.name}, transformers loads any tokenizer as a "
            f"{loaded.description.class_name}, which throws the widened pre-tokenizer away. "
            "Set `options.base_pattern: keep` to add tokens within the pieces that the base's pre-tokenizer makes."
        )
    if not _splits_alike(loaded.backend, base.loaded.backend):
        raise VerificationError(f"beside the base's {MODEL_CONFIG}, transformers splits text in another way")
    return loaded


def _check_kept(trained: TrainedExtension, loaded: Loaded) -> None:
    """Check the ids, the special tokens and the settings against the base's."""
    base = trained.model.base.loaded
    old = base.description
    new = loaded.description
    if new.vocab != {token: number for number, token in enumerate(trained.model.tokens)}:
        raise VerificationError("the tokens have other ids once loaded")
    if not old.vocab.items() <= new.vocab.items():
        raise VerificationError("a token of the base has another id")
    if new.roles != old.roles or not set(old.specials) <= set(new.specials):
        raise VerificationError("the special tokens differ from the base's")
    (framing,) = base.encode([""], framed=True).ids
    if trained.recipe.options.add_bos is False:
        framing = [number for number in framing if number != old.vocab.get(old.roles.get("bos", ""))]
    if loaded.encode([""], framed=True).ids != [framing]:
        raise VerificationError("it puts other special tokens round a text than the base does")

    replaced = config_settings(trained.recipe.options, trained.pinned.chat_template)
    names = [name for name in [*CLASS_SETTINGS, "model_max_length"] if name not in replaced]
    found = loaded.attributes(names)
    for name, value in base.attributes(names).items():
        if found.get(name) != value:
            raise VerificationError(f"its {name} is {found.get(name)!r}, and the base's is {value!r}")
    if "chat_template" not in replaced and loaded.chat(_CONVERSATION).text != base.chat(_CONVERSATION).text:
        raise VerificationError("its chat template writes a conversation otherwise than the base's does")


def _is_other_text(text: str, extension: Extension, base: Tokenizer) -> bool:
    """Whether the extension promises that this text keeps its ids."""
    scripts = extension.plan.scripts
    if base.normalizer is not None:
        text = base.normalizer.normalize_str(text)
    is_shared = any(ord(char) in points for points in extension.shared_ranges for char in text)
    return scripts is not None and not scripts.is_in(text) and not is_shared


def _check_texts(extension: Extension, base: Tokenizer, result: Tokenizer, texts: list[str]) -> None:
    """Check that every text decodes as it did, and that text in other scripts keeps its ids."""
    old = _ids(base, texts)
    new = _ids(result, texts)
    decoded = zip(base.decode_batch(old, False), result.decode_batch(new, False), strict=True)
    for text, old_ids, new_ids, (before, after) in zip(texts, old, new, decoded, strict=True):
        if before != after:
            raise VerificationError(f"{excerpt(text)!r} decodes as {excerpt(after)!r}, unlike with the base")
        if old_ids != new_ids and _is_other_text(text, extension, base):
            raise VerificationError(f"{excerpt(text)!r} gets other ids than the base gave it")


def _check_reachable(extension: Extension, result: Tokenizer) -> None:
    for token in extension.new_tokens:
        if len(result.model.tokenize(token)) != 1:
            raise VerificationError(f"no text makes the new token {token!r}")


def check(trained: TrainedExtension, folder: Path, context: Context) -> Checked:
    """Check the written files against the base."""
    extension = trained.model
    alone = Loaded(context.consumer, trained.recipe.name, folder)
    beside = _beside_model_config(trained, folder, context)
    _check_kept(trained, beside)
    _check_kept(trained, alone)
    check_settings(trained.recipe.options, trained.pinned.chat_template, folder, alone)

    base = _plain_tokenizer(extension.base.file)
    result = _plain_tokenizer(json.loads((folder / TOKENIZER_JSON).read_bytes()))
    probes = [*PROBES, *OTHER_TEXT, " a ".join(token["content"] for token in extension.base.file["added_tokens"])]
    if alone.encode(probes).ids != _ids(result, probes):
        raise VerificationError(f"AutoTokenizer gives other ids than its {TOKENIZER_JSON} does")
    _check_reachable(extension, result)
    _check_texts(extension, base, result, probes + trained.counts.survey.sample.rows)
    return Checked(beside, base, result)
