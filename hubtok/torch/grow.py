"""Grow or trim a pretrained model to a tokenizer that was built on its own."""

import os
import warnings
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from hubtok.artifact.light import Files, open_files, read_json, read_manifest
from hubtok.errors import HubtokError, InputError
from hubtok.records import JsonObject
from hubtok.tokenizer.spec import GROWN, is_grown_to
from hubtok.torch.extension import RecordedBase, StoredExtension, read_extension, read_tokens
from hubtok.torch.rows import RowChange, count_rows

if TYPE_CHECKING:
    from transformers import PreTrainedModel

Model = TypeVar("Model", bound="PreTrainedModel")

_MOST_RENAMED = 0.1  # of the tokens


def grow_model(
    model: Model, repo_or_folder: str | os.PathLike[str], revision: str | None = None, language: str | None = None
) -> Model:
    """Give a model a row for each token that a tokenizer adds to its base. The rows of the old tokens do not change.

    In a language model's embeddings, output layer and biases, a new row is the mean of the rows of the base tokens
    that spell it. In a CTC head, it has the mean weight and the least bias. Call this before making the optimizer.
    Where special tokens move up, the ids in the model's configs move with them.

    The model's config records the growth, so a second call changes nothing, also on a saved and trained checkpoint.

    Args:
        model: The base's transformers model, which is changed in place.
        repo_or_folder: A tokenizer built with `options.base`: a folder, or a Hub id with an optional `@revision`.
            For a model that is grown already, it may be a checkpoint that the tokenizer was saved to.
        revision: A branch, a tag or a commit of a Hub id.
        language: Which vocabulary of a `per_language` tokenizer. By default, that of the model's loaded adapter.

    Returns:
        The same model.

    Raises:
        InputError: The tokenizer has no base, or the model is not that base's. The model is then unchanged.
        OutsideError: The Hub could not be read.

    Example:
        model = AutoModelForCausalLM.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
        grow_model(model, "me/smollm2-marathi")
    """
    return _adapt(model, repo_or_folder, revision, language, trims=False)


def trim_model(model: Model, repo_or_folder: str | os.PathLike[str], revision: str | None = None) -> Model:
    """Cut a model's embeddings, output layer and biases down to a trimmed tokenizer. The kept rows do not change.

    The ids in the model's configs are renumbered too. A second call changes nothing.

    Args:
        model: The base's transformers model, which is changed in place.
        repo_or_folder: A tokenizer built with `options.trim`: a folder, or a Hub id with an optional `@revision`.
        revision: A branch, a tag or a commit of a Hub id.

    Returns:
        The same model.

    Raises:
        InputError: The tokenizer is not trimmed, or the model is not its base's. The model is then unchanged.
        OutsideError: The Hub could not be read.
    """
    return _adapt(model, repo_or_folder, revision, None, trims=True)


def _adapt(
    model: Model, place: str | os.PathLike[str], revision: str | None, language: str | None, trims: bool
) -> Model:
    if not hasattr(model, "config") or not hasattr(model, "get_input_embeddings"):
        raise InputError(f"A {type(model).__name__} is not a transformers model. Pass what from_pretrained returns.")
    adapter = getattr(model, "target_lang", None)
    if language and adapter and language != adapter:
        raise InputError(f'The model has the adapter of {adapter}. Call model.load_adapter("{language}") first.')
    files = open_files(place, revision)
    if not read_manifest(files):
        _require_grown_to(model, files, language or adapter)
        return model
    extension = read_extension(files, language or adapter)
    if language and not extension.language:
        raise InputError(f"{extension.name} has one vocabulary for every language. Leave out `language`.")
    if trims != extension.is_trimmed and (extension.moves_ids or len(extension.new_ids) < extension.size):
        does, other = ("adds tokens to", "grow_model") if trims else ("drops tokens of", "trim_model")
        raise InputError(f"{extension.name} {does} its base. Call {other}.")
    plain: Any = getattr(model, "get_base_model", lambda: model)()  # inside PEFT's wrapper
    change = plan_change(plain, extension, partial(_own_tokens, plain, extension.language))
    if change.origins != list(range(change.rows)) or change.moves_ids:
        change.apply()
    vars(plain.config).update(change.record)
    return model


def plan_change(model: Any, extension: StoredExtension, own_tokens: Callable[[], dict[int, str]]) -> RowChange:
    """What gives the base's model a row for each of the tokenizer's ids. Rows of padding are filled first.

    `own_tokens` reads the tokenizer that is beside the model's weights.
    """
    rows = count_rows(model, extension)
    grown = getattr(model.config, f"{GROWN}_{extension.language}" if extension.language else GROWN, None)
    if grown and grown["size"] == extension.size <= rows and is_grown_to(grown, extension.tokens):
        kept = extension.size
    elif extension.moves_ids:
        kept = _kept_before_renumbering(own_tokens(), rows, grown, extension)
        return RowChange(model, extension, rows, kept, extension.base_ids, moves_ids=True)
    elif grown:
        kept = _kept_of_grown_model(rows, grown, extension)
    else:
        own = own_tokens()
        _require_same_ids(own, rows, extension)
        if extension.base:
            kept = _kept_of_base_model(rows, extension.base, extension)
        else:
            kept = _kept_of_unrecorded_base(rows, extension, is_checked=bool(own))
    new = extension.base_ids[kept:] or [[] for _ in range(kept, extension.size)]
    return RowChange(model, extension, rows, kept, [*range(kept), *new, *range(extension.size, rows)], moves_ids=False)


