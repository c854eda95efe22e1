"""Read YAML and `--set`. Every scalar is read as text, so that only the schema decides what `no` or `0123456` means."""

import json
import re
import warnings
from pathlib import Path

from ruamel.yaml import YAML, MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.error import YAMLError

from hubtok.errors import InputError
from hubtok.recipe.document import YAML_TAG, Document, Key, Value, dotted

MAX_BYTES = 256 * 1024
MAX_DEPTH = 16
MAX_VALUES = 50_000  # with aliases expanded
MAX_TEXT = 4 * MAX_BYTES  # likewise

_PLAIN_TAGS = {YAML_TAG + name for name in ("str", "int", "float", "bool", "null", "timestamp", "value", "map", "seq")}
_HINTS = {
    "\\t": "Indent with spaces, not tabs.",
    "escape": "Inside double quotes a backslash starts an escape: use single quotes.",
    "`": "Remove the ``` lines.",
    "single document": "A recipe file holds one recipe.",
}
_USUAL_HINT = "Check the indentation, and quote a value that holds any of : # | [ ] { } * & % @"


def read_document(file: Path) -> Document:
    """Read a recipe file, in UTF-8, UTF-16 or UTF-32. Raises `InputError` if it cannot be read as YAML."""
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
    document.data = parse(document, re.sub(r"\r\n?", "\n", text))
    return document


def parse(document: Document, text: str, key: Key = ()) -> Value:
    """The value of some YAML that stands at `key`. Notes its lines and lesser problems in `document`.

    Raises `InputError` if the text is not YAML, or is too deep or too large.
    """
    with warnings.catch_warnings(action="ignore"):  # about anchors that are defined twice, which YAML allows
        try:
            node = YAML(typ="safe", pure=True).compose(text)
        except YAMLError as error:
            raise InputError(_syntax_message(document.name, error, text)) from None
        except (AssertionError, ValueError, OverflowError) as error:  # a bad %YAML line or \U escape
            raise InputError(f"{document.name}:1: this is not YAML 1.2: {error}.") from None
        except RecursionError:
            raise InputError(f"{document.name}:1: nested deeper than the limit of {MAX_DEPTH} levels.") from None
    if not node:
        return None
    return _Converter(document).convert(node, key, 0)


def _syntax_message(name: str, error: YAMLError, text: str) -> str:
    """A syntax error with its line, and a hint at the likeliest cause."""
    problem = getattr(error, "problem", None) or str(error).splitlines()[0]
    context = getattr(error, "context", None) or ""
    is_unclosed = re.search("quoted|flow|simple key", context)  # the fault is then where the value starts
    mark = getattr(error, "context_mark" if is_unclosed else "problem_mark", None)
    line = mark.line if mark else text.count("\n", 0, getattr(error, "position", 0))
    hints = [hint for sign, hint in _HINTS.items() if sign in f"{context} {problem}"]
    hint = hints[0] if hints else _USUAL_HINT
    if no_break_space := re.search("(?m)(?:^ *|:)\xa0", text):
        line = text.count("\n", 0, no_break_space.end())
        hint = "This line has a no-break space: type a plain one."
    lines = text.split("\n")
    shown = lines[line].strip()[:100] if line < len(lines) else ""
    return f"{name}:{line + 1}: this is not valid YAML: {problem}. {hint}\n    {shown}".rstrip()


def _line_of(node: Node) -> int:
    return int(node.start_mark.line) + 1


