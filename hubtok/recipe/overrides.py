"""Change one key of a recipe, as `--set` does."""

from hubtok.errors import InputError
from hubtok.recipe.document import Document, Key, Value, dotted
from hubtok.recipe.parser import parse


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
    if value:
        return {"path": value}
    return {}
