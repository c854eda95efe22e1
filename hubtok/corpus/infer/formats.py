"""The layout of one file: what the recipe says of it, and the rest from its name and its start."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from hubtok.corpus.files import File, bare_name
from hubtok.corpus.infer import columns, tables
from hubtok.corpus.infer.doubt import Doubt, Offer
from hubtok.corpus.infer.names import is_prose, is_script, may_be_plain_text, named_format, suffix_of
from hubtok.corpus.infer.rows import NonText, json_object, not_speech, table_or_records
from hubtok.corpus.plan import DELIMITERS, TABLES, WITH_COLUMNS, Layout, Part
from hubtok.corpus.read import annotations, arrow
from hubtok.corpus.read.batches import FirstRecords, ReadStats, is_text
from hubtok.corpus.read.plain import NORMALISED_FIELD
from hubtok.corpus.read.streams import first_bytes, head, refuse_lfs_pointer
from hubtok.corpus.select import selected
from hubtok.display import excerpt
from hubtok.errors import InputError
from hubtok.recipe.schema import NONE, Format, Reading

MLS_TRANSCRIPTS = "transcripts.txt"
MLS_LINE = re.compile(r"\d+_\d+_\d{6}(?:\s+[^\t]*)?$")  # speaker, book and segment
_MAGIC: dict[bytes, Format] = {b"PAR1\x15": "parquet", arrow.FILE_MAGIC: "arrow"}
_TIERS = {"textgrid": annotations.textgrid_tiers, "elan": annotations.elan_tiers}
_WITH_OWN_SYNTAX: tuple[Format, ...] = ("srt", "textgrid", "elan", "chat", "conllu", "festival", "stm")
_WENET_TEXT = "txt"
_HEADER_WITHIN_LINES = 4  # in a file that is not named as a table
_ID_LIKE_WORD = re.compile(r"\d|\w[_-]\w")
_CERTAIN_ID_SHARE = 0.9
_LJSPEECH_LINE = re.compile(r'"?(?:(?=[^|]*[\d_./])[\w./\\:-]+|[^|]+\.(?:wav|mp3|flac|ogg))"?\|')
_NAMED_CLIP = re.compile(r"[^|]*\.(?:wav|mp3|flac|ogg)|[^|\d]*[^\W\d]")  # a recording, or a letter before any digit
_LABEL = re.compile(r'[ "]*[\w.-]*[ "]*', re.ASCII)  # a field such as a speaker's name or a duration

# The keys that a format takes beside `encoding` and `extract`. With all of them set, nothing is left to infer.
_KEYS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(WITH_COLUMNS, ("column", "split_column")),
    **dict.fromkeys(TABLES, ("column", "split_column", "delimiter", "header", "quoted")),
    **dict.fromkeys((*_TIERS, "ljspeech"), ("column",)),
    "json": ("column", "split_column", "orient"),
    "xlsx": ("column", "split_column", "header"),
}


class Probe(NamedTuple):
    """What the start of a file shows."""

    layout: Layout
    first: FirstRecords | None = None  # if it has columns, and they were looked at
    doubt: Doubt | None = None  # why a file that is read as plain text may be a table
    lines: tuple[str, ...] = ()  # all those of a file that has too few to judge by


def _given_layout(given: Reading, format: Format) -> Layout:
    keys = {key: getattr(given, key) for key in (*_KEYS.get(format, ()), "encoding", "extract")}
    if column := keys.pop("column", None):
        keys["columns"] = tuple(columns.joined_names(column))
    if "delimiter" in keys:
        keys["delimiter"] = DELIMITERS.get(keys["delimiter"], keys["delimiter"])
    if keys.get("split_column") == NONE:
        del keys["split_column"]
    return Layout(format, field=given.field if format == "json" else None, **keys)


def is_spelled_out(given: Reading) -> bool:
    """Whether the recipe says all that there is to say about how to read a file."""
    keys = () if given.format == "ljspeech" else _KEYS.get(given.format or "", ())  # its own column needs no key
    return bool(given.format) and all(getattr(given, key) is not None for key in keys)


def _is_ljspeech(lines: list[str]) -> bool:
    """Whether every line starts with a clip's id or path, and a bar."""
    return bool(lines) and all(map(_LJSPEECH_LINE.match, lines))


