"""Tell a file's format from its name and its first lines, and hand it to its reader. Doubt is an error, not a guess."""

import json
import re
from collections.abc import Callable, Iterator
from functools import partial

from hubtok.corpus.files import Part, ReadStats, bare_name, named_format
from hubtok.corpus.formats import jsons, plain, tables
from hubtok.corpus.formats.columns import candidates
from hubtok.corpus.streams import can_be_cut, first_bytes, head
from hubtok.native import Ragged
from hubtok.recipe.schema import Format

_UTTERANCE_ID = re.compile(r"(?=\S*\d)(?=\S*[A-Za-z_-])[\w./@#+=-]{3,}\w[ \t]|\d+\t|\d{4,} ", re.ASCII)
_LJSPEECH_LINE = re.compile(r'"?(?:[\w./\\:-]+|[^|]+\.(?:wav|mp3|flac|ogg))"?\|')
_SAMPLE = 200  # lines


def _read_parquet(part: Part, watch: ReadStats) -> Iterator[Ragged]:
    from hubtok.corpus.formats.parquet import read_parquet

    return read_parquet(part, watch)


_READERS: dict[Format, Callable[[Part, ReadStats], Iterator[Ragged]]] = {
    "text": plain.read_lines,
    "documents": plain.read_documents,
    "kaldi": plain.read_kaldi,
    "ljspeech": plain.read_ljspeech,
    "jsonl": jsons.read_jsonl,
    "json": jsons.read_json,
    "csv": partial(tables.read_table, tabs=False),
    "tsv": partial(tables.read_table, tabs=True),
    "parquet": _read_parquet,
}


def _object_on(line: str) -> dict[str, object] | None:
    try:
        return json.loads(line, strict=False) if line.lstrip().startswith("{") else None
    except (ValueError, RecursionError):
        return None


def _json_format(filled: list[str], named: Format) -> Format:
    """NeMo calls its JSON Lines .json, and some people call an array .jsonl."""
    if len(filled) > 1 and _object_on(filled[0]) is not None:
        return "jsonl"
    spread = bool(filled) and (filled[0].lstrip().startswith("[") or filled[0].strip() == "{")
    return "json" if spread else named


def _is_ljspeech(filled: list[str]) -> bool:
    ids = [line.partition("|")[0] for line in filled]
    return bool(filled) and all(map(_LJSPEECH_LINE.match, filled)) and all(re.search(r"[\d_./]", id) for id in ids)


def _plain_format(part: Part, start: list[str], filled: list[str]) -> Format:
    column = part.reading.column
    if (record := _object_on(filled[0])) and (column or candidates(record, None)):
        return "jsonl"
    header = tables.find_header(start[:4], column, tabs=True) if "\t" in "".join(start[:4]) or column else None
    if header and (column or (header.delimiter == "\t" and len(header.header) > 1)):
        return "tsv" if header.delimiter == "\t" else "csv"
    if _is_ljspeech(filled) and (column or len({line.partition("|")[0] for line in filled}) == len(filled) > 1):
        if not column and not all(re.match(r"[^|]*\.(?:wav|mp3|flac|ogg)|[^|\d]*[^\W\d]", line) for line in filled):
            advice = f"Set `format: ljspeech` if they are ids, or `format: {part.reading.plain}` if they are text."
            raise part.error(start.index(filled[0]) + 1, f"the lines start with a number and a bar. {advice}")
        return "ljspeech"
    if column and column.isdecimal():
        return "tsv"
    if bare_name(part.file.name) == "text":
        firsts = [line.split()[0] for line in filled]
        share = sum(bool(re.search(r"\d|\w[_-]\w", first)) for first in firsts) / len(firsts)
        doubtful = share > 0.3
        if share > 0.9 and len(set(firsts)) == len(firsts):
            return "kaldi"
    else:
        doubtful = len(filled) > 1 and all(_UTTERANCE_ID.match(line + " ") for line in filled)
        doubtful = doubtful and any(len(line.split()) > 1 for line in filled)
    if doubtful:
        raise part.error(
            start.index(filled[0]) + 1,
            f"the lines start with what may be utterance ids, such as {filled[0].split()[0][:40]}. "
            f"Set `format: kaldi` to drop each line's first word, or `format: {part.reading.plain}` to keep it.",
        )
    return part.reading.plain


def detect(part: Part) -> Format:
    named = part.reading.format or named_format(part.file.name)
    if named and (named in ("kaldi", "parquet") or (part.reading.format and named not in ("json", "jsonl"))):
        return named
    if not named and first_bytes(part).startswith(b"PAR1\x15"):
        return "parquet"
    start = head(part)
    filled = [line for line in start[:_SAMPLE] if line.strip()]
    if named in ("json", "jsonl"):
        return _json_format(filled, named)
    if named in ("csv", "tsv"):
        return "ljspeech" if _is_ljspeech(filled) and not tables.find_header(start, part.reading.column) else named
    return _plain_format(part, start, filled) if filled else part.reading.plain


def can_be_split(part: Part) -> bool:
    """Whether workers can each read a part. A quoted field may hold line ends, so a table cannot be split."""
    found = detect(part)
    return found == "parquet" or (found not in ("json", "csv", "tsv") and can_be_cut(part))


def read_rows(part: Part, watch: ReadStats) -> Iterator[Ragged]:
    found = detect(part)
    watch.read_as(part, found)
    return _READERS[found](part, watch)
