"""Folder layouts: which files of a folder are the corpus, and which are audio, notes, indexes or copies.

A detector takes the files that are left and the folder that holds them, and returns the files to go on with. It may
pass some over (`FileSet.without`) or settle their format (`FileSet.read_as`). If it does not recognize its layout, it
returns the files as they are. A folder may hold tens of thousands of files, so a detector must take linear time.
"""

import glob
import os
import posixpath
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from enum import Enum, auto

from hubtok.corpus.files import ReadStats, bare_name
from hubtok.corpus.fileset import FileSet, Folder
from hubtok.corpus.formats.columns import NoColumnError
from hubtok.corpus.formats.detect import read_rows
from hubtok.corpus.formats.fields import shown, yaml_string
from hubtok.corpus.formats.names import is_audio, is_code, is_document, is_media, may_be_plain_text, suffix_of
from hubtok.corpus.formats.registry import FORMATS, counts_for, named_format
from hubtok.corpus.known_layouts import common_voice, lhotse, mls, saved_datasets, saved_splits, spontaneous_speech
from hubtok.corpus.split_names import named_splits
from hubtok.corpus.streams import head
from hubtok.display import size_text
from hubtok.errors import InputError, bullets, plural
from hubtok.recipe.schema import Format

NOTES = re.compile(r"(?:readme|licen[sc]e|copying)(?:\.txt|\.md|\.text|\.rst)?|requirements[\w-]*\.txt|~\$.*\.xlsx")
_NOT_DATA = re.compile(rf"readme.*|licen[sc]e.*|{NOTES.pattern}")
_BOOKKEEPING = re.compile(r"dataset_(?:infos?|dict)\.json|state\.json|\..*|.*\.(?:ipynb|cff|log|scp|md5|sha256)")
_TRANSCRIPT_NAME = re.compile(r"metadata|manifest|transcri|validated", re.IGNORECASE)
_EXCERPT_NAME = re.compile(r"sample|example|preview|demo")
_LARGE_TABLE = 1 << 20

Detector = Callable[[FileSet, Folder], FileSet]

_LIBRISPEECH_NOTES = {"books.txt", "chapters.txt", "speakers.txt"}
_METADATA = re.compile(
    r"metadata(?:[_-][\w-]+)?\.(?:[ct]sv|jsonl?|parquet|txt)|dataset_(?:infos?|dict)\.json|state\.json|config\.json"
)
_OTHER_TYPE = "file of another type"
_MOST_CHOICES = 6  # types of file in a message
_MOST_FILES_SHOWN = 6  # of one type
_KALDI_INDEXES = {"wav.scp", "utt2spk", "feats.scp"}


class TextLocation(Enum):
    """Where the text is, among some files."""

    IN_USUAL_FORMATS = auto()
    IN_FALLBACK_FORMATS = auto()
    ELSEWHERE = auto()  # in files whose names are those of no format that hubtok reads


def data_format(name: str) -> Format | None:
    """The format that a repo's file is named for, or None if it is not data."""
    if _NOT_DATA.fullmatch(bare_name(name)):
        return None
    return named_format(name)


def may_hold_text(name: str, plain: Format) -> bool:
    """Whether a file may be a part of the corpus. Code is that only where plain text is read as documents."""
    bare = bare_name(name)
    if is_audio(name) or is_media(name) or _BOOKKEEPING.fullmatch(bare) or NOTES.fullmatch(bare):
        return False
    if named_format(name):
        return True
    is_script = is_code(name) and is_document(name) and plain != "documents"
    return not is_script and not _NOT_DATA.fullmatch(bare)


def _is_evidently_data(name: str, size: int) -> bool:
    """Whether a file is the text even beside far larger ones, as a table of transcripts is beside archives of audio."""
    format = data_format(name)
    bare = bare_name(name)
    if _EXCERPT_NAME.search(bare):
        return False
    if format in ("parquet", "kaldi"):
        return True
    if format in ("csv", "tsv", "jsonl"):
        return size >= _LARGE_TABLE or bool(named_splits(name)) or _TRANSCRIPT_NAME.search(name) is not None
    return format == "json" and "manifest" in bare


def _stem(name: str) -> str:
    """A file's name without its folder and its suffixes."""
    return bare_name(name).partition(".")[0]


def find_text(sizes: Mapping[str, int], plain: Format, settled: Mapping[str, Format] | None = None) -> TextLocation:
    """Where most of the text is among files with these sizes. A folder's layout has `settled` the formats of some."""
    formats = {name: named_format(name) for name in sizes if may_hold_text(name, plain)}
    unread = {name for name, format in formats.items() if format is None}
    fallback = {name: FORMATS[format] for name, format in formats.items() if format and FORMATS[format].is_fallback}
    usual = formats.keys() - unread - fallback.keys()
    if any(name in sizes for name in settled or ()) or any(_is_evidently_data(name, sizes[name]) for name in usual):
        return TextLocation.IN_USUAL_FORMATS

    # Subtitles and the like with the name of a usual file repeat it.
    stems = set(map(_stem, usual))
    fallback_text = sum(
        sizes[name] / entry.bytes_per_text for name, entry in fallback.items() if _stem(name) not in stems
    )
    usual_bytes = sum(sizes[name] for name in usual)
    unread_bytes = sum(sizes[name] for name in unread)
    if usual and usual_bytes >= max(fallback_text, unread_bytes):
        return TextLocation.IN_USUAL_FORMATS
    if fallback_text and sum(sizes[name] for name in fallback) >= unread_bytes:
        return TextLocation.IN_FALLBACK_FORMATS
    return TextLocation.ELSEWHERE


