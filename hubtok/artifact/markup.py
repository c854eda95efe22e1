"""Jinja for cards and charts. Whatever a template is given is written as text, unless it is marked `Raw`."""

import re
from collections.abc import Sequence
from functools import cache

import regex
from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from hubtok.display import inert, percent_text, python_literal, size_text
from hubtok.errors import plural
from hubtok.progress import Table

_ACTIVE = regex.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|^[-+=#]|(?<=-)-|(?<=^\d+)[.)](?= |$)")
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}


class Raw(str):
    """Markdown that is written as it is."""


def text(value: object) -> Raw:
    if isinstance(value, Raw):
        return value
    line = inert(re.sub(r"\s*\n\s*", " ", str(value)).strip())
    return Raw(re.sub("[&<>]", lambda found: _ENTITIES[found[0]], _ACTIVE.sub(r"\\\g<0>", line)))


def code(value: object) -> Raw:
    """Backticks cannot hold every string inside a table, and entities can."""
    line = inert(str(value))
    if line and line == line.strip() and not re.search(r"[`|]|<!|<[a-z]*script|--", line, re.IGNORECASE):
        return Raw(f"`{line}`")
    return Raw("<code>" + re.sub(r"[ -/:-@\[-`{-~]", lambda found: f"&#{ord(found[0])};", line) + "</code>")


def _codes(values: list[str], between: str = " ") -> Raw:
    return Raw(between.join(map(code, values)))


def table(given: Table) -> Raw:
    rows = [
        [code(cell) if way == "t" and cell != "…" else text(cell) for cell, way in zip(row, given.align, strict=True)]
        for row in given.rows
    ]
    rule = ["---:" if way == "r" else "---" for way in given.align]
    lines: list[Sequence[str]] = [[*map(text, given.header)], rule, *rows]
    return Raw("\n".join(f"| {' | '.join(line)} |" for line in lines))


@cache
def markdown_templates(package: str) -> Environment:
    """The shared card, and that of the kind in `package`, which extends it."""
    loader = ChoiceLoader([PackageLoader(package, "."), PackageLoader("hubtok.artifact")])
    environment = Environment(
        loader=loader, undefined=StrictUndefined, finalize=text, trim_blocks=True, lstrip_blocks=True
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
    loader = PackageLoader("hubtok.artifact")
    return Environment(loader=loader, undefined=StrictUndefined, autoescape=True, trim_blocks=True, lstrip_blocks=True)
