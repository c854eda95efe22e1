"""Compare every key of two tokenizer_config.json files, and the chat templates beside them."""

from typing import Any

from hubtok.artifact.cleaning import without_rules
from hubtok.artifact.consumer import Loaded
from hubtok.artifact.store import TOKENIZER_CONFIG, Store
from hubtok.comparison.chat import chat_template_changes
from hubtok.comparison.difference import Difference
from hubtok.comparison.rules import value_change
from hubtok.records import JsonObject

# These make transformers load code or files that the comparison never sees.
OPAQUE_SETTINGS = ("auto_map", "fast_tokenizer_files")

# These say how and where the file was saved, and nothing of the tokenizer.
_BOOKKEEPING = {"backend", "is_local", "local_files_only", "name_or_path", "transformers_version"}
# These name the class and the tokens, in several spellings. What they come to is compared once it is loaded.
_COMPARED_ONCE_LOADED = {
    "tokenizer_class",
    "added_tokens_decoder",
    "additional_special_tokens",
    "extra_special_tokens",
    "model_specific_special_tokens",
}
_MOVING_NO_ID = {"model_max_length", "padding_side", "truncation_side"}
_SAME_CLASSES = {"PreTrainedTokenizerFast": "TokenizersBackend"}  # its names in transformers 4 and 5


def token_content(value: Any) -> Any:
    """A setting's value with each token as a string. A config may write a token as an object with its `content`."""
    if isinstance(value, list):
        return [token_content(item) for item in value]
    if isinstance(value, dict) and "content" in value:
        return value["content"]
    return value


def _class_name(config: JsonObject) -> str | None:
    name = config.get("tokenizer_class")
    return _SAME_CLASSES.get(str(name), name)


def setting_changes(old: Store, new: Store, old_loaded: Loaded, new_loaded: Loaded) -> Difference:
    """Compare the two configs key by key. A key that one lacks has the value that transformers then gives it.

    The cleaning rules are left to `cleaning_changes`.
    """
    old_config = without_rules(old.json(TOKENIZER_CONFIG))
    new_config = without_rules(new.json(TOKENIZER_CONFIG))
    keys = sorted((old_config.keys() | new_config.keys()) - _BOOKKEEPING - _COMPARED_ONCE_LOADED - {"chat_template"})
    before = old_loaded.attributes([key for key in keys if key not in old_config]) | old_config
    after = new_loaded.attributes([key for key in keys if key not in new_config]) | new_config

    breaks = []
    notices = []
    for key in keys:
        was = token_content(before.get(key))
        now = token_content(after.get(key))
        if was == now or (key == "processor_class" and was is None):
            continue
        if key in _MOVING_NO_ID:
            notices.append(f"The setting {key} changed, {value_change(was, now)}. That moves no id.")
        else:
            breaks.append(f"the setting {key} changed, {value_change(was, now)}")

    old_class = _class_name(old_config)
    new_class = _class_name(new_config)
    if old_class and old_class != new_class:
        breaks.append(f"the setting tokenizer_class changed, {value_change(old_class, new_class)}")
    for key in OPAQUE_SETTINGS:
        if old_config.get(key):
            breaks.append(f"the setting {key} points to code or files that hubtok cannot compare")
    return Difference.combined([Difference(tuple(breaks), tuple(notices)), chat_template_changes(old, new)])


def record_changes(what: str, before: JsonObject, after: JsonObject) -> list[str]:
    """Describe each key of two records whose value differs, or that only one of them has."""
    keys = sorted(key for key in before.keys() | after.keys() if before.get(key) != after.get(key))
    return [f"{what} {key} was {before.get(key)}, and is {after.get(key)}" for key in keys]
