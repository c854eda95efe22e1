"""Where a tokenizer's cleaning rules are stored: in hubtok.json, and under a key of tokenizer_config.json.

`save_pretrained` keeps that key and leaves hubtok.json behind, so the key carries the rules into a checkpoint.
Training code imports this module, so it needs no library but `regex`.
"""

from hubtok.cleaning.by_source import Cleanings
from hubtok.cleaning.record import RuleNotUnderstoodError
from hubtok.errors import InputError
from hubtok.records import JsonObject

CLEANING_SETTING = "hubtok_cleaning"


def without_rules(config: JsonObject) -> JsonObject:
    """A tokenizer's config, less its cleaning rules."""
    return {key: value for key, value in config.items() if key != CLEANING_SETTING}


def recorded_rules(in_manifest: JsonObject | None, config: JsonObject) -> list[Cleanings]:
    """The rules in a manifest's `cleaning` and those in a tokenizer's config: none, one set, or two that differ.

    Raises `InputError` if either cannot be read.
    """
    found = [Cleanings.from_record(in_manifest)] if in_manifest else []
    if CLEANING_SETTING in config:
        found.append(_read_setting(config[CLEANING_SETTING]))
    return list(dict.fromkeys(found))


def _read_setting(setting: object) -> Cleanings:
    if not isinstance(setting, dict):
        raise _not_understood(CLEANING_SETTING)
    try:
        return Cleanings.from_record(setting)
    except RuleNotUnderstoodError as error:
        raise _not_understood(f"{CLEANING_SETTING}.{error.key}") from None


def _not_understood(key: str) -> InputError:
    return InputError(
        f"{key} in tokenizer_config.json is missing or not understood. Upgrade hubtok, or copy {CLEANING_SETTING} "
        "from the tokenizer that hubtok built."
    )
