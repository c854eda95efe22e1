"""A reader for each format. It obeys a part's layout, guesses nothing, and yields batches of named columns."""

from collections.abc import Callable, Iterator

from hubtok.corpus.plan import Part
from hubtok.corpus.read import annotations, arrow, excel, jsons, plain, subtitles, tables, transcripts
from hubtok.corpus.read.batches import Columns, ReadStats
from hubtok.corpus.read.streams import can_split_between_lines
from hubtok.recipe.schema import Format


def _read_parquet(part: Part, stats: ReadStats) -> Iterator[Columns]:
    """Read Parquet. Its library is slow to import, so that waits until a file needs it."""
    from hubtok.corpus.read.parquet import read_parquet

    return read_parquet(part, stats)


READERS: dict[Format, Callable[[Part, ReadStats], Iterator[Columns]]] = {
    "text": plain.read_lines,
    "documents": plain.read_documents,
    "kaldi": plain.read_kaldi,
    "ljspeech": plain.read_ljspeech,
    "jsonl": jsons.read_jsonl,
    "wenet": jsons.read_jsonl,
    "json": jsons.read_json,
    "csv": tables.read_table,
    "tsv": tables.read_table,
    "parquet": _read_parquet,
    "arrow": arrow.read_arrow,
    "xlsx": excel.read_xlsx,
    "srt": subtitles.read_subtitles,
    "vtt": subtitles.read_subtitles,
    "textgrid": annotations.read_textgrid,
    "elan": annotations.read_elan,
    "chat": annotations.read_chat,
    "stm": transcripts.read_stm,
    "ctm": transcripts.read_ctm,
    "conllu": transcripts.read_conllu,
    "festival": transcripts.read_festival,
}
_A_RECORD_A_LINE = ("text", "documents", "kaldi", "ljspeech", "jsonl", "wenet")


def can_be_split(part: Part) -> bool:
    """Whether workers can each read a part of the file. In most formats a row may span lines, so they cannot."""
    if part.layout.format in _A_RECORD_A_LINE:
        return can_split_between_lines(part)
    return part.layout.format == "parquet"
