"""Jinja for cards and charts. Whatever a template is given is written as text, unless it is marked `Raw`."""

import html
import re
from collections.abc import Iterable
from functools import cache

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
    """A table as Markdown."""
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
    environment.filters.update(
        code=code,
        codes=_codes,
        table=table,
        raw=Raw,
        literal=lambda value: Raw(python_literal(value)),
        number="{:,}".format,
        size=size_text,
        percent=percent_text,
        plural=plural,
    )
    return environment


@cache
def svg_templates() -> Environment:
    """The environment for charts."""
    loader = PackageLoader("hubtok.artifact")
    return Environment(loader=loader, undefined=StrictUndefined, autoescape=True, trim_blocks=True, lstrip_blocks=True)
