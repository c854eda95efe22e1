"""The fields of a JSON record by their dotted names, through nested objects and lists."""

from collections.abc import Iterable, Iterator

from hubtok.corpus.formats.json_stream import every_item
from hubtok.records import JsonObject

_DEEPEST_NAME = 6  # in keys


def flat(record: JsonObject, depth: int = 2) -> JsonObject:
    """A record's fields, and its nested ones under names such as `translation.mr`. Lists are left closed."""
    if depth == 0:
        return record
    nested = {}
    for key, value in record.items():
        if isinstance(value, dict):
            for name, inner in flat(value, depth - 1).items():
                nested[f"{key}.{name}"] = inner
    return nested | record


def items_of(value: object) -> list[object]:
    """The items of a list and of the lists in it, in order. Any other value is its own only item.

    >>> items_of(["a", ["b", "c"]]), items_of("a")
    (['a', 'b', 'c'], ['a'])
    """
    items = []
    waiting = [value]
    while waiting:
        item = waiting.pop()
        if isinstance(item, list):
            waiting.extend(reversed(item))
        else:
            items.append(item)
    return items


def _gather(record: JsonObject, path: tuple[str, ...], found: dict[str, list[object]]) -> None:
    """Add to `found` the values of a record that lies at `path`, and those of the records inside it."""
    for key, value in record.items():
        inner_path = (*path, key)
        items = items_of(value)
        found.setdefault(".".join(inner_path), []).extend(items)
        if len(inner_path) < _DEEPEST_NAME:
            for item in items:
                if isinstance(item, dict):
                    _gather(item, inner_path, found)


def through_lists(record: JsonObject) -> JsonObject:
    """All the fields of `flat`, and those inside lists, each of which is a list of its values.

    >>> through_lists({"turns": [{"says": "a"}, {"says": "b"}]})["turns.says"]
    ['a', 'b']
    """
    found: dict[str, list[object]] = {}
    _gather(record, (), found)
    return found | flat(record)


def values_of(value: object, name: str | None) -> Iterator[object]:
    """The values of one field of `through_lists`, one at a time and through all of each long array.

    With no name they are the items of the value itself.

    >>> list(values_of({"turns": [{"says": "a"}, {"says": ["b", "c"]}]}, "turns.says"))
    ['a', 'b', 'c']
    """
    waiting = [iter([value])]  # the lists that are open, the innermost last
    while waiting:
        for item in waiting[-1]:
            if isinstance(item, list):
                waiting.append(iter(every_item(item)))
                break
            if name is None:
                yield item
            elif isinstance(item, dict):
                yield from _values_in_object(item, name)
        else:
            waiting.pop()


def _values_in_object(record: JsonObject, name: str) -> Iterator[object]:
    """The values of a record's field. A key may itself have dots in it."""
    for key, value in record.items():
        if key == name:
            yield from values_of(value, None)
        elif name.startswith(f"{key}."):
            yield from values_of(value, name.removeprefix(f"{key}."))


def leaves(record: JsonObject) -> dict[str, list[object]]:
    """The values of each field that holds no further fields.

    >>> leaves({"id": "u1", "turns": [{"says": "a"}, {"says": "b"}]})
    {'id': ['u1'], 'turns.says': ['a', 'b']}
    """
    found: dict[str, list[object]] = {}
    _gather(record, (), found)
    return {name: values for name, values in found.items() if not any(isinstance(item, dict) for item in values)}


def string_columns(records: Iterable[object]) -> dict[str, list[str]]:
    """The strings in each field of some records."""
    columns: dict[str, list[str]] = {}
    for record in records:
        if isinstance(record, dict):
            for name, values in leaves(record).items():
                columns.setdefault(name, []).extend(value for value in values if isinstance(value, str))
    return columns


def listed_texts(values: list[object]) -> list[object]:
    """The values of a column that passes through lists. Of a message's typed parts, only the text is kept.

    >>> listed_texts(["a", {"type": "text", "text": "b"}, {"type": "image", "url": "c.png"}])
    ['a', 'b', None]
    """
    texts = []
    for item in items_of(values):
        if isinstance(item, dict) and "type" in item:
            texts.append(item.get("text"))
        else:
            texts.append(item)
    return texts
