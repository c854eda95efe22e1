"""Apply a source's `extract` to the rows that a reader gives."""

from collections.abc import Iterator

from hubtok.cleaning.removal import TimedPattern
from hubtok.corpus.files import Part, ReadStats
from hubtok.display import excerpt
from hubtok.errors import InputError
from hubtok.native import Ragged


class _TimedExtraction(TimedPattern):
    """A function that gives the group of a pattern's first match in a row. It is empty if the group took no part."""

    key = "extract"

    def _apply(self, row: str, timeout: float | None) -> str:
        """Make one attempt. Raises `InputError` if the row does not match."""
        found = self._pattern.search(row, timeout=timeout)
        if found is None:
            raise InputError(f"`extract` does not match {excerpt(row)!r}. Widen the pattern, or fix the row.")
        text: str = found[1] or ""
        return text


def extracted(part: Part, pattern: str, batches: Iterator[Ragged], stats: ReadStats) -> Iterator[Ragged]:
    """Replace each row by the pattern's group. A blank row stays blank, and any other must match."""
    extract = _TimedExtraction(pattern)
    rows_before = 0
    for rows in batches:
        texts = []
        for index, raw in enumerate(rows.strings()):
            row = raw.decode()
            try:
                text = extract(row) if row.strip() else ""
            except InputError as error:
                if stats.row_lines is None:
                    raise part.error(None, f"row {rows_before + index + 1}: {error}") from None
                raise part.error(stats.row_lines[index], str(error)) from None
            texts.append(text.encode())
            stats.advance(0)  # raises if the run is over
        rows_before += rows.size
        yield Ragged.of(texts)
