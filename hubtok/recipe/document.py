"""A recipe as plain values with their lines, and plain values as YAML. `parser.py` reads YAML."""

import io
import json
import re
from dataclasses import dataclass, field
from typing import TypeAlias

from ruamel.yaml import YAML, ScalarNode
from ruamel.yaml.representer import RoundTripRepresenter

from hubtok.records import JsonObject

Key = tuple[str | int, ...]  # the way to a value, such as ("dataset", 0, "path")
Value: TypeAlias = str | list["Value"] | dict[str, "Value"] | None
YAML_TAG = "tag:yaml.org,2002:"

# Text that YAML 1.1 is sure to read as text when it has no quotes.
_PLAIN_TEXT = re.compile(r"(?!.*--|(?i:y|n|yes|no|on|off|true|false|null)$)(?:[^\W\d]|\.+/)[\w./-]*(?: [\w./-]+)*")
_BARE_TEXT = re.compile(r"(?!(?i:null)$)[\w./][\w./+!%-]*")  # likewise for a recipe, in which every value is text
_MARKDOWN_ESCAPES = {"<!--": r"\x3C!--", "```": r"\x60\x60\x60", "---": r"-\x2D-"}


@dataclass
class Document:
    """A recipe as plain values, with where each key stands and the problems found so far."""

    name: str
    data: Value = None
    lines: dict[Key, int] = field(default_factory=dict)
    overridden: set[Key] = field(default_factory=set)  # the keys that came from `--set`
    problems: list[tuple[int, str]] = field(default_factory=list)  # (line, message)

    def complain(self, key: Key, message: str) -> None:
        """Note a problem at `key`, or at the nearest key above it that the file has."""
        nearest_first = [key[:size] for size in range(len(key), 0, -1)]
        lines = [self.lines[outer] for outer in nearest_first if outer in self.lines]
        line = lines[0] if lines else 1
        if self.overridden.intersection(nearest_first):
            self.problems.append((line, f"--set: {message}"))
        else:
            self.complain_at_line(line, message)

    def complain_at_line(self, line: int, message: str) -> None:
        self.problems.append((line, f"{self.name}:{line}: {message}"))


def dotted(key: Key) -> str:
    """A key as messages write it, such as `dataset[0].path`."""
    parts = [f"[{part}]" if isinstance(part, int) else f".{part}" for part in key]
    return "".join(parts).lstrip(".") or "the recipe"


class _Quoting(RoundTripRepresenter):
    """Writes strings so that YAML 1.1, which the Hub reads, takes them for strings."""

    def represent_str(self, data: str) -> ScalarNode:
        """Put a string in double quotes unless it is plain text."""
        style = None if _PLAIN_TEXT.fullmatch(data) else '"'
        return self.represent_scalar(YAML_TAG + "str", data, style=style)


_Quoting.add_representer(str, _Quoting.represent_str)


def to_yaml(data: object) -> str:
    """Write YAML that is safe inside a Markdown page: no value spans lines, or holds a fence or an HTML comment."""
    yaml = YAML()
    yaml.Representer = _Quoting
    yaml.width = 1 << 30
    plain_copy = json.loads(json.dumps(data))  # shares no value, so no aliases are written
    stream = io.StringIO()
    yaml.dump(plain_copy, stream)
    text = stream.getvalue()
    for markup, escaped in _MARKDOWN_ESCAPES.items():
        text = text.replace(markup, escaped)
    return text


def _scalar(value: object, quotes: bool = False) -> str:
    """A value as YAML for people, in which whatever cannot be seen is spelled out. A library's writer would not."""
    if not isinstance(value, str):
        return json.dumps(value)
    if not quotes and _BARE_TEXT.fullmatch(value):
        return value
    if value.isprintable() and re.search(r"[\\*]", value):
        return "'" + value.replace("'", "''") + "'"
    written = json.dumps(value, ensure_ascii=False)
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in written)


def _flow(value: object) -> str:
    if isinstance(value, dict):
        return f"{{{as_flow(value)}}}"
    return f"[{', '.join(map(_flow, value))}]" if isinstance(value, list) else _scalar(value)


def as_flow(keys: JsonObject) -> str:
    """Recipe keys on one line, for a message.

    >>> print(as_flow({"by_file": {"*.csv": {"delimiter": ";", "column": 2}}}))
    by_file: {'*.csv': {delimiter: ";", column: 2}}
    """
    return ", ".join(f"{_scalar(key)}: {_flow(value)}" for key, value in keys.items())


def _lines(value: object, quotes: bool = False) -> list[str]:
    """A value as lines of YAML. Anything but a filled mapping or list is one line."""
    lines = []
    if isinstance(value, dict) and value:
        for key, item in value.items():
            inner = _lines(item, quotes or key in ("replace", "remove"))
            if isinstance(item, dict | list) and item:
                lines += [f"{_scalar(key, quotes)}:", *(f"  {line}" for line in inner)]
            else:
                lines.append(f"{_scalar(key, quotes)}: {inner[0]}")
    elif isinstance(value, list) and value:
        for item in value:
            first, *rest = _lines(item, quotes)
            lines += [f"- {first}", *(f"  {line}" for line in rest)]
    else:
        lines.append(_scalar(value, quotes))
    return lines


def as_yaml(keys: JsonObject) -> str:
    """Recipe keys as lines of YAML, for a person to paste into a recipe."""
    return "\n".join(_lines(keys))
