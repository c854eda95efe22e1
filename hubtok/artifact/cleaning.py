"""The cleaning that a stored tokenizer's training text went through."""

import os

from hubtok.artifact.light import open_files, read_json, read_manifest
from hubtok.corpus.cleaning.by_source import Cleanings
from hubtok.corpus.cleaning.rules import Cleaning, RuleNotUnderstoodError
from hubtok.errors import InputError
from hubtok.records import JsonObject

CLEANING_SETTING = "hubtok_cleaning"


def without_rules(config: JsonObject) -> JsonObject:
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


class Cleaner:
    """What `load_cleaner` returns. Call it on a row to clean the row."""

    def __init__(self, cleaning: Cleaning) -> None:
        self._cleaning = cleaning
        self._clean = cleaning.function()

    def __call__(self, text: str) -> str:
        return self._clean(text)

    def keeps(self, text: str) -> bool:
        """Whether the build would have kept this row, as it was before cleaning. Drop the clips of the others."""
        cleaned = self(text)
        return bool(cleaned) and not self._cleaning.skips(cleaned)

    def __reduce__(self) -> tuple[object, ...]:
        """So that it goes to a data loader's workers."""
        return Cleaner, (self._cleaning,)


def load_cleaner(
    repo_or_folder: str | os.PathLike[str], revision: str | None = None, language: str | None = None
) -> Cleaner:
    """Load the function that cleans a row of text as a tokenizer's training text was cleaned.

    A CTC tokenizer cannot clean text itself, so pass each transcript through this function before encoding it.

    Args:
        repo_or_folder: A Hub repo id or a folder, of a tokenizer that hubtok built or of a checkpoint that it was
            saved into with `save_pretrained`.
        revision: A branch, tag or commit of the repo. By default, its main branch.
        language: A source's language, or its name. It is needed if the sources were cleaned by different rules.

    Returns:
        A function from a row to the cleaned row. Its `keeps(row)` says whether the build would have kept that row.

    Raises:
        InputError: There is no such tokenizer, it records no cleaning rules that this hubtok understands, or
            `language` does not pick one set of them.
        OutsideError: The Hub could not be read.

    Example:
        For a recipe with `clean: {case: lower, punctuation: strip, whitespace: collapse}`:

            clean = hubtok.load_cleaner("me/ami-ctc")
            clean("Okay, it's  DONE.")  # "okay it's done"
    """
    files = open_files(repo_or_folder, revision)
    recorded = recorded_rules(read_manifest(files).get("cleaning"), read_json(files, "tokenizer_config.json"))
    if not recorded:
        raise InputError(
            f"{files.name} records no cleaning rules. Name a tokenizer that hubtok built, or a checkpoint whose "
            f"tokenizer_config.json has {CLEANING_SETTING}."
        )
    cleanings = {rules.for_language(language) for rules in recorded}
    if len(cleanings) > 1:
        raise InputError(
            f"The hubtok.json and the tokenizer_config.json of {files.name} record different cleaning rules. If "
            "another tokenizer was saved over the one that hubtok built, delete hubtok.json. If not, build it again."
        )
    return Cleaner(cleanings.pop())