class _Converter:
    """Turns YAML nodes into plain values, within the limits of depth and size."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._values = 0
        self._characters = 0

    def convert(self, node: Node, key: Key, depth: int) -> Value:
        self._check_limits(node, depth)
        if str(node.tag) not in _PLAIN_TAGS and node.value != "<<":
            self._document.complain(key, f"{dotted(key)} has the YAML tag {node.tag}. Remove it, or quote the value.")
        if isinstance(node, MappingNode):
            return self._mapping(node, key, depth)
        if isinstance(node, SequenceNode):
            return self._sequence(node, key, depth)
        if node.tag == YAML_TAG + "null":
            return None
        return self._scalar(node.value, key)

    def _check_limits(self, node: Node, depth: int) -> None:
        """Count a node, and raise `InputError` if it is one too many or too deep."""
        where = f"{self._document.name}:{_line_of(node)}"
        self._values += 1
        if isinstance(node, ScalarNode):
            self._characters += len(node.value)
        if depth > MAX_DEPTH:
            raise InputError(f"{where}: nested deeper than the limit of {MAX_DEPTH} levels.")
        if self._values > MAX_VALUES or self._characters > MAX_TEXT:
            raise InputError(
                f"{where}: with its aliases expanded, the recipe is over the limit of {MAX_VALUES:,} values or 1 MiB."
            )

    def _scalar(self, text: str, key: Key) -> str:
        """A scalar's text with its surrogate pairs joined: JSON writes a character beyond U+FFFF as two escapes."""
        units = text.encode("utf-16-le", "surrogatepass")
        without_lone_halves = units.decode("utf-16-le", "ignore").encode("utf-16-le")
        if without_lone_halves != units:
            self._document.complain(key, f"{dotted(key)} holds half a surrogate pair. Write the character itself.")
        return units.decode("utf-16-le", "replace")

    def _sequence(self, node: SequenceNode, key: Key, depth: int) -> list[Value]:
        items = []
        for number, item in enumerate(node.value):
            item_key = (*key, number)
            self._document.lines[item_key] = _line_of(item)
            items.append(self.convert(item, item_key, depth + 1))
        return items

    def _mapping(self, node: MappingNode, key: Key, depth: int) -> dict[str, Value]:
        """The entries of a mapping. Its own keys win over those that `<<` merges in, and earlier merges over later."""
        document = self._document
        merged: dict[str, Value] = {}
        own: dict[str, Value] = {}
        for name_node, value_node in node.value:
            line = _line_of(name_node)
            if name_node.tag == YAML_TAG + "merge" and not isinstance(value_node, ScalarNode):
                merged = self._merged(value_node, key, depth) | merged
                continue
            if not isinstance(name_node, ScalarNode):
                document.complain_at_line(line, "a key must be text. Put it in quotes.")
                continue
            name = self._scalar(name_node.value, key)
            entry_key = (*key, name)
            if name in own:
                first_line = document.lines[entry_key]
                message = f"{dotted(entry_key)} is repeated. Keep this one or the one on line {first_line}."
                document.complain_at_line(line, message)
                continue
            document.lines[entry_key] = line
            own[name] = self.convert(value_node, entry_key, depth + 1)
        return merged | own

    def _merged(self, node: Node, key: Key, depth: int) -> dict[str, Value]:
        """The entries that one `<<` brings in, from a mapping or a list of them."""
        parents = node.value if isinstance(node, SequenceNode) else [node]
        merged: dict[str, Value] = {}
        for parent in parents:
            inherited = self.convert(parent, key, depth + 1)
            if not isinstance(inherited, dict):
                inherited = {"<<": inherited}  # the schema then refuses it as an unknown key
            merged = inherited | merged
        return merged


def apply_override(document: Document, setting: str) -> None:
    """Apply `key.subkey=value`. The value is plain text, unless it is null or starts with a bracket or a quote."""
    name, equals, text = setting.partition("=")
    key = _key(document.data, name.strip().split("."))
    if not equals or "" in key:
        raise InputError(f"--set {setting}: write it as KEY=VALUE, such as options.vocab_size=8000.")
    value: Value = text
    if text.startswith(("[", "{", '"', "'")) or text in ("null", "~"):
        value = parse(Document(f"--set {name}"), text, key)
    document.data = _with_value(document, document.data, key, 0, value)
    document.overridden.add(key)


def _key(holder: Value, parts: list[str]) -> Key:
    """The key that these parts name. Digits are an item's number in a list, and text anywhere else."""
    if not parts:
        return ()
    part, *rest = parts
    if isinstance(holder, list) and part.isdecimal():
        number = int(part)
        return (number, *_key(holder[number] if number < len(holder) else None, rest))
    if isinstance(holder, list):
        return _key(holder[0] if holder else None, parts)
    return (part, *_key(holder.get(part) if isinstance(holder, dict) else None, rest))


def _with_value(document: Document, holder: Value, key: Key, depth: int, value: Value) -> Value:
    """A copy of `holder`, which stands at `key[:depth]`, with `value` at the rest of the key."""
    if depth == len(key):
        return value
    part = key[depth]
    if isinstance(holder, list):
        if isinstance(part, str):  # a key with no number is set in every item
            return [_with_value(document, item, key, depth, value) for item in holder]
        if part >= len(holder):
            raise InputError(f"--set {dotted(key)}: the list has {len(holder)} items, numbered from 0.")
        items = list(holder)
        items[part] = _with_value(document, items[part], key, depth + 1, value)
        return items
    mapping = _as_mapping(holder)
    name = str(part)
    if name not in mapping:
        document.overridden.add(key[: depth + 1])
    return mapping | {name: _with_value(document, mapping.get(name), key, depth + 1, value)}


def _as_mapping(value: Value) -> dict[str, Value]:
    """A value that is to take a key. Bare text is a source's short form."""
    if isinstance(value, dict):
        return value
    return {"path": value} if value else {}
