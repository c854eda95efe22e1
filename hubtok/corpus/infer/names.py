"""What a file's name says: that it has a format, that it is plain text or code, or that it holds no text."""

import os
import re
from functools import cache

from hubtok.corpus.files import bare_name
from hubtok.corpus.split_names import is_split_name
from hubtok.recipe.schema import Format

# Of two files that differ only in these endings, the later is read without the rows of the earlier.
ENDINGS: dict[str, Format] = {
    ".parquet": "parquet", ".trans.txt": "kaldi", ".txt": "text", ".text": "text", ".jsonl": "jsonl",
    ".ndjson": "jsonl", ".json": "json", ".csv": "csv", ".tsv": "tsv", ".arrow": "arrow", ".srt": "srt", ".vtt": "vtt",
    ".stm": "stm", ".textgrid": "textgrid", ".eaf": "elan", ".cha": "chat", ".ctm": "ctm", ".conllu": "conllu",
    ".xlsx": "xlsx",
}  # fmt: skip
_WHOLE_NAMES: dict[str, Format] = {"txt.done.data": "festival", "data.list": "wenet"}
_NOTES = re.compile(
    r"(?:(?i:readme|licen[sc]e)|COPYING)(?i:\.txt|\.md|\.text|\.rst)?|requirements(?:[-_](?:dev|test|docs?))?\.txt"
    r"|~\$.*\.xlsx|dataset_(?:infos?|dict)\.json|.*\.(?:cff|scp|md5|sha256)"
)
_ARCHIVE = re.compile(r"zip|tar|tgz|7z|rar")
_OF_RECORDINGS = re.compile(r"audio|wav|flac|mp3|clip|image|video", re.IGNORECASE)
_MANIFEST = re.compile(r"(?:metadata|manifest|transcri|validated).*\.(?:[ct]sv|jsonl?|parquet)", re.IGNORECASE)
_PROSE = {"md", "markdown", "mdx", "rst", "adoc"}
_PLAIN = re.compile(r"|\d+|te?xt|src|tgt|trg|raw|tok(?:ens)?|clean(?:ed)?|norm(?:alized)?|sent(?:ence)?s?|lab|utf8")
_CODE = re.compile(
    r"py[ix]?|pxd|c|h|cc|cpp|cxx|hh|hpp|cuh?|mm?|cs|java|kts?|scala|groovy|go|rs|swift|zig|nim|d|dart|[cm]?jsx?|tsx?|vue"
    r"|svelte|css|scss|less|php|rb|p[lm]|lua|r|jl|exs?|erl|hs|mli?|fs|clj|el|lisp|scm|rkt|elm|sh|bash|zsh|ps1|bat|sql"
    r"|f(?:90|95)?|pas|ad[abs]|cob|vb|asm|s|s?v|vhdl?|sol|proto|tf|tcl|awk|mk|cmake|gradle|lean|nix|ya?ml|toml|ini|cfg"
)
_LANGUAGE = re.compile(r"([a-z]{2,3})(?:[-_](?:[a-z]{2}|[a-z]{4}))?")
_AUDIO = (".wav", ".flac", ".mp3", ".ogg", ".opus", ".m4a", ".aac", ".sph", ".wma", ".webm", ".mp4", ".aiff", ".aif")
_MEDIA = re.compile(
    r"png|jpe?g|gif|webp|svg|tiff?|bmp|ico|mov|avi|mkv|mpe?g|np[yz]|pth?|ark|mel|safetensors|pyc|so|pfsx"
    r"|woff2?|[ot]tf|ckpt|onnx|gguf"
)


def named_format(name: str) -> Format | None:
    bare = bare_name(name)
    ending = ".trans.txt" if bare.endswith(".trans.txt") else os.path.splitext(bare)[1]
    return _WHOLE_NAMES.get(bare) or ENDINGS.get(ending)


def is_notes(name: str) -> bool:
    """Whether the name is that of a README, a licence, a checksum or the like, which is about the text."""
    return _NOTES.fullmatch(os.path.basename(name)) is not None


def packed_media(names: list[str]) -> list[str]:
    """The archives that hold recordings or pictures, by their own names or by that of a table of transcripts."""
    archives = [name for name in names if _ARCHIVE.fullmatch(suffix_of(name))]
    has_manifest = bool(archives) and any(map(_MANIFEST.search, names))
    return [name for name in archives if has_manifest or _OF_RECORDINGS.search(name)]


def suffix_of(name: str) -> str:
    """A file's suffix in lower case, without its dot and without that of any compression."""
    return os.path.splitext(bare_name(name))[1][1:]


def is_prose(name: str) -> bool:
    return suffix_of(name) in _PROSE


def is_code(name: str) -> bool:
    return _CODE.fullmatch(suffix_of(name)) is not None


def is_audio(name: str) -> bool:
    return name.lower().endswith(_AUDIO)


def is_media(name: str) -> bool:
    """Whether the name is that of a picture, a film, an array or the like, which has its text in another file."""
    return _MEDIA.fullmatch(suffix_of(name)) is not None


@cache
def is_language(suffix: str) -> bool:
    """Whether a suffix is a language that has a two-letter code. Nearly any three letters name some language."""
    found = _LANGUAGE.fullmatch(suffix)
    if found is None:
        return False
    from langcodes import standardize_tag, tag_is_valid  # whose tables take a fifth of a second to load

    has_region = found[1] != suffix
    return tag_is_valid(found[1]) and (has_region or len(standardize_tag(found[1])) == 2)


def is_script(name: str) -> bool:
    """Whether a name settles that the file is code. One such as `train.pl` may be Polish instead."""
    return is_code(name) and not is_language(suffix_of(name))


def may_be_plain_text(name: str) -> bool:
    """Whether a name leaves open that the file is plain text, as `wiki_00`, `train.hi` and `notes.md` do."""
    suffix = suffix_of(name)
    is_listed = _PLAIN.fullmatch(suffix) or is_prose(name) or is_code(name)
    return bool(is_listed) or is_split_name(suffix) or is_language(suffix)
