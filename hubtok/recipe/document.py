"""A recipe as plain values with their lines, and plain values as YAML. `parser.py` reads YAML."""

import io
import json
import re
from dataclasses import dataclass, field
from typing import TypeAlias

from ruamel.yaml import YAML, ScalarNode
from ruamel.yaml.representer import RoundTripRepresenter

Key = tuple[str | int, ...]  # the way to a value, such as ("dataset", 0, "path")
Value: TypeAlias = str | list["Value"] | dict[str, "Value"] | None
YAML_TAG = "tag:yaml.org,2002:"

# Text that YAML 1.1 is sure to read as text when it has no quotes.
_PLAIN_TEXT = re.compile(r"(?!.*--|(?i:y|n|yes|no|on|off|true|false|null)$)(?:[^\W\d]|\.+/)[\w./-]*(?: [\w./-]+)*")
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
        """Note a problem on a line of the file."""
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
