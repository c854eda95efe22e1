"""A reader for each format. It obeys a part's layout, guesses nothing, and yields batches of named columns."""

from collections.abc import Callable, Iterator
from typing import get_args

from hubtok.corpus.plan import Part
from hubtok.corpus.read import annotations, arrow, excel, jsons, plain, subtitles, tables, transcripts
from hubtok.corpus.read.batches import Columns, ReadStats
from hubtok.corpus.read.streams import can_split_between_lines
from hubtok.recipe.schema import Format, LineFormat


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


def part_count(part: Part, wanted: int) -> int:
    """In how many parts workers can read a file, up to `wanted`. In most formats a row may span lines, so in one."""
    if part.layout.format == "parquet":
        from hubtok.corpus.read.parquet import row_groups

        return min(wanted, max(row_groups(part), 1))
    return wanted if part.layout.format in get_args(LineFormat) and can_split_between_lines(part) else 1
