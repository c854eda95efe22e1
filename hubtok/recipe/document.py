"""YAML in and out. Every scalar is read as text, so that only the schema decides what `no` or `0123456` means."""

import io
import json
import re
import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.error import YAMLError
from ruamel.yaml.representer import RoundTripRepresenter

from hubtok.errors import InputError

MAX_BYTES = 256 * 1024
MAX_DEPTH = 16
MAX_VALUES = 50_000  # with aliases expanded
MAX_TEXT = 4 * MAX_BYTES  # likewise

Key = tuple[str | int, ...]
_TAG = "tag:yaml.org,2002:"
_PLAIN_TAGS = {_TAG + name for name in ("str", "int", "float", "bool", "null", "timestamp", "value", "map", "seq")}
_HINTS = {
    "\\t": "Indent with spaces, not tabs.",
    "escape": "Inside double quotes a backslash starts an escape: use single quotes.",
    "`": "Remove the ``` lines.",
    "single document": "A recipe file holds one recipe.",
}


@dataclass
class Document:
    """A recipe as plain values, with where each key stands."""

    name: str
    data: Any = None
    lines: dict[Key, int] = field(default_factory=dict)
    overridden: set[Key] = field(default_factory=set)
    problems: list[tuple[int, str]] = field(default_factory=list)
    _values: int = 0
    _text: int = 0

    def complain(self, key: Key, message: str) -> None:
        """Note a problem at `key`, or at the nearest key above it that the file has."""
        above = [key[:size] for size in range(len(key), 0, -1)]
        line = next((self.lines[part] for part in above if part in self.lines), 1)
        place = "--set" if self.overridden.intersection(above) else f"{self.name}:{line}"
        self.problems.append((line, f"{place}: {message}"))

    def parse(self, text: str, key: Key = ()) -> Any:
        with warnings.catch_warnings(action="ignore"):  # about anchors that are defined twice, which YAML allows
            try:
                node = YAML(typ="safe", pure=True).compose(text)
            except YAMLError as error:
                raise InputError(self._syntax_message(error, text)) from None
            except (AssertionError, ValueError, OverflowError) as error:  # a bad %YAML line or \U escape
                raise InputError(f"{self.name}:1: this is not YAML 1.2: {error}.") from None
            except RecursionError:
                raise InputError(f"{self.name}:1: nested deeper than the limit of {MAX_DEPTH} levels.") from None
        return self._convert(node, key, 0) if node else None

    def _syntax_message(self, error: YAMLError, text: str) -> str:
        problem = getattr(error, "problem", None) or str(error).splitlines()[0]
        context = getattr(error, "context", None) or ""
        unclosed = re.search("quoted|flow|simple key", context)
        mark = getattr(error, "context_mark" if unclosed else "problem_mark", None)
        line = mark.line if mark else text.count("\n", 0, getattr(error, "position", 0))
        usual = "Check the indentation, and quote a value that holds any of : # | [ ] { } * & % @"
        hint = next((hint for sign, hint in _HINTS.items() if sign in f"{context} {problem}"), usual)
        if odd := re.search("(?m)(?:^ *|:)\xa0", text):
            line, hint = text.count("\n", 0, odd.end()), "This line has a no-break space: type a plain one."
        shown = "".join(text.split("\n")[line : line + 1]).strip()[:100]
        return f"{self.name}:{line + 1}: this is not valid YAML: {problem}. {hint}\n    {shown}".rstrip()

    def _convert(self, node: Node, key: Key, depth: int) -> Any:
        where = f"{self.name}:{node.start_mark.line + 1}"
        self._values += 1
        self._text += len(node.value) if isinstance(node, ScalarNode) else 0
        if depth > MAX_DEPTH:
            raise InputError(f"{where}: nested deeper than the limit of {MAX_DEPTH} levels.")
        if self._values > MAX_VALUES or self._text > MAX_TEXT:
            raise InputError(
                f"{where}: with its aliases expanded, the recipe is over the limit of {MAX_VALUES:,} values or 1 MiB."
            )
        if str(node.tag) not in _PLAIN_TAGS and node.value != "<<":
            self.complain(key, f"{dotted(key)} has the YAML tag {node.tag}. Remove it, or quote the value.")
        if isinstance(node, MappingNode):
            return self._mapping(node, key, depth)
        if isinstance(node, SequenceNode):
            self.lines.update({(*key, n): item.start_mark.line + 1 for n, item in enumerate(node.value)})
            return [self._convert(item, (*key, n), depth + 1) for n, item in enumerate(node.value)]
        return None if node.tag == _TAG + "null" else self._scalar(node.value, key)

    def _scalar(self, text: str, key: Key) -> str:
        """JSON writes a character beyond the first plane as two escapes; join them."""
        units = text.encode("utf-16-le", "surrogatepass")
        if units.decode("utf-16-le", "ignore").encode("utf-16-le") != units:
            self.complain(key, f"{dotted(key)} holds half a surrogate pair. Write the character itself.")
        return units.decode("utf-16-le", "replace")

    def _mapping(self, node: MappingNode, key: Key, depth: int) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for name_node, value in node.value:
            line = name_node.start_mark.line + 1
            if name_node.tag == _TAG + "merge" and not isinstance(value, ScalarNode):
                for parent in value.value if isinstance(value, SequenceNode) else [value]:
                    inherited = self._convert(parent, key, depth + 1)
                    merged = (inherited if isinstance(inherited, dict) else {"<<": inherited}) | merged
            elif not isinstance(name_node, ScalarNode):
                self.problems.append((line, f"{self.name}:{line}: a key must be text. Put it in quotes."))
            elif (name := self._scalar(name_node.value, key)) in own:
                message = (
                    f"{dotted((*key, name))} is repeated. Keep this one or the one on line {self.lines[*key, name]}."
                )
                self.problems.append((line, f"{self.name}:{line}: {message}"))
            else:
                self.lines[*key, name] = line
                own[name] = self._convert(value, (*key, name), depth + 1)
        return merged | own

    def override(self, setting: str) -> None:
        """Apply `key.subkey=value`."""
        name, equals, text = setting.partition("=")
        key: Key = tuple(int(part) if part.isdecimal() else part for part in name.strip().split("."))
        if not equals or "" in key:
            raise InputError(f"--set {setting}: write it as KEY=VALUE, such as options.vocab_size=8000.")
        structured = text[:1] in ("[", "{", '"', "'") or text in ("null", "~")
        self.data = self._placed(self.data, key, 0, Document(f"--set {name}").parse(text, key) if structured else text)
        self.overridden.add(key)

    def _placed(self, holder: Any, key: Key, depth: int, value: Any) -> Any:
        if depth == len(key):
            return value
        part = key[depth]
        if isinstance(holder, list):
            if isinstance(part, str):  # a key with no number is set in every item
                return [self._placed(item, key, depth, value) for item in holder]
            if part >= len(holder):
                raise InputError(f"--set {dotted(key)}: the list has {len(holder)} items, numbered from 0.")
            return [self._placed(item, key, depth + 1, value) if n == part else item for n, item in enumerate(holder)]
        mapping = holder if isinstance(holder, dict) else {"path": holder} if holder else {}
        if str(part) not in mapping:
            self.overridden.add(key[: depth + 1])
        return mapping | {str(part): self._placed(mapping.get(str(part)), key, depth + 1, value)}


