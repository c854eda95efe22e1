"""The cleaning that a stored tokenizer's training text went through."""

import os
from collections.abc import Callable

from hubtok.artifact.light import open_files, read_manifest
from hubtok.cleaning.by_source import Cleanings
from hubtok.errors import InputError


def load_cleaner(
    repo_or_folder: str | os.PathLike[str], revision: str | None = None, language: str | None = None
) -> Callable[[str], str]:
    """Load the function that cleans a row of text as a tokenizer's training text was cleaned.

    A CTC tokenizer cannot clean text itself, so pass each transcript through this function before encoding it.

    Args:
        repo_or_folder: A Hub repo id, or a folder that hubtok built.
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
    cleaning = read_manifest(files).get("cleaning")
    if not cleaning:
        raise InputError(f"{files.name} records no cleaning rules. Name a tokenizer that hubtok built.")
    return Cleanings.from_record(cleaning).for_language(language).function()