def _text_format(name: str, start: list[str], given: Reading) -> Format | None:
    """The format of a file that is named as text, or whose name says nothing. None for plain text."""
    lines = [line for line in start[: columns.FIRST_RECORDS] if line.strip()]
    column = given.column
    if not lines or (not column and (given.extract or is_prose(name) or is_script(name))):
        return None
    record = json_object(lines[0])
    if record and (column or columns.candidates(record, None)):
        return "jsonl"
    top = start[:_HEADER_WITHIN_LINES]
    signs = tables.delimiters(start, None, tabs=True) if column else "\t"
    header = tables.find_header(top, column, signs) if column or "\t" in "".join(top) else None
    if header and (column or len(header.cells) > 1):
        return "tsv" if header.delimiter == "\t" else "csv"
    ids = [re.split(r"[\s|]", line.strip(), maxsplit=1)[0] for line in lines]
    are_distinct = len(set(ids)) == len(ids)
    if _is_ljspeech(lines) and (column or (len(lines) > 1 and are_distinct and all(map(_NAMED_CLIP.match, lines)))):
        return "ljspeech"
    if (column or "").partition("+")[0].isdecimal() or given.delimiter:
        return "tsv"
    is_kaldi = are_distinct and sum(1 for word in ids if _ID_LIKE_WORD.search(word)) > _CERTAIN_ID_SHARE * len(ids)
    is_mls = bare_name(name) == MLS_TRANSCRIPTS and all(MLS_LINE.match(line.strip()) for line in lines)
    return "kaldi" if is_mls or (bare_name(name) == "text" and is_kaldi) else None


def _format(part: Part, start: list[str], given: Reading) -> Format | None:
    """The format of a file that has lines, where its name or the recipe leaves room. None for plain text."""
    claimed = part.layout.format
    lines = [line for line in start if line.strip()]
    if claimed in ("json", "jsonl") and lines:  # NeMo calls its JSON Lines .json, and some people an array .jsonl
        if len(lines) > 1 and json_object(lines[0]) is not None:
            return "jsonl"
        return "json" if lines[0].lstrip().startswith("[") or lines[0].strip() == "{" else claimed
    if given.format:
        return claimed
    if claimed in TABLES:
        is_list = _is_ljspeech(lines) and not given.delimiter and not tables.find_header(start, given.column, "|")
        return "ljspeech" if is_list else claimed
    if claimed == "wenet" and lines and re.fullmatch(r"\S+\.tar(?:\.gz)?", lines[0].strip()):
        raise part.error(1, "this WeNet list names shards, and holds no text. Use the `text` file that made them.")
    if claimed == "text" or (claimed == "wenet" and not any(f'"{_WENET_TEXT}"' in line for line in lines)):
        return _text_format(part.file.name, start, given)
    return "tsv" if claimed in ("stm", "ctm", "conllu") and (given.column or "").isdecimal() else claimed


def _formats_that_fit(part: Part) -> Iterator[Offer]:
    """The formats whose readers find text in a file and no fault, with the first row of each."""
    for format in _WITH_OWN_SYNTAX:
        with suppress(InputError):
            layout = probe(part.file, Reading(format=format, encoding=part.layout.encoding), "text").layout
            rows = next(selected(Part(part.file, layout), ReadStats()), None)
            if rows and (texts := [row.decode() for row in rows.text.strings() if is_text(row.decode())]):
                yield Offer({"format": format}, Offer.column("", texts).purpose)


def text_doubt(part: Part, start: list[str], non_text: NonText, plain: Format) -> Doubt:
    """The doubt about a supposed text file whose lines share something."""
    cause = f"its lines {non_text.what}, as in {excerpt(non_text.line, 80)!r}"
    offers = [*islice(_formats_that_fit(part), 1)] or non_text.offers
    more = "" if offers else "To read a part of each line, set `extract` to a pattern for it."
    offers = [*offers, Offer({"format": plain}, "if it is all text")]
    return Doubt(part.file, start.index(non_text.line) + 1, cause, offers, more)


