"""Which files of a folder hold no text, by conventions that cannot be mistaken: audio, notes, and named layouts.

A convention takes the files that are left and the folder that holds them, and returns the files to go on with. If it
does not recognize its layout, it returns them as they are. A folder may hold tens of thousands of files, so it must
take linear time.
"""

import json
import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable

from hubtok.corpus.account import OTHER_SPLIT, REPEATED
from hubtok.corpus.files import bare_name
from hubtok.corpus.infer import names as by_name
from hubtok.corpus.infer.fileset import FileSet, Folder, Repeated
from hubtok.corpus.infer.formats import MLS_LINE, MLS_TRANSCRIPTS
from hubtok.corpus.split_names import ALL, named_splits, split_pattern, splits_in, usual_name
from hubtok.errors import InputError, listing

_LIBRISPEECH_NOTES = {"books.txt", "chapters.txt", "speakers.txt"}
_KALDI_INDEXES = {"wav.scp", "utt2spk", "feats.scp"}
OTHER_LIST = "another list of Common Voice"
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


def media(files: FileSet, folder: Folder) -> FileSet:
    """Pass over recordings, pictures and arrays. `train.pt` may be Portuguese instead, so that is looked into."""
    files = files.without(filter(by_name.is_audio, files.names), "audio file")
    named = filter(by_name.is_media, files.names)
    found = [name for name in named if not (by_name.is_language(by_name.suffix_of(name)) and folder.first_lines(name))]
    return files.without([*found, *by_name.packed_media(files.names)], "media file")


def notes(files: FileSet, folder: Folder) -> FileSet:
    """Pass over READMEs and the like, and the lists of books and speakers that come with LibriSpeech."""
    is_librispeech = any(bare_name(name).endswith(".trans.txt") for name in files.names)
    lists = [name for name in files.names if bare_name(name) in _LIBRISPEECH_NOTES] if is_librispeech else []
    return files.without([*filter(by_name.is_notes, files.names), *lists], "notes file")


def scripts(files: FileSet, folder: Folder) -> FileSet:
    """Pass over the programs beside transcripts. Nobody speaks code."""
    found = [name for name in files.names if by_name.is_script(name)] if folder.plain == "text" else []
    return files.without(found, "script") if len(found) < len(files.names) else files


def is_kaldi_folder(entries: set[str]) -> bool:
    """Whether a folder with these entries, in lower case, is a Kaldi data folder. Its subfolders hold only copies."""
    return "text" in entries and not _KALDI_INDEXES.isdisjoint(entries)


def kaldi_transcripts(names: list[str], folder: Folder) -> list[str]:
    """The files that are called `text` and stand beside one of Kaldi's indexes."""
    named = [name for name in names if bare_name(name) == "text"]
    return [name for name in named if not _KALDI_INDEXES.isdisjoint(folder.entries(posixpath.dirname(name)))]


def kaldi(files: FileSet, folder: Folder) -> FileSet:
    """Of a Kaldi data folder read only `text`, whose lines start with utterance ids."""
    transcripts = set(kaldi_transcripts(files.names, folder))
    if not transcripts:
        return files
    data_folders = {os.path.dirname(name) for name in transcripts}
    inside = {name for name in files.names if os.path.dirname(name) in data_folders}
    return files.without(inside - transcripts, "Kaldi side file").read_as(transcripts, "kaldi")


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
    return files.leaving(in_settled_release - set(chosen.values()), OTHER_LIST)


def validated_lists(files: FileSet, folder: Folder) -> FileSet:
    """Read Common Voice's validated.tsv without the rows of dev.tsv and test.tsv, which it holds too."""
    repeats = {}
    for name in (name for name in files.names if bare_name(name) == "validated.tsv"):
        release = posixpath.dirname(name)
        lists = [entry for entry in sorted(folder.entries(release)) if _OTHER_SPLITS_LIST.fullmatch(bare_name(entry))]
        repeats[name] = Repeated(tuple(posixpath.join(release, entry) for entry in lists), OTHER_SPLIT)
    return files.repeating(repeats)


def spontaneous_speech(files: FileSet, folder: Folder) -> FileSet:
    """Of Common Voice Spontaneous Speech read ss-corpus-LOCALE.tsv, and not the reports that come with it."""
    corpora = {name for name in files.names if _SPONTANEOUS_CORPUS.fullmatch(bare_name(name))}
    releases = {os.path.dirname(name) for name in corpora}
    if not releases:
        return files
    own = {name for name in files.names if os.path.dirname(name) in releases and bare_name(name).startswith("ss-")}
    return files.without(own - corpora, "Common Voice report")


