"""A recipe's chat template: read it, try it before any text is read, and refuse one that would spoil a model."""

import hashlib
import os

from jinja2 import TemplateSyntaxError

from hubtok.artifact.store import CHAT_TEMPLATE, Store
from hubtok.display import shortened
from hubtok.errors import InputError, listing
from hubtok.kinds.subword.options import BpeOptions
from hubtok.kinds.subword.recipe import BpeRecipe
from hubtok.records import Inputs
from hubtok.tokenizer.chat import ChatTrial, parse_template, written_roles
from hubtok.tokenizer.consumer import Consumer, Loaded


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


def _doubling(trial: ChatTrial, loaded: Loaded, options: BpeOptions) -> str | None:
    """How a rendered chat gets its bos or its eos twice once it is tokenized. None if it does not."""
    for role in ("bos", "eos"):
        token = loaded.description.roles.get(role)
        if trial.writes_twice(role):
            return f"writes {token} twice. Write it once."
        if trial.gets_twice(role) and not (options.base and options.add_bos is False):
            advice = f"Set `options.add_{role}: false`."
            if options.base and role == "eos":
                advice = "Take it out of the template."
            return f"writes {token}, and the tokenizer adds it too, so a tokenized chat has it twice. {advice}"
    return None


def _fault(template: str, loaded: Loaded, options: BpeOptions, known_markers: list[str]) -> str | None:
    """What is wrong with the template, and how to fix it. None if nothing is."""
    missing = [role for role in written_roles(template) if role not in loaded.description.roles]
    if missing:
        advice = "Take it out." if options.base else f"Name it in `options.special_tokens.{missing[0]}`."
        return f"writes `{missing[0]}_token`, and the tokenizer has none. {advice}"
    trial = ChatTrial(loaded)
    if trial.failure:
        return (
            f"fails on a short conversation: {shortened(trial.failure, 200)}\n"
            "It gets `messages`, each with a `role` and a `content`, and those of `bos_token`, `eos_token` and "
            "`pad_token` that the tokenizer has."
        )
    if trial.drops_questions:
        return "leaves out what the user says. Write each message's `content`."
    markers = [marker for marker in trial.split_markers if marker not in known_markers]
    if markers:
        advice = "To make each one token, list it in `options.special_tokens.extra`."
        if options.base:
            advice = f"Use the base's own special tokens: {listing(loaded.description.specials)}."
        return f"writes what looks like a special token, but is split up as text: {listing(markers)}. {advice}"
    return _doubling(trial, loaded, options)


def check_chat_template(template: str, options: BpeOptions, tokenizer: Store, consumer: Consumer) -> None:
    """Raise `InputError` unless the template suits `tokenizer`, which has the special tokens that the result will.

    A marker that a base's own template writes as text, as Llama 2's does [INST], is one that its model knows.
    """
    known_markers = ChatTrial(consumer.load(tokenizer)).split_markers if options.base else []
    loaded = consumer.load(tokenizer.edited({CHAT_TEMPLATE: template.encode()}))
    fault = _fault(template, loaded, options, known_markers)
    if fault:
        raise InputError(f"The chat template {options.chat_template} {fault}")
