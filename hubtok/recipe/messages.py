"""Put pydantic's validation errors in a recipe's own words, each with its fix."""

from collections.abc import Iterable, Iterator
from typing import get_args

from pydantic import BaseModel
from pydantic_core import ErrorDetails

from hubtok.display import shortened
from hubtok.errors import suggestion
from hubtok.recipe.document import Key, dotted

_EXAMPLES = {"dataset": "./corpus.txt", "repo": "me/my-tokenizer", "path": "./corpus.txt"}
_EXPECTED = {
    "int": "a whole number with no commas",
    "float": "a number, with a dot for decimals",
    "bool": "true or false",
    "string": 'text (quote a value that starts with [ or {, and write "" for nothing)',
    "list": "a list",
    "dict": "a mapping of keys to values",
    "model": "a mapping of keys to values",
    "byte": "a size such as 500MB",
}
_BOUNDS = {"ge": "at least", "gt": "above", "le": "at most", "lt": "below"}
_NOT_KEYS = ("(list)", "(mapping)", "(share)", "[key]")  # in pydantic's locations


def _models_in(annotation: object) -> Iterator[type[BaseModel]]:
    """The models that a type annotation mentions."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)


def _all_keys(model: type[BaseModel], above: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    """Every key of a model, at any depth."""
    for name, field in model.model_fields.items():
        yield (*above, name)
        for inner in _models_in(field.annotation):
            yield from _all_keys(inner, (*above, name))


def _unknown_key(model: type[BaseModel], key: Key, kind: str) -> str:
    """The message for an unknown key, with a similar key or the section where it belongs."""
    *above, name = (part for part in key if isinstance(part, str))
    known = list(_all_keys(model))
    if above == ["options"]:
        what = f"an option of {kind}"
    else:
        section = ".".join(above) or "a recipe"
        what = f"a key of {section}"
    siblings = [other[-1] for other in known if list(other[:-1]) == above]
    advice = suggestion(name.lower(), siblings)
    elsewhere = [dotted(other) for other in known if name in (other[-1], dotted(other))]
    differs_only_in_case = advice.startswith(f"Did you mean {name.lower()}")
    if elsewhere and not differs_only_in_case:
        advice = f"Did you mean {elsewhere[0]}, with each level on a line of its own?"
    return f"is not {what}. {advice}"


def missing_message(name: str) -> str:
    """The message for a required key that is not there."""
    return f"is missing. Add a line such as `{name}: {_EXAMPLES.get(name, '...')}`."


def _shown(value: object) -> str:
    """A wrong value in a few words."""
    if isinstance(value, dict):
        return "a mapping"
    if isinstance(value, list):
        return "a list"
    if value is None:
        return "empty"
    return shortened(repr(value))


def error_message(error: ErrorDetails, model: type[BaseModel], key: Key, kind: str) -> str:
    """What is wrong at `key`, as the words that follow the key's name."""
    what = error["type"]
    given = error["input"]
    context = error.get("ctx", {})
    if what == "extra_forbidden":
        return _unknown_key(model, key, kind)
    if what == "missing":
        return missing_message(str(key[-1]))
    if what == "value_error":
        return str(context["error"])
    if what == "literal_error":
        choices = context["expected"].replace("'", "")
        return f"must be {choices}, not {_shown(given)}."
    if what.endswith("too_short"):
        return "is empty. Give it a value; a lone | or > needs quotes."
    if what.startswith(("greater_than", "less_than")):
        bound, value = next(iter(context.items()))
        return f"must be {_BOUNDS[bound]} {value:,.0f}, not {given}."
    expected = _EXPECTED.get(what.partition("_")[0])
    if expected:
        return f"must be {expected}, not {_shown(given)}."
    return f"is not valid: {error['msg']}."


def key_as_written(location: Iterable[str | int], data: object) -> Key:
    """Pydantic's location, less the names of union members and the index of a list that was one bare value."""
    key: list[str | int] = []
    for part in location:
        if isinstance(part, int) and isinstance(data, list):
            key.append(part)
            data = data[part]
        elif isinstance(part, str) and part not in _NOT_KEYS:
            key.append(part)
            data = data.get(part) if isinstance(data, dict) else None
    return tuple(key)
