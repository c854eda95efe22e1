"""The folders that Common Voice, MLS, Lhotse and `save_to_disk` write. `layouts` says what a detector is."""

import json
import os
import posixpath
import re
from collections.abc import Callable, Iterable

from hubtok.corpus.files import bare_name
from hubtok.corpus.fileset import FileSet, Folder
from hubtok.corpus.formats.sniff import MLS_LINE, MLS_TRANSCRIPTS
from hubtok.corpus.split_names import ALL, OTHER_SPLIT, named_splits, split_pattern, splits_in, usual_name
from hubtok.corpus.streams import head
from hubtok.errors import InputError, listing

_COMMON_VOICE_LISTS = {"validated.tsv", "invalidated.tsv", "clip_durations.tsv"}
_OTHER_SPLITS_LIST = re.compile(rf"(?:{split_pattern('validation')}|{split_pattern('test')})\.tsv")
_SPONTANEOUS_CORPUS = re.compile(r"ss-corpus-[\w-]+\.tsv")
_MLS_SIDE_FILES = {"segments.txt", "metainfo.txt", "handles.txt"}

# A folder of manifests is known by a word in a name, and each manifest by the first of these keys that it has.
_LHOTSE_NAME = re.compile(r"(?:.*[_.-])?(?:supervisions|sups|cuts|cutset|recordings|features)(?:[_.-].*)?\.jsonl?")
_FEW_FILES = 20  # so many are looked into whatever their names
_LHOTSE_KEYS = {
    "cuts": r'"supervisions"\s*:',
    "features": r'"num_frames"\s*:',
    "supervisions": r'"recording_id"\s*:',
    "recordings": r'"sampling_rate"\s*:',
}

_STATE = "state.json"
_DICTIONARY = "dataset_dict.json"
_CACHED_RESULT = re.compile(r"cache-\w+\.arrow|indices\.arrow")  # `map` and `filter` leave these beside the data


def _first_lines(name: str, folder: Folder) -> list[str]:
    """A file's first lines that are not blank. A fault in it is reported later, if it is read."""
    try:
        return [line for line in head(folder.part(name)) if line.strip()]
    except InputError:
        return []


def common_voice(files: FileSet, folder: Folder) -> FileSet:
    """Of a Common Voice release read each split's own list, or else validated.tsv. Its lists overlap."""
    releases = {os.path.dirname(name) for name in files.names if bare_name(name) in _COMMON_VOICE_LISTS}
    if not releases:
        return files
    splits = ["train", "dev", "test"] if folder.source.split == ALL else splits_in(folder.source.split)
    patterns = [split_pattern(split) for split in splits]
    own_list = re.compile(rf"(?:{'|'.join(patterns)})\.tsv")
    inside = [name for name in files.names if os.path.dirname(name) in releases]

    chosen: dict[tuple[str, str], str] = {}  # by release and list, so that a compressed copy is not read as well
    for name in inside:
        if own_list.fullmatch(bare_name(name)):
            chosen[os.path.dirname(name), bare_name(name)] = name
    if "train" in map(usual_name, splits):
        with_own_list = {release for release, name in chosen if "train" in named_splits(name)}
        for name in inside:
            if bare_name(name) == "validated.tsv" and os.path.dirname(name) not in with_own_list:
                chosen[os.path.dirname(name), bare_name(name)] = name

    settled = {release for release, _ in chosen}
    in_settled_release = {name for name in inside if os.path.dirname(name) in settled}
    return files.without(in_settled_release - set(chosen.values()), "other Common Voice list")


def lists_within(name: str, entries_of: Callable[[str], Iterable[str]]) -> list[str]:
    """The lists of other splits whose rows a file repeats: Common Voice's validated.tsv holds those of dev and test."""
    if bare_name(name) != "validated.tsv":
        return []
    release = posixpath.dirname(name)
    lists = [entry for entry in sorted(entries_of(release)) if _OTHER_SPLITS_LIST.fullmatch(bare_name(entry))]
    return [posixpath.join(release, entry) for entry in lists]


def spontaneous_speech(files: FileSet, folder: Folder) -> FileSet:
    """Of Common Voice Spontaneous Speech read ss-corpus-LOCALE.tsv, and not the reports that come with it."""
    corpora = {name for name in files.names if _SPONTANEOUS_CORPUS.fullmatch(bare_name(name))}
    releases = {os.path.dirname(name) for name in corpora}
    if not releases:
        return files
    own = {name for name in files.names if os.path.dirname(name) in releases and bare_name(name).startswith("ss-")}
    return files.without(own - corpora, "other Common Voice list")


def mls(files: FileSet, folder: Folder) -> FileSet:
    """Pass over the lists of segments, speakers and subsets that come with Multilingual LibriSpeech's transcripts."""
    for name in files.names:
        if bare_name(name) != MLS_TRANSCRIPTS:
            continue
        lines = _first_lines(name, folder)
        if lines and MLS_LINE.match(lines[0]):
            side_files = [other for other in files.names if bare_name(other) in _MLS_SIDE_FILES]
            return files.without(side_files, "MLS side file")
    return files


def _lhotse_manifests(names: list[str], folder: Folder) -> dict[str, list[str]]:
    """The names that are Lhotse manifests, by what they list."""
    manifests: dict[str, list[str]] = {kind: [] for kind in _LHOTSE_KEYS}
    jsons = [name for name in names if bare_name(name).endswith((".json", ".jsonl"))]
    is_named = any(_LHOTSE_NAME.fullmatch(bare_name(name)) for name in jsons)
    if not is_named and not 1 < len(jsons) <= _FEW_FILES:
        return manifests
    for name in jsons:
        start = "\n".join(_first_lines(name, folder))
        has_text = re.search(r'"text"\s*:', start) is not None
        for kind, key in _LHOTSE_KEYS.items():
            if re.search(key, start) and (kind in ("supervisions", "cuts") or not has_text):
                manifests[kind].append(name)
                break
    return manifests


def lhotse(files: FileSet, folder: Folder) -> FileSet:
    """Of Lhotse's manifests read the supervisions, and for a split that has none the cuts, which repeat them."""
    manifests = _lhotse_manifests(files.names, folder)
    if not manifests["supervisions"] and not manifests["cuts"]:
        return files
    unread = manifests["recordings"] + manifests["features"]
    supervised = [named_splits(name) for name in manifests["supervisions"]]
    cuts = set(manifests["cuts"])
    for name in manifests["cuts"]:
        splits = named_splits(name)
        has_twin = "_raw." in name and name.replace("_raw.", ".") in cuts  # the same cuts, before features were added
        if has_twin or any(not splits or not others or splits & others for others in supervised):
            unread.append(name)
    return files.without(unread, "other Lhotse manifest")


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
