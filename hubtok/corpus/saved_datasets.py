"""The folders that `save_to_disk` of `datasets` writes. `layouts` says what a detector is."""

import json
import os
import posixpath
import re

from hubtok.corpus.files import bare_name
from hubtok.corpus.fileset import FileSet, Folder
from hubtok.corpus.split_names import ALL, OTHER_SPLIT, splits_in, usual_name
from hubtok.errors import InputError, listing

_STATE = "state.json"
_DICTIONARY = "dataset_dict.json"
_CACHED_RESULT = re.compile(r"cache-\w+\.arrow|indices\.arrow")  # `map` and `filter` leave these beside the data


def is_cached_result(name: str) -> bool:
    """Whether the name is that of an Arrow file which `datasets` derived from the data."""
    return _CACHED_RESULT.fullmatch(bare_name(name)) is not None


def _listed_files(inner: str, folder: Folder) -> list[str] | None:
    """The data files that a subfolder's state.json lists, or None if it is no saved dataset."""
    try:
        state = json.loads((folder.root / inner / _STATE).read_bytes())
        return [posixpath.join(inner, entry["filename"]) for entry in state["_data_files"]]
    except (OSError, ValueError, LookupError, TypeError):
        return None


def _arrow_folders(files: FileSet) -> list[str]:
    """The subfolders that hold Arrow files."""
    return sorted({os.path.dirname(name) for name in files.names if name.endswith(".arrow")})


def _is_split_folder(inner: str, folder: Folder) -> bool:
    """Whether a subfolder is a split of a saved DatasetDict."""
    return bool(inner) and (folder.root / os.path.dirname(inner) / _DICTIONARY).is_file()


def saved_datasets(files: FileSet, folder: Folder) -> FileSet:
    """Of a saved Dataset or DatasetDict keep only the data files that its state.json lists."""
    own_folders = set()
    data = set()
    for inner in _arrow_folders(files):
        listed = _listed_files(inner, folder)
        if listed is None:
            continue
        data.update(listed)
        own_folders.add(inner)
        if _is_split_folder(inner, folder):
            own_folders.add(os.path.dirname(inner))
    inside = {name for name in files.names if os.path.dirname(name) in own_folders}
    cached = {name for name in files.names if is_cached_result(name)}
    return files.without((inside | cached) - data, "side file of a saved dataset")


def saved_splits(files: FileSet, folder: Folder) -> FileSet:
    """Of a saved DatasetDict read the source's splits, which may have any name. Raises if a data file is missing."""
    saved = _arrow_folders(files)
    split_folders = {inner: os.path.basename(inner) for inner in saved if _is_split_folder(inner, folder)}
    present = sorted(set(split_folders.values()))
    wanted = set(present)
    is_choice = len(present) > 1 or (present not in ([], ["train"]) and folder.source.split)
    if is_choice and folder.source.split != ALL:
        wanted = set()
        for split in splits_in(folder.source.split):
            found = [split] if split in present else [name for name in present if usual_name(name) == usual_name(split)]
            if not found:
                raise InputError(
                    f"{folder.source.path} has no split {split}. Set `split` to one of: {listing(present)}."
                )
            wanted.update(found)

    unwanted = {inner for inner, split in split_folders.items() if split not in wanted}
    for inner in set(saved) - unwanted:
        for name in _listed_files(inner, folder) or []:
            if not os.path.exists(folder.root / name):
                raise InputError(f"{folder.source.path} lacks {name}, which its {_STATE} lists. Save or copy it again.")
    return files.without((name for name in files.names if os.path.dirname(name) in unwanted), OTHER_SPLIT)
