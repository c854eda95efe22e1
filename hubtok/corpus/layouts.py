"""Folder layouts: which files of a folder are the corpus, and which are audio, notes, indexes or copies.

A detector takes the files that are left and the folder that holds them, and returns the files to go on with. It may
pass some over (`FileSet.without`) or settle their format (`FileSet.read_as`). If it does not recognize its layout, it
returns the files as they are. A folder may hold tens of thousands of files, so a detector must take linear time.
"""

import os
import re
from collections.abc import Callable

from hubtok.corpus.files import ReadStats, bare_name
from hubtok.corpus.fileset import FileSet, Folder
from hubtok.corpus.formats.columns import NoColumnError
from hubtok.corpus.formats.detect import read_rows
from hubtok.corpus.formats.registry import FORMATS, counts_for, named_format
from hubtok.corpus.saved_datasets import saved_datasets, saved_splits
from hubtok.corpus.speech_layouts import common_voice, lhotse, mls, spontaneous_speech
from hubtok.errors import InputError
from hubtok.recipe.schema import Format

Detector = Callable[[FileSet, Folder], FileSet]

_AUDIO = (".wav", ".flac", ".mp3", ".ogg", ".opus", ".m4a", ".aac", ".sph", ".wma", ".webm", ".mp4", ".aiff", ".aif")
_NOTES = re.compile(r"(?:readme|licen[sc]e|copying)(?:\.txt|\.md|\.text)?|~\$.*\.xlsx")
_LIBRISPEECH_NOTES = {"books.txt", "chapters.txt", "speakers.txt"}
_METADATA = re.compile(r"metadata\.\w+|dataset_(?:infos?|dict)\.json|state\.json|config\.json")
_KALDI_INDEXES = {"wav.scp", "utt2spk", "feats.scp"}


def is_audio(name: str) -> bool:
    """Whether the name is that of a recording."""
    return name.lower().endswith(_AUDIO)


def audio(files: FileSet, folder: Folder) -> FileSet:
    """Pass over recordings."""
    return files.without(filter(is_audio, files.names), "audio file")


def notes(files: FileSet, folder: Folder) -> FileSet:
    """Pass over READMEs and licences, and the lock file that Excel keeps beside an open workbook."""
    found = [name for name in files.names if _NOTES.fullmatch(bare_name(name))]
    return files.without(found, "notes file")


def librispeech(files: FileSet, folder: Folder) -> FileSet:
    """Pass over the lists of books, chapters and speakers that come with LibriSpeech's transcripts."""
    bare = {name: bare_name(name) for name in files.names}
    if not any(name.endswith(".trans.txt") for name in bare.values()):
        return files
    found = [name for name in files.names if bare[name] in _LIBRISPEECH_NOTES]
    return files.without(found, "notes file")


def is_kaldi_folder(entries: set[str]) -> bool:
    """Whether a folder with these entries, in lower case, is a Kaldi data folder. Its subfolders hold only copies."""
    return "text" in entries and not _KALDI_INDEXES.isdisjoint(entries)


def kaldi_transcripts(names: list[str], folder: Folder) -> list[str]:
    """The files that are called `text` and stand beside one of Kaldi's indexes."""
    found = []
    for name in names:
        if bare_name(name) != "text":
            continue
        neighbours = os.listdir((folder.root / name).parent)
        if not _KALDI_INDEXES.isdisjoint(neighbours):
            found.append(name)
    return found


def kaldi(files: FileSet, folder: Folder) -> FileSet:
    """Of a Kaldi data folder read only `text`, whose lines start with utterance ids."""
    transcripts = set(kaldi_transcripts(files.names, folder))
    if not transcripts:
        return files
    data_folders = {os.path.dirname(name) for name in transcripts}
    inside = {name for name in files.names if os.path.dirname(name) in data_folders}
    return files.without(inside - transcripts, "Kaldi side file").read_as(transcripts, "kaldi")


