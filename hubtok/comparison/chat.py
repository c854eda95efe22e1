"""Compare the chat templates of two tokenizers. A model was trained on conversations as the old one wrote them."""

from typing import Any

from hubtok.artifact.store import CHAT_TEMPLATE, TOKENIZER_CONFIG, Store
from hubtok.comparison.difference import Difference
from hubtok.comparison.rules import value_change


def _as_jinja_reads(template: Any) -> Any:
    """Jinja reads every line ending alike, and drops the last. A config may also hold a list of named templates."""
    if not isinstance(template, str):
        return template
    return template.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\n")


def _templates(store: Store) -> tuple[Any, Any]:
    """The template in its own file, and the one in the config. Where only one place has it, it stands for both.

    Current releases of transformers prefer the file, and older ones read only the config.
    """
    in_config = _as_jinja_reads(store.json(TOKENIZER_CONFIG).get("chat_template"))
    if CHAT_TEMPLATE not in store.names:
        return in_config, in_config
    in_file = _as_jinja_reads(store.read(CHAT_TEMPLATE).decode("utf-8", "replace"))
    return in_file, in_config or in_file


def _change(before: Any, after: Any) -> Difference:
    if before == after or not (before or after):
        return Difference()
    if not before:
        return Difference(notices=("The tokenizer now has a chat template. That moves no id.",))
    if not after:
        return Difference(("the chat template is gone",))
    return Difference((f"the chat template changed, {value_change(before, after)}",))


def chat_template_changes(old: Store, new: Store) -> Difference:
    """A first template is a notice. Replacing or dropping one is a break."""
    return Difference.combined(map(_change, _templates(old), _templates(new)))
