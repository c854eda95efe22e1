"""A recipe's chat template: read it, try it before any text is read, and refuse one that would spoil a model."""

import hashlib
from io import BytesIO, TextIOWrapper

from jinja2 import TemplateSyntaxError

from hubtok.artifact.store import CHAT_TEMPLATE, Store
from hubtok.errors import InputError, listing
from hubtok.kinds.subword.options import BpeOptions
from hubtok.kinds.subword.recipe import BpeRecipe
from hubtok.progress import announce_warning
from hubtok.records import Inputs
from hubtok.tokenizer.chat import ChatTrial, parse_template
from hubtok.tokenizer.consumer import Consumer

_ADVICE = {
    "no token": "Name it in `options.special_tokens.{}`.",
    "fails": "It gets `messages`, each with a `role` and a `content`, and those of `bos_token`, `eos_token` and "
    "`pad_token` that the tokenizer has.",
    "drops": "Write each message's `content`.",
    "markers": "To make each one token, list it in `options.special_tokens.extra`.",
    "written twice": "Write it once.",
    "added twice": "Set `options.add_{}: false`.",
}


def read_chat_template(recipe: BpeRecipe) -> str | None:
    """The text of `options.chat_template`, if the recipe has one. It is refused unless it parses."""
    path = recipe.options.chat_template
    if path is None:
        return None
    data = recipe.read_file(path, "the chat template", "options.chat_template")
    try:
        template = TextIOWrapper(BytesIO(data), "utf-8-sig").read()
        parse_template(template)
    except UnicodeError:
        raise InputError(f"Cannot read the chat template {path}. Save it as UTF-8.") from None
    except TemplateSyntaxError as error:
        raise InputError(f"{path}:{error.lineno}: the chat template is not valid Jinja: {error.message}") from None
    if not template.strip():
        raise InputError(f"The chat template {path} is empty. Write it, or remove `options.chat_template`.")
    return template


def template_inputs(chat_template: str | None) -> Inputs:
    return {} if chat_template is None else {"chat_template": hashlib.sha256(chat_template.encode()).hexdigest()}


def check_chat_template(template: str, options: BpeOptions, tokenizer: Store, consumer: Consumer) -> None:
    """Raise `InputError` unless the template suits `tokenizer`, which has the special tokens that the result will."""
    known = ChatTrial(consumer.load(tokenizer)).split_markers if options.base else []
    loaded = consumer.load(tokenizer.edited({CHAT_TEMPLATE: template.encode()}))
    for name, what, role in ChatTrial(loaded, known).faults():
        if name == "added twice" and options.base and options.add_bos is False:
            continue
        if name in ("tools", "prompt") or (name, role) == ("added twice", "bos"):  # as stock models have them
            announce_warning(f"The chat template {options.chat_template} {what}.")
            continue
        advice = _ADVICE[name].format(role)
        if options.base and name == "markers":
            advice = f"Use the base's own special tokens: {listing(loaded.description.specials)}."
        elif options.base and (name == "no token" or (name, role) == ("added twice", "eos")):
            advice = "Take it out of the template."
        raise InputError(f"The chat template {options.chat_template} {what}. {advice}")
