"""Check a loaded tokenizer's length limit, padding side and chat template, whether it is new or extends a base."""

import re
from pathlib import Path

from hubtok.artifact.consumer import Loaded
from hubtok.artifact.store import TOKENIZER_CONFIG, Store
from hubtok.display import shortened
from hubtok.errors import InputError, listing
from hubtok.kinds.bpe.counts import special_pattern
from hubtok.kinds.bpe.recipe import BpeOptions
from hubtok.kinds.bpe.settings import config_settings
from hubtok.progress import Reporter
from hubtok.stages.verification import VerificationError

_QUESTION = "And the day after?"
_TURNS = [
    {"role": "user", "content": "What day is it?"},
    {"role": "assistant", "content": "It is Monday."},
    {"role": "user", "content": _QUESTION},
]
# Some templates refuse a system message, and some need one.
_CONVERSATIONS = [_TURNS, [{"role": "system", "content": "Answer briefly."}, *_TURNS]]
# As in <|im_start|>, </s>, <start_of_turn> and [INST].
_SHAPED_LIKE_A_SPECIAL = re.compile(r"<[|\uff5c][^\s<>]+>|</?[A-Za-z_]+>|\[/?[A-Z_]+\]")


def _rendered_chats(loaded: Loaded, path: str) -> list[str]:
    """The trial conversations that the template accepts, as it writes them. It must accept one."""
    chats = [loaded.chat(messages) for messages in _CONVERSATIONS]
    texts = [chat.text for chat in chats if chat.failure is None]
    if not texts:
        raise InputError(
            f"The chat template {path} fails on a short conversation: {shortened(str(chats[0].failure), 200)}\n"
            "It gets `messages`, each with a `role` and a `content`, and those of `bos_token`, `eos_token` and "
            "`pad_token` that the tokenizer has."
        )
    return texts


def _warn_of_false_specials(texts: list[str], loaded: Loaded, options: BpeOptions, reporter: Reporter) -> None:
    ordinary_text = "\n".join(texts)
    whole_tokens = tuple(loaded.description.added)
    if whole_tokens:
        ordinary_text = re.sub(special_pattern(whole_tokens), " ", ordinary_text)
    found = list(dict.fromkeys(_SHAPED_LIKE_A_SPECIAL.findall(ordinary_text)))
    if found:
        advice = "To make each one token, list it in `options.special_tokens.extra`."
        if options.base:
            advice = "Use the base's own special tokens."
        reporter.warn(
            f"The chat template writes what looks like a special token, but is cut up as text: {listing(found)}. "
            + advice
        )


def _warn_of_a_double_bos(texts: list[str], loaded: Loaded, reporter: Reporter) -> None:
    bos = loaded.description.roles.get("bos")
    if bos is None or not any(text.startswith(bos) for text in texts):
        return
    (ids,) = loaded.encode([_QUESTION], framed=True).ids
    if ids[0] == loaded.description.vocab[bos]:
        reporter.warn(
            f"The chat template writes {bos}, and the tokenizer adds it too, so a rendered chat that is then "
            "tokenized gets it twice. Pass `add_special_tokens=False` there, or let `apply_chat_template` tokenize."
        )


def check_settings(
    options: BpeOptions, chat_template: str | None, folder: Path, loaded: Loaded, reporter: Reporter
) -> None:
    """Check that `loaded`, the tokenizer in `folder`, has the recipe's settings, and try its chat template."""
    wanted = config_settings(options, chat_template)
    once_loaded = loaded.attributes(list(wanted))
    config = Store.of_folder(loaded.name, folder).json(TOKENIZER_CONFIG)
    for key, value in wanted.items():
        if once_loaded.get(key) != value:
            raise VerificationError(f"{key} is not the recipe's once loaded")
        if config.get(key) != value:
            raise VerificationError(f"{key} is not the recipe's in {TOKENIZER_CONFIG}, where transformers 4 reads it")
    if options.chat_template is None:
        return

    texts = _rendered_chats(loaded, options.chat_template)
    if not any(_QUESTION in text for text in texts):
        reporter.warn("The chat template leaves out what the user says. It should write each message's `content`.")
    _warn_of_false_specials(texts, loaded, options, reporter)
    _warn_of_a_double_bos(texts, loaded, reporter)