def _require_grown_to(model: "PreTrainedModel", files: Files, language: str | None) -> None:
    """Accept a tokenizer with no hubtok.json, as `save_pretrained` leaves it, if the model has all its rows already."""
    language = language or read_json(files, "tokenizer_config.json").get("target_lang")
    grown = getattr(model.config, f"{GROWN}_{language}", None) or getattr(model.config, GROWN, None)
    tokens = read_tokens(files, language)
    if not grown or not tokens:
        raise InputError(
            f"{files.name} has no hubtok.json: it was not built on a base, or is a copy that `save_pretrained` wrote. "
            "Name the folder or the repo that hubtok built with `options.base` set to the model."
        )
    if not is_grown_to(grown, tokens) or max(tokens) >= model.config.get_text_config().vocab_size:
        raise InputError(
            f"The model was grown to another tokenizer, of {grown['size']:,} tokens, than that of {files.name}. "
            "Name the folder or the repo that hubtok built."
        )


def _own_tokens(model: "PreTrainedModel", language: str | None) -> dict[int, str]:
    """The tokens of the tokenizer beside the model's weights. Empty if there is none, or it cannot be read."""
    if not model.name_or_path:
        return {}
    try:
        return read_tokens(open_files(model.name_or_path, getattr(model.config, "_commit_hash", None)), language)
    except HubtokError:
        return {}


def _require_same_ids(own_tokens: dict[int, str], rows: int, extension: StoredExtension) -> None:
    """Refuse a model whose own tokenizer has other ids. It may have other names for a few, such as reserved tokens."""
    ids = {token: number for number, token in extension.tokens.items()}
    first_new = extension.base.size if extension.base else rows
    shared = [number for number in own_tokens if number < min(rows, extension.size)]
    differing = [number for number in shared if own_tokens[number] != extension.tokens.get(number)]
    moved = [number for number in differing if own_tokens[number] in ids or number >= first_new]
    if moved or len(differing) > _MOST_RENAMED * len(shared):
        number = min(moved or differing)
        raise InputError(
            f"The model's own tokenizer has {own_tokens[number]!r} at id {number:,}, and {extension.name} has "
            f"{extension.tokens.get(number)!r}. Load the base's model, or build with this one as `options.base`."
        )


def _kept_before_renumbering(
    own: dict[int, str], rows: int, grown: JsonObject | None, extension: StoredExtension
) -> int:
    """How many rows are in use in the base's model. Any other model is refused, since it would get the wrong rows."""
    base = extension.base
    assert base
    if grown and own and not is_grown_to(grown, own):  # it was adapted since it was loaded
        own = {}
    differing = [old for old, new in extension.new_ids.items() if own and own.get(old) != extension.tokens[new]]
    fits = (
        grown["size"] == base.size if grown else rows == base.model_rows or (not base.model_rows and rows >= base.size)
    )
    if not fits or len(differing) > _MOST_RENAMED * extension.size:
        raise InputError(
            f"The model, with rows for {rows:,} tokens, is not that of {base.name}, from whose {base.size:,} tokens "
            f"{extension.name} was made. Load the base's model."
        )
    return min(rows, base.size)


def _kept_of_grown_model(rows: int, grown: JsonObject, extension: StoredExtension) -> int:
    """How many rows are in use in a model that was grown before, to this tokenizer or to one that it extends."""
    size: int = grown["size"]
    least = extension.base.size if extension.base else 0
    if not is_grown_to(grown, extension.tokens) or not least <= size <= rows:
        raise InputError(
            f"The model was grown to another tokenizer, of {size:,} tokens, whose ids are not those of "
            f"{extension.name}. Start from the base's model, or build with that tokenizer as `options.base`."
        )
    return size


def _kept_of_base_model(rows: int, base: RecordedBase, extension: StoredExtension) -> int:
    """How many rows are in use in the base's own model. Any others are padding."""
    if rows == base.model_rows:
        return min(rows, base.size)  # some models have no row for their tokenizer's last special tokens
    if base.model_rows is not None or rows < base.size:
        expected = base.model_rows or base.size
        raise InputError(
            f"The model has rows for {rows:,} tokens, but {extension.name} extends {base.name}, which has "
            f"{expected:,}. Load that model. One that has been resized already needs no growing."
        )
    if rows > base.size and rows >= extension.size:
        raise InputError(
            f"The model has rows for {rows:,} tokens, and those after the {base.size:,} of {base.name} may be trained. "
            "If they are padding, put the model's config.json beside the base, and build the tokenizer again."
        )
    return base.size


def _kept_of_unrecorded_base(rows: int, extension: StoredExtension, is_checked: bool) -> int:
    """How many rows are in use in a CTC model, when the base's size is not recorded: all of them."""
    if rows > extension.size:
        raise InputError(
            f"The model has rows for {rows:,} tokens, and {extension.name} has only {extension.size:,}. "
            "Load a model that was trained on its base."
        )
    if not is_checked:
        warnings.warn(
            f"The model has no tokenizer beside it, so it cannot be checked against {extension.name}. "
            f"Its {rows:,} rows are taken to be those of the first {rows:,} tokens.",
            stacklevel=5,
        )
    return rows
