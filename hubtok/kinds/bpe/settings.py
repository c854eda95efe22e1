"""The options that go into a tokenizer's config as they are, whether it is trained from nothing or extends a base."""

import hashlib
import os
from pathlib import Path

from jinja2 import Environment, TemplateSyntaxError, nodes
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser

from hubtok.artifact.consumer import Loaded
from hubtok.artifact.store import TOKENIZER_CONFIG, Store
from hubtok.errors import InputError
from hubtok.kinds.bpe.recipe import BpeOptions, BpeRecipe
from hubtok.records import Inputs, JsonObject
from hubtok.stages.verification import VerificationError


class _GenerationTag(Extension):
    """Parses `{% generation %}`, which transformers adds to Jinja to mark the assistant's words."""

    tags = {"generation"}  # noqa: RUF012  # Jinja declares it as an instance's attribute

    def parse(self, parser: Parser) -> list[nodes.Node]:
        next(parser.stream)
        return parser.parse_statements(("name:endgeneration",), drop_needle=True)


def parse_template(template: str) -> nodes.Template:
    """A chat template's syntax tree."""
    return Environment(extensions=[loopcontrols, _GenerationTag]).parse(template)


def _check_syntax(template: str, path: str) -> None:
    if not template.strip():
        raise InputError(f"The chat template {path} is empty. Write it, or remove `options.chat_template`.")
    try:
        parse_template(template)
    except TemplateSyntaxError as error:
        raise InputError(f"{path}:{error.lineno}: the chat template is not valid Jinja: {error.message}") from None


def read_chat_template(recipe: BpeRecipe) -> str | None:
    """The text of `options.chat_template`, if the recipe has one. It is refused unless it parses."""
    path = recipe.options.chat_template
    if path is None:
        return None
    try:
        template = (recipe.folder / os.path.expanduser(path)).read_text("utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise InputError(
            f"Cannot read the chat template {path}: {error}. `options.chat_template` is a UTF-8 file beside the recipe."
        ) from None
    _check_syntax(template, path)
    return template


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


def check_settings(options: BpeOptions, chat_template: str | None, folder: Path, loaded: Loaded) -> None:
    """Check that `loaded`, the tokenizer in `folder`, has the recipe's settings."""
    wanted = config_settings(options, chat_template)
    once_loaded = loaded.attributes(list(wanted))
    config = Store.of_folder(loaded.name, folder).json(TOKENIZER_CONFIG)
    for key, value in wanted.items():
        if once_loaded.get(key) != value:
            raise VerificationError(f"{key} is not the recipe's once loaded")
        if config.get(key) != value:
            raise VerificationError(f"{key} is not the recipe's in {TOKENIZER_CONFIG}, where transformers 4 reads it")
