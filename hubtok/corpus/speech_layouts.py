"""The folders that speech corpora come in: Common Voice, MLS and Lhotse. `layouts` says what a detector is."""

import os
import posixpath
import re
from collections.abc import Callable, Iterable

from hubtok.corpus.files import bare_name
from hubtok.corpus.fileset import FileSet, Folder
from hubtok.corpus.formats.signatures import MLS_LINE, MLS_TRANSCRIPTS
from hubtok.corpus.split_names import ALL, named_splits, split_pattern, splits_in, usual_name
from hubtok.corpus.streams import head
from hubtok.errors import InputError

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
