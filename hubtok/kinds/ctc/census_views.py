"""Show a corpus's characters to a person: as a table and as a chart."""

import unicodedata

from hubtok.artifact.chart import Bar, bar_chart
from hubtok.display import character_name, token_text
from hubtok.kinds.ctc.characters import Census
from hubtok.progress import Table

_WHOLE_TABLE = 80  # rows; a longer table shows its two ends and the cutoff
_STATUS_COLUMN = 3
_MOST_BARS = 180
_MOST_NAMED_BARS = 70  # with more characters, the bars are labelled by rank


def _is_hard_to_see(char: str) -> bool:
    if len(char) > 1:  # a spaced unit
        return False
    return unicodedata.category(char)[0] in "CZM" or not (char.isascii() or char.isalnum())


def _both_ends(rows: list[list[str]], status: str, first: int, last: int) -> list[list[str]]:
    """The first and the last rows of one status, with one row that stands for those between."""
    rows = [row for row in rows if row[_STATUS_COLUMN] == status]
    hidden = len(rows) - first - last
    if hidden <= 1:
        return rows
    return [*rows[:first], ["…", "", "", status, f"{hidden:,} more"], *rows[len(rows) - last :]]


def census_table(census: Census, known: set[str], unit: str = "character") -> Table:
    """A row for each character. The dropped ones are highlighted."""
    total = census.total
    rows = []
    for char, count in census.counts.items():
        status = "kept" if char in known else "dropped"
        name = character_name(char) if _is_hard_to_see(char) else ""
        rows.append([token_text(char), f"{count:,}", f"{100 * count / total:.4f}", status, name])
    if len(rows) > _WHOLE_TABLE:
        rows = _both_ends(rows, "kept", 15, 5) + _both_ends(rows, "dropped", 10, 0)
    highlighted = frozenset(number for number, row in enumerate(rows) if row[_STATUS_COLUMN] == "dropped")
    return Table([unit.capitalize(), "Count", "Percent", "Status", "Name"], rows, "trrll", highlighted)


def _stride(count: int) -> int:
    """The least of 1, 2, 5, 10, 20... such that one bar for each so many characters fits the chart."""
    strides = (factor * scale for scale in (1, 10, 100, 1000, 10_000) for factor in (1, 2, 5))
    return next(stride for stride in strides if stride * _MOST_BARS >= count)


def census_chart(census: Census, known: set[str], cutoff_percent: float | None, unit: str = "character") -> bytes:
    """Each character's share of the training text, and the cutoff."""
    chars = list(census.counts)
    total = census.total
    named = len(chars) <= _MOST_NAMED_BARS
    bars = []
    for position, rank in enumerate(range(0, len(chars), _stride(len(chars)))):
        char = chars[rank]
        if named:
            label = token_text(char) if len(token_text(char)) < len(char) + 2 else "·"
        else:
            label = f"{max(rank, 1):,}" if position % 20 == 0 else ""
        bars.append(Bar(label, 100 * census.counts[char] / total, marked=char not in known))

    x_title = f"{unit}s by frequency" if named else f"{unit}s by rank"
    if any(bar.marked for bar in bars):
        x_title += "; orange ones are dropped"
    rule = (cutoff_percent, f"cutoff, {cutoff_percent:g}%") if cutoff_percent else None
    return bar_chart("Share of the training text", x_title, bars, "%", rule)