def audio(files: FileSet, folder: Folder) -> FileSet:
    """Pass over recordings."""
    return files.without(filter(is_audio, files.names), "audio file")


def notes(files: FileSet, folder: Folder) -> FileSet:
    """Pass over READMEs, licences and requirements, and the lock file that Excel keeps beside an open workbook."""
    found = [name for name in files.names if NOTES.fullmatch(bare_name(name))]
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


def _of_given_format(files: FileSet, given: Format) -> FileSet:
    """Pass over files of no known format, and prefer those that are named for the recipe's `format`."""
    apparent = {name: _apparent_format(name, files) for name in files.names}
    wanted = {format for format in apparent.values() if counts_for(format, given)}
    if not wanted:
        return files  # no name says anything, so the recipe's word holds for all
    wanted = wanted & {given, *FORMATS[given].named_like} or wanted
    return files.without((name for name in files.names if apparent[name] not in wanted), _OTHER_TYPE)


def _lacks_text_column(name: str, folder: Folder) -> bool:
    """Whether the file has no column of text. Any other fault in it is reported later, when it is read."""
    try:
        next(read_rows(folder.part(name).with_reading(allows_strays=False), ReadStats()), None)
    except InputError as error:
        return isinstance(error, NoColumnError)
    return False


def metadata(files: FileSet, folder: Folder) -> FileSet:
    """Pass over a side file such as metadata.csv or dataset_info.json, unless it has text or is the only file."""
    side_files = [name for name in files.names if _METADATA.fullmatch(bare_name(name))]
    if not side_files or sum(may_hold_text(name, folder.reading.plain) for name in files.names) <= 1:
        return files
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


def _choice(folder: Folder, pattern: str, names: list[str]) -> str:
    """The key that reads some of a folder's files, and how the largest of them starts."""
    largest = max(names, key=folder.size)
    start = ""
    with suppress(InputError):
        start = next((f", such as {shown(line)}" for line in head(folder.part(largest)) if line.strip()), "")
    path = posixpath.join(glob.escape(folder.shown), pattern)
    size = size_text(sum(map(folder.size, names)))
    return f"`path: {yaml_string(path)}` for {plural(len(names), 'file')} ({size}){start}"


def _bulk_not_read(names: list[str], folder: Folder) -> InputError:
    """The error for a folder whose bulk is in files that are not read unasked. It offers each type of file."""
    by_ending: dict[str, list[str]] = {}
    for name in sorted(names, key=folder.size, reverse=True):
        base = posixpath.basename(name)
        suffixes = base[len(os.path.splitext(bare_name(name))[0]) :]
        start = re.split(r"\d", base, maxsplit=1)[0] if base != base.rstrip("0123456789") else base
        pattern = f"*{glob.escape(suffixes)}" if suffix_of(name) else f"{glob.escape(start)}{'*' * (start != base)}"
        by_ending.setdefault(pattern, []).append(name)
    largest_first = sorted(by_ending.items(), key=lambda item: -sum(map(folder.size, item[1])))
    choices = []
    for pattern, group in largest_first[:_MOST_CHOICES]:
        choices.append(_choice(folder, f"**/{pattern}", group))
        if 1 < len(group) <= _MOST_FILES_SHOWN:
            choices += [_choice(folder, glob.escape(name), [name]) for name in sorted(group)]
    cause = f"Most of {folder.source.path} is in files whose names do not say that they are the text"
    return InputError(f"{cause}. Set one of these:{bullets(choices)}")


def bulk(files: FileSet, folder: Folder) -> FileSet:
    """Keep the files of the formats that hold most of the text. Raises if that is in files of no known format.

    Subtitles, workbooks and the like often repeat other files, so they are never read together with the usual formats.
    """
    if folder.reading.format:
        return _of_given_format(files, folder.reading.format)
    plain = folder.reading.plain
    known = {name: format for name in files.names if (format := _apparent_format(name, files))}
    candidates = [name for name in files.names if name in known or may_hold_text(name, plain)]
    settled = {name: format for name, format in known.items() if not named_format(name)}
    others = [name for name in candidates if name not in known]
    readable = files.without(set(files.names) - known.keys(), _OTHER_TYPE)
    usual = without_fallbacks(readable)
    if not others and len(usual.names) == len(readable.names):
        return readable  # which spares a look at each file's size

    text = find_text({name: folder.size(name) for name in candidates}, plain, settled)
    if text is TextLocation.IN_USUAL_FORMATS:
        return usual
    if text is TextLocation.IN_FALLBACK_FORMATS:
        return without_copies(readable.without(usual.names, _OTHER_TYPE))
    documents = {name for name in others if is_document(name)}
    if not known and 2 * sum(map(folder.size, documents)) > sum(map(folder.size, others)):
        return files.without(set(files.names) - documents, _OTHER_TYPE)
    raise _bulk_not_read(candidates, folder)


def strays_of_glob(files: FileSet, folder: Folder) -> FileSet:
    """Where strays are allowed, pass over the files of unknown types that a wide glob matches, unless they are most."""
    reading = folder.reading
    if not reading.allows_strays or reading.format or reading.column or reading.extract:
        return files
    unknown = [name for name in files.names if not named_format(name) and not may_be_plain_text(name)]
    counted = [name for name in files.names if not is_media(name)] if unknown else []
    if 2 * sum(folder.size(name) for name in unknown if not is_media(name)) >= sum(map(folder.size, counted)):
        return files
    return files.without(unknown, _OTHER_TYPE)


# Each sees what the ones before it left. A layout whose files have no known suffix goes before `bulk`.
DETECTORS: list[Detector] = [
    audio,
    notes,
    librispeech,
    kaldi,
    mls,
    saved_datasets,
    metadata,
    bulk,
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
