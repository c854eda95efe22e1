"""The options that go into a tokenizer's config as they are, whether it is trained from nothing or extends a base."""

import hashlib
import os

from hubtok.errors import InputError
from hubtok.kinds.bpe.recipe import BpeOptions, BpeRecipe
from hubtok.records import Inputs, JsonObject

CHAT_TEMPLATE = "chat_template.jinja"


def read_chat_template(recipe: BpeRecipe) -> str | None:
    """The text of `options.chat_template`, if the recipe has one."""
    path = recipe.options.chat_template
    if path is None:
        return None
    try:
        return (recipe.folder / os.path.expanduser(path)).read_text("utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise InputError(
            f"Cannot read the chat template {path}: {error}. `options.chat_template` is a UTF-8 file beside the recipe."
        ) from None


def template_inputs(chat_template: str | None) -> Inputs:
    """The template's hash, for the fingerprint."""
    return {} if chat_template is None else {"chat_template": hashlib.sha256(chat_template.encode()).hexdigest()}


def config_settings(options: BpeOptions, chat_template: str | None) -> JsonObject:
    """The keys for tokenizer_config.json. transformers 4.40 reads a chat template only from there."""
    settings = {
        "model_max_length": options.model_max_length,
        "padding_side": options.padding_side,
        "chat_template": chat_template,
    }
    return {key: value for key, value in settings.items() if value is not None}