def mls(files: FileSet, folder: Folder) -> FileSet:
    """Pass over the lists of segments, speakers and subsets that come with Multilingual LibriSpeech's transcripts."""
    for name in files.names:
        if bare_name(name) != MLS_TRANSCRIPTS:
            continue
        lines = folder.first_lines(name)
        if lines and MLS_LINE.match(lines[0]):
            side_files = [other for other in files.names if bare_name(other) in _MLS_SIDE_FILES]
            return files.without(side_files, "MLS side file")
    return files


def _lhotse_manifests(names: list[str], folder: Folder) -> dict[str, list[str]]:
    manifests: dict[str, list[str]] = {kind: [] for kind in _LHOTSE_KEYS}
    jsons = [name for name in names if bare_name(name).endswith((".json", ".jsonl"))]
    is_named = any(_LHOTSE_NAME.fullmatch(bare_name(name)) for name in jsons)
    if not is_named and not 1 < len(jsons) <= _FEW_FILES:
        return manifests
    for name in jsons:
        start = "\n".join(folder.first_lines(name))
        has_text = re.search(r'"text"\s*:', start) is not None
        for kind, key in _LHOTSE_KEYS.items():
            if re.search(key, start) and (kind in ("supervisions", "cuts") or not has_text):
                manifests[kind].append(name)
                break
    return manifests


def lhotse(files: FileSet, folder: Folder) -> FileSet:
    """Read Lhotse's supervisions, and of its cuts the rows that those lack. Recordings and features have no text."""
    manifests = _lhotse_manifests(files.names, folder)
    if not manifests["supervisions"] and not manifests["cuts"]:
        return files
    cuts = set(manifests["cuts"])
    raw = [name for name in cuts if "_raw." in name and name.replace("_raw.", ".") in cuts]  # before features are added
    files = files.without(manifests["recordings"] + manifests["features"], "Lhotse side file").leaving(raw, REPEATED)
    return files.repeating(dict.fromkeys(cuts, Repeated(tuple(manifests["supervisions"]), REPEATED)))


def _listed_files(inner: str, folder: Folder) -> list[str] | None:
    """The data files that a subfolder's state.json lists, or None if it is no saved dataset."""
    try:
        with folder.file(posixpath.join(inner, _STATE)).open() as stream:
            state = json.load(stream)
        return [posixpath.join(inner, entry["filename"]) for entry in state["_data_files"]]
    except (ValueError, LookupError, TypeError):
        return None


def _arrow_folders(files: FileSet) -> list[str]:
    return sorted({os.path.dirname(name) for name in files.names if name.endswith(".arrow")})


def _is_split_folder(inner: str, folder: Folder) -> bool:
    """Whether a subfolder is a split of a saved DatasetDict."""
    return bool(inner) and _DICTIONARY in folder.entries(posixpath.dirname(inner))


def saved_datasets(files: FileSet, folder: Folder) -> FileSet:
    """Of a saved Dataset or DatasetDict keep only the data files that its state.json lists."""
    own_folders, data = set(), set()
    for inner in _arrow_folders(files):
        listed = _listed_files(inner, folder)
        if listed is None:
            continue
        data.update(listed)
        own_folders.add(inner)
        if _is_split_folder(inner, folder):
            own_folders.add(os.path.dirname(inner))
    inside = {name for name in files.names if os.path.dirname(name) in own_folders}
    cached = {name for name in files.names if _CACHED_RESULT.fullmatch(bare_name(name))}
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
        entries = set(folder.entries(inner))
        for name in _listed_files(inner, folder) or []:
            if posixpath.basename(name) not in entries:
                raise InputError(f"{folder.source.path} lacks {name}, which its {_STATE} lists. Save or copy it again.")
    return files.leaving((name for name in files.names if os.path.dirname(name) in unwanted), OTHER_SPLIT)


def copies(files: FileSet, folder: Folder) -> FileSet:
    """Read a row once from files that differ only in format: talk.srt and talk.vtt, or srt/a.srt and vtt/a.vtt."""
    order = list(by_name.ENDINGS.values())
    twins: dict[tuple[str, ...], dict[int, str]] = defaultdict(dict)
    for name in files.names:
        if (format := by_name.named_format(name)) in order:
            folders = [part for part in name.split("/")[:-1] if part.lower().removesuffix("s") != format]
            twins[*folders, os.path.splitext(bare_name(name))[0]][order.index(format)] = name
    groups = [[group[rank] for rank in sorted(group)] for group in twins.values()]
    return files.repeating({name: Repeated((first,), REPEATED) for first, *later in groups for name in later})


# Each sees what the ones before it left.
CONVENTIONS: list[Callable[[FileSet, Folder], FileSet]] = [media, kaldi, saved_datasets, notes, scripts, mls]
CONVENTIONS += [saved_splits, lhotse, spontaneous_speech, common_voice, copies]


def corpus_files(files: FileSet, folder: Folder) -> FileSet:
    """Narrow all the files of a folder down to those that may hold its text."""
    for convention in CONVENTIONS:
        files = convention(files, folder)
    return files