def _plain_text(file: File, start: list[str], given: Reading, plain: Format) -> Probe:
    """Plain text. For subwords any text is text, and only records or a table are in doubt."""
    layout = _given_layout(given, "text" if given.extract else plain)
    lines = [line for line in start[: columns.FIRST_RECORDS] if line.strip()]
    if given.extract or not lines or is_prose(file.name) or is_script(file.name):
        return Probe(layout)
    if plain == "documents":
        non_text = table_or_records(lines) if len(lines) >= columns.FEWEST_ROWS else None
        return Probe(layout, doubt=text_doubt(Part(file, layout), start, non_text, plain) if non_text else None)
    if non_text := not_speech(lines):
        raise text_doubt(Part(file, layout), start, non_text, plain)
    if not may_be_plain_text(file.name) and not named_format(file.name):
        cause = f"hubtok does not read .{suffix_of(file.name)} files, and this one starts with {excerpt(lines[0])!r}"
        more = "Or set `extract` to a pattern for the text of a line, or save its text as .txt, CSV or JSON Lines."
        raise Doubt(file, None, cause, [Offer({"format": plain}, "if it is all text")], more)
    return Probe(layout, lines=tuple(lines) if len(lines) < columns.FEWEST_ROWS else ())


def _ljspeech_columns(part: Part, start: list[str]) -> tuple[str, ...]:
    """The last field that holds words, since some lists end with a speaker. None if that is LJSpeech's own."""
    fields = tables.numbered(line.split("|") for line in start if line.strip())
    fields.pop("1", None)
    if not fields:
        return ()
    worded = [number for number, cells in fields.items() if not all(map(_LABEL.fullmatch, cells))]
    chosen = (worded or list(fields))[-1]
    columns.check_is_text(part, 1, chosen, fields)
    return () if int(chosen) - 1 == NORMALISED_FIELD else (chosen,)


def _first_records(part: Part, wanted: str | None) -> tuple[Part, FirstRecords]:
    if part.layout.format == "json":
        return columns.first_of_document(part, wanted)
    if part.layout.format == "arrow":
        return part, arrow.first_records(part, columns.FIRST_RECORDS)
    if part.layout.format == "parquet":
        from hubtok.corpus.read import parquet  # which is slow to import

        return part, parquet.first_records(part, columns.FIRST_RECORDS)
    return part, columns.first_of_lines(part, wanted)


def probe(file: File, given: Reading, plain: Format, most_rows: int | None = None) -> Probe:
    """A file's layout, but for a column of splits. Raises a `Doubt` if a key must settle it.

    A table with tabs is read to its end, or else has no value for `quoted` if it has over `most_rows` rows.
    """
    claimed = given.format or named_format(file.name)
    if claimed and is_spelled_out(given) and "+" not in (given.column or "") and claimed != "ljspeech":
        return Probe(_given_layout(given, claimed))
    part = Part(file, _given_layout(given, claimed or "text"))
    refuse_lfs_pointer(part)
    if not claimed:
        claimed = next((name for magic, name in _MAGIC.items() if first_bytes(part).startswith(magic)), None)
        part = part.read_as(format=claimed or "text")
    start = [] if claimed in ("parquet", "arrow", "xlsx", *_TIERS) else head(part)
    format = _format(part, start, given)
    if format is None:
        return _plain_text(file, start, given, plain)

    part = Part(file, _given_layout(given, format))
    wanted = given.column or (_WENET_TEXT if format == "wenet" else None)
    if format in _TIERS:
        return Probe(part.layout._replace(columns=columns.text_tiers(part, _TIERS[format](part, ReadStats()), wanted)))
    if format == "ljspeech" and not wanted:
        return Probe(part.layout._replace(columns=_ljspeech_columns(part, start)))
    if format not in WITH_COLUMNS:
        return Probe(part.layout)
    if start and not any(map(str.strip, start)) and len(start) < columns.FIRST_RECORDS:
        return Probe(Layout("text", encoding=given.encoding))  # a blank file has no rows, whatever its format
    if format == "xlsx":
        part, first = tables.workbook_layout(part, wanted)
    elif format in TABLES:
        part, first = tables.table_layout(part, start, wanted)
        may_be_text = given.format != "csv" and (part.layout.delimiter == "\t" or named_format(file.name) not in TABLES)
        if given.quoted is None:
            quoted = not may_be_text or tables.quotes_are_syntax(part, first, most_rows, given.format is not None)
            part = part.read_as(quoted=quoted)
    else:
        part, first = _first_records(part, wanted)
        chosen = columns.text_columns(part, first, wanted, 1 if start else None) if first.values else ()
        part = part.read_as(columns=chosen or (wanted or "text",))
    return Probe(part.layout, first)
