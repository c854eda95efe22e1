"""The file formats that hubtok reads. To add one, write its reader, list it here, and add its name to `Format`."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import Enum, auto

from hubtok.corpus.files import Part, Reader, ReadStats, bare_name
from hubtok.corpus.formats import annotations, arrow, excel, jsons, plain, sniff, subtitles, tables, transcripts
from hubtok.corpus.formats import annotations as textgrid
from hubtok.corpus.formats import sniff as signatures
from hubtok.corpus.formats import transcripts as treebanks
from hubtok.engine.arrays import Ragged
from hubtok.recipe.schema import Format


class Splitting(Enum):
    """Whether a large file can be split into parts that workers read side by side."""

    NEVER = auto()  # a row may span lines, so the file must be read from its start
    BETWEEN_LINES = auto()  # if it is uncompressed UTF-8; `streams.blocks` gives a reader the lines of its part
    BY_READER = auto()  # the reader finds its share from `part.number` and `part.among`


@dataclass(frozen=True)
class FileFormat:
    """All that the rest of hubtok knows about one format."""

    name: Format  # the value of a source's `format`
    read: Reader  # yields batches of UTF-8 rows, and raises `part.error(...)` on bad input
    splitting: Splitting
    title: str | None = None  # how the message that lists readable files calls it; None leaves it out
    suffixes: tuple[str, ...] = ()  # in lower case; a folder's files that have one are read
    names: tuple[str, ...] = ()  # whole file names that count as a suffix does
    magic: bytes | None = None  # the first bytes, which identify a file whose name says nothing
    sniff: Callable[[Part, Format], Format] | None = None  # tells by the content what a file so named really is
    named_like: tuple[Format, ...] = ()  # with `format` set to this one, a folder's files of these are read too
    read_with: tuple[Format, ...] = ()  # a Hub dataset is read in one format only, but these count as the same
    has_columns: bool = False  # so that it may have a column of splits, and `column` may name several
    is_fallback: bool = False  # a folder's files of it are read only if they hold more text than the usual formats
    bytes_per_text: int = 1  # about how many bytes a fallback format takes for one of text


def _read_parquet(part: Part, stats: ReadStats) -> Iterator[Ragged]:
    """Read Parquet. Its library is slow to import, so that waits until a file needs it."""
    from hubtok.corpus.formats.parquet import read_parquet

    return read_parquet(part, stats)


def _unless_table(part: Part, claimed: Format) -> Format:
    """Believe a file's name, unless the recipe's `column` asks for it to be read as a table."""
    if signatures.has_numbered_column(part):
        return sniff.text_format(part, claimed)
    return claimed


_ENTRIES = [
    FileFormat(
        "text",
        plain.read_lines,
        Splitting.BETWEEN_LINES,
        title="text",
        suffixes=(".txt", ".text"),
        sniff=sniff.text_format,
    ),
    FileFormat("documents", plain.read_documents, Splitting.BETWEEN_LINES, named_like=("text",)),
    FileFormat(
        "jsonl",
        jsons.read_jsonl,
        Splitting.BETWEEN_LINES,
        title="JSON Lines",
        has_columns=True,
        suffixes=(".jsonl", ".ndjson"),
        sniff=sniff.json_format,
        read_with=("json",),
    ),
    FileFormat(
        "json",
        jsons.read_json,
        Splitting.NEVER,
        title="JSON",
        has_columns=True,
        suffixes=(".json",),
        sniff=sniff.json_format,
        read_with=("jsonl",),
    ),
    FileFormat(
        "csv",
        tables.read_csv,
        Splitting.NEVER,
        title="CSV",
        has_columns=True,
        suffixes=(".csv",),
        sniff=sniff.table_format,
    ),
    FileFormat(
        "tsv",
        tables.read_tsv,
        Splitting.NEVER,
        title="TSV",
        has_columns=True,
        suffixes=(".tsv",),
        sniff=sniff.table_format,
    ),
    FileFormat(
        "parquet",
        _read_parquet,
        Splitting.BY_READER,
        title="Parquet",
        has_columns=True,
        suffixes=(".parquet",),
        magic=b"PAR1\x15",
    ),
    FileFormat("kaldi", plain.read_kaldi, Splitting.BETWEEN_LINES, suffixes=(".trans.txt",), named_like=("text",)),
    FileFormat("ljspeech", plain.read_ljspeech, Splitting.BETWEEN_LINES, named_like=("csv", "text")),
    # Of two files that differ only in these formats, the earlier format's is read.
    FileFormat(
        "arrow",
        arrow.read_arrow,
        Splitting.NEVER,
        title="Arrow",
        has_columns=True,
        suffixes=(".arrow",),
        magic=arrow.FILE_MAGIC,
        is_fallback=True,
    ),
    FileFormat(
        "srt",
        subtitles.read_subtitles,
        Splitting.NEVER,
        title="SRT",
        suffixes=(".srt",),
        bytes_per_text=2,
        is_fallback=True,
    ),
    FileFormat(
        "vtt",
        subtitles.read_subtitles,
        Splitting.NEVER,
        title="WebVTT",
        suffixes=(".vtt",),
        bytes_per_text=2,
        is_fallback=True,
    ),
    FileFormat(
        "stm",
        transcripts.read_stm,
        Splitting.NEVER,
        title="STM",
        suffixes=(".stm",),
        bytes_per_text=2,
        sniff=_unless_table,
        is_fallback=True,
    ),
    FileFormat(
        "textgrid",
        textgrid.read_textgrid,
        Splitting.NEVER,
        title="TextGrid",
        suffixes=(".textgrid",),
        bytes_per_text=10,
        is_fallback=True,
    ),
    FileFormat(
        "elan",
        annotations.read_elan,
        Splitting.NEVER,
        title="ELAN",
        suffixes=(".eaf",),
        bytes_per_text=15,
        is_fallback=True,
    ),
    FileFormat(
        "chat",
        annotations.read_chat,
        Splitting.NEVER,
        title="CHAT",
        suffixes=(".cha",),
        bytes_per_text=3,
        is_fallback=True,
    ),
    FileFormat(
        "ctm",
        transcripts.read_ctm,
        Splitting.NEVER,
        title="CTM",
        suffixes=(".ctm",),
        sniff=_unless_table,
        bytes_per_text=5,
        is_fallback=True,
    ),
    FileFormat(
        "conllu",
        treebanks.read_conllu,
        Splitting.NEVER,
        title="CoNLL-U",
        suffixes=(".conllu",),
        bytes_per_text=10,
        sniff=_unless_table,
        is_fallback=True,
    ),
    FileFormat("festival", transcripts.read_festival, Splitting.NEVER, names=("txt.done.data",), is_fallback=True),
    FileFormat(
        "wenet",
        transcripts.read_wenet,
        Splitting.BETWEEN_LINES,
        names=("data.list",),
        bytes_per_text=2,
        sniff=sniff.text_format,
        is_fallback=True,
    ),
    FileFormat(
        "xlsx", excel.read_xlsx, Splitting.NEVER, title="Excel", has_columns=True, suffixes=(".xlsx",), is_fallback=True
    ),
]

FORMATS: dict[Format, FileFormat] = {entry.name: entry for entry in _ENTRIES}
_BY_SUFFIX: dict[str, Format] = {suffix: entry.name for entry in _ENTRIES for suffix in entry.suffixes}
_BY_NAME: dict[str, Format] = {name: entry.name for entry in _ENTRIES for name in entry.names}
_COMPOUND_SUFFIXES = [suffix for suffix in _BY_SUFFIX if suffix.count(".") > 1]


def named_format(name: str) -> Format | None:
    """The format that a file's name claims. A compound suffix such as .trans.txt goes before .txt."""
    bare = bare_name(name)
    if bare in _BY_NAME:
        return _BY_NAME[bare]
    for suffix in _COMPOUND_SUFFIXES:
        if bare.endswith(suffix):
            return _BY_SUFFIX[suffix]
    return _BY_SUFFIX.get(os.path.splitext(bare)[1])


def may_have_columns(name: str) -> bool:
    """Whether a file of this name may be a table, as one that is named as text may."""
    format = named_format(name)
    return format in (None, "text") or (format is not None and FORMATS[format].has_columns)


def counts_for(format: Format | None, given: Format | None) -> bool:
    """Whether a file that is named for `format` counts as known, if the recipe's `format` is `given`.

    A fallback format's name says nothing to a recipe that sets another format.
    """
    if format is None:
        return False
    return given in (None, format) or not FORMATS[format].is_fallback


def format_titles() -> str:
    """The readable formats, for a message: `text, JSON Lines, ... or Excel`."""
    *titles, last = [entry.title for entry in FORMATS.values() if entry.title]
    return f"{', '.join(titles)} or {last}"
