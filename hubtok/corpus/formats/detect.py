"""Tell a file's format from the recipe, its name and its content, and hand it to that format's reader."""

from collections.abc import Iterator

from hubtok.corpus.files import Part, ReadStats
from hubtok.corpus.formats.extraction import extracted
from hubtok.corpus.formats.guard import guarded
from hubtok.corpus.formats.registry import FORMATS, Cutting, named_format
from hubtok.corpus.streams import can_be_cut, first_bytes, refuse_lfs_pointer
from hubtok.native import Ragged
from hubtok.recipe.schema import Format


def _format_by_magic(part: Part) -> Format | None:
    """The binary format that the file's first bytes announce, if any."""
    start = first_bytes(part)
    for entry in FORMATS.values():
        if entry.magic and start.startswith(entry.magic):
            return entry.name
    return None


def detect(part: Part) -> Format:
    """The format to read a file as. Raises `InputError` if its content leaves that in doubt."""
    refuse_lfs_pointer(part)
    claimed = part.reading.format or named_format(part.file.name) or _format_by_magic(part) or "text"
    sniff = FORMATS[claimed].sniff
    if sniff is None:
        return claimed
    return sniff(part, claimed)


def can_be_split(part: Part) -> bool:
    """Whether workers can each read a part of the file."""
    cutting = FORMATS[detect(part)].cutting
    if cutting is Cutting.BETWEEN_LINES:
        return can_be_cut(part)
    return cutting is Cutting.BY_READER


def read_rows(part: Part, stats: ReadStats) -> Iterator[Ragged]:
    """The raw rows of a part of a file, in batches."""
    format = detect(part)
    stats.read_as(part, format)
    stats.row_lines = None
    stats.sample_fields = None
    batches = FORMATS[format].read(part, stats)
    if part.reading.extract:
        return extracted(part, part.reading.extract, batches, stats)
    return guarded(part, format, batches, stats)
