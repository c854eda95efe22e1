"""Check a recipe against the schema, and say all that is wrong with it at once."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, ClassVar, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue, models_json_schema
from pydantic_core import ErrorDetails

from hubtok.display import shortened
from hubtok.errors import InputError, suggestion
from hubtok.recipe.document import Document, Key, dotted, read_document
from hubtok.recipe.schema import Destination, Format, Recipe

Model = TypeVar("Model", bound=BaseModel)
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


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)


def _all_keys(model: type[BaseModel], above: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    for name, field in model.model_fields.items():
        yield (*above, name)
        for inner in _models_in(field.annotation):
            yield from _all_keys(inner, (*above, name))


def _unknown_key(model: type[BaseModel], key: Key, kind: str) -> str:
    *above, name = (part for part in key if isinstance(part, str))
    known = list(_all_keys(model))
    what = f"an option of {kind}" if above == ["options"] else f"a key of {'.'.join(above) or 'a recipe'}"
    advice = suggestion(name.lower(), [other[-1] for other in known if list(other[:-1]) == above])
    elsewhere = [dotted(other) for other in known if name in (other[-1], dotted(other))]
    if elsewhere and not advice.startswith(f"Did you mean {name.lower()}"):
        advice = f"Did you mean {elsewhere[0]}, with each level on a line of its own?"
    return f"is not {what}. {advice}"


def _missing(name: str) -> str:
    return f"is missing. Add a line such as `{name}: {_EXAMPLES.get(name, '...')}`."


def _message(error: ErrorDetails, model: type[BaseModel], key: Key, kind: str) -> str:
    what, given, context = error["type"], error["input"], error.get("ctx", {})
    shown = {dict: "a mapping", list: "a list", type(None): "empty"}.get(type(given)) or shortened(repr(given))
    if what == "extra_forbidden":
        return _unknown_key(model, key, kind)
    if what == "missing":
        return _missing(str(key[-1]))
    if what == "value_error":
        return str(context["error"])
    if what == "literal_error":
        return f"must be {context['expected'].replace(chr(39), '')}, not {shown}."
    if what.endswith("too_short"):
        return "is empty. Give it a value; a lone | or > needs quotes."
    if what.startswith(("greater_than", "less_than")):
        (limit, value), *_ = context.items()
        bound = {"ge": "at least", "gt": "above", "le": "at most", "lt": "below"}[limit]
        return f"must be {bound} {value:,.0f}, not {given}."
    if expected := _EXPECTED.get(what.partition("_")[0]):
        return f"must be {expected}, not {shown}."
    return f"is not valid: {error['msg']}."


def _as_written(location: Iterable[str | int], data: Any) -> Key:
    """Pydantic's location, less the names of union members and the index of a list that was one bare value."""
    key: list[str | int] = []
    for part in location:
        if isinstance(part, int) and isinstance(data, list):
            key, data = [*key, part], data[part]
        elif isinstance(part, str) and part not in ("(list)", "(mapping)", "(share)", "[key]"):
            key, data = [*key, part], data.get(part) if isinstance(data, dict) else None
    return tuple(key)


def _validated(document: Document, model: type[Model], data: dict[str, Any]) -> Model:
    try:
        result = model.model_validate(data, context={"file": Path(document.name)})
    except ValidationError as failure:
        for error in failure.errors():
            key = _as_written(error["loc"], data)
            document.complain(key, f"{dotted(key)} {_message(error, model, key, data.get('kind', ''))}")
    if document.problems:
        raise InputError("\n".join(message for _, message in sorted(dict.fromkeys(document.problems))))
    return result


def load(file: Path, kinds: Mapping[str, type[Recipe]], overrides: Iterable[str] = ()) -> Recipe:
    document = read_document(file)
    if not isinstance(document.data, dict):
        raise InputError(f"{file}:1: a recipe is a mapping with kind, dataset and repo. `hubtok init KIND` writes one.")
    for setting in overrides:
        document.override(setting)
    data, kind = document.data, document.data.get("kind")
    if str(data.get("version") or 1).isdecimal() and int(data.get("version") or 1) > 1:
        document.complain(("version",), f"version {data['version']} is newer than this hubtok reads. Upgrade hubtok.")
        data = data | {"version": 1}
    if isinstance(kind, str) and kind in kinds:
        if data.get("dataset") is None and kinds[kind].needs_dataset(data):
            document.complain(("dataset",), f"dataset {_missing('dataset')}")
        return _validated(document, kinds[kind], data)
    cause = "is missing" if kind is None else f"cannot be {shortened(repr(kind))}"
    document.complain(("kind",), f"kind {cause}. {suggestion(str(kind or '').lower(), kinds)}")
    return _validated(document, Recipe, data | {"kind": "", "options": {}})  # to report the other keys too


def load_destination(record: dict[str, Any], name: str, overrides: Iterable[str] = ()) -> Destination:
    """Where a built folder goes: what its recipe recorded, and any `--set`."""
    document = Document(name, {key: record[key] for key in Destination.model_fields if key in record})
    for setting in overrides:
        if setting.partition("=")[0].partition(".")[0] not in Destination.model_fields:
            raise InputError(f"--set {setting}: a built folder takes only repo and publish.*. Build it again instead.")
        document.override(setting)
    return _validated(document, Destination, document.data)


class _TextOnly(Recipe):
    plain_text: ClassVar[Format] = "documents"


def load_source(text: str, flag: str) -> Recipe:
    """A source given on the command line, as a recipe that has nothing else."""
    document = Document(flag)
    written = text[:1] in ("{", "[") and not Path(text).exists()
    source = document.parse(text) if written else text
    return _validated(document, _TextOnly, {"kind": "", "repo": "none", "dataset": source})


class _Overlapping(GenerateJsonSchema):
    def tagged_union_schema(self, schema: Any) -> JsonSchemaValue:
        """A string may be a share or a path, and JSON Schema's oneOf would refuse it for being both."""
        return {"anyOf": super().tagged_union_schema(schema)["oneOf"]}


def json_schema(kinds: Mapping[str, type[Recipe]]) -> dict[str, Any]:
    references, definitions = models_json_schema(
        [(model, "validation") for model in kinds.values()], schema_generator=_Overlapping
    )
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "hubtok recipe",
        "type": "object",
        "required": ["kind"],
        "properties": {"kind": {"enum": list(kinds)}},
        "allOf": [
            {
                "if": {"required": ["kind"], "properties": {"kind": {"const": name}}},
                "then": references[model, "validation"],
            }
            for name, model in kinds.items()
        ],
        **definitions,
    }
