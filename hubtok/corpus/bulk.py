"""Where the bulk of a folder's or a Hub dataset's text is. Files that are only strays beside it are not the corpus.

Only the listing is used: the files' names and sizes.
"""

import re
from collections.abc import Mapping
from enum import Enum, auto

from hubtok.corpus.files import bare_name
from hubtok.corpus.formats.names import is_audio, is_code, is_document, is_media
from hubtok.corpus.formats.registry import FORMATS, named_format
from hubtok.corpus.split_names import named_splits
from hubtok.recipe.schema import Format

NOTES = re.compile(r"(?:readme|licen[sc]e|copying)(?:\.txt|\.md|\.text|\.rst)?|requirements[\w-]*\.txt|~\$.*\.xlsx")
_NOT_DATA = re.compile(rf"readme.*|licen[sc]e.*|{NOTES.pattern}")
_BOOKKEEPING = re.compile(r"dataset_(?:infos?|dict)\.json|state\.json|\..*|.*\.(?:ipynb|cff|log|scp|md5|sha256)")
_TRANSCRIPT_NAME = re.compile(r"metadata|manifest|transcri|validated", re.IGNORECASE)
_EXCERPT_NAME = re.compile(r"sample|example|preview|demo")
_LARGE_TABLE = 1 << 20


class Text(Enum):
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


def find_text(sizes: Mapping[str, int], plain: Format, settled: Mapping[str, Format] | None = None) -> Text:
    """Where most of the text is among files with these sizes. A folder's layout has `settled` the formats of some."""
    formats = {name: named_format(name) for name in sizes if may_hold_text(name, plain)}
    unread = {name for name, format in formats.items() if format is None}
    fallback = {name: FORMATS[format] for name, format in formats.items() if format and FORMATS[format].is_fallback}
    usual = formats.keys() - unread - fallback.keys()
    if any(name in sizes for name in settled or ()) or any(_is_evidently_data(name, sizes[name]) for name in usual):
        return Text.IN_USUAL_FORMATS

    # Subtitles and the like with the name of a usual file repeat it.
    stems = set(map(_stem, usual))
    fallback_text = sum(
        sizes[name] / entry.bytes_per_text for name, entry in fallback.items() if _stem(name) not in stems
    )
    usual_bytes = sum(sizes[name] for name in usual)
    unread_bytes = sum(sizes[name] for name in unread)
    if usual and usual_bytes >= max(fallback_text, unread_bytes):
        return Text.IN_USUAL_FORMATS
    if fallback_text and sum(sizes[name] for name in fallback) >= unread_bytes:
        return Text.IN_FALLBACK_FORMATS
    return Text.ELSEWHERE
