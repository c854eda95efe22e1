"""The cleaning that a stored tokenizer's training text went through."""

import os
from collections.abc import Callable

from hubtok.artifact.cleaning import CLEANING_SETTING, recorded_rules
from hubtok.artifact.light import open_files, read_json, read_manifest
from hubtok.errors import InputError


def load_cleaner(
    repo_or_folder: str | os.PathLike[str], revision: str | None = None, language: str | None = None
) -> Callable[[str], str]:
    """Load the function that cleans a row of text as a tokenizer's training text was cleaned.

    A CTC tokenizer cannot clean text itself, so pass each transcript through this function before encoding it.

    Args:
        repo_or_folder: A Hub repo id or a folder, of a tokenizer that hubtok built or of a checkpoint that it was
            saved into with `save_pretrained`.
        revision: A branch, tag or commit of the repo. By default, its main branch.
        language: A source's language, or its name. It is needed if the sources were cleaned by different rules.

    Returns:
        A function from a row to the cleaned row.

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
    return cleanings.pop().function()