def _apparent_format(name: str, files: FileSet) -> Format | None:
    """A file's format by its name, or else as an earlier detector settled it."""
    if named := named_format(name):
        return named
    if bare_name(name) == "text":
        return "text"
    return files.formats.get(name)


def known_formats(files: FileSet, folder: Folder) -> FileSet:
    """Pass over files of no known format. If the recipe sets `format`, prefer the files that are named for it."""
    apparent = {name: _apparent_format(name, files) for name in files.names}
    given = folder.reading.format
    wanted = {format for format in apparent.values() if counts_for(format, given)}
    if given:
        if not wanted:
            return files  # no name says anything, so the recipe's word holds for all
        named_for_it = wanted & {given, *FORMATS[given].named_like}
        if named_for_it:
            wanted = named_for_it
    others = [name for name in files.names if apparent[name] not in wanted]
    return files.without(others, "file of another type")


def _lacks_text_column(name: str, folder: Folder) -> bool:
    """Whether the file has no column of text. Any other fault in it is reported later, when it is read."""
    try:
        next(read_rows(folder.part(name), ReadStats()), None)
    except InputError as error:
        return isinstance(error, NoColumnError)
    return False


def metadata(files: FileSet, folder: Folder) -> FileSet:
    """Pass over a side file such as metadata.csv or dataset_info.json, unless it has text or is the only file."""
    if len(files.names) <= 1:
        return files
    side_files = [name for name in files.names if _METADATA.fullmatch(bare_name(name))]
    without_text = [name for name in side_files if _lacks_text_column(name, folder)]
    return files.without(without_text, "metadata file")


def _fallback_files(names: list[str]) -> dict[str, Format]:
    """Those of the names that claim a fallback format, each with that format."""
    formats = {name: named_format(name) for name in names}
    return {name: format for name, format in formats.items() if format and FORMATS[format].is_fallback}


def without_fallbacks(files: FileSet) -> FileSet:
    """Pass over the files of fallback formats, and count them by their format."""
    fallbacks = _fallback_files(files.names)
    for format in dict.fromkeys(fallbacks.values()):
        names = [name for name in fallbacks if fallbacks[name] == format]
        files = files.without(names, f"{FORMATS[format].title or format} file")
    return files


def without_copies(files: FileSet) -> FileSet:
    """Of files that differ only in a fallback format keep one: talk.srt and talk.vtt, or srt/a.srt and vtt/a.vtt."""
    fallbacks = _fallback_files(files.names)
    order = list(FORMATS)
    first_formats: dict[tuple[str, ...], Format] = {}  # by the path without any word for its format
    copies = []
    for name in sorted(fallbacks, key=lambda name: order.index(fallbacks[name])):
        format = fallbacks[name]
        folders = [part for part in name.split("/")[:-1] if part.lower().removesuffix("s") != format]
        stem = os.path.splitext(bare_name(name))[0]
        if first_formats.setdefault((*folders, stem), format) != format:
            copies.append(name)
    return files.without(copies, "duplicate in another format")


def fallback_formats(files: FileSet, folder: Folder) -> FileSet:
    """Read subtitles, workbooks and the like only if there is nothing else, since they often repeat other files."""
    if folder.reading.format:
        return files
    usual = without_fallbacks(files)
    return usual if usual.names else without_copies(files)


# Each sees what the ones before it left. A layout whose files have no known suffix goes before `known_formats`.
DETECTORS: list[Detector] = [
    audio,
    notes,
    librispeech,
    kaldi,
    mls,
    saved_datasets,
    known_formats,
    metadata,
    fallback_formats,
    saved_splits,
    lhotse,
    spontaneous_speech,
    common_voice,
]


def corpus_files(files: FileSet, folder: Folder) -> FileSet:
    """Narrow all the files of a folder down to those that hold its text."""
    for detector in DETECTORS:
        files = detector(files, folder)
    return files
