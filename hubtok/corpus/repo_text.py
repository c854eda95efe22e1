"""Whether a Hub dataset's readable files are its text, or only strays beside data in another format.

Only the listing is used: the files' names and sizes.
"""

import re
from collections.abc import Mapping
from enum import Enum, auto

from hubtok.corpus.files import bare_name
from hubtok.corpus.formats.registry import FORMATS, named_format
from hubtok.corpus.layouts import is_audio
from hubtok.corpus.split_names import named_splits
from hubtok.recipe.schema import Format

_NOT_DATA = re.compile(r"readme.*|licen[sc]e.*|requirements.txt")
_BOOKKEEPING = re.compile(r"dataset_(?:infos?|dict)\.json|state\.json")
# Pictures and films, which like audio come with their text in another file, and a repo's code and notes.
_NEVER_THE_TEXT = re.compile(r"\..*|.*\.(?:png|jpe?g|gif|webp|svg|tiff?|bmp|mov|avi|mkv|md|py|ipynb|sh|ya?ml|cff)")
_TRANSCRIPT_NAME = re.compile(r"metadata|manifest|transcri|validated", re.IGNORECASE)
_EXCERPT_NAME = re.compile(r"sample|example|preview|demo")
_LARGE_TABLE = 1 << 20


class Text(Enum):
    """Where the text is, among some files."""

    IN_USUAL_FORMATS = auto()
    IN_FALLBACK_FORMATS = auto()
    ELSEWHERE = auto()  # in formats that hubtok does not read


def data_format(name: str) -> Format | None:
    """The format that a repo's file is named for, or None if it is not data."""
    if _NOT_DATA.fullmatch(bare_name(name)):
        return None
    return named_format(name)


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


def find_text(sizes: Mapping[str, int]) -> Text:
    """Where the text is among files with these sizes, by which formats have most of the bytes."""
    usual = {}
    fallback = {}
    unread_bytes = 0
    for name, size in sizes.items():
        bare = bare_name(name)
        if is_audio(name) or any(kind.fullmatch(bare) for kind in (_NOT_DATA, _BOOKKEEPING, _NEVER_THE_TEXT)):
            continue
        format = named_format(name)
        if format is None:
            unread_bytes += size
        elif FORMATS[format].is_fallback:
            fallback[name] = size
        else:
            usual[name] = size

    # Subtitles and the like are larger than the text that they accompany, so only Arrow counts against it.
    arrow_bytes = sum(size for name, size in fallback.items() if named_format(name) == "arrow")
    if usual and sum(usual.values()) >= unread_bytes + arrow_bytes:
        return Text.IN_USUAL_FORMATS
    if any(_is_evidently_data(name, size) for name, size in usual.items()):
        return Text.IN_USUAL_FORMATS
    if fallback and sum(fallback.values()) >= unread_bytes:
        return Text.IN_FALLBACK_FORMATS
    return Text.ELSEWHERE
