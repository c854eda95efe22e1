"""Markdown and SVG for cards. Whatever a template is given is written as text, unless it is marked `Raw`.

A chart has no background, and its colours read on light pages and on dark ones.
"""

import html
import math
import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import NamedTuple

import regex
from jinja2 import Environment, PackageLoader, StrictUndefined

from hubtok.display import inert, percent_text, python_literal, size_text
from hubtok.errors import plural
from hubtok.progress import Table

_MARKDOWN_SYNTAX = regex.compile(
    r"[\\`*\[\]|~$]"  # anywhere
    r"|(?<![^\W_])_|_(?![^\W_])"  # an underscore at the edge of a word
    r"|^[-+=#]|(?<=-)-"  # a list item, a heading or a rule
    r"|(?<=^\d+)[.)](?= |$)"  # a numbered item
)
_UNSAFE_IN_BACKTICKS = re.compile(r"[`|]|<!|<[a-z]*script|--", re.IGNORECASE)
_ASCII_SIGN = re.compile(r"[ -/:-@\[-`{-~]")

CHART = "hubtok-chart.svg"

# The edges of the plot, in pixels.
_LEFT = 64
_RIGHT = 700
_TOP = 44
_BOTTOM = 236

_FEWEST_BAR_SLOTS = 8  # fewer bars than this are not stretched to fill the width
_MOST_TICKS = 7


class Raw(str):
    """Markdown that is written as it is."""


def text(value: object) -> Raw:
    """Any value as one line of Markdown that shows just that value."""
    if isinstance(value, Raw):
        return value
    line = inert(re.sub(r"\s*\n\s*", " ", str(value)).strip())
    return Raw(html.escape(_MARKDOWN_SYNTAX.sub(r"\\\g<0>", line), quote=False))


def code(value: object) -> Raw:
    """Any value as inline code. Backticks cannot hold every string inside a table, so the rest use entities."""
    line = inert(str(value))
    if line and line == line.strip() and not _UNSAFE_IN_BACKTICKS.search(line):
        return Raw(f"`{line}`")
    entities = _ASCII_SIGN.sub(lambda sign: f"&#{ord(sign[0])};", line)
    return Raw(f"<code>{entities}</code>")


def _codes(values: list[str], between: str = " ") -> Raw:
    return Raw(between.join(map(code, values)))


def _table_line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _table_cell(cell: str, alignment: str) -> Raw:
    is_token = alignment == "t" and cell != "…"
    return code(cell) if is_token else text(cell)


def table(given: Table) -> Raw:
    lines = [_table_line(map(text, given.header))]
    lines.append(_table_line("---:" if alignment == "r" else "---" for alignment in given.align))
    lines += [_table_line(map(_table_cell, row, given.align)) for row in given.rows]
    return Raw("\n".join(lines))


@cache
def markdown_templates() -> Environment:
    """The environment for cards, in which a kind's template can extend "base.md.j2"."""
    environment = Environment(
        loader=PackageLoader("hubtok.artifact"),
        undefined=StrictUndefined,
        finalize=text,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(code=code, codes=_codes, table=table, raw=Raw)
    environment.filters.update(number="{:,}".format, size=size_text, percent=percent_text, plural=plural)
    environment.filters["literal"] = lambda value: Raw(python_literal(value))
    return environment


class Bar(NamedTuple):
    label: str  # an empty one is not drawn
    value: float  # above zero
    marked: bool = False  # drawn in the second colour


class _Axis(NamedTuple):
    place: Callable[[float], float]  # from a value to its pixel
    ticks: list[float]


def _log_axis(values: Sequence[float]) -> _Axis:
    """A vertical axis with ticks at powers of ten."""
    lowest_power = math.floor(math.log10(min(values)))
    highest_power = math.ceil(math.log10(max(values)))
    stride = 1 + (highest_power - lowest_power) // 8
    floor = lowest_power - 0.3  # so that no bar is flat

    def place(value: float) -> float:
        share = (math.log10(value) - floor) / (highest_power - floor)
        return round(_BOTTOM - share * (_BOTTOM - _TOP), 1)

    return _Axis(place, [10.0**power for power in range(highest_power, lowest_power - 1, -stride)])


def _linear_axis(most: float, start: int, end: int) -> _Axis:
    """An axis from zero at pixel `start`, with ticks at 1, 2 or 5 times a power of ten."""
    unit = 10.0 ** math.floor(math.log10(most / (_MOST_TICKS - 1)))
    step = next(unit * factor for factor in (1, 2, 5, 10) if most / (unit * factor) <= _MOST_TICKS)
    count = math.ceil(most / step)

    def place(value: float) -> float:
        return round(start + value / (count * step) * (end - start), 1)

    return _Axis(place, [number * step for number in range(count + 1)])


def _number(value: float) -> str:
    return f"{value:,.10f}".rstrip("0").rstrip(".")


def _render(title: str, x_title: str, y_axis: _Axis, unit: str = "", **marks: object) -> bytes:
    frame = {"left": _LEFT, "right": _RIGHT, "top": _TOP, "bottom": _BOTTOM}
    y_ticks = [(y_axis.place(tick), _number(tick) + unit) for tick in y_axis.ticks]
    all_marks = {"bars": [], "points": [], "rule": None, **marks}
    template = markdown_templates().overlay(autoescape=True, finalize=None, cache_size=0).get_template("chart.svg.j2")
    return template.render(title=inert(title), x_title=x_title, y_ticks=y_ticks, **frame, **all_marks).encode() + b"\n"


def bar_chart(
    title: str, x_title: str, bars: list[Bar], unit: str = "", rule: tuple[float, str] | None = None
) -> bytes:
    """Bars on a log scale. `rule` is the value and the label of a dashed line across them."""
    values = [bar.value for bar in bars]
    if rule:
        values.append(rule[0])
    axis = _log_axis(values)
    width = (_RIGHT - _LEFT) / max(len(bars), _FEWEST_BAR_SLOTS)
    drawn, x_ticks = [], []
    for slot, bar in enumerate(bars):
        drawn.append((round(_LEFT + (slot + 0.1) * width, 1), axis.place(bar.value), round(0.8 * width, 1), bar.marked))
        if bar.label:
            x_ticks.append((round(_LEFT + (slot + 0.5) * width, 1), inert(bar.label)))
    drawn_rule = (axis.place(rule[0]), rule[1]) if rule else None
    return _render(title, x_title, axis, unit, bars=drawn, x_ticks=x_ticks, rule=drawn_rule)


def line_chart(title: str, x_title: str, points: Sequence[Sequence[float]]) -> bytes:
    """A line through (x, y) points, with the last value written beside its end."""
    x_axis = _linear_axis(max(x for x, _ in points), _LEFT, _RIGHT)
    y_axis = _linear_axis(max(y for _, y in points), _BOTTOM, _TOP)
    x_ticks = [(x_axis.place(tick), _number(tick)) for tick in x_axis.ticks]
    drawn = [(x_axis.place(x), y_axis.place(y)) for x, y in points]
    return _render(title, x_title, y_axis, points=drawn, x_ticks=x_ticks, last=f"{points[-1][1]:.2f}")
