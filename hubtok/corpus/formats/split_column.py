"""A table's `split` column. In Common Voice Spontaneous Speech it picks the rows; elsewhere it is only warned of."""

from collections.abc import Iterator

from hubtok.corpus.files import Part, ReadStats
from hubtok.corpus.formats.columns import candidates
from hubtok.corpus.split_names import usual_name
from hubtok.errors import listing

Records = Iterator[tuple[int, list[str]]]  # each row's line number and fields

_SPONTANEOUS_SPEECH_COLUMNS = ("audio_file", "prompt", "transcription", "split")


def is_spontaneous_speech(header: list[str]) -> bool:
    """Whether a header is that of a Common Voice Spontaneous Speech corpus."""
    return all(candidates(header, name) for name in _SPONTANEOUS_SPEECH_COLUMNS)


def _split_of(record: list[str], column: int) -> str:
    """A row's split as it is written. It is empty if the row is in none."""
    return record[column].strip() if column < len(record) else ""


def _rows_of_wanted_splits(part: Part, records: Records, column: int, stats: ReadStats) -> Records:
    """The rows of the source's splits, `train` by default. A corpus that has not been split is all training text."""
    rows = list(records)
    present = {_split_of(record, column) for _, record in rows} - {""}
    wanted = {usual_name(name.strip()) for name in (part.reading.split or "train").split("+")}
    if not present and wanted == {"train"}:
        yield from rows
        return
    missing = wanted - {usual_name(name) for name in present}
    if missing:
        advice = f"Set `split` to one of: {listing(sorted(present))}." if present else "Take `split` out."
        raise part.error(None, f"no row is of the split {listing(sorted(missing))}. {advice}")
    for line, record in rows:
        if usual_name(_split_of(record, column)) in wanted:
            yield line, record
        else:
            stats.skipped["row of another split"] += 1


def _all_rows_with_warning(part: Part, records: Records, column: int, stats: ReadStats) -> Records:
    """Every row, with a warning as soon as two are of different splits."""
    seen: set[str] = set()
    for line, record in records:
        split = _split_of(record, column)
        if split and len(seen) < 2:
            seen.add(split)
            if len(seen) == 2:
                stats.warnings.append(
                    f"{part.file.name}: its `split` column holds {listing(sorted(seen))}, and all its rows are read. "
                    "To keep splits apart, save each as a file of its own."
                )
        yield line, record


def by_split(part: Part, header: list[str], records: Records, stats: ReadStats) -> Records:
    """The records to read of a table with this header."""
    names = candidates(header, "split")
    if not names:
        return records
    column = header.index(names[0])
    if is_spontaneous_speech(header):
        return _rows_of_wanted_splits(part, records, column, stats)
    return _all_rows_with_warning(part, records, column, stats)
