"""The card's one chart, as SVG. It has no background, and its colours read on light pages and on dark ones."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from hubtok.artifact.markup import svg_templates
from hubtok.display import inert

CHART = "hubtok-chart.svg"
_LEFT, _RIGHT, _TOP, _BOTTOM = 64, 700, 44, 236


class Bar(NamedTuple):
    label: str
    value: float  # above zero
    marked: bool = False  # drawn in the second colour


class Axis(NamedTuple):
    place: Callable[[float], float]
    ticks: list[float]


def _log_axis(values: Sequence[float]) -> Axis:
    low, high = math.floor(math.log10(min(values))), math.ceil(math.log10(max(values)))
    ticks, floor = [10.0**power for power in range(high, low - 1, -1 - (high - low) // 8)], low - 0.3  # no bar is flat
    return Axis(
        lambda value: round(_BOTTOM - (math.log10(value) - floor) / (high - floor) * (_BOTTOM - _TOP), 1), ticks
    )


def _linear_axis(most: float, start: int, end: int) -> Axis:
    unit = 10.0 ** math.floor(math.log10(most / 6))
    step = next(unit * factor for factor in (1, 2, 5, 10) if most / (unit * factor) <= 7)
    count = math.ceil(most / step)
    return Axis(
        lambda value: round(start + value / (count * step) * (end - start), 1), [n * step for n in range(count + 1)]
    )


def _number(value: float) -> str:
    return f"{value:,.10f}".rstrip("0").rstrip(".")


def _render(title: str, x_title: str, y_axis: Axis, unit: str = "", **marks: Any) -> bytes:
    frame = {"left": _LEFT, "right": _RIGHT, "top": _TOP, "bottom": _BOTTOM}
    y_ticks = [(y_axis.place(tick), _number(tick) + unit) for tick in y_axis.ticks]
    parts: dict[str, Any] = {"bars": [], "points": [], "rule": None} | marks
    template = svg_templates().get_template("chart.svg.j2")
    return template.render(title=inert(title), x_title=x_title, y_ticks=y_ticks, **frame, **parts).encode() + b"\n"


def bar_chart(
    title: str, x_title: str, bars: list[Bar], unit: str = "", rule: tuple[float, str] | None = None
) -> bytes:
    """Bars on a log scale, with a dashed `rule` across them. An empty label is not drawn."""
    axis, width = (
        _log_axis([bar.value for bar in bars] + ([rule[0]] if rule else [])),
        (_RIGHT - _LEFT) / max(len(bars), 8),
    )
    drawn = [
        (round(_LEFT + (n + 0.1) * width, 1), axis.place(bar.value), round(0.8 * width, 1), bar.marked)
        for n, bar in enumerate(bars)
    ]
    x_ticks = [(round(_LEFT + (n + 0.5) * width, 1), inert(bar.label)) for n, bar in enumerate(bars) if bar.label]
    return _render(
        title, x_title, axis, unit, bars=drawn, x_ticks=x_ticks, rule=rule and (axis.place(rule[0]), rule[1])
    )


def line_chart(title: str, x_title: str, points: Sequence[Sequence[float]]) -> bytes:
    across, up = (
        _linear_axis(max(x for x, _ in points), _LEFT, _RIGHT),
        _linear_axis(max(y for _, y in points), _BOTTOM, _TOP),
    )
    x_ticks = [(across.place(tick), _number(tick)) for tick in across.ticks]
    drawn = [(across.place(x), up.place(y)) for x, y in points]
    return _render(title, x_title, up, points=drawn, x_ticks=x_ticks, last=f"{points[-1][1]:.2f}")
