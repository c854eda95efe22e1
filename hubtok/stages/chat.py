"""A recipe's chat template: read it, try it before any text is read, and refuse one that would spoil a model."""

import hashlib
import os
import re

from jinja2 import Environment, TemplateSyntaxError, nodes
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser

from hubtok.artifact.store import CHAT_TEMPLATE, Store
from hubtok.display import shortened
from hubtok.errors import InputError, listing
from hubtok.records import Inputs
from hubtok.stages.bpe_options import BpeOptions
from hubtok.stages.bpe_recipe import BpeRecipe
from hubtok.stages.words import special_pattern
from hubtok.tokenizer.consumer import Consumer, Loaded

_QUESTION = "And the day after?"
_TURNS = [
    {"role": "user", "content": "What day is it?"},
    {"role": "assistant", "content": "It is Monday."},
    {"role": "user", "content": _QUESTION},
]
_ANSWERED = [*_TURNS, {"role": "assistant", "content": "Tuesday."}]
# Some templates refuse a system message, and some need one.
_SYSTEM = {"role": "system", "content": "Answer briefly."}
_CONVERSATIONS = [_TURNS, _ANSWERED, [_SYSTEM, *_TURNS], [_SYSTEM, *_ANSWERED]]
# As in <|im_start|>, </s>, <start_of_turn>, <turn|> and [INST].
_MARKER = re.compile(r"<[^\s<>]+>|\[/?[A-Z][A-Za-z_\d]*[A-Z\d]\]")
_ROLE_VARIABLE = re.compile("(bos|eos|pad|unk|sep|cls|mask)_token")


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


def _rendered_chats(loaded: Loaded) -> list[str]:
    """The trial conversations that the template accepts, as it writes them."""
    return [chat.text for chat in map(loaded.chat, _CONVERSATIONS) if chat.failure is None]


def _text_markers(texts: list[str], loaded: Loaded) -> list[str]:
    """What looks like a special token in the texts, and is not one token."""
    text = "\n".join(texts)
    if loaded.description.added:
        text = re.sub(special_pattern(tuple(loaded.description.added)), " ", text)
    return [marker for marker in dict.fromkeys(_MARKER.findall(text)) if marker not in loaded.description.vocab]


def _missing_roles(template: str, loaded: Loaded) -> list[str]:
    """The roles, such as eos, whose token the template writes without testing that there is one, and there is none."""
    tree = parse_template(template)
    tests: list[nodes.Node] = [*tree.find_all((nodes.Or, nodes.Test))]
    tests += [node for node in tree.find_all(nodes.Filter) if node.name in ("default", "d")]
    tests += [node.test for node in tree.find_all(nodes.If)] + [node.test for node in tree.find_all(nodes.CondExpr)]
    tested = {
        node.name for test in tests for node in (test, *test.find_all(nodes.Name)) if isinstance(node, nodes.Name)
    }
    assigned = {node.name for node in tree.find_all(nodes.Name) if node.ctx != "load"}
    written = {node.name for node in tree.find_all(nodes.Name)} - tested - assigned
    roles = (found[1] for found in map(_ROLE_VARIABLE.fullmatch, sorted(written)) if found)
    return [role for role in roles if role not in loaded.description.roles]


def _doubling(texts: list[str], loaded: Loaded, options: BpeOptions) -> str | None:
    """How a rendered chat gets its bos or its eos twice once it is tokenized. None if it does not."""
    description = loaded.description
    plain = loaded.encode(texts).ids
    with_specials = loaded.encode(texts, add_special_tokens=True).ids
    if options.base and options.add_bos is False:
        with_specials = plain
    for role, end in (("bos", slice(2)), ("eos", slice(-2, None))):
        token = description.roles.get(role)
        twice = [description.vocab.get(token or "")] * 2
        if any(ids[end] == twice for ids in plain):
            return f"writes {token} twice. Write it once."
        if any(ids[end] == twice for ids in with_specials):
            advice = f"Set `options.add_{role}: false`."
            if options.base and role == "eos":
                advice = "Take it out of the template."
            return f"writes {token}, and the tokenizer adds it too, so a tokenized chat has it twice. {advice}"
    return None


def _fault(template: str, loaded: Loaded, options: BpeOptions, known_markers: list[str]) -> str | None:
    """What is wrong with the template, and how to fix it. None if nothing is."""
    missing = _missing_roles(template, loaded)
    if missing:
        advice = "Take it out." if options.base else f"Name it in `options.special_tokens.{missing[0]}`."
        return f"writes `{missing[0]}_token`, and the tokenizer has none. {advice}"
    texts = _rendered_chats(loaded)
    if not texts:
        return (
            f"fails on a short conversation: {shortened(str(loaded.chat(_TURNS).failure), 200)}\n"
            "It gets `messages`, each with a `role` and a `content`, and those of `bos_token`, `eos_token` and "
            "`pad_token` that the tokenizer has."
        )
    if not any(turn["content"] in text for turn in _TURNS[::2] for text in texts):
        return "leaves out what the user says. Write each message's `content`."
    markers = [marker for marker in _text_markers(texts, loaded) if marker not in known_markers]
    if markers:
        advice = "To make each one token, list it in `options.special_tokens.extra`."
        if options.base:
            advice = f"Use the base's own special tokens: {listing(loaded.description.specials)}."
        return f"writes what looks like a special token, but is split up as text: {listing(markers)}. {advice}"
    return _doubling(texts, loaded, options)


def check_chat_template(template: str, options: BpeOptions, tokenizer: Store, consumer: Consumer) -> None:
    """Raise `InputError` unless the template suits `tokenizer`, which has the special tokens that the result will.

    A marker that a base's own template writes as text, as Llama 2's does [INST], is one that its model knows.
    """
    own = consumer.load(tokenizer)
    known_markers = _text_markers(_rendered_chats(own), own) if options.base else []
    loaded = consumer.load(tokenizer.edited({CHAT_TEMPLATE: template.encode()}))
    fault = _fault(template, loaded, options, known_markers)
    if fault:
        raise InputError(f"The chat template {options.chat_template} {fault}")