def dotted(key: Key) -> str:
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in key).lstrip(".") or "the recipe"


def read_document(file: Path) -> Document:
    try:
        with file.open("rb") as stream:
            raw = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{file}: cannot read the recipe: {error.strerror}. `hubtok init KIND` writes one.") from None
    if len(raw) > MAX_BYTES:
        raise InputError(f"{file}: a recipe may be at most {MAX_BYTES // 1024} KiB. Is this the corpus instead?")
    try:
        text = raw.decode(json.detect_encoding(raw))
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise InputError(f"{file}:{line}: the recipe is not UTF-8. Save it as UTF-8.") from None
    document = Document(str(file))
    document.data = document.parse(re.sub(r"\r\n?", "\n", text))
    return document


class _Quoting(RoundTripRepresenter):
    def represent_str(self, data: str) -> ScalarNode:
        """Quote all that YAML 1.1, which the Hub reads, might take for something else."""
        plain = re.fullmatch(
            r"(?!.*--|(?i:y|n|yes|no|on|off|true|false|null)$)(?:[^\W\d]|\.+/)[\w./-]*(?: [\w./-]+)*", data
        )
        return self.represent_scalar(_TAG + "str", data, style=None if plain else '"')


_Quoting.add_representer(str, _Quoting.represent_str)


def to_yaml(data: object) -> str:
    """YAML that is safe inside a Markdown page: no value spans lines, or holds a fence or an HTML comment."""
    yaml, stream = YAML(), io.StringIO()
    yaml.Representer, yaml.width = _Quoting, 1 << 30
    yaml.dump(json.loads(json.dumps(data)), stream)
    return stream.getvalue().replace("<!--", r"\x3C!--").replace("```", r"\x60\x60\x60").replace("---", r"-\x2D-")
