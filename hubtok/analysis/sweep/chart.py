"""A sweep's chart, as SVG: a row for each tokenizer, with its gap to the best score and its bytes per token."""

from typing import NamedTuple

from hubtok.analysis.sweep.combinations import Overrides
from hubtok.analysis.sweep.ranking import TIE_PERCENT, Entry, Ranking
from hubtok.analysis.sweep.report import is_recommended, label, label_heading, remark
from hubtok.analysis.sweep.runner import Results
from hubtok.artifact.markup import svg_templates
from hubtok.display import inert, shortened
from hubtok.stages.kind import read_template

# In pixels.
_FIRST_ROW = 84
_ROW_HEIGHT = 24
_GAP_LEFT = 280
_GAP_RIGHT = 500
_LONGEST_BAR = 90

_KEYS_OF_PLACES = {"dataset", "heldout", "path", "base", "merges", "chat_template", "baselines"}
_LONGEST_LABEL = 30  # characters
_FARTHEST_BASELINE = 10.0  # percent; one that is further from the best would crowd the other rows together


class _Row(NamedTuple):
    """One line of the chart. A heading has only a label."""

    y: int
    label: str
    remark: str = ""
    style: str = "heading"  # or recommended, combination, baseline
    bits: str = ""
    gap: str = ""
    gap_x: float | None = None  # None if the gap is off the scale
    compression: str = ""
    bar: float = 0
    rare: str = ""


class _GapScale(NamedTuple):
    """The gaps, in percent, at the ends of the plot."""

    least: float
    most: float

    @classmethod
    def of(cls, results: Results) -> "_GapScale":
        gaps = [-TIE_PERCENT, 4 * TIE_PERCENT]
        for ranking in results.rankings:
            for entry in ranking.ranked:
                if not entry.baseline or abs(ranking.behind(entry)) <= _FARTHEST_BASELINE:
                    gaps.append(ranking.behind(entry))
        return cls(min(gaps), max(gaps))

    def place(self, gap: float) -> float | None:
        if not self.least <= gap <= self.most:
            return None
        return round(_GAP_LEFT + (gap - self.least) / (self.most - self.least) * (_GAP_RIGHT - _GAP_LEFT), 1)


def _is_private(key: str, value: str) -> bool:
    """Whether a varied value may hold a local path or the name of a private repo."""
    names = [name for name in key.split(".") if not name.isdigit()]
    is_share = value.endswith("%")
    return (names[-1] in _KEYS_OF_PLACES and not is_share) or value.startswith("{")


def _label(results: Results, overrides: Overrides, baseline: str | None = None) -> str:
    """A row's label. A chart is made to be shared, so a place is given by its number among the key's values."""
    shown = {
        key: f"#{results.varied[key].index(value) + 1}" if _is_private(key, value) else value
        for key, value in overrides.items()
    }
    return inert(shortened(label(shown, baseline), _LONGEST_LABEL))


def _row(ranking: Ranking, entry: Entry, name: str, y: int, scale: _GapScale, most_compression: float) -> _Row:
    style = "baseline" if entry.baseline else "combination"
    if is_recommended(ranking, entry):
        style = "recommended"
    compression = entry.measurements["bytes_per_token"]
    row = _Row(
        y=y,
        label=name,
        remark=remark(ranking, entry),
        style=style,
        compression=f"{compression:.2f}" if compression else "",
        bar=round((compression or 0) / most_compression * _LONGEST_BAR, 1),
        rare=f"{entry.rare_percent:.1f}%",
    )
    if not ranking.is_comparable(entry):
        return row
    gap = ranking.behind(entry)
    return row._replace(bits=f"{entry.bits_per_byte:.4f}", gap=f"{gap:+.2f}%", gap_x=scale.place(gap))


def chart(name: str, results: Results) -> bytes:
    """Draw the rankings of the recipe that is called `name`."""
    scale = _GapScale.of(results)
    entries = [entry for ranking in results.rankings for entry in ranking.entries]
    most_compression = max(entry.measurements["bytes_per_token"] or 1 for entry in entries)
    rows: list[_Row] = []

    def next_y() -> int:
        return _FIRST_ROW + len(rows) * _ROW_HEIGHT

    for number, ranking in enumerate(results.rankings, 1):
        if len(results.rankings) > 1:
            rows.append(_Row(next_y(), f"On text {number}:"))
        for entry in ranking.ranked + ranking.unranked:
            row_label = _label(results, entry.overrides, entry.baseline)
            rows.append(_row(ranking, entry, row_label, next_y(), scale, most_compression))
    for failure in results.failures:
        rows.append(_Row(next_y(), _label(results, failure.overrides), "failed", "baseline"))

    template = svg_templates().from_string(read_template("hubtok.analysis.sweep", "chart.svg.j2"))
    drawn = template.render(
        title=f"{name}: held-out bits per byte, best first",
        heading=inert(shortened(label_heading(results.varied), _LONGEST_LABEL)),
        rows=rows,
        top=_FIRST_ROW - _ROW_HEIGHT // 2,
        bottom=next_y() - _ROW_HEIGHT // 2,
        gap_left=_GAP_LEFT,
        best_x=scale.place(0),
        tie_x=scale.place(TIE_PERCENT),
        tie_percent=f"{TIE_PERCENT:g}%",
    )
    return drawn.encode() + b"\n"
